"""Times: a visit records how long it took to find the species."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from occzoo import tensors as pt
from occzoo.observations.base import Observation
from occzoo.observations.levels import Levels
from occzoo.observations.responses import TIMES, by_species
from occzoo.observations.visits import Steps, Visits
from occzoo.predictors.priors import Prior
from occzoo.predictors.processes import Formulas, Process, only_with, require_choice
from occzoo.runtime.elementary import exp
from occzoo.runtime.kernels import Cube, Kernel, Matrix, Vector, unpack
from occzoo.runtime.program import Scratch
from occzoo.states.base import Eta
from occzoo.survey import Survey
from occzoo.tensors import Tensor

_LARGEST_LOG_HAZARD = 60.0  # the likelihood is nil long before; the cap only keeps it finite


@dataclass(frozen=True)
class Times(Observation):
    """y is the time to the first detection, or the survey's `limit` where there was none (Garrard et al. 2008).

    P(unfound at time t) = exp(-n (share exp(`rate`) t)^k). In the Weibull distribution k = exp(`shape`), and in the
    exponential it is 1.

    Args:
        rate, shape: Formulas, or dicts of them by species.
        distribution: "exponential" or "weibull".

    Example:
        >>> oz.Dynamic(observation=oz.observations.Times(rate="~ wind"))
    """

    rate: Formulas = "~ 1"
    shape: Formulas = None
    distribution: str = "exponential"

    in_words = "{distribution} times to the first detection [garrard2008]"
    processes = {
        "rate": Process(
            "visit",
            "log",
            "The log of the rate of detection, per unit of the recorded times, for {subject}.",
            subject="a unit of time",
        ),
        "shape": Process(
            "visit",
            "log",
            "The log of the Weibull shape: above 0, detection gets likelier as a search goes on.",
            prior=Prior("Normal", mu=0, sigma=0.7),
            optional=True,
        ),
    }
    columns = ("limit",)
    needs_repeats = False
    response = TIMES

    def __post_init__(self) -> None:
        require_choice(self, "distribution", "exponential", "weibull")
        only_with(self, "shape", "distribution", "weibull")
        super().__post_init__()

    def _log_shape(self, eta: Eta) -> Tensor:
        return 0.0 if self.shape is None else eta[1]

    def log_probability(self, y: Tensor, eta: Eta, n: Tensor, visits: Visits) -> Tensor:
        log_shape = self._log_shape(eta)
        log_cumulative_hazard = pt.log(n) + pt.exp(log_shape) * (eta[0] + pt.log(visits.share * y))
        log_hazard = log_cumulative_hazard + log_shape - pt.log(y)
        return (y < visits["limit"]) * log_hazard - pt.exp(
            pt.minimum(log_cumulative_hazard, _LARGEST_LOG_HAZARD)
        )

    def draw(self, eta: np.ndarray, n: np.ndarray, visits: Visits, rng: np.random.Generator) -> np.ndarray:
        log_time = (
            np.log(rng.exponential(size=len(n)) / np.maximum(n, 1)) / np.exp(self._log_shape(eta)) - eta[0]
        )
        time = np.exp(np.clip(log_time, -700, 700)) / visits.share
        return np.where(n > 0, np.minimum(time, visits["limit"]), visits["limit"])

    def nothing(self, visits: Visits) -> Tensor:
        return visits["limit"]

    def prior_place(self, process: str, survey: Survey, species: str) -> tuple[float, float]:
        """One detection a search, whatever the unit of time."""
        typical = np.nanmedian(by_species(survey, "limit", (species,), np.nan))
        return -float(np.log(typical)) if process == "rate" else 0.0, 1.0

    def kernel(self, visits: Visits, seen: np.ndarray, table: Scratch) -> Steps:
        n, found = seen[:, 0], 1.0 * (visits.y < visits["limit"])
        levels = Levels(seen, 1, 1 + (self.shape is not None), np.arange(len(found)))
        fixed = visits.ruling_out(n == 0, found) - np.outer(n > 0, visits.by_unit(found * np.log(visits.y)))
        known = np.log(levels.seen[:, 0]), found, np.log(visits.y * visits.share)
        arguments = Waits(levels.eta, levels.values, levels.slopes, *known)
        return levels.steps((waiting_times, arguments), visits.unit, table, fixed)


class Waits(NamedTuple):
    eta: Matrix
    values: Matrix
    slopes: Cube
    log_numbers: Vector
    found: Vector
    log_exposure: Vector  # the effort's share, times the time waited


@Kernel
def waiting_times(address: int) -> float:
    d = unpack(Waits, address)
    for i in range(d.found.size):
        log_shape = d.eta[1, i] if d.eta.shape[0] > 1 else 0.0
        shape = exp(log_shape)
        of_one = min(shape * (d.eta[0, i] + d.log_exposure[i]), _LARGEST_LOG_HAZARD)
        for level in range(d.log_numbers.size):
            log_hazard = of_one + d.log_numbers[level]
            surprise = d.found[i] - exp(log_hazard)
            d.values[level, i] = d.found[i] * (log_shape + log_hazard - 1.0) + surprise
            d.slopes[-1, level, i] = d.found[i] + of_one * surprise
            d.slopes[0, level, i] = shape * surprise
    return 0.0

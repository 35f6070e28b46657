"""Counts: a visit records events, such as photos or calls, that come at a rate."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from occzoo import tensors as pt
from occzoo.observations.base import Observation
from occzoo.observations.levels import Levels
from occzoo.observations.responses import (
    COUNTS,
)
from occzoo.observations.visits import Steps, Visits
from occzoo.predictors.priors import Prior
from occzoo.predictors.processes import Formulas, Process, only_with, require_choice
from occzoo.runtime.elementary import exp, softplus
from occzoo.runtime.kernels import Cube, Kernel, Matrix, Vector, helper, unpack
from occzoo.runtime.program import Scratch
from occzoo.states.abundance import draw_counts
from occzoo.states.base import Eta
from occzoo.tensors import Tensor

DISPERSION = Process(
    "visit",
    "log",
    "The log of the negative binomial's size: the smaller it is, the more the counts vary.",
    prior=Prior("Normal", mu=0.5, sigma=1.5),
    optional=True,
)


@dataclass(frozen=True)
class Counts(Observation):
    """y is the number of photos, calls or signs (Guillera-Arroita et al. 2011).

    y is Poisson or negative binomial, with the mean n share exp(`rate`) and the size exp(`dispersion`). Among
    interacting species, `rate_interaction` is added to the log rate for each other species that is present.

    Args:
        rate, dispersion, rate_interaction: Formulas, or dicts of them. The last is keyed by direction, as in
            "fox|coyote".
        distribution: "poisson" or "negative_binomial".

    Example:
        >>> oz.Cooccurrence(observation=oz.observations.Counts("~ wind", rate_interaction={"fox|coyote": "~ 1"}))
    """

    rate: Formulas = "~ 1"
    dispersion: Formulas = None
    rate_interaction: Formulas = None
    distribution: str = "poisson"

    in_words = "{distribution} counts of events [guillera2011]"
    processes = {
        "rate": Process("visit", "log", "The log of the expected count on a full visit, for {subject}."),
        "rate_interaction": Process(
            "visit",
            "identity",
            "For b|a, what is added to b's log rate where a is present. It is an association, not proof of cause.",
            optional=True,
            among="directions",
            unit="log rate ratio",
        ),
        "dispersion": DISPERSION,
    }
    needs_repeats = False
    response = COUNTS

    def __post_init__(self) -> None:
        require_choice(self, "distribution", "poisson", "negative_binomial")
        only_with(self, "dispersion", "distribution", "negative_binomial")
        super().__post_init__()

    def dist(self, eta: Eta, n: Tensor, visits: Visits) -> Tensor:
        import pymc as pm

        mean = n * visits.share * pt.exp(eta[0])
        if self.dispersion is None:
            return pm.Poisson.dist(mean)
        return pm.NegativeBinomial.dist(mu=mean, alpha=pt.exp(eta[1]))

    def draw(self, eta: np.ndarray, n: np.ndarray, visits: Visits, rng: np.random.Generator) -> np.ndarray:
        log_mean = eta[0] + np.log(np.maximum(n, 1) * visits.share)
        return (n > 0) * draw_counts(log_mean, None if self.dispersion is None else eta[1], rng)

    def kernel(self, visits: Visits, seen: np.ndarray, table: Scratch) -> Steps:
        n, is_flexible = seen[:, 0], self.dispersion is not None
        levels = Levels(seen, 1, seen.shape[1] + is_flexible, np.arange(len(visits.y)))
        fixed = visits.ruling_out(n == 0, visits.y) - np.outer(n > 0, visits.by_unit(gammaln(visits.y + 1)))
        known = np.log(levels.seen[:, 0]), levels.seen[:, 1:], visits.y, np.log(visits.share)
        arguments = Events(levels.eta, levels.values, levels.slopes, *known, Scratch(3, len(visits.y)))
        return levels.steps((event_counts, arguments), visits.unit, table, fixed)


class Events(NamedTuple):
    eta: Matrix  # the log rate, its shifts, and perhaps the log of the size
    values: Matrix
    slopes: Cube
    log_numbers: Vector
    others: Matrix  # level by shift: whether that species is present
    events: Vector
    log_share: Vector
    sizes: Matrix  # the size, and both results of `_rising`


@helper
def _rising(size: float, count: float) -> tuple[float, float]:
    """The sum over j < count of log(1 + j / size), and its derivative by log size."""
    value = slope = 0.0
    summed = min(count, 30.0) if size < 1e6 else count
    for j in range(1, int(summed)):
        value, slope = value + math.log1p(j / size), slope - j / (size + j)
    if count > summed:  # the rest at once, by the log gamma function and the series for its derivative
        low, high = size + summed, size + count
        digammas = math.log(high / low) - (1 / high - 1 / low) / 2 - (high**-2.0 - low**-2.0) / 12
        value += math.lgamma(high) - math.lgamma(low) - (count - summed) * math.log(size)
        slope += size * (digammas + (high**-4.0 - low**-4.0) / 120) - (count - summed)
    return value, slope


@Kernel
def event_counts(address: int) -> float:
    d = unpack(Events, address)
    n, n_shifts, y = d.events.size, d.others.shape[1], d.events
    is_flexible = d.eta.shape[0] > 1 + n_shifts
    for i in range(n if is_flexible else 0):
        d.sizes[0, i] = exp(d.eta[-1, i])
        d.sizes[1, i], d.sizes[2, i] = _rising(d.sizes[0, i], y[i])
    for level in range(d.log_numbers.size):
        values, slopes = d.values[level], d.slopes[0, level]
        for i in range(n):
            values[i] = d.eta[0, i] + d.log_share[i] + d.log_numbers[level]
        for shift in range(n_shifts):
            for i in range(n):
                values[i] += d.others[level, shift] * d.eta[1 + shift, i]
        for i in range(0 if is_flexible else n):
            mean = exp(values[i])
            values[i], slopes[i] = y[i] * values[i] - mean, y[i] - mean
        for i in range(n if is_flexible else 0):
            size, (gap, share) = d.sizes[0, i], softplus(values[i] - d.eta[-1, i])
            values[i] = d.sizes[1, i] + y[i] * values[i] - (size + y[i]) * gap
            slopes[i] = y[i] - (size + y[i]) * share
            d.slopes[-1, level, i] = d.sizes[2, i] + (size + y[i]) * share - size * gap
        for shift in range(n_shifts):
            for i in range(n):
                d.slopes[1 + shift, level, i] = d.others[level, shift] * slopes[i]
    return 0.0

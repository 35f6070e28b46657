"""Distances: animals are counted in bins, and the farther ones are missed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from occzoo import tensors as pt
from occzoo.errors import InputError, listing
from occzoo.observations.base import Summary
from occzoo.observations.individuals import log_choices
from occzoo.observations.removals import OnceEach, visit_labels
from occzoo.observations.responses import by_species, describe_visit
from occzoo.observations.visits import Steps, Visits
from occzoo.predictors.priors import Prior
from occzoo.predictors.processes import Formulas, Process, only_with, require_choice
from occzoo.runtime.elementary import at_least_once, exp, log
from occzoo.runtime.kernels import Indices, Kernel, Matrix, Vector, unpack
from occzoo.runtime.program import Scratch
from occzoo.states.base import Eta
from occzoo.survey import Survey
from occzoo.survey.ordering import as_ranges
from occzoo.tensors import Tensor

MOST_BINS = 100
_RULES = {key: np.polynomial.legendre.leggauss(n) for key, n in {"half_normal": 24, "hazard": 48}.items()}
_UNITS = (1, 1000, 0.001)  # labels may be in metres and breaks in km, or the reverse
_LARGEST_POWER = 30.0  # of e, in the hazard; detection is certain long before
_LEAST = 1e-12  # share of the animals that is always missed, so that its log is finite


@dataclass(frozen=True)
class Distances(OnceEach):
    """Visit j is the bin from `breaks[j - 1]` to `breaks[j]`, and y is its count (Royle, Dawson and Bates 2004).

    N animals lie evenly within the last break of a point, or of a line. One at the distance r is seen with
    probability exp(-r^2 / 2 sigma^2) under the half-normal `key`, or 1 - exp(-(r / sigma)^-b) under the hazard,
    where sigma = exp(`scale`) is in the units of the breaks, and b = exp(`shape`).

    Args:
        scale, shape: Formulas, or dicts of them by species.
        breaks: The bins' edges, from 0.
        transect: "point" or "line".
        key: "half_normal" or "hazard".

    Example:
        >>> oz.NMixture("~ forest", observation=oz.observations.Distances(breaks=[0, 25, 50, 100], transect="line"))
    """

    scale: Formulas = "~ 1"
    shape: Formulas = None
    breaks: Sequence[float] = ()
    transect: str = "point"
    key: str = "half_normal"

    in_words = (
        "counts in bins with the edges {breaks}, on {transect} transects with a {key} key [royle2004distance]"
    )
    visits_in_words = "distance bins"
    processes = {
        "scale": Process("visit", "log", "The log of sigma, the distance over which detection fades."),
        "shape": Process(
            "visit",
            "log",
            "The log of the hazard's power: the larger it is, the more suddenly detection ends.",
            prior=Prior("Normal", mu=1, sigma=0.6),
            optional=True,
        ),
    }
    columns = ("visit",)
    figures = ("plot_detection_function",)
    needs_repeats = pools_visits = False
    advice = OnceEach.advice | dict.fromkeys(
        ["Freeman-Tukey by visit", "Adjacent repeats", "MacKenzie-Bailey"],
        "The counts do not fall with distance as the model says. Try the other key, or covariates in scale. Animals "
        "may also move from the observer, or come in groups. fit.plot_detection_function() shows the bins.",
    )

    def __post_init__(self) -> None:
        require_choice(self, "transect", "point", "line")
        require_choice(self, "key", "half_normal", "hazard")
        only_with(self, "shape", "key", "hazard")
        breaks = np.asarray(self.breaks)
        is_numeric = breaks.ndim == 1 and breaks.dtype.kind in "iuf" and np.isfinite(breaks).all()
        if not (
            is_numeric and 2 < len(breaks) <= MOST_BINS + 1 and breaks[0] >= 0 and (np.diff(breaks) > 0).all()
        ):
            raise InputError(
                f"breaks= takes the rising edges of 2 to {MOST_BINS} bins, such as [0, 50, 100, 200], not "
                f"{self.breaks!r:.60}. The last must be a real distance."
            )
        object.__setattr__(self, "breaks", tuple(breaks.astype(float).tolist()))
        super().__post_init__()

    def detection_at(self, eta: Eta, distance: Tensor) -> Tensor:
        log_ratio = pt.log(distance) - eta[0]
        if self.shape is None:
            return pt.exp(-pt.exp(2 * log_ratio) / 2)
        return -pt.expm1(-pt.exp(pt.minimum(-pt.exp(eta[1]) * log_ratio, _LARGEST_POWER)))

    def quadrature(self) -> tuple[np.ndarray, np.ndarray]:
        """Bin by node: distances, and the share of the animals that each stands for."""
        near, width = np.array(self.breaks[:-1])[:, None], np.diff(self.breaks)[:, None]
        (nodes, weights), last = _RULES[self.key], self.breaks[-1]
        along, power = (1 + nodes) / 2, 1 + (near == 0)  # the hazard is not smooth at 0, so nodes crowd there
        distances = near + width * along**power
        density = 2 * distances / last**2 if self.transect == "point" else 1 / last
        return distances, density * width * power * along ** (power - 1) * weights / 2

    def bin_chances(self, eta: Eta, bins: Tensor) -> Tensor:
        """That an animal is in this bin, and is seen. Bins count from 1."""
        distances, shares = (pt.take(each, bins.astype("int64") - 1, 0) for each in self.quadrature())
        seen = (shares * self.detection_at([each[..., None] for each in eta], distances)).sum(axis=-1)
        return pt.maximum(seen * (1 - _LEAST), 1e-300)

    def chance_logit(self, eta: Eta, visits: Visits) -> Tensor:
        chances = self.bin_chances(eta, visits["visit"])
        return pt.log(chances) - pt.log(pt.maximum(1 - visits.earlier(chances) - chances, _LEAST / 2))

    def summaries(self) -> dict[str, Summary]:
        def seen(eta: np.ndarray) -> np.ndarray:
            return np.sum([self.bin_chances(eta, np.array(j)) for j in range(1, len(self.breaks))], axis=0)

        return {"detection": Summary("Probability of seeing an animal that is within the last break", seen)}

    def _are_bins(self, ranges: np.ndarray) -> bool:
        """Labels such as 0-10 and 11-20 may miss a break by the step between them."""
        own, step = np.c_[self.breaks[:-1], self.breaks[1:]], (ranges[1:, 0] - ranges[:-1, 1]).max()
        return len(ranges) == len(own) and any(
            np.allclose(ranges, own / unit, atol=step + 1e-9) for unit in _UNITS
        )

    def require_fitting(self, survey: Survey, uses_effort: bool) -> None:
        if (ranges := as_ranges(labels := visit_labels(survey))) and not self._are_bins(np.array(ranges)):
            raise InputError(
                f"The bins are labelled {listing(labels, 8)}, which are not those of breaks={list(self.breaks)}. "
                "Correct the breaks, give any empty bin its zeros, and leave out any last bin that has no end."
            )
        bins, n_bins = survey.visits["visit"].to_numpy(), len(self.breaks) - 1
        recorded = ~np.isnan(survey.y).all(axis=1)
        said = f"breaks= makes {n_bins} bins, which are the visits 1 to {n_bins}"
        if (stray := recorded & ((bins < 1) | (bins > n_bins))).any():
            raise InputError(
                f"{said}, but there is a record at {describe_visit(survey, int(stray.argmax()))}. "
                "Number the bins from 1, or correct the breaks."
            )
        if absent := sorted(set(range(1, n_bins + 1)) - set(bins[recorded].tolist())):
            raise InputError(
                f"{said}, but no site has visit {absent[0]}. Correct the breaks, or give that bin its zeros."
            )
        efforts = by_species(survey, "effort", survey.species, survey.full_effort or 1)
        if uses_effort and (uneven := recorded & (efforts != (survey.full_effort or 1)).any(axis=1)).any():
            raise InputError(
                f"Distances cannot tell what the uneven effort at {describe_visit(survey, int(uneven.argmax()))} "
                "means. Read the counts with effort=False, and put a transect's area in offset(log(area))."
            )

    def prior_place(self, process: str, survey: Survey, species: str) -> tuple[float, float]:
        """Half the last break, within a factor of 7."""
        return (math.log(self.breaks[-1] / 2), 0.5) if process == "scale" else (0.0, 0.5)

    def kernel(self, visits: Visits, seen: np.ndarray, table: Scratch) -> Steps:
        rows, numbers, (distances, shares) = np.arange(len(visits.y)), seen[:, 0], self.quadrature()
        eta, d_eta, slopes = (Scratch(1 + (self.shape is not None), len(rows)) for _ in range(3))
        known = numbers, visits.unit, visits["visit"] - 1, visits.y, visits.by_unit(visits.y)
        work = slopes, Scratch(len(rows)), Scratch(3, visits.n_units)
        arguments = Bins(eta, d_eta, table, *known, np.log(distances), shares * (1 - _LEAST), *work)
        fixed = log_choices(visits, numbers, visits.earlier(visits.y))
        return Steps(rows, eta, d_eta, fixed, [(bins_forward, arguments)], [(bins_backward, arguments)])


class Bins(NamedTuple):
    eta: Matrix
    d_eta: Matrix
    table: Matrix
    numbers: Vector
    unit: Indices
    bin: Indices
    counts: Vector
    totals: Vector  # by unit
    log_distances: Matrix
    shares: Matrix
    slopes: Matrix  # of each bin's chance
    chances: Vector
    by_unit: Matrix  # the chance of being missed; the counts' log chances; and what each missed animal adds


@Kernel
def bins_forward(address: int) -> float:
    """The counts are multinomial, so apart from its coefficient their log probability is linear in N."""
    d = unpack(Bins, address)
    missed, counted, each = d.by_unit[0], d.by_unit[1], d.by_unit[2]
    for i in range(missed.size):
        missed[i], counted[i] = 1.0, 0.0
    for i in range(d.unit.size):
        log_distances, shares, scale, power = (
            d.log_distances[d.bin[i]],
            d.shares[d.bin[i]],
            d.eta[0, i],
            exp(d.eta[-1, i]),
        )
        chance = by_scale = by_shape = 0.0
        for node in range(shares.size if d.eta.shape[0] == 1 else 0):
            square = min(exp(2.0 * (log_distances[node] - scale)), 1e300)
            part = shares[node] * exp(-0.5 * square)
            chance, by_scale = chance + part, by_scale + part * square
        for node in range(shares.size if d.eta.shape[0] > 1 else 0):
            log_hazard = min(power * (scale - log_distances[node]), _LARGEST_POWER)
            hazard = exp(log_hazard)
            slope = shares[node] * hazard * exp(-hazard)
            chance += shares[node] * at_least_once(hazard)
            by_scale, by_shape = by_scale + slope * power, by_shape + slope * log_hazard
        d.slopes[-1, i] = by_shape
        d.slopes[0, i], d.chances[i] = by_scale, max(chance, 1e-300)
        missed[d.unit[i]] -= chance
        counted[d.unit[i]] += d.counts[i] * log(d.chances[i])
    for i in range(missed.size):
        missed[i] = max(missed[i], _LEAST / 2)
        each[i] = log(missed[i])
    for k in range(d.numbers.size):
        for i in range(missed.size):
            d.table[k, i] += counted[i] + (d.numbers[k] - d.totals[i]) * each[i]
    return 0.0


@Kernel
def bins_backward(address: int) -> float:
    d = unpack(Bins, address)
    unseen = d.by_unit[1]
    for i in range(unseen.size):
        unseen[i] = 0.0
    for k in range(d.numbers.size):
        for i in range(unseen.size):
            unseen[i] += (d.numbers[k] - d.totals[i]) * d.table[k, i]
    for i in range(d.unit.size):
        by_chance = d.counts[i] / d.chances[i] - unseen[d.unit[i]] / d.by_unit[0, d.unit[i]]
        for predictor in range(d.d_eta.shape[0]):
            d.d_eta[predictor, i] = by_chance * d.slopes[predictor, i]
    return 0.0

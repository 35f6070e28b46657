"""Draws from a normal around the mode, corrected by importance sampling.

The normal is given the tails of a Student's t, so that it sees a posterior that reaches farther than it does. Where its
weights are uneven, it is moved to their mean and covariance.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from occzoo.inference import modes, nuts
from occzoo.inference.density import log_posterior, log_posteriors
from occzoo.inference.draws import Draws
from occzoo.inference.pareto import highest_good_k, smoothed, tail_length
from occzoo.inference.peaks import Density, Normal, find_peaks
from occzoo.inference.settings import Settings
from occzoo.inference.tails import least_drop
from occzoo.model.binding import BoundModel
from occzoo.model.coefficients import Coefficients
from occzoo.seeds import generator

MOST_PARAMETERS = 300
_BATCH, _LEAST_ESS, _MOST_MOVES, _FEWEST_STARTS = 1000, 1000, 3, 3
_EVEN, _LEAST_EFFICIENCY = 0.65, 0.1  # effective draws for each that is proposed
_LEAST_DROP = 4.5  # under 4, intervals came out a fifth too narrow; from there on, as wide as NUTS's


@dataclass(frozen=True)
class Failure:
    pareto_k: float = np.inf  # where there was nothing to weigh


@dataclass(frozen=True)
class _Weighed:
    positions: np.ndarray
    log_ratios: np.ndarray
    weights: np.ndarray  # smoothed
    pareto_k: float

    @classmethod
    def of(cls, positions: np.ndarray, log_ratios: np.ndarray) -> Self:
        weights, largest = softmax(log_ratios), log_ratios.argsort()[-tail_length(len(log_ratios)) - 1 :]
        (weights[largest[1:]],), (pareto_k,) = smoothed(weights[None, largest])
        return cls(positions, log_ratios, weights / weights.sum(), float(pareto_k))

    def __add__(self, other: Self) -> Self:
        return self.of(
            np.vstack([self.positions, other.positions]), np.append(self.log_ratios, other.log_ratios)
        )

    @property
    def ess(self) -> float:
        return float(1 / (self.weights @ self.weights))

    @property
    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        mean = self.weights @ self.positions
        return mean, (self.positions - mean).T * self.weights @ (self.positions - mean)

    def lacking(self, ess: float) -> float:
        """About how many more proposals it takes. Unless the weights are bounded, the largest may be yet to come."""
        return max(len(self.weights) * ess / self.ess, 2 * ess * (self.pareto_k >= 0)) - len(self.weights)

    def moved(self, normal: Normal) -> Normal:
        """Less far where the effective draws are few."""
        trust, (mean, covariance) = self.ess / (self.ess + 2 * len(normal.mean)), self.moments
        covariance = trust * covariance + (1 - trust) * normal.root @ normal.root.T
        return Normal(trust * mean + (1 - trust) * normal.mean, np.linalg.cholesky(covariance))

    def resampled(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Repeats stay side by side, as in a chain that waits, so that the usual ESS allows for them."""
        chosen = np.searchsorted(self.weights.cumsum(), (np.arange(n) + rng.random()) / n)
        return self.positions[np.minimum(chosen, len(self.weights) - 1)]


def approximate(bound: BoundModel, settings: Settings) -> Draws | Failure:
    if len(bound.parameters) > MOST_PARAMETERS:
        return Failure()
    n_effects, shape = bound.parameters.is_effect.sum(), (settings.chains, settings.draws)
    # Effects that the data pin down are nearest to a normal in their own units. Others have no mode to use.
    coefficients = bound.likelihood.coefficients.centred(np.ones(n_effects), np.zeros(n_effects))
    density = log_posterior(bound, coefficients, threads_each=settings.threads * settings.threads_each)
    if not (normal := _around_the_mode(density, bound, coefficients, settings)):
        return Failure()
    top = normal.mean
    rng, wanted = generator(settings.seed, "laplace"), max(np.prod(shape) / 2, _LEAST_ESS)

    def weighed(normal: Normal, n: int = _BATCH) -> _Weighed:
        size = len(normal.mean)
        freedom = max(size, 7)  # so that the t is about as much wider in any number of dimensions
        deviates = rng.normal(size=(n, size)) / np.sqrt(rng.chisquare(freedom, (n, 1)) / freedom)
        positions = normal.mean + deviates @ normal.root.T
        own = -(freedom + size) / 2 * np.log1p(np.vecdot(deviates, deviates) / freedom)
        return _Weighed.of(positions, log_posteriors(bound, coefficients, positions, settings.cores) - own)

    found = weighed(normal)
    for _ in range(_MOST_MOVES):
        if found.ess < _EVEN * _BATCH:
            found = weighed(normal := found.moved(normal))
    while found.ess >= _LEAST_EFFICIENCY * len(found.weights) and (lacking := found.lacking(wanted)) > 0:
        found += weighed(normal, int(min(lacking + _BATCH / 10, _BATCH)))
    is_even = found.pareto_k <= highest_good_k(len(found.weights)) and found.ess >= wanted
    if not (is_even and least_drop(density, top, *found.moments) > _LEAST_DROP):
        return Failure(found.pareto_k)
    working = coefficients.unfold(found.resampled(int(np.prod(shape)), rng), sampled=True)
    statistics = {"diverging": np.zeros(shape, bool), "laplace_k": np.full(shape, found.pareto_k)}
    return Draws(bound.parameters.to_user(working).reshape(*shape, -1), statistics, settings)


def _around_the_mode(
    density: Density, bound: BoundModel, coefficients: Coefficients, settings: Settings
) -> Normal | None:
    """None if another peak matters too."""
    start, held = nuts.scattered(bound, coefficients), modes.held(bound.parameters.roles)
    peaks = modes.scout(density, start, settings.seed, max(bound.n_scouts, _FEWEST_STARTS), held)
    if held.any():
        peaks = find_peaks(density, [peak.shape.mean for peak in peaks], held & False)
    return peaks[0].shape if len(modes.that_matter(peaks)) == 1 else None

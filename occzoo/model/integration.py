"""Each site's likelihood with the effects that are its own alone integrated out: (1|site), and latent factors.

Leaving a site out leaves such effects to their prior, which is too far a step for importance sampling. So for each
draw they are integrated numerically, over evenly spread points placed where the site's posterior lies. Factors
join the species of a site, so they make the outer integral, and each component's own effects an inner one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from occzoo.errors import warn
from occzoo.model.binding import BoundModel
from occzoo.predictors.processes import Predictor
from occzoo.progress import progress
from occzoo.runtime.kernels import Kernel, Matrix, unpack
from occzoo.runtime.program import Program, Scratch
from occzoo.seeds import generator
from occzoo.tensors import logsumexp

_WIDTH = 0.65  # of the logistic distribution of the points, in posterior sds. Its tails outlast any normal's.
_FEWEST_POINTS, _MOST_POINTS, _TRIAL_DRAWS = 16, 2048, 12
# The variance of the log-likelihood's error, summed over sites, is about how much too low it leaves the elpd.
_TOLERANCE, _WORRYING = 0.1, 2.0


class Collecting(NamedTuple):
    shares: Matrix  # slot by site
    totals: Matrix  # component by site
    row: int
    first: int


@Kernel
def collect(address: int) -> float:
    d = unpack(Collecting, address)
    for site in range(d.shares.shape[1]):
        d.totals[d.row, d.first + site] = d.shares[:, site].sum()
    return 0.0


@dataclass
class _Effects:
    """One term's, at the sites that have them. They are `root` times deviates, whose posterior is roughly normal."""

    sites: np.ndarray
    at: np.ndarray  # site by effect
    root: np.ndarray  # draw by effect by effect
    mean: np.ndarray  # of the deviates: site by effect
    spread: np.ndarray  # the Cholesky factor of their covariance at each site

    @classmethod
    def of(cls, at: np.ndarray, root: np.ndarray, working: np.ndarray) -> "_Effects":
        sites = np.flatnonzero(at[:, 0] >= 0)
        some = slice(None, None, -(-len(working) // 500))
        deviates = np.linalg.solve(root[some], working[some][:, at[sites]].mT).transpose(2, 0, 1)
        mean, n = deviates.mean(axis=1), deviates.shape[1]
        apart = deviates - mean[:, None]
        # A little of the prior keeps it sound where the draws are few.
        return cls(
            sites,
            at[sites],
            root,
            mean,
            np.linalg.cholesky((apart.mT @ apart + 2 * np.eye(at.shape[1])) / (n + 2)),
        )

    def points(self, draw: int, uniform: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The effects, point by site by effect, and the log of each point's prior density over its own."""
        deviates = self.mean + np.tensordot(_WIDTH * logit(uniform), self.spread, (1, 2))
        density = np.log(uniform * (1 - uniform) / _WIDTH * np.sqrt(2 * np.pi)).sum(axis=1, keepdims=True)
        volume = np.log(np.diagonal(self.spread, axis1=1, axis2=2)).sum(axis=1)
        return deviates @ self.root[draw].T, volume - density - np.vecdot(deviates, deviates) / 2


def _effects_of(
    bound: BoundModel, predictors: Sequence[Predictor], working: np.ndarray, is_shared: bool
) -> list[_Effects]:
    layout = bound.layout
    found: dict[int, tuple[np.ndarray, np.ndarray]] = {}
    for predictor in predictors:
        used = layout.used(predictor)
        frame, sites = layout.frame(predictor)[used], layout.sites_of_rows(predictor)[used]
        own = bound.designs[predictor.key]
        for design, place in (
            part for part in bound.evaluator.parts(predictor) if (part[0] is not own) == is_shared
        ):
            for term, start in design.placed():
                if effects := term.site_effects(frame, sites, layout.n_sites):
                    first = place.start + start
                    at, _ = found.setdefault(
                        first, (np.full(effects.at.shape, -1), effects.root(working[:, first:]))
                    )
                    at[effects.at >= 0] = first + effects.at[effects.at >= 0]
    return [_Effects.of(at, root, working) for at, root in found.values()]


class SiteLikelihood:
    def __init__(self, bound: BoundModel, working: np.ndarray) -> None:
        self._bound, self._working, self._rng = bound, working, generator(0, "integration")
        self._outer = [_effects_of(bound, list(bound.predictors.values()), working, is_shared=True)]
        self._inner = [
            _effects_of(bound, each.predictors, working, is_shared=False) for each in bound.components
        ]
        self.passes = 1  # of the likelihood, for each draw
        if any([*self._outer, *self._inner]):
            self._prepare()
            self._choose_points()

    def by_site(self, draws: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """As `Likelihood.by_site`, at the draws with these numbers."""
        if self.passes == 1:
            yield from self._bound.likelihood.by_site(self._working[draws])
        else:
            yield (
                slice(0, self._bound.layout.n_sites),
                np.array([self._integral(draw) for draw in progress(draws, "Scoring sites")]),
            )

    def _prepare(self) -> None:
        likelihood, components = self._bound.likelihood, self._bound.components
        totals = Scratch(len(components), self._bound.layout.n_sites, lasting=True)
        self._program = Program(
            [
                [*part.forward, (collect, Collecting(part.log_likelihood, totals, row, part.sites.start))]
                for block in likelihood.blocks
                for row, part in enumerate(block)
            ]
        )
        self._totals, self._coefficients = (
            self._program[totals],
            self._program[likelihood.coefficients.working],
        )
        self._surveyed = self._bound.layout.surveyed_sites()

    def _choose_points(self) -> None:
        """Double them until two integrals of one draw agree."""
        from scipy.stats import qmc

        sizes = [
            max(sum(each.at.shape[1] for each in own) for own in level)
            for level in (self._outer, self._inner)
        ]
        trials, n = np.linspace(0, len(self._working) - 1, _TRIAL_DRAWS).astype(int), _FEWEST_POINTS
        while True:
            self._nets = [
                qmc.Sobol(size, scramble=False).random(n) if size else np.empty((1, 0)) for size in sizes
            ]
            self.passes = len(self._nets[0]) * len(self._nets[1])
            error = np.mean(
                [((self._integral(draw) - self._integral(draw)) ** 2).sum() / 2 for draw in trials]
            )
            if error < _TOLERANCE or self.passes >= _MOST_POINTS:
                break
            n *= 2
        if not error < _WORRYING:
            warn(
                f"Each site has too many effects of its own to integrate well, so the elpd may be {error:.0f} too low."
            )

    def _points(
        self, level: list[list[_Effects]], draw: int, net: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The effects' positions, their values by point, and the log weights: point by member of the level by site."""
        uniform = np.clip((net + self._rng.random(net.shape[1])) % 1, 1e-12, 1 - 1e-12)
        weights = np.full((len(net), len(level), len(self._surveyed)), -np.log(len(net)))
        at, values = [np.empty(0, dtype=int)], [np.empty((len(net), 0))]
        for row, own in enumerate(level):
            edges = np.cumsum([0, *(each.at.shape[1] for each in own)])
            for each, first, last in zip(own, edges, edges[1:], strict=False):
                effects, weight = each.points(draw, uniform[:, first:last])
                weights[:, row, each.sites] += weight
                at.append(each.at.ravel())
                values.append(effects.reshape(len(net), -1))
        return np.concatenate(at), np.hstack(values), weights

    def _integral(self, draw: int) -> np.ndarray:
        self._coefficients[:] = self._working[draw]
        outer_at, outer, totals = self._points(self._outer, draw, self._nets[0])
        inner_at, inner, weights = self._points(self._inner, draw, self._nets[1])
        table = np.empty(weights.shape)
        for factors, total in zip(outer, totals, strict=True):
            self._coefficients[outer_at] = factors
            for effects, row in zip(inner, table, strict=True):
                self._coefficients[inner_at] = effects
                self._program()
                row[:] = self._totals
            total += (logsumexp(table + weights, axis=0) if len(inner) > 1 else table[0]).sum(axis=0)
        return np.where(self._surveyed, logsumexp(totals[:, 0], axis=0), 0.0)

"""Sampling a posterior with separate modes, each in proportion to its mass.

A chain that cannot cross between modes spends in each whatever time its start dictates. So chains are started at
every peak that might matter. If they then disagree, the space is cut into a region for each peak, the regions are
weighed by bridge sampling, and each draw is taken from a region chosen by those weights.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import expit, log_expit, logsumexp, softmax

from occzoo.inference import nuts
from occzoo.inference.draws import thinned
from occzoo.inference.peaks import Density, Normal, Peak, find_peaks
from occzoo.inference.settings import Settings
from occzoo.seeds import derived_seed, generator

_NEGLIGIBLE = 10  # in log mass: 1 in 22,000, which leaves room for the error of Laplace's approximation
_MOST_RUNS = 6
_AGREEMENT = 0.1  # how far a chain's share of time in a region may be from the other chains'
_PASSING_THROUGH = 0.02
_FEWEST_TO_WEIGH = 100


def held(roles: np.ndarray) -> np.ndarray:
    """Marks the coordinates that are scales."""
    return np.isin(roles, ("scale", "local", "range", "correlation"))


def that_matter(peaks: list[Peak]) -> list[Peak]:
    return [peak for peak in peaks if peak.log_mass >= peaks[0].log_mass - _NEGLIGIBLE][: _MOST_RUNS - 2]


def scout(density: Density, start: nuts.Start, seed: int, n_starts: int, held: np.ndarray) -> list[Peak]:
    """The heaviest first."""
    rng = generator(seed, "modes")
    usual = [start(each) for each in rng.integers(2**31, size=n_starts)]
    # Their mean is where the priors expect the main peak, which scattered starts in many dimensions can all miss.
    starts = [np.mean(usual, axis=0), *(each * rng.uniform(1, 3) for each in usual)]
    return find_peaks(density, starts, held)


def near(peak: Peak) -> nuts.Start:
    return lambda seed: (peak.shape.mean + peak.shape.draw(1, np.random.default_rng(seed))[0]) / 2


def run(
    chains: Callable[[nuts.Start, Settings], nuts.Run],
    density: Density,
    settings: Settings,
    peaks: list[Peak],
    roles: np.ndarray,
) -> nuts.Run:
    """Where modes were weighed, the statistic `mode` numbers each draw's, the heaviest first."""
    rng, runs = generator(settings.seed, "weighing"), list[nuts.Run]()
    telling = ~held(roles) & (roles != "effect")  # the coordinates by which modes are told apart

    def run_from(peak: Peak) -> None:
        runs.append(
            chains(near(peak), replace(settings, seed=derived_seed(settings.seed, "mode", len(runs))))
        )

    for peak in that_matter(peaks):
        run_from(peak)
    while True:
        pooled = {name: np.concatenate([each[name] for each in runs]) for name in runs[0]}
        positions = pooled["position"]
        regions = _Regions(peaks, positions.reshape(-1, positions.shape[-1]), telling)
        region = regions.of(positions.reshape(-1, positions.shape[-1])).reshape(positions.shape[:2])
        shares = (region[..., None] == np.arange(len(peaks))).mean(axis=1)
        if _mixed(shares):
            return {name: thinned([each[name] for each in runs]) for name in pooled}
        weights = softmax(
            [
                regions.log_mass(at, positions[region == at], pooled["logp"][region == at], density, rng)
                for at in range(len(peaks))
            ]
        )
        lacking = weights * settings.chains - shares.sum(axis=0)  # in chains
        if lacking.max() < 0.1 or len(runs) == _MOST_RUNS:
            break
        run_from(peaks[int(lacking.argmax())])
    mode = rng.choice(len(peaks), (settings.chains, settings.draws), p=weights)
    source = _deal(mode, region.ravel())
    mixed = {name: each.reshape(region.size, *each.shape[2:])[source] for name, each in pooled.items()}
    return mixed | {"mode": np.argsort(np.argsort(-weights))[mode]}


def _mixed(shares: np.ndarray) -> bool:
    """Whether the chains agree on each region's share, or most cross into it and out, so that R-hat can judge them."""
    agree = np.abs(shares - shares.mean(axis=0)).max(axis=0) < _AGREEMENT
    cross = (np.minimum(shares, 1 - shares) > _PASSING_THROUGH).mean(axis=0) >= 0.75
    return bool((agree | cross).all())


def _deal(mode: np.ndarray, region: np.ndarray) -> np.ndarray:
    """Which pooled draw fills each place. Draws keep their order, so that ESS and R-hat still mean something."""
    source = np.empty(mode.shape, dtype=int)
    for at in np.unique(mode):
        own = np.flatnonzero(region == at)
        for chain, places in enumerate(mode == at):
            source[chain, places] = own[(chain * len(own) // len(mode) + np.arange(places.sum())) % len(own)]
    return source


class _Regions:
    """Each point belongs to the peak whose normal, refitted to the draws around it, explains it best."""

    def __init__(self, peaks: list[Peak], positions: np.ndarray, telling: np.ndarray) -> None:
        self.peaks, self.telling = peaks, telling
        self.shapes = [peak.shape.marginal(telling) for peak in peaks]
        for _ in range(2 * (len(peaks) > 1)):
            region = self.of(positions)
            for at in np.flatnonzero(np.bincount(region) >= _FEWEST_TO_WEIGH):
                self.shapes[at] = Normal.fitted_to(positions[region == at][:, telling])

    def of(self, positions: np.ndarray) -> np.ndarray:
        return np.argmax([shape.log_density(positions[:, self.telling]) for shape in self.shapes], axis=0)

    def log_mass(
        self, at: int, positions: np.ndarray, heights: np.ndarray, density: Density, rng: np.random.Generator
    ) -> float:
        """By Meng and Wong's bridge between the region's draws and a normal fitted to half of them."""
        if len(positions) < _FEWEST_TO_WEIGH:
            return self.peaks[at].log_mass if len(positions) else -np.inf
        half = len(positions) // 2
        normal = Normal.fitted_to(positions[:half])
        proposals = normal.draw(len(positions) - half, rng)
        at_draws = heights[half:] - normal.log_density(positions[half:])
        at_proposals = np.array([density(each)[0] for each in proposals]) - normal.log_density(proposals)
        at_proposals[(self.of(proposals) != at) | ~np.isfinite(at_proposals)] = -1e100
        estimate = float(np.median(at_draws))
        for _ in range(100):
            estimate += logsumexp(log_expit(at_proposals - estimate)) - np.log(
                expit(estimate - at_draws).sum()
            )
        return estimate

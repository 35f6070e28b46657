"""Pareto-smoothed importance sampling (Vehtari et al. 2024), equal to ArviZ's but for many sets of weights at once."""

import numpy as np
from scipy.special import softmax

_SHORTEST_TAIL = 5


def tail_length(n_draws: int, efficiency: float = 1.0) -> int:
    return int(3 * (n_draws / efficiency) ** 0.5 if n_draws * efficiency > 225 else n_draws / 5)


def highest_good_k(n_draws: int) -> float:
    return float(min(1 - 1 / np.log10(n_draws), 0.7))


def smoothed(largest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's tail as a generalised Pareto distribution would have it, and that one's shape k.

    A row has the largest weights in rising order, of which the first is below the tail. A tail that cannot be fitted
    stays as it is, and its k is infinite.
    """
    floor, tail, n = largest[:, :1], largest[:, 1:], largest.shape[1] - 1
    if n < _SHORTEST_TAIL:
        return tail, np.full(len(tail), np.inf)
    with np.errstate(all="ignore"):
        k, sigma = _fitted(tail - floor)
        quantiles = floor + sigma * np.expm1(-k * np.log1p(-(np.arange(n) + 0.5) / n)) / k
    is_fitted = np.isfinite(k) & (sigma > 0)
    return np.where(is_fitted, np.minimum(quantiles, tail[:, -1:]), tail), np.where(is_fitted, k, np.inf)[
        :, 0
    ]


def _fitted(excess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Columns of k and sigma, by Zhang and Stephens's (2009) average over a grid, with k drawn towards 0.5."""
    n, n_grid = excess.shape[1], 30 + int(excess.shape[1] ** 0.5)
    quartile = excess[:, int(n / 4 - 0.5), None]
    quartile = np.where(quartile > excess[:, :1], quartile, np.nan)
    grid = 1 / excess[:, -1:] + (1 - np.sqrt(n_grid / (np.arange(n_grid) + 0.5))) / (3 * quartile)
    shapes = np.transpose([np.log(1 - each[:, None] * excess).mean(axis=1) for each in grid.T])
    theta = np.vecdot(grid, softmax(n * (np.log(-grid / shapes) - shapes), axis=1))[:, None]
    k = np.log1p(-theta * excess).mean(axis=1, keepdims=True)
    return (n * k + 5) / (n + 10), -k / theta

"""Effective sample sizes and R-hat (Vehtari et al. 2021), equal to ArviZ's.

ArviZ takes longer to import than a small model takes to fit, and goes through the parameters one by one.
Within this file, draws are parameter by chain by draw.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

_VALUES_AT_ONCE = 2**19
_TAILS = (0.05, 0.95)


def convergence(values: np.ndarray) -> dict[str, np.ndarray]:
    """Of chain-by-draw-by-parameter values."""
    return dict(zip(["ess_bulk", "ess_tail", "r_hat"], _in_parts(_all_three, values), strict=True))


def ess_of_mean(values: np.ndarray) -> np.ndarray:
    return _in_parts(lambda draws: _ess(_split(draws)), values)


def split_r_hat(values: np.ndarray) -> np.ndarray:
    """The classical one, which needs no ranks."""
    return _in_parts(lambda draws: _r_hat(_for_r_hat(draws)), values)


def _in_parts(measure: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
    parts = np.array_split(values, min(values.size // _VALUES_AT_ONCE, values.shape[2] - 1) + 1 or 1, axis=2)
    with np.errstate(all="ignore"):
        found = [measure(np.ascontiguousarray(np.moveaxis(part, 2, 0))) for part in parts]
    return np.where(np.isnan(values).any(axis=(0, 1)), np.nan, np.concatenate(found, axis=-1))


def _all_three(draws: np.ndarray) -> np.ndarray:
    scores, pieces = _normal_scores(_split(draws)), _for_r_hat(draws)
    tails = np.quantile(_pooled(draws), _TAILS, axis=1)[..., None, None]
    folded = np.abs(pieces - np.median(_pooled(pieces), axis=1)[:, None, None])
    centres = _r_hat(scores if pieces.shape == scores.shape else _normal_scores(pieces))
    in_tails = np.minimum(*(_ess(_split(1.0 * (draws <= each))) for each in tails))
    return np.array([_ess(scores), in_tails, np.fmax(centres, _r_hat(_normal_scores(folded)))])


def _pooled(draws: np.ndarray) -> np.ndarray:
    return draws.reshape(len(draws), draws.shape[1] * draws.shape[2])


def _split(draws: np.ndarray) -> np.ndarray:
    half = draws.shape[2] // 2
    return np.concatenate([draws[..., :half], draws[..., draws.shape[2] - half :]], axis=1)


def _for_r_hat(draws: np.ndarray) -> np.ndarray:
    """One chain is taken for two, and so is cut in four."""
    return _split(_split(draws) if draws.shape[1] == 1 else draws)


def _normal_scores(draws: np.ndarray) -> np.ndarray:
    """Of their ranks. Ties, as where a chain stayed put, share the mean of theirs."""
    pooled = _pooled(draws)
    order, n = pooled.argsort(axis=1), pooled.shape[1]
    steps, at = (
        np.diff(np.take_along_axis(pooled, order, 1), axis=1, prepend=-np.inf, append=np.inf) != 0,
        np.arange(n),
    )
    first = np.maximum.accumulate(at * steps[:, :-1], axis=1)
    last = np.minimum.accumulate(np.where(steps[:, 1:], at, n - 1)[:, ::-1], axis=1)[:, ::-1]
    scores = np.empty(pooled.shape)
    np.put_along_axis(scores, order, ndtri((np.arange(2 * n - 1) / 2 + 5 / 8) / (n + 1 / 4))[first + last], 1)
    return scores.reshape(draws.shape)


def _r_hat(draws: np.ndarray) -> np.ndarray:
    if (n := draws.shape[2]) < 2:
        return np.full(len(draws), np.nan)
    between, within = draws.mean(axis=2).var(axis=1, ddof=1), draws.var(axis=2, ddof=1).mean(axis=1)
    return np.asarray(np.sqrt(between / within + (n - 1) / n))


def _ess(draws: np.ndarray) -> np.ndarray:
    """By Geyer's rule: pairs of autocorrelations count while they are positive, and never rise."""
    _, chains, n = draws.shape
    if n < 2:
        return np.full(len(draws), np.nan)
    means = draws.mean(axis=2, keepdims=True)
    spectra = np.fft.rfft(draws - means, padded := 2 ** (2 * n - 1).bit_length())
    covariances = np.fft.irfft((spectra.real**2 + spectra.imag**2).mean(axis=1), padded)[:, :n] / n
    variance = covariances[:, :1] + means.var(axis=1, ddof=1)
    rho = 1 - (covariances[:, :1] * n / (n - 1) - covariances) / variance
    rho[:, 0], n_pairs = 1, max((n - 1) // 2, 1)
    pairs = rho[:, : 2 * n_pairs : 2] + rho[:, 1 : 2 * n_pairs : 2]
    counted = np.logical_and.accumulate(pairs > 0, axis=1) & (np.arange(n_pairs) < n_pairs - 1)
    rows, end = np.arange(len(rho)), counted.sum(axis=1)
    last = np.where(pairs[rows, end] >= 0, rho[rows, 2 * end], np.maximum(rho[rows, 2 * end], 0))
    time = 2 * np.vecdot(np.minimum.accumulate(pairs, axis=1), counted) - 1 + last
    return np.where(variance[:, 0] > 0, chains * n / np.maximum(time, 1 / np.log10(chains * n)), chains * n)

"""Posterior summaries: the same five numbers everywhere."""

from numbers import Real

import numpy as np
import pandas as pd

from occzoo.errors import InputError
from occzoo.inference.convergence import convergence

STATISTICS = ("mean", "sd", "lower", "median", "upper")


def probabilities(level: float) -> np.ndarray:
    """Of the lower bound, the median and the upper bound."""
    if isinstance(level, bool) or not isinstance(level, Real) or not 0 < float(level) < 1:
        raise InputError(f"level is the interval's probability, such as 0.95, not {level!r}.")
    return np.array([(1 - level) / 2, 0.5, (1 + level) / 2])


def statistic_names(no_change: float | None) -> list[str]:
    return [*STATISTICS, *["prob_positive"] * (no_change is not None)]


def describe(
    draws: np.ndarray, level: float = 0.95, no_change: float | None = None, dtype: type = np.float64
) -> np.ndarray:
    """The STATISTICS, along a new last axis, of draws that lie along the first; then the share above `no_change`."""
    # A vectorised sort is quicker than np.quantile's selection.
    ordered: np.ndarray = np.array(np.moveaxis(draws, 0, -1), dtype, order="C")
    ordered.sort(axis=-1)
    below, rest = np.divmod(probabilities(level) * (len(draws) - 1), 1)
    low, high = (
        ordered[..., below.astype(int)],
        ordered[..., np.minimum(below.astype(int) + 1, len(draws) - 1)],
    )
    mean = ordered.mean(axis=-1, keepdims=True)
    above = [] if no_change is None else [(ordered > no_change).mean(axis=-1, keepdims=True) + 0 * mean]
    ordered -= mean
    sd = np.sqrt(np.vecdot(ordered, ordered)[..., None] / max(len(draws) - 1, 1))
    return np.concatenate([mean, sd, low + rest * (high - low), *above], axis=-1)


def summary_table(values: np.ndarray, labels: pd.Index, level: float = 0.95) -> pd.DataFrame:
    """A row for each parameter of chain-by-draw-by-parameter values."""
    pooled = values.reshape(-1, values.shape[-1])
    return pd.DataFrame(describe(pooled, level, 0), labels, statistic_names(0)).assign(**convergence(values))

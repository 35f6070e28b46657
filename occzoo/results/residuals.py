"""Residuals for each process, and tests of whether they hold a pattern.

A residual is the derivative of the log-likelihood by a predictor. For occupancy that is E[z | records] - psi,
and for detection E[z | records] (y - p): the residuals of Wright et al. (2019), averaged over the states.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist
from scipy.special import chdtrc, ndtr

MOST_SITES_IN_A_CORRELOGRAM = 2000
_DISTANCE_CLASSES = 10


@dataclass(frozen=True)
class Pattern:
    table: (
        pd.DataFrame
    )  # a row a bin: where it lies (`at`), its `value`, and the `limit` that chance seldom passes
    statistic: float
    p_value: float


def quantile_bins(values: pd.Series, n_bins: int) -> pd.Series:
    return values if values.nunique() <= n_bins else np.ceil(values.rank(pct=True) * n_bins)


def binned(residuals: np.ndarray, site: np.ndarray, bins: np.ndarray, at: np.ndarray) -> Pattern:
    """Whether residuals average zero in each bin. Those of one site are not independent, so they are summed."""
    rows = pd.DataFrame({"bin": bins, "site": site, "sum": residuals, "at": at, "n": 1})
    sites = rows.groupby(["bin", "site"]).sum()
    totals = sites.assign(squares=sites["sum"] ** 2, sizes=sites["sum"].abs()).groupby("bin").sum()
    # Both estimate the variance. The squares alone fall far short in a bin where every site is occupied.
    variances = np.maximum(totals["squares"], totals["sizes"] / 2)
    statistic = float((totals["sum"] ** 2 / variances).sum())
    table = pd.DataFrame({"at": totals["at"], "value": totals["sum"], "limit": 2 * variances**0.5}).div(
        totals["n"], axis=0
    )
    return Pattern(table, statistic, float(chdtrc(max((variances > 0).sum() - 1, 1), statistic)))


def correlogram(residuals: np.ndarray, points: np.ndarray) -> Pattern:
    """Moran's I by distance. The test is for a positive value among the nearest pairs."""
    kept = slice(None, None, -(-len(points) // MOST_SITES_IN_A_CORRELOGRAM))
    residuals, distances = residuals[kept] - residuals[kept].mean(), pdist(points[kept])
    products = np.outer(residuals, residuals)[np.triu_indices(len(residuals), 1)] / max(
        residuals.var(), 1e-300
    )
    # Classes double in size outwards, from about five neighbours a site.
    shares = np.geomspace(min(5 / len(residuals), 0.1), 0.6, _DISTANCE_CLASSES)
    classes = np.searchsorted(np.quantile(distances, shares), distances)
    n, at, total, squares = (
        np.bincount(classes, each)[:_DISTANCE_CLASSES] for each in (None, distances, products, products**2)
    )
    table = pd.DataFrame({"at": at, "value": total, "limit": 2 * squares**0.5})[n > 0].div(n[n > 0], axis=0)
    return Pattern(
        table, float(table["value"].iloc[0]), float(ndtr(-total[0] / max(squares[0] ** 0.5, 1e-300)))
    )

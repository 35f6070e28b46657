"""Residuals for each process, and tests of whether they hold a pattern.

A residual is the derivative of the log-likelihood by a predictor. For occupancy that is E[z | records] - psi,
and for detection E[z | records] (y - p): the residuals of Wright et al. (2019), averaged over the states. For
colonization it is E[arrived | records] - gamma E[was empty | records], and so on: each averages 0 under the model.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy
from scipy import sparse
from scipy.special import chdtrc, ndtr

MOST_SITES_IN_A_CORRELOGRAM = 2000
_DISTANCE_CLASSES = 10


@dataclass(frozen=True)
class Pattern:
    # A row a bin: where it lies (`at`), its `value`, and the `limit` that chance seldom passes.
    table: pd.DataFrame
    statistic: float
    p_value: float


def quantile_bins(values: pd.Series, n_bins: int) -> pd.Series:
    return values if values.nunique() <= n_bins else np.ceil(values.rank(pct=True) * n_bins)


def binned(residuals: np.ndarray, site: np.ndarray, bins: np.ndarray, at: np.ndarray) -> Pattern:
    """A score test of whether residuals differ between bins. Only sites are taken to be independent."""
    bins = np.unique(bins, return_inverse=True)[1]
    by_site = sparse.csr_array((residuals, (site, bins)))
    sums, covariance = by_site.sum(axis=0), (by_site.T @ by_site).toarray()
    # Both estimate the variance. The squares alone fall far short in a bin where every site is occupied.
    variances = np.maximum(covariance.diagonal(), abs(by_site).sum(axis=0) / 2)
    np.fill_diagonal(covariance, variances)
    # What all bins share is the intercept's affair, and a prior can hold that away from 0.
    contrasts = sums - covariance.sum(axis=1) * sums.sum() / max(covariance.sum(), 1e-300)
    statistic = max(float(contrasts @ np.linalg.pinv(covariance, hermitian=True) @ contrasts), 0.0)
    table = pd.DataFrame({"at": np.bincount(bins, at), "value": sums, "limit": 2 * variances**0.5})
    p_value = float(chdtrc(max((variances > 0).sum() - 1, 1), statistic))
    return Pattern(table.div(np.bincount(bins), axis=0), statistic, p_value)


class Neighbours:
    """The pairs of some sites, in classes by distance that double in size outwards, from about five a site."""

    def __init__(self, points: np.ndarray) -> None:
        self._kept = slice(None, None, -(-len(points) // MOST_SITES_IN_A_CORRELOGRAM))
        n, distances = len(points[self._kept]), scipy.spatial.distance.pdist(points[self._kept])
        shares = np.geomspace(min(5 / n, 0.1), 0.6, _DISTANCE_CLASSES)
        classes = np.searchsorted(np.quantile(distances, shares), distances)
        members = [classes == each for each in np.unique(classes[classes < _DISTANCE_CLASSES])]
        first, second = np.triu_indices(n, 1)
        self._distances = [distances[own].mean() for own in members]
        self._pairs = [
            sparse.csr_array((np.ones(own.sum()), (first[own], second[own])), (n, n)) for own in members
        ]

    def correlogram(self, residuals: np.ndarray) -> Pattern:
        """Moran's I by distance. The test is for a positive value among the nearest pairs."""
        z = residuals[self._kept] - residuals[self._kept].mean()
        z /= max(z.std(), 1e-150)
        total, squares, n = np.array([[z @ (p @ z), z**2 @ (p @ z**2), p.nnz] for p in self._pairs]).T
        # Shuffled residuals would give n. The squares fall far short where the few large ones lack neighbours.
        errors = np.maximum(squares, n) ** 0.5
        table = pd.DataFrame({"at": self._distances, "value": total / n, "limit": 2 * errors / n})
        return Pattern(table, float(total[0] / n[0]), float(ndtr(-total[0] / errors[0])))

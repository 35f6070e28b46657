"""Working columns, on which one prior means the same whatever the units, origins and reference levels."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

type Order = Counter[str]  # a column's degree in each variable

# Below this share of a column's size, what lower-order terms leave of it is rounding error.
_RESOLUTION = 1e-13
_LEAST_VARIANCE = 0.01  # of a combination of standardised columns, as at a correlation of 0.99
_FENCE = 5  # median distances from the median: 3.4 sds of a normal covariate


def bulk_weights(covariates: Sequence[np.ndarray], n_rows: int) -> np.ndarray:
    """Row weights that sum to one, equal for all but the rows in a covariate's long tail.

    Otherwise a few towns among forest sites would set the average site, and the size of a plausible slope.
    """
    weights = np.ones(n_rows)
    for x in covariates:
        distances = np.abs(x - np.median(x))
        if distances.any():
            fence = _FENCE * np.median(distances[distances > 0])
            weights = np.minimum(weights, (fence / np.maximum(distances, fence)) ** 4)
    return weights / weights.sum()


def is_indicator(x: np.ndarray) -> bool:
    """Whether 0 means "no" rather than an arbitrary origin."""
    return bool(np.isin(x, (0, 1)).all())


def _regress(column: np.ndarray, lower: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The residual and the coefficients of a weighted regression. The residual is 0 if it is only rounding."""
    root, residual, total = np.sqrt(weights), column.copy(), np.zeros(lower.shape[1])
    for _ in range(2):  # the second pass removes the rounding error of the first
        step = np.linalg.lstsq(lower * root[:, None], residual * root)[0]
        residual -= lower @ step
        total += step
    return residual * (np.linalg.norm(residual) > _RESOLUTION * np.linalg.norm(column)), total


def typical_changes(
    columns: Sequence[np.ndarray], orders: Sequence[Order], weights: np.ndarray, centred: bool
) -> np.ndarray:
    """Each covariate column's unit: its sd, net of lower powers, as measured between rows that differ.

    So an indicator's unit does not depend on how rare its ones are, nor any column's on how many zeros it has.
    """
    units, standard = np.ones(len(columns)), list(columns)
    for j in sorted(range(len(columns)), key=lambda j: orders[j].total()):
        lower = [i for i, order in enumerate(orders) if order < orders[j]]
        known = np.array([*(standard[i] for i in lower), np.full(len(weights), float(centred))]).T
        residual = _regress(columns[j], known, weights)[0]
        plainest = min([*lower, j], key=lambda i: orders[i].total())  # whose ties do not depend on the origin
        shares = np.bincount(pd.factorize(columns[plainest])[0], weights)
        differing = 1 - shares @ shares if len(shares) > 1 else 1.0
        units[j] = np.sqrt(weights @ residual**2 / differing) or 1.0
        standard[j] = residual / units[j]
    return units


def level_basis(n_levels: int) -> np.ndarray:
    """Each level's difference from the first, in terms of contrasts that are orthonormal over the levels."""
    differences = np.eye(n_levels - 1) + 1
    # Upper triangular, like the rest of the conditioning.
    return np.vstack([np.zeros(n_levels - 1), np.linalg.cholesky(differences)[::-1, ::-1]])


def decorrelation(covariance: np.ndarray, blocks: Sequence[np.ndarray]) -> np.ndarray:
    """The symmetric matrix that takes coefficients to those of columns whose blocks are uncorrelated."""
    standardising = np.zeros_like(covariance)
    for block in blocks:
        standardising[np.ix_(block, block)] = _power(covariance[np.ix_(block, block)], -0.5, 1e-9)
    return _power(standardising @ covariance @ standardising, 0.5, _LEAST_VARIANCE)


def _power(matrix: np.ndarray, exponent: float, least: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray(vectors * np.maximum(values, least) ** exponent @ vectors.T)


def orthogonalise(
    raw: np.ndarray, basis: np.ndarray, orders: Sequence[Order], weights: np.ndarray
) -> tuple[np.ndarray, int | None]:
    """The matrix that takes raw columns to `raw @ basis`, each net of its lower-order ones.

    With it comes the first column that the rows cannot tell from the others, if there is one.
    """
    working, conditioning = np.asfortranarray(raw @ basis), basis.copy()
    for j in sorted(range(len(orders)), key=lambda j: orders[j].total()):
        if lower := [i for i, order in enumerate(orders) if order < orders[j]]:
            working[:, j], slopes = _regress(working[:, j], working[:, lower], weights)
            conditioning[:, j] -= conditioning[:, lower] @ slopes * working[:, j].any()
    pivots = np.zeros(len(orders))
    unit_length = working / np.maximum(np.linalg.norm(working, axis=0), 1e-300)
    pivots[: min(raw.shape)] = np.abs(np.diag(np.linalg.qr(unit_length, mode="r")))
    return conditioning, next(iter(np.flatnonzero(pivots < 1e-7).tolist()), None)

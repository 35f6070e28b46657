"""Spline bases and their penalties, built as mgcv builds them (Wood 2003, 2017)."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import scipy
from scipy.sparse.linalg import eigsh

from occzoo.predictors.terms import row_products

MOST_KNOTS = 2000
_ROWS_AT_ONCE = 2048


@dataclass
class Cubic:
    """Natural or cyclic cubic splines, by their values at the knots."""

    knots: np.ndarray
    cyclic: bool

    @cached_property
    def _spline(self) -> Any:
        from formulae.transforms import CyclicCubicSpline, NaturalCubicSpline

        # On the unit interval, which keeps formulae's rank checks clear of the covariate's units.
        knots = self._unit(self.knots)
        spline = CyclicCubicSpline() if self.cyclic else NaturalCubicSpline()
        ends = {"period": 1.0} if self.cyclic else {"upper_bound": 1.0}
        spline(knots, knots=knots[1:-1], lower_bound=0.0, center=False, **ends)
        return spline

    def _unit(self, x: np.ndarray) -> np.ndarray:
        return (x - self.knots[0]) / (self.knots[-1] - self.knots[0])

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return np.asarray(self._spline.eval(self._unit(points[:, 0])))

    def spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        """The penalty's eigenvalues, the unpenalised ones exactly zero, and its eigenvectors."""
        values, vectors = np.linalg.eigh(self._spline.penalty_matrix)
        values[: self._spline.null_space_dimension] = 0.0
        return values, vectors


@dataclass
class Tensor:
    first: Cubic
    second: Cubic

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return row_products(self.first(points[:, :1]), self.second(points[:, 1:]))


@dataclass
class Radial:
    """Thin-plate and Duchon splines: a few combinations of radial functions, then the polynomials."""

    centre: np.ndarray
    unit: float
    knots: np.ndarray  # centred, and in that unit
    order: int
    power: int
    weights: np.ndarray  # knot by column

    def kernel(self, points: np.ndarray) -> np.ndarray:
        squares, sign = (
            scipy.spatial.distance.cdist(points, self.knots, "sqeuclidean"),
            (-1) ** (self.power // 2 + 1),
        )
        values = squares ** (self.power / 2)
        if not self.power % 2:
            values *= np.log(np.maximum(squares, 1e-300, out=squares), out=squares)
        values *= sign if self.power % 2 else sign / 2
        return values

    def polynomials(self, points: np.ndarray) -> np.ndarray:
        powers = [p[::-1] for p in product(range(self.order), repeat=points.shape[1]) if sum(p) < self.order]
        return np.column_stack([np.prod(points**power, axis=1) for power in np.array(powers)])

    def __call__(self, points: np.ndarray) -> np.ndarray:
        points = (points - self.centre) / self.unit
        chunks = np.split(points, range(_ROWS_AT_ONCE, len(points), _ROWS_AT_ONCE))
        return np.hstack(
            [np.vstack([self.kernel(chunk) @ self.weights for chunk in chunks]), self.polynomials(points)]
        )


@dataclass(frozen=True)
class Spline:
    """A basis, split into combinations that the penalties shrink and combinations that they leave alone.

    A penalised combination's coefficient has the precision `sum(lambda * shares)`, for mgcv's lambdas.
    """

    basis: Cubic | Tensor | Radial
    penalised: np.ndarray
    unpenalised: np.ndarray
    shares: np.ndarray  # penalty by combination; each column sums to one


def _penalty_scale(penalty: np.ndarray, columns: np.ndarray) -> float:
    """The number by which mgcv divides a penalty."""
    return float(np.abs(penalty).sum(axis=0).max() / np.abs(columns).sum(axis=1).max() ** 2)


def _from_spectra(
    basis: Cubic | Tensor, vectors: np.ndarray, spectra: list[np.ndarray], points: np.ndarray
) -> Spline:
    columns = basis(points)
    scaled = np.array([values / _penalty_scale(vectors * values @ vectors.T, columns) for values in spectra])
    total = scaled.sum(axis=0)
    kept = total > 0
    return Spline(
        basis, vectors[:, kept] / np.sqrt(total[kept]), vectors[:, ~kept], scaled[:, kept] / total[kept]
    )


def cubic_spline(basis: Cubic, points: np.ndarray) -> Spline:
    values, vectors = basis.spectrum()
    return _from_spectra(basis, vectors, [values], points)


def tensor_spline(first: Cubic, second: Cubic, points: np.ndarray) -> Spline:
    (a, left), (b, right) = first.spectrum(), second.spectrum()
    spectra = [np.kron(a, np.ones(len(b))), np.kron(np.ones(len(a)), b)]
    return _from_spectra(Tensor(first, second), np.kron(left, right), spectra, points)


def radial_spline(
    points: np.ndarray, knots: np.ndarray, k: int, order: int, power: int, thin_plate: bool
) -> Spline:
    if len(knots) > MOST_KNOTS:
        knots = knots[np.sort(np.random.default_rng(1).choice(len(knots), MOST_KNOTS, replace=False))]
    centre = points.mean(axis=0)
    # The logarithm in an even kernel makes the truncated basis depend on the unit of length. Dividing by the
    # nearest power of ten gives metres and kilometres one basis, which is mgcv's for coordinates of order one.
    unit = 1.0 if power % 2 else float(10 ** np.round(np.log10(np.sqrt(knots.var(axis=0).sum()))))
    basis = Radial(centre, unit, (knots - centre) / unit, order, power, np.empty(0))
    values, vectors = _leading_eigenpairs(basis.kernel(basis.knots), k)
    constraints = vectors.T @ basis.polynomials(basis.knots)
    flip = slice(None, None, -1 if thin_plate else 1)  # mgcv's choice of complement sets its penalty's scale
    free = np.linalg.qr(constraints[flip], mode="complete")[0][flip, constraints.shape[1] :]
    basis.weights, penalty, rank = vectors @ free, free.T * values @ free, free.shape[1]
    columns = basis(points)
    size = np.sqrt(np.mean(columns**2, axis=0))
    scale = (
        _penalty_scale(penalty / np.outer(size[:rank], size[:rank]), columns / size)
        if thin_plate
        else _penalty_scale(penalty, columns)
    )
    stiffness, directions = np.linalg.eigh(penalty / scale)
    kept = stiffness > 1e-14 * stiffness.max()
    penalised = np.eye(k)[:, :rank] @ (directions[:, kept] / np.sqrt(stiffness[kept]))
    return Spline(basis, penalised, np.eye(k)[:, rank:] / size[rank:], np.ones((1, kept.sum())))


def _leading_eigenpairs(matrix: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The k of largest magnitude, in decreasing signed order."""
    if len(matrix) <= max(500, 4 * k):
        values, vectors = np.linalg.eigh(matrix)
    else:
        values, vectors = eigsh(matrix, k, v0=np.random.default_rng(1).normal(size=len(matrix)))
    largest = np.argsort(-np.abs(values))[:k]
    largest = largest[np.argsort(-values[largest])]
    return values[largest], vectors[:, largest]

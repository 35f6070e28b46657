"""The peaks of a log density, found by climbing from many starts, with the mass of a normal fitted to each."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from occzoo.progress import progress

type Density = Callable[[np.ndarray], tuple[float, np.ndarray]]  # with its gradient

_FAR_BELOW = 40  # in log density: no width makes up for it
_MOST_PEAKS = 12


@dataclass(frozen=True)
class Normal:
    mean: np.ndarray
    root: np.ndarray  # the Cholesky factor of the covariance

    @classmethod
    def fitted_to(cls, points: np.ndarray) -> "Normal":
        """Correlations are shrunk where the points are few for their dimension."""
        n, size = points.shape
        covariance, shrinkage = np.atleast_2d(np.cov(points.T)), size / (size + n)
        covariance = (1 - shrinkage) * covariance + np.diag(shrinkage * np.diag(covariance) + 1e-24)
        return cls(points.mean(axis=0), np.linalg.cholesky(covariance))

    @property
    def log_volume(self) -> float:
        return float(np.log(np.diag(self.root)).sum() + len(self.mean) / 2 * np.log(2 * np.pi))

    def squared_distances(self, points: np.ndarray) -> np.ndarray:
        return np.asarray((solve_triangular(self.root, (points - self.mean).T, lower=True) ** 2).sum(axis=0))

    def log_density(self, points: np.ndarray) -> np.ndarray:
        return -self.squared_distances(points) / 2 - self.log_volume

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        return self.mean + rng.normal(size=(n, len(self.mean))) @ self.root.T

    def marginal(self, kept: np.ndarray) -> "Normal":
        return Normal(self.mean[kept], np.linalg.cholesky(self.root[kept] @ self.root[kept].T))


@dataclass(frozen=True)
class Peak:
    shape: Normal
    log_mass: float  # by Laplace's approximation


def find_peaks(density: Density, starts: Iterable[np.ndarray], held: np.ndarray) -> list[Peak]:
    """The heaviest first. `held` coordinates stay at 0: a scale's joint mode says nothing of where its mass is."""
    from scipy.optimize import minimize

    def descent(position: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = density(position)
        return (
            (-value, -gradient * ~held)
            if np.isfinite(value) and np.isfinite(gradient).all()
            else (1e300, 0 * position)
        )

    tops = [
        minimize(descent, start * ~held, jac=True, method="L-BFGS-B", options={"maxiter": 500})
        for start in progress(starts, "Looking for modes")
    ]
    tops.sort(key=lambda top: top.fun)
    peaks: list[Peak] = []
    for top in (top for top in tops if top.fun < tops[0].fun + _FAR_BELOW):
        if len(peaks) < _MOST_PEAKS and all(peak.shape.squared_distances(top.x[None]) > 2 for peak in peaks):
            shape = _curvature(descent, top.x, held)
            peaks.append(Peak(shape, shape.log_volume - top.fun))
    return sorted(peaks, key=lambda peak: -peak.log_mass)


def _curvature(descent: Density, top: np.ndarray, held: np.ndarray) -> Normal:
    step, slope = 1e-5, descent(top)[1]
    hessian = np.array([descent(top + step * (np.arange(len(top)) == j))[1] - slope for j in range(len(top))])
    hessian = hessian * ~held[:, None] / step
    values, vectors = np.linalg.eigh((hessian + hessian.T) / 2 + np.diag(1.0 * held))
    return Normal(top, np.linalg.cholesky(vectors / np.clip(values, 0.05, 1e10) @ vectors.T))

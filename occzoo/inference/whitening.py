"""Coordinates in which a posterior is nearest to a standard normal, from some draws and their gradients.

For a normal, the gradients' covariance is the inverse of the draws', and the geometric mean of the two is exact
from very few draws, as nutpie's own adaptation has it. Along an axis with a long tail or a ridge they disagree.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from occzoo.runtime.kernels import Kernel, Matrix, Vector, unpack
from occzoo.runtime.program import Scratch, Step

_RIDGE = 1e-4
_NORMAL, _BENT = 1.25, 1.75


class Turning(NamedTuple):
    source: Vector
    target: Vector
    shift: Vector
    matrix: Matrix  # source by target
    cleared: Vector


@Kernel
def turn(address: int) -> float:
    d = unpack(Turning, address)
    for i in range(d.target.size):
        d.target[i] = d.shift[i]
    for j in range(d.source.size):
        weight, row = d.source[j], d.matrix[j]
        for i in range(d.target.size):
            d.target[i] += weight * row[i]
    for i in range(d.cleared.size):
        d.cleared[i] = 0.0
    return 0.0


def _power(symmetric: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(symmetric)
    return np.asarray(vectors * np.maximum(values, _RIDGE**2) ** exponent @ vectors.T)


@dataclass(frozen=True)
class Whitening:
    mean: np.ndarray
    axes: np.ndarray  # position = mean + white @ axes
    # Along the least normal axis: the draws' variance times the gradients', over what a normal would have.
    bend: float = 1.0

    @classmethod
    def of(cls, positions: np.ndarray, gradients: np.ndarray) -> "Whitening":
        mean = positions.mean(axis=0)
        unit = np.sqrt((positions.std(axis=0) + 1e-150) / (gradients.std(axis=0) + 1e-150))
        x, g = (positions - mean) / unit, (gradients - gradients.mean(axis=0)) * unit
        of_x, of_g = (each.T @ each / len(x) + _RIDGE * np.eye(len(mean)) for each in (x, g))
        root = _power(of_g, 0.5)
        values, vectors = np.linalg.eigh(root @ of_x @ root)
        axes = (_power(of_g, -0.5) @ vectors * np.maximum(values, _RIDGE**2) ** 0.25).T
        white, d_white = np.linalg.solve(axes.T, x.T), axes @ g.T
        products = np.vecdot(white, white) * np.vecdot(d_white, d_white)
        return cls(
            mean, axes * unit, float(np.max((products + 1e-300) / (np.vecdot(white, d_white) ** 2 + 1e-300)))
        )

    @property
    def is_normal(self) -> bool:
        return self.bend < _NORMAL

    @property
    def is_bent(self) -> bool:
        return self.bend > _BENT

    def positions(self, white: np.ndarray) -> np.ndarray:
        return np.asarray(self.mean + white @ self.axes)

    def started(self, start: Callable[[int], np.ndarray]) -> Callable[[int], np.ndarray]:
        """In white coordinates. The inverse is taken now, since LAPACK overflows the stack of nutpie's threads."""
        inverse = np.linalg.inv(self.axes)
        return lambda seed: (start(seed) - self.mean) @ inverse

    def steps(
        self, white: Scratch, d_white: Scratch, position: Scratch, d_position: Scratch
    ) -> tuple[Step, Step]:
        """Forward and back."""
        forward = Turning(white, position, self.mean, self.axes, d_position)
        return (turn, forward), (turn, Turning(d_position, d_white, 0 * self.mean, self.axes.T, np.empty(0)))

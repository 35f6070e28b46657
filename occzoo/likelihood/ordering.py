"""Keeping one coefficient below another, by sampling the log of the gap between them."""

import math
from typing import NamedTuple

import numpy as np

from occzoo.likelihood.kernels import Kernel, Vector, unpack
from occzoo.predictors.parameters import Order


class Gap(NamedTuple):
    position: Vector
    d_position: Vector
    low: int
    high: int


@Kernel
def close_gap(address: int) -> float:
    """Returns the log Jacobian."""
    d = unpack(Gap, address)
    log_gap = d.position[d.low]
    d.position[d.low] = d.position[d.high] - math.exp(log_gap)
    return log_gap


@Kernel
def close_gap_backward(address: int) -> float:
    d = unpack(Gap, address)
    d.d_position[d.high] += d.d_position[d.low]
    d.d_position[d.low] = 1.0 - d.d_position[d.low] * (d.position[d.high] - d.position[d.low])
    return 0.0


def with_gaps_closed(positions: np.ndarray, orders: list[Order]) -> np.ndarray:
    closed = positions.copy()
    for low, high in orders:
        closed[..., low] = positions[..., high] - np.exp(positions[..., low])
    return closed

"""Keeping an intercept below a bound set by other coefficients, by sampling the log of the gap between them."""

import math
from typing import NamedTuple

from occzoo.predictors.defaults import Ordering
from occzoo.runtime.kernels import Indices, Kernel, Vector, unpack
from occzoo.runtime.program import Callback, Scratch, Step


def wall(order: Ordering, working: Scratch) -> Step:
    """For where the gap cannot be sampled."""
    return Callback(lambda values: 0.0 if order.holds(values) else -math.inf), (working,)


class Gap(NamedTuple):
    position: Vector
    d_position: Vector
    working: Vector
    d_working: Vector
    low: int
    at: Indices
    weights: Vector
    width: Vector  # one number, kept for the way back


@Kernel
def close_gap(address: int) -> float:
    """Returns the log Jacobian. The intercept also takes the place of its position, where its prior looks."""
    d = unpack(Gap, address)
    log_gap, bound = d.position[d.low], 0.0
    for j in range(d.at.size):
        bound += d.weights[j] * d.working[d.at[j]]
    d.width[0] = math.exp(log_gap)
    d.position[d.low] = d.working[d.low] = bound - d.width[0]
    return log_gap


@Kernel
def close_gap_backward(address: int) -> float:
    d = unpack(Gap, address)
    slope = d.d_position[d.low] + d.d_working[d.low]
    for j in range(d.at.size):
        d.d_working[d.at[j]] += slope * d.weights[j]
    d.d_position[d.low], d.d_working[d.low] = 0.0, 1.0 - slope * d.width[0]
    return 0.0

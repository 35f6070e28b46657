"""exp, log and their kin without branches or library calls, so that loops over them vectorise."""

import math
from typing import Any

import numba
from numba import types
from numba.extending import intrinsic

# The log of probability zero. Being finite, it gives no NaN in differences or products with zero.
IMPOSSIBLE = -1e30

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
_ROUNDER_BITS = 0x4338000000000000

# No reassociation here: it would undo the range reductions.
_exact = numba.njit(
    forceinline=True,
    fastmath={"contract"},
    error_model="numpy",
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
)


@intrinsic
def _reinterpret(_typing: Any, value: Any) -> Any:
    """The bits of a float as an integer, or the reverse."""
    other = types.int64 if value == types.float64 else types.float64

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(other))

    return other(value), generate


@intrinsic
def choose(_typing: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """A conditional expression that compiles to one instruction, and far sooner than a branch."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.select(*arguments)

    return types.float64(types.boolean, types.float64, types.float64), generate


@_exact
def _expm1_near_zero(r: float) -> float:
    """Taylor's series, good to rounding for |r| < log(2) / 2. Grouped to shorten the dependency chain."""
    r2 = r * r
    r4 = r2 * r2
    low = 1 / 2 + r * (1 / 6) + r2 * (1 / 24 + r * (1 / 120))
    middle = 1 / 720 + r * (1 / 5040) + r2 * (1 / 40320 + r * (1 / 362880))
    high = 1 / 3628800 + r * (1 / 39916800) + r2 * (1 / 479001600)
    return r + r2 * (low + r4 * (middle + r4 * high))


@_exact
def exp(x: float) -> float:
    shifted = x * 1.4426950408889634 + _ROUNDER
    twos = shifted - _ROUNDER
    rest = x - twos * _LN2_HIGH - twos * _LN2_LOW
    value = (1.0 + _expm1_near_zero(rest)) * _reinterpret((_reinterpret(shifted) + 1023) << 52)
    return choose(x < -708.0, 0.0, choose(x > 709.0, math.inf, value))


@_exact
def log(x: float) -> float:
    """For positive normal numbers only; callers see to that."""
    bits = _reinterpret(x)
    exponent = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = _reinterpret(bits - (exponent << 52))
    twos = _reinterpret(exponent + _ROUNDER_BITS) - _ROUNDER
    s = (mantissa - 1.0) / (mantissa + 1.0)
    t = s * s
    t2 = t * t
    low = 2 / 3 + t * (2 / 5) + t2 * (2 / 7 + t * (2 / 9))
    high = 2 / 11 + t * (2 / 13) + t2 * (2 / 15 + t * (2 / 17) + t2 * (2 / 19))
    # x - x carries a NaN or an infinity through.
    return twos * 0.6931471805599453 + 2.0 * s + s * t * (low + t2 * t2 * high) + (x - x)


@_exact
def softplus(x: float) -> tuple[float, float]:
    """log(1 + exp(x)) and its derivative, the inverse logit."""
    small = exp(-abs(x))
    total = 1.0 + small
    inverse = 1.0 / total
    lost_in_rounding = small - (total - 1.0)
    value = choose(x > 0.0, x, 0.0) + (log(total) + lost_in_rounding * inverse)
    return value, choose(x > 0.0, inverse, small * inverse)


@_exact
def at_least_once(rate: float) -> float:
    """1 - exp(-rate), accurate for small rates too, and never zero."""
    chance = choose(rate < 0.3, -_expm1_near_zero(-rate), 1.0 - exp(-rate))
    return choose(chance < 1e-300, 1e-300, chance)


@_exact
def partial_logit(logit: float, share: float) -> tuple[float, float]:
    """The logit of 1 - (1 - p)^share, and its derivative by the logit of p."""
    rate, p = softplus(logit)
    chance = at_least_once(share * rate)
    return share * rate + log(chance), share * p / chance

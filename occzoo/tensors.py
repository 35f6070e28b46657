"""PyTensor's functions, made to take NumPy arrays too.

A definition that is written with these serves the PyMC graph, predictions and simulations alike, and on NumPy
arrays it imports nothing. One that is written with PyTensor itself is compiled when it is needed on arrays.
"""

import pickle
import sys
import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from scipy import special

type Tensor = Any  # a NumPy array or a PyTensor variable

_MOST_KEPT = 128
_compiled: dict[Hashable, "Compiled"] = {}


def is_symbolic(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(is_symbolic, value))
    return "pytensor" in sys.modules and isinstance(value, sys.modules["pytensor"].graph.Variable)


def _either(name: str, for_numpy: Callable[..., Any]) -> Callable[..., Tensor]:
    def function(*arguments: Any, **keywords: Any) -> Tensor:
        chosen = getattr(sys.modules["pytensor.tensor"], name) if is_symbolic(arguments) else for_numpy
        return chosen(*arguments, **keywords)

    return function


concatenate = _either("concatenate", np.concatenate)
exp = _either("exp", np.exp)
expm1 = _either("expm1", np.expm1)
gammaln = _either("gammaln", special.gammaln)
log = _either("log", np.log)
log1mexp = _either("log1mexp", lambda x: np.log(-np.expm1(x)))
log1p = _either("log1p", np.log1p)
maximum = _either("maximum", np.maximum)
minimum = _either("minimum", np.minimum)
softplus = _either("softplus", lambda x: -special.log_expit(-x))
stack = _either("stack", np.asarray)
take = _either("take", np.take)
tensordot = _either("tensordot", np.tensordot)
eq = _either("eq", np.equal)
where = _either("where", np.where)


def _constant(value: Tensor) -> Tensor:
    return sys.modules["pytensor"].gradient.disconnected_grad(value) if is_symbolic(value) else value


def logsumexp(values: Tensor, axis: int, keepdims: bool = False) -> Tensor:
    """SciPy's is several times slower. PyTensor's differentiates the peak too, which swells a Hessian's graph."""
    peak = _constant(values.max(axis, keepdims=True))
    total = peak + log(exp(values - peak).sum(axis, keepdims=True))
    return total if keepdims else total.squeeze(axis)


def logaddexp(one: Tensor, other: Tensor) -> Tensor:
    peak = _constant(maximum(one, other))
    return peak + log(exp(one - peak) + exp(other - peak))


def log_normal_cdf(z: Tensor) -> Tensor:
    if not is_symbolic(z):
        return special.log_ndtr(z)
    import pymc as pm

    return pm.logcdf(pm.Normal.dist(), z)


def log_sigmoid(x: Tensor) -> Tensor:
    return -softplus(-x)


def identity_of(part: object) -> tuple[Any, ...]:
    """Equal for two parts of one class with the same settings, which can share a compiled function."""
    return type(part), pickle.dumps(vars(part))


class Compiled:
    """A function of PyTensor variables, as one of arrays. Threads take turns, since it has one set of buffers."""

    def __init__(self, function: Callable[..., Any], dimensions: Sequence[int]) -> None:
        import pymc as pm
        import pytensor.tensor as pt

        inputs = [pt.tensor(dtype="float64", shape=(None,) * ndim) for ndim in dimensions]
        with pm.Model(model=None):  # not into one that the user has open
            outputs = function(*inputs)
        self._function = pm.compile(inputs, outputs, on_unused_input="ignore", trust_input=True)
        self._lock = threading.Lock()

    def __call__(self, *arrays: np.ndarray, rng: np.random.Generator | None = None) -> Any:
        with self._lock, np.errstate(all="ignore"):
            for stream in self._function.get_shared() if rng else ():
                if isinstance(stream.get_value(borrow=True), np.random.Generator) and rng:
                    stream.set_value(np.random.default_rng(rng.integers(2**63)), borrow=True)
            return self._function(*(np.ascontiguousarray(each, float) for each in arrays))


def compiled(key: Hashable, function: Callable[..., Any], *dimensions: int) -> Compiled:
    """The function of inputs with these numbers of dimensions, compiled once for each key."""
    import pytensor

    key = key, pytensor.config.mode
    if (key, dimensions) not in _compiled:
        if len(_compiled) >= _MOST_KEPT:
            del _compiled[next(iter(_compiled))]
        _compiled[key, dimensions] = Compiled(function, dimensions)
    return _compiled[key, dimensions]


def on_arrays(function: Callable[[Any], Tensor], eta: np.ndarray, key: Callable[[], Hashable]) -> np.ndarray:
    """A function of predictors at a NumPy array of them, whichever library it was written with."""
    if not is_symbolic(value := function(eta)):
        return np.asarray(value)
    return np.asarray(compiled((key(), len(eta)), lambda own: function(rows(own, len(eta))), eta.ndim)(eta))


def rows(stacked: Tensor, n: int) -> list[Tensor]:
    """As a list, since a PyTensor variable cannot be unpacked."""
    return [stacked[at] for at in range(n)]

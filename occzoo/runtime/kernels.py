"""Compiled kernels: functions of one address, built once and cached on disk.

A kernel reads its arguments, a NamedTuple of arrays and numbers, from a table in memory. Since neither
the data nor their shapes are compiled in, one build serves every formula and every survey.
"""

import ctypes
import threading
from collections.abc import Callable
from typing import Annotated, Any, get_args

import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from occzoo.runtime.cache import cached_cfunc

Vector = Annotated[Any, "float64", 1]
Matrix = Annotated[Any, "float64", 2]
Cube = Annotated[Any, "float64", 3]
Indices = Annotated[Any, "int64", 1]
IndexMatrix = Annotated[Any, "int64", 2]

# Reassociation lets sums vectorise. The flags that assume away NaN and infinity stay off.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}, "_nrt": False}
_compiling = threading.Lock()

helper = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)


class Kernel:
    """A function that is compiled, or loaded from the cache, when its address is first needed."""

    def __init__(self, function: Callable[..., Any], signature: Any = "float64(int64)") -> None:
        self._function, self._signature = function, signature
        self._compiled: Any = None

    @property
    def compiled(self) -> Any:
        with _compiling:
            if self._compiled is None:
                self._compiled = cached_cfunc(self._function, self._signature, _OPTIONS)
        return self._compiled

    @property
    def is_ready(self) -> bool:
        return self._compiled is not None

    @property
    def address(self) -> int:
        return int(self.compiled.address)

    def callable(self) -> Callable[[int], float]:
        return ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64)(self.address)


def array_type(annotation: Any) -> tuple[str, int]:
    """The dtype and the number of dimensions that `Vector`, `Matrix` and the like stand for."""
    _, dtype, ndim = get_args(annotation)
    return dtype, ndim


def _numba_type(annotation: Any) -> Any:
    if annotation in (int, float):
        return types.int64 if annotation is int else types.float64
    dtype, ndim = array_type(annotation)
    return types.Array(getattr(types, dtype), ndim, "C")


@intrinsic
def unpack(_typing: Any, layout: Any, address: Any) -> Any:
    """Read a NamedTuple from its table: a word for a number; an address and a shape for an array."""
    fields = [_numba_type(kind) for kind in layout.instance_class.__annotations__.values()]
    result = types.BaseTuple.from_types(fields, layout.instance_class)

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        word = ir.IntType(64)
        table = builder.inttoptr(arguments[1], word.as_pointer())
        words = (builder.load(builder.gep(table, [word(at)])) for at in range(4 * len(fields)))
        values = []
        for field in fields:
            if not isinstance(field, types.Array):
                values.append(builder.bitcast(next(words), context.get_value_type(field)))
                continue
            array = context.make_array(field)(context, builder)
            data = builder.inttoptr(next(words), array.data.type)
            shape = [next(words) for _ in range(field.ndim)]
            strides = [word(8)]
            for length in shape[:0:-1]:
                strides.insert(0, builder.mul(strides[0], length))
            populate_array(array, data=data, shape=shape, strides=strides, itemsize=8, meminfo=None)
            values.append(array._getvalue())
        return context.make_tuple(builder, result, values)

    return result(layout, types.int64), generate


@intrinsic
def call(_typing: Any, kernel: Any, address: Any) -> Any:
    """Call the kernel at one address on the table at another."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        function = ir.FunctionType(ir.DoubleType(), [ir.IntType(64)])
        return builder.call(builder.inttoptr(arguments[0], function.as_pointer()), [arguments[1]])

    return types.float64(types.int64, types.int64), generate


@intrinsic
def call_with_flag(_typing: Any, function: Any, pointer: Any) -> Any:
    """Call a C function of a pointer and, if it takes one, the int 1."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [ir.IntType(64), ir.IntType(32)])
        builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), [arguments[1], ir.IntType(32)(1)])
        return context.get_dummy_value()

    return types.void(types.int64, types.int64), generate


@intrinsic
def exchange(_typing: Any, flags: Any, position: Any, value: Any) -> Any:
    """Atomically store a value in an array of flags, and return the old one."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        data = context.make_array(flags)(context, builder, arguments[0]).data
        return builder.atomic_rmw("xchg", builder.gep(data, [arguments[1]]), arguments[2], "seq_cst")

    return types.int64(flags, types.int64, types.int64), generate

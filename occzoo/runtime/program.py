"""Programs: lists of kernel calls laid out in memory, each returning a share of the log density."""

import ctypes
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

import numpy as np

from occzoo.progress import progress
from occzoo.runtime.kernels import IndexMatrix, Kernel, Matrix, Vector, array_type, call, unpack


@dataclass(frozen=True)
class Callback:
    """A Python function of arrays, in a kernel's place. It returns its share of the log density."""

    function: Callable[..., float]


# With its arguments: a NamedTuple for a kernel, any tuple for a callback.
Step = tuple[Kernel | Callback, Any]


class Scratch:
    """Stands for an array that a program provides.

    It is valid within one section of the program, and the sections share its memory, which keeps the
    processor's cache warm. A `lasting` one is valid throughout.
    """

    def __init__(self, *shape: int, lasting: bool = False) -> None:
        self.shape, self.lasting = shape, lasting


class Calls(NamedTuple):
    steps: IndexMatrix  # a row a step: the addresses of its kernel and of its arguments


@Kernel
def run_steps(address: int) -> float:
    steps = unpack(Calls, address).steps
    total = 0.0
    for step in range(steps.shape[0]):
        total += call(steps[step, 0], steps[step, 1])
    return total


class Repeats(NamedTuple):
    kernel: int
    steps: int
    argument: Vector
    result: Vector
    arguments: Matrix
    results: Matrix
    values: Vector


@Kernel
def run_repeatedly(address: int) -> float:
    d = unpack(Repeats, address)
    for row in range(d.values.size):
        for j in range(d.argument.size):
            d.argument[j] = d.arguments[row, j]
        d.values[row] = call(d.kernel, d.steps)
        for j in range(d.result.size):
            d.results[row, j] = d.result[j]
    return 0.0


class Program:
    """Sections of steps with scratch memory of their own. One thread at a time may run a program."""

    def __init__(self, sections: Sequence[Sequence[Step]]) -> None:
        self._arrays: dict[Scratch, np.ndarray] = {}
        self._alive: list[Any] = []  # whatever the tables point to
        self._failures: list[BaseException] = []
        self._allocate(sections)
        self.address = self.table(Calls(self._calls([step for section in sections for step in section])))
        self._run = run_steps.callable()

    def __call__(self) -> float:
        value = self._run(self.address)
        self.raise_failure()
        return value

    def over(
        self, argument: Scratch, rows: np.ndarray, result: Scratch | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """With each of the rows for the argument: its value, and what the result then holds."""
        kept = np.empty(0) if result is None else self[result]
        values, results = np.empty(len(rows)), np.empty((len(rows), kept.size))
        repeats = Repeats(run_steps.address, self.address, argument, kept.reshape(-1), rows, results, values)
        run_repeatedly.callable()(self.table(repeats))
        self.raise_failure()
        return values, results.reshape(len(rows), *kept.shape)

    def raise_failure(self) -> None:
        """A callback's error cannot pass through compiled code, which sees NaN instead."""
        if self._failures:
            raise self._failures.pop()

    def __getitem__(self, scratch: Scratch) -> np.ndarray:
        return self._arrays[scratch]

    def __reduce__(self) -> Any:
        raise TypeError("a Program holds memory addresses, and cannot be copied")

    def _allocate(self, sections: Sequence[Sequence[Step]]) -> None:
        offsets: dict[Scratch, int] = {}
        most = 0
        for section in sections:
            used = 0
            for scratch in dict.fromkeys(v for _, values in section for v in values if type(v) is Scratch):
                if not scratch.lasting:
                    offsets[scratch] = used
                    used += -(-prod(scratch.shape) // 8) * 8  # whole cache lines
                elif scratch not in self._arrays:
                    self._arrays[scratch] = _aligned(prod(scratch.shape)).reshape(scratch.shape)
            most = max(most, used)
        arena = _aligned(most)
        for scratch, offset in offsets.items():
            self._arrays[scratch] = arena[offset : offset + prod(scratch.shape)].reshape(scratch.shape)

    def _calls(self, steps: Sequence[Step]) -> np.ndarray:
        waiting = {callee for callee, _ in steps if isinstance(callee, Kernel) and not callee.is_ready}
        for kernel in progress(waiting, "Compiling, for the first time only"):
            _ = kernel.address
        calls = [
            [self._pointer(callee, values), 0]
            if isinstance(callee, Callback)
            else [callee.address, self.table(values)]
            for callee, values in steps
        ]
        return np.array(calls).reshape(-1, 2)

    def _pointer(self, callback: Callback, values: Any) -> int | None:
        arrays, failures = [self[each] if type(each) is Scratch else each for each in values], self._failures

        def guarded(_: int) -> float:
            try:
                return float(callback.function(*arrays))
            except BaseException as error:
                failures[:] = [error]
                return math.nan

        self._alive.append(pointer := ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64)(guarded))
        return ctypes.cast(pointer, ctypes.c_void_p).value

    def table(self, arguments: Any) -> int:
        """Write a NamedTuple as `unpack` reads it, and return its address."""
        words: list[int] = []
        for value, kind in zip(arguments, type(arguments).__annotations__.values(), strict=True):
            if kind is int:
                words.append(int(value))
            elif kind is float:
                words.append(int(np.float64(value).view(np.int64)))
            else:
                dtype, ndim = array_type(kind)
                array = (
                    self[value].view(dtype) if type(value) is Scratch else np.ascontiguousarray(value, dtype)
                )
                if array.ndim != ndim:
                    raise TypeError(f"{type(arguments).__name__} got {array.shape} for {ndim} dimensions")
                self._alive.append(array)
                words += [array.ctypes.data, *array.shape]
        self._alive.append(np.array(words, dtype=np.int64))
        return int(self._alive[-1].ctypes.data)


def _aligned(size: int) -> np.ndarray:
    """Zeros on cache lines of their own, so that threads do not contend for them."""
    memory = np.zeros(size + 16)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + size]

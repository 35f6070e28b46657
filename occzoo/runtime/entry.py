"""Programs as C functions that several threads may call at once. Each call borrows a free copy."""

import ctypes
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from occzoo.runtime.kernels import Indices, Kernel, Vector, call, exchange, unpack
from occzoo.runtime.program import Program, Scratch, Step, run_steps

_FLAG_SPACING = 16  # words between flags, which keeps them on separate cache lines


class Pool(NamedTuple):
    busy: Indices
    copies: Indices  # the address of each Copy


class Copy(NamedTuple):
    kernel: int
    steps: int
    argument: Vector
    gradient: Vector


def _evaluate(size: int, argument: Any, gradient: Any, value: Any, user_data: Any) -> int:
    pool = unpack(Pool, user_data[0])
    free = 0
    while pool.busy[free * _FLAG_SPACING] or exchange(pool.busy, free * _FLAG_SPACING, 1):
        free = (free + 1) % pool.copies.size
    copy = unpack(Copy, pool.copies[free])
    for j in range(size):
        copy.argument[j] = argument[j]
        copy.gradient[j] = 0.0
    value[0] = total = call(copy.kernel, copy.steps)
    for j in range(size):
        gradient[j] = copy.gradient[j]
        total += copy.gradient[j]
    exchange(pool.busy, free * _FLAG_SPACING, 0)
    return 0 if math.isfinite(total) else 3  # nutpie treats a positive code as a divergence


def _store_draw(size: int, _stored: int, position: Any, out: Any, _user_data: int) -> int:
    for j in range(size):
        out[j] = position[j]
    return 0


_DOUBLES = "CPointer(float64)"
evaluate = Kernel(_evaluate, f"int64(int64, {_DOUBLES}, {_DOUBLES}, {_DOUBLES}, CPointer(int64))")
store_draw = Kernel(_store_draw, f"int64(int64, int64, {_DOUBLES}, {_DOUBLES}, int64)")


class Function:
    """A value and its gradient, computed by steps that read `argument` and add to `gradient`."""

    def __init__(
        self,
        sections: Sequence[Sequence[Step]] | Callable[[], Sequence[Sequence[Step]]],
        argument: Scratch,
        gradient: Scratch,
        threads: int = 1,
    ) -> None:
        """`sections` may be a function that makes them, where each thread needs its own."""
        self.size = argument.shape[0]
        self._sections = sections  # keeps alive the threads that its steps call on
        self._programs = [Program(sections() if callable(sections) else sections) for _ in range(threads)]
        copies = [p.table(Copy(run_steps.address, p.address, argument, gradient)) for p in self._programs]
        busy = np.zeros(threads * _FLAG_SPACING, dtype=np.int64)
        self.user_data = np.array([self._programs[0].table(Pool(busy, copies))], dtype=np.int64)
        self.pointer = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 6)(evaluate.address)

    def __call__(self, argument: np.ndarray) -> tuple[float, np.ndarray]:
        values, gradients = self.over(np.reshape(argument, (1, self.size)))
        return float(values[0]), gradients[0]

    def over(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The value and the gradient at each row."""
        rows = np.ascontiguousarray(rows, float).reshape(len(rows), self.size)
        values, gradients = np.empty(len(rows)), np.empty(rows.shape)
        argument, gradient, value, pool = (
            each.ctypes.data for each in (rows, gradients, values, self.user_data)
        )
        for at in range(0, values.nbytes, values.itemsize):
            self.pointer(self.size, argument + at * self.size, gradient + at * self.size, value + at, pool)
        for program in self._programs:
            program.raise_failure()
        return values, gradients

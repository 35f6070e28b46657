"""One evaluation shared between threads, for when there are more cores than chains.

The sections are dealt into a fixed number of lanes, whose results are added in order. So the sum, rounding and
all, is the same on any number of threads. Idle threads sleep on Python's own locks, which need no GIL.
"""

import ctypes
import itertools
import threading
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from occzoo.runtime.kernels import (
    IndexMatrix,
    Indices,
    Kernel,
    Vector,
    call,
    call_with_flag,
    helper,
    unpack,
)
from occzoo.runtime.program import Program, Scratch, Step, run_steps

MOST_LANES = 16


class Lane(NamedTuple):
    kernel: int
    steps: int
    argument: Vector
    gradient: Vector
    used: Indices  # of the argument: a lane of sites needs few of many thousand effects


class Shared(NamedTuple):
    argument: Vector  # a copy that the helpers can read
    lanes: Indices  # the address of each Lane
    values: Vector
    locks: IndexMatrix  # for each helper: one that wakes it, and one that it opens when done
    acquire: int
    release: int
    stop: Indices


class Member(NamedTuple):
    shared: int
    number: int


class Leader(NamedTuple):
    shared: int
    argument: Vector
    gradient: Vector


@helper
def _run_lanes(shared: Shared, member: int) -> None:
    for at in range(member, shared.lanes.size, shared.locks.shape[0] + 1):
        lane = unpack(Lane, shared.lanes[at])
        for j in lane.used:
            lane.argument[j], lane.gradient[j] = shared.argument[j], 0.0
        shared.values[at] = call(lane.kernel, lane.steps)


@Kernel
def serve(address: int) -> float:
    member = unpack(Member, address)
    shared = unpack(Shared, member.shared)
    while True:
        call_with_flag(shared.acquire, shared.locks[member.number, 0])
        if shared.stop[0]:
            return 0.0
        _run_lanes(shared, member.number + 1)
        call_with_flag(shared.release, shared.locks[member.number, 1])


@Kernel
def lead(address: int) -> float:
    d = unpack(Leader, address)
    shared, total = unpack(Shared, d.shared), 0.0
    for j in range(d.argument.size):
        shared.argument[j] = d.argument[j]
    for member in range(shared.locks.shape[0]):
        call_with_flag(shared.release, shared.locks[member, 0])
    _run_lanes(shared, 0)
    for member in range(shared.locks.shape[0]):
        call_with_flag(shared.acquire, shared.locks[member, 1])
    for at in range(shared.lanes.size):
        lane = unpack(Lane, shared.lanes[at])
        total += shared.values[at]
        for j in lane.used:
            d.gradient[j] += lane.gradient[j]
    return total


def _python(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *arguments)((f"PyThread_{name}_lock", ctypes.pythonapi))


_allocate, _free = _python("allocate", ctypes.c_int64), _python("free", None, ctypes.c_int64)
_acquire, _release = (
    _python("acquire", ctypes.c_int, ctypes.c_int64, ctypes.c_int),
    _python("release", None, ctypes.c_int64),
)


class Team:
    """Its `step` stands for sections that read `argument` and add to `gradient`, each at the positions `used`."""

    def __init__(
        self,
        sections: Sequence[Sequence[Step]],
        used: Sequence[np.ndarray],
        argument: Scratch,
        gradient: Scratch,
        threads: int,
    ) -> None:
        edges = np.linspace(0, len(sections), min(len(sections), MOST_LANES) + 1).astype(int)
        programs, lanes = [], []
        for start, stop in itertools.pairwise(edges):
            programs.append(program := Program(sections[start:stop]))
            own = np.unique(np.concatenate(used[start:stop]))
            lanes.append(program.table(Lane(run_steps.address, program.address, argument, gradient, own)))
        n_helpers, done = min(threads, len(lanes)) - 1, np.zeros(1, dtype=np.int64)
        locks = np.array([_allocate() for _ in range(2 * n_helpers)], dtype=np.int64).reshape(-1, 2)
        for lock in locks.flat:
            _acquire(lock, 1)
        functions = (ctypes.cast(each, ctypes.c_void_p).value for each in (_acquire, _release))
        shared = programs[0].table(
            Shared._make([np.zeros(argument.shape), lanes, np.zeros(len(lanes)), locks, *functions, done])
        )
        members = [programs[0].table(Member(shared, number)) for number in range(n_helpers)]
        helpers = [
            threading.Thread(target=serve.callable(), args=[member], daemon=True) for member in members
        ]
        for thread in helpers:
            thread.start()
        weakref.finalize(self, _disband, helpers, locks, done, programs).atexit = False
        self.step: Step = lead, Leader(shared, argument, gradient)


def _disband(
    helpers: list[threading.Thread], locks: np.ndarray, stop: np.ndarray, _memory: list[Program]
) -> None:
    stop[0] = 1
    for thread, (wake, done) in zip(helpers, locks, strict=True):
        _release(wake)
        thread.join()
        _free(wake)
        _free(done)

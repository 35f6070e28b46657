"""NumPy work on all cores."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_FEWEST_TO_SHARE = 8
_all_cores = threading.Lock()
_limited = threading.Lock()  # BLAS's limit is the whole process's, so only the first to set it may lift it


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401, which has a BLAS of its own

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For many small products: after each, BLAS's other threads would spin for longer than it took."""
    if not _limited.acquire(blocking=False):
        yield
        return
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _limited.release()


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads[T, R](work: Callable[[T], R], items: Sequence[T], cores: int | None = None) -> Iterator[R]:
    """As `map`, a few items ahead. The first is done alone, so that whatever it caches is made once."""
    cores = cores or available_cores()
    if len(items) < _FEWEST_TO_SHARE or _all_cores.locked():
        yield from map(work, items)
        return
    with _all_cores, one_blas_thread(), ThreadPoolExecutor(cores) as pool:
        yield work(items[0])
        waiting: deque[Future[R]] = deque()
        for item in items[1:]:
            waiting.append(pool.submit(work, item))
            if len(waiting) > cores:
                yield waiting.popleft().result()
        yield from (each.result() for each in waiting)

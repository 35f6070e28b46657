"""A progress bar for terminals and notebooks, which appears only if the work takes a while."""

from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

QUIET_AT_FIRST: dict[str, Any] = {"leave": False, "delay": 2, "mininterval": 0.5}
_shown = ContextVar("shown", default=True)


@contextmanager
def showing(progressbar: bool) -> Iterator[None]:
    """False silences every bar within."""
    token = _shown.set(bool(progressbar) and _shown.get())
    try:
        yield
    finally:
        _shown.reset(token)


def progress[T](items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    if not _shown.get() or (len(items) if isinstance(items, Sized) else total) in (0, 1):
        return items
    from tqdm import tqdm

    return tqdm(items, description, total, **QUIET_AT_FIRST)


def progress_bar(description: str, total: int) -> Any:
    """One that its caller updates, and closes; or None."""
    if not _shown.get():
        return None
    from tqdm import tqdm

    return tqdm(None, description, total, **QUIET_AT_FIRST)

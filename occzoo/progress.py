"""A progress bar for terminals and notebooks, which appears only if the work takes a while."""

from collections.abc import Iterable
from typing import Any

QUIET_AT_FIRST: dict[str, Any] = {"leave": False, "delay": 2, "mininterval": 0.5}


def progress[T](items: Iterable[T], description: str, shown: bool, total: int | None = None) -> Iterable[T]:
    if not shown:
        return items
    from tqdm import tqdm

    return tqdm(items, description, total, **QUIET_AT_FIRST)


def progress_bar(description: str, total: int) -> Any:
    """One that its caller updates, and closes."""
    from tqdm import tqdm

    return tqdm(None, description, total, **QUIET_AT_FIRST)

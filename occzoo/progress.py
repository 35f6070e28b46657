"""A progress bar for terminals and notebooks."""

import sys
from collections.abc import Iterable


def progress[T](items: Iterable[T], description: str, shown: bool, total: int | None = None) -> Iterable[T]:
    if not shown:
        return items
    from rich.console import Console
    from rich.progress import track

    # Without ipywidgets rich draws nothing in Jupyter, whose text output does understand a terminal's codes.
    console = (
        Console(force_jupyter=False, force_terminal=True)
        if "ipykernel" in sys.modules
        else Console(stderr=True)
    )
    return track(items, description, total, console=console, transient=True)

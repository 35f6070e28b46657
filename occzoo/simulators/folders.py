"""What the simulators of raw files ask of their arguments."""

from pathlib import Path

import numpy as np

from occzoo.errors import InputError


def empty_folder(folder: str | Path) -> Path:
    folder = Path(folder).expanduser()
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty. Name a new folder.")
    return folder


def require_whole(**arguments: tuple[int, int]) -> None:
    """Each is a value, and the least that it may be."""
    for name, (value, least) in arguments.items():
        if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
            raise InputError(f"{name}= takes a whole number of at least {least}, not {value!r:.60}.")

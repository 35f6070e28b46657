"""The error and the warning that occzoo raises, and help with wording them."""

import os
import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path


class InputError(ValueError):
    """A fault in the data, a formula or a spec. The message names the cause and the remedy."""


class OcczooWarning(UserWarning):
    """Something to know before trusting a result."""


def warn(message: str) -> None:
    """Warn at the user's own line, however deep in the package the cause was found."""
    warnings.warn(
        message, OcczooWarning, stacklevel=2, skip_file_prefixes=(f"{Path(__file__).parent}{os.sep}",)
    )


def listing(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items and count the rest."""
    quoted = [repr(str(item)) for item in items]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest if quoted else "none"


def suggestion(wrong: object, choices: Iterable[object]) -> str:
    """A sentence with the nearest valid name, or else all of them."""
    by_lower_case = {str(choice).lower(): str(choice) for choice in choices}
    nearest = get_close_matches(str(wrong).lower(), by_lower_case, n=1, cutoff=0.75)
    hint = f"Did you mean {by_lower_case[nearest[0]]!r}? " if nearest else ""
    return f"{hint}Choose from: {listing(by_lower_case.values(), 20)}."

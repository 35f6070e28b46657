"""The user's own words for covariates, levels and species, and what else every figure takes."""

import re
from collections.abc import Callable, Mapping
from typing import Any, TypedDict

from occzoo.errors import InputError

type Labels = Mapping[Any, str] | None
type Rename = Callable[[object], str]


class Look(TypedDict, total=False):
    labels: Labels
    xlabel: str
    ylabel: str
    title: str
    level: float  # the probability of an interval


def renaming(labels: Labels) -> Rename:
    """What replaces each name wherever it stands whole in a text, as `forest` does in `I(forest^2)`."""
    if labels is not None and not isinstance(labels, Mapping):
        raise InputError(f"labels= takes a dict such as {{'elev': 'Elevation (m)'}}, not {labels!r:.60}.")
    words = {str(name): str(text) for name, text in (labels or {}).items() if str(name)}
    # A number in a sentence may be an estimate, so a numbered level is renamed only alone or in brackets.
    names = (
        rf"(?<![\w.^]){re.escape(name)}(?![\w(]|\.\d)"
        if re.search(r"[^\W\d]", name)
        else rf"(?<![^\[]){re.escape(name)}(?![^\]])"
        for name in sorted(words, key=len, reverse=True)
    )
    pattern = re.compile("|".join(names) or "(?!)")
    return lambda text: pattern.sub(lambda found: words[found[0]], str(text))

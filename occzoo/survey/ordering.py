"""The order of species, units and numbered seasons."""

import math
import re
from collections.abc import Iterable
from itertools import pairwise

import pandas as pd

from occzoo.errors import InputError, listing
from occzoo.survey import cells

# A longer run of unsurveyed seasons is a typo, or a code such as 201912, 202001.
MAX_SEASON_GAP = 30
_WHOLE = re.compile(r"-?[0-9]{1,15}(?:[.,]0+)?")
_END = r"([0-9]+(?:\.[0-9]+)?(?:e\+[0-9]+)?|[Ii]nf)"
_CUT = re.compile(rf"[^0-9]*[\[(]{_END}, ?{_END}[\])]")  # as R's cut() labels a bin
_HEADING = re.compile(r"X\.?([0-9]+)\.([0-9]+)[^0-9]*")  # as R's read.csv() respells 0-25


def whole_numbers(labels: Iterable[str]) -> list[int] | None:
    labels = list(labels)
    if not all(map(_WHOLE.fullmatch, labels)):
        return None
    return [int(re.split("[.,]", text)[0]) for text in labels]


def as_ranges(labels: Iterable[str]) -> list[tuple[float, float]] | None:
    """The ends of labels such as "<25", "25-50 m", "(50,75]" and "76+", if together they cover one stretch."""
    ranges = []
    for label in labels:
        if cut := _CUT.fullmatch(label) or _HEADING.fullmatch(label):
            ends = [float(text) for text in cut.groups()]
        else:
            ends = [float(text.replace(",", ".")) for text in re.findall(r"[0-9]+(?:[.,][0-9]+)?", label)]
        if len(ends) == 1 and re.search("[<≤>≥+]", label):
            ends = [0, *ends] if re.search("[<≤]", label) else [*ends, math.inf]
        if len(ends) != 2 or ends[0] >= ends[1]:
            return None
        ranges.append((ends[0], ends[1]))
    is_whole = all(0 <= low - high <= 1 for (_, high), (low, _) in pairwise(sorted(ranges)))
    return ranges if len(ranges) > 1 and is_whole else None


def in_use(values: pd.Series) -> list[str]:
    """A Categorical's levels in its order, and other labels as they first appear."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.cat.remove_unused_categories().cat.categories.tolist()
    return values.unique().tolist()


def refuse_twins(labels: Iterable[str], what: str) -> None:
    if twins := cells.case_twins(labels):
        raise InputError(
            f"The {what} {listing(twins)} differ only in letter case or the like. Spell them alike."
        )


def order_species(values: pd.Series) -> tuple[str, ...]:
    names = in_use(values)
    for name in names:
        if ":" in name or "|" in name or name == "*":
            raise InputError(
                f"Rename the species {name!r}: in a model's keys ':' joins species, '|' gives a direction "
                "and '*' means all."
            )
    refuse_twins(names, "species")
    return tuple(names if isinstance(values.dtype, pd.CategoricalDtype) else sorted(names))


def order_units(values: pd.Series) -> tuple[str, ...]:
    labels = in_use(values)
    refuse_twins(labels, "units")
    return tuple(
        labels if isinstance(values.dtype, pd.CategoricalDtype) else sorted(labels, key=cells.natural_key)
    )


def with_gaps(numbers: list[int]) -> tuple[str, ...]:
    for before, after in pairwise(numbers):
        if after - before > MAX_SEASON_GAP + 1:
            raise InputError(
                f"The seasons jump from {before} to {after}, and each number between would count as an "
                "unsurveyed season. Correct the label, or list the seasons with season_order=[...]."
            )
    return tuple(map(str, range(numbers[0], numbers[-1] + 1)))

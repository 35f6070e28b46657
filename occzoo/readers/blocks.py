"""Runs of columns, such as Day_1 to Day_38, that hold one variable over the visits."""

import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from difflib import SequenceMatcher

from occzoo.errors import InputError, listing
from occzoo.readers.times import parse_dates, refuse_broken_dates

_NUMBERED = re.compile(r"(.*?)[\s._#\[(-]*([0-9]{1,9})[\])]?")
# R puts an X before a heading that starts with a digit, and camtrapR adds an occasion's last day.
_DATED = re.compile(
    r"X?((?:[0-9]{1,4}|[A-Za-z]{3,9})[-/. ]+\w{1,9}[-/., ]+[0-9]{1,4}(?:[ T].*)?)(?:_[0-9]{4}[-.0-9]{6})?"
)

type VisitLabel = int | datetime


@dataclass(frozen=True)
class Block:
    stem: str
    columns: dict[VisitLabel, str]

    def __str__(self) -> str:
        names = list(self.columns.values())
        return f"{names[0]} to {names[-1]}" if len(names) > 1 else names[0]


def stem_key(name: str) -> str:
    return re.sub(r"[\s._-]+", " ", name).strip().casefold()


def find_blocks(names: list[str], dayfirst: bool | None) -> dict[str, Block]:
    """Every block, single columns too, by `stem_key`. Headings that are dates have the key "dates"."""
    dated = {name: match[1] for name in names if (match := _DATED.fullmatch(name))}
    dates = parse_dates(list(dated.values()), dayfirst, "the column headings")
    members: dict[str, list[tuple[VisitLabel, str]]] = defaultdict(list)
    stems = {"dates": "dates"}
    if dates:
        members["dates"] = list(zip(dates, dated, strict=True))
    else:
        refuse_broken_dates(list(dated.values()), "the column headings")
    for name in names:
        if not (dates and name in dated) and (match := _NUMBERED.fullmatch(name)):
            stems.setdefault(stem_key(match[1]), match[1])
            members[stem_key(match[1])].append((int(match[2]), name))
    for found in members.values():
        visits = [visit for visit, _ in found]
        if len(set(visits)) < len(visits):
            twins = [name for visit, name in found if visits.count(visit) > 1]
            raise InputError(f"The columns {listing(twins)} name the same visit. Rename or remove one.")
    return {key: Block(stems[key], dict(sorted(_unwrapped(found)))) for key, found in members.items()}


def _unwrapped(found: list[tuple[VisitLabel, str]]) -> list[tuple[VisitLabel, str]]:
    """Numbers that wrap, as 991, 992 and 001 do at the turn of a century, count on."""
    digits = {len(match[2]) if (match := _NUMBERED.fullmatch(name)) else 0 for _, name in found}
    numbers = [visit for visit, _ in found if isinstance(visit, int)]
    falls = [at for at in range(1, len(numbers)) if numbers[at] < numbers[at - 1]]
    if len(digits) > 1 or len(falls) != 1 or (period := 10 ** digits.pop()) < 100:
        return found
    if numbers[0] - numbers[-1] < period / 2:
        return found
    return [(numbers[at] + period * (at >= falls[0]), name) for at, (_, name) in enumerate(found)]


def block_of(columns: list[str], blocks: dict[str, Block]) -> Block:
    """Columns that the user listed: in their numbers' order if they share a stem, else as listed."""
    for block in blocks.values():
        if set(columns) <= set(block.columns.values()):
            return Block(block.stem, {v: name for v, name in block.columns.items() if name in columns})
    return Block("", dict(enumerate(columns, 1)))


def refuse_strays(block: Block, blocks: dict[str, Block]) -> None:
    """A misspelt heading would turn a visit into a covariate, and lose its detections."""
    numbers = [visit for visit in block.columns if isinstance(visit, int)]
    for other in blocks.values():
        (visit, name), *rest = other.columns.items()
        if rest or not numbers or not isinstance(visit, int) or visit in numbers:
            continue
        alike = SequenceMatcher(None, stem_key(block.stem), stem_key(other.stem)).ratio() > 0.6
        if numbers[0] < visit < numbers[-1] or (alike and visit in (numbers[0] - 1, numbers[-1] + 1)):
            raise InputError(
                f"Is the column {name!r} one of the visits {block}? If so, spell it like them; "
                "if not, list the visits' columns with y=[...]."
            )

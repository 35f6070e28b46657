"""Finding a table's headings among its first rows: below titles, on two rows, or merged over several columns."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import groupby, pairwise

import pandas as pd

from occzoo.errors import InputError, listing
from occzoo.survey.cells import MISSING, NUMBER, label

ROW_NAME = "row_name"
SAMPLE_ROWS = 200
_SUMMARY = re.compile(r"(grand )?(totals?|sum|average):?", re.IGNORECASE)
_PERIOD = "season|year|yr|session|period|spring|summer|autumn|fall|winter|wet|dry|y|s"
_SEASON = re.compile(
    rf"(?:(?:{_PERIOD})[ _.-]?)?[0-9]{{1,4}}(?:[-/][0-9]{{2}}(?:[0-9]{{2}})?)?(?:[ _.-]?(?:{_PERIOD}))?", re.I
)
_NUMBERED = re.compile(r"(\D*)([0-9]{1,3})")

type Rows = list[tuple[int, list[str]]]  # those that hold anything, with their line numbers


class NoRows(InputError):
    """The file ends with its header."""


@dataclass(frozen=True)
class Header:
    line: int  # the last before the rows
    names: list[str]  # by position, up to the last that has one
    seasons: dict[str, str] = field(default_factory=dict)  # written above these headings


def read_header(rows: Rows, name: str, expected: Collection[str], row_names: bool = False) -> Header:
    """`expected` names, in lower case, help to find it. `row_names` allows a first column with no heading."""
    if not rows:
        raise InputError(f"{name} is empty.")
    sample = [[label(cell) for cell in row] for _, row in rows[:SAMPLE_ROWS]]
    start = _first_full_row(sample, expected)
    # A program that took the headings for data writes 2030 as 2030.0.
    top = [[re.sub(r"^([0-9]+)\.0$", r"\1", cell) for cell in row] for row in sample[: start + 2]]
    for at, (upper, lower) in enumerate(pairwise(top)):
        upper, lower = (row + [""] * (max(len(upper), len(lower)) - len(row)) for row in (upper, lower))
        if found := _on_two_rows(upper, lower, expected):
            return Header(rows[at + 1][0], *found)
        if not any(cell.casefold() in expected for cell in lower) and (found := _merged(upper, lower)):
            return Header(rows[at][0], *found)
    names, body = sample[start], sample[start + 1 :]
    _refuse_bare_matrix(names, name, expected)
    if row_names and body and _has_unheaded_row_names(names, body):
        names = ["", *names]
    return Header(rows[start][0], _trimmed(names))


def no_header(rows: Rows, name: str) -> Header:
    """For a bare matrix, whose columns become y1, y2 and so on."""
    if not rows:
        raise InputError(f"{name} is empty.")
    return Header(rows[0][0] - 1, [f"y{i + 1}" for i in range(len(rows[0][1]))])


def _trimmed(names: list[str]) -> list[str]:
    return names[: max(at for at, name in enumerate(names) if name) + 1]


def _first_full_row(rows: list[list[str]], expected: Collection[str]) -> int:
    """Titles and notes above the header fill few of the table's columns."""
    filled = [[cell.casefold() for cell in row if cell] for row in rows]
    widest = max(map(len, filled[len(filled) // 2 :]))
    wide = [i for i, cells in enumerate(filled) if 2 * len(cells) > widest]
    named = [i for i in wide if any(cell in expected for cell in filled[i])]
    if named:
        return named[0]
    # A header may lack the name of its first column, and nothing else.
    full = [i for i, cells in enumerate(filled) if len(cells) >= widest - (not rows[i][0])]
    return wide[0] if len(rows[wide[0]]) == widest - 1 and len(filled[wide[0]]) > 2 else full[0]


def _spans(upper: list[str], covered: list[bool]) -> list[tuple[str, list[int]]]:
    """Each label with the columns that it stands over, whether it is written once or above each."""
    tops, top = [], ""
    for cell, is_covered in zip(upper, covered, strict=True):
        top = (cell or top) if is_covered else ""
        tops.append(top)
    return [(top, list(at)) for top, at in groupby(range(len(tops)), tops.__getitem__) if top]


def _are_values(cells: list[str]) -> bool:
    return all(cell in MISSING or cell.upper() == "X" or NUMBER["."].fullmatch(cell) for cell in cells)


def _count_up(cells: list[str]) -> bool:
    return all(map(str.isdecimal, cells)) and all(a < b for a, b in pairwise([0, *map(int, cells)]))


def _on_two_rows(
    upper: list[str], lower: list[str], expected: Collection[str]
) -> tuple[list[str], dict[str, str]] | None:
    """Seasons, or the names of blocks, above the visits' own headings."""
    repeats = Counter(lower)
    last = max((i for i, cell in enumerate(upper) if cell), default=0)
    # The last label may be followed by columns of other things.
    is_visit = [i < last or repeats[cell] > 1 or bool(re.search(r"\d", cell)) for i, cell in enumerate(lower)]
    spans = _spans(upper, [bool(cell) and each for cell, each in zip(lower, is_visit, strict=True)])
    spans = [(top, at) for top, at in spans if at != [0]]  # such as "year", above the ids
    are_seasons = all(_SEASON.fullmatch(top) for top, _ in spans)
    spans = [(top, at) for top, at in spans if are_seasons or len(at) > 1]
    runs = [[lower[i] for i in at] for _, at in spans]
    if len(spans) < 2 or len(dict(spans)) < len(spans) or max(map(len, runs)) < 2:
        return None
    if any(len(set(run)) < len(run) or (_are_values(run) and not _count_up(run)) for run in runs):
        return None
    are_named = all(top.casefold() in expected for top, _ in spans)
    if not (are_seasons or are_named) and any(run[0] != runs[0][0] for run in runs):
        return None
    names = [below or above for above, below in zip(upper, lower, strict=True)]
    after = spans[-1][1][-1] + 1
    if not re.search(r"\d", "".join(runs[-1])) and any(lower[after : after + 1]) and not upper[after]:
        raise InputError(
            f"Is the column {lower[after]!r} a visit under {spans[-1][0]!r}? Head the visits with numbers, or move "
            "the other columns before them."
        )
    return _block_names(names, spans, are_seasons)


def _merged(upper: list[str], below: list[str]) -> tuple[list[str], dict[str, str]] | None:
    """One heading over each block of columns, and values right below."""
    width = len(_trimmed([a or b for a, b in zip(upper, below, strict=True)]))
    spans = [(top, at) for top, at in _spans(upper, [True] * len(upper)) if len(at) > 1 and at[1] < width]
    if not spans or spans[0][1][0] == 0 or any(upper[at[1]] for _, at in spans):
        return None
    size = len(spans[0][1]) if len(spans) > 1 else width - spans[0][1][0]
    spans[-1] = spans[-1][0], [i for n, i in enumerate(spans[-1][1]) if n < size or i < width]
    runs = [[below[i] for i in at] for _, at in spans]
    are_seasons = len(spans) > 1 and all(_SEASON.fullmatch(top) for top, _ in spans)
    if not are_seasons and (
        {len(run) for run in runs} != {size} or size * len(runs) < 3 or any(t[-1].isdigit() for t, _ in spans)
    ):
        return None
    if not all(map(_are_values, runs)) or all(map(_count_up, runs)):
        return None
    spanned = {i for _, at in spans for i in at}
    return _block_names(["" if i in spanned else cell for i, cell in enumerate(upper)], spans, are_seasons)


def _block_names(
    names: list[str], spans: list[tuple[str, list[int]]], are_seasons: bool
) -> tuple[list[str], dict[str, str]]:
    """Blocks become fox_1, fox_2. Under seasons, the visits are numbered on from one season to the next."""
    if not are_seasons:
        for top, at in spans:
            names[at[0] : at[-1] + 1] = [f"{top}_{n + 1}" for n in range(len(at))]
        return _trimmed(names), {}
    tops, repeats, counts = {i: top for top, at in spans for i in at}, Counter(names), Counter[str]()
    has_numbers = any(re.search(r"\d", names[i]) for i in tops)
    restart = any(repeats[names[i]] > 1 or names[i].isdecimal() for i in tops)
    for i, top in tops.items():
        match = _NUMBERED.fullmatch(names[i])
        if not has_numbers or (match and restart):
            counts[stem := (match[1] if match else "") or "y"] += 1
            names[i] = f"{stem}{counts[stem]}"
        elif repeats[names[i]] > 1:
            names[i] += f" in {top}"
    return _trimmed(names), {names[i]: top for i, top in tops.items()}


def _refuse_bare_matrix(header: list[str], name: str, expected: Collection[str]) -> None:
    """Numbers can head visits, but then they rise. A first cell of text may be a site's id."""
    filled = [cell for cell in header if cell]
    values = filled if _are_values(filled[:1]) else filled[1:]
    if filled[0].casefold() in expected or len(values) < min(len(filled), 2) or not _are_values(values):
        return
    is_history = len(filled[0]) > 2 and not filled[0].strip("01.-")
    falls = values is not filled and all(map(str.isdecimal, values)) and len(max(values, key=len)) < 3
    if (
        is_history
        or len(set(values)) < len(values)
        or set(values) <= {"0", "1", *MISSING}
        or (falls and sorted(values, key=int) != values)
    ):
        raise InputError(
            f"{name} has no header: it starts with {listing(header, 5)}. Add one; or, for a bare matrix of "
            'sites by visits or a list of histories, pass header=False. join="row_order" links other tables '
            "to rows that have no ids."
        )


def _has_unheaded_row_names(header: list[str], rows: list[list[str]]) -> bool:
    """As R's write.table writes them. Among commas, a cell too many is more likely a decimal comma."""
    one_longer = all(len(row) == len(header) + 1 and row[-1] for row in rows)
    return bool(header[-1]) and one_longer and len({row[0] for row in rows}) == len(rows)


def named_columns(grid: pd.DataFrame, header: Header, name: str, row_word: str) -> dict[int, str]:
    """By position, the headings of a grid of all the table's text. An empty column may go without one."""
    if not len(grid):
        raise NoRows(f"{name} has a header but no rows.")
    first = next((cell.strip() for cell in grid.iloc[-1] if cell.strip()), "")
    if _SUMMARY.fullmatch(first) and (grid == first).any(axis=1).sum() <= 1:
        raise InputError(
            f"{name}, {row_word} {grid.index[-1]} is a summary row ({first!r}), not data. Remove it."
        )
    names = dict.fromkeys(grid, "") | dict(enumerate(header.names))
    kept = [i for i, heading in names.items() if heading or (grid[i].str.strip() != "").any()]
    for i in kept[1:]:
        if not names[i]:
            raise InputError(f"In {name}, column {i + 1} has values but no name. Name it or remove it.")
    return {i: names[i] or ROW_NAME for i in kept}

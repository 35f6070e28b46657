"""A delimited text file becomes a grid of text cells under its header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

import pandas as pd

from occzoo.errors import InputError, listing
from occzoo.files import note_input
from occzoo.spreadsheets import RUNS_AS_FORMULA
from occzoo.survey.cells import MISSING, NUMBER, label

MAX_FILE_BYTES = 250_000_000
ROW_NAME = "row_name"
# Commas come last, so that a tie goes to the separator that cannot be a decimal mark.
_SEPARATORS = "\t;|,"
_SAMPLE_ROWS = 200
_SUMMARY = re.compile(r"(grand )?(totals?|sum|average):?", re.IGNORECASE)
_GUARDED = re.compile(r"'\s*[=+\-@]")

type Rows = list[tuple[int, list[str]]]


def read_grid(
    path: Path, expected: Collection[str] = (), header: bool = True, every_row: bool = False
) -> tuple[pd.DataFrame, str]:
    """The cells, indexed by line number, and the separator. `expected` names help to find the header.

    `every_row` keeps the rows whose cells are all empty.
    """
    text = read_text(path)
    separator = find_separator(text, expected)
    try:
        numbered = list(split_rows(text, separator, keep_empty=not header))
        if separator != " " and text.count('"') % 2:
            # An unclosed quote would swallow the rows that follow it.
            list(split_rows(text, separator, strict=True))
    except csv.Error as error:
        raise InputError(f"{path.name} is not a well-formed table ({error}). Check its quotes.") from None
    if _GUARDED.search(text):
        numbered = [(line, [unguarded(cell) for cell in row]) for line, row in numbered]
    if not header:
        return without_header(numbered, path.name), separator
    empty = _empty_rows(text, separator, numbered) if every_row else []
    return under_header(numbered, path.name, expected, separator in " \t", empty=empty)[0], separator


def _empty_rows(text: str, separator: str, filled: Rows) -> list[int]:
    """A blank line is a row only within a table of one column, which has no other way to write one."""
    last_blank = filled[-1][0] if filled and len(filled[-1][1]) == 1 else 0
    reader = csv.reader(io.StringIO(text), delimiter=separator)
    return [
        reader.line_num
        for row in reader
        if not "".join(row).strip() and (len(row) > 1 or row == [""] or reader.line_num < last_blank)
    ]


def unguarded(text: str) -> str:
    """Undo the apostrophe with which `as_csv` and others keep text from running as a formula."""
    return text[1:] if text.startswith("'") and RUNS_AS_FORMULA.match(text) else text


def under_header(
    numbered: Rows,
    name: str,
    expected: Collection[str],
    row_names: bool = False,
    row_word: str = "line",
    empty: Collection[int] = (),
) -> tuple[pd.DataFrame, list[int]]:
    """The cells below the header, and where each of their columns lies in the rows.

    `empty` numbers further rows to keep, which hold nothing.
    """
    if not numbered:
        raise InputError(f"{name} is empty.")
    start = find_header([row for _, row in numbered[:_SAMPLE_ROWS]], expected)
    header, body = [label(cell) for cell in numbered[start][1]], numbered[start + 1 :]
    _refuse_bare_matrix(header, name)
    if not body:
        raise InputError(f"{name} has a header but no rows.")
    if row_names and _has_unheaded_row_names(header, [row for _, row in body]):
        header = ["", *header]
    while not header[-1]:
        header.pop()
    _check_rows(body, len(header), f"{name}, {row_word}")
    if empty:
        body = sorted([*body, *((line, [""] * len(header)) for line in empty if line > numbered[start][0])])
    cells = [row if len(row) == len(header) else row[: len(header)] for _, row in body]
    grid = pd.DataFrame(cells, index=[line for line, _ in body], dtype=object)
    return _name_columns(grid, header, name)


def without_header(numbered: Rows, name: str) -> pd.DataFrame:
    """The cells of a bare matrix, under the names y1, y2 and so on."""
    if not numbered:
        raise InputError(f"{name} is empty.")
    width = len(numbered[0][1])
    for line, row in numbered:
        if len(row) != width:
            raise InputError(
                f"{name}, line {line} has {len(row)} cells, but the first row has {width}. "
                "Give every row all its cells (NA where missing), and remove any notes."
            )
    lines, rows = zip(*numbered, strict=True)
    return pd.DataFrame(rows, index=lines, columns=[f"y{i + 1}" for i in range(width)], dtype=object)


def _refuse_bare_matrix(header: list[str], name: str) -> None:
    """Numbers can head visits, but then they are distinct."""
    filled = [cell for cell in header if cell]
    numeric = all(cell in MISSING or NUMBER["."].fullmatch(cell) for cell in filled)
    if numeric and (len(set(filled)) < len(filled) or set(filled) <= {"0", "1", *MISSING}):
        raise InputError(
            f"{name} has no header: it starts with {listing(header, 5)}. Add one; or, for a bare matrix of "
            'sites by visits, pass header=False, with join="row_order" to link other tables to its rows.'
        )


def read_text(path: Path) -> str:
    note_input(path)
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".zip", ".gz", ".rds", ".rda", ".rdata"):
        raise InputError(f"{path.name} is not a text table. Save it as CSV or xlsx, or pass a DataFrame.")
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(
                f"{path.name} is over the limit of {MAX_FILE_BYTES // 10**6} MB. Pass it as a DataFrame."
            )
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        text = error.object[: error.start].decode() + "\0"
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(
            f'{path.name} is not UTF-8 text (see line {line}). In Excel, save it as "CSV UTF-8" or as xlsx: its '
            'plain "CSV" has another encoding. Or read it with pandas.read_csv(encoding=), and pass the DataFrame.'
        )
    return text


def split_rows(
    text: str, separator: str, strict: bool = False, keep_empty: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold anything, with their line numbers. `keep_empty` keeps rows of empty cells."""
    lines = io.StringIO(text)
    reader = csv.reader(
        map(str.strip, lines) if separator == " " else lines,
        delimiter=separator,
        skipinitialspace=True,
        strict=strict,
    )
    return ((reader.line_num, row) for row in reader if "".join(row).strip() or (keep_empty and len(row) > 1))


def find_separator(text: str, expected: Collection[str]) -> str:
    """The separator that gives the most rows one width."""
    sample = text[:1_000_000]

    def agreement(separator: str) -> float:
        try:
            widths = Counter(len(row) for _, row in islice(split_rows(sample, separator), _SAMPLE_ROWS))
        except csv.Error:
            return 0
        split = [count for width, count in widths.items() if width > 1]
        return max(split) / widths.total() if split and sum(split) >= widths[1] / 4 else 0

    best = max(_SEPARATORS, key=agreement)
    if agreement(best):
        return best
    one_column = sample.lstrip().partition("\n")[0].strip(' "').casefold() in expected
    return " " if not one_column and agreement(" ") > 0.5 else ","


def find_header(rows: list[list[str]], expected: Collection[str]) -> int:
    """Titles and notes above the header fill few of the table's columns."""
    filled = [[cell.strip().casefold() for cell in row if cell.strip()] for row in rows]
    widest = max(map(len, filled[len(filled) // 2 :]))
    wide = [i for i, cells in enumerate(filled) if 2 * len(cells) > widest]
    named = [i for i in wide if any(cell in expected for cell in filled[i])]
    if named:
        return named[0]
    # A header may lack the name of its first column, and nothing else.
    full = [i for i, cells in enumerate(filled) if len(cells) >= widest - (not rows[i][0].strip())]
    return wide[0] if len(rows[wide[0]]) == widest - 1 and len(filled[wide[0]]) > 2 else full[0]


def _has_unheaded_row_names(header: list[str], rows: list[list[str]]) -> bool:
    """As R's write.table writes them. Among commas, a cell too many is more likely a decimal comma."""
    one_longer = all(len(row) == len(header) + 1 and row[-1] for row in rows)
    return bool(header[-1]) and one_longer and len({row[0] for row in rows}) == len(rows)


def _check_rows(body: Rows, width: int, where: str) -> None:
    for line, row in body:
        if len(row) < width or (len(row) > width and "".join(row[width:]).strip()):
            remedy = (
                "Give every row all its cells (NA where missing), and remove any notes."
                if len(row) < width
                else "Name every column, and quote any cell that holds the separator."
            )
            raise InputError(
                f"{where} {line} (starting {row[0][:40]!r}) has {len(row)} cells, "
                f"but the header names {width}. {remedy}"
            )
    line, last = body[-1]
    first_cell = next(cell.strip() for cell in last if cell.strip())
    if _SUMMARY.fullmatch(first_cell) and sum(first_cell in row for _, row in body) == 1:
        raise InputError(f"{where} {line} is a summary row ({first_cell!r}), not data. Remove it.")


def _name_columns(grid: pd.DataFrame, header: list[str], name: str) -> tuple[pd.DataFrame, list[int]]:
    kept = [i for i, heading in enumerate(header) if heading or "".join(grid[i]).strip()]
    for i in kept[1:]:
        if not header[i]:
            raise InputError(f"In {name}, column {i + 1} has values but no name. Name it or remove it.")
    return grid[kept].set_axis([header[i] or ROW_NAME for i in kept], axis="columns"), kept

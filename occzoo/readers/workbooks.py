"""A sheet of an xlsx or xls workbook becomes a grid of cells under its header."""

import re
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from occzoo.errors import InputError, listing, suggestion
from occzoo.files import note_input
from occzoo.readers.headers import named_columns, no_header, read_header
from occzoo.survey import cells

SUFFIXES = (".xlsx", ".xlsm", ".xls")
MAX_UNPACKED_BYTES = 100_000_000
# A stray cell in a far corner makes a small file into a vast grid.
MAX_SHEET_CELLS = 20_000_000
_FIXED_DIGITS = re.compile(r"0+(?:\.(0+))?")


def read_sheet(
    path: Path,
    sheet: str | None,
    ids: Collection[str],
    purpose: str,
    header: bool = True,
    every_row: bool = False,
) -> tuple[pd.DataFrame, str, dict[str, str]]:
    """The cells by row number, the sheet's name, and any seasons above the headings. Numbers and dates stay so."""
    note_input(path)
    with _opened(path, values=True) as book:
        title = _choose(book, sheet, path.name, purpose)
        rows = dict(_rows(book[title], path.name))
    name = f"{path.name}, sheet {title!r}"
    _refuse_uncalculated(path, title, rows, name)
    filled = {
        number: {i: cell for i, cell in enumerate(row) if _text(cell.value)} for number, row in rows.items()
    }
    occupied = {i for row in filled.values() for i in row}
    used = range(min(occupied, default=0), max(occupied, default=-1) + 1)
    texts = [
        (number, [_text(row[i].value) if i in row else "" for i in used])
        for number, row in filled.items()
        if row
    ]
    found = read_header(texts, name, ids) if header else no_header(texts, name)
    body = {number: row for number, row in texts if number > found.line}
    grid = pd.DataFrame(list(body.values()), list(body), dtype="str")
    names = named_columns(grid, found, name, "row")
    numbers = sorted([*body, *(n for n in _empty_rows(rows, filled) if every_row and n > found.line)])
    columns = {}
    for position, heading in names.items():
        column = [filled.get(number, {}).get(used[position]) for number in numbers]
        columns[position] = _as_shown(column) if heading.casefold() in ids else _as_stored(column)
    return pd.DataFrame(columns, index=numbers, dtype=object).rename(columns=names), name, found.seasons


def _empty_rows(rows: dict[int, tuple[Any, ...]], filled: dict[int, dict[int, Any]]) -> list[int]:
    """The table ends at the last cell that was written, even as empty text. Formatting alone is no row."""
    written = [n for n, row in rows.items() if filled[n] or any(cell.data_type != "n" for cell in row)]
    return [number for number in range(1, max(written, default=0) + 1) if not filled.get(number)]


@contextmanager
def _opened(path: Path, values: bool) -> Iterator[Any]:
    import openpyxl

    from occzoo.readers.old_workbooks import DAMAGE, OldBook

    is_old = path.suffix.lower() == ".xls"
    try:
        if is_old:
            size = path.stat().st_size
        else:
            with zipfile.ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
        if size > MAX_UNPACKED_BYTES:
            raise InputError(
                f"{path.name} unpacks to {size // 10**6} MB, over the limit of "
                f"{MAX_UNPACKED_BYTES // 10**6} MB. Save the sheet as CSV."
            )
        with warnings.catch_warnings():
            # These concern styles and validation lists, which would matter only on saving.
            warnings.filterwarnings("ignore", module="openpyxl")
            book = (
                OldBook(path)
                if is_old
                else openpyxl.load_workbook(path, read_only=True, data_only=values, keep_links=False)
            )
            with closing(book):
                yield book
    except InputError:
        raise
    except (OSError, zipfile.BadZipFile, zlib.error, SyntaxError, TypeError, ValueError, *DAMAGE) as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        raise InputError(
            f"{path.name} is not a readable {path.suffix[1:]} workbook ({error}). It may be damaged, locked with a "
            "password or in another format. Save it again as xlsx or CSV."
        ) from None


def _choose(book: Any, sheet: str | None, name: str, purpose: str) -> str:
    titles = {page.title.strip().casefold(): page.title for page in book.worksheets}
    if sheet is not None:
        if sheet.strip().casefold() not in titles:
            raise InputError(f"{name} has no sheet {sheet!r}. {suggestion(sheet, titles.values())}")
        return str(titles[sheet.strip().casefold()])
    if purpose.casefold() in titles:
        return str(titles[purpose.casefold()])
    filled = [
        page.title
        for page in book.worksheets
        if page.sheet_state == "visible"
        and any(cell.value is not None for _, row in _rows(page, name) for cell in row)
    ]
    if not filled:
        raise InputError(f"{name} is empty.")
    if len(filled) > 1:
        example = repr(filled[0]) if purpose in ("", "detections") else repr({purpose: filled[-1]})
        raise InputError(
            f"{name} has the sheets {listing(filled)}. Choose one, as in sheet={example}, or save it on its own."
        )
    return str(filled[0])


def _rows(page: Any, name: str) -> Iterator[tuple[int, tuple[Any, ...]]]:
    # Some programs state a smaller extent than they fill, which would cut rows off.
    page.reset_dimensions()
    widest = count = 0
    for number, row in enumerate(page.iter_rows(), 1):
        widest, count = max(widest, len(row)), count + bool(row)
        if max(widest * count, number) > MAX_SHEET_CELLS:
            raise InputError(
                f"{name}, sheet {page.title!r} spans over {MAX_SHEET_CELLS:,} cells. Save the table as CSV."
            )
        if row:
            yield number, row


def _refuse_uncalculated(path: Path, title: str, rows: dict[int, tuple[Any, ...]], name: str) -> None:
    """A formula that a script wrote has no value yet, and would pass for a missing one."""
    blank = {
        cell.coordinate
        for row in rows.values()
        for cell in row
        if cell.value is None and cell.data_type == "n" and hasattr(cell, "coordinate")
    }
    if not blank:
        return
    with _opened(path, values=False) as book:
        for _, row in _rows(book[title], path.name):
            for cell in row:
                if cell.data_type == "f" and cell.coordinate in blank:
                    raise InputError(
                        f"In {name}, cell {cell.coordinate} holds a formula that was never calculated. "
                        "Open the workbook in a spreadsheet program and save it."
                    )


def _text(value: Any) -> str:
    return "" if value is None else cells.label(value)


def _as_shown(column: list[Any]) -> list[str]:
    """Ids as on screen, where a number format makes 007 of 7 or 1.10 of 1.1."""
    texts = []
    for cell in column:
        text = "" if cell is None else _text(cell.value)
        if text and cell.data_type == "n" and (match := _FIXED_DIGITS.fullmatch(cell.number_format)):
            shown = f"{cell.value:0{len(match[0])}.{len(match[1] or '')}f}"
            text = shown if float(shown) == cell.value else text
        texts.append(text)
    return texts


def _as_stored(column: list[Any]) -> list[Any]:
    values = [None if cell is None or _text(cell.value) in cells.MISSING else cell.value for cell in column]
    if not any(isinstance(value, str) for value in values):
        return values
    # Beside typed text such as 1,5 the number 1.234 must not pass for a thousand.
    return [
        f"{value}0" if isinstance(value, float) and re.search(r"\.[0-9]{3}$", str(value)) else value
        for value in values
    ]

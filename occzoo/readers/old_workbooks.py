"""An .xls workbook, dressed as the part of openpyxl's interface that `workbooks` uses."""

import io
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import xlrd
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel
from xlrd.compdoc import SIGNATURE, CompDoc, CompDocError

DAMAGE = (
    xlrd.XLRDError,
    CompDocError,
    struct.error,
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    RecursionError,
)


class Cell(NamedTuple):
    value: Any
    data_type: str = "n"
    number_format: str = "General"


_EMPTY = Cell(None)


class _Chain(dict[int, int]):
    """Each sector can be followed once. xlrd would go round a damaged chain for ever."""

    def __getitem__(self, sector: int) -> int:
        return self.pop(sector)


class OldBook:
    def __init__(self, path: Path) -> None:
        contents = path.read_bytes()
        if contents.startswith(SIGNATURE):
            document = CompDoc(contents, io.StringIO())
            document.SSAT = _Chain(enumerate(document.SSAT))
            contents = document.get_named_stream("Workbook") or document.get_named_stream("Book")
        if not contents:
            raise ValueError("it holds no workbook")
        book = xlrd.open_workbook(
            file_contents=contents,
            logfile=io.StringIO(),
            formatting_info=True,
            on_demand=True,
            ragged_rows=True,
        )
        self.worksheets = [_Sheet(book, title) for title in book.sheet_names()]

    def close(self) -> None:
        """The file was read whole, and is closed already."""

    def __getitem__(self, title: str) -> "_Sheet":
        return next(page for page in self.worksheets if page.title == title)


@dataclass(frozen=True)
class _Sheet:
    book: Any
    title: str

    @property
    def sheet_state(self) -> str:
        return "hidden" if self.book.sheet_by_name(self.title).visibility else "visible"

    def reset_dimensions(self) -> None:
        """xlrd does not trust the stated extent in the first place."""

    def iter_rows(self) -> Iterator[tuple[Cell, ...]]:
        page = self.book.sheet_by_name(self.title)
        self.book.unload_sheet(self.title)  # so that only one is in memory at a time
        for number in range(page.nrows):
            kinds = page.row_types(number)
            yield tuple(
                self._cell(page.cell(number, at)) if kind else _EMPTY for at, kind in enumerate(kinds)
            )

    def _cell(self, cell: Any) -> Cell:
        match cell.ctype:
            case xlrd.XL_CELL_TEXT:
                return Cell(cell.value, "s")
            case xlrd.XL_CELL_NUMBER:
                style = self.book.format_map.get(self.book.xf_list[cell.xf_index].format_key)
                value = int(cell.value) if cell.value.is_integer() and abs(cell.value) < 1e16 else cell.value
                return Cell(value, "n", getattr(style, "format_str", None) or "General")
            case xlrd.XL_CELL_DATE:
                return Cell(from_excel(cell.value, MAC_EPOCH if self.book.datemode else WINDOWS_EPOCH), "d")
            case xlrd.XL_CELL_BOOLEAN:
                return Cell(bool(cell.value), "b")
            case xlrd.XL_CELL_ERROR:
                return Cell(xlrd.error_text_from_code[cell.value], "e")
        return _EMPTY

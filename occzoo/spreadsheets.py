"""Tables as CSV files and workbooks, in which text stays text."""

import io
import re
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

from occzoo.errors import InputError
from occzoo.files import MAKER, Recogniser, first_bytes, write_file

RUNS_AS_FORMULA = re.compile(r"'*\s*[=+\-@\t\r]")
MOST_SHEET_ROWS, MOST_SHEET_COLUMNS = 2**20, 2**14
_OTHER_FORMATS = (".xls", ".xlsm", ".ods", ".nc", ".parquet", ".json", ".html", ".gz", ".zip", ".rds", ".shp")


def as_csv(table: pd.DataFrame, separator: str = ",") -> bytes:
    """The table without its index. Text that a spreadsheet would run as a formula gets a leading '."""

    def as_text(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and RUNS_AS_FORMULA.match(value) else value

    guarded = table.rename(columns=as_text)
    for name in guarded.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"]):
        guarded[name] = guarded[name].astype("category").map(as_text, na_action="ignore")
    return guarded.to_csv(index=False, sep=separator).encode()


def unguarded(text: str) -> str:
    """Undo the apostrophe with which `as_csv` and others keep text from running as a formula."""
    return text[1:] if text.startswith("'") and RUNS_AS_FORMULA.match(text) else text


def as_workbook(table: pd.DataFrame) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    if len(table) >= MOST_SHEET_ROWS or table.shape[1] > MOST_SHEET_COLUMNS:
        raise InputError(
            f"{len(table):,} rows of {table.shape[1]:,} columns are too many for a workbook. Write a .csv file."
        )
    rows = [tuple(table.columns), *table.itertuples(index=False, name=None)]
    for value in (value for row in rows for value in row if isinstance(value, str)):
        if ILLEGAL_CHARACTERS_RE.search(value) or len(value) >= 2**15:
            raise InputError(f"A workbook's cell cannot hold the text {value[:40]!r}. Write a .csv file.")
    book, content = Workbook(write_only=True), io.BytesIO()
    book.properties.creator = book.properties.lastModifiedBy = MAKER
    sheet = book.create_sheet()

    def cell(value: Any) -> Any:
        if pd.isna(value):
            return None
        if not isinstance(value, str) and value not in (float("inf"), float("-inf")):
            return value
        text = WriteOnlyCell(sheet, str(value))
        text.data_type = "s"  # left to openpyxl, =1+1 is a formula and #N/A an error
        return text

    for row in rows:
        sheet.append(list(map(cell, row)))
    book.save(content)
    return content.getvalue()


def was_saved_by_us(path: Path) -> bool:
    """Of a workbook or a Word document, which say who saved them last."""
    try:
        with zipfile.ZipFile(path) as book, book.open("docProps/core.xml") as properties:
            return f">{MAKER}</cp:lastModifiedBy>".encode() in properties.read(1 << 16)
    except (zipfile.BadZipFile, KeyError):
        return False


def headed(pattern: str) -> Recogniser:
    """Recognises a CSV file by its whole header, and a workbook by who saved it last."""

    def is_ours(path: Path) -> bool:
        if path.suffix.lower() != ".xlsx":
            header = first_bytes(path, 1 << 20).partition(b"\n")[0].rstrip(b"\r")
            return bool(re.fullmatch(pattern.encode(), header.replace(b"\t", b",")))
        return was_saved_by_us(path)

    return is_ours


def require_table_name(path: Path) -> None:
    if path.suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"A table cannot be written as {path.suffix}. End the name in .csv, .tsv or .xlsx.")


def write_table(
    table: pd.DataFrame,
    path: Path,
    is_ours: Recogniser,
    overwrite: bool = False,
    inputs: Collection[Path] = (),
) -> Path:
    """In the format that the name's ending promises."""
    ending = path.suffix.lower()

    def content() -> bytes:
        return as_workbook(table) if ending == ".xlsx" else as_csv(table, "\t" if ending == ".tsv" else ",")

    return write_file(path, content, is_ours, overwrite, inputs)

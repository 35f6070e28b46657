"""A table of records as text. Of a large file, only the columns that matter are read."""

import csv
import os
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from occzoo.errors import InputError, listing
from occzoo.files import note_input
from occzoo.survey import cells, delimited, workbooks
from occzoo.survey.tables import Source, Table

MAX_RECORD_BYTES = 8_000_000_000
# Up to this size a file goes through the reader of all other tables, which is thorough but slow.
SMALL_FILE_BYTES = 1_000_000
_HEAD_CHARACTERS = 200_000


@dataclass(frozen=True)
class RecordFile:
    """`table` has all the headings. A large file's rows are left on disk until `read`."""

    table: Table
    path: Path | None = None
    separator: str = ","
    header_line: int = 0

    def read(self, columns: Collection[str], repetitive: Collection[str]) -> Table:
        """Those of the columns that are `repetitive` may come back as Categoricals, which is quicker."""
        headings = list(self.table.frame.columns)
        if twice := [name for name in columns if headings.count(name) > 1]:
            raise InputError(f"In {self.table.name}, more than one column is named {listing(twice)}.")
        if self.path is None:
            return replace(self.table, frame=self.table.frame[list(columns)])
        coded = pa.dictionary(pa.int32(), pa.string())
        types = {name: coded if name in repetitive else pa.large_string() for name in columns}
        frame = self._read_large(self.path, headings, types)
        return replace(self.table, frame=frame.set_axis(pd.RangeIndex(1, len(frame) + 1)))

    def _read_large(self, path: Path, headings: list[str], types: dict[str, pa.DataType]) -> pd.DataFrame:
        ragged: list[Any] = []

        def skip_if_empty(row: Any) -> str:
            if not row.text.replace(self.separator, "").strip():
                return "skip"
            ragged.append(row)
            return "error"

        try:
            _check_quotes(path, self.separator)
            with pa.OSFile(str(path)) as file:
                return arrow_csv.read_csv(
                    file,
                    arrow_csv.ReadOptions(
                        use_threads=False,
                        block_size=1 << 23,
                        skip_rows=self.header_line,
                        column_names=headings,
                    ),
                    arrow_csv.ParseOptions(
                        delimiter=self.separator, newlines_in_values=True, invalid_row_handler=skip_if_empty
                    ),
                    arrow_csv.ConvertOptions(include_columns=list(types), column_types=types),
                ).to_pandas()
        except (pa.ArrowInvalid, csv.Error, UnicodeDecodeError) as error:
            if ragged:
                raise InputError(
                    f"In {path.name}, the row starting {ragged[0].text[:60]!r} has {ragged[0].actual_columns} "
                    f"cells, but the header names {len(headings)}. Give every row all its cells, and quote "
                    "any cell that holds the separator."
                ) from None
            raise InputError(
                f"{path.name} is not a well-formed table ({error}). Check its quotes, and save it as UTF-8."
            ) from None


def _check_quotes(path: Path, separator: str) -> None:
    """An unclosed quote would swallow the rows that follow it."""
    with path.open("rb") as file:
        quotes = sum(block.count(b'"') for block in iter(lambda: file.read(1 << 20), b"") if b'"' in block)
    if quotes % 2:
        with path.open(encoding="utf-8-sig", newline="") as text:
            deque(csv.reader(text, delimiter=separator, strict=True), maxlen=0)


def open_table(source: Source, expected: Collection[str], purpose: str) -> RecordFile:
    """`expected` names help to find the header. In a workbook, a sheet named like the `purpose` is taken."""
    title = f"the {purpose} table"
    if isinstance(source, pd.DataFrame):
        return RecordFile(Table(flat_frame(source), title, "row"))
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Give {title} as a path or a DataFrame, not as {type(source).__name__}.")
    path = Path(source).expanduser()
    note_input(path)
    size = path.stat().st_size if path.is_file() else 0
    if size > MAX_RECORD_BYTES:
        raise InputError(
            f"{path.name} is over the limit of {MAX_RECORD_BYTES / 1e9:g} GB. Split it by project."
        )
    if path.suffix.lower() in workbooks.SUFFIXES:
        return RecordFile(Table(*workbooks.read_sheet(path, None, expected, purpose, True), "row"))
    if size <= SMALL_FILE_BYTES:
        return RecordFile(Table(delimited.read_grid(path, expected)[0], path.name, "line"))
    try:
        with path.open(encoding="utf-8-sig") as file:
            head = file.read(_HEAD_CHARACTERS).rpartition("\n")[0]
        separator = delimited.find_separator(head, expected)
        rows = list(islice(delimited.split_rows(head, separator), 200))
        line, header = rows[delimited.find_header([row for _, row in rows], expected)]
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, csv.Error, IndexError):
        raise InputError(f'{path.name} is not a table in UTF-8 text. Save it as "CSV UTF-8".') from None
    headings = pd.DataFrame(columns=[cells.label(cell) for cell in header])
    return RecordFile(Table(headings, path.name, "row"), path, separator, line)


def flat_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """A DataFrame laid out as a file is: a named index among the columns, and rows counted from 1."""
    named = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(named) if named else frame
    frame = frame.set_axis([cells.label(name) for name in frame.columns], axis="columns")
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))

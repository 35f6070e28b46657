"""The one way into a table, whether it is text, a sheet, R's or a DataFrame. Its cells are not yet typed."""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from occzoo.errors import InputError, listing
from occzoo.readers import workbooks
from occzoo.readers.delimited import Delimited
from occzoo.readers.headers import ROW_NAME, named_columns
from occzoo.readers.text import Text
from occzoo.survey import cells

type Source = str | os.PathLike[str] | pd.DataFrame

R_SUFFIXES = (".rds", ".rda", ".rdata")
_NOT_TABLES = (".ods", ".nc", ".parquet", ".shp", ".pdf", ".docx")


@dataclass(frozen=True)
class Table:
    """A table that can say where its cells came from. The index counts lines, or rows from 1."""

    frame: pd.DataFrame
    name: str
    row_word: str
    separator: str = ""  # a tab for a sheet, and none for a DataFrame, whose owner chose its types
    seasons: Mapping[str, str] = field(default_factory=dict)  # written above these headings

    @property
    def from_file(self) -> bool:
        return bool(self.separator)

    def where(self, position: int) -> str:
        return f"{self.name}, {self.row_word} {self.frame.index[position]}"

    def keeping(self, frame: pd.DataFrame, factors: Iterable[str]) -> "Table":
        """The table with only these rows, and with the named text columns as factors in natural order."""
        if frame.empty:
            raise InputError(f"There are no rows in {self.name}.")
        for column in filter(None, map(self.find, factors)):
            if cells.is_text(frame[column]):
                levels = sorted(frame[column].dropna().unique(), key=cells.natural_key)
                frame[column] = frame[column].astype(pd.CategoricalDtype(levels))
        return replace(self, frame=frame)

    def find(self, name: str) -> str | None:
        """The column of this name, in any letter case."""
        if name in self.frame:
            return name
        matches = [column for column in self.frame if column.casefold() == name.strip().casefold()]
        if len(matches) > 1:
            raise InputError(
                f"In {self.name}, {listing(matches)} could each be {name!r}. Rename all but one."
            )
        return matches[0] if matches else None


@dataclass(frozen=True)
class OpenTable:
    """`table` has all the headings. The rows of a text `file` are left on disk until they are read."""

    table: Table
    file: Delimited | None = None
    every_row: bool = False

    def read(self, columns: Collection[str] | None = None, repetitive: Collection[str] = ()) -> Table:
        """Those of the columns that are `repetitive` may come back as Categoricals, which is quicker."""
        headings = self.table.frame.columns
        if twice := [name for name in headings[headings.duplicated()] if columns is None or name in columns]:
            raise InputError(
                f"In {self.table.name}, more than one column is named {listing(dict.fromkeys(twice))}. Rename them."
            )
        if self.file is None:
            return (
                self.table if columns is None else replace(self.table, frame=self.table.frame[list(columns)])
            )
        names = self.file.header.names
        if columns is None:
            grid = self.file.read(range(len(names)), every_row=self.every_row)
            named = named_columns(grid, self.file.header, self.table.name, "line")
        else:
            named = {names.index(name): name for name in columns}
            grid = self.file.read(list(named), [at for at in named if named[at] in repetitive])
        return replace(self.table, frame=grid[list(named)].rename(columns=named))


def open_table(
    source: Source,
    title: str,
    expected: Collection[str] = (),
    *,
    purpose: str = "",
    sheet: str | None = None,
    header: bool = True,
    every_row: bool = False,
    encoding: str | None = None,
    most_bytes: int | None = None,
    quoted: bool = True,
) -> OpenTable:
    """`expected` names, in lower case, help to find the header. A sheet named like the `purpose` needs no choosing.

    `every_row` keeps the rows whose cells are all empty.
    """
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    if path and path.suffix.lower() in workbooks.SUFFIXES:
        grid, name, seasons = workbooks.read_sheet(path, sheet, expected, purpose, header, every_row)
        return OpenTable(Table(grid, name, "row", "\t", seasons))
    if (path and path.suffix.lower() in R_SUFFIXES) or hasattr(type(source), "coords"):
        from occzoo.readers.r_objects import as_table, read_object  # late, as xarray is slow to import

        found, title, _ = read_object(path, sheet, purpose, encoding) if path else (source, title, "")
        source = as_table(found, title)
    elif sheet is not None:
        raise InputError(
            f"sheet= names {sheet!r} for {title}, which is not a workbook or an R file. Say which table a sheet "
            f"is for, as in sheet={{'sites': {sheet!r}}}."
        )
    if isinstance(source, pd.DataFrame):
        if not header:
            source = source.set_axis([f"y{i + 1}" for i in range(source.shape[1])], axis="columns")
        return OpenTable(Table(flat_frame(source, title), title, "row"))
    if path is None:
        raise InputError(f"Give {title} as a path or a DataFrame, not as {type(source).__name__}.")
    if path.suffix.lower() in _NOT_TABLES:
        raise InputError(f"{path.name} is not a text table. Save it as CSV or xlsx, or pass a DataFrame.")
    file = Delimited.open(Text(path, encoding, most_bytes), expected, header, quoted)
    headings = pd.DataFrame(columns=[name for name in file.header.names if name])
    table = Table(headings, path.name, "line", file.separator, file.header.seasons)
    return OpenTable(table, file, every_row or not header)


def flat_frame(frame: pd.DataFrame, title: str) -> pd.DataFrame:
    """A DataFrame laid out as a file is: an index that carries labels among the columns, and rows counted from 1."""
    if isinstance(frame.columns, pd.MultiIndex):
        raise InputError(f"The columns of {title} have several levels. Flatten them to one name each.")
    frame = frame.set_axis([cells.label(name) for name in frame.columns], axis="columns")
    named = [name for name in frame.index.names if name is not None and name not in frame]
    if named:
        frame = frame.reset_index(named).rename(columns=cells.label)
    elif frame.index.names == [None] and frame.index.inferred_type == "string" and ROW_NAME not in frame:
        frame = frame.reset_index(names=ROW_NAME)
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))

"""Delimited text of any size. The first rows tell the separator and the header, and Arrow reads the rest."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from occzoo.errors import InputError
from occzoo.readers.headers import SAMPLE_ROWS, Header, NoRows, Rows, no_header, read_header
from occzoo.readers.text import COMPRESSIONS, Text
from occzoo.spreadsheets import unguarded
from occzoo.survey import cells

# Commas come last, so that a tie goes to the separator that cannot be a decimal mark.
_SEPARATORS = "\t;|,"
_HEAD_CHARACTERS = 1_000_000
_BLOCK_BYTES = 1 << 23
# Arrow reads up to 32 blocks ahead of a stream.
_BATCH_BYTES = 1 << 22
_GUARDED = re.compile(r"'\s*[=+\-@]")


@dataclass(frozen=True)
class Delimited:
    text: Text
    separator: str
    header: Header
    width: int  # of most rows, which may end in empty cells
    is_padded: bool  # with spaces that Arrow would take for cells, or for their start
    quoted: bool

    @classmethod
    def open(
        cls, text: Text, expected: Collection[str] = (), header: bool = True, quoted: bool = True
    ) -> "Delimited":
        """`expected` names help to find the header. Unless it is `quoted`, a quote is a character like others."""
        head = next(text.blocks(), "")
        head = head[:_HEAD_CHARACTERS].rpartition("\n")[0] or head if len(head) > _HEAD_CHARACTERS else head
        separator = _find_separator(head, expected, quoted)
        try:
            rows = list(islice(_split(head, separator, quoted, keep_empty=not header), SAMPLE_ROWS))
        except csv.Error as error:
            raise InputError(
                f"{text.path.name} is not a well-formed table ({error}). Check its quotes."
            ) from None
        rows = [(line, [unguarded(cell) for cell in row]) for line, row in rows]
        name = text.path.name
        found = read_header(rows, name, expected, separator in " \t") if header else no_header(rows, name)
        widths = Counter(len(row) for line, row in rows if line > found.line)
        width = max([len(found.names), *(width for width, _ in widths.most_common(1))])
        is_padded = width > 1 and (separator == " " or (quoted and f'{separator} "' in head))
        return cls(text, separator, found, width, is_padded, quoted)

    @property
    def expected_batches(self) -> int | None:
        """Unknown for a compressed file."""
        path = self.text.path
        return None if path.suffix.lower() in COMPRESSIONS else path.stat().st_size // _BATCH_BYTES + 1

    def read(
        self, positions: Sequence[int], coded: Collection[int] = (), every_row: bool = False
    ) -> pd.DataFrame:
        """These columns as text, by line number. Those that are `coded` may be Categoricals, which is quicker.

        Rows that hold nothing are left out, unless `every_row` keeps those that have their separators.
        """
        is_guarded = self._check_quotes()
        grid = pd.concat(self.batches(positions, coded, whole=True))
        empty = np.ones(len(grid), dtype=bool)
        for _, column in grid.items():
            if empty.any():
                empty[empty] = _is_blank(column if empty.all() else column[empty])
        if empty.any():
            grid = grid[~empty | grid.index.isin(self._rows_of_empty_cells() if every_row else [])]
        if is_guarded:
            grid = grid.apply(cells.convert_distinct, convert=lambda found: pd.Series(map(unguarded, found)))
        return grid

    def batches(
        self, positions: Sequence[int], coded: Collection[int] = (), whole: bool = False
    ) -> Iterator[pd.DataFrame]:
        """The rows a few megabytes at a time, or `whole`, under their line numbers. Blank lines may be among them."""
        needed, odd, faults = len(self.header.names), list[tuple[int, list[str]]](), list[InputError]()

        def mend(row: Any) -> str:
            found: list[str] = next(_reader([row.text], self.separator, self.quoted), [])
            if "".join(found).strip() and (len(found) < needed or "".join(found[needed:]).strip()):
                faults.append(self._ragged(row.number, found))
                return "error"
            odd.append((row.number, found + [""] * (self.width - len(found))))
            return "skip"

        read = [*positions, *range(needed, self.width)]
        kinds = {i: pa.dictionary(pa.int32(), pa.string()) if i in coded else pa.large_string() for i in read}
        options = (
            arrow_csv.ReadOptions(
                use_threads=False,
                block_size=_BLOCK_BYTES if whole else _BATCH_BYTES,
                skip_rows=self.header.line,
                column_names=list(map(str, range(self.width))),
                encoding=self.text.codec,
            ),
            arrow_csv.ParseOptions(
                delimiter="\x1f" if self.is_padded else self.separator,  # so that `mend` splits every row
                quote_char=self.quoted and '"',
                newlines_in_values=self.quoted,
                ignore_empty_lines=False,
                invalid_row_handler=mend,
            ),
            arrow_csv.ConvertOptions(
                include_columns=list(map(str, kinds)),
                column_types={str(i): kind for i, kind in kinds.items()},
            ),
        )
        line = self.header.line + 1
        with self.text.binary() as file:
            try:
                parts = [arrow_csv.read_csv(file, *options)] if whole else arrow_csv.open_csv(file, *options)
                for part in parts:
                    grid = part.to_pandas().set_axis(list(kinds), axis="columns")
                    # Arrow may have read ahead.
                    own = [row for n, row in enumerate(odd[:]) if row[0] <= line + len(grid) + n]
                    del odd[: len(own)]
                    yield self._numbered(grid, line, own)[list(positions)]
                    line += len(grid) + len(own)
                if odd:
                    yield self._numbered(pd.DataFrame(columns=list(kinds), dtype="str"), line, odd)[
                        list(positions)
                    ]
            except pa.ArrowInvalid as error:
                if faults or "UTF8" in str(error):
                    raise faults[0] if faults else self.text.undecodable() from None
                if "Empty CSV" in str(error) or "Could not skip" in str(error):
                    raise NoRows(f"{self.text.path.name} has a header but no rows.") from None
                raise csv.Error(error) from None

    def _numbered(self, grid: pd.DataFrame, first: int, odd: Rows) -> pd.DataFrame:
        """With the `odd` rows, which Arrow skipped, back in their places."""
        grid.index = pd.RangeIndex(first, first + len(grid) + len(odd)).drop([line for line, _ in odd])
        for extra in range(len(self.header.names), self.width):
            if (filled := grid[extra].str.strip() != "").any():
                raise self._ragged(filled.idxmax(), [grid.loc[filled.idxmax()].iloc[0]] * self.width)
        if not (odd := [(line, row) for line, row in odd if "".join(row).strip()]):
            return grid
        mended = pd.DataFrame(
            [[row[i] for i in grid] for _, row in odd], [line for line, _ in odd], grid.columns
        )
        return pd.concat([grid.astype("str"), mended.astype("str")]).sort_index()

    def _ragged(self, line: int, row: list[str]) -> InputError:
        needed = len(self.header.names)
        remedy = (
            "Give every row all its cells (NA where missing), and remove any notes."
            if len(row) < needed
            else "Name every column, and quote any cell that holds the separator."
        )
        return InputError(
            f"{self.text.path.name}, line {line} (starting {row[0][:40]!r}) has {len(row)} cells, "
            f"but the {'header names' if self.header.line else 'first row has'} {needed}. {remedy}"
        )

    def _check_quotes(self) -> bool:
        """An unclosed quote would swallow the rows that follow it. Returns whether any cell may be guarded."""
        quotes, is_guarded = 0, False
        for block in self.text.blocks():
            quotes += block.count('"') if '"' in block else 0
            is_guarded |= "'" in block and (block.endswith("'") or bool(_GUARDED.search(block)))
        if quotes % 2 and self.quoted and self.separator != " ":
            with self.text.lines() as lines:
                deque(csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True), 0)
        return is_guarded

    def _rows_of_empty_cells(self) -> list[int]:
        """A blank line is a row only within a table of one column, which has no other way to write one."""
        with self.text.lines() as lines:
            reader = csv.reader(islice(lines, self.header.line, None), delimiter=self.separator)
            rows = list(enumerate(reader, self.header.line + 1))
        last = max((line for line, row in rows if "".join(row).strip()), default=0) * (self.width == 1)
        return [
            n for n, row in rows if not "".join(row).strip() and (len(row) > 1 or row == [""] or n < last)
        ]


def _is_blank(column: pd.Series) -> np.ndarray:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return np.asarray(column.cat.categories.str.strip() == "")[column.cat.codes.to_numpy()]
    return np.asarray(column.str.strip() == "")


def _reader(lines: Iterable[str], separator: str, quoted: bool) -> Any:
    return csv.reader(
        map(str.strip, lines) if separator == " " else lines,
        delimiter=separator,
        skipinitialspace=True,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )


def _split(
    text: str, separator: str, quoted: bool, keep_empty: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold anything, with their line numbers. `keep_empty` keeps rows of empty cells."""
    reader = _reader(io.StringIO(text, newline=""), separator, quoted)
    return ((reader.line_num, row) for row in reader if "".join(row).strip() or (keep_empty and len(row) > 1))


def _find_separator(sample: str, expected: Collection[str], quoted: bool) -> str:
    """The separator that gives the most rows one width."""

    def agreement(separator: str) -> float:
        try:
            widths = Counter(len(row) for _, row in islice(_split(sample, separator, quoted), SAMPLE_ROWS))
        except csv.Error:
            return 0
        split = [count for width, count in widths.items() if width > 1]
        return max(split) / widths.total() if split and sum(split) >= widths[1] / 4 else 0

    best = max(_SEPARATORS, key=agreement)
    if agreement(best):
        return best
    one_column = sample.lstrip().partition("\n")[0].strip(' "\r').casefold() in expected
    return " " if not one_column and agreement(" ") > 0.5 else ","

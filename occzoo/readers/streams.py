"""Named columns of a table too large to hold, a batch at a time, and their cells as numbers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from occzoo.errors import InputError
from occzoo.progress import progress
from occzoo.readers.cameras.formats import heading
from occzoo.readers.headers import NoRows
from occzoo.readers.sources import OpenTable, Table
from occzoo.survey import cells


def find_columns(table: Table, spellings: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """For each role that the table has, the first of its spellings, whatever the case and punctuation."""
    found = {
        role: next(filter(None, (heading(table, n) for n in names)), "") for role, names in spellings.items()
    }
    return {role: column for role, column in found.items() if column}


@dataclass(frozen=True)
class Batch:
    """Some rows of a table, as text under the columns' roles."""

    table: Table  # for its name
    headings: Mapping[str, str]
    lines: np.ndarray
    texts: Mapping[str, pa.ChunkedArray]

    def __len__(self) -> int:
        return len(self.lines)

    def only(self, wanted: np.ndarray, roles: Sequence[str] = ()) -> "Batch":
        """These rows, with all the columns unless `roles` names those that will be read."""
        if wanted.all():
            return self
        rows = pa.array(np.flatnonzero(wanted))
        texts = {role: self.texts[role].take(rows) for role in roles or self.texts}
        return Batch(self.table, self.headings, self.lines[wanted], texts)

    def where(self, row: int) -> str:
        return f"{self.table.name}, {self.table.row_word} {self.lines[row]}"

    def refuse(self, role: str, faulty: np.ndarray, remedy: str) -> NoReturn:
        row = int(faulty.argmax())
        found = self.texts[role][row].as_py()
        raise InputError(
            f"In {self.where(row)}, column {self.headings[role]!r} holds {found!r:.60}. {remedy}"
        )

    def series(self, role: str) -> pd.Series:
        return pd.Series(self.texts[role], dtype="str", name=self.headings[role])

    def numbers(self, role: str, decimal: str, least: float, most: float, needed: bool = False) -> np.ndarray:
        """NaN where the cell is missing, unless a number is `needed`."""
        written = self.texts[role]
        try:
            filled = written if needed else pc.if_else(pc.equal(pc.binary_length(written), 0), None, written)
            values = filled.cast(pa.float64()).to_numpy()
            missing = np.isnan(values)
        except pa.ArrowInvalid:
            text = cells.as_text(self.series(role))
            missing = (text.isna() | text.str.lower().isin(cells.MISSING_AMONG_NUMBERS)).to_numpy()
            values = cells.as_numbers(text, decimal).to_numpy("float64")
        if (faulty := ~((values >= least) & (values <= most)) & (needed | ~missing)).any():
            self.refuse(role, faulty, f"Write a number from {least:,.10g} to {most:,.10g}.")
        return values

    def decimal_mark(self, role: str) -> str:
        """That of a column whose numbers are all below 1,000, so that a comma cannot be grouping them."""
        return "," if pc.any(pc.match_substring(self.texts[role], ",")).as_py() else "."


class Lookup:
    """Converts a repetitive column. `convert` sees each text once, in a batch of the rows that first hold them."""

    def __init__(self, role: str, convert: Callable[[Batch], np.ndarray]) -> None:
        self.role, self.convert = role, convert
        self.known = pa.array([], pa.large_string())
        self.values: np.ndarray = np.zeros(0, dtype=bool)  # the narrowest type, which any other widens

    def __call__(self, batch: Batch) -> np.ndarray:
        text = batch.texts[self.role]
        if (codes := pc.index_in(text, self.known)).null_count:
            firsts = np.zeros(len(batch), dtype=bool)
            firsts[pc.index_in(text.filter(codes.is_null()).unique(), text).to_numpy()] = True
            new = batch.only(firsts, [self.role])
            self.values = np.concatenate([self.values, self.convert(new)])
            self.known = pa.concat_arrays([self.known, *new.texts[self.role].chunks])
            codes = pc.index_in(text, self.known)
        return self.values[codes.to_numpy()]


def _frames(opened: OpenTable, columns: list[str]) -> Iterator[pd.DataFrame]:
    if (file := opened.file) is None:
        yield opened.read(columns).frame.apply(cells.as_text).fillna("").astype("str")
        return
    batches = file.batches(list(map(file.header.names.index, columns)))
    with suppress(NoRows):
        yield from progress(batches, f"Reading {opened.table.name}", file.expected_batches)


def stream(opened: OpenTable, headings: Mapping[str, str]) -> Iterator[Batch]:
    """The rows in which any of these columns holds anything."""
    for frame in _frames(opened, list(headings.values())):
        columns = (pa.chunked_array(pa.array(column)).cast(pa.large_string()) for _, column in frame.items())
        batch = Batch(
            opened.table, headings, frame.index.to_numpy(), dict(zip(headings, columns, strict=True))
        )
        blank = np.ones(len(batch), dtype=bool)
        for text in batch.texts.values():
            if blank.any():
                blank &= pc.binary_length(pc.ascii_trim_whitespace(text)).to_numpy() == 0
        if not blank.all():
            yield batch.only(~blank)

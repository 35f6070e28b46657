"""The one place where a table's cells get their types."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from occzoo.errors import InputError
from occzoo.readers.headers import ROW_NAME
from occzoo.readers.sources import OpenTable, Source, Table, open_table
from occzoo.readers.times import AmbiguousDates, as_dates, proven_order
from occzoo.survey import cells

# As a number, 007 or a long serial would lose digits.
_CODE = re.compile(r"0[0-9]+|[0-9]{16,}")
_DEGREES = re.compile(r"(decimal|gps|site)?(longitude|latitude|long?|lng|lat)(dd|deg|degrees|wgs84)?")


def read_table(
    source: Source,
    ids: Iterable[str] = (),
    *,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a delimited file or a sheet, or tidy a DataFrame, giving typed columns and a RangeIndex.

    Columns named in `ids`, in any letter case, stay text. `decimal` and `dayfirst` settle
    numbers and dates that can be read in two ways.
    """
    ids = [ids] if isinstance(ids, str) else ids
    return _without_row_numbers(
        load_table(source, "the table", ids, decimal, dayfirst, sheet=sheet, encoding=encoding).frame
    )


def read_rows(path: Source, ids: Iterable[str], used: Collection[str]) -> pd.DataFrame:
    """A table that is to be handed back: empty rows stay, and so do codes in the columns that are not `used`."""
    return _without_row_numbers(load_table(path, "the table", ids, only_using=used, every_row=True).frame)


def _without_row_numbers(frame: pd.DataFrame) -> pd.DataFrame:
    if ROW_NAME in frame and are_row_numbers(frame[ROW_NAME]):
        frame = frame.drop(columns=ROW_NAME)
    return frame.reset_index(drop=True)


def are_row_numbers(names: pd.Series) -> bool:
    return bool(names.astype("str").str.fullmatch("0|[1-9][0-9]*").all())


def load_table(
    source: Source | Table,
    title: str,
    ids: Iterable[str],
    decimal: str | None = None,
    dayfirst: bool | None = None,
    *,
    only_using: Collection[str] | None = None,
    **opening: Any,
) -> Table:
    """`read_table`, keeping row names and what is needed to point at a cell.

    A Table is a grid still to be typed. `only_using` is for `read_rows`, and `opening` for `open_table`.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f'decimal= is "." or ",", not {decimal!r}.')
    id_names = {name.strip().casefold() for name in ids}
    if not isinstance(source, Table):
        source = open_table(source, title, id_names, **opening).read()
    frame = source.frame.rename(columns=lambda name: ROW_NAME if name == "Unnamed: 0" else name)
    table = OpenTable(replace(source, frame=frame)).read()
    columns, untyped = {}, {}
    for name, values in frame.items():
        is_passed_on = only_using is not None and name not in only_using
        if name.casefold() in id_names or name == ROW_NAME or (is_passed_on and _has_codes(values)):
            columns[name] = cells.as_ids(values)
        elif (not table.from_file or _has_no_text(values)) and (typed := _own_type(values)) is not None:
            columns[name] = typed
        else:
            columns[name] = untyped[name] = cells.as_text(values)
    columns |= _infer_types(untyped, table, decimal, dayfirst)
    return replace(table, frame=pd.DataFrame(columns, index=frame.index))


def _has_codes(values: pd.Series) -> bool:
    return any(isinstance(value, str) and _CODE.fullmatch(value.strip()) for value in values.unique())


def _has_no_text(values: pd.Series) -> bool:
    return not cells.is_text(values) and not any(isinstance(value, str) for value in values)


def retype(values: pd.Series) -> pd.Series:
    """Give one type to a column that was stacked from columns of several."""
    if values.dtype != object:
        return values
    table = Table(values.to_frame("values"), "the detections", "row")
    if (typed := _own_type(values)) is not None:
        return typed
    text = cells.as_text(values)
    return _infer_types({"values": text}, table, ".", None).get("values", text)


def _own_type(values: pd.Series) -> pd.Series | None:
    """A DataFrame's column in the type that its owner gave it, or None if that is still to be inferred."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        numeric = values.cat.categories.dtype.kind in "biuf"
        return values.copy() if numeric else cells.as_ids(values)
    kind = pd.api.types.infer_dtype(values, skipna=True)
    if kind == "boolean":
        return values.astype("boolean" if values.hasnans else bool)
    if kind == "integer" and not values.hasnans:
        return values.astype("int64")
    if kind in ("integer", "floating", "mixed-integer-float", "decimal") or values.isna().all():
        return values.astype("float64") if values.dtype.kind in "iuf" else _as_floats(values)
    if values.dtype.kind == "M":
        return pd.to_datetime(values).dt.tz_localize(None).astype("M8[us]")
    if values.dtype.kind == "m":
        return values.astype("m8[us]")
    if kind == "string":
        # Digits kept as text are levels, unless it was a "-" or "." that stopped pandas from parsing them.
        text = cells.as_text(values)
        words = text.dropna().unique().tolist()
        if text.isna().sum() == values.isna().sum() and all(map(cells.NUMBER["."].fullmatch, words)):
            return text
    return None


def _infer_types(
    texts: dict[str, pd.Series], table: Table, decimal: str | None, dayfirst: bool | None
) -> dict[str, pd.Series]:
    marks = {name: cells.decimal_marks(text.dropna().unique().tolist()) for name, text in texts.items()}
    # Columns that fit one decimal mark only settle it for those that fit both.
    proven = {decimal} if decimal else {mark for found in marks.values() if len(found) == 1 for mark in found}
    if dayfirst is None:
        # Likewise for the order of day and month, as across a block date.1, date.2.
        orders = {
            proven_order(text.dropna().unique().tolist()) for name, text in texts.items() if not marks[name]
        } - {None}
        dayfirst = orders.pop() if len(orders) == 1 else None
    typed = {}
    for name, text in texts.items():
        if len(marks[name]) == 2 and not decimal and (degrees := _as_degrees(name, text)) is not None:
            typed[name] = degrees
        elif len(marks[name]) == 2 and len(proven) != 1:
            _refuse_ambiguous_number(text, name, table, "[.,]" if table.separator == ";" or proven else ",")
            typed[name] = cells.as_numbers(text)
        elif marks[name]:
            typed[name] = cells.as_numbers(text, min(marks[name] & proven or marks[name]))
        elif (booleans := cells.as_booleans(text)) is not None:
            typed[name] = booleans
        else:
            # Doubtful dates stay text: their order matters only if they turn out to label the visits.
            with suppress(AmbiguousDates):
                if (dates := as_dates(text, dayfirst, name)) is not None:
                    typed[name] = dates
    return typed


def _as_degrees(name: str, text: pd.Series) -> pd.Series | None:
    """A longitude of 4.512 or 4,512 is not ambiguous: there are not that many degrees."""
    if not _DEGREES.fullmatch(re.sub("[^a-z0-9]", "", name.casefold())):
        return None
    numbers = cells.as_numbers(text.str.replace(",", "."))
    return numbers if numbers.count() == text.count() and numbers.abs().max() <= 180 else None


def _refuse_ambiguous_number(text: pd.Series, name: str, table: Table, doubtful: str) -> None:
    found = text.str.contains(doubtful, na=False).to_numpy()
    if found.any():
        row = int(found.argmax())
        raise InputError(
            f"In {table.where(row)}, {text.iloc[row]!r} in column {name!r} may have a decimal mark or a "
            'thousands mark. Name the decimal mark with decimal="." or decimal=",".'
        )


def _as_floats(values: pd.Series) -> pd.Series:
    return values.astype(object).where(values.notna(), np.nan).astype("float64")

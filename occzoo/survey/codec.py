"""A column as a JSON description and plain values, and back. Saved fits and tidy folders both use it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from occzoo.survey import cells


def storable(table: pd.DataFrame) -> pd.DataFrame:
    """A copy under a RangeIndex, with only the types that come back unchanged."""
    columns = {}
    for name, given in table.reset_index(drop=True).items():
        values = given.infer_objects()
        if isinstance(values.dtype, pd.CategoricalDtype) and values.cat.categories.dtype.kind in "mM":
            values = pd.Series(values.tolist())
        if values.dtype == object:
            values = values.map(str, na_action="ignore").astype("str")
        elif isinstance(values.dtype, pd.DatetimeTZDtype):
            try:
                pd.api.types.pandas_dtype(str(values.dtype))
            except TypeError:  # A zone without a name that can be looked up again.
                values = values.dt.tz_convert("UTC")
        columns[str(name)] = values.copy()
    return pd.DataFrame(columns, index=pd.RangeIndex(len(table)))


def column_type(values: pd.Series) -> dict[str, Any]:
    column = {"name": values.name, "dtype": str(values.dtype)}
    if isinstance(values.dtype, pd.CategoricalDtype):
        column |= {"levels": values.cat.categories.tolist(), "ordered": bool(values.cat.ordered)}
    return column


def encode(values: pd.Series) -> dict[str, Any]:
    """The column's type, with its `values` as a numeric array."""
    column = column_type(values)
    if "levels" in column:
        return column | {"values": values.cat.codes.to_numpy("int64")}
    if isinstance(values.dtype, pd.DatetimeTZDtype):
        return encode(values.dt.tz_convert(None)) | {"zoned": str(values.dtype)}
    if values.dtype.kind in "mM":
        return column | {"values": values.to_numpy().astype("int64")}
    if values.dtype.kind in "iuf" and isinstance(values.dtype, np.dtype):
        return column | {"values": values.to_numpy(copy=True)}
    codes, levels = pd.factorize(values)
    return column | {"levels": levels.tolist(), "values": codes.astype("int64")}


def decode(column: Mapping[str, Any], text: pd.Series | None = None) -> pd.Series:
    """From the column's `values`, or else from its `text` as a CSV file holds it."""
    if text is not None:
        column = {**column, **_parsed(column, text)}
    values = np.array(column["values"])
    if column["dtype"] == "category":
        return pd.Series(pd.Categorical.from_codes(values, column["levels"], ordered=column["ordered"]))
    if "levels" in column:
        return cells.take(pd.Series(column["levels"], dtype=column["dtype"]), values)
    plain = pd.Series(values.astype(column["dtype"]))
    return plain.dt.tz_localize("UTC").astype(column["zoned"]) if "zoned" in column else plain


def _parsed(column: Mapping[str, Any], text: pd.Series) -> dict[str, Any]:
    """The distinct texts become levels, so that an empty cell is missing in any type."""
    if column["dtype"] == "category":
        written = {str(level): at for at, level in enumerate(column["levels"])}
        written |= {f"{level}.0": at for level, at in written.items() if f"{level}.0" not in written}
        return {"values": text.map(written).fillna(-1).to_numpy("int64")}
    (codes, words), dtype = pd.factorize(text), pd.api.types.pandas_dtype(column["dtype"])
    if dtype.kind == "M":
        levels = pd.to_datetime(words, format="ISO8601", utc=isinstance(dtype, pd.DatetimeTZDtype))
    elif dtype.kind in "iuf":
        levels = list(map(float, words))  # Python's own parser gives back every digit that was written.
    else:
        levels = (
            pd.to_timedelta(words) if dtype.kind == "m" else words == "True" if dtype.kind == "b" else words
        )
    return {"levels": levels, "values": codes}

"""The objects of an R file, as pandas and xarray. Functions and environments are named, and never looked into."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import xarray as xr
from dateutil.tz import tzlocal
from rdata.parser import RObject
from rdata.parser import RObjectType as Kind

from occzoo.errors import InputError, listing, suggestion, warn
from occzoo.readers import r_streams
from occzoo.readers.r_streams import NUMBER_BYTES, OBJECT_BYTES, STRING_BYTES, Allowance, symbol
from occzoo.readers.text import Text

_VECTORS = (Kind.LGL, Kind.INT, Kind.REAL, Kind.CPLX, Kind.STR)
_NULL_SLOT = "\x01NULL\x01"
_WORDS = {Kind.CLO: "function", Kind.ENV: "environment", Kind.LANG: "formula or call"}
_CLOCK = {"year": "year", "mon": "month", "mday": "day", "hour": "hour", "min": "minute", "sec": "second"}


@dataclass(frozen=True)
class NotData:
    """Stands where R had a function, an environment or the like."""

    kind: str


def read_r(path: str | os.PathLike[str], *, encoding: str | None = None) -> Any:
    """Read any object of an R file, without R. No code is run.

    A data frame becomes a DataFrame, a vector a Series, a matrix or array an xarray DataArray, and a list a dict
    or, if it lacks names, a list. An S4 object is a dict of its slots and "class". Dates, time zones and the order
    of a factor's levels are kept.

    Args:
        path: An .rds, .rda or .RData file.
        encoding: That of text which the file leaves unmarked.

    Returns:
        The object of an .rds file, or a dict of a workspace's objects.

    Example:
        >>> oz.read_r("project.RData")["plots"]
    """
    file = _File(Path(path).expanduser(), encoding)
    with r_streams.refusing_damage(file.name):
        if isinstance(file.contents, dict):
            return {name: file.convert(node, name) for name, node in file.contents.items()}
        return file.convert(file.contents, "")


def read_object(path: Path, sheet: str | None, purpose: str, encoding: str | None) -> tuple[Any, str, str]:
    """The object that `sheet` names, as in "data" or "data$y", or else the only one.

    With it come what to call it, and what `sheet` would put before the name of one of its parts.
    """
    file = _File(path, encoding)
    with r_streams.refusing_damage(file.name):
        if sheet is None and isinstance(file.contents, dict):
            sheet = file.only_object(file.contents, purpose)
        found = file.contents
        for step in [] if sheet is None else sheet.replace("@", "$").split("$"):
            parts = found if isinstance(found, dict) else file.parts(found)
            if step not in parts:
                remedy = suggestion(step, parts) if parts else "Leave it out of sheet=."
                raise InputError(f"{file.name} has no object {sheet!r}. {remedy}")
            found = parts[step]
        assert isinstance(found, RObject)
        name, within = (f"{file.name}, object {sheet!r}", f"{sheet}$") if sheet else (file.name, "")
        return file.convert(found, sheet or ""), name, within


def as_table(found: Any, name: str) -> pd.DataFrame:
    """A data frame, or a matrix as one."""
    if isinstance(found, xr.DataArray) and found.ndim == 2:
        rows, columns = (found.indexes.get(dim) for dim in found.dims)
        columns = [f"V{at + 1}" for at in range(found.shape[1])] if columns is None else columns
        return pd.DataFrame(found.values, None if rows is None else rows.rename(None), list(columns))
    if not isinstance(found, pd.DataFrame) or found.columns.empty:
        parts = f" Its parts are {listing(found)}: name one with sheet=, as object$part in a workspace."
        raise InputError(f"{name} is not a data frame or a matrix.{parts * isinstance(found, dict)}")
    are_lists = (found.dtypes == np.dtype(object)).to_numpy()
    if are_lists.any():
        warn(f"In {name}, the columns {listing(found.columns[are_lists])} hold lists, and are left out.")
    return found.loc[:, ~are_lists]


class _File:
    def __init__(self, path: Path, encoding: str | None) -> None:
        self.name, self.allowance = path.name, Allowance(path.name, r_streams.MAX_BYTES)
        self.contents = r_streams.parse(path, self.allowance, encoding and Text(path, encoding).codec)

    def only_object(self, objects: dict[str, RObject], purpose: str) -> str:
        names = [
            name
            for name, node in objects.items()
            if node.info.type in (Kind.VEC, Kind.S4) or "dim" in self.attributes(node)
        ]
        if purpose in names:
            return purpose
        if not names:
            raise InputError(f"{self.name} holds no data frame, matrix or list. It has {listing(objects)}.")
        if len(names) > 1:
            example = repr(names[0]) if purpose in ("", "detections") else repr({purpose: names[-1]})
            raise InputError(
                f"{self.name} has the objects {listing(names, 20)}. Choose one, as in sheet={example}, "
                "or pass it from oz.read_r(file)."
            )
        return names[0]

    def attributes(self, node: RObject) -> dict[str, RObject]:
        chain = node.value[2] if node.info.type is Kind.ALTREP else node.attributes
        return {symbol(link.tag): link.value[0] for link in _links(chain)}

    def texts(self, node: RObject | None) -> list[Any]:
        return [] if node is None or node.info.type is Kind.NILVALUE else self.plain(node).tolist()

    def parts(self, node: RObject) -> dict[str, RObject]:
        attributes = self.attributes(node)
        if node.info.type is Kind.VEC:
            numbered = {str(at + 1): item for at, item in enumerate(node.value)}
            return dict(zip(self.texts(attributes.get("names")), node.value, strict=False)) or numbered
        return attributes if node.info.type is Kind.S4 else {}

    def convert(self, node: RObject, where: str) -> Any:
        kind = node.info.type
        target = node.referenced_object or node
        if kind is Kind.NILVALUE or (target.info.type is Kind.SYM and target.value == _NULL_SLOT):
            return None
        if kind not in (*_VECTORS, Kind.ALTREP, Kind.VEC, Kind.S4):
            return NotData(_WORDS.get(kind, kind.name.lower()))
        attributes = self.attributes(node)
        classes, names = self.texts(attributes.get("class")), self.texts(attributes.get("names"))
        if kind is Kind.S4:
            slots = {name: self.convert(slot, f"{where}${name}") for name, slot in attributes.items()}
            return slots | {"class": classes[0] if classes else ""}
        if kind is not Kind.VEC:
            values = self.vector(node, attributes, classes, where)
            if "dim" in attributes:
                return self.array(values, attributes)
            return values.set_axis(names) if names else values
        labels = names or [f"V{at + 1}" for at in range(len(node.value))]
        items = [(n, self.convert(item, f"{where}${n}")) for n, item in zip(labels, node.value, strict=True)]
        if "data.frame" in classes:
            return self.frame(items, attributes["row.names"])
        if "POSIXlt" in classes:
            clock = pd.DataFrame({ours: dict(items)[theirs].array for theirs, ours in _CLOCK.items()})
            return pd.to_datetime(
                clock.assign(year=clock.year + 1900, month=clock.month + 1), errors="coerce"
            )
        is_named = names and all(names) and len(set(names)) == len(names)
        return dict(items) if is_named else [item for _, item in items]

    def plain(self, node: RObject) -> pd.Series:
        """A vector's values, whatever its class."""
        kind = node.info.type
        if kind is Kind.ALTREP:
            return self.expanded(symbol(node.value[0].value[0]), node.value[1])
        if kind is Kind.STR:
            if not all(value is None or type(value) is str for value in node.value):
                raise ValueError("a character vector holds other things")
            return pd.Series(node.value, dtype="str")
        if kind not in _VECTORS:
            raise ValueError(f"{kind.name} stands where a vector should")
        if not np.ma.is_masked(node.value):
            return pd.Series(np.asarray(node.value, "int64" if kind is Kind.INT else None), copy=False)
        if kind is Kind.LGL:
            return pd.Series(pd.arrays.BooleanArray(node.value.data, node.value.mask), copy=False)
        return pd.Series(np.where(node.value.mask, np.nan, node.value.data), copy=False)

    def expanded(self, form: str, state: RObject) -> pd.Series:
        """R keeps 1:n, as.character(x) and sorted vectors in short forms."""
        if form in ("compact_intseq", "compact_realseq"):
            length, start, step = state.value
            self.allowance.spend(int(length), NUMBER_BYTES)
            values = np.arange(int(length), dtype="int64" if form == "compact_intseq" else "float64")
            values *= int(step)
            values += values.dtype.type(start)
            return pd.Series(values, copy=False)
        inner = self.plain(state.value[0])
        if form == "deferred_string":
            self.allowance.spend(len(inner), 2 * STRING_BYTES)
            is_whole = state.value[0].info.type is not Kind.REAL
            return inner.map(lambda n: f"{n:.0f}" if is_whole else f"{n:.15g}", "ignore").astype("str")
        if not form.startswith("wrap_"):
            raise ValueError(f"a vector of the kind {form}")
        return inner

    def vector(
        self, node: RObject, attributes: dict[str, RObject], classes: list[str], where: str
    ) -> pd.Series:
        values = self.plain(node)
        if "factor" in classes:
            levels = self.plain(attributes["levels"])
            # A level may be NA, or be there twice.
            merged, distinct = pd.factorize(levels)
            codes = np.append(-1, merged).astype("int32")[values.fillna(0).to_numpy("int32")]
            self.allowance.spend(int(np.append(distinct.str.len(), 0)[codes].sum()))  # as text, in a table
            return pd.Series(pd.Categorical.from_codes(codes, distinct, "ordered" in classes))
        if "integer64" in classes:
            whole = values.to_numpy().view("int64")
            return pd.Series(pd.arrays.IntegerArray(whole, whole == np.iinfo("int64").min))
        if "Date" in classes:
            return pd.Timestamp(0, unit="us") + _span(np.floor(values) * 86400.0)
        if "hms" in classes or "ITime" in classes:
            return _span(values)
        if "POSIXct" not in classes:
            return values
        moments = pd.Timestamp(0, unit="us", tz="UTC") + _span(values)
        zone = next(iter(self.texts(attributes.get("tzone"))), "")
        what = f"In {self.name}, the times of {where.lstrip('$') or 'the object'}"
        remedy = 'In R, give them the survey\'s, as in attr(times, "tzone") <- "America/Denver".'
        if not zone:
            warn(f"{what} have no time zone, so they are read, as R does, in this computer's. {remedy}")
            return moments.dt.tz_convert(tzlocal())
        try:
            return moments.dt.tz_convert(ZoneInfo(zone))
        except (KeyError, ValueError, OSError):
            raise InputError(f"{what} have the unknown time zone {zone!r:.60}. {remedy}") from None

    def array(self, values: pd.Series, attributes: dict[str, RObject]) -> xr.DataArray:
        shape = self.texts(attributes["dim"])
        self.allowance.spend(sum(shape), STRING_BYTES)  # an empty array may claim any number of rows
        dims, coords = [f"dim_{at}" for at in range(len(shape))], {}
        if (dimnames := attributes.get("dimnames")) is not None:
            own = self.texts(self.attributes(dimnames).get("names"))
            dims = own if own and all(own) and len(set(own)) == len(own) else dims
            labels = zip(dims, map(self.texts, dimnames.value), strict=True)
            coords = {dim: pd.Index(each, dtype=object) for dim, each in labels if each}
        if values.dtype.kind == "M":
            values = values.dt.tz_localize(None)
        plain = values.astype("float64") if values.dtype in ("boolean", "Int64") else values
        return xr.DataArray(plain.to_numpy().reshape(shape, order="F"), coords, dims)

    def frame(self, items: list[tuple[str, Any]], row_names: RObject) -> pd.DataFrame:
        rows = self.plain(row_names)
        is_counted = len(rows) == 2 and rows.dtype.kind == "f" and np.isnan(rows[0])
        index = pd.RangeIndex(1, abs(int(rows[1])) + 1) if is_counted else pd.Index(rows)
        columns = [column for name, item in items for column in self.columns(name, item)]
        if any(len(values) != len(index) for _, values in columns):
            raise ValueError("a data frame's columns differ in length")
        frame = pd.DataFrame({at: values.reset_index(drop=True) for at, (_, values) in enumerate(columns)})
        return frame.set_axis([name for name, _ in columns], axis=1).set_axis(index) if columns else frame

    def columns(self, name: str, item: Any) -> Iterator[tuple[str, pd.Series]]:
        """A column may be a matrix, as scale() leaves it, or a data frame."""
        if isinstance(item, xr.DataArray) and item.ndim == 2:
            self.allowance.spend(item.shape[1], OBJECT_BYTES)
            labels = item.indexes.get(item.dims[1], range(1, item.shape[1] + 1))
            item = pd.DataFrame(item.values, columns=list(labels))
        if isinstance(item, pd.DataFrame):
            for label, values in item.items():
                yield (name if item.shape[1] == 1 else f"{name}.{label}"), values
        elif isinstance(item, xr.DataArray):
            yield name, pd.Series(item.values.ravel())
        elif isinstance(item, pd.Series):
            yield name, item
        else:
            entries = list(item.values() if isinstance(item, dict) else item)
            yield name, pd.Series(np.fromiter(entries, object, len(entries)))


def _links(chain: RObject | None) -> Iterator[Any]:
    while chain is not None and chain.info.type is Kind.LIST:
        yield chain
        chain = chain.value[1]


def _span(seconds: pd.Series) -> pd.Series:
    """R's min() of no dates is infinite, and means no date."""
    return (seconds.where(seconds.abs() < 1e11) * 1e6).round().astype("m8[us]")

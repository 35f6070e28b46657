"""The sampling file, streamed: the checklists that can give zeros, and a count of those that cannot."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from occzoo.errors import InputError, suggestion
from occzoo.readers import times
from occzoo.readers.dated_visits import season_of
from occzoo.readers.ebird.files import HEADINGS, columns_of, serials
from occzoo.readers.ebird.options import USUAL_PROTOCOLS, Filters
from occzoo.readers.sources import OpenTable
from occzoo.readers.streams import Batch, Lookup, stream
from occzoo.survey import cells

EFFORTS = ("minutes", "km", "observers")
_NEEDED = ("checklist", "group", "complete", "locality", "latitude", "longitude", "day")
_FLAGS = {"1": True, "true": True, "0": False, "false": False}


@dataclass
class Checklists:
    """`columns` has those that passed the filters, in order of id. `left_out` counts the rest by the first reason."""

    name: str
    every_id: np.ndarray  # ascending
    columns: dict[str, np.ndarray]
    protocols: list[str]  # by their codes
    left_out: Counter[str]

    def keep(self, rows: np.ndarray, reason: str = "") -> None:
        """`rows` is a mask or positions. One column at a time is copied, which halves the peak of memory."""
        before = len(self.columns["checklist"])
        for role, values in self.columns.items():
            self.columns[role] = values[rows]
        if reason:
            self.left_out[reason] += before - len(self.columns["checklist"])
        if not len(self.columns["checklist"]):
            raise self.none_left()

    def account(self) -> str:
        return "; ".join(f"{count:,} {reason}" for reason, count in self.left_out.items() if count) or "none"

    def none_left(self) -> InputError:
        if not len(self.every_id):
            return InputError(f"{self.name} has a header but no rows.")
        return InputError(
            f"None of the {len(self.every_id):,} checklists of {self.name} is left: {self.account()}. "
            "Widen those keywords, or turn them off with None."
        )


class _Cells:
    """Reads the columns of one file, whose batches share an order of dates, a decimal mark and protocols."""

    def __init__(self, dayfirst: bool | None) -> None:
        self.dayfirst, self.decimal = dayfirst, "."
        self.protocols: dict[str, int] = {}
        converters = {
            "complete": self._flags,
            "day": self._days,
            "time": self._times,
            "protocol": self._codes,
        }
        self.lookups = {role: Lookup(role, convert) for role, convert in converters.items()}

    def read(self, batch: Batch, role: str) -> np.ndarray:
        if role in self.lookups:
            return self.lookups[role](batch)
        if role in EFFORTS:
            return batch.numbers(role, self.decimal, 0, 1e6).astype("float32")
        if role in ("latitude", "longitude"):
            most = 90 if role == "latitude" else 180
            return batch.numbers(role, self.decimal, -most, most, needed=True)
        return serials(batch, role, needed=role == "locality")

    def _flags(self, new: Batch) -> np.ndarray:
        flags = (
            cells.as_text(new.series("complete"))
            .str.lower()
            .str.replace(r"[.,]0+$", "", regex=True)
            .map(_FLAGS)
        )
        if flags.hasnans:
            new.refuse("complete", flags.isna().to_numpy(), "Write 1 or 0.")
        return flags.to_numpy(bool)

    def _days(self, new: Batch) -> np.ndarray:
        stamps = times.read_stamps(new.series("day"), new.where)
        if stamps.missing.any():
            new.refuse("day", stamps.missing, "Write the date as 2024-05-31, or remove the row.")
        order, *rival = times.possible_orders([stamps], self.dayfirst)
        if rival:
            row = int((stamps.clock[True] != stamps.clock[False]).argmax())
            raise times.AmbiguousDates(
                f"{stamps.describe(row)} may have the day or the month first. Pass dayfirst=True or dayfirst=False."
            )
        if stamps.depends_on_order:
            self.dayfirst = order
        return (stamps.clock[order] // times.DAY).astype("int32")

    def _times(self, new: Batch) -> np.ndarray:
        text = cells.as_text(new.series("time"))
        seconds = times.times_of_day(text.fillna("").tolist())
        if (faulty := text.notna().to_numpy() & np.isnan(seconds)).any():
            new.refuse("time", faulty, "Write a time such as 06:30:00, or nothing.")
        return np.where(text.isna(), np.nan, seconds % times.DAY).astype("float32")

    def _codes(self, new: Batch) -> np.ndarray:
        names = cells.as_text(new.series("protocol")).fillna("Unknown")
        return np.array(
            [self.protocols.setdefault(name, len(self.protocols)) for name in names], dtype="int16"
        )

    def is_among(self, codes: np.ndarray, protocols: tuple[str, ...]) -> np.ndarray:
        wanted = {name.casefold() for name in protocols}
        return np.array([name.casefold() in wanted for name in self.protocols])[codes]


def _tests(
    values: dict[str, np.ndarray], reader: _Cells, filters: Filters
) -> Iterator[tuple[str, np.ndarray]]:
    """Each reason to leave checklists out, with those that pass."""
    yield "incomplete", values["complete"]
    if filters.seasons:
        yield "outside seasons=", season_of(values["day"] * np.int64(times.DAY), filters.seasons) >= 0
    if filters.protocols:
        yield "of other protocols=", reader.is_among(values["protocol"], filters.protocols)
    for role, most in filters.limits.items():
        yield f"with no value for max_{role}=", ~np.isnan(values[role])
        yield f"over max_{role}={most:g}", values[role] <= np.float32(most)


def read_checklists(opened: OpenTable, filters: Filters, dayfirst: bool | None) -> Checklists:
    headings = columns_of(opened, _NEEDED, ("time", "protocol", "observer", *EFFORTS))
    keywords = {role: f"max_{role}" for role in filters.limits} | (
        {"protocol": "protocols"} if filters.protocols else {}
    )
    for role in keywords:
        if role not in headings:
            raise InputError(
                f"There is no column {HEADINGS[role][0]!r} in {opened.table.name}. Use the file as eBird sent it, "
                f"or pass {keywords[role]}=None."
            )
    tested = [role for role in ("complete", "day", "protocol", *EFFORTS) if role in headings]
    reader, left_out, ids = _Cells(dayfirst), Counter[str](), [np.zeros(0, dtype="int32")]
    parts = defaultdict[str, list[np.ndarray]](list)
    for batch in stream(opened, headings):
        if len(ids) == 1:
            reader.decimal = batch.decimal_mark("latitude")
        values = {role: reader.read(batch, role) for role in tested} | {
            "checklist": serials(batch, "checklist")
        }
        if "km" in values and "protocol" in values:
            values["km"][np.isnan(values["km"]) & reader.is_among(values["protocol"], ("Stationary",))] = 0
        kept = np.ones(len(batch), dtype=bool)
        for reason, passing in _tests(values, reader, filters):
            left_out[reason] += int((kept & ~passing).sum())
            kept &= passing
        ids.append(values["checklist"])
        rest = batch.only(kept, [role for role in headings if role not in values])
        for role in headings.keys() - {"complete"} if len(rest) else ():
            parts[role].append(values[role][kept] if role in values else reader.read(rest, role))

    known = [*reader.protocols, *USUAL_PROTOCOLS]
    for name in filters.protocols or ():
        if name.casefold() not in map(str.casefold, known):
            raise InputError(f"No checklist has the protocol {name!r}. {suggestion(name, reader.protocols)}")
    every_id = np.concatenate(ids)
    del ids
    every_id.sort()
    if len(twice := every_id[1:][every_id[1:] == every_id[:-1]]):
        raise InputError(
            f"{opened.table.name} lists the checklist S{twice[0]} more than once, as when overlapping downloads "
            "are joined. Keep one row for each checklist."
        )
    columns = {role: np.concatenate(parts.pop(role)) for role in list(parts)}
    found = Checklists(opened.table.name, every_id, columns, list(reader.protocols), left_out)
    if not columns:
        raise found.none_left()
    # So that neither the random choices nor the copy kept of an outing depend on the order of the rows.
    found.keep(np.argsort(columns["checklist"]))
    return found


def merge_copies(checklists: Checklists) -> pd.Series:
    """Keep the first copy of each shared outing. Returns its id, by the id of each other copy."""
    ids, group = checklists.columns["checklist"], checklists.columns.pop("group")
    shared = np.flatnonzero(group)
    _, firsts, outing = np.unique(group[shared], return_index=True, return_inverse=True)
    original = shared[firsts[outing]]
    copies = shared[original != shared]
    kept = np.ones(len(ids), dtype=bool)
    kept[copies] = False
    checklists.keep(kept, "copies of shared outings")
    return pd.Series(ids[original[original != shared]], index=ids[copies])

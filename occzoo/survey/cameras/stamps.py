"""Columns of dates and times as seconds since 1970.

A stamp is cut at its first colon. The heads (day and hour) and the tails (minutes onward) each repeat, so
a million stamps in any spelling cost a few thousand parses.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from occzoo.errors import InputError
from occzoo.survey import cells
from occzoo.survey.cameras.options import DAY
from occzoo.survey.dates import parse_dates

_HEAD = re.compile(r"(.+?)(?:[Tt]|,?\s+)([0-9]{1,2})")
_TAIL = (
    r"(?i)^(?P<minute>[0-5][0-9])(?::(?P<second>[0-5][0-9])(?:[.,][0-9]+)?)?[\s\x{a0}\x{202f}]*"
    r"(?:(?P<half>[ap])\.?m\.?)?\s*(?P<utc>z|utc|gmt)?"
    r"(?:(?P<sign>[+-])(?P<hours>[01][0-9]):?(?P<minutes>[0-5][0-9])?)?$"
)


@dataclass(frozen=True)
class Stamps:
    """`clock` is keyed by dayfirst, and holds the times as written: NaN where missing or unreadable."""

    clock: dict[bool, np.ndarray]
    offset: np.ndarray  # seconds ahead of UTC, or NaN
    has_time: np.ndarray
    missing: np.ndarray
    describe: Callable[[int], str]

    def unreadable(self, dayfirst: bool) -> np.ndarray:
        return np.isnan(self.clock[dayfirst]) & ~self.missing

    @property
    def depends_on_order(self) -> bool:
        one, other = self.clock[True], self.clock[False]
        return one is not other and not np.array_equal(one, other, equal_nan=True)

    @property
    def all_midnight(self) -> bool:
        return not (np.fmax(self.clock[True], self.clock[False]) % DAY > 0).any()


def as_written(frame: pd.DataFrame, columns: list[str]) -> pd.Series:
    """One column of stamps, or a column of dates joined to a column of times."""
    if len(columns) == 1:
        return frame[columns[0]]
    days, times = (cells.as_text(frame[name]) for name in columns)
    return (days + (" " + times).fillna("")).rename(" and ".join(columns))


def read_stamps(values: pd.Series, where: Callable[[int], str]) -> Stamps:
    def describe(row: int) -> str:
        return f"{str(values.iloc[row])[:60]!r} ({where(row)}, column {values.name!r})"

    if values.dtype.kind == "M":
        times = pd.DatetimeIndex(values)
        clock = _seconds(times.tz_localize(None))
        offset = clock - _seconds(times.tz_convert(None)) if times.tz else np.full(len(clock), np.nan)
        return Stamps({True: clock, False: clock}, offset, ~np.isnan(clock), np.isnan(clock), describe)
    text = pa.chunked_array(pa.array(values.astype("str"))).cast(pa.large_string())
    if (plain := _plain_iso(text)) is not None:
        (clock, offset), timed = plain, np.ones(len(text), dtype=bool)
        return Stamps({True: clock, False: clock}, offset, timed, ~timed, describe)
    text = pc.utf8_trim_whitespace(text.fill_null("").combine_chunks())
    if pc.any(pc.equal(pc.find_substring(text, ":"), 4)).as_py():
        # Cameras themselves write 2024:05:31 13:00:00.
        text = pc.replace_substring_regex(text, r"^([0-9]{4}):([0-9]{2}):", r"\1-\2-")
    parts = pc.split_pattern(text, ":", max_splits=1)
    first, has_time = parts.offsets.to_numpy()[:-1], np.diff(parts.offsets.to_numpy()) == 2
    heads = parts.values.take(first).dictionary_encode()
    tails = parts.values.take(first[has_time] + 1).dictionary_encode()
    head_rows, tail_rows = heads.indices.to_numpy(), tails.indices.to_numpy()
    labels = [cells.label(head) for head in heads.dictionary.to_pylist()]
    missing = np.array([head in cells.MISSING for head in labels], dtype=bool)[head_rows] & ~has_time

    matches = [_HEAD.fullmatch(head) for head in labels]
    hour = np.array([int(m[2]) if m else np.nan for m in matches], dtype="float64")[head_rows[has_time]]
    seconds, half, zone = (column[tail_rows] for column in _read_tails(tails.dictionary))
    hour[(hour > 23) | ((hour > 12) & (half == 0))] = np.nan
    since_midnight, offset = np.zeros(len(text)), np.full(len(text), np.nan)
    since_midnight[has_time] = np.where(half >= 0, hour % 12 + 12 * half, hour) * 3600 + seconds
    offset[has_time] = zone

    @cache
    def midnight(day: str, dayfirst: bool) -> float:
        parsed = parse_dates([day], dayfirst, "")
        return parsed[0].replace(tzinfo=UTC).timestamp() if parsed else np.nan

    def clock_in(dayfirst: bool) -> np.ndarray:
        timed = [midnight(match[1], dayfirst) if match else np.nan for match in matches]
        alone = np.full(len(labels), np.nan)
        for head in np.unique(head_rows[~has_time]):
            alone[head] = midnight(labels[head], dayfirst)
        return np.where(has_time, np.array(timed)[head_rows], alone[head_rows]) + since_midnight

    return Stamps({order: clock_in(order) for order in (True, False)}, offset, has_time, missing, describe)


def _plain_iso(text: pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray] | None:
    """The quick way for the usual column: all 2024-05-31 13:45:00, or all that with Z or with +02:00."""
    shortest, longest = pc.min_max(pc.binary_length(text)).as_py().values()
    if text.null_count or shortest != longest or longest not in (19, 20, 25):
        return None

    def seconds(stamps: pa.ChunkedArray, zone: str | None = None) -> np.ndarray:
        return stamps.cast(pa.timestamp("s", zone)).cast(pa.int64()).to_numpy().astype("float64")

    try:
        if longest == 19:
            return seconds(text), np.full(len(text), np.nan)
        clock = seconds(pc.binary_slice(text.cast(pa.large_binary()), 0, 19).cast(pa.large_string()))
        return clock, clock - seconds(text, "UTC")
    except pa.ArrowInvalid:
        return None


def _seconds(times: pd.DatetimeIndex) -> np.ndarray:
    return np.where(times.isna(), np.nan, times.to_numpy().astype("M8[s]").astype("int64"))


def _read_tails(tails: pa.Array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Seconds into the hour (NaN if unreadable), 0 for am and 1 for pm (else -1), and the offset from UTC."""
    found = pc.extract_regex(tails, _TAIL)

    def part(name: str) -> pa.Array:
        return pc.ascii_lower(pc.struct_field(found, name)).fill_null("")

    def number(name: str) -> np.ndarray:
        return pc.ascii_lpad(part(name), 1, "0").cast(pa.float64()).to_numpy()

    def holds(name: str, text: str) -> np.ndarray:
        return pc.equal(part(name), text).to_numpy(zero_copy_only=False)

    seconds = np.where(holds("minute", ""), np.nan, 60 * number("minute") + number("second"))
    offset = np.where(holds("sign", "-"), -1, 1) * (3600 * number("hours") + 60 * number("minutes"))
    half = np.select([holds("half", "a"), holds("half", "p")], [0, 1], -1)
    return seconds, half, np.where(holds("sign", "") & holds("utc", ""), np.nan, offset)


def possible_orders(columns: list[Stamps], dayfirst: bool | None) -> list[bool]:
    """The values of dayfirst under which every date of a table exists; just one if they agree."""
    orders = [True, False] if dayfirst is None else [dayfirst]
    for stamps in columns:
        if (faulty := stamps.unreadable(True) & stamps.unreadable(False)).any():
            raise InputError(
                f"{stamps.describe(int(faulty.argmax()))} is not a date or a time. "
                "Write it as 2024-05-31 or 2024-05-31 13:45:00."
            )
    obstacles = {
        order: stamps.describe(int(stamps.unreadable(order).argmax()))
        for order in orders
        for stamps in columns
        if stamps.unreadable(order).any()
    }
    if len(obstacles) == len(orders):
        causes = [f"{cell} cannot be {order_name(order)}" for order, cell in obstacles.items()]
        remedy = "Write all dates as 2024-05-31" if dayfirst is None else "Correct it, or leave dayfirst= out"
        raise InputError(f"{', and '.join(causes)}. {remedy}.")
    orders = [order for order in orders if order not in obstacles]
    return orders if any(stamps.depends_on_order for stamps in columns) else orders[:1]


def order_name(dayfirst: bool) -> str:
    return "day first" if dayfirst else "month first"

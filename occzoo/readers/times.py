"""Dates and times as people spell them. Day and month order is settled for a whole column, never cell by cell.

A stamp is cut at its first colon. The heads (day and hour) and the tails (minutes onward) each repeat, so
a million stamps in any spelling cost a few thousand parses.
"""

import calendar
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import date, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from occzoo.errors import InputError
from occzoo.survey import cells

DAY = 86_400
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:n]: i for i, name in enumerate(_MONTHS.split(), 1) for n in (3, 4, len(name))}
_PART = r"([0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_DAY = re.compile(rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{_PART}[-/.,: ]+{_PART}[-/.,: ]+{_PART}")
_HEAD = re.compile(r"(.+?)(?:[Tt]|,?\s+)([0-9]{1,2})")
_TAIL = (
    r"(?i)^(?P<minute>[0-5][0-9])(?::(?P<second>[0-5][0-9])(?:[.,][0-9]+)?)?[\s\x{a0}\x{202f}]*"
    r"(?:(?P<half>[ap])\.?m\.?)?\s*(?P<utc>z|utc|gmt)?"
    r"(?:(?P<sign>[+-])(?P<hours>[01][0-9]):?(?P<minutes>[0-5][0-9])?)?$"
)


class AmbiguousDates(InputError):
    """More than one reading fits."""


def _parts(day: str) -> tuple[str, ...]:
    return match.groups() if (match := _DAY.fullmatch(day.lower())) else ()


def _date(year: str, month: str, day: str) -> float:
    """Midnight, in seconds since 1970, or NaN."""
    try:
        century = {4: 0, 2: 2000 if int(year) < 69 else 1900}[len(year)]
        found = date(century + int(year), _MONTH_NUMBERS.get(month) or int(month), int(day))
    except (KeyError, ValueError):
        return np.nan
    return float((found - date(1970, 1, 1)).days * DAY)


def _is_year_first(parts: tuple[str, ...]) -> bool:
    return parts[0].isdigit() and len(parts[0]) == 4


def _midnight(day: str, dayfirst: bool) -> float:
    if not (parts := _parts(day)):
        return np.nan
    first, second, third = parts
    if _is_year_first(parts):
        return _date(*parts)
    is_day_first = second.isalpha() or (dayfirst and first.isdigit())
    return _date(third, second, first) if is_day_first else _date(third, first, second)


@dataclass(frozen=True)
class Stamps:
    """`clock` is keyed by dayfirst, and holds the times as written: NaN where missing or unreadable."""

    clock: dict[bool, np.ndarray]
    offset: np.ndarray  # seconds ahead of UTC, or NaN
    has_time: np.ndarray
    missing: np.ndarray
    describe: Callable[[int], str]
    days: Collection[str] = ()  # the distinct ones, as written, where that could matter

    def unreadable(self, dayfirst: bool) -> np.ndarray:
        return np.isnan(self.clock[dayfirst]) & ~self.missing

    @property
    def depends_on_order(self) -> bool:
        one, other = self.clock[True], self.clock[False]
        return one is not other and not np.array_equal(one, other, equal_nan=True)

    @property
    def all_midnight(self) -> bool:
        return not (np.fmax(self.clock[True], self.clock[False]) % DAY > 0).any()


def doubt(days: Collection[str], dayfirst: bool, is_stated: bool) -> str:
    """Why days that all exist in this order may yet be other days, with the remedy; or nothing."""
    numeric = {day: parts for day in days if (parts := _parts(day)) and "".join(parts).isdigit()}
    iso = {day: parts for day, parts in numeric.items() if _is_year_first(parts)}
    typed = [day for day in numeric if day not in iso]
    swappable = [day for day, (_, month, number) in iso.items() if int(month) != int(number)]
    unswappable = all(max(map(int, numeric[day][:2])) > 12 for day in typed)
    if typed and swappable and unswappable and all(int(parts[2]) <= 12 for parts in iso.values()):
        return (
            f"{swappable[0]!r} stands beside {typed[0]!r}, as when a spreadsheet has swapped day and month "
            "wherever it could. Check those against the field sheets, and write every date as 2024-05-31"
        )
    if (
        typed
        and not iso
        and not (is_stated and dayfirst)
        and all(len(numeric[day][0]) == 2 == len(numeric[day][2]) for day in typed)
    ):
        usual, rival = np.ptp([[_midnight(day, dayfirst), _date(*numeric[day])] for day in typed], axis=0)
        if rival < usual or (rival == usual and "-" in typed[0]):
            stating = "If the day comes first, pass dayfirst=True. Otherwise write" if dayfirst else "Write"
            return f"{typed[0]!r} may start with its year. {stating} the years with four digits"
    return ""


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

    dated = [match[1] if match else "" for match in matches]
    alone = np.zeros(len(labels), dtype=bool)
    alone[head_rows[~has_time]] = True
    days = {*dated, *(head for head, is_alone in zip(labels, alone, strict=True) if is_alone)}

    def clock_in(dayfirst: bool) -> np.ndarray:
        midnights = {day: _midnight(day, dayfirst) for day in days}
        with_time, without = (
            np.array([midnights.get(day, np.nan) for day in each]) for each in (dated, labels)
        )
        return np.where(has_time, with_time[head_rows], without[head_rows]) + since_midnight

    clocks = {order: clock_in(order) for order in (True, False)}
    return Stamps(clocks, offset, has_time, missing, describe, sorted(days))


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
    for stamps in columns if len(orders) == 1 else ():
        if cause := doubt(stamps.days, orders[0], dayfirst is not None):
            raise AmbiguousDates(f"In the column of {stamps.describe(0)}, {cause}.")
    return orders if any(stamps.depends_on_order for stamps in columns) else orders[:1]


def order_name(dayfirst: bool) -> str:
    return "day first" if dayfirst else "month first"


def _stamps(texts: Sequence[str]) -> Stamps:
    return read_stamps(pd.Series(texts, dtype="str"), str)


def _readings(texts: Sequence[str], dayfirst: bool | None) -> tuple[dict[bool, np.ndarray], Collection[str]]:
    """The texts as local clock times, in each order under which all of them are dates; and their days."""
    if not texts or not _DAY.match(texts[0].lower()):  # most columns of words end here
        return {}, ()
    stamps = _stamps(texts)
    fitting = {order: clock for order, clock in stamps.clock.items() if not np.isnan(clock).any()}
    return {order: clock for order, clock in fitting.items() if dayfirst in (None, order)}, stamps.days


def parse_dates(texts: Sequence[str], dayfirst: bool | None, what: str) -> list[datetime] | None:
    """The texts as local clock times, or None unless all of them are dates."""
    clocks, days = _readings(texts, dayfirst)
    if not clocks:
        return None
    readings = [clock.astype("int64").astype("M8[s]").tolist() for clock in clocks.values()]
    for text, one, other in zip(texts, readings[0], readings[-1], strict=True):
        if one != other:
            raise AmbiguousDates(
                f"In {what}, {text!r} may be {one.day} {calendar.month_name[one.month]} or {other.day} "
                f"{calendar.month_name[other.month]}. Pass dayfirst=True or dayfirst=False."
            )
    if cause := doubt(days, next(iter(clocks)), dayfirst is not None):
        raise AmbiguousDates(f"In {what}, {cause}.")
    return list(readings[0])


def proven_order(texts: Sequence[str]) -> bool | None:
    """True or False if these are dates only with the day first, or only with the month first."""
    clocks, days = _readings(texts, None)
    return next(iter(clocks)) if len(clocks) == 1 and not doubt(days, next(iter(clocks)), False) else None


def as_dates(text: pd.Series, dayfirst: bool | None, what: str) -> pd.Series | None:
    """A text column as datetimes, or None if it holds anything else."""
    dates = parse_dates(text.dropna().unique().tolist(), dayfirst, what)
    return None if dates is None else cells.convert_distinct(text, lambda _: pd.Series(dates, dtype="M8[us]"))


def are_dates(texts: Sequence[str]) -> np.ndarray:
    """Which texts are dates in one order or the other."""
    if not any(_DAY.match(text.lower()) for text in texts):
        return np.zeros(len(texts), dtype=bool)
    return ~np.isnan(np.fmax(*_stamps(texts).clock.values()))


def times_of_day(texts: Sequence[str]) -> np.ndarray:
    """Such as 05:30 or 5:30 pm, in seconds since midnight. NaN for whatever else."""
    return _stamps([f"1970-01-01 {text}" for text in texts]).clock[True]


def refuse_broken_dates(texts: Sequence[str], what: str) -> None:
    """Labels that are dates, but for a slip, must not be put in alphabetical order."""
    unreadable = [text for text, is_date in zip(texts, are_dates(texts), strict=True) if not is_date]
    if 2 * len(unreadable) <= len(texts) and texts:
        cause = f"{unreadable[0]!r} is not a date" if unreadable else "no one order of day and month fits all"
        raise InputError(f"{what.capitalize()} are dates, but {cause}. Write them as 2024-05-31.")

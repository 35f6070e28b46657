"""The keywords of `read_camera_data`, checked before any file is read."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import UTC, datetime, time, timedelta, timezone, tzinfo
from itertools import pairwise
from numbers import Real
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from occzoo.errors import InputError, listing, suggestion
from occzoo.readers.times import DAY, parse_dates, times_of_day
from occzoo.survey import cells

_UNITS = {"w|weeks?": 7 * DAY, "d|days?": DAY, "h|hours?": 3600, "min|mins|minutes?": 60, "s|seconds?": 1}
_CHOICES = {
    "overlap": ("union", "sum"),
    "dates_as": ("noon", "whole", "midnight"),
    "decimal": (".", ","),
    "effort_from": ("cameras", "records"),
}
_GAP_FOR_COUNTS = "30min"
_LISTS = ("time", "start", "end", "factors")


@dataclass(frozen=True)
class Season:
    """From `start` until just before `end`, in seconds of local clock time."""

    name: str
    start: int
    end: int


@dataclass(frozen=True)
class Options:
    species: Any = None
    event_gap: Any = None
    occasion_start: Any = "site"
    effort_from: str = "cameras"
    downtime: Any = None
    count: str | None = None
    confidence: str | None = None
    min_confidence: float | None = None
    overlap: str = "union"
    dates_as: str = "noon"
    timezone: Any = None
    dayfirst: bool | None = None
    decimal: str | None = None
    encoding: str | None = None
    factors: Sequence[str] = ()
    crs: Any = None
    site: str | None = None
    deployment: str | None = None
    camera: str | None = None
    species_column: str | None = None
    time: Sequence[str] = ()
    start: Sequence[str] = ()
    end: Sequence[str] = ()
    longitude: str | None = None
    latitude: str | None = None
    easting: str | None = None
    northing: str | None = None

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> "Options":
        known = [field.name for field in fields(cls)]
        if unknown := [key for key in keywords if key not in known]:
            raise InputError(
                f"read_camera_data has no keyword {unknown[0]!r}. {suggestion(unknown[0], known)}"
            )
        given = {key: value for key, value in keywords.items() if value is not None}
        if "count" in given:
            # Summed photo by photo, the same animals would count many times.
            given.setdefault("event_gap", _GAP_FOR_COUNTS)
        return cls(**{key: _checked(key, value) for key, value in given.items()})

    @property
    def start_hour(self) -> int | None:
        """Seconds after midnight, if occasions are counted from each site's own first day."""
        text = cells.label(self.occasion_start)
        seconds = 0 if text == "site" else times_of_day([text])[0]
        return None if np.isnan(seconds) else int(seconds)

    @property
    def start_date(self) -> int | None:
        """The local time from which all sites' occasions are counted, if one was given."""
        if self.start_hour is not None or cells.label(self.occasion_start) == "common":
            return None
        what = 'occasion_start= (which takes "site", "common", an hour such as "12:00", or a date)'
        return local_seconds(self.occasion_start, what, self.dayfirst)

    def columns(self, role: str) -> list[str]:
        """The columns that a keyword names."""
        stated = getattr(self, role, None) or []
        return [stated] if isinstance(stated, str) else list(stated)


def _checked(key: str, value: Any) -> Any:
    if key == "event_gap":
        return seconds_in(value, key)
    if key == "timezone":
        return _zone(value)
    if key in ("species", "occasion_start", "crs", "downtime", "encoding"):
        return value
    if key in _CHOICES:
        valid, expected = value in _CHOICES[key], f"one of {listing(_CHOICES[key])}"
    elif key == "dayfirst":
        valid, expected = isinstance(value, bool), "True or False"
    elif key == "min_confidence":
        valid = isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) <= 1
        expected = "a number from 0 to 1"
    elif key in _LISTS:
        value = [value] if isinstance(value, str) else value
        valid = isinstance(value, list | tuple) and all(isinstance(name, str) for name in value)
        valid = valid and (key == "factors" or len(value) in (1, 2))
        expected = "a list of columns" if key == "factors" else "a column, or a date column and a time column"
    else:
        valid, expected = isinstance(value, str), "the name of a column"
    if not valid:
        raise InputError(f"{key}= takes {expected}, not {value!r:.60}.")
    return value


def seconds_in(length: Any, keyword: str) -> int:
    """A length of time. A bare number is days for an occasion; for a gap it could as well be minutes."""
    seconds = length.total_seconds() if isinstance(length, timedelta) else -1.0
    if match := re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) *([a-z]*)", str(length).strip().lower()):
        unit = match[2] or ("d" if keyword == "occasion" else "")
        seconds = next((float(match[1]) * n for words, n in _UNITS.items() if re.fullmatch(words, unit)), -1)
    if not (keyword == "occasion") <= seconds <= 36_600 * DAY:
        raise InputError(f'{keyword}= takes a length such as "7D", "12h" or "30min", not {length!r:.60}.')
    return round(seconds)


def _zone(name: Any) -> tzinfo:
    if isinstance(name, tzinfo):
        return name
    if match := re.fullmatch(r"(?:UTC)?([+-])([01]?[0-9])(?::?([0-5][0-9]))?", str(name)):
        offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
        return timezone(-offset if match[1] == "-" else offset)
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, TypeError, OSError):
        raise InputError(
            f'timezone= takes a name such as "Europe/Brussels" or an offset such as "-05:00", not {name!r:.60}.'
        ) from None


def local_seconds(value: Any, what: str, dayfirst: bool | None, whole_day: bool = False) -> int:
    """A keyword's date on the local clock. With `whole_day`, a date alone stands for that day's end."""
    parsed = parse_dates([cells.label(value)], dayfirst, what)
    if parsed is None:
        raise InputError(f"In {what}, {value!r:.60} is not a date. Write it as 2024-05-31.")
    moment: datetime = parsed[0]
    return int(moment.replace(tzinfo=UTC).timestamp()) + DAY * (whole_day and moment.time() == time())


def read_seasons(given: Any, dayfirst: bool | None) -> list[Season]:
    """The seasons in time order; none if the survey is one season."""
    if given is None or (isinstance(given, str) and given == "single"):
        return []
    if isinstance(given, Mapping):
        ranges = list(given.values())
    elif isinstance(given, list | tuple):
        ranges = list(given) if any(isinstance(pair, list | tuple) for pair in given) else [given]
    else:
        ranges = []
    if not ranges or not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in ranges):
        raise InputError(
            'seasons= takes "single", a list of (first day, last day), or a dict of name to such a pair, '
            f"not {given!r:.80}."
        )
    spans = [
        (local_seconds(first, "seasons=", dayfirst), local_seconds(last, "seasons=", dayfirst, True))
        for first, last in ranges
    ]
    if isinstance(given, Mapping):
        names = [cells.label(name) for name in given]
    else:
        names, spans = [str(number + 1) for number in range(len(spans))], sorted(spans)
    if len(set(names) - {""}) < len(names):
        raise InputError(f"Each season needs a name of its own, but seasons= has {listing(names)}.")
    seasons = [Season(name, *span) for span, name in sorted(zip(spans, names, strict=True))]
    for season in seasons:
        if season.end <= season.start:
            raise InputError(f"The season {season.name!r} ends before it starts. Correct it in seasons=.")
    for one, other in pairwise(seasons):
        if other.start < one.end:
            raise InputError(
                f"The seasons {one.name!r} and {other.name!r} overlap. A season includes its last day, so "
                "start the next one a day later."
            )
    return seasons

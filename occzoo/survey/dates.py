"""Dates as people spell them. Day and month order is settled for a whole column, never cell by cell."""

import calendar
import re
from collections.abc import Sequence
from datetime import datetime

import pandas as pd

from occzoo.errors import InputError
from occzoo.survey.cells import convert_distinct

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:n]: i for i, name in enumerate(_MONTHS.split(), 1) for n in (3, 4, len(name))}
_PART = r"([0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{_PART}[-/., ]+{_PART}[-/., ]+{_PART}"
    r"(?:(?:t|,? +)([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(?:\.[0-9]+)?)? ?(am|pm)?"
    r" ?(?:z|utc|[+-][0-9]{2}:?[0-9]{2})?)?"
)


class AmbiguousDates(InputError):
    """Day-first and month-first both fit, and disagree."""


def _parse(text: str, dayfirst: bool) -> datetime | None:
    match = _DATE.fullmatch(text.lower())
    if not match:
        return None
    first, second, third, hour, minute, seconds, half = match.groups()
    if first.isdigit() and len(first) == 4:
        year, month, day = first, second, third
    elif second.isalpha() or (dayfirst and first.isdigit()):
        day, month, year = first, second, third
    else:
        month, day, year = first, second, third
    if len(year) not in (2, 4):
        return None
    try:
        century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
        hours = int(hour or 0) % 12 + 12 * (half == "pm") if half else int(hour or 0)
        month_number = _MONTH_NUMBERS.get(month) or int(month)
        return datetime(
            century + int(year), month_number, int(day), hours, int(minute or 0), int(seconds or 0)
        )
    except ValueError:
        return None


def parse_dates(texts: Sequence[str], dayfirst: bool | None, what: str) -> list[datetime] | None:
    """The texts as local clock times, or None unless all of them are dates."""
    readings = []
    for order in (True, False) if dayfirst is None else (dayfirst,):
        reading = []
        for text in texts:
            if (moment := _parse(text, order)) is None:
                break
            reading.append(moment)
        else:
            readings.append(reading)
    if not texts or not readings:
        return None
    for text, one, other in zip(texts, readings[0], readings[-1], strict=True):
        if one != other:
            raise AmbiguousDates(
                f"In {what}, {text!r} may be {one.day} {calendar.month_name[one.month]} or {other.day} "
                f"{calendar.month_name[other.month]}. Pass dayfirst=True or dayfirst=False."
            )
    return readings[0]


def proven_order(texts: Sequence[str]) -> bool | None:
    """True or False if these are dates only with the day first, or only with the month first."""
    fitting = [order for order in (True, False) if all(_parse(text, order) for text in texts)]
    return fitting[0] if len(fitting) == 1 else None


def as_dates(text: pd.Series, dayfirst: bool | None, what: str) -> pd.Series | None:
    """A text column as datetimes, or None if it holds anything else."""
    dates = parse_dates(text.dropna().unique().tolist(), dayfirst, what)
    return None if dates is None else convert_distinct(text, lambda _: pd.Series(dates, dtype="M8[us]"))


def refuse_broken_dates(texts: Sequence[str], what: str) -> None:
    """Labels that are dates, but for a slip, must not be put in alphabetical order."""
    unreadable = [text for text in texts if not (_parse(text, True) or _parse(text, False))]
    if 2 * len(unreadable) <= len(texts) and texts:
        cause = f"{unreadable[0]!r} is not a date" if unreadable else "no one order of day and month fits all"
        raise InputError(f"{what.capitalize()} are dates, but {cause}. Write them as 2024-05-31.")

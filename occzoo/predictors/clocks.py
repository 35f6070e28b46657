"""Dates and times of day in formulas, and text that only looks like categories."""

import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from occzoo.errors import InputError
from occzoo.readers.times import DAY, are_dates, parse_dates, times_of_day

_MEASURED = re.compile(
    r"[<>~]?\s*[-+]?[0-9]+(?:[.,][0-9]+)?\s*([^\W\d_]{1,7}[23\u00b2\u00b3]?(?:/[a-z]{1,3})?|%|\u00b0[CF]?)"
)
_SERIAL_DAYS = (10_000, 80_000)  # 1927 to 2119, as a spreadsheet counts them


def moments(values: Any, call: str, clock_alone: bool = False) -> pd.DatetimeIndex:
    """From dates, their text or a spreadsheet's serial numbers. `clock_alone` allows times with no date."""
    if isinstance(values, pd.DatetimeIndex):
        return values
    if isinstance(values, pd.Categorical):
        used = values.remove_unused_categories()
        return _from_text(list(used.categories), call, clock_alone)[used.codes]
    days = np.atleast_1d(np.asarray(values)) if np.asarray(values).dtype.kind == "f" else np.full(1, np.nan)
    if (odd := ~((days > _SERIAL_DAYS[0]) & (days < _SERIAL_DAYS[1]))).any():
        raise InputError(
            f"{call!r} needs dates{' or times of day' * clock_alone}, but is given the number {days[odd][0]:g}. "
            + (
                "Write clock times with a colon, as 05:30; hours such as 5.5 need no function."
                if clock_alone
                else "If it is a day of the year already, use it as it is."
            )
        )
    return pd.to_datetime(days, unit="D", origin="1899-12-30").round("s")


def _from_text(texts: list[str], call: str, clock_alone: bool) -> pd.DatetimeIndex:
    # A spreadsheet's times, and pandas' durations, come as "0 days 05:30:00".
    seconds = times_of_day([text.removeprefix("0 days ") for text in texts]) if clock_alone else np.nan
    if np.all(np.asarray(seconds) < DAY):
        return pd.to_datetime(seconds, unit="s")
    if all(re.fullmatch("(19|20)[0-9]{6}", text) for text in texts):
        texts = [f"{text[:4]}-{text[4:6]}-{text[6:]}" for text in texts]
    # The hour is the same whichever comes first, day or month.
    for order in (True, False) if clock_alone else (None,):
        if dates := parse_dates(texts, order, repr(call)):
            return pd.DatetimeIndex(dates)
    is_date, is_time = are_dates(texts), ~np.isnan(np.broadcast_to(seconds, len(texts)))
    fitting = is_time if is_time.sum() > is_date.sum() else is_date
    cause = (
        "no one order of day and month fits them all"
        if fitting.all()
        else f"{texts[fitting.argmin()]!r} is not one"
    )
    raise InputError(
        f"{call!r} needs dates such as 2024-05-31 14:00{', or times such as 05:30' * clock_alone}, "
        f"but {cause}. Correct it."
    )


def refuse_disguised(name: str, values: pd.Series) -> None:
    """As a factor, a column of dates, times or measurements would get a coefficient for each value."""
    counts = values.value_counts()
    texts, weights = counts.index.tolist(), counts.to_numpy() / max(counts.sum(), 1)
    units = Counter[str]()
    for text, weight in zip(texts, weights, strict=True):
        units[match[1].casefold() if (match := _MEASURED.fullmatch(text)) else ""] += weight
    unit = max(filter(None, units), key=units.__getitem__, default="")
    if weights @ are_dates(texts) > 0.5:
        kind, remedy = "dates that are spoiled or ambiguous", f"Use yday({name}), which names the fault"
    elif weights @ ~np.isnan(times_of_day(texts)) > 0.5:
        kind, remedy = "times of day", f"Use hour({name})"
    elif unit and units[unit] > 0.5 and len(texts) > 2:
        kind, remedy = "numbers with a unit", "Write the numbers alone"
    else:
        return
    raise InputError(
        f"{name!r} holds {kind}, such as {texts[0]!r}. {remedy}; or, for a level each, factor({name})."
    )

"""The order of seasons and of visits in time."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing
from occzoo.readers.times import as_dates, parse_dates, refuse_broken_dates
from occzoo.survey import cells
from occzoo.survey.ordering import as_ranges, in_use, refuse_twins, whole_numbers, with_gaps

_GROUPED_YEAR = re.compile(r"^(1(?=.9)|2(?=.0))[,. \u202f]([0-9]{3})$")
_YEAR_MONTH = re.compile(r"[0-9]{4}-(?:0[1-9]|1[0-2])")


def _states_an_order(values: pd.Series) -> bool:
    """astype("category") sorts its levels as text, which says nothing about time."""
    if not isinstance(values.dtype, pd.CategoricalDtype):
        return False
    return bool(values.cat.ordered) or not values.cat.categories.is_monotonic_increasing


def spell_seasons(
    labels: Sequence[Any], dayfirst: bool | None = None, what: str = "the seasons"
) -> list[str]:
    """One spelling for each season, so that 01 meets 1 and 31/5/2024 meets 2024-05-31."""
    texts = [_GROUPED_YEAR.sub(r"\1\2", cells.label(value)) for value in labels]
    parsed = whole_numbers(texts) or parse_dates(texts, dayfirst, what)
    return [cells.label(value) for value in parsed] if parsed else texts


def respell_seasons(values: pd.Series, dayfirst: bool | None) -> pd.Series:
    return cells.convert_distinct(
        values, lambda found: pd.Series(spell_seasons(found, dayfirst), dtype="str")
    )


def order_seasons(
    values: pd.Series, stated: Sequence[Any] | None, dayfirst: bool | None
) -> tuple[tuple[str, ...], bool]:
    """The seasons, unsurveyed ones included, and whether their order is known to be that of time."""
    labels = list(dict.fromkeys(spell_seasons(in_use(values), dayfirst)))
    if stated is not None:
        order = spell_seasons(stated, dayfirst)
        if left_out := [season for season in labels if season not in order]:
            raise InputError(f"season_order= lacks {listing(left_out)}. List every season, in time order.")
        return tuple(dict.fromkeys(order)), True
    refuse_twins(labels, "seasons")
    numbers = whole_numbers(labels)
    if isinstance(values.dtype, pd.CategoricalDtype):
        levels = list(dict.fromkeys(spell_seasons(values.cat.categories.tolist(), dayfirst)))
        if (
            _states_an_order(values)
            and not (numbers and numbers == sorted(numbers))
            and set(labels) <= set(levels)
        ):
            return tuple(levels[levels.index(labels[0]) : levels.index(labels[-1]) + 1]), True
    if numbers:
        return with_gaps(sorted(numbers)), True
    if all(map(_YEAR_MONTH.fullmatch, labels)) or parse_dates(labels, dayfirst, "the seasons"):
        return tuple(sorted(labels)), True
    decimals = cells.as_numbers(pd.Series(labels, dtype="str"))
    if decimals.notna().all() and decimals.is_unique:
        return tuple(labels[i] for i in np.argsort(decimals)), True
    if (row := cells.spoiled_number(values.astype("str"))) is not None:
        raise InputError(
            f"The seasons are numbers, except {values.iloc[row]!r}. Correct it, or pass season_order=."
        )
    return tuple(labels), len(labels) == 1


def seasons_as_listed(ids: pd.DataFrame, dayfirst: bool | None) -> list[str]:
    """The seasons as they first appear, provided that no site lists them in another order."""
    listed = ids[["site"]].assign(season=respell_seasons(ids["season"], dayfirst)).drop_duplicates()
    codes, order = pd.factorize(listed["season"])
    refuse_twins(order, "seasons")
    steps = pd.Series(codes).groupby(listed["site"].to_numpy()).diff().to_numpy()
    if (steps < 0).any():
        row = int((steps < 0).argmax())
        raise InputError(
            f"The file has no one order of seasons: site {listed['site'].iloc[row]!r} lists "
            f"{order[codes[row] - int(steps[row])]!r} before {order[codes[row]]!r}, unlike the rows above. "
            "List the seasons with season_order=[...]."
        )
    return order.tolist()


def refuse_seasons_out_of_time(ids: pd.DataFrame, dates: pd.Series, seasons: Sequence[str]) -> None:
    starts = dates.groupby(ids["season"]).min()[list(seasons)]
    if not starts.is_monotonic_increasing:
        raise InputError(
            "The seasons do not appear in the order of their dates, which is "
            f"{listing(starts.sort_values().index, 40)}. List them with season_order=[...]."
        )


def number_visits(
    ids: pd.DataFrame, wide: bool, dayfirst: bool | None
) -> tuple[np.ndarray, pd.Series | None]:
    """Each record's visit number, and its label where that says more than the number."""
    if "visit" not in ids:
        return np.ones(len(ids), dtype="int64"), None
    values = ids["visit"]
    if wide:
        numbers = pd.Series(pd.factorize(values, sort=True)[0] + 1)
        if "season" in ids:  # whose columns may run on from the season before
            numbers = numbers.groupby(ids["season"], observed=True).rank(method="dense")
        return numbers.to_numpy("int64"), values if values.dtype.kind == "M" else None

    labels = in_use(values)
    text = values.astype("str")
    codes = pd.Index(labels).get_indexer(text)
    if (numbers := whole_numbers(labels)) is not None:
        return np.array(numbers)[codes], None
    if ranges := as_ranges(labels):
        return np.argsort(np.argsort([low for low, _ in ranges]))[codes] + 1, text
    if (dates := as_dates(text, dayfirst, "the visits")) is not None:
        # Sites are visited on different days, so each counts its own visits.
        groups = [ids[role] for role in ("site", "season", "unit") if role in ids]
        return dates.groupby(groups, observed=True).rank(method="dense").to_numpy("int64"), dates
    if _states_an_order(values):
        return codes + 1, values
    refuse_broken_dates(labels, "the visits")
    refuse_twins(labels, "visits")
    if (decimals := cells.as_numbers(text)).notna().all():
        return pd.factorize(decimals, sort=True)[0] + 1, decimals
    if (row := cells.spoiled_number(text)) is not None:
        raise InputError(
            f"The visits are numbers, except {text.iloc[row]!r} (site {ids['site'].iloc[row]!r}). Fix it."
        )
    only_counts = len({re.sub("[0-9]+$", "", label) for label in labels}) == 1
    order = pd.Index(sorted(labels, key=cells.natural_key))
    return order.get_indexer(text) + 1, None if only_counts else text

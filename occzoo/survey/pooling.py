"""Coarser responses: visits pooled into longer occasions, and counts reduced to detections."""

import re
from dataclasses import replace
from datetime import timedelta
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing, suggestion
from occzoo.survey import cells
from occzoo.survey.covariates import column_at, refuse_uncounted
from occzoo.survey.effort import usual
from occzoo.survey.names import UNCOUNTED, describe, set_aside
from occzoo.survey.plan import Plan, arrange, pairs

# Months and years have no one length, and pandas reads "1m" as a minute.
_DURATION = re.compile(r"([0-9]{1,5}(?:\.[0-9]+)?) ?(?:(w)(?:eeks?)?|(d)(?:ays?)?|(h)(?:ours?)?)")
_HOURS = {"w": 168, "d": 24, "h": 1}


def to_detections(plan: Plan, y: np.ndarray) -> tuple[Plan, np.ndarray]:
    for name, meaning in [("trials", "detections out of several visits"), ("limit", "a time to detection")]:
        if name in plan.covariate_names:
            raise InputError(f"With {name!r} in the survey, y is {meaning}, and 0 or 1 would be misread.")
    if (y < 0).any() or "score_threshold" in plan.covariate_names:
        raise InputError(
            "y holds scores, not counts. For detections, read the survey again with a threshold of your choice."
        )
    plan = _without_counts(plan)
    if not (y > 0)[y != 1].any():
        return plan, y
    return replace(plan, notes=(*plan.notes, "Every value above 0 became 1.")), np.sign(y)


def _without_counts(plan: Plan) -> Plan:
    tables = {home: table.drop(columns=UNCOUNTED, errors="ignore") for home, table in plan.tables.items()}
    return plan.with_tables(**tables)


def pool(
    plan: Plan, y: np.ndarray, length: Any, combine: str | None, date: str | None, start: str
) -> tuple[Plan, np.ndarray]:
    has_trials = "trials" in plan.covariate_names
    if combine or has_trials:
        refuse_uncounted(plan, y, f"Pooling with {combine or 'sum'!r}")
    plan, combine = _without_counts(plan), _rule(plan, y, combine, has_trials)
    if start not in ("site", "season"):
        raise InputError(f'start= is "site" or "season", not {start!r}.')
    if isinstance(length, Integral) and not isinstance(length, bool) and 0 < int(length) < 10**9:
        if date is not None or start != "site":
            raise InputError('date= and start= go with a duration, such as pool("7D").')
        visits = plan.keys[:, 3]
        numbers, n_full = (visits - min(visits.min(), 1)) // int(length) + 1, int(length)
        span = f"{length} visits"
    else:
        numbers, n_full = _by_date(plan, _duration(length), date, start)
        span = f"{length}, from each {start}'s first date"

    keys, groups = np.unique(np.column_stack([plan.keys[:, :3], numbers]), axis=0, return_inverse=True)
    n_species = len(plan.species)
    padded = np.full((len(plan.keys), n_species), np.nan)
    padded[: plan.n_visits] = y
    recorded = ~np.isnan(padded)
    by_occasion = pd.DataFrame(padded).groupby(groups)
    pooled = (by_occasion.sum(min_count=1) if combine == "sum" else by_occasion.max()).to_numpy()

    # Each species has the effort of the visits on which it was itself recorded.
    amounts = {"trials": _amounts(plan, "trials")} if has_trials else {}
    if plan.full_effort is not None:
        amounts["effort"] = _amounts(plan, "effort")
    elif not has_trials:
        amounts["effort"] = np.ones(y.shape)
        plain = {"effort": set_aside("effort")}
        plan = plan.with_tables(**{home: table.rename(columns=plain) for home, table in plan.tables.items()})
    plan = plan.with_tables(
        **{home: table.drop(columns=list(amounts), errors="ignore") for home, table in plan.tables.items()}
    )
    places = plan.rows_at("unit", plan.keys)

    def by_record(rows: np.ndarray) -> np.ndarray:
        return pairs(rows, np.arange(n_species), n_species)

    by_visit, lost = _summarise(plan.tables["visit"], groups, places, recorded.any(axis=1))
    records, lost_too = _summarise(
        plan.tables["record"], by_record(groups), by_record(places), recorded.ravel()
    )
    for name, values in amounts.items():
        totals = np.zeros(pooled.shape)
        np.add.at(totals, groups[: plan.n_visits], np.where(np.isnan(y), 0, values))
        records[name] = np.where(np.isnan(pooled), np.nan, totals).ravel()

    full = n_full * (plan.full_effort or 1.0) if "effort" in amounts else None
    rule = "y is their sum" if combine == "sum" else "y is their largest value"
    is_counted = full and plan.full_effort is None
    effort = "effort counts the visits" if is_counted else f"{' and '.join(amounts)} summed"
    notes = [f"Visits pooled into occasions of {span}: {rule}; {effort}."]
    if lost := [*lost, *lost_too]:
        notes.append(f"Not kept, since they are categories that change within an occasion: {listing(lost)}.")
    plan = replace(
        plan.with_tables(visit=by_visit, record=records),
        keys=keys,
        full_effort=full,
        notes=(*plan.notes, *notes),
    )
    return arrange(plan, pooled)


def _rule(plan: Plan, y: np.ndarray, combine: str | None, has_trials: bool) -> str:
    if "limit" in plan.covariate_names:
        raise InputError("With 'limit' in the survey, y is a time to detection, which cannot be pooled.")
    if combine not in (None, "sum", "max"):
        raise InputError(f'combine= is "sum" or "max", not {combine!r}.')
    if has_trials:
        if combine == "max":
            raise InputError("Detections out of trials can only add up. Leave combine= out.")
        return "sum"
    if combine is None and (y > 0)[y != 1].any():
        raise InputError(
            f'y holds {y[(y > 0) & (y != 1)].max():g}, not only 0 and 1. Pass combine="sum" for counts that '
            'add up or combine="max" for states and indices, or call to_detections() first.'
        )
    return combine or "max"


def _amounts(plan: Plan, name: str) -> np.ndarray:
    """Surveyed visits by species."""
    columns = [column_at(plan, "visit", name, species) for species in plan.species]
    if any(values.dtype.kind not in "biuf" or (values < 0).any() for values in columns):
        raise InputError(
            f"{name!r} must be a number that is 0 or more. If it means something else, rename it."
        )
    return np.column_stack([values.to_numpy("float64", na_value=np.nan) for values in columns])


def _duration(length: Any) -> pd.Timedelta:
    duration = pd.Timedelta(0)
    if isinstance(length, timedelta | np.timedelta64):
        duration = pd.Timedelta(length)
    elif isinstance(length, str) and (match := _DURATION.fullmatch(length.strip().lower())):
        duration = pd.Timedelta(hours=float(match[1]) * _HOURS[match[2] or match[3] or match[4]])
    if not duration > pd.Timedelta(0):
        raise InputError(
            f'pool takes a number of visits, or hours, days or weeks as in "7D", not {length!r:.60}.'
        )
    return duration


def date_column(plan: Plan, name: str | None = None) -> str:
    """The covariate that dates the visits."""
    table = plan.tables["visit"]
    dated = [column for column in table if table[column].dtype.kind == "M"]
    called_date = [column for column in dated if column.casefold() == "date"]
    if name in dated or (name is None and len(called_date or dated) == 1):
        return str(name or (called_date or dated)[0])
    if not dated:
        raise InputError(
            "The visits have no dates, so go by their numbers. If they should have, read the survey with "
            "visit= naming the date column, and dayfirst= if its dates can be read in two ways."
        )
    raise InputError(f"Which column dates the visits? Name it with date=. {suggestion(name or '', dated)}")


def _by_date(plan: Plan, duration: pd.Timedelta, name: str | None, start: str) -> tuple[np.ndarray, int]:
    """Each visit's occasion, and the number of visits in a full one."""
    name = date_column(plan, name)
    dates = plan.tables["visit"][name]
    if (undated := dates.isna().to_numpy()[: plan.n_visits]).any():
        place = describe(plan.ids(plan.keys), int(undated.argmax()))
        raise InputError(f"{name!r} is missing at {place}. Fill it in, or use survey.drop_missing({name!r}).")
    if duration % pd.Timedelta(days=1) == pd.Timedelta(0):
        # The hour of a visit must not decide its week.
        dates = dates.dt.normalize()
    origins = dates.groupby(plan.keys[:, 1] if start == "season" else plan.rows_at("season", plan.keys))
    numbers = ((dates - origins.transform("min")) // duration).fillna(0).to_numpy("int64") + 1

    places = plan.rows_at("unit", plan.keys)
    visits = pd.DataFrame({"place": places, "date": dates, "occasion": numbers}).dropna().sort_values("date")
    n_full = int(usual(visits.groupby(["place", "occasion"]).size().to_numpy()))
    gaps = visits.groupby("place")["date"].diff().dropna()
    # On a regular schedule a full occasion is known even if no site completed one.
    if len(gaps) and gaps.min() == gaps.median() > pd.Timedelta(0):
        if gaps.min() > duration:
            raise InputError(f"The visits are {gaps.min()} apart, so {duration} would pool none of them.")
        n_full = max(n_full, duration // gaps.min())
    return numbers, n_full


def _summarise(
    table: pd.DataFrame, groups: np.ndarray, places: np.ndarray, counted: np.ndarray
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each group, and the names of the columns that have no one value to give it."""
    size = int(groups.max()) + 1
    columns, lost = {}, []
    for name, values in table.items():
        codes = pd.factorize(values)[0]
        if values.dtype.kind == "M":
            columns[name] = values.groupby(groups).min()
            continue
        # What describes the place holds wherever it is written, on unsurveyed rows too.
        if not len(cells.first_in_group(codes, places, int(places.max()) + 1)[1]):
            columns[name] = cells.take(values, cells.first_in_group(codes, groups, size)[0])
            continue
        first, clashes = cells.first_in_group(np.where(counted, codes, -1), groups, size)
        first[groups[counted & (codes < 0)]] = -1
        if not len(clashes):
            columns[name] = cells.take(values, first)
        elif values.dtype.kind in "iufm":
            columns[name] = values.where(counted).groupby(groups).mean().where(first >= 0)
        else:
            lost.append(name)
    return pd.DataFrame(columns, index=pd.RangeIndex(size)), lost

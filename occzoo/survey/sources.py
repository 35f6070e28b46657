"""A survey of several sources, one source at a time."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing, suggestion
from occzoo.survey import cells
from occzoo.survey.covariates import constant_at
from occzoo.survey.names import MEASURES, SOURCE, UNCOUNTED
from occzoo.survey.plan import Plan, arrange, pairs

_OF_RECORDS = (*MEASURES, UNCOUNTED, "score_threshold")


def rows_of(plan: Plan, source: str) -> np.ndarray:
    """Which of the plan's keys are the source's."""
    if not isinstance(source, str) or source not in plan.sources:
        known = suggestion(str(source), plan.sources) if plan.sources else "It was not combined by source."
        raise InputError(f"The survey has no source {source!r}. {known}")
    return (plan.tables["visit"][SOURCE] == source).to_numpy()


def own_columns(plan: Plan, rows: np.ndarray, source: str) -> Plan:
    """Without the columns that have no value in these rows, except as the sites' covariates that they may be.

    A name that sources use for different types of value is stored as in "points.day", and is given back here.
    """
    tables = dict(plan.tables)
    for home, own in {"visit": rows, "record": rows.repeat(len(plan.species))}.items():
        filled = tables[home][own].notna().any()
        for name in filled.index[~filled] if home == "visit" else ():
            if (
                name not in _OF_RECORDS
                and "." not in name
                and (by_site := constant_at(plan, "site", name)) is not None
            ):
                tables["site"] = tables["site"].assign(**{name: by_site})
        tables[home] = tables[home].loc[:, filled]
    plain = {
        name: name.removeprefix(f"{source}.")
        for name in plan.covariate_names
        if name.startswith(f"{source}.")
    }
    return plan.with_tables(
        **{
            home: table.drop(columns=list(plain.values()), errors="ignore").rename(columns=plain)
            for home, table in tables.items()
        }
    )


def only(plan: Plan, y: np.ndarray, wanted: Any) -> tuple[Plan, np.ndarray]:
    """The visits and columns of some sources. Those of one name, not in a list, make a plain survey."""
    names = list(map(cells.label, wanted if pd.api.types.is_list_like(wanted) else [wanted]))
    own = np.any([np.zeros(len(plan.keys), bool), *(rows_of(plan, name) for name in names)], axis=0)
    rows, n_species = np.flatnonzero(own), len(plan.species)
    if pd.api.types.is_list_like(wanted):
        plan = replace(plan, sources={name: effort for name, effort in plan.sources.items() if name in names})
    else:
        (name,) = names
        notes = tuple(note.removeprefix(f"{name}: ") for note in plan.notes if note.startswith(f"{name}: "))
        plan = replace(own_columns(plan, own, name), sources={}, full_effort=plan.sources[name], notes=notes)
        plan = plan.with_tables(visit=plan.tables["visit"].drop(columns=SOURCE))
    kept = {"visit": rows, "record": pairs(rows, np.arange(n_species), n_species)}
    tables = {home: cells.keep_rows(plan.tables[home], at) for home, at in kept.items()}
    padded = np.full((len(rows), n_species), np.nan)
    padded[: (rows < plan.n_visits).sum()] = y[rows[rows < plan.n_visits]]
    return arrange(replace(plan.with_tables(**tables), keys=plan.keys[rows]), padded)


def covered(plan: Plan, y: np.ndarray) -> dict[str, Any]:
    """As `select` takes them: the species, seasons and sites that have records."""
    sites, seasons, _ = plan.indices
    return {
        "species": ~np.isnan(y).all(axis=0),
        "seasons": np.isin(np.arange(len(plan.seasons)), seasons) if plan.seasons else None,
        "sites": np.isin(np.arange(len(plan.sites)), sites),
    }


def seen_by(plan: Plan, y: np.ndarray, source: str) -> tuple[Plan, np.ndarray]:
    """All the visits, with the source's records, columns and full effort, and no record of the others'."""
    own = rows_of(plan, source)
    alone, tables = own_columns(plan, own, source), {}
    for home, rows in {"visit": own, "record": own.repeat(len(plan.species))}.items():
        table = alone.tables[home]
        tables[home] = table.assign(**{name: table[name].where(rows) for name in MEASURES if name in table})
    return replace(alone.with_tables(**tables), full_effort=plan.sources[source]), np.where(
        own[: len(y), None], y, np.nan
    )


def stored_names(plan: Plan, column: str) -> list[str]:
    """Under which the sources' column of this name is kept."""
    names = [column, *(f"{source}.{column}" for source in plan.sources)]
    return [name for name in names if name in plan.covariate_names] or [column]


def having(plan: Plan, column: str) -> np.ndarray:
    """Which surveyed visits belong to a source that has this column at all."""
    home = next((home for home in ("visit", "record") if column in plan.tables[home]), None)
    if not plan.sources or home is None:
        return np.ones(plan.n_visits, dtype=bool)
    filled = plan.tables[home][column].notna().to_numpy().reshape(len(plan.keys), -1).any(axis=1)
    owners = plan.tables["visit"][SOURCE]
    return owners.isin(owners[filled]).to_numpy()[: plan.n_visits]


def require_single(plan: Plan, what: str) -> None:
    if plan.sources:
        raise InputError(
            f"{what} is for one source at a time, and this survey has {listing(plan.sources)}. Do it before combining "
            "them, or on survey.select(source=)."
        )

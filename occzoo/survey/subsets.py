"""Smaller surveys: by choice, or by leaving out what lacks a covariate."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing, suggestion
from occzoo.survey import cells
from occzoo.survey.covariates import column_at, constant_at, is_by_species, lacking
from occzoo.survey.names import MEASURES
from occzoo.survey.ordering import whole_numbers
from occzoo.survey.plan import Plan, subset
from occzoo.survey.sources import having, rows_of, stored_names


def select(plan: Plan, y: np.ndarray, species: Any, seasons: Any, sites: Any) -> tuple[Plan, np.ndarray]:
    if isinstance(sites, pd.Series) and sites.dtype.kind == "b" and sites.index.inferred_type == "string":
        sites = sites.index[sites.fillna(False)]
    chosen = _positions(seasons, plan.seasons, "season")
    # Seasons between the chosen ones stay as unsurveyed steps, or years apart would pass for neighbours.
    steps = np.arange(chosen[0], chosen[-1] + 1) if plan.seasons_ordered else chosen
    y = np.where(np.isin(plan.indices[1], chosen)[:, None], y, np.nan)
    kept_sites, kept_species = (
        _positions(sites, plan.sites, "site"),
        _positions(species, plan.species, "species"),
    )
    plan, y = subset(plan, y, kept_sites, steps, kept_species)
    if not plan.n_visits:
        raise InputError("That selection holds no surveyed visit. Choose more sites, seasons or species.")
    left = {
        name: effort for name, effort in plan.sources.items() if rows_of(plan, name)[: plan.n_visits].any()
    }
    return replace(plan, seasons_ordered=plan.seasons_ordered or len(steps) == 1, sources=left), y


def _positions(wanted: Any, labels: tuple[str, ...], what: str) -> np.ndarray:
    if wanted is None:
        return np.arange(max(len(labels), 1))
    if not labels:
        raise InputError(f"The survey has no {what}s to select from.")
    items = list(wanted) if pd.api.types.is_list_like(wanted) else [wanted]
    if not items:
        raise InputError(f"Select at least one {what}.")
    if len(items) == len(labels) and all(isinstance(item, bool | np.bool_) for item in items) and any(items):
        return np.flatnonzero(items)
    names = [cells.label(item) for item in items]
    if what == "season" and not set(names) <= set(labels):
        names = list(map(str, whole_numbers(names) or names))
    positions = pd.Index(labels).get_indexer(names)
    if (positions < 0).any():
        unknown = names[positions.argmin()]
        raise InputError(f"The survey has no {what} {unknown!r}. {suggestion(unknown, labels)}")
    return np.unique(positions)


def drop_missing(plan: Plan, y: np.ndarray, columns: Sequence[str]) -> tuple[Plan, np.ndarray, str]:
    """Also returns a sentence on what was left out, empty if nothing was."""
    if not columns:
        raise InputError('Name the covariates that must be present, as in drop_missing("date").')
    kept = y.copy()
    removed = np.zeros(len(plan.sites), dtype=bool)
    for name in (stored for column in columns for stored in stored_names(plan, column)):
        if is_by_species(plan, name):
            for position, species in enumerate(plan.species):
                kept[lacking(column_at(plan, "visit", name, species)) & having(plan, name), position] = np.nan
            continue
        kept[lacking(column_at(plan, "visit", name)) & having(plan, name)] = np.nan
        if (
            name not in MEASURES
            and having(plan, name).all()
            and (by_site := constant_at(plan, "site", name)) is not None
        ):
            removed |= lacking(by_site)
    if np.isnan(kept).all():
        raise InputError(f"No surveyed visit has all of {listing(columns)}, so nothing would be left.")

    lost = np.isnan(kept) & ~np.isnan(y)
    whole = lost.any(axis=1) & np.isnan(kept).all(axis=1)
    parts = [f"{whole.sum()} of {len(y)} visits"] if whole.any() else []
    if partial := int(lost[~whole].sum()):
        parts.append(f"{partial} record{'s' * (partial > 1)} of single species")
    if removed.any():
        names = listing(np.array(plan.sites)[removed], 20)
        parts.append(f"{removed.sum()} of {len(removed)} sites ({names})")
    if not parts:
        return plan, y, ""
    message = f"Left out for lack of {listing(columns)}: {' and '.join(parts)}."
    plan, kept = subset(plan, kept, np.flatnonzero(~removed), np.arange(plan.shape[1]), np.arange(y.shape[1]))
    return replace(plan, notes=(*plan.notes, message)), kept, message

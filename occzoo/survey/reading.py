"""`read_survey`: from the user's tables to a Survey."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing, suggestion
from occzoo.survey import cells
from occzoo.survey.assembly import assemble, refuse_duplicates
from occzoo.survey.joining import Side, join_effort, read_side
from occzoo.survey.layouts import Records, read_records, set_aside, stack
from occzoo.survey.ordering import number_visits, order_seasons, respell_seasons
from occzoo.survey.roles import MEASURES, Roles, read_amounts
from occzoo.survey.survey import Survey
from occzoo.survey.tables import Source, Table


def read_survey(
    detections: Source | Mapping[str, Source],
    sites: Source | None = None,
    seasons: Source | None = None,
    **roles: Any,
) -> Survey:
    """Read detections, wide or long, and join their covariates by id.

    Each table is a path or a DataFrame; `detections` may be a dict of species to table. `sites` has a
    row a site, and `seasons` a row for each site and season (or unit), or for each season.

    Keywords:
        site, species, season, visit, y: columns, if not called that. `species` may list the columns or
            blocks that are species; `y` may be a block's stem, or list the visits' columns.
        unit: the column of sub-units within sites.
        effort, trials, limit: columns or blocks. `effort` may be a table, site by visit.
        traits: a table with a row a species.
        season_order: the seasons in time order.
        full_effort: the effort of a full occasion; by default the largest effort.
        factors: columns to read as categories, though they look like numbers.
        decimal, dayfirst: settle 1,234 and 01/02/2024 where the table itself does not.
    """
    stated = Roles.from_keywords(roles)
    records = _read_detections(detections, stated)
    ids = records.ids.copy(deep=False)
    season_labels: tuple[str, ...] = ()
    ordered = True
    if "season" in ids:
        season_labels, ordered = order_seasons(ids["season"], stated.season_order, stated.dayfirst)
        ids["season"] = respell_seasons(ids["season"], stated.dayfirst)
    elif stated.season_order is not None:
        raise InputError(
            "season_order= is given, but the detections have no seasons. Name them with season=."
        )
    numbers, labels = number_visits(ids, records.wide, stated.dayfirst)
    refuse_duplicates(ids.assign(visit=numbers), ids, records.wide)

    records = replace(records, ids=ids, covariates=_with_visit_labels(records, numbers, labels, stated))
    sides = _read_sides(records, stated, sites, seasons)
    records = _with_outside_measures(records, numbers, stated, sides)
    _refuse_unknown_factors(stated, [records.covariates, *(side.values for side in sides.values())])
    records = replace(records, ids=ids.assign(visit=numbers))
    return Survey(*assemble(records, season_labels, ordered, sides, stated.full_effort))


def _read_detections(detections: Source | Mapping[str, Source], roles: Roles) -> Records:
    if not isinstance(detections, Mapping):
        return read_records(roles.load(detections, "the detections table"), roles)
    if not detections or (roles.species is not None and not isinstance(roles.species, str)):
        raise InputError("A dict of detections needs a table for each species, and no species=[...].")
    parts = []
    for key, source in detections.items():
        species = cells.label(key)
        records = read_records(roles.load(source, f"the table of {species!r}"), roles)
        if not species or ("species" in records.ids and records.ids["species"].nunique() > 1):
            raise InputError(
                f"Each key of the detections names the one species of its table; {key!r} does not."
            )
        parts.append(records.naming(species))
    return stack(parts)


def _with_visit_labels(
    records: Records, numbers: np.ndarray, labels: pd.Series | None, roles: Roles
) -> pd.DataFrame:
    """Visit labels stay on as a covariate: under their column's name, if that is not just "visit"."""
    if roles.visit is not None and roles.visit.casefold() != "visit":
        own = labels if labels is not None else records.ids["visit"]
        is_number = labels is None and cells.decimal_marks(own.unique().tolist())
        return records.covariates.assign(**{roles.visit: numbers if is_number else own})
    if labels is None:
        return records.covariates
    name = "date" if labels.dtype.kind == "M" and "date" not in records.covariates else "visit_label"
    return records.covariates.rename(columns={name: set_aside(name)}).assign(**{name: labels})


def _read_sides(
    records: Records, roles: Roles, sites: Source | None, seasons: Source | None
) -> dict[str, Side]:
    sides = {}
    if sites is not None:
        sides["site"] = read_side(roles.load(sites, "the sites table"), roles, ["site"], required="site")
    if seasons is not None:
        if pd.api.types.is_list_like(seasons) and not isinstance(seasons, pd.DataFrame):
            raise InputError("seasons= is a table of covariates. To put seasons in order, use season_order=.")
        keys = [role for role in ("season", "unit") if role in records.ids]
        if not keys:
            raise InputError("seasons= is given, but the detections have no seasons. Name them with season=.")
        side = read_side(roles.load(seasons, "the seasons table"), roles, ["site", *keys])
        if not set(keys) & set(side.ids):
            raise InputError(
                f"The column {roles.name_of(keys[0])!r} of the detections is not in {side.name}."
            )
        sides["unit" if "unit" in side.ids else "season"] = side
    if roles.traits is not None:
        if "species" not in records.ids:
            raise InputError("traits= is given, but the detections name no species. Name them with species=.")
        table = roles.load(roles.traits, "the traits table")
        sides["trait"] = read_side(table, roles, ["species"], required="species")
    return sides


def _with_outside_measures(
    records: Records, numbers: np.ndarray, roles: Roles, sides: dict[str, Side]
) -> Records:
    """Fetch effort, trials and limit from the side table or the file that their keyword names."""
    for role in MEASURES:
        source = getattr(roles, role)
        if source is None or source is False or role in records.measures:
            continue
        for home, side in sides.items():
            table = Table(side.values.set_axis(side.values.index + 1), side.name, "row")
            if isinstance(source, str) and (column := table.find(source)):
                amounts = read_amounts(table, column, side.ids).to_frame(role)
                known, _ = replace(side, values=amounts).within(records.ids)
                covariates = records.covariates.rename(columns={role: set_aside(role)})
                covariates[role] = cells.take(known.values[role], known.rows_for(records.ids))
                records = replace(records, covariates=covariates, measures=records.measures | {role})
                sides[home] = replace(side, values=side.values.drop(columns=column))
                break
        else:
            is_name = isinstance(source, str) and not (Path(source).suffix or os.sep in source)
            if role != "effort" or (is_name and not Path(source).is_file()):
                raise InputError(
                    f"{role}={source!r} names no column. {suggestion(source, records.covariates)}"
                )
            records = join_effort(records, numbers, roles.load(source, "the effort table"), roles)
    return records


def _refuse_unknown_factors(roles: Roles, tables: list[pd.DataFrame]) -> None:
    names = {name.casefold() for table in tables for name in table}
    if unknown := [name for name in roles.factors if name.casefold() not in names]:
        raise InputError(
            f"factors= names {listing(unknown)}, not in any table. {suggestion(unknown[0], names)}"
        )

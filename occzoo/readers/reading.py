"""`read_survey`: from the user's tables to a Survey."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from occzoo.errors import InputError, listing, suggestion
from occzoo.readers.arrays import Arrays
from occzoo.readers.assembly import assemble, refuse_duplicates
from occzoo.readers.chronology import (
    number_visits,
    order_seasons,
    refuse_seasons_out_of_time,
    respell_seasons,
    seasons_as_listed,
)
from occzoo.readers.detection_lists import as_list, check_for_zeros, with_visit_ids, zero_filled
from occzoo.readers.detection_tables import is_by_species, load_detections
from occzoo.readers.folders import read_folder
from occzoo.readers.joining import Side, join_effort, read_side
from occzoo.readers.keywords import SurveyKeywords
from occzoo.readers.layouts import Records, read_records, stack, y_is_a_coordinate
from occzoo.readers.pao import read_pao
from occzoo.readers.roles import Roles, is_table, read_amounts, refuse_unknown_factors
from occzoo.readers.row_order import link_by_row
from occzoo.readers.sources import Source, Table
from occzoo.survey import cells
from occzoo.survey.names import MEASURES, set_aside
from occzoo.survey.survey import Survey, remembering_inputs


@remembering_inputs
def read_survey(
    detections: Source | ArrayLike | Mapping[str, Any],
    sites: Source | None = None,
    seasons: Source | None = None,
    **roles: Unpack[SurveyKeywords],
) -> Survey:
    """Read detections, wide or long, and join their covariates by id.

    Each table is a DataFrame, or the path of delimited text, a workbook or an R file (.rds, .rda, .RData).

    Args:
        detections: A table, or a dict of species to table; a NumPy or xarray array; in an R file, an array, a list
            of species' matrices, an unmarkedFrame or spOccupancy's list; a PRESENCE .pao or MARK .inp file; or a
            folder that `Survey.to_csv` wrote.
        sites: A table with a row a site.
        seasons: A table with a row for each site and season (or unit), or for each season.
        site, species, season, visit, y: Columns, if not called that. `species` may list the columns or blocks that
            are species, or name those of an array, and `site` the columns that make an id together. `y` may be a
            block's stem, or list the visits' columns.
        unit: The column of sub-units within sites.
        effort, trials, limit: Columns or blocks. `effort` may be a table, site by visit.
        validated: Beside scores, the column that is 1 or 0 where a person checked the recording.
        traits: A table with a row a species.
        season_order: The seasons in time order, or "file" for the order in which they appear.
        full_effort: The effort of a full occasion. By default the commonest effort, or else the median.
        factors: Columns to read as categories, though they look like numbers.
        decimal, dayfirst: They settle 1,234 and 01/02/2024 where the table itself does not.
        visits_per_season: A number, or a list, that splits wide columns into seasons. `season_order` may name them.
        zero_fill: True if the detections list only what was found. Every listed visit gives zeros for the rest.
        checklists: For such a list, the table of all visits made, with their covariates.
        dims: What each dimension of an array is, as in ["species", "site", "visit"].
        groups: The number of frequency columns in a MARK file, where the file leaves that open.
        encoding: That of text that is not UTF-8, such as "cp1252".
        sheet: The detections' sheet in a workbook or object in an R file, or a dict with the keys "detections",
            "sites" and so on.
        header: False if the detections, and any effort table, are bare matrices of sites by visits.
        join: "row_order" if the detections, sites and effort lack ids but share one order of rows.

    Returns:
        The survey. Print it to see how the files were understood.

    Example:
        >>> oz.read_survey("detections.csv", sites="sites.csv")
    """
    stated = Roles.from_keywords(roles)
    if isinstance(detections, str | os.PathLike) and (folder := Path(detections).expanduser()).is_dir():
        survey = Survey(*read_folder(folder))
        if sites is not None or seasons is not None or any(value is not None for value in roles.values()):
            raise InputError(
                f"{folder} holds a whole survey, so it takes no other table or keyword. "
                "Add tables afterwards with survey.with_covariates."
            )
        return survey
    _refuse_unknown_sheets(detections, stated)
    detections = _load_detections(detections, stated)
    if isinstance(detections, Mapping) and not isinstance(stated.species, str):
        stated = replace(stated, species=None)  # it has named the parts of a list
    tables = detections.values() if isinstance(detections, Mapping) else [detections]
    lack_ids = any(isinstance(table, Arrays) and table.frame.columns.empty for table in tables)
    if lack_ids or not stated.header or stated.join == "row_order":
        detections, linked_sites, stated = link_by_row(detections, sites, stated)
        return _read_tables(detections, linked_sites, seasons, stated)
    return _read_tables(detections, sites, seasons, stated)


def _refuse_unknown_sheets(detections: Any, roles: Roles) -> None:
    tables = list(map(str, detections)) if is_by_species(detections) else ["detections"]
    tables += ["sites", "seasons", "effort", "traits", "checklists"]
    for key in ["detections"] if isinstance(roles.sheet, str) else roles.sheet or ():
        if key not in tables:
            raise InputError(
                f"sheet= needs a dict from table to sheet; {key!r} is no table. {suggestion(key, tables)}"
            )


def _read_tables(
    detections: Any, sites: Source | Table | None, seasons: Source | None, stated: Roles
) -> Survey:
    records = _read_records(detections, stated)
    ids = records.ids.copy(deep=False)
    season_labels: tuple[str, ...] = ()
    ordered = True
    if "season" in ids:
        order = (
            seasons_as_listed(ids, stated.dayfirst) if stated.season_order == "file" else stated.season_order
        )
        season_labels, ordered = order_seasons(ids["season"], order, stated.dayfirst)
        ids["season"] = respell_seasons(ids["season"], stated.dayfirst)
    elif stated.season_order is not None:
        raise InputError(
            "season_order= is given, but the detections have no seasons. Name them with season=."
        )
    numbers, labels = number_visits(ids, records.wide, stated.dayfirst)
    if stated.season_order == "file" and labels is not None and labels.dtype.kind == "M" and not records.wide:
        refuse_seasons_out_of_time(ids, labels, season_labels)
    refuse_duplicates(ids.assign(visit=numbers), ids, records.wide)

    records = replace(records, ids=ids, covariates=_with_visit_labels(records, numbers, labels, stated))
    sides = _read_sides(records, stated, sites, seasons)
    records = _with_outside_measures(records, numbers, stated, sides)
    refuse_unknown_factors(stated, [records.covariates, *(side.values for side in sides.values())])
    if stated.trials is False:
        # Models know trials by that name alone.
        plain = {"trials": set_aside("trials")}
        records = replace(records, covariates=records.covariates.rename(columns=plain))
        sides = {
            home: replace(side, values=side.values.rename(columns=plain)) for home, side in sides.items()
        }
    records = replace(records, ids=ids.assign(visit=numbers))
    plan, y = assemble(records, season_labels, ordered, sides, stated.full_effort)
    notes = [*records.notes, *(note for side in sides.values() for note in side.notes), *plan.notes]
    notes += check_for_zeros(records, stated, sides["site"].ids["site"].nunique() if "site" in sides else 0)
    if uncounted := np.isinf(records.y).sum():
        notes.append(
            f"{uncounted:,} records say that a species was present, with no count. They are read as 1."
        )
    if stated.join == "row_order":
        notes.append("The tables were linked by the order of their rows.")
    return Survey(replace(plan, notes=tuple(notes)), y)


def _load_detections(detections: Any, roles: Roles) -> Any:
    if not is_by_species(detections):
        return load_detections(detections, "the detections table", "detections", roles)
    if not detections or (roles.species is not None and not isinstance(roles.species, str)):
        raise InputError(
            "A dict of detections needs a table for each species, and no species=[...]. Where the tables name their "
            'columns differently, read each alone, and join them with oz.combine(surveys, by="species").'
        )
    loaded = {
        key: load_detections(source, f"the table of {cells.label(key)!r}", str(key), roles)
        for key, source in detections.items()
    }
    if lists := [key for key, table in loaded.items() if isinstance(table, dict)]:
        raise InputError(f"The detections of {listing(lists)} are a list of species. Pass it on its own.")
    return loaded


def _read_records(detections: Table | Path | Mapping[str, Table | Path], roles: Roles) -> Records:
    checklists = (
        None if roles.checklists is None else roles.load(roles.checklists, "the checklists", "checklists")
    )
    is_list = roles.zero_fill or checklists is not None

    def read(source: Table | Path, roles: Roles) -> Records:
        if isinstance(source, Path):
            return read_pao(source, roles)
        if isinstance(source, Arrays):
            return source.records(roles)
        source = as_list(source, roles) if is_list else source
        return read_records(with_visit_ids(source, checklists, roles) if checklists else source, roles)

    if isinstance(detections, Mapping):
        records = stack(
            [
                _as_species(read(source, _for_species(source, key, roles)), key)
                for key, source in detections.items()
            ]
        )
    else:
        records = read(detections, roles)
    return zero_filled(records, checklists, roles) if is_list else records


def _for_species(source: Table | Path, key: Any, roles: Roles) -> Roles:
    """In one species' table of visits that has no y, a column with the species' name holds the detections."""
    if isinstance(source, Path) or roles.y is not None or not roles.id_columns(source, ["visit"]):
        return roles
    has_y = source.find("y") and not y_is_a_coordinate(source, roles)
    return roles if has_y else replace(roles, y=source.find(cells.label(key)))


def _as_species(records: Records, key: Any) -> Records:
    if not cells.label(key) or ("species" in records.ids and records.ids["species"].nunique() > 1):
        raise InputError(f"Each key of the detections names the one species of its table; {key!r} does not.")
    return records.naming(cells.label(key))


def _with_visit_labels(
    records: Records, numbers: np.ndarray, labels: pd.Series | None, roles: Roles
) -> pd.DataFrame:
    """Visit labels stay on as a covariate: under their column's name, if that is not just "visit"."""
    if roles.visit is not None and roles.visit.casefold() != "visit" and not records.wide:
        own = labels if labels is not None else records.ids["visit"]
        is_number = labels is None and cells.decimal_marks(own.unique().tolist())
        kept = {"visit_label": labels} if labels is not None and labels.dtype == "str" else {}
        return records.covariates.assign(**kept | {roles.visit: numbers if is_number else own})
    if labels is None:
        return records.covariates
    name = "date" if labels.dtype.kind == "M" and "date" not in records.covariates else "visit_label"
    return records.covariates.rename(columns={name: set_aside(name)}).assign(**{name: labels})


def _read_sides(
    records: Records, roles: Roles, sites: Source | Table | None, seasons: Source | None
) -> dict[str, Side]:
    sides = {}
    if sites is not None:
        sides["site"] = read_side(
            roles.load(sites, "the sites table", "sites"), roles, ["site"], required="site"
        )
    if seasons is not None:
        if pd.api.types.is_list_like(seasons) and not isinstance(seasons, pd.DataFrame):
            raise InputError("seasons= is a table of covariates. To put seasons in order, use season_order=.")
        keys = [role for role in ("season", "unit") if role in records.ids]
        if not keys:
            raise InputError("seasons= is given, but the detections have no seasons. Name them with season=.")
        side = read_side(roles.load(seasons, "the seasons table", "seasons"), roles, ["site", *keys])
        if not set(keys) & set(side.ids):
            raise InputError(
                f"The column {roles.name_of(keys[0])!r} of the detections is not in {side.name}."
            )
        sides["unit" if "unit" in side.ids else "season"] = side
    if roles.traits is not None:
        if "species" not in records.ids:
            raise InputError("traits= is given, but the detections name no species. Name them with species=.")
        table = roles.load(roles.traits, "the traits table", "traits")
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
            if role != "effort" or not is_table(source):
                raise InputError(
                    f"{role}={source!r} names no column. {suggestion(source, records.covariates)}"
                )
            records = join_effort(records, numbers, roles.load(source, "the effort table", "effort"), roles)
    return records

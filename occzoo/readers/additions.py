"""Covariates joined on their ids to a survey that has already been read."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing
from occzoo.readers.blocks import find_blocks
from occzoo.readers.detection_tables import load_matrix
from occzoo.readers.joining import Side, read_side, require_rows, unmatched
from occzoo.readers.roles import Roles, refuse_unknown_factors
from occzoo.readers.row_order import with_sites_in_order
from occzoo.readers.sources import Table
from occzoo.readers.tables import retype
from occzoo.readers.times import as_dates
from occzoo.readers.visit_matrices import as_long
from occzoo.survey import cells
from occzoo.survey.covariates import column_at, is_served
from occzoo.survey.names import ID_ROLES, MEASURES
from occzoo.survey.plan import Plan, arrange
from occzoo.survey.pooling import date_column

_KEYWORDS = (
    *ID_ROLES,
    "factors",
    "decimal",
    "dayfirst",
    "sheet",
    "encoding",
    "join",
    "header",
    "visits_per_season",
)


def add_covariates(
    plan: Plan, y: np.ndarray, sources: Mapping[str, Any], keywords: Mapping[str, Any]
) -> tuple[Plan, np.ndarray]:
    """`sources` has a table or None under "sites", "seasons", "visits" and "traits"."""
    if unknown := [key for key in keywords if key not in _KEYWORDS]:
        raise InputError(f"with_covariates has no keyword {unknown[0]!r}. It takes {listing(_KEYWORDS, 20)}.")
    given = {purpose: source for purpose, source in sources.items() if source is not None}
    if not given:
        raise InputError("Give with_covariates a table as sites=, seasons=, visits= or traits=.")
    roles = Roles.from_keywords({**keywords, "unit": keywords.get("unit", "unit" if plan.units else None)})
    if isinstance(roles.sheet, str):
        roles = replace(roles, sheet=dict.fromkeys(given, roles.sheet))
    matrices = given.pop("visits") if isinstance(given.get("visits"), Mapping) else {}
    by_row = roles.join == "row_order"
    if not roles.header and not matrices:
        raise InputError('header=False is for tables of sites by visits, as in visits={"wind": "wind.csv"}.')
    tables = [
        (purpose, "", roles.load(source, f"the {purpose} table", purpose, keep_empty=by_row))
        for purpose, source in given.items()
    ]
    for name, source in matrices.items():
        table = load_matrix(source, f"the table of {name!r}", str(name), roles)
        if name in roles.factors:
            table = replace(table, frame=table.frame.apply(cells.as_text))
        tables.append(("visits", str(name), table))
    refuse_unknown_factors(
        roles, [pd.DataFrame(columns=list(matrices)), *(table.frame for *_, table in tables)]
    )
    padded = np.full((len(plan.keys), len(plan.species)), np.nan)
    padded[: plan.n_visits] = y
    for purpose, name, table in tables:
        if by_row and purpose in ("sites", "visits"):
            table = with_sites_in_order(table, plan.sites, roles)
        plan = _join(plan, ~np.isnan(padded), purpose, name, table, roles)
    return arrange(plan, padded)


def _join(plan: Plan, recorded: np.ndarray, purpose: str, name: str, table: Table, roles: Roles) -> Plan:
    """A table of visits that has a `name` is a matrix of that covariate."""
    if purpose == "visits":
        home, side, grid = _visit_side(plan, name, table, roles)
        needed = grid[recorded.ravel() if home == "record" else recorded.any(axis=1)]
    elif purpose == "traits":
        if plan.species == ("",):
            raise InputError("traits= is given, but the survey names no species.")
        home, side = "trait", read_side(table, roles, ["species"], required="species")
        needed = grid = pd.DataFrame({"species": plan.species})
    else:
        keys = ["site"] if purpose == "sites" else plan.id_names[:-1]
        side = read_side(table, roles, keys, required="site" if purpose == "sites" else None)
        home = list(side.ids)[-1] if len(side.ids.columns) else "site"
        if purpose == "seasons" and home == "site":
            raise InputError(
                f"seasons= needs seasons in the survey and a season column in {table.name}. Name it with season=."
            )
        grid = plan.ids(plan.keys_at(home))
        needed = plan.ids(plan.keys_at("visit"))

    names = list(side.values)
    if not names:
        raise InputError(f"There is nothing but ids in {side.name}.")
    if special := [name for name in names if name.casefold() in MEASURES]:
        raise InputError(
            f"{listing(special)} in {side.name} would change the meaning of y. Give it to read_survey, "
            "or rename it if it is an ordinary covariate."
        )
    require_rows(replace(side, ids=side.ids.drop_duplicates()), needed, "which was surveyed")
    side, extra = side.within(grid)
    new = cells.take_rows(side.values, side.rows_for(grid))
    known = [name for name in names if name in (*plan.covariate_names, *plan.id_names)]
    if taken := [name for name in known if not _fills_gaps(plan, home, name, new[name])]:
        remedy = ', or name it, as in visits={"wind": table}' * (purpose == "visits")
        raise InputError(
            f"The survey already has {listing(taken)}. Rename or remove it in {side.name}{remedy}."
        )
    plan = plan.with_tables(
        **{own: table.drop(columns=known, errors="ignore") for own, table in plan.tables.items()}
    )
    notes = (*plan.notes, *side.notes, *unmatched(extra, side.name))
    return replace(
        plan.with_tables(**{home: pd.concat([plan.tables[home], new], axis="columns")}), notes=notes
    )


def _fills_gaps(plan: Plan, home: str, name: str, new: pd.Series) -> bool:
    """Whether a table of sites has every value that the survey has, and more, as after combining sources."""
    if home != "site" or not is_served(plan, home, name, None):
        return False
    old = column_at(plan, home, name)
    return old.count() < new.count() and cells.as_text(old).dropna().equals(cells.as_text(new)[old.notna()])


def _visit_side(plan: Plan, name: str, table: Table, roles: Roles) -> tuple[str, Side, pd.DataFrame]:
    """The plan's table to fill, the new columns, and the ids of that table's rows in matching labels."""
    keys = [*plan.id_names, *(["species"] if plan.species != ("",) else [])]
    if not roles.id_columns(table, ["visit"], strict=True) and (date := table.find("date")):
        roles = replace(roles, visit=date)
    side = read_side(table, roles, keys, required="site" if name else None)
    if name:
        side = as_long(plan, table, side, name, roles)
        side = replace(
            side, values=replace(table, frame=side.values).keeping(side.values, roles.factors).frame
        )
    elif "visit" not in side.ids:
        side = _melted(side, roles)
    grid, labels = plan.ids(plan.keys), side.ids["visit"].astype("str")
    if (dates := as_dates(labels, roles.dayfirst, f"the visits of {table.name}")) is not None:
        own = plan.tables["visit"][date_column(plan)]
        # A table of days serves every hour of each day.
        grid["visit"] = cells.as_text(own.dt.normalize() if dates.equals(dates.dt.normalize()) else own)
        labels = cells.as_text(dates)
    elif (numbers := cells.as_numbers(labels)).notna().all():
        labels = cells.as_text(numbers)
    elif "visit_label" in plan.tables["visit"]:
        grid["visit"] = cells.as_text(plan.tables["visit"]["visit_label"])
    else:
        raise InputError(
            f"In {table.name}, the visit {labels[numbers.isna()].iloc[0]!r} is neither a date nor a number. "
            "Use those of survey.visits."
        )
    if dates is None and plan.seasons and "season" not in side.ids:
        raise InputError(f"Visits are numbered within seasons, so {table.name} needs a season column.")
    side = replace(side, ids=side.ids.assign(visit=labels))
    if "species" not in side.ids:
        return "visit", side, grid
    return "record", side, grid.merge(pd.DataFrame({"species": plan.species}), how="cross")


def _melted(side: Side, roles: Roles) -> Side:
    """A row a visit, from blocks such as wind_1, wind_2."""
    blocks = list(find_blocks(list(side.values), roles.dayfirst).values())
    visits = list(blocks[0].columns) if blocks else []
    alike = all(list(block.columns) == visits and block.stem not in ("", "dates") for block in blocks)
    if not visits or not alike or len(blocks) * len(visits) != len(side.values.columns):
        raise InputError(
            f"{side.name} needs a visit or date column (name it with visit=), or else only ids and blocks "
            'of one length, such as wind_1, wind_2. For a table of one covariate, use visits={"wind": table}.'
        )
    ids = cells.take_rows(side.ids, np.tile(np.arange(len(side.values)), len(visits)))
    ids["visit"] = np.repeat([str(visit) for visit in visits], len(side.values))
    values = {
        block.stem: retype(
            pd.concat([side.values[name] for name in block.columns.values()], ignore_index=True)
        )
        for block in blocks
    }
    return replace(side, ids=ids, values=pd.DataFrame(values))

"""A table of sites by visits that holds one covariate, for a survey that has already been read."""

from dataclasses import replace

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing, warn
from occzoo.readers.blocks import find_blocks, refuse_strays
from occzoo.readers.chronology import respell_seasons
from occzoo.readers.joining import Side
from occzoo.readers.roles import Roles
from occzoo.readers.sources import Table
from occzoo.readers.tables import retype
from occzoo.readers.wide_seasons import seasons_of_columns
from occzoo.survey import cells
from occzoo.survey.plan import Plan


def as_long(plan: Plan, table: Table, side: Side, name: str, roles: Roles) -> Side:
    """A row a visit. Columns are taken in the order of their numbers or dates, or else of the file."""
    blocks = find_blocks(list(side.values), roles.dayfirst)
    block = max(blocks.values(), key=lambda each: len(each.columns), default=None)
    columns = list(block.columns.values()) if block and len(block.columns) > 1 else list(side.values)
    if block and len(columns) < len(side.values.columns):
        refuse_strays(block, blocks)
        others = [column for column in side.values if column not in columns]
        raise InputError(
            f"Besides the visits {block}, {table.name} has {listing(others)}. Leave only ids and {name!r}."
        )
    if len(columns) > 1 and not (block and len(block.columns) > 1):
        warn(
            f"The columns of {table.name} are not numbered, so {listing(columns)} are taken as the visits in that "
            "order. To be sure of it, head them V1, V2 and so on."
        )
    ids = cells.take_rows(side.ids, np.tile(np.arange(len(side.ids)), len(columns)))
    values = retype(pd.concat([side.values[column] for column in columns], ignore_index=True))
    is_dated = any(each.dtype.kind == "M" for _, each in plan.tables["visit"].items())
    if block and block.stem == "dates" and is_dated:
        labels = pd.Series(list(map(cells.label, block.columns)))
    else:
        seasons = _seasons(plan, table, columns, roles) if len(plan.seasons) and "season" not in ids else None
        by_season = pd.Series([""] * len(columns) if seasons is None else seasons)
        labels = by_season.groupby(by_season).cumcount() + 1
        if not (block and block.stem and roles.header) and labels.max() != plan.keys[:, 3].max():
            raise InputError(
                f"{table.name} has {labels.max()} columns of {name!r}, but the survey has {plan.keys[:, 3].max()} "
                "visits. Give it a column for each, or head its columns V1, V2 and so on."
            )
        ids = ids if seasons is None else ids.assign(season=by_season.array.repeat(len(side.ids)))
    ids["visit"] = labels.astype("str").array.repeat(len(side.ids))
    return replace(side, ids=ids, values=values.to_frame(name))


def _seasons(plan: Plan, table: Table, columns: list[str], roles: Roles) -> pd.Series:
    """Unless told otherwise, the columns are the survey's own visits, season after season."""
    surveyed = pd.Series(plan.keys[:, 3]).groupby(np.array(plan.seasons)[plan.keys[:, 1]], sort=False).max()
    surveyed = surveyed[[season for season in plan.seasons if season in surveyed]]
    lengths = roles.visits_per_season
    if lengths is None and not table.seasons:
        lengths = (
            surveyed.tolist() if surveyed.sum() == len(columns) else max(len(columns) // len(surveyed), 1)
        )
    found = (
        seasons_of_columns(columns, table.seasons, replace(roles, visits_per_season=lengths), table.name)
        or []
    )
    if lengths is None:
        return respell_seasons(pd.Series(found, dtype="str"), roles.dayfirst)
    labels = next((each for each in (surveyed.index, plan.seasons) if len(each) == len(set(found))), None)
    if labels is None:
        raise InputError(
            f"The columns of {table.name} make {len(set(found))} seasons, but the survey has {len(surveyed)}. "
            "List the visits of each season with visits_per_season=."
        )
    return pd.Series([labels[int(number) - 1] for number in found], dtype="str")

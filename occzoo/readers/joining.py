"""Joining the side tables (sites, seasons, traits, effort) on their ids, never on row order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing, suggestion
from occzoo.readers.blocks import find_blocks, refuse_strays
from occzoo.readers.chronology import respell_seasons
from occzoo.readers.headers import ROW_NAME
from occzoo.readers.layouts import Records
from occzoo.readers.roles import Roles, read_amounts, read_ids, role_note, row_names_as
from occzoo.readers.sources import Table
from occzoo.survey import cells
from occzoo.survey.names import describe, set_aside


@dataclass(frozen=True)
class Side:
    """A table of covariates, split into its ids and the rest."""

    name: str
    ids: pd.DataFrame
    values: pd.DataFrame
    notes: tuple[str, ...] = ()  # how the table was understood

    def rows_for(self, wanted: pd.DataFrame) -> np.ndarray:
        """The row that matches each row of `wanted`, or -1. The ids must be unique."""
        return _index(self.ids).get_indexer(_index(wanted[list(self.ids)]))

    def within(self, wanted: pd.DataFrame) -> tuple["Side", int]:
        """One row for each id that `wanted` holds, and the number of rows with other ids."""
        known = _index(wanted[list(self.ids)].drop_duplicates()).get_indexer(_index(self.ids))
        rows = np.flatnonzero(known >= 0)
        ids, values = cells.take_rows(self.ids, rows), cells.keep_rows(self.values, rows)
        _, firsts, groups = np.unique(known[rows], return_index=True, return_inverse=True)
        merged = {}
        for name, column in values.items():
            first, clashes = cells.first_in_group(pd.factorize(column)[0], groups, len(firsts))
            if len(clashes):
                found = column[groups == groups[clashes[0]]].dropna().unique()
                raise InputError(
                    f"In {self.name}, {describe(ids, clashes[0])} has several rows, with {name!r} equal to "
                    f"{listing(map(cells.label, found))}. Keep one row; covariates that change from season "
                    "to season go in the seasons= table."
                )
            merged[name] = cells.take(column, first)
        table = pd.DataFrame(merged, index=pd.RangeIndex(len(firsts)))
        return replace(self, ids=cells.take_rows(ids, firsts), values=table), len(known) - len(rows)


def _index(ids: pd.DataFrame) -> pd.Index:
    return pd.MultiIndex.from_frame(ids.astype("str"))


def read_side(table: Table, roles: Roles, keys: Sequence[str], required: str | None = None) -> Side:
    columns = roles.id_columns(table, keys)
    if required and required not in columns:
        columns = {required: table.find(required) or row_names_as(required, table)} | columns
    ids = read_ids(table, columns)
    if "season" in ids:
        ids["season"] = respell_seasons(ids["season"], roles.dayfirst)
    values = table.frame.drop(columns=[*columns.values(), ROW_NAME], errors="ignore")
    notes = (role_note(table, f"covariates by {' and '.join(columns)}", columns),) if table.from_file else ()
    return Side(table.name, ids, values.reset_index(drop=True), notes)


def unmatched(count: int, name: str) -> list[str]:
    return [f"{count} row{'s' * (count > 1)} of {name} matched nothing in the detections."] if count else []


def require_rows(side: Side, wanted: pd.DataFrame, why: str) -> None:
    """Every row of `wanted` must be matched."""
    absent = wanted[list(side.ids)][side.rows_for(wanted) < 0].drop_duplicates()
    if absent.empty:
        return
    role, *finer = side.ids
    names = describe(absent, 0) if finer else f"{role} {listing(absent[role])}"
    hint = "" if finer or side.ids.empty else f" {suggestion(absent[role].iloc[0], side.ids[role])}"
    raise InputError(
        f"There is no row in {side.name} for {names}, {why}. Add the row, or spell the id alike in both "
        f"tables: ids are text, so 007 is not 7.{hint}"
    )


def join_effort(records: Records, visit_numbers: np.ndarray, table: Table, roles: Roles) -> Records:
    """Add `effort` from a table with a row a site and a column a visit, or with a row a visit."""
    keys = [role for role in ("site", "species", "season", "unit", "visit") if role in records.ids]
    side = read_side(table, roles, keys, required="site")
    if "visit" in side.ids:
        if not (column := table.find("effort")):
            raise InputError(f"With a row a visit, {table.name} needs a column named 'effort'.")
        columns, positions = [column], np.zeros(len(records.y), dtype=int)
    elif (
        table.seasons and "season" in records.ids and "season" not in side.ids and not roles.visits_per_season
    ):
        columns, positions = _effort_by_season(records, visit_numbers, table, roles)
    else:
        # Its columns run through the seasons as the detections' do.
        if records.wide and "season" not in side.ids:
            visit_numbers = pd.factorize(records.ids["visit"], sort=True)[0] + 1
        columns, positions = _effort_columns(records, visit_numbers, side, roles)
    amounts = pd.DataFrame({name: read_amounts(table, name, side.ids) for name in columns})
    wanted = records.ids.assign(visit=visit_numbers) if records.wide else records.ids
    side, extra = replace(side, values=amounts).within(wanted)
    require_rows(side, wanted[~np.isnan(records.y)], "which was surveyed")
    padded = np.vstack([side.values.to_numpy("float64"), np.full(len(columns), np.nan)])
    covariates = records.covariates.rename(columns={"effort": set_aside("effort")})
    covariates["effort"] = padded[side.rows_for(wanted), positions]
    layout = "effort, a row a visit" if "visit" in side.ids else "effort, a column a visit"
    span = " to ".join(dict.fromkeys([columns[0], columns[-1]]))
    shown = {"site": ROW_NAME} | roles.id_columns(table, keys) | {"effort": span}
    notes = (*records.notes, role_note(table, layout, shown), *unmatched(extra, table.name))
    return replace(records, covariates=covariates, measures=records.measures | {"effort"}, notes=notes)


def _effort_by_season(
    records: Records, visit_numbers: np.ndarray, table: Table, roles: Roles
) -> tuple[list[str], np.ndarray]:
    """As `_effort_columns`, for a table with its own seasons above its visits."""
    seasons = respell_seasons(pd.Series(table.seasons, dtype="str"), roles.dayfirst)
    theirs = pd.MultiIndex.from_arrays([seasons, seasons.groupby(seasons).cumcount() + 1])
    positions = theirs.get_indexer(
        pd.MultiIndex.from_arrays([records.ids["season"].astype("str"), visit_numbers])
    )
    if (positions < 0).any():
        place = describe(records.ids[["season"]].assign(visit=visit_numbers), int(positions.argmin()))
        raise InputError(
            f"{table.name} has no column for {place}. effort= needs the same seasons and visits."
        )
    return list(table.seasons), positions


def _effort_columns(
    records: Records, visit_numbers: np.ndarray, side: Side, roles: Roles
) -> tuple[list[str], np.ndarray]:
    """The effort table's columns in visit order, and each record's position among them."""
    blocks = find_blocks(list(side.values), roles.dayfirst)
    if not blocks:
        raise InputError(f"Number the visits' columns in {side.name}, as in o1, o2, o3.")
    block = blocks.get("effort") or max(blocks.values(), key=lambda block: len(block.columns))
    if "effort" not in blocks and sum(len(b.columns) == len(block.columns) for b in blocks.values()) > 1:
        raise InputError(f"Several blocks of columns in {side.name} could be effort. Name one effort1, ...")
    refuse_strays(block, blocks)
    columns = list(block.columns.values())
    if records.wide:
        if len(columns) != visit_numbers.max():
            raise InputError(
                f"There are {len(columns)} visits in {side.name} ({block}) but {visit_numbers.max()} in the "
                "detections. effort= needs a column for each visit."
            )
        own = records.ids["visit"]
        if block.stem == "dates" and own.dtype.kind == "M":
            for theirs, ours in zip(block.columns, own.drop_duplicates().sort_values(), strict=True):
                if theirs != ours:
                    raise InputError(
                        f"{side.name} has a column for {cells.label(theirs)} where the detections have "
                        f"{cells.label(ours)}. effort= needs the same visits."
                    )
        return columns, visit_numbers - 1
    # A long table may skip visits, so only its own labels say which column a row belongs to.
    labels = records.ids.get("visit", pd.Series("1", index=records.ids.index)).astype("str")
    by_heading = pd.Index(map(cells.label, block.columns)).get_indexer(labels)
    positions = by_heading if (by_heading >= 0).all() else pd.Index(columns).get_indexer(labels)
    if (positions < 0).any():
        raise InputError(
            f"There is no column in {side.name} ({block}) for visit {labels.iloc[by_heading.argmin()]}. "
            "Label the visits alike in both tables, or put effort in a column of the detections."
        )
    return columns, positions

"""Tables without site ids, which nothing but the order of their rows can link."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from occzoo.errors import InputError
from occzoo.readers.arrays import Arrays
from occzoo.readers.detection_tables import load_matrix
from occzoo.readers.headers import ROW_NAME
from occzoo.readers.roles import Roles, is_table
from occzoo.readers.sources import Table
from occzoo.readers.tables import are_row_numbers


def link_by_row(detections: Any, sites: Any, roles: Roles) -> tuple[Any, Table | None, Roles]:
    """The detections, sites and effort tables, each with a column of site ids."""
    by_species = dict(detections) if isinstance(detections, Mapping) else {"detections": detections}
    histories, others = list(by_species.values()), {}
    if sites is not None:
        others["sites"] = roles.load(sites, "the sites table", "sites", keep_empty=roles.join == "row_order")
    if is_table(roles.effort):
        others["effort"] = load_matrix(roles.effort, "the effort table", "effort", roles)
    tables = [*histories, *others.values()]
    if roles.join != "row_order":
        bare = [
            table for table in (*histories, others.get("effort")) if table and not _id_column(table, roles)
        ]
        if not bare:
            return detections, others.get("sites"), replace(roles, effort=others.get("effort", roles.effort))
        # The arrays of several species share their rows by being given together.
        if len(tables) > 1 and not all(isinstance(table, Arrays) for table in tables):
            raise InputError(
                f"There are no site ids in {bare[0].name} to join the other tables on. If all the "
                'tables list the same sites in the same order, say so with join="row_order".'
            )
    for table in tables:
        refuse_empty_lines(table)
    ids = _shared_ids(tables, roles)
    linked = {key: _with_ids(table, ids, roles) for key, table in by_species.items()}
    others = {purpose: _with_ids(table, ids, roles) for purpose, table in others.items()}
    return (
        linked if isinstance(detections, Mapping) else linked["detections"],
        others.get("sites"),
        replace(roles, effort=others.get("effort", roles.effort)),
    )


def refuse_empty_lines(table: Table) -> None:
    rows = table.frame.index.to_numpy()
    if (gaps := np.flatnonzero(np.diff(rows) > 1)).size:
        raise InputError(
            f"In {table.name}, {table.row_word} {rows[gaps[0]] + 1} is empty, and row order is all that "
            "identifies the sites. Write NA in its cells if it is a site, or else remove it."
        )


def _id_column(table: Table, roles: Roles) -> str | None:
    has_names = ROW_NAME in table.frame and not are_row_numbers(table.frame[ROW_NAME])
    return roles.id_columns(table, ["site"]).get("site", ROW_NAME if has_names else None)


def with_sites_in_order(table: Table, sites: Sequence[str], roles: Roles) -> Table:
    """A table whose rows are a survey's sites. Any ids of its own must agree."""
    refuse_empty_lines(table)
    survey = Table(
        pd.DataFrame({roles.name_of("site"): sites}, pd.RangeIndex(1, len(sites) + 1)), "the survey", "site"
    )
    return _with_ids(table, _shared_ids([survey, table], roles), roles)


def _with_ids(table: Table, ids: list[str], roles: Roles) -> Table:
    column = roles.id_columns(table, ["site"]).get("site", roles.name_of("site") or "site")
    return replace(table, frame=table.frame.assign(**{column: pd.array(ids, dtype="str")}))


def _shared_ids(tables: list[Table], roles: Roles) -> list[str]:
    """The ids that any of the tables has, or else row numbers."""
    first, named = tables[0], []
    for table in tables:
        if len(table.frame) != len(first.frame):
            raise InputError(
                f"{first.name} has {len(first.frame)} rows but {table.name} has {len(table.frame)}, so row "
                "order cannot link them. Each needs one row for every site, and no other rows."
            )
        if column := _id_column(table, roles):
            named.append((table, table.frame[column].astype("str").fillna("").to_numpy()))
    if not named:
        if roles.site is not None:
            raise InputError(f"site={roles.site!r} is in none of the tables. Correct it or leave it out.")
        return [str(row + 1) for row in range(len(first.frame))]
    source, ids = named[0]
    if (ids == "").any():
        raise InputError(
            f"In {source.where(int((ids == '').argmax()))}, the site is missing: the cell is empty, or holds a mark "
            "for no value, such as NA. Fill it in, or give the site another name."
        )
    for table, own in named[1:]:
        if (own != ids).any():
            row = int((own != ids).argmax())
            raise InputError(
                f"{table.where(row)} is the site {own[row]!r}, but {source.where(row)} is {ids[row]!r}. "
                "The rows are not in one order: leave out join= to join on the ids."
            )
    return ids.tolist()

"""Tables without site ids, which nothing but the order of their rows can link."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from occzoo.errors import InputError
from occzoo.readers.headers import ROW_NAME
from occzoo.readers.roles import Roles, is_table
from occzoo.readers.sources import Table
from occzoo.readers.tables import are_row_numbers


def link_by_row(detections: Any, sites: Any, roles: Roles) -> tuple[Any, Table | None, Roles]:
    """The detections, sites and effort tables, each with a column of site ids."""
    by_species = dict(detections) if isinstance(detections, Mapping) else {"detections": detections}
    if not by_species:
        raise InputError("A dict of detections needs a table for each species.")
    histories = [
        _load(source, str(key), roles, roles.header, f"the {key} table") for key, source in by_species.items()
    ]
    others = {}
    if sites is not None:
        others["sites"] = _load(sites, "sites", roles, True, "the sites table")
    if is_table(roles.effort):
        others["effort"] = _load(roles.effort, "effort", roles, roles.header, "the effort table")
    tables = [*histories, *others.values()]
    if len(tables) > 1 and roles.join != "row_order":
        raise InputError(
            f"With no header, {tables[0].name} has no site ids to join {tables[1].name} on. If all the "
            'tables list the same sites in the same order, say so with join="row_order".'
        )
    ids = _shared_ids(tables, roles)

    def with_ids(table: Table) -> Table:
        column = roles.id_columns(table, ["site"]).get("site", roles.site or "site")
        return replace(table, frame=table.frame.assign(**{column: pd.array(ids, dtype="str")}))

    linked = dict(zip(by_species, map(with_ids, histories), strict=True))
    others = {purpose: with_ids(table) for purpose, table in others.items()}
    return (
        linked if isinstance(detections, Mapping) else linked["detections"],
        others.get("sites"),
        replace(roles, effort=others.get("effort", roles.effort)),
    )


def _load(source: Any, purpose: str, roles: Roles, header: bool, title: str) -> Table:
    if isinstance(source, str | Path) and Path(source).suffix.lower() == ".pao":
        raise InputError("A .pao file names or numbers its own sites. Leave out header= and join=.")
    if isinstance(source, np.ndarray) and source.ndim == 2 and not header:
        source = pd.DataFrame(source)
    table = roles.load(source, title, purpose, header=header, keep_empty=True)
    rows = table.frame.index.to_numpy()
    if (gaps := np.flatnonzero(np.diff(rows) > 1)).size:
        raise InputError(
            f"In {table.name}, {table.row_word} {rows[gaps[0]] + 1} is empty, and row order is all that "
            "identifies the sites. Write NA in its cells if it is a site, or else remove it."
        )
    first = table.frame.iloc[:, 0]
    if not header and len(first) > 4 and first.is_unique and first.is_monotonic_increasing:
        raise InputError(
            f"The first column of {table.name} looks like site ids, not a visit. Give the table a header, "
            "as in site,y1,y2, and leave out header=False."
        )
    return table


def _shared_ids(tables: list[Table], roles: Roles) -> list[str]:
    """The ids that any of the tables has, or else row numbers."""
    first, named = tables[0], []
    for table in tables:
        if len(table.frame) != len(first.frame):
            raise InputError(
                f"{first.name} has {len(first.frame)} rows but {table.name} has {len(table.frame)}, so row "
                "order cannot link them. Each needs one row for every site, and no other rows."
            )
        column = roles.id_columns(table, ["site"]).get("site")
        if column is None and ROW_NAME in table.frame and not are_row_numbers(table.frame[ROW_NAME]):
            column = ROW_NAME
        if column is not None:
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

"""A table of detections, from any kind of source, with a column for each thing that it says."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from occzoo.errors import InputError
from occzoo.readers.arrays import Arrays
from occzoo.readers.histories import HEADINGS, history_column, read_inp, spread_histories, with_named_columns
from occzoo.readers.roles import Roles
from occzoo.readers.sources import R_SUFFIXES, Table, open_table
from occzoo.survey import cells


def is_by_species(detections: Any) -> bool:
    """Whether this is a dict with a table for each species, as opposed to one of R's lists as `read_r` gives it."""
    if not isinstance(detections, Mapping) or hasattr(detections, "dims"):  # an xarray Dataset is a Mapping
        return False
    marks = ("obsToY", "occ.covs", "abund.covs", "det.covs", "coords", "detection_history")
    return not any(mark in detections for mark in marks)


def load_detections(source: Any, title: str, purpose: str, roles: Roles) -> Table | Path | dict[str, Table]:
    """A .pao file stays a path, as it is no table. R's list of species gives a table for each."""
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else Path()
    if path.suffix.lower() == ".pao":
        if not roles.header or roles.join == "row_order":
            raise InputError("A .pao file names or numbers its own sites. Leave out header= and join=.")
        return path
    if roles.groups is not None and path.suffix.lower() != ".inp":
        raise InputError("groups= is for MARK's .inp files. Leave it out.")
    if isinstance(source, np.ndarray) and source.ndim == 2 and not roles.header and not roles.dims:
        source = pd.DataFrame(source)
    if path.suffix.lower() == ".inp":
        return _prepared(read_inp(path, roles.encoding, roles.groups), roles, True)
    if path.suffix.lower() not in R_SUFFIXES and isinstance(source, str | os.PathLike | pd.DataFrame):
        blocks = [
            name
            for names in (roles.species, roles.season_order)
            if isinstance(names, tuple)
            for name in names
        ]
        expected = {name.strip().casefold() for name in (*roles.texts, *HEADINGS, *blocks)}
        table = open_table(source, title, expected, **roles.opening(purpose, roles.header)).read()
        return _prepared(table, roles, roles.header)
    from occzoo.readers.r_surveys import load_objects  # late, as xarray is slow to import

    found = load_objects(source, title, purpose, roles)
    if isinstance(found, dict):
        return {species: _prepared(table, roles, True) for species, table in found.items()}
    return _prepared(found, roles, True)


def _prepared(table: Table, roles: Roles, has_header: bool) -> Table:
    if isinstance(table, Arrays):
        return table
    if roles.dims:
        raise InputError(f"dims= is for arrays, but {table.name} is a table. Leave it out.")
    stated = table.find(roles.y) if isinstance(roles.y, str) else None
    if not table.find(roles.name_of("visit") or "visit") and (
        column := history_column(table, stated, has_header)
    ):
        table, column = (table, column) if has_header else (with_named_columns(table, column), "history")
        table = spread_histories(table, column, roles.name_of("site") or "site", stated or "y")
    elif not has_header:
        table = with_ids_named(table, roles)
    return roles.typed(table, keep_empty=not has_header or roles.join == "row_order")


def with_ids_named(table: Table, roles: Roles) -> Table:
    """A bare matrix may start with ids: words, or the numbers from 1 up."""
    first = cells.as_text(table.frame.iloc[:, 0])
    numbers = cells.as_numbers(first)
    are_words = first.nunique() == len(first) > 1 and not first.str.lower().isin(["true", "false", "x"]).any()
    # A few rising numbers could be counts, but hardly beside nothing but 0 and 1.
    rest = table.frame.iloc[:, 1:]
    is_long = len(first) > 4 or (
        numbers.max() > 2
        and rest.size > 0
        and not (rest.apply(cells.as_text).apply(cells.as_numbers) > 1).any(axis=None)
    )
    counts_up = is_long and (numbers.to_numpy() == np.arange(len(first)) + 1).all()
    if table.frame.shape[1] > 1 and (counts_up or (are_words and numbers.isna().all())):
        names = [roles.name_of("site") or "site", *table.frame.columns[:-1]]
        return replace(table, frame=table.frame.set_axis(names, axis="columns"))
    if is_long and len(first) > 1 and numbers.is_unique and numbers.is_monotonic_increasing:
        raise InputError(
            f"The first column of {table.name} looks like site ids, not a visit. Give the table a header, "
            "as in site,y1,y2, and leave out header=False."
        )
    return table


def load_matrix(source: Any, title: str, purpose: str, roles: Roles) -> Table:
    """A table of sites by visits, which is bare if the detections are."""
    if isinstance(source, np.ndarray) and source.ndim == 2:
        source, roles = pd.DataFrame(source), replace(roles, header=False)
    if roles.header:
        return roles.load(source, title, purpose, keep_empty=roles.join == "row_order")
    table = open_table(source, title, **roles.opening(purpose, header=False)).read()
    return roles.typed(with_ids_named(table, roles), keep_empty=True)

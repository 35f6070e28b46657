"""A table of outages, each tied to the deployments that it may interrupt."""

from dataclasses import replace

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing
from occzoo.readers.cameras.deployments import Deployments, Outages, ids_in
from occzoo.readers.cameras.formats import (
    PLAIN,
    Format,
    downtime_columns,
    expected_headings,
    heading,
    without_nan,
)
from occzoo.readers.cameras.records import match_labels
from occzoo.readers.headers import NoRows
from occzoo.readers.sources import Table, open_table
from occzoo.readers.times import as_written
from occzoo.survey import cells


def read_downtime(cameras: Table, deployments: Deployments, layout: Format) -> Outages | None:
    """An outage of a site stops all its cameras. `cameras` may have rows that gave no deployment."""
    options = layout.options
    expected = expected_headings(options) | {"from", "to"}
    try:
        table = open_table(
            options.downtime, "the downtime table", expected, purpose="downtime", encoding=options.encoding
        ).read()
    except NoRows:
        return None
    filled = pd.DataFrame({name: cells.as_text(without_nan(values)) for name, values in table.frame.items()})
    kept = filled.notna().any(axis="columns")
    if not kept.any():
        return None
    first, last = (
        layout.stamps(as_written(table.frame[kept], columns), replace(table, frame=filled[kept]).where)
        for columns in _dates(table, layout)
    )
    table = replace(table, frame=filled[kept])
    if (open_ended := first.missing | last.missing).any():
        raise InputError(
            f"In {table.where(int(open_ended.argmax()))}, the outage lacks its start or its end. Give both; "
            "for a camera that never worked again, end it with the deployment."
        )
    ours, theirs = (list(names) for names in zip(*layout.link(table, cameras), strict=True))
    if layout.usual(table, "deployment") or layout.stated(table, "deployment"):
        # Deployments may be numbered afresh at each site.
        places = deployments.table.frame[theirs].assign(_site=deployments.site).drop_duplicates()
        if places.duplicated(theirs).any():
            if not (site := heading(table, deployments.site_column)):
                raise InputError(
                    f"Several sites have deployments of one id. Give {table.name} the column "
                    f"{deployments.site_column!r} too."
                )
            ours, theirs = [site, *ours], [deployments.site_column, *theirs]
    wanted, known = ids_in(table, ours), cameras.frame[theirs].astype("str").drop_duplicates()
    group = match_labels(wanted, known, cameras.name, "The outages")
    if (unknown := group < 0).any():
        row = int(unknown.argmax())
        raise InputError(
            f"In {table.where(row)}, {listing(wanted.iloc[row])} is not in {cameras.name}. Correct the id, or "
            "remove the row."
        )
    deployed = match_labels(deployments.table.frame[theirs].astype("str"), known, cameras.name)
    pairs = pd.merge(
        pd.DataFrame({"group": group, "row": np.arange(len(group))}),
        pd.DataFrame({"group": deployed, "deployment": np.arange(len(deployed))}),
    )
    return Outages(first, last, pairs["row"].to_numpy(), pairs["deployment"].to_numpy())


def _dates(table: Table, layout: Format) -> list[list[str]]:
    """start= and end= serve here too, if this table has their columns."""
    plain, problems = replace(layout, name=PLAIN), downtime_columns(table)
    if len(problems) > 1:
        raise InputError(f"{table.name} has several pairs of dates. Give each outage a row of its own.")
    found = []
    for position, (role, word) in enumerate([("start", "from"), ("end", "to")]):
        other = problems[0][position] if problems else heading(table, word)
        usual = plain.usual(table, role)
        columns = plain.stated(table, role) or ([other] if other else usual[0] if len(usual) == 1 else [])
        if not columns:
            raise InputError(
                f"Which column of {table.name} holds each outage's {role}? Call it, and no other, {role!r} or "
                f"{word!r}. The columns are {listing(table.frame, 30)}."
            )
        found.append(columns)
    return found

"""`design`: a survey with no records yet, to simulate on."""

import math
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing
from occzoo.readers.chronology import order_seasons
from occzoo.readers.headers import ROW_NAME
from occzoo.readers.reading import read_survey
from occzoo.readers.sources import Source
from occzoo.readers.tables import are_row_numbers, load_table
from occzoo.survey import cells
from occzoo.survey.plan import check_size
from occzoo.survey.survey import Survey, remembering_inputs

type Labels = int | Iterable[Any] | None

_RESPONSE = "planned response"


@remembering_inputs
def design(
    sites: int | Source,
    visits: int | Source = 1,
    species: Labels = None,
    seasons: Labels = None,
    units: Labels = None,
    full_effort: float | None = None,
) -> Survey:
    """Sites and visits with no records yet, to simulate on.

    Args:
        sites: A count, or a table of covariates.
        visits: A count, or a table with a row a visit, which is repeated for any of site, season and unit that it
            has no column for.
        species, seasons, units: Counts, or lists of labels.
        full_effort: As in `read_survey`. State it to compare designs whose visits differ in length.

    Returns:
        A survey whose `has_records` is False.

    Example:
        >>> oz.design(100, visits=4, species=["fox", "cat"], seasons=3)
    """
    given = {"site": sites, "visit": visits, "species": species, "season": seasons, "unit": units}
    check_size(math.prod(int(n) for n in given.values() if isinstance(n, Integral)), "The counts")
    site_table = _table(sites, "site", ["site"])
    if "site" not in site_table:
        site_table["site"] = _labels(len(site_table), "site")
    frame = _table(visits, "visit", ["site", "season", "unit", "visit", "species"])
    if "visit" not in frame:
        ids = [name for name in ("site", "season", "unit", "species") if name in frame]
        frame["visit"] = (frame.groupby(ids, dropna=False).cumcount() if ids else frame.index) + 1

    labels = {"site": site_table["site"].unique().tolist()}
    labels |= {role: _labels(given[role], role) for role in ("season", "unit", "species")}
    for role, names in labels.items():
        if role not in frame and names:
            check_size(len(frame) * len(names), "The visits")
            column = pd.Categorical(names, categories=names) if role == "unit" else names
            is_own_order = role == "species" and isinstance(species, pd.Categorical)
            frame = frame.merge(pd.DataFrame({role: species if is_own_order else column}), how="cross")
        elif names and (unknown := sorted(set(frame[role].dropna()) - set(names))):
            raise InputError(f"The visits table has the {role} {listing(unknown)}, which the design lacks.")

    frame[_RESPONSE] = 0.0
    # A site with no planned visit still belongs to the design, as one never surveyed.
    idle = sorted(set(labels["site"]) - set(frame["site"]))
    blank = cells.take_rows(frame, np.full(len(idle), -1)).assign(site=idle)
    for role in ("season", "unit", "visit", "species"):
        if role in frame:
            blank[role] = cells.take(frame[role], np.zeros(len(idle), dtype=int))
    frame = pd.concat([frame, blank], ignore_index=True) if idle else frame
    frame = frame.iloc[np.argsort(pd.Index(labels["site"]).get_indexer(frame["site"]), kind="stable")]
    unit = "unit" if "unit" in frame else None
    order = _season_order(labels["season"])
    survey = read_survey(
        frame, site_table, y=_RESPONSE, unit=unit, season_order=order, full_effort=full_effort
    )
    return survey.without_records()


def _season_order(labels: list[str]) -> list[str] | None:
    """The labels as given, except that years keep their gaps, as they do in a survey that is read."""
    if labels and all(name.isdigit() for name in labels):
        return list(order_seasons(pd.Series(labels), None, None)[0])
    return labels or None


def _labels(given: Any, role: str) -> list[str]:
    if given is None:
        return []
    if isinstance(given, Integral) and not isinstance(given, bool) and int(given) > 0:
        count = int(given)
        if role != "species":
            return [str(number) for number in range(1, count + 1)]
        # Padded, so that sorted order is numeric order.
        return [f"sp{number:0{len(str(count))}}" for number in range(1, count + 1)] if count > 1 else []
    names = [given] if isinstance(given, str) else given if pd.api.types.is_list_like(given) else []
    labels = [cells.label(name) for name in names]
    if not labels or len(set(labels)) < len(labels):
        keyword = role if role == "species" else f"{role}s"
        raise InputError(f"{keyword}= takes a count of 1 or more, or distinct labels, not {given!r:.60}.")
    return [] if labels == [""] else labels


def _table(given: Any, role: str, ids: list[str]) -> pd.DataFrame:
    if isinstance(given, int | float | np.number):
        return pd.DataFrame({role: _labels(given, role)})
    table = load_table(given, f"the {role}s table", ids)
    if not len(table.frame):
        raise InputError(f"There are no rows in {table.name}.")
    frame = table.frame.rename(columns={column: name for name in ids if (column := table.find(name))})
    if ROW_NAME in frame and role == "site" and "site" not in frame and not are_row_numbers(frame[ROW_NAME]):
        frame = frame.rename(columns={ROW_NAME: "site"})
    return frame.drop(columns=ROW_NAME, errors="ignore").reset_index(drop=True)

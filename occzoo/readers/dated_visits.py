"""Visits that each have a site and a time, such as checklists or recordings, become a Survey."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing
from occzoo.readers.cameras.occasions import MAX_CLOSED_DAYS
from occzoo.readers.cameras.options import Season
from occzoo.readers.times import DAY
from occzoo.survey import cells
from occzoo.survey.plan import Plan


def wanted_species(species: Any) -> list[str]:
    """The names in species=; none if it asks for all."""
    names = (
        list(species) if pd.api.types.is_list_like(species) and not isinstance(species, dict) else [species]
    )
    if species is None:
        return []
    if not names or not all(isinstance(name, str) and name.strip() for name in names):
        raise InputError(f"species= takes a name or a list of names, not {species!r:.60}.")
    if len({cells.label(name).casefold() for name in names}) < len(names):
        raise InputError(f"species= must list each name once. It has: {listing(names)}.")
    return list(map(cells.label, names))


def season_of(seconds: np.ndarray, seasons: Sequence[Season]) -> np.ndarray:
    """Each time's season, or -1. Without seasons, all are in the first."""
    if not seasons:
        return np.zeros(len(seconds), dtype="int16")
    edges = np.searchsorted([edge for each in seasons for edge in (each.start, each.end)], seconds, "right")
    return np.where(edges % 2, edges // 2, -1).astype("int16")


def refuse_long_spans(site: np.ndarray, day: np.ndarray, sites: Sequence[str], what: str) -> None:
    """`day` counts from 1970."""
    first, last = np.full(len(sites), day.max()), np.full(len(sites), day.min())
    np.minimum.at(first, site, day)
    np.maximum.at(last, site, day)
    if (last - first).max() > MAX_CLOSED_DAYS:
        at = (last - first).argmax()
        start, end, soon = np.array([first[at], last[at], first[at] + 90], dtype="int64").astype("M8[D]")
        raise InputError(
            f"The {what} at site {sites[at]!r} span more than a year ({start} to {end}), but the models assume "
            "that occupancy does not change within a season. Give date ranges, as in "
            f'seasons={{"first": ("{start}", "{soon}"), ...}}, or pass seasons="single".'
        )


def calendar(seconds: np.ndarray) -> dict[str, np.ndarray]:
    dates = seconds.astype("int64").astype("M8[s]").astype("M8[us]")
    days, of_visit = pd.factorize(seconds // DAY)[::-1]
    return {
        "date": dates,
        "day_of_year": pd.to_datetime(days, unit="D").day_of_year.to_numpy("int64")[of_visit],
    }


def plan_of(
    by_site: pd.DataFrame,
    species: Sequence[str],
    seasons: Sequence[Season],
    site: np.ndarray,
    season: np.ndarray,
    number: np.ndarray | None = None,
) -> Plan:
    """`by_site` is indexed by id. The visits are in order of site, season and time, and by default count from 1."""
    keys = np.zeros((len(site), 4), dtype="int64")
    keys[:, 0], keys[:, 1] = site, season
    grid = len(by_site) * max(len(seasons), 1)
    keys[:, 3] = ranks(keys[:, 0] * max(len(seasons), 1) + season) + 1 if number is None else number
    sizes = {
        "season": grid,
        "unit": grid,
        "visit": len(keys),
        "record": len(keys) * len(species),
        "trait": len(species),
    }
    tables = {"site": by_site.reset_index(drop=True)}
    tables |= {name: pd.DataFrame(index=pd.RangeIndex(size)) for name, size in sizes.items()}
    names = tuple(each.name for each in seasons)
    return Plan(tuple(by_site.index.tolist()), tuple(species), names, (), True, keys, len(keys), tables)


def ranks(groups: np.ndarray) -> np.ndarray:
    """Each element's place in its group, from 0. The groups are numbers from 0, in ascending order."""
    sizes = np.bincount(groups)
    return np.arange(len(groups)) - (sizes.cumsum() - sizes).repeat(sizes)

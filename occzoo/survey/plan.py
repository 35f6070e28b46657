"""Everything about a survey except its response: who looked where and when, and the covariates."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from occzoo.errors import InputError
from occzoo.survey import cells
from occzoo.survey.pca import Component

# From coarse to fine. These are also the columns of `Plan.keys`.
LEVELS = ("site", "season", "unit", "visit")
# Visits times species, and sites times seasons times units: each is held in full.
MAX_CELLS = 100_000_000


def check_size(count: int, what: str) -> None:
    if count > MAX_CELLS:
        raise InputError(
            f"{what} come to {count:,} cells, over the limit of {MAX_CELLS:,}. Check that each role names "
            "the right column, or split the survey."
        )


@dataclass(frozen=True, eq=False)
class Plan:
    """`keys` has a row a visit: the positions of its site, season and unit, then its number.

    The first `n_visits` rows were surveyed. The rest are kept for their covariates.

    `tables` holds covariates under a RangeIndex: "site", "season" and "unit" on their full grids,
    "visit" by row of `keys`, "record" by row of `keys` and then species, and "trait" by species.
    """

    sites: tuple[str, ...]
    species: tuple[str, ...]
    seasons: tuple[str, ...]
    units: tuple[str, ...]
    seasons_ordered: bool
    keys: np.ndarray
    n_visits: int
    tables: Mapping[str, pd.DataFrame]
    full_effort: float | None = None
    derived: Mapping[str, Component] = field(default_factory=dict)
    conflicts: Mapping[str, str] = field(default_factory=dict)  # columns that cannot be used, and why
    notes: tuple[str, ...] = ()
    excluded: pd.DataFrame = field(default_factory=pd.DataFrame)  # raw records that reached no visit
    inputs: frozenset[Path] = frozenset()  # the files that were read, which no writer may replace
    # Each source's full effort. Sources number their visits apart, so two rows of `keys` may then be equal.
    sources: Mapping[str, float | None] = field(default_factory=dict)

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.sites), max(len(self.seasons), 1), max(len(self.units), 1)

    @property
    def id_names(self) -> list[str]:
        return [name for name, used in zip(LEVELS, (1, self.seasons, self.units, 1), strict=True) if used]

    @property
    def covariate_names(self) -> list[str]:
        return list(dict.fromkeys(name for table in self.tables.values() for name in table))

    @cached_property
    def indices(self) -> np.ndarray:
        """The surveyed visits' site, season and unit positions, each contiguous for compiled code."""
        return np.ascontiguousarray(self.keys[: self.n_visits, :3].T)

    def size(self, level: str) -> int:
        if level == "visit":
            return self.n_visits
        return int(np.prod(self.shape[: LEVELS.index(level) + 1]))

    def keys_at(self, level: str) -> np.ndarray:
        """The keys of a level's rows, with a column for that level and each coarser one."""
        if level == "visit":
            return self.keys[: self.n_visits]
        shape = self.shape[: LEVELS.index(level) + 1]
        return np.indices(shape).reshape(len(shape), -1).T

    def rows_at(self, level: str, keys: np.ndarray) -> np.ndarray:
        """The row of a level's grid in which each of these keys lies."""
        depth = LEVELS.index(level) + 1
        return np.ravel_multi_index(tuple(keys[:, :depth].T), self.shape[:depth])

    def ids(self, keys: np.ndarray) -> pd.DataFrame:
        """The labels of these keys."""
        labels = {"site": self.sites, "season": self.seasons, "unit": self.units}
        columns = {}
        for name, positions in zip(LEVELS, keys.T, strict=False):
            if name == "visit":
                columns[name] = positions.copy()
            elif labels[name]:
                columns[name] = pd.array(labels[name], dtype="str").take(positions)
        return pd.DataFrame(columns)

    def with_tables(self, **tables: pd.DataFrame) -> "Plan":
        return replace(self, tables={**self.tables, **tables})


def pairs(rows: np.ndarray, columns: np.ndarray, width: int) -> np.ndarray:
    """Positions in a row-major grid."""
    return (rows[:, None] * width + columns).ravel()


def arrange(plan: Plan, y: np.ndarray) -> tuple[Plan, np.ndarray]:
    """Put the surveyed visits first and in order. `y` has a row for each of the plan's keys."""
    n_species = len(plan.species)
    recorded = ~np.isnan(y)
    surveyed = recorded.any(axis=1)
    by_visit, by_record = plan.tables["visit"].copy(deep=False), plan.tables["record"]
    for name in list(by_record):
        codes = pd.factorize(by_record[name])[0]
        # A gap in a species' own record is not filled from another species, whose value may not apply.
        codes[(codes < 0) & recorded.ravel()] = len(codes)
        first, clashes = cells.first_in_group(codes, np.arange(len(codes)) // n_species, len(y))
        if not len(clashes):
            by_visit[name] = cells.take(by_record[name], first)
            by_record = by_record.drop(columns=name)

    order = np.lexsort((*plan.keys.T[::-1], ~surveyed))
    informative = by_visit.notna().any(axis=1).to_numpy() | bool(len(by_record.columns))
    order = order[(surveyed | informative)[order]]
    plan = plan.with_tables(
        visit=cells.take_rows(by_visit, order),
        record=cells.take_rows(by_record, pairs(order, np.arange(n_species), n_species)),
    )
    n_visits = int(surveyed.sum())
    return replace(plan, keys=plan.keys[order], n_visits=n_visits), y[order[:n_visits]]


def subset(
    plan: Plan, y: np.ndarray, sites: np.ndarray, seasons: np.ndarray, species: np.ndarray
) -> tuple[Plan, np.ndarray]:
    """Keep these ascending positions. Visits that are left with no record become unsurveyed."""
    _, n_seasons, n_units = plan.shape
    rows = np.flatnonzero(np.isin(plan.keys[:, 0], sites) & np.isin(plan.keys[:, 1], seasons))
    keys = plan.keys[rows]
    keys[:, 0], keys[:, 1] = np.searchsorted(sites, keys[:, 0]), np.searchsorted(seasons, keys[:, 1])
    site_seasons = pairs(sites, seasons, n_seasons)
    kept = {
        "site": sites,
        "season": site_seasons,
        "unit": pairs(site_seasons, np.arange(n_units), n_units),
        "visit": rows,
        "record": pairs(rows, species, len(plan.species)),
        "trait": species,
    }
    smaller = replace(
        plan,
        sites=tuple(plan.sites[i] for i in sites),
        seasons=tuple(plan.seasons[i] for i in seasons) if plan.seasons else (),
        species=tuple(plan.species[i] for i in species),
        keys=keys,
        tables={name: cells.keep_rows(table, kept[name]) for name, table in plan.tables.items()},
    )
    padded = np.full((len(plan.keys), len(species)), np.nan)
    padded[: plan.n_visits] = y[:, species]
    return arrange(smaller, padded[rows])

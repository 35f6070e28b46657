"""The rows at which to predict: a survey's, a table's or a grid's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from occzoo.errors import InputError, listing, warn
from occzoo.model.layout import ID_COLUMNS, level_ids, row_kinds
from occzoo.predictors.expressions import level_text
from occzoo.readers import read_table
from occzoo.readers.tables import read_rows
from occzoo.results.grids import grid_table
from occzoo.results.rasters import read_raster
from occzoo.results.typical import Covariate
from occzoo.survey import Survey

type NewData = pd.DataFrame | xr.Dataset | Mapping[str, Any] | Survey | str | Path | None
type Needs = Mapping[str | None, list[str]]  # columns, by the species whose values they take


@dataclass(frozen=True)
class Rows:
    ids: pd.DataFrame
    frames: dict[Any, pd.DataFrame]  # the covariates as each species sees them
    usable: np.ndarray
    grid: xr.DataArray | None = None  # whose cells the rows are
    own: pd.DataFrame | None = None  # all the columns of a table of new data, ids included
    index: pd.Index | None = None  # a DataFrame's, by which pandas lines a result up with it

    @classmethod
    def of(
        cls, ids: pd.DataFrame, frames: dict[str | None, pd.DataFrame], grid: Any = None, own: Any = None
    ) -> "Rows":
        usable = np.all([frame.notna().all(axis=1) for frame in frames.values()], axis=0)
        return cls(ids, frames, usable, grid, own)

    def subset(self, kept: np.ndarray) -> "Rows":
        frames = {owner: frame[kept].reset_index(drop=True) for owner, frame in self.frames.items()}
        own = None if self.own is None else self.own[kept].reset_index(drop=True)
        return Rows(self.ids[kept].reset_index(drop=True), frames, self.usable[kept], own=own)

    @property
    def is_tile(self) -> bool:
        return self.grid is not None and self.grid.encoding["is_tile"]

    def with_values(self, at: Mapping[str, Any], needs: Needs) -> "Rows":
        """With the columns in `needs` alone, some of them set to one value."""
        frames = {}
        for owner, columns in needs.items():
            whole = self.frames[owner].assign(**at)
            frames[owner] = whole[[name for name in columns if name in whole]]
        own = None if self.own is None else self.own.assign(**at)
        return replace(self, frames=frames, own=own)

    def distinct(self) -> tuple["Rows", np.ndarray]:
        """With only the first usable of those that have the same covariates, and for each row, that one."""
        kinds = row_kinds(
            [self.usable, *(frame[name] for frame in self.frames.values() for name in frame)],
            len(self.usable),
        )
        same = np.unique(kinds, return_index=True)[1][kinds]
        return replace(self, usable=self.usable & (same == np.arange(len(same)))), same

    def outside(self, fitted: Mapping[str, Covariate]) -> np.ndarray:
        """Which rows go beyond the fitted range of a covariate. It warns if any do, except in a tile."""
        beyond, ranges = np.zeros(len(self.usable), dtype=bool), {}
        for name, values in (item for frame in self.frames.values() for item in frame.items()):
            if name in fitted and (out := fitted[name].outside(values) & self.usable).any():
                beyond |= out
                ranges[name] = f"{name} ({fitted[name].values.min():.7g} to {fitted[name].values.max():.7g})"
        if ranges and not self.is_tile:
            warn(
                f"{beyond.sum():,} of {self.usable.sum():,} {'rows' if self.grid is None else 'cells'} lie outside the "
                f"fitted range of {' or '.join(ranges.values())}. Their predictions are extrapolations."
            )
        return beyond


def site_dimensions(ids: pd.DataFrame) -> tuple[dict[Any, int], dict[Any, Any]]:
    """The sizes and coordinates for draws at these rows: by site and season if they are that grid, else by site."""
    if list(ids) == ["site", "season"]:
        axes = {name: np.asarray(ids[name].unique()) for name in ids}
        if pd.MultiIndex.from_frame(ids).equals(pd.MultiIndex.from_product(list(axes.values()))):
            return {name: len(labels) for name, labels in axes.items()}, axes
    return {"site": len(ids)}, {name: ("site", column.to_numpy()) for name, column in ids.items()}


def survey_rows(survey: Survey, needs: Needs, source: str = "", coarsest: str = "site") -> Rows:
    """The coarsest rows at which every covariate has one value. Of the visits, only a `source`'s own."""
    survey = survey.seen_by(source) if source in survey.sources else survey
    wanted = [(name, who) for who, columns in needs.items() for name in columns]
    levels = ID_COLUMNS[ID_COLUMNS.index(coarsest) : -1]
    level = next((at for at in levels if all(survey.serves(at, *each) for each in wanted)), "visit")
    ids = level_ids(survey, level)
    none = np.zeros(len(ids), dtype=bool)
    rows = Rows.of(ids, {who: survey.covariates(level, columns, who, none) for who, columns in needs.items()})
    return rows.subset(survey.visits_of(source)) if level == "visit" and source in survey.sources else rows


def opened(newdata: Any, x: str = "x", y: str = "y") -> Any:
    """Any kind of grid as a Dataset. A file's coordinates are named `x` and `y`."""
    if isinstance(newdata, str | Path) and Path(newdata).suffix.lower() in (".tif", ".tiff"):
        return read_raster(newdata, x, y)
    return newdata.to_dataset(name=newdata.name or "layer") if isinstance(newdata, xr.DataArray) else newdata


def new_rows(
    newdata: Any,
    survey: Survey,
    needs: Needs,
    texts: Sequence[str],
    may_lack_site: bool = False,
    may_lack_any: bool = False,
) -> Rows:
    """`texts` are the columns that held text when fitted, so that a file's level 007 stays 007.

    If they `may_lack_site`, rows without one get a blank. If they `may_lack_any` column, it is left out.
    """
    newdata = opened(newdata)
    raw = [name for recipe in survey.derived.values() for name in recipe.columns]
    used = list(dict.fromkeys([*(name for names in needs.values() for name in names), *raw]))
    used = [name for name in used if not (may_lack_site and name == "site")]
    if isinstance(newdata, xr.Dataset):
        table, grid = grid_table(newdata, used)
    elif isinstance(newdata, str | Path):
        table, grid = read_rows(newdata, [*ID_COLUMNS[:3], *texts], used), None
    else:
        table, grid = as_table(newdata), None
    ids = table[[name for name in table if str(name).lower() in ID_COLUMNS]].rename(columns=str.lower)
    ids = ids.loc[:, ~ids.columns.duplicated()]
    spelled = {name: next(n for n in table if str(n).lower() == name) for name in ids if name not in table}
    own = table.rename(columns={theirs: ours for ours, theirs in spelled.items()})
    table = survey.complete(table.assign(**{name: ids[name] for name in ids if name not in table}))
    if may_lack_site:
        table = table.assign(site=_sites_or_blanks(table, survey))
    frames = {}
    for owner, columns in needs.items():
        traits = {
            n: survey.traits.loc[owner, n] for n in columns if owner and n in survey.traits and n not in table
        }
        lacking = [name for name in columns if name not in table and name not in traits]
        for name in () if may_lack_any else lacking:
            known = table if grid is None else newdata.variables
            raise InputError(
                f"The new data lack the column {name!r}. They have {listing(known, 20)}. Add it, or set it with at=."
            )
        frames[owner] = table.assign(**traits)[[name for name in columns if name not in lacking]]
    rows = Rows.of(ids, frames, grid, own if grid is None else None)
    return replace(rows, index=newdata.index) if isinstance(newdata, pd.DataFrame) else rows


def _sites_or_blanks(table: pd.DataFrame, survey: Survey) -> Any:
    if "site" in table:
        return table["site"].map(level_text, na_action="ignore").astype("str").fillna("")
    for name, values in table.drop(columns=list(survey.columns), errors="ignore").items():
        if len(values) and values.map(level_text, na_action="ignore").isin(survey.sites.index).all():
            raise InputError(
                f"The column {name!r} holds the ids of fitted sites. Rename it 'site' to predict with their factors, "
                'or pass groups="new" if the rows are other sites.'
            )
    return ""


def as_table(newdata: Any) -> pd.DataFrame:
    if isinstance(newdata, str | Path):
        return read_table(newdata, ids=ID_COLUMNS[:3])
    if isinstance(newdata, Mapping):
        single = all(np.ndim(value) == 0 for value in newdata.values())
        return pd.DataFrame([newdata] if single else newdata).reset_index(drop=True)
    if not isinstance(newdata, pd.DataFrame):
        raise InputError(
            f"newdata must be a DataFrame, a dict, a grid or a file, not a {type(newdata).__name__}."
        )
    if newdata.columns.has_duplicates:
        raise InputError(
            f"The new data repeat the column {newdata.columns[newdata.columns.duplicated()][0]!r}."
        )
    named = [name for name in newdata.index.names if name is not None and name not in newdata]
    return (newdata.reset_index(named) if named else newdata).reset_index(drop=True)


def usable_in_all(scenarios: list[Rows]) -> np.ndarray:
    first = scenarios[0]
    for rows in scenarios[1:]:
        same_grid = first.grid is None or (
            rows.grid is not None
            and first.grid.dims == rows.grid.dims
            and first.grid.coords.equals(rows.grid.coords)
        )
        if not (same_grid and len(first.usable) == len(rows.usable) and first.ids.equals(rows.ids)):
            raise InputError(
                "The two scenarios must have the same rows or cells, in one order. Grids need one order of dimensions "
                "too, as from grid.transpose(y, x)."
            )
    return np.asarray(np.all([rows.usable for rows in scenarios], axis=0))

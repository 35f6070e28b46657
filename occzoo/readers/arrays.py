"""Arrays over sites, visits, seasons and species become records."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing
from occzoo.readers.blocks import block_of, find_blocks
from occzoo.readers.layouts import Records, read_covariates
from occzoo.readers.roles import Roles, read_ids, read_response
from occzoo.readers.sources import Table
from occzoo.readers.tables import load_table
from occzoo.readers.wide_seasons import seasons_of_columns
from occzoo.survey import cells
from occzoo.survey.names import ID_ROLES, set_aside
from occzoo.survey.plan import check_size

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class Layer:
    """Values over some of the dimensions, the last changing fastest. Flat, so that a factor keeps its levels."""

    dims: tuple[str, ...]
    values: pd.Series

    @classmethod
    def of(cls, dims: Sequence[str], array: Any) -> "Layer":
        return cls(tuple(dims), pd.Series(np.asarray(array).ravel()))


@dataclass(frozen=True)
class Arrays(Table):
    """As a table it has a row a site, with the ids if there are any, so other tables link to it as to a file."""

    kind: str = "array"
    y: np.ndarray = field(default_factory=lambda: np.empty(0))
    dims: tuple[str, ...] = ()
    labels: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    covariates: Mapping[str, Layer] = field(default_factory=dict)

    @classmethod
    def of(
        cls, name: str, kind: str, y: "xr.DataArray", covariates: Mapping[str, Layer], roles: Roles
    ) -> "Arrays":
        """The dimensions of `y` are named by their roles."""
        if not y.size:
            raise InputError(f"{name} is empty.")
        check_size(y.size * max(len(covariates), 1), f"The detections and covariates of {name}")
        labels = {str(dim): index.tolist() for dim, index in y.indexes.items()}
        covariates, column = dict(covariates), roles.name_of("site") or "site"
        sites = pd.DataFrame(index=pd.RangeIndex(1, y.sizes["site"] + 1))
        own = next((key for key in covariates if key.casefold() == column.casefold()), "")
        if own and covariates[own].dims == ("site",) and (roles.site or covariates[own].values.is_unique):
            sites[column] = cells.as_text(covariates.pop(own).values).array
        elif "site" in labels:
            sites[column] = cells.as_text(pd.Series(labels["site"], dtype=object)).array
        dims = tuple(map(str, y.dims))
        return cls(sites, name, "row", kind=kind, y=y.values, dims=dims, labels=labels, covariates=covariates)

    def records(self, roles: Roles) -> Records:
        sizes = dict(zip(self.dims, self.y.shape, strict=True))
        for role in ("season", "unit", "visit"):
            if getattr(roles, role) and role not in sizes:
                raise InputError(
                    f"{role}= names a column, but {self.name} has none. Leave it out, or use dims=."
                )
        places = dict(zip(self.dims, np.indices(self.y.shape).reshape(len(sizes), -1), strict=True))
        ids = self._ids(sizes, places, roles)
        columns = {}
        for name, layer in self.covariates.items():
            factors = ["x"] * (name.casefold() in map(str.casefold, roles.factors))
            table = load_table(layer.values.to_frame("x"), self.name, factors)
            at = np.ravel_multi_index([places[d] for d in layer.dims], [sizes[d] for d in layer.dims])
            heading = set_aside(name) if name.casefold() in ID_ROLES or name == "y" else name
            columns[heading] = cells.take(table.keeping(table.frame, factors).frame["x"], at)
        rows = pd.Index(places["site"] + 1)
        table = Table(pd.DataFrame(columns, ids.index).set_axis(rows), self.name, "row")
        covariates, measures = read_covariates(table, roles, ids, {name: name for name in columns})
        y = read_response(Table(pd.DataFrame({"y": self.y.ravel()}, rows), self.name, "row"), "y", ids)
        shape = " x ".join(
            f"{size} {dim}{'s' * (size > 1 and dim != 'species')}" for dim, size in sizes.items()
        )
        return Records(ids, y, covariates, True, measures, (f"{self.name}: {self.kind}; {shape}.",))

    def _ids(self, sizes: dict[str, int], places: dict[str, np.ndarray], roles: Roles) -> pd.DataFrame:
        ids = cells.take_rows(read_ids(self, {"site": roles.name_of("site") or "site"}), places["site"])
        first = np.zeros(len(ids), "int64")
        if species := species_names(self.name, self.labels, sizes.get("species", 1), roles):
            ids["species"] = _repeated(species, places.get("species", first))
        if "unit" in sizes:
            ids["unit"] = _repeated(_names(self.name, self.labels, "unit", sizes["unit"]), places["unit"])
        visits, at = self._visits(sizes.get("visit", 1), roles), places.get("visit", first)
        ids["visit"] = visits.to_numpy()[at]
        if "season" in sizes:
            if roles.visits_per_season is not None:
                raise InputError(f"{self.name} has seasons of its own. Leave out visits_per_season=.")
            ids["season"] = self._seasons(sizes["season"], roles)[places["season"]]
            if visits.dtype.kind != "M":
                # Visits run on through the seasons, as do the columns of a table of effort.
                ids["visit"] += places["season"] * visits.max()
        elif split := seasons_of_columns(list(map(cells.label, visits.sort_values())), {}, roles, self.name):
            in_order = pd.Categorical(split, list(dict.fromkeys(split)), ordered=True)
            ids["season"] = in_order[visits.argsort().argsort().to_numpy()[at]]
        return ids

    def _seasons(self, size: int, roles: Roles) -> pd.Categorical:
        names = _names(self.name, self.labels, "season", size)
        stated = [] if roles.season_order in (None, "file") else list(roles.season_order or ())
        if "season" not in self.labels and stated:
            if len(stated) != size:
                raise InputError(f"season_order= names {len(stated)} seasons, but {self.name} has {size}.")
            names = stated
        are_years = all(len(name) == 4 and name.isdigit() for name in names)
        return pd.Categorical(names, sorted(names) if are_years else names)

    def _visits(self, size: int, roles: Roles) -> pd.Series:
        """Each visit's date, or else its rank: as for a table's headings, V10 comes after V9 wherever it stands."""
        names = _names(self.name, self.labels, "visit", size)
        order = {
            name: visit for visit, name in block_of(names, find_blocks(names, roles.dayfirst)).columns.items()
        }
        visits = pd.Series([order[name] for name in names])
        return visits.astype("M8[us]") if visits.dtype.kind == "M" else visits.rank().astype("int64")


def _names(name: str, labels: Mapping[str, Sequence[Any]], role: str, size: int) -> list[str]:
    names = cells.as_text(pd.Series(labels.get(role, range(1, size + 1)), dtype=object))
    if names.hasnans or not names.is_unique:
        raise InputError(f"In {name}, each {role} needs a name of its own, but they are {listing(names)}.")
    return list(names)


def species_names(name: str, labels: Mapping[str, Sequence[Any]], size: int, roles: Roles) -> list[str]:
    """Their own, or else those of species=. One species needs none."""
    stated = [roles.species] if isinstance(roles.species, str) else list(roles.species or ())
    if "species" in labels:
        own = _names(name, labels, "species", size)
        # A string that is none of them names the dimension, or the column of a table.
        if stated != own and (isinstance(roles.species, tuple) or roles.species in own):
            raise InputError(
                f"{name} names its own species, {listing(own)}. Leave out species=, and choose among "
                "them with survey.select(species=...)."
            )
        return own
    if len(stated) != size and (stated or size > 1):
        raise InputError(
            f"{name} has {size} species without names. List {size}, first to last, with species=[...]."
        )
    return stated


def _repeated(names: list[str], places: np.ndarray) -> pd.Series:
    return cells.take(pd.Series(names, dtype="str"), places)

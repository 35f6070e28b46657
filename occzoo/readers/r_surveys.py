"""Surveys as R's packages hold them: unmarked's frames, spOccupancy's lists, and lists of matrices."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from occzoo.errors import InputError, listing
from occzoo.readers.arrays import Arrays, Layer, species_names
from occzoo.readers.blocks import find_blocks
from occzoo.readers.labelled_arrays import from_array
from occzoo.readers.r_objects import as_table, read_object
from occzoo.readers.roles import Roles
from occzoo.readers.sources import Table, flat_frame
from occzoo.survey import cells
from occzoo.survey.names import set_aside

_ONCE_EACH = ("unmarkedFrameDS", "unmarkedFrameMPois")  # whose columns are not repeated visits
# What the primary periods of each kind are, if it has any.
_FRAMES = {
    **dict.fromkeys(["unmarkedFrame", "unmarkedFrameOccu", "unmarkedFramePCount", "unmarkedFrameOccuFP"], ""),
    **dict.fromkeys(["unmarkedFrameOccuMulti", "unmarkedFrameOccuComm", "unmarkedFrameOccuCOP"], ""),
    **dict.fromkeys(["unmarkedMultFrame", "unmarkedFrameOccuMS", "unmarkedFrameOccuTTD"], "season"),
    "unmarkedFrameGOccu": "unit",
    **dict.fromkeys(_ONCE_EACH, ""),
}
_MEASURE_SLOTS = {"surveyLength": "limit", "L": "effort"}
_LIST_PARTS = ("occ.covs", "abund.covs", "det.covs", "coords")
_LAYOUTS = (
    ("site", "visit"),
    ("species", "site", "visit"),
    ("site", "season", "visit"),
    ("species", "site", "season", "visit"),
)
_NOT_SPECIES = r"(?i)\D{0,6}(19|20)[0-9]{2}|(season|year|session)[._ ]?[0-9]+|effort|sites|.*covs"
_BY_HAND = "To read its detections as repeated visits all the same, name them, as in sheet={!r}."

type Named = list[tuple[str, Layer]]


def load_objects(source: Any, title: str, purpose: str, roles: Roles) -> Table | dict[str, Table]:
    """The detections in an R file, in what `read_r` gave, or in an array. A plain Table is still to be typed."""
    if isinstance(source, str | os.PathLike):
        sheet = roles.opening(purpose)["sheet"]
        return _from_r(*read_object(Path(source).expanduser(), sheet, purpose, roles.encoding), roles)
    if isinstance(source, np.ndarray | xr.DataArray | xr.Dataset):
        if isinstance(source, xr.DataArray) and source.dims == ("dim_0", "dim_1"):
            return _matrix_or_table(source, title, roles)
        return from_array(source, title.replace("table", "array", 1), roles)
    if not isinstance(source, Mapping | list):
        raise InputError(f"Give {title} as a path, a DataFrame or an array, not as {type(source).__name__}.")
    return _from_r(source, "the list of detections", "", roles)


def _from_r(found: Any, name: str, within: str, roles: Roles) -> Table | dict[str, Table]:
    """`within` is what sheet= would put before the name of one of the parts."""
    if not isinstance(found, Mapping | list):
        return _matrix_or_table(found, name, roles)
    if isinstance(found, Mapping) and (
        isinstance(found.get("class"), str) or {"y", "detection_history"} & {*found}
    ):
        if roles.y is not None:
            raise InputError(f"{name} says where its detections are. Leave out y=.")
        if isinstance(found.get("class"), str):
            return _unmarked(found, name, roles, within)
        return _sp_occupancy(found, name, roles, within) if "y" in found else _camtrap(found, name, roles)
    return _species_list(found, name, roles, within)


def _matrix_or_table(found: Any, name: str, roles: Roles) -> Table:
    """A matrix may hold ids and covariates beside its visits, which only its headings can tell apart."""
    if isinstance(found, np.ndarray) or (isinstance(found, xr.DataArray) and (found.ndim != 2 or roles.dims)):
        return from_array(found, name, roles)
    table = as_table(found, name)
    blocks = find_blocks(list(dict.fromkeys(map(cells.label, table))), roles.dayfirst)
    lists_columns = roles.y or (isinstance(roles.species, tuple) and len(roles.species) > 1)
    if not lists_columns and any(len(block.columns) == table.shape[1] for block in blocks.values()):
        return from_array(_matrix(found, name) if isinstance(found, pd.DataFrame) else found, name, roles)
    return Table(flat_frame(table, name), name, "row")


def _matrix(found: Any, name: str) -> xr.DataArray:
    """Detections, with dimensions dim_0, dim_1 and so on."""
    if isinstance(found, pd.DataFrame):
        rows = {"dim_0": found.index.to_numpy()} if found.index.inferred_type == "string" else {}
        return xr.DataArray(found.to_numpy(), rows | {"dim_1": found.columns.to_numpy()}, ["dim_0", "dim_1"])
    if not isinstance(found, xr.DataArray | np.ndarray):
        raise InputError(f"{name} is not a matrix of detections.")
    found = xr.DataArray(found)
    return found.rename({dim: f"dim_{at}" for at, dim in enumerate(found.dims)})


def _stacked(found: Any, name: str) -> xr.DataArray:
    """An unmarkedFrame's matrices as one array, with the species last."""
    items = found.values() if isinstance(found, Mapping) else found
    first, *rest = (_matrix(item, f"The ylist of {name}") for item in items)
    if any(each.shape != first.shape for each in rest):
        raise InputError(f"In {name}, the species' matrices differ in size.")
    _refuse_shuffled([each.indexes["dim_0"] for each in (first, *rest) if "dim_0" in each.coords], name)
    coords = {**first.indexes, **({"species": list(found)} if isinstance(found, Mapping) else {})}
    return xr.DataArray(np.stack([first, *rest], -1), coords, [*first.dims, "species"])


def _refuse_shuffled(names: list[pd.Index], name: str) -> None:
    if any(set(other) == set(names[0]) and list(other) != list(names[0]) for other in names[1:]):
        raise InputError(
            f"The parts of {name} have the same site names in different orders, so R pairs the wrong rows. "
            "In R, put them in one order, or remove the names that are wrong."
        )


def _species_list(found: Any, name: str, roles: Roles, within: str) -> dict[str, Table]:
    own = {"species": list(found)} if isinstance(found, Mapping) else {}
    items = list(found.values() if own else found)
    tables = [
        at for at, item in enumerate(items) if isinstance(item, xr.DataArray | np.ndarray | pd.DataFrame)
    ]
    if not tables:
        raise InputError(f"{name} is a list with no matrix or data frame in it.")
    if len(tables) < len(items) or any(re.fullmatch(_NOT_SPECIES, key) for key in own.get("species", ())):
        part = list(found)[tables[0]] if own else tables[0] + 1
        raise InputError(
            f"{name} is a list{f' of {listing(found)}' * bool(own)}, whose parts are not all species. "
            f"Name one part, as in sheet='{within}{part}'."
        )
    names = species_names(name, own, len(items), roles) or ["1"]
    plain = replace(roles, species=None)
    return {
        key: _matrix_or_table(item, f"{name}, {key!r}", plain) for key, item in zip(names, items, strict=True)
    }


def _camtrap(found: Mapping[str, Any], name: str, roles: Roles) -> Arrays:
    y = _matrix(found["detection_history"], name)
    arrays, sizes = from_array(y, name, roles), dict(zip(("site", "visit"), y.shape, strict=False))
    if "effort" in found:
        effort = _fitted(found["effort"], f"effort of {name}", [("site", "visit")], sizes)
        arrays = replace(arrays, covariates={"effort": effort})
    return replace(arrays, kind="camtrapR's detection history")


def _unmarked(slots: Mapping[str, Any], name: str, roles: Roles, within: str) -> Arrays:
    kind = slots["class"]
    if kind.startswith("unmarkedFit"):
        raise InputError(f"{name} is a fitted model. For its survey, pass sheet={within + 'data'!r}.")
    if kind not in _FRAMES:
        raise InputError(
            f"{name} is of the class {kind}, whose design no model here shares. The classes that are read are "
            f"{listing(_FRAMES, 20)}. " + _BY_HAND.format(within + "y") * ("y" in slots)
        )
    types = np.ravel(slots.get("type", [0, 1, 0]) if kind == "unmarkedFrameOccuFP" else [0, 1, 0])
    to_y = slots.get("obsToY")
    meaning, layers = _counted_once(slots)
    are_repeats = kind not in _ONCE_EACH and (to_y is None or _is_identity(np.asarray(to_y)))
    if types[0] or np.count_nonzero(types) > 1 or not (meaning or are_repeats):
        raise InputError(
            f"{name} is an {kind} whose columns are not all visits of one type, as the models here need. "
            + _BY_HAND.format(within + "y")
        )
    if roles.dims:
        raise InputError(f"{name} is an {kind}, which has its own layout. Leave out dims=.")
    y = _stacked(slots["ylist"], name) if slots.get("ylist") else _matrix(slots.get("y"), f"The y of {name}")
    periods = float(np.ravel(slots.get("numPrimary", [1]))[0])
    if y.ndim != 2 + ("species" in y.dims) or not periods >= 1 or y.shape[1] % periods:
        raise InputError(
            f"In {name}, y is not a matrix whose columns divide into {periods:g} primary periods."
        )
    outer = {"site": y.shape[0]} | ({_FRAMES[kind] or "season": int(periods)} if periods > 1 else {})
    inner = outer | {"visit": y.shape[1] // int(periods)}
    sizes = inner | ({"species": y.shape[2]} if y.ndim == 3 else {})
    for slot, dims in [("siteCovs", ["site"]), ("yearlySiteCovs", outer), ("obsCovs", inner)]:
        if slots.get(slot) is not None:
            layers += _columns(slots[slot], f"the {slot} of {name}", tuple(dims), sizes)
    for slot, role in _MEASURE_SLOTS.items():
        if slots.get(slot) is not None:
            layers.insert(
                0, (role, _fitted(slots[slot], f"{slot} of {name}", [tuple(inner)], sizes, flat=True))
            )
    for key, values in (slots.get("speciesCovs") or {}).items():
        choices = [("species",), ("site", "species"), ("site", "visit", "species")]
        layers.append((key, _fitted(values, f"{key!r} of {name}", choices, sizes)))
    coords = {
        ours: y[theirs].values
        for theirs, ours in [("dim_0", "site"), ("species", "species")]
        if theirs in y.coords
    }
    y = xr.DataArray(y.values.reshape(list(sizes.values())), coords, list(sizes))
    return _arrays(name, kind + meaning, y, layers, [slots.get("siteCovs")], roles)


def _counted_once(slots: Mapping[str, Any]) -> tuple[str, Named]:
    """For a frame of removals or distances: words for the observation that it needs, and covariates that say so."""
    if "removalPiFun" in np.ravel(slots.get("piFun", "")).tolist():
        return ", whose visits are passes, for observation=Removals()", []
    breaks = np.ravel(slots.get("dist.breaks", []))
    if len(breaks) - 1 != getattr(slots.get("y"), "shape", [0])[-1]:
        return "", []
    edges, transect = list(map(cells.label, breaks)), np.ravel(slots.get("survey", "point"))[0]
    words = f", whose visits are bins, for observation=Distances(breaks=[{', '.join(edges)}], transect='{transect}')"
    layers = [("visit_label", Layer.of(["visit"], [f"{near}-{far}" for near, far in pairwise(edges)]))]
    if transect == "line":
        layers.append(
            ("tlength", _fitted(slots.get("tlength"), "tlength", [("site",)], {"site": len(slots["y"])}))
        )
        words += " and offset(log(tlength))"
    return words, layers


def _is_identity(matrix: np.ndarray) -> bool:
    return matrix.ndim == 2 and len(matrix) == matrix.shape[1] == np.count_nonzero(matrix) == matrix.trace()


def _sp_occupancy(parts: Mapping[str, Any], name: str, roles: Roles, within: str) -> Arrays:
    if others := [part for part in parts if part not in ("y", "grid.index", *_LIST_PARTS)]:
        raise InputError(
            f"{name} has the parts {listing(others)}, so it is not spOccupancy's list for one survey of repeated "
            "visits. " + _BY_HAND.format(within + "y")
        )
    y = _matrix(parts["y"], f"The y of {name}")
    coords = parts.get("coords")
    if coords is not None:
        is_bare = isinstance(coords, xr.DataArray) and coords.dims[-1] not in coords.coords
        coords = as_table(coords, f"The coords of {name}")
        coords = coords.rename(columns={"V1": "X", "V2": "Y"}) if is_bare else coords
        if parts.get("grid.index") is not None:
            coords = cells.take_rows(
                coords, pd.RangeIndex(1, len(coords) + 1).get_indexer(parts["grid.index"])
            )
    parts = {**parts, "coords": coords}
    readings, faults = {}, []
    for dims in [tuple(roles.dims)] if roles.dims else _LAYOUTS:
        if len(dims) == y.ndim and dims in _LAYOUTS:
            try:
                readings[dims] = _list_covariates(parts, name, dict(zip(dims, y.shape, strict=True)))
            except InputError as error:
                faults.append(error)
    if faults and not readings:
        raise faults[0]
    if len(readings) != 1:
        choices = " or ".join(f"dims={list(dims)}" for dims in _LAYOUTS if len(dims) == y.ndim)
        raise InputError(
            f"The y of {name} is {' x '.join(map(str, y.shape))}. "
            + (f"Say what that is with {choices}." if choices else "It needs sites and visits.")
        )
    ((dims, layers),) = readings.items()
    y = y.rename(dict(zip(y.dims, dims, strict=True))).drop_vars("visit", errors="ignore")
    return _arrays(name, "spOccupancy's list", y, layers, [parts.get("occ.covs"), coords], roles)


def _list_covariates(parts: Mapping[str, Any], name: str, sizes: dict[str, int]) -> Named:
    nested = [dim for dim in sizes if dim != "species"]
    layers = []
    for part in _LIST_PARTS:
        found = parts.get(part)
        if isinstance(found, Mapping):
            depth = len(nested) - (part in ("occ.covs", "coords"))
            choices = [tuple(nested[: at + 1]) for at in range(depth)]
            layers += [(k, _fitted(v, f"{part}${k} of {name}", choices, sizes)) for k, v in found.items()]
        elif found is not None and len(found):
            layers += _columns(found, f"the {part} of {name}", ("site",), sizes)
    return layers


def _columns(found: Any, name: str, dims: tuple[str, ...], sizes: Mapping[str, int]) -> Named:
    if isinstance(found, pd.DataFrame) and found.columns.empty:
        return []
    table, rows = as_table(found, name), prod(sizes[dim] for dim in dims)
    if len(table) != rows:
        raise InputError(
            f"There are {len(table)} rows in {name}, but y needs {rows}: one a {' and '.join(dims)}."
        )
    return [(cells.label(key), Layer(dims, values.reset_index(drop=True))) for key, values in table.items()]


def _fitted(
    found: Any, name: str, choices: Sequence[tuple[str, ...]], sizes: Mapping[str, int], flat: bool = False
) -> Layer:
    """A covariate over the first of the `choices` of dimensions that has its shape. If `flat`, its size will do."""
    shape = getattr(found, "shape", ())
    for dims in choices:
        wanted = tuple(sizes.get(dim, 0) for dim in dims)
        if shape in (wanted, (*wanted, 1)) or (flat and shape == (wanted[0], prod(wanted[1:]))):
            if isinstance(found, pd.DataFrame):
                by_column = pd.concat([values for _, values in found.items()], ignore_index=True)
                return Layer(
                    dims, cells.take(by_column, np.arange(found.size).reshape(shape, order="F").ravel())
                )
            return (
                Layer(dims, found.reset_index(drop=True))
                if isinstance(found, pd.Series)
                else Layer.of(dims, found)
            )
    shapes = " or ".join(" x ".join(f"{sizes.get(dim, 0)} ({dim})" for dim in dims) for dims in choices)
    raise InputError(f"The {name} is {' x '.join(map(str, shape)) or 'no array'}, but y needs {shapes}.")


def _arrays(name: str, kind: str, y: xr.DataArray, layers: Named, by_site: list[Any], roles: Roles) -> Arrays:
    """These packages link their parts by position, and rows are sites whatever they are called."""
    tables = [as_table(each, name) if isinstance(each, xr.DataArray) else each for each in by_site]
    names = [y.indexes["site"]] if "site" in y.coords else []
    names += [t.index for t in tables if isinstance(t, pd.DataFrame) and t.index.inferred_type == "string"]
    _refuse_shuffled(names, name)
    if names and names[0].is_unique:
        y = y.assign_coords(site=names[0].to_numpy())
    elif names:
        y, layers = (
            y.drop_vars("site", errors="ignore"),
            [*layers, (set_aside("site"), Layer.of(["site"], names[0]))],
        )
    covariates: dict[str, Layer] = {}
    for key, layer in layers:
        twin = covariates.get(key)
        if twin and twin.dims == layer.dims and not cells.differs(twin.values, layer.values).any():
            continue
        while key in covariates:
            kind, key = f"{kind}, whose second {key!r} is '{key}_{layer.dims[-1]}'", f"{key}_{layer.dims[-1]}"
        covariates[key] = layer
    return Arrays.of(name, kind, y, covariates, roles)

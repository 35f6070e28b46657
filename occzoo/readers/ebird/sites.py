"""Checklists become repeat visits: sites from localities or a grid, thinned in space and capped in number."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from occzoo.readers.cameras.coordinates import project
from occzoo.readers.dated_visits import ranks
from occzoo.readers.ebird.checklists import Checklists
from occzoo.readers.ebird.files import as_ids


@dataclass(frozen=True)
class Sites:
    table: pd.DataFrame  # by id: longitude, latitude, x_km and y_km
    projection: str


def place(checklists: Checklists, km: float | None, crs: Any) -> Sites:
    """Gives the checklists a column `site`, in place of their coordinates."""
    columns = checklists.columns
    site, localities = pd.factorize(columns["locality"], sort=True)
    # A locality has one position; in a file pieced together from several releases, its last one.
    last = np.zeros(len(localities), dtype="int64")
    np.maximum.at(last, site, np.arange(len(site)))
    longitude, latitude = columns.pop("longitude")[last], columns.pop("latitude")[last]
    east, north, projection = project(longitude, latitude, crs)
    if km is None:
        ids = pd.Index(as_ids(localities, "locality"), dtype="str")
        del columns["locality"]
    else:
        cell, (column, row) = _cells(east, north, km)
        site, east, north = cell[site], (column + 0.5) * km, (row + 0.5) * km
        ids = pd.Index([f"E{i}_N{j}" for i, j in zip(column, row, strict=True)], dtype="str")
        longitude, latitude = _degrees(east, north, projection)
    columns["site"] = site.astype("int32")
    table = pd.DataFrame({"longitude": longitude, "latitude": latitude, "x_km": east, "y_km": north}, ids)
    return Sites(table, projection)


def _cells(east: np.ndarray, north: np.ndarray, km: float) -> tuple[np.ndarray, np.ndarray]:
    """Each point's cell, and the cells' columns and rows."""
    corners, cell = np.unique(np.floor(east / km) + 1j * np.floor(north / km), return_inverse=True)
    return cell, np.array([corners.real, corners.imag], dtype="int64")


def _degrees(east: np.ndarray, north: np.ndarray, projection: str) -> tuple[np.ndarray, np.ndarray]:
    import pyproj

    source = pyproj.CRS.from_user_input(projection)
    units = 1000 / source.axis_info[0].unit_conversion_factor
    transformer = pyproj.Transformer.from_crs(source, "EPSG:4326", always_xy=True)
    longitude, latitude = np.array(transformer.transform((east * units).tolist(), (north * units).tolist()))
    return longitude, latitude


def at_most(groups: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """A mask that keeps so many of each group, chosen at random."""
    kept = np.bincount(groups)[groups] <= most
    crowded = np.flatnonzero(~kept)
    rng.shuffle(crowded)
    # Sorting values is several times quicker than argsort, so the low bits carry the positions.
    keys = groups[crowded].astype("int64") << 32 | np.arange(len(crowded))
    keys.sort()
    kept[crowded[keys[ranks(keys >> 32) < most] & (2**32 - 1)]] = True
    return kept


def subsampled(sites: Sites, site: np.ndarray, km: float, rng: np.random.Generator) -> np.ndarray:
    """A mask of the checklists at one site in each cell, the same in every season."""
    visited = np.flatnonzero(np.bincount(site))
    cell, _ = _cells(sites.table["x_km"].to_numpy()[visited], sites.table["y_km"].to_numpy()[visited], km)
    return np.isin(site, visited[at_most(cell, 1, rng)])

"""Grids of covariates as rows: whole, or a tile at a time where Dask holds them."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from occzoo.errors import InputError
from occzoo.progress import showing

MOST_CELLS = 50_000_000  # in memory at once


def _inputs(grid: xr.Dataset) -> set[Path]:
    sources = (layer.encoding.get("source") for layer in (grid, *grid.data_vars.values()))
    return {Path(source).absolute() for source in sources if source}


def in_memory(grid: xr.Dataset) -> xr.Dataset:
    if (size := math.prod(grid.sizes.values())) > MOST_CELLS:
        raise InputError(
            f"The grid has {size:,} cells, and the limit in memory is {MOST_CELLS:,}. Thin it, as in "
            "grid.thin(4); or for a map of predict or contrast, give it tiles, as in grid.chunk(1024)."
        )
    return grid.compute() if is_tiled(grid) else grid


def grid_table(grid: xr.Dataset, wanted: Sequence[str]) -> tuple[pd.DataFrame, xr.DataArray]:
    """A row a cell with the wanted variables and coordinates, and a template of the grid's shape."""
    grid = in_memory(grid)
    blanks = {name: layer.attrs["_FillValue"] for name, layer in grid.items() if "_FillValue" in layer.attrs}
    inputs, is_tile = _inputs(grid), "tile" in grid.encoding
    grid = grid.assign({name: grid[name].where(grid[name] != blank) for name, blank in blanks.items()})
    present = [name for name in wanted if name in grid.variables]
    arrays = xr.broadcast(*grid.data_vars.values(), *(grid[name] for name in present or grid.dims))
    template = arrays[0].copy(deep=False)
    template.encoding = {"inputs": inputs, "is_tile": is_tile}
    values = {
        name: array.values.ravel()
        for name, array in zip(present, arrays[len(grid.data_vars) :], strict=False)
    }
    table = pd.DataFrame(values, pd.RangeIndex(template.size))
    # A cell that is blank in every layer is off the map, even if the model needs only its coordinates.
    if layers := arrays[: len(grid.data_vars)]:
        table = table.mask(
            pd.Series(np.all([layer.isnull().values.ravel() for layer in layers], axis=0)), axis=0
        )
    return table, template


def is_tiled(data: Any) -> bool:
    return isinstance(data, xr.Dataset) and any(layer.chunks for layer in data.data_vars.values())


def by_tiles(predict: Callable[..., xr.Dataset], grids: Sequence[xr.Dataset]) -> xr.Dataset:
    """`predict(*grids)`, to be worked out as each tile is asked for. One cell is tried now, to find any fault."""

    def of_tile(*tiles: xr.Dataset) -> xr.Dataset:
        tiles = tuple(each.copy() for each in tiles)
        for each in tiles:
            each.encoding = {"tile": True}
        with showing(False):
            return predict(*tiles)

    sizes = next(grid for grid in grids if is_tiled(grid)).unify_chunks().chunksizes
    grids = [grid.chunk({dim: sizes.get(dim, -1) for dim in grid.dims}) for grid in grids]
    corner = of_tile(*(grid.head(1).compute() for grid in grids))
    cells = xr.broadcast(*grids[0].data_vars.values())[0]
    blank = corner.squeeze(list(cells.dims), drop=True).map(
        lambda layer: xr.zeros_like(cells, layer.dtype).expand_dims({dim: layer[dim] for dim in layer.dims})
    )
    template = xr.Dataset({name: blank[name].transpose(*layer.dims) for name, layer in corner.items()})
    template = template.assign_coords({name: each for name, each in corner.coords.items() if not each.dims})
    result = xr.map_blocks(of_tile, grids[0], grids[1:], template=template.drop_attrs(deep=False).chunk())
    result.encoding = {"inputs": set().union(*map(_inputs, grids))}
    return result

"""Grids of covariates in, grids of predictions out, and GeoTIFF files of both."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from occzoo.errors import InputError, listing
from occzoo.files import replacing

MOST_CELLS = 50_000_000


def grid_table(grid: xr.Dataset, wanted: Sequence[str]) -> tuple[pd.DataFrame, xr.DataArray]:
    """A row a cell with the wanted variables and coordinates, and a template of the grid's shape."""
    present = [name for name in wanted if name in grid.variables]
    arrays = xr.broadcast(*grid.data_vars.values(), *(grid[name] for name in present or grid.dims))
    template = arrays[0]
    if template.size > MOST_CELLS:
        raise InputError(
            f"The grid has {template.size:,} cells, and the limit is {MOST_CELLS:,}. Predict it in tiles."
        )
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


def _rioxarray() -> Any:
    try:
        import rioxarray
    except ImportError:
        raise InputError("GeoTIFF files need the extra: pip install '.[geo]' in the occzoo clone.") from None
    return rioxarray


def read_raster(source: str | Path | Mapping[str, str | Path], x: str = "x", y: str = "y") -> xr.Dataset:
    """Covariates from GeoTIFF: a dict of name to one-band file, or one file whose bands have names.

    `x` and `y` are what the model's formulas call the coordinates.
    """
    layers: dict[str, xr.DataArray] = {}
    for name, path in source.items() if isinstance(source, Mapping) else [("", source)]:
        if not Path(path).is_file():
            raise InputError(f"There is no file {str(path)!r}.")
        try:
            with _rioxarray().open_rasterio(Path(path), mask_and_scale=True, driver="GTiff") as raster:
                if raster[0].size > MOST_CELLS:
                    raise InputError(
                        f"{str(path)!r} has more than the limit of {MOST_CELLS:,} cells. Cut it in tiles."
                    )
                bands = raster.load()
        except OSError as error:
            raise InputError(f"{str(path)!r} is not a GeoTIFF file: {error}") from error
        names = [name] if name else list(np.atleast_1d(bands.attrs.get("long_name", Path(path).stem)))
        if len(names) != len(bands) or not all(names):
            raise InputError(
                f"{str(path)!r} has {len(bands)} bands. Name each in the file, or give a file for each."
            )
        layers |= {
            str(each): band.drop_vars("band").drop_attrs(deep=False)
            for each, band in zip(names, bands, strict=True)
        }
    first = next(iter(layers.values()))
    for name, layer in layers.items():
        if not (layer.x.equals(first.x) and layer.y.equals(first.y) and layer.rio.crs == first.rio.crs):
            raise InputError(
                f"The layers {listing([next(iter(layers)), name])} are not on one grid. Resample one."
            )
    grid: Any = xr.Dataset(layers).rio.write_coordinate_system()
    return grid.rename(x=x, y=y)


def write_raster(prediction: xr.Dataset, path: str | Path, crs: Any = None) -> Path:
    """A GeoTIFF of a gridded prediction, with a named band for each statistic, species and state."""
    _rioxarray()
    labelled = [dim for dim in prediction.dims if prediction[dim].dtype.kind not in "iuf"]
    spatial = [dim for dim in prediction["mean"].dims if dim not in labelled]
    if len(spatial) != 2:
        raise InputError(
            f"A GeoTIFF needs two dimensions of coordinates, and the grid has {listing(spatial)}."
        )
    y, x = spatial[::-1] if is_easting(prediction, spatial[0]) else spatial
    for dim in spatial:
        if not np.allclose(steps := np.diff(prediction[dim]), steps[:1], rtol=1e-4, atol=0):
            raise InputError(f"A GeoTIFF needs evenly spaced cells, and {dim!r} is not.")
    bands = {}
    for name, values in prediction.data_vars.items():
        for at in np.ndindex(*(values.sizes[dim] for dim in labelled if dim in values.dims)):
            band = values.isel(dict(zip(labelled, at, strict=False)), missing_dims="ignore")
            title = " ".join([*(str(band[dim].item()) for dim in labelled if dim in band.coords), str(name)])
            bands[title] = band.drop_vars(labelled, errors="ignore").transpose(y, x).astype("float32")
    raster: Any = (
        xr.concat(list(bands.values()), "band")
        .rename({x: "x", y: "y"})
        .sortby("x")
        .sortby("y", ascending=False)
    )
    raster = raster.assign_attrs(long_name=tuple(bands)).rio.write_nodata(np.nan)
    if crs := crs or prediction.rio.crs:
        raster = raster.rio.write_crs(crs)
    with replacing(path) as scratch:
        raster.rio.to_raster(scratch, driver="GTiff", recalc_transform=True)
    return Path(path)


def is_easting(grid: Any, name: Any) -> bool:
    stated = grid[name].attrs.get("axis")
    return (
        stated == "X"
        if stated
        else str(name).lower().startswith(("x", "east", "lon")) or str(name).lower().endswith("_x")
    )

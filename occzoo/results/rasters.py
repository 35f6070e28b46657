"""Grids of covariates in, grids of predictions out, and GeoTIFF files of both."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd
import xarray as xr

from occzoo.errors import InputError, listing
from occzoo.files import MAKER, replacing, write_file
from occzoo.results.places import axis_of
from occzoo.results.summaries import STATISTICS

MOST_CELLS = 50_000_000
# Pyramids, masks, statistics and projections that a GIS keeps beside a file, and trusts over the file itself.
_SIDECARS = (".ovr", ".ovr.aux.xml", ".msk", ".msk.ovr", ".aux", ".aux.xml")


def grid_table(grid: xr.Dataset, wanted: Sequence[str]) -> tuple[pd.DataFrame, xr.DataArray]:
    """A row a cell with the wanted variables and coordinates, and a template of the grid's shape."""
    present = [name for name in wanted if name in grid.variables]
    arrays = xr.broadcast(*grid.data_vars.values(), *(grid[name] for name in present or grid.dims))
    template = arrays[0].copy(deep=False)
    sources = (layer.encoding.get("source") for layer in (grid, *grid.data_vars.values()))
    template.encoding = {"inputs": {Path(source).absolute() for source in sources if source}}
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
        bands.encoding["source"] = str(Path(path).absolute())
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


def write_raster(prediction: xr.Dataset, path: str | Path, crs: Any = None, overwrite: bool = False) -> Path:
    """A GeoTIFF of a gridded prediction, with a named band for each statistic, species and state.

    To replace any file but an earlier such map takes `overwrite`.
    """
    _rioxarray()
    from rasterio.io import MemoryFile

    raster = _as_bands(prediction)
    if crs := crs or prediction.rio.crs:
        raster = raster.rio.write_crs(crs)
    tags = {"TIFFTAG_SOFTWARE": MAKER}
    if "full_effort" in prediction.coords:
        tags["full_effort"] = str(prediction["full_effort"].item())
    with MemoryFile() as memory:
        raster.rio.to_raster(memory.name, driver="GTiff", recalc_transform=True, tags=tags)
        content = bytes(memory.getbuffer())
    write_file(path, lambda: content, is_prediction_raster, overwrite, prediction.encoding.get("inputs", ()))
    target = Path(path).expanduser()
    for ending in _SIDECARS:
        target.with_name(target.name + ending).unlink(missing_ok=True)
    with MemoryFile(content) as memory, memory.open() as written:
        if crs and not written.crs:  # a projection that GeoTIFF's own keys cannot hold
            with replacing(f"{target}.aux.xml") as scratch:
                projection = escape(raster.rio.crs.to_wkt(version="WKT2_2019"))
                scratch.write_text(f"<PAMDataset><SRS>{projection}</SRS></PAMDataset>", encoding="utf-8")
    return Path(path)


def is_prediction_raster(path: Path) -> bool:
    _rioxarray()
    import rasterio

    try:
        with rasterio.open(path, driver="GTiff") as raster:
            kinds = {str(title).rpartition(" ")[2] for title in raster.descriptions}
            return raster.tags().get("TIFFTAG_SOFTWARE") == MAKER or kinds == {*STATISTICS, "outside"}
    except OSError:
        return False


def _as_bands(prediction: xr.Dataset) -> Any:
    labelled = [dim for dim in prediction.dims if prediction[dim].dtype.kind not in "iuf"]
    spatial = [dim for dim in prediction["mean"].dims if dim not in labelled]
    if len(spatial) != 2:
        raise InputError(
            f"A GeoTIFF needs two dimensions of coordinates, and the grid has {listing(spatial)}."
        )
    first, second = (_axis(prediction, dim) for dim in spatial)
    if first == second:
        raise InputError(
            f"Which of {listing(spatial)} runs west to east is unclear. Rename that one to x and the other to y, "
            f"as in prediction.rename({{{spatial[0]!r}: 'x', {spatial[1]!r}: 'y'}})."
        )
    x, y = spatial if first == "X" or second == "Y" else spatial[::-1]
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
    return raster.assign_attrs(long_name=tuple(bands)).rio.write_nodata(np.nan)


def _axis(grid: Any, name: Any) -> str | None:
    stated = grid[name].attrs.get("axis")
    return stated if stated in ("X", "Y") else axis_of(name)


def is_easting(grid: Any, name: Any) -> bool:
    return _axis(grid, name) == "X"

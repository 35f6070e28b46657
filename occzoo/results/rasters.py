"""Grids of covariates in, grids of predictions out, and GeoTIFF files of both."""

from collections.abc import Mapping
from itertools import product
from pathlib import Path
from threading import Lock
from typing import Any
from xml.sax.saxutils import escape

import numpy as np
import xarray as xr

from occzoo.errors import InputError, listing, warn
from occzoo.files import MAKER, replacing, require_writable
from occzoo.progress import QUIET_AT_FIRST
from occzoo.results.places import axis_of
from occzoo.results.summaries import STATISTICS

_MOST_TO_LOAD, _TILE_SIDE = 10_000_000, 1024  # cells
# Pyramids, masks, statistics and projections that a GIS keeps beside a file, and trusts over the file itself.
_SIDECARS = (".ovr", ".ovr.aux.xml", ".msk", ".msk.ovr", ".aux", ".aux.xml")


def _rioxarray() -> Any:
    try:
        import rioxarray
    except ImportError:
        raise InputError("GeoTIFF files need the extra: pip install '.[geo]' in the occzoo clone.") from None
    return rioxarray


def read_raster(
    source: str | Path | Mapping[str, str | Path], x: str = "x", y: str = "y", tiles: bool = False
) -> xr.Dataset:
    """Read covariates from GeoTIFF, for `predict` and `plot_map`.

    Args:
        source: A dict of name to one-band file, or one file whose bands have names.
        x, y: What the model's formulas call the coordinates.
        tiles: True has Dask read each tile as it is needed, and predictions made so. A file of over ten million
            cells is read so anyway.

    Returns:
        An xarray Dataset.

    Example:
        >>> oz.read_raster({"forest": "forest.tif"}, x="east", y="north")
    """
    layers: dict[str, xr.DataArray] = {}
    for name, path in source.items() if isinstance(source, Mapping) else [("", source)]:
        if not Path(path).is_file():
            raise InputError(f"There is no file {str(path)!r}.")
        try:
            with _rioxarray().open_rasterio(
                Path(path), mask_and_scale=True, driver="GTiff", cache=False
            ) as raster:
                is_large = tiles or raster[0].size > _MOST_TO_LOAD
                bands = raster.chunk(band=1, x=_TILE_SIDE, y=_TILE_SIDE) if is_large else raster.load()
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
    if clashes := sorted({x, y} & set(layers)):
        raise InputError(
            f"{clashes[0]!r} names both a layer and a coordinate. Give the coordinates other names, with x= and y=."
        )
    return xr.Dataset(
        {name: layer.rio.write_coordinate_system().rename(x=x, y=y) for name, layer in layers.items()}
    )


def write_raster(prediction: xr.Dataset, path: str | Path, crs: Any = None, overwrite: bool = False) -> Path:
    """A GeoTIFF of a gridded prediction, with a named band for each statistic, species and state.

    Args:
        prediction: What `predict` or `contrast` gave for a grid.
        path: The file.
        crs: The projection, such as "EPSG:32618", if the grid has none.
        overwrite: True lets it replace a file that is not such a map.

    Returns:
        The path.

    Example:
        >>> oz.write_raster(fit.predict("occupancy", grid), "occupancy.tif", crs="EPSG:32618")
    """
    _rioxarray()
    import rasterio
    from tqdm.dask import TqdmCallback

    require_writable({Path(path): is_prediction_raster}, overwrite, prediction.encoding.get("inputs", ()))
    raster, own = _as_bands(prediction), prediction.rio.crs
    if crs and own and own != crs:
        raise InputError(
            f"The grid is in {own}, and crs= moves no cell. Leave it out, and reproject the file in a GIS; or if "
            "the grid's own is wrong, write prediction.rio.write_crs(crs)."
        )
    if crs := crs or own:
        raster = raster.rio.write_crs(crs)
    tags = {"TIFFTAG_SOFTWARE": MAKER}
    if "full_effort" in prediction.coords:
        tags["full_effort"] = str(prediction["full_effort"].item())
    layout = {"lock": Lock(), "tiled": True} if raster.chunks else {}
    with (
        replacing(path) as scratch,
        rasterio.Env(GDAL_PAM_ENABLED=False),
        TqdmCallback(desc="Mapping", **QUIET_AT_FIRST),
    ):
        raster.rio.to_raster(
            scratch, driver="GTiff", recalc_transform=True, tags=tags, interleave="band", **layout
        )
        n_outside, has_crs = _read_back(scratch, path)
    target = Path(path).expanduser()
    for ending in _SIDECARS:
        target.with_name(target.name + ending).unlink(missing_ok=True)
    if crs and not has_crs:  # a projection that GeoTIFF's own keys cannot hold
        with replacing(f"{target}.aux.xml") as scratch:
            projection = escape(raster.rio.crs.to_wkt(version="WKT2_2019"))
            scratch.write_text(f"<PAMDataset><SRS>{projection}</SRS></PAMDataset>", encoding="utf-8")
    if n_outside and raster.chunks:  # tiles could not say it
        warn(
            f"{n_outside:,} cells lie outside the fitted range of a covariate. The band 'outside' marks them."
        )
    return Path(path)


def _read_back(scratch: Path, path: str | Path) -> tuple[int, bool]:
    """The count of cells outside, and whether it has a projection. GDAL does not report a full disk as it writes."""
    import rasterio

    try:
        with rasterio.open(scratch, driver="GTiff") as written:
            n_outside = 0
            for (band, title), (block, window) in product(
                enumerate(written.descriptions, 1), written.block_windows()
            ):
                written.block_size(band, *block)  # a block that is missing would read as blank
                values = written.read(band, window=window)
                n_outside += int(np.nansum(values)) if title == "outside" else 0
            return n_outside, bool(written.crs)
    except rasterio.errors.RasterioError as error:
        raise OSError(f"{str(path)!r} could not be written whole. Is the disk full?") from error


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
            f"A GeoTIFF needs two dimensions of coordinates, and the grid has {listing(spatial)}. "
            "Choose along any other, as in prediction.isel(band=0)."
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
    rising = {dim: 1 if prediction[dim][0] < prediction[dim][-1] else -1 for dim in spatial}
    raster: Any = xr.concat(list(bands.values()), "band")[:, :: -rising[y], :: rising[x]].rename(
        {x: "x", y: "y"}
    )
    return raster.assign_attrs(long_name=tuple(bands)).rio.write_nodata(np.nan)


def _axis(grid: Any, name: Any) -> str | None:
    stated = grid[name].attrs.get("axis")
    return stated if stated in ("X", "Y") else axis_of(name)


def is_easting(grid: Any, name: Any) -> bool:
    return _axis(grid, name) == "X"

import signal

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import occzoo as oz
from tests.conftest import quick_fit
from tests.test_cli import run

pytestmark = pytest.mark.filterwarnings("ignore:.*outside the fitted range")
LANDSCAPE = oz.simulate_landscape(sites=150, cells=20, seed=1)
GRID = LANDSCAPE.grid[["forest"]].isel(east=slice(15))


@pytest.fixture(scope="module")
def fit():
    return quick_fit(oz.Occupancy("~ forest + s(east, north, k=10)", "~ s(forest, k=4)"), LANDSCAPE.survey)


@pytest.mark.parametrize("dims", [("north", "east"), ("east", "north")])
def test_a_grid_gives_what_its_table_gives(fit, dims):
    grid = GRID.where(GRID["east"] + GRID["north"] < 140).transpose(*dims)
    predicted = fit.predict("occupancy", grid)
    assert predicted["mean"].dims == dims and predicted["mean"].isnull().equals(grid["forest"].isnull())
    assert_allclose(
        predicted["upper"].values.ravel(), fit.predict("occupancy", grid.to_dataframe(dims))["upper"]
    )


def test_cells_outside_the_fitted_range_are_counted_and_marked(fit):
    grid = GRID.clip(-1, 1).where(GRID["north"] > 5, 99)
    with pytest.warns(oz.OcczooWarning, match="15 of 300 cells lie outside the fitted range of forest"):
        assert fit.predict("occupancy", grid)["outside"].sum("east").values.tolist() == [15] + [0] * 19


@pytest.mark.parametrize("newdata", [GRID, GRID.transpose(), GRID.to_dataframe().reset_index().iloc[::-1]])
def test_the_map_draws_the_estimate_beside_its_uncertainty(fit, newdata):
    figure, expected = fit.plot_map("occupancy", newdata), fit.predict("occupancy", GRID)
    estimate, width = (ax.collections[0].get_array() for ax in figure.axes[:2])
    assert_allclose(estimate, expected["mean"])
    assert_allclose(width, expected["upper"] - expected["lower"])
    plt.close(figure)


def test_a_smooth_plot_draws_the_term_alone(fit):
    figure = fit.plot_smooth()
    x, y = figure.axes[2].get_lines()[1].get_data()  # after the surface and its uncertainty
    assert_allclose(y, fit.predict("detection", {"forest": x}, scale="link", terms="s(forest, k=4)")["mean"])
    assert len(figure.axes[0].get_lines()[0].get_xdata()) == 150
    plt.close(figure)


def test_geotiff_in_and_out(fit, tmp_path, monkeypatch):
    rioxarray = pytest.importorskip("rioxarray", reason="the geo extra is not installed")
    forest = GRID["forest"].rename(east="x", north="y").sortby("y", ascending=False)
    forest = forest.where(forest["x"] > 5, -9999).rio.write_nodata(-9999).rio.write_crs(32619)
    forest.rio.to_raster(tmp_path / "forest.tif")
    arguments = [fit.save(tmp_path / "fit.nc"), tmp_path / "forest.tif", "--x", "east", "--y", "north"]
    assert run(monkeypatch, "predict", *arguments, "--out", tmp_path / "map.tif") == 0
    with rioxarray.open_rasterio(tmp_path / "map.tif") as written:
        assert written.rio.crs.to_epsg() == 32619 and written.rio.transform() == forest.rio.transform()
    back = oz.read_raster(tmp_path / "map.tif", "east", "north")["mean"].sortby("north")
    assert_allclose(back, fit.predict("occupancy", GRID)["mean"].where(GRID["east"] > 5), rtol=1e-6)

    forest[:, 1:].rio.to_raster(tmp_path / "other.tif")
    with pytest.raises(oz.InputError, match="not on one grid"):
        oz.read_raster({"a": tmp_path / "forest.tif", "b": tmp_path / "other.tif"})


def test_each_species_gets_its_bands(tmp_path):
    pytest.importorskip("rioxarray", reason="the geo extra is not installed")
    model = oz.Cooccurrence("~ forest")
    fit = quick_fit(
        model, model.simulate(oz.design(LANDSCAPE.survey.sites, visits=3, species=["a", "b"]), seed=1)
    )
    predicted = fit.predict("occupancy", GRID)
    back = oz.read_raster(oz.write_raster(predicted, tmp_path / "map.tif", crs=32619)).sortby("y")
    assert isinstance(predicted, xr.Dataset) and np.allclose(back["b sd"], predicted["sd"].sel(species="b"))


def flat_map(value, dims=("y", "x")):
    coords = {dims[0]: 100.0 + np.arange(16), dims[1]: 900.0 + np.arange(32)}
    return xr.Dataset({"mean": (dims, np.full((16, 32), value))}, coords)


@pytest.fixture
def rasterio():
    pytest.importorskip("rioxarray", reason="the geo extra is not installed")
    return pytest.importorskip("rasterio")


@pytest.mark.parametrize("crs", ["+proj=eqearth +lon_0=20 +datum=WGS84", "+proj=healpix +datum=WGS84"])
def test_a_map_keeps_its_projection_and_nothing_of_the_last_map(rasterio, tmp_path, crs):
    from rasterio import warp

    path = oz.write_raster(flat_map(0.25), tmp_path / "map.tif", crs)
    with rasterio.Env(TIFF_USE_OVR=True), rasterio.open(path, "r+") as raster:
        found, stated = (warp.transform("EPSG:4326", each, [10], [50]) for each in (raster.crs, crs))
        assert np.allclose(found, stated)
        raster.build_overviews([4])
    with rasterio.open(oz.write_raster(flat_map(0.75), path, 32631)) as raster:
        assert raster.crs.to_epsg() == 32631 and (raster.read(1, out_shape=(4, 8)) == 0.75).all()
    assert list(tmp_path.iterdir()) == [path]


def test_a_grid_is_not_relabelled_with_another_projection(rasterio, tmp_path):
    grid = flat_map(0.25).rio.write_crs(32618)
    with pytest.raises(oz.InputError, match="is in EPSG:32618, and crs= moves no cell"):
        oz.write_raster(grid, tmp_path / "map.tif", "EPSG:4326")
    for each, crs in [(grid, "EPSG:32618"), (grid, 32618), (grid.rio.write_crs(32619), None)]:
        with rasterio.open(oz.write_raster(each, tmp_path / "map.tif", crs)) as raster:
            assert raster.crs == each.rio.crs


def test_a_layers_fill_value_is_missing(fit):
    grid = GRID.copy(deep=True)
    grid["forest"][0, 0] = grid["forest"].attrs["_FillValue"] = -9999
    predicted = fit.predict("occupancy", grid)["mean"]
    assert predicted[0, 0].isnull() and (predicted.isnull() == (grid["forest"].fillna(-9999) == -9999)).all()


@pytest.mark.parametrize(
    "names", ["utm_e utm_n", "E N", "UTMX UTMY", "decimalLongitude decimalLatitude", "a y_km"]
)
def test_the_axes_of_a_map_follow_their_names(rasterio, tmp_path, names):
    east_first = flat_map(0.5, names.split())
    for grid in (east_first, east_first.transpose()):
        with rasterio.open(oz.write_raster(grid, tmp_path / "map.tif", 32631)) as raster:
            assert tuple(raster.bounds) == (99.5, 899.5, 115.5, 931.5)


def test_axes_that_their_names_do_not_settle_are_refused(rasterio, tmp_path):
    with pytest.raises(oz.InputError, match=r"west to east.*rename"):
        oz.write_raster(flat_map(0.5, ("along", "across")), tmp_path / "map.tif")


def test_a_map_replaces_neither_its_covariates_nor_another_raster(fit, rasterio, tmp_path):
    for name in ("forest", "other"):
        GRID["forest"].rename(east="x", north="y").rio.to_raster(tmp_path / f"{name}.tif")
    predicted = fit.predict("occupancy", oz.read_raster(tmp_path / "forest.tif", "east", "north"))
    with pytest.raises(oz.InputError, match="is an input"):
        oz.write_raster(predicted, tmp_path / "forest.tif", overwrite=True)
    with pytest.raises(oz.InputError, match="overwrite=True"):
        oz.write_raster(predicted, tmp_path / "other.tif")
    assert "mean" in oz.read_raster(oz.write_raster(predicted, tmp_path / "other.tif", overwrite=True))


@pytest.fixture(scope="module")
def pair():
    model = oz.Cooccurrence("~ forest + I(east / 100)")
    design = oz.design(LANDSCAPE.survey.sites.reset_index(), visits=4, species=2)
    return quick_fit(
        model, model.simulate(design, pd.Series(0.5, model.coefficients(design)), seed=1), draws=2000
    )


@pytest.mark.parametrize("level", [0.5, 0.95])
def test_a_large_table_takes_fewer_draws_and_stays_within_its_precision(pair, level, monkeypatch):
    table = pd.DataFrame({"forest": np.linspace(-1, 1, 3000), "east": np.linspace(10, 90, 3000) % 20})
    exact = pair.predict("occupancy", table, level=level)
    monkeypatch.setattr("occzoo.results.prediction.MOST_FROM_ALL_DRAWS", 100)
    errors = (
        pair.predict("occupancy", table, level=level)[["mean", "lower", "upper"]]
        - exact[["mean", "lower", "upper"]]
    ).div(exact["sd"], axis=0)
    assert 0 < errors["mean"].pow(2).mean() ** 0.5 < 0.02 and errors.pow(2).mean().max() ** 0.5 < 0.2
    assert_allclose(
        *(pair.predict("occupancy", each, level=0.99)["upper"][:4] for each in (table, table[:2])), rtol=1e-6
    )


@pytest.mark.parametrize("dims", [("north", "east"), ("east", "north")])
def test_tiles_give_what_the_whole_grid_gives(pair, dims, monkeypatch):
    pytest.importorskip("dask", reason="the geo extra is not installed")
    monkeypatch.setattr("occzoo.results.prediction.MOST_FROM_ALL_DRAWS", 0)
    grid = GRID.where((GRID["east"] > 40) | (GRID["north"] > 40)).transpose(*dims)
    monkeypatch.setattr("occzoo.results.grids.MOST_CELLS", 64)
    tiled = [pair.predict("occupancy", grid.chunk(8)), pair.contrast("occupancy", [grid.chunk(8), grid / 2])]
    assert all(each.chunks for each in tiled)
    tiled = [each.compute() for each in tiled]
    with pytest.raises(oz.InputError, match="limit in memory"):
        pair.average("occupancy", grid.chunk(8))
    with pytest.raises(oz.InputError, match="lack the column 'forest'"):
        pair.predict("occupancy", grid.rename(forest="trees").chunk(8))
    monkeypatch.setattr("occzoo.results.grids.MOST_CELLS", 300)
    xr.testing.assert_allclose(tiled[0], pair.predict("occupancy", grid))
    xr.testing.assert_allclose(tiled[1], pair.contrast("occupancy", [grid, grid / 2]))


@pytest.mark.parametrize("tiles", [False, True])
def test_a_contrast_refuses_grids_whose_cells_do_not_pair_up(pair, tiles):
    pytest.importorskip("dask", reason="the geo extra is not installed")
    grid = GRID.head(6).transpose("north", "east")
    for other in (grid.transpose("east", "north"), grid.head(east=3), grid.to_dataframe()):
        with pytest.raises(oz.InputError, match="same rows or cells"):
            pair.contrast("occupancy", [grid.chunk(4) if tiles else grid, other])


def test_a_raster_goes_from_file_to_file_in_tiles(fit, rasterio, tmp_path, monkeypatch):
    forest = GRID["forest"].clip(-1, 1).where(GRID["north"] > 5, 99).rename(east="x", north="y")
    forest.rio.write_crs(32619).rio.to_raster(source := tmp_path / "forest.tif")
    whole = oz.write_raster(
        fit.predict("occupancy", oz.read_raster(source, "east", "north")), tmp_path / "whole.tif"
    )
    monkeypatch.setattr("occzoo.results.rasters._TILE_SIDE", 8)
    predicted = fit.predict("occupancy", oz.read_raster(source, "east", "north", tiles=True))
    with pytest.warns(oz.OcczooWarning, match="15 cells lie outside"):
        tiled = oz.write_raster(predicted, tmp_path / "tiled.tif")
    xr.testing.assert_allclose(oz.read_raster(tiled), oz.read_raster(whole))
    assert oz.read_raster(tiled).rio.crs == 32619
    with pytest.raises(oz.InputError, match="is an input"):
        oz.write_raster(predicted, source, overwrite=True)


@pytest.mark.parametrize("tiles", [False, True])
def test_a_full_disk_leaves_the_last_map(rasterio, tmp_path, tiles):
    resource = pytest.importorskip("resource")
    before = (path := oz.write_raster(flat_map(0.25), tmp_path / "map.tif")).read_bytes()
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) - 300, limits[1]))
    try:
        with pytest.raises(OSError, match=r"full|[Ff]ailed"):
            oz.write_raster(flat_map(0.75).chunk(8) if tiles else flat_map(0.75), path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def test_a_map_for_a_new_group_is_not_shifted_by_its_few_draws(monkeypatch):
    model = oz.Occupancy("~ forest + (1|block)")
    design = oz.design(
        LANDSCAPE.survey.sites.reset_index().assign(block=lambda t: (t.index % 8).astype(str)), visits=4
    )
    survey = model.simulate(design, dict.fromkeys(model.coefficients(design)[[0, 1, 2, -1]], 1.0), seed=1)
    fit, table = quick_fit(model, survey, draws=2000), pd.DataFrame({"forest": np.linspace(-1, 1, 50)})
    exact = fit.predict("occupancy", table, groups="new")
    monkeypatch.setattr("occzoo.results.prediction.MOST_FROM_ALL_DRAWS", 10)
    errors = (fit.predict("occupancy", table, groups="new")["mean"] - exact["mean"]) / exact["sd"]
    assert 0 < errors.abs().max() < 0.03


def test_a_layer_may_be_named_x_unless_a_coordinate_is(tmp_path):
    pytest.importorskip("rioxarray", reason="the geo extra is not installed")
    GRID["forest"].rename(east="x", north="y").transpose("y", "x").rio.to_raster(
        path := tmp_path / "layer.tif"
    )
    grid = oz.read_raster({"x": path}, x="east", y="north")
    assert_allclose(grid["east"], GRID["east"])
    assert_allclose(grid["x"], GRID["forest"].transpose("north", "east"), rtol=1e-6)
    with pytest.raises(oz.InputError, match="both a layer and a coordinate"):
        oz.read_raster({"x": path})

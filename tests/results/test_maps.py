import matplotlib.pyplot as plt
import numpy as np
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
    x, y = figure.axes[1].get_lines()[1].get_data()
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

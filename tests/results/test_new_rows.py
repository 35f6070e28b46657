"""A table of new data comes back whole, beside its predictions."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy.special import expit

import occzoo as oz
from tests.conftest import fit_at
from tests.test_cli import run

pytestmark = pytest.mark.filterwarnings("ignore::occzoo.errors.OcczooWarning")
SITES = pd.DataFrame({"x": [-2.0, -1, 0, 1, 2]})
NEW = pd.DataFrame(
    {
        "plot": [None, "007", None, "010", None],
        "x": [None, -1, None, 0.5, None],
        "depth": [None, 3, None, -4, None],
    }
)


def made(model, visits=2, **design):
    """Every coefficient is 1."""
    plan = oz.design(SITES, visits, **design)
    values = pd.Series(1.0, model.coefficients(plan))
    return fit_at(model, model.simulate(plan, values, seed=1), values)


@pytest.fixture(scope="module")
def fit():
    return made(oz.Occupancy("~ x"))


@pytest.mark.parametrize("columns", [["plot", "x", "depth"], ["x"]])
@pytest.mark.parametrize("form", ["frame", "csv", "tsv", "xlsx"])
def test_every_row_comes_back_with_its_own_columns(fit, tmp_path, form, columns):
    new, path = NEW[columns], tmp_path / f"new.{form}"
    if form == "xlsx":
        new.to_excel(path, index=False)
    else:
        new.to_csv(path, index=False, sep="\t" if form == "tsv" else ",")
    source = new if form == "frame" else path
    stacked = oz.predict_stacked({"a": fit, "b": fit}, "occupancy", source, {"a": 1, "b": 1})
    for table in (fit.predict("occupancy", source), stacked):
        pd.testing.assert_frame_equal(table.iloc[:, :-5], new)
        assert_allclose(table["mean"], expit(1 + new["x"]))


def test_a_blank_line_is_a_row_only_inside_a_single_column(fit, tmp_path):
    for text, expected in [("x\n1\n\n2\n\n", [1, np.nan, 2]), ("x,z\n1,1\n\n  \n2,1\n", [1, 2])]:
        (tmp_path / "new.csv").write_text(text)
        assert_allclose(fit.predict("occupancy", tmp_path / "new.csv")["x"], expected)


def test_a_column_named_like_a_result_is_kept_under_another_name():
    new = {"x": [0, 1], "mean": [5, 6], "mean_column": [7, 8], "species": ["oak", "elm"]}
    table = made(oz.Cooccurrence("~ x"), species=["a", "b"]).predict("occupancy", new)
    assert list(table["species"]) == ["a", "b"] * 2 and list(table["species_column"]) == [
        "oak",
        "oak",
        "elm",
        "elm",
    ]
    assert list(table["mean_column_column"]) == [5, 5, 6, 6] and list(table["mean_column"]) == [7, 7, 8, 8]


def test_a_workbook_keeps_text_as_text(fit, tmp_path, monkeypatch):
    (tmp_path / "new.csv").write_text("site,x,=note\n007,1,=1+1\n,,\n2024-05-03,-1,#REF!\n")
    arguments = [fit.save(tmp_path / "fit.nc"), tmp_path / "new.csv", "--out", tmp_path / "p.xlsx"]
    assert run(monkeypatch, "predict", *arguments) == 0
    rows = list(openpyxl.load_workbook(tmp_path / "p.xlsx").active.iter_rows(max_col=4))
    assert [[cell.value for cell in row] for row in rows] == [
        ["site", "x", "=note", "mean"],
        ["007", 1, "=1+1", pytest.approx(expit(2))],
        [None] * 4,
        ["2024-05-03", -1, "#REF!", 0.5],
    ]
    assert {cell.data_type for row in rows for cell in row} == {"s", "n"}


def test_a_quantity_of_one_visit_states_its_effort():
    visits = pd.DataFrame({"visit": [1, 2, 3], "effort": [7, 7, 70]})
    fit, grid = made(oz.Occupancy("~ x", "~ x"), visits), xr.Dataset({"x": (("north", "east"), np.eye(2))})
    table = fit.predict("detection", {"x": [0]})
    assert table["full_effort"].item() == 7 and table["mean"].item() == pytest.approx(expit(1))
    assert (
        fit.predict("detection", grid)["full_effort"]
        == fit.predict("detection", draws=True)["full_effort"]
        == 7
    )
    assert made(oz.CountDetection(), visits).predict("rate")["full_effort"].eq(7).all()
    assert "full_effort" not in fit.predict("occupancy")
    for model in (oz.Occupancy(effort=False), oz.Occupancy(detection="~ effort")):
        assert "full_effort" not in made(model, visits).predict("detection")

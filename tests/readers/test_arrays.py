"""NumPy and xarray arrays as surveys."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from occzoo import InputError, read_survey

Y = np.array([[1, 0, 0, 1], [0, np.nan, 1, 1]])
LABELS = {"site": ["b", "a", "c"], "species": ["fox", "cat"], "season": [2020, 2021], "visit": [1, 2, 3, 4]}


@given(st.permutations(list(LABELS)), st.integers(0, 99))
def test_any_order_of_dimensions_gives_the_long_table(dims, seed):
    rng = np.random.default_rng(seed)
    y = xr.DataArray(rng.choice([0, 1, np.nan], (3, 2, 2, 4)), LABELS)
    whole = xr.Dataset(
        {"y": y, "wind": (("visit", "site"), rng.normal(size=(4, 3)))}, {"elev": ("site", [1, 2, 3])}
    )
    long = whole.to_dataframe(list(LABELS)).reset_index()
    assert read_survey(whole.transpose(*dims)) == read_survey(long)
    bare = read_survey(
        y.transpose(*dims).values,
        pd.DataFrame({"site": LABELS["site"], "elev": [1, 2, 3]}),
        dims=dims,
        species=LABELS["species"],
        season_order=LABELS["season"],
        join="row_order",
    )
    assert bare == read_survey(long.drop(columns="wind"))


def test_dimensions_must_be_told():
    with pytest.raises(InputError, match=r"2 x 4 x 1.*dims=\["):
        read_survey(Y[..., None])
    assert read_survey(Y[..., None], dims=["site", "visit", "species"]) == read_survey(Y)
    for dims, message in [(["site", "site"], "once"), (["site", "day"], "choices"), ("site", "a list")]:
        with pytest.raises(InputError, match=message):
            read_survey(Y, dims=dims)
    with pytest.raises(InputError, match="'site' cannot be the 'visit'"):
        read_survey(named := xr.DataArray(Y, dims=["site", "day"]), dims=["visit", "site"])
    assert read_survey(named, dims=["site", "visit"]) == read_survey(Y)
    assert read_survey(named.T, visit="day").y.tolist() == read_survey(Y).y.tolist()
    with pytest.raises(InputError, match="dims= is for arrays"):
        read_survey(pd.DataFrame({"site": ["a"], "y": [0]}), dims=["site"])


def test_other_tables_need_ids_or_row_order():
    sites = pd.DataFrame({"site": [2, 1], "elev": [5, 6]})
    with pytest.raises(InputError, match='join="row_order"'):
        read_survey(Y, sites)
    survey = read_survey(Y, sites, effort=np.full((2, 4), 7), join="row_order")
    assert (survey.sites["elev"].to_dict(), survey.full_effort) == ({"2": 5, "1": 6}, 7)
    named = xr.DataArray(Y, {"plot": [1, 2]}, ["plot", "visit"])
    assert read_survey(named, sites, site="plot").sites["elev"].to_dict() == {"1": 6, "2": 5}


def test_seasons():
    survey = read_survey(Y, visits_per_season=[3, 1], season_order=["wet", "dry"])
    assert (survey.seasons, survey.season_index.tolist()) == (("wet", "dry"), [0, 0, 0, 1, 0, 0, 1])
    cube, dims = Y.reshape(2, 2, 2), ["site", "season", "visit"]
    assert read_survey(cube, dims=dims) == read_survey(Y, visits_per_season=2)
    assert read_survey(xr.DataArray(cube, {"season": [2021, 2020]}, dims)).seasons == ("2020", "2021")
    effort = np.arange(8).reshape(2, 4) + 1
    survey = read_survey(cube, dims=dims, effort=effort, join="row_order")
    assert survey.visits["effort"].tolist() == [1, 2, 3, 4, 5, 7, 8]
    for keywords, message in [({"visits_per_season": 1}, "Leave out"), ({"season_order": [1]}, "has 2")]:
        with pytest.raises(InputError, match=message):
            read_survey(cube, dims=dims, **keywords)
    with pytest.raises(InputError, match="Leave it out, or use dims="):
        read_survey(Y, season="year")


def test_labels_and_masks():
    days = pd.to_datetime(["2024-05-04", "2024-05-01", "2024-05-02", "2024-05-03"])
    zone = pd.Categorical(["u", "m"], ["u", "m"])
    y = xr.DataArray(Y, {"visit": days, "species": "fox", "zone": ("site", zone)}, ["site", "visit"])
    survey = read_survey(y)
    assert (survey.species, survey.y.ravel().tolist()[:4]) == (("fox",), [0, 0, 1, 1])
    assert survey.visits["date"].dt.day.tolist()[:4] == [1, 2, 3, 4]
    assert survey.sites["zone"].cat.categories.tolist() == ["u", "m"]
    assert read_survey(np.ma.masked_equal(np.nan_to_num(Y, nan=9).astype(int), 9)) == read_survey(Y)
    assert read_survey({"fox": Y, "cat": Y}) == read_survey([Y, Y], species=["fox", "cat"])


def test_faulty_arrays():
    with pytest.raises(InputError, match=r"site '1', visit 1.*'-1'"):
        read_survey(-Y)
    with pytest.raises(InputError, match="is empty"):
        read_survey(Y[:0])
    with pytest.raises(InputError, match="more than one row for site 'a'"):
        read_survey(xr.DataArray(Y, {"site": ["a", "a"]}, ["site", "visit"]))
    with pytest.raises(InputError, match="each species needs a name of its own"):
        read_survey(xr.DataArray(Y.T, {"species": ["a", "a"]}, ["site", "species"]))
    with pytest.raises(InputError, match="Leave out y="):
        read_survey(Y, y="seen")
    whole = xr.Dataset({"seen": (("site", "visit"), Y), "map": ("cell", [1])})
    with pytest.raises(InputError, match="with y="):
        read_survey(whole)
    with pytest.raises(InputError, match="Drop it"):
        read_survey(whole, y="seen")
    assert read_survey(whole.drop_vars("map"), y="seen") == read_survey(Y)

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from occzoo import InputError, read_survey


@pytest.fixture
def seasonal():
    """Site B has no rows in 2002."""
    detections = pd.DataFrame(
        {
            "site": ["A", "A", "A", "B"],
            "season": [2001, 2001, 2002, 2001],
            "visit": [1, 2, 1, 1],
            "y": [0, 1, 0, 1],
            "elev": [5, 5, 5, 9],
            "snow": [1, 1, 2, 3],
        }
    )
    rain = pd.DataFrame({"site": list("BBAA"), "season": [2002, 2001, 2002, 2001], "rain": [4, 3, 2, 1]})
    return read_survey(detections, seasons=rain)


def test_levels(seasonal):
    assert seasonal.covariates("site", ["elev", "site"]).to_numpy().tolist() == [[5, "A"], [9, "B"]]
    grid = seasonal.covariates("season", ["elev", "rain", "season"])
    assert grid.to_numpy().tolist() == [[5, 1, "2001"], [5, 2, "2002"], [9, 3, "2001"], [9, 4, "2002"]]
    assert grid["season"].cat.ordered
    assert seasonal.covariates("visit", ["rain", "visit"]).to_numpy().tolist() == [
        [1, 1],
        [1, 2],
        [2, 1],
        [3, 1],
    ]
    assert seasonal.covariates("unit", []).shape == (4, 0)


def test_only_needed_rows_must_be_complete(seasonal):
    with pytest.raises(InputError, match=r"'snow' is missing at site 'B', season '2002'.*drop_missing"):
        seasonal.covariates("season", ["snow"])
    snow = seasonal.covariates("season", ["snow"], needed=np.array([True, True, True, False]))["snow"]
    assert_array_equal(snow, [1, 2, 3, np.nan])


@pytest.mark.parametrize(
    ("level", "name", "message"),
    [
        ("site", "snow", "'snow' must have one value.*site 'A' has '1', '2'"),
        ("site", "rain", "site 'A' has '1', '2'"),
        ("site", "season", "varies within a site"),
        ("season", "visit", "varies within a season"),
        ("visit", "elve", "Did you mean 'elev'"),
    ],
)
def test_refusals(seasonal, level, name, message):
    with pytest.raises(InputError, match=message):
        seasonal.covariates(level, [name])


def test_a_seasons_table_without_sites_serves_them_all(seasonal):
    survey = read_survey(seasonal.to_frame(), seasons=pd.DataFrame({"season": [2002, 2001], "mast": [8, 7]}))
    assert survey.covariates("season", ["mast"])["mast"].tolist() == [7, 8, 7, 8]


def test_unit_covariates_hold_across_seasons():
    rows = [("A", 1, "u2", 0, 20), ("A", 1, "u10", 1, 100), ("A", 2, "u10", 1, 100)]
    survey = read_survey(pd.DataFrame(rows, columns=["site", "season", "plot", "y", "depth"]), unit="plot")
    assert survey.units == ("u2", "u10")
    assert survey.unit_index.tolist() == [0, 1, 1]
    assert survey.covariates("unit", ["depth"])["depth"].tolist() == [20, 100, 20, 100]


@pytest.mark.parametrize(("value", "word"), [(np.nan, "missing"), (np.inf, "infinite")])
def test_gap_on_a_surveyed_visit(long, value, word):
    assert read_survey(long).covariates("visit", ["wind"])["wind"].tolist() == [1.5, 2.5, 3.5, 4.5]
    long.loc[5, "wind"] = value
    with pytest.raises(InputError, match=rf"'wind' is {word} at site '1', visit 2.*drop_missing\('wind'\)"):
        read_survey(long).covariates("visit", ["wind"])


def test_an_unused_empty_column_changes_nothing(long):
    survey = read_survey(long.assign(notes=None))
    assert_array_equal(survey.y, read_survey(long).y)
    assert len(survey.sites) == 3


def test_types_survive_gaps_on_unsurveyed_visits(write):
    survey = read_survey(write("site,visit,y,t,sky,wet\na,1,0,1.5,None,TRUE\na,2,NA,,,\na,3,1,2,fog,false\n"))
    table = survey.covariates("visit", ["t", "sky", "wet"])
    assert table.dtypes.astype(str).tolist() == ["float64", "str", "bool"]
    assert table.to_numpy().tolist() == [[1.5, "None", True], [2, "fog", False]]


@pytest.mark.parametrize("typo", ["3O", '"3,5"', "30 m"])
def test_a_typo_does_not_make_a_factor(write, typo):
    path = write(f"site,y,x\na,0,1.5\nb,1,2\nc,0,{typo}\n")
    survey = read_survey(path)
    with pytest.raises(
        InputError, match=r"'x' looks numeric, but at site 'c', visit 1 it holds '3.*factors="
    ):
        survey.covariates("site", ["x"])
    assert len(read_survey(path, factors=["x"]).covariates("site", ["x"])["x"].cat.categories) == 3


def test_numbers_return_when_the_typo_is_left_out(long, write):
    survey = read_survey(long, write("site,x\nunits,km\n10,1.5\n2,2\n1,3\n"))
    assert survey.covariates("site", ["x"])["x"].tolist() == [1.5, 2, 3]
    survey = read_survey(long, write("site,x\n10,1.5\n2,?\n1,3\n")).select(sites=[10, 1])
    assert survey.covariates("site", ["x"])["x"].tolist() == [1.5, 3]


def test_one_species_typo_is_named_for_all(pair):
    survey = read_survey(pair.assign(lure=[*"1234567", "B"]))
    with pytest.raises(InputError, match="site 'B', species 'cat', visit 2 it holds 'B'"):
        survey.covariates("visit", ["lure"], species="fox")


def test_columns_that_differ_between_species(pair):
    survey = read_survey(pair.assign(lure=range(8), mass=[6] * 4 + [4] * 4, wind=[1, None, 3, 4, 1, 2, 3, 4]))
    assert survey.visits["wind"].tolist() == [1, 2, 3, 4]
    assert survey.covariates("visit", ["lure"], species="cat")["lure"].tolist() == [4, 5, 6, 7]
    assert survey.traits.to_dict() == {"mass": {"cat": 4, "fox": 6}}
    assert survey.covariates("site", ["mass"], species="fox")["mass"].tolist() == [6, 6]
    with pytest.raises(InputError, match=r"'lure' differs between species \(site 'A', visit 1"):
        survey.covariates("visit", ["lure"])
    assert survey.select(species="fox").visits["lure"].tolist() == [0, 2, 3]
    assert read_survey(survey.to_frame()).covariates("visit", ["lure"], "cat")["lure"].tolist() == [
        4,
        5,
        6,
        7,
    ]


def test_one_species_value_is_not_lent_to_another(pair):
    survey = read_survey(pair.assign(mass=[6] * 4 + [None] * 4))
    with pytest.raises(InputError, match="missing for 'cat'"):
        survey.covariates("site", ["mass"], species="cat")


def test_traits_table(pair):
    traits = pd.DataFrame({"Species": ["owl", "fox", "cat"], "diet": ["mice", "all", "birds"]})
    assert read_survey(pair, traits=traits).traits["diet"].to_dict() == {"cat": "birds", "fox": "all"}
    with pytest.raises(InputError, match="species 'cat'"):
        read_survey(pair, traits=traits.iloc[:2])


def test_a_name_in_two_tables_must_agree(long):
    sites = pd.DataFrame({"site": [10, 2, 1], "elev": [100, 200, 300]})
    assert read_survey(long, sites) == read_survey(long)
    survey = read_survey(long, sites.assign(elev=[100, 200, 301]))
    with pytest.raises(InputError, match="'elev' is in both the sites table and the detections"):
        survey.covariates("site", ["elev"])

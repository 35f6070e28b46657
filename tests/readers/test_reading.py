import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from occzoo import InputError, OcczooWarning, read_survey
from occzoo.survey import plan


def test_long_table(long):
    survey = read_survey(long)
    assert survey.sites["elev"].to_dict() == {"10": 100, "2": 200, "1": 300}
    assert (survey.species, survey.seasons, survey.units) == (("",), (), ())
    assert list(survey.visits) == ["site", "visit", "wind", "elev"]
    assert survey.site_index.tolist() == [0, 0, 2, 2]
    assert survey.y.tolist() == [[0], [1], [0], [0]]
    assert survey.full_effort is None


def test_sites_join_on_id(long, write):
    survey = read_survey(long.astype({"site": float}), write("Site,x\n1,0.1\n99,9.9\n2,0.2\n10,1.0\n"))
    assert survey.sites["x"].to_dict() == {"10": 1.0, "2": 0.2, "1": 0.1}
    assert "1 row of table.csv matched nothing" in repr(survey)


def test_only_surveyed_sites_need_a_covariate_row(long):
    sites = pd.DataFrame({"x": [1, 2]}, index=pd.Index([1, 10], name="site"))
    assert_array_equal(read_survey(long, sites).sites["x"], [2, np.nan, 1])
    with pytest.raises(InputError, match="no row in the sites table for site '10'"):
        read_survey(long, sites.iloc[:1])


def test_two_values_at_one_site(long):
    sites = pd.DataFrame({"site": [1, 10, 10], "x": [1, 2, 3]})
    with pytest.raises(InputError, match=r"site '10' has several rows, with 'x' equal to '2', '3'"):
        read_survey(long, sites)


def test_ids_stay_text(write):
    survey = read_survey(write("site,o1,o2\n007,0,1\n1.10,0,0\n1.1,1,1\n705e6036,-,.\n"))
    assert survey.sites.index.tolist() == ["007", "1.10", "1.1", "705e6036"]


def test_ids_that_look_alike_join(write):
    sites = write("site,x\nRi\u0301o\u00a0Alto,4\n", "sites.csv")
    assert read_survey(write("site,y\nR\u00edo Alto,1\n"), sites).sites["x"].tolist() == [4]


def test_wide_visits_are_in_natural_order(write):
    survey = read_survey(write("SITE,Day_10,Day_9,day 11\na,1,0,NA\n"))
    assert survey.to_frame().to_numpy().tolist() == [["a", 1, 0], ["a", 2, 1]]


def test_dates_as_headings(write):
    path = write("site,02/01/2024,01/02/2024\na,1,0\n")
    with pytest.raises(InputError, match="dayfirst="):
        read_survey(path)
    assert read_survey(path, dayfirst=False).y.ravel().tolist() == [0, 1]
    assert read_survey(path, dayfirst=True).visits["date"].dt.month.tolist() == [1, 2]


def test_long_visits_by_date_count_within_each_site(write):
    survey = read_survey(write("site,Day,y\na,21/5/2024,1\na,3/5/2024,0\nb,1/6/2024,1\n"), visit="Day")
    assert survey.visits["visit"].tolist() == [1, 2, 1]
    assert survey.visits["Day"].dt.day.tolist() == [3, 21, 1]
    assert survey.y.ravel().tolist() == [0, 1, 1]


def test_a_named_visit_column_stays_a_covariate(write):
    survey = read_survey(write("site,Julian,n\na,140,1\na,72,0\n"), visit="Julian", y="n")
    assert survey.visits[["visit", "Julian"]].to_numpy().tolist() == [[72, 72], [140, 140]]


def test_blocks_of_visit_covariates(write):
    survey = read_survey(write("site,y.1,y.2,bio1,bio12,t.2,t.1,Effort1,Effort2\na,0,1,5,6,20,10,7,3\n"))
    assert survey.visits[["t", "effort"]].to_numpy().tolist() == [[10, 7], [20, 3]]
    assert survey.sites.loc["a"].to_dict() == {"bio1": 5, "bio12": 6}


def test_species_blocks_with_an_effort_table(write):
    detections = write("Code,Wolf_1,Wolf_2,Lynx_1,Lynx_2\na,0,1,1,0\nb,1,0,0,0\n")
    effort = write("Code,o2,o1\nb,0,4\na,7,5\n", "effort.csv")
    survey = read_survey(detections, site="Code", species=["Wolf", "Lynx"], effort=effort)
    assert survey.species == ("Lynx", "Wolf")
    assert survey.y.tolist() == [[1, 0], [0, 1], [0, 1]]
    assert survey.visits["effort"].tolist() == [5, 7, 4]
    assert survey.full_effort == 7
    with pytest.raises(InputError, match="3 visits in"):
        read_survey(detections, site="Code", species=["Wolf"], effort=write("Code,1,2,3\na,1,1,1\n", "e.csv"))


@pytest.mark.parametrize(
    "effort",
    [
        pd.DataFrame({"site": [1, 10], "w1": [3, 1], "w2": [4, 2]}),
        pd.DataFrame({"site": [1, 1, 10, 10], "visit": [2, 1, 2, 1], "effort": [4, 3, 2, 1]}),
    ],
)
def test_effort_table_beside_a_long_table(long, effort):
    assert read_survey(long.drop(index=0), effort=effort).visits["effort"].tolist() == [2, 3, 4]


def test_a_table_a_species_lines_up_by_heading(write):
    tables = {
        "fox": write('"",o1,o2\nA,1,0\nB,0,0\n', "fox.csv"),
        "cat": pd.DataFrame({"o2": [1, 0], "o3": [0, 1]}, index=["B", "A"]),
    }
    nan = np.nan
    assert_array_equal(read_survey(tables).y, [[nan, 1], [0, 0], [1, nan], [nan, 0], [1, 0], [0, nan]])


def test_a_column_a_species(pair):
    columns = pair.pivot(index=["site", "visit"], columns="species", values="y")
    assert read_survey(columns, species=["fox", "cat"]) == read_survey(pair)


def test_one_species_unrecorded(pair):
    assert_array_equal(read_survey(pair).y, [[1, 1], [0, np.nan], [0, 0], [1, 0]])


def test_categorical_species_keep_their_order(pair):
    pair["species"] = pd.Categorical(pair["species"], categories=["fox", "owl", "cat"])
    survey = read_survey(pair)
    assert survey.species == ("fox", "cat")
    assert survey.y[3].tolist() == [0, 1]


def test_zero_effort(long):
    survey = read_survey(long.assign(days=[0, 7, 9, 9, 3, None]), effort="days")
    assert survey.visits["site"].tolist() == ["10", "1", "1"]
    assert survey.full_effort == 7
    with pytest.raises(InputError, match="'effort' is missing at site '1', visit 2"):
        survey.covariates("visit", ["effort"])
    with pytest.raises(InputError, match="site '10', visit 2, y is 1 but effort is 0"):
        read_survey(long.assign(Effort=0))


def test_effort_can_be_stated_or_switched_off(long):
    assert read_survey(long.assign(effort=3), full_effort=7).select(sites="1").full_effort == 7
    assert read_survey(long.assign(effort="high"), effort=False).full_effort is None
    assert "trials" not in read_survey(long.assign(trials=3), trials=False).columns


def test_trials(write):
    survey = read_survey(write("site,y,Trials\na,2,5\nb,0,0\n"))
    assert survey.visits.to_numpy().tolist() == [["a", 1, 5]]
    sites = pd.DataFrame({"site": ["b", "a"], "n": [4, 6]})
    assert read_survey(write("site,y\na,2\nb,0\n"), sites, trials="n").visits["trials"].tolist() == [6, 4]


@pytest.mark.parametrize(
    ("labels", "keywords", "seasons", "ordered"),
    [
        ([10, 8, 9], {}, ("8", "9", "10"), True),
        (["2,019", "2,020"], {}, ("2019", "2020"), True),
        ([2004, 2001], {}, ("2001", "2002", "2003", "2004"), True),
        (["1/6/2020", "15/1/2020"], {}, ("2020-01-15", "2020-06-01"), True),
        (["WI11", "SP11", "FA10"], {}, ("WI11", "SP11", "FA10"), False),
        (["WI", "FA"], {"season_order": ["FA", "gap", "WI"]}, ("FA", "gap", "WI"), True),
        (pd.Categorical(["fa", "sp"], categories=["wi", "sp", "su", "fa"]), {}, ("sp", "su", "fa"), True),
        (pd.Categorical(["sp", "fa"]), {}, ("fa", "sp"), False),
        (pd.Categorical(["10", "9"]), {}, ("9", "10"), True),
    ],
)
def test_season_order(labels, keywords, seasons, ordered):
    survey = read_survey(pd.DataFrame({"site": "a", "season": labels, "y": 0}), **keywords)
    assert (survey.seasons, survey.seasons_ordered) == (seasons, ordered)
    assert survey.visits["season"].tolist() == [seasons[i] for i in survey.season_index]
    assert (np.diff(survey.season_index) > 0).all()


@pytest.mark.parametrize(
    ("text", "keywords", "message"),
    [
        ("site,y\na,1\na,0\n", {}, "more than one row for site 'a'.*visit="),
        ("site,o1,o2,yr\na,1,0,1\na,0,0,2\n", {}, "more than one row for site 'a'.*season="),
        ("site,visit,y\na,1,1\na,01,0\n", {}, "more than one row for site 'a', visit 01"),
        ("site,y\na,1\n", {"sight": "x"}, "no keyword 'sight'"),
        ("Station,y\na,1\n", {}, "site="),
        (",Station,y\n1,a,1\n", {}, "site="),
        ("site,y\na,1\n", {"season": "year"}, "season='year' is not in"),
        ("site,y\na,1\n", {"effort": "days"}, "effort='days' names no column"),
        ("site,y\na,1\n", {"factors": ["zone"]}, "factors= names 'zone'"),
        ("site,a1,a2,b1,b2\ns,0,0,1,1\n", {}, "'a1 to a2', 'b1 to b2'.*y=.*species="),
        ("site,x,y,o1,o2\ns,3,4,1,1\n", {}, "'y', 'o1 to o2'"),
        ("site,Day_1,Dya_2,Day_3\ns,0,1,0\n", {}, "'Dya_2'"),
        ("site,o1,o2\na,0,-1\n", {}, r"line 2 \(site 'a'\), column 'o2' holds '-1'"),
        ("site,visit,y\na,1,0\na,2,o\n", {}, r"line 3 \(site 'a', visit 2\), column 'y' holds 'o'"),
        ("site,y\na,inf\n", {}, "holds 'inf'"),
        ("site,y\na,1\n,0\n", {}, "line 3, the site"),
        ("site,y\na,NA\n", {}, "No visit was surveyed"),
        ("site,y,trials\na,6,5\n", {}, "y is 6 but trials is 5"),
        ("site,species,y\na,b:c,1\n", {}, "Rename the species 'b:c'"),
        ("site,species,y\na,Fox,1\nb,fox,1\n", {}, "letter case"),
        ("site,season,y\na,2001,1\na,20002,1\n", {}, "jump from 2001 to 20002.*season_order="),
        ("site,season,y\na,x,1\na,z,1\n", {"season_order": ["x"]}, "lacks 'z'"),
        ("site,visit,y\na,2024-05-01,1\na,2024-05-41,1\na,2024-05-03,1\n", {}, "'2024-05-41' is not a date"),
        ("site,visit,y\na,1,1\na,2,1\na,3x,1\n", {}, "except '3x'"),
    ],
)
def test_refusals_name_the_cause(write, text, keywords, message):
    with pytest.raises(InputError, match=message):
        read_survey(write(text), **keywords)


def test_row_numbers_are_not_ids_unless_the_user_says_so(long, write):
    sites = write('"",x\n1,5\n2,6\n10,7\n')
    with pytest.raises(InputError, match="site='row_name'"):
        read_survey(long, sites)
    assert read_survey(long, sites, site="row_name").sites["x"].tolist() == [7, 6, 5]


def test_a_coordinate_named_y(write):
    survey = read_survey(write("site,x,y,o1,o2\ns,3,-4,1,0\n"), y="o")
    assert survey.sites.loc["s", "y"] == -4
    assert survey.to_frame()["y"].tolist() == [1, 0]


def test_sites_that_differ_in_case_are_pointed_out(write):
    with pytest.warns(OcczooWarning, match="'a1', 'A1'"):
        read_survey(write("site,y\na1,0\nA1,1\n"))


def test_size_limit(pair, monkeypatch):
    monkeypatch.setattr(plan, "MAX_CELLS", 7)
    with pytest.raises(InputError, match="8 cells, over the limit"):
        read_survey(pair)

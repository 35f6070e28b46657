import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from occzoo import InputError, OcczooWarning, Survey, design, read_survey


def test_nothing_can_change_a_survey(long):
    survey, untouched = read_survey(long), read_survey(long.copy())
    long.loc[0, "wind"] = 99
    for table in (survey.visits, survey.sites, survey.covariates("visit", ["elev"])):
        table.iloc[0, -1] = -1
    for one in (survey, pickle.loads(pickle.dumps(survey))):
        for array in (one.y, one.site_index, one.season_index, one.unit_index):
            with pytest.raises(ValueError, match="read-only"):
                array[0] = 1
    with pytest.raises(AttributeError):
        survey.species = ("x",)
    assert survey == untouched
    assert survey.visits.equals(untouched.visits)
    assert survey.sites.equals(untouched.sites)


def test_equality_sees_each_difference(long):
    survey = read_survey(long)
    assert survey == read_survey(long[long.columns[::-1]])
    assert survey != read_survey(long.assign(wind=long["wind"] + 1))
    assert survey != read_survey(long.replace({"elev": {200: 201}}))
    assert survey != survey.with_y(1 - survey.y)


def test_with_y(pair):
    blank = design(2, visits=2, species=2)
    y = np.ones((4, 2))
    survey = blank.with_y(y, truth={"z": 1})
    y[:] = 0
    assert (blank.has_records, blank.y.sum(), survey.has_records, survey.y.sum()) == (False, 0, True, 8)
    assert survey.truth == {"z": 1}
    assert survey.select(sites=1).truth is None
    with pytest.raises(InputError, match="shape"):
        blank.with_y(np.ones(4))


def test_state_is_plain_and_whole(pair):
    pair = pair.assign(
        lure=range(8),
        wet=[True, None, False, True] * 2,
        day=pd.to_datetime(["2024-05-01", None, "2024-05-02", "2024-05-03"] * 2),
        zone=pd.Categorical(list("wwee") * 2, categories=["w", "e"], ordered=True),
        sky=["None", None, "fog", "fog"] * 2,
        effort=[1, 2, 3, 4] * 2,
    )
    sites = pd.DataFrame({"site": ["A", "B"], "a": [1, 2], "b": [5.0, 3.0]})
    survey = read_survey(pair, sites).with_pca("pc", ["a", "b"])
    text = json.dumps(survey.to_state(), default=lambda array: {"array": array.tolist()})
    restored = Survey.from_state(
        json.loads(text, object_hook=lambda d: np.array(d["array"]) if "array" in d else d)
    )
    assert restored == survey
    pd.testing.assert_frame_equal(restored.to_frame(), survey.to_frame())
    assert repr(restored) == repr(survey)


def test_select(pair):
    survey = read_survey(pair, pd.DataFrame({"site": ["A", "B"], "x": [1, 2]}))
    fox = survey.select(species="fox")
    assert (fox.species, fox.y.ravel().tolist(), fox.site_index.tolist()) == (("fox",), [1, 0, 0], [0, 1, 1])
    assert survey.select(sites=["B"]).sites["x"].to_dict() == {"B": 2}
    assert survey.select(sites=survey.sites["x"] > 1) == survey.select(sites="B")
    with pytest.raises(InputError, match="Did you mean 'fox'"):
        survey.select(species="Fox")
    with pytest.raises(InputError, match="no seasons"):
        survey.select(seasons=1)


def test_selected_seasons_keep_their_distance():
    survey = design(2, seasons=range(2000, 2005))
    assert survey.select(seasons=2001).seasons == ("2001",)
    apart = survey.select(seasons=["2003", 2001])
    assert apart.seasons == ("2001", "2002", "2003")
    assert apart.season_index.tolist() == [0, 2, 0, 2]


def test_drop_missing_visits(long):
    long.loc[[4, 5], "wind"] = np.nan
    with pytest.warns(OcczooWarning, match="2 of 4 visits"):
        survey = read_survey(long.assign(effort=[1, 2, 3, 4, 5, 6])).drop_missing("wind")
    assert survey.visits["site"].tolist() == ["10", "10"]
    assert (len(survey.sites), survey.full_effort) == (3, 5)
    assert survey.drop_missing("wind") is survey


def test_drop_missing_sites(long):
    survey = read_survey(long, pd.DataFrame({"site": [10, 2, 1], "x": [None, 2, 1]}))
    with pytest.warns(OcczooWarning, match=r"2 of 4 visits and 1 of 3 sites \('10'\)"):
        survey = survey.drop_missing("x")
    assert survey.sites["x"].to_dict() == {"2": 2, "1": 1}
    assert survey.site_index.tolist() == [1, 1]


def test_drop_missing_spares_the_other_species(pair):
    with pytest.warns(OcczooWarning, match="1 record of single species"):
        survey = read_survey(pair.assign(wind=[None, 2, 3, 4, 1, 2, 3, 4])).drop_missing("wind")
    assert_array_equal(survey.y[0], [1, np.nan])
    assert survey.covariates("visit", ["wind"])["wind"].tolist() == [1, 2, 3, 4]


def test_pca():
    sites = pd.DataFrame({"a": [3.0, 2, 1, np.nan], "b": [10.0, 20, 30, 5], "flat": 1})
    survey = design(sites).with_pca("pc", ["a", "b"])
    assert_allclose(survey.sites["pc"], np.sqrt(2) * np.array([1, 0, -1, np.nan]), atol=1e-12)
    assert_allclose(survey.complete(pd.DataFrame({"b": [20], "a": [4]}))["pc"], [np.sqrt(2)])
    assert survey.complete(pd.DataFrame({"a": [4], "b": [20], "pc": [7]}))["pc"].tolist() == [7]
    assert "pc" not in survey.complete(pd.DataFrame({"a": [4]}))
    with pytest.raises(InputError, match="'flat': no variation"):
        survey.with_pca("other", ["a", "flat"])
    with pytest.raises(InputError, match="already has"):
        survey.with_pca("a", ["a", "b"])


def test_pca_of_visit_covariates(long):
    survey = read_survey(long.assign(gust=2 * long["wind"])).with_pca("air", ["wind", "gust"])
    assert_allclose(survey.visits["air"], np.array([-1.5, -0.5, 0.5, 1.5]) * np.sqrt(2 / (5 / 3)))


def test_design_from_counts():
    survey = design(12, visits=3, species=10, seasons=2, units=["z", "a"])
    assert survey.y.shape == (12 * 3 * 2 * 2, 10)
    assert survey.sites.index[9] == "10"
    assert (survey.species[1], survey.seasons, survey.units) == ("sp02", ("1", "2"), ("z", "a"))
    assert design(1, seasons=["wet", "dry"]).seasons == ("wet", "dry")
    assert "no records yet" in repr(survey)


def test_design_from_tables():
    sites = pd.DataFrame({"site": ["c", "b", "a"], "x": [3, 2, 1]})
    visits = pd.DataFrame({"site": ["a", "a", "c"], "effort": [7, 2, 5]})
    survey = design(sites, visits=visits, species=["fox", "cat"])
    assert survey.sites["x"].to_dict() == {"c": 3, "b": 2, "a": 1}
    assert survey.visits.to_numpy().tolist() == [["c", 1, 5], ["a", 1, 7], ["a", 2, 2]]
    assert design(2, visits=visits[["effort"]]).visits["effort"].tolist() == [7, 2, 5] * 2
    with pytest.raises(InputError, match="site 'a'"):
        design(sites.iloc[:2], visits=visits)


@pytest.mark.parametrize(
    "keywords", [{"sites": 0}, {"sites": 2.5}, {"sites": 2, "visits": -1}, {"sites": 10**9}]
)
def test_design_refuses_bad_counts(keywords):
    with pytest.raises(InputError):
        design(**keywords)


def test_counts_of_detections(pair, long):
    survey = read_survey(pair)
    assert survey.naive_occupancy().to_dict() == {"cat": 1.0, "fox": 0.5}
    assert survey.codetections().loc["cat:fox"].tolist() == ["cat", "fox", 2, 1, 1, 1]
    assert read_survey(long).naive_occupancy().tolist() == [0.5]
    timed = pd.DataFrame({"site": ["a", "b"], "y": [3.5, 10], "minutes": 10})
    assert read_survey(timed, limit="minutes").naive_occupancy().tolist() == [0.5]


def test_views_are_escaped_and_bounded(pair):
    survey = read_survey(pair.replace({"fox": "<i>fox"}).assign(**{"<b>": 1, "effort": 2}))
    html = survey._repr_html_()
    assert "&lt;i&gt;fox" in html and "<i>" not in html and "<b>" not in html
    assert "Effort: 8 in all" in repr(survey)
    many = design(3, species=400)
    many = many.with_y(many.y + 1)
    assert len(repr(many)) < 3000 and len(many._repr_html_()) < 8000


def test_naive_occupancy_and_codetections_never_pool_seasons():
    fox, cat = [1, 0, 0, 1, 0, None], [0, 1, 0, 1, 1, 0]
    table = pd.DataFrame({"site": list("AABBCC"), "season": [1, 2] * 3, "visit": 1, "fox": fox, "cat": cat})
    survey = read_survey(table, species=["fox", "cat"])
    naive = survey.naive_occupancy()
    assert naive.loc["fox"].to_numpy().tolist() == [[1 / 3, 3], [1 / 2, 2]]
    assert naive.loc["cat", "naive_occupancy"].to_dict() == {"1": 1 / 3, "2": 2 / 3}
    pairs = survey.codetections().loc["cat:fox", ["sites_both", "visits_both", "sites_surveyed"]]
    assert pairs.to_numpy().tolist() == [[0, 0, 3], [1, 1, 2]]
    assert survey.select(seasons=[2]).naive_occupancy().to_dict() == {"cat": 2 / 3, "fox": 1 / 2}
    for view in (repr(survey), survey._repr_html_()):
        assert "Site-seasons surveyed: 6 of 6" in view and "0.667" in view

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from occzoo import InputError, Occupancy, read_survey


@pytest.fixture
def days():
    return pd.DataFrame(
        {
            "site": "A",
            "visit": pd.date_range("2024-05-01", periods=5),
            "fox": [1, 1, None, 0, 0],
            "cat": [0, None, None, 1, None],
            "wind": [1, 2, 90, 4, 5],
            "sky": ["sun", "rain", "sun", "sun", "sun"],
            "team": ["x", "x", "z", "x", "y"],
            "elev": [None, None, 300, None, None],
        }
    )


def test_each_species_has_its_own_effort(days):
    pooled = read_survey(days, species=["fox", "cat"]).pool(4)
    frame = pooled.to_frame()
    assert frame[["species", "visit", "y", "effort", "team"]].to_numpy().tolist() == [
        ["cat", 1, 1, 2, "x"],
        ["fox", 1, 1, 3, "x"],
        ["fox", 2, 0, 1, "y"],
    ]
    assert_allclose(pooled.visits["wind"], [7 / 3, 5])
    assert pooled.visits["date"].dt.day.tolist() == [1, 5]
    assert pooled.full_effort == 4 and pooled.sites["elev"].tolist() == [300]
    assert "sky" not in pooled.columns and "'sky'" in pooled.notes[-1]


def test_effort_adds_up_and_gaps_stay_gaps(days):
    days = days.assign(effort=[1, 0.5, 1, 1, None], wind=[1, None, 3, 4, 5])
    pooled = read_survey(days.drop(columns="cat"), y="fox", full_effort=2).pool("2 days")
    assert_array_equal(pooled.visits["effort"], [1.5, 1, np.nan])
    assert_array_equal(pooled.visits["wind"], [np.nan, 4, 5])
    assert pooled.full_effort == 4


def test_durations_go_by_the_calendar():
    dates = [
        "2024-05-01 18:00",
        "2024-05-02 09:00",
        "2024-05-03 09:00",
        "2024-05-08 06:00",
        "2024-05-07",
        "2024-05-08",
    ]
    survey = read_survey(pd.DataFrame({"site": list("AAAABB"), "visit": dates, "y": [0, 1, 0, 0, 1, 0]}))
    columns = ["visit", "y", "effort"]
    assert survey.pool("1W").to_frame()[columns].to_numpy().tolist() == [[1, 1, 3], [2, 0, 1], [1, 1, 2]]
    common = survey.pool("7D", start="season")
    assert common.to_frame()[columns].to_numpy().tolist()[2:] == [[1, 1, 1], [2, 0, 1]]
    assert common.full_effort == 7


def test_partial_occasions_reach_the_likelihood(days):
    pooled = read_survey(days, y="fox").pool(4)
    model = Occupancy()
    value = model.log_likelihood(pooled, dict.fromkeys(model.coefficients(pooled), 0.0))
    assert_allclose(value, np.log(0.5 * (1 - 0.5**0.75) * 0.5**0.25))


def test_counts_need_a_rule(days):
    survey = read_survey(days.assign(fox=[2, 3, None, 0, 1]), y="fox")
    with pytest.raises(InputError, match='combine="sum"'):
        survey.pool(3)
    assert survey.pool(3, combine="sum").y.ravel().tolist() == [5, 1]
    assert survey.pool(3, combine="max").y.ravel().tolist() == [3, 1]
    assert survey.to_detections().y.ravel().tolist() == [1, 1, 0, 1]


def test_trials_add_up_and_times_do_not(days):
    survey = read_survey(days.assign(n=3), y="fox", trials="n")
    pooled = survey.pool(3)
    assert pooled.to_frame()[["y", "trials"]].to_numpy().tolist() == [[2, 6], [0, 6]]
    assert pooled.full_effort is None
    with pytest.raises(InputError, match="out of several visits"):
        survey.to_detections()
    with pytest.raises(InputError, match="time to detection"):
        read_survey(days.assign(n=3), y="fox", limit="n").pool(2)


@pytest.mark.parametrize("length", [0, 2.5, True, "7", "1M", "7D"])
def test_bad_lengths(long, length):
    with pytest.raises(InputError, match="no dates" if length == "7D" else "number of visits"):
        read_survey(long).pool(length)

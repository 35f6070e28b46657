"""What counts as a full visit."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import occzoo as oz


@pytest.mark.parametrize(
    ("efforts", "usual"),
    [
        ([7] * 9 + [70], 7),
        ([7, 3] * 5, 7),
        ([2, 7, 4, 1, 7, 5, 3, 7, 6], 7),
        ([11, 11, 23, 35, 41, 52, 64, 78, 900], 41),
        ([0, 0, 0, 2.5], 2.5),
    ],
)
def test_a_full_visit_has_the_usual_effort(efforts, usual):
    visits = pd.DataFrame({"visit": np.arange(len(efforts)) + 1, "effort": efforts})
    survey = oz.read_survey(visits.assign(site="A", y=0))
    assert survey.full_effort == oz.design(1, visits).full_effort == usual
    assert survey.pool(2).full_effort == 2 * usual


def test_one_busy_week_does_not_set_the_effort_of_pooled_occasions():
    days = [0, 3, 7, 9, 14, 18, 21, 22, 23, 24, 25]
    table = pd.DataFrame(
        {"site": "A", "date": pd.Timestamp("2024-05-06") + pd.to_timedelta(days, "D"), "y": 0}
    )
    pooled = oz.read_survey(table, visit="date").pool("7D")
    assert pooled.full_effort == 2 and list(pooled.visits["effort"]) == [2, 2, 2, 5]


def test_a_saved_fit_keeps_the_effort_that_it_was_fitted_with(tmp_path):
    old = oz.load(Path(__file__).parents[1] / "results/saved/format1_seasons.nc")
    assert old.survey.full_effort == old.survey.visits["effort"].max()
    survey = oz.read_survey(pd.DataFrame({"site": list("ABC"), "y": 1, "effort": [7, 7, 70]}), full_effort=70)
    assert oz.Survey.from_state(survey.to_state()).full_effort == 70

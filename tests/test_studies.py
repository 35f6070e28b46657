import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import occzoo as oz
from studies.defaults.further_rows import FURTHER_ROWS
from studies.defaults.harness import score_survey, simulate, study
from studies.defaults.rows import ROWS
from studies.defaults.table import report, scored

BY_NAME = {row.name: row for row in [*ROWS, *FURTHER_ROWS]}


def test_simulators_import_nothing_from_occzoo():
    code = "import sys, studies.defaults.simulators; sys.exit('occzoo' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[1], check=True)


def test_rows_are_distinct_and_seeded_and_hide_their_effects():
    assert len(BY_NAME) == len(ROWS) + len(FURTHER_ROWS)
    for row in BY_NAME.values():
        first, again, second = (simulate(row, number).tables() for number in (0, 0, 1))
        assert first[0].equals(again[0]) and not first[0].equals(second[0])
        assert not [name for table in first for name in table if name.endswith("_effect")]
        assert row.identifiable != bool(row.reason)


def test_a_large_survey_is_scored_near_its_truth():
    row = BY_NAME["Small"]
    scores = score_survey(replace(row, plan=replace(row.plan, sites=3000)), 0)["scores"]
    for name, truth, error in [("mean occupancy", 0.5, 0.04), ("forest, per 25%", 0.75, 0.2)]:
        assert scores[name]["truth"] == pytest.approx(truth, abs=0.01)
        assert truth - 2 * error < scores[name]["lower"] < scores[name]["upper"] < truth + 2 * error
        assert scores[name]["estimate"] == pytest.approx(truth, abs=error)


def record(estimate, warnings=()):
    score = {"truth": 0.6, "estimate": estimate, "lower": estimate - 0.2, "upper": estimate + 0.2}
    return {"scores": {"mean occupancy": score}, "warnings": list(warnings), "seconds": 1}


def test_a_refused_fit_is_shown_and_counts_as_not_covered():
    row = BY_NAME["Idle factor of 20 levels"]
    records = [record(0.7), record(0.9), score_survey(replace(row, model=oz.Occupancy("~ absent")), 0)]
    assert scored(row.quantities[0], records) == pytest.approx((0.6, 0.2, 1 / 3))
    text, passed = report([(row, records)])
    assert "; 1 refused |" in text and not passed


def test_the_verdict_holds_each_bar():
    idle, unidentifiable = BY_NAME["Idle factor of 20 levels"], BY_NAME["One visit, no covariate"]
    good, told = (idle, [record(0.65)] * 100), (unidentifiable, [record(0.6, ["The prior drives it."])])
    assert report([good, told])[1]
    assert not report([(idle, [record(0.75)]), told])[1]
    assert not report([(idle, [record(0.6)] * 84 + [record(0.9)] * 16), told])[1]
    assert not report([good, (unidentifiable, [record(0.6)])])[1]
    assert not report([good, (unidentifiable, [record(0.9, ["The prior drives it."])])])[1]


def test_a_stored_row_is_not_fitted_again(tmp_path):
    row = BY_NAME["No covariate"]
    ((_, records),) = study([row], 2, workers=1, store=tmp_path)
    assert [set(each["scores"]) for each in records] == [{"mean occupancy", "detection"}] * 2
    assert study([replace(row, model=None)], 2, workers=1, store=tmp_path)[0][1] == records

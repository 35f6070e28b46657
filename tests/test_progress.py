import numpy as np
import pandas as pd
import pytest

import occzoo as oz
from occzoo import progress
from occzoo.inference.batches import InProcess
from tests.plain import detections, survey_of

pytestmark = pytest.mark.filterwarnings("ignore::occzoo.OcczooWarning")


@pytest.mark.parametrize("shown", [True, False])
def test_each_long_step_has_a_bar_that_can_be_silenced(shown, monkeypatch, capsys):
    monkeypatch.setitem(progress.QUIET_AT_FIRST, "delay", 0)
    monkeypatch.setattr("occzoo.model.likelihood._MOST_UNITS", 50)
    sites = pd.DataFrame({"site": range(200), "x": np.linspace(-1, 1, 200)})
    survey = survey_of(detections(np.random.default_rng(1), np.full(200, 0.5), 0.5, 4), sites)
    model, options = oz.Occupancy("~ x"), {"seed": 1, "progressbar": shown}
    fits = {method: model.fit(survey, method=method, **options) for method in ("nuts", "laplace")}
    oz.compare(fits, progressbar=shown)
    fits["nuts"].predict("occupancy", pd.DataFrame({"x": np.linspace(-1, 1, 2000)}), progressbar=shown)
    text = capsys.readouterr().err
    steps = ["Pilot run", "Sampling", "Looking for modes", "Weighing draws", "Scoring sites", "Predicting"]
    assert all(step in text for step in steps) if shown else not text
    oz.fit_many({"a": model, "b": model}, survey, draws=20, executor=InProcess(), **options)
    text = capsys.readouterr().err
    assert bool(text) == shown and "Sampling" not in text

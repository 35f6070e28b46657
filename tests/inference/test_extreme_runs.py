"""Runs that are too long for memory or too short for importance sampling, and amounts too large to fit."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import occzoo as oz
from occzoo.inference import settings
from tests.cases import CASES
from tests.conftest import quick_fit

SURVEY, _ = CASES["occupancy"].survey(20)


def test_the_limit_on_draws_counts_the_samplers_statistics(monkeypatch):
    monkeypatch.setattr("nutpie.sample", lambda *_, **__: pytest.fail("it began to sample"))
    monkeypatch.setattr(settings, "MOST_BYTES", 10**9)
    with pytest.raises(oz.InputError, match=r"1\.47 GB of memory.*limit here is 1 GB.*679,347"):
        oz.Occupancy().fit(SURVEY, draws=10**6)
    settings.Settings(seed=0, draws=679_000, tune=347).check_size(2)


@pytest.mark.skipif(sys.platform != "linux", reason="it needs a limit on address space")
def test_a_limit_on_the_process_lowers_that_on_draws():
    script = "import resource; from occzoo.inference.settings import memory_for_draws\n"
    script += "resource.setrlimit(resource.RLIMIT_AS, (3 * 10**9,) * 2); print(memory_for_draws())"
    single = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    assert 0 < int(subprocess.check_output([sys.executable, "-c", script], env=single)) < 3 * 10**9


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("chains", "draws"), [(2, 10), (1, 4)])
def test_a_very_short_run_has_a_loo_that_says_it_is_unreliable(tmp_path, chains, draws):
    fit = quick_fit(oz.Occupancy(), SURVEY, chains=chains, draws=draws)
    with pytest.warns(oz.OcczooWarning, match="LOO is unreliable"):
        loo = fit.loo()
    likelihood = np.exp(fit.to_arviz()["log_likelihood"]["y"])
    assert loo.elpd == pytest.approx(-float(np.log((1 / likelihood).mean(["chain", "draw"])).sum()))
    assert "19 of the 19 sites" in fit.report(tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("model", "column", "named"),
    [
        (oz.Occupancy(), "trials", "the number of trials"),
        (oz.RoyleNichols(), "effort", "the effort, in full visits,"),
        (oz.CountDetection(), "y", "the count"),
        (oz.NMixture(), "y", "the count"),
    ],
)
def test_a_vast_amount_is_refused_at_its_visit(model, column, named):
    table = pd.DataFrame({"site": list("ABC"), "y": 1} | {column: [1, 1e9, 1]})
    with pytest.raises(oz.InputError, match=f"site 'B', visit 1, {named} is 1,000,000,000, over the limit"):
        model.fit(oz.read_survey(table))

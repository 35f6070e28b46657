from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from benchmarks import analyses, contenders
from benchmarks.cases import CASES
from benchmarks.measuring import Result, Usage, described, of_one_posterior
from occzoo.model.binding import BoundModel

USAGE = Usage(cpu=1, wall=1, peak_mb=1)


@pytest.mark.parametrize("name", ["chicago", "oven_as_peers", "spatial", "crossbill_as_peers"])
def test_no_comparison_with_a_sampler_rests_on_a_default_prior(name, shared):
    parameters = BoundModel(*getattr(analyses, name)()).parameters
    stated = [each.at for each in parameters.priors if each.by_user]
    assert stated == np.flatnonzero(parameters.roles != "effect").tolist()


def sampled(seed, means, draws=1000):
    values = np.random.default_rng(seed).normal(means, [1, 10], size=(4, draws, 2))
    return Result.averaged("a sampler", USAGE, [[1.0, *described(values)]])


def test_means_may_differ_only_by_monte_carlo_error():
    ours, alike, short = sampled(0, [0, 5]), sampled(1, [0, 5]), sampled(2, [0, 5], draws=10)
    assert [each.least_ess for each in of_one_posterior(ours, alike, short)] == [
        each.least_ess for each in (ours, alike, short)
    ]
    for other in (sampled(1, [0.2, 5]), sampled(1, [5, 0]), replace(alike, means=np.array([0, np.nan]))):
        with pytest.raises(RuntimeError, match="same data, priors"):
            of_one_posterior(ours, alike, other)


@pytest.mark.parametrize(("code", "note"), [(0, "point estimate"), (1, "point estimate, not converged")])
def test_unmarked_has_one_thread_and_says_when_it_has_not_converged(code, note, monkeypatch):
    def run(command, cwd, **environment):
        assert environment["OMP_NUM_THREADS"] == 1
        return USAGE, f"AIC: 930.6\n{code} \n"

    monkeypatch.setattr(contenders, "run", run)
    assert contenders.unmarked("species_unmarked", {"y": [0, 1]}).note == note


def test_each_case_has_a_place_for_its_table():
    page = (Path(__file__).parents[1] / "docs" / "performance.md").read_text()
    assert [name for name in CASES if f"<!-- {name} -->" not in page] == []

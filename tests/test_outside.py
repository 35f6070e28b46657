"""Observations, states and terms from outside the package. The manual's examples are run as written."""

import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

import occzoo as oz
from occzoo import observations as obs
from occzoo.criticism.battery import gradient_error, graph_error
from occzoo.model.binding import BoundModel
from tests.cases import CASES
from tests.conftest import quick_fit

pytestmark = pytest.mark.filterwarnings("ignore::occzoo.errors.OcczooWarning")
BLOCKS = re.findall(
    r"```python\n(.*?)```", (Path(__file__).parents[1] / "docs/adding-a-model.md").read_text(), re.S
)
DESIGN = oz.design(pd.DataFrame({"site": range(30), "depth": range(30)}), visits=3)


def run(*blocks):
    names = {"__name__": __name__}
    exec("\n".join(blocks), names)
    return SimpleNamespace(**names)


@pytest.fixture(autouse=True)
def uncompiled(request):
    """Most of these tests evaluate a definition a few times, which is quicker than compiling it."""
    with pytensor.config.change_flags(mode="Mode" if "slow" in request.keywords else "FAST_COMPILE"):
        yield


@pytest.fixture
def manual():
    return run(BLOCKS[0], *BLOCKS[2:])


@pytest.mark.slow
def test_the_manuals_observation_is_short_and_its_fit_is_compared_checked_saved_and_loaded(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    done = run(*BLOCKS[:2])
    assert len(BLOCKS[0].splitlines()) < 40
    assert done.again.summary().equals(summary := done.fit.summary()) and not done.fit.warnings
    assert (abs(summary["mean"] - done.survey.truth.coefficients) < 3 * summary["sd"]).all()
    assert done.fit.check().flagged.empty and "Catch" in done.fit.report("report.html").read_text()

    script = (
        "import sys, occzoo\ntry: occzoo.load('catch.nc')\nexcept occzoo.InputError as error: print(error)"
    )
    elsewhere = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "needs the class 'Catch'" in elsewhere.stdout
    run(BLOCKS[0].replace("mu=weight", "mu=2 * weight"))
    with pytest.raises(oz.InputError, match="other likelihoods than it did"):
        oz.load("catch.nc")


def test_an_outside_observation_has_the_likelihood_that_it_states(manual):
    model = oz.Occupancy(observation=manual.Catch())
    b = pd.Series([0.4, -0.2, 0.5, -0.7], model.coefficients(DESIGN))
    survey = model.simulate(DESIGN, b, seed=1)
    y, (psi, p) = survey.y.reshape(-1, 3), expit(b.iloc[:2])
    if_present = np.where(y > 0, p * stats.lognorm(np.exp(-0.7), scale=np.exp(0.5)).pdf(y), 1 - p).prod(
        axis=1
    )
    assert_allclose(np.exp(model.log_likelihood(survey, b)), psi * if_present + (1 - psi) * ~y.any(axis=1))
    with pytest.raises(oz.InputError, match="sites '0' are impossible in every state"):
        model.fit(survey.with_y(np.where(np.arange(90)[:, None] == 1, -1.0, survey.y)))


def test_an_outside_observation_crosses_with_other_states_and_specs(manual, tmp_path):
    model = oz.Dynamic(observation=manual.Catch(), community=True)
    labels = model.coefficients(design := oz.design(15, visits=2, seasons=3, species=["a", "b"]))
    survey = model.simulate(design, pd.Series(0.3, labels), seed=1)
    assert gradient_error(BoundModel(model, survey), np.random.default_rng(0)) < 1e-6
    survey.to_csv(tmp_path / "data")
    spec = 'data.detections = "data"\n[model]\nkind = "dynamic"\ncommunity = true\nobservation.kind = "Catch"'
    (tmp_path / "spec.toml").write_text(spec)
    assert oz.read_spec(tmp_path / "spec.toml").model == model


@pytest.mark.slow
@pytest.mark.parametrize("name", ["territories", "wavy"])
def test_the_manuals_state_and_term_pass_the_battery(manual, name):
    table = oz.battery(getattr(manual, name), DESIGN)
    assert len(table) == 6 and (table["error"] <= table["limit"]).all()


def test_an_outside_term_is_centred_like_any_other(manual):
    bound = BoundModel(manual.wavy, manual.wavy.simulate(DESIGN, seed=1))
    rng = np.random.default_rng(0)
    bound.likelihood.coefficients = bound.likelihood.coefficients.centred(*rng.random((2, 5)))
    assert gradient_error(bound, rng) < 1e-6


@dataclass(frozen=True)
class Unnormalised(obs.Counts):
    def log_probability(self, y, eta, n, visits):
        return y * eta[0] - pm.math.exp(eta[0])

    def draw(self, eta, n, visits, rng):
        return n * rng.poisson(np.exp(eta[0]))


class Leaky(oz.State):
    values = (0, 1)

    def log_probabilities(self, eta):
        return (
            np.array([0 * eta[0], eta[0]])
            if isinstance(eta, np.ndarray)
            else pm.math.stack([0 * eta[0], eta[0]])
        )


@dataclass(frozen=True, repr=False)
class LeakyOccupancy(oz.Occupancy):
    def state(self, survey):
        return Leaky()


@pytest.mark.parametrize(
    ("model", "fault"),
    [(oz.Occupancy(observation=Unnormalised()), "records are drawn"), (LeakyOccupancy(), "sum to 1")],
)
def test_the_battery_finds_a_missing_constant(model, fault):
    with pytest.raises((AssertionError, oz.InputError), match=fault):
        oz.battery(model, DESIGN)


@pytest.mark.parametrize(
    ("block", "right", "slip", "message"),
    [
        (0, "visits.share", 'visits["depth"]', "list it in the observation's columns"),
        (
            0,
            '    spread: str = "~ 1"',
            '    spread: str = "~ 1"\n    size: str = "~ 1"',
            "ignore the formula size=",
        ),
        (2, "pt.log(pt.stack(", "(pt.stack(", "sum to 1"),
        (2, "(0, 1, 2)", "(0, 1, 2, 3)", "logs of 4 probabilities"),
        (3, '(x - self.learned["low"])', "(x - x.min())", "changes with the other rows"),
        (3, "k=5", "knots=5", "no option knots="),
    ],
)
def test_a_writers_slip_is_named(block, right, slip, message):
    blocks = [text.replace(right, slip) if at == block else text for at, text in enumerate(BLOCKS) if at != 1]
    with pytest.raises(oz.InputError, match=message):
        own = run(*blocks)
        model = [oz.Occupancy(observation=own.Catch()), None, own.territories, own.wavy][block]
        model.log_likelihood(DESIGN.with_y(DESIGN.y), pd.Series(0.5, model.coefficients(DESIGN)))


def test_a_subclass_that_defines_more_is_not_given_its_parents_kernel():
    @dataclass(frozen=True)
    class Doubled(obs.Counts):
        def dist(self, eta, n, visits):
            return pm.Poisson.dist(2 * pm.math.exp(eta[0]))

    survey = oz.CountDetection().simulate(DESIGN, seed=3)
    labels = oz.CountDetection().coefficients(survey)
    doubled = oz.Occupancy(observation=Doubled()).log_likelihood(survey, pd.Series([0.3, 0.1], labels))
    assert_allclose(
        doubled, oz.CountDetection().log_likelihood(survey, pd.Series([0.3, 0.1 + np.log(2)], labels))
    )


@pytest.mark.parametrize("name", ["dynamic directional 2", "n-mixture, zero_inflated", "multiscale"])
def test_without_any_kernel_the_results_are_the_same(name, monkeypatch):
    case = CASES[name]
    survey, b = case.survey()
    quick, bound = case.model.log_likelihood(survey, b), BoundModel(case.model, survey)
    for part in (bound.observations[""], bound.components[0].state):
        monkeypatch.delattr(type(part), "kernel")
    assert_allclose(case.model.log_likelihood(survey, b), quick, atol=1e-9)
    assert gradient_error(BoundModel(case.model, survey), np.random.default_rng(0)) < 1e-6


@pytest.mark.parametrize("on", ["occupancy/*/x", "occupancy/*/(1|site)", "false_positive", "detection"])
def test_a_prior_that_only_pymc_knows_keeps_the_centring_and_the_order(on):
    prior = oz.Prior("Uniform", lower=0.1 if "site" in on else -3, upper=2)
    model = oz.FalsePositive("~ x + (1|site)", priors={on: prior})
    survey = CASES["royle-link"].survey(40)[0]
    assert graph_error(BoundModel(model, survey), np.random.default_rng(0), "FAST_COMPILE") < 1e-6
    if on == "false_positive":
        draws = (
            quick_fit(oz.FalsePositive(priors={on: prior}), survey).idata["posterior"]["coefficients"].values
        )
        assert (draws[..., 2] < draws[..., 1]).all() and draws[..., 2].min() > -3

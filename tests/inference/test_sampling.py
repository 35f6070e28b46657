import _thread
import signal
import subprocess
import sys
import threading
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import occzoo as oz
from occzoo.inference import sampling
from occzoo.inference.density import log_posterior
from occzoo.inference.draws import Draws
from occzoo.inference.settings import Settings
from occzoo.inference.targets import Target
from occzoo.inference.whitening import Whitening
from occzoo.model.binding import BoundModel
from occzoo.results.fit import posterior_of
from tests.cases import CASES
from tests.conftest import quick_fit
from tests.plain import detections, survey_of

MODEL, (SURVEY, _) = CASES["joint 2"].model, CASES["joint 2"].survey(60, n_visits=5)


def test_a_seed_gives_the_same_draws_on_any_number_of_cores():
    one, two, other = (
        quick_fit(MODEL, SURVEY, cores=cores, seed=seed) for cores, seed in [(1, 5), (2, 5), (2, 6)]
    )
    assert np.array_equal(posterior_of(one).pooled, posterior_of(two).pooled) and not np.array_equal(
        posterior_of(one).pooled, posterior_of(other).pooled
    )


def test_a_poor_run_warns_with_the_remedies():
    with pytest.warns(oz.OcczooWarning) as caught:
        MODEL.fit(SURVEY, draws=30, tune=100, target_accept=0.01, seed=1, progressbar=False)
    text = " ".join(str(warning.message) for warning in caught)
    assert all(word in text for word in ("diverged", "target_accept=", "R-hat", "ESS", "draws="))


def test_an_interrupted_run_gives_no_fit(request):
    # A process started in the background inherits an ignored SIGINT.
    request.addfinalizer(
        partial(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
    )
    quick_fit(MODEL, SURVEY)
    threading.Timer(0.7, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        MODEL.fit(SURVEY, draws=50_000, progressbar=False)


@pytest.mark.parametrize(
    "options",
    [{"draws": 0}, {"chains": 1.5}, {"target_accept": 1}, {"thin": 2}, {"seed": -1}, {"min_treedepth": 11}],
)
def test_bad_settings_are_named(options):
    with pytest.raises(oz.InputError, match=next(iter(options))):
        MODEL.fit(SURVEY, **options)


def test_a_whole_analysis_compiles_no_graph(tmp_path):
    script = """
import sys, occzoo as oz
model = oz.Cooccurrence(detection="~ visit", detection_model="joint")
fit = model.fit(model.simulate(oz.design(30, visits=3, species=2), seed=1), draws=50, tune=50, progressbar=False)
fit.summary(), fit.predict("state"), fit.presence(), fit.loo(), fit.plot_effect("visit", "detection")
assert "pytensor" not in sys.modules
"""
    assert (
        subprocess.run([sys.executable, "-W", "ignore", "-c", script], cwd=tmp_path, check=False).returncode
        == 0
    )


@pytest.mark.parametrize(
    ("memory", "options", "runs"),
    [(0.0, {}, [1]), (0.86, {}, [2, 3]), (0.995, {}, [1]), (0.86, {"tune": 99}, [1])],
)
def test_a_default_run_that_falls_short_gets_more(memory, options, runs, monkeypatch):
    made = []

    def wandering(target, settings):
        noise = np.random.default_rng(len(made)).normal(size=(4, 1000, len(target.roles)))
        made.append(np.exp(lfilter([0.1], [1, -memory], noise, axis=1)))
        return target, Draws(made[-1], {"diverging": np.zeros((4, 1000), bool)}, settings), noise[0]

    monkeypatch.setattr(sampling, "_covered_run", wandering)
    bound = BoundModel(oz.Occupancy("~ s(x, k=3)"), SURVEY.select(species="a"))
    draws = sampling.sample(bound, Settings(seed=1, **options))
    assert len(made) in runs and draws.values.shape == made[0].shape and draws.settings.seed == 1
    assert np.array_equal(draws.values[:, 0], made[0][:, 0]) and np.isin(draws.values[:, -1], made[-1]).all()


def test_a_whitening_is_exact_for_a_normal_and_finds_a_long_tail():
    rng = np.random.default_rng(0)
    root, deviates = rng.normal(size=(6, 6)) * np.logspace(-2, 2, 6), rng.normal(size=(40, 6))
    whitening = Whitening.of(5 + deviates @ root, -deviates @ np.linalg.inv(root).T)
    assert_allclose(whitening.axes.T @ whitening.axes, root.T @ root, rtol=0.02)
    assert_allclose(whitening.started(lambda _: whitening.positions(deviates))(0), deviates, atol=1e-8)
    heavy = rng.standard_t(3, (1000, 2))
    assert whitening.is_normal and Whitening.of(heavy, -4 * heavy / (3 + heavy**2)).is_bent


def test_a_whitening_changes_neither_the_density_nor_its_gradient():
    bound, rng = BoundModel(oz.Occupancy("~ s(x, k=4)"), SURVEY.select(species="a")), np.random.default_rng(0)
    plain, size = log_posterior(bound, bound.likelihood.coefficients), len(bound.parameters)
    whitening, white = (
        Whitening(*rng.normal(size=(1, size)), rng.normal(0, 0.3, (size, size)), 1),
        rng.normal(size=size),
    )
    value, gradient = plain(whitening.positions(white))
    found = log_posterior(bound, bound.likelihood.coefficients, whitening=whitening)(white)
    assert_allclose(np.append(*found), np.append(value, whitening.axes @ gradient))


def test_a_hundred_whitened_parameters_start_in_the_samplers_threads():
    bound = BoundModel(
        oz.Occupancy("~ (1|site)"), survey_of(detections(np.random.default_rng(0), np.full(200, 0.5), 0.5, 3))
    )
    target = Target(bound, 0, whitening=Whitening(np.zeros(size := len(bound.parameters)), np.eye(size)))
    run = target.chains(target.start, Settings(0, 4, 10, target_accept=0.8, max_treedepth=2), "")
    assert run["position"].shape == (4, 4, size)

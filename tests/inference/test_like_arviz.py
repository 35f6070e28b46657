"""The diagnostics and Pareto smoothing, against ArviZ's."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from occzoo.criticism.loo import _at_sites
from occzoo.inference.convergence import convergence, ess_of_mean, split_r_hat


@given(st.integers(2, 4), st.sampled_from([4, 5, 6, 7, 8, 11, 50, 333]), st.integers(0, 1000))
def test_ess_and_r_hat(chains, length, seed):
    rng = np.random.default_rng(seed)
    series = [lfilter([1], [1, -memory], rng.standard_t(3, (chains, length))) for memory in (-0.8, 0, 0.6, 1)]
    draws = np.array([*series, series[1].round(), series[1] + np.arange(chains)[:, None]])
    values = np.moveaxis(draws, 0, 2)
    with np.errstate(all="ignore"):
        expected = {
            "ess_bulk": array_stats.ess(draws),
            "ess_tail": array_stats.ess(draws, method="tail", prob=(0.05, 0.95)),
            "r_hat": array_stats.rhat(draws),
        }
        for name, found in convergence(values).items():
            assert_allclose(found, expected[name], rtol=1e-7, err_msg=name)
        assert_allclose(ess_of_mean(values), array_stats.ess(draws, method="mean"), rtol=1e-7)
        assert_allclose(split_r_hat(values), array_stats.rhat(draws, method="split"), rtol=1e-7)


def test_a_stuck_or_missing_parameter_does_not_pass_for_converged():
    values = np.ones((4, 100, 2))
    values[0, 3, 1] = np.nan
    assert np.isnan(convergence(values)["r_hat"]).all()


@pytest.mark.parametrize(("n_draws", "efficiency"), [(30, 1.0), (400, 0.3), (4000, 1.2)])
def test_loo(n_draws, efficiency):
    log_likelihood = -(
        (np.random.default_rng(1).normal(size=(5, n_draws)) * np.c_[[0.01, 0.3, 1, 3, 6]]) ** 2
    )
    expected = [array_stats.loo(each[None], r_eff=efficiency) for each in log_likelihood]
    assert_allclose(_at_sites(log_likelihood, efficiency).T, expected, rtol=1e-6, atol=1e-10)


@pytest.mark.parametrize(
    "row", [np.linspace(-3, -1, 8), np.repeat([-1.0, -2.0], 500), -(np.arange(1000.0) ** 2)]
)
def test_a_tail_that_cannot_be_fitted_is_not_trusted(row):
    elpd, pareto_k, _ = _at_sites(row[None], 1.0)
    assert np.isfinite(elpd) and pareto_k > 0.7

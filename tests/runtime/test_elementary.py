import numba
import numpy as np
from numpy.testing import assert_allclose
from scipy.special import expit

from occzoo.observations.effort import with_effort
from occzoo.runtime import elementary


@numba.njit
def evaluate(x, positive):
    return [
        (elementary.exp(a), elementary.log(b), *elementary.softplus(a), elementary.partial_logit(a, 0.3)[0])
        for a, b in zip(x, positive)  # noqa: B905
    ]


def test_they_are_as_accurate_as_the_library_functions():
    x = np.concatenate([np.linspace(-680, 700, 4001), np.linspace(-2, 2, 4001)])
    positive = np.concatenate([np.exp(x[:-100]), 1 + np.linspace(-1e-9, 1e-9, 100)])
    exp, log, softplus, slope, partial = np.array(evaluate(x, positive)).T
    assert_allclose(exp, np.exp(x), rtol=1e-15)
    assert_allclose(log, np.log(positive), rtol=1e-15)
    assert_allclose(softplus, np.logaddexp(0, x), rtol=2e-15)
    assert_allclose(slope, expit(x), rtol=2e-15)
    assert_allclose(partial, with_effort(x, 0.3), rtol=1e-14, atol=1e-14)


def test_underflow_overflow_and_nan():
    exp, log, *_ = np.array(evaluate(np.array([-1e30, 1e30, np.nan]), np.array([1, np.inf, np.nan]))).T
    assert exp[0] == 0 and exp[1] == np.inf and np.isnan(exp[2])
    assert log[0] == 0 and not np.isfinite(log[1:]).any()

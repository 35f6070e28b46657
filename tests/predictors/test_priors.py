import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import occzoo as oz
from occzoo.inference.density import log_posterior
from occzoo.inference.draws import Draws
from occzoo.inference.settings import Settings
from occzoo.model.binding import BoundModel
from occzoo.model.simulation import draw_from_prior
from occzoo.results.fit import posterior_of
from occzoo.results.posterior import Posterior
from tests.conftest import quick_fit


def simulated(rng):
    return pd.DataFrame(
        {"site": range(150), "x": rng.gamma(4, 150, 150), "zone": rng.choice(["east", "west"], 150)}
    )


SITES = simulated(np.random.default_rng(3))
TRUTH = {
    ("occupancy", "", "Intercept"): -1.5,
    ("occupancy", "", "x"): 0.003,
    ("detection", "", "Intercept"): 0.0,
}
SURVEY = oz.Occupancy("~ x").simulate(oz.design(SITES, visits=4), TRUTH, seed=1)


def measured_as(x):
    return oz.design(SITES.assign(x=x), visits=4).with_y(SURVEY.y)


def prior_fit(model, survey, n=4000):
    bound = BoundModel(model, survey)
    values = bound.parameters.to_user(draw_from_prior(bound, n, np.random.default_rng(1)))
    return oz.Fit(Posterior(bound, Draws(values[None], {}, Settings(seed=0, draws=n, chains=1))))


@pytest.mark.parametrize(
    "formula", ["~ x", "~ x + I(x^2)", "~ x * zone", "~ (I(x^2) + x) * zone", "~ 0 + zone / x"]
)
def test_defaults_do_not_depend_on_units_or_origin(formula):
    model, surveys = oz.Occupancy(formula), [measured_as(x) for x in (SITES.x, SITES.x / 1000, SITES.x + 1e6)]
    priors = [prior_fit(model, survey, 50).predict("occupancy", draws=True) for survey in surveys]
    posteriors = [quick_fit(model, survey, draws=1500).predict("occupancy") for survey in surveys]
    for prior, posterior in zip(priors[1:], posteriors[1:], strict=True):
        assert_allclose(prior, priors[0], atol=1e-6)
        assert ((posterior["mean"] - posteriors[0]["mean"]).abs() < 0.12 * posterior["sd"]).all()


def test_the_average_site_has_a_flat_prior_whatever_the_offset():
    link = prior_fit(oz.Occupancy("~ x * zone + offset(log(x))"), SURVEY).predict(
        "occupancy", scale="link", draws=True
    )
    assert stats.kstest(link.mean("site").values.ravel(), "logistic").pvalue > 0.01


@pytest.mark.parametrize("n_species", [2, 5, 9])
def test_many_species_do_not_push_occupancy_to_the_edges(n_species):
    fit = prior_fit(oz.Cooccurrence(), oz.design(1, visits=2, species=n_species), 2000)
    occupancy = fit.predict("occupancy", draws=True).values
    assert np.mean(np.abs(occupancy - 0.5) > 0.45) < 0.2  # a flat prior gives 0.1


@pytest.mark.parametrize(
    ("prior", "frozen"),
    [
        (oz.Prior("Normal", mu=0.3, sigma=2), stats.norm(0.3, 2)),
        (oz.Prior("Logistic", mu=-1, s=0.5), stats.logistic(-1, 0.5)),
        (oz.Prior("StudentT", nu=3, sigma=2), stats.t(3, 0, 2)),
        (oz.Prior("Cauchy", alpha=-1, beta=2), stats.cauchy(-1, 2)),
        (oz.Prior("Laplace", mu=1, b=2), stats.laplace(1, 2)),
    ],
)
def test_a_users_prior_is_in_the_users_units(prior, frozen):
    model = oz.Occupancy("~ x + I(x^2)", priors=prior)
    bound, gaps = BoundModel(model, SURVEY), []
    for position in np.random.default_rng(0).normal(size=(4, 4)):
        values = pd.Series(bound.parameters.to_user(position[None])[0], bound.parameters.labels)
        expected = model.log_likelihood(SURVEY, values).sum() + frozen.logpdf(values).sum()
        gaps.append(log_posterior(bound, bound.likelihood.coefficients)(position)[0] - expected)
    assert np.ptp(gaps) < 1e-8
    assert stats.kstest(posterior_of(prior_fit(model, SURVEY, 1000)).pooled[:, 1], frozen.cdf).pvalue > 0.001


def test_specific_keys_beat_general_ones():
    keys = ["*", "occupancy", "*/b", "*/*/x", "occupancy/b/x", "interaction/b:a"]
    model = oz.Cooccurrence("~ x", priors={key: oz.Prior("Normal", mu=at) for at, key in enumerate(keys)})
    parameters = BoundModel(model, oz.design(SITES, visits=2, species=["a", "b"])).parameters
    assert [assigned.prior.parameters["mu"] for assigned in parameters.priors] == [1, 3, 2, 4, 5, 0, 2]


def test_a_very_tight_prior_holds_one_coefficient_and_frees_the_rest():
    model = oz.Occupancy("~ x + I(x^2)", priors={"occupancy/*/x": oz.Prior("Normal", mu=0.003, sigma=1e-9)})
    fit = model.fit(SURVEY, seed=1, progressbar=False)
    assert fit.warnings == []
    assert_allclose(fit.summary().loc[("occupancy", "", "x"), ["mean", "sd"]], [0.003, 1e-9], rtol=0.1)


def test_any_pymc_distribution_serves():
    bounded = {"occupancy/*/x": oz.Prior("Uniform", lower=-0.002, upper=0.001)}
    slope = posterior_of(quick_fit(oz.Occupancy("~ x", priors=bounded), SURVEY, draws=300)).pooled[:, 1]
    assert slope.min() > -0.002 and slope.max() < 0.001 and np.median(slope) > 0.0005


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: oz.Prior("normal"), "Did you mean 'Normal'"),
        (lambda: oz.Prior("Normal", sd=1), "sd"),
        (lambda: oz.Prior("Normal", sigma=0), "sigma must be above zero"),
        (lambda: oz.Prior("Poisson", mu=1), "not a continuous"),
        (lambda: oz.Prior("Flat"), "Flat"),
        (lambda: oz.Occupancy(priors={"ocupancy": oz.Prior("Normal")}).fit(SURVEY), "'ocupancy' matches no"),
        (
            lambda: oz.Occupancy(priors=oz.Prior("Gamma", alpha=1, beta=1, on="precision")).fit(SURVEY),
            "precision",
        ),
    ],
)
def test_faults_are_named(make, message):
    with pytest.raises(oz.InputError, match=message):
        make()

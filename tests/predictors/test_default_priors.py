"""The default priors depend on no choice of coding, and let strong data win."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, softmax

import occzoo as oz
from occzoo.inference.density import log_posterior
from occzoo.model.binding import BoundModel
from occzoo.predictors.conditioning import level_basis
from occzoo.predictors.joint_priors import JointPrior
from occzoo.results.fit import posterior_of
from tests.conftest import quick_fit
from tests.plain import detections, survey_of
from tests.predictors.test_priors import prior_fit


def simulated(rng):
    sites = pd.DataFrame(
        {
            "x": rng.gamma(4, 150, 120),
            "z": rng.normal(size=120),
            "g": rng.choice(list("abcd"), 120, p=[0.15, 0.4, 0.25, 0.2]),
            "h": rng.choice(list("uvw"), 120),
            "plot": np.arange(120) % 6,
        }
    )
    y = detections(rng, np.full(120, 0.5), 0.5)
    return sites, y


SITES, Y = simulated(np.random.default_rng(4))


def heights(formula, sites, predictors):
    """The log posterior at given values of the predictor at each site, less the first."""
    bound = BoundModel(oz.Occupancy(formula), survey_of(Y, sites))
    predictor, density = (
        bound.predictors["occupancy", ""],
        log_posterior(bound, bound.likelihood.coefficients),
    )
    columns = bound.evaluator.at_fitted_rows(predictor, np.eye(density.size)).T
    if predictors is None:
        return np.random.default_rng(0).normal(size=(4, density.size)) @ columns.T
    found = np.array([density(np.linalg.lstsq(columns, each)[0])[0] for each in predictors])
    return found - found[0]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("~ g", '~ factor(g, ref="c")'),
        ("~ g", "~ 0 + g"),
        ("~ g * h", '~ factor(h, ref="w") * factor(g, ref="d")'),
        ("~ g * x + z", '~ z + x * factor(g, ref="b")'),
        ("~ g / x", '~ factor(g, ref="b") / x'),
        ("~ x * z + I(x^2)", "~ I(x^2) + z * x"),
        ('~ factor(g == "a")', '~ I(g != "a")'),
    ],
)
def test_the_posterior_is_the_same_in_any_coding_and_order(one, other):
    predictors = heights(one, SITES, None)
    assert_allclose(heights(other, SITES, predictors), heights(one, SITES, predictors), atol=1e-7)


@settings(max_examples=8)
@given(origin=st.floats(-1e5, 1e5), unit=st.sampled_from([-3.0, 1e-4, 1e3]))
def test_the_posterior_is_the_same_in_any_units_and_origin(origin, unit):
    formula, moved = "~ x * g + I(x^2) + x:z + z", SITES.assign(x=(SITES["x"] + origin) * unit)
    predictors = heights(formula, SITES, None)
    assert_allclose(heights(formula, moved, predictors), heights(formula, SITES, predictors), atol=1e-4)


@pytest.mark.parametrize(
    ("make", "species"),
    [
        (lambda g: oz.Community(f"~ {g} * x"), 3),
        (lambda g: oz.Occupancy(f"~ {g} + ({g}|plot)"), 1),
        (lambda g: oz.Occupancy("~ (0 + x|plot) + s(z, by=x, k=4)"), 1),
        (lambda g: oz.Cooccurrence(interaction=f"~ {g}", interaction_prior="horseshoe"), 2),
    ],
    ids=["community", "groups", "slopes that vary", "horseshoe"],
)
def test_hierarchical_priors_ignore_the_reference_level_and_the_origin(make, species):
    def distances(factor, origin):
        sites = SITES.assign(site=SITES.index, x=SITES["x"] + origin)
        fit = prior_fit(make(factor), oz.design(sites, visits=2, species=species), 8000)
        occupancy = fit.predict("occupancy", draws=True).values.reshape(8000, 120, -1)[:, :14, 0]
        return np.abs(occupancy[:, :, None] - occupancy[:, None]).mean(axis=0)

    assert_allclose(distances('factor(g, ref="c")', 5000), distances("g", 0), atol=0.012)


def test_the_order_of_species_changes_no_prior():
    def priors(names):
        model = oz.Cooccurrence("~ x", {"*": "~ z", "a:b": None}, detection_model="directional")
        parameters = BoundModel(model, oz.design(SITES.assign(site=SITES.index), 2, species=names)).parameters
        return {
            (process, frozenset(species.split(":")), term): each.prior
            for each in parameters.priors
            for process, species, term in [parameters.labels[each.at]]
        }

    assert priors(["a", "b", "c"]) == priors(["c", "a", "b"])


@pytest.mark.parametrize("by_level", [True, False])
def test_draws_from_a_joint_prior_follow_its_density(by_level):
    basis = level_basis(3) - level_basis(3).mean(axis=0)
    levels = basis / np.linalg.norm(basis, axis=1, keepdims=True) if by_level else None
    joint, axis = (
        JointPrior(np.arange(2), oz.Prior("StudentT", nu=2, sigma=0.7), levels),
        np.linspace(-7, 7, 900),
    )
    grid = np.stack(np.meshgrid(np.sinh(axis), np.sinh(axis)), axis=-1)
    masses = softmax(joint.log_density(grid) + np.log(np.outer(np.cosh(axis), np.cosh(axis)))).sum(axis=0)
    draws = np.arcsinh(joint.draw(5000, np.random.default_rng(1))[:, 0])
    assert stats.kstest(draws, lambda x: np.interp(x, axis, masses.cumsum() - masses / 2)).pvalue > 0.01


@pytest.mark.parametrize("formula", ["~ " + " + ".join(f"x{j}" for j in range(6)), "~ level"])
def test_idle_terms_hardly_lift_occupancy(formula):
    estimates = []
    for rng in map(np.random.default_rng, range(24)):
        sites = pd.DataFrame(rng.normal(size=(160, 6))).add_prefix("x")
        survey = survey_of(
            detections(rng, np.full(160, 0.6), 0.3), sites.assign(level=[f"g{i % 20}" for i in range(160)])
        )
        fit = quick_fit(oz.Occupancy(formula), survey, chains=1, draws=300)
        estimates.append(fit.predict("occupancy")["mean"].mean())
    assert abs(np.mean(estimates) - 0.6) < 0.10


@pytest.mark.parametrize(
    ("covariate", "slope"),
    [
        (lambda rng: rng.lognormal(-1, 2, 1200), 1.8),
        (lambda rng: (rng.random(1200) < 0.25) * rng.lognormal(0, 1.5, 1200), 1.0),
        (lambda rng: rng.normal(size=1200), 4.0),
    ],
    ids=["skewed", "mostly zeros", "strong"],
)
def test_strong_data_win(covariate, slope):
    rng = np.random.default_rng(1)
    x = covariate(rng)
    survey = survey_of(detections(rng, expit(-1.5 + slope * x), 0.4, 4), {"x": x})
    flat = oz.Occupancy("~ x", priors=oz.Prior("Normal", sigma=100))
    default, unheld = (quick_fit(model, survey, draws=600) for model in (oz.Occupancy("~ x"), flat))
    assert (
        abs(posterior_of(default).pooled[:, 1].mean() - posterior_of(unheld).pooled[:, 1].mean())
        < 0.4 * posterior_of(unheld).pooled[:, 1].std()
    )
    assert not any("prior drives" in message for message in default.warnings)


@pytest.mark.parametrize("formula", ["~ a + b + c + d + e", "~ s(a, k=3) + s(b, k=3) + c + d + e"])
def test_correlated_covariates_that_offset_each_other_keep_their_slopes(formula):
    rng = np.random.default_rng(2)
    sites = pd.DataFrame(rng.normal(size=(300, 5)), columns=list("abcde")).eval("b = 0.92 * a + 0.39 * b")
    survey = survey_of(detections(rng, expit(1.2 * (sites["a"] - sites["b"])), 0.5, 4), sites)
    flat = oz.Occupancy("~ a + b", priors=oz.Prior("Normal", sigma=100))
    new = sites[:2].assign(a=[-0.5, 0.5], b=0.0, c=0.0, d=0.0, e=0.0)
    default, unheld = (
        np.diff(quick_fit(model, survey, draws=500).predict("occupancy", new, scale="link")["mean"]).item()
        for model in (oz.Occupancy(formula), flat)
    )
    assert default == pytest.approx(unheld, rel=0.25)


def test_good_data_are_not_called_prior_driven_and_the_fit_lists_its_priors():
    rng = np.random.default_rng(1)
    sites = pd.DataFrame(rng.normal(size=(300, 3)), columns=list("abc")).assign(g=np.resize(list("uvw"), 300))
    survey = survey_of(detections(rng, expit(0.7 * sites["a"] - 0.5 * sites["b"]), 0.5, 5), sites)
    own = {"detection": oz.Prior("Normal", sigma=3)}
    fit = quick_fit(oz.Occupancy("~ a + b + c + g", priors=own), survey, draws=1000)
    assert not fit.sensitivity()["prior_driven"].any()
    table = fit.priors().droplevel("species")
    assert table.loc["occupancy", "a"].tolist() == ["StudentT(nu=3, sigma=0.5)", "a typical change"]
    assert table.loc["occupancy", "g"].tolist() == ["StudentT(nu=2, sigma=0.375)", "each level's deviation"]
    assert table.loc["detection", "Intercept"].tolist() == [str(own["detection"]), "your units"]


def test_a_fit_says_which_coefficients_the_prior_drives():
    rng = np.random.default_rng(0)
    y = detections(rng, np.full(200, 0.5), 0.8)
    sites = {"x": rng.normal(size=200), "a": rng.normal(size=200)}
    sites["b"] = sites["a"] + rng.normal(0, 0.01, 200)
    (message,) = (
        each
        for each in quick_fit(oz.Occupancy("~ x + a + b"), survey_of(y, sites), draws=1000).warnings
        if "prior drives" in each
    )
    assert "'occupancy/a'" in message and "'occupancy/b'" in message and "/x'" not in message
    chosen = oz.Occupancy("~ x + a + b", priors=oz.Prior("Normal"))
    assert not any("prior drives" in each for each in quick_fit(chosen, survey_of(y, sites)).warnings)


def test_a_species_name_in_a_key_may_hold_a_slash():
    prior = oz.Prior("Normal", mu=3)
    model = oz.Cooccurrence(priors={"occupancy/Mus/Rattus/Intercept": prior})
    parameters = BoundModel(model, oz.design(10, visits=2, species=["Mus/Rattus", "fox"])).parameters
    (chosen,) = (each for each in parameters.priors if each.by_user)
    assert parameters.labels[chosen.at] == ("occupancy", "Mus/Rattus", "Intercept")

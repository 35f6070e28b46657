import numpy as np
import pandas as pd
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import occzoo as oz
from occzoo.criticism.battery import graph_error
from occzoo.inference.density import log_posterior
from occzoo.model.binding import BoundModel
from occzoo.results.fit import posterior_of
from tests.conftest import quick_fit
from tests.predictors.test_priors import prior_fit


def simulated(rng):
    return pd.DataFrame({"site": range(600), "x": rng.normal(50, 10, 600), "z": rng.normal(size=600)})


SITES = simulated(np.random.default_rng(2))
SITES = SITES.assign(g=SITES["site"] % 30, region=np.where(SITES["site"] % 30 < 15, "n", "s"))
EVERYTHING = oz.Occupancy("~ x + (x + z|region) + te(x, z, k=3) + gp(x, k=4)", "~ s(z, k=4) + (z||region)")


def terms(formula):
    return list(oz.Occupancy(formula).coefficients(oz.design(SITES, visits=2)).get_level_values("term")[1:-1])


def test_labels():
    assert terms("(1|region)") == ["(1|region).sd", "(1|region)[n]", "(1|region)[s]"]
    assert terms("(x|region)")[:4] == ["(1|region).sd", "(x|region).sd", "(1, x|region).cor", "(1|region)[n]"]
    assert not any("cor" in term for term in terms("(x||region)"))
    assert (
        terms("(1|region/g)")[3:5] == ["(1|region:g).sd", "(1|region:g)[n:0]"]
        and len(terms("(1|region/g)")) == 34
    )


def test_level_effects_are_in_the_users_units():
    model = oz.Occupancy("~ (x|g) + (1|region)")
    survey = model.simulate(oz.design(SITES, visits=2), seed=1)
    b = survey.truth.coefficients["occupancy", ""]
    eta = [
        b["Intercept"] + b[f"(1|g)[{s.g}]"] + b[f"(x|g)[{s.g}]"] * s.x + b[f"(1|region)[{s.region}]"]
        for s in SITES.itertuples()
    ]
    plain = oz.design(SITES.assign(eta=eta), visits=2).with_y(survey.y)
    expected = oz.Occupancy("~ 0 + offset(eta)").log_likelihood(
        plain, survey.truth.coefficients[["detection"]]
    )
    assert_allclose(model.log_likelihood(survey, survey.truth.coefficients), expected)


def test_effects_left_out_are_drawn_given_their_scale():
    model, design = oz.Occupancy("~ (z|site)"), oz.design(SITES, visits=1)
    labels = model.coefficients(design)
    given = pd.Series([0, 2, 0.5, -0.6, 0], labels[[0, 1, 2, 3, -1]])
    effects = model.simulate(design, given, seed=1).truth.coefficients.to_numpy()[4:-1].reshape(2, -1)
    assert_allclose([*effects.std(axis=1), np.corrcoef(effects)[0, 1]], [2, 0.5, -0.6], rtol=0.12)
    with pytest.raises(oz.InputError, match="No value"):
        model.log_likelihood(design.with_y(design.y), given)


def test_the_gradient_at_any_centring():
    bound = BoundModel(EVERYTHING, EVERYTHING.simulate(oz.design(SITES[:40], visits=2), seed=1))
    coefficients = bound.likelihood.coefficients
    function = log_posterior(
        bound,
        coefficients.centred(*np.random.default_rng(0).random((2, len(coefficients.hierarchy.scaling.at)))),
    )
    position = np.random.default_rng(1).normal(0, 0.5, function.size)
    expected = [
        (function(position + step)[0] - function(position - step)[0]) / 2e-5
        for step in 1e-5 * np.eye(function.size)
    ]
    assert_allclose(function(position)[1], expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    "prior",
    [
        None,
        oz.Prior("HalfCauchy", beta=2),
        oz.Prior("HalfStudentT", nu=3, sigma=0.5),
        oz.Prior("Exponential", lam=2),
        oz.Prior("InverseGamma", alpha=2, beta=3),
        oz.Prior("Gamma", alpha=2, beta=0.1, on="precision"),
    ],
    ids=str,
)
def test_the_pymc_model_has_the_same_density_and_coefficients(prior):
    model = oz.Occupancy("~ (z||region)", priors={"*/*/(z|region)": prior}) if prior else EVERYTHING
    check_graph(model, model.simulate(oz.design(SITES[:40], visits=2), seed=1))


def test_the_pymc_model_has_the_joint_prior_of_a_factor_and_draws_from_it():
    model, sites = oz.Occupancy("~ factor(g) * z + s(x, z, k=6)"), SITES.query("g < 4")
    survey = model.simulate(oz.design(sites, visits=2), seed=1)
    check_graph(model, survey)
    assert pm.draw(model.build(survey)["occupancy_slope_2_raw"], 3, mode="FAST_COMPILE").shape == (3, 3)


def check_graph(model, survey):
    assert graph_error(BoundModel(model, survey), np.random.default_rng(0), "FAST_COMPILE") < 1e-8


def test_a_scales_prior_changes_only_when_named_and_is_in_the_users_units():
    def slopes(priors):
        return posterior_of(
            prior_fit(oz.Occupancy("~ (0 + x|g)", priors=priors), oz.design(SITES, visits=1), 500)
        ).pooled[:, 1]

    default = stats.halfnorm(0, 1 / SITES["x"].std())
    assert stats.kstest(slopes({"occupancy": oz.Prior("Normal", sigma=100)}), default.cdf).pvalue > 0.001
    assert (
        stats.kstest(slopes({"*/*/(x|g)": oz.Prior("HalfNormal", sigma=3)}), stats.halfnorm(0, 3).cdf).pvalue
        > 0.001
    )
    with pytest.raises(oz.InputError, match="is positive"):
        slopes({"*/*/(x|g)": oz.Prior("Normal")})


def test_prediction_keeps_drops_or_draws():
    model = oz.Occupancy("~ (1|g)")
    truth = {
        ("occupancy", "", "Intercept"): 0,
        ("occupancy", "", "(1|g).sd"): 1.5,
        ("detection", "", "Intercept"): 0,
    }
    fit = quick_fit(model, model.simulate(oz.design(SITES, visits=4), truth, seed=1), draws=1000, tune=300)
    summary = fit.summary(effects=True).loc["occupancy", ""]
    assert summary.loc["(1|g).sd", "lower"] < 1.5 < summary.loc["(1|g).sd", "upper"]

    def link(levels, groups):
        return fit.predict("occupancy", {"g": levels}, scale="link", groups=groups)

    assert link([7], "keep")["mean"][0] == pytest.approx(summary["mean"][["Intercept", "(1|g)[7]"]].sum())
    assert link([99], {"(1 | g)": "drop"})["mean"][0] == pytest.approx(summary.loc["Intercept", "mean"])
    assert link([7], "new")["sd"][0] == pytest.approx(summary.loc["(1|g).sd", "mean"], rel=0.15)
    draws = fit.predict("occupancy", {"g": [7, 99, 99, 98]}, scale="link", groups="keep_or_new", draws=True)
    kept, new, again, other = draws.to_numpy().reshape(-1, 4).T
    assert kept.mean() == pytest.approx(link([7], "keep")["mean"][0]) and (new == again).all()
    assert (
        new.std() == pytest.approx(link([7], "new")["sd"][0], rel=0.1) and np.corrcoef(new, other)[0, 1] < 0.2
    )
    with pytest.raises(oz.InputError, match=r"level '99'.*keep_or_new"):
        link([99], "keep")


def test_thousands_of_levels_are_indexed():
    bound = BoundModel(oz.Occupancy("~ (1|site)"), oz.design(5000, visits=2))
    assert bound.evaluator.columns(bound.predictors["occupancy", ""])[0][0][1].values.shape == (5000, 1)

"""What is particular to single models: pooling, the bound on abundance, label switching and wrong responses."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import occzoo as oz
from occzoo.inference.density import log_posterior
from occzoo.model.binding import BoundModel
from occzoo.results.fit import posterior_of
from tests.conftest import fit_at, quick_fit
from tests.predictors.test_groups import check_graph
from tests.predictors.test_priors import prior_fit


def community_design(n_species, n_sites=30):
    names = [f"sp{number:03d}" for number in range(n_species)]
    sites = pd.DataFrame({"site": range(n_sites), "x": np.linspace(100, 900, n_sites)})
    traits = pd.DataFrame({"species": names, "mass": np.linspace(1, 50, n_species)})
    return oz.design(sites, visits=4, species=names).with_covariates(traits=traits)


def test_species_coefficients_follow_the_community_and_their_traits():
    model, design = oz.Community("~ x * mass"), community_design(300)
    shared = {"Intercept": -1, "x": 0.002, "mass": 0.03, "x:mass": -1e-4, "Intercept.sd": 0.2, "x.sd": 5e-4}
    truth = {("occupancy", "community", term): value for term, value in shared.items()}
    truth |= {("detection", "community", "Intercept"): 0, ("detection", "community", "Intercept.sd"): 1}
    drawn = model.simulate(design, truth, seed=1).truth.coefficients["occupancy"].drop("community").unstack()
    mass = design.traits["mass"]
    slope = drawn["x"] - (0.002 - 1e-4 * mass)
    at_the_average_site = drawn["Intercept"] - (-1 + 0.03 * mass) + 500 * slope
    assert (
        min(stats.kstest(each, "norm").pvalue for each in (slope / 5e-4, at_the_average_site / 0.2)) > 0.001
    )


def test_a_community_with_traits_has_the_right_gradient_and_graph():
    model = oz.Community("~ scale(x) * mass + s(x, k=4)", "~ mass")
    survey = model.simulate(community_design(4), seed=1)
    check_graph(model, survey)
    bound, rng = BoundModel(model, survey), np.random.default_rng(0)
    coefficients = bound.likelihood.coefficients
    function = log_posterior(
        bound, coefficients.centred(*rng.random((2, len(coefficients.hierarchy.scaling.at))))
    )
    position = rng.normal(0, 0.5, function.size)
    steps = 1e-5 * np.eye(function.size)
    expected = [(function(position + step)[0] - function(position - step)[0]) / 2e-5 for step in steps]
    assert_allclose(function(position)[1], expected, rtol=1e-5, atol=1e-6)


def test_a_trait_cannot_shift_a_slope_that_is_not_there():
    with pytest.raises(oz.InputError, match=r"x \* trait"):
        oz.Community("~ x:mass").coefficients(community_design(4))


def test_richness_is_at_least_what_was_seen_and_the_plots_show_every_species(tmp_path):
    model = oz.Community("~ x + mass")
    fit = oz.load(quick_fit(model, model.simulate(community_design(40), seed=3)).save(tmp_path / "fit.nc"))
    richness, frame = fit.richness().set_index("site"), fit.survey.to_frame()
    assert (
        richness["lower"]
        >= frame[frame["y"] > 0].groupby("site")["species"].nunique().reindex(richness.index, fill_value=0)
    ).all()
    assert_allclose(richness["mean"], fit.presence().groupby("site", sort=False)["mean"].sum())
    assert len(fit.plot_community("x").axes[0].get_lines()) == 41
    assert len(fit.plot_species("x").axes[0].get_yticks()) == 40
    plt.close("all")


def test_the_sum_over_abundance_goes_as_far_as_it_must():
    survey = oz.design(2, visits=1).with_y([[3], [0]])
    values = pd.Series([np.log(400), np.log(1 / 99)], oz.NMixture().coefficients(survey))
    assert_allclose(oz.NMixture().log_likelihood(survey, values), stats.poisson(4).logpmf([3, 0]), atol=1e-8)
    assert_allclose(fit_at(oz.NMixture(), survey, values).abundance()["mean"], [399, 396], atol=1e-3)


def test_a_fit_is_not_biased_by_the_first_bound():
    model = oz.NMixture(priors={"detection": oz.Prior("Normal", mu=np.log(1 / 49), sigma=0.01)})
    design = oz.design(60, visits=3)
    survey = model.simulate(
        design, pd.Series([np.log(100), np.log(1 / 49)], model.coefficients(design)), seed=1
    )
    assert BoundModel(model, survey).largest_state < 40
    estimate = quick_fit(model, survey).predict("abundance").iloc[0]
    assert estimate["lower"] < survey.y.mean() * 50 < estimate["upper"] < 130


def test_abundance_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("occzoo.model.truncation.MOST_INDIVIDUALS", 30)
    model = oz.NMixture(priors={"detection": oz.Prior("Normal", mu=-4, sigma=0.01)})
    with pytest.raises(oz.InputError, match="past the limit of 30"):
        quick_fit(model, oz.design(10, visits=2).with_y(np.full((20, 1), 2)))


def test_false_positive_states_cannot_swap():
    model, design = oz.FalsePositive(), oz.design(300, visits=8)
    survey = model.simulate(design, pd.Series([-0.8, 0.5, -2], model.coefficients(design)), seed=1)
    fit = quick_fit(model, survey, chains=8, draws=200)
    for each in (fit, prior_fit(model, design)):
        assert (posterior_of(each).pooled[:, 1] > posterior_of(each).pooled[:, 2]).all()
    assert fit.summary()["r_hat"].max() < 1.05 and posterior_of(fit).pooled[:, 0].mean() == pytest.approx(
        -0.8, abs=0.4
    )


def test_the_rates_default_prior_ignores_the_unit_of_time():
    def rates(limit):
        design = oz.design(3, visits=pd.DataFrame({"limit": [limit, limit]}))
        return prior_fit(oz.TimeToDetection(), design, 20).predict("rate", draws=True)

    assert_allclose(60 * rates(600.0), rates(10.0))


def test_large_negative_binomial_counts():
    model, survey = (
        oz.CountDetection(distribution="negative_binomial"),
        oz.design(2, visits=1).with_y([[31], [4000]]),
    )
    values = pd.Series([50, np.log(900), np.log(0.7)], model.coefficients(survey))
    assert_allclose(model.log_likelihood(survey, values), stats.nbinom(0.7, 0.7 / 900.7).logpmf([31, 4000]))
    bound = BoundModel(model, survey)
    function, position, step = (
        log_posterior(bound, bound.likelihood.coefficients),
        np.array([0, 6, -0.3]),
        np.array([0, 0, 1e-4]),
    )
    assert function(position)[1][2] == pytest.approx(
        (function(position + step)[0] - function(position - step)[0]) / 2e-4
    )


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (oz.Occupancy(), 7, "NMixture, CountDetection"),
        (oz.MultiState(), 3, "states=.*NMixture"),
        (oz.FalsePositive(), 2, "FalsePositive with certainty="),
        (oz.NMixture(), 2.5, "TimeToDetection"),
        (oz.TimeToDetection(), 0, "limit itself.*Occupancy"),
        (oz.TimeToDetection(), 11, "up to the limit"),
        (oz.TimeToDetection(), -1, "above 0"),
    ],
)
def test_a_wrong_response_names_the_cell_and_the_models_that_take_it(model, y, message):
    survey = oz.design(2, visits=pd.DataFrame({"limit": [10.0, 10.0]})).with_y([[1], [1], [1], [y]])
    with pytest.raises(oz.InputError, match=f"(?=.*y is {y} at site '2', visit 2).*{message}"):
        model.fit(survey)

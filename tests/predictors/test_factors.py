import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logsumexp, roots_hermitenorm
from scipy.stats import ortho_group

import occzoo as oz
from occzoo.display.findings import Findings
from occzoo.inference.density import log_posterior
from occzoo.model.binding import BoundModel
from occzoo.results.fit import posterior_of
from tests.conftest import fit_at, quick_fit

pytestmark = pytest.mark.filterwarnings("ignore::occzoo.errors.OcczooWarning")
LOADINGS = np.array([[2, 0], [1.4, 1.43], [-1.4, 1.43], [0, 2]])
INTERCEPTS, NAMES = np.array([0.5, -0.5, 0, 1]), list("abcd")
MODEL = oz.Community("~ latent(k=2)")
_nodes, _weights = roots_hermitenorm(60)
NODES = np.reshape(np.meshgrid(_nodes, _nodes), (2, -1))
WEIGHTS = np.outer(_weights, _weights).ravel() / _weights.sum() ** 2
PSI = expit(INTERCEPTS[:, None] + LOADINGS @ NODES)  # species by node


def simulated(n, order=NAMES):
    rng = np.random.default_rng(0)
    factors, places = rng.normal(size=(2, n, 2))
    y = (rng.random((n, 4)) < expit(INTERCEPTS + factors @ LOADINGS.T))[:, None] & (
        rng.random((n, 5, 4)) < 0.5
    )
    site, visit = np.divmod(np.arange(5 * n), 5)
    table = pd.DataFrame(1 * y.reshape(-1, 4), columns=NAMES).assign(site=site, visit=visit)
    sites = pd.DataFrame({"site": range(n), "east": places[:, 0], "north": places[:, 1]})
    table = table.melt(["site", "visit"], var_name="species", value_name="y")
    return (
        oz.read_survey(table.astype({"species": pd.CategoricalDtype(order)}), sites),
        factors,
        y.sum(axis=1),
    )


def truth(model, survey, factors):
    values = pd.Series(0.0, model.coefficients(survey))
    values[values.index.get_level_values("term").str.contains(r"\.sd|\.scale")] = 1.0
    for name, intercept, loadings in zip(NAMES, INTERCEPTS, LOADINGS, strict=True):
        values["occupancy", name, "Intercept"] = intercept
        for j in (0, 1):
            values["occupancy", "all", f"latent().loading{j + 1}[{name}]"] = loadings[j]
    for (site, j), value in np.ndenumerate(factors):
        values["occupancy", "all", f"latent().factor{j + 1}[{site}]"] = value
    return values


def given_psi(psi, seen):
    return psi * 0.5**5 + (1 - psi) * (seen == 0)


@pytest.fixture(scope="module")
def known():
    survey, factors, _ = simulated(6)
    return fit_at(MODEL, survey, truth(MODEL, survey, factors), draws=4000)


@pytest.mark.parametrize("model", [MODEL, oz.Cooccurrence("~ latent(k=2)", "~ 1")])
def test_the_likelihood_is_that_of_independent_species_given_the_factors(model):
    survey, factors, seen = simulated(6)
    expected = np.log(given_psi(expit(INTERCEPTS + factors @ LOADINGS.T), seen)).sum(axis=1)
    assert_allclose(model.log_likelihood(survey, truth(model, survey, factors)), expected)


def test_the_order_of_species_changes_no_density():
    def density(order):
        survey, factors, _ = simulated(6, order)
        bound = BoundModel(MODEL, survey)
        assert list(survey.species) == order
        position = bound.parameters.scalar_positions(truth(MODEL, survey, factors).to_numpy()[None])[0]
        return log_posterior(bound, bound.likelihood.coefficients)(position)[0]

    assert density(NAMES) == pytest.approx(density(list("dbac")))


def test_turned_draws_are_turned_back():
    survey, factors, _ = simulated(6)
    parameters, values = BoundModel(MODEL, survey).parameters, truth(MODEL, survey, factors)
    terms, draws = values.index.get_level_values("term"), np.tile(values, (1, 5, 1))
    for draw, turn in zip(draws[0], ortho_group.rvs(2, 5, random_state=1), strict=True):
        draw[terms.str.contains("loading")] = (LOADINGS @ turn).ravel()
        draw[terms.str.contains("factor")] = (factors @ turn).T.ravel()
    aligned = parameters.align(draws)[0]
    assert_allclose(aligned, aligned[[0] * 5], atol=1e-10)
    expected = MODEL.log_likelihood(survey, values)
    assert_allclose(MODEL.log_likelihood(survey, pd.Series(aligned[0], values.index)), expected)


def test_correlations_are_those_of_the_loadings(known):
    table = known.correlations()
    assert list(table.index) == ["a:b", "a:c", "a:d", "b:c", "b:d", "c:d"]
    assert_allclose(table["mean"][:3], [0.7, -0.7, 0], atol=1e-3)
    assert known.summary().loc[("occupancy", "all", "latent().sd[d]"), "mean"] == pytest.approx(2)


def test_a_fitted_site_keeps_its_factors_and_a_new_one_integrates_over_them(known):
    own = expit(INTERCEPTS + simulated(6)[1] @ LOADINGS.T)
    assert_allclose(known.predict("occupancy")["mean"], own.ravel())
    assert_allclose(
        known.predict("occupancy", {"site": [3, 99]})["mean"], [*own[3], *PSI @ WEIGHTS], atol=0.015
    )
    assert_allclose(known.predict("occupancy", {"east": 0}, groups="drop")["mean"], expit(INTERCEPTS))


def test_a_fitted_site_does_not_pass_for_a_new_one(known):
    for new, message in [({"Station": [1, 2]}, "Rename it 'site'"), ({"site": ["003"]}, "has the site '3'")]:
        with pytest.raises(oz.InputError, match=message):
            known.predict("occupancy", new)
    blank = known.predict("occupancy", {"site": [3, None]})["mean"]
    assert_allclose(blank, [*known.predict("occupancy", {"site": [3]})["mean"], *PSI @ WEIGHTS], atol=0.015)


def test_joint_and_conditional_occupancy_and_richness_respect_the_correlation(known):
    new, both = {"east": 0}, PSI[0] * PSI[2] @ WEIGHTS
    assert known.predict("occupancy", new, ["a", "c"])["mean"].item() == pytest.approx(both, abs=0.01)
    given = known.predict("occupancy", new, "a", {"c": True})["mean"].item()
    assert given == pytest.approx(both / (PSI[2] @ WEIGHTS), abs=0.02) and given < PSI[0] @ WEIGHTS - 0.08
    richness = known.predict("richness", new).iloc[0]
    assert richness["sd"] == pytest.approx(np.cov(PSI.sum(axis=0), aweights=WEIGHTS, ddof=0) ** 0.5, rel=0.05)


def test_a_curve_given_another_species_weighs_the_sites_by_it():
    (survey, factors, _), model = simulated(30), oz.Community("~ east + latent(k=2)")
    figure = fit_at(model, survey, truth(model, survey, factors)).plot_effect(
        "east", species="a", given={"c": True}
    )
    psi = expit(INTERCEPTS + factors @ LOADINGS.T)
    assert_allclose(figure.axes[0].get_lines()[0].get_ydata(), np.average(psi[:, 0], weights=psi[:, 2]))
    plt.close(figure)


@pytest.fixture(scope="module")
def fit():
    return quick_fit(MODEL, simulated(200)[0], draws=250)


def test_a_fit_finds_the_correlations_and_judges_no_rotation(fit):
    table = fit.correlations()
    assert (table["lower"][:3] < [0.7, -0.7, 0]).all() and (table["upper"][:3] > [0.7, -0.7, 0]).all()
    assert table["mean"].iloc[0] > 0.3 and fit.summary(effects=True)["r_hat"].max() < 1.1


def test_loo_integrates_the_factors_out(fit):
    posterior, seen = posterior_of(fit), simulated(200)[2]
    draw = pd.Series(posterior.pooled[7], posterior.bound.parameters.labels)
    intercepts, p = (
        draw.loc[each, NAMES, "Intercept"].to_numpy()[:, None] for each in ("occupancy", "detection")
    )
    psi, p = expit(intercepts + draw.filter(like="loading").to_numpy().reshape(4, 2) @ NODES), expit(p)
    by_node = psi * p ** seen[..., None] * (1 - p) ** (5 - seen[..., None]) + (1 - psi) * (
        seen[..., None] == 0
    )
    ((_, found),) = posterior.site_likelihood.by_site(np.array([7]))
    errors = found[0] - logsumexp(np.log(by_node).sum(axis=1), axis=1, b=WEIGHTS)
    assert (errors**2).sum() < 0.75 and fit.loo().pareto_k.max() < 0.7


def test_the_figures_show_the_estimates(fit):
    matrix, ordination, maps = fit.plot_correlations(), fit.plot_ordination(), fit.plot_factors()
    names = [label.get_text() for label in matrix.axes[0].get_xticklabels()]
    cell = matrix.axes[0].images[0].get_array()[names.index("c"), names.index("a")]
    assert cell == fit.correlations().loc["a:c", "mean"]
    means = fit.factors()["mean"].to_numpy().reshape(-1, 2)
    assert_allclose(ordination.axes[0].collections[0].get_offsets(), means)
    assert_allclose(maps.axes[1].collections[0].get_array(), means[:, 1])
    plt.close("all")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (oz.Community("~ latent(k=5)"), "from 1 to 4"),
        (oz.Community("~ latent(2)"), "k=2"),
        (oz.Community("~ latent(k=1) + latent(east, north)"), "one latent"),
        (oz.Cooccurrence(interaction="~ latent(k=1)"), "not for those of interactions"),
        (oz.Cooccurrence({"a": "~ latent(k=1)"}), "two or more species"),
    ],
)
def test_factors_that_make_no_sense_are_refused(model, message):
    with pytest.raises(oz.InputError, match=message):
        model.coefficients(simulated(6)[0])


def test_a_report_gives_no_size_to_the_correlations_of_one_factor():
    together = np.repeat(np.arange(60) % 2, 3)
    visits = pd.DataFrame(
        {"site": np.repeat(range(60), 3), "visit": [1, 2, 3] * 60, "a": together, "b": together}
    )
    fit = quick_fit(oz.Community("~ latent(k=1)"), oz.read_survey(visits, species=["a", "b"]))
    (finding,) = Findings(fit).by_kind["Residual correlations"]
    assert finding.text.endswith("of a tends to be high where that of b is high.")


def test_a_report_says_which_species_go_together(known):
    text = " ".join(each.text for each in Findings(known).by_kind["Residual correlations"])
    assert "of a tends to be low where that of c is high: their correlation is -0.70" in text
    assert "of a tends to be high where that of b is high" in text

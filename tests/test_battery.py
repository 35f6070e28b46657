"""What every model must do. The rows are in cases.py, and under `-m slow` in crossings.py."""

import json
import pickle
import re
from dataclasses import replace
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import occzoo as oz
from occzoo.criticism.battery import graph_error, record_error, score_error
from occzoo.inference.batches import InProcess
from occzoo.inference.density import log_posterior
from occzoo.model.binding import BoundModel
from occzoo.model.truncation import EXACT, covering
from occzoo.results.fit import posterior_of
from occzoo.results.requests import quantity_names
from occzoo.zoo.catalogue import MODELS, describe
from tests.cases import CASES, quick_and_slow, roles
from tests.conftest import fit_at, quick_fit
from tests.crossings import CROSSINGS

pytestmark = pytest.mark.filterwarnings("ignore::occzoo.errors.OcczooWarning")
# The designs' efforts run from 1 to 7, so some visits are short and some long.
FULL_EFFORT = 5


@pytest.fixture(
    scope="module", params=[*CASES, *(pytest.param(name, marks=pytest.mark.slow) for name in CROSSINGS)]
)
def case(request):
    return (CASES | CROSSINGS)[request.param]


@pytest.fixture(scope="module")
def fit(case):
    return quick_fit(case.model, case.survey(40)[0], min_treedepth=0, max_treedepth=4)


def density(model, survey):
    bound = BoundModel(model, survey)
    return log_posterior(bound, bound.likelihood.coefficients)


def test_every_model_has_a_row():
    assert {type(case.model) for case in CASES.values()} == set(MODELS.values())


@settings(max_examples=3)
@given(seed=st.integers(0, 10_000))
def test_likelihood_equals_enumeration(case, seed):
    survey, coefficients = case.survey(8, seed=seed, full_effort=FULL_EFFORT)
    expected = case.enumerated(survey, coefficients)
    assert_allclose(case.model.log_likelihood(survey, coefficients), expected, rtol=1e-9, atol=1e-9)


def test_presence_equals_enumeration(case):
    survey, coefficients = case.survey(8)

    def chance(site, slot, name):
        present = (
            p for path, p in site if (name in path[slot] if isinstance(path[slot], frozenset) else path[slot])
        )
        return sum(present) / sum(p for _, p in site)

    groups = case.weighted_paths(survey, coefficients)
    expected = [
        chance(sites[site], slot, name)
        for site, slot in np.ndindex(len(survey.sites), max(case.seasons, 1))
        for species, sites in groups.items()
        for name in species
    ]
    assert_allclose(fit_at(case.model, survey, coefficients).presence()["mean"], expected, atol=1e-9)


def alike_sites(case, n_sites):
    """A design of sites with the same covariates, and few enough cells to list every history."""
    return case.planned(n_sites, 2 if len(case.species) * max(case.seasons, 1) <= 4 else 1, FULL_EFFORT)


def check_times(case):
    """The density integrates to one, and the simulator's times follow it."""
    edges, n = 2 * np.linspace(0, 1, 2001) ** 4, 20_000
    design, large = case.planned(len(edges), 1, FULL_EFFORT), case.planned(n, 1, FULL_EFFORT)
    coefficients, times = case.coefficients(design), np.append((edges[1:] + edges[:-1]) / 2, 2.0)
    masses = np.exp(case.model.log_likelihood(design.with_y(times[:, None]), coefficients)) * np.append(
        np.diff(edges), 1
    )
    assert masses.sum() == pytest.approx(1, abs=1e-4)
    simulated = case.model.simulate(large, coefficients, seed=1).y
    assert_allclose(
        [(simulated < edge).mean() for edge in edges[1::200]], np.cumsum(masses)[:-1:200], atol=0.012
    )


def check_visit_by_visit(case):
    """For histories that are too many to list."""
    (survey, coefficients), rng = case.survey(20), np.random.default_rng(0)
    bound = BoundModel(case.model, survey)
    truth = bound.parameters.to_working(coefficients.to_numpy()[None])
    assert record_error(bound, truth, rng) < 0.02
    assert score_error(covering(bound, truth, EXACT), truth, rng) < 4.5


def test_probabilities_sum_to_one_and_the_simulator_follows_them(case):
    if case.outcomes is None:
        return check_visit_by_visit(case)
    n_cells = alike_sites(case, 1).y.size
    if len(case.outcomes) ** n_cells > 5000 or (not case.outcomes and n_cells > 2):
        return check_visit_by_visit(case)
    if not case.outcomes:
        return check_times(case)
    histories = np.array(list(product(case.outcomes, repeat=alike_sites(case, 1).y.size)))
    design = alike_sites(case, len(histories))
    coefficients = case.coefficients(design)
    survey = design.with_y(histories.reshape(design.y.shape))
    probabilities = np.exp(case.model.log_likelihood(survey, coefficients)).to_numpy()
    assert probabilities.sum() == pytest.approx(1, abs=1e-8)

    n = 20_000
    simulated = case.model.simulate(alike_sites(case, n), coefficients, seed=1).y.reshape(n, -1)
    counts = (
        pd.Series(map(tuple, simulated)).value_counts().reindex(list(map(tuple, histories)), fill_value=0)
    )
    common = n * probabilities >= 5
    observed, expected = counts.to_numpy()[common], n * probabilities[common]
    assert stats.chi2.sf(((observed - expected) ** 2 / expected).sum(), common.sum() - 1) > 1e-4
    assert stats.poisson.sf(n - observed.sum() - 1, n * probabilities[~common].sum() + 1e-9) > 1e-4
    return None


def test_gradient_equals_finite_differences(case):
    function = density(case.model, case.survey(15, full_effort=FULL_EFFORT)[0])
    position = np.random.default_rng(0).normal(0, 0.5, function.size)
    steps = 1e-5 * np.eye(function.size)
    expected = [(function(position + step)[0] - function(position - step)[0]) / 2e-5 for step in steps]
    assert_allclose(function(position)[1], expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("signs", ["all up", "all down", "mixed"])
def test_extreme_predictors_stay_finite(case, signs):
    survey, coefficients = case.survey()
    sign = {"all up": 1, "all down": -1, "mixed": np.sign(coefficients)}[signs]
    # Past these sizes, the true log-likelihood is below -1e29 too.
    size = np.where(
        coefficients.index.get_level_values("process").str.contains("rate_inter|spread|separation"), 10, 50
    )
    extreme = coefficients.where(coefficients.index.get_level_values("term") != "Intercept", size * sign)
    values = case.model.log_likelihood(survey, extreme)
    assert np.isfinite(values).all() and values.min() > -1e29
    bound = BoundModel(case.model, survey)
    value, gradient = density(case.model, survey)(bound.parameters.to_working(extreme.to_numpy()[None])[0])
    assert np.isfinite([value, *gradient]).all()


def test_visits_fifty_times_as_long_stay_finite_and_keep_their_gradient(case):
    survey, coefficients = case.survey(8)
    long = case.survey(8, full_effort=7 / 50)[0].with_y(survey.y)
    assert -1e29 < case.model.log_likelihood(long, coefficients).min() < 0
    function = density(case.model, long)
    position, step = np.random.default_rng(0).normal(0, [[0.5], [1e-6]], (2, function.size))
    change = (function(position + step)[0] - function(position - step)[0]) / 2
    assert function(position)[1] @ step == pytest.approx(change, rel=1e-4)


def test_a_thousand_visits_stay_finite(case):
    survey, coefficients = case.survey(5, n_visits=1000)
    values = case.model.log_likelihood(survey, coefficients)
    assert np.isfinite(values).all() and -1e5 < values.min() < 0
    function = density(case.model, survey)
    assert np.isfinite(function(np.zeros(function.size))[1]).all()


def test_blocks_of_sites_and_threads_do_not_change_the_likelihood(case, monkeypatch):
    survey, coefficients = case.survey(30)
    whole, function = case.model.log_likelihood(survey, coefficients), density(case.model, survey)
    monkeypatch.setattr("occzoo.model.likelihood._MOST_UNITS", 8)
    assert_allclose(case.model.log_likelihood(survey, coefficients), whole, atol=1e-10)
    monkeypatch.setattr("occzoo.model.likelihood._CELLS_WORTH_SHARING", 0)
    position, bound = np.linspace(-1, 1, function.size), BoundModel(case.model, survey)
    alone, shared = (
        log_posterior(bound, bound.likelihood.coefficients, 1, threads)(position)[1] for threads in (1, 3)
    )
    assert_allclose(alone, function(position)[1], atol=1e-9)
    assert bound.likelihood.is_worth_sharing and np.array_equal(alone, shared)


def reread(survey, change):
    if survey.sources:
        return oz.combine(
            {name: reread(survey.select(source=name), change) for name in survey.sources}, "source"
        )
    table = survey.to_frame().drop(columns=["x", "u"], errors="ignore")
    slots = [name for name in ("site", "season", "unit") if name in table]
    by_slot = survey.covariates(slots[-1], [*slots, "u"]).iloc[::-1] if len(slots) > 1 else None
    return oz.read_survey(
        change(table), survey.sites[["x"]].reset_index().iloc[::-1], by_slot, **roles(table)
    )


def test_row_order_unused_columns_and_visit_numbers_change_nothing(case):
    survey, coefficients = case.survey(gaps=0.05)
    step = 1 if "Distances" in repr(case.model) else 2  # a distance bin's number does matter
    other = reread(
        survey,
        lambda t: t.sample(frac=1, random_state=1).assign(notes=np.nan, visit=lambda t: step * t.visit),
    )
    expected = case.model.log_likelihood(survey, coefficients).drop("s2")
    assert_allclose(case.model.log_likelihood(other, coefficients)[expected.index], expected, atol=1e-10)


def test_a_missing_covariate_on_a_surveyed_visit_is_named(case):
    survey = reread(case.survey(gaps=0)[0], lambda t: t.assign(w=t.w.mask((t.site == "s5") & (t.visit == 2))))
    with pytest.raises(oz.InputError, match=r"'w'.*s5.*visit '?2.*drop_missing"):
        case.model.fit(survey)


def test_a_response_of_the_wrong_kind_is_named(case):
    survey, _ = case.survey(gaps=0)
    y, wrong = survey.y.copy(), np.inf if case.outcomes is None and not survey.sources else 1000.5
    y[survey.visits.query("site == 's4' and visit == 2").index[0], 0] = wrong
    with pytest.raises(oz.InputError, match=rf"{wrong} at site 's4'.*visit 2"):
        case.model.fit(survey.with_y(y))


@pytest.mark.parametrize("name", quick_and_slow(CASES | CROSSINGS))
def test_the_graph_equals_the_kernels(name, long_sums):
    case = (CASES | CROSSINGS)[name]
    bound = BoundModel(case.model, case.survey(full_effort=FULL_EFFORT)[0])
    assert graph_error(bound, np.random.default_rng(0), "FAST_COMPILE") < 1e-8


def test_every_kind_of_term_works_in_every_process(case):
    def extended(formulas, more):
        if isinstance(formulas, dict):
            return {key: extended(text, more) for key, text in formulas.items()}
        return formulas and f"{formulas} + s(x, k=4) + (1|site) + gp(x){more}"

    def enriched(part):
        own = {
            name: extended(text, " + ar1(season)" * (case.seasons > 2 and name in ("detection", "rate")))
            for name, text in part.settings().items()
            if "~" in repr(text) and name != "observation"
        }
        for name in own.keys() & {"occupancy", "abundance", "colonization"} if len(case.species) > 1 else ():
            own[name] += " + latent(k=2)"
        return replace(part, **own)

    model = enriched(case.model)
    if isinstance(model.observation, dict):
        model = replace(model, observation={name: enriched(each) for name, each in model.observation.items()})
    elif model.observation:
        model = replace(model, observation=enriched(model.observation))
    survey = case.survey(10)[0]
    function = density(model, survey)
    position, direction = np.random.default_rng(0).normal(0, 0.3, (2, function.size))
    slope = (function(position + 1e-5 * direction)[0] - function(position - 1e-5 * direction)[0]) / 2e-5
    assert function(position)[1] @ direction == pytest.approx(slope, rel=1e-5)


def test_a_saved_or_pickled_fit_is_whole(fit, tmp_path):
    loaded = oz.load(fit.save(tmp_path / "fit.nc"))
    assert loaded.model == fit.model and loaded.survey == fit.survey
    for other in (loaded, pickle.loads(pickle.dumps(fit))):
        pd.testing.assert_frame_equal(other.summary(), fit.summary())
        pd.testing.assert_frame_equal(other.presence(), fit.presence())
    for quantity in quantity_names(posterior_of(fit).bound):
        pd.testing.assert_frame_equal(loaded.predict(quantity), fit.predict(quantity))
    assert loaded.simulate(seed=1) == fit.simulate(seed=1)


def test_a_spec_and_a_power_study_take_the_model(case, tmp_path):
    def toml(value):
        if isinstance(value, oz.Prior):
            value = {"name": value.name, **dict(value.settings)}
        pairs = (
            (f"{json.dumps(key)} = {toml(item)}" for key, item in value.items())
            if isinstance(value, dict)
            else None
        )
        return f"{{{', '.join(pairs)}}}" if pairs else json.dumps(False if value is None else value)

    survey, coefficients = case.survey()
    survey.to_csv(tmp_path / "data")
    model = toml(describe(case.model))
    (tmp_path / "spec.toml").write_text(f"model = {model}\ndata.detections = 'data'")
    spec = oz.read_spec(tmp_path / "spec.toml")
    assert spec.model == case.model and spec.survey == survey
    study = oz.power(
        spec.model, coefficients, [spec.survey], 2, executor=InProcess(), draws=20, tune=30, chains=1
    )
    assert not study.failed and np.isfinite(study.table["bias"]).all()


def test_one_row_of_new_data_repeats_the_fitted_value(fit):
    for quantity in quantity_names(posterior_of(fit).bound):
        survey = fit.survey.select(source=quantity.rpartition(".")[0] or None)
        row = survey.visits.iloc[[0]].assign(x=survey.sites["x"].iloc[0])
        new, fitted = fit.predict(quantity, row), fit.predict(quantity)
        assert np.isfinite(new["mean"]).all() and (new["lower"] <= new["upper"]).all()
        assert_allclose(new["mean"], fitted["mean"][: len(new)], atol=1e-12, err_msg=quantity)


def test_averages_contrasts_and_drawn_states_agree_with_the_rest(fit):
    survey, surveyed = fit.survey, fit.survey.visits.filter(["site", "season"]).drop_duplicates()
    presence = fit.presence().merge(surveyed)["mean"].mean()
    assert fit.average("occupancy", given_data=True)["mean"].mean() == pytest.approx(presence, abs=0.02)
    assert fit.richness(survey, draws=True).mean().item() == pytest.approx(
        fit.richness()["mean"].mean(), abs=0.05
    )
    low, high = (fit.average("occupancy", at={"x": x}, draws=True) for x in (-1, 1))
    assert_allclose(fit.contrast("occupancy", {"x": [-1, 1]}, draws=True), high - low)
    if re.search("Scores|Time|Distances|Removals|MultiScale", repr(fit.model)) or survey.sources:
        with pytest.raises(oz.InputError, match="visits"):
            fit.visits_needed()
    else:
        assert (fit.visits_needed(0.99)["median"] > fit.visits_needed(0.5)["median"]).all()


def test_a_site_never_surveyed_keeps_its_row(fit):
    assert fit.model.log_likelihood(fit.survey, fit.summary()["median"])["s2"] == 0
    if not fit.survey.seasons:
        newdata = fit.survey.covariates("season", ["site", "x"]).query("site == 's2'")
        presence = fit.presence().query("site == 's2'")
        assert_allclose(
            presence["mean"],
            fit.predict("occupancy", newdata)["mean"],
            atol=1e-9,
        )
    loo = fit.loo()
    assert np.isfinite(loo.elpd) and list(loo.elpd_i["site"]) == list(fit.survey.sites.index.drop("s2"))


def test_checks_run_and_do_not_reject_the_true_model_wholesale(fit):
    table = fit.check(replicates=60).table
    assert table["p_value"].between(0, 1).all() and table["flagged"].mean() < 0.25
    assert {"MacKenzie-Bailey", "Freeman-Tukey by site", "Freeman-Tukey by visit"} < {
        name.partition(" (")[0] for name in table["check"]
    }


def test_an_effect_plot_draws_the_predictions(fit):
    figure = fit.plot_effect("x", "occupancy", at={"u": 0.5} if "u" in str(fit.model).split() else None)
    x, y = figure.axes[0].get_lines()[0].get_data()
    assert (x.min(), x.max()) == pytest.approx(tuple(fit.survey.sites["x"].drop("s2").agg(["min", "max"])))
    predicted = fit.predict("occupancy", {"x": x, "u": 0.5}, species=fit.survey.species[0])
    assert_allclose(y, predicted["mean"])
    plt.close(figure)

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import occzoo as oz
from tests import oracle
from tests.cases import CASES
from tests.conftest import fit_at, quick_fit
from tests.reference import Reference

KEYS = {"psi": "occupancy", "gamma": "colonization", "epsilon": "extinction", "p": "detection"}


def close(ours, theirs):
    assert_allclose(ours, np.ravel(theirs), rtol=0, atol=1e-6)


@pytest.mark.filterwarnings("ignore:.*outside the fitted range")
@pytest.mark.parametrize("name", ["colext_crossbill", "colext_crossbill_year"])
def test_colext(shared, name):
    reference, keys = Reference.read(shared, name), {block: (process, "") for block, process in KEYS.items()}
    model = oz.Dynamic(*map(reference.formula, KEYS))
    reference.check_log_likelihoods(model, keys)
    fit = fit_at(model, reference.survey, reference.coefficients(keys))
    for prediction in reference.content["predictions"]:
        if prediction["kind"] == "block":
            close(
                fit.predict(KEYS[prediction["block"]], prediction["newdata"])["mean"], prediction["estimate"]
            )
        else:
            given = prediction["kind"] == "smoothed"
            close(fit.trajectory(given_data=given)["mean"], prediction["mean_over_sites"])
            close(fit.trajectory(given_data=given, by_site=True)["mean"][:90], prediction["first_10_sites"])


def test_autoocc(shared):
    reference = Reference.read(shared, "autoocc_opossum")
    keys = {"psi": ("occupancy", ""), "theta": ("autologistic", ""), "rho": ("detection", "")}
    model = oz.Autologistic(*map(reference.formula, keys), first_season=None)
    reference.check_log_likelihoods(model, keys)
    fit, (expected,) = (
        fit_at(model, reference.survey, reference.coefficients(keys)),
        reference.content["predictions"],
    )
    close(fit.predict("colonization", expected["newdata"])["mean"], expected["if_empty"])
    close(1 - fit.predict("extinction", expected["newdata"])["mean"], expected["if_occupied"])
    close(fit.predict("equilibrium", expected["newdata"])["mean"], expected["equilibrium"])


def test_without_interactions_it_is_a_product_of_dynamic_models():
    survey, _ = CASES["dynamic independent 3"].survey()
    formulas = {"occupancy": "~ x", "colonization": "~ u", "extinction": "~ x", "detection": "~ w"}
    linked = oz.DynamicCooccurrence(**formulas)
    labels = linked.coefficients(survey)
    values = pd.Series(np.random.default_rng(0).normal(size=len(labels)), labels)
    own = values[~labels.get_level_values("process").str.contains("interaction")]
    single = sum(
        oz.Dynamic(**formulas).log_likelihood(
            survey.select(species=name), own.xs(name, level=1, drop_level=False)
        )
        for name in "abc"
    )
    unlinked = oz.DynamicCooccurrence(
        **formulas, interaction=None, colonization_interaction=None, extinction_interaction=None
    )
    assert_allclose(unlinked.log_likelihood(survey, own), single, atol=1e-10)
    assert_allclose(linked.log_likelihood(survey, own.reindex(labels, fill_value=0)), single, atol=1e-10)


@pytest.mark.parametrize("name", ["dynamic", "autologistic", "dynamic independent 3"])
def test_projections_equal_enumeration(name):
    case = CASES[name]
    survey, coefficients = case.survey()
    fit, slots = (
        fit_at(case.model, survey, coefficients),
        survey.covariates("season", ["x", "u"])[: case.seasons],
    )
    paths = list(case.paths(oracle.predictors(coefficients), case.species, slots.to_dict("records")))
    occupancy = np.array([sum(p for path, p in paths if "a" in path[t]) for t in range(case.seasons)])
    arrived = [sum(p for path, p in paths if "a" in path[t] - path[t - 1]) for t in range(1, case.seasons)]

    def first_site(measure):
        return fit.trajectory(measure, by_site=True, species="a")["mean"][: case.seasons]

    assert_allclose(first_site("occupancy"), occupancy)
    assert_allclose(first_site("turnover")[1:], arrived / occupancy[1:])
    assert_allclose(first_site("growth")[1:], occupancy[1:] / occupancy[:-1])
    assert_allclose(fit.trajectory(given_data=True, by_site=True)["mean"], fit.presence()["mean"])
    assert fit.trend()["mean"]["a"] == pytest.approx(
        np.polyfit(range(case.seasons), fit.trajectory(species="a")["mean"], 1)[0]
    )

    row, gained = (
        slots.iloc[[1 if name == "autologistic" else 0]],
        [(path, p) for path, p in paths if "a" not in path[0]],
    )
    for given in [{}, {"c": True}][: len(case.species) // 2 + 1]:
        kept = [(path, p) for path, p in gained if set(given) <= path[0]]
        expected = sum(p for path, p in kept if "a" in path[1]) / sum(p for _, p in kept)
        assert fit.predict("colonization", row, "a", given)["mean"].item() == pytest.approx(expected)


def test_intervals_given_the_data_are_those_of_the_share_occupied():
    case = CASES["dynamic"]
    survey, coefficients = case.survey()
    fit = fit_at(case.model, survey, coefficients, draws=4000)
    time, variances = np.arange(4) - 1.5, []
    for site, paths in zip(
        survey.sites.index, oracle.weighted_paths(case.paths, case.record, survey, coefficients), strict=True
    ):
        z, weights = np.array([[len(state) for state in path] for path, _ in paths]), [p for _, p in paths]
        variances.append(
            np.diag(np.cov(np.column_stack([z, z @ time / 5]).T, aweights=weights, ddof=0)) * (site != "s2")
        )
    ours = [*fit.trajectory(given_data=True)["sd"], fit.trend(given_data=True)["sd"].item()]
    assert_allclose(ours, np.sum(variances, axis=0) ** 0.5 / 11, rtol=0.05)


def test_a_long_forecast_reaches_the_equilibrium():
    fit = fit_at(CASES["dynamic joint 2"].model, *CASES["dynamic joint 2"].survey())
    for measure, quantity in [("occupancy", "equilibrium"), ("turnover", "turnover")]:
        last = fit.trajectory(measure, by_site=True, forecast=60).query("season == '63'")
        assert last["forecast"].all()
        assert_allclose(last["mean"], fit.predict(quantity)["mean"], atol=1e-6)
    plt.close(fit.plot_trajectory(forecast=2))


def test_a_forecast_needs_the_covariates_that_change():
    fit = fit_at(CASES["dynamic"].model, *CASES["dynamic"].survey())
    with pytest.raises(oz.InputError, match=r"'u' changes with the season.*'5', '6'"):
        fit.trajectory(forecast=2)
    table = fit.trajectory(given_data=True, by_site=True, forecast=2, future={"season": [5], "u": [0.3]})
    before, after = (table.query(f"season == '{season}'")["mean"].to_numpy() for season in (5, 6))
    gamma, epsilon = (
        fit.predict(name, fit.survey.sites.assign(u=0.3))["mean"] for name in ("colonization", "extinction")
    )
    assert_allclose(after, before * (1 - epsilon) + (1 - before) * gamma)


def test_a_season_that_nobody_surveyed_is_a_step():
    records = pd.DataFrame({"site": "s", "season": [2010, 2008], "visit": 1, "y": 1})
    model, survey = oz.Dynamic(), oz.read_survey(records)
    values = pd.Series(np.log([1, 1 / 4, 1 / 9, 1]), model.coefficients(survey))
    assert np.exp(model.log_likelihood(survey, values).item()) == pytest.approx(
        0.5**3 * (0.9 * 0.9 + 0.1 * 0.2)
    )


def test_seasons_need_a_known_order():
    survey = oz.read_survey(pd.DataFrame({"site": "s", "season": ["wet", "dry"], "visit": 1, "y": 1}))
    with pytest.raises(oz.InputError, match="season_order"):
        oz.Dynamic().fit(survey)


def test_occupancy_is_not_passed_off_as_a_later_seasons():
    fit = fit_at(CASES["dynamic"].model, *CASES["dynamic"].survey())
    assert set(fit.predict("occupancy")["season"]) == {"1"}
    with pytest.raises(oz.InputError, match="trajectory"):
        fit.predict("occupancy", {"x": 0, "u": 0, "season": 3})


def test_a_hundred_seasons_stay_finite():
    model = oz.DynamicCooccurrence()
    survey = model.simulate(oz.design(5, visits=30, species=2, seasons=100), seed=1)
    values = model.log_likelihood(survey, survey.truth.coefficients)
    assert np.isfinite(values).all() and values.min() < -750


def test_forecasting_prefers_the_model_with_memory():
    model, design = oz.Dynamic(), oz.design(150, visits=3, seasons=5)
    survey = model.simulate(design, pd.Series([0, -2, -2, 0.5], model.coefficients(design)), seed=1)
    fits = {
        "dynamic": quick_fit(model, survey, draws=500),
        "stacked": quick_fit(oz.Occupancy(independent_seasons=True), survey, draws=500),
    }
    scores = {name: fit.forecast_score(1) for name, fit in fits.items()}
    table = oz.compare(scores)
    assert table.index[0] == "dynamic" and table["elpd_diff"].min() < -3 * table["dse"].max()
    earlier = survey.select(seasons=[1, 2, 3, 4])
    exact = (
        model.log_likelihood(survey, survey.truth.coefficients)
        - model.log_likelihood(earlier, survey.truth.coefficients)
    ).sum()
    assert scores["dynamic"].elpd == pytest.approx(exact, abs=4)
    with pytest.raises(oz.InputError, match="different tasks"):
        oz.compare({"forecast": scores["dynamic"], "loo": fits["stacked"]})


def test_the_chicago_seasons(shared, monkeypatch):
    monkeypatch.setenv("OCCZOO_DATA", str(shared / "upstream"))
    survey = oz.datasets.load("chicago_seasons")
    assert (len(survey.sites), len(survey.seasons), survey.seasons[:2]) == (103, 13, ("SP10", "SU10"))

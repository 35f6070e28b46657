import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import occzoo as oz
from occzoo.criticism.statistics import Statistic
from occzoo.inference.batches import InProcess
from occzoo.model.likelihood import Likelihood
from occzoo.model.linear import linear_forward
from occzoo.model.simulation import replicate
from occzoo.predictors.processes import title_of
from occzoo.results.fit import posterior_of
from occzoo.results.residuals import Neighbours, binned
from studies import calibration, teeth
from tests.cases import CASES
from tests.conftest import fit_at, quick_fit

QUICK = {"executor": InProcess(), "progressbar": False, "tune": 100, "draws": 200, "chains": 1}
TRUTH = {("occupancy", "", "Intercept"): 1.0, ("detection", "", "Intercept"): 0.0}


@pytest.mark.parametrize("misfit", teeth.MISFITS)
def test_each_check_sees_its_misfit(misfit):
    checks = teeth.checked(misfit, seed=1000)
    assert set(teeth.MISFITS[misfit]) <= set(checks.flagged["check"]) and checks.advice
    assert checks.table["suggests"].ne("").equals(checks.table["flagged"])


def test_the_true_model_passes_and_its_checks_plot():
    checks = teeth.checked(None, seed=1000)
    assert (
        checks.flagged.empty and checks.table["suggests"].eq("").all() and "<table>" in checks._repr_html_()
    )
    figure = checks.plot()
    assert len(figure.axes) == 16
    plt.close(figure)


def test_replicates_keep_the_gaps_and_redraw_the_states():
    case = CASES["joint 2"]
    fit = fit_at(case.model, *case.survey(30))
    (states, records), (other_states, _) = replicate(
        posterior_of(fit).bound, posterior_of(fit).working[:2], np.random.default_rng(0)
    )
    assert np.array_equal(np.isnan(records["y"]), np.isnan(fit.survey.y)) and not np.array_equal(
        states, other_states
    )


def test_residuals_are_wrights_averaged_over_the_states():
    model = oz.Occupancy("~ x", "~ w + x", effort=False)
    fit = fit_at(model, *CASES["occupancy"].survey(20))
    occupancy, detection = (
        Likelihood(posterior_of(fit).bound, collapse=False).scores(p, posterior_of(fit).working)
        for p in posterior_of(fit).bound.predictors.values()
    )
    z = fit.presence()["mean"].to_numpy()
    assert np.allclose(occupancy, z - fit.predict("occupancy")["mean"])
    assert np.allclose(
        detection, z[fit.survey.site_index] * (fit.survey.y[:, 0] - fit.predict("detection")["mean"])
    )


@pytest.mark.parametrize("name", CASES)
def test_every_predictor_has_residuals_that_are_its_derivative_at_each_row(name):
    case = CASES[name]
    survey, truth = case.survey(15)
    fit = fit_at(case.model, survey, truth, draws=1)
    bound, rng = posterior_of(fit).bound, np.random.default_rng(0)
    predictors = list(bound.predictors.values())
    patterns = fit.check(replicates=50, covariates="x").patterns
    assert set(patterns) == {(title_of(p.process, " residuals"), p.species, "x") for p in predictors}

    likelihood = Likelihood(bound, collapse=False)

    def log_likelihood(each):
        return sum(block.sum() for _, block in each.by_site(posterior_of(fit).working))

    before = log_likelihood(likelihood)
    assert before == pytest.approx(log_likelihood(bound.likelihood))
    for predictor, scores in zip(
        predictors, likelihood.scores_of(predictors, posterior_of(fit).working), strict=True
    ):
        assert np.allclose(scores[~bound.layout.used(predictor)], 0)
        nudge = 1e-6 * rng.normal(size=len(scores))
        for part in (part for part in likelihood.parts if predictor.key in part.linear):
            step, rows = part.linear[predictor.key]
            at = [arguments is step for _, arguments in part.gathering].index(True)
            part.gathering[at] = linear_forward, step._replace(offset=step.offset + nudge[rows])
        after = log_likelihood(likelihood)
        assert after - before == pytest.approx(scores @ nudge, rel=1e-3, abs=1e-10)
        before = after


@pytest.mark.parametrize("process", ["colonization", "extinction"])
def test_steady_transitions_have_a_residual_for_each_season(process):
    survey, _ = CASES["dynamic"].survey(30)
    steady, varying = oz.Dynamic(), oz.Dynamic(**{process: "~ u"})
    fit = fit_at(steady, survey, truth := CASES["dynamic"].survey(30)[1][steady.coefficients(survey)])
    predictor = posterior_of(fit).bound.predictors[process, "a"]
    u = posterior_of(fit).bound.layout.covariates(predictor, ["u"])["u"].fillna(0)
    up, down = (
        varying.log_likelihood(survey, {**truth, (process, "a", "u"): b}).sum() for b in (1e-5, -1e-5)
    )
    scores = Likelihood(posterior_of(fit).bound, collapse=False).scores(predictor, posterior_of(fit).working)
    assert scores @ u == pytest.approx((up - down) / 2e-5, rel=1e-5)


def test_residuals_find_the_one_year_in_which_a_species_crashed():
    design = oz.design(200, visits=4, seasons=5)
    model = oz.Dynamic(extinction="~ factor(season)")
    truth = pd.Series(0.0, model.coefficients(design))
    truth["extinction"] = [-2, 0, 3, 0]
    checks = quick_fit(oz.Dynamic(), model.simulate(design, truth, seed=1)).check()
    assert checks.table.set_index(["check", "covariate"])["flagged"]["Extinction residuals", "season"]
    assert (
        checks.patterns["Extinction residuals", "", "season"].table.set_index("level")["value"].idxmax()
        == "3"
    )


def test_one_pair_is_found_among_twelve_species_and_no_other():
    model, design = (
        oz.Cooccurrence(interaction={"a:b": "~ 1"}),
        oz.design(400, visits=4, species=list("abcdefghijkl")),
    )
    truth = pd.Series(0.0, model.coefficients(design))
    truth.iloc[:2], truth["interaction"] = -2, 4
    independent = oz.Cooccurrence(interaction=None)
    checks = quick_fit(independent, model.simulate(design, truth, seed=1), chains=1).check()
    assert set(checks.flagged["species"]) == {"a:b"} and "Sites with both" in set(checks.flagged["check"])


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, size: rng.poisson(0.02, size),
        lambda rng, size: rng.poisson(8, size),
        lambda rng, size: rng.chisquare(1, size),
        lambda rng, size: rng.binomial(3, 0.1, size) / 3,
    ],
)
def test_p_values_hold_far_beyond_the_replicates(draw):
    statistic = Statistic(True, "")
    values = draw(np.random.default_rng(0), (10_000, 101))
    p_values = np.array([statistic.p_value(each[0], each[1:]) for each in values])
    assert all((p_values <= level).mean() <= 1.5 * level for level in (0.05, 0.005, 0.001))


def test_six_sds_are_flagged_among_a_thousand_rows():
    replicates = np.random.default_rng(0).normal(100, 5, 400)
    assert all(1000 * Statistic(True, "").p_value(value, replicates) < 0.01 for value in (70, 130))


def test_a_lone_detection_is_no_spatial_pattern():
    points = np.vstack([[9, 9], np.random.default_rng(0).random((99, 2))])
    assert Neighbours(points).correlogram(np.r_[0.99, [-0.01] * 99]).p_value > 0.3


def test_residuals_that_are_off_alike_in_every_bin_blame_no_covariate():
    site = np.arange(400)
    residuals = (site % 4 < 3) - 0.5
    assert binned(residuals, site, site // 100, site).statistic == pytest.approx(0)


def test_sensitivity_names_what_the_prior_drives():
    model = oz.Occupancy(priors={"occupancy": oz.Prior("Normal", mu=-1, sigma=0.1)})
    fit = quick_fit(model, model.simulate(oz.design(300, visits=6), TRUTH, seed=1), draws=2000)
    with pytest.warns(oz.OcczooWarning, match=r"drives 'occupancy/Intercept'\."):
        assert list(fit.sensitivity()["prior_driven"]) == [True, False]


def test_the_default_prior_plots_flat():
    figure = oz.Occupancy().plot_prior(oz.design(5, visits=2))
    heights = figure.axes[0].patches[0].get_xy()[1:-1, 1]
    assert figure.axes[0].get_xlim() == (0, 1) and 0.6 < heights.min() < heights.max() < 1.5
    plt.close(figure)


def test_designs_in_a_power_study_share_a_full_effort():
    def designs(**shared):
        return {days: oz.design(60, pd.DataFrame({"effort": [days] * 3}), **shared) for days in (2, 14)}

    model = oz.Occupancy()
    truth = pd.Series([0, -1], model.coefficients(designs()[2]))
    with pytest.raises(oz.InputError, match="full_effort=2"):
        oz.power(model, truth, designs())
    table = oz.power(model, truth, designs(full_effort=2), 3, executor=InProcess(), draws=400, chains=2).table
    short, long = table.xs("occupancy", level="process")["width"]
    assert long < 0.8 * short


def test_power_grows_with_the_design_and_intervals_cover():
    result = oz.power(oz.Occupancy(), TRUTH, [(20, 4), (200, 4)], simulations=30, **QUICK)
    (_, small), (_, large) = result.table.query("process == 'occupancy'").iterrows()
    assert small["power"] < 0.7 < large["power"] and small["width"] > 2 * large["width"]
    assert small["power_mcse"] == pytest.approx(np.sqrt(small["power"] * (1 - small["power"]) / 29))
    assert result.table["coverage"].min() > 0.8 and abs(large["bias"]) < 4 * large["bias_mcse"]
    assert result.table.query("process == 'detection'")["power"].max() < 0.2
    plt.close(result.plot("occupancy"))


def test_calibration_passes_and_fails_on_a_planted_bug():
    design = oz.design(pd.DataFrame({"site": range(30)}), visits=pd.DataFrame({"effort": [7, 2, 2]}))
    assert oz.calibrate(oz.Occupancy(), design, 50, **QUICK).passed()
    assert not oz.calibrate(calibration.EffortForgotten(), design, 50, **QUICK).passed()

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import occzoo as oz
from occzoo.inference.batches import InProcess
from occzoo.zoo.assembly import Likelihood
from occzoo.zoo.simulation import replicate
from studies import calibration, teeth
from tests.cases import CASES
from tests.conftest import fit_at, quick_fit

QUICK = {"executor": InProcess(), "progressbar": False, "tune": 100, "draws": 200, "chains": 1}
TRUTH = {("occupancy", "", "Intercept"): 1.0, ("detection", "", "Intercept"): 0.0}


@pytest.mark.parametrize("misfit", teeth.MISFITS)
def test_each_check_sees_its_misfit(misfit):
    checks = teeth.checked(misfit, seed=1000)
    assert set(teeth.MISFITS[misfit]) <= set(checks.flagged["check"]) and checks.advice


def test_the_true_model_passes_and_its_checks_plot():
    checks = teeth.checked(None, seed=1000)
    assert len(checks.flagged) <= 1 and "<table>" in checks._repr_html_()
    figure = checks.plot()
    assert len(figure.axes) == 16
    plt.close(figure)


def test_replicates_keep_the_gaps_and_redraw_the_states():
    case = CASES["joint 2"]
    fit = fit_at(case.model, *case.survey(30))
    (states, y), (other_states, _) = replicate(fit.bound, fit.working[:2], np.random.default_rng(0))
    assert np.array_equal(np.isnan(y), np.isnan(fit.survey.y)) and not np.array_equal(states, other_states)


def test_residuals_are_wrights_averaged_over_the_states():
    model = oz.Occupancy("~ x", "~ w + x", effort=False)
    fit = fit_at(model, *CASES["occupancy"].survey(20))
    occupancy, detection = (
        Likelihood(fit.bound, collapse=False).scores(p, fit.working) for p in fit.bound.predictors.values()
    )
    z = fit.presence()["mean"].to_numpy()
    assert np.allclose(occupancy, z - fit.predict("occupancy")["mean"])
    assert np.allclose(
        detection, z[fit.survey.site_index] * (fit.survey.y[:, 0] - fit.predict("detection")["mean"])
    )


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

"""Keys, effort, trials and the refusals that come before any sampling."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import comb, logit

import occzoo as oz
from tests.cases import CASES
from tests.conftest import quick_fit

THREE = oz.design(
    pd.DataFrame({"site": range(5), "x": [1, 2, 4, 8, 9.0], "k": 1.0}), visits=2, species=list("abc")
)


def keys(model, process):
    return list(dict.fromkeys(species for name, species, _ in model.coefficients(THREE) if name == process))


def test_a_dict_gives_only_what_it_lists():
    assert keys(oz.Cooccurrence(), "interaction") == ["a:b", "a:c", "b:c"]
    assert keys(oz.Cooccurrence(interaction=None), "interaction") == []
    assert keys(oz.Cooccurrence(interaction={"c:a": "~ x", "b:a:c": "~ 1"}), "interaction") == [
        "a:c",
        "a:b:c",
    ]
    assert keys(oz.Cooccurrence(interaction={"*": "~ 1", "a:b": None}), "interaction") == ["a:c", "b:c"]
    assert keys(oz.Cooccurrence(occupancy={"b": "~ x"}), "occupancy") == ["a", "b", "c"]
    assert len(keys(oz.Cooccurrence(detection_model="directional"), "detection_interaction")) == 6


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: oz.Occupancy(), "select"),
        (lambda: oz.Cooccurrence(occupancy={"d": "~ 1"}), "names 'd'"),
        (lambda: oz.Cooccurrence(interaction={"a|b": "~ 1"}), "'a:b'"),
        (lambda: oz.Cooccurrence(interaction={"a:b": "~ 1", "b:a": "~ x"}), "twice"),
        (lambda: oz.Cooccurrence(detection_interaction="~ 1"), "detection_model"),
        (lambda: oz.Cooccurrence(detection_model="shared"), "one of"),
        (lambda: oz.Cooccurrence("~ elevation"), "no column 'elevation'"),
        (lambda: oz.Cooccurrence("~ log(x - 1)"), "not a finite number.*site '0'"),
        (lambda: oz.Cooccurrence("~ k"), "'k' cannot be estimated"),
        (lambda: oz.Cooccurrence("~ x + I(2 * x)"), "cannot be estimated"),
    ],
)
def test_faults_are_named(make, message):
    with pytest.raises(oz.InputError, match=message):
        make().fit(THREE.with_y(THREE.y))


def test_a_design_cannot_be_fitted():
    with pytest.raises(oz.InputError, match="without records"):
        oz.Cooccurrence().fit(THREE)


def test_partial_effort_recovers_full_occasion_detection():
    rng = np.random.default_rng(1)
    effort, present = rng.choice([1, 2, 3, 7], (600, 6)), rng.random((600, 1)) < 0.6
    y = present & (rng.random((600, 6)) < 1 - 0.5 ** (effort / 7))
    site, visit = np.indices(y.shape).reshape(2, -1)
    survey = oz.read_survey(
        pd.DataFrame({"site": site, "visit": visit, "y": y.ravel() * 1, "effort": effort.ravel()})
    )
    default, ignored = (
        quick_fit(oz.Occupancy(effort=on), survey, draws=500).predict("detection").iloc[0]
        for on in (True, False)
    )
    assert default["lower"] < 0.5 < default["upper"] and default["sd"] < 0.03
    assert ignored["upper"] < 0.35


def test_a_formula_that_names_effort_takes_it_over():
    survey, _ = CASES["occupancy"].survey()
    values = {
        ("occupancy", "", "Intercept"): 0.2,
        ("detection", "", "Intercept"): -1,
        ("detection", "", "effort"): 0.2,
    }
    values = {(process, "a", term): value for (process, _, term), value in values.items()}
    named, off = (
        oz.Occupancy(detection="~ effort", effort=on).log_likelihood(survey, values) for on in (True, False)
    )
    assert_allclose(named, off)


def test_trials_are_binomial():
    survey = oz.read_survey(pd.DataFrame({"site": ["a", "b"], "y": [3, 0], "days": [10, 4]}), trials="days")
    values = {("occupancy", "", "Intercept"): logit(0.6), ("detection", "", "Intercept"): logit(0.2)}
    expected = [0.6 * comb(10, 3) * 0.2**3 * 0.8**7, 0.6 * 0.8**4 + 0.4]
    assert_allclose(np.exp(oz.Occupancy().log_likelihood(survey, values)), expected)


def test_counts_are_refused_with_the_remedy():
    survey = oz.read_survey(pd.DataFrame({"site": ["a", "a"], "visit": [1, 2], "y": [0, 3]}))
    with pytest.raises(oz.InputError, match=r"3 at site 'a', visit 2.*[Rr]educe"):
        oz.Occupancy().fit(survey)


def test_species_never_seen_together_get_a_notice_and_a_finite_posterior():
    design = oz.design(60, visits=4, species=["a", "b"])
    y = np.zeros((60, 4, 2))
    y[:20, :2, 0] = y[20:40, :2, 1] = 1
    with pytest.warns(oz.OcczooWarning, match="'a:b': never seen together.*prior drives"):
        fit = oz.Cooccurrence().fit(design.with_y(y.reshape(-1, 2)), seed=1, progressbar=False)
    assert np.isfinite(fit.summary()).all(axis=None) and fit.summary().loc["interaction", "upper"].item() < 0


def test_simulation_shares_no_random_numbers_with_the_users_covariates():
    sites = pd.DataFrame({"site": range(2000), "x": np.random.default_rng(1).random(2000)})
    values = {("occupancy", "", "Intercept"): 0, ("detection", "", "Intercept"): 0}
    states = oz.Occupancy().simulate(oz.design(sites, visits=1), values, seed=1).truth.states
    assert abs(np.corrcoef(sites["x"], states.iloc[:, 0])[0, 1]) < 0.1

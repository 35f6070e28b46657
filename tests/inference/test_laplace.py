import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, log_expit, softmax

import occzoo as oz
from occzoo.inference.batches import InProcess
from occzoo.inference.density import log_posterior, log_posteriors
from occzoo.model.binding import BoundModel
from occzoo.results.fit import posterior_of
from tests.cases import CASES
from tests.plain import detections, survey_of

QUIETLY = {"seed": 1, "progressbar": False}


def simulated(rng):
    sites = pd.DataFrame({"site": range(300), "x": rng.normal(size=300)})
    survey = survey_of(detections(rng, expit(sites["x"].to_numpy()), 0.4, 4), sites)
    return sites, survey


SITES, SURVEY = simulated(np.random.default_rng(0))


@pytest.fixture(scope="module")
def fit():
    return oz.Occupancy("~ x").fit(SURVEY, method="laplace", **QUIETLY)


def test_a_skewed_posterior_is_that_of_a_grid_and_not_of_the_normal():
    y = detections(np.random.default_rng(3), np.full(60, 0.06), 0.8, 5)
    psi, p = np.meshgrid(*[np.linspace(-8, 14, 881)] * 2, indexing="ij")
    logs = sum(log_expit(each) + log_expit(-each) for each in (psi, p))
    for seen, count in enumerate(np.bincount(y.sum(axis=1).astype(int))):
        logs += count * np.log(
            expit(psi) * expit(p) ** seen * expit(-p) ** (5 - seen) + expit(-psi) * (seen == 0)
        )
    expected = np.interp([0.05, 0.5, 0.95], softmax(logs).sum(axis=1).cumsum(), psi[:, 0])
    fit = oz.Occupancy().fit(survey_of(y), method="laplace", draws=5000, **QUIETLY)
    found = fit.summary(level=0.9).iloc[0]
    assert fit.algorithm == "laplace" and expected[1] - expected[0] > 1.3 * (expected[2] - expected[1])
    assert found[["lower", "median", "upper"]].tolist() == pytest.approx(expected, abs=0.1 * found["sd"])


@pytest.mark.parametrize("seed", [1, 7])
def test_a_ridge_that_the_proposals_miss_is_left_to_nuts(seed):
    """By quadrature the sd is 1.02. These seeds' weights look sound, and give 0.8."""
    survey = survey_of(np.repeat([[0.0, 0], [1, 0], [1, 1]], [169, 28, 3], axis=0))
    with pytest.warns(oz.OcczooWarning, match="too long a tail"):
        fit = oz.Occupancy().fit(survey, method="laplace", seed=seed, progressbar=False)
    assert fit.algorithm == "nuts" and fit.summary()["sd"].iloc[0] == pytest.approx(1.02, rel=0.12)


def test_it_agrees_with_nuts_and_says_what_it_is(fit, tmp_path):
    exact = oz.Occupancy("~ x").fit(SURVEY, **QUIETLY)
    apart = (fit.summary() - exact.summary())[["lower", "median", "upper"]].div(exact.summary()["sd"], axis=0)
    assert apart.abs().max(axis=None) < 0.25 and fit.loo().elpd == pytest.approx(exact.loo().elpd, abs=0.3)
    loaded = oz.load(fit.save(tmp_path / "fit.nc"))
    assert [each.algorithm for each in (exact, fit, loaded)] == [
        "nuts",
        "laplace",
        "laplace",
    ] and not fit.warnings
    for text in (repr(loaded), loaded._repr_html_(), loaded.methods()):
        assert "Laplace approximation" in text and "chains" not in text
    opening = fit.report(tmp_path / "report.html").read_text().partition("What to distrust")[0]
    assert "Laplace approximation" in opening and "Laplace approximation" in oz.table(fit).to_markdown()


def test_the_effective_sample_size_allows_for_repeats(fit):
    repeats = np.unique(posterior_of(fit).pooled[:, 0], return_counts=True)[1]
    assert fit.summary()["ess_bulk"].mean() == pytest.approx(4000**2 / (repeats @ repeats), rel=0.2)


@pytest.mark.filterwarnings("ignore:.*(prior drives|ESS|R-hat|diverged)")
def test_where_it_fails_the_fit_is_that_of_nuts_and_says_so(tmp_path):
    model, options = oz.Occupancy("~ x", "~ (1|site)"), {"draws": 50, "chains": 2} | QUIETLY
    survey = SURVEY.select(sites=list(SURVEY.sites.index[:40]))
    with pytest.warns(oz.OcczooWarning, match="Laplace approximation failed.*NUTS"):
        fit = model.fit(survey, method="laplace", **options)
    pd.testing.assert_frame_equal(fit.summary(), model.fit(survey, **options).summary())
    assert fit.algorithm == "nuts" and oz.load(fit.save(tmp_path / "fit.nc")).warnings == fit.warnings


def test_batches_take_it(fit):
    options = {"executor": InProcess(), "progressbar": False, "method": "laplace"}
    many = oz.fit_many({"x": fit.model}, SURVEY, seed=1, **options)["x"]
    assert many.algorithm == "laplace" and many.summary().equals(fit.summary())
    assert fit.kfold(5, **options).elpd == pytest.approx(fit.loo().elpd, abs=3)
    study = oz.power(fit.model, fit.summary()["median"], [SURVEY], 3, **options)
    assert (study.table["laplace"] == 3).all()


@pytest.mark.parametrize("name", ["dynamic", "miller", "community", "three sources"])
def test_many_positions_at_once_give_what_each_gives(name, monkeypatch):
    monkeypatch.setattr("occzoo.model.likelihood._MOST_UNITS", 8)
    bound = BoundModel(CASES[name].model, CASES[name].survey(70)[0])
    one = log_posterior(bound, coefficients := bound.likelihood.coefficients)
    positions = np.random.default_rng(0).normal(0, 0.5, (5, one.size))
    assert log_posteriors(bound, coefficients, positions, 2) == pytest.approx(
        [one(each)[0] for each in positions]
    )


@pytest.mark.parametrize("options", [{"method": "Laplace"}, {"method": "laplace", "engine": "pymc"}])
def test_a_method_that_makes_no_sense_is_refused(options):
    with pytest.raises(oz.InputError, match="laplace"):
        oz.Occupancy().fit(SURVEY, **options)


def test_groups_that_the_records_pin_down_are_accepted_and_agree_with_nuts():
    rng, region = np.random.default_rng(1), np.arange(2000) % 12
    y = detections(rng, expit(rng.normal(size=12)[region]), 0.5, 4)
    survey = survey_of(y, pd.DataFrame({"site": range(2000), "region": region.astype(str)}))
    quick, exact = (
        oz.Occupancy("~ (1|region)").fit(survey, method=each, **QUIETLY) for each in ("laplace", "nuts")
    )
    found, expected = (each.summary(effects=True, level=0.9) for each in (quick, exact))
    apart = (found - expected)[["lower", "median", "upper"]].div(expected["sd"], axis=0)
    assert quick.algorithm == "laplace" and apart.abs().max(axis=None) < 0.3

from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import occzoo as oz
from occzoo import observations as obs
from tests.cases import CASES
from tests.conftest import fit_at, quick_fit
from tests.crossings import CROSSINGS


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorders")
    truth = oz.simulate_recorder_study(folder, sites=50, recordings=80, validated=0.02, seed=1)
    survey = oz.read_acoustic_data(
        folder / "results.csv",
        folder / "recordings.csv",
        min_confidence=0.1,
        scores=True,
        validated=folder / "validated.csv",
    )
    return truth.survey.truth, survey.with_covariates(sites=folder / "sites.csv")


@pytest.fixture(scope="module")
def fit(study):
    return oz.Occupancy("~ forest", observation=obs.Scores("~ hour")).fit(study[1], seed=1, progressbar=False)


def test_a_simulated_studys_files_give_back_its_truth(study, fit):
    truth, summary = [0, 1.2, 0.5, -0.4, -3.5, np.log(4), np.log(1.3), np.log(1.6)], fit.summary()
    assert not fit.warnings and (abs(summary["mean"] - truth) < 3 * summary["sd"]).all()
    assert fit.survey.visits["validated"].count() == 80
    assert abs(fit.presence()["mean"].to_numpy() - study[0].states.iloc[:, 0]).mean() < 0.03


def test_the_figures_curves_add_up_to_its_bars(fit):
    figure = fit.plot_scores()
    curves = [line.get_ydata().sum() for line in figure.axes[0].get_lines() if "species" in line.get_label()]
    measured = (fit.survey.y > fit.survey.y.min()).sum()
    assert len(curves) == 2 and sum(curves) == pytest.approx(measured, rel=0.03)
    plt.close(figure)


@pytest.mark.parametrize(
    "case",
    [
        CASES["scores"],
        CASES["three sources"],
        CROSSINGS["NMixture poisson Scores"],
        CROSSINGS["Dynamic Scores"],
    ],
)
def test_a_recordings_probability_is_the_share_of_the_likelihood_in_which_it_holds_the_species(case):
    survey, coefficients = case.survey(6)
    table = fit_at(case.model, survey, coefficients).recordings()
    assert table["probability"][table["validated"].notna()].tolist() == pytest.approx(
        table["validated"].dropna().tolist()
    )
    rows = survey.visits.reset_index().merge(
        table[table["validated"].isna()], on=list(table.loc[:, :"visit"])
    )
    for _, row in rows.iloc[::4].iterrows():
        own = np.where(np.arange(len(survey.y)) == row["index"], 1.0, np.nan)[:, None]
        held = with_verdicts(survey, own)
        gain = case.enumerated(held, coefficients) - case.enumerated(survey, coefficients)
        assert row["probability"] == pytest.approx(np.exp(gain.sum()), abs=1e-8)


def with_verdicts(survey, more):
    known = survey.covariates("visit", ["validated"], "a", np.zeros(len(more), bool)).to_numpy(float)
    plan = survey._plan
    verdicts = pd.Series(np.fmax(known, more)[:, 0]).reindex(range(len(plan.keys)))
    tables = {
        home: plan.tables[home].drop(columns="validated", errors="ignore") for home in ("visit", "record")
    }
    return oz.Survey(
        plan.with_tables(visit=tables["visit"].assign(validated=verdicts), record=tables["record"]), survey.y
    )


def test_the_scores_units_change_nothing_else(study):
    table = (
        study[1].select(sites=list(study[1].sites.index[:20])).to_frame()[["site", "visit", "y", "validated"]]
    )

    def occupancy(y):
        survey = oz.read_survey(table.assign(y=y), validated="validated")
        model = oz.Occupancy(observation=obs.Scores(threshold=y.min()))
        return quick_fit(model, survey, draws=1000, tune=None).summary().iloc[:2]

    logits, points = occupancy(table["y"]), occupancy(300 + 40 * table["y"])
    assert (abs(logits["mean"] - points["mean"]) < 0.15 * logits["sd"]).all()


def test_a_forgotten_threshold_is_named_and_the_remedy_works(study):
    survey = oz.read_survey(study[1].to_frame()[["site", "visit", "y"]])
    with pytest.raises(oz.InputError, match=r"scores are -2.197.*site '1'.*threshold=") as caught:
        oz.Occupancy(observation=obs.Scores()).fit(survey)
    stated = float(str(caught.value).partition("threshold=")[2].partition(")")[0])
    assert len(oz.Occupancy(observation=obs.Scores(threshold=stated)).coefficients(survey)) == 6


def test_fits_with_other_thresholds_do_not_compare():
    case = CASES["scores"]
    survey, coefficients = case.survey()
    higher = replace(case.model, observation=replace(case.model.observation, threshold=0.5))
    with pytest.raises(oz.InputError, match="one threshold"):
        oz.compare(
            {"low": fit_at(case.model, survey, coefficients), "high": fit_at(higher, survey, coefficients)}
        )


def test_a_simulation_has_new_verdicts_on_the_same_recordings():
    plan = oz.design(pd.DataFrame({"site": range(2000)}), visits=pd.DataFrame({"validated": [0, np.nan]}))
    model = oz.Occupancy(observation=obs.Scores())
    new = model.simulate(plan, pd.Series([0, 1, 0, 3, 0, 0], model.coefficients(plan)), seed=1).to_frame()
    checked = new.dropna(subset="validated")
    assert set(checked["visit"]) == {1} and (checked["validated"] == (checked["y"] > 10)).all()
    assert checked["validated"].mean() == pytest.approx(expit(1) / 2, abs=0.03)


def recorded(change, **keywords):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"site": np.arange(60).repeat(30), "visit": np.tile(np.arange(30), 60)})
    holds = (table["site"] % 2 == 0) & (rng.random(len(table)) < 0.2)
    return oz.read_survey(change(table.assign(y=rng.normal(np.where(holds, 0.5, -3.5), 1.3))), **keywords)


@pytest.mark.parametrize(
    ("change", "threshold", "message"),
    [
        (lambda t: t.assign(y=expit(t.y)), None, "logits"),
        (lambda t: t.assign(y=100 * expit(t.y).clip(lower=0.1)), 10.01, "logits"),
        (lambda t: t[t.y > -2.2], -2.2, "List every recording"),
        (lambda t: t.assign(y=t.y.where(t.y > -2.2, 0)), -2.2, "stands for no score"),
        (lambda t: t.assign(y=1 * (t.y > 0)), None, "scores=True"),
        (lambda t: t.assign(effort=1 + t.site % 3), None, r"noise='~ log\(effort\)'"),
        (lambda t: t.assign(validated=np.where(t.y > 1, "yes", None)), None, "validated='validated'"),
    ],
)
def test_records_that_would_be_misread_are_refused(change, threshold, message):
    with pytest.raises(oz.InputError, match=message):
        oz.Occupancy(observation=obs.Scores(threshold=threshold)).fit(recorded(change))


def test_scores_that_end_abruptly_get_a_warning_and_whole_ones_get_none():
    model = oz.Occupancy(observation=obs.Scores())
    for change, n in [(lambda t: t[t.y > -2.2], 1), (lambda t: t.assign(y=(t.y + 20).round()), 0)]:
        assert sum("abruptly" in each for each in quick_fit(model, recorded(change)).warnings) == n


def test_verdicts_may_be_words():
    survey = recorded(lambda t: t.assign(heard=np.resize(["Yes", None, "no"], len(t))), validated="heard")
    assert survey.visits["validated"][:3].fillna(-1).tolist() == [1, -1, 0]


def test_the_remedy_for_uneven_effort_finds_the_truth():
    rng, minutes = np.random.default_rng(1), np.resize([1, 1, 10, 10], 80)
    holds = (np.arange(80) % 2 == 0)[:, None, None] & (rng.random((80, 30, 10)) < 0.05)
    clips = np.where(
        np.arange(10) < minutes[:, None, None], rng.normal(np.where(holds, 1, -3.5), 1.2), -np.inf
    )
    site, visit = np.divmod(np.arange(80 * 30), 30)
    survey = oz.read_survey(
        pd.DataFrame({"site": site, "visit": visit, "y": clips.max(axis=2).ravel(), "effort": minutes[site]})
    )
    fit = quick_fit(oz.Occupancy(observation=obs.Scores("~ 1", *["~ log(effort)"] * 3)), survey, tune=None)
    assert fit.presence()["mean"].mean() == pytest.approx(0.5, abs=0.08) and "full_effort" in fit.predict(
        "detection"
    )


@pytest.mark.slow
def test_no_species_of_a_community_sticks_where_noise_passes_for_signal():
    rng, shape = np.random.default_rng(0), (40, 40, 8)
    z = rng.random((40, 1, 8)) < expit(rng.normal(0, 1, 8))
    holds = z & (rng.random(shape) < expit(rng.normal(-1.8, 0.5, 8)))
    y = np.where(
        holds,
        rng.normal(rng.normal(0.5, 0.6, 8), 1.5, shape),
        rng.normal(rng.normal(-3.5, 0.4, 8), 1.3, shape),
    )
    site, visit, species = np.indices(shape).reshape(3, -1)
    table = pd.DataFrame(
        {
            "site": site,
            "visit": visit,
            "species": np.take(list("abcdefgh"), species),
            "y": y.clip(-2.2).ravel(),
        }
    )
    model = oz.Occupancy(observation=obs.Scores(threshold=-2.2), community=True)
    fit = quick_fit(model, oz.read_survey(table), chains=1, draws=200, tune=300)
    assert fit.summary().loc["detection"].xs("Intercept", level="term")["mean"].max() < 0
    assert fit.presence()["mean"].corr(pd.Series(z.ravel())) > 0.7
    assert fit.summary().loc[("noise_spread", "community", "Intercept.sd"), "mean"] < 0.2

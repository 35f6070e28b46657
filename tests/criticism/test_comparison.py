from dataclasses import replace

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import occzoo as oz
from occzoo.criticism import refits
from occzoo.criticism.kfold import assign_folds
from occzoo.inference.batches import InProcess
from occzoo.inference.sampling import sample
from occzoo.results.fit import posterior_of
from tests.cases import CASES
from tests.conftest import fit_at, quick_fit

MODEL, (SURVEY, _) = CASES["joint 2"].model, CASES["joint 2"].survey(120)
PLAIN = {("occupancy", "", "Intercept"): 0, ("detection", "", "Intercept"): 0}


def reread(change):
    return oz.read_survey(change(SURVEY.to_frame()), SURVEY.sites[["x"]].reset_index())


@pytest.fixture(scope="module")
def fit():
    return quick_fit(MODEL, SURVEY, draws=1000)


def test_loo_and_compare_agree_with_arviz(fit):
    fits = {"joint": fit, "plain": quick_fit(oz.Cooccurrence(), SURVEY, draws=1000)}
    ours, theirs = fit.loo(), az.loo(fit.to_arviz())
    assert_allclose([ours.elpd, ours.se, ours.p], [theirs.elpd, theirs.se, theirs.p])
    assert_allclose(ours.pareto_k, theirs.pareto_k)
    expected = az.compare({name: each.to_arviz() for name, each in fits.items()}, round_to="none")
    numbers = ["rank", "elpd", "elpd_diff", "dse", "weight"]
    assert_allclose(oz.compare(fits)[numbers], expected[numbers], atol=1e-3)


def test_loo_agrees_with_exact_leave_one_out():
    survey, _ = CASES["occupancy"].survey(25, n_visits=4)
    fit = quick_fit(oz.Occupancy("~ x"), survey, draws=2000)
    exact = fit.kfold(k=24, executor=InProcess())
    assert_allclose(fit.loo().elpd_i, exact.elpd_i, atol=0.06)
    assert fit.loo().elpd == pytest.approx(exact.elpd, abs=0.15)


def test_compare_mends_high_pareto_k_or_says_that_it_cannot():
    y = np.random.default_rng(0).random((20, 60)) < np.r_[0.95, [0.1] * 19][:, None]
    survey = oz.design(20, visits=60).with_y(y.reshape(-1, 1))
    fits = {name: quick_fit(oz.Occupancy(detection=name), survey, draws=1000) for name in ("~ 1", "~ visit")}
    with pytest.warns(oz.OcczooWarning, match="ranking is unreliable"):
        unmended = oz.compare(fits, refit=0)
    mended, exact = oz.compare(fits), fits["~ 1"].loo(refit=1)
    assert unmended["diag_elpd"].ne("").all() and mended["diag_elpd"].eq("").all()
    assert unmended["unreliable"].all() and not mended["unreliable"].any()
    assert exact.refitted == ("1",) and mended.loc["~ 1", "elpd"] == exact.elpd < unmended.loc["~ 1", "elpd"]


@pytest.mark.filterwarnings("error::occzoo.OcczooWarning")
def test_doubtful_sites_that_cannot_change_the_order_leave_the_ranking_reliable(fit):
    best = fit.loo()
    high = best.pareto_k["site"].isin(["s7", "s8", "s9"])
    doubted = replace(best, pareto_k=best.pareto_k.where(~high, 0.9), warning=True)

    def behind(gap):
        return replace(best, elpd=best.elpd - gap, elpd_i=best.elpd_i - gap / best.elpd_i.size)

    table = oz.compare({"best": doubted, "other": behind(5)})
    assert table.loc["best", "diag_elpd"].startswith("3 ") and not table["unreliable"].any()
    assert table["weight_kind"].eq("stacking, not AIC").all()
    figure = oz.plot_comparison(table)
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == ["best", "other"]
    assert "not an AIC weight" in " ".join(figure.get_supxlabel().split())
    plt.close(figure)
    with pytest.warns(oz.OcczooWarning, match="ranking is unreliable.*'best'"):
        close = oz.compare({"best": doubted, "other": behind(float(best.p_loo_i.loc["s7"]))})
    assert close["unreliable"].to_dict() == {"best": True, "other": False}


@pytest.mark.filterwarnings("error::occzoo.OcczooWarning")
def test_one_doubtful_site_among_hundreds_does_not_discredit_a_near_tie():
    design, model = oz.design(700, visits=3), oz.Occupancy()
    survey = model.simulate(design, pd.Series(0.0, model.coefficients(design)), seed=1)
    sound = quick_fit(model, survey, draws=200).loo()

    def doubted(effective):
        first = np.arange(700) == 0
        pareto_k, p_loo_i = sound.pareto_k.where(~first, 0.9), sound.p_loo_i.where(~first, effective)
        return replace(sound, pareto_k=pareto_k, p_loo_i=p_loo_i, warning=True)

    assert not oz.compare({"one": doubted(0.8), "other": sound})["unreliable"].any()
    with pytest.warns(oz.OcczooWarning, match="ranking is unreliable"):
        oz.compare({"one": doubted(6.0), "other": sound})


def test_a_held_out_response_does_not_leak(monkeypatch):
    seen = []
    monkeypatch.setattr(
        refits, "sample", lambda bound, settings: seen.append(sample(bound, settings)) or seen[-1]
    )
    survey, _ = CASES["occupancy"].survey(20)
    flipped = survey.with_y(
        np.where((survey.visits["site"] == "s5").to_numpy()[:, None], 1 - survey.y, survey.y)
    )
    scores = [
        quick_fit(oz.Occupancy("~ s(x, k=4) + (1|site)"), each).kfold(2, executor=InProcess())
        for each in (survey, flipped)
    ]
    same = [np.array_equal(seen[fold].values, seen[2 + fold].values) for fold in (0, 1)]
    assert same == [fold == scores[0].folds["s5"] for fold in (0, 1)]


def test_folds_follow_groups_and_blocks_whatever_the_order():
    sites = pd.DataFrame(
        {
            "site": range(60),
            "east": np.arange(60) // 20 * 100.0,
            "north": np.arange(60.0) % 20,
            "park": list("abcdef") * 10,
        }
    )
    fit, other = (
        fit_at(oz.Occupancy(), oz.design(t, visits=2).with_y(np.ones((120, 1))), PLAIN)
        for t in (sites, sites[::-1])
    )
    by_id = sites.set_index(sites["site"].astype(str))
    assert assign_folds(posterior_of(fit), 3, 0, "park", None).groupby(by_id["park"]).nunique().eq(1).all()
    assert (
        assign_folds(posterior_of(fit), 3, 0, None, ["east", "north"])
        .groupby(by_id["east"])
        .nunique()
        .eq(1)
        .all()
    )
    assert assign_folds(posterior_of(fit), 4, 0, None, None).equals(
        assign_folds(posterior_of(other), 4, 0, None, None)
    )
    with pytest.raises(oz.InputError, match="from 2 to 6"):
        fit.kfold(7, groups="park")


def test_compare_takes_kfold_results(fit):
    fits = {"joint": fit, "plain": quick_fit(oz.Cooccurrence(), SURVEY)}
    scores = {name: each.kfold(3, executor=InProcess()) for name, each in fits.items()}
    assert oz.compare(scores)["elpd"].to_dict() == {name: score.elpd for name, score in scores.items()}


def test_stacked_predictions_mix_by_site_id(fit):
    plain = quick_fit(
        oz.Cooccurrence("~ x", detection="~ x"), reread(lambda table: table.iloc[::-1]), draws=1000
    )
    stacked = oz.predict_stacked(
        {"a": plain, "b": fit}, "detection", weights={"a": 0.25, "b": 0.75}, species="a"
    )
    expected = 0.75 * fit.predict("detection", species="a")["mean"]
    expected += 0.25 * stacked["site"].map(plain.predict("detection", species="a").set_index("site")["mean"])
    assert_allclose(stacked["mean"], expected, atol=0.01)


def test_sites_are_matched_by_id(fit):
    reordered = quick_fit(MODEL, reread(lambda table: table.iloc[::-1]), draws=1000)
    assert oz.compare({"one": fit, "other": reordered})["dse"].max() < 0.3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t[t.site != "s7"], "different sites.*'s7'"),
        (lambda t: t.replace({"species": {"b": "c"}}), "different species"),
        (lambda t: t.assign(y=np.where(t.site == "s9", 1 - t.y, t.y)), "different responses.*'s9'"),
    ],
)
def test_fits_to_other_records_are_refused(fit, change, message):
    with pytest.raises(oz.InputError, match=message):
        oz.compare({"one": fit, "other": quick_fit(MODEL, reread(change))})

"""Out to PyMC, and back."""

import re
from dataclasses import replace
from pathlib import Path

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy.special import expit

import occzoo as oz
from tests.cases import CASES, quick_and_slow
from tests.conftest import quick_fit

pytestmark = pytest.mark.filterwarnings("ignore::occzoo.errors.OcczooWarning")
STATES = [
    "occupancy",
    "joint 2",
    "many species",
    "dynamic",
    "n-mixture, poisson",
    "multiscale",
    "multinomial",
]
SEEDED = {"random_seed": 1, "progressbar": False}
QUICKLY = {"progressbar": False, "compile_kwargs": {"mode": "FAST_COMPILE"}}


def few(idata):
    return idata.isel(draw=slice(4), missing_dims="ignore")


@pytest.mark.parametrize("name", quick_and_slow(CASES))
def test_pymc_takes_a_fit_and_finds_its_log_likelihood(name):
    model, survey = CASES[name].model, CASES[name].survey(10)[0]
    fit = quick_fit(model, survey, draws=4, tune=20, chains=1, max_treedepth=3)
    graph, labels = (
        model.build(survey, most_individuals=400 if model.state_kind == "number" else None),
        model.coefficients(survey),
    )
    found = pm.compute_log_likelihood(fit.idata.copy(), model=graph, **QUICKLY)["log_likelihood"]["y"]
    assert found.dims == ("chain", "draw", "site") and list(found["site"]) == list(survey.sites.index)
    last = pd.Series(fit.idata["posterior"]["coefficients"][0, -1], labels)
    assert_allclose(found[0, -1], model.log_likelihood(survey, last), atol=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("name", STATES)
def test_pymcs_tools_work_on_each_state(name):
    model, survey = CASES[name].model, CASES[name].survey(25)[0]
    with model.build(survey) as graph:
        idata = pm.sample(200, tune=200, chains=2, random_seed=1, progressbar=False)
        prior = pm.sample_prior_predictive(5, random_seed=1)["prior_predictive"]["y"]
        posterior = pm.sample_posterior_predictive(few(idata), **SEEDED)["posterior_predictive"]["y"]
        found = pm.find_MAP(return_inferencedata=False, jitter=False, **QUICKLY)
    for drawn in (prior, posterior):
        assert (drawn.isnull() == idata["observed_data"]["y"].isnull()).all() and (drawn > 0).any()
    point = {each.name: found[each.name] for each in graph.value_vars}
    gradient, first = graph.compile_dlogp(mode="FAST_COMPILE"), graph.free_RVs[0]
    assert np.abs(gradient(point)).max() < 0.05
    # PyMC copies the whole graph for each variable of a Hessian, so this takes one.
    hessian = graph.compile_d2logp([first], negate_output=False, mode="FAST_COMPILE")(point)
    nudged = (
        gradient(point | {first.name: point[first.name] + step})[: len(hessian)] for step in (1e-5, -1e-5)
    )
    assert_allclose(np.subtract(*nudged) / 2e-5, hessian.sum(axis=1), atol=1e-4, rtol=1e-4)
    assert_allclose(graph.compile_dlogp(mode="JAX")(point), gradient(point), atol=1e-8)
    assert_allclose(graph.compile_logp(mode="JAX")(point), graph.compile_logp(mode="FAST_COMPILE")(point))

    leading = next(iter(model.processes))
    emptied = pm.do(graph, {leading: np.full(idata["posterior"][leading].shape[2:], -40.0)})
    y = pm.sample_posterior_predictive(few(idata), emptied, **SEEDED)["posterior_predictive"]["y"]
    assert y.mean() < posterior.mean() * (1 if name in ("dynamic", "royle-link") else 1e-9)

    ours, theirs = (
        quick_fit(model, survey, draws=1000).summary(),
        oz.from_pymc(model, survey, idata).summary(),
    )
    assert (abs(ours["median"] - theirs["median"]) < 0.5 * ours["sd"]).all()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["miller", "groups"])
def test_the_pymc_engine_gives_the_same_posterior(name):
    model = CASES[name].model if name in CASES else oz.Community("~ x + s(x, k=4)", "~ w + (1|site)")
    survey = CASES.get(name, CASES["community"]).survey(80, n_visits=5)[0]
    ours, theirs = (
        quick_fit(model, survey, draws=1500, tune=None, engine=engine).summary()
        for engine in ("auto", "pymc")
    )
    assert (abs(ours["median"] - theirs["median"]) < 0.2 * ours["sd"]).all() and theirs["r_hat"].max() < 1.02


def test_a_fits_idata_has_coefficients_by_name_and_no_predictor():
    model = oz.Occupancy("~ x + (1 + x|site)", "~ w")
    survey = CASES["occupancy"].survey(20)[0]
    fit = quick_fit(model, survey)
    posterior = fit.idata["posterior"]
    assert az.summary(fit.idata, "coefficients", round_to="none").loc[
        "coefficients[occupancy/a/x]", "mean"
    ] == pytest.approx(fit.summary().loc[("occupancy", "a", "x"), "mean"])
    assert all(name.endswith("_raw") for name in set(posterior.data_vars) - {"coefficients"})
    assert [dim for dim in posterior.coords if posterior[dim].dtype.kind != "i"] == ["coefficient"]
    with pytest.raises(KeyError):
        posterior["occupancy"]
    again = pm.compute_deterministics(
        few(fit.idata)["posterior"].to_dataset(), model=model.build(survey), **QUICKLY
    )
    assert_allclose(again["coefficients"], posterior["coefficients"][:, :4], atol=1e-10)
    known = fit.predict("occupancy", scale="link", draws=True)[:, :4]
    assert_allclose(again["occupancy"], known, atol=1e-10)
    assert oz.from_pymc(model, survey, fit.idata).summary().equals(fit.summary())


def test_a_fit_with_other_priors_than_todays_graph_offers_pymc_no_free_variables(tmp_path):
    old = oz.load(Path(__file__).parent / "results/saved/format1_terms.nc")
    assert list(oz.load(old.save(tmp_path / "old.nc")).idata["posterior"].data_vars) == ["coefficients"]
    new = quick_fit(oz.Occupancy("~ s(x, k=4)"), CASES["occupancy"].survey(20)[0])
    assert oz.load(new.save(tmp_path / "new.nc")).idata["posterior"].equals(new.idata["posterior"])


def test_a_fits_own_graph_scores_other_sites():
    model, survey = oz.Occupancy("~ scale(x) + s(x, k=4)", "~ factor(w)"), CASES["occupancy"].survey(30)[0]
    fit, some = quick_fit(model, survey), survey.select(sites=(survey.sites["x"] > 0.3).drop("s2"))
    found = pm.compute_log_likelihood(
        few(fit.idata), model=fit.build(some), extend_inferencedata=False, **QUICKLY
    )["y"]
    assert_allclose(found, few(fit.to_arviz())["log_likelihood"]["y"].sel(site=found["site"]), atol=1e-9)
    with pytest.raises(oz.InputError, match=r"level 's30'"):
        quick_fit(oz.Occupancy("~ (1|site)"), survey).build(CASES["occupancy"].survey(31)[0])


def test_setting_the_coefficients_sets_the_records():
    graph = oz.Occupancy("~ x").build(CASES["occupancy"].survey()[0])
    # So far out that even the shortest visit is sure.
    records = (pm.do(graph, {"coefficients": [b, 0, b]})["y"] for b in (-300.0, 300.0))
    drawn = [pm.draw(each, random_seed=1, mode="FAST_COMPILE") for each in records]
    assert list(map(np.nanmean, drawn)) == [0, 1]


def test_a_series_of_terms_is_joined_on_its_sites():
    survey = CASES["occupancy"].survey()[0]
    graph = oz.Occupancy().build(survey, {"occupancy": survey.sites["x"].sort_values()})
    assert_allclose(pm.draw(graph["occupancy_added"], mode="FAST_COMPILE"), survey.sites["x"])


def from_the_prior(graph, draws=30):
    """Any draws of the graph serve to test the way back."""
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        tree = pm.sample_prior_predictive(draws, graph, random_seed=1)
    return xr.DataTree.from_dict(
        {
            "posterior": tree["prior"].to_dataset(),
            **{n: tree[n].to_dataset() for n in tree.children if "data" in n},
        }
    )


@pytest.mark.parametrize(
    ("name", "key", "dims"),
    [
        ("occupancy", "occupancy", "site"),
        ("occupancy", "detection", "visit"),
        ("joint 2", "detection/b", "site"),
        ("joint 2", "interaction/b:a", "site"),
        ("community", "occupancy", "site"),
        ("many species", "interaction", "site"),
        ("dynamic, steady", "extinction", ("site", "season")),
        ("multiscale", "availability", ("site", "unit")),
        ("n-mixture, poisson", "abundance", ()),
    ],
)
def test_terms_reach_the_likelihood_and_come_back(name, key, dims, tmp_path):
    model, survey = CASES[name].model, CASES[name].survey(10)[0]
    coords = {
        "site": survey.sites.index,
        "season": survey.seasons,
        "unit": survey.units,
        "visit": range(len(survey.y)),
    }
    with pm.Model(coords={name: labels for name, labels in coords.items() if len(labels)}) as graph:
        terms = {key: pm.Normal("mine", 0, 0.5, dims=dims or None)}
        model.build(survey, terms, most_individuals=3000 if "mixture" in name else None)
    idata = from_the_prior(graph, 8)
    fit = oz.load(oz.from_pymc(model, survey, idata).save(tmp_path / "fit.nc"))
    ours = fit.to_arviz()["log_likelihood"]["y"]
    for each in (idata, fit.idata):
        theirs = pm.compute_log_likelihood(each.copy(), model=graph, **QUICKLY)["log_likelihood"]["y"]
        assert_allclose(theirs.sel(site=ours["site"]), ours, atol=1e-8)
    assert list(fit.summary().index) == list(quick_fit(model, survey, draws=4, tune=10).summary().index)
    with pytest.raises(oz.InputError, match=re.escape(f"terms[{key.replace('b:a', 'a:b')!r}]")):
        fit.predict(key.partition("/")[0], {"site": "s1", "x": 0.0, "u": 0.0, "w": 0.0})


@pytest.fixture(scope="module")
def extended():
    model, survey = CASES["occupancy"].model, CASES["occupancy"].survey(30)[0]
    with pm.Model(coords={"site": survey.sites.index}) as graph:
        model.build(survey, terms={"occupancy": pm.Normal("slope") * pm.Normal("cover", dims="site")})
    return model, survey, from_the_prior(graph, 100)


def test_a_fit_with_terms_has_every_result(extended, tmp_path):
    model, survey, idata = extended
    fit = oz.from_pymc(*extended)
    assert_allclose(
        fit.predict("occupancy")["mean"], expit(idata["posterior"]["occupancy"]).mean(["chain", "draw"])
    )
    figure = fit.plot_effect("x")
    assert "Averaged over the 29 sites" in " ".join(text.get_text() for text in figure.texts)
    plt.close(figure)
    assert "from PyMC" in fit.report(tmp_path / "report.html").read_text()
    assert len(oz.compare({"extended": fit, "plain": quick_fit(model, survey)})) == 2
    with pytest.raises(oz.InputError, match="cannot sample again"):
        fit.kfold(2)


def without(idata, *names):
    return idata.map_over_datasets(lambda group: group.drop_vars(names, errors="ignore"))


def test_draws_that_are_not_this_models_are_refused(extended):
    model, survey, idata = extended
    other = CASES["occupancy"].survey(30, seed=1)[0]
    for arguments, message in [
        ((model, survey, without(idata, "coefficients")), "lacks the variable 'coefficients'"),
        ((model, survey, without(idata, "occupancy_added")), "lacks a variable"),
        ((model, survey, without(idata, "occupancy_added", "n_added_terms")), "occupancy predictor"),
        ((oz.Occupancy(), survey, idata), "other coefficients"),
        ((replace(model, priors=oz.Prior("Normal", sigma=0.01)), survey, idata), "other priors"),
        ((model, other, idata), "other records"),
        ((model, survey, idata["posterior"]), "a posterior group"),
    ]:
        with pytest.raises(oz.InputError, match=message):
            oz.from_pymc(*arguments)


def test_a_sum_over_abundance_that_was_cut_too_short_is_refused():
    model, survey = CASES["n-mixture, poisson"].model, CASES["n-mixture, poisson"].survey(10)[0]
    with pm.Model() as graph:
        model.build(survey, terms={"abundance": 6.0})
    with pytest.raises(oz.InputError, match="most_individuals="):
        oz.from_pymc(model, survey, from_the_prior(graph))


@pytest.mark.parametrize(
    ("coords", "terms", "message"),
    [
        ({}, {"ocupancy": 1.0}, "Did you mean 'occupancy'"),
        ({}, {"occupancy": np.full(12, np.nan)}, "missing values"),
        ({}, {"occupancy/z": 1.0}, "has the key"),
        ({}, {"occupancy": np.ones(5)}, r"shape \(5,\).*by site, \(12,\)"),
        ({"site": [f"s{n}" for n in range(12)][::-1]}, {}, "another order"),
    ],
)
def test_terms_and_sites_that_do_not_fit_are_named(coords, terms, message):
    with pm.Model(coords=coords), pytest.raises(oz.InputError, match=message):
        CASES["joint 2"].model.build(CASES["joint 2"].survey()[0], terms)


def test_a_predictor_is_missing_where_a_covariate_is():
    whole = CASES["dynamic"].survey(gaps=0)[0].select(sites=["s0", "s4", "s5", "s6", "s7"])
    survey = oz.read_survey(whole.to_frame(), whole.sites[["x"]])
    graph = CASES["dynamic"].model.build(survey)
    assert graph.named_vars_to_dims["occupancy"] == ("site",)
    lacking = survey.covariates("season", ["u"], needed=np.zeros(4 * len(survey.sites), bool))["u"].isna()
    assert (
        lacking.any()
        and (np.isnan(pm.draw(graph["colonization"], mode="FAST_COMPILE")).ravel() == lacking).all()
    )


@pytest.mark.notebook
def test_the_manuals_examples_run():
    names, page = {}, (Path(__file__).parents[1] / "docs/pymc.md").read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)), names)
    assert "slope" in names["fit"].idata["posterior"] and np.isfinite(names["fit"].loo().elpd)

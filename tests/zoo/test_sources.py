"""Several sources in one model. The battery has their likelihoods."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import occzoo as oz
from occzoo import observations as obs
from occzoo.inference.batches import InProcess
from tests.conftest import fit_at, quick_fit

pytestmark = pytest.mark.filterwarnings("ignore::occzoo.errors.OcczooWarning")
BOTH = {"points": obs.Detections(), "cameras": obs.Counts()}


def source(z, sites, draw, seed, **columns):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"site": np.repeat(sites, 4), "visit": [1, 2, 3, 4] * len(sites), **columns})
    places = pd.DataFrame({"site": sites, "x": np.sin(sites), "park": [f"p{n % 6}" for n in sites]})
    return oz.read_survey(table.assign(y=z[table["site"]] * draw(rng, len(table))), places)


def two_sources(z, other_z, shared=True, n=120):
    day = np.resize([1.0, 2, 3, 4], 4 * n)
    return {
        "points": source(z, np.arange(n), lambda rng, k: rng.random(k) < 0.5, 1, day=day, effort=10),
        "cameras": source(
            other_z,
            np.arange(n) + (n // 2 if shared else n),
            lambda rng, k: rng.poisson(1, k),
            2,
            day=100 * day,
            effort=7,
        ),
    }


def states(psi, seed=0):
    return 1 * (np.random.default_rng(seed).random(240) < psi)


@pytest.fixture(scope="module")
def parts():
    return two_sources(states(0.5), states(0.5))


@pytest.fixture(scope="module")
def both(parts):
    return oz.combine(parts, by="source")


def test_two_real_sources_match_spoccupancy(shared):
    def ovenbirds(name, **roles):
        survey = oz.read_survey(
            shared / "data" / name / "surveys.csv", shared / "data" / name / "sites.csv", **roles
        )
        sites, visits = (survey := survey.select(species="OVEN")).sites.reset_index(), survey.visits
        return survey.with_covariates(
            sites=sites[["site"]].assign(e=(sites["Elevation"] - 550) / 150),
            visits=visits[["site", "visit"]].assign(
                d=(visits["day"] - 165) / 10, t=(visits["tod"] - 450) / 100
            ),
        )

    survey = oz.combine(
        {"hbef": ovenbirds("hbef2015"), "neon": ovenbirds("neon2015", species=["OVEN"])}, by="source"
    )
    observation = {"hbef": obs.Detections("~ d + t"), "neon": obs.Detections("~ d")}
    model = oz.Occupancy("~ e + I(e^2)", observation=observation, priors=oz.Prior("Normal", sigma=2.72**0.5))
    ours = model.fit(survey, seed=1, progressbar=False).summary().droplevel("species")
    theirs = pd.read_csv(shared / "reference/posteriors/two_sources_oven.csv", index_col=["process", "term"])
    assert ours.index.equals(theirs.index) and (abs(ours["mean"] - theirs["mean"]) < 0.1 * theirs["sd"]).all()
    assert_allclose(ours["sd"], theirs["sd"], rtol=0.1)


def test_a_source_comes_back_as_it_went_in(parts, both, tmp_path):
    assert (
        both.sources == ("points", "cameras")
        and len(both.sites) == 180
        and "Shared by points and cameras: 60 sites" in repr(both)
    )
    for name, part in parts.items():
        assert both.select(source=name) == part
        assert both.naive_occupancy()[name].item() == part.naive_occupancy().item()
    both.to_csv(tmp_path)
    assert oz.read_survey(tmp_path) == both
    for figure in (both.plot_histories(), both.plot_sites("x", "x")):
        assert [ax.get_title() for ax in figure.axes] == ["points", "cameras"]
        plt.close(figure)


@pytest.mark.parametrize(
    ("observation", "message"),
    [
        (None, "source 'points' has no observation"),
        ({"points": obs.Detections()}, "source 'cameras' has no observation"),
        (BOTH | {"camras": obs.Counts()}, "key 'camras', which is no source.*Did you mean 'cameras'"),
        (
            BOTH | {"cameras": obs.Detections()},
            r"of 'cameras', takes detections.*site '\d+', source 'cameras', visit",
        ),
        (BOTH | {"cameras": obs.Times()}, "of 'cameras', needs the column 'limit'"),
        (BOTH | {"cameras": obs.Counts("~ wind")}, "cameras.rate formula.*'wind'"),
    ],
)
def test_a_source_and_its_observation_must_match(both, observation, message):
    with pytest.raises(oz.InputError, match=message):
        oz.Occupancy(observation=observation).fit(both)


def test_observations_by_source_need_sources(parts):
    with pytest.raises(oz.InputError, match=r"survey has none.*combine"):
        oz.Occupancy(observation=BOTH).fit(parts["points"])
    with pytest.raises(oz.InputError, match=r"Classes.*further sources"):
        oz.MultiState(observation=BOTH)


def test_site_covariates_that_disagree_are_named(parts):
    records, sites = parts["cameras"].to_frame()[["site", "visit", "y"]], parts["cameras"].sites.reset_index()
    with pytest.raises(oz.InputError, match=r"(?=.*'x')(?=.*site '60')(?=.*'points')(?=.*'cameras')"):
        oz.combine(parts | {"cameras": oz.read_survey(records, sites.assign(x=5.0))}, by="source")
    # Among the detections it may be a visit's covariate, until the state's formula asks for it.
    both = oz.combine(parts | {"cameras": oz.read_survey(records.assign(x=5.0))}, by="source")
    with pytest.raises(oz.InputError, match=r"(?=.*'x')(?=.*site '60')"):
        oz.Occupancy("~ x", observation=BOTH).fit(both)


def test_each_source_is_predicted_at_its_own_visits_effort_and_range(both):
    model = oz.Occupancy(observation={"points": obs.Detections("~ day"), "cameras": obs.Counts("~ day")})
    fit = fit_at(model, both, pd.Series([0, -1, 0.5, 1, -0.01], model.coefficients(both)))
    points, cameras = fit.predict("detection", source="points"), fit.predict("rate")
    assert_allclose(points["mean"], expit(-1 + 0.5 * points["visit"]))
    assert_allclose(cameras["mean"], np.exp(1 - cameras["visit"]))
    assert (len(points), *set(points["full_effort"]), *set(cameras["full_effort"])) == (480, 10, 7)
    figure = fit.plot_effect("day", "rate", source="cameras")
    assert figure.axes[0].get_lines()[0].get_xdata()[[0, -1]].tolist() == [100, 400]
    plt.close(figure)
    for quantity, name, message in [
        ("occupancy", "points", "Leave out source="),
        ("rate", "x", "no source 'x'"),
    ]:
        with pytest.raises(oz.InputError, match=message):
            fit.predict(quantity, source=name)


@pytest.mark.parametrize(
    ("parts", "flagged"),
    [
        (two_sources(states(0.5), states(0.5)), []),
        (two_sources(states(0.5), states(0.5, seed=5)), ["Sites found by both sources"]),
        (two_sources(states(0.8), states(0.3), shared=False), ["Occupancy by each source"]),
        (two_sources(states(0.5), states(0.85)), ["Sites found by both sources", "Occupancy by each source"]),
    ],
)
def test_a_check_says_when_the_sources_disagree(parts, flagged):
    checks = quick_fit(oz.Occupancy(observation=BOTH), oz.combine(parts, by="source")).check(replicates=2000)
    found = checks.flagged[checks.flagged["suggests"].str.contains("sources disagree")]
    assert list(found["check"]) == [f"{name} (points and cameras)" for name in flagged]


@pytest.mark.parametrize("folds", [{}, {"groups": "park"}])
def test_one_sources_kfold_score_compares_with_its_fit_alone(parts, both, folds):
    options = {"k": 3, "executor": InProcess(), "progressbar": False, **folds}
    together = quick_fit(oz.Occupancy(observation=BOTH), both).kfold(source="points", **options)
    alone = quick_fit(oz.Occupancy(), parts["points"]).kfold(**options)
    assert together.folds.equals(alone.folds) and len(oz.compare({"both": together, "alone": alone})) == 2
    # The cameras at a held-out site must not tell its state, which would be worth about log 2 a site.
    assert together.elpd == pytest.approx(alone.elpd, abs=5)


def test_a_spec_has_a_table_for_each_source(parts, both, tmp_path):
    for name, part in parts.items():
        part.to_csv(tmp_path / name)
    (tmp_path / "spec.toml").write_text(
        "[data.sources.points]\ndetections = 'points'\n[data.sources.cameras]\ndetections = 'cameras'\n"
        "[model]\nkind = 'occupancy'\nobservation.points.kind = 'detections'\nobservation.cameras.kind = 'counts'"
    )
    spec = oz.read_spec(tmp_path / "spec.toml")
    assert spec.survey == both and spec.model == oz.Occupancy(observation=BOTH)


def long(sites, seasons=None, **columns):
    rows = pd.MultiIndex.from_product(
        [sites, seasons or [1], [1, 2]], names=["site", "season", "visit"]
    ).to_frame(index=False)
    rows = rows if seasons else rows.drop(columns="season")
    return rows.assign(
        y=np.resize([1, 0, 0], len(rows)),
        **{name: np.resize(each, len(rows)) for name, each in columns.items()},
    )


@pytest.mark.parametrize("order", [[2010, 2015, 2020], [11, 12, 1], [1980, 2020, 2021]])
@pytest.mark.parametrize("by", ["source", "site"])
def test_a_stated_order_of_numbered_seasons_is_kept(order, by):
    one, other = (
        oz.read_survey(long(["a"], order), season_order=order),
        oz.read_survey(long(["b"], order[1:2])),
    )
    both = oz.combine({"one": other, "other": one}, by)
    assert both.seasons == one.seasons and both.seasons_ordered


def test_seasons_that_one_source_steps_over_are_refused():
    stated = oz.read_survey(long(["a"], [2010, 2015]), season_order=[2010, 2015])
    with pytest.raises(oz.InputError, match="one season_order="):
        oz.combine({"stated": stated, "yearly": oz.read_survey(long(["a"], [2010, 2015]))}, "source")


@pytest.mark.parametrize(
    ("formula", "own", "others"),
    [
        ("~ scale(v) + log(v)", [1.0, 2, 7], [-100.0, 300]),
        ("~ poly(v, 2)", [1.0, 2, 7], ["Mon", "Sat"]),
        ("~ v + (1|site)", pd.Categorical(["z", "m"], ["z", "m"]), pd.Categorical(["a", "m", "z"])),
        ("~ (1|v) + factor(visit)", ["p", "q", "r"], ["a", "p"]),
        ("~ v", [True, False, False], [0.5, 3]),
    ],
)
def test_a_sources_formula_learns_from_its_own_visits_alone(formula, own, others):
    def survey(sites, values):
        table = long(list(sites))
        return oz.read_survey(
            table.assign(v=pd.Series(values).take(np.arange(len(table)) % len(values)).array)
        )

    alone, model = survey("cde", own), oz.Occupancy(detection=formula)
    both = oz.combine({"other": survey("abc", others), "own": alone}, "source")
    together = oz.Occupancy(observation={"other": obs.Detections(), "own": obs.Detections(formula)})
    values = pd.Series(0.1, model.coefficients(alone)).cumsum()
    named = {
        **values.rename({"detection": "own.detection"}, level=0),
        ("other.detection", "", "Intercept"): 0,
    }
    assert set(named) == set(together.coefficients(both)) and both.select(source="own") == alone
    assert_allclose(
        together.log_likelihood(both, named)[["d", "e"]], model.log_likelihood(alone, values)[["d", "e"]]
    )
    fit = fit_at(together, both, named)
    assert_allclose(
        fit.predict("detection", source="own")["mean"],
        fit_at(model, alone, values).predict("detection")["mean"],
    )


def test_one_source_has_only_the_seasons_and_species_that_it_covers():
    early = oz.read_survey(pd.concat([long(["a"], [2016, 2017], species=name) for name in ("fox", "owl")]))
    late = oz.read_survey(long(["b"], [2020, 2021], species="fox"))
    both = oz.combine({"early": early, "late": late, "again": late}, "source")
    assert both.select(source="late") == late and both.select(source=["late", "again"]).sources == (
        "late",
        "again",
    )


def test_a_site_table_fills_in_what_only_one_source_had():
    sites = pd.DataFrame({"site": list("abc"), "x": [1.0, 2, 4]})
    both = oz.combine(
        {"points": oz.read_survey(long(list("ab")), sites[:2]), "cameras": oz.read_survey(long(list("bc")))},
        "source",
    )
    with pytest.raises(oz.InputError, match=r"missing at site 'c'.*with_covariates"):
        oz.Occupancy("~ x", observation=BOTH).fit(both)
    assert both.with_covariates(sites=sites).sites["x"].tolist() == [1, 2, 4]
    with pytest.raises(oz.InputError, match="already has 'x'"):
        both.with_covariates(sites=sites.assign(x=[1.0, 3, 4]))


def test_a_map_takes_a_source(both):
    model = oz.Occupancy(observation={"points": obs.Detections("~ x"), "cameras": obs.Detections("~ x")})
    both = both.with_y(np.minimum(both.y, 1))
    fit = fit_at(model, both, pd.Series(0.5, model.coefficients(both)))
    figure = fit.plot_map("detection", pd.DataFrame({"x": [0, 0.5], "y": [0, 1]}), source="cameras")
    assert any("(cameras)" in ax.get_ylabel() for ax in figure.axes)
    plt.close(figure)

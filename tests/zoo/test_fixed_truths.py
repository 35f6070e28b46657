"""Ordinary data on which a careless default gives a wrong number."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import occzoo as oz
from tests.conftest import fit_at, quick_fit
from tests.plain import changing_states, detections, survey_of


def seasonal(first=0.7, colonization=0.1, extinction=0.25):
    rng = np.random.default_rng(5)
    present = changing_states(rng, 120, 5, first, colonization, extinction)
    return present, survey_of(detections(rng, present, 0.5, 4), {"x": rng.normal(size=120)}, 2011)


@pytest.mark.parametrize("rates", [(0.7, 0.1, 0.25), (0.1, 0.3, 0.1)], ids=["falling", "rising"])
def test_the_autologistic_follows_a_population_from_any_start(rates):
    present, survey = seasonal(*rates)
    fit = quick_fit(oz.Autologistic(), survey, draws=300)
    assert_allclose(fit.trajectory()["mean"], present.mean(axis=0), atol=0.07)
    assert fit.trend()["mean"].item() == pytest.approx(np.polyfit(range(5), present.mean(0), 1)[0], abs=0.02)


@pytest.mark.parametrize(
    "model",
    [
        oz.Occupancy("~ x + (1|season)"),
        oz.Occupancy(detection="~ (1|site)"),
        oz.RoyleNichols(),
        oz.FalsePositive(),
    ],
    ids=["season effects", "in detection", "abundance", "false positives"],
)
def test_a_sites_seasons_are_not_counted_as_sites(model):
    with pytest.raises(oz.InputError, match=r"\(1\|site\).*dynamic.*select.*independent_seasons=True"):
        model.fit(seasonal()[1])


def test_each_remedy_for_repeated_sites_works():
    survey = seasonal()[1]
    linked, stacked, single = (
        quick_fit(model, data, draws=300).summary().loc[("occupancy", "", "x"), "sd"]
        for model, data in [
            (oz.Occupancy("~ x + (1|site)"), survey),
            (oz.Occupancy("~ x", independent_seasons=True), survey),
            (oz.Occupancy("~ x"), survey.select(seasons=survey.seasons[:1])),
        ]
    )
    assert stacked < 0.7 * min(linked, single)
    with pytest.raises(oz.InputError, match="Leave out independent_seasons"):
        oz.Dynamic(independent_seasons=True)


def test_a_curve_is_averaged_over_the_sites_own_effects():
    present, survey = seasonal(0.9, 0.02, 0.1)
    figure = quick_fit(oz.Occupancy("~ season + (1|site)"), survey).plot_effect("season", "occupancy")
    (points,) = (line for line in figure.axes[0].get_lines() if line.get_gid() == "curve")
    assert_allclose(points.get_ydata(), present.mean(axis=0), atol=0.05)


def test_sites_that_each_have_one_season_need_no_remedy():
    y = detections(np.random.default_rng(0), np.full((40, 2), 0.5), 0.5)
    y[:20, 0] = y[20:, 1] = np.nan
    assert len(quick_fit(oz.Occupancy("~ season"), survey_of(y)).summary()) == 3


def test_a_season_is_a_factor_alone_and_a_number_in_a_function():
    survey = seasonal()[1]

    def terms(formula):
        return list(oz.Occupancy(formula).coefficients(survey).get_level_values("term")[1:-1])

    assert terms("~ season") == [f"season[{year}]" for year in range(2012, 2016)]
    assert terms("~ I(season) + I(season^2)") == ["I(season)", "I(season^2)"]
    with pytest.raises(oz.InputError, match=r"fitted twice.*I\(season\) \+ \(1\|season\)"):
        terms("~ season + (1|season)")
    fit = quick_fit(oz.Occupancy("~ s(season, k=4) + (1|site)"), survey)
    ends = fit.predict("occupancy", {"season": [2011, 2015]}, groups="drop")["mean"]
    assert ends.iloc[0] > ends.iloc[1] + 0.2
    for figure in (fit.plot_smooth(), fit.plot_effect("season", "occupancy")):
        assert figure.axes


@pytest.mark.parametrize("origin", [0, 600])
def test_a_varying_slope_is_found_whatever_its_covariates_origin(origin):
    rng = np.random.default_rng(1)
    east, height = rng.random(400), rng.normal(0, 150, 400)
    y = detections(rng, expit(0.02 * (east - 0.5) * height), 0.6, 4)
    fit = quick_fit(oz.Occupancy("~ s(east, by=h, k=4)"), survey_of(y, {"east": east, "h": height + origin}))
    new = {"east": [0.1, 0.1, 0.9, 0.9], "h": origin + np.array([0, 100, 0, 100])}
    link = fit.predict("occupancy", new, scale="link", draws=True).values.reshape(-1, 4)
    lower, upper = np.quantile(link[:, 1::2] - link[:, ::2], [0.005, 0.995], axis=0)
    assert lower[0] < -0.8 < upper[0] < 0 < lower[1] < 0.8 < upper[1]


@pytest.mark.parametrize(
    ("model", "species", "rows"),
    [
        (oz.Community("~ x + I(x^2)"), 400, {"x.sd": "x", "I(x^2).sd": "I(x^2)"}),
        (oz.Occupancy("~ (x + I(x^2)|site)"), 1, {"(x|site).sd": "(x|site)["}),
    ],
    ids=["community", "group"],
)
def test_a_stated_sd_is_the_spread_of_the_rows_that_it_names(model, species, rows):
    plan = oz.design(pd.DataFrame({"site": range(20), "x": np.linspace(300, 900, 20)}), 1, species=species)
    if species == 1:
        sites = pd.DataFrame({"site": range(1500), "x": np.resize([300.0, 450, 500, 900], 1500)})
        plan = oz.design(sites, 1)
    survey = model.simulate(plan, seed=2)
    table = fit_at(model, survey, survey.truth.coefficients).summary(effects=True).loc["occupancy", "mean"]
    terms, own = table.index.get_level_values("term"), table.index.get_level_values("species") != "community"
    for stated, named in rows.items():
        members = terms.str.startswith(named) if named.endswith("[") else own & (terms == named)
        assert table[terms == stated].item() == pytest.approx(table[members].std(), rel=0.12)


@pytest.mark.parametrize("formula", ["~ 1", "~ (1|visit)"])
@pytest.mark.parametrize("certainty", [None, "~ 1"], ids=["Royle-Link", "Miller"])
def test_true_and_false_detections_never_swap(formula, certainty):
    rng = np.random.default_rng(3)
    present = rng.random((300, 1)) < 0.3
    y = 1.0 * (rng.random((300, 6)) < np.where(present, 0.6, 0.08))
    y += y * present * (rng.random(y.shape) < 0.03) * bool(certainty)
    fit = quick_fit(oz.FalsePositive("~ 1", formula, formula, certainty), survey_of(y), chains=6)
    true, false = (
        fit.predict(name, draws=True).values.reshape(600, -1) for name in ("detection", "false_positive")
    )
    assert (true.mean(axis=1) > false.mean(axis=1) + 0.3).all()


def test_a_negative_binomial_says_that_noisy_detection_would_inflate_it():
    def says(mean, p, *settings):
        rng = np.random.default_rng(0)
        y = rng.binomial(rng.poisson(rng.gamma(3, mean / 3, (30, 1))), p, (30, 3))
        warnings = quick_fit(oz.NMixture("~ 1", *settings), survey_of(y), chains=1).warnings
        return any("Add (1|site:visit)" in message for message in warnings)

    assert says(4, 0.4, "~ 1", "negative_binomial")
    assert not says(4, 0.4, "~ (1|site:visit)", "negative_binomial")
    assert not says(1, 0.85, "~ 1", "negative_binomial")


@pytest.mark.parametrize(("mean", "p", "warns"), [(10, 0.05, True), (2, 0.5, False)])
def test_an_abundance_that_the_counts_cannot_tell_from_detection_says_so(mean, p, warns):
    rng = np.random.default_rng(0)
    fit = quick_fit(oz.NMixture(), survey_of(rng.binomial(rng.poisson(mean, (50, 1)), p, (50, 2))), draws=300)
    assert any("but the product" in message for message in fit.warnings) == warns


def test_an_offset_without_its_log_is_named():
    survey = survey_of(np.eye(4, 3), {"area": [500, 900, 1500, 3000]})
    with pytest.raises(oz.InputError, match=r"offset\(log\(area\)\)"):
        oz.NMixture("~ offset(area)").fit(survey)

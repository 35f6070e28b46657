"""Figures show the numbers that their labels promise."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

import occzoo as oz
from occzoo.inference.draws import Draws
from occzoo.inference.settings import Settings
from occzoo.model.binding import BoundModel
from occzoo.results import profiles
from occzoo.results.fit import posterior_of
from occzoo.results.posterior import Posterior
from tests.cases import CASES
from tests.conftest import fit_at


def simulated(rng):
    return pd.DataFrame(
        {
            "site": range(200),
            "forest": rng.normal(size=200),
            "road": np.r_[np.zeros(100), rng.uniform(1, 9, 100)],
            "east": rng.uniform(0, 50, 200),
            "north": rng.uniform(0, 50, 200),
        }
    )


SITES = simulated(np.random.default_rng(0))


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def fit_from_prior(model, draws=5, **design):
    """Its draws differ widely, and are few enough to check exactly."""
    plan = oz.design(SITES, **{"visits": 2} | design)
    surveys = [model.simulate(plan, seed=seed) for seed in range(draws)]
    values = np.array([[each.truth.coefficients for each in surveys]])
    settings = Settings(seed=0, draws=draws, chains=1)
    return oz.Fit(
        Posterior(
            BoundModel(model, surveys[0]), Draws(values, {"diverging": np.zeros((1, draws), bool)}, settings)
        )
    )


def over_sites(fit, quantity="occupancy", **fixed):
    """Each draw's mean over the sites."""
    new = SITES.drop(columns="site").assign(**fixed)
    return fit.predict(quantity, new, draws=True).mean("site")[0]


def caption(figure):
    return " ".join(figure.get_supxlabel().split())


def curves(ax):
    return {line.get_label(): line.get_data() for line in ax.get_lines() if line.get_gid() == "curve"}


@pytest.mark.parametrize(
    "surface", ["s(east, north)", "te(east, north)", "gp(east, north, k=8)", "s(east, north, by=forest)"]
)
def test_a_curve_and_its_band_are_averaged_over_the_sites_within_each_draw(surface):
    fit = fit_from_prior(oz.Occupancy(f"~ forest + road + {surface}"))
    figure = fit.plot_effect("forest", at={"road": 2.0})
    ((x, y),) = curves(figure.axes[0]).values()
    expected, band = (
        over_sites(fit, forest=x[7], road=2.0),
        figure.axes[0].collections[0].get_paths()[0].vertices,
    )
    assert y[7] == pytest.approx(float(expected.mean()))
    assert_allclose(sorted(band[band[:, 0] == x[7], 1]), np.quantile(expected, [0.025, 0.975]))
    assert "Held at road = 2. Averaged over the 200 sites, for east and north." in caption(figure)


def test_a_surface_is_sliced_where_it_is_on_the_axis_or_fixed():
    fit = fit_from_prior(oz.Occupancy("~ forest + te(east, north)"))
    for figure, column, held in [
        (fit.plot_effect("east", at={"forest": 0}), "east", {"forest": 0, "north": SITES["north"].mean()}),
        (fit.plot_effect("forest", at={"east": 9, "north": 20}), "forest", {"east": 9, "north": 20}),
    ]:
        ((x, y),) = curves(figure.axes[0]).values()
        assert_allclose(y, fit.predict("occupancy", {column: x, **held})["mean"])
        assert "Averaged" not in caption(figure)


def test_where_sites_are_many_a_spread_of_them_gives_the_same_curve(monkeypatch):
    fit = fit_from_prior(oz.Occupancy("~ forest + s(east, north)"))
    ((_, exact),) = curves(fit.plot_effect("forest").axes[0]).values()
    monkeypatch.setattr(profiles, "_CELLS", 1)
    figure = fit.plot_effect("forest")
    assert_allclose(next(iter(curves(figure.axes[0]).values()))[1], exact, atol=0.02)
    assert "50 of the 200 sites" in caption(figure)


def test_community_curves_and_interactions_are_averaged_too():
    fit = fit_from_prior(oz.Community("~ forest + s(east, north, k=8)"), species=["wren", "jay"])
    lines = {
        line.get_label().strip(): line.get_data() for line in fit.plot_community("forest").axes[0].get_lines()
    }
    expected = over_sites(fit, forest=lines["jay"][0][3]).mean("draw")
    assert_allclose([lines[name][1][3] for name in ("jay", "wren")], expected.sel(species=["jay", "wren"]))

    fit = fit_from_prior(oz.Cooccurrence(interaction="~ s(east, north, k=8)"), species=["wren", "jay"])
    assert fit.interactions()["sd"].item() == pytest.approx(float(over_sites(fit, "interaction").std(ddof=1)))
    assert "Averaged over the 200 sites" in caption(fit.plot_interactions())


def test_each_curve_is_in_its_own_species_panel():
    fit = fit_from_prior(oz.Cooccurrence("~ forest"), species=["lynx", "hare"])
    given = {"lynx present": {"lynx": True}, "overall": None, "hare absent": {"hare": False}}
    panels = {ax.get_title(): ax for ax in fit.plot_effect("forest", given=list(given.values())).axes}
    assert {
        name: [text.get_text() for text in ax.get_legend().get_texts()] for name, ax in panels.items()
    } == {
        "hare": ["lynx present", "overall"],
        "lynx": ["overall", "hare absent"],
    }
    for name, ax in panels.items():
        for label, (x, y) in curves(ax).items():
            assert_allclose(y, fit.predict("occupancy", {"forest": x}, name, given[label])["mean"])


def test_species_that_share_an_axes_are_named_line_by_line():
    model = oz.DynamicCooccurrence("~ s(forest, k=4)", detection="~ s(road, k=4)")
    fit = fit_from_prior(model, species=["lynx", "hare"], seasons=3)
    _, (seasons, smooths) = plt.subplots(2)
    fit.plot_trajectory(ax=seasons)
    fit.plot_smooth(process="occupancy", ax=smooths)
    lines = {line.get_label().strip(): line for line in [*seasons.get_lines(), *smooths.get_lines()]}
    assert seasons.get_title() == smooths.get_title() == ""
    assert lines["lynx: Projected"].get_color() != lines["hare: Projected"].get_color()
    for name in ("lynx", "hare"):
        assert_allclose(lines[f"{name}: Projected"].get_ydata(), fit.trajectory(species=name)["mean"])
        x, y = lines[f"Occupancy: {name}, s(forest)"].get_data()
        term = fit.predict("occupancy", {"forest": x}, name, scale="link", terms="s(forest, k=4)")
        assert_allclose(y, term["mean"])
    with pytest.raises(oz.InputError, match="one covariate"):
        fit.plot_smooth(ax=smooths)


def test_a_transition_is_drawn_over_the_values_of_every_season_that_it_leaves():
    case = CASES["dynamic"]
    fit = fit_at(case.model, *case.survey(30))
    ((x, _),) = curves(fit.plot_effect("u", "colonization").axes[0]).values()
    predictor = posterior_of(fit).bound.predictors["colonization", "a"]
    u = posterior_of(fit).bound.layout.frame(predictor)["u"][posterior_of(fit).bound.layout.used(predictor)]
    assert (x.min(), x.max()) == pytest.approx((u.min(), u.max()))


@pytest.mark.parametrize("draw", [lambda fit: fit.plot_effect("road", "detection"), oz.Fit.plot_smooth])
def test_the_rug_counts_sites(draw):
    (ax,) = draw(fit_from_prior(oz.Occupancy(detection="~ s(road, k=4)"))).axes
    (rug,) = (each for each in ax.collections if each.get_gid() == "rug")
    heights = {top[0]: top[1] for _, top in rug.get_segments()}
    assert heights.pop(0.0) > 5 * max(heights.values())
    assert [text.get_text().strip() for text in ax.texts] == ["100 sites"]


def test_each_process_is_drawn_over_its_own_seasons():
    model, survey = (
        oz.Dynamic(colonization="~ season", detection="~ rw(season)"),
        CASES["dynamic"].survey()[0],
    )
    fit = fit_at(model, survey, pd.Series(0.2, model.coefficients(survey)))
    ticks = [
        len(fit.plot_effect("season", name).axes[0].get_xticks()) for name in ("colonization", "detection")
    ]
    assert ticks == [3, 4]


def test_effort_is_not_stated_for_a_process_that_it_does_not_scale():
    fit = fit_at(CASES["scores"].model, *CASES["scores"].survey())
    assert "For a visit with effort" in caption(fit.plot_effect("w", "detection"))
    assert "For a visit with effort" not in caption(fit.plot_effect("x", "noise"))
    assert "full_effort" in fit.predict("detection") and "full_effort" not in fit.predict("noise")


def test_captions_state_the_effort_only_where_it_applies():
    survey, _ = CASES["occupancy"].survey()
    stated = f"For a visit with effort = {survey.full_effort:g}."
    for effort in (True, False):
        model = oz.Occupancy("~ x", "~ x", effort=effort)
        fit = fit_at(model, survey, pd.Series(0.2, model.coefficients(survey)))
        assert (stated in caption(fit.plot_effect("x", "detection"))) == effort
        assert stated not in caption(fit.plot_effect("x"))


def test_a_transformed_slope_is_not_read_as_per_unit_of_the_covariate():
    text = caption(
        fit_from_prior(oz.Occupancy("~ scale(forest) + log2(east)")).plot_coefficients(per_sd=False)
    )
    assert "one standard deviation" in text and "doubling" in text and "poly" not in text


def test_a_map_of_terms_says_so_and_ignores_the_range_of_the_rest():
    fit = fit_from_prior(oz.Occupancy("~ forest + s(east, north)"))
    figure = fit.plot_map("occupancy", SITES.assign(forest=99), scale="link", terms="s(east,north)")
    assert (
        " ".join(figure.axes[2].get_ylabel().split()) == "What s(east, north) adds to occupancy (logit scale)"
    )
    assert "outside" not in caption(figure)


@pytest.mark.parametrize(("n_sites", "n_visits"), [(3000, 8), (30, 2000)])
@pytest.mark.parametrize("dpi", [72, 100])
def test_every_detection_reaches_the_picture(n_sites, n_visits, dpi):
    y = np.zeros((n_sites, n_visits))
    y[np.ix_(*(np.linspace(0, n - 1, k).astype(int) for n, k in [(n_sites, 13), (n_visits, 4)]))] = 1
    figure = oz.design(n_sites, visits=n_visits).with_y(y.reshape(-1, 1)).plot_histories()
    figure.savefig(png := io.BytesIO(), dpi=dpi)
    picture = plt.imread(io.BytesIO(png.getvalue()))
    key = 1
    assert ndimage.label(picture[..., 2] - picture[..., 0] > 0.2)[1] == y.sum() + key


def test_a_search_that_ran_to_its_limit_is_drawn_as_no_detection():
    records = pd.DataFrame({"site": [1, 1, 2, 2], "visit": [1, 2, 1, 2], "y": [3, 9, 9, 9.0], "limit": 9.0})
    survey = oz.read_survey(records, SITES.iloc[1:3], limit="limit")
    assert survey.plot_histories().axes[0].images[0].get_array().tolist() == [[1, 0], [0, 0]]
    assert len(survey.plot_sites().axes[0].collections[2].get_offsets()) == 1

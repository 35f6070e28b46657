"""Distances and removals."""

import json

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import occzoo as oz
from occzoo import observations as obs
from tests.conftest import fit_at, quick_fit

LINE = {"breaks": [0, 10, 25, 45, 70, 100], "transect": "line"}
REFERENCES = {
    "distance_line_halfnormal": oz.NMixture("~ x", observation=obs.Distances("~ u", **LINE)),
    "distance_line_hazard": oz.NMixture("~ x", observation=obs.Distances("~ u", key="hazard", **LINE)),
    "distance_point_halfnormal": oz.NMixture(
        "~ chaparral + elevation", observation=obs.Distances("~ chaparral", breaks=[0, 100, 200, 300])
    ),
    "removal_ovenbird": oz.NMixture("~ understory + basal_area", observation=obs.Removals("~ understory")),
}


@pytest.mark.parametrize("name", REFERENCES)
def test_the_likelihood_is_unmarkeds(shared, name):
    reference, model = (
        json.loads((shared / "reference/crossed" / f"{name}.json").read_text()),
        REFERENCES[name],
    )
    folder = shared / "data" / reference["data"]
    survey = oz.read_survey(folder / "surveys.csv", folder / "sites.csv")
    for point in [*reference["loglik_at"], {"parameters": reference["mle"]["estimate"], **reference["mle"]}]:
        coefficients = pd.Series(point["parameters"], model.coefficients(survey))
        assert model.log_likelihood(survey, coefficients).sum() == pytest.approx(point["loglik"], abs=1e-6)


def counts(n_bins=3, **columns):
    rows = pd.DataFrame({"site": np.repeat(["a", "b"], n_bins), "visit": [*range(1, n_bins + 1)] * 2, "y": 1})
    return rows.assign(**columns)


def binned(breaks=(0, 50, 100, 200), **keywords):
    return oz.NMixture(observation=obs.Distances(breaks=breaks, **keywords))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (counts(4), "makes 3 bins.*site 'a', visit 4"),
        (counts(2), "makes 3 bins.*no site has visit 3"),
        (counts(effort=[1, 1, 1, 1, 2, 1]), "uneven effort at site 'b', visit 2.*effort=False"),
        (counts(y=[1, 1, 1, 1, 0.5, 1]), "Distances takes counts.*site 'b', visit 2"),
    ],
)
def test_counts_that_do_not_match_the_breaks_are_named(table, message):
    with pytest.raises(oz.InputError, match=message):
        binned().fit(oz.read_survey(table))


@pytest.mark.parametrize(
    "breaks", [(), [0, 50], [0, 100, 50], [0, 50, np.inf], [-1, 5, 9], "0, 50, 100", range(200)]
)
def test_breaks_must_rise_to_a_real_distance(breaks):
    with pytest.raises(oz.InputError, match="breaks="):
        binned(breaks)


def test_detection_is_the_share_seen_and_its_figure_shows_the_key():
    model, survey = binned(), oz.read_survey(counts())
    fit = fit_at(model, survey, pd.Series([1.0, np.log(80)], model.coefficients(survey)))
    assert_allclose(fit.predict("detection")["mean"], 2 * (80 / 200) ** 2 * -np.expm1(-((200 / 80) ** 2) / 2))
    figure = fit.plot_detection_function()
    r, chance = figure.axes[0].get_lines()[0].get_data()
    assert_allclose(chance, np.exp(-((r / 80) ** 2) / 2))
    heights = [bar.get_height() for bar in figure.axes[0].patches]
    assert_allclose(heights, 1 / (np.e * np.diff([0, 50**2, 100**2, 200**2]) / 200**2))
    plt.close(figure)
    with pytest.raises(oz.InputError, match="observation Scores"):
        fit.plot_scores()


def test_the_unit_of_distance_changes_only_the_scale():
    survey = oz.read_survey(counts(y=[3, 2, 1, 4, 1, 0]))
    metres, km = (
        binned(np.array([0, 50, 100, 200]) / unit).fit(survey, seed=1, progressbar=False).summary()["mean"]
        for unit in (1, 1000)
    )
    assert_allclose(metres - km, [0, np.log(1000)], atol=0.06)


def test_the_sum_over_abundance_starts_beyond_all_that_were_removed():
    survey = oz.read_survey(counts(y=[90, 80, 70] * 2))
    model = oz.NMixture(observation=obs.Removals())
    fit = fit_at(model, survey, pd.Series([np.log(300), 0], model.coefficients(survey)))
    assert_allclose(fit.abundance()["mean"], 240 + 300 / 8)


def labelled(labels, **keywords):
    table = counts(len(labels), y=[5, 3, 2, 1][: len(labels)] * 2).assign(visit=labels * 2).iloc[::-1]
    return oz.read_survey(table.rename(columns={"visit": keywords.get("visit", "visit")}), **keywords)


@pytest.mark.parametrize(
    "labels",
    [
        ["<50", "50-100", "100-200"],
        ["0-0.05", "0.05-0.1", "0.1-0.2"],
        ["0 to 50 m", "50 to 100 m", "100 to 200 m"],
        ["[0,50]", "(50,1e+02]", "(1e+02,200]"],
        ["0-50", "51-100", "101-200"],
        ["0-49.9", "50-99.9", "100-199.9"],
        ["X0.50", "X50.100", "X100.200"],
        ["bin1", "bin2", "bin3"],
    ],
)
@pytest.mark.parametrize("keywords", [{}, {"visit": "bin"}])
def test_labelled_bins_are_in_the_order_of_distance(labels, keywords):
    survey = labelled(labels, **keywords)
    assert survey.y[:3, 0].tolist() == [5, 3, 2] and len(binned().coefficients(survey)) == 2


@pytest.mark.parametrize(
    ("survey", "message"),
    [
        (labelled(["near", "mid", "far"]), "run 'far', 'mid', 'near'"),
        (labelled(["near", "mid", "far"], visit="bin"), "run 'far', 'mid', 'near'"),
        (labelled(["0-25", "25-50", "50-200"]), "not those of breaks="),
        (labelled(["0-25", "25-50", "50-100"]), "not those of breaks="),
        (labelled(["[0,25]", "(25,50]", "(50,200]"]), "not those of breaks="),
        (labelled(["0-25", "26-50", "51-200"]), "not those of breaks="),
        (labelled(["X0.25", "X25.50", "X50.200"]), "not those of breaks="),
        (labelled(["50-100", "100-200"]), "give any empty bin its zeros"),
        (labelled(["11:30", "12:30", "1:30"]), "true order"),
        (labelled(["0-50", "50-100", "100+"]), "no end"),
        (labelled(["[0,50]", "(50,100]", "(100,Inf]"]), "no end"),
        *(
            (
                oz.read_survey(
                    pd.DataFrame({"site": [1], "0-50": 3, far: 1, "50-100": 2}), y=["0-50", far, "50-100"]
                ),
                "true order",
            )
            for far in ("100-200", "101-200")
        ),
    ],
)
def test_labels_that_do_not_give_the_breaks_are_refused(survey, message):
    with pytest.raises(oz.InputError, match=message):
        binned().fit(survey)


def test_running_totals_are_no_removals():
    totals = pd.DataFrame(
        np.random.default_rng(0).poisson([4, 2, 1], (30, 3)).cumsum(axis=1), columns=["y1", "y2", "y3"]
    )
    with pytest.raises(oz.InputError, match="running totals"):
        oz.NMixture(observation=obs.Removals()).fit(oz.read_survey(totals.assign(site=range(30))))


@pytest.mark.filterwarnings("error")
def test_density_is_no_extrapolation():
    survey = oz.read_survey(counts(area=[10] * 3 + [30] * 3))
    model = oz.NMixture("~ offset(log(area))", observation=binned().observation)
    fit = fit_at(model, survey, pd.Series([-1.0, 4], model.coefficients(survey)))
    assert fit.predict("abundance", {"area": 1})["mean"].item() == pytest.approx(np.exp(-1))


def test_the_report_speaks_of_bins_and_of_the_share_seen(tmp_path):
    model, design = binned(), oz.design(30, visits=3)
    fit = quick_fit(model, model.simulate(design, pd.Series([1.5, 4.5], model.coefficients(design)), seed=1))
    assert "90 distance bins at 30 sites" in fit.methods() and "edges 0, 50, 100 and 200," in fit.methods()
    page = fit.report(tmp_path / "report.html").read_text()
    assert "Probability of seeing" in page.partition("What to distrust")[0] and "repeated counts" not in page

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import occzoo as oz
from tests.cases import CASES
from tests.conftest import fit_at


def fitted(model, case="occupancy", change=lambda table: table, **reading):
    survey, _ = CASES[case].survey()
    if reading or change(table := survey.to_frame()) is not table:
        survey = oz.read_survey(change(survey.to_frame()), survey.sites[["x"]].reset_index(), **reading)
    labels = model.coefficients(survey)
    return fit_at(
        model, survey, pd.Series([0.1 * sum(map(ord, "".join(each))) % 1 for each in labels], labels)
    )


def without_effort(table):
    return table.drop(columns="effort")


def first_season(table):
    return table[table["season"].astype(int) == 1].drop(columns="season")


UNLIKE = {
    "one individual": ("detection", (oz.Occupancy(),), (oz.RoyleNichols(),)),
    "a sub-unit": ("detection", (oz.Occupancy(),), (oz.MultiScale(), "multiscale")),
    "a unit of time": ("rate", (oz.CountDetection(),), (oz.TimeToDetection(), "time, weibull")),
    "first season": ("occupancy", (oz.Occupancy(), "dynamic", first_season), (oz.Dynamic(), "dynamic")),
    "first season,": (
        "interaction",
        (oz.Cooccurrence(), "joint 2"),
        (oz.DynamicCooccurrence(), "dynamic joint 2"),
    ),
    "unequal effort": ("detection", (oz.Occupancy(),), (oz.Occupancy(effort=False),)),
    "unequal effort.": ("detection", (oz.Occupancy(),), (oz.Occupancy(detection="~ effort"),)),
    "an effort of 1": ("detection", (oz.Occupancy(),), (oz.Occupancy(), "occupancy", without_effort)),
    "among": (
        "interaction",
        (oz.Cooccurrence(), "joint 2"),
        (oz.Cooccurrence(interaction={"a:b": "~ 1"}), "joint 3"),
    ),
    "about a site": (
        "dispersion",
        (oz.NMixture(mixture="negative_binomial"),),
        (oz.CountDetection(distribution="negative_binomial"),),
    ),
    "the step into": (
        "colonization",
        (oz.Dynamic(colonization="~ u"), "dynamic"),
        (oz.Autologistic("~ u"), "dynamic"),
    ),
    "for 'b'": (
        "occupancy",
        (oz.Occupancy(),),
        (oz.RoyleNichols(), "occupancy", lambda table: table.assign(species="b")),
    ),
    "the states": ("detection", (oz.Occupancy(),), (oz.MultiState(),)),
}


@pytest.mark.parametrize("difference", UNLIKE)
def test_quantities_that_mean_different_things_are_refused_whatever_the_weights(difference):
    quantity, *models = UNLIKE[difference]
    fits = {name: fitted(*each) for name, each in zip(("one", "other"), models, strict=True)}
    for share in (0, 0.5, 1):
        with pytest.raises(oz.InputError, match=f"cannot be stacked.*{difference}"):
            oz.predict_stacked(fits, quantity, weights={"one": share, "other": 1 - share})


def test_other_full_efforts_bar_detection_but_not_occupancy():
    fits = {str(full): fitted(oz.Occupancy(), full_effort=full) for full in (7, 14)}
    with pytest.raises(oz.InputError, match=r"effort of 7.*effort of 14"):
        oz.predict_stacked(fits, "detection", weights={"7": 1, "14": 1})
    stacked = oz.predict_stacked(fits, "occupancy", weights={"7": 1, "14": 1})
    assert_allclose(stacked["mean"], fits["7"].predict("occupancy")["mean"])


@pytest.mark.parametrize(
    ("quantity", "models"),
    [
        ("occupancy", [(oz.Occupancy("~ x"),), (oz.RoyleNichols(),)]),
        ("occupancy", [(oz.MultiState("~ x"),), (oz.Occupancy(),)]),
        ("detection", [(oz.NMixture(),), (oz.RoyleNichols(detection="~ x"),)]),
        ("detection", [(oz.Occupancy(),), (oz.FalsePositive(),)]),
        ("colonization", [(oz.Dynamic(colonization="~ x"), "dynamic"), (oz.Autologistic(), "dynamic")]),
    ],
)
def test_one_quantity_mixes_across_kinds_of_model(quantity, models):
    fits, new = {name: fitted(*each) for name, each in zip("ab", models, strict=True)}, {"x": [0.0, 0.3]}
    expected = sum(
        share * fits[name].predict(quantity, new)["mean"] for name, share in {"a": 0.25, "b": 0.75}.items()
    )
    assert_allclose(oz.predict_stacked(fits, quantity, new, {"a": 1, "b": 3})["mean"], expected)


def test_species_are_matched_by_name():
    survey, _ = CASES["community"].survey()
    model = oz.Cooccurrence("~ x", interaction=None)
    truth = pd.Series(range(9), model.coefficients(survey)) / 5
    fits = {order: fit_at(model, survey.select(species=list(order)), truth) for order in ("abc", "cab")}
    stacked = oz.predict_stacked(fits, "occupancy", {"x": [0.1]}, {"abc": 1, "cab": 1})
    assert_allclose(stacked["mean"], fits["abc"].predict("occupancy", {"x": [0.1]})["mean"])

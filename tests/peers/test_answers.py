"""Likelihoods against unmarked's and bases against mgcv's, from the answers that answers.R wrote."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import occzoo as oz
from occzoo import observations as obs
from tests.peers.surveys import BREAKS, FOLDER, LIMIT, VISITS
from tests.predictors.test_smooths import require_mgcvs_basis

ANSWERS = Path(__file__).parent / "answers"
PAIRS = {"a:b": "~ x", "a:c": "~ 1", "b:c": "~ 1"}
# Each of R's models: its survey, ours, and where our coefficients are among its own if the orders differ.
MODELS = {
    "occu": ("detections", oz.Occupancy("~ x", "~ w")),
    "occuMulti": ("species", oz.Cooccurrence("~ x", PAIRS, "~ w")),
    "colext": ("seasons", oz.Dynamic("~ x", "~ x", "~ 1", "~ w")),
    "goccu": ("units", oz.MultiScale("~ x", "~ 1", "~ w")),
    "occuFP": ("mistakes", oz.FalsePositive("~ x", "~ w")),
    "occuMS": ("states", oz.MultiState("~ x", "~ w"), [0, 1, 2, 3, 4, 5, 7, 8, 6]),
    "occuRN": ("any_individual", oz.RoyleNichols("~ x", "~ w")),
    "pcount_P": ("individuals", oz.NMixture("~ x", "~ w")),
    "pcount_NB": ("individuals", oz.NMixture("~ x", "~ w", "negative_binomial"), [0, 1, 4, 2, 3]),
    "pcount_ZIP": ("individuals", oz.NMixture("~ x", "~ w", "zero_inflated"), [0, 1, 4, 2, 3]),
    "occuCOP": ("events", oz.CountDetection("~ x", "~ w")),
    "multinomPois": ("removals", oz.NMixture("~ x", observation=obs.Removals("~ w"))),
    "distsamp": ("distances", oz.NMixture("~ x", observation=obs.Distances("~ x", breaks=list(BREAKS)))),
    "occuTTD": ("times", oz.TimeToDetection("~ x", "~ w", "weibull")),
}


def read(name):
    wide = pd.read_csv(FOLDER / f"{name}.csv").rename_axis("site").reset_index()
    long = pd.wide_to_long(wide, ["w", "y"], "site", "column").reset_index()
    block, visit = np.divmod(long.pop("column") - 1, VISITS)
    long = long.assign(visit=visit + 1)
    if name == "species":
        first = long[block == 0].drop(columns="y")
        return oz.read_survey(
            first.merge(long[["site", "visit", "y"]].assign(species=block.map(dict(enumerate("abc")))))
        )
    role = {"seasons": {"season": block + 1}, "units": {"unit": block + 1}, "times": {"limit": LIMIT}}.get(
        name, {}
    )
    return oz.read_survey(long.assign(**role), **{column: column for column in role})


def numbers(texts):
    return np.array([text.split() for text in texts], dtype=float)


@pytest.mark.parametrize("name", MODELS)
def test_the_likelihood_is_unmarkeds(name):
    data, model, *order = MODELS[name]
    survey, answers = read(data), pd.read_csv(ANSWERS / "unmarked.csv").query("model == @name")
    found = [
        model.log_likelihood(survey, pd.Series(values[*order], model.coefficients(survey))).sum()
        for values in numbers(answers["coefficients"])
    ]
    assert len(found) == 3 and found == pytest.approx(answers["log_likelihood"].tolist(), abs=1e-6)


@pytest.mark.parametrize(("term", "rows"), list(pd.read_csv(ANSWERS / "mgcv.csv").groupby("term")))
def test_the_basis_and_its_penalties_are_mgcvs(term, rows):
    basis, *penalties = (numbers(part) for _, part in rows.groupby("part")["values"])
    points = pd.read_csv(FOLDER / "points.csv")
    require_mgcvs_basis(term, points[:40], points[40:], basis, penalties)

import arviz as az
import numpy as np
import pytest
from numpy.testing import assert_allclose

import occzoo as oz
from tests.cases import CASES
from tests.conftest import quick_fit

MODEL, (SURVEY, _) = CASES["joint 2"].model, CASES["joint 2"].survey(120)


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

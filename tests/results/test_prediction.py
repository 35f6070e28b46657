import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import occzoo as oz
from tests import oracle
from tests.cases import CASES
from tests.conftest import fit_at, quick_fit

ROW = {"x": 0.7, "w": -0.4}


@pytest.fixture(scope="module")
def fit():
    return quick_fit(CASES["joint 2"].model, CASES["joint 2"].survey(40)[0])


def test_the_worked_numbers():
    survey = oz.design(pd.DataFrame({"site": [1, 2, 3], "x": [-1, 0, 1]}), visits=2, species=["A", "B"])
    model = oz.Cooccurrence("~ x", "~ x")
    fit = fit_at(model, survey, pd.Series([1, 0.7, -0.5, 1.2, 1.5, -2, 0, 0], model.coefficients(survey)))
    states = fit.predict("state")
    assert list(states["state"][:4]) == ["none", "A", "B", "A:B"] and list(states["site"][3:5]) == ["1", "2"]
    assert_allclose(
        states["mean"], [0.09, 0.13, 0.02, 0.76, 0.09, 0.23, 0.05, 0.63, 0.07, 0.36, 0.13, 0.44], atol=0.005
    )
    assert fit.predict("occupancy", {"x": 0}, species=["A", "B"])["mean"].item() == pytest.approx(0.6307955)
    assert fit.predict("occupancy", {"x": 0})["mean"].prod() == pytest.approx(0.5889609)


@pytest.mark.parametrize(
    "name", ["many species", "two groups", "joint 3", "joint 4", "directional 3, one way", "directional 4"]
)
@pytest.mark.parametrize("given", [{}, {"c": False}, {"a": True, "c": True}])
def test_quantities_equal_enumeration(name, given):
    case = CASES[name]
    survey, coefficients = case.survey()
    fit, logit = fit_at(case.model, survey, coefficients), oracle.predictors(coefficients)
    states = {
        z: p
        for z, p in oracle.community(logit, case.species, ROW).items()
        if all((s in z) == v for s, v in given.items())
    }

    def mean(value, where=lambda z: True):
        return sum(p * value(z) for z, p in states.items() if where(z)) / sum(
            p for z, p in states.items() if where(z)
        )

    def ours(quantity, **options):
        return fit.predict(quantity, ROW, given=given, **options)

    assert ours("occupancy", species="b")["mean"].item() == pytest.approx(mean(lambda z: "b" in z))
    assert ours("richness")["mean"].item() == pytest.approx(mean(len))
    seen = mean(lambda z: case.record(logit, ROW, z, {"b": 1}), lambda z: "b" in z)
    assert ours("detection", species="b")["mean"].item() == pytest.approx(seen)
    true, observed = (ours(quantity).set_index("state")["mean"] for quantity in ("state", "observed_state"))
    for y in oracle.subsets(case.species):
        record = {species: int(species in y) for species in case.species}
        assert true[oracle.key(y) or "none"] == pytest.approx(mean(y.__eq__))
        assert observed[oracle.key(y) or "none"] == pytest.approx(
            mean(lambda z, r=record: case.record(logit, ROW, z, r))
        )


def test_every_draw_obeys_total_probability(fit):
    def draws(species, **given):
        return fit.predict("occupancy", species=species, given=given, draws=True)

    assert draws("a").dims == ("chain", "draw", "site")
    assert_allclose(draws("a"), draws("a", b=True) * draws("b") + draws("a", b=False) * (1 - draws("b")))


def test_presence_is_exactly_one_where_seen(fit):
    seen = fit.survey.to_frame().groupby(["site", "species"])["y"].max().loc[lambda y: y > 0]
    assert (fit.presence().set_index(["site", "species"]).loc[seen.index, "lower"] == 1).all()


def test_the_table_summarises_the_draws(fit):
    table, draws = fit.predict("state", ROW), fit.predict("state", ROW, draws=True).values.reshape(-1, 4)
    assert_allclose(table[["lower", "median", "upper"]].T, np.quantile(draws, [0.025, 0.5, 0.975], axis=0))
    assert_allclose(table[["mean", "sd"]].T, [draws.mean(axis=0), draws.std(axis=0, ddof=1)])


def test_fitted_detection_has_a_row_for_each_ragged_visit(fit):
    rows = fit.survey.visits.merge(fit.survey.sites["x"].reset_index())
    fitted, new = fit.predict("detection"), fit.predict("detection", rows)
    pd.testing.assert_frame_equal(fitted, new[list(fitted)].reset_index(drop=True))
    assert set(new) == {*fitted, *rows}


def test_rows_that_lack_a_covariate_stay_missing_in_place(fit, monkeypatch):
    new = pd.DataFrame({"Site": ["z", "y", "x"], "x": [1, np.nan, 2]}, index=[7, 7, 3])
    monkeypatch.setattr("occzoo.results.prediction._CELLS_AT_ONCE", 1)
    table = fit.predict("occupancy", new, species="a")
    assert list(table["site"]) == ["z", "y", "x"] and list(table["mean"].isna()) == [False, True, False]
    assert table["mean"][3] == pytest.approx(fit.predict("occupancy", {"x": 2}, species="a")["mean"].item())


def test_predictions_line_up_with_a_sorted_table(fit):
    new = pd.DataFrame({"x": [1.0, -1.0, 0.0]})
    expected = fit.predict("occupancy", new, species="a")["mean"].tolist()
    for table in (new.sort_values("x"), new.rename_axis("plot").sort_values("x")):
        predicted = fit.predict("occupancy", table).query("species == 'a'")
        assert table.assign(psi=predicted["mean"]).sort_index()["psi"].tolist() == pytest.approx(expected)


def test_levels_that_look_like_numbers_survive_a_file(tmp_path):
    survey = oz.design(pd.DataFrame({"site": [1, 2], "plot": pd.Categorical(["1.1", "1.10"])}), visits=2)
    fit = fit_at(
        oz.Occupancy("~ plot"), survey, pd.Series([0, 2, 0], oz.Occupancy("~ plot").coefficients(survey))
    )
    (tmp_path / "new.csv").write_text("plot\n1.10\n1.1\n")
    assert list(fit.predict("occupancy", tmp_path / "new.csv", scale="link")["mean"]) == [2, 0]


def test_terms_add_up_on_the_link_scale(fit):
    def link(terms):
        return fit.predict("detection", ROW, species="a", scale="link", terms=terms)["mean"].item()

    assert link(["w"]) == pytest.approx(ROW["w"] * fit.summary().loc[("detection", "a", "w"), "mean"])
    assert link(None) == pytest.approx(link(["Intercept", "x"]) + link("w"))


def test_new_data_may_hold_the_raw_columns_of_a_component(chicago):
    fit = quick_fit(oz.Cooccurrence("~ urban"), chicago)
    assert_allclose(
        fit.predict("state", chicago.sites.drop(columns="urban"))["mean"], fit.predict("state")["mean"]
    )


@pytest.mark.parametrize(
    ("quantity", "options", "message"),
    [
        ("ocupancy", {}, "Did you mean 'occupancy'"),
        ("occupancy", {"species": "c"}, "names 'c'"),
        ("occupancy", {"species": "a", "given": {"a": True}}, "very species"),
        ("occupancy", {"given": {"a": "no"}}, "True or False"),
        ("occupancy", {"newdata": {"w": [1]}}, "lack the column 'x'"),
        ("occupancy", {"newdata": {"x": ["high"]}}, "needs numbers"),
        ("occupancy", {"newdata": {"x": [1, np.inf]}}, "row 2"),
        ("occupancy", {"scale": "link", "terms": ["q"]}, "no term 'q'"),
        ("state", {"scale": "link"}, "no link scale"),
        ("interaction", {"given": {"a": True}}, "does not apply"),
    ],
)
def test_faults_are_named(fit, quantity, options, message):
    with pytest.raises(oz.InputError, match=message):
        fit.predict(quantity, **options)

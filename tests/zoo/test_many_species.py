import itertools
import string
import tracemalloc

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import occzoo as oz
from occzoo.inference.density import log_posterior
from occzoo.model.binding import BoundModel
from occzoo.runtime.kernels import Kernel
from occzoo.states.many_species import ManySpecies
from tests import oracle
from tests.cases import CASES, cooccurrence
from tests.conftest import fit_at, quick_fit
from tests.predictors.test_groups import check_graph


def evaluated(case, survey, coefficients):
    bound = BoundModel(case.model, survey)
    value, gradient = log_posterior(bound, bound.likelihood.coefficients)(
        bound.parameters.to_working(coefficients.to_numpy()[None])
    )
    fit = fit_at(case.model, survey, coefficients)
    conditional = fit.predict("occupancy", species=["a", "d"], given={"b": True, "c": False})["mean"]
    return type(bound.components[0].state), np.concatenate(
        [[value], gradient, fit.presence()["mean"], conditional]
    )


@pytest.mark.parametrize(("interaction", "size"), [("~ 1", 1), ("~ 1", 150), ("~ x", 1)])
def test_the_quick_sums_and_their_fallback_equal_the_table(interaction, size, monkeypatch):
    case = cooccurrence("independent", "abcdefg", interaction=interaction)
    survey, coefficients = case.survey()
    coefficients[coefficients.index.get_level_values("process") == "interaction"] *= size
    monkeypatch.setattr("occzoo.zoo.cooccurrence.MOST_IN_A_TABLE", 4)
    kind, ours = evaluated(case, survey, coefficients)
    monkeypatch.undo()
    monkeypatch.setattr("occzoo.zoo.cooccurrence._FEW", 10)
    other_kind, tabled = evaluated(case, survey, coefficients)
    assert kind is ManySpecies and other_kind is not ManySpecies
    assert_allclose(ours, tabled, rtol=1e-8, atol=1e-8)


def test_sixteen_species_equal_enumeration_in_bounded_memory():
    case = cooccurrence("independent", string.ascii_lowercase[:16], interaction="~ 1")
    survey, coefficients = case.survey(60, gaps=0.1)
    logit, row = oracle.predictors(coefficients), {"x": survey.sites["x"].iloc[0]}
    z = np.array(list(itertools.product([0, 1], repeat=16)))
    weights = z @ [logit("occupancy", name, row) for name in case.species]
    for (i, a), (j, b) in itertools.combinations(enumerate(case.species), 2):
        weights += z[:, i] * z[:, j] * logit("interaction", f"{a}:{b}", row)
    chances, evidence = np.exp(weights) / np.exp(weights).sum(), np.ones(len(z))
    for visit, y in zip(survey.visits.query("site == 's0'").to_dict("records"), survey.y, strict=False):
        for at, name in (each for each in enumerate(case.species) if not np.isnan(y[each[0]])):
            given = [
                case.record(logit, row | visit | {"share": visit["effort"] / 7}, state, {name: y[at]})
                for state in (frozenset(), frozenset(name))
            ]
            evidence *= np.take(given, z[:, at])
    assert case.model.log_likelihood(survey, coefficients)["s0"] == pytest.approx(np.log(chances @ evidence))
    fit = fit_at(case.model, survey, coefficients, draws=50)
    tracemalloc.start()
    assert_allclose(fit.predict("occupancy")["mean"][:16], chances @ z)
    assert fit.predict("richness")["mean"][0] == pytest.approx(chances @ z.sum(axis=1))
    peak, _ = tracemalloc.get_traced_memory()[1], tracemalloc.stop()
    assert peak < 50 * 60 * 2**16  # an eighth of draws by sites by states


@pytest.mark.parametrize("name", ["many species", "joint 3"])
def test_richness_given_the_data_has_the_spread_of_the_drawn_community(name):
    case = CASES[name]
    survey, coefficients = case.survey(6)
    sites = oracle.weighted_paths(case.paths, case.record, survey, coefficients)
    expected = [
        np.cov([len(z) for (z,), _ in site], aweights=[p for _, p in site], ddof=0) ** 0.5 for site in sites
    ]
    assert_allclose(
        fit_at(case.model, survey, coefficients, draws=2000).richness()["sd"], expected, atol=0.06
    )


def test_past_the_limit_it_refuses_unless_the_species_fall_into_parts():
    design = oz.design(5, visits=2, species=[f"s{number:02d}" for number in range(24)])
    with pytest.raises(oz.InputError, match=r"link 24 species.*limit is 16.*Community"):
        oz.Cooccurrence().coefficients(design)
    with pytest.raises(oz.InputError, match="with detection interactions is 10"):
        oz.Cooccurrence(detection_model="joint").coefficients(design.select(species=design.species[:11]))
    chains = {f"s{number:02d}:s{number + 1:02d}": "~ 1" for number in range(23) if number != 11}
    assert [
        len(each.species) for each in BoundModel(oz.Cooccurrence(interaction=chains), design).components
    ] == [12, 12]


def test_the_horseshoe_keeps_the_one_real_interaction_and_the_plots_show_it():
    model, design = (
        oz.Cooccurrence(interaction_prior="horseshoe"),
        oz.design(400, visits=4, species=list("abcde")),
    )
    truth = pd.Series(0.0, oz.Cooccurrence().coefficients(design))
    truth["interaction", "b:d", "Intercept"] = -2
    survey = oz.Cooccurrence().simulate(design, truth, seed=1)
    check_graph(model, survey)
    fit = quick_fit(model, survey, draws=300)
    shrunk, plain = fit.interactions(), quick_fit(oz.Cooccurrence(), survey, draws=300).interactions()
    assert shrunk.loc["b:d", "lower"] < -2 < shrunk.loc["b:d", "upper"] < -1
    assert shrunk["sd"].drop("b:d").mean() < 0.75 * plain["sd"].drop("b:d").mean()
    assert fit.plot_interactions().axes[0].images[0].get_array()[3, 1] == shrunk.loc["b:d", "mean"]
    assert (
        sum(
            getattr(text, "arrowprops", {}).get("linestyle") == "-"
            for text in fit.plot_network().axes[0].texts
        )
        == 1
    )
    plt.close("all")


def test_other_data_and_other_formulas_compile_nothing(monkeypatch):
    quick_fit(oz.Occupancy("~ s(x, k=4)"), CASES["occupancy"].survey(20)[0])
    monkeypatch.setattr("numba.cfunc", None)
    monkeypatch.setattr(Kernel, "__init__", None)
    assert (
        len(
            quick_fit(
                oz.Occupancy("~ x", "~ w + (1|site)"), CASES["occupancy"].survey(33, seed=5)[0]
            ).summary()
        )
        == 5
    )

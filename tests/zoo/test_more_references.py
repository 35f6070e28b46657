"""The models of abundance, false positives, states, scales and times, against unmarked."""

import pytest
from numpy.testing import assert_allclose

import occzoo as oz
from tests.conftest import fit_at
from tests.reference import Reference

ABUNDANCE = {
    "lambda": "abundance",
    "r": "detection",
    "p": "detection",
    "alpha": "dispersion",
    "zero": "zero_inflation",
}
MISTAKES = {"psi": "occupancy", "p11": "detection", "p10": "false_positive", "b": "certainty"}
TIMES = {"psi": "occupancy", "lambda": "rate", "k": "shape"}
LIMIT = {"limit": "survey_length"}
CASES = {
    "occurn_mallard": (oz.RoyleNichols, ABUNDANCE, {}, {}),
    "occurn_woodthrush": (oz.RoyleNichols, ABUNDANCE, {}, {}),
    "pcount_mallard_poisson": (oz.NMixture, ABUNDANCE, {}, {}),
    "pcount_mallard_nb": (oz.NMixture, ABUNDANCE, {"mixture": "negative_binomial"}, {}),
    "pcount_mallard_zip": (oz.NMixture, ABUNDANCE, {"mixture": "zero_inflated"}, {}),
    "occufp_royle_link": (oz.FalsePositive, MISTAKES, {}, {}),
    "occufp_miller": (oz.FalsePositive, MISTAKES, {}, {}),
    "occuttd_exponential": (oz.TimeToDetection, TIMES, {}, LIMIT),
    "occuttd_weibull": (oz.TimeToDetection, TIMES, {"distribution": "weibull"}, LIMIT),
    "goccu_multiscale": (
        oz.MultiScale,
        {"psi": "occupancy", "phi": "availability", "p": "detection"},
        {},
        {"unit": "season"},
    ),
}


def close(ours, theirs):
    assert_allclose(ours, theirs, rtol=0, atol=1e-6)


@pytest.mark.parametrize("name", CASES)
def test_likelihoods_and_predictions(shared, name):
    kind, processes, flags, roles = CASES[name]
    reference = Reference.read(shared, name, **roles)
    blocks = {block["name"]: processes[block["name"]] for block in reference.content["blocks"]}
    model = kind(**{process: reference.formula(block) for block, process in blocks.items()}, **flags)
    keys = {block: (process, "") for block, process in blocks.items()}
    reference.check_log_likelihoods(model, keys)
    fit = fit_at(model, reference.survey, reference.coefficients(keys))
    for prediction in reference.content["predictions"]:
        if prediction["kind"] == "site_posterior_mean":
            ours = fit.abundance().set_index("site")["mean"][map(str, reference.content["sites_used"])]
        else:
            ours = fit.predict(blocks[prediction.get("block", "lambda")], prediction["newdata"])["mean"]
        close(ours, prediction["estimate"])


@pytest.mark.parametrize(
    ("name", "form", "blocks"),
    [
        ("condbinom", "conditional_binomial", {"psi": "1", "R": "2", "p1": "1", "p2": "2", "delta": "2"}),
        ("multinomial", "multinomial", {"psi1": "1", "psi2": "2", "p11": "1", "p22": "2", "p12": "1|2"}),
    ],
)
def test_multistate(shared, name, form, blocks):
    reference = Reference.read(shared, f"occums_{name}")
    processes = ["occupancy", "occupancy", "detection", "detection", "classification"]
    keys = {block: (process, key) for (block, key), process in zip(blocks.items(), processes, strict=True)}
    formulas = {
        process: {key: reference.formula(block) for block, (own, key) in keys.items() if own == process}
        for process in processes
    }
    model = oz.MultiState(**formulas, form=form)
    reference.check_log_likelihoods(model, keys)
    fit, (states, records) = (
        fit_at(model, reference.survey, reference.coefficients(keys)),
        reference.content["predictions"],
    )

    def ours(quantity, prediction):
        return fit.predict(quantity, prediction["newdata"])["mean"].to_numpy().reshape(5, -1).T

    if form == "multinomial":
        close(ours("state", states)[1:], states["estimate"])
        close(ours("observed_state", records)[[1, 3, 4]], records["estimate"])
    else:
        close(
            [*ours("occupancy", states), ours("state", states)[2] / ours("occupancy", states)[0]],
            states["estimate"],
        )
        close([*ours("detection", records), *ours("classification", records)], records["estimate"])

"""Likelihoods and predictions against unmarked's, and the Chicago posterior against Stan's."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import occzoo as oz
from tests.conftest import fit_at
from tests.reference import Reference


@pytest.mark.parametrize("name", ["occu_crossbill_1999", "occu_crossbill_factor_missing"])
def test_occu(shared, name):
    reference = Reference.read(shared, name)
    model = oz.Occupancy(reference.formula("psi"), reference.formula("p"))
    keys = {"psi": ("occupancy", ""), "p": ("detection", "")}
    reference.check_log_likelihoods(model, keys)
    fit = fit_at(model, reference.survey, reference.coefficients(keys))
    for prediction in reference.content["predictions"]:
        if prediction["kind"] == "block":
            ours = fit.predict(keys[prediction["block"]][0], prediction["newdata"])["mean"]
        else:
            ours = fit.presence().set_index("site")["mean"][map(str, reference.content["sites_used"])]
        assert_allclose(ours, prediction["estimate"], rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    "name",
    [
        "chicago",
        "meso_first_order",
        "meso_pairwise_hdens",
        "meso_pairwise_null",
        "meso_pairwise_penalised",
        "meso_third_order",
    ],
)
def test_occumulti(shared, name):
    reference = Reference.read(shared, f"occumulti_{name}")
    formulas, keys = {"occupancy": {}, "interaction": {}, "detection": {}}, {}
    for block in reference.content["blocks"]:
        process = (
            "detection" if block["name"][0] == "p" else "interaction" if ":" in block["name"] else "occupancy"
        )
        keys[block["name"]] = (process, block["name"][2:-1])
        formulas[process][block["name"][2:-1]] = block["formula"]
    model = oz.Cooccurrence(**formulas)
    reference.check_log_likelihoods(model, keys)
    fit, species = (
        fit_at(model, reference.survey, reference.coefficients(keys)),
        reference.content["data"]["species"],
    )
    for prediction in reference.content["predictions"]:
        if prediction["kind"] == "joint":
            table = fit.predict("state", prediction["newdata"])
            names = [
                ":".join(s for s, z in zip(species, state, strict=True) if z == "1")
                for state in prediction["states"]
            ]
            ours = np.column_stack([table["mean"][table["state"] == (name or "none")] for name in names])
        else:
            given = dict.fromkeys(prediction["given_present"], True) | dict.fromkeys(
                prediction["given_absent"], False
            )
            ours = fit.predict("occupancy", prediction["newdata"], prediction["species"], given)["mean"]
        assert_allclose(ours, prediction["estimate"], rtol=0, atol=1e-6)


def test_chicago_posterior(shared, chicago):
    urban = dict.fromkeys(["occupancy", "interaction", "detection", "detection_interaction"], "~ urban")
    model = oz.Cooccurrence(**urban, detection_model="joint", priors=oz.Prior("Logistic", mu=0, s=1))
    fit = model.fit(chicago, draws=2500, seed=1, progressbar=False)
    stan = pd.read_csv(shared / "reference/posteriors/chicago_joint.csv", index_col=[0, 1, 2])
    ours = fit.summary().loc[stan.index]
    assert ((ours["mean"] - stan["mean"]).abs() < 0.1 * stan["sd"]).all()
    assert_allclose(ours["sd"], stan["sd"], rtol=0.1)
    assert not fit.idata["sample_stats"]["diverging"].any() and fit.warnings == []


def test_sparse_unscaled_data_converge(shared):
    survey = Reference.read(shared, "occu_crossbill_1999").survey
    assert oz.Occupancy("~ forest + ele", "~ date").fit(survey, seed=1, progressbar=False).warnings == []

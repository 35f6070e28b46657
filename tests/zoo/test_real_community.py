"""Community on the twelve birds of hbef2015, against unmarked's occuComm, which fitted eleven."""

import json

import numpy as np
import pandas as pd
import pytest

from benchmarks import analyses
from occzoo.results.fit import posterior_of

PROCESSES = {"psi": "occupancy", "p": "detection"}
TERMS = {"(Intercept)": 0, "(Int)": 0, "elev_z": 1, "elev_z2": 2, "day_z": 1, "tod_z": 2}


def standardised(fit, reference, process, species):
    """Draws of the three coefficients, on the reference's standardised covariates."""
    labels = posterior_of(fit).bound.parameters.labels
    b = posterior_of(fit).pooled[:, labels.get_loc((process, species))][:, :3].T
    (e, e_sd), (d, d_sd), (t, t_sd) = (
        (each["center"], each["scale"]) for each in reference["transformations"]
    )
    if process == "occupancy":
        return [b[0] + b[1] * e + b[2] * e**2, (b[1] + 2 * b[2] * e) * e_sd, b[2] * e_sd**2]
    return [b[0] + b[1] * d + b[2] * t, b[1] * d_sd, b[2] * t_sd]


def distances(fit, reference):
    """How many posterior sds each of the reference's species' coefficients lies from our mean."""
    table = pd.DataFrame(reference["species_coefficients"])
    draws = (
        standardised(fit, reference, PROCESSES[row.Model], row.Level)[TERMS[row.Name]]
        for row in table.itertuples()
    )
    return np.array(
        [
            abs(each.mean() - theirs) / each.std()
            for each, theirs in zip(draws, table["Estimate"], strict=True)
        ]
    )


@pytest.mark.slow
def test_it_converges_near_the_modes_of_a_laplace_approximation(shared):
    reference = json.loads((shared / "reference/occucomm_hbef2015_without_bhvi.json").read_text())
    model, survey = analyses.community()
    fit = model.fit(survey, seed=1, progressbar=False)
    summary = fit.summary()
    assert summary["r_hat"].max() < 1.01 and summary[["ess_bulk", "ess_tail"]].min(axis=None) > 400
    assert distances(fit, reference).max() < 2

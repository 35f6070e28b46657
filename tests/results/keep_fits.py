"""Add fits of the present format to `saved`, with the numbers that they give. Those that are there stay as they are."""

import json
import warnings
from pathlib import Path

import numpy as np

import occzoo as oz
from occzoo.inference.density import log_posterior
from occzoo.results.fit import posterior_of
from occzoo.results.storage import FORMAT_VERSION
from tests.cases import CASES
from tests.manual.given import NAMES

FOLDER = Path(__file__).parent / "saved"


def analyses():
    for name in ("dynamic joint 2", "three sources", "scores", "distances", "multinomial"):
        yield name.replace(" ", "_"), CASES[name].model, CASES[name].survey(20)[0], "nuts"
    terms = "~ s(forest, k=4) + latent(east, north, k=2) + ar1(season) + (1|site)"
    few = [f"S{number}" for number in range(15)]
    yield "factors", oz.Community(terms, "~ (wind|park)"), NAMES["bird_years"]().select(sites=few), "nuts"
    yield (
        "field",
        oz.Occupancy("~ gp(east, north, by=forest)", "~ rw(day)"),
        NAMES["foxes"]().select(sites=few),
        "nuts",
    )
    yield "laplace", oz.Occupancy("~ forest"), NAMES["foxes"](), "laplace"


def numbers(fit):
    bound = posterior_of(fit).bound
    density = log_posterior(bound, bound.likelihood.coefficients)
    heights = [density(np.linspace(first, 0.5, density.size))[0] for first in (-1, 1)]
    return {
        "summary": {"/".join(label): mean for label, mean in fit.summary()["mean"].items()},
        "log_likelihood": fit.to_arviz()["log_likelihood"]["y"][0, 0].values.tolist(),
        "presence": fit.presence()["mean"].tolist(),
        "predictions": {"occupancy": fit.predict("occupancy")["mean"].tolist()},
        "log_posterior": np.subtract(heights, density(np.zeros(density.size))[0]).tolist(),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", oz.OcczooWarning)
    for name, model, survey, method in analyses():
        if not (path := FOLDER / f"format{FORMAT_VERSION}_{name}.nc").exists():
            fit = model.fit(survey, draws=8, tune=50, chains=2, seed=1, method=method)
            assert fit.algorithm == method
            fit.save(path).with_suffix(".json").write_text(json.dumps(numbers(fit)))

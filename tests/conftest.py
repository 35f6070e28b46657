import os
import warnings
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from hypothesis import settings

import occzoo as oz
from occzoo.inference.sampling import Draws
from occzoo.inference.settings import Settings
from occzoo.zoo.binding import BoundModel

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of reference material: the parent of OCCZOO_DATA, or `shared` beside the checkout."""
    upstream = os.environ.get("OCCZOO_DATA")
    candidates = [Path(upstream).resolve().parent] if upstream else []
    for folder in [*candidates, Path(__file__).resolve().parents[2] / "shared"]:
        if (folder / "reference").is_dir():
            return folder
    pytest.skip("the reference material (../shared) is not here")


@pytest.fixture(scope="session")
def chicago(shared):
    folder = shared / "upstream" / "chicago"
    survey = oz.read_survey(folder / "squirrel_coyote.csv", sites=folder / "site_covariates.csv")
    return survey.with_pca("urban", ["Impervious", "Ndvi", "Population_density"])


def quick_fit(model, survey, **options):
    """A short run, for tests that are not about convergence."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", oz.OcczooWarning)
        return model.fit(
            survey, **{"draws": 100, "tune": 150, "chains": 2, "seed": 1, "progressbar": False} | options
        )


def fit_at(model, survey, coefficients, draws=4):
    """A fit whose every draw is the given coefficients, so that its predictions can be checked exactly."""
    bound = BoundModel(model, survey)
    values = np.tile(bound.parameters.read(coefficients), (1, draws, 1))
    return oz.Fit(
        bound,
        Draws(values, {"diverging": np.zeros((1, draws), bool)}, Settings(seed=0, draws=draws, chains=1)),
    )

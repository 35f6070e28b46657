import os
import textwrap
import warnings
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

import occzoo as oz
from occzoo.inference.draws import Draws
from occzoo.inference.settings import Settings
from occzoo.model.binding import BoundModel
from occzoo.results.posterior import Posterior

matplotlib.use("Agg")
os.environ.setdefault(
    "PYTENSOR_FLAGS", "cxx="
)  # occzoo needs no C compiler, and the tests are quicker without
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


@pytest.fixture
def write(tmp_path):
    def write(text, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(textwrap.dedent(text).encode())
        return path

    return write


@pytest.fixture
def long():
    """Sites 10, 2 and 1; site 2 was never surveyed."""
    return pd.DataFrame(
        {
            "site": ["10", "10", "2", "2", "1", "1"],
            "visit": [1, 2, 1, 2, 1, 2],
            "y": [0, 1, None, None, 0, 0],
            "wind": [1.5, 2.5, None, None, 3.5, 4.5],
            "elev": [100, 100, 200, 200, 300, 300],
        }
    )


@pytest.fixture
def pair():
    """Two species at two sites; the fox went unrecorded on A's second visit."""
    return pd.DataFrame(
        {
            "site": ["A", "A", "B", "B"] * 2,
            "species": ["fox"] * 4 + ["cat"] * 4,
            "visit": [1, 2, 1, 2] * 2,
            "y": [1, None, 0, 0, 1, 0, 0, 1],
        }
    )


@pytest.fixture
def long_sums(monkeypatch):
    """PyTensor's Python mode, which spares us compiling, cannot add over 32 terms, as a community's gradient does."""
    from pytensor.tensor.elemwise import Elemwise

    perform = Elemwise.perform

    def patched(op, node, inputs, outputs):
        if len(inputs) < 32 or str(op.scalar_op).lower() != "add":
            return perform(op, node, inputs, outputs)
        outputs[0][0] = np.asarray(sum(inputs))
        return None

    monkeypatch.setattr(Elemwise, "perform", patched)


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
        Posterior(
            bound,
            Draws(values, {"diverging": np.zeros((1, draws), bool)}, Settings(0, draws, tune=0, chains=1)),
        )
    )

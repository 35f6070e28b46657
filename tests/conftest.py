import os
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings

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

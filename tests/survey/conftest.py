import textwrap

import pandas as pd
import pytest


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

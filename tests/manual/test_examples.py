"""Every example in the manual and the docstrings runs, with short chains; and every public name is documented."""

import doctest
import inspect
import re
import warnings
from operator import attrgetter
from pathlib import Path
from typing import get_args

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import occzoo as oz
from occzoo.inference.settings import Settings
from tests.manual import given

DOCS = Path(__file__).parents[2] / "docs"
# These pages are whole programs, which other tests run as they stand.
WHOLE = {"zoo.md", "adding-a-model.md", "pymc.md"}
PAGES = {
    page.name: blocks
    for page in sorted(DOCS.glob("*.md"))
    if page.name not in WHOLE and (blocks := re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
}
GIVEN = {"Visits", "Fit", "Survey", "InputError", "OcczooWarning"}  # to users, who do not make them
SUBCLASSED = {"Observation", "State", "Term"}


def documented():
    """What the API reference lists, by name."""
    for page in sorted((DOCS / "reference").glob("*.md")):
        for name, members in re.findall(
            r"\.\. auto\w+:: occzoo\.([\w.]+)(?:\(\))?(?:\n +:members: (.*))?", page.read_text()
        ):
            for each in [name, *(f"{name}.{member}" for member in members.split(", ") if member)]:
                yield each, attrgetter(each)(oz)


CALLED = {name: each for name, each in documented() if callable(each) and name.split(".")[-1] not in GIVEN}


def test_the_reference_lists_every_public_name():
    names = {*oz.__all__, *(f"observations.{name}" for name in oz.observations.__all__ if not name.isupper())}
    names |= {f"Fit.{name}" for name in dir(oz.Fit) if name[0] != "_"}
    assert names - dict(documented()).keys() == {"datasets", "observations", "observations.Observation"}
    assert all(inspect.getdoc(each) for _, each in documented())


@pytest.mark.parametrize("name", [name for name in CALLED if name not in SUBCLASSED])
def test_a_docstring_has_each_parameter_the_result_and_an_example(name):
    text = inspect.getdoc(CALLED[name])
    listed = re.findall(r"^    ([\w*, ]+): ", text.partition("Args:")[2].partition("\n\n")[0], re.MULTILINE)
    taken = dict(inspect.signature(CALLED[name]).parameters)
    if name in ("read_survey", "read_camera_data"):
        taken |= get_args(taken.popitem()[1].annotation)[0].__annotations__
    assert set(re.findall(r"\w+", " ".join(listed))) == taken.keys() - {"self"}
    assert ">>> " in text and ("Returns:" in text or inspect.isclass(CALLED[name]))


@pytest.fixture
def names(tmp_path, monkeypatch):
    read, power = Settings.read, oz.power
    monkeypatch.setattr(Settings, "read", lambda **options: read(**options | {"tune": 50, "chains": 2}))
    monkeypatch.setattr(oz, "power", lambda *given, **options: power(*given, **options | {"simulations": 2}))
    monkeypatch.chdir(tmp_path)
    with warnings.catch_warnings(action="ignore", category=oz.OcczooWarning):
        yield {"oz": oz, "np": np, "pd": pd, "xr": xr}
    plt.close("all")


@pytest.mark.notebook
@pytest.mark.parametrize("name", CALLED)
def test_a_docstrings_example_runs(name, names, request, monkeypatch):
    code = "".join(each.source for each in doctest.DocTestParser().get_examples(inspect.getdoc(CALLED[name])))
    assert code
    if "datasets" in code:
        monkeypatch.setenv("OCCZOO_DATA", str(request.getfixturevalue("shared") / "upstream"))
    given.run("import pymc as pm\n" * ("pm." in code) + code, names)


@pytest.mark.notebook
@pytest.mark.parametrize("page", PAGES)
def test_a_pages_examples_run(page, names, monkeypatch):
    if page == "seasons.md":
        monkeypatch.setitem(
            given.NAMES, "fit", lambda: oz.Dynamic(community=True).fit(given.NAMES["bird_years"]())
        )
    for code in PAGES[page]:
        given.run(code, names)

import re
import subprocess
import sys
import tomllib
from dataclasses import fields
from importlib.metadata import packages_distributions
from itertools import chain
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import occzoo as oz
from occzoo.readers.cameras.options import Options
from occzoo.readers.keywords import CameraKeywords, SurveyKeywords
from occzoo.readers.roles import Roles


@pytest.mark.parametrize(("shown", "taken"), [(SurveyKeywords, Roles), (CameraKeywords, Options)])
def test_editors_are_shown_the_keywords_that_the_readers_take(shown, taken):
    assert list(shown.__annotations__) == [field.name for field in fields(taken)]


def test_every_public_name_loads_and_a_fit_shows_no_internals():
    assert all(getattr(oz, name) for name in oz.__all__) and {"observations", "from_pymc"} < set(dir(oz))
    assert not {"bound", "working", "pooled", "draws", "sample"} & set(dir(oz.Fit))


@pytest.mark.slow
def test_a_type_checker_sees_every_name_and_a_wrong_keyword(tmp_path):
    lines = ["import occzoo as oz", *(f"reveal_type(oz.{name})" for name in oz.__all__)]
    lines += ['oz.Dynamic(colonisation="~ 1").fit(oz.read_survey("a.csv", sight="s"), target=0.9).sumary()']
    (tmp_path / "script.py").write_text("\n".join(lines))
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", tmp_path / "script.py"]
    said = subprocess.run(
        command, capture_output=True, text=True, cwd=Path(__file__).parents[1], check=False
    ).stdout
    assert said.count("Revealed type") == len(oz.__all__) and 'Revealed type is "Any"' not in said
    assert all(f'"{slip}"' in said for slip in ("colonisation", "sight", "target", "sumary"))


def test_what_the_package_imports_is_declared_and_its_version_is_cited():
    root = Path(__file__).parents[1]
    project = tomllib.loads((root / "pyproject.toml").read_text())["project"]
    declared = {
        Requirement(each).name
        for each in chain(project["dependencies"], *project["optional-dependencies"].values())
    }
    source = "".join(path.read_text() for path in (root / "occzoo").rglob("*.py"))
    imported = set(
        re.findall(
            r"^ *(?:from (?=[\w.]+ import )|import (?=[\w.]+(?: as \w+)?$))(\w+)", source, re.MULTILINE
        )
    )
    providers = packages_distributions()
    for module in imported - {"occzoo", *sys.stdlib_module_names}:
        assert declared & set(map(canonicalize_name, providers.get(module, [module]))), module
    assert f"version: {oz.__version__}\n" in (root / "CITATION.cff").read_text()

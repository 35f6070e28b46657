import re

import nbformat
import pytest

from studies import gallery
from studies.notebooks import NOTEBOOKS, executed

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def figures(notebook):
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    return [sum("image/png" in output.get("data", {}) for output in cell.outputs) for cell in code]


@each_notebook
def test_it_is_kept_with_its_outputs_and_small_and_free_of_paths(path):
    text = path.read_text()
    assert max(figures(nbformat.reads(text, as_version=4))) == 1 and len(text) < 500_000
    assert not re.search(r"site-packages|ipykernel_|[ \"'(]/(tmp|home|root|Users)/", text)


@pytest.mark.notebook
@each_notebook
def test_it_runs_and_gives_the_figures_that_are_kept(path, request, monkeypatch):
    if "datasets" in path.read_text():
        monkeypatch.setenv("OCCZOO_DATA", str(request.getfixturevalue("shared") / "upstream"))
    assert figures(executed(path)) == figures(nbformat.read(path, as_version=4))


@pytest.mark.parametrize("page", ["README.md", pytest.param("docs/zoo.md", marks=pytest.mark.notebook)])
def test_the_examples_in_the_docs_run(page):
    shown = [path for figure, _, path in gallery.examples(gallery.ROOT / page) if figure.axes]
    assert shown and all(path.exists() for path in shown)

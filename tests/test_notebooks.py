from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from studies import gallery

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))


@pytest.mark.notebook
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_it_runs_and_shows_each_figure_once(path, tmp_path, request, monkeypatch):
    notebook = nbformat.read(path, as_version=4)
    if "datasets" in path.read_text():
        monkeypatch.setenv("OCCZOO_DATA", str(request.getfixturevalue("shared") / "upstream"))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": tmp_path}}).execute()
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    figures = [sum("image/png" in output.get("data", {}) for output in cell.outputs) for cell in code]
    assert max(figures) == 1


@pytest.mark.parametrize("page", ["README.md", pytest.param("docs/zoo.md", marks=pytest.mark.notebook)])
def test_the_examples_in_the_docs_run(page):
    shown = [path for figure, _, path in gallery.examples(gallery.ROOT / page) if figure.axes]
    assert shown and all(path.exists() for path in shown)

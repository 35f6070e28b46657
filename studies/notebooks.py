"""Rerun the notebooks, and keep their outputs: with small figures, and nothing of this machine."""

import base64
import io
import os
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from PIL import Image

NOTEBOOKS = sorted((Path(__file__).parents[1] / "docs" / "notebooks").glob("*.ipynb"))
# A warning's file and line, and the line of code that Python prints below it.
_ORIGIN = re.compile(r"^\S+\.py:\d+: (\w+Warning: .*\n)(  .*\n)?", re.MULTILINE)


def executed(path):
    notebook = nbformat.read(path, as_version=4)
    environment = {name: value for name, value in os.environ.items() if name != "MPLBACKEND"}
    with tempfile.TemporaryDirectory() as folder:
        client = NotebookClient(notebook, timeout=900, record_timing=False, coalesce_streams=True)
        client.execute(cwd=folder, env=environment | {"TQDM_DISABLE": "1"})
    notebook.metadata["language_info"] = {"name": "python"}
    for output in (output for cell in notebook.cells for output in cell.get("outputs", ())):
        if "text" in output:
            output.text = _ORIGIN.sub(r"\1", output.text)
        if "image/png" in output.get("data", {}):
            output.data["image/png"] = _in_few_colours(output.data["image/png"])
    return notebook


def _in_few_colours(png):
    smaller, picture = io.BytesIO(), Image.open(io.BytesIO(base64.b64decode(png)))
    picture.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(smaller, "png", optimize=True)
    return base64.b64encode(smaller.getvalue()).decode()


def run():
    with ThreadPoolExecutor(2) as pool:
        for path, notebook in zip(NOTEBOOKS, pool.map(executed, NOTEBOOKS), strict=True):
            nbformat.write(notebook, path)
    return "", True

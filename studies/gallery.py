"""Run the examples of the README and of docs/zoo.md, and redraw their figures."""

import re
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import matplotlib.pyplot as plt

ROOT = Path(__file__).parents[1]
_EXAMPLE = re.compile(r"```python\n(.*?)```\s*(?:!\[[^]]*\]\((.*?)\)|<img src=\"(.*?)\")?", re.DOTALL)


def examples(page):
    """Run a page's code in a scratch folder, and yield each figure with the path that the page shows it from."""
    names = {}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        shutil.copytree(ROOT / "data", "data")
        for code, *links in _EXAMPLE.findall(page.read_text()):
            exec(code, names)
            if link := "".join(links):
                yield names["figure"], names["fit"], page.parent / link
                plt.close("all")


def run():
    sound = True
    for page in (ROOT / "README.md", ROOT / "docs" / "zoo.md"):
        for figure, fit, path in examples(page):
            path.parent.mkdir(exist_ok=True)
            figure.savefig(path, dpi=130 if page.name == "README.md" else 70)
            sound &= not fit.warnings
    return "", sound

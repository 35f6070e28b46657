"""Run studies, and rewrite their results in docs/validation.md. The exit status is 1 if one fails."""

import argparse
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.pages import replace_section

PAGE = Path(__file__).parents[1] / "docs" / "validation.md"
STUDIES = [
    "convergence",
    "coverage",
    "teeth",
    "calibration",
    "defaults",
    "further_defaults",
    "structured_defaults",
    "laplace",
    "sparse_graph",
    "site_effects",
    "shares",
    "gallery",
    "notebooks",
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m studies", description=__doc__)
    parser.add_argument("studies", nargs="*", choices=STUDIES, help="all of them, if none is named")
    verdicts = []
    for name in parser.parse_args().studies or STUDIES:
        text, passed = import_module(f"studies.{name}").run()
        print(text, "passed" if passed else "FAILED", sep="\n", end="\n\n")
        if text:
            replace_section(PAGE, name, text)
        verdicts.append(passed)
    sys.exit(not all(verdicts))

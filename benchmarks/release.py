"""This code beside the last release. The two take turns, so that a change in the machine's load falls on both."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

import occzoo as oz
from benchmarks import analyses, big_surveys
from benchmarks.measuring import run
from benchmarks.pages import markdown_table

ROOT = Path(__file__).parents[1]
RELEASED = "34f94c6"
FIRST_SUMMARY = """
import sys, occzoo as oz
survey = oz.read_survey(sys.argv[1] + "/detections.csv", sites=sys.argv[1] + "/sites.csv")
print(oz.Occupancy("~ Elevation + I(Elevation^2)", "~ day + I(day^2) + tod").fit(survey, seed=1).summary())
"""


def _surveys():
    birds, years = oz.datasets.load("hubbard_brook"), oz.datasets.load("hubbard_brook_seasons")
    return {
        "readme": oz.read_survey(ROOT / "data" / "detections.csv", sites=ROOT / "data" / "sites.csv"),
        "chicago": oz.datasets.load("chicago"),
        "landscape": analyses.landscape(),
        "oven": birds.select("OVEN"),
        "twelve": birds,
        "twelve_as_released": birds,
        "levels": big_surveys.survey_of(50_000),
        "nine_years": years.with_covariates(
            visits=years.visits[["site", "season", "visit"]].assign(year=years.season_index)
        ),
    }


class _Version:
    """Processes that have the occzoo of one folder, and these benchmarks."""

    def __init__(self, folder, data, **environment):
        self.folder, self.data, self.environment = folder, data, environment
        self.worker = subprocess.Popen(
            [sys.executable, "-m", "benchmarks.release_jobs", data],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": str(ROOT)} | environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def ask(self, job, survey, seed):
        if job == "first_summary":
            command = [sys.executable, "-c", FIRST_SUMMARY, self.data / survey]
            return {"cpu": run(command, self.folder, **self.environment)[0].cpu}
        print(json.dumps([job, survey, seed]), file=self.worker.stdin, flush=True)
        return json.loads(self.worker.stdout.readline())


@contextmanager
def _both():
    """A function that gives a table of each version's figures, with a row for each seed."""
    with tempfile.TemporaryDirectory() as name:
        old, data = Path(name), Path(name) / "surveys"
        run(["git", "archive", "-o", old / "occzoo.tar", RELEASED, "occzoo"], cwd=ROOT)
        run(["tar", "xf", "occzoo.tar"], cwd=old)
        for each, survey in _surveys().items():
            survey.to_csv(data / each)
        versions = [_Version(old, data, NUMBA_CACHE_DIR=name), _Version(ROOT, data)]

        def measure(job, survey, seeds):
            runs = [[version.ask(job, survey, seed) for version in versions] for seed in seeds]
            return [pd.DataFrame(list(own)) for own in zip(*runs, strict=True)]

        with versions[0].worker, versions[1].worker:
            yield measure


def release_fits():
    """Default fits of two species beside release 0.1.0, whose figure is before each arrow"""
    return _fits({"The README's example": ("readme", 16), "Chicago, `~ Impervious`": ("chicago", 16)})


def release_big_fits():
    """The same for twelve birds"""
    return _fits({"All 66 pairs": ("twelve", 3), "Nine years, with a trend": ("nine_years", 1)})


def release_one_prior():
    """All 66 pairs under the release's priors, so that both sample one posterior"""
    return _fits({"All 66 pairs": ("twelve_as_released", 3)})


def _fits(fits):
    def row(name, runs):
        def change(figure, shown):
            return " → ".join(format(figure(each), shown) for each in runs)

        before, now = ((each["ess"] / each["cpu"]).mean() for each in runs)
        return {
            "Model": name,
            "Seeds": len(runs[0]),
            "CPU s": change(lambda each: each["cpu"].mean(), ".3g"),
            "Least ESS of any seed": change(lambda each: each["ess"].min(), ",.0f"),
            "Worst R-hat": change(lambda each: each["r_hat"].max(), ".3f"),
            "Least ESS per CPU s": f"{now / before:.2f}x",
        }

    with _both() as measure:
        return markdown_table(
            [row(name, measure("fit", survey, range(1, seeds + 1))) for name, (survey, seeds) in fits.items()]
        )


def release_answers():
    """Other waits beside release 0.1.0, in CPU seconds"""
    jobs = {
        "From the start of a process to the ovenbird's summary": ("first_summary", "oven", 4),
        "`compare` of three fits": ("compare", "readme", 4),
        "The report of the README's fit": ("report", "readme", 3),
        "The report of the fit to Chicago": ("report", "chicago", 3),
        "A million cells: one species, with a surface": ("big_map", "landscape", 1),
        "A million cells: two species that interact": ("big_map", "readme", 1),
        "50,000 group levels: a chain of 60 iterations, and its pilot run": ("short_run", "levels", 1),
    }
    with _both() as measure:
        times = {
            name: [each["cpu"].min() for each in measure(job, survey, range(tries))]
            for name, (job, survey, tries) in jobs.items()
        }
    return markdown_table(
        {
            "Job": name,
            "0.1.0": f"{before:.3g}",
            "This code": f"{now:.3g}",
            "Faster by": f"{before / now:.1f}x",
        }
        for name, (before, now) in times.items()
    )

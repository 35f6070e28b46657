"""This code beside the last release. As a script, it fits each model and seed that it reads."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import occzoo as oz
from benchmarks import analyses
from benchmarks.measuring import run
from benchmarks.pages import markdown_table
from occzoo.inference.sampling import sample
from occzoo.inference.settings import Settings

ROOT = Path(__file__).parents[1]
_BoundModel = sys.modules[oz.Occupancy.fit.__module__].BoundModel  # its home differs between the two
RELEASED = "34f94c6"
SEEDS = 16


def readme():
    survey = oz.read_survey(ROOT / "data" / "detections.csv", sites=ROOT / "data" / "sites.csv")
    return oz.Cooccurrence(occupancy="~ forest", interaction="~ forest", detection="~ trail"), survey


def chicago():
    return oz.Cooccurrence("~ Impervious"), analyses.chicago_survey()


FITS = {"The README's example": readme, "Chicago, `~ Impervious`": chicago}


def release():
    """Default fits of two species with a covariate, beside release 0.1.0"""
    with tempfile.TemporaryDirectory() as name:
        old = Path(name)
        run(["git", "archive", "-o", old / "occzoo.tar", RELEASED, "occzoo"], cwd=ROOT)
        run(["tar", "xf", "occzoo.tar"], cwd=old)
        with _fitter(old, NUMBA_CACHE_DIR=name) as before, _fitter(ROOT) as now:
            return markdown_table([row for fit in FITS for row in _compare(fit, before, now)])


def _fitter(folder, **environment):
    """A process that has the occzoo of that folder, and these benchmarks."""
    return subprocess.Popen(
        [sys.executable, "-m", "benchmarks.release"],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(ROOT)} | environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def _compare(fit, *fitters):
    """The two take turns, so that a change in the machine's load falls on both."""

    def ask(fitter, seed):
        print(json.dumps([fit, seed]), file=fitter.stdin, flush=True)
        return json.loads(fitter.stdout.readline())

    runs = np.array([[ask(fitter, seed) for fitter in fitters] for seed in range(SEEDS + 1)])
    ess, *seconds = runs[1:].T  # each is version by seed; the first seed only compiles the kernels
    for timed, cpu in zip(["Sampling", "All of `fit`"], seconds, strict=True):
        before, now = ess / cpu
        ratio = now.mean() / before.mean()
        error = np.std(now - ratio * before, ddof=1) / before.mean() / SEEDS**0.5
        yield {
            "Model": fit,
            "Timed": timed,
            "Least ESS per CPU s, 0.1.0": f"{before.mean():,.0f}",
            "Least ESS per CPU s, this code": f"{now.mean():,.0f}",
            "Ratio ± standard error": f"{ratio:.2f} ± {error:.2f}",
        }


def _measure(name, seed):
    """A seed gives the same draws in `fit` and in the sampler alone."""
    model, survey = FITS[name]()
    bound, start = _BoundModel(model, survey), time.process_time()
    sample(bound, Settings(seed=seed))
    sampled = time.process_time()
    fit = model.fit(survey, seed=seed, progressbar=False)
    seconds = [sampled - start, time.process_time() - sampled]
    return [fit.summary()["ess_bulk"].min(), *seconds]


if __name__ == "__main__":
    assert Path(oz.__file__).parents[1].samefile("."), f"Another occzoo was imported: {oz.__file__}"
    for line in sys.stdin:
        print(json.dumps(_measure(*json.loads(line))), flush=True)

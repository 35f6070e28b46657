"""Surveys of very many sites. As a script, it runs one job and prints its figures as JSON."""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import occzoo as oz
from benchmarks import contenders
from benchmarks.measuring import run_job
from benchmarks.pages import markdown_table

VISITS = 5


def _simulated(sites):
    """A row for each site: its forest, then its records, then their wind."""
    rng = np.random.default_rng(1)
    forest, wind = rng.normal(size=sites), rng.normal(size=(sites, VISITS))
    present = rng.logistic(size=sites) < forest
    return np.column_stack(
        [forest, present[:, None] & (rng.logistic(size=wind.shape) < wind / 2 - 0.5), wind]
    )


def _survey(values):
    forest, y, wind = np.split(values, [1, 1 + VISITS], axis=1)
    site, visit = np.divmod(np.arange(y.size), VISITS)
    visits = pd.DataFrame({"site": site, "visit": visit + 1, "y": y.ravel(), "wind": wind.ravel()})
    sites = pd.DataFrame({"site": range(len(y)), "forest": forest[:, 0]})
    return oz.read_survey(visits, sites)


def survey_of(sites):
    return _survey(_simulated(sites))


def laplace(path):
    survey = _survey(np.fromfile(path).reshape(-1, 1 + 2 * VISITS))
    fit = oz.Occupancy("~ forest", "~ wind").fit(survey, method="laplace", seed=1, progressbar=False)
    assert fit.algorithm == "laplace"
    return fit.summary()[["mean", "sd"]].to_dict("list")


def one_chain(sites, cores):
    model, survey = oz.Occupancy("~ forest", "~ wind"), survey_of(int(sites))
    model.fit(survey_of(100), progressbar=False)  # loads the kernels
    wall, cpu = time.perf_counter(), time.process_time()
    model.fit(survey, chains=1, cores=int(cores), seed=1, progressbar=False)
    return {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}


def million_sites(sites=1_000_000):
    """A million sites with 5 visits, from the start of the process to the estimates"""
    with tempfile.TemporaryDirectory() as name:
        _simulated(sites).tofile(path := Path(name) / "survey.bin")
        job = run_job("big_surveys", "laplace", path)
        ours, means, sds = job["usage"], job["mean"], job["sd"]
        theirs, output = contenders.in_r("million_unmarked", Path(name), n_sites=sites)
    *numbers, code = map(float, output.split())
    estimates, errors = np.reshape(numbers, (2, -1))
    assert (
        code == 0 and np.allclose(means, estimates, atol=0.15 * errors) and np.allclose(sds, errors, rtol=0.1)
    )
    return markdown_table(
        {
            "Tool": tool,
            "CPU s": f"{usage.cpu:.0f} ({usage.cpu / ours.cpu:.2f}x)",
            "Peak MB": f"{usage.peak_mb:,.0f}",
        }
        for tool, usage in {'occzoo, `method="laplace"`': ours, "unmarked (point estimate)": theirs}.items()
    )


def threads():
    """Threads across sites: one chain, with 5 visits"""
    times = {
        sites: [run_job("big_surveys", "one_chain", sites, cores) for cores in (1, 2)]
        for sites in (3_000, 30_000)
    }
    return markdown_table(
        {
            "Sites": f"{sites:,}",
            "Wall s on one core": f"{one['wall']:.3g}",
            "On two": f"{two['wall']:.3g} ({one['wall'] / two['wall']:.2f}x faster)",
            "CPU time on two": f"{two['cpu'] / one['cpu']:.2f}x",
        }
        for sites, (one, two) in times.items()
    )


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))

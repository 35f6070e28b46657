"""Communities with latent factors, or over seasons. As a script, it runs one job and prints its figures as JSON."""

import json
import sys
import time
import warnings

import numpy as np
import pandas as pd

import occzoo as oz
from benchmarks import analyses
from benchmarks.measuring import run_job
from benchmarks.pages import markdown_table
from benchmarks.scaling import gradient_ms

_BIRDS = {
    "2015, plain": "community",
    "2015, `latent(k=2)`": "community_factors",
    "2015, `latent(Easting, Northing, k=2)`": "community_spatial_factors",
    r"Nine years, `I(season) + (1\|site)`": "community_trends",
}


def _fitted(model, survey):
    start = time.process_time()
    fit = model.fit(survey, seed=1, progressbar=False)
    return fit, time.process_time() - start


def _mixing(fit):
    summary, diverging = fit.summary(), fit.idata.sample_stats["diverging"]
    ess = summary[["ess_bulk", "ess_tail"]].min(axis=None)
    return {"ess": ess, "r_hat": summary["r_hat"].max(), "diverged": int(diverging.sum())}


def birds(name):
    fit, cpu = _fitted(*getattr(analyses, name)())
    return _mixing(fit) | {"cpu": cpu, "effects": fit.summary(effects=True)["r_hat"].max()}


def _many(species, sites):
    rng, model = np.random.default_rng(1), oz.Community("~ forest + latent(k=5)")
    design = oz.design(
        pd.DataFrame({"site": range(sites), "forest": rng.normal(size=sites)}), visits=4, species=species
    )
    labels = model.coefficients(design)
    shared = [label for label in labels if label[1] == "community" or label[2].endswith(".scale")]
    return model, model.simulate(design, dict.fromkeys(shared, 0.5), seed=1)


def largest():
    fit, cpu = _fitted(*_many(100, 1000))
    summary = fit.summary()
    return {"cpu": cpu, "ess": summary["ess_bulk"].min(), "r_hat": summary["r_hat"].max()}


def bird_communities():
    """Twelve birds as a community: quadratic elevation in occupancy, and day and time in detection"""
    jobs = {name: run_job("communities", "birds", analysis) for name, analysis in _BIRDS.items()}
    speeds = [job["ess"] / job["cpu"] for job in jobs.values()]
    return markdown_table(
        {
            "Data and further terms": name,
            "CPU s": f"{job['cpu']:.0f}",
            "Least ESS, bulk or tail": f"{job['ess']:,.0f}",
            "R-hat (with single effects)": f"{job['r_hat']:.3f} ({job['effects']:.3f})",
            "Divergences": job["diverged"],
            "ESS per CPU s": f"{speed:.3g} (1/{speeds[0] / speed:.1f})",
        }
        for (name, job), speed in zip(jobs.items(), speeds, strict=True)
    )


def many_factors():
    """Five latent factors: simulated communities with 4 visits"""
    times = {size: gradient_ms(*_many(*size)) for size in [(25, 250), (100, 250), (25, 1000), (100, 1000)]}
    table = markdown_table(
        {"Species": species, "Sites": f"{sites:,}", "ms a gradient": f"{ms:.3g} ({ms / times[25, 250]:.1f}x)"}
        for (species, sites), ms in times.items()
    )
    job = run_job("communities", "largest")
    return (
        f"{table}\n\nA default fit of the largest takes {job['cpu'] / 60:.0f} CPU minutes and {job['peak']:,.0f} MB. "
        f"Its R-hat is {job['r_hat']:.3f}, and its least ESS {job['ess']:,.0f}."
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", oz.OcczooWarning)
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))

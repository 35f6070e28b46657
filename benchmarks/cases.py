"""The benchmarks. Each returns its contenders' results, occzoo's first, or a table of its own."""

import json
import sys
from dataclasses import replace

import numpy as np

from benchmarks import analyses, contenders
from benchmarks.cameras import camera_records
from benchmarks.measuring import run
from benchmarks.pages import markdown_table
from occzoo.zoo.binding import BoundModel

PATIENCE = 780  # CPU seconds, after which unmarked is stopped


def chicago():
    """Chicago: two species, joint detection, 92 sites, 12 coefficients"""
    _, survey = analyses.chicago()
    days = np.zeros((len(survey.sites), 4))
    np.add.at(days, (survey.site_index, (survey.y @ [1, 2]).astype(int)), 1)
    design = np.column_stack([np.ones(len(days)), survey.sites["urban"]])
    data = {"n_sites": len(days), "X": design, "days": days}
    return contenders.occzoo("chicago", cold=True) + contenders.stan("chicago", data)


def spatial():
    """sim_spatial: a Duchon spline over 250 sites"""
    model, survey = analyses.spatial()
    smooth = BoundModel(model, survey).designs["occupancy", ""].terms[1]
    data = {
        "n_sites": len(survey.sites),
        "forest": survey.sites["forest"],
        "basis": smooth.columns(survey.sites).values,
        "identity": np.eye(len(smooth.sizes)),
        "zero": np.zeros(len(smooth.sizes)),
        "hits": np.bincount(survey.site_index, survey.y[:, 0]),
        "visits": np.bincount(survey.site_index),
    }
    monitored = ["intercept", "slope", "detection", "b", "sd"]
    start = {"z": np.ones(len(survey.sites))}
    return [
        *contenders.occzoo("spatial"),
        contenders.jags("spatial", data, start, monitored, "default samplers", modules=[], iterations=10_000),
        contenders.jags("spatial", data, start, monitored, "glm module", modules=["glm"]),
    ]


def _conditioned(bound, process):
    """A predictor's columns as occzoo conditions them, so that a peer can have the very same priors."""
    return bound.columns(next(p for p in bound.predictors.values() if p.process == process))[0].values


def oven():
    """Ovenbird: one species at 373 sites, with 3 visits and 7 coefficients"""
    bound = BoundModel(*analyses.oven())
    survey = bound.survey
    data = {
        "n_sites": bound.n_sites,
        "n_visits": len(survey.y),
        "X": _conditioned(bound, "occupancy"),
        "W": _conditioned(bound, "detection"),
        "y": survey.y[:, 0],
        "site": survey.site_index + 1,
    }
    return [
        *contenders.occzoo("oven"),
        *contenders.stan("oven", data, repeats=2),
        contenders.jags("oven", data, {"z": np.ones(bound.n_sites)}, ["b", "a"], "glm module", ["glm"], 1500),
        contenders.r_script("NIMBLE", "oven_nimble", data),
        contenders.biolith(data),
        contenders.r_script("unmarked", "oven_unmarked", data, "point estimate"),
    ]


def twelve_species():
    """Twelve birds: elevation on each species, and all 66 pairs"""
    model, survey = analyses.twelve_species()
    elevation = _conditioned(BoundModel(model, survey), "occupancy")[:, 1]
    results = contenders.occzoo("twelve_species", repeats=0)
    for n in (3, 8):
        data = {
            "y": survey.y[:, :n],
            "site": survey.site_index + 1,
            "elevation": elevation,
            "patience": PATIENCE,
        }
        result = contenders.r_script("unmarked", "species_unmarked", data)
        stopped = ", stopped unfinished" if result.usage.cpu > PATIENCE else ""
        results.append(replace(result, note=f"point estimate, {n} species{stopped}"))
    return results


def many_sites():
    """Sites: 5 visits with covariates; the peak is that of a default fit and its LOO"""
    return _growth("Sites", "many_sites", [10_000, 100_000])


def many_species():
    """Community: 500 sites with 4 visits; the peak is that of a default fit"""
    return _growth("Species", "many_species", [25, 100])


def start_up():
    """Start-up: the least of five runs"""
    commands = {"import pymc": ["-c", "import pymc"], "occzoo --help": ["-m", "occzoo", "--help"]}
    times = {
        name: min(run([sys.executable, *words])[0].cpu for _ in range(5)) for name, words in commands.items()
    }
    return markdown_table(
        {"Command": f"`{name}`", "CPU s": f"{cpu:.2f}", "Relative": f"{cpu / times['import pymc']:.3f}"}
        for name, cpu in times.items()
    )


def crossbill():
    """Crossbill: a dynamic model of 267 sites in 9 seasons"""
    bound = BoundModel(*analyses.crossbill())
    data = {
        "n_sites": bound.n_sites,
        "n_seasons": bound.n_slots,
        "n_visits": len(bound.survey.y),
        "X_first": _conditioned(bound, "occupancy")[:: bound.n_slots],
        "X_change": _conditioned(bound, "colonization")[:: bound.n_slots],
        "W": _conditioned(bound, "detection"),
        "y": bound.survey.y[:, 0],
        "unit": bound.unit_of_visit + 1,
    }
    return contenders.occzoo("crossbill") + contenders.stan("crossbill", data, repeats=1)


def _growth(size, job, sizes):
    jobs = [_job(job, each) for each in sizes]
    return markdown_table(
        {
            size: f"{each:,}",
            "ms a gradient": f"{job['gradient']:.3g}",
            "Relative to the first row": f"{job['gradient'] / jobs[0]['gradient']:.1f}x",
            "Peak MB": f"{job['peak']:,.0f}",
        }
        for each, job in zip(sizes, jobs, strict=True)
    )


def many_seasons():
    """Seasons: a dynamic model of 300 sites, with a covariate that changes by season"""
    return _growth("Seasons", "many_seasons", [10, 30, 100])


def _job(*arguments):
    usage, output = run([sys.executable, "-m", "benchmarks.scaling", *arguments])
    return json.loads(output) | {"peak": usage.peak_mb}


def big_map():
    """Maps: occupancy from 4,000 draws of the sim_spatial model"""
    jobs = {cells: _job("big_map", cells) for cells in (100_000, 1_000_000)}
    return markdown_table(
        {"Cells": f"{cells:,}", "CPU s": f"{job['seconds']:.1f}", "Peak MB": f"{job['peak']:,.0f}"}
        for cells, job in jobs.items()
    )


def power_run():
    """Power: 200 simulations of two species at 150 sites, in local processes"""
    job = _job("power_run", 200)
    figures = [f"{job['sampling']:.0f}", f"{job['whole']:.0f}", f"{job['whole'] / job['sampling']:.2f}x"]
    return markdown_table(
        [dict(zip(["Sampling alone, CPU s", "The whole run, CPU s", "Ratio"], figures, strict=True))]
    )


CASES = {
    case.__name__: case
    for case in [
        chicago,
        oven,
        spatial,
        crossbill,
        twelve_species,
        many_sites,
        many_species,
        many_seasons,
        start_up,
        big_map,
        camera_records,
        power_run,
    ]
}

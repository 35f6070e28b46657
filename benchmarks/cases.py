"""The benchmarks. Each returns its contenders' results, occzoo's first, or a table of its own."""

import sys
import tempfile
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks import analyses, contenders
from benchmarks.big_surveys import million_sites, threads
from benchmarks.cameras import camera_records
from benchmarks.communities import bird_communities, many_factors
from benchmarks.definitions import definitions
from benchmarks.ebird import ebird_rows
from benchmarks.measuring import of_one_posterior, run, run_job
from benchmarks.pages import markdown_table
from benchmarks.release import (
    FIRST_SUMMARY,
    release_answers,
    release_big_fits,
    release_fits,
    release_one_prior,
)
from occzoo.model.binding import BoundModel


def chicago():
    """Chicago: two species, joint detection, 92 sites, 12 coefficients"""
    _, survey = analyses.chicago()
    days = np.zeros((len(survey.sites), 4))
    np.add.at(days, (survey.site_index, (survey.y @ [1, 2]).astype(int)), 1)
    data = {"n_sites": len(days), "X": _design(survey.sites, "urban"), "days": days}
    return of_one_posterior(*contenders.occzoo("chicago", cold=True), *contenders.stan("chicago", data))


def spatial():
    """Landscape: a Duchon spline over 250 simulated sites"""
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
    monitored = ["intercept", "slope", "sd", "b", "detection"]
    start = {"z": np.ones(len(survey.sites))}
    return of_one_posterior(
        *contenders.occzoo("spatial"),
        contenders.jags("spatial", data, start, monitored, "default samplers", modules=[], iterations=10_000),
        contenders.jags("spatial", data, start, monitored, "glm module", modules=["glm"]),
    )


def _design(table, *columns):
    return np.column_stack([np.ones(len(table)), table[list(columns)]])


def _across_sites(survey, design):
    """Records as Stan takes them fastest: season by repeat by site, with no gaps.

    A missed visit is a row of zeros, which halves the likelihood of a site that is occupied. So it halves
    that of an empty one too.
    """
    season, site, y = survey.season_index, survey.site_index, survey.y[:, 0]
    repeat = pd.Series(y).groupby([season, site]).cumcount()
    shape = (season.max() + 1, repeat.max() + 1, len(survey.sites))
    against, if_absent = np.zeros((*shape, design.shape[1])), np.full(shape, 0.5)
    against[season, repeat, site] = (1 - 2 * y[:, None]) * design
    if_absent[season, repeat, site] = 1 - y
    sizes = dict(zip(["n_seasons", "n_repeats", "n_sites"], shape, strict=True))
    return sizes | {"against": against, "if_absent": if_absent.prod(axis=1)}


def _oven_data(survey):
    return {
        "n_sites": len(survey.sites),
        "n_visits": len(survey.y),
        "X": _design(survey.sites, "Elevation1", "Elevation2"),
        "W": _design(survey.visits, "day1", "day2", "tod1"),
        "y": survey.y[:, 0],
        "site": survey.site_index + 1,
    }


def oven():
    """Ovenbird: one species at 373 sites, with 3 visits and 7 coefficients"""
    _, survey = analyses.oven_as_peers()
    data = _oven_data(survey)
    wide = _across_sites(survey, data["W"])
    wide |= {"X": data["X"], "against": wide["against"][0], "if_absent": wide["if_absent"][0]}
    start = {"z": np.ones(len(survey.sites))}
    return of_one_posterior(
        *contenders.occzoo("oven_as_peers"),
        *contenders.stan("oven", wide),
        contenders.jags("oven", data, start, ["b", "a"], "glm module", ["glm"], 1500),
        contenders.nimble("oven_nimble", data),
        contenders.biolith("oven", data),
    )


def scores():
    """Scores: 200 sites with 500 recordings each, and 8 coefficients"""
    _, survey = analyses.scores_as_peers()
    data = {
        "n_sites": 200,
        "y": survey.y,
        "X": _design(survey.sites, "forest"),
        "W": _design(survey.visits, "wind"),
    }
    samplers = of_one_posterior(
        *contenders.occzoo("scores_as_peers", repeats=0),
        contenders.biolith("scores", data, "taskset", "-c", 0),
    )
    (usual,) = contenders.occzoo("scores", repeats=0)
    return [*samplers, replace(usual, note="default priors, and scores cut at a confidence of 0.1")]


def twelve_species():
    """Twelve birds: elevation on each species, and all 66 pairs"""
    _, survey = analyses.twelve_species()
    data = {
        "site": survey.site_index + 1,
        "elevation": analyses.powers(survey.sites, Elevation=1)["Elevation1"],
    }
    return contenders.occzoo("twelve_species", repeats=0) + [
        contenders.unmarked("species_unmarked", data | {"y": survey.y[:, :n]}, f"point estimate, {n} species")
        for n in (3, 8)
    ]


def sixteen_species():
    """Sixteen simulated species at 400 sites: a covariate on each, and all 120 pairs"""
    return contenders.occzoo("sixteen_species", repeats=0)


def many_sites():
    """Sites: 5 visits with covariates; the peak is that of a default fit and its LOO"""
    return _growth("Sites", "many_sites", [10_000, 100_000])


def many_species():
    """Community: 500 sites with 4 visits; the peak is that of a default fit"""
    return _growth("Species", "many_species", [25, 100])


def start_up():
    """Start-up: the least of five runs, taken in turn"""
    _, survey = analyses.oven_as_peers()

    def python(*words, **environment):
        return lambda: run([sys.executable, *words], **environment)[0]

    with tempfile.TemporaryDirectory() as folder:
        survey.to_csv(folder)
        commands = {
            "From the ovenbird's files to occzoo's summary": python("-c", FIRST_SUMMARY, folder),
            "The same with BLAS on one thread, as R is": python(
                "-c", FIRST_SUMMARY, folder, **contenders.ONE_THREAD
            ),
            "To unmarked's point estimate": lambda: (
                contenders.unmarked("oven_unmarked", _oven_data(survey)).usage
            ),
            "`import pymc`": python("-c", "import pymc"),
            "`occzoo --help`": python("-m", "occzoo", "--help"),
        }
        runs = [[command() for command in commands.values()] for _ in range(5)]
    return markdown_table(
        {
            "Job": name,
            "CPU s": f"{min(each.cpu for each in own):.2f}",
            "Wall s": f"{min(each.wall for each in own):.2f}",
        }
        for name, own in zip(commands, zip(*runs, strict=True), strict=True)
    )


def crossbill():
    """Crossbill: a dynamic model of 267 sites in 9 seasons"""
    _, survey = analyses.crossbill_as_peers()
    data = _across_sites(survey, _design(survey.visits, "date1", "date2")) | {
        "X_first": _design(survey.sites, "ele1", "ele2", "forest1"),
        "X_change": _design(survey.sites, "forest1"),
    }
    return of_one_posterior(*contenders.occzoo("crossbill_as_peers"), *contenders.stan("crossbill", data))


def _growth(size, job, sizes):
    jobs = [run_job("scaling", job, each) for each in sizes]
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


def big_map():
    """Maps: occupancy over the landscape, and its error beside that from all 4,000 draws"""
    jobs = {cells: run_job("scaling", "big_map", cells) for cells in (100_000, 1_000_000)}
    return markdown_table(
        {
            "Cells": f"{cells:,}",
            "CPU s": f"{job['seconds']:.1f}",
            "Peak MB": f"{job['peak']:,.0f}",
            "Error of means, in sds": f"{job['mean']:.3f}",
            "Error of bounds, in sds": f"{max(job['lower'], job['upper']):.3f}",
        }
        for cells, job in jobs.items()
    )


def big_average():
    """Averages: the same over a million cells, in 20 regions"""
    job = run_job("scaling", "big_average", 1_000_000)
    return markdown_table([{"CPU s": f"{job['seconds']:.1f}", "Peak MB": f"{job['peak']:,.0f}"}])


def power_run():
    """Power: 200 simulations of two species at 150 sites, in local processes"""
    job = run_job("scaling", "power_run", 200)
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
        scores,
        definitions,
        twelve_species,
        sixteen_species,
        release_fits,
        release_big_fits,
        release_one_prior,
        release_answers,
        million_sites,
        threads,
        many_sites,
        many_species,
        bird_communities,
        many_factors,
        many_seasons,
        start_up,
        big_map,
        big_average,
        camera_records,
        ebird_rows,
        power_run,
    ]
}

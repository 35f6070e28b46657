"""Do the default settings converge on hard, unscaled, real data?"""

import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import occzoo as oz
from benchmarks import analyses
from benchmarks.pages import markdown_table
from occzoo.results.fit import posterior_of

SMOOTHS = "~ s(Elevation) + s(Easting, Northing)"


def straight_line():
    design = oz.design(pd.DataFrame({"site": range(300), "x": np.linspace(0, 1, 300)}), visits=4)
    truth = pd.Series([-1, 2, 0], oz.Occupancy("~ x").coefficients(design))
    return oz.Occupancy("~ s(x)"), oz.Occupancy("~ x").simulate(design, truth, seed=1)


def cases():
    """Names, models, surveys, and the most R-hat and share of divergences allowed."""
    birds, spatial = oz.datasets.load("hubbard_brook"), analyses.landscape()
    yield "Landscape, Duchon spline", *analyses.spatial(), 1.01, 0.001
    yield "Landscape, `s(east, north)`", oz.Occupancy("~ forest + s(east, north)"), spatial, 1.01, 0.001
    yield "Landscape, `gp(east, north)`", oz.Occupancy("~ forest + gp(east, north)"), spatial, 1.01, 0.001
    yield "`s(x)` on a straight line", *straight_line(), 1.01, 0.001
    yield (
        "Hubbard Brook's OVEN, three smooths",
        oz.Occupancy(SMOOTHS, "~ s(day)"),
        birds.select("OVEN"),
        1.01,
        0.001,
    )
    pair = birds.select(["OVEN", "BTBW"])
    yield (
        "Hubbard Brook's OVEN and BTBW, six smooths",
        oz.Cooccurrence(SMOOTHS, "~ 1", "~ s(day)"),
        pair,
        1.02,
        0.002,
    )
    yield "Crossbill, 9 seasons", *analyses.crossbill(), 1.01, 0.001
    chicago = oz.read_spec(Path(__file__).parents[1] / "models" / "chicago_seasons.toml")
    yield "Chicago, 3 species in 13 seasons", chicago.model, chicago.survey, 1.01, 0.001


def run():
    rows, passed = [], True
    for name, model, survey, most_r_hat, most_diverging in cases():
        start = time.process_time()
        with warnings.catch_warnings(action="ignore", category=oz.OcczooWarning):
            fit = model.fit(survey, seed=1, progressbar=False)
        seconds, summary = time.process_time() - start, fit.summary(effects=True)
        r_hat, ess, diverging = (
            summary["r_hat"].max(),
            summary["ess_bulk"].min(),
            posterior_of(fit).draws.statistics["diverging"],
        )
        passed &= r_hat < most_r_hat and diverging.mean() < most_diverging and ess > 400
        figures = [name, len(summary), f"{r_hat:.3f}", f"{ess:,.0f}", diverging.sum(), f"{seconds:.0f}"]
        rows.append(
            dict(zip(["Fit", "Rows", "R-hat", "Least ESS", "Divergences", "CPU s"], figures, strict=True))
        )
        print(rows[-1])
    return markdown_table(rows), passed

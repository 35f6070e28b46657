"""Jobs that the last release can do too. As a script, it runs each that it reads, and prints its figures."""

import json
import sys
import time
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import occzoo as oz

FOLDER = Path(sys.argv[-1])  # with a folder of tables for each survey


def _survey(name):
    return oz.read_survey(FOLDER / name / "detections.csv", sites=FOLDER / name / "sites.csv")


def _model(name):
    if name == "twelve_as_released":
        slope = oz.Prior("Normal", mu=0, sigma=1 / _survey(name).sites["Elevation"].std(ddof=0))
        priors = {"occupancy/*/Elevation": slope, "interaction": oz.Prior("Logistic", mu=0, s=11**-0.5)}
        return oz.Cooccurrence("~ Elevation", priors=priors)
    if name == "nine_years":
        # The release takes a site's seasons as independent without being told to.
        stacked = {"independent_seasons": True} if hasattr(oz, "table") else {}
        return oz.Community("~ Elevation + I(Elevation^2) + year", "~ day + tod", **stacked)
    return {
        "readme": oz.Cooccurrence("~ forest", "~ forest", "~ trail"),
        "chicago": oz.Cooccurrence("~ Impervious"),
        "twelve": oz.Cooccurrence("~ Elevation"),
        "landscape": oz.Occupancy("~ forest + s(east, north)"),
        "levels": oz.Occupancy("~ forest", "~ (1|site)"),
    }[name]


@cache
def _fit(name):
    return _model(name).fit(_survey(name), seed=0, progressbar=False)


def _timed(call, *arguments, **options):
    start = time.process_time()
    result = call(*arguments, **options)
    return result, {"cpu": time.process_time() - start}


def fit(name, seed):
    model, survey = _model(name), _survey(name)
    model.fit(
        survey, draws=4, tune=10, chains=1, max_treedepth=1, adaptation="diag", progressbar=False
    )  # compiles
    result, figures = _timed(model.fit, survey, seed=seed, progressbar=False)
    summary = result.summary()
    return figures | {"ess": summary["ess_bulk"].min(), "r_hat": summary["r_hat"].max()}


def short_run(name, seed):
    return _timed(_model(name).fit, _survey(name), draws=30, tune=30, chains=1, seed=seed, progressbar=False)[
        1
    ]


def big_map(name, seed):
    columns = np.random.default_rng(seed).uniform([5, 5, 0], [95, 95, 1], (1_000_000, 3))
    table = pd.DataFrame(columns, columns=["east", "north", "forest"])
    _fit(name).predict("occupancy", table[:30_000], progressbar=False)
    return _timed(_fit(name).predict, "occupancy", table, progressbar=False)[1]


def compare(name, seed):
    models = {str(each): oz.Cooccurrence("~ forest", each, "~ trail") for each in ("~ forest", "~ 1", None)}
    fits = {key: model.fit(_survey(name), seed=seed, progressbar=False) for key, model in models.items()}
    return _timed(oz.compare, fits)[1]


def report(name, seed):
    fitted = _model(name).fit(_survey(name), seed=seed, progressbar=False)
    return _timed(fitted.report, FOLDER / f"{Path.cwd().name}.html")[1]


if __name__ == "__main__":
    assert Path(oz.__file__).parents[1].samefile("."), f"Another occzoo was imported: {oz.__file__}"
    warnings.simplefilter("ignore", oz.OcczooWarning)
    for line in sys.stdin:
        job, *arguments = json.loads(line)
        print(json.dumps(globals()[job](*arguments)), flush=True)

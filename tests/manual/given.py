"""The surveys, fits and files that the examples in the manual and the docstrings take for granted."""

import gzip
import re
import shutil
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import occzoo as oz
from benchmarks import ebird
from occzoo import observations as obs
from tests.readers import r_writer as r

N_SITES = 60


def sites():
    rng = np.random.default_rng(1)
    table = pd.DataFrame(
        rng.uniform(1, 99, (N_SITES, 5)).round(1), columns=["forest", "elevation", "east", "north", "area"]
    )
    kinds = {name: rng.choice(["east", "west"], N_SITES) for name in ("zone", "park", "region")}
    return table.assign(site=[f"S{n}" for n in range(N_SITES)], trail=np.arange(N_SITES) % 2, **kinds)


def simulated(model, species=None, seasons=None):
    visits = pd.DataFrame({"wind": [2, 0, 5, 1], "day": [1, 3, 8, 9], "hour": [5, 9, 6, 7], "effort": 1})
    visits["date"] = pd.Timestamp("2024-05-01") + pd.to_timedelta(visits["day"], "D")
    design = oz.design(sites(), visits, species, seasons)
    if seasons:
        design = design.with_covariates(seasons=pd.DataFrame({"season": seasons, "rain": [3, 1, 4, 2]}))
    return model.simulate(design, pd.Series(0.3, model.coefficients(design)), seed=1)


def grid(scale=1):
    along = np.arange(10.0, 100, 10)
    forest = xr.DataArray(scale * (along + along[:, None]) / 2, {"north": along[::-1], "east": along})
    return xr.Dataset({"forest": forest, "trail": 0 * forest})


@cache
def fit(interaction="~ forest"):
    return oz.Cooccurrence("~ forest", interaction, "~ trail").fit(NAMES["survey"](), seed=1)


def photos():
    rng, start = np.random.default_rng(1), pd.Timestamp("2024-05-01")
    times = start + pd.to_timedelta(rng.integers(86_400, 28 * 86_400, 400), "s")
    return pd.DataFrame(
        {
            "site": rng.choice(sites()["site"], 400),
            "species": rng.choice(["Ocelot", "Paca"], 400),
            "timestamp": times,
        }
    )


def cameras():
    return sites()[["site"]].assign(start="2024-05-01", end="2024-05-31")


_YEARS, _PAIR, _BIRDS = [2021, 2022, 2023, 2024], ["coyote", "fox"], ["dunnock", "robin", "wren"]
NAMES = {
    "survey": lambda: simulated(oz.Cooccurrence(), _PAIR),
    "other_survey": lambda: NAMES["survey"]().select(sites=["S1", "S2"]),
    "foxes": lambda: NAMES["survey"]().select(species="fox"),
    "points": lambda: simulated(oz.Occupancy()),
    "counts": lambda: simulated(oz.NMixture()),
    "audio": lambda: simulated(oz.Occupancy(observation=obs.Scores())),
    "birds": lambda: simulated(oz.Cooccurrence(), _BIRDS),
    "years": lambda: simulated(oz.Dynamic(), None, _YEARS),
    "bird_years": lambda: simulated(oz.DynamicCooccurrence(), _BIRDS, _YEARS),
    "model": lambda: fit().model,
    "fit": fit,
    "other": lambda: fit(None),
    "site_table": sites,
    "animals": lambda: pd.DataFrame({"site": ["S1", "S1", "S4", "S4"], "distance": [0, 30, 42, 120]}),
    "plots": lambda: sites().drop(columns="site"),
    "records": lambda: np.random.default_rng(1).integers(2, size=(2, N_SITES, 3)),
    "grid": grid,
    "today": grid,
    "after_logging": lambda: grid(0.5),
    "photos": lambda: photos().set_axis(["Plot", "Animal", "When"], axis=1),
    "checks": lambda: cameras().set_axis(["Plot", "Out", "In"], axis=1),
}


def _table(make):
    return lambda path: make().to_csv(path, index=False)


def _records(name, rows="y >= 0"):
    return _table(lambda: NAMES[name]().to_frame().query(rows).filter(["site", "species", "visit", "y"]))


def _raster(path):
    import rioxarray  # noqa: F401

    grid()["forest"].rename(east="x", north="y").rio.write_crs("EPSG:32618").rio.to_raster(path)


def _zipped(write):
    def zipped(path):
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder))
            shutil.make_archive(path.with_suffix(""), "zip", folder)

    return zipped


def _insights(folder):
    photos().rename(columns={"site": "deployment_id"}).to_csv(folder / "images.csv", index=False)
    places = cameras().set_axis(["placename", "start_date", "end_date"], axis=1)
    places.assign(deployment_id=places["placename"]).to_csv(folder / "deployments.csv", index=False)


def _ebird(path):
    ebird.write(path.parent, "One species", 4000)
    for ours, theirs in {"observations.txt": "ebd.txt.gz", "checklists.txt": "ebd_sampling.txt.gz"}.items():
        text = path.with_name(ours).read_bytes().replace(ebird.SPECIES.encode(), b"Hylocichla mustelina")
        path.with_name(theirs).write_bytes(gzip.compress(text))


def _birdnet(path):
    oz.simulate_recorder_study(path, sites=20, recordings=30, validated=0.05, seed=1)
    for name in ("recordings.csv", "validated.csv", "sites.csv"):
        (path / name).replace(path.with_name(name))


_Y = r.array(np.array([[1, 0, 0], [0, 0, 1.0]]), ["a", "b"], None)
_FRAME = r.s4("unmarkedFrameOccu", y=_Y)
FILES = {
    "detections.csv": _records("survey"),
    "sites.csv": _table(sites),
    "habitat.csv": _table(sites),
    "birds_{year}.csv": lambda path: [
        _records("birds")(path.with_name(f"birds_{year}.csv")) for year in _YEARS
    ],
    "heard.csv": _records("birds", "y > 0"),
    "visits.csv": _table(lambda: NAMES["birds"]().visits[["site", "visit", "wind"]]),
    "records.csv": _table(photos),
    "photos.csv": _table(photos),
    "cameras.csv": _table(cameras),
    "outages.csv": _table(lambda: cameras()[:1].assign(start="2024-05-30", end="2024-05-30")),
    "export": lambda path: oz.simulate_camera_export(path, sites=20, seed=1),
    "export.zip": _zipped(lambda folder: oz.simulate_camera_export(folder, sites=20, years=2, seed=1)),
    "insights.zip": _zipped(_insights),
    "ebd.txt.gz": _ebird,
    "results": _birdnet,
    "umf.rds": lambda path: r.rds(path, _FRAME),
    "fit.rds": lambda path: r.rds(path, r.s4("unmarkedFitOccu", data=_FRAME)),
    "project.RData": lambda path: r.workspace(
        path, y=_Y, plots=r.frame(2, site=["a", "b"], forest=[1.0, 2.0])
    ),
    "forest.tif": _raster,
    "trail.tif": _raster,
    "spec.toml": lambda path: (
        path.write_text('[data]\ndetections = "y.csv"\n[model]\nkind = "cooccurrence"\n')
        and _records("survey")(path.with_name("y.csv"))
    ),
}


def run(code, names):
    """In the current folder, with whichever of the names and files it mentions."""
    for name, write in FILES.items():
        if f'"{name}"' in code and not Path(name).exists():
            write(Path(name).absolute())
    names |= {name: make() for name, make in NAMES.items() if re.search(rf"(?<![.\w]){name}\b", code)}
    exec(code, names)

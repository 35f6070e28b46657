"""Does each check flag the misfit that it is meant for, and leave the true model alone?"""

import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import occzoo as oz
from benchmarks.pages import markdown_table

SIMULATIONS, SITES, VISITS = 50, 250, 6
MISFITS = {
    "detection differs between sites": ["MacKenzie-Bailey", "Freeman-Tukey by site"],
    "detection falls over the visits": ["Freeman-Tukey by visit"],
    "a detection makes the next likelier": ["Adjacent repeats"],
    "the species share sites": ["Sites with both"],
    "the species share visits": ["Visits with both"],
    "occupancy is curved in a covariate": ["Occupancy residuals"],
    "detection follows an omitted covariate": ["Detection residuals"],
    "occupancy follows a spatial field": ["Spatial correlation in occupancy"],
    "detection follows a spatial field": ["Spatial correlation in detection"],
}
MODEL = oz.Cooccurrence("~ forest", interaction=None)


def survey(misfit, seed):
    """Two species, drawn without occzoo's simulator. Arrays are site by visit by species."""
    (
        rng,
        (
            heterogeneous,
            falling,
            repeats,
            sites_shared,
            visits_shared,
            curved,
            omitted,
            field,
            detection_field,
        ),
    ) = (
        np.random.default_rng(seed),
        (misfit == each for each in MISFITS),
    )
    forest, wind = rng.normal(size=(SITES, 1, 1)), rng.normal(size=(SITES, VISITS, 1))
    east, north = rng.uniform(0, 100, (2, SITES, 1, 1))
    wave = 2 * np.sin(east / 10) * np.cos(north / 10) * 1.5
    psi = (
        0.3
        + 0.6 * forest
        + 1.5 * curved * (forest**2 - 1)
        + field * wave
        + 3 * sites_shared * rng.choice([-1, 1], (SITES, 1, 1))
    )
    z = rng.random((SITES, 1, 2)) < expit(psi)
    p = np.full((SITES, VISITS, 2), -0.4) + omitted * wind + detection_field * wave
    p += 1.8 * heterogeneous * rng.normal(size=(SITES, 1, 2)) + falling * np.linspace(1, -1, VISITS)[:, None]
    p += 2 * visits_shared * rng.choice([-1, 1], (SITES, VISITS, 1))
    y = np.zeros(p.shape)
    for visit in range(VISITS):
        y[:, visit] = z[:, 0] * (
            rng.random((SITES, 2)) < expit(p[:, visit] + repeats * (2.5 * y[:, visit - 1] - 1))
        )
    site, visit, species = np.indices(y.shape).reshape(3, -1)
    records = {
        "site": site,
        "visit": visit,
        "species": np.array(["a", "b"])[species],
        "wind": wind[site, visit, 0],
    }
    records["y"] = np.where(rng.random((SITES, VISITS, 1)) < 0.1, np.nan, y).ravel()
    sites = {"site": range(SITES), "forest": forest.ravel(), "east": east.ravel(), "north": north.ravel()}
    return oz.read_survey(pd.DataFrame(records), pd.DataFrame(sites))


def checked(misfit, seed):
    with warnings.catch_warnings(action="ignore", category=oz.OcczooWarning):
        fit = MODEL.fit(survey(misfit, seed), draws=200, tune=200, chains=1, seed=seed, progressbar=False)
    return fit.check(replicates=200, seed=seed)


def run():
    def flagged(misfit, n):
        return [set(checked(misfit, seed).flagged["check"]) for seed in range(n)]

    true_model, rows, passed = flagged(None, 2 * SIMULATIONS), [], True
    for misfit, checks in MISFITS.items():
        found = flagged(misfit, SIMULATIONS)
        for check in checks:
            caught, false = (np.mean([check in each for each in runs]) for runs in (found, true_model))
            passed &= caught >= 0.8 and false <= 0.1
            rows.append(
                {
                    "Check": check,
                    "Misfit": misfit,
                    "Flags the misfit": f"{caught:.0%}",
                    "Flags the true model": f"{false:.0%}",
                }
            )
    return markdown_table(rows), passed

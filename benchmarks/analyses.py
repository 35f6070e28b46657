"""The surveys and models of the benchmarks. As a script, it fits one as a user would."""

import json
import sys
import time
import warnings

import numpy as np
import pandas as pd

import occzoo as oz
from occzoo import observations as obs

# What the peers' programs have. They are given outright, so that no comparison rests on occzoo's defaults.
PEERS_PRIORS = oz.Prior("Normal", mu=0, sigma=1)


def landscape():
    return oz.simulate_landscape(sites=250, seed=1).survey


def powers(table, **degrees):
    """Orthogonal polynomials x1, x2, ... of each column x, with mean 0 and sd 1: the easiest to sample."""
    columns = {}
    for name, degree in degrees.items():
        basis = np.linalg.qr(np.vander(table[name] - table[name].mean(), degree + 1, increasing=True)).Q
        columns |= {f"{name}{k}": basis[:, k] * len(table) ** 0.5 for k in range(1, degree + 1)}
    return table.filter(["site", "season", "visit"]).assign(**columns)


def chicago():
    urban = dict.fromkeys(["occupancy", "interaction", "detection", "detection_interaction"], "~ urban")
    model = oz.Cooccurrence(**urban, detection_model="joint", priors=oz.Prior("Logistic", mu=0, s=1))
    return model, oz.datasets.load("chicago").with_pca("urban", ["Impervious", "Ndvi", "Population_density"])


def spatial():
    priors = {
        "*": oz.Prior("Normal", mu=0, sigma=1.1547),
        "occupancy/*/s(east, north)": oz.Prior("Gamma", alpha=0.05, beta=0.005, on="precision"),
    }
    model = oz.Occupancy('~ forest + s(east, north, k=15, bs="ds", m=c(1, 0.5))', priors=priors)
    return model, landscape()


def crossbill():
    with warnings.catch_warnings(action="ignore", category=oz.OcczooWarning):
        survey = oz.datasets.load("crossbill").drop_missing("date")
    return oz.Dynamic("~ ele + I(ele^2) + forest", "~ forest", "~ forest", "~ date + I(date^2)"), survey


def crossbill_as_peers():
    _, survey = crossbill()
    sites, visits = powers(survey.sites.reset_index(), ele=2, forest=1), powers(survey.visits, date=2)
    model = oz.Dynamic(
        "~ ele1 + ele2 + forest1", "~ forest1", "~ forest1", "~ date1 + date2", priors=PEERS_PRIORS
    )
    return model, survey.with_covariates(sites=sites, visits=visits)


def community(more=""):
    return oz.Community(f"~ Elevation + I(Elevation^2){more}", "~ day + tod"), oz.datasets.load(
        "hubbard_brook"
    )


def community_factors():
    return community(" + latent(k=2)")


def community_spatial_factors():
    return community(" + latent(Easting, Northing, k=2)")


def community_trends():
    return community(" + I(season) + (1|site)")[0], oz.datasets.load("hubbard_brook_seasons")


def oven_as_peers():
    survey = oz.datasets.load("hubbard_brook").select(species="OVEN")
    sites, visits = powers(survey.sites.reset_index(), Elevation=2), powers(survey.visits, day=2, tod=1)
    model = oz.Occupancy("~ Elevation1 + Elevation2", "~ day1 + day2 + tod1", priors=PEERS_PRIORS)
    return model, survey.with_covariates(sites=sites, visits=visits)


def scores(floor=-2.2):
    rng, sites, recordings = np.random.default_rng(1), 200, 500
    forest, wind = rng.normal(size=sites), rng.normal(size=(sites, recordings))
    holds = (rng.logistic(size=sites) < forest)[:, None] & (rng.logistic(size=wind.shape) < -2 - 0.5 * wind)
    y = np.maximum(np.where(holds, rng.normal(0, 1.6, wind.shape), rng.normal(-3.5, 1.3, wind.shape)), floor)
    site, visit = np.divmod(np.arange(y.size), recordings)
    table = pd.DataFrame({"site": site, "visit": visit + 1, "y": y.ravel(), "wind": wind.ravel()})
    survey = oz.read_survey(table, pd.DataFrame({"site": range(sites), "forest": forest}))
    return oz.Occupancy("~ forest", observation=obs.Scores("~ wind", threshold=floor)), survey


def scores_as_peers():
    """With nothing censored, which biolith cannot model."""
    priors = dict.fromkeys(["occupancy", "detection"], PEERS_PRIORS)
    return oz.Occupancy("~ forest", observation=obs.Scores("~ wind"), priors=priors), scores(-90)[1]


def twelve_species():
    return oz.Cooccurrence("~ Elevation"), oz.datasets.load("hubbard_brook")


def sixteen_species():
    """Like the birds in effort, from rare to common, with every pair a little attracted or repelled."""
    rng, model = np.random.default_rng(1), oz.Cooccurrence("~ forest")
    design = oz.design(pd.DataFrame({"site": range(400), "forest": rng.normal(size=400)}), 3, species=16)
    labels = model.coefficients(design)
    process, term = labels.get_level_values("process"), labels.get_level_values("term")
    truth = pd.Series(rng.normal(0, np.where(process == "interaction", 0.3, 0.7)), labels)
    truth[(process == "occupancy") & (term == "Intercept")] = np.linspace(-2.5, 1.5, 16)
    return model, model.simulate(design, truth, seed=1)


def answer(name):
    model, survey = globals()[name]()
    start = time.process_time()
    summary = model.fit(survey, seed=1, progressbar=False).summary()
    run = [time.process_time() - start, summary["ess_bulk"].min(), summary["r_hat"].max()]
    print(summary)
    print(json.dumps([*run, summary["mean"].tolist(), summary["sd"].tolist()]))


def sampling(name, repeats):
    """Sampling alone, warm-up and set-up included, averaged over seeds."""
    from benchmarks.measuring import described
    from occzoo.inference.sampling import sample
    from occzoo.inference.settings import Settings
    from occzoo.model.binding import BoundModel
    from occzoo.progress import showing

    model, survey = globals()[name]()
    sample(BoundModel(model, survey), Settings(seed=0, draws=4, tune=10, chains=1, max_treedepth=1))
    runs = []
    for seed in range(1, int(repeats) + 1):
        bound, start = BoundModel(model, survey), time.process_time()
        with showing(False):
            draws = sample(bound, Settings(seed=seed))
        runs.append([time.process_time() - start, *described(draws.values)])
    print(json.dumps(runs))


if __name__ == "__main__":
    {"answer": answer, "sampling": sampling}[sys.argv[1]](*sys.argv[2:])

"""occzoo alone, on large inputs. As a script, it runs one job and prints what it timed as JSON."""

import json
import os
import sys
import time
import timeit
import warnings
from unittest.mock import patch

import loky
import numpy as np
import pandas as pd

import occzoo as oz
from benchmarks import analyses
from occzoo.inference import nuts
from occzoo.inference.batches import InProcess
from occzoo.inference.density import log_posterior
from occzoo.model.binding import BoundModel


def _fit_and_cells(cells):
    model, survey = analyses.spatial()
    columns = np.random.default_rng(1).uniform([5, 5, -2], [95, 95, 2], (cells, 3))
    return model.fit(survey, seed=1, progressbar=False), pd.DataFrame(
        columns, columns=["east", "north", "forest"]
    )


def big_map(cells):
    """The errors are root mean squares, over as many of the cells as still get every draw."""
    fit, table = _fit_and_cells(cells)
    table.loc[::100, "forest"] = np.nan
    start = time.process_time()
    predicted = fit.predict("occupancy", table, progressbar=False)
    seconds = time.process_time() - start
    assert predicted["mean"].isna().equals(table["forest"].isna())
    exact, statistics = (
        fit.predict("occupancy", table[:10_000], progressbar=False),
        ["mean", "lower", "upper"],
    )
    errors = (predicted[statistics][:10_000] - exact[statistics]).div(exact["sd"], axis=0)
    return {"seconds": seconds, **(errors**2).mean() ** 0.5}


def big_average(cells):
    fit, table = _fit_and_cells(cells)
    start = time.process_time()
    averages = fit.average(
        "occupancy", table.assign(region=np.arange(cells) % 20), "region", progressbar=False
    )
    assert averages["rows"].sum() == cells
    return {"seconds": time.process_time() - start}


def gradient_ms(model, survey):
    """The least of several timings, which is the one that other work disturbed least."""
    bound = BoundModel(model, survey)
    function = log_posterior(bound, bound.likelihood.coefficients)
    position = np.random.default_rng(0).normal(0, 0.3, function.size)
    assert np.isfinite(function(position)[1]).all()
    return 1000 * min(timeit.repeat(lambda: function(position), number=1, repeat=100))


def simulated(model, design):
    return model.simulate(design, pd.Series(0.2, model.coefficients(design)), seed=1)


def many_seasons(seasons):
    visits = pd.MultiIndex.from_product(
        [range(300), range(seasons), range(3)], names=["site", "season", "visit"]
    )
    visits = visits.to_frame(index=False).assign(rain=lambda table: np.sin(table["season"] + table["site"]))
    model = oz.Dynamic(colonization="~ rain", extinction="~ rain", detection="~ visit")
    return {
        "gradient": gradient_ms(
            model, simulated(model, oz.design(pd.DataFrame({"site": range(300)}), visits=visits))
        )
    }


def many_sites(sites):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"site": np.arange(sites), "forest": rng.normal(size=sites)})
    visits = pd.DataFrame({"site": np.arange(sites).repeat(5), "visit": np.tile(np.arange(5), sites)})
    model = oz.Occupancy("~ forest", "~ wind")
    survey = simulated(model, oz.design(table, visits=visits.assign(wind=rng.normal(size=5 * sites))))
    assert np.isfinite(model.fit(survey, seed=1, progressbar=False).loo().elpd)
    return {"gradient": gradient_ms(model, survey)}


def many_species(species):
    table = pd.DataFrame({"site": range(500), "forest": np.random.default_rng(1).normal(size=500)})
    model, design = oz.Community("~ forest"), oz.design(table, visits=4, species=species)
    labels = model.coefficients(design)
    survey = model.simulate(
        design, pd.Series(0.5, labels[labels.get_level_values("species") == "community"]), seed=1
    )
    model.fit(survey, seed=1, progressbar=False).summary()
    return {"gradient": gradient_ms(model, survey)}


def power_run(simulations):
    """In this process and then in local ones, on one design. Sampling alone is what nutpie takes."""
    model, sampling = oz.Cooccurrence(), []
    truth = pd.Series([0, 0, 1, -1, -1], model.coefficients(oz.design(1, species=2)))
    oz.power(model, truth, [(150, 4)], 2, executor=InProcess(), progressbar=False)
    run_sampler = nuts.run

    def timed(*arguments, **variables):
        start = time.process_time()
        result = run_sampler(*arguments, **variables)
        sampling.append(time.process_time() - start)
        return result

    with patch.object(nuts, "run", timed):
        oz.power(model, truth, [(150, 4)], simulations, executor=InProcess(), progressbar=False, cores=1)
    start = sum(os.times()[:4])
    oz.power(model, truth, [(150, 4)], simulations, progressbar=False)
    loky.get_reusable_executor(reuse=True).shutdown()  # so that the workers' time is counted
    return {"sampling": sum(sampling), "whole": sum(os.times()[:4]) - start}


if __name__ == "__main__":
    warnings.simplefilter("ignore", oz.OcczooWarning)
    print(json.dumps(globals()[sys.argv[1]](*map(int, sys.argv[2:]))))

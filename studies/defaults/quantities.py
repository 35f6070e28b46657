"""What papers report, read from a fit through its public calls, beside the truth."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit


@dataclass(frozen=True)
class Quantity:
    name: str
    measure: Callable  # from a fit and a Simulated: the posterior's mean, median and interval, and the truth
    skewed: bool = False

    def score(self, fit, simulated):
        posterior, truth = self.measure(fit, simulated)
        return {
            "truth": float(truth),
            "estimate": float(posterior["median" if self.skewed else "mean"]),
            "lower": float(posterior["lower"]),
            "upper": float(posterior["upper"]),
        }


def _key(name, species):
    return (name, species) if species else name


def _describe(draws):
    lower, median, upper = np.quantile(draws, [0.025, 0.5, 0.975])
    return {"mean": np.mean(draws), "median": median, "lower": lower, "upper": upper}


def _average(draws):
    """Over sites, visits and species, within each draw."""
    return _describe(draws.to_numpy().reshape(draws.sizes["chain"] * draws.sizes["draw"], -1).mean(axis=1))


def average(name, quantity, species=None, skewed=False):
    def measure(fit, simulated):
        draws = fit.predict(quantity, species=species, draws=True)
        return _average(draws), simulated.values[_key(quantity, species)]

    return Quantity(name, measure, skewed)


def state_share(name, state):
    def measure(fit, simulated):
        return _average(fit.predict("state", draws=True).sel(state=state)), simulated.values["state", state]

    return Quantity(name, measure)


def least_seen(name):
    """The mean occupancy of the species with the fewest detections."""

    def measure(fit, simulated):
        species = min(simulated.y, key=lambda each: simulated.y[each].sum())
        return average(name, "occupancy", species).measure(fit, simulated)

    return Quantity(name, measure, skewed=True)


def slope(name, process, term, per=1, species=""):
    def measure(fit, simulated):
        start, end = simulated.predictors[_key(process, species)](pd.DataFrame({term: [0, per]}))
        return per * fit.summary().loc[process, species, term], end - start

    return Quantity(name, measure)


def intercept(name, process, species):
    """Of a process that has no covariates, such as an interaction."""

    def measure(fit, simulated):
        truth = simulated.predictors[process, species].intercept
        return fit.summary().loc[process, species, "Intercept"], truth

    return Quantity(name, measure)


def contrast(name, process, weights, species=None, **columns):
    """A weighted sum of the linear predictor at the rows that `columns` give."""

    def measure(fit, simulated):
        rows = pd.DataFrame(columns)
        draws = fit.predict(process, rows, species=species, scale="link", draws=True).to_numpy()
        return _describe(draws @ weights), simulated.predictors[_key(process, species)](rows) @ weights

    return Quantity(name, measure)


def occupancy_at(name, **covariates):
    def measure(fit, simulated):
        row = pd.DataFrame([covariates])
        return fit.predict("occupancy", row).iloc[0], expit(simulated.predictors["occupancy"](row))[0]

    return Quantity(name, measure)


def trend(name, species=""):
    def measure(fit, simulated):
        return fit.trend().loc[species], simulated.values[_key("trend", species)]

    return Quantity(name, measure)

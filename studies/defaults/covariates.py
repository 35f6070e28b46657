"""Covariates in field units, and the true effects of them. Nothing here comes from occzoo.

Each function adds columns to a table of sites or visits. A column that ends in `_effect` is standard normal, and
is hidden from the fit.
"""

import numpy as np
from scipy.stats import lognorm

CENTRES = {"forest": 50, "elevation": 600, "wind": 12}
ELEVATION_SD = 150
HOUSING = lognorm(1.5, scale=3)
HOUSING_IQR, HOUSING_SD = HOUSING.ppf(0.75) - HOUSING.ppf(0.25), HOUSING.std()


class Linear:
    """A true linear predictor. Its intercept is at the CENTRES, where columns that a table lacks also sit."""

    def __init__(self, intercept, **slopes):
        self.intercept, self.slopes = intercept, slopes

    def __call__(self, table):
        eta = np.full(len(table), float(self.intercept))
        for name, slope in self.slopes.items():
            if name in table:
                eta += slope * (table[name].to_numpy() - CENTRES.get(name, 0))
        return eta


def forest(rng, table):
    """Per cent; the sd is 25."""
    return {"forest": 100 * rng.beta(1.5, 1.5, len(table))}


def elevation(rng, table):
    """Metres."""
    return {"elevation": rng.normal(CENTRES["elevation"], ELEVATION_SD, len(table))}


def temperature(rng, table):
    """Degrees from the mean, with an sd of 1 and a correlation of -0.9 with elevation."""
    height = (table["elevation"].to_numpy() - CENTRES["elevation"]) / ELEVATION_SD
    return {"temperature": -0.9 * height + rng.normal(0, 0.19**0.5, len(table))}


def housing(rng, table):
    """Houses a square kilometre."""
    return {"housing": HOUSING.rvs(len(table), random_state=rng)}


def wetland(rng, table):
    """Per cent; four sites in five have none."""
    return {"wetland": (rng.random(len(table)) < 0.2) * 100 * rng.beta(1.2, 6, len(table))}


def pond(rng, table):
    """1 at 8% of the sites."""
    return {"pond": rng.permutation(1 * (np.arange(len(table)) < 0.08 * len(table)))}


def coordinates(rng, table):
    """UTM metres, in a square of 20 km."""
    east, north = rng.uniform(0, 20_000, (2, len(table)))
    return {"east": 500_000 + east, "north": 4_800_000 + north}


def wind(rng, table):
    """Kilometres an hour; the sd is 6."""
    return {"wind": rng.gamma(4, 3, len(table))}


def effort(rng, table):
    """Days of a week's trapping: a third of the cameras fail early, and one in 100 is left out for four weeks."""
    days = [1, 2, 3, 4, 5, 6, 7, 28]
    return {"effort": rng.choice(days, len(table), p=[*[0.055] * 6, 0.66, 0.01])}


def visit_effect(rng, table):
    """Shared by all sites on their first visit, on their second, and so on."""
    return {"visit_effect": rng.normal(size=table["visit"].max())[table["visit"] - 1]}


def noise(rng, table):
    return {"noise_effect": rng.normal(size=len(table))}


def site_effect(rng, table):
    return {"site_effect": rng.normal(size=len(table))}


def idle(count):
    return lambda rng, table: {f"x{j}": rng.normal(size=len(table)) for j in range(count)}


def blocks(name, count):
    """A factor whose levels, such as `g00`, are equal runs of rows."""

    def columns(rng, table):
        level = np.arange(len(table)) * count // len(table)
        return {name: [f"{name}{i:02}" for i in level], f"{name}_effect": rng.normal(size=count)[level]}

    return columns


def observers(count):
    def columns(rng, table):
        who = rng.integers(count, size=len(table))
        return {"observer": [f"o{i:02}" for i in who], "observer_effect": rng.normal(size=count)[who]}

    return columns


def factor(name, shares):
    return lambda rng, table: {name: rng.choice(list(shares), len(table), p=list(shares.values()))}

"""Small simulated surveys, for R to answer on. Run this, and then answers.R, to make the tests' files again.

Each has a row a site: its `x`, then a covariate `w` and a record `y` for each visit.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

FOLDER = Path(__file__).parent / "surveys"
SITES, VISITS, LIMIT, BREAKS = 70, 4, 10, np.array([0, 25, 50, 75, 100])


def simulated(seed=1):
    rng = np.random.default_rng(seed)
    x, w = rng.normal(size=(SITES, 1)).round(2), rng.normal(size=(SITES, 3 * VISITS)).round(2)

    def chance(p):
        return rng.random(np.shape(p)) < p

    def category(weights):
        return (weights + rng.gumbel(size=weights.shape)).argmax(axis=-1)

    def with_gaps(y):
        missed = rng.random(y.shape) < 0.08
        missed[:, ::VISITS] = False
        return np.where(missed, np.nan, y)

    every_p = expit(0.6 * w)
    p, present, number = every_p[:, :VISITS], chance(expit(0.3 + x)), rng.poisson(np.exp(0.7 + 0.5 * x))
    seasons = [present]
    for _ in range(2):
        seasons.append(chance(np.where(seasons[-1], 0.7, expit(x - 1))))
    trios = np.indices((2, 2, 2)).reshape(3, -1)
    trio = trios.T[
        category(x * (trios[0] - trios[1]) + 0.8 * trios[0] * trios[1] - 0.8 * trios[1] * trios[2])
    ]
    state = category(x * [0, 0.5, 1])[:, None]
    clumped = rng.poisson(np.exp(1 + 0.5 * x) * rng.gamma(2, 0.5, x.shape)) * chance(0 * x + 0.8)
    first_found = p * np.cumprod(np.hstack([0 * x + 1, 1 - p]), axis=1)[:, :-1]
    rings = softmax(np.log(np.diff(BREAKS**2))) * np.exp(
        -(((BREAKS[1:] - 12.5) / np.exp(3.9 + 0.2 * x)) ** 2) / 2
    )
    waits = rng.weibull(1.4, p.shape) / np.exp(0.5 * w[:, :VISITS] - 1.8)
    records = {
        "detections": with_gaps(present * chance(p)),
        "species": trio.repeat(VISITS, axis=1) * chance(np.tile(p, 3)),
        "seasons": with_gaps(np.hstack(seasons).repeat(VISITS, axis=1) * chance(every_p)),
        "units": (present * chance(0 * x + [0.7] * 3)).repeat(VISITS, axis=1) * chance(every_p),
        "mistakes": chance(np.where(present, expit(1 + w[:, :VISITS]), 0.1)),
        "states": np.minimum(state, 1 + chance(0 * p + 0.6)) * chance(p),
        "any_individual": with_gaps(rng.binomial(number, p / 2) > 0),
        "individuals": with_gaps(rng.binomial(clumped, p)),
        # One visit, since occuCOP takes only each site's total.
        "events": present * rng.poisson(np.exp(1 + 0.5 * w[:, :1])),
        "removals": rng.poisson(np.exp(1 + 0.5 * x) * first_found),
        "distances": rng.poisson(np.exp(2 + 0.5 * x) * rings),
        "times": np.where(present, np.clip(waits, 0.01, LIMIT), LIMIT).round(2),
    }
    for name, y in records.items():
        columns = ["x", *(f"{kind}{at + 1}" for kind in "wy" for at in range(y.shape[1]))]
        yield name, pd.DataFrame(np.hstack([x, w[:, : y.shape[1]], y]), columns=columns)
    # The last two lie beyond the rest, and are only predicted.
    points = np.vstack([rng.uniform(-1, 1, (43, 2)).round(3), [[1.2, 0.1], [-1.1, -1.3]]])
    yield "points", pd.DataFrame(points, columns=["x", "y"])


if __name__ == "__main__":
    for name, table in simulated():
        table.to_csv(FOLDER / f"{name}.csv", index=False, float_format="%g")

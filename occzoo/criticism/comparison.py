"""Which model predicts a new site best."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd
import xarray as xr
from arviz_stats import compare as arviz_compare

from occzoo.criticism.loo import Loo
from occzoo.errors import InputError
from occzoo.results.fit import Fit


def compare(fits: Mapping[str, Any]) -> pd.DataFrame:
    """ArviZ's table for named fits to the same records, best first, with sites matched by id."""
    if not isinstance(fits, Mapping) or len(fits) < 2:
        raise InputError("compare takes a dict of two or more fits, such as {'joint': fit, 'plain': other}.")
    scores = {name: fit.loo() if isinstance(fit, Fit) else fit for name, fit in fits.items()}
    first = next(iter(scores))
    for name, score in scores.items():
        if not isinstance(score, Loo):
            raise InputError(f"{name!r} is a {type(score).__name__}, not a fit or the result of fit.loo().")
        scores[first].records.require_same(score.records, (first, name))
    pointwise = {name: score.elpd_i.sel(site=scores[first].elpd_i["site"]) for name, score in scores.items()}
    # Only differences matter to the weights, and ArviZ's exp() underflows on sites with many visits.
    best = xr.concat(list(pointwise.values()), "model").max("model")
    aligned = {name: replace(score, elpd_i=pointwise[name] - best) for name, score in scores.items()}
    return arviz_compare(aligned, round_to="none").rename_axis("model")

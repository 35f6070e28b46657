"""Which model predicts a new site best."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats import compare as arviz_compare

from occzoo.criticism.forecasts import ForecastScore
from occzoo.criticism.kfold import KFoldScore
from occzoo.criticism.loo import Loo, loo
from occzoo.criticism.scores import Records
from occzoo.errors import InputError, listing, warn
from occzoo.inference.batches import Batch, InProcess
from occzoo.results.fit import Fit, posterior_of

MOST_REFITS = 10
# Importance sampling that fails is too hopeful. A site is allowed to lose this many times its effective parameters.
_WORST_LOSS = 2
# So few doubtful sites, worth so little, can only swap models that are level anyway.
_FEW_SITES, _SLIGHT_ELPD = 0.01, 4


def compare(
    fits: Mapping[str, Any],
    refit: int = MOST_REFITS,
    executor: Executor | str | None = None,
    store: str | Path | None = None,
    progressbar: bool = True,
) -> pd.DataFrame:
    """Rank fits to the same records by how well they predict a new site.

    Args:
        fits: A dict by name. Each is scored by LOO; or give the results of `fit.kfold()` or `fit.forecast_score()`.
        refit: The most sites of a fit to score by exact refits, where importance sampling fails.
        executor: Where the fits run: any `concurrent.futures.Executor`, a Dask client, or a scheduler's address.
        store: A folder that keeps each finished fit, so that a second call resumes.
        progressbar: False silences the progress bar.

    Returns:
        ArviZ's table, best first. Read `elpd_diff` beside its standard error, `dse`. `weight` is a stacking share,
        not an AIC weight or the probability of being best. `unreliable` marks a model whose doubtful sites could
        change its place.

    Example:
        >>> oz.compare({"interacting": fit, "separate": other})
    """
    if not isinstance(fits, Mapping) or len(fits) < 2:
        raise InputError("compare takes a dict of two or more fits, such as {'joint': fit, 'plain': other}.")
    _require_comparable(fits)
    batch = Batch(executor or InProcess(), store, progressbar)
    scores = {
        name: loo(posterior_of(fit), refit, batch) if isinstance(fit, Fit) else fit
        for name, fit in fits.items()
    }
    sites = next(iter(scores.values())).elpd_i["site"]
    pointwise = {name: score.elpd_i.sel(site=sites) for name, score in scores.items()}
    # Only differences matter to the weights, and ArviZ's exp() underflows on sites with many visits.
    best = xr.concat(list(pointwise.values()), "model").max("model")
    aligned = {name: replace(score, elpd_i=pointwise[name] - best) for name, score in scores.items()}
    table = arviz_compare(aligned, method="stacking", round_to="none").rename_axis("model")
    for name, score in scores.items():
        if score.warning and not table.loc[name, "diag_elpd"]:
            table.loc[name, "diag_elpd"] = "refits did not converge"
    table["weight_kind"] = "stacking, not AIC"
    table["unreliable"] = pd.Series({name: _could_move(name, scores) for name in scores})
    if doubts := [f"{name!r} ({doubt})" for name, doubt in table["diag_elpd"][table["unreliable"]].items()]:
        warn(
            f"The ranking is unreliable: the scores of {', '.join(doubts)} are in doubt by enough to change it. "
            "Where Pareto k is too high, compare the results of fit.kfold(), "
            f"or allow more exact refits than refit={refit}."
        )
    return table


def _plausible(score: Any) -> tuple[float, float]:
    """How low and how high the elpd could be, were its doubtful sites scored exactly."""
    if not isinstance(score, Loo):
        return (-np.inf, np.inf) if score.warning else (score.elpd, score.elpd)
    doubtful = [*score.unreliable_sites, *(score.refitted if score.warning else ())]
    effective = float(np.abs(score.p_loo_i.sel(site=doubtful)).sum())
    if len(doubtful) <= _FEW_SITES * score.n_data_points and _WORST_LOSS * effective < _SLIGHT_ELPD:
        return score.elpd, score.elpd
    # No site is predicted better for being left out.
    return score.elpd - _WORST_LOSS * effective, score.elpd + effective


def _could_move(name: str, scores: Mapping[str, Any]) -> bool:
    low, high = _plausible(scores[name])
    others = (_plausible(score) for other, score in scores.items() if other != name)
    return low < high and any(low < their_high and their_low < high for their_low, their_high in others)


def _require_comparable(fits: Mapping[str, Any]) -> None:
    for name, fit in fits.items():
        if not isinstance(fit, Fit | Loo | KFoldScore | ForecastScore):
            raise InputError(
                f"{name!r} is a {type(fit).__name__}, not a fit or the result of fit.loo() or fit.kfold()."
            )
    records = {
        name: Records.of(posterior_of(fit).bound) if isinstance(fit, Fit) else fit.records
        for name, fit in fits.items()
    }
    first = next(iter(fits))
    for name in fits:
        records[first].require_same(records[name], (first, name))
    if len(schemes := {getattr(fit, "scheme", Loo.scheme) for fit in fits.values()}) > 1:
        raise InputError(
            f"These scores are for different tasks: predicting {listing(sorted(schemes))}. Use one kind."
        )
    folds = [fit.folds for fit in fits.values() if isinstance(fit, KFoldScore)]
    if not all(each.equals(folds[0]) for each in folds):
        warn(
            "The scores come from different folds, which adds noise to their differences. Use one k and one seed."
        )

"""Predictions from several fits, mixed by their stacking weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from occzoo.criticism.comparison import compare
from occzoo.errors import InputError
from occzoo.results.fit import Fit
from occzoo.results.prediction import Predictions, find_quantity
from occzoo.results.rows import NewData, Rows
from occzoo.results.summaries import STATISTICS, describe


def predict_stacked(
    fits: Mapping[str, Fit],
    quantity: str,
    newdata: NewData = None,
    weights: "Mapping[str, float] | pd.Series | None" = None,
    species: Any = None,
    given: Any = None,
    groups: Any = "keep",
) -> Any:
    """As `fit.predict`, from a mixture of the fits' posteriors. Without `weights`, `compare` gives them."""
    shares = pd.Series(compare(fits)["weight"] if weights is None else weights, dtype=float)
    if set(shares.index) != set(fits) or not (shares >= -1e-9).all() or not shares.sum() > 0:
        raise InputError("weights needs a number, 0 or above, for each fit by name.")
    total = min(len(fit.pooled) for fit in fits.values())
    counts = (shares.clip(lower=0) / shares.sum() * total).round().astype(int)
    members = []
    for name, fit in fits.items():
        if counts[name]:
            values = fit.pooled[np.linspace(0, len(fit.pooled) - 1, counts[name]).astype(int)]
            found = find_quantity(fit.bound, quantity, species, given, "response")
            members.append((fit, Predictions(fit.bound, values[None], found, groups=groups)))
    lead = members[0][1]
    if any(each.quantity.outputs != lead.quantity.outputs for _, each in members):
        raise InputError(
            f"The fits give {quantity!r} for different species or states. Name one with species=."
        )
    rows = [each.rows(newdata) for _, each in members]
    if newdata is None:
        rows = _on_common_rows(rows)
    usable = np.all([each.usable for each in rows], axis=0)
    outside = (
        np.any([each.outside(fit.covariates) for (fit, _), each in zip(members, rows, strict=True)], axis=0)
        if newdata is not None
        else usable
    )
    statistics = np.full((len(usable), lead.quantity.n_outputs, len(STATISTICS)), np.nan)
    at, size = np.flatnonzero(usable), max(1, min(each.chunk_size(total) for _, each in members))
    for chunk in (at[first : first + size] for first in range(0, len(at), size)):
        draws = [each.at(own, chunk) for (_, each), own in zip(members, rows, strict=True)]
        statistics[chunk] = describe(np.concatenate(draws))
    return (
        lead.as_table(rows[0], statistics)
        if rows[0].grid is None
        else lead.as_grid(rows[0], statistics, outside)
    )


def _on_common_rows(rows: list[Rows]) -> list[Rows]:
    """One fit may predict by site and another by visit, or list the sites in another order."""
    ids = max((each.ids for each in rows), key=lambda ids: ids.shape[1])
    aligned = []
    for each in rows:
        at = pd.MultiIndex.from_frame(each.ids).get_indexer(pd.MultiIndex.from_frame(ids[list(each.ids)]))
        frames = {owner: frame.iloc[at].reset_index(drop=True) for owner, frame in each.frames.items()}
        aligned.append(Rows(ids, frames, each.usable[at] & (at >= 0)))
    return aligned

"""Predictions from several fits, mixed by their stacking weights."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from occzoo.criticism.comparison import compare
from occzoo.errors import InputError, listing
from occzoo.model.structure import Quantity
from occzoo.observations.responses import by_species
from occzoo.results.efforts import at_full_effort
from occzoo.results.fit import Fit, posterior_of
from occzoo.results.prediction import Predictions
from occzoo.results.requests import find_quantity, full_label
from occzoo.results.rows import NewData, Rows
from occzoo.results.summaries import STATISTICS, describe

_STEPS = {"left": "out of", "entered": "into", "all": "into"}
_REMEDIES = {
    "species": "Name a species that both have with species=, or leave one of them out.",
    "effort": "Fit both with one full_effort=, and with effort scaling detection in both or in neither.",
}


def predict_stacked(
    fits: Mapping[str, Fit],
    quantity: str,
    newdata: NewData = None,
    weights: "Mapping[str, float] | pd.Series | None" = None,
    species: Any = None,
    given: Any = None,
    groups: Any = "keep",
    source: str | None = None,
    level: float = 0.95,
) -> Any:
    """Predict from a mixture of several fits. The quantity must mean the same in each, whatever its weight.

    Args:
        fits: A dict by name.
        quantity, newdata, species, given, groups, source, level: As in `fit.predict`.
        weights: One for each name. By default, those of `oz.compare`.

    Returns:
        A table or a grid, as from `fit.predict`.

    Example:
        >>> oz.predict_stacked({"interacting": fit, "separate": other}, "occupancy", {"forest": [10, 90]})
    """
    if not isinstance(fits, Mapping) or not fits or not all(isinstance(fit, Fit) for fit in fits.values()):
        raise InputError("predict_stacked takes a dict of fits, such as {'joint': fit, 'plain': other}.")
    found = {
        name: find_quantity(posterior_of(fit).bound, quantity, species, given, "response", source)
        for name, fit in fits.items()
    }
    _require_one_meaning(
        quantity,
        {
            name: _meaning(
                fits[name], full_label(posterior_of(fits[name]).bound, quantity, source), found[name]
            )
            for name in fits
        },
    )
    shares = pd.Series(compare(fits)["weight"] if weights is None else weights, dtype=float)
    if set(shares.index) != set(fits) or not (shares >= -1e-9).all() or not shares.sum() > 0:
        raise InputError("weights needs a number, 0 or above, for each fit by name.")
    total = min(len(posterior_of(fit).pooled) for fit in fits.values())
    counts = (shares.clip(lower=0) / shares.sum() * total).round().astype(int)
    members = []
    for name, fit in fits.items():
        if counts[name]:
            values = posterior_of(fit).pooled[
                np.linspace(0, len(posterior_of(fit).pooled) - 1, counts[name]).astype(int)
            ]
            members.append(
                (fit, Predictions(posterior_of(fit).bound, values[None], found[name], groups=groups))
            )
    lead = members[0][1]
    orders = [_positions(each.quantity, lead.quantity) for _, each in members]
    rows = [each.rows(newdata) for _, each in members]
    if newdata is None:
        rows = _on_common_rows(rows)
    usable = np.all([each.usable for each in rows], axis=0)
    outside = (
        np.any(
            [
                each.outside(posterior_of(fit).covariates(own.quantity.source))
                for (fit, own), each in zip(members, rows, strict=True)
            ],
            axis=0,
        )
        if newdata is not None
        else usable
    )
    statistics = np.full((len(usable), lead.quantity.n_outputs, len(STATISTICS)), np.nan)
    at, size = np.flatnonzero(usable), max(1, min(each.chunk_size(total) for _, each in members))
    for chunk in (at[first : first + size] for first in range(0, len(at), size)):
        draws = [
            each.at(own, chunk)[..., order]
            for (_, each), own, order in zip(members, rows, orders, strict=True)
        ]
        statistics[chunk] = describe(np.concatenate(draws), level)
    return (
        lead.as_table(rows[0], statistics)
        if rows[0].grid is None
        else lead.as_grid(rows[0], statistics, outside)
    )


def _meaning(fit: Fit, name: str, quantity: Quantity) -> dict[str, str]:
    """What the quantity is, aspect by aspect. An aspect that the fit leaves open is left out."""
    bound = posterior_of(fit).bound
    survey, process = bound.layout.views[quantity.source], bound.processes.get(name)
    in_first = quantity.first_season or (process is not None and process.slots == "first")
    by_visit = any(bound.layout.level(predictor) == "visit" for predictor in quantity.predictors)
    states = quantity.outputs.get("state")
    meaning = {
        "subject": f"about {(process and process.subject) or ('a visit' if by_visit else 'a site')}",
        "season": f"for the first season, {survey.seasons[0]!r}" if in_first else "for any season",
        "states": f"for the states {listing(sorted(states), len(states))}" if states else "not by state",
    }
    if any(species := sorted(quantity.outputs.get("species", survey.species))):
        meaning["species"] = f"for {listing(species, len(species))}"
    if all(len(predictor.members) > 1 for predictor in quantity.predictors):
        meaning["company"] = f"an interaction among {listing(sorted(survey.species), len(survey.species))}"
    for who, at_full in at_full_effort(bound, quantity.predictors).items():
        recorded = ~np.isnan(bound.layout.y((who,), quantity.source))
        efforts = (
            [survey.full_effort] if at_full else np.unique(by_species(survey, "effort", (who,))[recorded])
        )
        meaning[f"effort {who * (quantity.n_outputs > 1 and not states)}"] = (
            f"for an effort of {efforts[0]:.6g}" if len(efforts) == 1 else "for visits of unequal effort"
        )
    for predictor in () if in_first else quantity.predictors:
        slots, used = predictor.kind.slots, bound.layout.used(predictor)
        by_site = bound.layout.frame(predictor)[used].groupby(bound.layout.sites_of_rows(predictor)[used])
        if slots in _STEPS and (by_site.nunique() > 1).any(axis=None):
            meaning["step"] = f"for the step {_STEPS[slots]} a row's season"
    return meaning


def _require_one_meaning(quantity: str, meanings: Mapping[str, Mapping[str, str]]) -> None:
    for (name, meaning), (other, theirs) in combinations(meanings.items(), 2):
        for aspect in (
            aspect for aspect in meaning if theirs.get(aspect, meaning[aspect]) != meaning[aspect]
        ):
            remedy = _REMEDIES.get(aspect.partition(" ")[0], "Leave one of them out.")
            raise InputError(
                f"{quantity!r} cannot be stacked: in {name!r} it is {meaning[aspect]}, and in {other!r} it is "
                f"{theirs[aspect]}. {remedy}"
            )


def _positions(quantity: Quantity, lead: Quantity) -> list[int]:
    """Where each of the lead's outputs is in this quantity, whose survey may list the species in another order."""
    if lead.n_outputs == 1:
        return [0]
    own, wanted = (list(zip(*each.outputs.values(), strict=True)) for each in (quantity, lead))
    return [own.index(labels) for labels in wanted]


def _on_common_rows(rows: list[Rows]) -> list[Rows]:
    """One fit may predict by site and another by visit, or list the sites in another order."""
    ids = max((each.ids for each in rows), key=lambda ids: ids.shape[1])
    aligned = []
    for each in rows:
        at = pd.MultiIndex.from_frame(each.ids).get_indexer(pd.MultiIndex.from_frame(ids[list(each.ids)]))
        frames = {owner: frame.iloc[at].reset_index(drop=True) for owner, frame in each.frames.items()}
        aligned.append(Rows(ids, frames, each.usable[at] & (at >= 0)))
    return aligned

"""What each site's own records say about its state."""

import numpy as np
import pandas as pd
import xarray as xr

from occzoo.errors import InputError
from occzoo.model.binding import BoundModel
from occzoo.model.layout import level_ids
from occzoo.model.structure import Component
from occzoo.progress import progress
from occzoo.results.paths import chances_and_states, presence_chances
from occzoo.results.prediction import MOST_DRAWN_VALUES
from occzoo.results.rows import site_dimensions
from occzoo.results.summaries import STATISTICS, describe, probabilities

_BY_SITE = "Working out each site"


def _with_statistics(ids: pd.DataFrame, statistics: np.ndarray) -> pd.DataFrame:
    return ids.assign(**dict(zip(STATISTICS, statistics.reshape(-1, len(STATISTICS)).T, strict=True)))


def presence_table(bound: BoundModel, working: np.ndarray, level: float) -> pd.DataFrame:
    species, ids = bound.survey.species, level_ids(bound.survey, "season")
    statistics = np.empty(
        (bound.layout.n_sites, len(ids) // bound.layout.n_sites, len(species), len(STATISTICS))
    )
    for part in progress(bound.likelihood.parts, _BY_SITE):
        at = [species.index(name) for name in part.component.species]
        statistics[part.sites][:, :, at] = describe(presence_chances(bound, part, working), level)
    return _with_statistics(
        ids.merge(pd.DataFrame({"species": species}), how="cross") if any(species) else ids, statistics
    )


def richness_table(bound: BoundModel, working: np.ndarray, values: np.ndarray, level: float) -> pd.DataFrame:
    """The mean is exact. The spread comes from drawing the species anew for each draw."""
    statistics = []
    for block in progress(bound.likelihood.blocks, _BY_SITE):
        both = (np.minimum(chances_and_states(bound, part, working, values), 1) for part in block)
        expected, drawn = np.asarray(sum(each.sum(axis=4) for each in both))
        statistics.append(describe(drawn, level))
        statistics[-1][..., 0] = expected.mean(axis=0)
    return _with_statistics(level_ids(bound.survey, "season"), np.concatenate(statistics))


def state_draws(bound: BoundModel, working: np.ndarray, values: np.ndarray, kind: str) -> xr.DataArray:
    """The "presence", "richness" or "abundance". `values` are chain by draw by parameter."""
    if kind == "abundance":
        require_abundance(bound)
    ids, species = level_ids(bound.survey, "season"), () if kind == "richness" else bound.survey.species
    shape = (len(working), bound.layout.n_sites, len(ids) // bound.layout.n_sites, max(len(species), 1))
    if np.prod(shape) > MOST_DRAWN_VALUES:
        raise InputError(
            f"draws=True would hold {np.prod(shape):,} values, and the limit is {MOST_DRAWN_VALUES:,}. Pass "
            "survey=fit.survey.select(sites=...) for some of the sites."
        )
    drawn = np.zeros(shape, np.float32)
    for part in progress(bound.likelihood.parts, _BY_SITE):
        _, own = chances_and_states(bound, part, working, values.reshape(len(working), -1))
        own = own if kind == "abundance" else np.minimum(own, 1)
        if species:
            drawn[:, part.sites][..., [species.index(name) for name in part.component.species]] = own
        else:
            drawn[:, part.sites] += own.sum(axis=3, keepdims=True)
    sizes, coords = site_dimensions(ids)
    first = {"chain": range(len(values)), "draw": range(values.shape[1])}
    last = {"species": list(species)} if len(species) > 1 else {}
    drawn = drawn.reshape(*values.shape[:2], *sizes.values(), *map(len, last.values()))
    return xr.DataArray(drawn, first | coords | last, [*first, *sizes, *last], kind)


def _by_state(bound: BoundModel, working: np.ndarray, component: Component) -> np.ndarray:
    """P(state | records): unit by state."""
    tables = []
    for part in progress([part for part in bound.likelihood.parts if part.component is component], _BY_SITE):
        total = sum(bound.likelihood.replay(part, working, part.table), np.zeros(part.table.shape))
        tables.append(total.reshape(len(total), bound.layout.n_slots, -1).T.reshape(-1, len(total)))
    known = bound.evaluator.evaluable_units(component, finest=True).reshape(-1, 1)
    return np.where(known, np.vstack(tables) / len(working), np.nan)


def state_probabilities(bound: BoundModel, working: np.ndarray) -> pd.DataFrame:
    if bound.model.interacting:
        raise InputError("state_probabilities is for species with a state of their own. Use presence().")
    ids, species = level_ids(bound.survey, bound.layout.slot_level), bound.survey.species
    if len(species) > 1:
        ids = ids.merge(pd.DataFrame({"species": species}), how="cross")
    values = np.hstack([_by_state(bound, working, component) for component in bound.components])
    states = pd.Index(bound.components[0].state.states[:, 0], name="state")
    return pd.DataFrame(values.reshape(len(ids), -1), ids.set_index(list(ids)).index, states)


def require_abundance(bound: BoundModel) -> None:
    if bound.model.state_kind != "number":
        raise InputError(f"{type(bound.model).__name__} has no abundance. RoyleNichols and NMixture do.")


def abundance_table(bound: BoundModel, working: np.ndarray, level: float) -> pd.DataFrame:
    require_abundance(bound)
    table = state_probabilities(bound, working)
    chances, counts = table.to_numpy(), table.columns.to_numpy()
    mean = chances @ counts
    sd = np.sqrt((chances * (counts - mean[:, None]) ** 2).sum(axis=1))
    quantiles = (
        counts[(chances.cumsum(axis=1)[..., None] < probabilities(level)).sum(axis=1)] + 0 * mean[:, None]
    )
    return _with_statistics(table.index.to_frame(index=False), np.column_stack([mean, sd, quantiles]))

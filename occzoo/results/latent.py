"""What each site's own records say about its state."""

import numpy as np
import pandas as pd

from occzoo.errors import InputError
from occzoo.results.summaries import PROBABILITIES, STATISTICS, describe
from occzoo.seeds import generator
from occzoo.zoo.assembly import Part
from occzoo.zoo.binding import BoundModel, level_ids


def _chances(bound: BoundModel, part: Part, working: np.ndarray) -> np.ndarray:
    """P(present | records): draw by site by season by species."""
    states = part.component.state.states
    both = bound.likelihood.expected(part, working, np.hstack([states > 0, states == 0]))
    present, absent = np.split(both[:, :, :: bound.n_sub_units].transpose(0, 3, 2, 1), 2, axis=3)
    known = bound.evaluable_units(part.component)[part.sites, :: bound.n_sub_units, None]
    # As a ratio it is exactly 1, not nearly, where absence is ruled out.
    return np.where(known, present / (present + absent), np.nan)


def _with_statistics(ids: pd.DataFrame, statistics: np.ndarray) -> pd.DataFrame:
    return ids.assign(**dict(zip(STATISTICS, statistics.reshape(-1, len(STATISTICS)).T, strict=True)))


def presence_table(bound: BoundModel, working: np.ndarray) -> pd.DataFrame:
    species, ids = bound.survey.species, level_ids(bound.survey, "season")
    statistics = np.empty((bound.n_sites, len(ids) // bound.n_sites, len(species), len(STATISTICS)))
    for part in (part for block in bound.likelihood.blocks for part in block):
        at = [species.index(name) for name in part.component.species]
        statistics[part.sites][:, :, at] = describe(_chances(bound, part, working))
    return _with_statistics(
        ids.merge(pd.DataFrame({"species": species}), how="cross") if any(species) else ids, statistics
    )


def richness_table(bound: BoundModel, working: np.ndarray) -> pd.DataFrame:
    """The mean is exact. The spread comes from drawing the species, or the community, anew for each draw."""
    rng, statistics = generator(0, "richness"), []
    for block in bound.likelihood.blocks:
        mean: np.ndarray | float = 0.0
        drawn: np.ndarray | float = 0.0
        for part in block:
            chances = _chances(bound, part, working).sum(axis=3)
            mean = mean + chances.mean(axis=0)
            if len(part.component.species) == 1:
                drawn = drawn + (rng.random(chances.shape) < chances) + 0 * chances
            else:
                counts = [
                    (states > 0).sum(axis=2).T for states in bound.likelihood.states(part, working, rng)
                ]
                drawn = drawn + np.array(counts) + 0 * chances
        statistics.append(describe(np.asarray(drawn)))
        statistics[-1][..., 0] = mean
    return _with_statistics(level_ids(bound.survey, "season"), np.concatenate(statistics))


def state_probabilities(bound: BoundModel, working: np.ndarray) -> pd.DataFrame:
    if len(bound.survey.species) > 1:
        raise InputError("state_probabilities is for one species. For several, use presence().")
    (component,), tables = bound.components, []
    for (part,) in bound.likelihood.blocks:
        total = sum(bound.likelihood.replay(part, working, part.table), np.zeros(part.table.shape))
        tables.append(total.reshape(len(total), bound.n_slots, -1).T.reshape(-1, len(total)))
    ids = level_ids(bound.survey, bound.slot_level)
    known = bound.evaluable_units(component, finest=True).reshape(-1, 1)
    values = np.where(known, np.vstack(tables) / len(working), np.nan)
    return pd.DataFrame(
        values, ids.set_index(list(ids)).index, pd.Index(component.state.states[:, 0], name="state")
    )


def abundance_table(bound: BoundModel, working: np.ndarray) -> pd.DataFrame:
    if not bound.largest_state:
        raise InputError(f"{type(bound.model).__name__} has no abundance. RoyleNichols and NMixture do.")
    table = state_probabilities(bound, working)
    chances, counts = table.to_numpy(), table.columns.to_numpy()
    mean = chances @ counts
    sd = np.sqrt((chances * (counts - mean[:, None]) ** 2).sum(axis=1))
    quantiles = (chances.cumsum(axis=1)[..., None] < PROBABILITIES).sum(axis=1) + 0 * mean[:, None]
    return _with_statistics(table.index.to_frame(index=False), np.column_stack([mean, sd, quantiles]))

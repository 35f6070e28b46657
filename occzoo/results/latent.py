"""What each site's own records say about its state."""

import numpy as np
import pandas as pd

from occzoo.results.summaries import STATISTICS, describe
from occzoo.zoo.binding import BoundModel, level_ids


def presence_table(bound: BoundModel, working: np.ndarray) -> pd.DataFrame:
    species = bound.survey.species
    statistics = np.empty((bound.n_sites, bound.n_slots, len(species), len(STATISTICS)))
    for block in bound.likelihood.blocks:
        for part in block:
            at = [species.index(name) for name in part.component.species]
            states = part.component.state.states
            present, absent = np.split(
                bound.likelihood.expected(part, working, np.hstack([states > 0, states == 0])), 2, 1
            )
            # As a ratio it is exactly 1, not nearly, where absence is ruled out.
            statistics[part.sites][:, :, at] = describe(present / (present + absent)).transpose(2, 1, 0, 3)
    for component in bound.components:
        unknown = ~bound.evaluable_units(component)[:, :, None] & np.isin(species, component.species)
        statistics[unknown] = np.nan
    ids = level_ids(bound.survey, "season")
    table = ids.loc[ids.index.repeat(len(species))].reset_index(drop=True)
    if any(species):
        table["species"] = np.tile(np.array(species, dtype=object), len(ids))
    return table.assign(**dict(zip(STATISTICS, statistics.reshape(-1, len(STATISTICS)).T, strict=True)))

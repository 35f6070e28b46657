"""Simulators that share no code with the package."""

import numpy as np
import pandas as pd

import occzoo as oz


def detections(rng, occupancy, p, visits=3):
    """Records with the shape of `occupancy`, and then visits."""
    present = rng.random(np.shape(occupancy)) < np.asarray(occupancy)
    return 1.0 * (rng.random((*present.shape, visits)) < p) * present[..., None]


def changing_states(rng, sites, seasons, first, colonization, extinction):
    present = [rng.random(sites) < first]
    while len(present) < seasons:
        present.append(rng.random(sites) < np.where(present[-1], 1 - extinction, colonization))
    return np.column_stack(present)


def survey_of(y, sites=(), first_season=1):
    """From records that are site by visit, or site by season by visit."""
    site, *season, visit = np.indices(y.shape).reshape(y.ndim, -1)
    table = pd.DataFrame({"site": site, "visit": visit + 1, "y": 1.0 * y.ravel()})
    table = table.assign(season=season[0] + first_season) if season else table
    return oz.read_survey(table, pd.DataFrame({**dict(sites), "site": range(len(y))}))

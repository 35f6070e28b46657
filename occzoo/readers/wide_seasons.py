"""Columns of visits that run on from one season into the next."""

from collections.abc import Mapping, Sequence

import numpy as np

from occzoo.errors import InputError, listing
from occzoo.readers.roles import Roles


def seasons_of_columns(
    columns: Sequence[str], above: Mapping[str, str], roles: Roles, name: str
) -> list[str] | None:
    """Each column's season: by `visits_per_season=`, or as written `above` the headings. None if neither says."""
    lengths = roles.visits_per_season
    if lengths is None:
        if (bare := [column for column in columns if column not in above]) and len(bare) < len(columns):
            raise InputError(
                f"In {name}, no season stands above {listing(bare)}. Write it there, or pass visits_per_season=."
            )
        return None if bare else [above[column] for column in columns]
    if isinstance(lengths, int):
        lengths = [lengths] * (len(columns) // lengths)
    if sum(lengths) != len(columns):
        raise InputError(
            f"The {len(columns)} visits of {name} ({columns[0]} to {columns[-1]}) do not divide as visits_per_season="
            f"{roles.visits_per_season} says. List the visits of each season, as in [3, 3, 2]."
        )
    labels = [str(number + 1) for number in range(len(lengths))]
    if roles.season_order not in (None, "file"):
        labels = list(roles.season_order or ())
        if len(labels) != len(lengths):
            raise InputError(
                f"season_order= names {len(labels)} seasons, but the columns of {name} make {len(lengths)}."
            )
    return np.repeat(labels, lengths).tolist()

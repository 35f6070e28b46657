"""Columns of visits that run on from one season into the next."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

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


def in_time_order(seasons: list[str]) -> pd.Categorical:
    """The columns' order, unless the labels hold years or are numbers that say otherwise."""
    labels = list(dict.fromkeys(seasons))
    found = [re.search(r"(?:19|20)[0-9]{2}|^\D*[0-9]+$", label) for label in labels]
    if all(found):
        years = {
            label: int(re.sub(r"\D", "", year[0])) for label, year in zip(labels, found, strict=True) if year
        }
        labels = sorted(labels[:: -1 if years[labels[0]] > years[labels[-1]] else 1], key=years.__getitem__)
    return pd.Categorical(seasons, labels, ordered=True)

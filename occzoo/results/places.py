"""Finding the coordinates in a table, and drawing them to scale."""

from typing import Any

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing

_USUAL_NAMES = [("x_km", "y_km"), ("east", "north"), ("easting", "northing"), ("utm_x", "utm_y"), ("x", "y")]
_USUAL_NAMES += [("longitude", "latitude"), ("lon", "lat"), ("long", "lat")]


def coordinate_names(columns: list[Any], x: str | None = None, y: str | None = None) -> list[Any]:
    lowered = {str(name).lower(): name for name in columns}
    for pair in [(str(x).lower(), str(y).lower())] if x or y else _USUAL_NAMES:
        if set(pair) <= set(lowered):
            return [lowered[name] for name in pair]
    raise InputError(f"Name the two coordinates with x= and y=. There are {listing(columns, 20)}.")


def aspect(northing: pd.Series) -> float:
    """A degree of longitude is shorter than one of latitude."""
    return (
        float(1 / np.cos(np.radians(northing.mean())))
        if str(northing.name).lower().startswith("lat")
        else 1.0
    )

"""Each site's position, and that position on a flat map in km."""

from typing import Any

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing, warn
from occzoo.readers.sources import Table
from occzoo.survey import cells

_BOUNDS = {"longitude": 360, "latitude": 90, "easting": 1e8, "northing": 1e8}
ROLES = tuple(_BOUNDS)
# Cameras this far apart under one name are more likely two places.
FAR_APART_KM = 1.0
_KM_A_DEGREE = 111.2


def read_coordinate(table: Table, column: str, role: str) -> np.ndarray:
    given = table.frame[column]
    text = cells.as_text(given)
    numbers = (given if given.dtype.kind in "iuf" else cells.as_numbers(text)).to_numpy("float64")
    if (faulty := text.notna().to_numpy() & ~(np.abs(numbers) <= _BOUNDS[role])).any():
        row = cells.spoiled_number(text) if cells.is_text(given) else None
        row = int(faulty.argmax()) if row is None else row
        unit = "metres" if role in ("easting", "northing") else "decimal degrees"
        raise InputError(
            f"In {table.where(row)}, the {role} (column {column!r}) is {text.iloc[row]!r}. Write it as a plain "
            f"number of {unit}, or NA; or name the right column with {role}=."
        )
    return numbers


def _wrapped(degrees: Any) -> Any:
    return (degrees + 180) % 360 - 180


def site_means(values: np.ndarray, site: np.ndarray, role: str) -> tuple[np.ndarray, np.ndarray]:
    """Each site's mean over its distinct values, and roughly how many km they span."""
    rows = pd.DataFrame({"site": site, "value": values}).drop_duplicates().sort_values("value")
    least = rows.groupby("site")["value"].transform("min")
    # Measured from one of them, so that cameras either side of the date line average to a point between.
    steps = (_wrapped(rows["value"] - least) if role == "longitude" else rows["value"] - least).groupby(
        rows["site"]
    )
    span = (steps.max() - steps.min()) * (_KM_A_DEGREE if role in ("longitude", "latitude") else 0.001)
    return (least.groupby(rows["site"]).min() + steps.mean()).to_numpy(), span.to_numpy()


def warn_if_scattered(spans: list[np.ndarray], sites: tuple[str, ...]) -> None:
    if far := [site for site, *km in zip(sites, *spans, strict=True) if any(k > FAR_APART_KM for k in km)]:
        message = (
            f"The deployments of {listing(far)} lie over {FAR_APART_KM:g} km apart, yet each name is read as "
            "one site, at their mean position. To confirm that, or to choose another column, pass site=."
        )
        warn(message)


def project(longitude: np.ndarray, latitude: np.ndarray, crs: Any) -> tuple[np.ndarray, np.ndarray, str]:
    """East and north in km, and the name of the projection."""
    import pyproj  # Slow to import, and many surveys have no coordinates.

    known = ~np.isnan(longitude + latitude)
    name = _local_projection(longitude[known], latitude[known]) if crs is None else crs
    try:
        target = pyproj.CRS.from_user_input(name)
        transformer = pyproj.Transformer.from_crs("EPSG:4326", target, always_xy=True)
    except pyproj.exceptions.ProjError:
        target = None
    if target is None or not target.is_projected:
        raise InputError(f'crs= takes a projected system, such as "EPSG:32631", not {crs!r:.80}.')
    east, north = np.array(transformer.transform(_wrapped(longitude).tolist(), latitude.tolist()))
    if not np.isfinite(east + north)[known].all():
        raise InputError(f"Some sites lie outside the projection {name}. Choose another with crs=.")
    km = target.axis_info[0].unit_conversion_factor / 1000
    return np.where(known, east * km, np.nan), np.where(known, north * km, np.nan), target.to_string()


def _local_projection(longitude: np.ndarray, latitude: np.ndarray) -> str:
    """The sites' UTM zone, which other maps are likely to share, unless they spread too far for one."""
    centre = float(np.angle(np.exp(1j * np.radians(np.sort(longitude))).mean(), deg=True))
    middle = (latitude.min() + latitude.max()) / 2
    zone = int((centre + 180) // 6) % 60 + 1
    if np.abs(_wrapped(longitude - (6 * zone - 183))).max() <= 6 and np.abs(latitude).max() <= 80:
        return f"EPSG:{(32600 if middle >= 0 else 32700) + zone}"
    return f"+proj=aeqd +lat_0={middle:.1f} +lon_0={centre:.1f} +datum=WGS84 +units=m"

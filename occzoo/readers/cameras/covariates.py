"""Deployments' attributes and the sites table become covariates of sites and of visits."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing, suggestion
from occzoo.readers.cameras import coordinates
from occzoo.readers.cameras.deployments import Deployments
from occzoo.readers.cameras.formats import PLAIN, Format, heading
from occzoo.readers.cameras.occasions import Occasions
from occzoo.readers.cameras.schedule import Stretches
from occzoo.readers.cameras.timeline import on_line, runs
from occzoo.readers.joining import read_side, require_rows
from occzoo.readers.roles import Roles
from occzoo.readers.sources import Source, Table
from occzoo.survey import cells


@dataclass(frozen=True)
class Covariates:
    by_site: pd.DataFrame  # a row for each of the deployments' sites, surveyed or not
    by_visit: pd.DataFrame
    notes: list[str]


def gather(
    deployments: Deployments, active: Stretches, occasions: Occasions, sites: Source | None, layout: Format
) -> Covariates:
    given, notes = _read_sites(sites, deployments, np.unique(occasions.site), layout)
    attributes = deployments.attributes
    if replaced := [name for name in attributes if name in given.frame]:
        notes.append(f"Taken from {given.name}, not from the deployments: {listing(replaced)}.")
    if unknown := [n for n in layout.options.factors if not (given.find(n) or deployments.table.find(n))]:
        hint = suggestion(unknown[0], [*attributes, *given.frame])
        raise InputError(f"factors= names {listing(unknown)}, not in any table. {hint}")
    positions = _positions(deployments, given, layout, notes)
    attributes = attributes.drop(columns=[*replaced, *positions], errors="ignore")

    visit, deployment = _overlaps(deployments, active, occasions)
    by_site, by_visit, mixed = {}, {}, []
    for name, values in attributes.items():
        # A gap is a value here: one deployment's bait says nothing about another's.
        codes = pd.factorize(values, use_na_sentinel=False)[0]
        first, clashes = cells.first_in_group(codes, deployments.site, len(deployments.sites))
        if not len(clashes):
            by_site[name] = cells.take(values, first)
            continue
        first, clashes = cells.first_in_group(codes[deployment], visit, len(occasions.site))
        rows = deployment[first]
        rows[visit[clashes]] = -1
        by_visit[name] = cells.take(values, rows)
        mixed += [name] * bool(len(clashes))
    if mixed:
        notes.append(f"Missing on visits that span deployments which differ in them: {listing(mixed)}.")
    columns = positions | {name: values.array for name, values in given.frame.items()}
    return Covariates(
        pd.DataFrame(
            columns | {n: v for n, v in by_site.items() if n not in columns}, pd.RangeIndex(len(given.frame))
        ),
        pd.DataFrame(by_visit, index=pd.RangeIndex(len(occasions.site))),
        notes,
    )


def _overlaps(
    deployments: Deployments, active: Stretches, occasions: Occasions
) -> tuple[np.ndarray, np.ndarray]:
    """Every pair of a visit and a deployment that was active during it."""
    site = deployments.site[active.deployment]
    first = np.searchsorted(occasions.end, on_line(site, active.start), "right")
    beyond = np.searchsorted(occasions.start, on_line(site, active.end), "left")
    stretch, step = runs(np.where(active.end > active.start, beyond - first, 0))
    return first[stretch] + step, active.deployment[stretch]


def _read_sites(
    source: Source | None, deployments: Deployments, surveyed: np.ndarray, layout: Format
) -> tuple[Table, list[str]]:
    """The sites table, with a row for each of the deployments' sites."""
    ids = pd.DataFrame({"site": pd.Series(deployments.sites, dtype="str")})
    if source is None:
        return Table(pd.DataFrame(index=ids["site"]), "the sites table", "site"), []
    options = layout.options
    roles = Roles(
        deployments.site_column,
        factors=options.factors,
        decimal=options.decimal,
        dayfirst=options.dayfirst,
        encoding=options.encoding,
    )
    table = roles.load(source, "the sites table", "sites")
    if not table.find(deployments.site_column) and (alike := heading(table, deployments.site_column)):
        roles = replace(roles, site=alike)
        table = roles.load(source, "the sites table", "sites")
    side, extra = read_side(table, roles, ["site"], required="site").within(ids)
    require_rows(side, ids.iloc[surveyed], "which has a deployment")
    frame = cells.take_rows(side.values, side.rows_for(ids)).set_axis(ids["site"])
    notes = [f"{extra} row{'s' * (extra > 1)} of {side.name} matched no deployment."] if extra else []
    return Table(frame, side.name, "site"), notes


def _positions(
    deployments: Deployments, given: Table, layout: Format, notes: list[str]
) -> dict[str, np.ndarray]:
    """The sites' coordinates under their own headings, then `x_km` and `y_km`."""
    plain = replace(layout, name=PLAIN)
    columns, by_role, spans = {}, {}, []
    for role in coordinates.ROLES:
        stated = layout.options.columns(role)
        if found := plain.stated(given, role) if stated else plain.unstated(given, role):
            by_role[role] = coordinates.read_coordinate(given, found[0], role)
        elif found := plain.find(deployments.table, role):
            values = coordinates.read_coordinate(deployments.table, found[0], role)
            by_role[role], span = coordinates.site_means(values, deployments.site, role)
            spans.append(span)
        if found and np.isnan(by_role[role]).all():
            del by_role[role]
        elif found:
            columns[found[0]] = by_role[role]
    if layout.options.site is None:
        coordinates.warn_if_scattered(spans, deployments.sites)
    if all(name in given.frame or name in deployments.attributes for name in ("x_km", "y_km")):
        return columns
    in_metres = "easting" in by_role and "northing" in by_role
    in_degrees = not np.isnan(by_role.get("longitude", np.nan) + by_role.get("latitude", np.nan)).all()
    if in_degrees and not (in_metres and layout.options.easting):
        east, north, name = coordinates.project(by_role["longitude"], by_role["latitude"], layout.options.crs)
        notes.append(f"x_km and y_km are in the projection {name}.")
    elif layout.options.crs is not None:
        raise InputError("crs= projects longitudes and latitudes. Name them with longitude= and latitude=.")
    elif in_metres:
        east, north = by_role["easting"] / 1000, by_role["northing"] / 1000
        notes.append("x_km and y_km are the easting and northing, taken as metres in one zone, over 1,000.")
    else:
        return columns
    return columns | {"x_km": east, "y_km": north}

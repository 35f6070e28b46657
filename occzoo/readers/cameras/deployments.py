"""The table of deployments: each one's site, dates and attributes."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from occzoo.errors import InputError, OcczooWarning, listing
from occzoo.readers.cameras.formats import (
    CAMTRAP_DP,
    WILDLIFE_INSIGHTS,
    Format,
    bare,
    downtime_columns,
    expected_headings,
    heading,
)
from occzoo.readers.headers import ROW_NAME
from occzoo.readers.roles import read_ids
from occzoo.readers.sources import Source, Table, flat_frame, open_table
from occzoo.readers.tables import load_table
from occzoo.readers.times import Stamps, as_written, read_stamps
from occzoo.survey import cells

# Columns in which exports flag faulty cameras, and the words that mean all is well.
_ALL_WELL = {
    "timestamp_issues": ("false", "no", "0"),
    "camera_functioning": ("camerafunctioning", "functioning", "true", "yes", "1"),
}


@dataclass(frozen=True)
class Deployments:
    """Arrays have an element for each row of `table`; `site` and `key` point into `sites` and `keys`."""

    table: Table
    site: np.ndarray
    sites: tuple[str, ...]
    site_column: str
    key: np.ndarray
    keys: pd.DataFrame  # the distinct ids by which records refer to deployments
    start: Stamps
    end: Stamps
    downtime: list[tuple[Stamps, Stamps]]
    attributes: pd.DataFrame

    @property
    def stamps(self) -> list[Stamps]:
        return [self.start, self.end, *(column for pair in self.downtime for column in pair)]


def load_cameras(source: Source, layout: Format) -> Table:
    """The table with its ids and dates as text, and its attributes typed."""
    options, title = layout.options, "the cameras table"
    expected = expected_headings(options)
    if isinstance(source, pd.DataFrame):
        source = flat_frame(source, title)
    headings = open_table(source, title, expected, purpose="cameras", encoding=options.encoding).table
    roles = ("site", "deployment", "camera", "start", "end")
    found = [
        names for role in roles for names in [layout.stated(headings, role), *layout.usual(headings, role)]
    ]
    text = {name for names in [*found, *downtime_columns(headings)] for name in names}
    text |= {name for name in headings.frame if _is_id(name)}
    if isinstance(source, pd.DataFrame):
        # As text, a time keeps its offset even at midnight.
        times = [name for name in text if pd.api.types.infer_dtype(source[name]).startswith("datetime")]
        source = source.assign(**{name: source[name].astype("str") for name in times})
    table = load_table(
        source,
        title,
        [*text, *options.factors],
        options.decimal,
        options.dayfirst,
        purpose="cameras",
        encoding=options.encoding,
    )
    frame = table.frame.dropna(how="all")
    frame = frame[~frame.drop(columns=ROW_NAME, errors="ignore").duplicated()]
    return table.keeping(frame, options.factors)


def _is_id(name: str) -> bool:
    return name.endswith(("ID", "Id")) or name.casefold().endswith(("_id", " id", ".id"))


def read_deployments(table: Table, layout: Format, link: list[str]) -> Deployments:
    start, end = (layout.find(table, role, required=True) for role in ("start", "end"))
    pairs = downtime_columns(table)

    def stamps(*columns: str) -> Stamps:
        return read_stamps(as_written(table.frame, list(columns)), table.where)

    ids = pd.DataFrame({name: read_ids(table, {"id": name})["id"].astype("str") for name in link})
    site_column, names = _site_names(table, layout, link)
    sites = tuple(sorted(names.unique(), key=cells.natural_key))
    site = pd.Index(sites).get_indexer(names)
    key = ids.groupby(list(ids), sort=False).ngroup().to_numpy()
    first, clashes = cells.first_in_group(site, key, key.max() + 1)
    if len(clashes):
        row = clashes[0]
        raise InputError(
            f"In {table.where(row)}, {listing(ids.iloc[row])} is at the site {sites[site[row]]!r}, but earlier "
            f"at {sites[site[first[key[row]]]]!r}. Give each deployment its own id in both tables, and name "
            "that column with deployment=."
        )
    used = [site_column, *start, *end, *(name for pair in pairs for name in pair), ROW_NAME]
    attributes = table.frame.drop(columns=used, errors="ignore").dropna(axis="columns", how="all")
    downtime = [(stamps(first_day), stamps(last_day)) for first_day, last_day in pairs]
    deployments = Deployments(
        table,
        site,
        sites,
        site_column,
        key,
        ids.iloc[first],
        stamps(*start),
        stamps(*end),
        downtime,
        attributes.reset_index(drop=True),
    )
    _refuse_open_ends(deployments)
    _warn_of_faults(table, ids.iloc[:, -1])
    return deployments


def _site_names(table: Table, layout: Format, link: list[str]) -> tuple[str, pd.Series]:
    if layout.options.site or layout.name not in (CAMTRAP_DP, WILDLIFE_INSIGHTS):
        columns = layout.stated(table, "site") or layout.unstated(table, "site")
        if layout.options.site and not layout.stated(table, "site") and not set(columns) & set(link):
            layout.find(table, "site")
        if columns:
            return columns[0], read_ids(table, {"site": columns[0]})["site"].astype("str")
    # Exports may leave a location unnamed. Deployments at the same coordinates are still one site.
    frame = table.frame.reset_index(drop=True)
    named = [columns[0] for columns in layout.usual(table, "site") if frame[columns[0]].notna().any()]
    position = [columns[0] for role in ("longitude", "latitude") for columns in layout.usual(table, role)]
    names = pd.Series(index=frame.index, dtype="str")
    for column in named:
        names = _spread(names, [frame[column]]).fillna(frame[column].astype("str"))
    own = frame[link[-1]].astype("str")
    if names.hasnans and len(position) == 2:
        places = [frame[name] for name in position]
        names, own = _spread(names, places), own.groupby(places).transform("min").fillna(own)
    return [*named, link[-1]][0], names.fillna(own)


def _spread(names: pd.Series, place: list[pd.Series]) -> pd.Series:
    """Unnamed deployments take the name of another at the same place."""
    return names.fillna(names.groupby(place).transform("min")) if names.hasnans else names


def _refuse_open_ends(deployments: Deployments) -> None:
    where = deployments.table.where
    for word, stamps in ("start", deployments.start), ("end", deployments.end):
        if stamps.missing.any():
            raise InputError(
                f"In {where(int(stamps.missing.argmax()))}, the deployment has no {word}, so its effort is "
                "unknown. Fill it in (for a lost camera, the time of its last photo), or remove the row."
            )
    for first_day, last_day in deployments.downtime:
        if (half := first_day.missing != last_day.missing).any():
            raise InputError(
                f"In {where(int(half.argmax()))}, a problem has only one of its two dates. Give its first "
                "and its last bad day."
            )


def _warn_of_faults(table: Table, ids: pd.Series) -> None:
    """Exports flag faulty cameras without saying which days to distrust."""
    for flag, fine in _ALL_WELL.items():
        if column := heading(table, flag):
            words = cells.as_text(table.frame[column]).dropna().map(bare)
            faulty = table.frame.index.isin(words.index[~words.isin(fine)])
            if faulty.any():
                message = (
                    f"The column {column!r} of {table.name} reports trouble at {listing(ids[faulty])}. "
                    "Their dates are used as they stand: check that they cover only working days."
                )
                warnings.warn(message, OcczooWarning, stacklevel=5)

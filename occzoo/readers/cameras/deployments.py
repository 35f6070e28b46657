"""The table of deployments: each one's site, dates and attributes."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing, warn
from occzoo.readers.cameras.formats import (
    EXPORTS,
    Format,
    bare,
    downtime_columns,
    expected_headings,
    heading,
    without_nan,
)
from occzoo.readers.headers import ROW_NAME
from occzoo.readers.roles import read_ids
from occzoo.readers.sources import Source, Table, open_table
from occzoo.readers.tables import load_table
from occzoo.readers.times import Stamps, as_written
from occzoo.survey import cells

# Columns in which exports flag faulty cameras, and the words that mean all is well.
_ALL_WELL = {
    "timestamp_issues": ("false", "no", "0"),
    "camera_functioning": ("camerafunctioning", "functioning", "true", "yes", "1"),
}
# Coordinates to 0.001 degrees are within this. Coarser ones may be shared by cameras that stand far apart.
SAME_PLACE_METRES = 200


@dataclass(frozen=True)
class Outages:
    """`first` and `last` have an element a row of their table. `row` and `deployment` pair those with deployments."""

    first: Stamps
    last: Stamps
    row: np.ndarray
    deployment: np.ndarray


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
    problems: list[Outages]  # in the table's own columns
    attributes: pd.DataFrame
    downtime: Outages | None = None  # in a table of its own
    notes: tuple[str, ...] = ()

    @property
    def stamps(self) -> list[Stamps]:
        return [
            self.start,
            self.end,
            *(column for each in self.problems for column in (each.first, each.last)),
        ]


def load_cameras(source: Source, layout: Format) -> Table:
    """The table with its ids and dates as text, and its attributes typed."""
    options, title = layout.options, "the cameras table"
    expected = expected_headings(options)
    headings = open_table(source, title, expected, purpose="cameras", encoding=options.encoding).read()
    roles = ("site", "deployment", "camera", "start", "end")
    found = [
        names for role in roles for names in [layout.stated(headings, role), *layout.usual(headings, role)]
    ]
    text = {name for names in [*found, *downtime_columns(headings)] for name in names}
    text |= {name for name in headings.frame if _is_id(name)}
    grid = pd.DataFrame({name: without_nan(values) for name, values in headings.frame.items()})
    if isinstance(source, pd.DataFrame):
        # As text, a time keeps its offset even at midnight.
        times = [name for name in text if pd.api.types.infer_dtype(grid[name]).startswith("datetime")]
        grid = grid.assign(**{name: grid[name].astype("str") for name in times})
    typing = [*text, *options.factors], options.decimal, options.dayfirst
    table = load_table(replace(headings, frame=grid), title, *typing)
    frame = table.frame.dropna(how="all")
    frame = frame[~frame.drop(columns=ROW_NAME, errors="ignore").duplicated()]
    return table.keeping(frame, options.factors)


def _is_id(name: str) -> bool:
    return name.endswith(("ID", "Id")) or name.casefold().endswith(("_id", " id", ".id"))


def ids_in(table: Table, columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame({name: read_ids(table, {"id": name})["id"].astype("str") for name in columns})


def read_deployments(
    table: Table, layout: Format, link: list[str], span: tuple[Stamps, Stamps] | None = None
) -> Deployments:
    """`span` has the starts and ends, if they are not to come from the table."""
    start, end = (
        [name for names in layout.usual(table, role) for name in names] + layout.stated(table, role)
        if span
        else layout.find(table, role, required=True)
        for role in ("start", "end")
    )
    pairs = downtime_columns(table)

    def stamps(*columns: str) -> Stamps:
        return layout.stamps(as_written(table.frame, list(columns)), table.where)

    ids = ids_in(table, link)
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
    problems = [_problems(stamps(first_day), stamps(last_day), table) for first_day, last_day in pairs]
    deployments = Deployments(
        table,
        site,
        sites,
        site_column,
        key,
        ids.iloc[first],
        *(span or (stamps(*start), stamps(*end))),
        problems,
        attributes.reset_index(drop=True),
    )
    _refuse_open_ends(deployments)
    return deployments


def _site_names(table: Table, layout: Format, link: list[str]) -> tuple[str, pd.Series]:
    if layout.options.site or layout.name not in EXPORTS:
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
        rounded = _is_rounded(table, frame[position])
        places = [frame[name].mask(rounded) for name in position]
        if (shared := names.isna() & rounded & frame.duplicated(position, keep=False)).any():
            warn(
                f"The deployments {listing(own[shared].unique())} name no location, and their coordinates are too "
                "rounded to tell whether they share one, so each is a site of its own. Fill in their "
                f"locations, or confirm this with site={link[-1]!r}."
            )
        names, own = _spread(names, places), own.groupby(places).transform("min").fillna(own)
    return [*named, link[-1]][0], names.fillna(own)


def _is_rounded(table: Table, position: pd.DataFrame) -> pd.Series:
    hundredths = 100 * position.apply(pd.to_numeric, errors="coerce")
    rounded = ((hundredths - hundredths.round()).abs() < 1e-6).all(axis="columns")
    if column := heading(table, "coordinate_uncertainty"):
        rounded |= pd.to_numeric(table.frame[column], errors="coerce").to_numpy() > SAME_PLACE_METRES
    if column := heading(table, "fuzzed"):
        rounded |= cells.as_text(table.frame[column]).str.lower().isin(["true", "1"]).to_numpy()
    return rounded


def _spread(names: pd.Series, place: list[pd.Series]) -> pd.Series:
    """Unnamed deployments take the name of another at the same place."""
    return names.fillna(names.groupby(place).transform("min")) if names.hasnans else names


def _refuse_open_ends(deployments: Deployments) -> None:
    where = deployments.table.where
    for word, stamps in ("start", deployments.start), ("end", deployments.end):
        if stamps.missing.any():
            raise InputError(
                f"In {where(int(stamps.missing.argmax()))}, the deployment has no {word}, so its effort is "
                "unknown. Fill it in (for a lost camera, the time of its last photo), remove the row, or take "
                'every deployment\'s dates from its photos with effort_from="records".'
            )


def _problems(first: Stamps, last: Stamps, table: Table) -> Outages:
    if (half := first.missing != last.missing).any():
        raise InputError(
            f"In {table.where(int(half.argmax()))}, a problem has only one of its two dates. Give its first "
            "and its last bad day."
        )
    rows = np.flatnonzero(~first.missing)
    return Outages(first, last, rows, rows)


def warn_of_faults(deployments: Deployments) -> None:
    """Exports flag faulty cameras without saying which days to distrust."""
    table, ids = deployments.table, deployments.keys.iloc[deployments.key, -1]
    for flag, fine in _ALL_WELL.items():
        if column := heading(table, flag):
            words = cells.as_text(table.frame[column]).dropna().map(bare)
            faulty = table.frame.index.isin(words.index[~words.isin(fine)])
            if deployments.downtime:
                faulty[deployments.downtime.deployment] = False
            if faulty.any():
                message = (
                    f"The column {column!r} of {table.name} reports trouble at {listing(ids[faulty])}. "
                    "Their dates are used as they stand: check that they cover only working days, or list the "
                    "bad days in downtime=."
                )
                warn(message)

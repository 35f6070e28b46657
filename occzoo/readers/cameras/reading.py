"""`read_camera_data`: from photo records and deployments to a Survey."""

import os
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing, warn
from occzoo.readers.cameras import events, photo_effort, tally, taxa
from occzoo.readers.cameras.covariates import Covariates, gather
from occzoo.readers.cameras.deployments import Deployments, load_cameras, read_deployments, warn_of_faults
from occzoo.readers.cameras.downtime import read_downtime
from occzoo.readers.cameras.exports import is_camera_export, open_export
from occzoo.readers.cameras.formats import Format, expected_headings
from occzoo.readers.cameras.occasions import Occasions, cut_occasions, refuse_long_spans
from occzoo.readers.cameras.options import Options, Season, read_seasons, seconds_in
from occzoo.readers.cameras.records import Photos, match_labels, read_photos
from occzoo.readers.cameras.schedule import settle
from occzoo.readers.cameras.timeline import as_datetimes
from occzoo.readers.cameras.verdicts import judge
from occzoo.readers.keywords import CameraKeywords
from occzoo.readers.sources import Source, open_table
from occzoo.readers.times import DAY
from occzoo.survey import cells
from occzoo.survey.names import MEASURES, set_aside
from occzoo.survey.plan import LEVELS, Plan, check_size
from occzoo.survey.survey import Survey, remembering_inputs

MAX_RECORD_BYTES = 8_000_000_000


@remembering_inputs
def read_camera_data(
    source: Source,
    cameras: Source | None = None,
    sites: Source | None = None,
    occasion: str | float | timedelta = "7D",
    seasons: Any = None,
    **keywords: Unpack[CameraKeywords],
) -> Survey:
    """Cut camera records into occasions. Each visit has its `effort`, in days, and its start `date`.

    Args:
        source: A Camtrap DP or Wildlife Insights export (a folder or a zip), or a table of records.
        cameras: Beside such a table, that of the deployments.
        sites: Covariates, a row a site.
        occasion: The length of a visit, such as "7D" or "12h". A number is days.
        seasons: A dict of name to (first day, last day), a list of such pairs, or "single".
        species: A name or a list of names; or a dict of new name to the recorded names that it merges.
        event_gap: Such as "30min", to count independent events instead of noting detections.
        count: The column of group sizes, to count animals. An event has those of its fullest photo.
        min_confidence: What a machine's label needs, from 0 to 1. By default 0.8.
        occasion_start: "site" (each site's first day), an hour such as "12:00" (the same, but from that hour),
            "common" (one day for all) or a date.
        downtime: A table of outages, each with its site, camera or deployment, its start and its end.
        effort_from: "records" takes each camera's first and last photo as its start and end.
        overlap: "union" counts time with several cameras at a site once, and "sum" for each camera.
        dates_as: A set-up or retrieval date alone means "noon", the "whole" day, or "midnight".
        timezone: That of the cameras' clocks and of the occasions' days, such as "Europe/Brussels".
        crs: The projection of `x_km` and `y_km`. By default, the sites' UTM zone.
        site, deployment, camera, species_column, confidence: Columns with unusual names.
        longitude, latitude, easting, northing: Likewise.
        time, start, end: Likewise; each may list a date and a time column.
        factors: Columns to read as categories, though they look like numbers.
        decimal, dayfirst: They settle 1,234 and 01/02/2024 where the tables do not.
        encoding: That of text that is not UTF-8, such as "cp1252".

    Returns:
        The survey. Print it to see how the files were understood.

    Example:
        >>> oz.read_camera_data("export", occasion="7D", species="Vulpes vulpes")
    """
    options = Options.from_keywords(keywords)
    length, ranges = seconds_in(occasion, "occasion"), read_seasons(seasons, options.dayfirst)
    with ExitStack() as stack:
        records = [source]
        if isinstance(source, str | os.PathLike) and is_camera_export(source):
            files, own_cameras = stack.enter_context(open_export(Path(source).expanduser()))
            records, cameras = list(files), own_cameras if cameras is None else cameras
        if cameras is None and options.effort_from != "records":
            raise InputError(
                "Records alone do not say when the cameras ran. Pass the table of deployments as cameras=, "
                "or the folder or zip of a whole export. Failing those, take each camera's first and last "
                'photo as its dates, with effort_from="records".'
            )
        photos, deployments = _read_tables(records, cameras, options, ranges)
        return _survey(photos, deployments, sites, length, ranges, closure_stated=seasons is not None)


def _read_tables(
    records: list[Source], cameras: Source | None, options: Options, seasons: list[Season]
) -> tuple[Photos, Deployments]:
    opening: dict[str, Any] = {
        "purpose": "records",
        "encoding": options.encoding,
        "most_bytes": MAX_RECORD_BYTES,
    }
    files = [open_table(each, "the records table", expected_headings(options), **opening) for each in records]
    if (
        isinstance(options.species, str)
        and not options.species_column
        and files[0].table.find(options.species)
    ):
        # As in read_survey, a string may name the column.
        options = replace(options, species=None, species_column=options.species)
    layout = Format.of(files[0].table, options)
    if cameras is None:
        link = layout.own_ids(files[0].table)
        photos = read_photos(files, layout, [link])
        table = photo_effort.cameras_in(photos, link)
    else:
        table = load_cameras(cameras, layout)
        links = [layout.link(file.table, table) for file in files]
        if len({tuple(theirs for _, theirs in link) for link in links}) > 1:
            names = listing(file.table.name for file in files)
            raise InputError(
                f"{names} are tied to the deployments by different ids. Give all the same columns."
            )
        link = [theirs for _, theirs in links[0]]
        photos = read_photos(files, layout, [[ours for ours, _ in link] for link in links])
    if options.effort_from == "records":
        deployments = photo_effort.deployments_of(photos, table, link, seasons)
    else:
        deployments = read_deployments(table, layout, link)
    if options.downtime is not None:
        deployments = replace(deployments, downtime=read_downtime(table, deployments, layout))
    warn_of_faults(deployments)
    return photos, deployments


def _survey(
    photos: Photos,
    deployments: Deployments,
    sites: Source | None,
    length: int,
    seasons: list[Season],
    closure_stated: bool,
) -> Survey:
    layout, options = photos.layout, photos.layout.options
    key = match_labels(photos.labels, deployments.keys, deployments.table.name)[photos.label]
    site_of_key = np.full(len(deployments.keys) + 1, -1)
    site_of_key[deployments.key] = deployments.site
    site = site_of_key[key]
    schedule, instant = settle(deployments, photos.stamps, key, site, layout)
    verdicts = judge(photos, key, instant)
    seen = np.bincount(photos.taxon, minlength=len(photos.taxa)) > np.bincount(
        photos.taxon[~verdicts.stands], minlength=len(photos.taxa)
    )
    species, species_of_taxon = taxa.choose(photos.taxa, options.species, seen)
    placed = tally.Placed(key, site, np.where(verdicts.stands, species_of_taxon[photos.taxon], -1), instant)
    tally.refuse_untimed(photos, placed, length, options)
    if not closure_stated:
        refuse_long_spans(deployments, schedule)

    occasions = cut_occasions(deployments, schedule, length, seasons, options)
    shape = len(occasions.site), len(species)
    check_size(shape[0] * shape[1], "Visits and species")
    spans = [(season.start, season.end) for season in seasons]
    occasion, reason = tally.locate(
        placed, photos, deployments, schedule, occasions, spans, options.start_date
    )
    excluded = tally.excluded_table(placed, photos, reason, deployments.sites, species, schedule)
    tally.report_excluded(excluded, int((placed.species >= 0).sum()) - len(excluded), deployments.table.name)
    if twins := cells.case_twins(deployments.sites):
        message = f"The sites {listing(twins)} are read as two. If they are one, spell them alike."
        warn(message)

    covariates = gather(deployments, schedule.active, occasions, sites, layout)
    notes = [
        *_describe(deployments, occasions, layout, length),
        *tally.account(photos, placed, verdicts, excluded),
        *deployments.notes,
        *schedule.notes,
        *covariates.notes,
    ]
    plan = _plan(deployments.sites, species, seasons, occasions, covariates, length)
    survey = Survey(plan, events.response(photos, placed, verdicts.event, occasion, shape))
    return survey.with_excluded(excluded, notes)


def _in_words(seconds: int) -> str:
    size, unit = next(
        (n, u) for n, u in [(DAY, "day"), (3600, "hour"), (60, "minute"), (1, "second")] if not seconds % n
    )
    return f"{seconds // size} {unit}{'s' * (seconds != size)}"


def _describe(deployments: Deployments, occasions: Occasions, layout: Format, length: int) -> list[str]:
    options = layout.options
    starts = {"site": "each site's first day", "common": "a common first day"}
    since = starts.get(cells.label(options.occasion_start), cells.label(options.occasion_start))
    if options.start_hour is not None and options.occasion_start != "site":
        since = f"{since} on each site's first day, or on the day before if it began earlier"
    y = "detection"
    if options.event_gap is not None:
        counted = f"animals (by {options.count!r}) in events" if options.count else "events"
        y = f"the number of {counted}, each at least {_in_words(max(options.event_gap, 1))} after the last record"
    count = len(deployments.site)
    notes = [
        f"Read as {layout.name}: {count:,} deployment{'s' * (count > 1)}, with sites named by "
        f"{deployments.site_column!r}.",
        f"Occasions of {_in_words(length)} from {since}; y is {y}.",
    ]
    if occasions.effort_left_out:
        where = "outside the seasons or before occasion_start"
        notes.append(f"{occasions.effort_left_out:,.6g} days of effort {where} are left out.")
    if idle := np.setdiff1d(np.arange(len(deployments.sites)), occasions.site).tolist():
        notes.append(f"Sites left out for having no effort: {listing(deployments.sites[i] for i in idle)}.")
    return notes


def _plan(
    sites: tuple[str, ...],
    species: tuple[str, ...],
    seasons: list[Season],
    occasions: Occasions,
    covariates: Covariates,
    length: int,
) -> Plan:
    """Built directly: a table with a row for each species on each visit would cost more than the reading."""
    surveyed, site = np.unique(occasions.site, return_inverse=True)
    keys = np.column_stack([site, occasions.season, np.zeros_like(site), occasions.number]).astype("int64")
    taken = {name: set_aside(name) for name in (*LEVELS, *MEASURES, "date")}
    own = pd.DataFrame({"effort": occasions.effort, "date": as_datetimes(occasions.date)})
    site_seasons = len(surveyed) * max(len(seasons), 1)
    sizes = {
        "season": site_seasons,
        "unit": site_seasons,
        "record": len(keys) * len(species),
        "trait": len(species),
    }
    tables = {
        "site": cells.take_rows(covariates.by_site.rename(columns=taken), surveyed),
        "visit": pd.concat([own, covariates.by_visit.rename(columns=taken)], axis="columns"),
    } | {name: pd.DataFrame(index=pd.RangeIndex(size)) for name, size in sizes.items()}
    labels = tuple(sites[i] for i in surveyed), species, tuple(season.name for season in seasons)
    return Plan(*labels, (), True, keys, len(keys), tables, full_effort=length / DAY)

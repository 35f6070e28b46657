"""Deployments that run from each camera's first photo to its last, whatever those show."""

from dataclasses import replace

import numpy as np

from occzoo.errors import InputError, listing
from occzoo.readers.cameras.deployments import Deployments, ids_in, read_deployments
from occzoo.readers.cameras.options import Season
from occzoo.readers.cameras.records import Photos, match_labels
from occzoo.readers.cameras.schedule import ambiguous, written
from occzoo.readers.cameras.taxa import SPECIES
from occzoo.readers.cameras.timeline import Clock
from occzoo.readers.sources import Table
from occzoo.readers.times import DAY, Stamps, possible_orders


def cameras_in(photos: Photos, link: list[str]) -> Table:
    """The records' distinct ids as a table of cameras, each under the line of its first record."""
    firsts = np.unique(photos.label, return_index=True)[1]
    frame = photos.labels.set_axis(link, axis="columns").set_axis(photos.frame["row"].to_numpy()[firsts])
    return replace(photos.files[0].table, frame=frame.dropna(how="all").drop_duplicates())


def deployments_of(photos: Photos, cameras: Table, link: list[str], seasons: list[Season]) -> Deployments:
    layout, stamps = photos.layout, photos.stamps
    ids = ids_in(cameras, link)
    if (twice := ids.duplicated().to_numpy()).any():
        raise InputError(
            f"In {cameras.where(int(twice.argmax()))}, {listing(ids[twice].iloc[0])} comes a second time, so its "
            "photos cannot be told from the first's. Keep one row for it, or leave effort_from= out."
        )
    camera = match_labels(photos.labels, ids, cameras.name)[photos.label]
    rows = np.flatnonzero((camera >= 0) & ~stamps.missing)
    if not len(rows):
        raise InputError(
            f"No record has both a time and an id that is in {cameras.name}. Check those columns."
        )
    order, *others = possible_orders([stamps], layout.options.dayfirst)
    if others:
        raise ambiguous([stamps])
    clock, nowhere = Clock(layout.options.timezone, np.zeros(1, dtype="int64")), np.zeros_like(rows)
    as_written = written(stamps, order)[rows]
    instant = clock.resolve(as_written, stamps.offset[rows], nowhere)
    part = nowhere
    if not (layout.stated(cameras, "deployment") or layout.usual(cameras, "deployment")):
        # Nothing says that a camera stayed out from one season to the next.
        local = clock.local(instant, nowhere) if clock.zone else as_written
        part = np.searchsorted([edge for s in seasons for edge in (s.start, s.end)], local, "right")
    by_time = np.lexsort((instant, part, camera[rows]))
    rows, instant = rows[by_time], instant[by_time]
    is_new = (np.diff(camera[rows]) != 0) | (np.diff(part[by_time]) != 0)
    first, last = rows[np.append(True, is_new)], rows[np.append(is_new, True)]
    table = replace(cameras, frame=cameras.frame.iloc[camera[first]])
    deployments = read_deployments(
        table, layout, link, (_take(stamps, first, order), _take(stamps, last, order))
    )

    is_animal = np.array([taxon.kind == SPECIES for taxon in photos.taxa])[photos.taxon]
    notes = ["Effort runs from each camera's first photo to its last."]
    if count := int((is_animal[first] | is_animal[last]).sum()):
        notes.append(
            f"Deployments that begin or end with a photo of a species, which overstates its detection: {count:,}."
        )
    if (silence := np.where(is_new, 0, np.diff(instant))).any():
        at = listing(ids.iloc[camera[rows[silence.argmax()]]])
        notes.append(
            f"The longest time between two photos is {silence.max() / DAY:,.4g} days ({at}); see downtime=."
        )
    if idle := np.setdiff1d(np.arange(len(ids)), camera[first]).tolist():
        notes.append(
            f"Cameras left out for having no photo: {listing(map(' / '.join, ids.iloc[idle].to_numpy()))}."
        )
    return replace(deployments, notes=tuple(notes))


def _take(stamps: Stamps, rows: np.ndarray, order: bool) -> Stamps:
    clock = stamps.clock[order][rows]
    return Stamps(
        {True: clock, False: clock},
        stamps.offset[rows],
        stamps.has_time[rows],
        stamps.missing[rows],
        lambda row: stamps.describe(int(rows[row])),
    )

"""Putting records into occasions, and accounting for every record that is not used."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing, warn
from occzoo.readers.cameras.deployments import Deployments
from occzoo.readers.cameras.occasions import Occasions
from occzoo.readers.cameras.options import Options
from occzoo.readers.cameras.records import Photos
from occzoo.readers.cameras.schedule import Schedule
from occzoo.readers.cameras.taxa import HIGHER, SETUP, VEHICLE, common_names
from occzoo.readers.cameras.timeline import as_datetimes, on_line
from occzoo.readers.cameras.verdicts import SET_ASIDE, Verdicts
from occzoo.readers.times import DAY
from occzoo.survey import cells

# In the order in which they are tested.
REASONS = (
    "no such deployment",
    "no time",
    "outside the deployment",
    "during downtime",
    "outside the seasons",
    "before occasion_start",
    "in an occasion with no effort",
)
_ASKED_FOR = ("outside the seasons", "before occasion_start")


@dataclass(frozen=True)
class Placed:
    """An element a record. Positions are -1 where there is none."""

    key: np.ndarray
    site: np.ndarray
    species: np.ndarray
    instant: np.ndarray


def locate(
    placed: Placed,
    photos: Photos,
    deployments: Deployments,
    schedule: Schedule,
    occasions: Occasions,
    seasons: list[tuple[int, int]],
    earliest: int | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Each record's occasion, and its position in REASONS; one of the two is -1."""
    by_site = on_line(placed.site, placed.instant)
    working = schedule.working.hold(deployments.key, placed.key, placed.instant) & ~photos.stamps.missing
    occasion = np.where(working, occasions.holding(by_site), -1)
    rows = np.flatnonzero(occasion < 0)
    local = schedule.clock.local(placed.instant[rows], placed.site[rows])
    faults = [
        placed.key[rows] < 0,
        photos.stamps.missing[rows],
        ~schedule.deployed.hold(deployments.key, placed.key[rows], placed.instant[rows]),
        ~working[rows],
        (np.searchsorted(np.ravel(seasons), local, "right") % 2 == 0) & bool(seasons),
        np.zeros(len(rows), dtype=bool) if earliest is None else local < earliest,
    ]
    reason = np.full(len(occasion), -1)
    reason[rows] = np.select(faults, range(len(faults)), len(faults))
    # A photo at the very end of a deployment, which is also the end of an occasion, closes that occasion.
    closing = rows[reason[rows] == len(faults)]
    occasion[closing] = occasions.holding(by_site[closing] - 1)
    return occasion, np.where(occasion >= 0, -1, reason)


def refuse_untimed(photos: Photos, placed: Placed, length: int, options: Options) -> None:
    untimed = ~photos.stamps.has_time & ~photos.stamps.missing & (placed.species >= 0)
    spans = length, options.event_gap, options.start_hour, options.start_date
    if untimed.any() and (options.event_gap == 0 or any((seconds or 0) % DAY for seconds in spans)):
        raise InputError(
            f"{photos.stamps.describe(int(untimed.argmax()))} has no time of day, which this occasion=, "
            "occasion_start= or event_gap= needs. Give those in whole days or, if times are in a column of "
            'their own, pass time=["Date", "Time"].'
        )


def excluded_table(
    placed: Placed,
    photos: Photos,
    reason: np.ndarray,
    sites: tuple[str, ...],
    species: tuple[str, ...],
    schedule: Schedule,
) -> pd.DataFrame:
    """The records of the survey's species that were left out. Times are local."""
    rows = np.flatnonzero((reason >= 0) & (placed.species >= 0))

    def text(labels: object, positions: np.ndarray) -> pd.Series:
        return cells.take(pd.Series(labels, dtype="str"), positions[rows])

    times = pd.Series(as_datetimes(schedule.clock.local(placed.instant[rows], placed.site[rows])))
    ids = [" / ".join(parts) for parts in photos.labels.fillna("").to_numpy().tolist()]
    columns = {
        "site": text(sites, placed.site),
        "deployment": text(ids, photos.label),
        "species": text(species, placed.species),
        "time": times.mask(photos.stamps.missing[rows]),
        "reason": text(REASONS, reason),
        "file": text([file.table.name for file in photos.files], photos.frame["file"].to_numpy()),
        "row": photos.frame["row"].to_numpy("int64")[rows],
    }
    return pd.DataFrame(columns)


def report_excluded(excluded: pd.DataFrame, used: int, cameras: str) -> None:
    faults = excluded[~excluded["reason"].isin(_ASKED_FOR)]
    if faults.empty:
        return
    causes = "; ".join(
        f"{len(rows):,} {reason} ({listing(rows['deployment'].unique(), 4)})"
        for reason, rows in faults.groupby("reason")
    )
    if not used and len(faults) == len(excluded):
        raise InputError(
            f"No record falls within a deployment of {cameras}: {causes}. Check the ids and the dates in both."
        )
    message = (
        f"{len(faults):,} of {used + len(excluded):,} records are left out: {causes}. They are listed in "
        "survey.excluded. Check those cameras' ids, dates and clocks."
    )
    warn(message)


def account(photos: Photos, placed: Placed, verdicts: Verdicts, excluded: pd.DataFrame) -> list[str]:
    """Notes whose counts add up to the rows of the files."""
    unchosen = np.bincount(photos.taxon[(placed.species < 0) & verdicts.stands], minlength=len(photos.taxa))
    counts = Counter({"used": int((placed.species >= 0).sum()) - len(excluded)})
    for taxon, count in zip(photos.taxa, unchosen, strict=True):
        counts[taxon.kind] += int(count)
    for kind, rows in zip(SET_ASIDE, verdicts.set_aside, strict=True):
        counts[kind] = int(rows.sum())
    counts["left out"] = len(excluded)
    order = sorted(counts, key=lambda kind: (kind != "used", kind))
    parts = ", ".join(f"{counts[kind]:,} {kind}" for kind in order if counts[kind] or kind == "used")
    notes = [f"Records: {counts.total():,} in all; {parts}."]
    for kinds, title in [((HIGHER,), "Not identified to species"), ((SETUP, VEHICLE), "Taken for no animal")]:
        names = {t.name for t, n in zip(photos.taxa, unchosen, strict=True) if n and t.kind in kinds} - {""}
        if names:
            notes.append(f"{title}, and used only if species= names them: {listing(sorted(names))}.")
    for name, others in common_names(photos.taxa).items():
        notes.append(f"{name!r} is recorded as {listing(others)}; species= can choose among these.")
    if by_machine := int((verdicts.by_machine & (placed.species >= 0)).sum()):
        unscored = int((verdicts.unscored & (placed.species >= 0)).sum())
        rest = f"; {unscored:,} of them state no confidence" if unscored else ""
        notes.append(f"Records that rest on a machine's label: {by_machine:,}{rest}.")
    if verdicts.by_machine.any():
        notes.append(f"A machine's label needs a confidence of {verdicts.floor:g}; see min_confidence=.")
    if len(excluded):
        reasons = ", ".join(f"{n:,} {reason}" for reason, n in excluded.groupby("reason").size().items())
        notes.append(f"Left out, and listed in survey.excluded: {reasons}.")
    return notes

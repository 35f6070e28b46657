"""When each camera ran and each record was made, once day order and time zones are settled."""

import time
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from occzoo.errors import InputError
from occzoo.readers.cameras.deployments import Deployments
from occzoo.readers.cameras.formats import CAMTRAP_DP, WILDLIFE_INSIGHTS, Format
from occzoo.readers.cameras.timeline import Clock, Coverage, on_line
from occzoo.readers.times import DAY, Stamps, order_name, possible_orders

# A few strays may fall either way. An order of day and month is ruled out if it strands this many more.
DECISIVE_SHARE = 0.2
MAX_DEPLOYMENT_YEARS = 25
_YEAR = 366 * DAY
# Seconds after midnight at which a camera with dates alone starts and stops, and those in words.
_BARE_DATES = {
    "noon": (DAY // 2, DAY // 2, "half a day's effort"),
    "whole": (0, DAY, "a whole day's effort"),
    "midnight": (0, 0, "the midnight that begins it"),
}


@dataclass(frozen=True)
class Stretches:
    """Half-open stretches of time, each of one deployment."""

    deployment: np.ndarray
    start: np.ndarray
    end: np.ndarray

    def by(self, group: np.ndarray) -> Coverage:
        return Coverage(group[self.deployment], self.start, self.end)

    def without(self, cuts: "Stretches") -> "Stretches":
        """These stretches less those of `cuts`, which has at most one for each deployment."""
        size = max(self.deployment.max(initial=0), cuts.deployment.max(initial=0)) + 1
        cut_start, cut_end = np.full((2, size), np.iinfo("int64").max)
        cut_start[cuts.deployment], cut_end[cuts.deployment] = cuts.start, cuts.end
        start = np.concatenate([self.start, np.maximum(self.start, cut_end[self.deployment])])
        end = np.concatenate([np.minimum(self.end, cut_start[self.deployment]), self.end])
        kept = start < end
        return Stretches(np.tile(self.deployment, 2)[kept], start[kept], end[kept])


@dataclass(frozen=True)
class Schedule:
    clock: Clock
    deployed: Stretches  # in which a record belongs to the deployment
    working: Stretches  # the same, less downtime
    active: Stretches  # which count as effort
    notes: tuple[str, ...]


def settle(
    deployments: Deployments, records: Stamps, key: np.ndarray, site: np.ndarray, layout: Format
) -> tuple[Schedule, np.ndarray]:
    """The schedule, and the records' instants. `key` and `site` are the records', or -1 if unknown."""
    options = layout.options
    if layout.name == WILDLIFE_INSIGHTS:
        # Spreadsheets and R add a Z to what is local time.
        start, end, records = map(_as_local, (deployments.start, deployments.end, records))
        deployments = replace(deployments, start=start, end=end)
    if options.timezone is None:
        _refuse_mixed_clocks([*deployments.stamps, records])
    schedules, faults = {}, []
    for order in possible_orders(deployments.stamps, options.dayfirst):
        try:
            schedules[order] = _schedule(deployments, order, layout)
        except InputError as fault:
            faults.append(fault)
    if not schedules:
        raise faults[0]

    def instants(cameras_order: bool, order: bool) -> np.ndarray:
        # A record with a date alone is put at noon.
        written = records.clock[order] + np.where(records.has_time, 0, DAY // 2)
        return schedules[cameras_order].clock.resolve(written, records.offset, site)

    readings = list(product(schedules, possible_orders([records], options.dayfirst)))
    if len(readings) > 1:
        placed = (key >= 0) & ~records.missing
        inside = [
            schedules[orders[0]].deployed.by(deployments.key).covers(on_line(key, instants(*orders))[placed])
            for orders in readings
        ]
        shares = np.array([found.sum() for found in inside]) / max(placed.sum(), 1)
        if shares.max() > 0.5:
            readings = [
                r for r, s in zip(readings, shares, strict=True) if shares.max() - s <= DECISIVE_SHARE
            ]
    if len(readings) > 1:
        in_cameras = len({orders[0] for orders in readings}) > 1
        raise _ambiguous(deployments.stamps if in_cameras else [records])
    schedule = schedules[readings[0][0]]
    notes = [
        f"Dates in {name} are read {order_name(order)}."
        for name, columns, order in zip(
            (deployments.table.name, "the records"), (deployments.stamps, [records]), readings[0], strict=True
        )
        if any(stamps.depends_on_order for stamps in columns)
    ]
    return replace(schedule, notes=(*notes, *schedule.notes)), instants(*readings[0])


def _as_local(stamps: Stamps) -> Stamps:
    return replace(stamps, offset=np.full(len(stamps.offset), np.nan))


def _ambiguous(columns: list[Stamps]) -> InputError:
    stamps = next(stamps for stamps in columns if stamps.depends_on_order)
    row = int((np.abs(stamps.clock[True] - stamps.clock[False]) > 0).argmax())
    one, other = (
        np.datetime64(int(stamps.clock[order][row]), "s").astype("M8[D]") for order in (True, False)
    )
    return InputError(
        f"{stamps.describe(row)} may be {one} or {other}, and the other dates do not settle it. "
        "Pass dayfirst=True or dayfirst=False."
    )


def _refuse_mixed_clocks(columns: list[Stamps]) -> None:
    examples = {}
    for stamps in columns:
        for stated in (True, False):
            if (rows := ~stamps.missing & (np.isnan(stamps.offset) != stated)).any():
                examples[stated] = stamps.describe(int(rows.argmax()))
    if len(examples) == 2:
        raise InputError(
            f"{examples[True]} states its time zone, but {examples[False]} does not. Name the zone of the "
            'cameras\' clocks, as in timezone="America/Chicago"; if all are on one clock and a Z means '
            'nothing, pass timezone="UTC".'
        )


def _clock(deployments: Deployments, order: bool, layout: Format) -> tuple[Clock, list[str]]:
    """Without a named zone, a site keeps the offset of its first deployment, as its camera's clock would."""
    zone, start = layout.options.timezone, deployments.start
    offsets = np.zeros(len(deployments.sites), dtype="int64")
    if zone is not None or np.isnan(start.offset).all():
        return Clock(zone, offsets), [] if zone is None else [f"Days begin at midnight in {zone}."]
    rows = np.lexsort((start.offset, start.clock[order]))
    offsets[:] = start.offset[rows[np.unique(deployments.site[rows], return_index=True)[1]]]
    zones = ", ".join(f"UTC{hours:+g}" for hours in np.unique(offsets) / 3600)
    return Clock(None, offsets), [
        f"Days begin at midnight by the offset of each site's first deployment ({zones}); see timezone=."
    ]


def _dates_alone(first: Stamps, last: Stamps, order: bool, layout: Format) -> tuple[np.ndarray, np.ndarray]:
    """Which starts and ends have no time of day. A column of midnights is dates that software padded."""
    if layout.name == WILDLIFE_INSIGHTS:
        return first.clock[order] % DAY == 0, last.clock[order] % DAY == 0
    padded = layout.name != CAMTRAP_DP and last.all_midnight
    return ~first.has_time | (padded and first.all_midnight), ~last.has_time | padded


def _refuse_mistyped_years(span: Stretches, first: Stamps, last: Stamps) -> None:
    """Every occasion of the years that never were would count as a non-detection, whatever the seasons."""
    years = (span.end - span.start) / _YEAR
    unfinished = (years > 1) & (span.end > time.time() + _YEAR)
    if (faulty := unfinished | (years > MAX_DEPLOYMENT_YEARS)).any():
        row = int(faulty.argmax())
        fault = "has not yet ended" if unfinished[row] else f"lasts over {MAX_DEPLOYMENT_YEARS} years"
        raise InputError(
            f"The deployment from {first.describe(row)} to {last.describe(row)} {fault}. Correct the year; "
            "for a camera that is still out, give the day on which its records were last fetched."
        )


def _schedule(deployments: Deployments, order: bool, layout: Format) -> Schedule:
    clock, notes = _clock(deployments, order, layout)
    rows = np.arange(len(deployments.site))

    def instant(stamps: Stamps, shift: np.ndarray | int = 0) -> np.ndarray:
        return clock.resolve(stamps.clock[order] + shift, stamps.offset, deployments.site)

    def whole_days(first: Stamps, last: Stamps, last_alone: np.ndarray, what: str) -> Stretches:
        start, end = instant(first), instant(last, DAY * last_alone)
        if (backward := ~first.missing & (end - last_alone < start)).any():
            row = int(backward.argmax())
            raise InputError(
                f"A {what} ends at {last.describe(row)}, before it starts at {first.describe(row)}. Correct it."
            )
        return Stretches(rows[~first.missing], start[~first.missing], end[~first.missing])

    first, last, dates_as = deployments.start, deployments.end, layout.options.dates_as
    first_alone, last_alone = _dates_alone(first, last, order, layout)
    starts_at, ends_at, meaning = _BARE_DATES[dates_as]
    if first_alone.any() or last_alone.any():
        notes.append(f"A set-up or retrieval date with no time of day counts as {meaning}; see dates_as=.")
    span = whole_days(first, last, last_alone & (dates_as != "midnight"), "deployment")
    _refuse_mistyped_years(span, first, last)
    start, end = instant(first, starts_at * first_alone), instant(last, ends_at * last_alone)
    # Set up and retrieved on one day, a camera gets half of the time that it may have run.
    brief, quarter = end <= start, (span.end - span.start) // 4
    active = Stretches(
        rows, np.where(brief, span.start + quarter, start), np.where(brief, span.end - quarter, end)
    )
    # An exact end is often the time of the last photo, which belongs to the deployment.
    working = deployed = replace(span, end=span.end + ~(last_alone & (dates_as != "midnight")))
    for first_bad, last_bad in deployments.downtime:
        cuts = whole_days(first_bad, last_bad, _dates_alone(first_bad, last_bad, order, layout)[1], "problem")
        if (
            astray := (cuts.end <= span.start[cuts.deployment]) | (cuts.start > span.end[cuts.deployment])
        ).any():
            raise InputError(
                f"The problem from {first_bad.describe(cuts.deployment[astray][0])} lies outside its "
                "deployment. Correct its dates, or remove them."
            )
        working, active = working.without(cuts), active.without(cuts)
    return Schedule(clock, deployed, working, active, tuple(notes))

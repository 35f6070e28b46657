"""When each camera ran and each record was made, once day order and time zones are settled."""

import time
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from occzoo.errors import InputError
from occzoo.readers.cameras.deployments import Deployments, Outages
from occzoo.readers.cameras.formats import CAMTRAP_DP, WILDLIFE_INSIGHTS, Format
from occzoo.readers.cameras.timeline import Clock, Coverage, off_line, on_line
from occzoo.readers.times import DAY, Stamps, order_name, possible_orders

# A few strays may fall either way. An order of day and month is ruled out if it strands this many more.
DECISIVE_SHARE = 0.2
MAX_DEPLOYMENT_YEARS = 25
_YEAR = 366 * DAY
type _Reading = tuple[bool, bool, bool]  # dayfirst in the cameras, the downtime and the records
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

    def hold(self, groups: np.ndarray, group: np.ndarray, instant: np.ndarray) -> np.ndarray:
        """Whether each instant lies in a stretch of its `group`, or of none at -1. `groups` are the deployments'."""
        # Most groups have one stretch, so trying any one first leaves little to search for.
        one = np.zeros((groups.max() + 2, 2), dtype="int64")
        one[groups[self.deployment]] = np.column_stack([self.start, self.end])
        held = (one[:, 0][group] <= instant) & (instant < one[:, 1][group])
        rest = np.flatnonzero(~held)
        held[rest] = self.by(groups).covers(on_line(group[rest], instant[rest]))
        return held

    def without(self, cuts: "Stretches") -> "Stretches":
        ours, theirs = (Coverage(each.deployment, each.start, each.end) for each in (self, cuts))
        edges = np.union1d(ours.edges, theirs.edges)
        kept = np.flatnonzero(ours.covers(edges) & ~theirs.covers(edges))
        return Stretches(*off_line(edges[kept]), off_line(edges[kept + 1])[1])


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
    outages = [deployments.downtime.first, deployments.downtime.last] if deployments.downtime else []
    tables = [deployments.stamps, outages, [records]]
    if options.timezone is None:
        _refuse_mixed_clocks([stamps for table in tables for stamps in table])
    *own_orders, records_orders = _orders(tables, options.dayfirst)
    schedules, faults = {}, []
    for order, downtime_order in product(*own_orders):
        try:
            schedules[order, downtime_order] = _schedule(deployments, order, downtime_order, layout)
        except InputError as fault:
            faults.append(fault)
    if not schedules:
        raise faults[0]

    def instants(orders: _Reading) -> np.ndarray:
        return schedules[orders[:2]].clock.resolve(written(records, orders[2]), records.offset, site)

    readings = [(*own, order) for own, order in product(schedules, records_orders)]
    if len(readings) > 1:
        placed = (key >= 0) & ~records.missing
        inside = [
            schedules[orders[:2]].deployed.hold(deployments.key, key, instants(orders))[placed]
            for orders in readings
        ]
        shares = np.array([found.sum() for found in inside]) / max(placed.sum(), 1)
        if shares.max() > 0.5:
            readings = [
                r for r, s in zip(readings, shares, strict=True) if shares.max() - s <= DECISIVE_SHARE
            ]
    for columns, orders in zip(tables, zip(*readings, strict=True), strict=True):
        if len(set(orders)) > 1:
            raise ambiguous(columns)
    schedule = schedules[readings[0][:2]]
    names = deployments.table.name, "the downtime", "the records"
    notes = [
        f"Dates in {name} are read {order_name(order)}."
        for name, columns, order in zip(names, tables, readings[0], strict=True)
        if any(stamps.depends_on_order for stamps in columns)
    ]
    return replace(schedule, notes=(*notes, *schedule.notes)), instants(readings[0])


def written(records: Stamps, order: bool) -> np.ndarray:
    """A record with a date alone is put at noon."""
    clock = records.clock[order]
    return clock if records.has_time.all() else clock + np.where(records.has_time, 0, DAY // 2)


def _orders(tables: list[list[Stamps]], dayfirst: bool | None) -> list[list[bool]]:
    """dayfirst= may be needed for one table while another, from other software, proves the other order."""
    if dayfirst is None:
        return [possible_orders(table, None) for table in tables]

    def fits(table: list[Stamps], order: bool) -> bool:
        return not any(stamps.unreadable(order).any() for stamps in table)

    needed = any(fits(t, True) and fits(t, False) and any(s.depends_on_order for s in t) for t in tables)
    return [possible_orders(t, None if needed and not fits(t, dayfirst) else dayfirst) for t in tables]


def ambiguous(columns: list[Stamps]) -> InputError:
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


def _refuse_backward(
    start: np.ndarray, end: np.ndarray, rows: np.ndarray, first: Stamps, last: Stamps, what: str
) -> None:
    if (backward := end < start).any():
        row = int(rows[backward.argmax()])
        raise InputError(
            f"A {what} ends at {last.describe(row)}, before it starts at {first.describe(row)}. Correct it."
        )


def _cuts(
    outages: Outages, order: bool, span: Stretches, site: np.ndarray, clock: Clock, layout: Format
) -> Stretches:
    """A date alone is a whole bad day."""
    first, last, row, at = outages.first, outages.last, outages.row, outages.deployment
    last_alone = _dates_alone(first, last, order, layout)[1][row]
    start = clock.resolve(first.clock[order][row], first.offset[row], site[at])
    end = clock.resolve(last.clock[order][row] + DAY * last_alone, last.offset[row], site[at])
    _refuse_backward(start, end - last_alone, row, first, last, "problem")
    astray = np.setdiff1d(row, row[(end > span.start[at]) & (start <= span.end[at])])
    # A camera that failed for good took its last photo before its problem.
    if len(astray) and layout.options.effort_from != "records":
        raise InputError(
            f"The problem from {first.describe(astray[0])} lies outside its deployment. Correct its dates, "
            "or remove them."
        )
    return Stretches(at, start, end)


def _schedule(deployments: Deployments, order: bool, downtime_order: bool, layout: Format) -> Schedule:
    clock, notes = _clock(deployments, order, layout)
    rows = np.arange(len(deployments.site))

    def instant(stamps: Stamps, shift: np.ndarray | int = 0) -> np.ndarray:
        return clock.resolve(stamps.clock[order] + shift, stamps.offset, deployments.site)

    first, last, dates_as = deployments.start, deployments.end, layout.options.dates_as
    first_alone, last_alone = _dates_alone(first, last, order, layout)
    starts_at, ends_at, meaning = _BARE_DATES[dates_as]
    if first_alone.any() or last_alone.any():
        notes.append(f"A set-up or retrieval date with no time of day counts as {meaning}; see dates_as=.")
    to_midnight = last_alone & (dates_as != "midnight")
    span = Stretches(rows, instant(first), instant(last, DAY * to_midnight))
    _refuse_backward(span.start, span.end - to_midnight, rows, first, last, "deployment")
    _refuse_mistyped_years(span, first, last)
    start, end = instant(first, starts_at * first_alone), instant(last, ends_at * last_alone)
    # Set up and retrieved on one day, a camera gets half of the time that it may have run.
    brief, quarter = end <= start, (span.end - span.start) // 4
    active = Stretches(
        rows, np.where(brief, span.start + quarter, start), np.where(brief, span.end - quarter, end)
    )
    # An exact end is often the time of the last photo, which belongs to the deployment.
    working = deployed = replace(span, end=span.end + ~to_midnight)
    all_outages = [(problems, order) for problems in deployments.problems]
    all_outages += [(deployments.downtime, downtime_order)] if deployments.downtime else []
    seconds = (active.end - active.start).sum()
    for outages, its_order in all_outages:
        cuts = _cuts(outages, its_order, span, deployments.site, clock, layout)
        working, active = working.without(cuts), active.without(cuts)
    if lost := seconds - (active.end - active.start).sum():
        notes.append(f"Downtime takes {lost / DAY:,.6g} camera days off the effort.")
    return Schedule(clock, deployed, working, active, tuple(notes))

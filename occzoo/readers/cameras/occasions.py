"""Cutting each site's active time into seasons and occasions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from occzoo.errors import InputError
from occzoo.readers.cameras.deployments import Deployments
from occzoo.readers.cameras.options import Options, Season
from occzoo.readers.cameras.schedule import Schedule
from occzoo.readers.cameras.timeline import FAR_AHEAD, LONG_AGO, as_datetimes, on_line, runs
from occzoo.readers.times import DAY

MAX_OCCASIONS = 10_000_000
MAX_CLOSED_DAYS = 366


@dataclass(frozen=True)
class Occasions:
    """The occasions with any effort, by site and then time. `start` and `end` are points on the sites' line."""

    site: np.ndarray
    season: np.ndarray
    number: np.ndarray
    date: np.ndarray
    start: np.ndarray
    end: np.ndarray
    effort: np.ndarray  # days
    effort_left_out: float

    def holding(self, points: np.ndarray) -> np.ndarray:
        """The occasion in which each point lies, or -1."""
        last = np.searchsorted(self.start, points, "right") - 1
        return np.where((last >= 0) & (points < self.end[last]), last, -1)


def refuse_long_spans(deployments: Deployments, schedule: Schedule) -> None:
    active = schedule.active
    by_site = pd.DataFrame({"start": active.start, "end": active.end}).groupby(
        deployments.site[active.deployment]
    )
    first, last = by_site["start"].min(), by_site["end"].max()
    if (last - first).max() > MAX_CLOSED_DAYS * DAY:
        site = (last - first).idxmax()
        days = as_datetimes(schedule.clock.local(np.array([first[site], last[site]]), site)).astype("M8[D]")
        example = f'{{"first": ("{days[0]}", "{days[0] + np.timedelta64(90, "D")}")}}'
        raise InputError(
            f"The cameras at site {deployments.sites[site]!r} span more than a year ({days[0]} to {days[1]}), "
            "but the models assume that occupancy does not change within a season. If a year is mistyped, "
            f'correct it. Otherwise give date ranges, as in seasons={example}, or pass seasons="single".'
        )


def periods(seasons: list[Season], options: Options) -> list[tuple[int, int]]:
    """The stretches of local time that the survey covers, one for each season."""
    date = options.start_date
    spans = [(season.start, season.end) for season in seasons] or [(LONG_AGO, FAR_AHEAD)]
    return spans if date is None else [(max(start, date), end) for start, end in spans]


def cut_occasions(
    deployments: Deployments, schedule: Schedule, length: int, seasons: list[Season], options: Options
) -> Occasions:
    active, summed = schedule.active, options.overlap == "sum"
    parts, count = [], 0
    for season, period in enumerate(periods(seasons, options)):
        parts.append(_grid(deployments, schedule, length, period, options, MAX_OCCASIONS - count))
        parts[-1]["season"], count = season, count + len(parts[-1])
    grid = pd.concat(parts).sort_values(["site", "season", "number"])
    start, end = (on_line(grid["site"].to_numpy(), grid[edge].to_numpy()) for edge in ("start", "end"))
    coverage = active.by(deployments.site)
    seconds = coverage.seconds(start, end, summed)
    if not (kept := seconds > 0).any():
        remedy = "seasons= and occasion_start=" if len(active.start) else "the deployments' dates"
        raise InputError(f"No camera was active in the time that the survey covers. Check {remedy}.")
    total = coverage.seconds(coverage.edges[:1], coverage.edges[-1:], summed)[0]
    site, season_of, number, date = (grid[n].to_numpy()[kept] for n in ("site", "season", "number", "date"))
    left_out = (total - seconds.sum()) / DAY
    return Occasions(site, season_of, number, date, start[kept], end[kept], seconds[kept] / DAY, left_out)


def _grid(
    deployments: Deployments,
    schedule: Schedule,
    length: int,
    period: tuple[int, int],
    options: Options,
    most: int,
) -> pd.DataFrame:
    """Every occasion from each site's first active moment in the period to its last."""
    clock, active = schedule.clock, schedule.active
    at = deployments.site[active.deployment]
    first = np.maximum(clock.local(active.start, at), period[0])
    last = np.minimum(clock.local(active.end, at), period[1])
    by_site = pd.DataFrame({"first": first, "last": last}, index=at)[first < last].groupby(level=0)
    spans = by_site.agg({"first": "min", "last": "max"})
    sites, first, last = (values.to_numpy("int64") for values in (spans.index, spans["first"], spans["last"]))

    if (date := options.start_date) is not None:
        origin = np.full(len(sites), date + (period[0] - date) // length * length)
    elif (hour := options.start_hour) is not None:
        origin = first - (first - hour) % DAY % length
    else:
        earliest = first.min(initial=FAR_AHEAD) // DAY * DAY
        origin = np.full(len(sites), earliest if period[0] == LONG_AGO else period[0])
    skipped = (first - origin) // length
    # One to spare, for the hour that comes twice when clocks go back.
    counts = -((origin - last) // length) - skipped + (clock.zone is not None)
    if counts.sum() > most:
        raise InputError(
            f"The deployments make more than the limit of {MAX_OCCASIONS:,} occasions. Choose a longer "
            "occasion=, and check the deployments' years."
        )
    owner, step = runs(counts)
    site, number = sites[owner], skipped[owner] + step + 1
    begins = origin[owner] + (number - 1) * length
    start, end = (np.clip(edge, *period) for edge in (begins, begins + length))
    columns = {"site": site, "number": number, "date": start}
    return pd.DataFrame(columns | {"start": clock.instant(start, site), "end": clock.instant(end, site)})

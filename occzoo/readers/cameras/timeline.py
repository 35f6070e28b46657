"""Instants, local clocks, and stretches of time in many groups at once."""

from dataclasses import dataclass
from datetime import tzinfo

import numpy as np
import pandas as pd

# Seconds given to each group on the common line: 35,000 years, with 1970 in the middle.
_GROUP_WIDTH = 1 << 40
LONG_AGO, FAR_AHEAD = -(1 << 38), 1 << 38


def on_line(group: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Lay the groups' times end to end, so that one sort or search serves them all."""
    return group.astype("int64", copy=False) * _GROUP_WIDTH + seconds


def off_line(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The groups and times that `on_line` joined."""
    group = (points + _GROUP_WIDTH // 2) // _GROUP_WIDTH
    return group, points - group * _GROUP_WIDTH


def runs(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For runs of these lengths, each element's run and its place within it."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]


class Coverage:
    """How many of some half-open stretches cover each point of the line."""

    def __init__(self, group: np.ndarray, start: np.ndarray, end: np.ndarray) -> None:
        edges = np.concatenate([[-_GROUP_WIDTH * 2], on_line(group, start), on_line(group, end)])
        steps = np.repeat([0, 1, -1], [1, len(start), len(end)])
        order = np.argsort(edges, kind="stable")
        self.edges, self.depth = edges[order], np.cumsum(steps[order])

    def covers(self, points: np.ndarray) -> np.ndarray:
        return self.depth[np.searchsorted(self.edges, points, "right") - 1] > 0

    def seconds(self, start: np.ndarray, end: np.ndarray, summed: bool) -> np.ndarray:
        """The time covered between points; where stretches overlap, once or `summed`."""
        weight = self.depth if summed else np.minimum(self.depth, 1)
        so_far = np.concatenate([[0], np.cumsum(weight[:-1] * np.diff(self.edges))])

        def until(points: np.ndarray) -> np.ndarray:
            last = np.searchsorted(self.edges, points, "right") - 1
            return so_far[last] + weight[last] * (points - self.edges[last])

        return until(end) - until(start)


@dataclass(frozen=True)
class Clock:
    """Local time at the sites: that of a time zone, or else a fixed offset for each site."""

    zone: tzinfo | None
    offsets: np.ndarray

    def instant(self, local: np.ndarray, site: np.ndarray) -> np.ndarray:
        if self.zone is None:
            return local - self.offsets[site] if self.offsets.any() else local
        # An hour that comes twice is taken the first time, so that instants never run backwards.
        first = np.ones(len(local), dtype=bool)
        times = _times(local).tz_localize(self.zone, ambiguous=first, nonexistent="shift_forward")
        return _seconds(times.tz_convert(None))

    def local(self, instant: np.ndarray, site: np.ndarray) -> np.ndarray:
        if self.zone is None:
            return instant + self.offsets[site]
        return _seconds(_times(instant).tz_localize("UTC").tz_convert(self.zone).tz_localize(None))

    def resolve(self, written: np.ndarray, offset: np.ndarray, site: np.ndarray) -> np.ndarray:
        """The instants of times as written, which are local unless they carry an offset. NaN becomes 0."""
        absent, local = np.isnan(written), np.isnan(offset)
        written = (np.where(absent, 0, written) if absent.any() else written).astype("int64")
        if local.all():
            return self.instant(written, site)
        instants = written - np.where(local, 0, offset).astype("int64")
        instants[local] = self.instant(written[local], site[local])
        return instants


def _times(seconds: np.ndarray) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(seconds.astype("M8[s]"))


def _seconds(times: pd.DatetimeIndex) -> np.ndarray:
    return times.to_numpy().astype("M8[s]").astype("int64")


def as_datetimes(seconds: np.ndarray) -> np.ndarray:
    return seconds.astype("M8[s]").astype("M8[us]")

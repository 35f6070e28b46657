"""Recordings become visits: one each, or cut into seasons and occasions."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing, warn
from occzoo.readers import dated_visits
from occzoo.readers.acoustics.recordings import Recordings
from occzoo.readers.cameras.occasions import MAX_OCCASIONS
from occzoo.readers.cameras.options import Season
from occzoo.readers.cameras.timeline import on_line, runs
from occzoo.readers.times import DAY
from occzoo.survey import cells
from occzoo.survey.effort import usual
from occzoo.survey.names import MEASURES, set_aside
from occzoo.survey.plan import LEVELS, Plan


@dataclass(frozen=True)
class Visits:
    """`pieces` has a row for each stretch of a recording that lies in one visit, by recording and then time."""

    pieces: pd.DataFrame  # recording, visit; since and until, in seconds into the recording
    plan: Plan

    def holding(self, recording: np.ndarray, offset: np.ndarray) -> np.ndarray:
        """The visit in which each moment of a recording lies, or -1."""
        own, since, until, visit = (
            self.pieces[n].to_numpy() for n in ("recording", "since", "until", "visit")
        )
        starts = on_line(own, since.astype("int64"))
        at = np.searchsorted(starts, on_line(recording, offset.astype("int64")), "right") - 1
        return np.where((at >= 0) & (own[at] == recording) & (offset < until[at]), visit[at], -1)


def cut_visits(
    recordings: Recordings,
    species: tuple[str, ...],
    length: int | None,
    seasons: list[Season],
    is_closed: bool,
) -> Visits:
    """`length` is that of an occasion, if recordings are pooled. `is_closed` says that the user stated the seasons."""
    start, has_lengths = recordings.start, recordings.seconds is not None
    labels = sorted(recordings.site.unique(), key=cells.natural_key)
    if twins := cells.case_twins(labels):
        warn(f"The sites {listing(twins)} are read as two. If they are one, spell them alike.")
    seconds = np.ones(len(start)) if recordings.seconds is None else recordings.seconds
    site = pd.Index(labels).get_indexer(recordings.site)
    pieces = pd.DataFrame(
        {"recording": np.arange(len(start)), "site": site, "start": start, "end": start + seconds}
    )
    pieces = pieces.assign(seconds=seconds)[seconds > 0]
    dated = pieces.dropna()
    if (length or seasons) and len(dated) < len(pieces):
        raise InputError(
            f"{'occasion' if length else 'seasons'}= needs each recording's start, which is not in the name of "
            f"{recordings.file.iloc[pieces['start'].isna().idxmax()]!r}. List the recordings with a column 'start'."
        )
    if not is_closed and len(dated):
        days = dated["start"].to_numpy("int64") // DAY
        dated_visits.refuse_long_spans(dated["site"].to_numpy(), days, labels, "recordings")
    _warn_of_twins(dated, recordings)

    if length:
        pieces = _into_occasions(pieces, length, seasons)
    else:
        pieces = pieces.assign(season=dated_visits.season_of(pieces["start"].to_numpy(), seasons))
        pieces = pieces[pieces["season"] >= 0].sort_values(["site", "season", "start"], kind="stable")
        pieces = pieces.assign(
            number=pieces.groupby(["site", "season"]).cumcount() + 1, date=pieces["start"], since=0
        )
    if pieces.empty:
        raise InputError(
            f"No sound of {recordings.name} is left. Check the recordings' lengths, and seasons=."
        )
    pieces["visit"] = pieces.groupby(["site", "season", "number"]).ngroup()
    # Lengths are often rounded, so a recording's last piece takes whatever follows it.
    until = pieces["since"] + pieces["seconds"]
    pieces["until"] = until.where(until < seconds[pieces["recording"]] - 0.001, np.inf)
    pieces = pieces.sort_values(["recording", "since"], ignore_index=True)

    by_visit = pieces.groupby("visit")
    firsts = by_visit.first()
    own = pd.DataFrame({"effort": by_visit["seconds"].sum().to_numpy() / (60 if has_lengths else 1)})
    own = own.assign(**_times(firsts["date"].to_numpy("float64"), length))
    recording, visit = pieces["recording"].to_numpy(), pieces["visit"].to_numpy()
    own = own.assign(recordings=by_visit.size().to_numpy()) if length else own
    own = own if length else own.assign(file=recordings.file.array[firsts["recording"].to_numpy()])
    taken = {name: set_aside(name) for name in (*LEVELS, *MEASURES, "score_threshold", *own)}
    others, mixed = _shared(cells.take_rows(recordings.covariates.rename(columns=taken), recording), visit)

    surveyed, site = np.unique(firsts["site"], return_inverse=True)
    by_site = pd.DataFrame(index=[labels[at] for at in surveyed])
    season, number = firsts["season"].to_numpy(), firsts["number"].to_numpy()
    plan = dated_visits.plan_of(by_site, species, seasons, site, season, number).with_tables(
        visit=own.join(others)
    )
    used = len(np.unique(recording))
    notes = [
        f"{used:,} of the {len(start):,} recordings of {recordings.name} are used; {(seconds == 0).sum():,} have no "
        f"length and {(seconds > 0).sum() - used:,} are outside seasons=.",
        f"A visit is {f'an occasion of {length / 3600:g} h' if length else 'a recording'}. Effort is "
        f"{'minutes of sound' if has_lengths else 'the number of recordings, since no column gives their minutes'}.",
        *[f"Missing on occasions whose recordings differ in them: {listing(mixed)}."] * bool(mixed),
    ]
    return Visits(pieces, replace(plan, full_effort=usual(own["effort"].to_numpy()), notes=tuple(notes)))


def _warn_of_twins(dated: pd.DataFrame, recordings: Recordings) -> None:
    """Those that start at midnight may have only a date."""
    twins = dated[dated.duplicated(["site", "start"]) & (dated["start"] % DAY > 0)]
    if len(twins):
        at = twins["recording"].iloc[0]
        warn(
            f"At site {recordings.site.iloc[at]!r}, {recordings.file.iloc[at]!r} starts together with another "
            "recording. Unless a site has several recorders, choose the sites' column or folders with site=."
        )


def _into_occasions(pieces: pd.DataFrame, length: int, seasons: list[Season]) -> pd.DataFrame:
    """Occasions run from midnight on each site's first day in each season, as those of cameras do."""
    parts = []
    for number, (opens, closes) in enumerate([(s.start, s.end) for s in seasons] or [(-np.inf, np.inf)]):
        part = pieces.assign(first=pieces["start"].clip(lower=opens), last=pieces["end"].clip(upper=closes))
        parts.append(part[part["first"] < part["last"]].assign(season=number))
    cut = pd.concat(parts, ignore_index=True)
    earliest = cut.groupby(["site", "season"])["first"].transform("min")
    cut["origin"] = earliest - earliest % DAY % length
    cut["number"] = ((cut["first"] - cut["origin"]) // length).astype("int64")
    counts = (np.ceil((cut["last"] - cut["origin"]) / length) - cut["number"]).to_numpy("int64")
    if counts.sum() > MAX_OCCASIONS:
        raise InputError(f"The recordings make over {MAX_OCCASIONS:,} occasions. Choose a longer occasion=.")
    owner, step = runs(counts)
    cut = cut.iloc[owner].reset_index(drop=True)
    date = cut["origin"] + (cut["number"] + step) * length
    first, last = cut["first"].clip(lower=date), cut["last"].clip(upper=date + length)
    since, seconds = first - cut["start"], (last - first).round(3)
    return cut.assign(number=cut["number"] + step + 1, date=date, since=since, seconds=seconds)[seconds > 0]


def _times(seconds: np.ndarray, length: int | None) -> dict[str, pd.Series]:
    known = ~np.isnan(seconds)
    if not known.any():
        return {}
    found = dated_visits.calendar(seconds[known])
    if (length is None or length < DAY) and (seconds[known] % DAY).any():
        found["hour"] = seconds[known] % DAY / 3600
    return {
        name: cells.take(pd.Series(v), np.where(known, known.cumsum() - 1, -1)) for name, v in found.items()
    }


def _shared(covariates: pd.DataFrame, visit: np.ndarray) -> tuple[pd.DataFrame, list[str]]:
    """By visit, what its recordings agree on, or else the mean of numbers. Also the columns that got gaps."""
    size, columns, mixed = visit.max() + 1, {}, []
    for name, values in covariates.items():
        first, clashes = cells.first_in_group(pd.factorize(values)[0], visit, size)
        first[visit[clashes]] = -1
        columns[name] = cells.take(values, first)
        if len(clashes) and values.dtype.kind in "iuf":
            columns[name] = columns[name].fillna(values.groupby(visit).mean())
        elif len(clashes):
            mixed.append(name)
    return pd.DataFrame(columns, index=pd.RangeIndex(size)), mixed

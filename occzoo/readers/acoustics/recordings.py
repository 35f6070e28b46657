"""The recordings that were made, from a table or from a folder of audio files. They alone give the effort."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing, suggestion, warn
from occzoo.progress import progress
from occzoo.readers import times
from occzoo.readers.roles import read_amounts, read_ids
from occzoo.readers.sources import Source, Table, open_table
from occzoo.readers.streams import find_columns
from occzoo.readers.tables import load_table
from occzoo.survey import cells

AUDIO = re.compile(r"\.(wav|flac|mp3|ogg|aiff?|m4a|wma|aac)$", re.IGNORECASE)
_HEADINGS = {
    "site": ["site", "site_id", "site_name", "station", "location"],
    "file": ["path", "file_path", "file", "file_name", "recording"],
    "start": ["start", "date_time", "timestamp", "start_date_time"],
    "date": ["date", "start_date"],
    "time": ["time", "start_time"],
    "minutes": ["minutes", "duration_minutes", "duration_min", "length_minutes"],
    "seconds": ["seconds", "duration_seconds", "duration_s", "duration_sec", "length_seconds"],
    "hours": ["hours", "duration_hours", "duration_h"],
    "no unit": ["duration", "length", "effort"],
}
_SECONDS = {"minutes": 60, "seconds": 1, "hours": 3600}
_STAMP = r"(?<![0-9])((?:19|20)[0-9]{2})-?([0-9]{2})-?([0-9]{2})[-_T$ ]?([0-9]{2})-?([0-9]{2})-?([0-9]{2})(?![0-9])"


@dataclass(frozen=True)
class Recordings:
    name: str
    site: pd.Series
    file: pd.Series
    start: np.ndarray  # seconds of local clock time, or NaN
    seconds: np.ndarray | None  # None if the table gives no lengths
    covariates: pd.DataFrame
    notes: list[str]


def read_recordings(
    source: Source,
    site: str | int | None,
    dayfirst: bool | None,
    decimal: str | None,
    encoding: str | None,
) -> Recordings:
    if isinstance(source, str | os.PathLike) and (folder := Path(source).expanduser()).is_dir():
        if site is not None and (type(site) is not int or site < 1):
            raise InputError(
                f"For a folder of audio, site= is the level of the sites' folders, from 1, not {site!r}."
            )
        return _from_folder(folder, site)
    if not isinstance(site, str | None):
        raise InputError(f"For a table of recordings, site= is the name of a column, not {site!r:.60}.")
    spellings = _HEADINGS | ({"site": [site]} if site else {})
    expected = {name.casefold() for role in ("site", "file") for name in spellings[role]}
    table = open_table(
        source, "the recordings table", expected, purpose="recordings", encoding=encoding
    ).read()
    found = find_columns(table, spellings)
    for role, remedy in {"site": "Name it with site=.", "file": "Call the column of paths 'file'."}.items():
        if role not in found:
            wanted = spellings[role][0] if role == "site" else role
            raise InputError(
                f"There is no {wanted!r} in {table.name}. {remedy} {suggestion(wanted, table.frame)}"
            )
    texts = [found[role] for role in ("site", "file", "start", "date", "time") if role in found]
    table = load_table(table, table.name, texts, decimal, dayfirst)
    return _from_table(table.keeping(table.frame.dropna(how="all"), ()), found, dayfirst)


def _from_table(table: Table, found: dict[str, str], dayfirst: bool | None) -> Recordings:
    ids = read_ids(table, {role: found[role] for role in ("site", "file")}).astype("str")
    unit = next((unit for unit in _SECONDS if unit in found), None)
    seconds, notes = None, []
    if unit:
        seconds = read_amounts(table, found[unit], ids).to_numpy() * _SECONDS[unit]
        if np.isnan(seconds).any():
            raise InputError(
                f"In {table.where(int(np.isnan(seconds).argmax()))}, the length (column {found[unit]!r}) is "
                "missing. Fill it in, or write 0 for a recording that failed."
            )
    elif "no unit" in found:
        raise InputError(
            f"In {table.name}, {found['no unit']!r} has no unit. Call it 'minutes', 'seconds' or 'hours'."
        )

    start, timed = _starts_in_names(ids["file"]), list[str]()
    if "start" in found or "date" in found:
        timed = [found[role] for role in ("date", "start", "time") if role in found][: 1 + ("date" in found)]
        if len(timed) == 2 and times.are_dates(table.frame[timed[1]].dropna().astype("str").tolist()).any():
            timed = timed[1:]
        stamps = times.read_stamps(times.as_written(table.frame, timed), table.where)
        order, *rival = times.possible_orders([stamps], dayfirst)
        if rival:
            raise times.AmbiguousDates(
                f"In {table.name}, the dates may have the day or the month first. Pass dayfirst=True or dayfirst=False."
            )
        # A date alone leaves the hour to the file's name.
        same_day = ~stamps.has_time & (start // times.DAY == stamps.clock[order] // times.DAY)
        start = np.where(stamps.missing | same_day, start, stamps.clock[order])
        notes.append(f"Starts are from {listing(timed)} of {table.name}.")
    used = [found["site"], found["file"], *timed, *([found[unit]] if unit else []), "row_name"]
    covariates = table.frame.drop(columns=used, errors="ignore").reset_index(drop=True)
    return Recordings(table.name, ids["site"], ids["file"], start, seconds, covariates, notes)


def _starts_in_names(files: pd.Series) -> np.ndarray:
    """Recorders name a file by its start, as in 20240531_053000.WAV."""
    parts = files.str.replace(r"^.*[/\\]", "", regex=True).str.extract(_STAMP)
    written = parts[0] + "-" + parts[1] + "-" + parts[2] + " " + parts[3] + ":" + parts[4] + ":" + parts[5]
    return times.read_stamps(written, str).clock[True]


def _from_folder(folder: Path, level: int | None) -> Recordings:
    import soundfile  # It loads a C library, which tables of recordings do not need.

    found = (path.relative_to(folder) for path in folder.rglob("*") if AUDIO.search(path.name))
    paths = sorted(path for path in found if not any(part.startswith(".") for part in path.parts))
    if not paths:
        raise InputError(f"{folder} holds no audio files. Name their folder, or a table of the recordings.")
    by_prefix = level is None and all(len(path.parts) == 1 for path in paths)
    sites, seconds = [], np.zeros(len(paths))
    for at, path in enumerate(progress(paths, "Measuring the recordings")):
        if by_prefix and (stamp := re.search(_STAMP, path.name)):
            sites.append(path.name[: stamp.start()].strip("-_ "))
        else:
            sites.append("".join(path.parts[:-1][(level or 1) - 1 : level or 1]))
        if not sites[-1]:
            raise InputError(
                f"The path {path.as_posix()!r} names no site. Give each site a folder within {folder}, or list "
                "the recordings in a table of site, file and minutes."
            )
        try:
            seconds[at] = soundfile.info(folder / path).duration
        except soundfile.SoundFileError:
            continue
    files = pd.Series([path.as_posix() for path in paths], dtype="str")
    if (seconds == 0).any():
        warn(
            f"These recordings are empty or cannot be measured, and are left out: {listing(files[seconds == 0])}. "
            "To keep them, list the recordings in a table of site, file and minutes."
        )
    how = "the start of the files' names" if by_prefix else f"the folders at level {level or 1}"
    names, none = pd.Series(map(cells.label, sites), dtype="str"), pd.DataFrame(index=files.index)
    notes = [f"Sites are named by {how}."]
    return Recordings(folder.resolve().name, names, files, _starts_in_names(files), seconds, none, notes)

"""The records of one or more files: what each shows, when, and under which deployment."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing
from occzoo.readers.cameras.formats import CAMTRAP_DP, WILDLIFE_INSIGHTS, Format, bare, heading
from occzoo.readers.cameras.taxa import TAXON_COLUMNS, Taxon, identify
from occzoo.readers.sources import OpenTable, Table
from occzoo.readers.times import Stamps, as_written, read_stamps
from occzoo.survey import cells

_ORIGIN = ["file", "row"]
# What typists and spreadsheets add to an id or take from it.
_SLIPS = re.compile(r"(?<![0-9])0+(?=[0-9])|\.0*$|[\s_-]")


@dataclass(frozen=True)
class Photos:
    """Arrays have an element a record; `taxon` and `label` point into `taxa` and `labels`."""

    files: list[Table]
    origin: pd.DataFrame  # the file's position, and the line or row in it
    stamps: Stamps
    taxon: np.ndarray
    taxa: list[Taxon]
    label: np.ndarray
    labels: pd.DataFrame  # the distinct ids that should lead to a deployment
    repeats: int  # photos that were dropped because their event or sequence is listed too


def distinct_rows(frame: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """Each row's position among the distinct rows, and those rows as clean text."""
    codes = np.zeros(len(frame), dtype="int64")
    for name in frame:
        column, values = pd.factorize(frame[name], use_na_sentinel=False)
        codes = pd.factorize(codes * len(values) + column)[0] if codes.any() else column
    firsts = np.zeros(codes.max(initial=-1) + 1, dtype="int64")
    firsts[codes] = np.arange(len(codes))
    rows = frame.iloc[firsts].reset_index(drop=True)
    return codes, pd.DataFrame({name: cells.as_text(rows[name]) for name in rows})


def read_photos(files: list[OpenTable], layout: Format, links: list[list[str]]) -> Photos:
    """`links` has each file's columns that lead to a deployment."""
    parts = [_by_role(file, layout, link) for file, link in zip(files, links, strict=True)]
    frame = pd.concat([part.assign(file=i) for i, part in enumerate(parts)], ignore_index=True)
    tables = [file.table for file in files]
    if frame.empty:
        raise InputError(f"There are no rows in {tables[0].name}.")
    label, labels = distinct_rows(frame[[f"link{i}" for i in range(len(links[0]))]])
    repeated = _repeated(frame, labels.groupby(list(labels), dropna=False).ngroup().to_numpy()[label])
    if repeated.any():
        frame, label = frame[~repeated], label[~repeated]
    origin = frame[_ORIGIN]

    def where(position: int) -> str:
        file, row = origin.iloc[position]
        return f"{tables[file].name}, {tables[file].row_word} {row}"

    stamps = read_stamps(frame["time"].rename(" and ".join(layout.find(tables[0], "time"))), where)
    shown = [name for name in ("species", *TAXON_COLUMNS.get(layout.name, ())) if name in frame]
    taxon, distinct = distinct_rows(frame[shown])
    return Photos(
        tables, origin, stamps, taxon, identify(distinct, layout.name), label, labels, repeated.sum()
    )


def _by_role(file: OpenTable, layout: Format, link: list[str]) -> pd.DataFrame:
    table = file.table
    time = layout.find(table, "time", required=True)
    columns = {f"link{i}": name for i, name in enumerate(link)}
    columns["species"] = layout.find(table, "species_column", required=True)[0]
    extras = TAXON_COLUMNS.get(layout.name, ())
    if layout.name == CAMTRAP_DP:
        extras = (*extras, "observation_level", "event_id")
    elif bare(columns["species"]) != "species":
        extras = ()
    columns |= {role: name for role in extras if (name := heading(table, role))}
    repetitive = [name for role, name in columns.items() if role != "event_id"]
    frame = file.read(dict.fromkeys([*columns.values(), *time]), repetitive).frame
    part = pd.DataFrame({role: frame[name] for role, name in columns.items()})
    part["time"], part["row"] = as_written(frame, time), frame.index
    if layout.name == WILDLIFE_INSIGHTS:
        part["observation_level"] = "event" if heading(table, "start_time") else "media"
    empty = _is_missing(part["link0"])
    if empty.any():
        part = part[~(empty & _is_missing(part["species"]) & _is_missing(part["time"]))]
    return part


def _is_missing(values: pd.Series) -> np.ndarray:
    return (values.isna() | values.isin(list(cells.MISSING))).to_numpy()


def _repeated(frame: pd.DataFrame, deployment: np.ndarray) -> np.ndarray:
    """Photos whose animals are listed again by event. Without event ids, that is judged by deployment."""
    if "observation_level" not in frame:
        return np.zeros(len(frame), dtype=bool)
    level, levels = distinct_rows(frame[["observation_level"]])
    is_event = levels["observation_level"].str.lower().eq("event").to_numpy()[level]
    if is_event.all() or not is_event.any():
        return np.zeros(len(frame), dtype=bool)
    listed = np.isin(deployment, deployment[is_event])
    if "event_id" in frame:
        unnamed = _is_missing(frame["event_id"])
        event = pd.factorize(pd.factorize(frame["event_id"])[0] * (deployment.max() + 1) + deployment)[0]
        by_deployment = unnamed | np.isin(deployment, deployment[is_event & unnamed])
        listed &= by_deployment | np.isin(event, event[is_event])
    return listed & ~is_event


def match_labels(labels: pd.DataFrame, known: pd.DataFrame, cameras: str) -> np.ndarray:
    """The row of `known` that each of the records' ids matches, or -1."""
    rows = {ids: row for row, ids in enumerate(known.fillna("").itertuples(index=False, name=None))}
    wanted = list(labels.fillna("").itertuples(index=False, name=None))

    def loosely(ids: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(_SLIPS.sub("", unicodedata.normalize("NFKC", part).casefold()) for part in ids)

    # A slip in spelling would otherwise turn a site's detections into zeros.
    unmatched = [ids for ids in wanted if ids not in rows]
    alike = {loosely(ids): ids for ids in rows} if unmatched else {}
    for ids in unmatched:
        if twin := alike.get(loosely(ids)):
            raise InputError(
                f"The records have {listing(ids)} where {cameras} has {listing(twin)}. Spell the id alike "
                "in both: ids are text, so 007 is not 7."
            )
    return np.array([rows.get(ids, -1) for ids in wanted], dtype="int64")

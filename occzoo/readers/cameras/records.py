"""The records of one or more files: what each shows, when, and under which deployment."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing
from occzoo.readers.cameras.formats import CAMTRAP_DP, NOT_A_NUMBER, WILDLIFE_INSIGHTS, Format, bare, heading
from occzoo.readers.cameras.taxa import CAMTRAP_COLUMNS, RANK_COLUMNS, Taxon, identify
from occzoo.readers.sources import OpenTable
from occzoo.readers.times import Stamps, as_written
from occzoo.survey import cells

CLASSES = ("sex", "age", "individual")  # by which one photo's animals are listed in several rows
# What typists and spreadsheets add to an id or take from it.
_SLIPS = re.compile(r"(?<![0-9])0+(?=[0-9])|\.0*$|[\s_-]")
_MISSING = [*cells.MISSING, *NOT_A_NUMBER]


@dataclass(frozen=True)
class Photos:
    """Arrays have an element a record; `taxon` and `label` point into `taxa` and `labels`."""

    files: list[OpenTable]
    layout: Format
    frame: pd.DataFrame  # the file's position, the line or row in it, and the columns that were read, by role
    stamps: Stamps
    taxon: np.ndarray
    taxa: list[Taxon]
    label: np.ndarray
    labels: pd.DataFrame  # the distinct ids that should lead to a deployment

    def where(self, position: int) -> str:
        return _where(self.files, self.frame, position)

    def has(self, role: str) -> bool:
        return any(self.layout.detail(file.table, role) for file in self.files)

    def column(self, role: str) -> pd.Series:
        """Columns that are large and seldom needed stay in the files until now."""
        if role in self.frame:
            return self.frame[role]
        parts = []
        for position, file in enumerate(self.files):
            name = self.layout.detail(file.table, role)
            values = file.read([name]).frame[name] if name else pd.Series(dtype="str")
            parts.append(values.reindex(self.frame["row"][self.frame["file"] == position]))
        return pd.concat(parts, ignore_index=True)

    def codes(self, role: str) -> np.ndarray:
        """A number for each distinct id in the role's column, and -1 where there is none."""
        if not self.has(role):
            return np.broadcast_to(-1, len(self.frame))
        codes, ids = pd.factorize(self.column(role))
        return np.where(np.append(ids.isin(_MISSING), True)[codes], -1, codes)

    def words(self, role: str) -> tuple[np.ndarray, pd.Series]:
        """Each record's position among the distinct cells of the role's column, and those as clean text."""
        if not self.has(role):
            return np.broadcast_to(0, len(self.frame)), pd.Series([None], dtype="str")
        codes, text = distinct_rows(self.column(role).to_frame(role))
        return codes, text[role].mask(text[role].isin(NOT_A_NUMBER))


def _where(files: list[OpenTable], frame: pd.DataFrame, position: int) -> str:
    table = files[frame["file"].iloc[position]].table
    return f"{table.name}, {table.row_word} {frame['row'].iloc[position]}"


def joint_codes(*columns: np.ndarray) -> np.ndarray:
    """A number for each distinct combination."""
    codes = pd.factorize(columns[0])[0]
    for column in columns[1:]:
        own, values = pd.factorize(column)
        codes = pd.factorize(codes * len(values) + own)[0]
    return np.asarray(codes)


def distinct_rows(frame: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """Each row's position among the distinct rows, and those rows as clean text."""
    codes, size = np.zeros(len(frame), dtype="int64"), 1
    for _, values in frame.items():
        coded = values.astype("category").array
        if len(coded.categories) == 1 and not values.hasnans:
            continue
        codes *= len(coded.categories) + 1
        codes += coded.codes
        if (size := size * (len(coded.categories) + 1)) > 1 << 31:
            codes, size = pd.factorize(codes)[0], len(codes)
    codes, distinct = pd.factorize(codes, size_hint=1024)
    firsts = np.zeros(len(distinct), dtype="int64")
    firsts[codes] = np.arange(len(codes))
    rows = frame.iloc[firsts].reset_index(drop=True)
    return codes, pd.DataFrame({name: cells.as_text(rows[name]) for name in rows})


def read_photos(files: list[OpenTable], layout: Format, links: list[list[str]]) -> Photos:
    """`links` has each file's columns that lead to a deployment."""
    details = ["level", "method", "confidence"]
    if layout.options.count:
        details += ["count", "photo", "labeller", *CLASSES]
    if layout.name == CAMTRAP_DP or len(files) > 1 or layout.options.event_gap is not None:
        details.append("event")
    parts = [_by_role(file, layout, link, details) for file, link in zip(files, links, strict=True)]
    frame = pd.concat([part.assign(file=np.int16(i)) for i, part in enumerate(parts)], ignore_index=True)
    if frame.empty:
        raise InputError(f"There are no rows in {files[0].table.name}.")
    ids = [f"link{i}" for i in range(len(links[0]))]
    shown = [name for name in ("species", *CAMTRAP_COLUMNS, *RANK_COLUMNS) if name in frame]
    (label, labels), (taxon, distinct) = distinct_rows(frame[ids]), distinct_rows(frame[shown])
    times = frame["time"].rename(" and ".join(layout.find(files[0].table, "time")))
    frame = frame.drop(columns=[*ids, *shown, "time"])
    stamps = layout.stamps(times, lambda position: _where(files, frame, position))
    labels = labels.mask(labels.isin(NOT_A_NUMBER))
    return Photos(files, layout, frame, stamps, taxon, identify(distinct, layout.name), label, labels)


def _by_role(file: OpenTable, layout: Format, link: list[str], details: list[str]) -> pd.DataFrame:
    table = file.table
    time = layout.find(table, "time", required=True)
    columns = {f"link{i}": name for i, name in enumerate(link)}
    columns["species"] = layout.find(table, "species_column", required=True)[0]
    extras: tuple[str, ...] = CAMTRAP_COLUMNS if layout.name == CAMTRAP_DP else ()
    if not extras and re.search("species|epithet|scientific", bare(columns["species"])):
        # Elsewhere a column called order or class seldom holds a rank.
        extras = RANK_COLUMNS if layout.name == WILDLIFE_INSIGHTS else ("genus", "common_name")
    columns |= {role: name for role in extras if (name := heading(table, role))}
    columns |= {role: name for role in details if (name := layout.detail(table, role))}
    repetitive = [name for role, name in columns.items() if role not in ("event", "photo")]
    frame = file.read(dict.fromkeys([*columns.values(), *time]), repetitive).frame
    part = pd.DataFrame({role: frame[name] for role, name in columns.items()}, copy=False)
    part["time"], part["row"] = as_written(frame, time), frame.index
    if "level" in part:
        level, levels = distinct_rows(part.pop("level").to_frame("level"))
        part["is_event"] = levels["level"].str.lower().eq("event").to_numpy()[level]
    else:
        part["is_event"] = layout.name == WILDLIFE_INSIGHTS and bool(heading(table, "start_time"))
    empty = _is_missing(part["link0"])
    if empty.any():
        part = part[~(empty & _is_missing(part["species"]) & _is_missing(part["time"]))]
    return part


def _is_missing(values: pd.Series) -> np.ndarray:
    return (values.isna() | values.isin(_MISSING)).to_numpy()


def match_labels(
    labels: pd.DataFrame, known: pd.DataFrame, cameras: str, whose: str = "The records"
) -> np.ndarray:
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
                f"{whose} have {listing(ids)} where {cameras} has {listing(twin)}. Spell the id alike "
                "in both: ids are text, so 007 is not 7."
            )
    return np.array([rows.get(ids, -1) for ids in wanted], dtype="int64")

"""BirdNET's tables, CSV or Raven, as one frame with a row for each label given to a few seconds of sound."""

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing
from occzoo.progress import progress
from occzoo.readers.sources import OpenTable, Source, open_table
from occzoo.readers.streams import Batch, find_columns, stream
from occzoo.readers.text import COMPRESSIONS
from occzoo.survey import cells

_HEADINGS = {
    "confidence": ["Confidence"],
    # In a combined Raven table, Begin Time runs on from one file to the next.
    "offset": ["File Offset (s)", "Start (s)", "Begin Time (s)"],
    "scientific": ["Scientific name"],
    "common": ["Common name"],
    "file": ["File", "Begin Path", "Begin File"],
}
_LABELS = ("file", "scientific", "common")
_TABLE = re.compile(rf"[^.].*\.(csv|txt|tsv)({'|'.join(map(re.escape, COMPRESSIONS))})?", re.IGNORECASE)
# BirdNET names a recording's own table after it.
_OF_ONE_RECORDING = re.compile(r"(.+?)\.BirdNET\.(results|selection\.table)\..*", re.IGNORECASE)


@dataclass(frozen=True)
class Results:
    name: str
    rows: pd.DataFrame  # file, scientific and common as Categoricals; offset and confidence
    analysed: list[str] | None  # if each table is one recording's: their paths, those of silent ones included
    notes: list[str]


def _open(source: Source, encoding: str | None) -> tuple[OpenTable, dict[str, str]]:
    opened = open_table(
        source,
        "the results table",
        {"confidence"},
        purpose="results",
        encoding=encoding,
        most_bytes=sys.maxsize,
    )
    found = find_columns(opened.table, _HEADINGS)
    if not {"confidence", "offset"} <= found.keys() or not {"scientific", "common"} & found.keys():
        raise InputError(
            f"{opened.table.name} is not one of BirdNET's CSV or Raven tables: it needs 'Confidence', 'Start (s)' "
            f"or 'Begin Time (s)', and 'Scientific name' or 'Common name', but has {listing(opened.table.frame)}."
        )
    return opened, found


def _folder(source: Source) -> Path | None:
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    return path if path and path.is_dir() else None


def _tables_in(folder: Path) -> Iterator[Path]:
    return (path for path in folder.rglob("*") if _TABLE.fullmatch(path.name) and path.is_file())


def is_birdnet(source: Source, encoding: str | None = None) -> bool:
    """By its headings, whether this is one of BirdNET's tables, or a folder that holds one."""
    if folder := _folder(source):
        return any(is_birdnet(path, encoding) for path in _tables_in(folder))
    try:
        return bool(_open(source, encoding))
    except InputError:
        return False


def _rows(batch: Batch, own: str) -> pd.DataFrame:
    """`own` is the path that the table's name implies, or only its folder."""
    decimal = batch.decimal_mark("confidence")
    columns = {role: cells.as_text(batch.series(role)) for role in _LABELS if role in batch.texts}
    if "file" not in columns and not own.rpartition("/")[2]:
        raise InputError(
            f"{batch.table.name} does not say which recording its rows are from. Add a column 'File', or keep "
            "the name that BirdNET gave it, such as 20240531_053000.BirdNET.results.csv."
        )
    rows = pd.DataFrame({"file": own, "scientific": "", "common": ""} | columns, dtype="str")
    if rows["file"].hasnans:
        batch.refuse("file", rows["file"].isna().to_numpy(), "Write the recording's path.")
    if (unnamed := ((rows := rows.fillna(""))[["scientific", "common"]] == "").all(axis="columns")).any():
        batch.refuse(
            "common" if "common" in columns else "scientific", unnamed.to_numpy(), "Name the species."
        )
    if folder := own.rpartition("/")[0]:
        rows["file"] = rows["file"].where(rows["file"].str.contains(r"[/\\]"), f"{folder}/" + rows["file"])
    return rows.astype("category").assign(
        offset=batch.numbers("offset", decimal, 0, 1e9, needed=True),
        confidence=batch.numbers("confidence", decimal, 0, 1, needed=True),
    )


def read_results(source: Source, encoding: str | None) -> Results:
    folder = _folder(source)
    sources = sorted(_tables_in(folder)) if folder else [source]
    parts, passed_over, analysed = list[pd.DataFrame](), list[str](), list[str]()
    for each in progress(sources, "Reading BirdNET's tables"):
        path = Path(each if isinstance(each, str | os.PathLike) else "")
        named = _OF_ONE_RECORDING.fullmatch(path.name)
        # Within a folder of results, the folders may be all that tells two sites' recordings apart.
        within = path.parent.relative_to(folder).parts if folder else ()
        try:
            opened, headings = _open(each, encoding)
        except InputError:
            if not folder or named:
                raise
            passed_over.append("/".join([*within, path.name]))
            continue
        analysed.append(own := "/".join([*within, named[1] if named else ""]))
        parts += [_rows(batch, own) for batch in stream(opened, headings)]
    if folder and not analysed:
        others = f" It has only {listing(passed_over)}." * bool(passed_over)
        raise InputError(f"{folder} holds none of BirdNET's CSV or Raven tables.{others}")
    name = folder.resolve().name if folder else opened.table.name
    if not parts:
        raise InputError(f"There are no rows in {name}.")
    rows = pd.DataFrame(
        {role: pd.api.types.union_categoricals([part[role] for part in parts]) for role in _LABELS}
        | {role: np.concatenate([part[role] for part in parts]) for role in ("offset", "confidence")}
    )
    notes = [f"Read as BirdNET: {len(rows):,} rows of {len(analysed):,} table{'s' * (len(analysed) > 1)}."]
    if passed_over:
        notes.append(f"Passed over, as not BirdNET's CSV or Raven tables: {listing(passed_over)}.")
    is_by_recording = all(own.rpartition("/")[2] for own in analysed)
    return Results(name, rows, analysed if is_by_recording else None, notes)

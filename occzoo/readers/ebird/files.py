"""Opening eBird's two files: their headings, and their serial ids."""

import string
import sys
from collections.abc import Iterable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from occzoo.errors import InputError
from occzoo.readers.sources import OpenTable, Source, open_table
from occzoo.readers.streams import Batch, find_columns
from occzoo.survey import cells

HEADINGS = {
    "checklist": ["SAMPLING EVENT IDENTIFIER"],
    "group": ["GROUP IDENTIFIER"],
    "complete": ["ALL SPECIES REPORTED"],
    "locality": ["LOCALITY ID"],
    "latitude": ["LATITUDE"],
    "longitude": ["LONGITUDE"],
    "day": ["OBSERVATION DATE"],
    "time": ["TIME OBSERVATIONS STARTED"],
    "protocol": ["PROTOCOL NAME", "PROTOCOL TYPE", "OBSERVATION TYPE"],
    "minutes": ["DURATION MINUTES"],
    "km": ["EFFORT DISTANCE KM"],
    "observers": ["NUMBER OBSERVERS"],
    "observer": ["OBSERVER ID"],
    "name": ["SCIENTIFIC NAME"],
    "subspecies": ["SUBSPECIES SCIENTIFIC NAME"],
    "category": ["CATEGORY"],
    "count": ["OBSERVATION COUNT"],
}
PREFIXES = {"checklist": "S", "group": "G", "locality": "L", "observer": "obsr"}
_EXPECTED = {"sampling event identifier", "sampling_event_identifier", "sampling.event.identifier"}


def open_file(source: Source, kind: str, encoding: str | None) -> OpenTable:
    """eBird quotes nothing, and its comments hold stray quotes. A copy saved by another program may be quoted."""
    opening = partial(
        open_table,
        source,
        f"the {kind} table",
        _EXPECTED,
        purpose=kind,
        encoding=encoding,
        most_bytes=sys.maxsize,
    )
    opened = opening(quoted=False)
    if opened.file and (
        opened.file.separator != "\t" or any('"' in name for name in opened.file.header.names)
    ):
        return opening()
    return opened


def kind_of(opened: OpenTable) -> str | None:
    found = find_columns(opened.table, {role: HEADINGS[role] for role in ("checklist", "name")})
    return None if "checklist" not in found else "observations" if "name" in found else "checklists"


def ebird_file_kind(source: Source, encoding: str | None = None) -> str | None:
    """ "observations" or "checklists" by the headings alone, or None for anything else."""
    try:
        return kind_of(open_file(source, "eBird", encoding))
    except InputError:
        return None


def columns_of(opened: OpenTable, needed: Iterable[str], optional: Iterable[str] = ()) -> dict[str, str]:
    found = find_columns(opened.table, {role: HEADINGS[role] for role in (*needed, *optional)})
    if lacking := [role for role in needed if role not in found]:
        raise InputError(
            f"There is no column {HEADINGS[lacking[0]][0]!r} in {opened.table.name}. Use the file as eBird sent it."
        )
    return found


def serials(batch: Batch, role: str, needed: bool = True) -> np.ndarray:
    """Ids such as S1234 as their numbers, which take far less room and time. 0 stands for none."""
    text = batch.texts[role]
    try:
        numbers = _digits(text)
    except pa.ArrowInvalid:
        labels = cells.as_text(batch.series(role)).fillna("")
        plain = labels.str.fullmatch("[A-Za-z]*[0-9]{1,18}|")
        numbers = _digits(pa.chunked_array(pa.array(labels.where(plain, "-1"))))
    if (faulty := numbers < needed).any():
        batch.refuse(role, faulty, f"Write eBird's own id, such as {PREFIXES[role]}1234, or remove the row.")
    return numbers.astype("int32") if numbers.max(initial=0) < 2**31 else numbers


def _digits(text: pa.ChunkedArray) -> np.ndarray:
    return pc.ascii_lpad(pc.ascii_ltrim(text, string.ascii_letters), 1, "0").cast(pa.int64()).to_numpy()


def as_ids(numbers: np.ndarray, role: str) -> pa.Array:
    digits = pa.array(numbers, mask=numbers == 0).cast(pa.large_string())
    return pc.binary_replace_slice(digits, 0, 0, PREFIXES[role])

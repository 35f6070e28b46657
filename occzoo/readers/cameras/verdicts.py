"""Which labels stand: not a machine's doubtful or overruled ones, nor photos that only repeat their event."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from occzoo.errors import InputError
from occzoo.readers.cameras.formats import EXPORTS
from occzoo.readers.cameras.records import Photos, joint_codes
from occzoo.readers.cameras.taxa import SETUP
from occzoo.readers.cameras.timeline import on_line
from occzoo.survey import cells

# High, because the models allow for a missed animal but not for a false one.
MIN_CONFIDENCE = 0.8
SET_ASIDE = (
    "machine labels overruled by a person",
    "machine labels below min_confidence",
    "photos also listed as events",
)
_MACHINE = r"(?i)machine|computer.?vision|automat|model|megadetector|speciesnet|deepfaune|\b(?:ai|cv)\b"
_EVENT_SECONDS = 60  # for an event whose end is not given


@dataclass(frozen=True)
class Verdicts:
    """Arrays have an element a record."""

    set_aside: tuple[np.ndarray, ...]  # a mask for each of SET_ASIDE
    stands: np.ndarray
    by_machine: np.ndarray
    unscored: np.ndarray  # a machine's labels that state no confidence
    floor: float
    event: np.ndarray  # as the export groups its records, or -1


def judge(photos: Photos, key: np.ndarray, instant: np.ndarray) -> Verdicts:
    stated = photos.layout.options.min_confidence
    floor = MIN_CONFIDENCE if stated is None else float(stated)
    named = np.array([bool(taxon.name) for taxon in photos.taxa])[photos.taxon]
    is_event = photos.frame["is_event"].to_numpy()
    by_machine, unscored, doubtful = _machine_labels(photos, named, floor)
    event = _events(photos, is_event, key, instant)
    by_person = ~by_machine & np.array([taxon.is_label for taxon in photos.taxa])[photos.taxon]
    overruled, repeated = np.zeros((2, len(key)), dtype=bool)
    if by_machine.any() and by_person.any():
        # Software gives its blanks no confidence, so a blank is a person's only if the table says so.
        method, methods = photos.words("method")
        by_person &= named | methods.notna().to_numpy()[method]
        # A person's word on an event covers its photos; on a photo, that photo and the event's summary.
        overruled = (event >= 0) & np.where(
            is_event, np.isin(event, event[by_person]), np.isin(event, event[by_person & is_event])
        )
        moment = joint_codes(key, instant, is_event)
        if (by_machine & named & ~overruled & np.isin(moment, moment[by_person])).any():
            photo = joint_codes(moment, photos.codes("photo"))
            overruled |= np.isin(photo, photo[by_person])
        overruled &= by_machine & named
    doubtful &= ~overruled
    stands = ~(overruled | doubtful)
    if is_event.any() and not is_event.all():
        name = pd.factorize(np.array([taxon.name for taxon in photos.taxa]))[0]
        animals = event * len(name) + name[photos.taxon]
        is_setup = np.array([taxon.kind == SETUP for taxon in photos.taxa])[photos.taxon]
        listed = np.isin(animals, animals[is_event & stands]) | np.isin(event, event[is_event & is_setup])
        repeated = listed & named & stands & ~is_event
    return Verdicts((overruled, doubtful, repeated), stands & ~repeated, by_machine, unscored, floor, event)


def _machine_labels(photos: Photos, named: np.ndarray, floor: float) -> tuple[np.ndarray, ...]:
    """Which records a machine labelled, which of those state no confidence, and which state too little."""
    options = photos.layout.options
    if options.min_confidence and not photos.has("confidence"):
        raise InputError(
            f"min_confidence= needs a column of confidences, and {photos.files[0].table.name} has none of a "
            "usual name. Name it with confidence=, or leave min_confidence= out."
        )
    if not photos.has("confidence"):
        method, methods = photos.words("method")
        is_machine = methods.str.contains(_MACHINE).to_numpy()
        by_machine = is_machine[method] if is_machine.any() else np.zeros_like(named)
        return by_machine, by_machine, np.zeros_like(named)
    (method, methods), (score, scores) = photos.words("method"), photos.words("confidence")
    numbers = cells.as_numbers(scores.str.replace(",", ".")).to_numpy("float64")
    is_scored = scores.notna().to_numpy()
    asked = options.min_confidence or options.confidence or photos.layout.name in EXPORTS
    if not asked and not scores.str.contains("[0-9]").any():
        is_scored = np.zeros_like(is_scored)  # words such as "sure" are a person's
    scored = is_scored[score]
    by_machine = methods.str.contains(_MACHINE).to_numpy()[method] | (
        methods.isna().to_numpy()[method] & scored
    )
    judged = by_machine & scored & named
    if floor and (faulty := judged & ~((numbers >= 0) & (numbers <= 1))[score]).any():
        row = int(faulty.argmax())
        raise InputError(
            f"In {photos.where(row)}, the confidence is {scores[score[row]]!r}. Write it as a number from 0 to "
            "1, or pass min_confidence=0 to use every label."
        )
    return by_machine, by_machine & ~scored, judged & (numbers < floor)[score] & (floor > 0)


def _events(photos: Photos, is_event: np.ndarray, key: np.ndarray, instant: np.ndarray) -> np.ndarray:
    """A photo belongs to the event whose id it bears. Where either has no id, to the one that spans its time."""
    if "event" not in photos.frame and not is_event.any():
        return np.broadcast_to(-1, len(key))
    ids = photos.codes("event")
    unnamed = ids < 0
    event = np.where(unnamed & ~is_event, -1, joint_codes(key, ids, instant * unnamed))
    listed = np.flatnonzero(is_event & ~photos.stamps.missing)
    strays = np.flatnonzero(~is_event & ~np.isin(event, event[is_event]))
    if not len(listed) or not len(strays):
        return event
    line = on_line(key, instant)
    listed = listed[np.argsort(line[listed], kind="stable")]
    latest = np.maximum(np.searchsorted(line[listed], line[strays], "right") - 1, 0)
    since = line[strays] - line[listed[latest]]
    possible = (
        (key[strays] == key[listed[latest]]) & (since >= 0) & (unnamed[strays] | unnamed[listed[latest]])
    )
    if possible.any():
        inside = possible & (since <= _durations(photos, listed)[latest])
        event[strays[inside]] = event[listed[latest[inside]]]
    return event


def _durations(photos: Photos, rows: np.ndarray) -> np.ndarray:
    start = photos.stamps
    end = photos.layout.stamps(photos.column("event_end").iloc[rows], lambda row: photos.where(rows[row]))
    shift = np.nan_to_num(end.offset - start.offset[rows])
    # In the wrong order of day and month, an event that passes midnight lasts a month.
    seconds = np.fmin(
        *(np.abs(end.clock[order] - start.clock[order][rows] - shift) for order in (True, False))
    )
    return np.nan_to_num(seconds, nan=_EVENT_SECONDS)

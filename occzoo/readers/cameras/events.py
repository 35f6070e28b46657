"""The response of each occasion: a detection, a number of independent events, or the animals in those."""

import numpy as np
import pandas as pd

from occzoo.errors import InputError, warn
from occzoo.readers.cameras.records import CLASSES, Photos, joint_codes
from occzoo.readers.cameras.tally import Placed
from occzoo.survey import cells


def response(
    photos: Photos, placed: Placed, exported: np.ndarray, occasion: np.ndarray, shape: tuple[int, int]
) -> np.ndarray:
    """Occasions by species. An event counts where it begins, and one that was `exported` is never split."""
    options, sizes = photos.layout.options, None
    rows = np.flatnonzero((occasion >= 0) & (placed.species >= 0))
    if options.event_gap is not None:
        series = placed.site[rows] * shape[1] + placed.species[rows]
        order = np.lexsort((placed.instant[rows], series))
        rows, begins = rows[order], np.ones(len(rows), dtype=bool)
        parted = np.diff(placed.instant[rows]) >= max(options.event_gap, 1)
        parted &= (exported[rows[1:]] < 0) | (np.diff(exported[rows]) != 0)
        begins[1:] = (np.diff(series[order]) > 0) | parted
        if options.count and len(rows):
            sizes = _group_sizes(photos, placed, exported, rows, np.cumsum(begins) - 1)
        rows = rows[begins]
    counts = np.bincount(occasion[rows] * shape[1] + placed.species[rows], sizes, shape[0] * shape[1])
    return (counts > 0 if options.event_gap is None else counts).astype("float64").reshape(shape)


def _group_sizes(
    photos: Photos, placed: Placed, exported: np.ndarray, rows: np.ndarray, event: np.ndarray
) -> np.ndarray:
    """The rows of one photo are different animals, and the photos of one event show the same ones again."""
    animals = _read_counts(photos, rows)
    is_event = photos.frame["is_event"].to_numpy()[rows]
    source = np.where(is_event, exported[rows], photos.codes("photo")[rows])
    labeller = np.where(is_event, -1, photos.codes("labeller")[rows])
    photo = joint_codes(event, placed.key[rows], placed.instant[rows], is_event, source, labeller)
    # Without ids, rows of one time and one class may be a burst of photos, so only the largest counts.
    unique = np.where(source < 0, -1, np.arange(len(rows)))
    kind = joint_codes(photo, unique, *(photos.codes(role)[rows] for role in CLASSES))
    largest = _largest(animals, kind)
    if (differing := (animals > 0) & (animals < largest[kind])).any():
        warn(
            f"{photos.where(rows[differing.argmax()])} has the camera, time and species of another row, but "
            "not its count. Such rows are read as photos of one group, and the largest count is used. If they "
            "are different animals, tell them apart in a column named sex, age or individual; to be rid of "
            "this warning, name each row's photo in a column named photo_id."
        )
    in_photo = np.bincount(_largest(photo, kind), largest)
    sizes = _largest(in_photo, _largest(event, photo))
    if (uncounted := sizes[event] == 0).any():
        raise InputError(
            f"In {photos.where(rows[uncounted.argmax()])}, the animal is named, but no photo of its event has a "
            f"{photos.layout.options.count!r} above 0. Fill it in, or leave count= out."
        )
    return sizes


def _largest(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    return np.asarray(pd.Series(values).groupby(group).max())


def _read_counts(photos: Photos, rows: np.ndarray) -> np.ndarray:
    """An empty cell adds no animal: people often fill in only the best photo of an event."""
    codes, text = photos.words("count")
    numbers = cells.as_numbers(text.str.replace(",", ".")).to_numpy("float64")
    is_whole = text.str.fullmatch(r"[0-9]{1,9}(?:[.,]00?)?").to_numpy()
    if (faulty := (text.notna().to_numpy() & ~is_whole)[codes[rows]]).any():
        row = rows[faulty.argmax()]
        raise InputError(
            f"In {photos.where(row)}, the {photos.layout.options.count!r} is {text[codes[row]]!r}. Write it as a "
            "whole number of animals, or leave count= out."
        )
    return np.nan_to_num(numbers)[codes[rows]]

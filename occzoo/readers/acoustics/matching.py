"""Which listed recording each path in the results is. The two may come from different computers."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from occzoo.errors import InputError, listing
from occzoo.readers.acoustics.recordings import AUDIO, Recordings
from occzoo.survey import cells

type Parts = tuple[str, ...]


def _parts(path: str) -> Parts:
    """Without letter case, drive or the ending of the audio format, which a table's name lacks."""
    plain = AUDIO.sub("", re.sub("^[a-z]:", "", cells.label(path).casefold()))
    return tuple(part for part in re.split(r"[/\\]", plain) if part not in ("", ".", "..")) or ("",)


def _end_alike(one: Parts, other: Parts) -> bool:
    return one[-len(other) :] == other[-len(one) :]


def _listed_paths(recordings: Recordings, sites: list[str]) -> list[Parts]:
    paths = list(map(_parts, recordings.file))
    seen = set()
    for key, file in zip(zip(sites, paths, strict=True), recordings.file, strict=True):
        if key in seen:
            raise InputError(
                f"{recordings.name} has the recording {file!r} twice, in some format or other. Keep one."
            )
        seen.add(key)
    return paths


def _without_root(listed: list[Parts], sites: list[str]) -> list[Parts]:
    """The folder that holds all the sites may have been moved or renamed."""
    if len(set(sites)) == 1:
        return [path[path.index(sites[0]) :] if sites[0] in path else path for path in listed]
    levels = zip(*(path[:-1] for path in listed), strict=False)
    root = len(list(takewhile(lambda folders: len(set(folders)) == 1, levels)))
    return [path[root:] for path in listed]


def match_paths(written: Sequence[str], recordings: Recordings, strict: bool = True) -> np.ndarray:
    """For each path, its recording's position, or -1. If `strict`, a path that is in doubt is an error."""
    sites, paths = [site.casefold() for site in recordings.site], list(map(_parts, written))
    listed = _listed_paths(recordings, sites)
    fits = _candidates(paths, listed, sites)
    if not any(fits):
        fits = _candidates(paths, _without_root(listed, sites), sites)
    taken = dict[int, int]()
    for row, found in enumerate(fits if strict else ()):
        if len(found) > 1:
            raise InputError(
                f"The results' {written[row]!r} could be a recording of any of the sites "
                f"{listing(recordings.site.iloc[found])}. Give the paths, with each site's folder, in both the "
                "results and the recordings."
            )
        if found and not _end_alike(paths[row], paths[rival := taken.setdefault(found[0], row)]):
            raise InputError(
                f"The results' {written[rival]!r} and {written[row]!r} both fit the recording "
                f"{recordings.file.iloc[found[0]]!r}. List both in {recordings.name}, with the folders that tell "
                "them apart; or, if they are one recording, keep the results of one."
            )
    return np.array([found[0] if len(found) == 1 else -1 for found in fits], dtype="int64")


def _candidates(paths: list[Parts], listed: list[Parts], sites: list[str]) -> list[list[int]]:
    """For each path, the listed ones that end as it does."""
    by_name, by_ending = defaultdict[Parts, list[int]](list), defaultdict[Parts, list[int]](list)
    for at, path in enumerate(listed):
        by_name[path[-1:]].append(at)
        by_ending[path[-2:]].append(at)  # since one name may recur at every site
    # Where the results have a folder for each site, a file in another site's folder is another recording.
    by_site = not set(sites).isdisjoint(folder for path in paths for folder in path[:-1])

    def fitting(path: Parts) -> list[int]:
        if len(path) == 1:
            return by_name[path]
        alike = (at for at in (*by_ending[path[-2:]], *by_ending[path[-1:]]) if _end_alike(path, listed[at]))
        return [at for at in alike if not by_site or sites[at] in path or path == listed[at]]

    return list(map(fitting, paths))

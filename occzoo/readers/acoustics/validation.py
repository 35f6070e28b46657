"""A table of the clips or recordings that a person checked, as what is then known of each visit."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing, suggestion
from occzoo.readers.acoustics.matching import match_paths
from occzoo.readers.acoustics.recordings import Recordings
from occzoo.readers.acoustics.visits import Visits
from occzoo.readers.roles import VERDICTS
from occzoo.readers.sources import Source, Table, open_table
from occzoo.survey import cells

_HEADINGS = {
    "file": ("file", "begin path", "recording"),
    "species": ("species", "scientific name", "common name", "scientific_name", "common_name", "label"),
    "start": ("start", "start (s)", "file offset (s)", "begin time (s)", "offset", "start_time", "start_sec"),
    "validated": ("validated", "correct", "present"),
}
_LIKE_A_START = re.compile("start|begin|offset|time|sec", re.IGNORECASE)
_SAME_CLIP = 0.5  # seconds


def read_validated(
    source: Source,
    made: Recordings,
    visits: Visits,
    clips: pd.DataFrame,
    species: tuple[str, ...],
    aliases: Mapping[str, int],
    encoding: str | None,
) -> tuple[np.ndarray, str]:
    """Visit by species: 1, 0 or NaN; and a note. `clips` are the results' rows that gave the scores.

    A visit holds the species if any check found it. It lacks it if its best clip was wrong, or if all its
    recordings were heard whole without it. A lesser clip that was wrong says nothing of the best.
    """
    expected = {heading for headings in _HEADINGS.values() for heading in headings}
    table = open_table(source, "the table of validated clips", expected, encoding=encoding).read()
    checks = _checks(table, made, species, aliases)
    judged = checks[checks["found"].notna() & (checks["species"] >= 0)]
    pieces = visits.pieces.assign(n_pieces=visits.pieces.groupby("visit")["visit"].transform("size"))
    pieces["is_whole"] = ~pieces["recording"].duplicated(keep=False)
    of_clips, of_wholes = (
        judged[judged["offset"].notna()],
        judged[judged["offset"].isna()].merge(pieces, on="recording"),
    )
    of_clips = of_clips.assign(
        visit=visits.holding(of_clips["recording"].to_numpy(), of_clips["offset"].to_numpy())
    )
    _require_listed(table, of_clips[of_clips["found"] == 0], clips)
    best = clips.sort_values("confidence").drop_duplicates(["visit", "species"], keep="last")
    wrong = of_clips[of_clips["found"] == 0].merge(
        best, on=["visit", "species", "recording"], suffixes=("", "_best")
    )
    silent = of_wholes[of_wholes["found"] == 0].drop_duplicates(["visit", "species", "recording"])
    lacking = [
        wrong[abs(wrong["offset"] - wrong["offset_best"]) < _SAME_CLIP],
        silent[silent.groupby(["visit", "species"])["visit"].transform("size") == silent["n_pieces"]],
    ]
    holding = [of_clips.query("found == 1 and visit >= 0"), of_wholes.query("found == 1 and is_whole")]
    verdicts = np.full((visits.plan.n_visits, len(species)), np.nan)
    for value, parts in enumerate([lacking, holding]):
        for part in parts:
            verdicts[part["visit"], part["species"]] = value
    settling = len({row for part in (*lacking, *holding) for row in part["row"]})
    return verdicts, (
        f"{table.name} settles {np.isfinite(verdicts).sum():,} of the records. Of its {len(checks):,} rows, "
        f"{len(checks) - len(judged):,} have no verdict or another species, and {len(judged) - settling:,} settle "
        "nothing, such as a wrong clip that is not its visit's best."
    )


def _require_listed(table: Table, wrong: pd.DataFrame, clips: pd.DataFrame) -> None:
    """Were the wrong clips lost for want of a match, the right ones alone would make noise look like the species."""
    pairs = wrong.merge(clips, on=["recording", "species"], suffixes=("", "_heard"))
    near = abs(pairs["offset"] - pairs["offset_heard"]).groupby(pairs["row"]).min()
    if len(near) and (near >= _SAME_CLIP).mean() > 0.5:
        raise InputError(
            f"Most of the wrong clips in {table.name} start where the results have no row, as in "
            f"{table.where(int(near.idxmax()))}. Give each clip's start as the results do."
        )


def _checks(
    table: Table, made: Recordings, species: tuple[str, ...], aliases: Mapping[str, int]
) -> pd.DataFrame:
    columns = {
        role: next(filter(None, map(table.find, headings)), None) for role, headings in _HEADINGS.items()
    }
    for role in ("file", "validated", *["species"] * (len(set(aliases.values())) > 1)):
        if not columns[role]:
            raise InputError(f"{table.name} needs a column {role!r}. It has {listing(table.frame, 20)}.")
    for name in () if columns["start"] else filter(_LIKE_A_START.search, table.frame.select_dtypes("number")):
        raise InputError(
            f"{table.name} has the column {name!r}. If it is the clip's seconds into its recording, name it 'start'. "
            "If each verdict is on a whole recording, remove it."
        )
    texts = {
        role: cells.as_text(table.frame[name]).reset_index(drop=True)
        for role, name in columns.items()
        if name
    }

    def refuse(role: str, faulty: np.ndarray | pd.Series, remedy: str) -> None:
        if np.any(faulty):
            row = int(np.argmax(faulty))
            raise InputError(
                f"In {table.where(row)}, the {columns[role]!r} is {texts[role][row]!r}. {remedy}"
            )

    found = cells.as_numbers(texts["validated"].str.lower().replace(VERDICTS).str.replace(",", "."))
    refuse("validated", texts["validated"].notna() & ~found.isin([0, 1]), "Write 1 or 0, or leave it empty.")
    codes, files = pd.factorize(texts["file"].fillna(""))
    recording = match_paths(list(files), made)[codes]
    refuse("file", recording < 0, f"Name a recording that {made.name} lists.")
    checks = pd.DataFrame(
        {"row": range(len(found)), "recording": recording, "found": found, "species": 0, "offset": np.nan}
    )
    if "species" in texts:
        known = {
            text.casefold(): at for text, at in {**aliases, **{n: at for at, n in enumerate(species)}}.items()
        }
        positions = texts["species"].str.casefold().map(known)
        refuse("species", positions.isna(), f"Spell it as the results do. {suggestion('', species)}")
        checks["species"] = positions.astype(int)
    if "start" in texts:
        checks["offset"] = cells.as_numbers(texts["start"].str.replace(",", ".")).astype(float)
        # Lengths may be rounded.
        longest = 1e9 if made.seconds is None else 1.1 * made.seconds[recording] + 30
        refuse(
            "start",
            texts["start"].notna() & ~checks["offset"].between(0, longest),
            "Write the seconds into the recording.",
        )
    return checks

"""`read_acoustic_data`: from BirdNET's tables and the recordings to a Survey."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from occzoo.errors import InputError, listing, suggestion, warn
from occzoo.progress import showing
from occzoo.readers.acoustics.matching import match_paths
from occzoo.readers.acoustics.recordings import Recordings, read_recordings
from occzoo.readers.acoustics.results import Results, read_results
from occzoo.readers.acoustics.validation import read_validated
from occzoo.readers.acoustics.visits import cut_visits
from occzoo.readers.cameras.options import read_seasons, seconds_in
from occzoo.readers.dated_visits import wanted_species
from occzoo.readers.sources import Source
from occzoo.survey.ordering import order_species
from occzoo.survey.plan import check_size
from occzoo.survey.survey import Survey, remembering_inputs

# BirdNET writes four decimals, so a confidence of 1 is at least this.
_SUREST = 0.99995


@remembering_inputs
def read_acoustic_data(
    results: Source,
    recordings: Source,
    species: str | Sequence[str] | None = None,
    min_confidence: float | None = None,
    scores: bool = False,
    occasion: str | float | timedelta | None = None,
    seasons: Any = None,
    *,
    validated: Source | None = None,
    site: str | int | None = None,
    exclude_unlisted: bool = False,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    progressbar: bool = True,
) -> Survey:
    """Read what BirdNET heard. A visit is a recording, or an `occasion`, and its `effort` is its minutes.

    Args:
        results: A CSV or Raven table of BirdNET's, or a folder of them.
        recordings: A table of `site`, `file` and `minutes`, or the folder of audio files.
        species: Scientific or common names. By default, every label.
        min_confidence: The least that counts as a detection. By default, the lowest in the results.
        scores: True makes y the logit of the best confidence. A visit without one has the logit of that floor,
            `score_threshold`.
        occasion: A period, such as "1D", to pool recordings into.
        seasons: A dict of name to (first day, last day), a list of such pairs, or "single".
        validated: With `scores`, a table of the clips or recordings that a person checked.
        site: The table's column of sites; for a folder of audio, the level of the sites' folders, from 1.
        exclude_unlisted: True puts the rows of recordings that are not listed in `survey.excluded`.
        dayfirst, decimal: They settle 01/02/2024 and 1,234 where the table of recordings does not.
        encoding: That of text that is not UTF-8, such as "cp1252".
        progressbar: False silences the progress bar.

    Returns:
        The survey. Print it to see how the files were understood.

    Example:
        >>> oz.read_acoustic_data("results", "recordings.csv", species="Wood Thrush", min_confidence=0.5)
    """
    wanted, ranges = wanted_species(species), read_seasons(seasons, dayfirst)
    length = None if occasion is None else seconds_in(occasion, "occasion")
    if min_confidence is not None and not (isinstance(min_confidence, Real) and 0 <= min_confidence <= 1):
        raise InputError(f"min_confidence= takes a number from 0 to 1, not {min_confidence!r:.60}.")
    with showing(progressbar):
        made = read_recordings(recordings, site, dayfirst, decimal, encoding)
        heard = read_results(results, encoding)
    rows = heard.rows
    names, column, is_sound = _species(heard, wanted)
    floor, confidence = _floor(heard, is_sound, min_confidence, scores), rows["confidence"].to_numpy()

    recording = match_paths(rows["file"].cat.categories.tolist(), made)[rows["file"].cat.codes]
    if (recording < 0).all() or ((recording < 0).any() and not exclude_unlisted):
        raise InputError(
            f"{heard.name} has rows for {listing(rows['file'][recording < 0].unique(), 3)}, which {made.name} "
            f"does not list: its paths are like {made.file.iloc[0]!r}. List every recording under the end of its "
            f"path{', or pass exclude_unlisted=True' * bool((recording >= 0).any())}."
        )
    passes = (column >= 0) & (confidence >= floor)
    _refuse_overruns(rows, recording, made, passes)
    visits = cut_visits(made, names, length, ranges, is_closed=seasons is not None)
    plan, visit = visits.plan, visits.holding(recording, rows["offset"].to_numpy())
    check_size(plan.n_visits * len(names), "Visits and species")
    doubts = _doubts_on_coverage(heard, made, recording, visits.pieces["recording"].unique())

    best, used = np.full((plan.n_visits, len(names)), -1.0), passes & (visit >= 0)
    np.maximum.at(best, (visit[used], column[used]), confidence[used])
    lost = passes & ~used
    excluded = rows.loc[lost, ["file", "offset", "confidence"]].astype({"file": "str"})
    excluded["species"] = pd.array(names, dtype="str").take(column[lost])
    excluded["reason"] = np.where(recording[lost] < 0, "recording not listed", "outside the seasons")
    tally = (
        f"Of the rows, {used.sum():,} are used, {(column < 0).sum():,} have other labels, "
        f"{((column >= 0) & ~passes).sum():,} are under the floor and {lost.sum():,} are excluded."
    )
    origin = "min_confidence=" if min_confidence is not None else "the lowest in the results"
    y, meaning = 1.0 * (best >= 0), f"y is 1 where a confidence reaches {floor:g} ({origin})."
    if scores:
        y, threshold = logit(best.clip(floor, _SUREST)), float(logit(floor))
        plan = plan.with_tables(visit=plan.tables["visit"].assign(score_threshold=threshold))
        meaning = (
            f"y is the logit of the best confidence. It is censored at score_threshold, {threshold:.6g}, the "
            f"logit of {floor:g} ({origin}). The tables below count a y above 0, a confidence over 0.5, as detected."
        )
    if validated is not None:
        if not scores:
            raise InputError("validated= is for the model of scores. Pass scores=True too.")
        clips = pd.DataFrame({"visit": visit, "species": column, "recording": recording})
        clips = clips.assign(offset=rows["offset"].to_numpy(), confidence=confidence)[used]
        labels = rows[["scientific", "common"]].assign(at=column)[is_sound].drop_duplicates().to_numpy()
        aliases = {str(text): at for *texts, at in labels for text in texts}
        verdicts, note = read_validated(validated, made, visits, clips, names, aliases, encoding)
        plan = plan.with_tables(record=plan.tables["record"].assign(validated=verdicts.ravel()))
        meaning += f" {note}"
    notes = (*heard.notes, tally, *made.notes, *plan.notes, meaning, *doubts)
    return Survey(replace(plan, notes=notes), y).with_excluded(excluded)


def _species(heard: Results, wanted: list[str]) -> tuple[tuple[str, ...], np.ndarray, np.ndarray]:
    """The survey's species, each row's position among them or -1, and the rows that are not marks of silence."""
    labels = heard.rows[["scientific", "common"]]
    label = labels.groupby(list(labels), sort=False).ngroup().to_numpy()
    scientific, common = (values.astype("str") for _, values in labels.drop_duplicates().items())
    # Some Raven tables have common names only.
    known = {ours: theirs for ours, theirs in zip(common, scientific, strict=True) if ours and theirs}
    own = pd.Series([name or known.get(other, other) for name, other in zip(scientific, common, strict=True)])
    is_sound = (own.str.casefold() != "nocall").to_numpy()
    if wanted:
        chosen = dict[str, str]()
        for name in wanted:
            fits = [(each.str.casefold() == name.casefold()).to_numpy() for each in (own, common)]
            if not (found := own[is_sound & (fits[0] | fits[1])].unique()).size:
                hint = suggestion(name, [*own[is_sound], *filter(None, common[is_sound])])
                raise InputError(
                    f"{heard.name} has no row of {name!r}, so BirdNET may not have sought it. {hint}"
                )
            if twice := [chosen[each] for each in found if each in chosen]:
                raise InputError(f"In species=, {twice[0]!r} and {name!r} are one species. Keep one.")
            chosen |= dict.fromkeys(found, name)
        own = own.map(chosen)
    if not is_sound.any():
        raise InputError(f"Every row of {heard.name} is 'nocall', so it has no species.")
    names = order_species(own[is_sound].dropna())
    return names, pd.Index(names).get_indexer(own)[label], is_sound[label]


def _floor(heard: Results, is_sound: np.ndarray, stated: float | None, scores: bool) -> float:
    confidence = heard.rows["confidence"].to_numpy()[is_sound]
    lowest = float(confidence.min())
    floor = lowest if stated is None else float(stated)
    if scores and not 0 < floor < _SUREST:
        raise InputError(
            f"A floor of {floor:g} has no logit. With scores=True, set min_confidence= between 0 and 1."
        )
    # Low confidences are the commonest, so many just above the lowest and none below it show the run's own floor.
    if floor < lowest - 0.005 and (confidence < 2 * lowest - floor).sum() >= 20:
        warn(
            f"No row of {heard.name} is under {lowest:g}, so BirdNET seems to have dropped lower ones, and a visit "
            f"without a row may yet have passed {floor:g}. Raise min_confidence= to the minimum of the run."
        )
    return floor


def _refuse_overruns(rows: pd.DataFrame, recording: np.ndarray, made: Recordings, passes: np.ndarray) -> None:
    if made.seconds is None:
        return
    seconds, offset = made.seconds[recording], rows["offset"].to_numpy()
    # The slack is for lengths that were rounded.
    if (late := (recording >= 0) & np.where(seconds > 0, offset > 1.1 * seconds + 30, passes)).any():
        at = int(late.argmax())
        raise InputError(
            f"The results have a row {offset[at]:g} s into {rows['file'].iloc[at]!r}, but by {made.name} it "
            f"lasts {seconds[at]:g} s. List the recordings with their right lengths."
        )


def _doubts_on_coverage(
    heard: Results, made: Recordings, recording: np.ndarray, used: np.ndarray
) -> list[str]:
    """A recording that BirdNET never analysed looks like a silent one."""
    analysed = np.isin(used, [*np.unique(recording), *match_paths(heard.analysed or [], made, strict=False)])
    sites = made.site.iloc[used]
    if heard.analysed is not None and not analysed.all():
        lacking = f"no table for {listing(made.file.iloc[used[~analysed]], 3)}"
    elif not (is_heard := sites.isin(sites[analysed])).all():
        lacking = f"no row of any label for the sites {listing(sites[~is_heard].unique())}"
    else:
        return []
    message = (
        f"{heard.name} has {lacking}. Those recordings count as silent. If BirdNET did not analyse them, take "
        f"them out of {made.name}."
    )
    warn(message)
    return [message]

"""Records that `Scores` would misread. Each `floors` is visit by species, with -inf where nothing is censored."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from occzoo.errors import InputError
from occzoo.observations.responses import by_species, describe_visit
from occzoo.survey import Survey

_FEWEST_TO_PLACE, _FEWEST_TO_JUDGE = 10, 200  # scores
_MOST_TIED = 0.05  # of the scores, at one value
_MOST_UNEVEN = 0.05  # the sd of log effort


def rough_noise(y: np.ndarray, floors: np.ndarray) -> tuple[float, float]:
    """The normal through two low quantiles of the uncensored scores, where those without the species prevail."""
    measured, levels = y[y > floors], np.array([0.1, 0.5])
    if len(measured) < _FEWEST_TO_PLACE or np.ptp(at := np.quantile(measured, levels)) == 0:
        return float(np.nanmean(np.maximum(y, floors))), float(np.nanstd(np.maximum(y, floors))) or 1.0
    sd, mean = np.polyfit(ndtri(1 - (1 - levels) * len(measured) / np.isfinite(y).sum()), at, 1)
    return float(mean), float(sd)


def require_verdicts(survey: Survey) -> None:
    if "validated" not in survey.columns:
        return
    for name in survey.species:
        verdicts = survey.covariates("visit", ["validated"], name, np.zeros(len(survey.y), bool))["validated"]
        if (odd := (verdicts.notna() & ~verdicts.isin([0, 1])).to_numpy()).any():
            raise InputError(
                f"At {describe_visit(survey, int(odd.argmax()))}, validated is {verdicts[odd].tolist()[0]!r}. "
                "Write 1 or 0, or nothing where nobody checked. For yes and no, read it with validated='validated'."
            )


def require_even_effort(survey: Survey) -> None:
    efforts = by_species(survey, "effort", survey.species)[~np.isnan(survey.y)]
    if survey.full_effort and np.log(efforts).std() > _MOST_UNEVEN:
        raise InputError(
            f"The visits' effort runs from {efforts.min():g} to {efforts.max():g}. A longer visit's best score is "
            "higher by chance alone, which would pass for the species. Allow for that with "
            "Scores(noise='~ log(effort)', separation='~ log(effort)', noise_spread='~ log(effort)')."
        )


def require_scores(survey: Survey, floors: np.ndarray) -> None:
    for name, y, floor in zip(survey.species, survey.y.T, floors.T, strict=True):
        whose, known = f" of {name!r}" * bool(name), y[~np.isnan(y)]
        if len(known) >= _FEWEST_TO_PLACE and np.isin(known, (0, 1)).all():
            raise InputError(
                f"The records{whose} are all 0 or 1. Use Detections, or read BirdNET's with scores=True."
            )
        _refuse_ties(survey, np.where(y > floor, y, np.nan), whose)
        if len(known) >= _FEWEST_TO_JUDGE and _are_confidences(y, floor):
            raise InputError(
                f"The scores{whose} lie from {known.min():g} to {known.max():g}, and crowd towards 0 as confidences "
                "do, so they are not normal. Take logits, log(c / (1 - c)), of them and of any threshold. If they are "
                "no confidences, subtract their mean from both."
            )
        if _ends_abruptly(y, floor) and np.max(floor) > 2 * known.min() - np.quantile(known, 0.05):
            raise InputError(
                f"The scores{whose} end abruptly at the threshold, yet none is at it or below, so the recordings that "
                "scored lower seem to be missing. List every recording, with the threshold itself as the y of those."
            )


def _refuse_ties(survey: Survey, measured: np.ndarray, whose: str) -> None:
    """Whole-number scores have many ties, but none that stands out, and few at the lowest."""
    counts = pd.Series(measured).value_counts()
    for value, count in counts[counts > max(_MOST_TIED * counts.sum(), 4)].items():
        place = describe_visit(survey, int((measured == value).argmax()))
        found = f"{count:,} scores{whose} are {value:g}, as at {place}."
        if value == counts.index.min():
            raise InputError(
                f"{found} If the classifier dropped lower ones, say so with Scores(threshold={value!r}). If y holds "
                "counts, use Counts."
            )
        if count > 5 * counts.iloc[1]:
            raise InputError(
                f"{found} If that stands for no score, write the threshold there, and give Scores(threshold=)."
            )


def _are_confidences(y: np.ndarray, floor: np.ndarray) -> bool:
    """Bounded as shares or percentages are, where a normal would go on below 0. No logit is as high as 15."""
    mean, sd = rough_noise(y, floor)
    return bool(np.nanmin(y) >= 0 and (np.nanmax(y) <= 1 or 15 < np.nanmax(y) <= 100) and mean < 2 * sd)


def _ends_abruptly(y: np.ndarray, floor: np.ndarray) -> bool:
    """Nothing is censored, and the lowest twentieth of the scores has no tail."""
    if np.isfinite(y).sum() < _FEWEST_TO_JUDGE or (y <= floor).any():
        return False
    lowest, low, quarter = np.nanquantile(y, [0, 0.05, 0.25])
    return bool(low - lowest < 0.35 * (quarter - low))


def abrupt_ends(survey: Survey, floors: np.ndarray) -> list[str]:
    return [
        f"The scores{f' of {name!r}' * bool(name)} end abruptly at {np.nanmin(y):.3g}. If lower ones were "
        "dropped, occupancy is too high: list those recordings with the cut-off as y, and give Scores(threshold=)."
        for name, y, floor in zip(survey.species, survey.y.T, floors.T, strict=True)
        if _ends_abruptly(y, floor)
    ]

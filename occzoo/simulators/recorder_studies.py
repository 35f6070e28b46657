"""A simulated recorder study, written as BirdNET and a field team would leave it."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from occzoo.errors import InputError
from occzoo.seeds import generator
from occzoo.simulators.folders import empty_folder, require_whole
from occzoo.simulators.landscapes import Landscape, simulate_landscape

_SPECIES = {"Scientific name": "Hylocichla mustelina", "Common name": "Wood Thrush"}
_FIRST_DAY, _HOURS, _MINUTES, _CLIP = pd.Timestamp("2024-05-20"), (5, 6, 7, 8), 5, 3
_FLOOR = 0.1  # BirdNET writes no lower confidence
_NOISE, _SIGNAL = (-3.5, 1.3), (0.5, 1.6)  # the mean and sd of a recording's best score, as a logit
_SINGING = (-1.5, -0.4)  # the log-odds that a recording holds a song at 05:00, and their change in an hour
_MOST_RECORDINGS = 1_000_000


def simulate_recorder_study(
    folder: str | Path,
    sites: int = 80,
    recordings: int = 120,
    validated: float = 0.01,
    seed: int | None = None,
) -> Landscape:
    """Write a study of wood thrushes, to practise on.

    `results.csv` is BirdNET's combined table, `recordings.csv` lists what was recorded, `sites.csv` has `forest`,
    and `validated.csv` the clips that a person checked.

    Args:
        folder: A new or empty one.
        sites, recordings: How many recorders, and recordings from each.
        validated: The share of recordings whose best clip was checked, among those with any.
        seed: A whole number that makes the result repeatable.

    Returns:
        The true `occupancy` in `grid`, and the sites' states in `survey.truth`.

    Example:
        >>> truth = oz.simulate_recorder_study("practice", sites=20, seed=1)
    """
    require_whole(sites=(sites, 2), recordings=(recordings, 1))
    if sites * recordings > _MOST_RECORDINGS or not 0 <= validated <= 1:
        raise InputError(
            f"The limit is {_MOST_RECORDINGS:,} recordings in all, and validated= is a share from 0 to 1."
        )
    folder, rng = empty_folder(folder), generator(seed, "recorder study")
    landscape = simulate_landscape(sites, 1, forest=1.2, field_sd=0, seed=int(rng.integers(2**32)))
    places = landscape.survey.sites[["east", "north", "forest"]].round(4)
    day, hour = np.divmod(np.arange(recordings), len(_HOURS))
    starts = pd.DataFrame({"start": _FIRST_DAY + pd.to_timedelta(24 * day + np.take(_HOURS, hour), "h")})
    made = places[[]].reset_index().merge(starts, how="cross").assign(minutes=_MINUTES)
    made["file"] = "site" + made["site"] + made["start"].dt.strftime("/%Y%m%d_%H%M%S.wav")

    present = landscape.survey.truth.states.to_numpy()[:, 0].repeat(recordings)
    holds = rng.random(len(made)) < present * expit(
        _SINGING[0] + _SINGING[1] * (made["start"].dt.hour - _HOURS[0])
    )
    score = rng.normal(*np.where(holds, np.c_[list(_SIGNAL)], np.c_[list(_NOISE)]))
    start = _CLIP * rng.integers(60 * _MINUTES // _CLIP, size=len(made))
    clips = pd.DataFrame(
        {
            "Start (s)": 1.0 * start,
            "End (s)": 1.0 * start + _CLIP,
            **_SPECIES,
            "Confidence": expit(score).round(4),
            "File": made["file"],
        }
    )[score > logit(_FLOOR)]
    checked = clips.sample(min(round(validated * len(made)), len(clips)), random_state=rng).sort_index()
    verdicts = {"file": checked["File"], "start": checked["Start (s)"], "validated": 1 * holds[checked.index]}

    folder.mkdir(parents=True, exist_ok=True)
    clips.to_csv(folder / "results.csv", index=False)
    made.to_csv(folder / "recordings.csv", index=False)
    places.to_csv(folder / "sites.csv")
    pd.DataFrame(verdicts).to_csv(folder / "validated.csv", index=False)
    return landscape

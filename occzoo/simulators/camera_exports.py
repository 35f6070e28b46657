"""A simulated camera study, written as a Camtrap DP package."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from occzoo.model.simulation import Truth
from occzoo.readers import design
from occzoo.seeds import generator
from occzoo.simulators.folders import empty_folder, require_whole
from occzoo.zoo.cooccurrence import Cooccurrence
from occzoo.zoo.dynamic_cooccurrence import DynamicCooccurrence

_SPECIES = ["Canis latrans", "Vulpes vulpes"]
_MODEL = Cooccurrence("~ habitat", detection="~ featureType")
_VALUES = [0.8, -1.2, -0.2, 1.0, -1.0, -1.2, 0.9, -0.6, 0.4]  # detection is for a week
_OVER_YEARS = DynamicCooccurrence(
    "~ habitat", detection="~ featureType", colonization_interaction=None, extinction_interaction=None
)
_TURNOVER = [-0.8, -2.0, -2.0, -0.4]  # each species' colonization, then extinction
MIN_SITES = 2
_FIRST_DAY, _DAYS = pd.Timestamp("2024-05-01", tz="UTC"), 42


def simulate_camera_export(
    folder: str | Path, sites: int = 100, seed: int | None = None, years: int = 1
) -> Truth:
    """Write a Camtrap DP export of coyotes and foxes, to practise on.

    Args:
        folder: A new or empty one.
        sites: How many have cameras.
        seed: A whole number that makes the result repeatable.
        years: The cameras run in May and June of each, and the species come and go in between.

    Returns:
        The true `states` and `coefficients`.

    Example:
        >>> truth = oz.simulate_camera_export("practice", sites=50, seed=1)
        >>> oz.read_camera_data("practice")
    """
    folder, rng = empty_folder(folder), generator(seed, "camera export")
    require_whole(sites=(sites, MIN_SITES), years=(years, 1))
    # A small study may miss a species, and its export would then lack what the truth describes.
    deployments, photos, truth = _study(sites, years, rng)
    while not set(_SPECIES) <= set(photos["scientificName"]):
        deployments, photos, truth = _study(sites, years, rng)

    folder.mkdir(parents=True, exist_ok=True)
    for name, table in {"deployments": deployments, "observations": photos}.items():
        table.to_csv(folder / f"{name}.csv", index=False, date_format="%Y-%m-%dT%H:%M:%SZ")
    resources = [{"name": name, "path": f"{name}.csv"} for name in ("deployments", "observations")]
    (folder / "datapackage.json").write_text(
        json.dumps({"name": "simulated", "resources": resources}, indent=2)
    )
    return truth


def _both_levels(levels: list[str], sites: int, rng: np.random.Generator) -> np.ndarray:
    """A coefficient needs sites on either side."""
    while len(set(drawn := rng.choice(levels, sites))) < len(levels):
        pass
    return drawn


def _study(sites: int, years: int, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame, Truth]:
    places = pd.DataFrame({"site": [f"L{number + 1:03d}" for number in range(sites)]})
    places["latitude"], places["longitude"] = rng.uniform([44.0, -72.4], [44.3, -72.0], (sites, 2)).T.round(5)
    places["habitat"] = _both_levels(["forest", "meadow"], sites, rng)
    places["featureType"] = _both_levels(["culvert", "trailGame"], sites, rng)
    seasons = [str(_FIRST_DAY.year + year) for year in range(years)] if years > 1 else None
    plan = design(places, visits=_DAYS // 7, species=_SPECIES, seasons=seasons)
    model, true = (_OVER_YEARS, [*_VALUES[:5], *_TURNOVER, *_VALUES[5:]]) if seasons else (_MODEL, _VALUES)
    survey = model.simulate(plan, pd.Series(true, model.coefficients(plan)), int(rng.integers(2**32)))
    # Animals pass at random times, at the rate that gives each site its weekly detection probability.
    values = survey.truth.coefficients["detection"].unstack()
    logits = values["Intercept"].to_numpy() + np.outer(
        places["featureType"] == "trailGame", values["featureType[trailGame]"]
    )
    daily_rates = survey.truth.states.to_numpy() * np.logaddexp(0, logits).repeat(years, axis=0) / 7

    deployments = _deployments(places, years, rng)
    days = (
        deployments["deploymentEnd"] - deployments["deploymentStart"]
    ).dt.total_seconds().to_numpy() / 86400
    rates = np.column_stack([daily_rates[deployments.index], np.full(len(days), 0.2)])
    row, kind = np.divmod(
        np.repeat(np.arange(rates.size), rng.poisson(rates * days[:, None]).ravel()), rates.shape[1]
    )
    times = deployments["deploymentStart"].iloc[row] + pd.to_timedelta(
        rng.random(len(row)) * days[row] * 0.999, "D"
    )
    events = pd.DataFrame(
        {
            "deploymentID": deployments["deploymentID"].to_numpy()[row],
            "eventStart": times.dt.floor("s").array,
            "observationLevel": "media",
            "observationType": np.where(kind < len(_SPECIES), "animal", "blank"),
            "scientificName": np.array([*_SPECIES, ""])[kind],
        }
    )
    photos = events.loc[events.index.repeat(rng.integers(1, 4, len(events)))]
    photos["eventStart"] += pd.to_timedelta(photos.groupby(level=0).cumcount(), "s")
    photos.insert(0, "observationID", [f"o{number + 1}" for number in range(len(photos))])
    return deployments, photos, Truth(survey.truth.coefficients, survey.truth.states)


def _deployments(places: pd.DataFrame, years: int, rng: np.random.Generator) -> pd.DataFrame:
    """Two a site and year, with a check halfway; a fifth of them fail early. The index counts sites and years."""
    places = places.loc[places.index.repeat(years)].reset_index(drop=True)
    table = places.loc[places.index.repeat(2)].rename(columns={"site": "locationID"})
    half = np.tile([0, 1], len(places))
    start = (
        np.repeat(rng.integers(0, 10, len(places)) + rng.uniform(0.55, 0.85, len(places)), 2)
        + half * _DAYS / 2
        + table.index.to_numpy() % years * 365
    )
    length = _DAYS / 2 * np.where(rng.random(len(table)) < 0.2, rng.uniform(0.2, 0.9, len(table)), 0.999)
    table.insert(
        0,
        "deploymentID",
        table["locationID"]
        + np.where(half, "b", "a")
        + ((table.index % years + 1).astype("str") if years > 1 else ""),
    )
    table["deploymentStart"], table["deploymentEnd"] = (
        (_FIRST_DAY + pd.to_timedelta(days, "D")).floor("s") for days in (start, start + length)
    )
    return table

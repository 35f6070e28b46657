"""Simulated landscapes with a known spatial field."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy.special import expit, logit

from occzoo.errors import InputError
from occzoo.readers import design
from occzoo.seeds import generator
from occzoo.survey import Survey
from occzoo.zoo.occupancy import Occupancy

_WAVES = 300
MOST_CELLS_A_SIDE = 2000


@dataclass(frozen=True)
class Landscape:
    grid: xr.Dataset  # forest, and the true `field` and `occupancy`, by north and east
    survey: Survey  # whose sites have the same columns


def simulate_landscape(
    sites: int = 300,
    visits: int = 4,
    cells: int = 100,
    detection: float = 0.4,
    forest: float = 0.5,
    field_sd: float = 1.0,
    length: float = 25.0,
    seed: int | None = None,
) -> Landscape:
    """A 100 km square where logit(occupancy) = `forest` * forest + field, and a survey of it.

    Args:
        sites, visits: The size of the survey.
        cells: How many lie along each side.
        detection: The probability that a visit finds the species where it is.
        forest: The slope of the covariate of that name.
        field_sd, length: Those of the Gaussian field, whose correlation is squared-exponential. The length is in
            km.
        seed: A whole number that makes the result repeatable.

    Returns:
        The `survey`, and the `grid` with `forest` and the true `field` and `occupancy`.

    Example:
        >>> landscape = oz.simulate_landscape(sites=200, seed=1)
    """
    if not 2 <= cells <= MOST_CELLS_A_SIDE or not 1 <= sites <= cells**2:
        raise InputError(f"cells must be from 2 to {MOST_CELLS_A_SIDE}, and sites from 1 to its square.")
    if not (0 < detection < 1 and length > 0 and field_sd >= 0):
        raise InputError("detection must lie between 0 and 1, length above 0, and field_sd not below it.")
    rng, centres = generator(seed, "landscape"), (np.arange(cells) + 0.5) * 100 / cells

    def surface(length: float) -> np.ndarray:
        north, east = (np.exp(1j * np.outer(centres, rng.normal(0, 1 / length, _WAVES))) for _ in range(2))
        values = (north * np.exp(2j * np.pi * rng.random(_WAVES)) @ east.T).real
        return (values - values.mean()) / values.std()

    layers = {"forest": surface(3.0), "field": field_sd * surface(length)}
    layers["occupancy"] = expit(forest * layers["forest"] + layers["field"])
    grid = xr.Dataset(
        {name: (("north", "east"), v) for name, v in layers.items()}, {"north": centres, "east": centres}
    )
    table = grid.to_dataframe().reset_index().iloc[np.sort(rng.choice(cells**2, sites, replace=False))]
    truth = {("occupancy", "", "forest"): forest, ("detection", "", "Intercept"): logit(detection)}
    plan = design(table.assign(site=np.arange(sites) + 1), visits=visits)
    return Landscape(
        grid, Occupancy("~ 0 + forest + offset(field)").simulate(plan, truth, int(rng.integers(2**32)))
    )

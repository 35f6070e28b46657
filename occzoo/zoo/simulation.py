"""Surveys drawn from a model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from occzoo.errors import InputError
from occzoo.likelihood.coefficients import Coefficients
from occzoo.survey import Survey
from occzoo.zoo.binding import BoundModel, level_ids

if TYPE_CHECKING:
    from occzoo.zoo.model import CoefficientValues

_CELLS_AT_ONCE = 2**21
_TRIES = 1000


@dataclass(frozen=True)
class Truth:
    """What a simulated survey was drawn from."""

    coefficients: pd.Series
    states: pd.DataFrame  # a row a site (and season), a column a species


def draw_from_prior(bound: BoundModel, n: int, rng: np.random.Generator) -> np.ndarray:
    """Draw-by-parameter working coefficients."""
    parameters = bound.parameters
    coefficients, kept = Coefficients(parameters), np.empty((0, len(parameters)))
    for _ in range(_TRIES):
        drawn = coefficients.unfold(parameters.draw_positions(n, rng))
        kept = np.vstack(
            [kept, drawn[np.all([np.ones(n), *(each.holds(drawn) for each in parameters.orders)], 0)]]
        )
        if len(kept) >= n:
            return kept[:n]
    low, high = bound.model.ordered[0]
    raise InputError(f"The priors leave almost no chance that {low} is below {high}, as it must be.")


def true_values(
    bound: BoundModel, coefficients: "CoefficientValues | None", rng: np.random.Generator
) -> np.ndarray:
    """One vector in the user's units: the values given, or a draw from the prior."""
    parameters = bound.parameters
    if coefficients is None:
        return parameters.to_user(draw_from_prior(bound, 1, rng))[0]
    return completed(bound, parameters.read(coefficients), rng)


def completed(bound: BoundModel, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The values, with the effects that they leave out drawn given their scale."""
    if not np.isnan(values).any():
        return values
    drawn = with_new_effects(bound, bound.parameters.to_working(np.nan_to_num(values)[None]), rng)[0]
    return np.where(np.isnan(values), drawn, values)


def with_new_effects(bound: BoundModel, working: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The draws in the user's units, with every effect drawn anew given its scale."""
    parameters = bound.parameters
    return parameters.to_user(Coefficients(parameters).unfold(parameters.redrawn_positions(working, rng)))


def replicate(
    bound: BoundModel, working: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each draw, new unit-by-species states and visit-by-species records with the same gaps."""
    survey = bound.survey
    visits = [bound.visits(component) for component in bound.components]
    at_once = max(1, _CELLS_AT_ONCE // (len(survey.y) * len(bound.predictors)))
    for first in range(0, len(working), at_once):
        draws = working[first : first + at_once]
        eta = {key: bound.eta(predictor, draws) for key, predictor in bound.predictors.items()}
        for draw in range(len(draws)):
            states = np.empty((bound.n_sites * bound.n_slots, len(survey.species)))
            y = np.empty(survey.y.shape)
            for component, own in zip(bound.components, visits, strict=True):
                at = [survey.species.index(name) for name in component.species]
                by_site = np.array(
                    [eta[p.key][draw].reshape(bound.n_sites, -1) for p in component.state_predictors]
                )
                z = (
                    component.state.simulate(by_site.swapaxes(1, 2), rng)
                    .swapaxes(0, 1)
                    .reshape(len(states), -1)
                )
                by_visit = np.array([eta[p.key][draw] for p in component.observation_predictors])
                states[:, at], y[:, at] = z, component.observation.simulate(by_visit, z[own.unit], own, rng)
            yield states, np.where(np.isnan(survey.y), np.nan, y)


def simulate_survey(bound: BoundModel, values: np.ndarray, rng: np.random.Generator) -> Survey:
    """A survey from one vector of coefficients in the user's units."""
    survey = bound.survey
    states, y = next(replicate(bound, bound.parameters.to_working(values[None]), rng))
    for component in bound.components:
        unknown = np.flatnonzero(~bound.evaluable_units(component, finest=True))
        states[np.ix_(unknown, [survey.species.index(name) for name in component.species])] = np.nan
    ids = level_ids(survey, bound.slot_level)
    index = ids.set_index(list(ids)).index
    truth = Truth(
        pd.Series(values, bound.parameters.labels), pd.DataFrame(states, index, list(survey.species))
    )
    return survey.with_y(y, truth)

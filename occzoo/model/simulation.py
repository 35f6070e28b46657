"""Surveys drawn from a model."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from occzoo.errors import InputError
from occzoo.model.binding import BoundModel
from occzoo.model.coefficients import Coefficients
from occzoo.model.layout import level_ids
from occzoo.model.structure import stack
from occzoo.observations.base import Records
from occzoo.observations.visits import Visits
from occzoo.predictors.defaults import RATIO_PRIOR
from occzoo.predictors.processes import Key
from occzoo.progress import progress
from occzoo.survey import Survey

if TYPE_CHECKING:
    from occzoo.model.base import CoefficientValues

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
    low, high = bound.orders[0]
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
    """The values, with the effects and species' scales that they leave out drawn given the rest."""
    if not np.isnan(values).any():
        return values
    parameters, values = bound.parameters, values.copy()
    for at in (at for at in parameters.pooled if np.isnan(values[at])):
        values[at] = values[parameters.pooled[at]] * rng.lognormal(0, RATIO_PRIOR.parameters["sigma"])
    positions = parameters.redrawn_positions(parameters.to_working(np.nan_to_num(values)[None]), rng)
    return np.where(
        np.isnan(values), parameters.to_user(Coefficients(parameters).unfold(positions))[0], values
    )


class Drawn(NamedTuple):
    states: np.ndarray  # unit by species
    records: dict[str, np.ndarray]  # "y", and any column that holds records too: visit by species

    @property
    def y(self) -> np.ndarray:
        return self.records["y"]


class _Batch(NamedTuple):
    """One source's records of one component, on the visits that have any."""

    records: Sequence[Records]
    rows: np.ndarray
    visits: list[Visits]


class Simulator:
    """States and records from the predictors. The records keep the survey's gaps."""

    def __init__(self, bound: BoundModel) -> None:
        self._layout, self._components = bound.layout, bound.components
        self._batches = [
            [self._batch(list(own)) for _, own in groupby(each.records, lambda records: records.source)]
            for each in bound.components
        ]

    def _batch(self, records: list[Records]) -> _Batch:
        y = self._layout.y([name for own in records for name in own.species], records[0].source)
        rows = np.flatnonzero(~np.isnan(y).all(axis=1))
        visits = (self._layout.visits(own) for own in records)
        return _Batch(records, rows, [each.take(rows, each.unit[rows], each.n_units) for each in visits])

    def __call__(self, eta: Mapping[Key, np.ndarray], rng: np.random.Generator) -> Drawn:
        """From each predictor at its rows."""
        layout, survey = self._layout, self._layout.survey
        states = np.empty((layout.n_sites * layout.n_slots, len(survey.species)))
        drawn: dict[str, np.ndarray] = defaultdict(lambda: np.full(survey.y.shape, np.nan))
        for component, batches in zip(self._components, self._batches, strict=True):
            by_slot = stack(eta, component.state_predictors).reshape(-1, layout.n_sites, layout.n_slots)
            z = component.state.draw(by_slot.swapaxes(1, 2), rng).swapaxes(0, 1).reshape(len(states), -1)
            states[:, [survey.species.index(name) for name in component.species]] = z
            for records, rows, visits in batches:
                seen = [component.seen(own, z)[visits[0].unit] for own in records]
                own_eta = [stack(eta, own.predictors)[:, rows] for own in records]
                at = [survey.species.index(name) for own in records for name in own.species]
                for name, values in records[0].draw(records, own_eta, seen, visits, rng).items():
                    drawn[name][np.ix_(rows, at)] = values
        return Drawn(
            states, {name: np.where(np.isnan(survey.y), np.nan, each) for name, each in drawn.items()}
        )


def replicate(bound: BoundModel, working: np.ndarray, rng: np.random.Generator) -> Iterator[Drawn]:
    """For each draw, new states and records."""
    simulator, at_once = (
        Simulator(bound),
        max(1, _CELLS_AT_ONCE // (len(bound.survey.y) * len(bound.predictors))),
    )
    for first in progress(range(0, len(working), at_once), "Simulating surveys"):
        draws = working[first : first + at_once]
        eta = {
            key: bound.evaluator.at_fitted_rows(predictor, draws)
            for key, predictor in bound.predictors.items()
        }
        for draw in range(len(draws)):
            yield simulator({key: values[draw] for key, values in eta.items()}, rng)


def redrawn(bound: BoundModel, working: np.ndarray, rng: np.random.Generator) -> BoundModel:
    """The bound model, with records drawn at the one row of `working`."""
    return bound.with_y(**next(replicate(bound, working, rng)).records)


def simulate_survey(bound: BoundModel, values: np.ndarray, rng: np.random.Generator) -> Survey:
    """A survey from one vector of coefficients in the user's units."""
    survey = bound.survey
    states, records = next(replicate(bound, bound.parameters.to_working(values[None]), rng))
    for component in bound.components:
        unknown = np.flatnonzero(~bound.evaluator.evaluable_units(component, finest=True))
        states[np.ix_(unknown, [survey.species.index(name) for name in component.species])] = np.nan
    ids = level_ids(survey, bound.layout.slot_level)
    index = ids.set_index(list(ids)).index
    truth = Truth(
        pd.Series(values, bound.parameters.labels), pd.DataFrame(states, index, list(survey.species))
    )
    y = records.pop("y")
    return bound.layout.with_y(y, records).survey.with_y(y, truth)

"""Each site's state, season by season: projected or given the data, and on into the future.

A *block* has two layers, each season by species by draw by site. The first is the expected value. The second is the
arrivals, from which turnover follows; or given the data, one drawn value.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from occzoo.model.binding import BoundModel
from occzoo.model.likelihood import Part
from occzoo.model.seasons import arrivals, chain, marginals
from occzoo.model.structure import Component
from occzoo.results.calendar import Calendar
from occzoo.seeds import generator
from occzoo.states.base import draw_categories
from occzoo.states.markov import Markov

_CELLS_AT_ONCE = 2**21


def presence_chances(bound: BoundModel, part: Part, working: np.ndarray) -> np.ndarray:
    """P(present | records): draw by site by season by species."""
    states = part.component.state.states
    both = bound.likelihood.expected(part, working, np.hstack([states > 0, states == 0]))
    present, absent = np.split(both[:, :, :: bound.layout.n_sub_units].transpose(0, 3, 2, 1), 2, axis=3)
    known = bound.evaluator.evaluable_units(part.component)[part.sites, :: bound.layout.n_sub_units, None]
    # As a ratio it is exactly 1, not nearly, where absence is ruled out.
    return np.where(known, present / (present + absent), np.nan)


def chances_and_states(
    bound: BoundModel, part: Part, working: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The `presence_chances`, and in their shape a state for each draw, which is the same whenever asked."""
    if bound.model.links_seasons:
        paths = Paths(bound, values, working, Calendar(bound, 0, None), given_data=True)
        chances, drawn = np.concatenate([block for _, block in paths.blocks(part)], -1).transpose(
            0, 3, 4, 1, 2
        )
        return chances, drawn
    chances = presence_chances(bound, part, working)
    rng = generator(0, "states", part.sites.start, *part.component.species)
    if len(part.component.species) == 1 and bound.model.state_kind == "presence":
        return chances, _drawn(chances, rng)
    return chances, np.array(list(bound.likelihood.states(part, working, rng))).swapaxes(1, 2) + 0 * chances


def _drawn(chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.asarray((rng.random(chances.shape) < chances) + 0 * chances)


@dataclass
class Paths:
    bound: BoundModel
    values: np.ndarray  # draw by parameter, in the user's units
    working: np.ndarray
    calendar: Calendar
    given_data: bool
    is_count: bool = False  # of individuals, and not presence

    def blocks(self, part: Part) -> Iterator[tuple[slice, np.ndarray]]:
        return self._linked(part) if self.bound.model.links_seasons else self._separate(part)

    def _chunks(self, part: Part, width: int) -> Iterator[tuple[slice, slice]]:
        """A few of the part's sites at a time: among all, and among its own."""
        size = max(1, _CELLS_AT_ONCE // (len(self.values) * max(width, len(self.calendar.seasons))))
        for first in range(part.sites.start, part.sites.stop, size):
            last = min(first + size, part.sites.stop)
            yield slice(first, last), slice(first - part.sites.start, last - part.sites.start)

    def _linked(self, part: Part) -> Iterator[tuple[slice, np.ndarray]]:
        n_states, known = len(part.component.state.states), None
        if self.given_data:
            tables = (part.table, Markov.filtered(part.summing))
            means = [
                self.bound.likelihood.expected(part, self.working, np.eye(n_states), each) for each in tables
            ]
            known = np.array(means).transpose(0, 2, 3, 1, 4)
        for sites, own in self._chunks(part, n_states**2):
            steps = self._steps(part.component, sites, None if known is None else known[..., own])
            yield sites, np.array(list(steps)).swapaxes(0, 1)

    def _steps(
        self, component: Component, sites: slice, known: np.ndarray | None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Given the data, `known` has the smoothed and the filtered probabilities of the states."""
        markov, n_first = chain(component), len(chain(component).first.masks)
        eta = partial(self.calendar.eta, component, self.values, sites=sites)
        now = markov.first.given(eta(0, range(n_first))[:n_first], {})[1]
        arrived, moves = np.full((len(component.species), *now.shape[1:]), np.nan), None
        rng, path = generator(0, "paths", sites.start, *component.species), np.zeros(0, dtype=int)
        for t in range(len(self.calendar.seasons)):
            if t:
                if moves is None or not markov.steady or self.calendar.future is not None:
                    left, entered = (
                        eta(t - 1 + lead, {s.predictor for s in markov.shifts if s.lead == lead})
                        for lead in (0, 1)
                    )
                    moves = np.exp(markov.log_moves(left, entered))
                arrived = arrivals(markov.states, now, moves)
                now = np.einsum("a...,ab...->b...", now, moves)
            if known is not None:
                weights = now if moves is None else np.take_along_axis(moves, path[None, None], 0)[0]
                if t < self.bound.layout.n_slots:
                    now = known[0, :, t] + 0 * now  # a gap in the covariates stays a gap
                    predicted = (
                        weights if moves is None else np.einsum("a...,ab...->b...", known[1, :, t - 1], moves)
                    )
                    weights = weights * now / np.maximum(predicted, 1e-300)
                with np.errstate(divide="ignore"):
                    path = draw_categories(np.log(weights), rng)
                arrived = np.moveaxis(markov.states[path], -1, 0).astype(float)
            yield marginals(markov.states, now), arrived

    def _separate(self, part: Part) -> Iterator[tuple[slice, np.ndarray]]:
        """Where each season has a state of its own."""
        component, calendar, is_count = part.component.opening(), self.calendar, self.is_count
        rng = generator(0, "paths", part.sites.start, *component.species)
        known = self._known(part) if self.given_data else None
        for sites, own in self._chunks(part, len(component.state.states)):
            block = np.empty(
                (2, len(calendar.seasons), len(component.species), len(self.values), own.stop - own.start)
            )
            if known is not None:
                block[:, : calendar.n_fitted] = known[..., own]
            for t in range(calendar.n_fitted * self.given_data, len(calendar.seasons)):
                eta = calendar.eta(component, self.values, t, range(len(component.state_predictors)), sites)
                block[0, t] = component.state.mean(eta) if is_count else component.state.marginals(eta, {})[1]
                if not self.given_data:
                    block[1, t] = block[0, t] * (1 - block[0, t - 1]) if t else np.nan
                elif is_count:
                    block[1, t] = component.state.draw(np.nan_to_num(eta), rng)[..., 0] + 0 * block[0, t]
                else:
                    block[1, t] = _drawn(block[0, t], rng)
            yield sites, block

    def _known(self, part: Part) -> np.ndarray:
        """The block of the fitted seasons, given the data."""
        means, drawn = chances_and_states(self.bound, part, self.working, self.values)
        if self.is_count:
            means = self.bound.likelihood.expected(part, self.working, part.component.state.states).transpose(
                0, 3, 2, 1
            )
        else:
            drawn = np.minimum(drawn, 1)
        return np.array([means + 0 * drawn, drawn]).transpose(0, 3, 4, 1, 2)

"""A bound model's likelihood as kernel steps, in blocks of sites that fit the processor's cache."""

import copy
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import TYPE_CHECKING

import numpy as np

from occzoo.likelihood.coefficients import Coefficients
from occzoo.likelihood.linear import Linear, linear_backward, linear_forward
from occzoo.likelihood.processes import Visits
from occzoo.likelihood.program import Program, Scratch, Step
from occzoo.zoo.structure import Component, Key, Predictor

if TYPE_CHECKING:
    from occzoo.zoo.binding import BoundModel

_CELLS_A_BLOCK = 2**14
_CELLS_WORTH_SHARING = 2**16  # between threads, which take some tens of microseconds to wake
_FEWEST_SITES, _MOST_UNITS = 8, 2048  # the upper bound also limits draw-by-unit results


@dataclass(frozen=True)
class Part:
    """One component at one block of sites."""

    component: Component
    sites: slice
    forward: list[Step]  # leaves the log-likelihood, and P(state | records) in the table
    backward: list[Step]
    table: Scratch
    log_likelihood: Scratch
    linear: dict[Key, tuple[Linear, np.ndarray]]  # each predictor's step, and its rows at its level


def _unsteady(component: Component) -> Component:
    """A `steady` state works out once what its sites or seasons share, and gives one row the gradient of all."""
    state = copy.copy(component.state)
    if hasattr(state, "steady"):
        state.steady = False
    return replace(component, state=state)


class Likelihood:
    def __init__(self, bound: "BoundModel", collapse: bool = True) -> None:
        """Without `collapse`, each visit, site and season keeps a row of its own, and so a residual of its own."""
        self.bound = bound
        self.coefficients = Coefficients(bound.parameters)
        self._dense: dict[tuple[int, bytes], tuple[np.ndarray, ...]] = {}
        components = bound.components
        visits = [bound.visits(component) for component in components]
        if not collapse:
            components = [_unsteady(component) for component in components]
            visits = [replace(own, design_row=np.arange(len(own.y))) for own in visits]
        cells = max(
            len(component.state.states) * max(own.design_row.max(initial=0) + 1, own.n_units) / bound.n_sites
            for component, own in zip(components, visits, strict=True)
        )
        size = max(_CELLS_A_BLOCK / cells, *(component.state.sites_a_block for component in bound.components))
        n_blocks = -(-bound.n_sites // int(max(min(size, _MOST_UNITS / bound.n_slots), _FEWEST_SITES)))
        self.is_worth_sharing = (
            cells * bound.n_sites * len(visits) > _CELLS_WORTH_SHARING and n_blocks * len(visits) > 3
        )
        edges = np.linspace(0, bound.n_sites, n_blocks + 1).astype(int)
        self.blocks = [
            [self._part(c, own, slice(start, stop)) for c, own in zip(components, visits, strict=True)]
            for start, stop in itertools.pairwise(edges)
        ]
        self._dense.clear()

    def sections(self) -> list[list[Step]]:
        """Steps that add up the log-likelihood, and its gradient by the working coefficients."""
        return [part.forward + part.backward for block in self.blocks for part in block]

    def _part(self, component: Component, visits: Visits, sites: slice) -> Part:
        bound, n_sites = self.bound, sites.stop - sites.start
        rows = np.arange(*np.searchsorted(bound.survey.site_index, [sites.start, sites.stop]))
        rows = rows[~np.isnan(visits.y[rows]).all(axis=1)]
        site, slot = np.divmod(visits.unit[rows], bound.n_slots)
        visits = visits.take(rows, slot * n_sites + site - sites.start, n_sites * bound.n_slots)
        units = (
            np.arange(bound.n_slots)[:, None] + np.arange(sites.start, sites.stop) * bound.n_slots
        ).ravel()

        read = (
            component.state.slots_read(at, bound.n_slots) for at in range(len(component.state_predictors))
        )
        state_rows = [units[: n_slots * n_sites] for n_slots in read]

        table = Scratch(len(component.state.states), len(units))
        eta, d_eta = (Scratch(len(component.state_predictors), len(units)) for _ in range(2))
        log_likelihood = Scratch(bound.n_slots, n_sites)
        observed = component.observation.steps(visits, component.state.states, table)
        linear = self._linear(component.state_predictors, state_rows, eta, d_eta)
        linear |= self._linear(
            component.observation_predictors, repeat(rows[observed.rows]), observed.eta, observed.d_eta
        )
        forward = [*((linear_forward, step) for step, _ in linear.values()), observed.forward]
        forward.append(component.state.step(eta, d_eta, table, log_likelihood))
        backward = [observed.backward, *((linear_backward, step) for step, _ in linear.values())]
        return Part(component, sites, forward, backward, table, log_likelihood, linear)

    def _linear(
        self, predictors: Sequence[Predictor], their_rows: Iterable[np.ndarray], eta: Scratch, d_eta: Scratch
    ) -> dict[Key, tuple[Linear, np.ndarray]]:
        result = {}
        for row, (predictor, rows) in enumerate(zip(predictors, their_rows, strict=False)):
            offset, columns, column_at, weights, weight_at = self._matrices(predictor, rows)
            start = self.bound.parameters.slices[predictor.key].start
            vectors = (self.coefficients.working, self.coefficients.d_working, eta, d_eta)
            step = Linear(*vectors, row, offset, columns, start + column_at, weights, start + weight_at)
            result[predictor.key] = step, rows
        return result

    def _matrices(self, predictor: Predictor, rows: np.ndarray) -> tuple[np.ndarray, ...]:
        """The predictor's columns at some rows. Predictors with one design share them."""
        terms = self.bound.columns(predictor)
        key = (id(terms), rows.tobytes())
        if key not in self._dense:
            dense, indexed = ([term for term in terms if term.at.ndim == ndim] for ndim in (1, 2))
            none = np.empty((0, len(rows)), dtype=int)
            self._dense[key] = (
                np.sum([np.asarray(term.offset)[rows] for term in terms], axis=0),
                np.ascontiguousarray(np.vstack([term.values[rows].T for term in dense])),
                np.concatenate([term.at for term in dense]),
                np.ascontiguousarray(
                    np.vstack([none, *(term.values[rows].T for term in indexed)]), dtype=float
                ),
                np.vstack([none, *(term.at[rows].T for term in indexed)]),
            )
        return self._dense[key]

    def replay(self, part: Part, working: np.ndarray, result: Scratch) -> Iterator[np.ndarray]:
        """What one of the part's arrays holds at each draw. The next draw overwrites it."""
        program = Program([part.forward])
        coefficients = program[self.coefficients.working]
        for draw in working:
            coefficients[:] = draw
            program()
            yield program[result]

    def by_site(self, working: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """The draw-by-site log-likelihood, a block of sites at a time."""
        surveyed = self.bound.surveyed_sites()
        for block in self.blocks:
            sites = block[0].sites
            total = np.zeros((len(working), sites.stop - sites.start))
            for part in block:
                for row, values in zip(total, self.replay(part, working, part.log_likelihood), strict=True):
                    row += values.sum(axis=0)
            yield sites, np.where(surveyed[sites], total, 0.0)

    def scores(self, predictor: Predictor, working: np.ndarray) -> np.ndarray:
        """The log-likelihood's derivative by the predictor at each row, averaged over draws.

        Collapsed rows count at the first of them.
        """
        return self.scores_of([predictor], working)[0]

    def scores_of(self, predictors: Sequence[Predictor], working: np.ndarray) -> list[np.ndarray]:
        """The `scores` of several predictors, in one pass."""
        scores = {predictor.key: np.zeros(len(self.bound.frame(predictor))) for predictor in predictors}
        for part in (part for block in self.blocks for part in block if scores.keys() & part.linear.keys()):
            program = Program([part.forward + part.backward])
            for draw in working:
                program[self.coefficients.working][:] = draw
                program()
                for key in scores.keys() & part.linear.keys():
                    step, rows = part.linear[key]
                    np.add.at(scores[key], rows, program[step.d_eta][step.row, : len(rows)])
        return [scores[predictor.key] / len(working) for predictor in predictors]

    def states(self, part: Part, working: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """For each draw, states drawn given the records: slot by site by species."""
        eta = part.linear[part.component.state_predictors[0].key][0].eta
        program, shape = Program([part.forward[:-1]]), (-1, *part.log_likelihood.shape)
        for draw in working:
            program[self.coefficients.working][:] = draw
            program()
            yield part.component.state.draw_given(
                program[eta].reshape(shape), program[part.table].reshape(shape), rng
            )

    def expected(
        self, part: Part, working: np.ndarray, values: np.ndarray, table: Scratch | None = None
    ) -> np.ndarray:
        """The mean of state-by-output `values` given each site's records: draw by output by slot by site."""
        weights = values.T.astype(float)
        means = np.empty((len(working), len(weights), part.table.shape[1]))
        for row, chances in zip(means, self.replay(part, working, table or part.table), strict=True):
            np.matmul(weights, chances, out=row)
        return means.reshape(len(working), len(weights), self.bound.n_slots, -1)

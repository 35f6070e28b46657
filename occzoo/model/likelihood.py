"""A bound model's likelihood as steps, in blocks of sites that fit the processor's cache."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from occzoo.model.coefficients import Coefficients
from occzoo.model.layout import Layout
from occzoo.model.linear import Linear, linear_backward, linear_forward
from occzoo.model.structure import Component
from occzoo.observations.visits import Visits
from occzoo.predictors.processes import Key, Predictor
from occzoo.predictors.terms import Columns
from occzoo.progress import progress
from occzoo.runtime.kernels import Kernel, Matrix, unpack
from occzoo.runtime.program import Program, Scratch, Step

if TYPE_CHECKING:
    from occzoo.model.binding import BoundModel

_CELLS_A_BLOCK = 2**14
_CELLS_WORTH_SHARING = 2**16  # between threads, which take some tens of microseconds to wake
_FEWEST_SITES, _MOST_UNITS = 8, 2048  # the upper bound also limits draw-by-unit results


@dataclass(frozen=True)
class Part:
    """One component at one block of sites."""

    component: Component
    sites: slice
    gathering: list[Step]  # leaves the state's predictors in `eta`, and the evidence in the table
    summing: Step  # leaves the log-likelihood, and P(state | records) in the table
    backward: list[Step]
    eta: Scratch
    table: Scratch
    log_likelihood: Scratch
    linear: dict[Key, tuple[Linear, np.ndarray]]  # each predictor's step, and its rows at its level

    @property
    def forward(self) -> list[Step]:
        return [*self.gathering, self.summing]

    @cached_property
    def used(self) -> np.ndarray:
        """The positions of the coefficients that it reads."""
        steps = (step for _, step in self.gathering if isinstance(step, Linear))
        at = (each.ravel() for step in steps for each in (step.column_at, step.weight_at, step.loading_at))
        return np.setdiff1d(np.concatenate(list(at)), [-1])


class Start(NamedTuple):
    table: Matrix
    fixed: Matrix


@Kernel
def start_table(address: int) -> float:
    d = unpack(Start, address)
    table, fixed = d.table.reshape(-1), d.fixed.reshape(-1)
    for i in range(table.size):
        table[i] = fixed[i]
    return 0.0


def table_order(visits: Visits, sites: slice, layout: Layout) -> tuple[np.ndarray, Visits]:
    """The recorded visits to some sites: their rows, and themselves with their units numbered as in a table."""
    rows = np.arange(*np.searchsorted(layout.survey.site_index, [sites.start, sites.stop]))
    rows = rows[~np.isnan(np.atleast_2d(visits.y)[:, rows]).all(axis=0)]
    n_slots, n_sites = layout.n_slots, sites.stop - sites.start
    site, slot = np.divmod(visits.unit[rows], n_slots)
    return rows, visits.take(rows, slot * n_sites + site - sites.start, n_sites * n_slots)


class Likelihood:
    def __init__(self, bound: "BoundModel", collapse: bool = True) -> None:
        """Without `collapse`, each visit, site and season keeps a row of its own, and so a residual of its own."""
        layout = self.layout = bound.layout
        self._evaluator = bound.evaluator
        self.coefficients = Coefficients(bound.parameters)
        self._dense: dict[tuple[int, bytes], tuple[np.ndarray, ...]] = {}
        components = bound.components
        visits = [[layout.visits(records) for records in component.records] for component in components]
        if not collapse:
            unknown = [False] * len(bound.predictors)
            components = [replace(each, state=each.state.assuming(unknown, unknown)) for each in components]
            apart = np.arange(len(layout.survey.y))
            visits = [[replace(each, design_row=apart, later_row=apart) for each in own] for own in visits]
        cells = max(
            len(component.state.states)
            * max(each.design_row.max(initial=0) + 1, each.n_units)
            / layout.n_sites
            for component, own in zip(components, visits, strict=True)
            for each in own
        )
        size = max(_CELLS_A_BLOCK / cells, *(component.state.sites_a_block for component in components))
        n_blocks = -(-layout.n_sites // int(max(min(size, _MOST_UNITS / layout.n_slots), _FEWEST_SITES)))
        self.is_worth_sharing = (
            cells * layout.n_sites * len(visits) > _CELLS_WORTH_SHARING and n_blocks * len(visits) > 3
        )
        edges = np.linspace(0, layout.n_sites, n_blocks + 1).astype(int)
        self.blocks = [
            [self._part(c, own, slice(start, stop)) for c, own in zip(components, visits, strict=True)]
            for start, stop in itertools.pairwise(edges)
        ]
        self._dense.clear()

    @property
    def parts(self) -> list[Part]:
        return [part for block in self.blocks for part in block]

    def sections(self) -> list[list[Step]]:
        """Steps that add up the log-likelihood, and its gradient by the working coefficients."""
        return [part.forward + part.backward for part in self.parts]

    def _part(self, component: Component, visits: Sequence[Visits], sites: slice) -> Part:
        n_slots, n_sites, state = self.layout.n_slots, sites.stop - sites.start, component.state
        units = (np.arange(n_slots)[:, None] + np.arange(sites.start, sites.stop) * n_slots).ravel()
        table, fixed = Scratch(len(state.states), len(units)), np.zeros((len(state.states), len(units)))
        eta, d_eta = (Scratch(len(component.state_predictors), len(units)) for _ in range(2))
        read = (units[: state.slots_read(at, n_slots) * n_sites] for at in range(eta.shape[0]))
        linear = self._linear(component.state_predictors, read, eta, d_eta)
        gathering: list[Step] = [(start_table, Start(table, fixed))]
        gathering += [(linear_forward, step) for step, _ in linear.values()]
        backward: list[Step] = [(linear_backward, step) for step, _ in linear.values()]
        for records, all_visits in zip(component.records, visits, strict=True):
            rows, own = table_order(all_visits, sites, self.layout)
            steps = records.steps(own, component.seen(records), table)
            feeding, predictors = {}, records.predictors
            if steps.first:
                feeding = self._linear(predictors[:1], [rows[steps.first[0]]], *steps.first[1:])
                predictors = predictors[1:]
            feeding |= self._linear(predictors, itertools.repeat(rows[steps.rows]), steps.eta, steps.d_eta)
            fixed += steps.fixed
            gathering += [*((linear_forward, step) for step, _ in feeding.values()), *steps.forward]
            backward += [*steps.backward, *((linear_backward, step) for step, _ in feeding.values())]
            linear |= feeding
        log_likelihood = Scratch(n_slots, n_sites)
        summing = state.step(eta, d_eta, table, log_likelihood)
        return Part(component, sites, gathering, summing, backward, eta, table, log_likelihood, linear)

    def _linear(
        self, predictors: Sequence[Predictor], their_rows: Iterable[np.ndarray], eta: Scratch, d_eta: Scratch
    ) -> dict[Key, tuple[Linear, np.ndarray]]:
        result, vectors = {}, (self.coefficients.working, self.coefficients.d_working, eta, d_eta)
        for row, (predictor, rows) in enumerate(zip(predictors, their_rows, strict=False)):
            parts = [
                self._matrices(terms, rows, own.start) for terms, own in self._evaluator.columns(predictor)
            ]
            offsets, *rest = zip(*parts, strict=True)
            joined = (each[0] if len(each) == 1 else np.concatenate(each) for each in rest)  # without a copy
            result[predictor.key] = Linear._make([*vectors, row, sum(offsets[1:], offsets[0]), *joined]), rows
        return result

    def _matrices(self, terms: list[Columns], rows: np.ndarray, start: int) -> tuple[np.ndarray, ...]:
        """Some columns at some rows, as `Linear` takes them. Predictors with one design share them."""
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
                np.array([at for term in indexed for at in term.loadings_or_none], dtype=int),
            )
        offset, columns, column_at, weights, weight_at, loading_at = self._dense[key]
        return (
            offset,
            columns,
            start + column_at,
            weights,
            start + weight_at,
            np.where(loading_at < 0, -1, start + loading_at),
        )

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
        surveyed = self.layout.surveyed_sites()
        for block in progress(self.blocks, "Scoring sites"):
            sites = block[0].sites
            total = np.zeros((len(working), sites.stop - sites.start))
            for part in block:
                total += (
                    Program([part.forward])
                    .over(self.coefficients.working, working, part.log_likelihood)[1]
                    .sum(axis=1)
                )
            yield sites, np.where(surveyed[sites], total, 0.0)

    def scores(self, predictor: Predictor, working: np.ndarray) -> np.ndarray:
        """The log-likelihood's derivative by the predictor at each row, averaged over draws.

        Collapsed rows count at the first of them.
        """
        return self.scores_of([predictor], working)[0]

    def scores_of(self, predictors: Sequence[Predictor], working: np.ndarray) -> list[np.ndarray]:
        """The `scores` of several predictors, in one pass."""
        scores = {predictor.key: np.zeros(len(self.layout.frame(predictor))) for predictor in predictors}
        for part in (part for part in self.parts if scores.keys() & part.linear.keys()):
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
        program, shape = Program([part.gathering]), (-1, *part.log_likelihood.shape)
        for draw in working:
            program[self.coefficients.working][:] = draw
            program()
            yield part.component.state.draw_given(
                program[part.eta].reshape(shape), program[part.table].reshape(shape), rng
            )

    def expected(
        self, part: Part, working: np.ndarray, values: np.ndarray, table: Scratch | None = None
    ) -> np.ndarray:
        """The mean of state-by-output `values` given each site's records: draw by output by slot by site."""
        weights = values.T.astype(float)
        means = np.empty((len(working), len(weights), part.table.shape[1]))
        for row, chances in zip(means, self.replay(part, working, table or part.table), strict=True):
            np.matmul(weights, chances, out=row)
        return means.reshape(len(working), len(weights), self.layout.n_slots, -1)

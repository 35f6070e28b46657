"""Presence through the seasons: a first state, then a transition a season, summed by the forward recursion."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from occzoo import tensors as pt
from occzoo.runtime.elementary import choose, exp, log
from occzoo.runtime.kernels import Cube, IndexMatrix, Indices, Kernel, Matrix, Vector, helper, unpack
from occzoo.runtime.program import Scratch, Step
from occzoo.runtime.subsets import collect_gradient, fill_subset_sums, normalise
from occzoo.states.base import Eta, State
from occzoo.states.presence import Presence
from occzoo.tensors import Tensor

# The kernel rescales at each season, and this floor keeps it finite however predictors and records disagree.
_FLOOR = 1e-300


@dataclass(frozen=True)
class Shift:
    """A predictor's part in the logit that a species is present next season."""

    predictor: int
    species: int
    when: dict[int, bool]  # what last season's state must hold
    sign: int = 1
    lead: int = 0  # 0 takes the covariates of the season left, and 1 of the season entered


class Markov(State):
    """The first season has the state `first`, whose predictors come first.

    Given last season's state, the species change independently: the logit that one is present is the sum of its
    `shifts` that apply in that state.
    """

    def __init__(self, first: Presence, shifts: Sequence[Shift]) -> None:
        self.first, self.shifts, self.values = first, tuple(shifts), first.values
        self.steady = False  # whether no transition changes with the season
        # Last state by species by shift: its sign where it applies, and 0 elsewhere.
        self._signs = np.zeros((*self.states.shape, len(shifts)))
        for at, shift in enumerate(shifts):
            applies = (self.states[:, list(shift.when)] == list(shift.when.values())).all(axis=1)
            self._signs[applies, shift.species, at] = shift.sign

    def logits(self, left: Eta, entered: Eta) -> Tensor:
        """That each species is present next season: last state by species, from the two seasons' predictors."""
        own = [(entered if shift.lead else left)[shift.predictor] for shift in self.shifts]
        return pt.tensordot(self._signs, pt.stack(own), 1)

    def log_moves(self, left: Eta, entered: Eta) -> Tensor:
        """log P(next state | last state): last by next."""
        logits, holds = self.logits(left, entered).swapaxes(0, 1), self.states.astype(float)
        present, absent = pt.log_sigmoid(logits), pt.log_sigmoid(-logits)
        return (pt.tensordot(holds, present, 1) + pt.tensordot(1 - holds, absent, 1)).swapaxes(0, 1)

    def log_likelihood(self, eta: Eta, evidence: Tensor) -> Tensor:
        import pytensor

        def advance(moves: Tensor, evidence: Tensor, so_far: Tensor) -> Tensor:
            return pt.logsumexp(so_far[:, None] + moves, axis=0) + evidence

        start = (
            self.first.log_probabilities([each[0] for each in eta[: len(self.first.masks)]]) + evidence[:, 0]
        )
        moves = self.log_moves([each[:-1] for each in eta], [each[1:] for each in eta])
        by_season = [moves.transpose(2, 0, 1, 3), evidence[:, 1:].swapaxes(0, 1)]
        return pt.logsumexp(pytensor.scan(advance, by_season, [start], return_updates=False)[-1], axis=0)

    def draw(self, eta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        path, sites = [self.first.draw(eta[: len(self.first.masks), 0], rng)], np.arange(eta.shape[2])
        for t in range(1, eta.shape[1]):
            last = path[-1] @ (1 << np.arange(self.first.n_species))
            chances = expit(self.logits(eta[:, t - 1], eta[:, t])[last, :, sites])
            path.append((rng.random(chances.shape) < chances).astype(int))
        return np.array(path)

    def opening(self) -> tuple[State, int]:
        return self.first, len(self.first.masks)

    def assuming(self, fixed_by_site: Sequence[bool], fixed_everywhere: Sequence[bool]) -> Self:
        other = copy(self)
        other.steady = all(fixed_by_site[shift.predictor] for shift in self.shifts)
        return other

    def slots_read(self, predictor: int, n_slots: int) -> int:
        return 1 if self.steady or all(shift.predictor != predictor for shift in self.shifts) else n_slots

    def kernel(self, eta: Scratch, d_eta: Scratch, table: Scratch, log_likelihood: Scratch) -> Step:
        (n_seasons, n), (n_states, n_species) = log_likelihood.shape, self.states.shape
        logits: dict[tuple[int, ...], int] = {}  # states that agree on the species that matter share a logit
        logit_of = np.empty((n_states, n_species), dtype=int)
        for state, species in np.ndindex(n_states, n_species):
            own = tuple(np.flatnonzero(self._signs[state, species]).tolist())
            logit_of[state, species] = logits.setdefault(own, len(logits))
        rows = [(self.shifts[at], logit) for own, logit in logits.items() for at in own]
        shifts = [(s.predictor, s.sign, 0 if self.steady else s.lead, logit) for s, logit in rows]
        n_steps = 1 if self.steady else n_seasons - 1
        shapes: list[tuple[int, ...]] = [(n_steps, len(logits), n)] * 3 + [(n_steps, n_states**2, n)] * 2
        shapes += [(n_states, n), table.shape, (2 * n_states, n), table.shape[1:], table.shape[1:]]
        known = [eta, d_eta, table, log_likelihood, self.first.masks, shifts, logit_of]
        return sum_over_paths, Chain._make([*known, *(Scratch(*shape) for shape in shapes)])

    @staticmethod
    def filtered(step: Step) -> Scratch:
        """Where the kernel leaves P(state | the records so far)."""
        return step[1].filtered


class Chain(NamedTuple):
    eta: Matrix
    d_eta: Matrix
    table: Matrix
    log_likelihood: Matrix
    masks: Indices
    shifts: IndexMatrix  # a row each: predictor, sign, lead, and the logit that it adds to
    logit_of: IndexMatrix  # last state by species
    present: Cube  # step by logit by site; one step serves all where the transitions never change
    absent: Cube
    d_logit: Cube
    moves: Cube  # step by (last state, next state) by site
    expected: Cube  # the same shape: expected counts of moves, each divided by its probability
    first: Matrix
    filtered: Matrix  # state by unit: P(state | the records so far)
    later: Matrix
    peak: Vector
    inverse: Vector


@helper
def _fill_moves(d: Chain) -> None:
    n_steps, n_logits, n = d.present.shape
    n_states, n_species = d.logit_of.shape
    for step in range(n_steps):
        present, absent, moves = d.present[step], d.absent[step], d.moves[step]
        for logit in range(n_logits):
            for i in range(n):
                present[logit, i] = 0.0
        for row in range(d.shifts.shape[0]):
            eta, logits = d.eta[d.shifts[row, 0], (step + d.shifts[row, 2]) * n :], present[d.shifts[row, 3]]
            sign = float(d.shifts[row, 1])
            for i in range(n):
                logits[i] += sign * eta[i]
        for logit in range(n_logits):
            for i in range(n):
                odds = exp(-abs(present[logit, i]))
                likelier = 1.0 / (1.0 + odds)
                absent[logit, i] = choose(present[logit, i] > 0.0, odds, 1.0) * likelier
                present[logit, i] = choose(present[logit, i] > 0.0, 1.0, odds) * likelier
        for last in range(n_states):
            for i in range(n):
                moves[last * n_states, i] = 1.0
            for species in range(n_species):
                yes, no = present[d.logit_of[last, species]], absent[d.logit_of[last, species]]
                for move in range(last * n_states, last * n_states + (1 << species)):
                    without, including = moves[move], moves[move + (1 << species)]
                    for i in range(n):
                        including[i] = without[i] * yes[i]
                        without[i] *= no[i]


@helper
def _forward(d: Chain) -> float:
    """Leaves in the table each season's P(records | state), over P(those records | the earlier ones)."""
    n_seasons, n = d.log_likelihood.shape
    n_states, total = d.first.shape[0], 0.0
    normalise(d.table, d.peak, d.inverse)
    for t in range(n_seasons):
        moves, scale = d.moves[max(min(t, d.moves.shape[0]) - 1, 0)], d.log_likelihood[t]
        for i in range(n):
            scale[i] = 0.0
        for state in range(n_states):
            now, evidence = d.filtered[state, t * n :], d.table[state, t * n :]
            for i in range(n):
                now[i] = choose(t == 0, d.first[state, i], 0.0) + _FLOOR
            for last in range(n_states if t else 0):
                before, move = d.filtered[last, (t - 1) * n :], moves[last * n_states + state]
                for i in range(n):
                    now[i] += before[i] * move[i]
            for i in range(n):
                now[i] *= evidence[i]
                scale[i] += now[i]
        peak, inverse = d.peak[t * n :], d.inverse[t * n :]
        for i in range(n):
            divisor = 1.0 / scale[i]
            scale[i] = peak[i] + log(scale[i] / inverse[i])
            inverse[i] = divisor
            total += scale[i]
        for state in range(n_states):
            now, evidence = d.filtered[state, t * n :], d.table[state, t * n :]
            for i in range(n):
                now[i] *= inverse[i]
                evidence[i] *= inverse[i]
    return total


@helper
def _backward(d: Chain) -> None:
    """Leaves P(state | all the records) in the table."""
    n_seasons, n = d.log_likelihood.shape
    n_states, n_steps, later = d.first.shape[0], d.moves.shape[0], d.later
    for step in range(n_steps):
        for move in range(n_states * n_states):
            for i in range(n):
                d.expected[step, move, i] = 0.0
    for state in range(n_states):
        for i in range(n):
            later[state, i] = 1.0
    for t in range(n_seasons - 1, -1, -1):
        for state in range(n_states):  # the second half of `later` takes the evidence from this season on
            row, now, onward = d.table[state, t * n :], d.filtered[state, t * n :], later[n_states + state]
            for i in range(n):
                onward[i] = row[i] * later[state, i]
                row[i] = now[i] * later[state, i]
                later[state, i] = 0.0
        for move in range(n_states * n_states if t else 0):
            last, step = move // n_states, min(t, n_steps) - 1
            before, onward, sums = (
                d.filtered[last, (t - 1) * n :],
                later[n_states + move % n_states],
                later[last],
            )
            chance, expected = d.moves[step, move], d.expected[step, move]
            for i in range(n):
                sums[i] += chance[i] * onward[i]
                expected[i] += before[i] * onward[i]


@helper
def _gradient_of_moves(d: Chain) -> None:
    n_steps, n_logits, n = d.present.shape
    n_states, n_species = d.logit_of.shape
    for step in range(n_steps):
        for logit in range(n_logits):
            for i in range(n):
                d.d_logit[step, logit, i] = 0.0
        for move in range(n_states * n_states):
            chance, expected = d.moves[step, move], d.expected[step, move]
            for species in range(n_species):
                logit, arrives = d.logit_of[move // n_states, species], (move >> species) & 1
                d_logit, sign = d.d_logit[step, logit], 2.0 * arrives - 1.0
                other = d.absent[step, logit] if arrives else d.present[step, logit]
                for i in range(n):
                    d_logit[i] += sign * chance[i] * expected[i] * other[i]
        for row in range(d.shifts.shape[0]):
            d_eta, sign = d.d_eta[d.shifts[row, 0], (step + d.shifts[row, 2]) * n :], float(d.shifts[row, 1])
            d_logit = d.d_logit[step, d.shifts[row, 3]]
            for i in range(n):
                d_eta[i] += sign * d_logit[i]


@Kernel
def sum_over_paths(address: int) -> float:
    d = unpack(Chain, address)
    n_states, n = d.first.shape
    fill_subset_sums(d.first, d.eta, d.masks, 0)
    normalise(d.first, d.peak, d.inverse)
    _fill_moves(d)
    total = _forward(d)
    _backward(d)
    for predictor in range(d.d_eta.shape[0]):
        for i in range(min((d.moves.shape[0] + 1) * n, d.d_eta.shape[1])):
            d.d_eta[predictor, i] = 0.0
    for state in range(n_states):
        for i in range(n):
            d.first[state, i] = d.table[state, i] - d.first[state, i]
    collect_gradient(d.first, d.d_eta, d.masks)
    _gradient_of_moves(d)
    return total

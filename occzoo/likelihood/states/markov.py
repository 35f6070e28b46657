"""Presence through the seasons: a first state, then a transition a season, summed by the forward recursion.

Given last season's state, the species change independently. The recursion is rescaled at each season, and a
floor of 1e-300 under every probability keeps it finite however the predictors and the records disagree.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit

from occzoo.likelihood.elementary import choose, exp, log
from occzoo.likelihood.kernels import Cube, IndexMatrix, Indices, Kernel, Matrix, Vector, helper, unpack
from occzoo.likelihood.processes import StateProcess
from occzoo.likelihood.program import Scratch, Step
from occzoo.likelihood.states.presence import Presence
from occzoo.likelihood.subsets import collect_gradient, fill_log_weights, normalise

_FLOOR = 1e-300


@dataclass(frozen=True)
class Shift:
    """A predictor's part in the logit that a species is present next season."""

    predictor: int
    species: int
    when: dict[int, bool]  # what last season's state must hold
    sign: int = 1
    lead: int = 0  # 0 takes the covariates of the season left, and 1 of the season entered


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
    fill_log_weights(d.first, d.eta, d.masks)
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


class Markov(StateProcess):
    """The first predictors are those of `first`. `steady` says that no transition changes with the season."""

    def __init__(self, first: Presence, shifts: Sequence[Shift], steady: bool) -> None:
        self.first, self.shifts, self.steady = first, tuple(shifts), steady
        self.states = first.states
        # State by shift: whether it applies.
        self._applies = np.array(
            [(self.states[:, list(s.when)] == list(s.when.values())).all(axis=1) for s in shifts]
        ).T

    def slots_read(self, predictor: int, n_slots: int) -> int:
        return 1 if self.steady or all(shift.predictor != predictor for shift in self.shifts) else n_slots

    def step(self, eta: Scratch, d_eta: Scratch, table: Scratch, log_likelihood: Scratch) -> Step:
        (n_seasons, n), (n_states, n_species) = log_likelihood.shape, self.states.shape
        logits: dict[tuple[int, ...], int] = {}  # states that agree on the species that matter share a logit
        logit_of = np.empty((n_states, n_species), dtype=int)
        for state, species in np.ndindex(n_states, n_species):
            own = tuple(
                at for at, s in enumerate(self.shifts) if s.species == species and self._applies[state, at]
            )
            logit_of[state, species] = logits.setdefault(own, len(logits))
        rows = [(self.shifts[at], logit) for own, logit in logits.items() for at in own]
        shifts = [(s.predictor, s.sign, 0 if self.steady else s.lead, logit) for s, logit in rows]
        n_steps = 1 if self.steady else n_seasons - 1
        shapes: list[tuple[int, ...]] = [(n_steps, len(logits), n)] * 3 + [(n_steps, n_states**2, n)] * 2
        shapes += [(n_states, n), table.shape, (2 * n_states, n), table.shape[1:], table.shape[1:]]
        known = [eta, d_eta, table, log_likelihood, self.first.masks, shifts, logit_of]
        return sum_over_paths, Chain._make([*known, *(Scratch(*shape) for shape in shapes)])

    def logits(self, left: np.ndarray, entered: np.ndarray) -> np.ndarray:
        """That each species is present next season: last state by species, from the two seasons' predictors."""
        logits = np.zeros((*self.states.shape, *left.shape[1:]))
        for shift, applies in zip(self.shifts, self._applies.T, strict=True):
            logits[applies, shift.species] += shift.sign * (entered if shift.lead else left)[shift.predictor]
        return logits

    def moves(self, left: np.ndarray, entered: np.ndarray) -> np.ndarray:
        """The transition probabilities: last state by next state."""
        logits, holds = self.logits(left, entered).swapaxes(0, 1), self.states.astype(float)
        both = np.tensordot(holds, log_expit(logits), 1) + np.tensordot(1 - holds, log_expit(-logits), 1)
        return np.exp(both).swapaxes(0, 1)

    def simulate(self, eta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        path, sites = [self.first.simulate(eta[: len(self.first.masks), 0], rng)], np.arange(eta.shape[2])
        for t in range(1, eta.shape[1]):
            last = path[-1] @ (1 << np.arange(self.first.n_species))
            chances = expit(self.logits(eta[:, t - 1], eta[:, t])[last, :, sites])
            path.append((rng.random(chances.shape) < chances).astype(int))
        return np.array(path)

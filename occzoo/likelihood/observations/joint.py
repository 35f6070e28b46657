"""Joint detection: species are recorded together on a visit more, or less, often than by chance.

A visit adds log(weight of what it recorded) - log(sum of the weights of all subsets of the state).
The first part is linear in the predictors, unless a species went unrecorded: then it too is a sum over
subsets, those that agree with the record. So a row is one sum over subsets, with a signed count.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from occzoo.likelihood.elementary import IMPOSSIBLE, choose, partial_logit, softplus
from occzoo.likelihood.kernels import Cube, Indices, Kernel, Matrix, Vector, unpack
from occzoo.likelihood.observations.choices import partial_shares, with_effort
from occzoo.likelihood.observations.detection import SpeciesRecords, unseen_unless_present
from occzoo.likelihood.processes import ObservationSteps, Visits, draw_categories
from occzoo.likelihood.program import Scratch
from occzoo.likelihood.subsets import collect_gradient, fill_log_weights, set_log_weights


class Joint(NamedTuple):
    eta: Matrix
    d_eta: Matrix
    table: Matrix
    fixed: Matrix
    masks: Indices
    unit: Indices
    count: Vector
    recorded: Indices  # the species whose value the row's subsets must agree on
    seen: Indices  # and those values
    together: Matrix  # set by row: complete visits that recorded the whole set
    shares: Matrix
    effort_slopes: Matrix
    sums: Matrix  # state by row
    splits: Cube  # species by state by row: the part of a sum that came from leaving the species out
    linear: Vector


@Kernel
def joint_forward(address: int) -> float:
    d = unpack(Joint, address)
    eta, sums, splits, table, linear = d.eta, d.sums, d.splits, d.table, d.linear
    n_states, n = sums.shape
    for species in range(d.shares.shape[0]):
        for i in range(d.shares.shape[1]):
            eta[species, i], d.effort_slopes[species, i] = partial_logit(
                eta[species, i], d.shares[species, i]
            )
    fill_log_weights(sums, eta, d.masks)
    for state in range(n_states):
        for i in range(n):
            sums[state, i] = choose((state & d.recorded[i]) == d.seen[i], sums[state, i], IMPOSSIBLE)
    for species in range(splits.shape[0]):
        bit = 1 << species
        for state in range(n_states):
            if state & bit:
                whole, rest, split = sums[state], sums[state - bit], splits[species, state]
                for i in range(n):
                    gain, smaller_part = softplus(-abs(rest[i] - whole[i]))
                    split[i] = choose(rest[i] > whole[i], 1.0 - smaller_part, smaller_part)
                    whole[i] = choose(rest[i] > whole[i], rest[i], whole[i]) + gain
    for i in range(n):
        linear[i] = 0.0
    for term in range(eta.shape[0]):
        for i in range(n):
            linear[i] += d.together[term, i] * eta[term, i]
    for state in range(n_states):
        for i in range(table.shape[1]):
            table[state, i] = d.fixed[state, i]
        for i in range(n):
            table[state, np.uint64(d.unit[i])] += linear[i] + d.count[i] * sums[state, i]
    return 0.0


@Kernel
def joint_backward(address: int) -> float:
    d = unpack(Joint, address)
    d_eta, sums, splits = d.d_eta, d.sums, d.splits
    n_states, n = sums.shape
    for state in range(n_states):
        for i in range(n):
            sums[state, i] = d.count[i] * d.table[state, np.uint64(d.unit[i])]
    for species in range(splits.shape[0] - 1, -1, -1):
        bit = 1 << species
        for state in range(n_states):
            if state & bit:
                whole, rest, split = sums[state], sums[state - bit], splits[species, state]
                for i in range(n):
                    rest[i] += whole[i] * split[i]
                    whole[i] -= whole[i] * split[i]
    collect_gradient(sums, d_eta, d.masks)
    for term in range(d_eta.shape[0]):
        for i in range(n):
            d_eta[term, i] += d.together[term, i]
    for species in range(d.shares.shape[0]):
        for i in range(d.shares.shape[1]):
            d_eta[species, i] *= d.effort_slopes[species, i]
    return 0.0


class JointDetection(SpeciesRecords):
    """A record's log weight is the sum of one predictor for each set in `masks` that it holds."""

    couples_species = True

    def __init__(self, n_species: int, masks: Sequence[int]) -> None:
        self.n_species, self.masks = n_species, tuple(masks)
        self._bits = 1 << np.arange(n_species)

    def steps(self, visits: Visits, states: np.ndarray, table: Scratch) -> ObservationSteps:
        recorded, seen = ~np.isnan(visits.y) @ self._bits, (visits.y == 1) @ self._bits
        complete = recorded == len(states) - 1
        gappy = np.flatnonzero(~complete)
        kinds = np.column_stack([visits.design_row, recorded, seen])[gappy]
        _, first, repeats = np.unique(kinds, axis=0, return_index=True, return_counts=True)
        gappy, whole = gappy[first], np.zeros(len(visits.distinct), dtype=int)
        rows = np.concatenate([visits.distinct, gappy])
        together = np.array([visits.by_row(complete & (seen & mask == mask)) for mask in self.masks])
        eta, d_eta = (Scratch(len(self.masks), len(rows)) for _ in range(2))
        arguments = Joint(
            eta=eta,
            d_eta=d_eta,
            table=table,
            fixed=unseen_unless_present(visits, states),
            masks=self.masks,
            unit=visits.unit[rows],
            count=np.concatenate([-visits.by_row(np.ones(len(seen))), repeats]),
            recorded=np.concatenate([whole, recorded[gappy]]),
            seen=np.concatenate([whole, seen[gappy]]),
            together=np.pad(together, [(0, 0), (0, len(gappy))]),
            shares=partial_shares(visits.share[rows]),
            effort_slopes=Scratch(self.n_species, len(rows)),
            sums=Scratch(len(states), len(rows)),
            splits=Scratch(self.n_species, len(states), len(rows)),
            linear=Scratch(len(rows)),
        )
        return ObservationSteps(rows, eta, d_eta, (joint_forward, arguments), (joint_backward, arguments))

    def _log_weights(self, eta: np.ndarray, state: np.ndarray) -> np.ndarray:
        """Each record's log weight, with those that hold an absent species ruled out."""
        records = np.arange(2**self.n_species).reshape(-1, *[1] * (eta.ndim - 1))
        possible = records & ~(state @ self._bits) == 0
        return np.where(possible, set_log_weights(eta, self.masks, self.n_species), -np.inf)

    def simulate(
        self, eta: np.ndarray, z: np.ndarray, visits: Visits, rng: np.random.Generator
    ) -> np.ndarray:
        eta = np.vstack([with_effort(eta[: self.n_species], visits.share.T), eta[self.n_species :]])
        return draw_categories(self._log_weights(eta, z), rng)[:, None] & self._bits > 0

    def predictors_of(self, species: int) -> list[int]:
        return list(range(len(self.masks)))

    def detection(self, eta: np.ndarray, states: np.ndarray, species: int) -> np.ndarray:
        sums = set_log_weights(eta, self.masks, self.n_species)
        for bit in self._bits:
            halves = sums.reshape(-1, 2, bit, *eta.shape[1:])
            halves[:, 1] = np.logaddexp(halves[:, 0], halves[:, 1])
        masks = states @ self._bits
        return -np.expm1(sums[masks - self._bits[species]] - sums[masks])

    def observed_states(self, eta: np.ndarray, state: np.ndarray) -> np.ndarray:
        return softmax(self._log_weights(eta, state), axis=0)

"""Up to 16 interacting species that are detected independently, without a table of states by sites.

The table has two rows a species: the log evidence if it is absent, and if it is present. Where the interactions
are the same at every site, their weights W are worked out once. The sum over all states is then a matrix
product, with the species split in two halves, and the sum given the records runs over the unseen species only.
"""

import math
from collections.abc import Sequence
from copy import copy
from typing import NamedTuple, Self

import numba
import numpy as np
from scipy.special import log_expit

from occzoo import tensors as pt
from occzoo.runtime.elementary import IMPOSSIBLE, exp, softplus
from occzoo.runtime.kernels import Indices, Kernel, Matrix, Vector, helper, unpack
from occzoo.runtime.program import Program, Scratch, Step
from occzoo.runtime.subsets import all_states, fill_subset_sums, sum_subsets
from occzoo.states.base import Eta, draw_categories
from occzoo.states.presence import Presence, log_weights
from occzoo.tensors import Tensor

_SMALLEST_SUM = 1e-200  # below it the quick sums lose accuracy, and each site is summed in logs instead
_CERTAIN = 700.0  # a logit that fixes a species
_CELLS_AT_ONCE = 2**22


class ManySpecies(Presence):
    """The first predictors are the species' own. The model is that of `Presence`."""

    sites_a_block = 512  # W is worked out once a block

    def __init__(self, n_species: int, masks: Sequence[int]) -> None:
        self.n_species, self.masks = n_species, tuple(masks)
        self.steady = False  # whether the interactions are the same at every site
        # A row says nothing, -1, of the other species.
        self.values = np.kron(np.eye(n_species, dtype=int), [[1], [2]]) - 1

    def log_likelihood(self, eta: Eta, evidence: Tensor) -> Tensor:
        present = all_states(self.n_species)
        rows = np.stack([1.0 - present, present], axis=-1).reshape(len(present), -1)
        return super().log_likelihood(eta, pt.tensordot(rows, evidence, 1))

    def assuming(self, fixed_by_site: Sequence[bool], fixed_everywhere: Sequence[bool]) -> Self:
        other = copy(self)
        other.steady = all(fixed_everywhere[self.n_species :])
        return other

    def kernel(self, eta: Scratch, d_eta: Scratch, table: Scratch, log_likelihood: Scratch) -> Step:
        n, s = table.shape[1], self.n_species
        low, high = 2 ** ((s + 1) // 2), 2 ** (s // 2)
        shapes = (
            [(high, low)] * 2
            + [(n, low), (n, high)] * 2
            + [(n,), (n, s + 2), (n, s + 1), (2**s,), (2**s,), (s,)]
        )
        known = [eta, d_eta, table, log_likelihood, self.masks, self.steady]
        return sum_over_lattice, Lattice._make([*known, *(Scratch(*shape) for shape in shapes)])

    def given(self, eta: np.ndarray, known: dict[int, bool]) -> tuple[np.ndarray, np.ndarray]:
        return Presence(self.n_species, self.masks).given(eta, known)

    def marginals(self, eta: np.ndarray, known: dict[int, bool]) -> tuple[np.ndarray, np.ndarray]:
        fixed = eta.copy()
        for species, present in known.items():
            fixed[species] = _CERTAIN if present else -_CERTAIN
        log_sum, marginals = self._sums(fixed)
        if not known:
            return 0 * log_sum, marginals
        own = sum((eta[species] - _CERTAIN for species, present in known.items() if present), 0 * log_sum)
        return log_sum + own - self._sums(eta)[0], marginals

    def _sums(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """log Z and each species' occupancy, for predictor-by-draw-by-row `eta`.

        For a site known to be empty, the log-likelihood is -log Z and its gradient is minus the occupancy.
        """
        n_predictors, n_draws, n = eta.shape
        arrays = (
            Scratch(n_predictors, n),
            Scratch(n_predictors, n),
            Scratch(2 * self.n_species, n),
            Scratch(1, n),
        )
        program = Program([[self.step(*arrays)]])
        own, gradient, table, log_likelihood = (program[each] for each in arrays)
        log_sum, marginals = np.empty((n_draws, n)), np.empty((self.n_species, n_draws, n))
        for draw in range(n_draws):
            own[:], table[0::2], table[1::2] = eta[:, draw], 0.0, IMPOSSIBLE
            program()
            log_sum[draw], marginals[:, draw] = -log_likelihood[0], -gradient[: self.n_species]
        return log_sum, marginals

    def draw_given(self, eta: np.ndarray, evidence: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        shifted = eta.copy()
        shifted[: self.n_species] += np.clip(evidence[1::2] - evidence[0::2], -_CERTAIN, _CERTAIN)
        return self.draw(shifted, rng)

    def draw(self, eta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        flat, s = eta.reshape(len(eta), -1), self.n_species
        drawn = self._draw_by_halves(flat, rng) if self.steady else None
        if drawn is None:
            chunks = np.array_split(flat, 1 + (flat.shape[1] << s) // _CELLS_AT_ONCE, axis=1)
            drawn = np.concatenate(
                [draw_categories(log_weights(each, self.masks, s), rng) for each in chunks]
            )
        return ((drawn[:, None] >> np.arange(s)) & 1).reshape(*eta.shape[1:], s)

    def _draw_by_halves(self, eta: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
        s, n_low = self.n_species, (self.n_species + 1) // 2
        weights = log_weights(eta[s:, 0], self.masks[s:], s).reshape(-1, 2**n_low)
        low, high = (
            all_states(len(f)) @ log_expit(f) + (1 - all_states(len(f))) @ log_expit(-f)
            for f in (eta[:n_low], eta[n_low:s])
        )
        sums = np.exp(weights - weights.max()) @ np.exp(low)
        if not sums.min() > _SMALLEST_SUM:
            return None
        upper = draw_categories(high + np.log(sums), rng)
        return np.asarray((upper << n_low) + draw_categories(low + weights[upper].T, rng))


class Lattice(NamedTuple):
    eta: Matrix
    d_eta: Matrix
    table: Matrix
    log_likelihood: Matrix
    masks: Indices
    steady: int
    weights: Matrix  # W: high half by low half
    gradient: Matrix  # by W
    low: Matrix  # distinct row by state of the low half: the probability, were the species independent
    high: Matrix
    low_sums: Matrix
    high_sums: Matrix
    row_of: Indices  # each unit's distinct row
    prior: Matrix  # by distinct row: each species' occupancy, then log Z and the count of units
    posterior: Matrix  # by unit: each species' presence, then log Z
    values: Vector  # by state
    states: Indices
    free: Indices


# numba's BLAS wrapper needs its runtime, yet allocates nothing.
@numba.njit(_nrt=True, no_cpython_wrapper=True)
def _multiply(left: Matrix, right: Matrix, out: Matrix) -> None:
    np.dot(left, right, out)


@helper
def _log_weights(values: Vector, d: Lattice, unit: int, first_term: int) -> None:
    fill_subset_sums(values.reshape(values.size, 1), d.eta[first_term:], d.masks[first_term:], unit)


@helper
def _exponentiate(values: Vector) -> float:
    """exp(values - their largest), which is returned."""
    peak = values[0]
    for i in range(values.size):
        peak = max(peak, values[i])
    for i in range(values.size):
        values[i] = exp(values[i] - peak)
    return peak


@helper
def _double(values: Vector, size: int, logit: float) -> float:
    """Split each of the first values into a species' absence and presence. Returns log(1 + exp(logit))."""
    gain, lesser = softplus(-abs(logit))
    yes, no = (1.0 - lesser, lesser) if logit > 0.0 else (lesser, 1.0 - lesser)
    upper = values[size:]
    for i in range(size):
        upper[i] = values[i] * yes
        values[i] *= no
    return max(logit, 0.0) + gain


@helper
def _halve(values: Vector, size: int) -> float:
    """The reverse: add the upper half to the lower, and return the upper half's sum."""
    total, upper = 0.0, values[size:]
    for i in range(size):
        total += upper[i]
        values[i] += upper[i]
    return total


@helper
def _sum_all_states(d: Lattice) -> bool:
    n_species, n_low, n = d.table.shape[0] // 2, (d.table.shape[0] // 2 + 1) // 2, 0
    for unit in range(d.row_of.size):
        repeats = unit > 0
        for s in range(n_species):
            repeats = repeats and d.eta[s, unit] == d.eta[s, unit - 1]
        if not repeats:
            d.low[n, 0] = d.high[n, 0] = 1.0
            d.prior[n, n_species] = d.prior[n, n_species + 1] = 0.0
            for s in range(n_species):
                half, bit = (d.low[n], s) if s < n_low else (d.high[n], s - n_low)
                d.prior[n, n_species] += _double(half, 1 << bit, d.eta[s, unit])
            n += 1
        d.row_of[unit] = n - 1
        d.prior[n - 1, n_species + 1] += 1.0
    _multiply(d.high[:n], d.weights, d.low_sums[:n])
    _multiply(d.low[:n], d.weights.T, d.high_sums[:n])
    for row in range(n):
        low, high, total = d.low_sums[row], d.high_sums[row], 0.0
        for i in range(low.size):
            low[i] *= d.low[row, i]
            total += low[i]
        if not total > _SMALLEST_SUM:
            return False
        for i in range(high.size):
            high[i] *= d.high[row, i]
            d.high[row, i] *= -d.prior[row, n_species + 1] / total
        for s in range(n_species - 1, -1, -1):
            d.prior[row, s] = (_halve(low, 1 << s) if s < n_low else _halve(high, 1 << (s - n_low))) / total
        d.prior[row, n_species] += math.log(total)
    _multiply(d.high[:n].T, d.low[:n], d.gradient)
    return True


@helper
def _sum_possible_states(d: Lattice, weights: Vector, gradient: Vector, unit: int) -> bool:
    n_species, values, states = d.table.shape[0] // 2, d.values, d.states
    values[0], states[0], n_free, log_total = 1.0, 0, 0, 0.0
    for s in range(n_species):
        absent, present = d.table[2 * s, unit], d.table[2 * s + 1, unit] + d.eta[s, unit]
        if min(absent, present) < IMPOSSIBLE / 2:
            d.posterior[unit, s] = present > absent
            states[0] += (present > absent) << s
            log_total += max(absent, present)
        else:
            log_total += absent + _double(values, 1 << n_free, present - absent)
            d.free[n_free] = s
            n_free += 1
    for at in range(n_free):
        upper, bit = states[1 << at :], 1 << d.free[at]
        for i in range(1 << at):
            upper[i] = states[i] + bit
    total = 0.0
    for i in range(1 << n_free):
        total += values[i] * weights[np.uint64(states[i])]
    if not total > _SMALLEST_SUM:
        return False
    inverse = 1.0 / total
    for i in range(1 << n_free):
        state = np.uint64(states[i])
        gradient[state] += values[i] * inverse
        values[i] *= weights[state] * inverse
    for at in range(n_free - 1, -1, -1):
        d.posterior[unit, d.free[at]] = _halve(values, 1 << at)
    d.posterior[unit, n_species] = log_total + math.log(total)
    return True


@helper
def _sum_in_logs(d: Lattice, prior: Vector, posterior: Vector, unit: int) -> float:
    """One site by itself, with any interactions."""
    n_species, evidence = d.table.shape[0] // 2, d.values
    evidence[0] = 0.0
    for s in range(n_species):
        upper = evidence[1 << s :]
        for i in range(1 << s):
            upper[i] = evidence[i] + d.table[2 * s + 1, unit]
            evidence[i] += d.table[2 * s, unit]
    _log_weights(prior, d, unit, 0)
    for i in range(prior.size):
        posterior[i] = prior[i] + evidence[i]
    value = _exponentiate(posterior) - _exponentiate(prior)
    sum_subsets(prior, 1, True)
    sum_subsets(posterior, 1, True)
    for term in range(d.masks.size):
        d.d_eta[term, unit] = posterior[d.masks[term]] / posterior[0] - prior[d.masks[term]] / prior[0]
    for s in range(n_species):
        d.posterior[unit, s] = posterior[1 << s] / posterior[0]
    return value + math.log(posterior[0] / prior[0])


@Kernel
def sum_over_lattice(address: int) -> float:
    d = unpack(Lattice, address)
    n_species, n, n_sites = d.table.shape[0] // 2, d.table.shape[1], d.log_likelihood.shape[1]
    weights, gradient = d.weights.reshape(-1), d.gradient.reshape(-1)
    quick = d.steady == 1
    if quick:
        _log_weights(weights, d, 0, n_species)
        _exponentiate(weights)
        quick = _sum_all_states(d)
        for unit in range(n):
            quick = quick and _sum_possible_states(d, weights, gradient, unit)
    if quick:
        for i in range(weights.size):
            gradient[i] *= weights[i]
        sum_subsets(gradient, 1, True)
        for term in range(n_species, d.masks.size):  # every site has the same predictor, so one takes it all
            for unit in range(n):
                d.d_eta[term, unit] = 0.0
            d.d_eta[term, 0] = gradient[d.masks[term]]
    total = 0.0
    for unit in range(n):
        if quick:
            value = d.posterior[unit, n_species] - d.prior[d.row_of[unit], n_species]
            for s in range(n_species):
                d.d_eta[s, unit] = d.posterior[unit, s] - d.prior[d.row_of[unit], s]
        else:
            value = _sum_in_logs(d, weights, gradient, unit)
        for s in range(n_species):
            d.table[2 * s, unit], d.table[2 * s + 1, unit] = (
                max(1.0 - d.posterior[unit, s], 0.0),
                d.posterior[unit, s],
            )
        d.log_likelihood[unit // n_sites, unit % n_sites] = value
        total += value
    return total

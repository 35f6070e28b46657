"""The kernel of `ManySpecies`.

A site needs two sums over the states: the prior's, and that given its records. Each is a sum of the interactions'
weights W times a factor for each species, and each distinct one is a *column*. With the species split in two halves,
W is a matrix, and the sums of many columns are three matrix products. Columns are taken in groups, by which of the
commonest species they are sure of, since each of those halves the work.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from occzoo.runtime.elementary import IMPOSSIBLE, choose, exp, log
from occzoo.runtime.kernels import IndexMatrix, Indices, Kernel, Matrix, Vector, helper, unpack
from occzoo.runtime.products import WIDTHS, multiply, transpose
from occzoo.runtime.program import Scratch, Step
from occzoo.runtime.subsets import fill_subset_sums, sum_subsets

SMALLEST_SUM = 1e-200  # below it the quick sums lose accuracy, and each site is summed in logs instead
_COLUMNS_AT_ONCE = 2 * WIDTHS
_FEWEST_LOW = WIDTHS.bit_length() - 1  # species in the low half
_COMMONEST, _FEWEST_TO_GROUP = 3, 9  # species


class Lattice(NamedTuple):
    eta: Matrix
    d_eta: Matrix
    table: Matrix
    log_likelihood: Matrix
    masks: Indices
    steady: int
    weights: Vector  # W, by state
    gradient: Vector  # by W
    group: Matrix  # room for a group's W, high half by low half, for its transpose, and for its gradient
    halves: Matrix  # room for each half's factors at some columns, and for their sums over the other half
    states: IndexMatrix  # of the group's low half, and of its high half
    free: Indices  # the species that the group is not sure of, the low half first
    sure: Indices  # by unit: the mask of the commonest species that it must hold
    column_of: IndexMatrix  # for the prior, and then given the records: each unit's column
    columns: Matrix  # species by column: the logit, which gives way to the chance; lastly the log of the sum
    counts: Vector  # of each column in the log-likelihood, negative for the prior's
    factors: Matrix  # of one species at some columns: if absent, and if present


def lattice_step(arrays: Sequence[Scratch], masks: Sequence[int], steady: bool) -> Step:
    """`arrays` are those of `State.kernel`."""
    s, n = arrays[2].shape[0] // 2, arrays[2].shape[1]
    half, n_columns = 2 ** max((s + 1) // 2, _FEWEST_LOW), 2 * n + WIDTHS
    shapes = [(2**s,), (2**s,), (3, 2**s), (4, half * _COLUMNS_AT_ONCE), (2, half), (s,), (n,), (2, n)]
    shapes += [(s + 1, n_columns), (n_columns,), (2, _COLUMNS_AT_ONCE)]
    return sum_over_lattice, Lattice._make([*arrays, masks, steady, *(Scratch(*shape) for shape in shapes)])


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
def _mark_commonest(d: Lattice) -> int:
    """Fill in `sure`, and return the mask of the species that it is about."""
    n_species, n, chosen, counts = d.free.size, d.sure.size, 0, d.free
    for s in range(n_species):
        count = 0
        for unit in range(n):
            count += d.table[2 * s, unit] < IMPOSSIBLE / 2
        counts[s] = count
    for unit in range(n):
        d.sure[unit] = 0
    for _ in range(_COMMONEST * (n_species >= _FEWEST_TO_GROUP)):
        s = counts.argmax()
        chosen, counts[s] = chosen | 1 << s, -1
        for unit in range(n):
            d.sure[unit] |= (d.table[2 * s, unit] < d.table[2 * s + 1, unit] + IMPOSSIBLE / 2) << s
    return chosen


@helper
def _add_columns(d: Lattice, n: int, side: int, sure: int) -> int:
    """After the first n: those of the prior, or on side 1, of the units that are `sure` of just these species."""
    first = n
    for unit in range(d.sure.size):
        if side and d.sure[unit] != sure:
            continue
        is_new, d.counts[n] = n == first, 0.0
        for s in range(d.free.size):
            d.columns[s, n] = d.eta[s, unit] + side * (d.table[2 * s + 1, unit] - d.table[2 * s, unit])
            is_new = is_new or d.columns[s, n] != d.columns[s, n - 1]
        n += is_new
        d.column_of[side, unit] = n - 1
        d.counts[n - 1] += 2 * side - 1
    return n


@helper
def _spread(d: Lattice, states: Matrix, species: Indices, first: int) -> None:
    """For each state of a half, the product of its species' factors. The larger factor of a species is 1."""
    width, absent, present = states.shape[1], d.factors[0], d.factors[1]
    for i in range(width):
        states[0, i] = 1.0
    for bit in range(species.size):
        logits = d.columns[species[bit], first:]
        for i in range(width):
            lesser, is_likely = exp(-abs(logits[i])), logits[i] > 0.0
            absent[i], present[i] = choose(is_likely, lesser, 1.0), choose(is_likely, 1.0, lesser)
        for state in range(1 << bit):
            lower, upper = states[state], states[(1 << bit) + state]
            for i in range(width):
                upper[i] = lower[i] * present[i]
                lower[i] *= absent[i]


@helper
def _collect(d: Lattice, sums: Matrix, states: Matrix, species: Indices, first: int) -> None:
    """The reverse: the species' chances, with the whole sum left in the first row."""
    width, flat, factors, total = sums.shape[1], sums.reshape(-1), states.reshape(-1), sums[0]
    for i in range(flat.size):
        flat[i] *= factors[i]
    for bit in range(species.size - 1, -1, -1):
        chances = d.columns[species[bit], first:]
        for i in range(width):
            chances[i] = 0.0
        for state in range(1 << bit):
            lower, upper = sums[state], sums[(1 << bit) + state]
            for i in range(width):
                chances[i] += upper[i]
                lower[i] += upper[i]
    for s in species:
        chances = d.columns[s, first:]
        for i in range(width):
            chances[i] /= total[i]


@helper
def _sum_columns(d: Lattice, in_low: Indices, in_high: Indices, first: int, width: int) -> bool:
    """False if a sum is too small."""
    n_low, n_high = 1 << in_low.size, 1 << in_high.size
    size, lows, highs = n_low * n_high, n_low * width, n_high * width
    low, low_sums = d.halves[0, :lows].reshape(n_low, width), d.halves[1, :lows].reshape(n_low, width)
    high, high_sums = d.halves[2, :highs].reshape(n_high, width), d.halves[3, :highs].reshape(n_high, width)
    _spread(d, low, in_low, first)
    _spread(d, high, in_high, first)
    multiply(d.group[0, :size].reshape(n_high, n_low), low, high_sums, False)
    multiply(d.group[1, :size].reshape(n_low, n_high), high, low_sums, False)
    _collect(d, low_sums, low, in_low, first)
    _collect(d, high_sums, high, in_high, first)
    total, scale, logs, counts = low_sums[0], d.factors[0], d.columns[-1, first:], d.counts[first:]
    n_small = 0
    for i in range(width):
        logs[i], scale[i] = log(total[i]), counts[i] / total[i]
        n_small += not total[i] > SMALLEST_SUM
    for state in range(n_high):
        for i in range(width):
            high[state, i] *= scale[i]
    turned = low_sums.reshape(width, n_low)
    transpose(low, turned)
    multiply(high, turned, d.group[2, :size].reshape(n_high, n_low), True)
    return n_small == 0


@helper
def _list_states(states: Indices, species: Indices, sure: int) -> None:
    states[0] = sure
    for bit in range(species.size):
        for state in range(1 << bit):
            states[(1 << bit) + state] = states[state] | 1 << species[bit]


@helper
def _sum_group(d: Lattice, sure: int, first: int, end: int) -> bool:
    n_free = 0
    for s in range(d.free.size):
        if sure >> s & 1:
            for column in range(first, end):
                d.columns[s, column] = 1.0
        else:
            d.free[n_free] = s
            n_free += 1
    n_low = max((n_free + 1) // 2, _FEWEST_LOW)
    in_low, in_high = d.free[:n_low], d.free[n_low:n_free]
    lows, highs = d.states[0, : 1 << in_low.size], d.states[1, : 1 << in_high.size]
    _list_states(lows, in_low, 0)
    _list_states(highs, in_high, sure)
    size, shape = 1 << n_free, (highs.size, lows.size)
    weights, gradient = d.group[0, :size].reshape(shape), d.group[2, :size].reshape(shape)
    for i in range(highs.size):
        for j in range(lows.size):
            weights[i, j], gradient[i, j] = d.weights[np.uint64(highs[i] + lows[j])], 0.0
    transpose(weights, d.group[1, :size].reshape(lows.size, highs.size))
    padded = end + (first - end) % WIDTHS
    for column in range(end, padded):
        d.counts[column] = 0.0
        for s in range(d.free.size):
            d.columns[s, column] = 0.0
    for column in range(first, padded, _COLUMNS_AT_ONCE):
        if not _sum_columns(d, in_low, in_high, column, min(_COLUMNS_AT_ONCE, padded - column)):
            return False
    for i in range(highs.size):
        for j in range(lows.size):
            d.gradient[np.uint64(highs[i] + lows[j])] += gradient[i, j]
    return True


@helper
def _sum_quickly(d: Lattice, values: Vector) -> bool:
    """Where the interactions are the same at every site. If it fails, it leaves the table as it was."""
    n_species, n, weights, gradient = d.free.size, values.size, d.weights, d.gradient
    _log_weights(weights, d, 0, n_species)
    _exponentiate(weights)
    for i in range(gradient.size):
        gradient[i] = 0.0
    commonest, first, end = _mark_commonest(d), 0, _add_columns(d, 0, 0, 0)
    for sure in range(commonest + 1):
        if sure & commonest == sure:
            end = _add_columns(d, end, 1, sure)
            if end > first and not _sum_group(d, sure, first, end):
                return False
            first = end
    for i in range(weights.size):
        gradient[i] *= weights[i]
    sum_subsets(gradient, 1, True)
    for term in range(n_species, d.masks.size):  # every site has the same predictor, so one takes it all
        for unit in range(n):
            d.d_eta[term, unit] = 0.0
        d.d_eta[term, 0] = gradient[d.masks[term]]
    prior, given = d.column_of[0], d.column_of[1]
    for unit in range(n):
        values[unit] = d.columns[n_species, given[unit]] - d.columns[n_species, prior[unit]]
    for s in range(n_species):
        eta, chances, absent, present = d.eta[s], d.columns[s], d.table[2 * s], d.table[2 * s + 1]
        for unit in range(n):
            values[unit] += max(absent[unit], present[unit] + eta[unit]) - max(0.0, eta[unit])
        for unit in range(n):
            present[unit] = chances[np.uint64(given[unit])]
            d.d_eta[s, unit] = present[unit] - chances[np.uint64(prior[unit])]
    return True


@helper
def _sum_in_logs(d: Lattice, prior: Vector, posterior: Vector, unit: int) -> float:
    """One site by itself, with any interactions."""
    n_species, evidence = d.table.shape[0] // 2, d.group[0]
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
        d.table[2 * s + 1, unit] = posterior[1 << s] / posterior[0]
    return value + math.log(posterior[0] / prior[0])


@Kernel
def sum_over_lattice(address: int) -> float:
    d = unpack(Lattice, address)
    values = d.log_likelihood.reshape(-1)
    if not (d.steady and _sum_quickly(d, values)):
        for unit in range(values.size):
            values[unit] = _sum_in_logs(d, d.weights, d.gradient, unit)
    for s in range(d.table.shape[0] // 2):
        for unit in range(values.size):
            d.table[2 * s, unit] = max(1.0 - d.table[2 * s + 1, unit], 0.0)
    return values.sum()

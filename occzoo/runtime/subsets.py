"""Sets of species as bit masks, and sums over them. Species s is bit s."""

from collections.abc import Iterable

import numpy as np

from occzoo.runtime.elementary import choose, exp
from occzoo.runtime.kernels import Indices, Matrix, Vector, helper


def mask(species: Iterable[int]) -> int:
    return sum(1 << s for s in species)


def all_states(n_species: int) -> np.ndarray:
    """Every presence and absence of the species, a row a mask."""
    return (np.arange(2**n_species)[:, None] >> np.arange(n_species)) & 1


@helper
def sum_subsets(values: Vector, width: int, reverse: bool) -> None:
    """Add to each set the values of its subsets, or in reverse of its supersets. Each set has `width` values."""
    span = width
    while 0 < span < values.size:
        for start in range(0, values.size, 2 * span):
            target, source = (
                values[start + (0 if reverse else span) :],
                values[start + (span if reverse else 0) :],
            )
            for i in range(span):
                target[i] += source[i]
        span *= 2


@helper
def fill_subset_sums(sums: Matrix, terms: Matrix, masks: Indices, first: int) -> None:
    """For each set, the sum of the terms whose masks it holds, from the column `first` of `terms` on."""
    flat, n = sums.reshape(-1), sums.shape[1]
    for i in range(flat.size):
        flat[i] = 0.0
    for term in range(masks.size):
        own, target = terms[term, first:], sums[masks[term]]
        for i in range(n):
            target[i] += own[i]
    sum_subsets(flat, n, False)


@helper
def collect_gradient(d_sums: Matrix, d_terms: Matrix, masks: Indices) -> None:
    """The reverse of `fill_subset_sums`. It overwrites `d_sums`."""
    n = d_sums.shape[1]
    sum_subsets(d_sums.reshape(-1), n, True)
    for term in range(masks.size):
        source, target = d_sums[masks[term]], d_terms[term]
        for i in range(n):
            target[i] = source[i]


@helper
def normalise(table: Matrix, peak: Vector, inverse: Vector) -> None:
    """Turn each column of log weights into probabilities. Its log sum was `peak - log(inverse)`."""
    n_states, n = table.shape
    for i in range(n):
        peak[i] = table[0, i]
        inverse[i] = 0.0
    for state in range(n_states):
        for i in range(n):
            peak[i] = choose(table[state, i] > peak[i], table[state, i], peak[i])
    for state in range(n_states):
        for i in range(n):
            table[state, i] = exp(table[state, i] - peak[i])
            inverse[i] += table[state, i]
    for i in range(n):
        inverse[i] = 1.0 / inverse[i]
    for state in range(n_states):
        for i in range(n):
            table[state, i] *= inverse[i]

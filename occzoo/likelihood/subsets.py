"""Sets of species as bit masks, and sums over them. Species s is bit s."""

from collections.abc import Iterable, Sequence

import numpy as np

from occzoo.likelihood.elementary import choose, exp
from occzoo.likelihood.kernels import Indices, Matrix, Vector, helper


def mask(species: Iterable[int]) -> int:
    return sum(1 << s for s in species)


def all_states(n_species: int) -> np.ndarray:
    """Every presence and absence of the species, a row a mask."""
    return (np.arange(2**n_species)[:, None] >> np.arange(n_species)) & 1


def set_log_weights(eta: np.ndarray, masks: Sequence[int], n_species: int) -> np.ndarray:
    """For each state, the sum of the predictors of the sets that it holds."""
    sums = np.zeros((2**n_species, *eta.shape[1:]))
    for state, values in zip(masks, eta, strict=True):
        sums[state] += values
    for species in range(n_species):
        halves = sums.reshape(-1, 2, 2**species, *eta.shape[1:])
        halves[:, 1] += halves[:, 0]
    return sums


@helper
def fill_log_weights(log_weights: Matrix, eta: Matrix, masks: Indices) -> None:
    """`set_log_weights` for as many columns as `log_weights` has."""
    n_states, n = log_weights.shape
    for state in range(n_states):
        for i in range(n):
            log_weights[state, i] = 0.0
    for term in range(masks.size):
        state = masks[term]
        for i in range(n):
            log_weights[state, i] += eta[term, i]
    bit = 1
    while bit < n_states:
        for state in range(n_states):
            if state & bit:
                for i in range(n):
                    log_weights[state, i] += log_weights[state - bit, i]
        bit *= 2


@helper
def collect_gradient(d_log_weights: Matrix, d_eta: Matrix, masks: Indices) -> None:
    """The reverse of `fill_log_weights`. It overwrites `d_log_weights`."""
    n_states, n = d_log_weights.shape
    bit = 1
    while bit < n_states:
        for state in range(n_states):
            if state & bit:
                for i in range(n):
                    d_log_weights[state - bit, i] += d_log_weights[state, i]
        bit *= 2
    for term in range(masks.size):
        state = masks[term]
        for i in range(n):
            d_eta[term, i] = d_log_weights[state, i]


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

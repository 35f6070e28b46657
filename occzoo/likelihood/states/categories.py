"""Several occupied states, such as present and breeding."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from occzoo.likelihood.elementary import softplus
from occzoo.likelihood.kernels import Kernel, Matrix, Vector, unpack
from occzoo.likelihood.processes import StateProcess, draw_categories
from occzoo.likelihood.program import Scratch, Step
from occzoo.likelihood.subsets import normalise


class Categorical(NamedTuple):
    eta: Matrix
    d_eta: Matrix
    table: Matrix
    log_likelihood: Matrix
    conditional: int
    prior: Matrix
    sums: Matrix  # the peak and inverse of the prior, and then of the table
    split: Vector


@Kernel
def sum_over_categories(address: int) -> float:
    d = unpack(Categorical, address)
    (n_states, n), n_sites, total = d.table.shape, d.log_likelihood.shape[1], 0.0
    for i in range(n):
        d.prior[0, i] = 0.0
        for state in range(1, n_states):
            d.prior[state, i] = d.eta[state - 1, i]
        if d.conditional:
            normaliser, d.split[i] = softplus(d.eta[1, i])
            d.prior[1, i] -= normaliser
            d.prior[2, i] += d.prior[1, i]
        for state in range(n_states):
            d.table[state, i] += d.prior[state, i]
    normalise(d.prior, d.sums[0], d.sums[1])
    normalise(d.table, d.sums[2], d.sums[3])
    for i in range(n):
        for state in range(1, n_states):
            d.d_eta[state - 1, i] = d.table[state, i] - d.prior[state, i]
        if d.conditional:
            d.d_eta[0, i] += d.d_eta[1, i]
            d.d_eta[1, i] -= d.split[i] * d.d_eta[0, i]
        value = d.sums[2, i] - d.sums[0, i] + math.log(d.sums[1, i] / d.sums[3, i])
        d.log_likelihood[i // n_sites, i % n_sites] = value
        total += value
    return total


class Categories(StateProcess):
    """A predictor for each state above 0: its log-odds against state 0.

    Or, if `conditional`, with three states: the logit of being occupied, and of state 2 where occupied.
    """

    def __init__(self, n_states: int, conditional: bool) -> None:
        self.states, self.conditional = np.arange(n_states)[:, None], conditional

    def step(self, eta: Scratch, d_eta: Scratch, table: Scratch, log_likelihood: Scratch) -> Step:
        work = Scratch(*table.shape), Scratch(4, table.shape[1]), Scratch(table.shape[1])
        return sum_over_categories, Categorical(eta, d_eta, table, log_likelihood, self.conditional, *work)

    def _log_weights(self, eta: np.ndarray) -> np.ndarray:
        occupied = np.cumsum(eta, axis=0) - np.logaddexp(0, eta[1]) if self.conditional else eta
        return np.concatenate([np.zeros_like(eta[:1]), occupied])

    def probabilities(self, eta: np.ndarray) -> np.ndarray:
        return np.asarray(softmax(self._log_weights(eta), axis=0))

    def simulate(self, eta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return draw_categories(self._log_weights(eta), rng)[..., None]

"""Several occupied states, such as present and breeding."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from occzoo import tensors as pt
from occzoo.runtime.elementary import softplus
from occzoo.runtime.kernels import Kernel, Matrix, Vector, unpack
from occzoo.runtime.program import Scratch, Step
from occzoo.runtime.subsets import normalise
from occzoo.states.base import Eta, State, normalised
from occzoo.tensors import Tensor


class Categories(State):
    """z is 0, 1, 2 and so on, with a predictor for each state above 0: its log-odds against state 0.

    Or, if `conditional`, with three states: the logit of being occupied, and of state 2 where occupied.
    """

    def __init__(self, n_states: int, conditional: bool) -> None:
        self.values, self.conditional = np.arange(n_states), conditional

    def log_probabilities(self, eta: Eta) -> Tensor:
        if not self.conditional:
            return normalised(pt.stack([0 * eta[0], *eta]))
        occupied, higher = eta
        within = (pt.log_sigmoid(occupied) + pt.log_sigmoid(sign * higher) for sign in (-1, 1))
        return pt.stack([pt.log_sigmoid(-occupied), *within])

    def visible(self, states: np.ndarray, kinds: Sequence[str]) -> np.ndarray:
        return states if "class" in kinds else 1 * (states > 0)

    def kernel(self, eta: Scratch, d_eta: Scratch, table: Scratch, log_likelihood: Scratch) -> Step:
        work = Scratch(*table.shape), Scratch(4, table.shape[1]), Scratch(table.shape[1])
        return sum_over_categories, Categorical(eta, d_eta, table, log_likelihood, self.conditional, *work)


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

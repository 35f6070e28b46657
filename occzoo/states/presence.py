"""Presence and absence: of one species, and of several that interact (Rota et al. 2016)."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from occzoo import tensors as pt
from occzoo.runtime.elementary import choose, exp, log
from occzoo.runtime.kernels import Indices, Kernel, Matrix, Vector, unpack
from occzoo.runtime.program import Scratch, Step
from occzoo.runtime.subsets import all_states, collect_gradient, fill_subset_sums, normalise
from occzoo.states.base import Eta, State, normalised
from occzoo.tensors import Tensor


def log_weights(eta: Eta, masks: Sequence[int], n_species: int) -> Tensor:
    """For each subset of the species, the sum of the predictors of the sets that it holds."""
    return pt.tensordot(_holds(tuple(masks), n_species), pt.stack(eta), 1)


@lru_cache(maxsize=4)
def _holds(masks: tuple[int, ...], n_species: int) -> np.ndarray:
    return 1.0 * (np.arange(2**n_species)[:, None] & masks == masks)


def _normalise(weights: np.ndarray) -> np.ndarray:
    """Turn log weights into probabilities, in place. Returns the log of their sum."""
    weights -= (peak := weights.max(axis=0))
    weights /= (total := np.exp(weights, out=weights).sum(axis=0))
    return np.asarray(peak + np.log(total))


class Presence(State):
    """P(z) is proportional to exp(sum of f_A over the sets A in `masks` whose species are all present).

    For one species, that is z ~ Bernoulli(logit^-1 f).
    """

    def __init__(self, n_species: int = 1, masks: Sequence[int] = (1,)) -> None:
        self.n_species, self.masks = n_species, tuple(masks)
        self.values = all_states(n_species)

    def log_probabilities(self, eta: Eta) -> Tensor:
        return normalised(log_weights(eta, self.masks, self.n_species))

    def occupancy(self, eta: np.ndarray) -> np.ndarray:
        """The usual case for maps, and far quicker than a table of states."""
        odds = np.asarray(-(eta[0] if len(eta) == 1 else eta.sum(axis=0)))
        with np.errstate(over="ignore"):
            np.exp(odds, out=odds)
        odds += 1
        return np.reciprocal(odds, out=odds)

    def given(self, eta: np.ndarray, known: dict[int, bool]) -> tuple[np.ndarray, np.ndarray]:
        """log P(known), and each state's probability given it."""
        weights = log_weights(eta, self.masks, self.n_species)
        if not known:
            return 0 * _normalise(weights), weights
        agrees = (self.states[:, list(known)] == list(known.values())).all(axis=1)
        own = weights[agrees]
        log_probability = _normalise(own) - _normalise(weights)
        weights *= 0
        weights[agrees] = own
        return log_probability, weights

    def marginals(self, eta: np.ndarray, known: dict[int, bool]) -> tuple[np.ndarray, np.ndarray]:
        if self.n_species == 1 and not known:
            return super().marginals(eta, known)
        log_probability, weights = self.given(eta, known)
        return log_probability, np.tensordot(self.states.T.astype(float), weights, axes=1)

    def kernel(self, eta: Scratch, d_eta: Scratch, table: Scratch, log_likelihood: Scratch) -> Step:
        if len(self.masks) == 1:
            return sum_over_presence, OneSpecies(eta, d_eta, table, log_likelihood)
        sums = (Scratch(table.shape[1]) for _ in range(4))
        arguments = Communities(eta, d_eta, table, log_likelihood, self.masks, Scratch(*table.shape), *sums)
        return sum_over_communities, arguments


class OneSpecies(NamedTuple):
    eta: Matrix
    d_eta: Matrix
    table: Matrix
    log_likelihood: Matrix


@Kernel
def sum_over_presence(address: int) -> float:
    d = unpack(OneSpecies, address)
    n_slots, n_sites = d.log_likelihood.shape
    total = 0.0
    for slot in range(n_slots):
        first = slot * n_sites
        eta, d_eta, out = d.eta[0, first:], d.d_eta[0, first:], d.log_likelihood[slot]
        absent, present = d.table[0, first:], d.table[1, first:]
        for i in range(n_sites):
            f = eta[i]
            if_present = f + present[i]
            likelier = if_present > absent[i]
            prior_odds, odds = exp(-abs(f)), exp(-abs(if_present - absent[i]))
            prior, posterior = 1.0 / (1.0 + prior_odds), 1.0 / (1.0 + odds)
            peak = choose(likelier, if_present, absent[i]) - choose(f > 0.0, f, 0.0)
            out[i] = peak + log(prior * (1.0 + odds))
            total += out[i]
            absent[i] = choose(likelier, odds, 1.0) * posterior
            present[i] = choose(likelier, 1.0, odds) * posterior
            d_eta[i] = present[i] - choose(f > 0.0, 1.0, prior_odds) * prior
    return total


class Communities(NamedTuple):
    eta: Matrix
    d_eta: Matrix
    table: Matrix
    log_likelihood: Matrix
    masks: Indices
    prior: Matrix
    prior_peak: Vector
    prior_inverse: Vector
    peak: Vector
    inverse: Vector


@Kernel
def sum_over_communities(address: int) -> float:
    d = unpack(Communities, address)
    table, prior = d.table, d.prior
    n_states, n = table.shape
    fill_subset_sums(prior, d.eta, d.masks, 0)
    for state in range(n_states):
        for i in range(n):
            table[state, i] += prior[state, i]
    normalise(prior, d.prior_peak, d.prior_inverse)
    normalise(table, d.peak, d.inverse)
    for state in range(n_states):
        for i in range(n):
            prior[state, i] = table[state, i] - prior[state, i]
    collect_gradient(prior, d.d_eta, d.masks)
    n_slots, n_sites = d.log_likelihood.shape
    total = 0.0
    for slot in range(n_slots):
        for site in range(n_sites):
            i = slot * n_sites + site
            value = d.peak[i] - d.prior_peak[i] + log(d.prior_inverse[i] / d.inverse[i])
            d.log_likelihood[slot, site] = value
            total += value
    return total

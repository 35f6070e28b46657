"""Presence and absence: of one species, and of several that interact (Rota et al. 2016)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from occzoo.likelihood.elementary import IMPOSSIBLE, choose, exp, log
from occzoo.likelihood.kernels import Indices, Kernel, Matrix, Vector, unpack
from occzoo.likelihood.processes import StateProcess, draw_categories
from occzoo.likelihood.program import Scratch, Step
from occzoo.likelihood.subsets import (
    all_states,
    collect_gradient,
    fill_log_weights,
    normalise,
    set_log_weights,
)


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


class Community(NamedTuple):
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
    d = unpack(Community, address)
    table, prior = d.table, d.prior
    n_states, n = table.shape
    fill_log_weights(prior, d.eta, d.masks)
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


class Presence(StateProcess):
    """A state's log weight is the sum of one predictor for each set in `masks` that it holds."""

    def __init__(self, n_species: int = 1, masks: Sequence[int] = (1,)) -> None:
        self.n_species, self.masks = n_species, tuple(masks)
        self.states = all_states(n_species)

    def step(self, eta: Scratch, d_eta: Scratch, table: Scratch, log_likelihood: Scratch) -> Step:
        if len(self.masks) == 1:
            return sum_over_presence, OneSpecies(eta, d_eta, table, log_likelihood)
        sums = (Scratch(table.shape[1]) for _ in range(4))
        arguments = Community(eta, d_eta, table, log_likelihood, self.masks, Scratch(*table.shape), *sums)
        return sum_over_communities, arguments

    def simulate(self, eta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.states[draw_categories(set_log_weights(eta, self.masks, self.n_species), rng)]

    def given(self, eta: np.ndarray, known: dict[int, bool]) -> tuple[np.ndarray, np.ndarray]:
        """log P(known), and each state's probability given it. `known` maps species to presence."""
        agrees = (self.states[:, list(known)] == list(known.values())).all(axis=1)
        return self.condition(eta, np.where(agrees, 0.0, IMPOSSIBLE)[:, None, None])

    def marginals(self, eta: np.ndarray, known: dict[int, bool]) -> tuple[np.ndarray, np.ndarray]:
        """log P(known), and each species' probability of presence given it."""
        if len(self.masks) == 1 and not known:  # the usual case for maps, and far quicker
            with np.errstate(over="ignore"):
                return np.zeros(eta.shape[1:]), 1 / (1 + np.exp(-eta))
        log_probability, weights = self.given(eta, known)
        return log_probability, np.tensordot(self.states.T.astype(float), weights, axes=1)

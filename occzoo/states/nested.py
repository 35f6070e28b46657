"""Presence at a site, and availability in each of its sub-units."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from occzoo import tensors as pt
from occzoo.runtime.elementary import softplus
from occzoo.runtime.kernels import Kernel, Matrix, helper, unpack
from occzoo.runtime.program import Scratch, Step
from occzoo.states.base import Eta, State
from occzoo.states.presence import Presence
from occzoo.tensors import Tensor

ABSENT, UNAVAILABLE, AVAILABLE = range(3)


class Nested(State):
    """z ~ Bernoulli(psi) at a site, and a ~ Bernoulli(z theta) in each sub-unit. Observations see a.

    Slots are sub-units, season by season. The site's predictor is read at the first of each season's.
    """

    values = (ABSENT, UNAVAILABLE, AVAILABLE)

    def __init__(self, n_sub_units: int) -> None:
        self.n_sub_units = n_sub_units

    def log_likelihood(self, eta: Eta, evidence: Tensor) -> Tensor:
        def either(logit: Tensor, if_no: Tensor, if_yes: Tensor) -> Tensor:
            return pt.logaddexp(pt.log_sigmoid(-logit) + if_no, pt.log_sigmoid(logit) + if_yes)

        def by_season(values: Tensor) -> Tensor:
            return values.reshape((-1, self.n_sub_units, values.shape[1])).sum(axis=1)

        occupancy, availability = eta
        if_present = by_season(either(availability, evidence[UNAVAILABLE], evidence[AVAILABLE]))
        return either(occupancy[:: self.n_sub_units], by_season(evidence[ABSENT]), if_present).sum(axis=0)

    def draw(self, eta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        psi = expit(eta[0, :: self.n_sub_units])
        present = (rng.random(psi.shape) < psi).repeat(self.n_sub_units, axis=0)
        available = rng.random(present.shape) < expit(eta[1])
        return (present * np.where(available, AVAILABLE, UNAVAILABLE))[..., None]

    def visible(self, states: np.ndarray, kinds: Sequence[str]) -> np.ndarray:
        return 1 * (states == AVAILABLE)

    def opening(self) -> tuple[State, int]:
        return Presence(), 1

    def kernel(self, eta: Scratch, d_eta: Scratch, table: Scratch, log_likelihood: Scratch) -> Step:
        return sum_over_tiers, Tiers(eta, d_eta, table, log_likelihood, self.n_sub_units)


class Tiers(NamedTuple):
    eta: Matrix
    d_eta: Matrix
    table: Matrix
    log_likelihood: Matrix
    n_sub_units: int


@helper
def _either(logit: float, if_no: float, if_yes: float) -> tuple[float, float, float]:
    """For a yes-or-no state: the log evidence, P(yes | evidence), and P(yes)."""
    normaliser, prior = softplus(logit)
    gain, lesser = softplus(-abs(logit + if_yes - if_no))
    if logit + if_yes > if_no:
        return logit + if_yes + gain - normaliser, 1.0 - lesser, prior
    return if_no + gain - normaliser, lesser, prior


@Kernel
def sum_over_tiers(address: int) -> float:
    d = unpack(Tiers, address)
    (n_slots, n), table, total = d.log_likelihood.shape, d.table, 0.0
    for first in range(0, n_slots, d.n_sub_units):
        for site in range(n):
            units = range(first * n + site, (first + d.n_sub_units) * n, n)
            if_absent = if_present = 0.0
            for i in units:
                evidence, available, prior = _either(d.eta[1, i], table[UNAVAILABLE, i], table[AVAILABLE, i])
                if_absent, if_present = if_absent + table[ABSENT, i], if_present + evidence
                table[AVAILABLE, i], d.d_eta[1, i] = available, available - prior
            value, present, prior = _either(d.eta[0, first * n + site], if_absent, if_present)
            for i in units:
                table[ABSENT, i], table[UNAVAILABLE, i] = 1.0 - present, present * (1.0 - table[AVAILABLE, i])
                table[AVAILABLE, i] *= present
                d.d_eta[1, i] *= present
                d.d_eta[0, i] = d.log_likelihood[i // n, site] = 0.0
            d.d_eta[0, first * n + site], d.log_likelihood[first, site] = present - prior, value
            total += value
    return total

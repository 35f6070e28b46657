"""Detection of individuals, each by itself: counted (N-mixture), or noted as one or more (Royle-Nichols)."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, gammaln, log_expit

from occzoo.likelihood.elementary import IMPOSSIBLE, at_least_once, log, partial_logit, softplus
from occzoo.likelihood.kernels import Indices, Kernel, Matrix, Vector, unpack
from occzoo.likelihood.observations.choices import with_effort
from occzoo.likelihood.observations.detection import log_orders, unseen_unless_present
from occzoo.likelihood.processes import ObservationProcess, ObservationSteps, Visits
from occzoo.likelihood.program import Scratch


class Individuals(NamedTuple):
    eta: Matrix
    d_eta: Matrix
    table: Matrix
    fixed: Matrix
    unit: Indices
    hits: Vector
    visits: Vector
    share: Vector
    by_row: Matrix  # two rows for counts; for detections, two and then one a state
    by_unit: Matrix


@Kernel
def counts_forward(address: int) -> float:
    """Apart from binomial coefficients, log P(counts | N) is linear in N."""
    d = unpack(Individuals, address)
    n_states, n_units = d.table.shape
    for i in range(n_units):
        d.by_unit[0, i] = d.by_unit[1, i] = 0.0
    for i in range(d.unit.size):
        logit, d.by_row[0, i] = partial_logit(d.eta[0, i], d.share[i])
        normaliser, d.by_row[1, i] = softplus(logit)
        d.by_unit[0, d.unit[i]] += d.hits[i] * logit
        d.by_unit[1, d.unit[i]] -= d.visits[i] * normaliser
    for k in range(n_states):
        for i in range(n_units):
            d.table[k, i] = d.fixed[k, i] + d.by_unit[0, i] + k * d.by_unit[1, i]
    return 0.0


@Kernel
def counts_backward(address: int) -> float:
    d = unpack(Individuals, address)
    mean = d.by_unit[0]
    for i in range(mean.size):
        mean[i] = 0.0
    for k in range(d.table.shape[0]):
        for i in range(mean.size):
            mean[i] += k * d.table[k, i]
    for i in range(d.unit.size):
        d.d_eta[0, i] = d.by_row[0, i] * (d.hits[i] - d.visits[i] * d.by_row[1, i] * mean[d.unit[i]])
    return 0.0


@Kernel
def any_forward(address: int) -> float:
    d = unpack(Individuals, address)
    rate, values, n = d.by_row[0], d.d_eta[0], d.unit.size
    for i in range(n):
        normaliser, p = softplus(d.eta[0, i])
        rate[i], d.by_row[1, i] = d.share[i] * normaliser, d.share[i] * p
    for k in range(d.table.shape[0]):
        slopes = d.by_row[2 + k]
        for i in range(n):
            chance = at_least_once(k * rate[i])
            values[i] = d.hits[i] * log(chance) - (d.visits[i] - d.hits[i]) * k * rate[i]
            slopes[i] = k * d.hits[i] / chance - k * d.visits[i]
        for i in range(d.table.shape[1]):
            d.table[k, i] = d.fixed[k, i]
        for i in range(n):
            d.table[k, np.uint64(d.unit[i])] += values[i]
    return 0.0


@Kernel
def any_backward(address: int) -> float:
    d = unpack(Individuals, address)
    d_eta, n = d.d_eta[0], d.unit.size
    for i in range(n):
        d_eta[i] = 0.0
    for k in range(1, d.table.shape[0]):
        for i in range(n):
            d_eta[i] += d.table[k, np.uint64(d.unit[i])] * (d.by_row[2 + k, i] * d.by_row[1, i])
    return 0.0


def _steps(
    kernels: tuple[Kernel, Kernel], fixed: np.ndarray, kept: int, visits: Visits, table: Scratch
) -> ObservationSteps:
    rows = visits.distinct
    eta, d_eta = Scratch(1, len(rows)), Scratch(1, len(rows))
    sums = visits.by_row(visits.y[:, 0]), visits.by_row(visits.trials[:, 0])
    work = Scratch(kept, len(rows)), Scratch(2, visits.n_units)
    arguments = Individuals(eta, d_eta, table, fixed, visits.unit[rows], *sums, visits.share[rows, 0], *work)
    return ObservationSteps(rows, eta, d_eta, (kernels[0], arguments), (kernels[1], arguments))


class BinomialCounts(ObservationProcess):
    def steps(self, visits: Visits, states: np.ndarray, table: Scratch) -> ObservationSteps:
        y, fixed = visits.y[:, 0], np.empty(table.shape)
        log_factorials, counts = gammaln(np.arange(max(len(states), y.max(initial=0) + 1)) + 1), y.astype(int)
        for k in range(len(states)):
            orders = log_factorials[k] - log_factorials[counts] - log_factorials[np.maximum(k - counts, 0)]
            fixed[k] = np.where(visits.by_unit(counts > k) > 0, IMPOSSIBLE, visits.by_unit(orders))
        return _steps((counts_forward, counts_backward), fixed, 2, visits, table)

    def simulate(
        self, eta: np.ndarray, z: np.ndarray, visits: Visits, rng: np.random.Generator
    ) -> np.ndarray:
        return np.asarray(rng.binomial(z, expit(with_effort(eta.T, visits.share))))


class AnyIndividual(ObservationProcess):
    def steps(self, visits: Visits, states: np.ndarray, table: Scratch) -> ObservationSteps:
        fixed = unseen_unless_present(visits, states) + log_orders(visits)
        return _steps((any_forward, any_backward), fixed, 2 + len(states), visits, table)

    def simulate(
        self, eta: np.ndarray, z: np.ndarray, visits: Visits, rng: np.random.Generator
    ) -> np.ndarray:
        return np.asarray(
            rng.binomial(visits.trials.astype(int), -np.expm1(z * visits.share * log_expit(-eta.T)))
        )

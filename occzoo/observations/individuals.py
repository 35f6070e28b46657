"""Individuals: a visit counts some of the animals that are there."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, gammaln

from occzoo.observations.base import Observation
from occzoo.observations.effort import with_effort
from occzoo.observations.responses import COUNTS
from occzoo.observations.visits import Steps, Visits
from occzoo.predictors.processes import Formulas, Process
from occzoo.runtime.elementary import IMPOSSIBLE, partial_logit, softplus
from occzoo.runtime.kernels import Indices, Kernel, Matrix, Vector, unpack
from occzoo.runtime.program import Scratch
from occzoo.states.base import Eta
from occzoo.tensors import Tensor


@dataclass(frozen=True)
class Individuals(Observation):
    """y is the number of animals counted, each at most once (Royle 2004). The state must be a number.

    y ~ Binomial(N, 1 - (1 - p)^share), with logit p = `detection`.

    Args:
        detection: A formula, or a dict of them by species.

    Example:
        >>> oz.NMixture("~ forest", observation=oz.observations.Individuals("~ wind"))
    """

    detection: Formulas = "~ 1"

    in_words = "binomial counts of individuals [royle2004]"
    processes = {"detection": Process("visit", "logit", "The log-odds that a full visit records {subject}.")}
    sees = ("number",)
    response = COUNTS
    pools_visits = True

    def dist(self, eta: Eta, n: Tensor, visits: Visits) -> Tensor:
        import pymc as pm

        return pm.Binomial.dist(n, logit_p=with_effort(eta[0], visits.share))

    def draw(self, eta: np.ndarray, n: np.ndarray, visits: Visits, rng: np.random.Generator) -> np.ndarray:
        return rng.binomial(n, expit(with_effort(eta[0], visits.share)))

    def fewest_present(self, visits: Visits) -> int:
        return int(np.nanmax(visits.y, initial=0))

    def kernel(self, visits: Visits, seen: np.ndarray, table: Scratch) -> Steps:
        return binomial_steps(visits, seen[:, 0], table, np.zeros(len(visits.y)))


def log_choices(visits: Visits, numbers: np.ndarray, gone: np.ndarray) -> np.ndarray:
    """Number by unit: the log of the ways to choose each visit's count from those that are not `gone`."""
    counts, gone, fixed = visits.y.astype(int), gone.astype(int), np.empty((len(numbers), visits.n_units))
    log_factorials = gammaln(np.arange(max(numbers.max(), counts.max(initial=0)) + 1) + 1)
    for row, n in zip(fixed, numbers, strict=True):
        left = np.maximum(n - gone, 0)
        orders = log_factorials[left] - log_factorials[counts] - log_factorials[np.maximum(left - counts, 0)]
        row[:] = np.where(visits.by_unit(counts > left) > 0, IMPOSSIBLE, visits.by_unit(orders))
    return fixed


def binomial_steps(visits: Visits, numbers: np.ndarray, table: Scratch, gone: np.ndarray) -> Steps:
    """For y ~ Binomial(N - gone, p)."""
    rows = visits.distinct
    eta, d_eta = Scratch(1, len(rows)), Scratch(1, len(rows))
    sums = (visits.by_row(each) for each in (visits.y, visits.trials, gone))
    work = Scratch(2, len(rows)), Scratch(2, visits.n_units)
    arguments = Counted._make(
        [eta, d_eta, table, numbers, visits.unit[rows], *sums, visits.share[rows], *work]
    )
    fixed = log_choices(visits, numbers, gone)
    return Steps(rows, eta, d_eta, fixed, [(counts_forward, arguments)], [(counts_backward, arguments)])


class Counted(NamedTuple):
    eta: Matrix
    d_eta: Matrix
    table: Matrix
    numbers: Vector
    unit: Indices
    hits: Vector
    visits: Vector
    gone: Vector
    share: Vector
    by_row: Matrix
    by_unit: Matrix


@Kernel
def counts_forward(address: int) -> float:
    """Apart from binomial coefficients, log P(counts | N) is linear in N."""
    d = unpack(Counted, address)
    n_states, n_units = d.table.shape
    for i in range(n_units):
        d.by_unit[0, i] = d.by_unit[1, i] = 0.0
    for i in range(d.unit.size):
        logit, d.by_row[0, i] = partial_logit(d.eta[0, i], d.share[i])
        normaliser, d.by_row[1, i] = softplus(logit)
        d.by_unit[0, d.unit[i]] += d.hits[i] * logit + d.gone[i] * normaliser
        d.by_unit[1, d.unit[i]] -= d.visits[i] * normaliser
    for k in range(n_states):
        for i in range(n_units):
            d.table[k, i] += d.by_unit[0, i] + d.numbers[k] * d.by_unit[1, i]
    return 0.0


@Kernel
def counts_backward(address: int) -> float:
    d = unpack(Counted, address)
    mean = d.by_unit[0]
    for i in range(mean.size):
        mean[i] = 0.0
    for k in range(d.table.shape[0]):
        for i in range(mean.size):
            mean[i] += d.numbers[k] * d.table[k, i]
    for i in range(d.unit.size):
        d.d_eta[0, i] = d.by_row[0, i] * (
            d.hits[i] + d.by_row[1, i] * (d.gone[i] - d.visits[i] * mean[d.unit[i]])
        )
    return 0.0

"""Records that fall into classes: false, uncertain and certain detections, and observed states."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logsumexp

from occzoo.likelihood.elementary import IMPOSSIBLE, partial_logit, softplus
from occzoo.likelihood.kernels import Indices, Kernel, Matrix, Vector, unpack
from occzoo.likelihood.observations.choices import Choice, choice_steps, with_effort
from occzoo.likelihood.observations.detection import log_orders
from occzoo.likelihood.processes import ObservationProcess, ObservationSteps, Visits, draw_categories
from occzoo.likelihood.program import Scratch


class Classes(ObservationProcess):
    @abstractmethod
    def probabilities(self, eta: np.ndarray, share: np.ndarray | float = 1.0) -> np.ndarray:
        """True state by recorded class."""

    def simulate(
        self, eta: np.ndarray, z: np.ndarray, visits: Visits, rng: np.random.Generator
    ) -> np.ndarray:
        chances = self.probabilities(eta, visits.share[:, 0])[z[:, 0], :, np.arange(len(z))].T
        if len(chances) == 2:
            return np.asarray(rng.binomial(visits.trials[:, 0].astype(int), chances[1]))[:, None]
        with np.errstate(divide="ignore"):
            return draw_categories(np.log(chances), rng)[:, None]


class TwoSteps(Classes):
    """A visit records something or not, and then perhaps class 2 rather than class 1.

    `detection` names each state's predictor for the first step, or None where nothing can be recorded. In the
    last state only, the predictor `upgrade` gives the second step.
    """

    def __init__(self, detection: Sequence[int | None], upgrade: int | None) -> None:
        self.detection, self.upgrade = tuple(detection), upgrade

    def steps(self, visits: Visits, states: np.ndarray, table: Scratch) -> ObservationSteps:
        y, last = visits.y[:, 0], len(self.detection) - 1
        seen, upgraded = (y, 0 * y) if self.upgrade is None else (np.minimum(y, 1), 1.0 * (y == 2))
        choices = [Choice([p], [state], 0) for state, p in enumerate(self.detection) if p is not None]
        choices += [] if self.upgrade is None else [Choice([self.upgrade], [last], 1)]
        ruled_out = [
            seen if p is None else upgraded * (state != last) for state, p in enumerate(self.detection)
        ]
        fixed = np.where([visits.by_unit(each) > 0 for each in ruled_out], IMPOSSIBLE, 0.0)
        fixed += log_orders(visits) if self.upgrade is None else 0
        hits, totals = np.column_stack([seen, upgraded]), np.column_stack([visits.trials[:, 0], seen])
        return choice_steps(
            choices, hits, totals, np.column_stack([visits.share, np.ones(len(y))]), fixed, visits, table
        )

    def probabilities(self, eta: np.ndarray, share: np.ndarray | float = 1.0) -> np.ndarray:
        table = np.zeros((len(self.detection), 2 if self.upgrade is None else 3, *eta.shape[1:]))
        for state, predictor in enumerate(self.detection):
            table[state, 1] = (
                0 if predictor is None else expit(with_effort(eta[predictor], np.asarray(share)))
            )
        table[:, 0] = 1 - table[:, 1]
        if self.upgrade is not None:
            table[-1, 1:] = table[-1, 1] * expit([-eta[self.upgrade], eta[self.upgrade]])
        return table


class Softmax(NamedTuple):
    eta: Matrix
    d_eta: Matrix
    table: Matrix
    fixed: Matrix
    unit: Indices
    counts: Matrix  # class by row
    share: Vector


@Kernel
def softmax_forward(address: int) -> float:
    d = unpack(Softmax, address)
    for state in range(d.table.shape[0]):
        for i in range(d.table.shape[1]):
            d.table[state, i] = d.fixed[state, i]
        first = state * (state - 1) // 2
        for i in range(d.unit.size if state else 0):
            log_sum, seen, value = d.eta[first, i], 0.0, 0.0
            for k in range(1, state):
                log_sum += softplus(d.eta[first + k, i] - log_sum)[0]
            for k in range(state):
                seen += d.counts[k + 1, i]
                value += d.counts[k + 1, i] * (d.eta[first + k, i] - log_sum)
            logit, slope = partial_logit(log_sum, d.share[i])
            normaliser, p = softplus(logit)
            d.table[state, d.unit[i]] += value + seen * logit - (seen + d.counts[0, i]) * normaliser
            by_sum = slope * (seen - (seen + d.counts[0, i]) * p) - seen
            for k in range(state):
                d.d_eta[first + k, i] = d.counts[k + 1, i] + by_sum * math.exp(d.eta[first + k, i] - log_sum)
    return 0.0


@Kernel
def softmax_backward(address: int) -> float:
    d = unpack(Softmax, address)
    for state in range(1, d.table.shape[0]):
        for predictor in range(state * (state - 1) // 2, state * (state + 1) // 2):
            for i in range(d.unit.size):
                d.d_eta[predictor, i] *= d.table[state, d.unit[i]]
    return 0.0


class UpToTheState(Classes):
    """A visit records any class up to the true state. The predictors are the classes' log-odds against
    recording nothing: 1 given 1; 1 and 2 given 2; and so on. Effort changes only the chance of any record."""

    def __init__(self, n_states: int) -> None:
        self.n_states = n_states

    def steps(self, visits: Visits, states: np.ndarray, table: Scratch) -> ObservationSteps:
        y, rows = visits.y[:, 0], visits.distinct
        fixed = np.where([visits.by_unit(y > state) > 0 for state in range(self.n_states)], IMPOSSIBLE, 0.0)
        counts = np.array([visits.by_row(y == each) for each in range(self.n_states)])
        eta, d_eta = (Scratch(self.n_states * (self.n_states - 1) // 2, len(rows)) for _ in range(2))
        arguments = Softmax(eta, d_eta, table, fixed, visits.unit[rows], counts, visits.share[rows, 0])
        return ObservationSteps(rows, eta, d_eta, (softmax_forward, arguments), (softmax_backward, arguments))

    def probabilities(self, eta: np.ndarray, share: np.ndarray | float = 1.0) -> np.ndarray:
        table = np.zeros((self.n_states, self.n_states, *eta.shape[1:]))
        for state in range(1, self.n_states):
            own = eta[state * (state - 1) // 2 :][:state]
            log_sum = logsumexp(own, axis=0)
            table[state, 1 : state + 1] = expit(with_effort(log_sum, np.asarray(share))) * np.exp(
                own - log_sum
            )
        table[:, 0] = np.maximum(1 - table.sum(axis=1), 0)
        return table

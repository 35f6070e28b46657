"""Events at a rate where the species is present: counted, or timed until the first."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from occzoo.likelihood.elementary import IMPOSSIBLE, exp, softplus
from occzoo.likelihood.kernels import Indices, Kernel, Matrix, Vector, helper, unpack
from occzoo.likelihood.processes import ObservationProcess, ObservationSteps, Visits
from occzoo.likelihood.program import Scratch
from occzoo.likelihood.states.abundance import draw_counts

_LARGEST_LOG_HAZARD = 60.0  # the likelihood is nil long before; the cap only keeps it finite


class Events(NamedTuple):
    eta: Matrix  # the log rate, and perhaps the log of a dispersion or a shape
    d_eta: Matrix
    table: Matrix
    fixed: Matrix
    unit: Indices
    events: Vector
    log_exposure: Vector  # the effort's share, times the time waited if there is one


@helper
def _start(d: Events) -> None:
    for state in range(2):
        for i in range(d.table.shape[1]):
            d.table[state, i] = d.fixed[state, i]


@helper
def _rising(size: float, count: float) -> tuple[float, float]:
    """The sum over j < count of log(1 + j / size), and its derivative by log size."""
    value = slope = 0.0
    summed = min(count, 30.0) if size < 1e6 else count
    for j in range(1, int(summed)):
        value, slope = value + math.log1p(j / size), slope - j / (size + j)
    if count > summed:  # the rest at once, by the log gamma function and the series for its derivative
        low, high = size + summed, size + count
        digammas = math.log(high / low) - (1 / high - 1 / low) / 2 - (high**-2.0 - low**-2.0) / 12
        value += math.lgamma(high) - math.lgamma(low) - (count - summed) * math.log(size)
        slope += size * (digammas + (high**-4.0 - low**-4.0) / 120) - (count - summed)
    return value, slope


@Kernel
def event_counts_forward(address: int) -> float:
    d = unpack(Events, address)
    _start(d)
    for i in range(d.unit.size):
        log_mean, y = d.eta[0, i] + d.log_exposure[i], d.events[i]
        if d.eta.shape[0] == 1:
            value, d.d_eta[0, i] = y * log_mean - exp(log_mean), y - exp(log_mean)
        else:
            size, (gap, share) = exp(d.eta[1, i]), softplus(log_mean - d.eta[1, i])
            rising, slope = _rising(size, y)
            value = rising + y * log_mean - (size + y) * gap
            d.d_eta[0, i], d.d_eta[1, i] = y - (size + y) * share, slope + (size + y) * share - size * gap
        d.table[1, d.unit[i]] += value
    return 0.0


@Kernel
def waiting_forward(address: int) -> float:
    d = unpack(Events, address)
    _start(d)
    for i in range(d.unit.size):
        log_shape = d.eta[1, i] if d.eta.shape[0] > 1 else 0.0
        shape = exp(log_shape)
        log_hazard = min(shape * (d.eta[0, i] + d.log_exposure[i]), _LARGEST_LOG_HAZARD)
        surprise = d.events[i] - exp(log_hazard)
        d.table[1, d.unit[i]] += d.events[i] * (log_shape + log_hazard) - exp(log_hazard)
        d.d_eta[-1, i] = d.events[i] + log_hazard * surprise
        d.d_eta[0, i] = shape * surprise
    return 0.0


@Kernel
def events_backward(address: int) -> float:
    d = unpack(Events, address)
    for predictor in range(d.d_eta.shape[0]):
        for i in range(d.unit.size):
            d.d_eta[predictor, i] *= d.table[1, d.unit[i]]
    return 0.0


class _Rate(ObservationProcess):
    """`flexible` adds the second predictor."""

    def __init__(self, flexible: bool) -> None:
        self.flexible = flexible

    def _steps(
        self,
        forward: Kernel,
        events: np.ndarray,
        exposure: np.ndarray,
        constants: np.ndarray,
        visits: Visits,
        table: Scratch,
    ) -> ObservationSteps:
        fixed = np.array([np.where(visits.by_unit(events) > 0, IMPOSSIBLE, 0.0), visits.by_unit(constants)])
        eta, d_eta = (Scratch(1 + self.flexible, len(events)) for _ in range(2))
        arguments = Events(eta, d_eta, table, fixed, visits.unit, events, np.log(exposure))
        return ObservationSteps(
            np.arange(len(events)), eta, d_eta, (forward, arguments), (events_backward, arguments)
        )


class EventCounts(_Rate):
    """Poisson, or negative binomial."""

    def steps(self, visits: Visits, states: np.ndarray, table: Scratch) -> ObservationSteps:
        y = visits.y[:, 0]
        return self._steps(event_counts_forward, y, visits.share[:, 0], -gammaln(y + 1), visits, table)

    def simulate(
        self, eta: np.ndarray, z: np.ndarray, visits: Visits, rng: np.random.Generator
    ) -> np.ndarray:
        return (
            z
            * draw_counts(eta[0] + np.log(visits.share[:, 0]), eta[1] if self.flexible else None, rng)[
                :, None
            ]
        )


class WaitingTimes(_Rate):
    """Exponential, or Weibull with the survival exp(-(rate t)^shape). A time equal to the limit is censored."""

    def steps(self, visits: Visits, states: np.ndarray, table: Scratch) -> ObservationSteps:
        time, seen = visits.y[:, 0], (visits.y < visits.limit)[:, 0].astype(float)
        return self._steps(
            waiting_forward, seen, time * visits.share[:, 0], -seen * np.log(time), visits, table
        )

    def simulate(
        self, eta: np.ndarray, z: np.ndarray, visits: Visits, rng: np.random.Generator
    ) -> np.ndarray:
        log_time = (
            np.log(rng.exponential(size=eta.shape[1])) / (np.exp(eta[1]) if self.flexible else 1) - eta[0]
        )
        time = np.exp(np.clip(log_time, -700, 700))[:, None] / visits.share
        return np.where(z == 1, np.minimum(time, visits.limit), visits.limit)

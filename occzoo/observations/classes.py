"""Classes: a visit records the true state, or a lower one."""

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import NamedTuple

import numpy as np

from occzoo import tensors as pt
from occzoo.observations.base import Observation, Records, Summary
from occzoo.observations.choices import Choice, choice_steps
from occzoo.observations.effort import log_missing
from occzoo.observations.responses import (
    Response,
    states_up_to,
)
from occzoo.observations.visits import Steps, Visits
from occzoo.predictors.processes import Formulas, Predictor, Process
from occzoo.runtime.elementary import IMPOSSIBLE, partial_logit, softplus
from occzoo.runtime.kernels import Indices, Kernel, Matrix, Vector, unpack
from occzoo.runtime.program import Scratch
from occzoo.states.base import Eta, draw_categories, normalised
from occzoo.tensors import Tensor


@dataclass(frozen=True)
class Classes(Observation):
    """y is the state that a visit recorded, 0 for nothing (Nichols et al. 2007). It is for `MultiState`.

    In the multinomial form, the formulas give each record's log-odds against nothing: `detection` for the true
    state, and `classification` for each lower one. In the conditional binomial form, `detection` is the logit of
    any record, and `classification` that of a record in state 2 being a 2. Effort changes only the chance of any
    record. The model supplies `form` and `states`.

    Args:
        detection, classification: Formulas, or dicts of them by state.
        form, states: Leave them to the model.

    Example:
        >>> oz.MultiState(observation={"nests": oz.observations.Classes(), "calls": oz.observations.Detections()})
    """

    detection: Formulas = "~ 1"
    classification: Formulas = "~ 1"
    _: KW_ONLY
    form: str = "multinomial"
    states: int = 3

    in_words = "states that a visit may underrate"
    processes = {
        "detection": Process(
            "visit",
            "logit",
            "At a site in this state. Multinomial: the log-odds of recording that very state against nothing. "
            "Conditional binomial: the log-odds of recording anything.",
        ),
        "classification": Process(
            "visit",
            "logit",
            "Multinomial: for 1|2, the log-odds of recording 1 against nothing, in state 2. "
            "Conditional binomial: the log-odds that a detection in state 2 is recorded as 2.",
        ),
    }
    sees = ("class",)
    pools_visits = True

    def log_table(self, eta: Eta, share: Tensor = 1.0) -> Tensor:
        """log P(record | state): true state by recorded class."""
        zero = 0 * eta[0]
        rows = [[zero]]
        for state in range(1, self.states):
            if self.form == "multinomial":
                own = pt.stack(list(eta[state * (state - 1) // 2 :][:state]))
                anything, which = pt.logsumexp(own, axis=0), normalised(own)
            else:
                anything, which = (
                    eta[state - 1],
                    [zero] if state == 1 else [pt.log_sigmoid(s * eta[2]) for s in (-1, 1)],
                )
            missing = log_missing(anything, share)
            rows.append([missing, *(pt.log1mexp(missing) + which[at] for at in range(state))])
        return pt.stack([pt.stack(row + [zero + IMPOSSIBLE] * (self.states - len(row))) for row in rows])

    def log_probability(self, y: Tensor, eta: Eta, n: Tensor, visits: Visits) -> Tensor:
        table = self.log_table(eta, visits.share)
        pairs = ((true, seen) for true in range(1, self.states) for seen in range(self.states))
        return sum(pt.where(pt.eq(n, true) & pt.eq(y, seen), table[true, seen], 0.0) for true, seen in pairs)

    def draw(self, eta: np.ndarray, n: np.ndarray, visits: Visits, rng: np.random.Generator) -> np.ndarray:
        return draw_categories(self.log_table(eta, visits.share)[n, :, np.arange(len(n))].T, rng)

    @property
    def response(self) -> Response:
        return states_up_to(self.states - 1)

    def summaries(self) -> dict[str, Summary]:
        occupied = range(1, self.states)
        pairs = [(true, seen) for true in occupied for seen in range(true + 1)]

        def of_table(
            pick: Callable[[np.ndarray], Sequence[np.ndarray]],
        ) -> Callable[[np.ndarray], np.ndarray]:
            return lambda eta: np.stack(pick(np.exp(self.log_table(eta))))

        return {
            "detection": Summary(
                "Probability of any record",
                of_table(lambda table: [table[m, 1:].sum(axis=0) for m in occupied]),
                list(map(str, occupied)),
            ),
            "classification": Summary(
                "Probability that a record shows the true state",
                of_table(lambda table: [table[m, m] / table[m, 1:].sum(axis=0) for m in occupied[1:]]),
                list(map(str, occupied[1:])),
            ),
            "observed_state": Summary(
                "Probability of the record, given the state",
                of_table(lambda table: [table[pair] for pair in pairs]),
                [f"{seen}|{true}" for true, seen in pairs],
            ),
        }

    def active_processes(self) -> dict[str, Process]:
        occupied = range(1, self.states)
        lower = [f"{seen}|{true}" for true in occupied for seen in range(1, true)]
        parts = {
            "detection": map(str, occupied),
            "classification": lower if self.form == "multinomial" else ["2"],
        }
        return {name: replace(process, parts=tuple(parts[name])) for name, process in self.processes.items()}

    def records(self, species: tuple[str, ...], predictors: Sequence[Predictor]) -> list[Records]:
        if self.form == "multinomial":  # by true state, and within that by recorded class
            predictors = sorted(predictors, key=lambda predictor: (predictor.part[-1], predictor.part[0]))
        return super().records(species, predictors)

    def kernel(self, visits: Visits, seen: np.ndarray, table: Scratch) -> Steps:
        y, rows = visits.y, visits.distinct
        fixed = np.where([visits.by_unit(y > state) > 0 for state in range(self.states)], IMPOSSIBLE, 0.0)
        if self.form != "multinomial":
            return choice_steps(
                [Choice([0], [1]), Choice([1], [2]), Choice([2], [2], 1)], fixed, visits, table
            )
        counts = np.array([visits.by_row(y == each) for each in range(self.states)])
        eta, d_eta = (Scratch(self.states * (self.states - 1) // 2, len(rows)) for _ in range(2))
        arguments = Softmax(eta, d_eta, table, visits.unit[rows], counts, visits.share[rows])
        return Steps(rows, eta, d_eta, fixed, [(softmax_forward, arguments)], [(softmax_backward, arguments)])


class Softmax(NamedTuple):
    eta: Matrix
    d_eta: Matrix
    table: Matrix
    unit: Indices
    counts: Matrix  # class by row
    share: Vector


@Kernel
def softmax_forward(address: int) -> float:
    d = unpack(Softmax, address)
    for state in range(d.table.shape[0]):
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

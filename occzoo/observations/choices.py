"""The kernel for records that are made of yes-or-no choices, each with a logit of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from occzoo.observations.visits import Steps, Visits
from occzoo.runtime.elementary import partial_logit, softplus
from occzoo.runtime.kernels import IndexMatrix, Indices, Kernel, Matrix, Vector, unpack
from occzoo.runtime.program import Scratch


@dataclass(frozen=True)
class Choice:
    predictors: Sequence[int]  # the logit is their sum
    states: Sequence[int]  # in which the choice is made
    outcomes: int = 0  # which row of hits, totals and shares it takes


class Choices(NamedTuple):
    eta: Matrix
    d_eta: Matrix
    table: Matrix
    unit: Indices
    hits: Matrix
    totals: Matrix
    shares: Matrix  # without columns where all effort is full
    outcomes: Indices
    starts: IndexMatrix  # where each choice begins in `predictors` and in `states`
    predictors: Indices
    states: Indices
    slopes: Matrix  # choice by row: d log P / d logit
    by_row: Vector
    by_unit: Vector


@Kernel
def choices_forward(address: int) -> float:
    d = unpack(Choices, address)
    table, by_row, by_unit, unit = d.table, d.by_row, d.by_unit, d.unit
    n, n_units = by_row.size, by_unit.size
    for choice in range(d.outcomes.size):
        outcomes = d.outcomes[choice]
        hits, totals, shares, slopes = (
            d.hits[outcomes],
            d.totals[outcomes],
            d.shares[outcomes],
            d.slopes[choice],
        )
        for i in range(n):
            by_row[i] = 0.0
            slopes[i] = 1.0
        for at in range(d.starts[0, choice], d.starts[0, choice + 1]):
            eta = d.eta[d.predictors[at]]
            for i in range(n):
                by_row[i] += eta[i]
        for i in range(shares.size):
            by_row[i], slopes[i] = partial_logit(by_row[i], shares[i])
        for i in range(n):
            normaliser, p = softplus(by_row[i])
            by_row[i] = hits[i] * by_row[i] - totals[i] * normaliser
            slopes[i] *= hits[i] - totals[i] * p
        for i in range(n_units):
            by_unit[i] = 0.0
        for i in range(n):
            by_unit[np.uint64(unit[i])] += by_row[i]
        for at in range(d.starts[1, choice], d.starts[1, choice + 1]):
            row = table[d.states[at]]
            for i in range(n_units):
                row[i] += by_unit[i]
    return 0.0


@Kernel
def choices_backward(address: int) -> float:
    d = unpack(Choices, address)
    by_unit, unit = d.by_unit, d.unit
    n, n_units = unit.size, by_unit.size
    for predictor in range(d.d_eta.shape[0]):
        for i in range(n):
            d.d_eta[predictor, i] = 0.0
    for choice in range(d.outcomes.size):
        for i in range(n_units):
            by_unit[i] = 0.0
        for at in range(d.starts[1, choice], d.starts[1, choice + 1]):
            row = d.table[d.states[at]]
            for i in range(n_units):
                by_unit[i] += row[i]
        slopes = d.slopes[choice]
        for at in range(d.starts[0, choice], d.starts[0, choice + 1]):
            d_eta = d.d_eta[d.predictors[at]]
            for i in range(n):
                d_eta[i] += by_unit[np.uint64(unit[i])] * slopes[i]
    return 0.0


def choice_steps(
    choices: Sequence[Choice],
    fixed: np.ndarray,
    visits: Visits,
    table: Scratch,
) -> Steps:
    """The first outcome is whether a visit records anything. The second is whether such a record is a 2."""
    rows, found = visits.distinct, np.minimum(visits.y, visits.trials)
    outcomes = [(found, visits.trials, visits.share), (1.0 * (visits.y == 2), found, np.ones(len(found)))]
    hits, totals, shares = np.swapaxes(outcomes[: 1 + max(choice.outcomes for choice in choices)], 0, 1)
    predictors = [p for choice in choices for p in choice.predictors]
    eta, d_eta = (Scratch(max(predictors) + 1, len(rows)) for _ in range(2))
    sizes = [(0, 0), *((len(choice.predictors), len(choice.states)) for choice in choices)]
    arguments = Choices(
        eta=eta,
        d_eta=d_eta,
        table=table,
        unit=visits.unit[rows],
        hits=np.array([visits.by_row(column) for column in hits]),
        totals=np.array([visits.by_row(column) for column in totals]),
        shares=partial_shares(shares[:, rows]),
        outcomes=np.array([choice.outcomes for choice in choices]),
        starts=np.cumsum(sizes, axis=0).T,
        predictors=np.array(predictors),
        states=np.concatenate([choice.states for choice in choices]),
        slopes=Scratch(len(choices), len(rows)),
        by_row=Scratch(len(rows)),
        by_unit=Scratch(visits.n_units),
    )
    return Steps(rows, eta, d_eta, fixed, [(choices_forward, arguments)], [(choices_backward, arguments)])


def partial_shares(shares: np.ndarray) -> np.ndarray:
    """The shares, or no columns of them if all are full, which lets a kernel skip them."""
    return np.ascontiguousarray(shares if (shares != 1).any() else shares[:, :0])


def log_orders(visits: Visits) -> np.ndarray:
    """By unit: the log binomial coefficients of totals out of several trials."""
    return visits.by_unit(
        gammaln(visits.trials + 1) - gammaln(visits.y + 1) - gammaln(visits.trials - visits.y + 1)
    )

"""The kernel for records that are made of yes-or-no choices, each with a logit of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import log_expit

from occzoo.likelihood.elementary import partial_logit, softplus
from occzoo.likelihood.kernels import IndexMatrix, Indices, Kernel, Matrix, Vector, unpack
from occzoo.likelihood.processes import ObservationSteps, Visits
from occzoo.likelihood.program import Scratch


@dataclass(frozen=True)
class Choice:
    predictors: Sequence[int]  # the logit is their sum
    states: Sequence[int]  # in which the choice is made
    outcomes: int  # which row of hits, totals and shares it takes


class Choices(NamedTuple):
    eta: Matrix
    d_eta: Matrix
    table: Matrix
    fixed: Matrix  # the part of the table that no predictor changes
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
    for state in range(table.shape[0]):
        for i in range(n_units):
            table[state, i] = d.fixed[state, i]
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
    hits: np.ndarray,
    totals: np.ndarray,
    shares: np.ndarray,
    fixed: np.ndarray,
    visits: Visits,
    table: Scratch,
) -> ObservationSteps:
    """Steps for choices whose `hits`, `totals` and effort `shares` are given visit by outcome."""
    rows = visits.distinct
    predictors = [p for choice in choices for p in choice.predictors]
    eta, d_eta = (Scratch(max(predictors) + 1, len(rows)) for _ in range(2))
    sizes = [(0, 0), *((len(choice.predictors), len(choice.states)) for choice in choices)]
    arguments = Choices(
        eta=eta,
        d_eta=d_eta,
        table=table,
        fixed=fixed,
        unit=visits.unit[rows],
        hits=np.array([visits.by_row(column) for column in hits.T]),
        totals=np.array([visits.by_row(column) for column in totals.T]),
        shares=partial_shares(shares[rows]),
        outcomes=np.array([choice.outcomes for choice in choices]),
        starts=np.cumsum(sizes, axis=0).T,
        predictors=np.array(predictors),
        states=np.concatenate([choice.states for choice in choices]),
        slopes=Scratch(len(choices), len(rows)),
        by_row=Scratch(len(rows)),
        by_unit=Scratch(visits.n_units),
    )
    return ObservationSteps(rows, eta, d_eta, (choices_forward, arguments), (choices_backward, arguments))


def partial_shares(shares: np.ndarray) -> np.ndarray:
    """Shares with a column a row, or no columns if all are full, which lets a kernel skip them."""
    return np.ascontiguousarray(shares.T if (shares != 1).any() else shares.T[:, :0])


def with_effort(logit: np.ndarray, share: np.ndarray) -> np.ndarray:
    """The logit of 1 - (1 - p)^share."""
    rate = np.maximum(-share * log_expit(-logit), 1e-300)
    return rate + np.log(-np.expm1(-rate))

"""The steps for evidence that is worked out visit by visit, at each distinct level of what the observation sees."""

from typing import NamedTuple

import numpy as np

from occzoo.observations.visits import Steps
from occzoo.runtime.kernels import Cube, Indices, Kernel, Matrix, unpack
from occzoo.runtime.program import Scratch, Step


class Levels:
    """A step fills `values` with log P(record | level), and `slopes` with its derivative by each predictor."""

    def __init__(self, seen: np.ndarray, least: int, n_predictors: int, rows: np.ndarray) -> None:
        """States in which the species' own value is under `least` are left to the fixed evidence."""
        counted, self.rows = seen[:, 0] >= least, rows
        self.seen, own = np.unique(seen[counted], axis=0, return_inverse=True)
        self._level_of = np.full(len(seen), -1)
        self._level_of[counted] = own.ravel()
        self.eta, self.values = Scratch(n_predictors, len(rows)), Scratch(len(self.seen), len(rows))
        self.slopes = Scratch(n_predictors, *self.values.shape)

    def steps(
        self, filling: Step, unit: np.ndarray, table: Scratch, fixed: np.ndarray | float = 0.0
    ) -> Steps:
        """Going backward, they leave each level's weight at each unit in `by_unit`."""
        d_eta, self.by_unit = Scratch(*self.eta.shape), Scratch(len(self.seen), table.shape[1])
        sums = Sums(table, d_eta, self._level_of, unit[self.rows], self.values, self.slopes, self.by_unit)
        return Steps(self.rows, self.eta, d_eta, fixed, [filling, (add_levels, sums)], [(weigh_levels, sums)])


class Sums(NamedTuple):
    table: Matrix
    d_eta: Matrix
    level_of: Indices
    unit: Indices
    values: Matrix
    slopes: Cube
    by_unit: Matrix


@Kernel
def add_levels(address: int) -> float:
    d = unpack(Sums, address)
    for level in range(d.values.shape[0]):
        values, by_unit = d.values[level], d.by_unit[level]
        for i in range(by_unit.size):
            by_unit[i] = 0.0
        for i in range(values.size):
            by_unit[np.uint64(d.unit[i])] += values[i]
    for state in range(d.level_of.size):
        if d.level_of[state] >= 0:
            row, by_unit = d.table[state], d.by_unit[d.level_of[state]]
            for i in range(row.size):
                row[i] += by_unit[i]
    return 0.0


@Kernel
def weigh_levels(address: int) -> float:
    d = unpack(Sums, address)
    weights = d.by_unit.reshape(-1)
    for i in range(weights.size):
        weights[i] = 0.0
    for state in range(d.level_of.size):
        if d.level_of[state] >= 0:
            row, by_unit = d.table[state], d.by_unit[d.level_of[state]]
            for i in range(row.size):
                by_unit[i] += row[i]
    for predictor in range(d.d_eta.shape[0]):
        d_eta = d.d_eta[predictor]
        for i in range(d_eta.size):
            d_eta[i] = 0.0
        for level in range(d.values.shape[0]):
            by_unit, slopes = d.by_unit[level], d.slopes[predictor, level]
            for i in range(d_eta.size):
                d_eta[i] += by_unit[np.uint64(d.unit[i])] * slopes[i]
    return 0.0

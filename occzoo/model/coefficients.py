"""From the sampler's position to working coefficients, the gradient back again, and the prior density."""

import math
from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np

from occzoo.model.hierarchy import Hierarchy
from occzoo.model.ordering import Gap, close_gap, close_gap_backward, wall
from occzoo.model.other_priors import prior_steps
from occzoo.predictors.parameters import Parameters
from occzoo.predictors.priors import Family
from occzoo.runtime.kernels import Indices, Kernel, Matrix, Vector, unpack
from occzoo.runtime.program import Program, Scratch, Step

_NORMAL, _STUDENT, _LAPLACE = int(Family.NORMAL), int(Family.STUDENT), int(Family.LAPLACE)
_LOG_GAMMA, _LOG_HALF_STUDENT = int(Family.LOG_GAMMA), int(Family.LOG_HALF_STUDENT)


class Unfolding(NamedTuple):
    position: Vector
    d_position: Vector
    working: Vector
    d_working: Vector
    positive: Indices
    correlations: Indices


@Kernel
def unfold(address: int) -> float:
    d = unpack(Unfolding, address)
    for j in range(d.position.size):
        d.working[j] = d.position[j]
        d.d_working[j] = 0.0
    for j in d.positive:
        d.working[j] = math.exp(d.position[j])
    for j in d.correlations:
        d.working[j] = math.tanh(d.position[j])
    return 0.0


@Kernel
def fold(address: int) -> float:
    d = unpack(Unfolding, address)
    for j in d.positive:
        d.d_working[j] *= d.working[j]
    for j in d.correlations:
        d.d_working[j] *= 1.0 - d.working[j] * d.working[j]
    for j in range(d.position.size):
        d.d_position[j] += d.d_working[j]
    return 0.0


class Densities(NamedTuple):
    position: Vector
    d_position: Vector
    starts: Indices  # a sparse matrix by rows, which with `shift` standardises each prior's subject
    columns: Indices
    weights: Vector
    shift: Vector
    families: Indices
    shapes: Vector


@Kernel
def prior_density(address: int) -> float:
    """The log density of every scalar prior, apart from constants."""
    d = unpack(Densities, address)
    total = 0.0
    for row in range(d.families.size):
        x, family, shape = d.shift[row], d.families[row], d.shapes[row]
        for at in range(d.starts[row], d.starts[row + 1]):
            x += d.weights[at] * d.position[d.columns[at]]
        if family == _NORMAL:
            value, slope = -0.5 * x * x, -x
        elif family == _STUDENT:
            value, slope = (
                -0.5 * (shape + 1.0) * math.log1p(x * x / shape),
                -(shape + 1.0) * x / (shape + x * x),
            )
        elif family == _LAPLACE:
            value, slope = -abs(x), -math.copysign(1.0, x)
        elif family == _LOG_GAMMA:
            value, slope = shape * x - math.exp(x), shape - math.exp(x)
        elif family == _LOG_HALF_STUDENT:
            ratio = math.exp(2.0 * x) / shape
            value, slope = (
                x - 0.5 * (shape + 1.0) * math.log1p(ratio),
                1.0 - (shape + 1.0) * ratio / (1.0 + ratio),
            )
        else:
            odds = math.exp(-abs(x))
            value = -shape * (abs(x) + 2.0 * math.log(1.0 + odds))
            slope = -shape * math.copysign((1.0 - odds) / (1.0 + odds), x)
        total += value
        for at in range(d.starts[row], d.starts[row + 1]):
            d.d_position[d.columns[at]] += slope * d.weights[at]
    return total


class Tails(NamedTuple):
    position: Vector
    d_position: Vector
    at: Indices
    rows: Matrix
    rows_a_tail: int
    power: float
    combinations: Vector


@Kernel
def joint_density(address: int) -> float:
    """`JointPrior.log_density`."""
    d = unpack(Tails, address)
    total = 0.0
    for first in range(0, d.rows.shape[0], d.rows_a_tail):
        size = 1.0
        for row in range(first, first + d.rows_a_tail):
            x = 0.0
            for j in range(d.at.size):
                x += d.rows[row, j] * d.position[d.at[j]]
            d.combinations[row] = x
            size += x * x
        total -= d.power * math.log(size)
        for row in range(first, first + d.rows_a_tail):
            slope = -2.0 * d.power * d.combinations[row] / size
            for j in range(d.at.size):
                d.d_position[d.at[j]] += slope * d.rows[row, j]
    return total


class Coefficients:
    """The four vectors that every part of a program shares, and the steps that link them."""

    def __init__(self, parameters: Parameters) -> None:
        self.parameters = parameters
        vectors = [Scratch(len(parameters), lasting=True) for _ in range(4)]
        self.hierarchy = Hierarchy(parameters, *vectors)
        self.position, self.d_position, self.working, self.d_working = vectors
        positive = np.flatnonzero(np.isin(parameters.roles, ("scale", "local", "range")))
        self._unfolding = Unfolding._make(
            [*vectors, positive, np.flatnonzero(parameters.roles == "correlation")]
        )
        self._early_gaps: list[
            Gap
        ] = []  # before the effects, whose means may be the intercepts that they set
        self._late_gaps: list[Gap] = []
        for each in parameters.gaps:
            gaps = self._late_gaps if parameters.is_effect[each.at].any() else self._early_gaps
            gaps.append(Gap._make([*vectors, each.low, each.at, each.weights, Scratch(1, lasting=True)]))

    @cached_property
    def _other_priors(self) -> list[tuple[Step, Step]]:
        return (
            [prior_steps(self.parameters, self.position, self.d_position)]
            if self.parameters.without_kernel
            else []
        )

    def centred(self, centring: np.ndarray, anchoring: np.ndarray) -> "Coefficients":
        """The same model, in which each effect's position is `centring` of the way from a deviate to the effect."""
        other = copy(self)
        other.hierarchy = copy(self.hierarchy)
        other.hierarchy.scaling = self.hierarchy.scaling._replace(centring=centring, anchoring=anchoring)
        return other

    def log_spreads(self, positions: np.ndarray, sampled: bool = False) -> np.ndarray:
        """The log of each effect's prior sd, draw by effect."""
        return self._replay(positions, self.hierarchy.scaling.log_sd, sampled)

    def anchors(self, positions: np.ndarray, sampled: bool = False) -> np.ndarray:
        """Each effect's anchor, draw by effect."""
        return self._replay(positions, self.hierarchy.scaling.anchor, sampled)

    def forward(self) -> list[Step]:
        return [
            *(step for step, _ in self._other_priors),
            (unfold, self._unfolding),
            *((close_gap, gap) for gap in self._early_gaps),
            *self.hierarchy.forward(),
            *((close_gap, gap) for gap in self._late_gaps),
            *(wall(order, self.working) for order in self.parameters.walls),
        ]

    def backward(self) -> list[Step]:
        """These come after the prior's steps."""
        return [
            *((close_gap_backward, gap) for gap in self._late_gaps),
            *self.hierarchy.backward(),
            *((close_gap_backward, gap) for gap in self._early_gaps),
            (fold, self._unfolding),
            *(step for _, step in self._other_priors),
        ]

    def unfold(self, positions: np.ndarray, sampled: bool = False) -> np.ndarray:
        """Working coefficients at draw-by-parameter positions.

        Those that were `sampled` have gaps for ordered intercepts, and PyMC's transforms under its own priors.
        """
        return self._replay(positions, self.working, sampled)

    def _replay(self, positions: np.ndarray, result: Scratch, sampled: bool) -> np.ndarray:
        steps = self.forward() if sampled else [(unfold, self._unfolding), *self.hierarchy.forward()]
        return Program([steps]).over(self.position, positions, result)[1]

    def prior(self, defaults_only: bool = False) -> list[Step]:
        chosen = [each for each in self.parameters.priors if not (defaults_only and each.by_user)]
        at = [assigned.at for assigned in chosen if assigned.standard]
        forms = [form for assigned in chosen if (form := assigned.standard)]
        whole, shift = self.parameters.prior_map
        matrix, scales = whole[at], np.array([form.scale for form in forms])
        arguments = Densities(
            position=self.position,
            d_position=self.d_position,
            starts=matrix.indptr,
            columns=matrix.indices,
            weights=matrix.data / np.repeat(scales, np.diff(matrix.indptr)),
            shift=(shift[at] - [form.location for form in forms]) / scales,
            families=np.array([form.family for form in forms]),
            shapes=np.array([form.shape for form in forms]),
        )
        steps: list[Step] = [(prior_density, arguments)]
        for joint in self.parameters.joint_priors:
            read = np.unique(whole[joint.at].indices)
            rows = joint.rows @ whole[joint.at][:, read].toarray()
            tails = (read, rows, joint.rows_a_tail, joint.power, Scratch(len(rows)))
            steps.append((joint_density, Tails(self.position, self.d_position, *tails)))
        return steps

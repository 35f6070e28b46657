"""The model as a PyMC graph: PyMC's own priors over the compiled likelihood."""

from collections import Counter
from functools import cached_property
from itertools import count
from math import prod
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_funcify, numba_njit
from scipy import sparse

from occzoo.inference.settings import available_cores
from occzoo.likelihood.entry import Function
from occzoo.predictors.joint_priors import JointPrior
from occzoo.predictors.parameters import Assigned, Parameters
from occzoo.predictors.terms import Correlated, Rule, Spread
from occzoo.zoo.binding import BoundModel


class LogLikelihood(Op):
    """The log-likelihood of the working coefficients, and its gradient."""

    def __init__(self, bound: BoundModel) -> None:
        self.bound = bound

    @cached_property
    def function(self) -> Function:
        likelihood = self.bound.likelihood
        vectors = likelihood.coefficients.working, likelihood.coefficients.d_working
        return Function(likelihood.sections(), *vectors, available_cores())

    def __reduce__(self) -> Any:
        return LogLikelihood, (self.bound,)  # without `function`, whose addresses mean nothing elsewhere

    def make_node(self, working: Any) -> Apply:
        working = pt.specify_shape(pt.as_tensor(working, dtype="float64"), len(self.bound.parameters))
        return Apply(self, [working], [pt.dscalar(), working.type()])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        value, outputs[1][0] = self.function(inputs[0])
        outputs[0][0] = np.array(value)

    def infer_shape(self, node: Apply, input_shapes: Any) -> Any:
        return [(), input_shapes[0]]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> Any:
        if not isinstance(cotangents[1].type, DisconnectedType):
            raise NotImplementedError("the likelihood has no second derivative")
        return [cotangents[0] * outputs[1]]


# Registered without a cache key on purpose: the function holds this process's addresses.
@numba_funcify.register(LogLikelihood)
def _log_likelihood_in_numba(op: LogLikelihood, **_: Any) -> Any:
    pointer, size, user_data = op.function.pointer, op.function.size, op.function.user_data.ctypes.data

    @numba_njit
    def log_likelihood(working: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        result = np.empty((3, size))
        result[0] = working
        pointer(size, result[0].ctypes.data, result[1].ctypes.data, result[2].ctypes.data, user_data)
        return np.array(result[2, 0]), result[1]

    return log_likelihood


def build_graph(bound: BoundModel) -> pm.Model:
    parameters = bound.parameters
    names = np.array(["/".join(label) for label in parameters.labels])
    with pm.Model(coords={"coefficient": names}) as model:
        working = _working(parameters, _prior_subjects(parameters, names, model))
        matrix, shift = parameters.conversion
        pm.Deterministic("coefficients", _times(matrix, working) + shift, dims="coefficient")
        pm.Potential("log_likelihood", LogLikelihood(bound)(working)[0])
        for order in parameters.orders:
            pm.Potential("order", pt.switch(order.holds(working), 0.0, -np.inf))
    return model


def _prior_subjects(parameters: Parameters, names: np.ndarray, model: pm.Model) -> Any:
    """One random variable for each process, role and prior, gathered in the order of the labels."""
    groups: dict[tuple[Any, ...], list[Assigned]] = {}
    for assigned in parameters.priors:
        process, role = parameters.table.loc[assigned.at, ["process", "role"]]
        stem = f"{process}_{'straight_part' if role == 'effect' else role}"
        groups.setdefault((stem, assigned.prior), []).append(assigned)
    subjects, taken = pt.zeros(len(parameters)), Counter[str]()
    for (stem, prior), members in groups.items():
        taken[stem] += 1
        name, at = stem if taken[stem] == 1 else f"{stem}_{taken[stem]}", [member.at for member in members]
        model.add_coord(f"{name}_term", names[at])
        value = getattr(pm, prior.name)(name, **prior.parameters, dims=f"{name}_term")
        unbounded = {"real": value, "positive": pt.log(value), "correlation": pt.arctanh(2 * value - 1)}
        subjects = subjects[at].set(unbounded[members[0].support])
    for joint in parameters.joint_priors:
        taken[stem := f"{parameters.table['process'][joint.at[0]]}_slopes"] += 1
        name = stem if taken[stem] == 1 else f"{stem}_{taken[stem]}"
        model.add_coord(f"{name}_term", names[joint.at])
        subjects = subjects[joint.at].set(_joint_variable(name, joint))
    governed = parameters.table.drop(list(parameters.defaults.priors))
    for process, rows in governed.groupby("process", sort=False):
        model.add_coord(f"{process}_effect", names[rows.index])
        subjects = subjects[rows.index.to_numpy()].set(
            pm.Normal(f"{process}_deviate", dims=f"{process}_effect")
        )
    return subjects


def _joint_variable(name: str, joint: JointPrior) -> Any:
    def random(_: Any, rng: np.random.Generator, size: tuple[int, ...] | None) -> np.ndarray:
        return joint.draw(prod(size or ()), rng).reshape(*size or (), -1)

    return pm.CustomDist(
        name,
        np.zeros(len(joint.at)),
        logp=lambda value, _: joint.log_density(value, pt),
        random=random,
        support_point=lambda variable, *_: pt.zeros_like(variable),
        signature="(n)->(n)",
        dims=f"{name}_term",
    )


def _working(parameters: Parameters, subjects: Any) -> Any:
    """The kernels' unfolding as a graph, so that PyMC can differentiate what users build on it."""
    matrix, shift = parameters.prior_map
    inverse = sparse.linalg.spsolve(sparse.csc_array(matrix), sparse.eye_array(len(shift), format="csc"))
    working = position = _times(sparse.coo_array(inverse.reshape(matrix.shape)), subjects - shift)
    for assigned in (assigned for assigned in parameters.priors if assigned.support != "real"):
        working = working[assigned.at].set(
            (pt.exp if assigned.support == "positive" else pt.tanh)(position[assigned.at])
        )
    scalars = working
    for _, term, start in parameters.terms():
        for spread in term.spreads():
            sd = _spread(spread, scalars[start + spread.first], scalars[start + spread.second])
            mean = (
                pt.dot(spread.anchor[0], scalars[start + spread.anchor[1]])
                if spread.anchor and spread.is_mean
                else 0.0
            )
            working = working[start + spread.at].set(mean + position[start + spread.at] * sd)
        for block in term.correlations():
            working = _correlate(working, position, start + block.start, block)
    return working


def _spread(spread: Spread, first: Any, second: Any) -> Any:
    match spread.rule:
        case Rule.SCALED:
            return first
        case Rule.TENSOR:
            return (first**-2 * spread.a + second**-2 * spread.b) ** -0.5
        case Rule.HORSESHOE:
            return ((first * second) ** -2 + spread.a) ** -0.5
        case Rule.MATERN:
            return first * np.exp(spread.a) * second**-1.5 * (12 / second**2 + spread.b) ** -spread.c


def _correlate(working: Any, position: Any, start: int, block: Correlated) -> Any:
    n, correlations = block.columns, count(start + block.columns)
    at = start + n * (n + 1) // 2 + np.arange(n * block.levels).reshape(n, -1)
    for k in range(1, n):
        mixed, rest = 0.0, 1.0
        for m, r in zip(range(k), correlations, strict=False):
            mixed, rest = mixed + rest * working[r] * position[at[m]], rest * pt.sqrt(1 - working[r] ** 2)
        working = working[at[k]].set(working[start + k] * (mixed + rest * position[at[k]]))
    return working


def _times(matrix: sparse.sparray, vector: Any) -> Any:
    entries = sparse.coo_array(matrix)
    return pt.zeros(matrix.shape[0])[entries.row].inc(entries.data * vector[entries.col])

"""Priors that no kernel knows. The sampler moves on PyMC's transform of each, and PyMC gives the density."""

from functools import lru_cache
from typing import Any

import numpy as np

from occzoo import tensors as pt
from occzoo.predictors.parameters import Assigned, Parameters
from occzoo.predictors.priors import Prior
from occzoo.runtime.definitions import Cells, mapping_steps
from occzoo.runtime.program import Scratch, Step
from occzoo.tensors import Tensor

_TAILS = 50  # of 2,000 draws, at each end, in which no chain starts


def _transformed(prior: Prior, free: Tensor) -> tuple[Tensor, Tensor]:
    """The value for which a free number stands, and that number's log density."""
    import pymc as pm
    from pytensor.graph import graph_replace

    with pm.Model(model=None) as model:
        variable = getattr(pm, prior.name)("x", **prior.parameters)
    outputs = [*model.replace_rvs_by_values([variable]), model.logp()]
    value, log_density = graph_replace(outputs, {model.value_vars[0]: free})
    return value, log_density


def prior_steps(parameters: Parameters, position: Scratch, d_position: Scratch) -> tuple[Step, Step]:
    """Each such prior's coordinate is replaced by the position at which its subject has that value."""
    chosen, (matrix, shift) = parameters.without_kernel, parameters.prior_map
    at = np.array([assigned.at for assigned in chosen])
    read = np.union1d(matrix[at].indices, at)
    rows, own = matrix[at][:, read].toarray(), np.searchsorted(read, at)
    solving, others = np.linalg.inv(rows[:, own]), rows * ~np.isin(read, at)

    def positions(x: Tensor) -> tuple[Tensor, Tensor]:
        pairs = [_transformed(each.prior, x[place]) for each, place in zip(chosen, own.tolist(), strict=True)]
        subjects = [
            pt.log(v) if each.support == "positive" else v for each, (v, _) in zip(chosen, pairs, strict=True)
        ]
        return solving @ (pt.stack(subjects) - shift[at] - others @ x), sum(density for _, density in pairs)

    key = tuple(chosen), rows.tobytes(), shift[at].tobytes()
    return mapping_steps(key, positions, Cells(position, d_position, read), Cells(position, d_position, at))


def starting_coordinate(assigned: Assigned, subject: float) -> float:
    """The sampler's coordinate for this subject, or for the nearest one that the prior makes plausible."""
    values, free = _plausible(assigned.prior)
    return float(np.interp(subject, np.log(values) if assigned.support == "positive" else values, free))


@lru_cache(maxsize=64)
def _plausible(prior: Prior) -> tuple[np.ndarray, Any]:
    import pymc as pm

    values = np.sort(prior.draw_with_pymc(2000, np.random.default_rng(0)))[_TAILS:-_TAILS]
    with pm.Model(model=None) as model:
        variable = getattr(pm, prior.name)("x", **prior.parameters)
    if (transform := model.rvs_to_transforms[variable]) is None:
        return values, values
    return values, transform.forward(values, *variable.owner.inputs).eval(mode="FAST_COMPILE")

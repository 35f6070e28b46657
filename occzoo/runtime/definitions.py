"""A PyTensor function as a pair of steps, with the gradient that PyTensor derives."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from occzoo.runtime.program import Callback, Scratch, Step
from occzoo.tensors import Tensor, compiled


def gradients(total: Tensor, *inputs: Tensor) -> list[Tensor]:
    """As PyMC takes them: after the rewrites that keep logs of sums and of sigmoids stable."""
    import pytensor.tensor as pt
    from pymc.pytensorf import rewrite_pregrad

    return list(pt.grad(rewrite_pregrad(total), list(inputs), disconnected_inputs="ignore"))


@dataclass(frozen=True)
class Cells:
    """Some cells of a vector, and of its gradient."""

    values: Scratch
    gradient: Scratch
    at: np.ndarray


def mapping_steps(
    key: Hashable, function: Callable[[Tensor], tuple[Tensor, Tensor]], source: Cells, target: Cells
) -> tuple[Step, Step]:
    """Forward and back. `function` takes the source to the target, which it may overlap, and a log density."""

    def pullback(x: Tensor, d_target: Tensor) -> Tensor:
        values, log_density = function(x)
        return gradients((values * d_target).sum() + log_density, x)[0]

    ahead = compiled((key, "ahead"), lambda x: list(function(x)), source.at.ndim)
    back = compiled((key, "back"), pullback, source.at.ndim, target.at.ndim)
    kept = Scratch(*source.at.shape, lasting=True)

    def forward(read: np.ndarray, written: np.ndarray, x: np.ndarray) -> Any:
        x[:] = read[source.at]
        written[target.at], log_density = ahead(x)
        return log_density

    def backward(d_read: np.ndarray, d_written: np.ndarray, x: np.ndarray) -> float:
        d_target, d_written[target.at] = d_written[target.at], 0.0
        d_read[source.at] += back(x, d_target)
        return 0.0

    return (
        (Callback(forward), (source.values, target.values, kept)),
        (Callback(backward), (source.gradient, target.gradient, kept)),
    )

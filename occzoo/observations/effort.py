"""How effort and numbers change a probability: they multiply the rate at which chances come."""

from occzoo import tensors as pt
from occzoo.tensors import Tensor


def log_missing(logit: Tensor, chances: Tensor) -> Tensor:
    """The log of (1 - p)^chances, kept just below 0 so that the log of its complement is finite."""
    return -pt.maximum(chances * pt.softplus(logit), 1e-300)


def with_effort(logit: Tensor, share: Tensor) -> Tensor:
    """The logit of 1 - (1 - p)^share."""
    missing = log_missing(logit, share)
    return pt.log1mexp(missing) - missing

"""Student t priors on several coefficients at once, which do not depend on how those were coded."""

from dataclasses import dataclass

import numpy as np

from occzoo import tensors as pt
from occzoo.predictors.priors import Prior
from occzoo.tensors import Tensor

_METROPOLIS_STEPS = 400


@dataclass(frozen=True)
class JointPrior:
    """With `levels`, each level's deviation from their mean has a tail of its own, so that one odd level is
    not held back by many alike. Without, it is the multivariate t, which is the same in any rotation."""

    at: np.ndarray
    prior: Prior  # of one such coefficient alone
    levels: np.ndarray | None  # level by coefficient, each row of length one

    @property
    def rows(self) -> np.ndarray:
        """The combinations of the coefficients whose squares enter the density."""
        rows = np.eye(len(self.at)) if self.levels is None else self.levels
        return rows / (self.prior.parameters["sigma"] * self.prior.parameters["nu"] ** 0.5)

    @property
    def rows_a_tail(self) -> int:
        return len(self.at) if self.levels is None else 1

    @property
    def power(self) -> float:
        """The deviations are one more than the coefficients, so each counts a little less than whole."""
        return (self.prior.parameters["nu"] + self.rows_a_tail) / 2 * len(self.at) / len(self.rows)

    def log_density(self, values: Tensor) -> Tensor:
        """Apart from a constant, of coefficients along the last axis."""
        squares = (values @ self.rows.T) ** 2
        tails = squares.sum(axis=-1, keepdims=True) if self.levels is None else squares
        return -self.power * pt.log1p(tails).sum(axis=-1)

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        nu, sigma = (self.prior.parameters[key] for key in ("nu", "sigma"))
        if self.levels is None:
            return sigma * rng.normal(size=(n, len(self.at))) / np.sqrt(rng.chisquare(nu, (n, 1)) / nu)
        # Independent deviations, centred, are nearly right for many levels. Metropolis steps mend the rest.
        values = sigma * rng.standard_t(nu, (n, len(self.levels))) @ np.linalg.pinv(self.levels).T
        density = self.log_density(values)
        for level in rng.integers(len(self.levels), size=_METROPOLIS_STEPS):
            moved = values + 2 * sigma * rng.standard_t(2, (n, 1)) * self.levels[level]
            proposed = self.log_density(moved)
            taken = proposed - density > -rng.exponential(size=n)
            values[taken], density[taken] = moved[taken], proposed[taken]
        return values

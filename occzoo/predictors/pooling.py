"""Coefficients that other coefficients govern: species' slopes drawn from a community's."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from occzoo.predictors.priors import Prior
from occzoo.predictors.terms import Columns, Parameter, Rule, Spread, Term

INTERCEPT_SPREAD_PRIOR, SLOPE_SPREAD_PRIOR = Prior("HalfNormal", sigma=2.5), Prior("HalfNormal", sigma=1)


@dataclass
class Governing(Term):
    """A term with parameters but no columns. Those that it governs follow it in the vector."""

    units: np.ndarray  # of each parameter: user's over working

    def columns(self, frame: pd.DataFrame) -> Columns:
        return Columns(np.empty((len(frame), 0)), np.empty(0, dtype=int))

    def working(self, columns: Columns) -> Columns:
        return columns

    def to_user(self) -> tuple[sparse.sparray, np.ndarray]:
        return sparse.diags_array(self.units), np.zeros(len(self.units))

    def inputs(self) -> dict[str, list[str]]:
        return {}


@dataclass
class Pooling(Governing):
    """An sd for each fixed column. The community's coefficients stand just before it, and the species' after."""

    labels: list[str]
    is_intercept: list[bool]
    means: np.ndarray  # species by own column by community's column
    stride: int  # how many parameters a species has

    def parameters(self) -> list[Parameter]:
        priors = (INTERCEPT_SPREAD_PRIOR if each else SLOPE_SPREAD_PRIOR for each in self.is_intercept)
        return [
            Parameter(f"{text}.sd", f"{text}.sd", "scale", prior)
            for text, prior in zip(self.labels, priors, strict=True)
        ]

    def spreads(self) -> list[Spread]:
        n_species, n_own, n_shared = self.means.shape
        species, column = np.indices((n_species, n_own)).reshape(2, -1)
        mean = self.means.reshape(-1, n_shared), np.arange(-n_shared, 0)
        return [Spread(Rule.SCALED, n_own + species * self.stride + column, column, mean=mean)]

"""Coefficients that other coefficients govern: species' slopes drawn from a community's, and the horseshoe."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from occzoo.predictors.design import Design
from occzoo.predictors.expressions import Variables
from occzoo.predictors.fixed import Fixed
from occzoo.predictors.formula import read_formula
from occzoo.predictors.priors import Prior
from occzoo.predictors.terms import Columns, Parameter, Rule, Spread, Term

INTERCEPT_SPREAD_PRIOR, SLOPE_SPREAD_PRIOR = Prior("HalfNormal", sigma=2.5), Prior("HalfNormal", sigma=1)
GLOBAL_PRIOR, LOCAL_PRIOR, SLAB_SD = Prior("HalfCauchy", beta=0.1), Prior("HalfCauchy", beta=1), 2.0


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
        return [
            Spread(Rule.SCALED, n_own + species * self.stride + column, column, anchor=mean, is_mean=True)
        ]


@dataclass
class Horseshoe(Governing):
    """The regularised horseshoe (Piironen and Vehtari 2017): a global scale, and a local one for each target."""

    labels: list[str]  # of the targets
    targets: np.ndarray  # their positions, counted from the end of this term

    def parameters(self) -> list[Parameter]:
        local = (
            Parameter(f"horseshoe[{text}]", "horseshoe.local", "local", LOCAL_PRIOR) for text in self.labels
        )
        return [Parameter("horseshoe.sd", "horseshoe", "scale", GLOBAL_PRIOR), *local]

    def spreads(self) -> list[Spread]:
        n = len(self.targets)
        return [Spread(Rule.HORSESHOE, 1 + n + self.targets, 0, 1 + np.arange(n), SLAB_SD**-2)]


def with_horseshoe(designs: Mapping[str, Design]) -> dict[str, Design]:
    """Designs by species key, with their fixed coefficients under a horseshoe, which comes first as "all"."""
    labels: list[str] = []
    targets: list[int] = []
    start = 0
    for key, design in designs.items():
        labels += [f"{key}/{text}" for text in design.fixed.labels]
        targets += range(start, start + len(design.fixed.labels))
        start += len(design.parameters())
    horseshoe = Horseshoe(
        "horseshoe", Variables(), np.ones(1 + len(labels)), labels, np.array(targets, dtype=int)
    )
    nothing = Fixed.learn(read_formula("~ 0"), pd.DataFrame(index=[0]), np.ones(1, dtype=bool))
    return {"all": Design("horseshoe", [nothing, horseshoe])} | {
        key: each.governed() for key, each in designs.items()
    }

"""gp(): a Matern 3/2 field, by the Hilbert-space approximation that PyMC uses (Riutort-Mayol et al. 2023)."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from occzoo.predictors.expressions import Variables
from occzoo.predictors.priors import Prior
from occzoo.predictors.smooth_options import Options
from occzoo.predictors.syntax import Call, names, parse
from occzoo.predictors.terms import Columns, Effects, Parameter, Rule, Shortcut, Term
from occzoo.tensors import Tensor

MOST_WAVES = 60
# Lengths are in units of half the data's longest side.
_MARGIN = 0.6
SCALE_PRIOR = Prior("HalfNormal", sigma=1.5)
RANGE_PRIOR = Prior("LogNormal", mu=math.log(0.6), sigma=0.6)


@dataclass
class Field(Term):
    """Its parameters are the sd, the range and the waves' coefficients.

    The range is twice PyMC's length scale: the distance at which the correlation has fallen to 0.14.
    """

    covariates: list[str]
    centre: np.ndarray
    unit: float
    half_widths: np.ndarray  # of the box on which the waves are defined
    frequencies: np.ndarray  # wave by dimension
    means: np.ndarray  # over the fitted rows, so that the intercept keeps its meaning

    @classmethod
    def learn(cls, call: Call, frame: pd.DataFrame) -> "Field":
        options, variables = Options(call), Variables()
        points, (k,) = options.points(variables, frame), options.sizes(24)
        low, high = points.min(axis=0), points.max(axis=0)
        if k > MOST_WAVES or len(np.unique(points, axis=0)) < 3:
            raise options.fault(f"k can be at most {MOST_WAVES}, and three distinct locations are needed")
        unit = float((high - low).max() / 2)
        half_widths = (high - low) / 2 / unit + _MARGIN
        orders = np.meshgrid(*[np.arange(1, k + 1)] * len(half_widths))
        frequencies = np.pi * np.column_stack([each.ravel() for each in orders]) / (2 * half_widths)
        # The same finest detail in every direction.
        frequencies = frequencies[np.linalg.norm(frequencies, axis=1) < np.pi * (k + 0.5) / 2 / (1 + _MARGIN)]
        covariates = [str(node) for node in call.arguments]
        field = cls(
            options.name, variables, covariates, (low + high) / 2, unit, half_widths, frequencies, np.zeros(1)
        )
        field.means = field.columns(frame).values.mean(axis=0)
        return field

    def points(self, frame: pd.DataFrame) -> np.ndarray:
        return np.column_stack(
            [self.variables.numbers(parse(text), frame, self.name) for text in self.covariates]
        )

    def parameters(self) -> list[Parameter]:
        return [
            Parameter(f"{self.name}.sd", self.name, "scale", SCALE_PRIOR),
            Parameter(f"{self.name}.range", self.name, "range", RANGE_PRIOR),
            *(
                Parameter(f"{self.name}[{at + 1}]", self.name, "effect")
                for at in range(len(self.frequencies))
            ),
        ]

    def effects(self) -> Effects:
        return Effects(2 + np.arange(len(self.frequencies)))

    def effect_sds(self, scalars: Tensor) -> Tensor:
        """The root of the spectral density at each wave's frequency, as in `pm.gp.HSGP.prior_linearized`."""
        import pymc as pm
        import pytensor.tensor as pt

        def root_density(length: Tensor) -> Tensor:
            covariance = pm.gp.cov.Matern32(len(self.covariates), ls=length)
            return pt.sqrt(covariance.power_spectral_density(self.frequencies))

        return scalars[:, 0, None] * pt.vectorize(root_density, "()->(n)")(scalars[:, 1] / 2)

    def shortcut(self) -> Shortcut:
        # The spectral density is sd^2 C range^-3 (12 / range^2 + frequency^2)^-exponent.
        d = len(self.covariates)
        exponent = 1.5 + d / 2
        constant = (4 * math.pi) ** (d / 2) * math.gamma(exponent) / math.gamma(1.5) * 12**1.5
        squares = (self.frequencies**2).sum(axis=1)
        return Shortcut(Rule.MATERN, 0, 1, math.log(constant) / 2, squares, exponent / 2)

    def surface(self, along: Collection[str]) -> list[str]:
        return self.inputs()[self.name]

    def columns(self, frame: pd.DataFrame) -> Columns:
        # Beyond the box the waves would mirror the field; at its wall they vanish.
        points = np.clip((self.points(frame) - self.centre) / self.unit, -self.half_widths, self.half_widths)
        values = np.ones((len(points), len(self.frequencies)))
        for x, half_width, frequencies in zip(points.T, self.half_widths, self.frequencies.T, strict=True):
            distinct, which = np.unique(frequencies, return_inverse=True)
            values *= (np.sin(np.outer(x + half_width, distinct)) / np.sqrt(half_width))[:, which]
        return Columns(values - self.means, 2 + np.arange(len(self.frequencies)))

    def working(self, columns: Columns) -> Columns:
        return columns

    def to_user(self) -> tuple[sparse.sparray, np.ndarray]:
        units = np.concatenate([[1.0, self.unit], np.ones(len(self.frequencies))])
        return sparse.diags_array(units), np.zeros(len(units))

    def inputs(self) -> dict[str, list[str]]:
        return {self.name: [name for text in self.covariates for name in names(parse(text))]}

"""gp(): a Matern 3/2 field. It has a value at each place or, where those are very many, is a sum of waves."""

import math
from abc import abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd
from scipy import sparse

from occzoo.predictors.curves import Curve
from occzoo.predictors.mixing import Chain
from occzoo.predictors.neighbours import MOST_PLACES, Places, half_side, range_prior, spacing
from occzoo.predictors.priors import Prior
from occzoo.predictors.smooth_options import Options
from occzoo.predictors.syntax import Call
from occzoo.predictors.terms import Columns, Effects, Parameter, Rule, Shortcut
from occzoo.predictors.unseen import Unseen
from occzoo.tensors import Tensor

MOST_WAVES, MOST_BY_NEIGHBOURS = 60, 4000
SCALE_PRIOR = Prior("HalfNormal", sigma=1.5)
# Lengths are in units of half the data's longest side.
_MARGIN = 0.6
_FINEST_RANGE = 4.8  # times the number of waves along that side


def _suits_waves(places: np.ndarray) -> bool:
    """A parameter for each of very many places costs much. Among clusters, though, waves are wasted on the gaps."""
    if not MOST_BY_NEIGHBOURS < len(places) <= MOST_PLACES:
        return len(places) > MOST_PLACES
    if_even = 2 * half_side(places) / len(places) ** (1 / places.shape[1])
    return spacing(places) > 0.15 * if_even


@dataclass
class Field(Curve):
    """Its parameters are the sd, the range and the effects.

    The range is twice PyMC's length scale: the distance at which the correlation has fallen to 0.14.
    """

    @staticmethod
    def learn(call: Call, frame: pd.DataFrame, used: np.ndarray) -> list["Field"]:
        """One field, or one for each level of `by`."""
        options, found = Options(call), list[Field]()
        for field in NeighbourField.called(call, frame[used], on_ground=True, places=None).by_level():
            own = Curve.knows(field, frame)
            own[own] = field.weight(frame[own]) != 0 if field.by_levels else True
            points = field.points(frame[own])
            if options.has("k") or _suits_waves(np.unique(points, axis=0)):
                found.append(WaveField.like(field, options, points[used[own]]))
            else:
                found.append(replace(field, places=Places.of(points, used[own])))
        return found

    @property
    @abstractmethod
    def length(self) -> float:
        """The working unit."""

    @property
    @abstractmethod
    def n_effects(self) -> int: ...

    def parameters(self) -> list[Parameter]:
        return [
            Parameter(f"{self.name}.sd", self.name, "scale", SCALE_PRIOR),
            Parameter(f"{self.name}.range", self.name, "range", range_prior(self.shortest_range())),
            *(Parameter(f"{self.name}[{at + 1}]", self.name, "effect") for at in range(self.n_effects)),
        ]

    def effects(self) -> Effects:
        return Effects(2 + np.arange(self.n_effects))

    def surface(self, along: Collection[str]) -> list[str]:
        return self.covariate_columns()

    def working(self, columns: Columns) -> Columns:
        return replace(columns, values=columns.values / self.by_unit)

    def to_user(self) -> tuple[sparse.sparray, np.ndarray]:
        units = np.concatenate([[1, self.length * self.by_unit], np.ones(self.n_effects)]) / self.by_unit
        return sparse.diags_array(units), np.zeros(len(units))


@dataclass
class NeighbourField(Field):
    places: Places

    in_words = "Spatial fields were nearest-neighbour Gaussian processes [datta2016]."
    mixes_slowly = True

    @property
    def length(self) -> float:
        return self.places.unit

    @property
    def n_effects(self) -> int:
        return len(self.places.points)

    def shortest_range(self) -> float:
        return self.places.shortest_range

    def effect_sds(self, scalars: Tensor) -> Tensor:
        return scalars[:, np.zeros(self.n_effects, dtype=int)]

    def shortcut(self) -> Shortcut:
        return Shortcut(Rule.SCALED)

    def mixing(self) -> Chain:
        return self.places.chain(scalar=1, first=2)

    def knows(self, frame: pd.DataFrame) -> np.ndarray:
        known = super().knows(frame)
        known[known] = (self.places.find(self.points(frame[known])) >= 0) | (self.weight(frame[known]) == 0)
        return known

    def columns(self, frame: pd.DataFrame) -> Columns:
        weight, at = self.weight(frame), np.zeros(len(frame), dtype=int)
        at[weight != 0] = self.places.known(self.points(own := frame[weight != 0]), own.index, self.name)
        return Columns(weight[:, None], 2 + at[:, None])

    def predict(
        self, frame: pd.DataFrame, coefficients: np.ndarray, groups: str, unseen: Unseen
    ) -> np.ndarray:
        values, (sds, ranges) = coefficients[:, None, 2 : 2 + self.n_effects], coefficients[:, :2].T
        return self.places.at(self.points(frame), values, ranges, sds, unseen)[:, 0] * self.weight(frame)


@dataclass
class WaveField(Field):
    """By the Hilbert-space approximation that PyMC uses (Riutort-Mayol et al. 2023)."""

    centre: np.ndarray
    unit: float
    half_widths: np.ndarray  # of the box on which the waves are defined
    frequencies: np.ndarray  # wave by dimension
    means: np.ndarray  # over the fitted rows, so that the intercept keeps its meaning
    spacing: float = 0.0  # between the fitted places

    in_words = "Gaussian processes were approximated by basis functions [riutort2023]."

    @classmethod
    def like(cls, field: Field, options: Options, points: np.ndarray) -> "WaveField":
        (k,), distinct = options.sizes(24), np.unique(points, axis=0)
        if k > MOST_WAVES or len(distinct) < 3:
            raise options.fault(f"k can be at most {MOST_WAVES}, and three distinct locations are needed")
        low, high, unit = points.min(axis=0), points.max(axis=0), half_side(points)
        half_widths = (high - low) / 2 / unit + _MARGIN
        orders = np.meshgrid(*[np.arange(1, k + 1)] * len(half_widths))
        frequencies = np.pi * np.column_stack([each.ravel() for each in orders]) / (2 * half_widths)
        # The same finest detail in every direction.
        frequencies = frequencies[np.linalg.norm(frequencies, axis=1) < np.pi * (k + 0.5) / 2 / (1 + _MARGIN)]
        common = {each.name: getattr(field, each.name) for each in fields(Field)}
        own = {
            "centre": (low + high) / 2,
            "unit": unit,
            "half_widths": half_widths,
            "frequencies": frequencies,
        }
        waves = cls(**common | own, means=np.zeros(1), spacing=spacing(distinct) / unit)
        return replace(waves, means=waves._waves(points, half_widths).mean(axis=0))

    @property
    def length(self) -> float:
        return self.unit

    @property
    def n_effects(self) -> int:
        return len(self.frequencies)

    @property
    def finest_range(self) -> float:
        """That the waves can draw."""
        return _FINEST_RANGE * np.pi / 2 / (1 + _MARGIN) / np.linalg.norm(self.frequencies, axis=1).max()

    def shortest_range(self) -> float:
        return max(self.finest_range, 2 * self.spacing)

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

    def _waves(self, points: np.ndarray, walls: np.ndarray) -> np.ndarray:
        """At the nearest point within the walls. At those of the box the waves vanish; beyond, they would mirror."""
        points = np.clip((points - self.centre) / self.unit, -walls, walls)
        values = np.ones((len(points), len(self.frequencies)))
        for x, half_width, frequencies in zip(points.T, self.half_widths, self.frequencies.T, strict=True):
            distinct, which = np.unique(frequencies, return_inverse=True)
            values *= (np.sin(np.outer(x + half_width, distinct)) / np.sqrt(half_width))[:, which]
        return values

    def columns(self, frame: pd.DataFrame) -> Columns:
        values = (self._waves(self.points(frame), self.half_widths) - self.means) * self.weight(frame)[
            :, None
        ]
        return Columns(values, 2 + np.arange(self.n_effects))

    def predict(
        self, frame: pd.DataFrame, coefficients: np.ndarray, groups: str, unseen: Unseen
    ) -> np.ndarray:
        """Beyond the sites, the variance that the waves lose towards the box's wall is drawn anew."""
        eta, points, edges = (
            self.columns(frame).times(coefficients),
            self.points(frame),
            self.half_widths - _MARGIN,
        )
        if len(out := np.flatnonzero((np.abs(points - self.centre) / self.unit > edges + 1e-9).any(axis=1))):
            rule, (sds, ranges) = self.shortcut(), coefficients[:, :2].T
            spectrum = (12 * (self.unit / ranges[:, None]) ** 2 + rule.b) ** (-2 * rule.c)
            here, at_edge = (
                spectrum @ self._waves(points[out], walls).T ** 2 for walls in (self.half_widths, edges)
            )
            deviates = unseen.deviates(np.floor(points[out] / np.median(ranges) * 2), len(eta))
            eta[:, out] += (
                sds[:, None] * np.sqrt(np.maximum(1 - here / at_edge, 0)) * deviates * self.weight(frame)[out]
            )
        return eta

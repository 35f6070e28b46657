"""Penalised smooths: s() and te()."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from occzoo import tensors
from occzoo.predictors.conditioning import bulk_weights, is_indicator
from occzoo.predictors.expressions import Variables
from occzoo.predictors.smooth_options import Options
from occzoo.predictors.splines import Cubic, Radial, Spline, Tensor
from occzoo.predictors.syntax import Call, label, names, parse
from occzoo.predictors.terms import Columns, Effects, Parameter, Rule, Shortcut, Slopes, Term


@dataclass
class Smooth(Term):
    """Its parameters are a scale for each penalty, then the unpenalised and the penalised coefficients."""

    covariates: list[str]
    by: str | None
    by_levels: list[str]  # empty unless `by` is a factor
    level: int
    basis: Cubic | Tensor | Radial
    combinations: np.ndarray
    sizes: np.ndarray  # by which each column is divided in working units
    shares: np.ndarray  # as in Spline
    by_origin: float = 0.0  # the value of a numeric `by` at which the term vanishes

    @classmethod
    def learn(cls, call: Call, frame: pd.DataFrame, taken: list[np.ndarray]) -> list["Smooth"]:
        """One smooth, or one for each level of `by`. `taken` gathers the formula's unpenalised columns."""
        options, variables = Options(call), Variables()
        points = options.points(variables, frame)
        spline, by = options.spline(points), options.by
        covariates = [str(node) for node in call.arguments]
        unset = np.empty(0)
        plain = cls(
            options.name, variables, covariates, None, [], 0, spline.basis, unset, unset, spline.shares
        )
        if by is None:
            smooths = [plain]
        elif isinstance(values := variables.value(by, frame), pd.Categorical):
            levels = list(values.remove_unused_categories().categories)
            smooths = [
                replace(
                    plain, name=f"{plain.name}:{label(by)}[{level}]", by=str(by), by_levels=levels, level=at
                )
                for at, level in enumerate(levels)
            ]
        else:
            w = variables.numbers(by, frame, plain.name)
            origin = 0.0 if is_indicator(w) else float(bulk_weights([w], len(w)) @ w)
            smooths = [replace(plain, name=f"{plain.name}:{label(by)}", by=str(by), by_origin=origin)]
        for smooth in smooths:
            weight = smooth.weight(frame)
            if len(np.unique(points[weight != 0], axis=0)) <= spline.unpenalised.shape[1]:
                raise options.fault(f"{smooth.name} has too few distinct values to fit a curve to")
            smooth._constrain(spline, spline.basis(points) * weight[:, None], weight != 0, taken)
        return smooths

    def _constrain(self, spline: Spline, raw: np.ndarray, rows: np.ndarray, taken: list[np.ndarray]) -> None:
        """Make the curved part orthogonal to the straight part, and leave out what other terms already hold."""
        flat = spline.unpenalised
        curved = spline.penalised - flat @ np.linalg.lstsq(raw @ flat, raw @ spline.penalised)[0]
        if len(self.shares) == 1:  # any rotation keeps the prior; this one makes the columns orthogonal
            curved = curved @ np.linalg.eigh((raw @ curved).T @ (raw @ curved))[1][:, ::-1]
        flat = flat @ np.linalg.pinv(np.linalg.qr(raw @ flat, mode="r"))  # orthonormal over the rows
        is_centred = self.by is None or self.by_levels
        known = np.column_stack([*taken, rows] if is_centred else taken).astype(float)
        straight = raw @ flat
        left = straight - known @ np.linalg.lstsq(known, straight)[0]
        novelty, directions = np.linalg.eigh(left.T @ left)
        flat = flat @ directions[:, novelty > 1e-9] * np.sqrt(rows.sum())
        taken.append(raw @ flat)
        size = np.sqrt(((raw @ curved) ** 2).sum() / rows.sum())
        self.combinations = np.hstack([flat, curved])
        self.sizes = np.repeat([1.0, size], [flat.shape[1], curved.shape[1]])

    def weight(self, frame: pd.DataFrame) -> np.ndarray:
        if self.by is None:
            return np.ones(len(frame))
        if self.by_levels:
            return (self.variables.known_codes(parse(self.by), frame, self.by_levels) == self.level).astype(
                float
            )
        return self.variables.numbers(parse(self.by), frame, self.name) - self.by_origin

    def points(self, frame: pd.DataFrame) -> np.ndarray:
        return np.column_stack(
            [self.variables.numbers(parse(text), frame, self.name) for text in self.covariates]
        )

    def parameters(self) -> list[Parameter]:
        scales = (
            [".sd"] if len(self.shares) == 1 else [f".sd[{label(parse(text))}]" for text in self.covariates]
        )
        return [
            *(Parameter(self.name + suffix, self.name, "scale") for suffix in scales),
            *(Parameter(f"{self.name}[{at + 1}]", self.name, "effect") for at in range(len(self.sizes))),
        ]

    def _straight_and_curved(self) -> list[np.ndarray]:
        n_scales, n_curved = self.shares.shape
        return np.split(n_scales + np.arange(len(self.sizes)), [len(self.sizes) - n_curved])

    def slopes(self) -> list[Slopes]:
        straight = self._straight_and_curved()[0]
        return [Slopes(straight)] if len(straight) else []

    def effects(self) -> Effects:
        return Effects(self._straight_and_curved()[1])

    def effect_sds(self, scalars: tensors.Tensor) -> tensors.Tensor:
        """Each penalty adds its share of precision, over the square of its scale."""
        return (scalars**-2 @ self.shares) ** -0.5

    def shortcut(self) -> Shortcut:
        return Shortcut(Rule.SCALED) if len(self.shares) == 1 else Shortcut(Rule.TENSOR, 0, 1, *self.shares)

    def surface(self, along: Collection[str]) -> list[str]:
        columns = [name for text in self.covariates for name in names(parse(text))]
        return columns if len(self.covariates) > 1 and not set(along) & set(columns) else []

    def columns(self, frame: pd.DataFrame) -> Columns:
        values = self.basis(self.points(frame)) @ self.combinations * self.weight(frame)[:, None]
        return Columns(values, len(self.shares) + np.arange(len(self.sizes)))

    def working(self, columns: Columns) -> Columns:
        return replace(columns, values=columns.values / self.sizes)

    def to_user(self) -> tuple[sparse.sparray, np.ndarray]:
        sizes = np.concatenate([np.repeat(self.sizes[-1], len(self.shares)), self.sizes])
        return sparse.diags_array(1 / sizes), np.zeros(len(sizes))

    def inputs(self) -> dict[str, list[str]]:
        return {
            self.name: [name for text in [*self.covariates, self.by] if text for name in names(parse(text))]
        }

    def factors(self) -> dict[str, list[str]]:
        return {self.by: self.by_levels} if self.by and self.by_levels else {}

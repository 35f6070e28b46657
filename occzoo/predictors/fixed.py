"""Fixed effects."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import block_diag

from occzoo.errors import InputError
from occzoo.predictors.conditioning import (
    Order,
    bulk_weights,
    is_indicator,
    level_basis,
    orthogonalise,
    typical_changes,
)
from occzoo.predictors.expressions import Variables, degrees
from occzoo.predictors.formula import Formula
from occzoo.predictors.syntax import Call, label, names, parse
from occzoo.predictors.terms import Columns, Parameter, Role, Slopes, Term, row_products

MOST_COLUMNS = 1000


@dataclass
class Contrast:
    """Working columns that have one prior, or one scale: an intercept, a slope, or a factor's levels."""

    name: str
    at: np.ndarray
    is_intercept: bool
    unit: float  # the user's over the working one
    levels: np.ndarray  # each level's deviation, level by column, in rows of length one


@dataclass
class Fixed(Term):
    """All of a formula's fixed columns together, since each is conditioned on the lower-order ones."""

    products: list[list[tuple[str, bool]]]  # for each term, its variables, and whether one keeps every level
    levels: dict[str, list[str]]
    labels: list[str] = field(default_factory=list)
    term_of: list[str] = field(default_factory=list)
    is_intercept: list[bool] = field(default_factory=list)  # the columns that add up to a constant
    conditioning: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    contrasts: list[Contrast] = field(default_factory=list)
    origins: dict[str, np.ndarray] = field(default_factory=dict)  # taken from a variable's values
    offset_centre: float = 0.0
    governed: bool = False  # whether other parameters set these coefficients' prior
    redundant: str = ""  # a column that the fitted rows cannot tell from the others

    @classmethod
    def learn(
        cls,
        formula: Formula,
        frame: pd.DataFrame,
        used: np.ndarray,
        variables: Variables | None = None,
        by_group: bool = False,
    ) -> "Fixed":
        """Where the columns vary `by_group`, slopes pivot on the average row even without an intercept."""
        variables = variables or Variables()
        values = {str(node): variables.learn(node, frame)[used] for term in formula.products for node in term}
        levels = {
            text: list(value.remove_unused_categories().categories)
            for text, value in values.items()
            if isinstance(value, pd.Categorical)
        }
        for text, found in levels.items():
            if len(found) < 2:
                raise InputError(
                    f"{text!r} has the one level {found[0]!r} in the surveyed data. Leave it out."
                )
        term = cls("fixed", variables, _choose_coding(formula, set(levels)), levels)
        numbers = {
            text: value.reshape(len(value), -1) for text, value in values.items() if text not in levels
        }
        term._condition(frame[used], numbers, by_group)
        return term

    def _condition(self, frame: pd.DataFrame, numbers: dict[str, np.ndarray], by_group: bool) -> None:
        """Fill in the labels, the contrasts and the matrix from the user's columns to the working ones."""
        keys = [(text, k) for text, value in numbers.items() for k in range(value.shape[1])]
        columns, powers = [numbers[text][:, k] for text, k in keys], [_order(*key) for key in keys]
        weights = bulk_weights(
            [x for x, order in zip(columns, powers, strict=True) if order.total() == 1], len(frame)
        )
        has_constant = any(all(full for _, full in term) for term in self.products)
        if by_group and not has_constant:
            self.origins = {text: weights @ x for text, x in numbers.items() if not is_indicator(x)}
        units = dict(
            zip(keys, typical_changes(columns, powers, weights, has_constant or by_group), strict=True)
        )
        orders: list[Order] = []
        bases = [self._add(term, numbers, units, orders, by_group) for term in self.products]
        basis = block_diag(np.empty((0, 0)), *bases)
        self.conditioning, redundant = orthogonalise(self.columns(frame).values, basis, orders, weights)
        self.redundant = "" if redundant is None else self.labels[redundant]

    def _add(
        self,
        term: list[tuple[str, bool]],
        numbers: dict[str, np.ndarray],
        units: dict[tuple[str, int], float],
        orders: list[Order],
        by_group: bool,
    ) -> np.ndarray:
        """Add a term's labels, contrasts and orders, and return the basis of its columns."""
        parts = [self._labels(text, full, numbers) for text, full in term]
        name = ":".join(label(parse(text)) for text, _ in term) or "Intercept"
        start, size = len(self.labels), prod(map(len, parts))
        if start + size > MOST_COLUMNS:
            raise InputError(
                f"With {name!r} the formula passes the limit of {MOST_COLUMNS} fixed columns. "
                "A factor with many levels belongs in a group term, as (1|g)."
            )
        # Without an intercept, the cells of the first factor stand in for it.
        cells = all(full for _, full in term) and not any(self.is_intercept)
        self.labels += [":".join(each) or "Intercept" for each in product(*parts)]
        self.term_of += [name] * size
        self.is_intercept += [cells] * size
        if cells:
            return self._add_cells(term, start, size, orders, by_group)
        coding, levels = _crossed_levels(
            [(len(self.levels[text]), full) for text, full in term if text in self.levels]
        )
        positions, basis = np.arange(size).reshape([len(part) for part in parts]), np.zeros((size, size))
        orders += [Counter()] * size
        choices: list[Any] = [
            range(numbers[text].shape[1]) if text in numbers else [None] for text, _ in term
        ]
        for chosen in product(*choices):  # a column of each numeric variable
            at = positions[tuple(slice(None) if k is None else k for k in chosen)].ravel()
            keys = [(text, k) for (text, _), k in zip(term, chosen, strict=True)]
            unit = prod(units.get(key, 1.0) for key in keys)
            basis[np.ix_(at, at)] = coding / unit
            for position in start + at:
                orders[position] = sum((_order(text, k or 0) for text, k in keys), Counter())
            names_ = (
                label(parse(text)) if k is None else part[k]
                for (text, k), part in zip(keys, parts, strict=True)
            )
            self.contrasts.append(
                Contrast(self.labels[start + at[0]], start + at, False, coding[0, 0] / unit, np.eye(1))
                if len(at) == 1
                else Contrast(":".join(names_), start + at, False, 1 / unit, levels)
            )
        return basis

    def _add_cells(
        self, term: list[tuple[str, bool]], start: int, size: int, orders: list[Order], apart: bool
    ) -> np.ndarray:
        """Cell means are an intercept and a factor in other words, unless each is to have a scale of its own."""
        if apart or size == 1:
            orders += [Counter()] * size
            self.contrasts += [
                Contrast(self.labels[at], np.array([at]), True, 1.0, np.eye(1))
                for at in range(start, start + size)
            ]
            return np.eye(size)
        orders += [Counter(), *[sum((_order(text, 0) for text, _ in term), Counter())] * (size - 1)]
        self.contrasts += [
            Contrast("Intercept", np.array([start]), True, 1.0, np.eye(1)),
            Contrast(self.term_of[start], start + np.arange(1, size), False, 1.0, _deviations(size)),
        ]
        return np.column_stack([np.ones(size), level_basis(size)])

    def _labels(self, text: str, full: bool, numbers: dict[str, np.ndarray]) -> list[str]:
        node = parse(text)
        if text in self.levels:
            return [f"{label(node)}[{level}]" for level in self.levels[text][not full :]]
        is_polynomial = isinstance(node, Call) and node.function == "poly"
        n = numbers[text].shape[1]
        return [f"{node}[{k + 1}]" for k in range(n)] if n > 1 or is_polynomial else [label(node)]

    @property
    def contrast_of(self) -> np.ndarray:
        """Each column's contrast."""
        found = np.empty(len(self.labels), dtype=int)
        for number, contrast in enumerate(self.contrasts):
            found[contrast.at] = number
        return found

    def parameters(self) -> list[Parameter]:
        roles: list[Role] = [
            "governed" if self.governed else "intercept" if self.contrasts[number].is_intercept else "slope"
            for number in self.contrast_of
        ]
        return [Parameter(*each) for each in zip(self.labels, self.term_of, roles, strict=True)]

    def slopes(self) -> list[Slopes]:
        return [
            Slopes(each.at, each.levels)
            for each in self.contrasts
            if not (each.is_intercept or self.governed)
        ]

    def scale_suffix(self, contrast: Contrast) -> str:
        """Where these coefficients vary by species or group: ".sd" for a scale that is one row's spread.

        An intercept's is at the average row. A slope's row, though, is at 0 and at the reference levels.
        """
        alone = len(contrast.at) == 1 and np.count_nonzero(self.conditioning[contrast.at]) == 1
        return ".sd" if contrast.is_intercept or (alone and contrast.name in self.labels) else ".scale"

    def other_spreads(self, scales: np.ndarray, mixing: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """The spread of each row that no scale states, from draw-by-contrast working scales.

        `mixing` has, for each draw, the Cholesky factor of the columns' correlations.
        """
        stated = {each.name for each in self.contrasts if self.scale_suffix(each) == ".sd"}
        found = {}
        for text, weights in zip(self.labels, self.conditioning, strict=True):
            if text not in stated:
                parts = weights * scales[:, self.contrast_of]
                found[text] = np.linalg.norm(parts if mixing is None else np.vecmat(parts, mixing), axis=1)
        return found

    def columns(self, frame: pd.DataFrame, terms: Collection[str] | None = None) -> Columns:
        blocks = [np.empty((len(frame), 0))]
        for name, term in zip(dict.fromkeys(self.term_of), self.products, strict=True):
            if terms is None or name in terms:
                factors = (self._variable(text, full, frame) for text, full in term)
                blocks.append(reduce(row_products, factors, np.ones((len(frame), 1))))
        return Columns(
            np.hstack(blocks), np.flatnonzero([terms is None or name in terms for name in self.term_of])
        )

    def _variable(self, text: str, full: bool, frame: pd.DataFrame) -> np.ndarray:
        node = parse(text)
        if text in self.levels:
            codes = self.variables.known_codes(node, frame, self.levels[text])
            return (codes[:, None] == np.arange(not full, len(self.levels[text]))).astype(float)
        value = self.variables.value(node, frame)
        if isinstance(value, pd.Categorical):
            value = self.variables.numbers(node, frame, "The fitted model")
        return (value if value.ndim == 2 else value[:, None]) - self.origins.get(text, 0)

    def factors(self) -> dict[str, list[str]]:
        return self.levels

    def working(self, columns: Columns) -> Columns:
        return replace(columns, values=columns.values @ self.conditioning)

    def to_user(self) -> tuple[sparse.sparray, np.ndarray]:
        return sparse.csr_array(self.conditioning), -self.offset_centre * np.array(self.is_intercept, float)

    def inputs(self) -> dict[str, list[str]]:
        return {
            name: [column for text, _ in term for column in names(parse(text))]
            for name, term in zip(dict.fromkeys(self.term_of), self.products, strict=True)
        }


def _order(text: str, column: int) -> Order:
    """A variable with several columns is a polynomial, and they are its powers."""
    return Counter({name: (column + 1) * degree for name, degree in degrees(parse(text)).items()})


def _deviations(n_levels: int) -> np.ndarray:
    basis = level_basis(n_levels)
    return (basis - basis.mean(axis=0)) / np.sqrt(1 - 1 / n_levels)


def _crossed_levels(factors: list[tuple[int, bool]]) -> tuple[np.ndarray, np.ndarray]:
    """For factors of these sizes, which keep every level or not: the basis of their columns, and each cell's."""
    coding: np.ndarray = np.eye(1)
    cells: np.ndarray = np.eye(1)
    for n, full in factors:
        coding = np.kron(coding, np.eye(n) if full else level_basis(n)[1:])
        cells = np.kron(cells, np.eye(n) if full else _deviations(n))
    return coding, cells


def _choose_coding(formula: Formula, factors: set[str]) -> list[list[tuple[str, bool]]]:
    """R's rule: a factor drops its first level where the term without it is already in the model."""
    coded: list[list[tuple[str, bool]]] = [[]] if formula.intercept else []
    earlier: list[set[str]] = []
    has_constant = formula.intercept
    for term in formula.products:
        texts = [str(node) for node in term]
        covered = {
            text: any(set(texts) - {text} <= other for other in earlier) if len(texts) > 1 else has_constant
            for text in texts
        }
        coded.append([(text, text in factors and not covered[text]) for text in texts])
        has_constant |= set(texts) <= factors
        earlier.append(set(texts))
    return coded

"""Fixed effects and offsets."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from math import prod

import numpy as np
import pandas as pd
from scipy import sparse

from occzoo.errors import InputError
from occzoo.predictors.expressions import Variables, check_functions, degrees
from occzoo.predictors.formula import Formula
from occzoo.predictors.syntax import Call, Node, label, names, parse
from occzoo.predictors.terms import Columns, Parameter, Term, row_products

MOST_COLUMNS = 1000
# Below this share of a column's size, what lower-order terms leave of it is rounding error.
_RESOLUTION = 1e-13


@dataclass
class Offset(Term):
    expression: str
    centre: float  # moved into the intercept, whose prior is then about the average site

    @classmethod
    def learn(cls, call: Call, frame: pd.DataFrame, used: np.ndarray, centred: bool) -> "Offset":
        if len(call.arguments) != 1 or call.keywords:
            raise InputError(f"{str(call)!r} takes one expression, as in offset(log(area)).")
        check_functions(call.arguments[0])
        term = cls(str(call), Variables(), str(call.arguments[0]), 0.0)
        offset = np.asarray(term.columns(frame).offset)
        return replace(term, centre=float(offset[used].mean()) if centred else 0.0)

    def parameters(self) -> list[Parameter]:
        return []

    def columns(self, frame: pd.DataFrame) -> Columns:
        offset = self.variables.numbers(parse(self.expression), frame, self.name)
        return Columns(np.empty((len(frame), 0)), np.empty(0, dtype=int), offset)

    def working(self, columns: Columns) -> Columns:
        return replace(columns, offset=columns.offset - self.centre)

    def to_user(self) -> tuple[sparse.sparray, np.ndarray]:
        return sparse.csr_array((0, 0)), np.empty(0)

    def inputs(self) -> dict[str, list[str]]:
        return {self.name: list(names(parse(self.expression)))}


@dataclass
class Fixed(Term):
    """All of a formula's fixed columns together, since each is conditioned on the lower-order ones."""

    products: list[list[tuple[str, bool]]]  # for each term, its variables, and whether one keeps every level
    levels: dict[str, list[str]]
    labels: list[str]
    term_of: list[str]
    is_intercept: list[bool]
    conditioning: np.ndarray
    offset_centre: float = 0.0
    governed: bool = False  # whether other parameters set these coefficients' prior
    redundant: str = ""  # a column that the fitted rows cannot tell from the others

    @classmethod
    def learn(
        cls, formula: Formula, frame: pd.DataFrame, used: np.ndarray, variables: Variables | None = None
    ) -> "Fixed":
        variables = variables or Variables()
        values = {node: variables.value(node, frame) for term in formula.products for node in term}
        levels = {
            str(node): list(value[used].remove_unused_categories().categories)
            for node, value in values.items()
            if isinstance(value, pd.Categorical)
        }
        for text, found in levels.items():
            if len(found) < 2:
                raise InputError(
                    f"{text!r} has the one level {found[0]!r} in the surveyed data. Leave it out."
                )
        products = _choose_coding(formula, set(levels))
        term = cls("fixed", variables, products, levels, [], [], [], np.empty((0, 0)))
        orders = term._name_columns(values)
        term._condition(term.columns(frame[used]).values, orders)
        return term

    def _name_columns(self, values: dict[Node, np.ndarray]) -> list[Counter[str]]:
        """Fill in the labels, and return each column's degree in each variable."""
        orders: list[Counter[str]] = []
        for term in self.products:
            parts = [self._parts(parse(text), full, values[parse(text)]) for text, full in term]
            name = ":".join(label(parse(text)) for text, _ in term) or "Intercept"
            if len(orders) + prod(map(len, parts)) > MOST_COLUMNS:
                raise InputError(
                    f"With {name!r} the formula passes the limit of {MOST_COLUMNS} fixed columns. "
                    "A factor with many levels belongs in a group term, as (1|g)."
                )
            # Without an intercept, the cells of the first factor stand in for it.
            cells = all(full for _, full in term) and not any(self.is_intercept)
            for combination in product(*parts):
                self.labels.append(":".join(text for text, _ in combination) or "Intercept")
                self.term_of.append(name)
                self.is_intercept.append(cells)
                orders.append(Counter() if cells else sum((order for _, order in combination), Counter()))
        return orders

    def _parts(self, node: Node, full: bool, value: np.ndarray) -> list[tuple[str, Counter[str]]]:
        order = Counter(degrees(node))
        if str(node) in self.levels:
            return [(f"{label(node)}[{level}]", order) for level in self.levels[str(node)][not full :]]
        if value.ndim == 1:
            return [(label(node), order)]
        powers = range(1, value.shape[1] + 1)
        return [(f"{node}[{k}]", Counter({name: k * n for name, n in order.items()})) for k in powers]

    def _condition(self, raw: np.ndarray, orders: list[Counter[str]]) -> None:
        """Make each column orthogonal to its lower-order ones, with a mean square of one."""
        working, self.conditioning = raw.copy(order="F"), np.eye(len(orders))
        for j in sorted(range(len(orders)), key=lambda j: orders[j].total()):
            if self.is_intercept[j]:
                continue
            lower = [i for i, order in enumerate(orders) if order < orders[j]]
            for _ in range(2):  # the second pass removes the rounding error of the first
                weights = np.linalg.lstsq(working[:, lower], working[:, j])[0]
                working[:, j] -= working[:, lower] @ weights
                self.conditioning[:, j] -= self.conditioning[:, lower] @ weights
            size = np.sqrt(np.mean(working[:, j] ** 2))
            if size <= _RESOLUTION * np.sqrt(np.mean(raw[:, j] ** 2)):
                working[:, j], self.conditioning[:, j] = 0.0, np.eye(len(orders))[j]
            else:
                working[:, j] /= size
                self.conditioning[:, j] /= size
        pivots = np.zeros(len(orders))
        pivots[: min(raw.shape)] = np.abs(np.diag(np.linalg.qr(working, mode="r")))
        self.redundant = next((self.labels[j] for j in np.flatnonzero(pivots < 1e-7 * len(raw) ** 0.5)), "")

    def parameters(self) -> list[Parameter]:
        return [
            Parameter(text, term, "governed" if self.governed else "intercept" if intercept else "slope")
            for text, term, intercept in zip(self.labels, self.term_of, self.is_intercept, strict=True)
        ]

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
        return value if value.ndim == 2 else value[:, None]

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

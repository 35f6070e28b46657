"""A formula as learned from a table: everything needed to evaluate it on any other."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from occzoo.predictors.fixed import Fixed, Offset
from occzoo.predictors.formula import Formula
from occzoo.predictors.syntax import Call, names, parse
from occzoo.predictors.terms import Columns, Parameter, Term


@dataclass
class Design:
    formula: str
    terms: list[Term]  # the fixed effects first

    @classmethod
    def learn(cls, formula: Formula, frame: pd.DataFrame, used: np.ndarray) -> "Design":
        """`used` marks the rows that bear on the likelihood. They lack no covariate; others may."""
        complete = frame.notna().all(axis=1).to_numpy()
        frame, used = frame[complete], used[complete]
        fixed = Fixed.learn(formula, frame, used)
        terms: list[Term] = [fixed]
        for node in formula.specials:
            if isinstance(node, Call) and node.function == "offset":
                terms.append(offset := Offset.learn(node, frame, used, centred=any(fixed.is_intercept)))
                fixed.offset_centre += offset.centre
        return cls(formula.text, terms)

    @property
    def fixed(self) -> Fixed:
        assert isinstance(self.terms[0], Fixed)
        return self.terms[0]

    def placed(self) -> Iterator[tuple[Term, int]]:
        """Each term, and the position of its first parameter."""
        start = 0
        for term in self.terms:
            yield term, start
            start += len(term.parameters())

    def parameters(self) -> list[Parameter]:
        return [parameter for term in self.terms for parameter in term.parameters()]

    def inputs(self) -> dict[str, list[str]]:
        """The data columns of each term, by the term's name."""
        return {name: columns for term in self.terms for name, columns in term.inputs().items()}

    def covariates(self, terms: Collection[str] | None = None) -> list[str]:
        chosen = (columns for name, columns in self.inputs().items() if terms is None or name in terms)
        return list(dict.fromkeys(column for columns in chosen for column in columns))

    def column_levels(self, frame: pd.DataFrame) -> dict[str, list[Any]]:
        """For each column that serves as a factor, a value of it for each level, the reference first."""
        found: dict[str, list[Any]] = {}
        for term in self.terms:
            for text, levels in term.factors().items():
                codes, rows = np.unique(term.variables.codes(parse(text), frame, levels), return_index=True)
                for name in names(parse(text)):
                    found.setdefault(name, list(frame[name].iloc[rows[codes >= 0]].drop_duplicates()))
        return found

    def evaluable(self, frame: pd.DataFrame) -> np.ndarray:
        """Which rows lack no covariate and have no unknown level."""
        usable = frame.notna().all(axis=1).to_numpy(copy=True)
        for term in self.terms:
            usable[usable] = term.knows(frame[usable])
        return usable

    def working_columns(self, frame: pd.DataFrame) -> list[Columns]:
        """Conditioned columns for the kernels, with zeros in the rows that cannot be evaluated."""
        usable = self.evaluable(frame)

        def spread(values: np.ndarray) -> np.ndarray:
            whole = np.zeros((len(frame), *values.shape[1:]), dtype=values.dtype)
            whole[usable] = values
            return whole

        result = []
        for term, start in self.placed():
            columns = term.working(term.columns(frame[usable]))
            at = columns.at if columns.at.ndim == 1 else spread(columns.at)
            offset = spread(np.broadcast_to(columns.offset, len(columns.values)))
            result.append(Columns(spread(columns.values), start + at, offset))
        return result

    def evaluate(
        self, frame: pd.DataFrame, coefficients: np.ndarray, terms: Collection[str] | None = None
    ) -> np.ndarray:
        """The predictor, or the sum of some terms: draw by row, from draw-by-parameter coefficients."""
        eta = np.zeros((len(coefficients), len(frame)))
        for term, start in self.placed():
            if terms is not None and not set(terms) & set(term.inputs()):
                continue
            own = coefficients[:, start : start + len(term.parameters())]
            columns = self.fixed.columns(frame, terms) if term is self.fixed else term.columns(frame)
            eta += columns.times(own)
        return eta

    def to_user(self) -> tuple[sparse.sparray, np.ndarray]:
        matrices, shifts = zip(*(term.to_user() for term in self.terms), strict=True)
        return sparse.block_diag(matrices, format="csr"), np.concatenate(shifts)

"""offset(): a term whose coefficient is 1."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from occzoo.errors import InputError
from occzoo.predictors.expressions import Variables, check_functions
from occzoo.predictors.syntax import Call, names, parse
from occzoo.predictors.terms import Columns, Parameter, Term

_WIDEST_OFFSET = 50  # on the link scale: a ratio of 5e21 between two rows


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
        if np.ptp(offset[used]) > _WIDEST_OFFSET:
            raise InputError(
                f"{str(call)!r} runs from {offset[used].min():g} to {offset[used].max():g}, but an offset is added "
                f"on the log or logit scale. For an area or a duration, write offset(log({term.expression}))."
            )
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

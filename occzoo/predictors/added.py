"""A term that the user wrote in PyMC. Only its draws at the fitted rows are known, so those are its parameters."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from occzoo.predictors.expressions import BadRow
from occzoo.predictors.terms import Columns, Parameter, Term


@dataclass
class Added(Term):
    species: list[str]  # the keys of the predictors that it is added to
    ids: dict[str, list[str]]  # of its rows, by column

    def parameters(self) -> list[Parameter]:
        rows = zip(*self.ids.values(), strict=True)
        return [Parameter(f"{self.name}[{'/'.join(row)}]", self.name, "added") for row in rows]

    def _rows(self, frame: pd.DataFrame) -> np.ndarray:
        wanted = pd.MultiIndex.from_frame(frame[list(self.ids)].astype("str"))
        return pd.MultiIndex.from_arrays(list(self.ids.values())).get_indexer(wanted)

    def knows(self, frame: pd.DataFrame) -> np.ndarray:
        return self._rows(frame) >= 0

    def columns(self, frame: pd.DataFrame) -> Columns:
        if ((rows := self._rows(frame)) < 0).any():
            raise BadRow(f"{self.name} is known only at the fitted rows", frame.index[rows.argmin()])
        return Columns(np.ones((len(frame), 1)), rows[:, None])

    def working(self, columns: Columns) -> Columns:
        return columns

    def to_user(self) -> tuple[sparse.sparray, np.ndarray]:
        size = len(self.ids["site"])
        return sparse.eye_array(size), np.zeros(size)

    def inputs(self) -> dict[str, list[str]]:
        return {self.name: list(self.ids)}

    def surface(self, along: Collection[str]) -> list[str]:
        return list(self.ids)

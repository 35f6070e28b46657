"""What every kind of term provides: columns, parameters, and the link between two sets of units.

The sampler sees *working* coefficients, on columns conditioned so that the default priors mean the same in
any units. Users see coefficients of their own columns: `user = to_user @ working + shift`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from enum import IntEnum
from typing import ClassVar, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from occzoo.predictors.expressions import Variables
from occzoo.predictors.mixing import Chain, Correlated
from occzoo.predictors.priors import Prior
from occzoo.predictors.syntax import parse
from occzoo.predictors.unseen import Unseen
from occzoo.tensors import Tensor

Role = Literal["intercept", "slope", "scale", "local", "range", "correlation", "effect", "governed", "added"]


@dataclass(frozen=True)
class Columns:
    """A term's share of a predictor: `sum_j values[:, j] * coefficients[at[..., j]] + offset`."""

    values: np.ndarray  # row by column
    at: np.ndarray  # a position among the term's parameters for each column, or for each row and column
    offset: np.ndarray | float = 0.0
    # For each column found by row, a further coefficient that multiplies it.
    loadings: np.ndarray | None = None

    @property
    def loadings_or_none(self) -> np.ndarray:
        return np.full(self.values.shape[1], -1) if self.loadings is None else self.loadings

    def at_rows(self, rows: np.ndarray) -> "Columns":
        offset = np.broadcast_to(self.offset, len(self.values))
        return Columns(
            self.values[rows], self.at if self.at.ndim == 1 else self.at[rows], offset[rows], self.loadings
        )

    def times(self, coefficients: Tensor) -> Tensor:
        """Draw by row, from draw-by-parameter coefficients."""
        if self.at.ndim == 1:
            eta = coefficients[:, self.at] @ self.values.T
        else:
            parts = [
                coefficients[:, at] * values for values, at in zip(self.values.T, self.at.T, strict=True)
            ]
            if self.loadings is not None:
                parts = [
                    part * coefficients[:, at, None] for part, at in zip(parts, self.loadings, strict=True)
                ]
            eta = sum(parts)
        return eta + self.offset if np.any(self.offset) else eta


@dataclass(frozen=True)
class Parameter:
    label: str
    term: str  # the name by which priors and predictions choose it, besides its label
    role: Role
    default: Prior | None = None  # in working units; None where the process decides, and for effects
    on_process_scale: bool = False  # whether that default, a half-normal, widens with the process's slopes


@dataclass(frozen=True)
class Effects:
    """Coefficients that are normal, about zero or a mean. Positions count from the term's first parameter."""

    at: np.ndarray
    # An effect-by-parameter matrix, and those parameters: what the effects trade off against in the posterior.
    anchor: tuple[np.ndarray, np.ndarray] | None = None
    is_mean: bool = False  # whether that is also their prior mean


class Rule(IntEnum):
    """How an effect's prior sd follows from the parameters `first` and `second`, and the numbers a, b and c."""

    GIVEN = 0  # by the term's definition
    SCALED = 1  # first
    TENSOR = 2  # (a / first^2 + b / second^2)^-1/2
    MATERN = 3  # first exp(a) second^-3/2 (12 / second^2 + b)^-c
    HORSESHOE = 4  # (1 / (first second)^2 + a)^-1/2
    UNIT = 5  # 1


@dataclass(frozen=True)
class Shortcut:
    """`Term.effect_sds` in a form that the kernel knows."""

    rule: np.ndarray | Rule = Rule.GIVEN
    first: np.ndarray | int = 0
    second: np.ndarray | int = 0
    a: np.ndarray | float = 0.0
    b: np.ndarray | float = 0.0
    c: np.ndarray | float = 0.0


@dataclass(frozen=True)
class Slopes:
    """Coefficients that together make one effect, and so take one share of the default prior for slopes."""

    at: np.ndarray
    levels: np.ndarray | None = None  # as in JointPrior


@dataclass(frozen=True)
class SiteEffects:
    """Effects that bear on one site's records alone, and are independent between sites."""

    at: np.ndarray  # site by effect: a position among the term's parameters, or -1 at a site without records
    # From draws of the term's parameters to their prior's Cholesky factors.
    root: Callable[[np.ndarray], np.ndarray]


@dataclass
class Term(ABC):
    """A term as it was learned from the fitted data. Its fields are saved with a fit."""

    name: str
    variables: Variables = field(repr=False)

    in_words: ClassVar[str] = ""  # a sentence for a methods paragraph, with the [keys] of works to cite
    has_groups: ClassVar[bool] = False  # whether a prediction's groups= applies to it
    mixes_slowly: ClassVar[bool] = False  # as where a few scalars rule an effect at every site

    @abstractmethod
    def parameters(self) -> list[Parameter]: ...

    @abstractmethod
    def columns(self, frame: pd.DataFrame) -> Columns:
        """In the user's units, for rows that lack no covariate."""

    @abstractmethod
    def working(self, columns: Columns) -> Columns:
        """The same columns, conditioned."""

    @abstractmethod
    def to_user(self) -> tuple[sparse.sparray, np.ndarray]:
        """The matrix and the shift that take working values to the user's units."""

    @abstractmethod
    def inputs(self) -> dict[str, list[str]]:
        """The data columns that each named part of the term reads."""

    def predict(
        self, frame: pd.DataFrame, coefficients: np.ndarray, groups: str, unseen: Unseen
    ) -> np.ndarray:
        """Draw by row, at any rows, from draws in the user's units that start at the term's first parameter."""
        return self.columns(frame).times(coefficients)

    def inputs_for_new_groups(self) -> list[str]:
        return []

    def slopes(self) -> list[Slopes]:
        return []

    def effects(self) -> Effects | None:
        """The coefficients whose prior sd the term's own parameters set."""
        return None

    def effect_sds(self, scalars: Tensor) -> Tensor:
        """The definition of those sds: draw by effect, from draws of the parameters that come before the effects."""
        raise NotImplementedError

    def shortcut(self) -> Shortcut:
        return Shortcut()

    def surface(self, along: Collection[str]) -> list[str]:
        """The columns that have no typical value, so that a curve `along` others is averaged over them."""
        return []

    def at_average_row(self) -> dict[int, float]:
        """The mean of each working column that is not centred, apart from an intercept."""
        return {}

    def derived(self, working: np.ndarray) -> dict[str, np.ndarray]:
        """Further rows for the summary, by label, from draws of the term's working parameters."""
        return {}

    def mixing(self) -> Correlated | Chain | None:
        return None

    def site_effects(self, frame: pd.DataFrame, sites: np.ndarray, n_sites: int) -> SiteEffects | None:
        """If it has any, judging by the fitted rows and their `sites`."""
        return None

    def shortest_range(self) -> float:
        """Where its second parameter is a range: the shortest that it can tell, in working units."""
        return 0.0

    def pooled_scales(self) -> dict[int, int]:
        """The positions of scales whose prior is on their ratio to another, with that one's."""
        return {}

    def align(self, values: np.ndarray) -> None:
        """Turn draws that are identified only up to a rotation to one orientation, in place."""
        return

    def note(self) -> str:
        """What a printed fit must say of how the term read its columns."""
        return ""

    def factors(self) -> dict[str, list[str]]:
        """The levels of each expression that the term treats as a factor."""
        return {}

    def knows(self, frame: pd.DataFrame) -> np.ndarray:
        """Which rows have only levels that the fitted data had."""
        known = np.ones(len(frame), dtype=bool)
        for text, levels in self.factors().items():
            known &= self.variables.codes(parse(text), frame, levels) >= 0
        return known


def row_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Every column of one matrix times every column of the other, the latter changing fastest."""
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), left.shape[1] * right.shape[1])

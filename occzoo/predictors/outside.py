"""The base class of users' own terms."""

from abc import abstractmethod
from dataclasses import dataclass
from inspect import signature
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse

from occzoo.errors import InputError, suggestion
from occzoo.predictors import terms
from occzoo.predictors.expressions import Variables, check_functions, constant
from occzoo.predictors.priors import Prior
from occzoo.predictors.syntax import Call, names, parse
from occzoo.predictors.terms import Columns, Effects, Parameter
from occzoo.registry import registered
from occzoo.tensors import Tensor


@dataclass
class Term(terms.Term):
    """A term of your own: the columns of a `basis`, whose coefficients are normal about 0, with the `sd` you give.

    Once the class is registered, formulas call it by the name in `function`. `scalars` has the prior of each
    positive parameter that `sd` takes. The columns are centred for you, over the fitted rows.

    Example:
        >>> @oz.register
        ... class Steps(oz.Term):
        ...     function = "steps"
        ...
        ...     def learn(self, x, k=4):
        ...         return {"edges": np.quantile(x, np.arange(1, k) / k)}
        ...
        ...     def basis(self, x):
        ...         return 1.0 * (x[:, None] > self.learned["edges"])
        >>> oz.Occupancy("~ steps(elevation, k=5)").coefficients(foxes)
    """

    covariates: list[str]
    learned: dict[str, Any]
    means: np.ndarray

    function: ClassVar[str]
    scalars: ClassVar[dict[str, Prior]] = {"sd": Prior("HalfNormal", sigma=1)}

    def learn(self, *covariates: np.ndarray) -> dict[str, Any]:
        """What `basis` needs of the fitted rows, as numbers, text and arrays. It is kept, and saved, as `learned`.

        The formula's options, such as k=5, come as keywords.
        """
        return {}

    @abstractmethod
    def basis(self, *covariates: np.ndarray) -> np.ndarray:
        """Row by column, in NumPy, at any rows."""

    def sd(self, *scalars: Tensor) -> Tensor:
        """Each coefficient's prior sd, in PyTensor. Each scalar is a column, to broadcast against a row of numbers."""
        return scalars[0]

    @classmethod
    def called(cls, call: Call, frame: pd.DataFrame) -> "Term":
        for node in call.arguments:
            check_functions(node)
        name, covariates = str(Call(call.function, call.arguments)), [str(node) for node in call.arguments]
        term = cls(name, Variables(), covariates, {}, np.zeros(1))
        options, taken = (
            {key: constant(node) for key, node in call.keywords},
            signature(term.learn).parameters,
        )
        if not any(each.kind == each.VAR_KEYWORD for each in taken.values()):
            for key in (key for key in options if key not in taken):
                raise InputError(
                    f"{name} has no option {key}=. {suggestion(key, list(taken)[len(covariates) :])}"
                )
        term.learned = term.learn(*term._values(frame), **options)
        term._require_rows_alone(frame)
        term.means = term.columns(frame).values.mean(axis=0)
        return term

    def _require_rows_alone(self, frame: pd.DataFrame) -> None:
        values = self._values(frame)
        some, whole = np.argsort(values[0])[len(frame) // 4 : len(frame) // 2 + 1], self.basis(*values)
        with np.errstate(all="ignore"):
            part = self.basis(*(each[some] for each in values))
        if np.shape(part)[1:] != np.shape(whole)[1:] or not np.allclose(part, whole[some], equal_nan=True):
            raise InputError(
                f"The basis of {self.name} at a row changes with the other rows, so predictions would be wrong. Work "
                "out ranges, means and knots in learn, and read them from self.learned."
            )

    def _values(self, frame: pd.DataFrame) -> list[np.ndarray]:
        return [self.variables.numbers(parse(text), frame, self.name) for text in self.covariates]

    def parameters(self) -> list[Parameter]:
        return [
            *(
                Parameter(f"{self.name}.{own}", self.name, "scale", prior)
                for own, prior in self.scalars.items()
            ),
            *(Parameter(f"{self.name}[{at + 1}]", self.name, "effect") for at in range(len(self.means))),
        ]

    def effects(self) -> Effects:
        return Effects(len(self.scalars) + np.arange(len(self.means)))

    def effect_sds(self, scalars: Tensor) -> Tensor:
        own = (scalars[:, at, None] for at in range(len(self.scalars)))
        return self.sd(*own) * np.ones((1, len(self.means)))

    def columns(self, frame: pd.DataFrame) -> Columns:
        values = np.asarray(self.basis(*self._values(frame)), float)
        if values.ndim != 2 or len(values) != len(frame) or not np.isfinite(values).all():
            raise InputError(
                f"The basis of {self.name} must be finite, with a row for each of {len(frame):,} rows."
            )
        return Columns(values - self.means, len(self.scalars) + np.arange(values.shape[1]))

    def working(self, columns: Columns) -> Columns:
        return columns

    def to_user(self) -> tuple[sparse.sparray, np.ndarray]:
        size = len(self.scalars) + len(self.means)
        return sparse.eye_array(size), np.zeros(size)

    def inputs(self) -> dict[str, list[str]]:
        return {self.name: [name for text in self.covariates for name in names(parse(text))]}


def outside_terms() -> dict[str, type[Term]]:
    """By the name that formulas use."""
    return {kind.function: kind for kind in registered(Term).values()}

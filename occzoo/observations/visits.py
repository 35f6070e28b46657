"""The visits that an observation explains, and what its kernel makes of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from occzoo.errors import InputError
from occzoo.runtime.elementary import IMPOSSIBLE
from occzoo.runtime.program import Scratch, Step
from occzoo.tensors import Tensor


@dataclass(frozen=True)
class Visits:
    """Each array has a value for each visit. `visits["name"]` is one of the observation's `columns`.

    Where species are observed jointly, each has a row of y and of the amounts.
    """

    y: Tensor  # NaN where unrecorded
    amounts: Mapping[str, Tensor]
    unit: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=int))
    n_units: int = 0
    # Equal for visits to one unit that differ in nothing but y and trials.
    design_row: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=int))
    # Equal for visits to one unit at which every predictor but the first has the same covariates.
    later_row: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=int))

    def __getitem__(self, name: str) -> Tensor:
        if name not in self.amounts:
            raise InputError(f"To read visits[{name!r}], list it in the observation's columns = ({name!r},).")
        return self.amounts[name]

    @property
    def share(self) -> Tensor:
        """The visit's effort, as a share of the full one."""
        return self.amounts["share"]

    @property
    def trials(self) -> Tensor:
        """How many visits the record is a total of."""
        return self.amounts["trials"]

    def earlier(self, values: Tensor) -> Tensor:
        """For each visit, the sum of a value over the earlier recorded visits to its unit."""
        before, order = values.cumsum(axis=-1) - values, self["order"].astype("int64")
        return before - before[..., (order * 0 + 1).cumsum() - 1 - order]

    def take(self, rows: np.ndarray, unit: np.ndarray, n_units: int) -> "Visits":
        """Some of the visits, with their units numbered anew."""
        amounts = {name: values[..., rows] for name, values in self.amounts.items()}
        return Visits(self.y[..., rows], amounts, unit, n_units, self.design_row[rows], self.later_row[rows])

    @staticmethod
    def joined(several: Sequence["Visits"], join: Callable[[list[np.ndarray]], np.ndarray]) -> "Visits":
        """Their records and amounts alone."""
        amounts = {name: join([each[name] for each in several]) for name in several[0].amounts}
        return Visits(join([each.y for each in several]), amounts)

    @cached_property
    def _collapsed(self) -> tuple[np.ndarray, np.ndarray]:
        _, first, inverse = np.unique(self.design_row, return_index=True, return_inverse=True)
        return first, inverse

    @property
    def distinct(self) -> np.ndarray:
        """One visit for each design row."""
        return self._collapsed[0]

    def by_row(self, values: np.ndarray) -> np.ndarray:
        """Sum a value over the visits of each design row. NaN counts as zero."""
        return np.bincount(self._collapsed[1], np.nan_to_num(values), len(self.distinct)).astype(float)

    def by_unit(self, values: np.ndarray) -> np.ndarray:
        """Sum a value over the visits to each unit. NaN counts as zero."""
        return np.bincount(self.unit, np.nan_to_num(values), self.n_units).astype(float)

    def ruling_out(self, states: np.ndarray, found: np.ndarray) -> np.ndarray:
        """State by unit: evidence that rules out the marked `states` wherever a visit `found` something."""
        return np.where(np.outer(states, self.by_unit(found) > 0), IMPOSSIBLE, 0.0)


@dataclass(frozen=True)
class Steps:
    """`forward` adds to the table. `backward` carries the table's weights back to the predictors."""

    rows: np.ndarray  # the visit whose covariates each column of eta takes
    eta: Scratch
    d_eta: Scratch
    fixed: np.ndarray | float  # the part of the evidence that no predictor changes
    forward: list[Step]
    backward: list[Step]
    # Rows, eta and d_eta, if the first predictor has its own.
    first: tuple[np.ndarray, Scratch, Scratch] | None = None

    def followed_by(self, later: "Steps") -> "Steps":
        """These steps for the first predictor, and those, with their `fixed`, for the rest."""
        forward, backward = self.forward + later.forward, self.backward + later.backward
        return replace(later, first=(self.rows, self.eta, self.d_eta), forward=forward, backward=backward)

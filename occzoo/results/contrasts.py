"""How a quantity changes between two values of a covariate, or between two scenarios."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from occzoo.errors import InputError, listing
from occzoo.results.answers import Answer
from occzoo.results.averages import Averaging, first_season_note
from occzoo.results.grids import by_tiles, is_tiled
from occzoo.results.prediction import Predictions
from occzoo.results.rows import NewData, Rows, opened, usable_in_all
from occzoo.results.typical import Covariate

_KINDS = {"difference": (np.subtract, 0.0), "ratio": (np.divide, 1.0)}  # each with the value of no change

type Scenario = tuple[NewData, dict[str, Any]]  # the rows, and the covariates that are set there


def scenarios(change: Any, newdata: NewData, at: Mapping[str, Any], kind: str) -> list[Scenario]:
    if kind not in _KINDS:
        raise InputError(f"kind must be one of {listing(_KINDS)}, not {kind!r}.")
    if isinstance(change, Mapping) and change and all(np.shape(pair) == (2,) for pair in change.values()):
        return [
            (newdata, {**at, **{name: list(pair)[end] for name, pair in change.items()}}) for end in (0, 1)
        ]
    if (
        isinstance(change, list | tuple)
        and len(change) == 2
        and newdata is None
        and not any(isinstance(each, int | float) for each in change)
    ):
        return [(each, dict(at)) for each in change]
    raise InputError(
        "A contrast takes each covariate's two values, as in {'forest': [10, 90]}; or, in place of newdata, a list of "
        "two tables or grids."
    )


def of_averages(averaging: Averaging, pair: Sequence[Scenario], kind: str) -> Answer:
    before, after = averaging.over_each(pair)
    if (before.values == after.values).all() and pair[0][0] is pair[1][0]:
        raise InputError(
            f"The change leaves {averaging.name} as it was. Give two different values of a covariate in its formula."
        )
    function, no_change = _KINDS[kind]
    return replace(before, values=function(after.values, before.values), no_change=no_change)


class Changes(Predictions):
    """At each row, from one scenario to another. The second's covariates are kept under the owners (owner,)."""

    def between(
        self,
        pair: Sequence[Scenario],
        kind: str,
        fitted: Mapping[str, Covariate],
        draws: bool,
        level: float,
    ) -> Any:
        def at_rows(*newdata: NewData) -> Any:
            rows = self._paired([(each, at) for each, (_, at) in zip(newdata, pair, strict=True)], kind)
            return self.answer(rows, rows.outside(fitted), draws, level)

        both = [opened(newdata) for newdata, _ in pair]
        alike = all(isinstance(each, xr.Dataset) for each in both) and both[0].sizes == both[1].sizes
        return by_tiles(at_rows, both) if alike and any(map(is_tiled, both)) and not draws else at_rows(*both)

    def _paired(self, pair: Sequence[Scenario], kind: str) -> Rows:
        self._function, self.no_change = _KINDS[kind]
        before, after = (self.rows(*each) for each in pair)
        usable = usable_in_all([before, after])
        later: dict[Any, Any] = {(owner,): frame for owner, frame in after.frames.items()}
        own = before.own
        if own is not None and after.own is not None:  # a column that differs describes neither
            own = own[[name for name in own if name in after.own and own[name].equals(after.own[name])]]
        return replace(before, frames=before.frames | later, usable=usable, own=own)

    def effort(self) -> dict[str, Any]:
        return super().effort() | first_season_note(self.quantity)

    def at(self, rows: Rows, chunk: np.ndarray) -> np.ndarray:
        later = {owner[0]: frame for owner, frame in rows.frames.items() if isinstance(owner, tuple)}
        return np.asarray(
            self._function(super().at(replace(rows, frames=later), chunk), super().at(rows, chunk))
        )

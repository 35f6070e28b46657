"""Any quantity of any model, at the fitted rows or at new ones, a chunk of rows at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing, suggestion
from occzoo.predictors.expressions import BadRow
from occzoo.predictors.priors import same_term
from occzoo.results.summaries import STATISTICS, describe
from occzoo.survey import Survey, read_table
from occzoo.zoo.binding import ID_COLUMNS, BoundModel, level_ids
from occzoo.zoo.keys import check_species
from occzoo.zoo.quantities import process_quantity
from occzoo.zoo.structure import Key, Predictor, Quantity, Request

if TYPE_CHECKING:
    import xarray as xr

_CELLS_AT_ONCE = 2**21
MOST_DRAWN_VALUES = 500_000_000

type NewData = pd.DataFrame | Mapping[str, Any] | Survey | str | Path | None
Species = str | Sequence[str] | None
Given = Mapping[str, bool] | str | None


def read_given(given: Given, species: tuple[str, ...]) -> dict[str, bool]:
    """A dict of species to presence, from that or from a state's name."""
    if isinstance(given, str):
        present = (
            [] if given == "none" else [""] if (given, species) == ("present", ("",)) else given.split(":")
        )
        given = dict.fromkeys(species, False) | dict.fromkeys(present, True)
    if given is not None and not isinstance(given, Mapping):
        raise InputError(
            f"given must be a dict such as {{'coyote': True}}, or a state's name, not {given!r}."
        )
    check_species(given or {}, species, "given=")
    for name, value in (given or {}).items():
        if isinstance(value, str) or value not in (True, False):
            raise InputError(f"given= needs True or False for {name!r}, not {value!r}.")
    return {name: bool(value) for name, value in (given or {}).items()}


def quantity_names(bound: BoundModel) -> list[str]:
    return list(dict.fromkeys([*(process for process, _ in bound.predictors), *bound.model.quantities]))


def find_quantity(bound: BoundModel, name: str, species: Species, given: Given, scale: str) -> Quantity:
    model, all_species = bound.model, bound.survey.species
    if name not in model.processes and name not in model.quantities:
        raise InputError(
            f"{type(model).__name__} has no quantity {name!r}. {suggestion(name, quantity_names(bound))}"
        )
    if scale not in ("response", "link"):
        raise InputError(f'scale must be "response" or "link", not {scale!r}.')
    if scale == "link" and name not in model.processes:
        raise InputError(f'{name!r} has no link scale. scale="link" is for {listing(model.processes)}.')
    asked = None if species is None else (species,) if isinstance(species, str) else tuple(species)
    if asked == ():
        raise InputError("species= is an empty list. Leave it out to get every species.")
    request = Request(asked, read_given(given, all_species), all_species, bound.components)
    if scale == "response" and name in model.quantities:
        return model.quantities[name](request)
    return process_quantity(name, model.processes[name], request, link=scale == "link")


@dataclass(frozen=True)
class Rows:
    """Where to predict: ids, and the covariates as each species sees them."""

    ids: pd.DataFrame
    frames: dict[str | None, pd.DataFrame]
    usable: np.ndarray


class Predictions:
    def __init__(
        self,
        bound: BoundModel,
        values: np.ndarray,
        quantity: Quantity,
        terms: str | Sequence[str] | None = None,
    ) -> None:
        """`values` are the coefficients: chain by draw by parameter."""
        self.bound, self.quantity, self._shape = bound, quantity, values.shape[:2]
        self._values = values.reshape(-1, values.shape[-1])
        self.predictors = {predictor.key: predictor for predictor in quantity.predictors}
        self.terms = None if terms is None else self._find_terms(terms)

    def _find_terms(self, typed: str | Sequence[str]) -> list[str]:
        known = dict.fromkeys(name for key in self.predictors for name in self.bound.designs[key].inputs())
        found = []
        for text in [typed] if isinstance(typed, str) else typed:
            matches = [name for name in known if same_term(text, name)]
            if not matches:
                raise InputError(f"This quantity has no term {text!r}. {suggestion(text, known)}")
            found += matches
        return found

    def covariates(self) -> dict[str | None, list[str]]:
        """The columns needed, by the species whose values they take."""
        columns: dict[str | None, list[str]] = {}
        for key, predictor in self.predictors.items():
            columns.setdefault(predictor.owner, []).extend(self.bound.designs[key].covariates(self.terms))
        return {owner: list(dict.fromkeys(names)) for owner, names in columns.items()}

    def rows(self, newdata: NewData) -> Rows:
        if newdata is None or isinstance(newdata, Survey):
            return self._survey_rows(newdata or self.bound.survey, fitted=newdata is None)
        table = _as_table(newdata)
        ids = table[[name for name in table if str(name).lower() in ID_COLUMNS]]
        ids = ids.rename(columns=str.lower)
        table = self.bound.survey.complete(table.assign(**{n: ids[n] for n in ids if n not in table}))
        traits, frames = self.bound.survey.traits, {}
        for owner, columns in self.covariates().items():
            own = {
                name: traits.loc[owner, name]
                for name in columns
                if owner and name in traits and name not in table
            }
            for name in (name for name in columns if name not in table and name not in own):
                raise InputError(f"The new data lack the column {name!r}. They have {listing(table, 20)}.")
            frames[owner] = table.assign(**own)[columns]
        usable = np.all([frame.notna().all(axis=1) for frame in frames.values()], axis=0)
        return Rows(ids, frames, usable)

    def _survey_rows(self, survey: Survey, fitted: bool) -> Rows:
        """The coarsest rows at which every covariate has one value."""
        for level in ID_COLUMNS:
            ids = level_ids(survey, level)
            try:
                frames = {
                    owner: survey.covariates(
                        level, columns, species=owner, needed=np.zeros(len(ids), dtype=bool)
                    )
                    for owner, columns in self.covariates().items()
                }
                break
            except InputError:
                if level == ID_COLUMNS[-1]:
                    raise
        usable = np.all([frame.notna().all(axis=1) for frame in frames.values()], axis=0)
        if fitted and self.terms is None:  # a level found only at unsurveyed sites has no estimate
            for key, predictor in self.predictors.items():
                usable &= self.bound.designs[key].evaluable(
                    frames[predictor.owner][predictor.formula.columns]
                )
        return Rows(ids, frames, usable)

    def _eta(self, key: Key, predictor: Predictor, rows: Rows, chunk: np.ndarray) -> np.ndarray:
        coefficients = self._values[:, self.bound.parameters.slices[key]]
        try:
            return self.bound.designs[key].evaluate(
                rows.frames[predictor.owner].iloc[chunk], coefficients, self.terms
            )
        except BadRow as error:
            raise InputError(f"{error}, in row {error.row + 1} of the new data.") from None

    def chunks(self, rows: Rows) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Row numbers, and the quantity there: draw by row by output."""
        usable = np.flatnonzero(rows.usable)
        width = max(self.quantity.width, len(self.predictors))
        size = max(1, _CELLS_AT_ONCE // (len(self._values) * width))
        for first in range(0, len(usable), size):
            chunk = usable[first : first + size]
            eta = {key: self._eta(key, predictor, rows, chunk) for key, predictor in self.predictors.items()}
            yield chunk, np.moveaxis(self.quantity.compute(eta), 0, -1)

    def table(self, rows: Rows) -> pd.DataFrame:
        n_rows, n_outputs = len(rows.usable), self.quantity.n_outputs
        statistics = np.full((n_rows, n_outputs, len(STATISTICS)), np.nan)
        for chunk, draws in self.chunks(rows):
            statistics[chunk] = describe(draws)
        table = rows.ids.iloc[np.repeat(np.arange(n_rows), n_outputs)].reset_index(drop=True)
        for name, labels in self._varying_outputs().items():
            table[name] = np.tile(np.array(labels, dtype=object), n_rows)
        return table.assign(**dict(zip(STATISTICS, statistics.reshape(-1, len(STATISTICS)).T, strict=True)))

    def _varying_outputs(self) -> dict[str, Sequence[str]]:
        return {name: labels for name, labels in self.quantity.outputs.items() if len(set(labels)) > 1}

    def draws(self, rows: Rows, name: str) -> "xr.DataArray":
        import xarray as xr

        shape = (len(self._values), len(rows.usable), self.quantity.n_outputs)
        if np.prod(shape) > MOST_DRAWN_VALUES:
            raise InputError(
                f"draws=True would hold {np.prod(shape):,} values, and the limit is {MOST_DRAWN_VALUES:,}. "
                "Predict fewer rows at a time, or leave out draws=True."
            )
        values = np.full(shape, np.nan)
        for chunk, draws in self.chunks(rows):
            values[:, chunk] = draws
        outputs = {key: list(dict.fromkeys(labels)) for key, labels in self._varying_outputs().items()}
        row = "site" if list(rows.ids) == ["site"] and rows.ids["site"].is_unique else "row"
        coords = {"chain": range(self._shape[0]), "draw": range(self._shape[1]), **outputs}
        coords |= {key: (row, column.to_numpy()) for key, column in rows.ids.items()}
        values = values.reshape(*self._shape, shape[1], *map(len, outputs.values()))
        return xr.DataArray(values, coords, ["chain", "draw", row, *outputs], name)


def _as_table(newdata: pd.DataFrame | Mapping[str, Any] | str | Path) -> pd.DataFrame:
    if isinstance(newdata, str | Path):
        return read_table(newdata, ids=ID_COLUMNS[:3]).reset_index(drop=True)
    if isinstance(newdata, Mapping):
        single = all(np.ndim(value) == 0 for value in newdata.values())
        return pd.DataFrame([newdata] if single else newdata).reset_index(drop=True)
    if not isinstance(newdata, pd.DataFrame):
        raise InputError(f"newdata must be a DataFrame, a dict or a file, not a {type(newdata).__name__}.")
    if newdata.columns.has_duplicates:
        raise InputError(
            f"The new data repeat the column {newdata.columns[newdata.columns.duplicated()][0]!r}."
        )
    named = [name for name in newdata.index.names if name is not None and name not in newdata]
    return (newdata.reset_index(named) if named else newdata).reset_index(drop=True)

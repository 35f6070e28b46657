"""Any quantity of any model, at the fitted rows or at new ones, a chunk of rows at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from occzoo.errors import InputError, listing, suggestion
from occzoo.model.binding import BoundModel
from occzoo.model.structure import Quantity
from occzoo.parallel import in_threads
from occzoo.predictors.expressions import BadRow, level_text
from occzoo.predictors.factors import Factors
from occzoo.predictors.priors import same_term
from occzoo.predictors.processes import Key
from occzoo.predictors.unseen import Unseen
from occzoo.progress import progress
from occzoo.results.efforts import at_full_effort
from occzoo.results.rows import Needs, NewData, Rows, new_rows, site_dimensions, survey_rows
from occzoo.results.summaries import describe, statistic_names
from occzoo.results.thinning import for_a_map
from occzoo.seeds import generator
from occzoo.survey import Survey
from occzoo.survey.names import set_aside

_CELLS_AT_ONCE = 2**21  # with more, the allocator gives memory back after each chunk
_CANDIDATES = 64  # for a new site's factors: one is taken, by how well it explains what is given
_GROUP_CHOICES = ("keep", "drop", "new", "keep_or_new")
MOST_DRAWN_VALUES = 500_000_000
MOST_FROM_ALL_DRAWS = 20_000  # distinct rows

Groups = str | Mapping[str, str]


class Predictions:
    fills_in = False  # whether new data may lack covariates
    coarsest_level = "site"  # of a survey's rows
    no_change: float | None = None  # the value against which a change has its `prob_positive`

    def __init__(
        self,
        bound: BoundModel,
        values: np.ndarray,
        quantity: Quantity,
        terms: str | Sequence[str] | None = None,
        groups: Groups = "keep",
        seed: int = 0,
    ) -> None:
        """`values` are the coefficients: chain by draw by parameter."""
        self.bound, self.quantity, self.shape = bound, quantity, values.shape[:2]
        self._values = values.reshape(-1, values.shape[-1])
        self.predictors = {predictor.key: predictor for predictor in quantity.predictors}
        designs = [design for each in self.predictors.values() for design, _ in bound.evaluator.parts(each)]
        self.terms = (
            None if terms is None else find_terms(terms, [n for design in designs for n in design.inputs()])
        )
        self.groups = _read_groups(
            groups, [n for design in bound.designs.values() for n in design.group_names()]
        )
        self._seed = seed
        self._factors = list(bound.evaluator.factors(quantity.predictors).values())

    def covariates(self, groups: Mapping[str, str] = {}) -> dict[str | None, list[str]]:
        """The columns needed, by the species whose values they take."""
        columns: dict[str | None, list[str]] = {}
        for predictor in self.predictors.values():
            needed = self.bound.evaluator.needs(predictor, self.terms, {**self.groups, **groups})
            columns.setdefault(predictor.owner, []).extend(needed)
        return {owner: list(dict.fromkeys(names)) for owner, names in columns.items()}

    def rows(
        self,
        newdata: NewData,
        at: Mapping[str, Any] = {},
        further: Sequence[str] = (),
        averaging: bool = False,
    ) -> Rows:
        """With the covariates in `at` set to those values, and some `further` columns under the owner None.

        The user's own terms have no value at new rows, unless the caller is `averaging` over the fitted ones.
        """
        added = (
            term.name
            for each in self.predictors.values()
            for term in self.bound.evaluator.added(each).values()
        )
        unknown = [name for name in added if self.terms is None or name in self.terms]
        if unknown and not (averaging or self.fills_in or newdata is None or newdata is self.bound.survey):
            raise InputError(
                f"{unknown[0]} was written in PyMC, so this fit knows it only at the survey's own rows. Leave out "
                'newdata, or predict the other terms with scale="link", terms=[...] and draws=True, and add yours.'
            )
        needs = self.covariates()
        needs[None] = list(dict.fromkeys([*needs.get(None, ()), *further]))
        unset = {owner: [name for name in columns if name not in at] for owner, columns in needs.items()}
        rows = self._rows(newdata, unset).with_values(at, needs)
        if not self.quantity.first_season or "season" not in rows.ids:
            return rows
        first = (rows.ids["season"].map(level_text) == self.bound.survey.seasons[0]).to_numpy()
        if newdata is None or isinstance(newdata, Survey):
            return rows.subset(first)
        if not first.all():
            raise InputError(
                f"{self.quantity.title} describes no later season. For those, use fit.trajectory()."
            )
        return rows

    def _rows(self, newdata: NewData, needs: Needs) -> Rows:
        if isinstance(newdata, Survey):
            return survey_rows(newdata, needs, self.quantity.source, self.coarsest_level)
        if newdata is not None:
            fitted = (
                self.bound.layout.frame(each).select_dtypes(["str", "object", "category"])
                for each in self.predictors.values()
            )
            # Factors take a row without a site for a new site.
            without = self.covariates({term.name: "drop" for term in self._factors})
            wanted, by_others = (any("site" in names for names in each.values()) for each in (needs, without))
            texts = [name for frame in fitted for name in frame]
            may_lack_site = wanted and not (by_others or self.fills_in)
            return new_rows(newdata, self.bound.survey, needs, texts, may_lack_site, self.fills_in)
        rows = survey_rows(self.bound.survey, needs, self.quantity.source, self.coarsest_level)
        for predictor in self.predictors.values():  # a level found only at unsurveyed sites has no estimate
            frame, columns = rows.frames[predictor.owner], self.bound.layout.columns(predictor)
            if set(columns) <= set(frame) and columns:
                rows.usable[~self.bound.evaluator.evaluable(predictor, frame[columns])] = False
        return rows

    def _eta(self, frames: Mapping[str | None, pd.DataFrame], unseen: Unseen) -> dict[Key, np.ndarray]:
        try:
            return {
                key: self.bound.evaluator.at(
                    each, frames[each.owner], self._values, self.terms, self.groups, unseen
                )
                for key, each in self.predictors.items()
            }
        except BadRow as error:
            raise InputError(f"{error}, in row {error.row + 1} of the new data.") from None

    def chunk_size(self, n_draws: int) -> int:
        return max(1, _CELLS_AT_ONCE // (n_draws * max(self.quantity.width, len(self.predictors))))

    def at(self, rows: Rows, chunk: np.ndarray) -> np.ndarray:
        """The quantity at some rows: draw by row by output."""
        frames = {owner: frame.iloc[chunk] for owner, frame in rows.frames.items()}
        values, total = self.weighed(frames, unseen := Unseen(self._seed))
        if self.quantity.condition and any(self._are_drawn(term, frames) for term in self._factors):
            rng = generator(self._seed, "candidates")
            for candidate in range(1, _CANDIDATES):
                other, weights = self.weighed(frames, unseen.of(candidate))
                total = total + weights
                values = np.where(rng.random((len(values), 1, 1)) * total < weights, other, values)
        return values

    def weighed(
        self, frames: Mapping[str | None, pd.DataFrame], unseen: Unseen
    ) -> tuple[np.ndarray, np.ndarray]:
        """The quantity, and where species share factors, how likely those make what is given."""
        eta, condition = self._eta(frames, unseen), self.quantity.condition
        values = np.moveaxis(self.quantity.compute(eta), 0, -1)
        weights = condition.compute(eta) if condition else np.ones((1, 1, values.shape[1]))
        return values, np.moveaxis(weights, 0, -1)

    def _are_drawn(self, term: Factors, frames: Mapping[str | None, pd.DataFrame]) -> bool:
        having = (frame for frame in frames.values() if set(term.inputs()[term.name]) <= set(frame))
        return self.groups[term.name] == "new" or not all(term.knows(frame).all() for frame in having)

    def over_chunks[T](self, work: Callable[[np.ndarray], T], rows: Rows) -> Iterator[tuple[np.ndarray, T]]:
        """The numbers of a few usable rows at a time, with what `work` makes of them."""
        usable, size = np.flatnonzero(rows.usable), self.chunk_size(len(self._values))
        chunks = [usable[first : first + size] for first in range(0, len(usable), size)]
        results = progress(in_threads(work, chunks), "Predicting", len(chunks))
        return zip(chunks, results, strict=True)

    def chunks[T](self, rows: Rows, reduced: Callable[[np.ndarray], T]) -> Iterator[tuple[np.ndarray, T]]:
        return self.over_chunks(lambda chunk: reduced(self.at(rows, chunk)), rows)

    def thinned(self, level: float) -> Self:
        other, parameters = copy(self), self.bound.parameters
        own = (at for each in self.predictors.values() for _, at in self.bound.evaluator.parts(each))
        other._values = self._values[for_a_map(parameters.to_working(self._values)[:, np.r_[*own]], level)]
        return other

    def answer(self, rows: Rows, outside: np.ndarray, draws: bool, level: float) -> Any:
        """Every draw, or else a table or a grid of their statistics."""
        if draws:
            return self.draws(rows)
        statistics = self.statistics(rows, level)
        return (
            self.as_table(rows, statistics) if rows.grid is None else self.as_grid(rows, statistics, outside)
        )

    def statistics(self, rows: Rows, level: float) -> np.ndarray:
        """Row by output by statistic. Rows with the same covariates are worked out once."""
        statistics = np.full(
            (len(rows.usable), self.quantity.n_outputs, len(statistic_names(self.no_change))), np.nan
        )
        distinct, same = rows.distinct()
        is_map = distinct.usable.sum() > MOST_FROM_ALL_DRAWS or rows.is_tile
        summarise = partial(
            describe, level=level, no_change=self.no_change, dtype=np.float32 if is_map else np.float64
        )
        for chunk, found in (self.thinned(level) if is_map else self).chunks(distinct, summarise):
            statistics[chunk] = found
        return statistics[same]

    def as_table(self, rows: Rows, statistics: np.ndarray) -> pd.DataFrame:
        n_rows, n_outputs, _ = statistics.shape
        added: dict[str, Any] = {
            name: pd.array(labels, dtype="str").take(np.tile(np.arange(n_outputs), n_rows))
            for name, labels in self.quantity.outputs.items()
            if name in self.quantity.axes
        }
        added |= self.effort()
        added |= dict(
            zip(statistic_names(self.no_change), statistics.reshape(n_rows * n_outputs, -1).T, strict=True)
        )
        table = rows.ids if rows.own is None else rows.own
        for name in set(added) & set(table):
            free = name
            while free in table:
                free = set_aside(free)
            table = table.rename(columns={name: free})
        table = table.iloc[np.repeat(np.arange(n_rows), n_outputs)].reset_index(drop=True).assign(**added)
        if rows.index is None:
            return table
        # Its named levels are columns by now, and pandas refuses a name that is both.
        return table.set_axis(rows.index.repeat(n_outputs).set_names([None] * rows.index.nlevels))

    def effort(self) -> dict[str, float]:
        """The effort that a quantity of one visit is for, unless it is ignored or is a covariate."""
        full = self.bound.layout.views[self.quantity.source].full_effort
        scaled = any(at_full_effort(self.bound, self.predictors.values()).values())
        return {"full_effort": full} if full and scaled else {}

    def _labelled(self, values: np.ndarray, rows: Rows, leading: Mapping[str, Any]) -> xr.DataArray:
        """Values whose last axes are row and output."""
        coords: dict[Any, Any] = {**leading, **self.quantity.axes, **self.effort()}
        if rows.grid is None:
            sizes, own = site_dimensions(rows.ids)
            coords |= own
        else:
            sizes, coords = dict(rows.grid.sizes), coords | dict(rows.grid.coords)
        values = values.reshape(
            *map(len, leading.values()), *sizes.values(), *map(len, self.quantity.axes.values())
        )
        return xr.DataArray(values, coords, [*leading, *sizes, *self.quantity.axes])

    def as_grid(self, rows: Rows, statistics: np.ndarray, outside: np.ndarray) -> xr.Dataset:
        assert rows.grid is not None
        statistics = np.moveaxis(statistics, -1, 0)
        layers = {
            name: self._labelled(values, rows, {})
            for name, values in zip(statistic_names(self.no_change), statistics, strict=True)
        }
        grid = xr.Dataset(layers).assign(outside=(rows.grid.dims, outside.reshape(rows.grid.shape)))
        grid.encoding = dict(rows.grid.encoding)  # the files that it came from, which write_raster spares
        return grid

    def draws(self, rows: Rows) -> xr.DataArray:
        shape = (self.shape[0] * self.shape[1], len(rows.usable), self.quantity.n_outputs)
        if np.prod(shape) > MOST_DRAWN_VALUES:
            raise InputError(
                f"draws=True would hold {np.prod(shape):,} values, and the limit is {MOST_DRAWN_VALUES:,}. "
                "Predict fewer rows at a time, or leave out draws=True."
            )
        values = np.full(shape, np.nan)
        for chunk, draws in self.chunks(rows, np.asarray):
            values[:, chunk] = draws
        return self._labelled(values, rows, {"chain": range(self.shape[0]), "draw": range(self.shape[1])})


def find_terms(typed: str | Sequence[str], known: Sequence[str]) -> list[str]:
    found = []
    for text in [typed] if isinstance(typed, str) else typed:
        if not (matches := [name for name in known if same_term(text, name)]):
            raise InputError(f"There is no term {text!r} here. {suggestion(text, known)}")
        found += matches
    return found


def _read_groups(groups: Groups, names: Sequence[str]) -> dict[str, str]:
    for choice in groups.values() if isinstance(groups, Mapping) else [groups]:
        if choice not in _GROUP_CHOICES:
            raise InputError(
                f"groups= takes {listing(_GROUP_CHOICES)}, or a dict of them by term, not {choice!r}."
            )
    if isinstance(groups, str):
        return dict.fromkeys(names, groups)
    return {name: choice for typed, choice in groups.items() for name in find_terms(typed, names)}

"""Occupancy season by season: projected or given the data, and on into the future."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing
from occzoo.model.binding import BoundModel
from occzoo.model.seasons import arrivals, chain, marginals
from occzoo.model.simulation import with_new_effects
from occzoo.model.structure import Component
from occzoo.predictors.expressions import BadRow, level_text
from occzoo.predictors.keys import check_species
from occzoo.predictors.processes import Predictor
from occzoo.results.rows import as_table
from occzoo.results.summaries import STATISTICS, describe
from occzoo.seeds import generator
from occzoo.states.base import draw_categories
from occzoo.states.markov import Markov

MEASURES = {"occupancy": "Occupancy", "turnover": "Turnover", "growth": "Occupancy over last season's"}
MOST_FORECAST = 100
_CELLS_AT_ONCE = 2**21


def has_trajectories(bound: BoundModel) -> bool:
    return "colonization" in bound.model.quantities


@dataclass
class Trajectories:
    bound: BoundModel
    values: np.ndarray  # draw by parameter, in the user's units
    given_data: bool
    forecast: int
    future: Any  # covariates of the seasons to come
    seed: int = 0

    def __post_init__(self) -> None:
        bound, seasons = self.bound, self.bound.survey.seasons
        if not has_trajectories(bound):
            raise InputError(
                f"{type(bound.model).__name__} does not link the seasons. Use Dynamic or Autologistic."
            )
        if not isinstance(self.forecast, int) or not 0 <= self.forecast <= MOST_FORECAST:
            raise InputError(
                f"forecast must be a number of seasons from 0 to {MOST_FORECAST}, not {self.forecast!r}."
            )
        steps = range(1, self.forecast + 1)
        numbered = (
            all(label.isdigit() for label in seasons) and len(set(np.diff(list(map(int, seasons))))) == 1
        )
        gap = int(seasons[1]) - int(seasons[0]) if numbered else 0
        self.seasons = [*seasons, *(str(int(seasons[-1]) + gap * n) if numbered else f"+{n}" for n in steps)]
        self.working = bound.parameters.to_working(self.values)

    def _frame(self, predictor: Predictor, t: int) -> pd.DataFrame:
        """A season's covariates, by site. In the future, those that never changed carry on."""
        bound = self.bound
        fitted = bound.layout.frame(predictor)
        frame = fitted.iloc[min(t, bound.layout.n_slots - 1) :: bound.layout.n_slots].reset_index(drop=True)
        if t < bound.layout.n_slots:
            return frame
        stated = self._stated(t)
        for name in frame:
            if name == "season":
                frame[name] = self.seasons[t]
            elif name in stated:
                frame[name] = stated[name]
            elif fitted[name].groupby(bound.layout.sites_of_rows(predictor)).nunique().max() > 1:
                raise InputError(
                    f"{name!r} changes with the season, so a forecast needs its values. Pass future= a table with "
                    f"the columns season ({listing(self.seasons[bound.layout.n_slots :])}), {name} and perhaps site."
                )
        return frame

    def _stated(self, t: int) -> pd.DataFrame:
        sites = self.bound.survey.sites.index
        if self.future is None:
            return pd.DataFrame()
        table = self.bound.survey.complete(as_table(self.future))
        keys = [name for name in ("site", "season") if name in table]
        table = table.assign(**{name: table[name].map(level_text) for name in keys})
        if "season" not in keys or table.duplicated(keys).any():
            raise InputError(
                "future= needs a column season, and one row for each season, or site and season."
            )
        return pd.DataFrame({"site": sites, "season": self.seasons[t]}).merge(table, "left", keys)

    def _eta(
        self, component: Component, t: int, rows: set[int], sites: slice, redrawn: dict[int, np.ndarray]
    ) -> np.ndarray:
        """Some of the state predictors in one season, with zeros for the rest: predictor by draw by site."""
        bound, eta = (
            self.bound,
            np.zeros((len(component.state_predictors), len(self.values), sites.stop - sites.start)),
        )
        for row in rows:
            predictor = component.state_predictors[row]
            groups = dict.fromkeys(bound.designs[predictor.key].group_names(), "keep_or_new")
            frame = self._frame(predictor, t).iloc[sites]
            # Within the fitted seasons an unknown level just leaves a gap; the step out of the last is a forecast.
            ahead = self.forecast > 0 and t >= bound.layout.n_slots - 1
            known = (
                frame.notna().all(axis=1).to_numpy() if ahead else bound.evaluator.evaluable(predictor, frame)
            )
            if ahead and groups and t not in redrawn:
                redrawn[t] = with_new_effects(bound, self.working, generator(self.seed, "forecast", t))
            eta[row] = np.nan
            try:
                eta[row][:, known] = bound.evaluator.at(
                    predictor, frame[known], self.values, None, groups, redrawn.get(t)
                )
            except BadRow as error:
                raise InputError(
                    f"No forecast is possible: {error}. A group term such as (1|season) would allow one."
                ) from None
        return eta

    def _seasons(
        self, component: Component, sites: slice, known: np.ndarray | None, redrawn: dict[int, np.ndarray]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each season, each species' occupancy and arrivals: species by draw by site.

        Given the data, `known` has the smoothed and the filtered probabilities of the states, and one drawn path
        of presences takes the place of the arrivals.
        """
        markov, n_first = chain(component), len(chain(component).first.masks)
        now = markov.first.given(self._eta(component, 0, set(range(n_first)), sites, redrawn)[:n_first], {})[
            1
        ]
        arrived, moves = np.full((len(component.species), *now.shape[1:]), np.nan), None
        rng, path = generator(self.seed, "paths", sites.start, *component.species), np.zeros(0, dtype=int)
        for t in range(len(self.seasons)):
            if t:
                if moves is None or not markov.steady or self.future is not None:
                    left, entered = (
                        self._eta(
                            component,
                            t - 1 + lead,
                            {s.predictor for s in markov.shifts if s.lead == lead},
                            sites,
                            redrawn,
                        )
                        for lead in (0, 1)
                    )
                    moves = np.exp(markov.log_moves(left, entered))
                arrived = arrivals(markov.states, now, moves)
                now = np.einsum("a...,ab...->b...", now, moves)
            if known is not None:
                weights = now if moves is None else np.take_along_axis(moves, path[None, None], 0)[0]
                if t < self.bound.layout.n_slots:
                    now = known[0, :, t] + 0 * now  # a gap in the covariates stays a gap
                    predicted = (
                        weights if moves is None else np.einsum("a...,ab...->b...", known[1, :, t - 1], moves)
                    )
                    weights = weights * now / np.maximum(predicted, 1e-300)
                with np.errstate(divide="ignore"):
                    path = draw_categories(np.log(weights), rng)
                arrived = np.moveaxis(markov.states[path], -1, 0).astype(float)
            yield marginals(markov.states, now), arrived

    def _blocks(self) -> Iterator[tuple[Component, slice, np.ndarray]]:
        """Occupancy and arrivals, by season by species by draw by site, a few sites at a time."""
        redrawn: dict[int, np.ndarray] = {}
        for part in self.bound.likelihood.parts:
            n_states, start = len(part.component.state.states), part.sites.start
            known = None
            if self.given_data:
                tables = (part.table, Markov.filtered(part.summing))
                means = [
                    self.bound.likelihood.expected(part, self.working, np.eye(n_states), each)
                    for each in tables
                ]
                known = np.array(means).transpose(0, 2, 3, 1, 4)
            size = max(1, _CELLS_AT_ONCE // (len(self.values) * max(n_states**2, len(self.seasons))))
            for first in range(start, part.sites.stop, size):
                sites = slice(first, min(first + size, part.sites.stop))
                own = None if known is None else known[..., first - start : sites.stop - start]
                yield (
                    part.component,
                    sites,
                    np.array(list(self._seasons(part.component, sites, own, redrawn))).swapaxes(0, 1),
                )

    def over_sites(self) -> np.ndarray:
        """Occupancy and arrivals, averaged over the surveyed sites: by season by species by draw."""
        species, surveyed = self.bound.survey.species, self.bound.layout.surveyed_sites()
        totals = np.zeros((2, len(self.seasons), len(species), len(self.values)))
        for component, sites, block in self._blocks():
            if (gaps := np.argwhere(np.isnan(block[0, :, 0, 0]) & surveyed[sites])).size:
                raise InputError(
                    f"Site {self.bound.survey.sites.index[sites][gaps[0, 1]]!r} lacks a covariate for the step into "
                    f"season {self.seasons[gaps[0, 0]]!r}. Fill it in, or use by_site=True."
                )
            totals[:, :, [species.index(name) for name in component.species]] += block[
                ..., surveyed[sites]
            ].sum(axis=-1)
        return totals / surveyed.sum()

    def table(self, measure: str, by_site: bool, species: str | None) -> pd.DataFrame:
        if measure not in MEASURES or (self.given_data and measure == "turnover"):
            raise InputError(
                f"A trajectory is of {listing(MEASURES)}; turnover is always projected, not given the data."
            )
        names = self.bound.survey.species
        check_species([species] if species else [], names, "species=")
        axes: dict[str, Any] = {"site": self.bound.survey.sites.index} if by_site else {}
        axes |= {"season": self.seasons, "species": names}
        if by_site:
            statistics = np.empty((*map(len, axes.values()), len(STATISTICS)))
            for component, sites, block in self._blocks():
                at = [names.index(name) for name in component.species]
                statistics[sites][:, :, at] = describe(_measure(measure, *block).transpose(2, 3, 0, 1))
        else:
            expected, other = self.over_sites()
            statistics = describe(
                np.moveaxis(_measure(measure, other if self.given_data else expected, other), 2, 0)
            )
            statistics[..., 0] = _measure(measure, expected, other).mean(axis=2)  # free of the paths' noise
        table = pd.MultiIndex.from_product(list(axes.values()), names=list(axes)).to_frame(index=False)
        table[list(STATISTICS)] = statistics.reshape(len(table), -1)
        table["forecast"] = ~table["season"].isin(self.bound.survey.seasons)
        table = table[table["species"] == species] if species else table
        return table.drop(columns=["species"] * (table["species"].nunique() == 1)).reset_index(drop=True)

    def trend(self) -> pd.DataFrame:
        occupancy = self.over_sites()[int(self.given_data)]
        time = np.arange(len(occupancy)) - (len(occupancy) - 1) / 2
        slopes = (np.tensordot(time, occupancy, 1) / (time @ time)).T
        index = pd.Index(self.bound.survey.species, name="species")
        return pd.DataFrame(describe(slopes), index, list(STATISTICS)).assign(
            prob_positive=(slopes > 0).mean(axis=0)
        )


def _measure(name: str, occupancy: np.ndarray, arrived: np.ndarray) -> np.ndarray:
    before = np.concatenate([occupancy[:1] * np.nan, occupancy[:-1]])
    return (
        occupancy
        if name == "occupancy"
        else arrived / occupancy
        if name == "turnover"
        else occupancy / before
    )

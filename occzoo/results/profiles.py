"""A quantity where some covariates are stated, and the rest stand for the study area."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy

from occzoo.model.binding import BoundModel
from occzoo.model.structure import Quantity
from occzoo.predictors.groups import Group
from occzoo.predictors.unseen import Unseen
from occzoo.results.posterior import Posterior
from occzoo.results.prediction import Predictions
from occzoo.results.rows import Rows, survey_rows
from occzoo.results.summaries import describe

# An average takes fewer draws, and then fewer sites, to stay within this many numbers; but never fewer than these.
_CELLS, _FEWEST_DRAWS, _FEWEST_SITES = 2**26, 400, 50


class Profile:
    """The quantity at each row of `stated`.

    Other covariates are `held` at a typical value, but those of surfaces are `averaged`: the middle of a map is
    no typical place. The average is over the surveyed sites, within each draw.
    """

    def __init__(self, posterior: Posterior, quantity: Quantity, stated: pd.DataFrame) -> None:
        bound, values, covariates = (
            posterior.bound,
            posterior.draws.values,
            posterior.covariates(quantity.source),
        )
        self.quantity, self._n_rows = quantity, len(stated)
        self.dropped = _groups_to_drop(bound, quantity, list(stated))
        groups = dict.fromkeys(self.dropped, "drop")
        self._predictions = Predictions(bound, values, quantity, groups=groups)
        needs = self._predictions.covariates()
        self.needed = [name for name in covariates if any(name in own for own in needs.values())]
        typical = {name: covariates[name].typical for name in self.needed if name not in stated}
        self._rows = self._predictions.rows(stated.assign(**typical), averaging=True)
        self.averaged = [name for name in _of_surfaces(bound, quantity, stated) if name in typical]
        self.held: dict[str, Any] = {name: v for name, v in typical.items() if name not in self.averaged}
        pooled = values.reshape(-1, values.shape[-1])
        self.n_draws, self.n_places, self.n_surveyed = len(pooled), 1, 1
        if self.averaged:
            own = {
                owner: [name for name in columns if name in self.averaged] for owner, columns in needs.items()
            }
            places = _surveyed(bound, survey_rows(bound.survey, own, quantity.source))
            room = _CELLS // (len(stated) * max(quantity.width, len(quantity.predictors)))
            self._places = _spread_out(places, max(room // _FEWEST_DRAWS, _FEWEST_SITES))
            self.n_places, self.n_surveyed = len(self._places.ids), len(places.ids)
            self.n_draws = min(max(room // self.n_places, _FEWEST_DRAWS), len(pooled))
            thinned = pooled[np.linspace(0, len(pooled) - 1, self.n_draws).astype(int)]
            self._predictions = Predictions(bound, thinned[None], quantity, groups=groups)

    @property
    def over(self) -> str:
        """What the average is over, as in "the 120 sites"."""
        level = {"site": "sites", "season": "site-seasons", "unit": "sub-units", "visit": "visits"}
        some = f"{self.n_places:,} of " * (self.n_places < self.n_surveyed)
        return f"{some}the {self.n_surveyed:,} {level[self._places.ids.columns[-1]]}"

    def chunks(self) -> Iterator[np.ndarray]:
        """Draw by row by output, a few rows at a time."""
        size = self._predictions.chunk_size(self.n_draws)
        at_once = max(size // self.n_places, 1)
        for first in range(0, self._n_rows, at_once):
            stated = np.arange(first, min(first + at_once, self._n_rows))
            parts = np.array_split(np.arange(self.n_places), -(-self.n_places // size))
            totals, weights = zip(*(self._summed(stated, places) for places in parts), strict=True)
            yield np.sum(totals, axis=0) / np.sum(weights, axis=0)

    def _summed(self, stated: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Over places: of the weighted quantity, and of the weights."""
        frames = {}
        for owner, frame in self._rows.frames.items():
            frames[owner] = frame.iloc[stated.repeat(len(places))].reset_index(drop=True)
            for name in (name for name in self.averaged if name in frame):
                frames[owner][name] = self._places.frames[owner][name].array[np.tile(places, len(stated))]
        draws, weights = (
            each.reshape(len(each), len(stated), len(places), -1)
            for each in self._predictions.weighed(frames, Unseen())
        )
        return (draws * weights).sum(axis=2), weights.sum(axis=2)

    def statistics(self, level: float = 0.95) -> np.ndarray:
        """Row by output by statistic."""
        return np.concatenate([describe(draws, level) for draws in self.chunks()])


class Typical(Predictions):
    """Predictions at rows that may lack covariates, which are then as in a `Profile`."""

    fills_in = True

    def __init__(self, posterior: Posterior, quantity: Quantity) -> None:
        super().__init__(posterior.bound, posterior.draws.values, quantity)
        self._posterior = posterior

    def _profile(self, rows: Rows) -> Profile:
        stated = pd.concat(rows.frames.values(), axis=1)
        stated = stated.loc[rows.usable, ~stated.columns.duplicated()].reset_index(drop=True)
        return Profile(
            self._posterior,
            self.quantity,
            stated.drop(columns=list(self.bound.survey.traits), errors="ignore"),
        )

    def chunks[T](self, rows: Rows, reduced: Callable[[np.ndarray], T]) -> Iterator[tuple[np.ndarray, T]]:
        left = np.flatnonzero(rows.usable)
        for draws in self._profile(rows).chunks() if len(left) else ():
            chunk, left = np.split(left, [draws.shape[1]])
            yield chunk, reduced(draws)

    def draws(self, rows: Rows) -> Any:
        if (n_draws := self._profile(rows).n_draws) != np.prod(self.shape):
            self.shape = 1, n_draws  # an average over many sites takes only some
        return super().draws(rows)


def _groups_to_drop(bound: BoundModel, quantity: Quantity, stated: Collection[str]) -> list[str]:
    """A curve is for the typical group, unless its groups are stated. The sites' own effects are a surface."""
    terms = (term for predictor in quantity.predictors for term in bound.designs[predictor.key].terms)
    groups = {term.name: term.grouping_columns() for term in terms if isinstance(term, Group)}
    return [name for name, by in groups.items() if by != ["site"] and not set(by) <= set(stated)]


def _of_surfaces(bound: BoundModel, quantity: Quantity, stated: pd.DataFrame) -> list[str]:
    """The site, and the columns of each term that has no typical value."""
    along = {name for name, values in stated.items() if values.nunique() > 1}
    terms = (term for predictor in quantity.predictors for term in bound.evaluator.terms(predictor))
    return list(dict.fromkeys(["site", *(name for term in terms for name in term.surface(along))]))


def _surveyed(bound: BoundModel, rows: Rows) -> Rows:
    sites = bound.survey.sites.index[bound.layout.surveyed_sites()]
    return rows.subset(rows.usable & rows.ids["site"].isin(sites).to_numpy())


def _spread_out(rows: Rows, most: int) -> Rows:
    """Evenly spaced along a path through neighbouring places, so that each part of the map keeps its share."""
    if len(rows.ids) <= most:
        return rows
    points = pd.concat(rows.frames.values(), axis=1).rank(pct=True).to_numpy(float)
    chosen = scipy.spatial.KDTree(points, leafsize=1).indices[
        ((np.arange(most) + 0.5) * len(points) / most).astype(int)
    ]
    return rows.subset(np.isin(np.arange(len(points)), chosen))

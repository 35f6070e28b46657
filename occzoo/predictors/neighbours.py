"""A Matern 3/2 field of unit variance, as a nearest-neighbour process (Vecchia 1988; Datta et al. 2016).

Each place depends on the nearest of those before it. They come in the order that keeps each farthest from the earlier
ones (Guinness 2018), so the first set the broad pattern and the last the finest, however the places cluster.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import scipy

from occzoo.errors import InputError
from occzoo.predictors.expressions import BadRow
from occzoo.predictors.mixing import Chain
from occzoo.predictors.priors import Prior
from occzoo.predictors.unseen import Unseen

NEIGHBOURS, MOST_PLACES = 12, 20_000
_NUGGET = 1e-6  # keeps places that nearly coincide apart
_FINEST_SPACING, _STRAYS = 2e-4, 0.02  # in working units; the share of places at an edge that set no scale
_KNOT_SPACING, _LONGEST_RANGE = 0.25, 60


def matern(distance: np.ndarray, reach: float) -> np.ndarray:
    """The correlation, which has fallen to 0.14 at a distance of `reach`: the range, or twice PyMC's length scale."""
    scaled = distance * (12**0.5 / reach)
    return (1 + scaled) * np.exp(-scaled)


def half_side(points: np.ndarray, trimmed: float = 0.0) -> float:
    """Of the longer side of their bounding box, without a share of the points at each end."""
    low, high = np.quantile(points, [trimmed, 1 - trimmed], axis=0)
    return float((high - low).max() / 2)


def spacing(points: np.ndarray) -> float:
    """The usual distance between neighbours, among distinct points.

    It is judged by the third nearest, so that two or three cameras at a station do not pass for a fine grid.
    """
    third = np.median(scipy.spatial.KDTree(points).query(points, [min(4, len(points))])[0])
    return max(float(third) / 2, _FINEST_SPACING * half_side(points, _STRAYS))


def range_prior(shortest: float) -> Prior:
    """With 95% of its mass between the shortest range that can be told and the map's longer side, in working units."""
    low, high = math.log(min(shortest, 0.3)), math.log(2)
    return Prior("LogNormal", mu=round((low + high) / 2, 3), sigma=round((high - low) / 3.92, 3))


def _farthest_first(points: np.ndarray) -> np.ndarray:
    order = [int(np.argmin(((points - points.mean(axis=0)) ** 2).sum(axis=1).round(12)))]
    apart = np.full(len(points), np.inf)
    while len(order) < len(points):
        # Rounded, so that ties on a grid fall the same way in any units.
        apart = np.minimum(apart, ((points - points[order[-1]]) ** 2).sum(axis=1).round(12))
        apart[order[-1]] = -1
        order.append(int(np.argmax(apart)))
    return np.array(order)


def _rows(points: np.ndarray) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays(list(points.T))


@dataclass
class Places:
    points: np.ndarray  # distinct, in the user's units, and in the process's order
    n_fitted: int  # these come first, so that sites without records change nothing

    @classmethod
    def of(cls, points: np.ndarray, used: np.ndarray) -> "Places":
        fitted, every = np.unique(points[used], axis=0), np.unique(points, axis=0)
        if not 3 <= len(fitted) <= len(every) <= MOST_PLACES:
            raise InputError(
                f"A field takes from 3 to {MOST_PLACES:,} distinct places, and has {len(fitted):,} with records and "
                f"{len(every):,} in all." + " Round the coordinates." * (len(every) > MOST_PLACES)
            )
        order = _farthest_first((fitted - fitted.min(axis=0)) / half_side(fitted))
        return cls(np.vstack([fitted[order], every[~_rows(every).isin(_rows(fitted))]]), len(fitted))

    @cached_property
    def unit(self) -> float:
        """The working unit of length."""
        return half_side(self.points[: self.n_fitted], _STRAYS)

    @cached_property
    def shortest_range(self) -> float:
        """In working units. A field that is finer looks like noise."""
        return 2 * spacing(self.points[: self.n_fitted]) / self.unit

    @cached_property
    def _index(self) -> pd.MultiIndex:
        return _rows(self.points)

    def find(self, points: np.ndarray) -> np.ndarray:
        """Each point's place, or -1."""
        return self._index.get_indexer(_rows(points))

    def known(self, points: np.ndarray, rows: pd.Index, name: str) -> np.ndarray:
        if ((found := self.find(points)) < 0).any():
            raise BadRow(
                f"{name} has values only at the fitted places; elsewhere use fit.predict",
                rows[found.argmin()],
            )
        return found

    @cached_property
    def _knots(self) -> np.ndarray:
        return np.arange(math.log(min(self.shortest_range, 1) / 50), math.log(_LONGEST_RANGE), _KNOT_SPACING)

    def _weights(self, points: np.ndarray, neighbours: np.ndarray, knots: np.ndarray) -> np.ndarray:
        """As `Chain.table`: kriging weights, and the sd that they leave. A neighbour of -1 is none."""
        is_real, n = neighbours >= 0, neighbours.shape[1]
        offsets = (self.points[neighbours] - points[:, None]) / self.unit
        to_point, between = (
            np.linalg.norm(each, axis=-1) for each in (offsets, offsets[:, None] - offsets[:, :, None])
        )
        both, table = is_real[:, None] & is_real[:, :, None], np.empty((len(knots), len(points), n + 1))
        for reach, own in zip(np.exp(knots), table, strict=True):
            cross = matern(to_point, reach) * is_real
            among = matern(between, reach) * both + np.eye(n) * np.where(is_real, _NUGGET, 1)[:, None]
            own[:, :n] = np.linalg.solve(among, cross[..., None])[..., 0]
            own[:, n] = np.sqrt(1 + _NUGGET - np.vecdot(own[:, :n], cross))
        return table

    @cached_property
    def _conditionals(self) -> tuple[np.ndarray, np.ndarray]:
        neighbours, points = np.full((len(self.points), NEIGHBOURS), -1), self.points / self.unit
        for at, point in enumerate(points):
            squares = ((points[:at] - point) ** 2).sum(axis=1).round(12)
            near = (
                np.flatnonzero(squares <= np.partition(squares, NEIGHBOURS)[NEIGHBOURS])
                if at > NEIGHBOURS
                else np.arange(at)
            )
            neighbours[at, :at] = near[np.argsort(squares[near], kind="stable")][:NEIGHBOURS]
        return np.maximum(neighbours, 0), self._weights(self.points, neighbours, self._knots)

    def chain(self, scalar: int, first: int, copies: int = 1) -> Chain:
        return Chain(*self._conditionals, self._knots, self.n_fitted, scalar, False, first, copies)

    @cached_property
    def _tree(self) -> "scipy.spatial.KDTree":
        return scipy.spatial.KDTree(self.points)

    def at(
        self, points: np.ndarray, values: np.ndarray, ranges: np.ndarray, sds: np.ndarray, unseen: Unseen
    ) -> np.ndarray:
        """Draw by copy by point, from draw-by-copy-by-place values, and each draw's range and sd in the user's units.

        A new point is drawn given its nearest places. What those leave open, it shares with the points around it.
        """
        found = self.find(points)
        result, new = values[..., found], np.flatnonzero(found < 0)
        if not len(new):
            return result
        chain, neighbours = (
            self.chain(0, 0),
            self._tree.query(points[new], min(NEIGHBOURS, len(self.points)))[1],
        )
        by_knot = chain.knot_weights(ranges[:, None] / self.unit)
        needed = by_knot.any(axis=0)
        table, by_knot = self._weights(points[new], neighbours, self._knots[needed]), by_knot[:, needed].T
        patches = np.floor((points[new] - self.points[0]) / np.median(ranges) * 2)
        places, neighbours = np.unique(neighbours, return_inverse=True)
        for copy in range(values.shape[1]):
            mean = chain.mean_taken(values[:, copy])
            near = np.ascontiguousarray((values[:, copy, places] + mean).T)
            total = table[..., -1].T @ by_knot * sds * unseen.of(copy).deviates(patches, len(values)).T
            for at, neighbour in enumerate(neighbours.T):
                total += table[..., at].T @ by_knot * near[neighbour]
            result[:, copy, new] = total.T - mean
        return result

"""A quantity averaged over rows within each draw, and how that average changes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from occzoo.errors import InputError, listing, warn
from occzoo.model.layout import level_ids
from occzoo.model.quantities import asked_species
from occzoo.model.structure import Quantity, Request
from occzoo.predictors.unseen import Unseen
from occzoo.results.answers import Answer
from occzoo.results.calendar import Calendar
from occzoo.results.paths import Paths, chances_and_states
from occzoo.results.posterior import Posterior
from occzoo.results.prediction import MOST_DRAWN_VALUES, Groups, Predictions
from occzoo.results.rows import NewData, Rows, survey_rows, usable_in_all
from occzoo.survey import Survey

_OF_STATES = ("occupancy", "richness", "abundance")


def first_season_note(quantity: Quantity) -> dict[str, Any]:
    """At the fitted sites a dynamic model's answer is for all seasons, so one that is not must say so."""
    return {"holds_for": "first season"} if quantity.first_season else {}


class _Sums:
    """Weighted sums of rows' draws, for each group of rows."""

    def __init__(
        self, rows: Rows, by: list[str], weights: str | None, quantity: Quantity, n_draws: int
    ) -> None:
        columns, used = rows.frames[None][rows.usable], np.flatnonzero(rows.usable)
        if not len(used):
            raise InputError("No row has every covariate, so there is nothing to average.")
        sizes = (
            np.ones(len(used))
            if weights is None
            else pd.to_numeric(columns[weights], errors="coerce").to_numpy(float)
        )
        if not (np.isfinite(sizes) & (sizes >= 0)).all():
            raise InputError(f"The weights in {weights!r} must be numbers, 0 or above.")
        groups = columns.groupby(by or np.zeros(len(used)), observed=True)
        counts, self._quantity = groups.size(), quantity
        if (size := n_draws * len(counts) * quantity.n_outputs) > MOST_DRAWN_VALUES // 10:
            raise InputError(
                f"{len(counts):,} groups would hold {size:,} values. Choose a coarser by=, or use predict."
            )
        self._ids, self._counts = counts.index.to_frame(index=False)[by], counts.to_numpy()
        self._matrix = sparse.csc_array((sizes, (groups.ngroup(), used)), (len(counts), len(rows.usable)))
        self._totals, self._weights = np.zeros((2, len(counts), n_draws, quantity.n_outputs))

    def merge(self, same: np.ndarray) -> None:
        """Let one row stand for all that are the `same`."""
        entries = self._matrix.tocoo()
        self._matrix = sparse.csc_array((entries.data, (entries.row, same[entries.col])), entries.shape)

    def add(
        self,
        rows: np.ndarray,
        values: np.ndarray,
        weights: np.ndarray | None = None,
        outputs: Any = slice(None),
    ) -> None:
        """`values` are draw by row by output, and any further `weights` draw by row."""
        matrix = self._matrix[:, rows]
        if weights is not None:
            values = values * weights[..., None]
        by_row = values.swapaxes(0, 1).reshape(len(rows), -1)
        self._totals[..., outputs] += (matrix @ by_row).reshape(matrix.shape[0], len(values), -1)
        self._weights[..., outputs] += (matrix @ (np.ones((len(rows), 1)) if weights is None else weights.T))[
            ..., None
        ]

    def answer(self) -> Answer:
        outputs = pd.DataFrame(dict(self._quantity.outputs), range(self._quantity.n_outputs))[
            list(self._quantity.axes)
        ]
        with np.errstate(invalid="ignore"):
            means = (self._totals / self._weights).swapaxes(0, 1).reshape(self._totals.shape[1], -1)
        return Answer(
            self._ids.merge(outputs, how="cross"), means, {"rows": self._counts.repeat(len(outputs))}
        )


@dataclass(frozen=True)
class Averaging:
    posterior: Posterior
    name: str
    quantity: Quantity
    request: Request
    by: list[str] = field(default_factory=list)
    weights: str | None = None
    groups: Groups = "keep"

    def __post_init__(self) -> None:
        if not all(
            isinstance(name, str) for name in (*self.by, "" if self.weights is None else self.weights)
        ):
            raise InputError("by= and weights= take the names of columns, as in weights='area'.")

    @property
    def _further(self) -> list[str]:
        return [*self.by, *filter(None, [self.weights])]

    def _sums(self, rows: Rows) -> _Sums:
        return _Sums(rows, self.by, self.weights, self.quantity, len(self.posterior.pooled))

    def over(self, newdata: NewData, at: Mapping[str, Any]) -> Answer:
        return self.over_each([(newdata, at)])[0]

    def over_each(self, scenarios: Sequence[tuple[NewData, Mapping[str, Any]]]) -> list[Answer]:
        """All over the same rows: those that lack a value in no scenario."""
        own = self.posterior
        own.require_covariates(name for _, at in scenarios for name in at)
        if (
            self.quantity.first_season
            and self.name in _OF_STATES
            and all(newdata is None for newdata, _ in scenarios)
        ):
            return [self._projected(at) for _, at in scenarios]
        predictions = Predictions(own.bound, own.draws.values, self.quantity, groups=self.groups)
        predictions.coarsest_level = "season"
        each = [self._rows(predictions, *scenario) for scenario in scenarios]
        usable = usable_in_all(each)
        if len(each) > 1 and any(
            not rows.frames[None][self.by][usable].equals(each[0].frames[None][self.by][usable])
            for rows in each
        ):
            raise InputError(
                f"Each row must have the same {listing(self.by)} in both scenarios. Group by a column that stays."
            )
        # A grid's empty cells, and a survey's unvisited rows, need no mention.
        is_table = each[0].grid is None and not isinstance(scenarios[0][0], Survey | None)
        wanted = is_table | np.any([rows.usable for rows in each], axis=0)
        if lacking := (wanted & ~usable).sum():
            warn(f"{lacking:,} of {len(usable):,} rows lack a value, and are left out of the average.")
        return [self._mean(predictions, replace(rows, usable=usable)) for rows in each]

    def _rows(self, predictions: Predictions, newdata: NewData, at: Mapping[str, Any]) -> Rows:
        own, rows = self.posterior, predictions.rows(newdata, at, self._further)
        if newdata is None or isinstance(newdata, Survey):
            rows = _surveyed(rows, own.survey if newdata is None else newdata, self.quantity.source)
        if at or newdata is not None:
            rows.outside(own.covariates(self.quantity.source))
        return rows

    def _mean(self, predictions: Predictions, rows: Rows) -> Answer:
        quantity = self.quantity
        sums = self._sums(rows)
        distinct, same = _as_separate_sites(rows.with_values({}, predictions.covariates())).distinct()
        sums.merge(same)

        def weighed(chunk: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return predictions.weighed(
                {owner: frame.iloc[chunk] for owner, frame in distinct.frames.items()}, Unseen()
            )

        for chunk, (values, weights) in predictions.over_chunks(weighed, distinct):
            sums.add(chunk, values, weights[..., 0] if quantity.condition else None)
        answer = sums.answer()
        return replace(answer, notes=answer.notes | predictions.effort() | first_season_note(quantity))

    def _units(self) -> Rows:
        """Every site and season, of which the surveyed are usable."""
        survey = self.posterior.survey
        rows = survey_rows(survey, {None: self._further}, coarsest="season")
        if list(rows.ids) != list(level_ids(survey, "season")):
            raise InputError(
                f"A site's state has one value a season, and {listing(self._further)} changes within one."
            )
        return _surveyed(rows, survey, "")

    def _rows_of(self, sites: slice) -> np.ndarray:
        n_seasons = max(len(self.posterior.survey.seasons), 1)
        return np.arange(sites.start * n_seasons, sites.stop * n_seasons)

    def _projected(self, at: Mapping[str, Any]) -> Answer:
        """A dynamic model's, through all the seasons."""
        own, names = self.posterior, asked_species(self.request)
        if self.request.given or (self.name == "occupancy" and len(names) > self.quantity.n_outputs):
            raise InputError(
                "Over a dynamic model's seasons, joint or conditional occupancy needs given_data=True. For the first "
                "season's, pass newdata=fit.survey."
            )
        sums, is_richness = self._sums(self._units()), self.name == "richness"
        paths = Paths(own.bound, own.pooled, own.working, Calendar(own.bound, 0, None, at), given_data=False)
        for part in own.bound.likelihood.parts:
            kept = [at for at, name in enumerate(part.component.species) if name in names]
            outputs = [0 if is_richness else names.index(part.component.species[at]) for at in kept]
            for sites, block in paths.blocks(part) if kept else ():
                for position, output in zip(kept, outputs, strict=True):
                    values = block[0, :, position].transpose(1, 2, 0).reshape(len(own.pooled), -1, 1)
                    sums.add(
                        self._rows_of(sites), values * (len(names) if is_richness else 1), outputs=[output]
                    )
        return sums.answer()

    def given_data(self) -> Answer:
        """From drawn states, so the share of these very sites; with `given`, of those where that holds."""
        if self.name not in _OF_STATES:
            raise InputError(f"given_data=True is for {listing(_OF_STATES)}, which a site's records tell of.")
        sums, given = self._sums(self._units()), self.request.given
        names = (
            asked_species(self.request)
            if self.name != "richness" or self.request.species
            else self.request.all_species
        )
        for block in self.posterior.bound.likelihood.blocks:
            rows = self._rows_of(block[0].sites)
            holds = [(z > 0) == given[name] for name, z in self._states(block, list(given))]
            weights, each = 1.0 * np.all(holds, axis=0) if holds else None, self._states(block, list(names))
            if self.name == "richness":
                sums.add(rows, np.asarray(sum(np.minimum(z, 1) for _, z in each))[..., None], weights)
            elif len(names) > self.quantity.n_outputs:
                sums.add(rows, np.min([np.minimum(z, 1) for _, z in each], axis=0)[..., None], weights)
            else:
                for name, z in each:
                    z = z if self.name == "abundance" else np.minimum(z, 1)
                    sums.add(rows, z[..., None], weights, [names.index(name)])
        return sums.answer()

    def _states(self, block: list[Any], names: list[str]) -> Iterator[tuple[str, np.ndarray]]:
        """Each species' drawn states, draw by row."""
        own = self.posterior
        for part in (part for part in block if set(part.component.species) & set(names)):
            _, drawn = chances_and_states(own.bound, part, own.working, own.pooled)
            for at, name in enumerate(part.component.species):
                if name in names:
                    yield name, drawn[..., at].reshape(len(drawn), -1)


def _surveyed(rows: Rows, survey: Survey, source: str) -> Rows:
    """With only those usable that have a record. It warns of any of those that lack a value."""
    recorded = ~np.isnan(survey.y).all(axis=1) & (survey.visits_of(source) if source else True)
    visits = level_ids(survey, "visit")[recorded] if survey.has_records else level_ids(survey, "visit")
    is_surveyed = pd.MultiIndex.from_frame(rows.ids).isin(pd.MultiIndex.from_frame(visits[list(rows.ids)]))
    if (lacking := is_surveyed & ~rows.usable).any():
        warn(f"{lacking.sum():,} of the {is_surveyed.sum():,} surveyed rows lack a value, and are left out.")
    return replace(rows, usable=rows.usable & is_surveyed)


def _as_separate_sites(rows: Rows) -> Rows:
    """Rows without a site share one draw of new factors, which would leave an average as uncertain as one site."""
    blank = {owner: frame["site"].eq("") for owner, frame in rows.frames.items() if "site" in frame}
    if not any(each.any() for each in blank.values()):
        return rows
    own = "new row " + pd.Series(np.arange(len(rows.usable)) % 2**14).astype("str")
    named = {
        owner: rows.frames[owner].assign(site=rows.frames[owner]["site"].mask(each, own))
        for owner, each in blank.items()
    }
    return replace(rows, frames=rows.frames | named)

"""The Survey: detections and their covariates, validated once and immutable."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import timedelta
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from occzoo.errors import InputError, OcczooWarning
from occzoo.files import recording_inputs
from occzoo.labels import Look
from occzoo.survey import cells, pooling, sources, subsets, views
from occzoo.survey.codec import storable
from occzoo.survey.covariates import column_at, constant_at, is_by_species, is_served, refuse_uncounted, serve
from occzoo.survey.equality import same_plan
from occzoo.survey.names import MEASURES, set_aside
from occzoo.survey.pca import Component
from occzoo.survey.plan import LEVELS, Plan
from occzoo.survey.state import plan_from_state, plan_to_state

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from occzoo.readers.sources import Source


def _read_only(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array.view()


def remembering_inputs[**P](read: Callable[P, "Survey"]) -> Callable[P, "Survey"]:
    """Makes a reader's survey know the files that it came from."""

    @wraps(read)
    def reader(*arguments: P.args, **keywords: P.kwargs) -> "Survey":
        with recording_inputs() as inputs:
            survey = read(*arguments, **keywords)
        plan = replace(survey._plan, inputs=survey.inputs | inputs)
        return Survey(plan, survey._y, survey.has_records, survey.truth)

    return reader


class Survey:
    """Sites, visits, records and covariates, validated once. A reader or `oz.design` makes one, and it never
    changes.
    """

    __slots__ = ("_cache", "_has_records", "_plan", "_truth", "_y")

    def __init__(self, plan: Plan, y: np.ndarray, has_records: bool = True, truth: Any = None) -> None:
        self._plan, self._y, self._has_records, self._truth = plan, y, has_records, truth
        self._cache: dict[str, pd.DataFrame] = {}

    @property
    def sites(self) -> pd.DataFrame:
        """Site covariates by site id, with the detections' columns that are constant at every site."""
        if "sites" not in self._cache:
            plan = self._plan
            table = plan.tables["site"].copy(deep=False)
            for name in plan.tables["visit"]:
                if name not in (*table, *MEASURES, *plan.conflicts) and not is_by_species(plan, name):
                    values = constant_at(plan, "site", name)
                    if values is not None and values.notna().any():
                        table[name] = values
            self._cache["sites"] = table.set_axis(pd.Index(plan.sites, name="site", dtype="str"))
        return self._cache["sites"].copy(deep=False)

    @property
    def visits(self) -> pd.DataFrame:
        """A row for each surveyed visit: its ids, then its covariates."""
        if "visits" not in self._cache:
            plan = self._plan
            covariates = cells.take_rows(plan.tables["visit"], np.arange(plan.n_visits))
            self._cache["visits"] = pd.concat([plan.ids(plan.keys_at("visit")), covariates], axis="columns")
        return self._cache["visits"].copy(deep=False)

    @property
    def traits(self) -> pd.DataFrame:
        """A row for each species."""
        return self._plan.tables["trait"].set_axis(pd.Index(self.species, name="species", dtype="str"))

    @property
    def species(self) -> tuple[str, ...]:
        """The species' names. One that has no name is ""."""
        return self._plan.species

    @property
    def seasons(self) -> tuple[str, ...]:
        """The seasons' labels, in order, or none."""
        return self._plan.seasons

    @property
    def seasons_ordered(self) -> bool:
        """False if the seasons are merely in the order in which they first appeared."""
        return self._plan.seasons_ordered

    @property
    def units(self) -> tuple[str, ...]:
        """The labels of the sub-units within sites, or none."""
        return self._plan.units

    @property
    def sources(self) -> tuple[str, ...]:
        """The names of the surveys that it was combined from by source, if it was."""
        return tuple(self._plan.sources)

    def visits_of(self, source: str) -> np.ndarray:
        """Which rows of `visits` are this source's."""
        return sources.rows_of(self._plan, source)[: self._plan.n_visits]

    def seen_by(self, source: str) -> "Survey":
        """The same rows of `visits`, as one source has them: on the others', nothing is recorded."""
        return Survey(*sources.seen_by(self._plan, self._y, source), self._has_records)

    @property
    def site_index(self) -> np.ndarray:
        return _read_only(self._plan.indices)[0]

    @property
    def season_index(self) -> np.ndarray:
        return _read_only(self._plan.indices)[1]

    @property
    def unit_index(self) -> np.ndarray:
        return _read_only(self._plan.indices)[2]

    @property
    def y(self) -> np.ndarray:
        """Visits by species, NaN where a species was unrecorded."""
        return _read_only(self._y)

    @property
    def full_effort(self) -> float | None:
        """The effort of a full occasion, or None if the survey has no effort. Sources each have their own."""
        return self._plan.full_effort

    @property
    def has_records(self) -> bool:
        """False for a design, which has only sites and visits."""
        return self._has_records

    @property
    def truth(self) -> Any:
        """What a simulation drew, or None."""
        return self._truth

    @property
    def derived(self) -> dict[str, Component]:
        return dict(self._plan.derived)

    @property
    def columns(self) -> tuple[str, ...]:
        """Every name that `covariates` knows, ids included."""
        return (*self._plan.covariate_names, *self._plan.id_names)

    @property
    def notes(self) -> tuple[str, ...]:
        """How the tables were understood, and what was left out or changed since."""
        return self._plan.notes

    @property
    def inputs(self) -> frozenset[Path]:
        """The files that it was read from. Nothing written from it, or from its fits, replaces them."""
        return self._plan.inputs

    @property
    def excluded(self) -> pd.DataFrame:
        """The raw records that were left out in reading, such as photos outside every deployment."""
        return self._plan.excluded.copy(deep=False)

    def with_excluded(self, table: pd.DataFrame, notes: Iterable[str] = ()) -> "Survey":
        """This survey with `table` as its excluded records, and with `notes` after its own."""
        added = (notes,) if isinstance(notes, str) else tuple(notes)
        plan = replace(self._plan, excluded=storable(table), notes=(*self.notes, *added))
        return Survey(plan, self._y, self._has_records, self._truth)

    def covariates(
        self, level: str, columns: Iterable[str], species: str | None = None, needed: np.ndarray | None = None
    ) -> pd.DataFrame:
        """Some columns, at the rows of one level.

        Args:
            level: "site" has a row a site, "season" and "unit" their full grids with sites changing slowest, and
                "visit" the rows of `visits`.
            columns: Their names.
            species: Whose values to take, for a column that differs between species.
            needed: A mask of the rows at which a missing value is an error. By default, all.

        Returns:
            A table.

        Example:
            >>> survey.covariates("visit", ["forest", "wind"])
        """
        return serve(self._plan, level, columns, species, needed)

    def serves(self, level: str, column: str, species: str | None = None) -> bool:
        """Whether `covariates` has this column at this level, with one value for each row."""
        return is_served(self._plan, level, column, species)

    def require_counts(self, what: str) -> None:
        """Refuse records that say only that the species was present, such as X."""
        refuse_uncounted(self._plan, self._y, what)

    def with_y(self, y: np.ndarray, truth: Any = None) -> "Survey":
        """The same design with another response, which is not validated."""
        response = np.array(y, dtype="float64", order="C")
        if response.shape != self._y.shape:
            raise InputError(
                f"y must have the shape {self._y.shape}, visits by species, not {response.shape}."
            )
        survey = Survey(self._plan, response, True, truth)
        survey._cache = self._cache
        return survey

    def with_values(self, column: str, values: np.ndarray) -> "Survey":
        """The survey with these visit-by-species numbers in a column of its records, wherever both have a value."""
        plan = self._plan
        merged = np.full((len(plan.keys), len(plan.species)), np.nan)
        old = np.transpose([column_at(plan, "visit", column, name).astype(float) for name in plan.species])
        merged[: plan.n_visits] = np.where(np.isnan(old + values), old, values)
        plan = plan.with_tables(
            visit=plan.tables["visit"].drop(columns=column, errors="ignore"),
            record=plan.tables["record"].assign(**{column: merged.ravel()}),
        )
        return Survey(plan, self._y, self._has_records, self._truth)

    def without_records(self) -> "Survey":
        """The design alone: zeros wherever a species was recorded."""
        return Survey(self._plan, self._y * 0, has_records=False)

    def select(
        self, species: Any = None, seasons: Any = None, sites: Any = None, source: Any = None
    ) -> "Survey":
        """A subset, in this survey's order.

        Args:
            species, seasons, sites: A label, a list of labels, or a boolean mask.
            source: One source, as a plain survey of what it covers; or a list of them, which stays a survey by
                source.

        Returns:
            A new survey.

        Example:
            >>> survey.select(species="fox", sites=survey.sites["forest"] > 20)
        """
        plan, y = self._plan, self._y
        if source is not None:
            plan, y = sources.only(plan, y, source)
            plan, y = subsets.select(plan, y, **sources.covered(plan, y))
        return Survey(*subsets.select(plan, y, species, seasons, sites), self._has_records)

    def drop_missing(self, *columns: str) -> "Survey":
        """Treat visits that lack these covariates as not surveyed, and remove sites that lack theirs.

        Args:
            *columns: The covariates.

        Returns:
            A new survey. A warning counts what was left out.

        Example:
            >>> survey.drop_missing("wind")
        """
        names = [name for item in columns for name in ([item] if isinstance(item, str) else item)]
        plan, y, message = subsets.drop_missing(self._plan, self._y, names)
        if not message:
            return self
        warnings.warn(message, OcczooWarning, stacklevel=2)
        return Survey(plan, y, self._has_records)

    def pool(
        self,
        n: int | str | timedelta,
        *,
        combine: str | None = None,
        date: str | None = None,
        start: str = "site",
    ) -> "Survey":
        """Pool visits into longer occasions.

        Effort is summed, or counts the visits if there was none. Numeric covariates are averaged, dates give their
        first, and categories are kept if constant within every occasion.

        Args:
            n: How many visit numbers make an occasion, or a duration such as "7D".
            combine: "sum" or "max". Records other than 0 and 1 need one.
            date: The column of dates, if there are several.
            start: "site" counts durations from each site's first date in a season, and "season" from one date for
                all.

        Returns:
            A new survey.

        Example:
            >>> survey.pool(2)
        """
        sources.require_single(self._plan, "Pooling")
        return Survey(*pooling.pool(self._plan, self._y, n, combine, date, start), self._has_records)

    def to_detections(self) -> "Survey":
        """Take every count above 0 as a 1.

        Returns:
            A new survey.

        Example:
            >>> counts.to_detections()
        """
        sources.require_single(self._plan, "Reducing to detections")
        return Survey(*pooling.to_detections(self._plan, self._y), self._has_records)

    @remembering_inputs
    def with_covariates(
        self,
        sites: "Source | None" = None,
        seasons: "Source | None" = None,
        visits: "Source | Mapping[str, Source] | None" = None,
        traits: "Source | None" = None,
        **roles: Any,
    ) -> "Survey":
        """Join more tables on their ids.

        Args:
            sites: A row for each site.
            seasons: A row for each site and season, or for each season.
            visits: A row for each visit number or date, or blocks of columns such as wind_1, wind_2; or a dict of
                name to a table of sites by visits.
            traits: A row for each species.
            **roles: Id columns and types, as in `read_survey`. join="row_order" takes tables that have no ids.

        Returns:
            A new survey.

        Example:
            >>> survey.with_covariates(traits=pd.DataFrame({"species": ["coyote", "fox"], "mass": [13, 5]}))
        """
        from occzoo.readers import additions

        if visits is not None:
            sources.require_single(self._plan, "Adding covariates of visits")
        tables = {"sites": sites, "seasons": seasons, "visits": visits, "traits": traits}
        plan, y = additions.add_covariates(self._plan, self._y, tables, roles)
        return Survey(plan, y, self._has_records, self._truth)

    def with_pca(self, name: str, columns: Iterable[str]) -> "Survey":
        """Add the first principal component of the standardised columns; the first loads positively.

        Args:
            name: That of the new covariate. Predictions work it out from new data's own columns.
            columns: The site covariates to combine.

        Returns:
            A new survey.

        Example:
            >>> survey.with_pca("upland", ["elevation", "forest"])
        """
        plan, names = self._plan, [columns] if isinstance(columns, str) else list(columns)
        if name in self.columns:
            raise InputError(f"The survey already has a column {name!r}. Give the component another name.")
        if len(set(names)) < max(len(names), 2):
            raise InputError(f"with_pca needs two or more distinct columns, not {names}.")
        constant = (at for at in LEVELS if all(constant_at(plan, at, raw) is not None for raw in names))
        level = next(constant, "visit")
        table = pd.DataFrame({raw: column_at(plan, level, raw) for raw in names})
        recipe = Component.fit(table)
        # Unsurveyed visits follow the surveyed ones, and are left missing.
        scores = pd.Series(recipe.scores(table))
        plan = plan.with_tables(**{level: plan.tables[level].assign(**{name: scores})})
        plan = replace(plan, derived={**plan.derived, name: recipe})
        return Survey(plan, self._y, self._has_records, self._truth)

    def complete(self, newdata: pd.DataFrame) -> pd.DataFrame:
        """Add each principal component that `newdata` lacks but has the raw columns for."""
        completed = newdata.copy(deep=False)
        for name, recipe in self._plan.derived.items():
            if name not in completed and all(raw in completed for raw in recipe.columns):
                completed[name] = recipe.scores(completed)
        return completed

    def to_frame(self) -> pd.DataFrame:
        """The survey in long form.

        Returns:
            A row for each species recorded on each visit, with its covariates.

        Example:
            >>> survey.to_frame().head()
        """
        plan = self._plan
        rows, species = np.nonzero(~np.isnan(self._y))
        frame = cells.take_rows(self.visits, rows).rename(columns={n: set_aside(n) for n in ("y", "species")})
        frame.insert(len(plan.id_names), "y", self._y[rows, species])
        if self.species != ("",):
            frame.insert(1, "species", pd.array(self.species, dtype="str").take(species))
        by_record = cells.take_rows(plan.tables["record"], rows * len(self.species) + species)
        return pd.concat([frame, by_record.rename(columns={n: set_aside(n) for n in frame})], axis="columns")

    def to_csv(self, folder: str | Path, overwrite: bool = False) -> list[Path]:
        """Write tidy tables that `read_survey(folder)` reads back equal.

        Args:
            folder: Where to put them. No file that the survey was read from is replaced.
            overwrite: True lets it replace files that an earlier call did not write, or that have changed since.

        Returns:
            Their paths.

        Example:
            >>> survey.to_csv("tidy")
        """
        from occzoo.readers import folders

        target = Path(folder).expanduser()
        return folders.write_folder(self._plan, self._y, self._has_records, target, overwrite)

    def naive_occupancy(self) -> pd.Series | pd.DataFrame:
        """The share of the sites surveyed for a species at which it was detected.

        Returns:
            A Series by species; with several seasons, a table by species and season, with `sites_surveyed`.

        Example:
            >>> survey.naive_occupancy()
        """
        return views.by_source(self, views.naive_occupancy)

    def codetections(self) -> pd.DataFrame:
        """How often each pair of species was detected together.

        Returns:
            A table by pair, and by season if there are several, of the sites with each, and sites and visits with
            both.

        Example:
            >>> survey.codetections()
        """
        return views.by_source(self, views.codetections)

    def plot_histories(self, species: Any = None, **look: Unpack[Look]) -> "Figure":
        """Each site's detections, visit by visit.

        Args:
            species: A name, or a list of them. By default, all.
            **look: `labels` (a dict of new names), `title`, `xlabel`, `ylabel`, and the `level` of intervals.

        Returns:
            The matplotlib figure.

        Example:
            >>> survey.plot_histories()
        """
        from occzoo.display import surveys
        from occzoo.display.style import styled

        with styled(look):
            return surveys.plot_histories(self, species)

    def plot_effort(self, **look: Unpack[Look]) -> "Figure":
        """Effort over time.

        Args:
            **look: `labels` (a dict of new names), `title`, `xlabel`, `ylabel`, and the `level` of intervals.

        Returns:
            The matplotlib figure.

        Example:
            >>> survey.plot_effort()
        """
        from occzoo.display import surveys
        from occzoo.display.style import styled

        with styled(look):
            return surveys.plot_effort(self)

    def plot_sites(
        self, x: str | None = None, y: str | None = None, species: Any = None, **look: Unpack[Look]
    ) -> "Figure":
        """A map of the sites, and of where each species was detected.

        Args:
            x, y: The coordinates, if their names are unusual.
            species: A name, or a list of them. By default, all.
            **look: `labels` (a dict of new names), `title`, `xlabel`, `ylabel`, and the `level` of intervals.

        Returns:
            The matplotlib figure.

        Example:
            >>> survey.plot_sites("east", "north")
        """
        from occzoo.display import surveys
        from occzoo.display.style import styled

        with styled(look):
            return surveys.plot_sites(self, x, y, species)

    def to_state(self) -> dict[str, Any]:
        """Everything but `truth`, as nested dicts and lists of JSON values and numeric arrays."""
        return plan_to_state(self._plan) | {"y": self._y.copy(), "has_records": self._has_records}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Survey":
        return cls(plan_from_state(state), np.array(state["y"], dtype="float64"), bool(state["has_records"]))

    def __reduce__(self) -> tuple[Any, ...]:
        return Survey, (self._plan, self._y, self._has_records, self._truth)

    def __eq__(self, other: object) -> bool:
        """Whether a model would see the same data: column order, notes, `excluded` and `truth` aside."""
        if not isinstance(other, Survey):
            return NotImplemented
        return (
            self._has_records == other._has_records
            and np.array_equal(self._y, other._y, equal_nan=True)
            and same_plan(self._plan, other._plan)
        )

    def __repr__(self) -> str:
        return views.as_text(self)

    def _repr_html_(self) -> str:
        return views.as_html(self)

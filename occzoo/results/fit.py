"""A fitted model: everything after sampling."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from occzoo.errors import InputError, warn
from occzoo.inference.sampling import sample
from occzoo.inference.settings import ENGINES, Settings
from occzoo.labels import Labels
from occzoo.model.base import Model
from occzoo.model.binding import BoundModel
from occzoo.model.estimable import require_estimable, require_records
from occzoo.model.simulation import simulate_survey
from occzoo.progress import showing
from occzoo.results.answers import By, as_list
from occzoo.results.asking import answer, typical_answer
from occzoo.results.averages import Averaging
from occzoo.results.contrasts import Changes, of_averages, scenarios
from occzoo.results.factors import FittedFactors
from occzoo.results.fit_criticism import Criticism
from occzoo.results.fit_figures import Figures
from occzoo.results.fit_seasons import OverSeasons
from occzoo.results.influence import prior_table
from occzoo.results.interactions import interaction_table
from occzoo.results.latent import (
    abundance_table,
    presence_table,
    richness_table,
    state_draws,
    state_probabilities,
)
from occzoo.results.posterior import Posterior
from occzoo.results.prediction import Groups, Predictions
from occzoo.results.requests import Given, Species, find_quantity, find_visits_needed, read_request
from occzoo.results.rows import NewData
from occzoo.seeds import generator
from occzoo.survey import Survey

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

    from occzoo.results.methods import Methods


class Fit(OverSeasons, Criticism, Figures):
    """The posterior of a model, with the survey that it was fitted to. `model.fit` and `oz.load` make one."""

    def __init__(self, posterior: Posterior) -> None:
        self._posterior = posterior

    def __reduce__(self) -> Any:
        return Fit, (self._posterior,)

    @property
    def model(self) -> Model:
        """The model that was fitted."""
        return self._posterior.model

    @property
    def survey(self) -> Survey:
        """The survey that it was fitted to."""
        return self._posterior.survey

    @property
    def algorithm(self) -> str:
        """What gave the draws: "nuts", "laplace", or "pymc" for those of `oz.from_pymc`."""
        settings = self._posterior.draws.settings
        return settings.method if settings.engine in ENGINES else "pymc"

    def summary(self, effects: bool = False, level: float = 0.95) -> pd.DataFrame:
        """Each coefficient in your columns' units, with diagnostics.

        Args:
            effects: True adds basis coefficients and group levels.
            level: The probability of the intervals.

        Returns:
            A table by process, species and term, with the mean, sd, median, interval, `prob_positive`, ESS and
            R-hat.

        Example:
            >>> fit.summary().loc["interaction"]
        """
        own = self._posterior
        if not effects and level == 0.95:
            return own.summary.copy()
        return own.summarise(np.flatnonzero(own.bound.parameters.shown | effects), level)

    def coefficients(self, process: str, term: str, species: str | None = None) -> "xr.DataArray":
        """Every draw of one term's coefficients, its scale and levels included.

        Args:
            process: Such as "occupancy".
            term: As the formula has it, such as "forest" or "(1|observer)".
            species: One species, pair or direction. By default, all that have the term.

        Returns:
            An xarray by chain, draw and coefficient.

        Example:
            >>> fit.coefficients("occupancy", "forest", "fox")
        """
        from occzoo.results.datatree import term_draws

        return term_draws(self._posterior, process, term, species)

    @property
    def warnings(self) -> list[str]:
        """What to know before trusting this fit. Empty when all is well."""
        return self._posterior.warnings

    def predict(
        self,
        quantity: str,
        newdata: NewData = None,
        species: Species = None,
        given: Given = None,
        scale: str = "response",
        terms: str | Sequence[str] | None = None,
        draws: bool = False,
        groups: Groups = "keep",
        seed: int = 0,
        progressbar: bool = True,
        source: str | None = None,
        at: Mapping[str, Any] | None = None,
        typical: bool = False,
        given_seen: Given = None,
        level: float = 0.95,
    ) -> Any:
        """A quantity with its interval, at new rows or at the survey's own.

        Args:
            quantity: "occupancy", "detection", "richness", "state", or the name of any process of the model.
            newdata: A table, a dict of columns, a file, a survey, or an xarray grid.
            species: One name, or a list for their joint occupancy. By default, each species.
            given: Other species that are present or absent, as in {"coyote": True}.
            scale: "response", or "link" for a process's linear predictor.
            terms: On the link scale, only these terms.
            draws: True gives every draw, as an xarray, in place of the table.
            groups: Whether to "keep" or "drop" group effects, or take a "new" level, or "keep_or_new"; or a dict by
                term.
            seed: That of the effects drawn for new groups and places.
            progressbar: False silences the progress bar.
            source: Which of the survey's sources, where several have this process.
            at: Covariates to set. Without `newdata`, the rows are all combinations of its values, and the other
                covariates are typical.
            typical: True fills in the covariates that `newdata` lacks, as an effect plot does.
            given_seen: Other species that the same visit did or did not record, as in {"coyote": True}.
            level: The probability of the intervals.

        Returns:
            The new data's own columns, then `mean`, `sd`, `lower`, `median` and `upper`; for a grid, a Dataset of
            those. A quantity of one visit states the `full_effort` that it is for.

        Example:
            >>> fit.predict("occupancy", {"forest": [10, 50, 90]}, species="fox", given={"coyote": True})
        """
        own = self._posterior
        found = find_quantity(own.bound, quantity, species, given, scale, source, given_seen)
        if typical or (at is not None and newdata is None):
            if terms is not None or groups != "keep":
                raise InputError(
                    "terms= and groups= need newdata with every covariate, and not typical ones."
                )
            result = typical_answer(own, found, newdata, at or {}, draws, level)
        else:
            predictions = Predictions(own.bound, own.draws.values, found, terms, groups, seed)
            with showing(progressbar):
                result = answer(own, predictions, newdata, at or {}, draws, level)
        return result.rename(quantity) if draws else result

    def average(
        self,
        quantity: str,
        newdata: NewData = None,
        by: By = None,
        given_data: bool = False,
        draws: bool = False,
        weights: str | None = None,
        species: Species = None,
        given: Given = None,
        at: Mapping[str, Any] | None = None,
        groups: Groups = "keep",
        source: str | None = None,
        level: float = 0.95,
        progressbar: bool = True,
    ) -> Any:
        """A quantity averaged over sites within each draw, so that its interval is that of the average.

        Args:
            quantity: As in `predict`.
            newdata: The rows or grid to average over. By default, the surveyed sites and seasons.
            given_data: True gives the share of these very sites, from states drawn given their records.
            by: Columns, for a row for each of their values.
            weights: A column, such as area, that weighs the rows.
            at: Covariates to set to one value in every row.
            species: One name, or a list for their joint occupancy. By default, each species.
            given: Other species that are present or absent, as in {"coyote": True}.
            groups: Whether to "keep" or "drop" group effects, or take a "new" level, or "keep_or_new"; or a dict by
                term.
            source: Which of the survey's sources, where several have this process.
            draws: True gives every draw, as an xarray, in place of the table.
            level: The probability of the intervals.
            progressbar: False silences the progress bar.

        Returns:
            A table with `mean`, `sd`, `lower`, `median` and `upper`.

        Example:
            >>> fit.average("occupancy", by="trail")
        """
        averaging = self._averaging(quantity, species, given, source, by, weights, groups)
        if given_data and (newdata is not None or at):
            raise InputError(
                "given_data=True is for the fitted sites as they were. Leave out newdata and at=."
            )
        with showing(progressbar):
            result = averaging.given_data() if given_data else averaging.over(newdata, at or {})
        return result.draws(len(self._posterior.draws.values), quantity) if draws else result.table(level)

    def contrast(
        self,
        quantity: str,
        change: Mapping[str, Sequence[Any]] | Sequence[NewData],
        by: By = None,
        kind: str = "difference",
        newdata: NewData = None,
        draws: bool = False,
        weights: str | None = None,
        species: Species = None,
        given: Given = None,
        at: Mapping[str, Any] | None = None,
        groups: Groups = "keep",
        source: str | None = None,
        level: float = 0.95,
        progressbar: bool = True,
    ) -> Any:
        """How a quantity changes when covariates do.

        Args:
            quantity: As in `predict`.
            change: Each covariate's two values, as in {"forest": [10, 90]}, for the change in the `average`. Or two
                tables or grids, for a change at each row, unless `by` or `weights` asks for averages; `by=[]` gives
                one.
            kind: "difference" or "ratio".
            newdata: The rows to average over. By default, the surveyed sites and seasons.
            by: Columns, for a row for each of their values.
            weights: A column, such as area, that weighs the rows.
            at: Covariates to set to one value in every row.
            species: One name, or a list for their joint occupancy. By default, each species.
            given: Other species that are present or absent, as in {"coyote": True}.
            groups: Whether to "keep" or "drop" group effects, or take a "new" level, or "keep_or_new"; or a dict by
                term.
            source: Which of the survey's sources, where several have this process.
            draws: True gives every draw, as an xarray, in place of the table.
            level: The probability of the intervals.
            progressbar: False silences the progress bar.

        Returns:
            A table as from `average`, with the probability of a rise as `prob_positive`.

        Example:
            >>> fit.contrast("occupancy", {"forest": [10, 90]}, kind="ratio")
        """
        own, pair = self._posterior, scenarios(change, newdata, at or {}, kind)
        averaging = self._averaging(quantity, species, given, source, by, weights, groups)
        if isinstance(change, Mapping) or by is not None or weights:
            with showing(progressbar):
                result = of_averages(averaging, pair, kind)
            return result.draws(len(own.draws.values), quantity) if draws else result.table(level)
        own.require_covariates(at or {})
        changes = Changes(own.bound, own.draws.values, averaging.quantity, groups=groups)
        with showing(progressbar):
            return changes.between(pair, kind, own.covariates(changes.quantity.source), draws, level)

    def _averaging(
        self,
        name: str,
        species: Species,
        given: Given,
        source: str | None,
        by: By,
        weights: str | None,
        groups: Groups,
    ) -> Averaging:
        bound = self._posterior.bound
        quantity = find_quantity(bound, name, species, given, "response", source)
        return Averaging(
            self._posterior, name, quantity, read_request(bound, species, given), as_list(by), weights, groups
        )

    def visits_needed(
        self,
        certainty: float = 0.95,
        newdata: NewData = None,
        species: Species = None,
        given: Given = None,
        at: Mapping[str, Any] | None = None,
        source: str | None = None,
        draws: bool = False,
        level: float = 0.95,
    ) -> Any:
        """The full visits after which a species that is present has probably been found. Round it up.

        Args:
            certainty: The probability of having found it.
            newdata, at: Covariates, as in `predict`. Those that neither gives are typical.
            species: A name, or a list of them. By default, all.
            given: Other species that are present or absent, as in {"coyote": True}.
            source: Which of the survey's sources, where several have this process.
            draws: True gives every draw, as an xarray, in place of the table.
            level: The probability of the intervals.

        Returns:
            A table with `mean`, `sd`, `lower`, `median` and `upper`.

        Example:
            >>> fit.visits_needed(0.9, species="fox")
        """
        found = find_visits_needed(self._posterior.bound, certainty, species, given, source)
        return typical_answer(self._posterior, found, newdata, at or {}, draws, level)

    def priors(self) -> pd.DataFrame:
        """The prior of each term under which this fit was made.

        Returns:
            A table by process, species and term, with the `prior` and what it is `on`.

        Example:
            >>> fit.priors()
        """
        return prior_table(self._posterior.bound.parameters)

    def presence(self, survey: Survey | None = None, draws: bool = False, level: float = 0.95) -> Any:
        """The probability that a species is at a site, given that site's own records: 1 where it was seen.

        Args:
            survey: Other records of the same species. By default, the fit's own.
            draws: True gives drawn states, as an xarray, in place of the table.
            level: The probability of the intervals.

        Returns:
            A row for each site, season and species, with `mean`, `sd`, `lower`, `median` and `upper`.

        Example:
            >>> fit.presence().query("mean < 1")
        """
        own, bound = self._posterior, self._bound_to(survey)
        return (
            state_draws(bound, own.working, own.draws.values, "presence")
            if draws
            else presence_table(bound, own.working, level)
        )

    def richness(self, survey: Survey | None = None, draws: bool = False, level: float = 0.95) -> Any:
        """The number of the survey's species at each site, given its records.

        Args:
            survey: Other records of the same species. By default, the fit's own.
            draws: True gives drawn states, as an xarray, in place of the table.
            level: The probability of the intervals.

        Returns:
            A table with `mean`, `sd`, `lower`, `median` and `upper`.

        Example:
            >>> fit.richness()
        """
        own, bound = self._posterior, self._bound_to(survey)
        if draws:
            return state_draws(bound, own.working, own.draws.values, "richness")
        return richness_table(bound, own.working, own.pooled, level)

    def abundance(self, survey: Survey | None = None, draws: bool = False, level: float = 0.95) -> Any:
        """The number of individuals at each site, given its records, under `NMixture` or `RoyleNichols`.

        Args:
            survey: Other records of the same species. By default, the fit's own.
            draws: True gives drawn states, as an xarray, in place of the table.
            level: The probability of the intervals.

        Returns:
            A table with `mean`, `sd`, `lower`, `median` and `upper`.

        Example:
            >>> oz.NMixture("~ forest").fit(counts).abundance()
        """
        own, bound = self._posterior, self._bound_to(survey)
        return (
            state_draws(bound, own.working, own.draws.values, "abundance")
            if draws
            else abundance_table(bound, own.working, level)
        )

    def _bound_to(self, survey: Survey | None) -> BoundModel:
        if survey is None:
            return self._posterior.bound
        bound = self._posterior.on(survey)
        require_records(survey)
        return bound

    def interactions(
        self, process: str = "interaction", at: Mapping[str, Any] | None = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Each pair's log odds ratio.

        Args:
            process: "interaction", or another process of pairs, such as "detection_interaction".
            at: Covariates' values. The rest are typical, and surfaces are averaged over the sites.
            level: The probability of the intervals.

        Returns:
            A row for each pair, with `mean`, `sd`, `lower`, `median`, `upper` and `prob_positive`.

        Example:
            >>> fit.interactions(at={"forest": 80})
        """
        return interaction_table(self._posterior, process, at or {}, level)

    def correlations(self, process: str | None = None, level: float = 0.95) -> pd.DataFrame:
        """Under `latent`: each pair of species' residual correlation, on the link scale.

        Args:
            process: The process whose factors these are, where several have some.
            level: The probability of the intervals.

        Returns:
            A row for each pair, with `mean`, `sd`, `lower`, `median`, `upper` and `prob_positive`.

        Example:
            >>> oz.Community("~ forest + latent(k=2)").fit(birds).correlations()
        """
        return FittedFactors.of(self._posterior, process).correlations(level)

    def factors(self, process: str | None = None, level: float = 0.95) -> pd.DataFrame:
        """Under `latent`: each factor at each site, the one that explains most first.

        Args:
            process: The process whose factors these are, where several have some.
            level: The probability of the intervals.

        Returns:
            A table with `mean`, `sd`, `lower`, `median` and `upper`.

        Example:
            >>> oz.Community("~ forest + latent(k=2)").fit(birds).factors()
        """
        return FittedFactors.of(self._posterior, process).table(level)

    def state_probabilities(self) -> pd.DataFrame:
        """The probability of each state at each site, given its records, where species do not interact.

        Returns:
            A table with a column for each state.

        Example:
            >>> oz.RoyleNichols().fit(foxes).state_probabilities()
        """
        return state_probabilities(self._posterior.bound, self._posterior.working)

    def recordings(self, source: str | None = None) -> pd.DataFrame:
        """Under `Scores`: which recordings hold the species.

        Args:
            source: Which of the survey's sources, where several have this process.

        Returns:
            A row for each recording, with its `probability` of holding the species, and its site's `presence`.

        Example:
            >>> oz.Occupancy(observation=oz.observations.Scores()).fit(audio).recordings()
        """
        from occzoo.results.recordings import recording_table

        return recording_table(self._posterior, source)

    def simulate(self, seed: int | None = None) -> Survey:
        """New states and records for the same sites and visits, from one posterior draw.

        Args:
            seed: A whole number that makes the result repeatable.

        Returns:
            A survey whose `truth` has the `states` and `coefficients`.

        Example:
            >>> fit.simulate(seed=1).naive_occupancy()
        """
        rng = generator(seed, "simulate")
        return simulate_survey(self._posterior.bound, rng.choice(self._posterior.pooled), rng)

    @cached_property
    def idata(self) -> "xr.DataTree":
        """The draws under the names of `model.build`'s graph, for ArviZ and PyMC. `coefficients` is in your units."""
        from occzoo.results.datatree import as_datatree

        return as_datatree(self._posterior)

    def to_arviz(self) -> "xr.DataTree":
        """The draws for ArviZ's functions that need a log-likelihood, such as `az.loo`.

        Returns:
            `idata`, with the log-likelihood of each surveyed site.

        Example:
            >>> fit.to_arviz()["log_likelihood"]
        """
        from occzoo.results.datatree import with_log_likelihood

        return with_log_likelihood(self._posterior, self.idata)

    def build(self, survey: Survey | None = None) -> "pm.Model":
        """The PyMC graph that goes with `idata`.

        Unlike `model.build`, it keeps the standardisation, bases and priors that this fit learned.

        Args:
            survey: Other sites or records. By default, the fit's own.

        Returns:
            The PyMC model.

        Example:
            >>> graph = fit.build()
        """
        from occzoo.model.graph import build_graph

        return build_graph(self._posterior.on(self.survey if survey is None else survey))

    def save(self, path: str | Path, overwrite: bool = False) -> Path:
        """Write one netCDF file that `oz.load` opens, in this release or any later one.

        Args:
            path: The file.
            overwrite: True lets it replace a file that is not a saved fit.

        Returns:
            The path.

        Example:
            >>> fit.save("fit.nc")
        """
        from occzoo.results.storage import save

        return save(self, path, overwrite)

    def methods(self, labels: Labels = None) -> "Methods":
        """A draft of a paper's paragraph on the data, model, priors, sampler and versions.

        Args:
            labels: A dict that renames covariates, levels and species.

        Returns:
            The text, which also has the works that it cites as `.references` and `.bibtex`.

        Example:
            >>> print(fit.methods(labels={"fox": "red fox"}))
        """
        from occzoo.results.methods import methods_of

        return methods_of(self._posterior, labels)

    def report(
        self,
        path: str | Path,
        comparison: pd.DataFrame | None = None,
        overwrite: bool = False,
        labels: Labels = None,
    ) -> Path:
        """Write one self-contained HTML page: findings, warnings, estimates, figures, checks and methods.

        Args:
            path: The file.
            comparison: A table from `oz.compare`, to include.
            overwrite: True lets it replace a file that is not a report.
            labels: A dict that renames covariates, levels and species.

        Returns:
            The path.

        Example:
            >>> fit.report("report.html")
        """
        from occzoo.display.report import write_report

        return write_report(self, path, comparison, overwrite=overwrite, labels=labels)

    def __repr__(self) -> str:
        table = self.summary()[["mean", "sd", "lower", "upper", "ess_bulk", "r_hat"]]
        formats = {"ess_bulk": "{:.0f}".format, "r_hat": "{:.3f}".format}
        return "\n".join(
            [
                f"{type(self.model).__name__} fit: {len(self.survey.sites):,} sites; {self._posterior.sampling}",
                table.to_string(float_format="{:.3g}".format, formatters=formats, max_rows=200),
                *self._posterior.notes,
                *(f"Warning: {message}" for message in self.warnings),
            ]
        )

    def _repr_html_(self) -> str:
        from occzoo.display.report import notebook_view

        return notebook_view(self)


def posterior_of(fit: Fit) -> Posterior:
    return fit._posterior


def warned(fit: Fit) -> Fit:
    for message in fit.warnings:
        warn(message)
    return fit


def fit_model(bound: BoundModel, settings: Settings) -> Fit:
    require_estimable(bound)
    return warned(Fit(Posterior(bound, sample(bound, settings))))

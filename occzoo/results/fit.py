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
    """The posterior of a model, with the survey that it was fitted to."""

    def __init__(self, posterior: Posterior) -> None:
        self._posterior = posterior

    def __reduce__(self) -> Any:
        return Fit, (self._posterior,)

    @property
    def model(self) -> Model:
        return self._posterior.model

    @property
    def survey(self) -> Survey:
        return self._posterior.survey

    @property
    def algorithm(self) -> str:
        """What gave the draws: "nuts", "laplace", or "pymc" for those of `oz.from_pymc`."""
        settings = self._posterior.draws.settings
        return settings.method if settings.engine in ENGINES else "pymc"

    def summary(self, effects: bool = False, level: float = 0.95) -> pd.DataFrame:
        """Each coefficient's mean, sd, median and interval in the user's units, with diagnostics.

        `effects=True` adds basis coefficients and group levels.
        """
        own = self._posterior
        if not effects and level == 0.95:
            return own.summary.copy()
        return own.summarise(np.flatnonzero(own.bound.parameters.shown | effects), level)

    def coefficients(self, process: str, term: str, species: str | None = None) -> "xr.DataArray":
        """Every draw of one term's coefficients, its scale and levels included."""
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
        """A quantity with its interval at each row of `newdata`, or else of the survey.

        `species` is one name, or a list for their joint occupancy. `given` maps other species to True
        or False. `scale="link"` gives a process's linear predictor, or the sum of some `terms` of it.
        `groups` says whether to "keep" or "drop" group effects, or to draw a "new" level, with `seed`.
        The result is a tidy DataFrame that starts with the new data's own columns; for an xarray grid, a
        Dataset; with `draws=True`, every draw. A quantity of one visit states the `full_effort` that it is for,
        and takes the `source` of that visit where there are several.

        `at` sets covariates. Without `newdata` the rows are all combinations of its values, and the other covariates
        are `typical`, as in an effect plot. `given_seen` says which other species the same visit recorded.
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
        """A quantity averaged within each draw, over the surveyed sites and seasons or over `newdata`.

        There is a row for each value of the `by` columns. `weights` names a column, such as area. With `given_data`,
        it is the share of these very sites, from drawn states. The other keywords are those of `predict`.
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
        """The "difference" or "ratio" in the `average` when every row's covariate goes from one value to another.

        `change` is such as {"forest": [10, 90]}. Or it is two tables or grids, for two scenarios, and the result has a
        change for each row, unless `by` or `weights` asks for averages; `by=[]` gives one for them all.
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
        """The full visits after which a species that is present has been found with this probability. Round it up.

        Covariates that neither `newdata` nor `at` gives are typical, as in an effect plot.
        """
        found = find_visits_needed(self._posterior.bound, certainty, species, given, source)
        return typical_answer(self._posterior, found, newdata, at or {}, draws, level)

    def priors(self) -> pd.DataFrame:
        """The prior of each term under which this fit was made, and what it is `on`."""
        return prior_table(self._posterior.bound.parameters)

    def presence(self, survey: Survey | None = None, draws: bool = False, level: float = 0.95) -> Any:
        """P(present, given the site's own records), by site and species: 1 where it was seen.

        The records are the fit's, or another `survey`'s. With `draws`, it is states drawn from that, 0 or 1.
        """
        own, bound = self._posterior, self._bound_to(survey)
        return (
            state_draws(bound, own.working, own.draws.values, "presence")
            if draws
            else presence_table(bound, own.working, level)
        )

    def richness(self, survey: Survey | None = None, draws: bool = False, level: float = 0.95) -> Any:
        """As `presence`: the number of the survey's species at each site."""
        own, bound = self._posterior, self._bound_to(survey)
        if draws:
            return state_draws(bound, own.working, own.draws.values, "richness")
        return richness_table(bound, own.working, own.pooled, level)

    def abundance(self, survey: Survey | None = None, draws: bool = False, level: float = 0.95) -> Any:
        """As `presence`: the number of individuals at each site."""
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
        """Each pair's log odds ratio. Covariates are as in `at`, or typical; surfaces are averaged over the sites."""
        return interaction_table(self._posterior, process, at or {}, level)

    def correlations(self, process: str | None = None, level: float = 0.95) -> pd.DataFrame:
        """Under `latent`: each pair of species' residual correlation, on the link scale."""
        return FittedFactors.of(self._posterior, process).correlations(level)

    def factors(self, process: str | None = None, level: float = 0.95) -> pd.DataFrame:
        """Under `latent`: each factor at each site, the one that explains most first."""
        return FittedFactors.of(self._posterior, process).table(level)

    def state_probabilities(self) -> pd.DataFrame:
        """For one species: P(state, given the site's own records), with a column for each state."""
        return state_probabilities(self._posterior.bound, self._posterior.working)

    def recordings(self, source: str | None = None) -> pd.DataFrame:
        """Under `Scores`: each recording's `probability` of holding the species, and its site's `presence`."""
        from occzoo.results.recordings import recording_table

        return recording_table(self._posterior, source)

    def simulate(self, seed: int | None = None) -> Survey:
        """A survey of the same design from one posterior draw, with new states. `.truth` holds both."""
        rng = generator(seed, "simulate")
        return simulate_survey(self._posterior.bound, rng.choice(self._posterior.pooled), rng)

    @cached_property
    def idata(self) -> "xr.DataTree":
        """The draws under the names of `model.build`'s graph, for ArviZ and PyMC. `coefficients` is in your units."""
        from occzoo.results.datatree import as_datatree

        return as_datatree(self._posterior)

    def to_arviz(self) -> "xr.DataTree":
        """`idata` with the log-likelihood of each surveyed site."""
        from occzoo.results.datatree import with_log_likelihood

        return with_log_likelihood(self._posterior, self.idata)

    def build(self, survey: Survey | None = None) -> "pm.Model":
        """The PyMC graph that goes with `idata`, on another survey's sites or records, or else on this one's.

        Unlike `model.build`, it keeps the standardisation, bases and priors that this fit learned.
        """
        from occzoo.model.graph import build_graph

        return build_graph(self._posterior.on(self.survey if survey is None else survey))

    def save(self, path: str | Path, overwrite: bool = False) -> Path:
        """Write one netCDF file that `oz.load` opens. To replace any but a saved fit takes `overwrite`."""
        from occzoo.results.storage import save

        return save(self, path, overwrite)

    def methods(self, labels: Labels = None) -> "Methods":
        """A paragraph on the data, model, priors, sampler and versions, with its `.references` and `.bibtex`."""
        from occzoo.results.methods import methods_of

        return methods_of(self._posterior, labels)

    def report(
        self,
        path: str | Path,
        comparison: pd.DataFrame | None = None,
        overwrite: bool = False,
        labels: Labels = None,
    ) -> Path:
        """Write a self-contained HTML report, with the table from `oz.compare` if one is given.

        To replace any file but an earlier report takes `overwrite`.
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

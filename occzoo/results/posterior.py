"""What a `Fit` holds: a bound model with its draws, and what is worked out from them once."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing, suggestion
from occzoo.inference.diagnostics import failed_approximation, sampling_problems, several_modes
from occzoo.inference.draws import Draws
from occzoo.inference.settings import ENGINES
from occzoo.model.base import Model
from occzoo.model.binding import BoundModel
from occzoo.model.integration import SiteLikelihood
from occzoo.model.notices import notices
from occzoo.model.truncation import EXACT, covering
from occzoo.parallel import one_blas_thread
from occzoo.predictors.parameters import label_index
from occzoo.results.influence import prior_notices
from occzoo.results.resolution import unresolved_fields
from occzoo.results.smoothness import Smoothness, small_bases, smoothness
from occzoo.results.summaries import summary_table
from occzoo.results.typical import Covariate, fitted_covariates
from occzoo.survey import Survey


class Posterior:
    def __init__(self, bound: BoundModel, draws: Draws) -> None:
        self.bound, self.draws = bound, draws
        draws.values.flags.writeable = False
        if bound.largest_state:
            self.bound = covering(bound, self.working, EXACT, quietly=True)

    def __reduce__(self) -> Any:
        return Posterior, (self.bound, self.draws)

    @property
    def model(self) -> Model:
        return self.bound.model

    @property
    def survey(self) -> Survey:
        return self.bound.survey

    @property
    def pooled(self) -> np.ndarray:
        """The coefficients, draw by parameter, with the chains end to end."""
        return self.draws.values.reshape(-1, len(self.bound.parameters))

    @cached_property
    def working(self) -> np.ndarray:
        """The same in working units, as the kernels take them."""
        return self.bound.parameters.to_working(self.pooled)

    @cached_property
    def smoothness(self) -> list[Smoothness]:
        return smoothness(self.bound, self.working)

    @cached_property
    def site_likelihood(self) -> SiteLikelihood:
        return SiteLikelihood(self.bound, self.working)

    def summarise(self, shown: np.ndarray, level: float = 0.95) -> pd.DataFrame:
        """The parameters at these positions, with each term's derived rows after its scales."""
        values, labels = self.draws.values, self.bound.parameters.labels
        derived = [((*each.key, f"{each.term.name}.edf"), each.after, each.edf) for each in self.smoothness]
        derived += self.bound.parameters.derived(self.working)
        names = [*labels[shown], *(label for label, _, _ in derived)]
        order = np.argsort([*shown, *(after + 0.5 for _, after, _ in derived)], kind="stable")
        further = [draws.reshape(*values.shape[:2], 1) for _, _, draws in derived]
        index = label_index(pd.DataFrame(names).iloc[order])
        return summary_table(
            np.concatenate([values[..., shown], *further], axis=-1)[..., order], index, level
        )

    @cached_property
    def summary(self) -> pd.DataFrame:
        return self.summarise(np.flatnonzero(self.bound.parameters.shown))

    @cached_property
    def _covariates(self) -> dict[str, dict[str, Covariate]]:
        """For each source, with the state's. Sources' covariates may share names."""
        every = self.bound.predictors.values()
        return {
            source: fitted_covariates(self.bound, (each for each in every if each.source in ("", source)))
            for source in self.bound.layout.views
        }

    def covariates(self, source: str = "") -> dict[str, Covariate]:
        """The fitted values of each column that a formula uses; where sources share a name, this one's."""
        anywhere = {name: each for own in self._covariates.values() for name, each in own.items()}
        return anywhere | self._covariates[source]

    def require_covariates(self, names: Iterable[str]) -> None:
        for name in (name for name in names if name not in self.covariates()):
            raise InputError(f"No formula of this model uses {name!r}. {suggestion(name, self.covariates())}")

    @cached_property
    @one_blas_thread()
    def warnings(self) -> list[str]:
        parameters = self.bound.parameters
        return [
            *failed_approximation(self.draws),
            *sampling_problems(self.draws, self.summary, parameters),
            *several_modes(self.draws, parameters),
            *notices(self.bound, self.working),
            *prior_notices(parameters, self.working),
            *small_bases(self.bound, self.working, self.smoothness),
            *unresolved_fields(parameters, self.working),
        ]

    @property
    def notes(self) -> list[str]:
        """How the formulas' columns were read, where that is not plain."""
        return list(
            dict.fromkeys(filter(None, (term.note() for _, term, _ in self.bound.parameters.terms())))
        )

    def on(self, survey: Survey) -> BoundModel:
        """The model with all that it learned here, bound to another survey."""
        bound = self.bound
        if not bound.parameters.is_coefficient.all():
            raise InputError("This fit has terms of your own. Use the PyMC model that you built them into.")
        if isinstance(survey, Survey) and survey.species != self.survey.species:
            raise InputError(
                f"The survey must have the fit's species, {listing(self.survey.species)}. Use survey.select(species=)."
            )
        other = BoundModel(self.model, survey, bound.designs, bound.parameters.defaults)
        for source, effort in bound.layout.full_efforts.items():
            if other.layout.full_efforts[source] != effort:
                raise InputError(
                    f"{source or 'The survey'} must have the fit's full effort, {effort}. Read it with full_effort=."
                )
        for predictor in other.predictors.values():
            layout = other.layout
            with layout.explaining(predictor):  # which names any level that the fit lacks
                for term in other.evaluator.terms(predictor):
                    term.columns(layout.frame(predictor)[layout.used(predictor)])
        return covering(other.up_to(bound.largest_state), self.working, EXACT)

    @property
    def sampling(self) -> str:
        """How the draws were made, for a heading."""
        settings = self.draws.settings
        origin = f"seed {settings.seed}" if settings.engine in ENGINES else "from PyMC"
        if settings.method == "laplace":
            k = self.draws.statistics["laplace_k"].flat[0]
            return f"{len(self.pooled):,} draws of a Laplace approximation, corrected (Pareto k {k:.2f}); {origin}"
        return f"{settings.chains} chains of {settings.draws:,} draws; {origin}"

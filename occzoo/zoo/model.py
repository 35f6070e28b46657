"""What all models share. A model is a cheap, immutable description; a survey gives it size."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing
from occzoo.predictors.design import Design
from occzoo.predictors.formula import read_formula
from occzoo.predictors.priors import Priors, as_prior_table
from occzoo.seeds import generator
from occzoo.survey import Survey
from occzoo.zoo.binding import BoundModel
from occzoo.zoo.keys import for_each_species
from occzoo.zoo.responses import DETECTIONS, Response
from occzoo.zoo.structure import Component, Key, Predictor, Process, Quantities
from occzoo.zoo.truncation import EXACT, covering

if TYPE_CHECKING:
    import pymc as pm
    from matplotlib.figure import Figure

    from occzoo.results.fit import Fit

type CoefficientValues = pd.Series | Mapping[tuple[str, str, str], float]


@dataclass(frozen=True, repr=False)
class Model(ABC):
    priors: Priors = field(default=None, kw_only=True)
    effort: bool = field(default=True, kw_only=True)
    independent_seasons: bool = field(default=False, kw_only=True)

    kind: ClassVar[str]  # the name in specs and saved fits
    processes: ClassVar[dict[str, Process]]
    # Quantities that are more than the inverse link of the process with that name.
    quantities: ClassVar[Quantities] = {}

    @property
    def has_several_modes(self) -> bool:
        """Whether the posterior tends to have separate peaks, in which a chain can stick."""
        return False

    @property
    def links_seasons(self) -> bool:
        return any(process.slots != "surveyed" for process in self.processes.values())

    def __post_init__(self) -> None:
        object.__setattr__(self, "priors", as_prior_table(self.priors))
        if not isinstance(self.effort, bool):
            raise InputError(
                f"effort must be True or False, not {self.effort!r}. Name the column in read_survey."
            )
        if not isinstance(self.independent_seasons, bool):
            raise InputError(f"independent_seasons must be True or False, not {self.independent_seasons!r}.")
        if self.independent_seasons and self.links_seasons:
            raise InputError(f"{type(self).__name__} links the seasons. Leave out independent_seasons=True.")
        for process in self.processes:
            formulas = getattr(self, process)
            if isinstance(formulas, Mapping):
                object.__setattr__(
                    self, process, formulas := {str(key): text for key, text in formulas.items()}
                )
            for text in formulas.values() if isinstance(formulas, dict) else [formulas]:
                if not isinstance(text, str | None):
                    raise InputError(f"{process} must be a formula such as '~ forest', or a dict of them.")
                if text is not None:
                    read_formula(text)

    @abstractmethod
    def components(self, survey: Survey) -> list[Component]:
        """The model's processes and predictors for this survey's species."""

    @property
    def response(self) -> Response:
        return DETECTIONS

    @property
    def ordered(self) -> list[tuple[str, str]]:
        """Pairs of processes, the first of which must be below the second at the average row."""
        return []

    def learn(self, bound: BoundModel) -> dict[Key, Design]:
        """The designs, in the order of their parameters. Those that govern others come before them."""
        return bound.learn_each()

    def notices(self, bound: BoundModel, working: np.ndarray) -> list[str]:
        """What the data cannot tell this model, whatever the sampler does. `working` holds the draws."""
        survey, notices = bound.survey, []
        if unseen := [
            name or "The species"
            for name, y in zip(survey.species, self.response.detections(survey)(survey.y).T, strict=True)
            if not (y > 0).any()
        ]:
            notices.append(f"{listing(unseen)}: never detected, so the prior drives occupancy and detection.")
        if (
            np.bincount(bound.unit_of_visit).max() < 2
            and "trials" not in survey.columns
            and "rate" not in self.processes
        ):
            notices.append(
                "No site has a repeat visit, so little but the prior tells absence from non-detection."
            )
        return notices

    def one_species(self, survey: Survey, *processes: str) -> list[Predictor]:
        """A predictor for each of these processes, in a model that takes one species."""
        if len(survey.species) > 1:
            raise InputError(
                f"{type(self).__name__} models one species, and the survey has {listing(survey.species)}. "
                f"Choose one with survey.select(species={survey.species[0]!r})."
            )
        return [for_each_species(process, getattr(self, process), survey.species)[0] for process in processes]

    def choice(self, flag: str, *options: str) -> None:
        if getattr(self, flag) not in options:
            raise InputError(f"{flag} must be one of {listing(options)}, not {getattr(self, flag)!r}.")

    def only_with(self, process: str, flag: str, *values: str) -> None:
        """For a process that exists under some values of a flag: "~ 1" by default there, and refused elsewhere."""
        if getattr(self, flag) in values:
            object.__setattr__(
                self, process, "~ 1" if getattr(self, process) is None else getattr(self, process)
            )
        elif self.given(process):
            raise InputError(f"{process} needs {flag}={' or '.join(map(repr, values))}.")

    def given(self, *processes: str) -> list[str]:
        return [process for process in processes if getattr(self, process) is not None]

    def settings(self) -> dict[str, Any]:
        """The keywords that rebuild this model."""
        return {keyword.name: getattr(self, keyword.name) for keyword in fields(self)}

    def coefficients(self, survey: Survey) -> pd.MultiIndex:
        """The label of every coefficient: (process, species, term)."""
        return BoundModel(self, survey).parameters.labels

    def log_likelihood(self, survey: Survey, coefficients: CoefficientValues) -> pd.Series:
        """Each site's log-likelihood, all constants included, at coefficients keyed by label."""
        bound = BoundModel(self, survey)
        bound.require_records()
        values = bound.parameters.read(coefficients)
        bound.parameters.require(values)
        working = bound.parameters.to_working(values[None])
        blocks = covering(bound, working, EXACT).likelihood.by_site(working)
        return pd.Series(
            np.hstack([block for _, block in blocks])[0], survey.sites.index, name="log_likelihood"
        )

    def simulate(
        self, survey: Survey, coefficients: CoefficientValues | None = None, seed: int | None = None
    ) -> Survey:
        """New records for the survey's design, with `.truth`. Without coefficients, the prior gives them."""
        from occzoo.zoo.simulation import simulate_survey, true_values

        bound, rng = BoundModel(self, survey), generator(seed, "simulate")
        return simulate_survey(bound, true_values(bound, coefficients, rng), rng)

    def plot_prior(self, survey: Survey, seed: int = 0) -> "Figure":
        """What the priors alone predict for each process at the survey's sites."""
        from occzoo.display.priors import plot_prior

        return plot_prior(BoundModel(self, survey), seed)

    def build(self, survey: Survey) -> "pm.Model":
        """The PyMC model, for those who extend it. Its `coefficients` are in the user's units.

        For a model of abundance, a short run first finds how far the sum over abundance must go.
        """
        from occzoo.inference.graph import build_graph
        from occzoo.inference.sampling import with_room_for_abundance

        bound = BoundModel(self, survey)
        bound.require_estimable()
        return build_graph(with_room_for_abundance(bound))

    def fit(
        self,
        survey: Survey,
        draws: int = 1000,
        tune: int | None = None,
        chains: int = 4,
        cores: int | None = None,
        seed: int | None = None,
        progressbar: bool = True,
        **options: Any,
    ) -> "Fit":
        """Sample the posterior with NUTS. Further options: `target_accept`, `max_treedepth`, `adaptation`."""
        from occzoo.inference.settings import Settings
        from occzoo.results.fit import Fit

        settings = Settings.read(draws=draws, tune=tune, chains=chains, cores=cores, seed=seed, **options)
        bound = BoundModel(self, survey)
        bound.require_estimable()
        return Fit.sample(bound, settings, progressbar).warn()

    def __repr__(self) -> str:
        settings = self.settings()
        priors, effort = settings.pop("priors"), settings.pop("effort")
        rows = [
            (name if not isinstance(value, dict) else f"{name}[{key}]", text)
            for name, value in settings.items()
            if value not in (None, False, "default")
            for key, text in (value.items() if isinstance(value, dict) else [("", value)])
        ]
        rows += [] if effort else [("effort", "ignored")]
        rows += [(f"prior[{key}]", prior) for key, prior in priors.items()]
        if "*" not in priors:
            rows.append(("other priors" if priors else "priors", "the defaults; fit.priors() lists them"))
        width = max(len(name) for name, _ in rows)
        return "\n".join([type(self).__name__, *(f"  {name:<{width}}  {value}" for name, value in rows)])

"""What all models share. A model is a cheap, immutable description; a survey gives it size."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, ClassVar, Unpack

import numpy as np
import pandas as pd

from occzoo.errors import InputError
from occzoo.model.binding import BoundModel
from occzoo.model.crossing import observations_of, own_keywords, require_sensible
from occzoo.model.estimable import require_estimable, require_records
from occzoo.model.simulation import simulate_survey, true_values
from occzoo.model.structure import Group, Quantities
from occzoo.model.truncation import EXACT, covering, cut_at
from occzoo.observations import Detections, Observation
from occzoo.predictors.design import Design
from occzoo.predictors.priors import Priors, as_prior_table
from occzoo.predictors.processes import Described, Key, Predictor, label_of
from occzoo.progress import showing
from occzoo.seeds import generator
from occzoo.states.base import State
from occzoo.survey import Survey
from occzoo.survey.cells import label

if TYPE_CHECKING:
    import pymc as pm
    from matplotlib.figure import Figure

    from occzoo.inference.settings import Engine, Method, SamplerOptions
    from occzoo.results.fit import Fit

type CoefficientValues = pd.Series | Mapping[tuple[str, str, str], float]


@dataclass(frozen=True, repr=False)
class Model(Described):
    """A state, seen through an observation.

    Every model of the zoo has these keywords and methods. A subclass has a formula field for each of its state's
    `processes`, and a `state`.

    Args:
        priors: An `oz.Prior` for every fixed coefficient, or a dict of them by "process/species/term".
        effort: False ignores the survey's effort, which otherwise scales each visit's chance of a record.
        independent_seasons: True lets a single-season model take each season of a site as a new site.
        observation: One from `oz.observations`, or a dict of them by source, in place of the model's own.
        community: True fits a one-species model to every species of the survey, with pooled coefficients.

    Example:
        >>> model = oz.Dynamic(colonization="~ forest", observation=oz.observations.Counts(), community=True)
    """

    priors: Priors = field(default=None, kw_only=True)
    effort: bool = field(default=True, kw_only=True)
    independent_seasons: bool = field(default=False, kw_only=True)
    observation: Observation | Mapping[str, Observation] | None = field(default=None, kw_only=True)
    community: bool = field(default=False, kw_only=True)

    kind: ClassVar[str]  # the name in specs and saved fits
    state_kind: ClassVar[str] = "presence"  # what observations see: "presence", "number" or "class"
    subject: ClassVar[str] = ""  # what a visit may record, if not the species at the site
    interacting: ClassVar[bool] = False  # whether species share a state
    own_observation: ClassVar[type[Observation]] = Detections  # it takes the model's fields of the same names
    quantities: ClassVar[Quantities] = {}  # beyond occupancy, richness and each process

    def __post_init__(self) -> None:
        object.__setattr__(self, "priors", as_prior_table(self.priors))
        for flag in ("effort", "independent_seasons", "community"):
            if not isinstance(value := getattr(self, flag), bool):
                hint = " Name the column in read_survey." * (flag == "effort")
                raise InputError(f"{flag} must be True or False, not {value!r}.{hint}")
        if self.independent_seasons and self.links_seasons:
            raise InputError(f"{type(self).__name__} links the seasons. Leave out independent_seasons=True.")
        if isinstance(self.observation, Mapping):
            object.__setattr__(
                self, "observation", {label(name): each for name, each in self.observation.items()}
            )
        super().__post_init__()
        require_sensible(self)
        if self.observation is None:  # with the defaults that its flags imply
            own = observations_of(self)[""]
            for name in own_keywords(self):
                object.__setattr__(self, name, getattr(own, name))

    def formula_keywords(self) -> set[str]:
        return {*self.processes, *self.own_observation.processes}

    @property
    def links_seasons(self) -> bool:
        return any(process.slots != "surveyed" for process in self.processes.values())

    def state(self, survey: Survey) -> State:
        """The state of one species."""
        raise NotImplementedError(f"{type(self).__name__} must define state.")

    def groups(self, survey: Survey, own: Sequence[Predictor], observed: Sequence[Predictor]) -> list[Group]:
        """The species in groups that share a state, given the state's predictors and the observation's."""
        state = self.state(survey)
        return [Group((name,), state, [p for p in own if p.members == (name,)]) for name in survey.species]

    def observing(self, observation: Observation) -> Observation:
        """The observation, with any settings that the state decides."""
        return observation

    def governed(self, designs: dict[Key, Design]) -> dict[Key, Design]:
        """The designs, in the order of their parameters, with any that govern others put before those."""
        return designs

    def notices(self, bound: BoundModel, working: np.ndarray) -> list[str]:
        """What the data cannot tell this state, whatever the sampler does. `working` holds the draws."""
        return []

    def settings(self) -> dict[str, Any]:
        """The keywords that rebuild this model."""
        replaced = () if self.observation is None else own_keywords(self)
        return {each.name: getattr(self, each.name) for each in fields(self) if each.name not in replaced}

    def coefficients(self, survey: Survey) -> pd.MultiIndex:
        """The label of every coefficient, for `simulate` and `log_likelihood`.

        Args:
            survey: A survey, or a design from `oz.design`.

        Returns:
            An index of (process, species, term).

        Example:
            >>> oz.Occupancy("~ forest").coefficients(foxes)
        """
        return BoundModel(self, survey).parameters.labels

    def log_likelihood(self, survey: Survey, coefficients: CoefficientValues) -> pd.Series:
        """Each site's log-likelihood, all constants included.

        Args:
            survey: The records.
            coefficients: Their values in your units, keyed by the labels of `coefficients`.

        Returns:
            A Series by site.

        Example:
            >>> model = oz.Occupancy()
            >>> model.log_likelihood(foxes, pd.Series([0.5, -1], model.coefficients(foxes)))
        """
        bound = BoundModel(self, survey)
        require_records(survey)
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
        """New records for a survey's sites and visits.

        Args:
            survey: A survey, or a design from `oz.design`.
            coefficients: True values, keyed by the labels of `coefficients`. Without them, the prior gives them.
            seed: A whole number that makes the result repeatable.

        Returns:
            A survey whose `truth` has the `states` and `coefficients`.

        Example:
            >>> model, design = oz.Occupancy(), oz.design(100, visits=4)
            >>> model.simulate(design, pd.Series([0.5, -1], model.coefficients(design)), seed=1)
        """
        bound, rng = BoundModel(self, survey), generator(seed, "simulate")
        return simulate_survey(bound, true_values(bound, coefficients, rng), rng)

    def plot_prior(self, survey: Survey, seed: int = 0) -> "Figure":
        """What the priors alone predict for each process at the survey's sites.

        Args:
            survey: A survey, or a design from `oz.design`.
            seed: A whole number that makes the result repeatable.

        Returns:
            The matplotlib figure.

        Example:
            >>> oz.Occupancy("~ forest").plot_prior(foxes)
        """
        from occzoo.display.priors import plot_prior

        return plot_prior(BoundModel(self, survey), seed)

    def build(
        self, survey: Survey, terms: Mapping[str, Any] | None = None, most_individuals: int | None = None
    ) -> "pm.Model":
        """The model in plain PyMC: a new `pm.Model`, or the one that is open. `oz.from_pymc` takes its draws back.

        Args:
            survey: The records.
            terms: Your expressions, to add to predictors. Keys are as in "occupancy" or "occupancy/fox". Values are
                by site, by site and season, or by visit, in the survey's order.
            most_individuals: Where a sum over abundance stops. By default, a short run chooses.

        Returns:
            The PyMC model, with `coefficients` in your units, each process's predictor under its own name, and the
            records as `y`.

        Example:
            >>> graph = oz.Occupancy("~ forest").build(foxes)
        """
        from occzoo.inference.sampling import with_room_for_abundance
        from occzoo.model.graph import build_graph

        bound = BoundModel(self, survey)
        require_estimable(bound)
        if most_individuals is None:
            return build_graph(with_room_for_abundance(bound), terms)
        return build_graph(cut_at(bound, most_individuals), terms)

    def fit(
        self,
        survey: Survey,
        draws: int = 1000,
        tune: int | None = None,
        chains: int = 4,
        cores: int | None = None,
        seed: int | None = None,
        progressbar: bool = True,
        engine: "Engine" = "auto",
        method: "Method" = "nuts",
        **options: Unpack["SamplerOptions"],
    ) -> "Fit":
        """Draw from the posterior, and warn of anything that should keep you from trusting it.

        Args:
            survey: The records and covariates.
            draws: How many to keep from each chain.
            tune: Iterations of warm-up. By default, the sampler chooses.
            chains: How many chains to run.
            cores: How many to use. By default, all.
            seed: A whole number that makes the result repeatable.
            progressbar: False silences the progress bar.
            engine: "auto" uses compiled kernels where they exist. "pymc" samples the graph of `build`, to the same
                posterior.
            method: "nuts"; or "laplace", which draws around the mode and corrects that by importance sampling. If
                that fails, the fit goes on to NUTS and says so.
            **options: `target_accept`, `min_treedepth`, `max_treedepth` and `adaptation`.

        Returns:
            An `oz.Fit`.

        Example:
            >>> fit = oz.Occupancy("~ forest").fit(foxes, seed=1)
        """
        from occzoo.inference.settings import Settings
        from occzoo.results.fit import fit_model

        lengths = {"draws": draws, "tune": tune, "chains": chains}
        settings = Settings.read(**lengths, cores=cores, seed=seed, engine=engine, method=method, **options)
        with showing(progressbar):
            return fit_model(BoundModel(self, survey), settings)

    def __repr__(self) -> str:
        settings = self.settings()
        priors, effort, observation = (settings.pop(name) for name in ("priors", "effort", "observation"))
        given = observation if isinstance(observation, Mapping) else {"": observation} if observation else {}
        for source, each in given.items():
            settings["observation" + f"[{source}]" * bool(source)] = type(each).__name__
            settings |= {f"  {label_of(source, name)}": value for name, value in each.settings().items()}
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

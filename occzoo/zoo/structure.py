"""The pieces from which a model describes itself."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from occzoo.likelihood.processes import ObservationProcess, StateProcess
from occzoo.predictors.formula import Formula
from occzoo.predictors.priors import Prior

Key = tuple[str, str]  # a predictor's process and species, as in its coefficients' labels


@dataclass(frozen=True)
class Process:
    """One of a model's formula keywords."""

    level: Literal["season", "unit", "visit"]  # at which the predictor takes a value
    link: Literal["logit", "log", "identity"]
    meaning: str  # of its coefficients, for the report
    # Which of a site's seasons bear on the likelihood: those surveyed; the first; or, up to the last one
    # surveyed, all of them, or those that a transition leaves or enters.
    slots: Literal["surveyed", "first", "all", "left", "entered"] = "surveyed"
    prior: Prior | None = None  # at the average site, where the link's usual one would not suit
    subject: str = ""  # what it is about, where processes of this name usually mean something else

    def intercept_prior(self, scale: float = 1.0, centre: float = 0.0) -> Prior:
        """The default for the predictor at the average site."""
        if self.prior:
            return self.prior
        if self.link == "identity":  # a log odds ratio, which may be large even where most others are not
            return Prior("StudentT", nu=4, sigma=1.5 * scale)
        return (
            Prior("Normal", mu=centre, sigma=2)
            if self.link == "log"
            else Prior("Logistic", mu=centre, s=scale)
        )


@dataclass(frozen=True)
class Predictor:
    process: str
    species: str  # a name, "a:b" or "b|a"
    formula: Formula
    members: tuple[str, ...]  # the species in that key, the affected one first
    prior_scale: float = 1.0
    prior_centre: float = 0.0

    @property
    def key(self) -> Key:
        return self.process, self.species

    @property
    def owner(self) -> str | None:
        """The species whose own covariates and traits the formula may use."""
        return None if ":" in self.species else self.members[0]


@dataclass(frozen=True)
class Component:
    """Species whose likelihood is independent of all the others', with their two processes."""

    species: tuple[str, ...]
    state: StateProcess
    state_predictors: Sequence[Predictor]
    observation: ObservationProcess
    observation_predictors: Sequence[Predictor]

    @property
    def predictors(self) -> list[Predictor]:
        return [*self.state_predictors, *self.observation_predictors]


@dataclass(frozen=True)
class Request:
    """What a user asks of `predict`, with the names checked."""

    species: tuple[str, ...] | None  # names, or the keys of sets and directions
    given: dict[str, bool]
    all_species: tuple[str, ...]
    components: Sequence[Component]


@dataclass(frozen=True)
class Quantity:
    """Something to predict: draw-by-row predictors in, output by draw by row out."""

    title: str
    predictors: Sequence[Predictor]
    compute: Callable[[Mapping[Key, np.ndarray]], np.ndarray]
    outputs: Mapping[str, Sequence[str]] = field(default_factory=dict)  # the columns that label the outputs
    width: int = 1  # about how many numbers `compute` holds for each draw and row
    probability: bool = True
    first_season: bool = False  # it describes no other

    @property
    def n_outputs(self) -> int:
        return max(map(len, self.outputs.values()), default=1)


type Quantities = dict[str, Callable[[Request], Quantity]]


def stack(eta: Mapping[Key, np.ndarray], predictors: Sequence[Predictor]) -> np.ndarray:
    return np.stack([eta[predictor.key] for predictor in predictors])

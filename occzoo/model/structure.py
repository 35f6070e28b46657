"""The pieces that a model and a survey make: components, and the quantities that can be asked of them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from occzoo.errors import InputError, listing, suggestion
from occzoo.model.community import require_community, without_traits
from occzoo.model.crossing import labelled_processes, observations_of
from occzoo.observations.base import Observation, Records
from occzoo.predictors.keys import predictors_of, within
from occzoo.predictors.processes import Key, Predictor
from occzoo.states.base import State
from occzoo.survey import Survey
from occzoo.survey.names import MEASURES

if TYPE_CHECKING:
    from occzoo.model.base import Model


@dataclass(frozen=True)
class Group:
    """Species that share a state."""

    species: tuple[str, ...]
    state: State
    state_predictors: Sequence[Predictor]


@dataclass(frozen=True)
class Component(Group):
    """A group whose likelihood is independent of all others. Each of its `records` adds evidence about the state."""

    records: Sequence[Records]

    @property
    def observation_predictors(self) -> list[Predictor]:
        return [predictor for records in self.records for predictor in records.predictors]

    @property
    def predictors(self) -> list[Predictor]:
        return [*self.state_predictors, *self.observation_predictors]

    def records_of(self, species: str) -> Records:
        return next(records for records in self.records if species in records.species)

    def seen(self, records: Records, states: np.ndarray | None = None) -> np.ndarray:
        """What the records' observation sees of some states; by default, of those in the table."""
        watched = [self.species.index(name) for name in records.watched]
        states = self.state.states if states is None else states
        return self.state.visible(states, records.observation.sees)[:, watched]

    def of_source(self, source: str) -> "Component":
        return replace(self, records=[each for each in self.records if each.source == source])

    def opening(self) -> "Component":
        """With the state that says who is present at the start."""
        state, n_predictors = self.state.opening()
        return replace(self, state=state, state_predictors=self.state_predictors[:n_predictors])


def views_of(model: "Model", survey: Survey) -> dict[str, Survey]:
    """For each source that the model observes, the survey as that source has it."""
    observed, name = list(observations_of(model)), type(model).__name__
    if observed == [""] and not survey.sources:
        return {"": survey}
    if not survey.sources:
        raise InputError(
            f"observation= names the sources {listing(observed)}, and the survey has none. Make it with "
            f'oz.combine({{{observed[0]!r}: ..., ...}}, by="source"), or give observation= one observation.'
        )
    for source in (source for source in observed if source and source not in survey.sources):
        raise InputError(
            f"observation= has the key {source!r}, which is no source of the survey. "
            f"{suggestion(source, survey.sources)}"
        )
    for source in (source for source in survey.sources if source not in observed):
        example = ", ".join(f"{each!r}: ..." for each in survey.sources)
        raise InputError(
            f"The source {source!r} has no observation. Give each its own, as in {name}(observation={{{example}}}), "
            "or fit one alone with survey.select(source=)."
        )
    return {source: survey.seen_by(source) for source in observed}


def recorded_species(survey: Survey) -> list[str]:
    return [name for name, y in zip(survey.species, survey.y.T, strict=True) if not np.isnan(y).all()]


def components_of(model: "Model", survey: Survey, views: Mapping[str, Survey]) -> list[Component]:
    observations = observations_of(model)
    _require_fitting(model, survey)
    for source, observation in observations.items():
        _require_observable(model, source, observation, views[source])
    own: list[Predictor] = []
    observed: list[Predictor] = []
    for label, (owner, keyword, process, source) in labelled_processes(model).items():
        covered = set(recorded_species(views[source]) if source else survey.species)
        for predictor in predictors_of(label, process, getattr(owner, keyword), survey.species):
            if model.community:
                predictor = replace(predictor, formula=without_traits(predictor.formula, set(survey.traits)))
            if owner is model:
                own.append(predictor)
            elif covered >= set(predictor.members[: None if process.among == "sets" else 1]):
                centre, scale = observations[source].prior_place(keyword, views[source], predictor.members[0])
                scale *= predictor.prior_scale
                observed.append(replace(predictor, source=source, prior_centre=centre, prior_scale=scale))

    def records(species: tuple[str, ...]) -> Iterator[Records]:
        for source, observation in observations.items():
            yield from observation.records(
                species, [p for p in within(species, observed) if p.source == source]
            )

    groups = model.groups(survey, own, observed)
    return [Component(**vars(group), records=list(records(group.species))) for group in groups]


def _require_observable(model: "Model", source: str, observation: Observation, survey: Survey) -> None:
    name = type(model if model.observation is None else observation).__name__
    whose = f", the observation of {source!r}," * bool(source)
    for column in (column for column in observation.columns if column not in survey.columns):
        how = f"Name it: read_survey(..., {column}=)" if column in MEASURES else "Add it to the detections"
        raise InputError(
            f"{type(observation).__name__}{whose} needs the column {column!r} for each visit. {how}; in oz.design, "
            "give visits= a table that has it."
        )
    observation.response.check(survey, name + whose)
    observation.require_fitting(survey, model.effort)


def _require_fitting(model: "Model", survey: Survey) -> None:
    name, species = type(model).__name__, survey.species
    if model.community:
        require_community(species)
    elif model.interacting and len(species) < 2:
        raise InputError(f"{name} needs two or more species, and the survey has one.")
    elif not model.interacting and len(species) > 1:
        raise InputError(
            f"{name} models one species, and the survey has {listing(species)}. Choose one with "
            f"survey.select(species={species[0]!r}), or fit them all with community=True."
        )
    if model.links_seasons and len(survey.seasons) < 2:
        remedy = "Give the detections a season column."
        if survey.seasons:
            remedy = f"The survey has only {survey.seasons[0]!r}. Name the others too, in season_order=."
        raise InputError(f"A dynamic model needs two or more seasons. {remedy}")
    if model.links_seasons and not survey.seasons_ordered:
        raise InputError(
            f"The seasons {listing(survey.seasons, 4)} have no known order in time. "
            'Read the survey with season_order=[...], or season_order="file".'
        )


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
    # The chance of what is given, which tells of factors that species share.
    condition: "Quantity | None" = None

    @property
    def source(self) -> str:
        """Whose visits it describes, where there are several sources."""
        return next((each.source for each in self.predictors if each.source), "")

    @property
    def axes(self) -> dict[str, list[str]]:
        """The labels of the outputs, where there are several."""
        axes = {name: list(dict.fromkeys(labels)) for name, labels in self.outputs.items()}
        return {name: labels for name, labels in axes.items() if len(labels) > 1}

    @property
    def n_outputs(self) -> int:
        return max(map(len, self.outputs.values()), default=1)


type Quantities = dict[str, Callable[[Request], Quantity]]


def stack(eta: Mapping[Key, np.ndarray], predictors: Sequence[Predictor]) -> np.ndarray:
    return (
        eta[predictors[0].key][None]
        if len(predictors) == 1
        else np.stack([eta[each.key] for each in predictors])
    )

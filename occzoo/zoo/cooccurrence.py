from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from occzoo.errors import InputError, listing
from occzoo.likelihood.observations.detection import Detection, SpeciesRecords
from occzoo.likelihood.observations.joint import JointDetection
from occzoo.likelihood.states.many_species import ManySpecies
from occzoo.likelihood.states.presence import Presence
from occzoo.likelihood.subsets import mask
from occzoo.predictors.design import Design
from occzoo.predictors.pooling import with_horseshoe
from occzoo.survey import Survey
from occzoo.zoo.binding import BoundModel
from occzoo.zoo.keys import (
    Formulas,
    connected_groups,
    for_each_direction,
    for_each_set,
    for_each_species,
    positions,
    within,
)
from occzoo.zoo.model import Model
from occzoo.zoo.quantities import PRESENCE_QUANTITIES, RECORD_QUANTITIES
from occzoo.zoo.responses import DETECTIONS, SINGLE_DETECTIONS, Response
from occzoo.zoo.structure import Component, Key, Predictor, Process

MOST_CONNECTED, MOST_IN_A_TABLE = 16, 10
_FEW = 4  # species, up to which a table of all states is the quicker way


@dataclass(frozen=True, repr=False)
class Cooccurrence(Model):
    """Two or more species that occur, and are detected, more or less often together (Rota et al. 2016).

    P(z) is proportional to exp(sum_s z_s f_s + sum_{s<t} z_s z_t f_st + ...). Given z, a visit records the
    species one by one ("independent"), as a set with pair terms of its own ("joint"), or one by one with
    logits that other species' presence shifts ("directional").
    """

    occupancy: Formulas = "~ 1"
    interaction: Formulas = "~ 1"
    detection: Formulas = "~ 1"
    detection_interaction: Formulas = None
    detection_model: str = "independent"
    interaction_prior: str = "default"

    kind = "cooccurrence"
    processes = {
        "occupancy": Process(
            "season",
            "logit",
            "The log-odds that the species is present where the other species are absent. "
            "This is not its overall occupancy, which the figures show.",
        ),
        "interaction": Process(
            "season",
            "identity",
            "The log odds ratio of occurring together: above 0 the species share more sites than chance "
            "would give, below 0 fewer. It is a statistical association. A gradient left out of the model "
            "looks just like attraction or avoidance.",
        ),
        "detection": Process(
            "visit",
            "logit",
            "The log-odds that a full visit records the species where it is present, "
            "before any detection interaction is added.",
        ),
        "detection_interaction": Process(
            "visit",
            "identity",
            "For a:b, the log odds ratio of being recorded on the same visit. For b|a, the change in the "
            "log-odds of recording b where a is present. Either is an association, which shared weather, "
            "bait or camera placement can cause too.",
        ),
    }
    quantities = PRESENCE_QUANTITIES | RECORD_QUANTITIES

    def __post_init__(self) -> None:
        self.choice("detection_model", "independent", "joint", "directional")
        self.choice("interaction_prior", "default", "horseshoe")
        self.only_with("detection_interaction", "detection_model", "joint", "directional")
        super().__post_init__()

    @property
    def response(self) -> Response:
        return SINGLE_DETECTIONS if self.detection_model == "joint" else DETECTIONS

    @property
    def has_several_modes(self) -> bool:
        # An unseen species can stand for the sites where another is seen often, or for those where it is not.
        return self.detection_model == "directional"

    def components(self, survey: Survey) -> list[Component]:
        occupancy, detection = self._predictors(survey)
        components = []
        for group in self._groups(survey.species, occupancy + detection, MOST_CONNECTED):
            f, g = within(group, occupancy), within(group, detection)
            masks, steady = (
                [mask(each) for each in positions(group, f)],
                not any(p.formula.columns for p in f[len(group) :]),
            )
            if len(g) > len(group):
                self._groups(group, f + g, MOST_IN_A_TABLE, " with detection interactions")
            tabled = len(g) > len(group) or len(group) <= (_FEW if steady else MOST_IN_A_TABLE)
            state = Presence(len(group), masks) if tabled else ManySpecies(len(group), masks, steady)
            components.append(Component(group, state, f, self._records(group, g), g))
        return components

    def learn(self, bound: BoundModel) -> dict[Key, Design]:
        designs: dict[Key, Design] = {}
        for process, items in groupby(bound.learn_each().items(), lambda item: item[0][0]):
            own = {key: design for (_, key), design in items}
            if self.interaction_prior == "horseshoe" and process.endswith("interaction"):
                own = with_horseshoe(own)
            designs |= {(process, key): design for key, design in own.items()}
        return designs

    def _predictors(self, survey: Survey) -> tuple[list[Predictor], list[Predictor]]:
        species = survey.species
        if len(species) < 2:
            raise InputError(f"{type(self).__name__} needs two or more species, and the survey has one.")
        keyed = for_each_direction if self.detection_model == "directional" else for_each_set
        return (
            for_each_species("occupancy", self.occupancy, species)
            + for_each_set("interaction", self.interaction, species),
            for_each_species("detection", self.detection, species)
            + keyed("detection_interaction", self.detection_interaction, species),
        )

    def _groups(
        self, species: Sequence[str], predictors: Sequence[Predictor], most: int, case: str = ""
    ) -> list[tuple[str, ...]]:
        groups = connected_groups(species, predictors)
        if len(largest := max(groups, key=len)) > most:
            raise InputError(
                f"Interactions link {len(largest)} species ({listing(largest, 4)}), and the limit{case} is {most}, "
                "because the work doubles with each. List only the pairs of interest, so that the species "
                "fall into smaller groups, choose fewer with survey.select(species=[...]), or use Community, "
                "which takes any number of species but no interactions."
            )
        return groups

    def _records(self, group: Sequence[str], predictors: Sequence[Predictor]) -> SpeciesRecords:
        members = positions(group, predictors)
        if self.detection_model == "joint" and len(members) > len(group):
            return JointDetection(len(group), [mask(each) for each in members])
        return Detection(len(group), [(each[0], each[1]) for each in members[len(group) :]])

    def notices(self, bound: BoundModel, working: np.ndarray) -> list[str]:
        apart: dict[str, list[str]] = {}
        for predictor in (p for p in bound.predictors.values() if len(p.members) > 1):
            seen = bound.records(predictor.members) > 0
            by_visit = bound.level(predictor) == "visit" and ":" in predictor.species
            if not by_visit:
                seen = np.array([np.bincount(bound.unit_of_visit, column) > 0 for column in seen.T]).T
            if not seen.all(axis=1).any():
                apart.setdefault("on one visit" if by_visit else "at one site", []).append(predictor.species)
        return super().notices(bound, working) + [
            f"{listing(dict.fromkeys(keys))}: never seen together {where} (0 co-detections), "
            "so the prior drives the size of this interaction."
            for where, keys in apart.items()
        ]

from dataclasses import dataclass, replace

from occzoo.likelihood.states.markov import Shift
from occzoo.likelihood.states.presence import Presence
from occzoo.likelihood.subsets import mask
from occzoo.survey import Survey
from occzoo.zoo.cooccurrence import Cooccurrence
from occzoo.zoo.keys import Formulas, for_each_direction, for_each_species, positions, within
from occzoo.zoo.seasons import DYNAMIC_QUANTITIES, markov
from occzoo.zoo.structure import Component, Process

MOST_CONNECTED = 6
_STATIC = Cooccurrence.processes
_WHERE_ALONE = "The log-odds that the species {} a site by next season, where the other species are absent."
_SHIFT = "For b|a, the change in the log-odds of b's {} where a was present. It is an association, not proof of cause."


@dataclass(frozen=True, repr=False, kw_only=True)
class DynamicCooccurrence(Cooccurrence):
    """Species that come and go according to which others were there (Fidino, Simonis and Magle 2019).

    The first season is a Cooccurrence state. Then each species colonizes or goes extinct by its own logit,
    shifted by a term for each other species that was present the season before.
    """

    colonization: Formulas = "~ 1"
    extinction: Formulas = "~ 1"
    colonization_interaction: Formulas = "~ 1"
    extinction_interaction: Formulas = "~ 1"

    kind = "dynamic_cooccurrence"
    processes = {
        **{
            name: replace(
                _STATIC[name], meaning=f"In the first season. {_STATIC[name].meaning}", slots="first"
            )
            for name in ("occupancy", "interaction")
        },
        "colonization": Process("season", "logit", _WHERE_ALONE.format("arrives at"), "left"),
        "colonization_interaction": Process("season", "identity", _SHIFT.format("colonization"), "left"),
        "extinction": Process("season", "logit", _WHERE_ALONE.format("leaves"), "left"),
        "extinction_interaction": Process("season", "identity", _SHIFT.format("extinction"), "left"),
        **{name: _STATIC[name] for name in ("detection", "detection_interaction")},
    }
    quantities = DYNAMIC_QUANTITIES

    def components(self, survey: Survey) -> list[Component]:
        (occupancy, detection), changes = self._predictors(survey), []
        for name in ("colonization", "extinction"):
            changes += for_each_species(name, getattr(self, name), survey.species)
            changes += for_each_direction(
                f"{name}_interaction", getattr(self, f"{name}_interaction"), survey.species
            )
        components = []
        for group in self._groups(survey.species, occupancy + changes + detection, MOST_CONNECTED):
            f, moving, g = (within(group, each) for each in (occupancy, changes, detection))
            shifts = []
            for at, (predictor, (species, *others)) in enumerate(
                zip(moving, positions(group, moving), strict=True)
            ):
                leaves = predictor.process.startswith("extinction")
                when = {species: leaves} | dict.fromkeys(others, True)
                shifts.append(Shift(len(f) + at, species, when, sign=-1 if leaves else 1))
            first = Presence(len(group), [mask(members) for members in positions(group, f)])
            state = markov(survey, first, shifts, f + moving)
            components.append(Component(group, state, f + moving, self._records(group, g), g))
        return components

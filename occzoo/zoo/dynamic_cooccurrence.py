from collections.abc import Sequence
from dataclasses import dataclass, replace

from occzoo.model.seasons import DYNAMIC_QUANTITIES
from occzoo.model.structure import Group
from occzoo.predictors.keys import positions, within
from occzoo.predictors.processes import Formulas, Predictor, Process
from occzoo.runtime.subsets import mask
from occzoo.states.markov import Markov, Shift
from occzoo.states.presence import Presence
from occzoo.survey import Survey
from occzoo.zoo.cooccurrence import Cooccurrence, linked_species

MOST_CONNECTED = 6
_STATIC = Cooccurrence.processes
_WHERE_ALONE = "The log-odds that the species {} a site by next season, where the other species are absent."


def _shift(change: str) -> Process:
    meaning = (
        f"For b|a, the change in the log-odds of b's {change} where a was present. It is an association, not proof of "
        "cause."
    )
    return Process(
        "season", "identity", meaning, "left", optional=True, among="directions", unit="log odds ratio"
    )


@dataclass(frozen=True, repr=False, kw_only=True)
class DynamicCooccurrence(Cooccurrence):
    """Species that come and go according to which others were there (Fidino, Simonis and Magle 2019).

    The first season is a Cooccurrence state. Then each species colonizes or goes extinct by its own logit, shifted
    by a term for each other species that was present the season before.

    Args:
        occupancy: The formula, such as "~ forest", of each species' log-odds where the others are absent. A dict
            gives one for each species.
        interaction: That of each pair's log odds ratio. A dict such as {"fox:coyote": "~ 1"} chooses the pairs,
            with "*" for the rest. None makes the species independent.
        detection: That of the log-odds that a visit records a species where it is. By default "~ 1".
        detection_interaction: That of the interactions in detection, by pair, or by direction as in "fox|coyote".
        detection_model: "independent", "joint" or "directional".
        interaction_prior: "default", or "horseshoe" for many pairs of which few matter.
        colonization, extinction: The formulas of each species' log-odds of arriving, and of leaving, by itself.
        colonization_interaction, extinction_interaction: Those of the shifts where another species was, by
            direction as in "fox|coyote"; or None.
        priors: An `oz.Prior` for every fixed coefficient, or a dict of them by "process/species/term".
        effort: False ignores the survey's effort, which otherwise scales each visit's chance of a record.
        independent_seasons: True lets a single-season model take each season of a site as a new site.
        observation: One from `oz.observations`, or a dict of them by source, in place of the model's own.
        community: True fits a one-species model to every species of the survey, with pooled coefficients.

    Example:
        >>> model = oz.DynamicCooccurrence(colonization_interaction=None, extinction_interaction={"fox|coyote": "~ 1"})
    """

    colonization: Formulas = "~ 1"
    extinction: Formulas = "~ 1"
    colonization_interaction: Formulas = "~ 1"
    extinction_interaction: Formulas = "~ 1"

    in_words = "a dynamic multispecies occupancy model with interactions [rota2016 fidino2019]"
    kind = "dynamic_cooccurrence"
    processes = {
        **{
            name: replace(
                _STATIC[name], meaning=f"In the first season. {_STATIC[name].meaning}", slots="first"
            )
            for name in ("occupancy", "interaction")
        },
        "colonization": Process("season", "logit", _WHERE_ALONE.format("arrives at"), "left"),
        "colonization_interaction": _shift("colonization"),
        "extinction": Process("season", "logit", _WHERE_ALONE.format("leaves"), "left"),
        "extinction_interaction": _shift("extinction"),
    }
    quantities = DYNAMIC_QUANTITIES

    def groups(self, survey: Survey, own: Sequence[Predictor], observed: Sequence[Predictor]) -> list[Group]:
        groups = []
        for species in linked_species(survey.species, [*own, *observed], MOST_CONNECTED):
            predictors, masks, shifts = within(species, own), [], []
            for at, (predictor, members) in enumerate(
                zip(predictors, positions(species, predictors), strict=True)
            ):
                if predictor.kind.slots == "first":
                    masks.append(mask(members))
                    continue
                leaves = predictor.process.startswith("extinction")
                when = {members[0]: leaves} | dict.fromkeys(members[1:], True)
                shifts.append(Shift(at, members[0], when, sign=-1 if leaves else 1))
            groups.append(Group(species, Markov(Presence(len(species), masks), shifts), predictors))
        return groups

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from occzoo.errors import InputError, listing
from occzoo.model import quantities
from occzoo.model.base import Model
from occzoo.model.structure import Group
from occzoo.predictors.design import Design
from occzoo.predictors.keys import connected_groups, positions, within
from occzoo.predictors.pooling import with_horseshoe
from occzoo.predictors.processes import UNSTATED, Formulas, Key, Predictor, Process, require_choice
from occzoo.runtime.subsets import mask
from occzoo.states.many_species import ManySpecies
from occzoo.states.presence import Presence
from occzoo.survey import Survey

MOST_CONNECTED, MOST_IN_A_TABLE = 16, 10
_FEW = 4  # species, up to which a table of all states is the quicker way


@dataclass(frozen=True, repr=False)
class Cooccurrence(Model):
    """Two or more species that occur, and are detected, more or less often together (Rota et al. 2016).

    P(z) is proportional to exp(sum_s z_s f_s + sum_{s<t} z_s z_t f_st + ...). Given z, a visit records the species
    one by one ("independent"), as a set with pair terms of its own ("joint"), or one by one with logits that other
    species' presence shifts ("directional").

    Args:
        occupancy: The formula, such as "~ forest", of each species' log-odds where the others are absent. A dict
            gives one for each species.
        interaction: That of each pair's log odds ratio. A dict such as {"fox:coyote": "~ 1"} chooses the pairs,
            with "*" for the rest. None makes the species independent.
        detection: That of the log-odds that a visit records a species where it is. By default "~ 1".
        detection_interaction: That of the interactions in detection, by pair, or by direction as in "fox|coyote".
        detection_model: "independent", "joint" or "directional".
        interaction_prior: "default", or "horseshoe" for many pairs of which few matter.
        priors: An `oz.Prior` for every fixed coefficient, or a dict of them by "process/species/term".
        effort: False ignores the survey's effort, which otherwise scales each visit's chance of a record.
        independent_seasons: True lets a single-season model take each season of a site as a new site.
        observation: One from `oz.observations`, or a dict of them by source, in place of the model's own.
        community: True fits a one-species model to every species of the survey, with pooled coefficients.

    Example:
        >>> model = oz.Cooccurrence(occupancy="~ forest", interaction="~ forest", detection="~ trail")
        >>> model.fit(survey).predict("occupancy", species="fox", given={"coyote": True})
    """

    occupancy: Formulas = "~ 1"
    interaction: Formulas = "~ 1"
    detection: Formulas = UNSTATED
    detection_interaction: Formulas = None
    detection_model: str = "independent"
    interaction_prior: str = "default"

    in_words = "a multispecies occupancy model with interactions [rota2016]"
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
            optional=True,
            among="sets",
            unit="log odds ratio",
        ),
    }
    interacting = True
    quantities = {"state": quantities.state}

    def __post_init__(self) -> None:
        require_choice(self, "interaction_prior", "default", "horseshoe")
        super().__post_init__()

    def groups(self, survey: Survey, own: Sequence[Predictor], observed: Sequence[Predictor]) -> list[Group]:
        groups = []
        for species in linked_species(survey.species, [*own, *observed], MOST_CONNECTED):
            f, g = within(species, own), within(species, observed)
            if is_coupled := any(len(predictor.members) > 1 for predictor in g):
                linked_species(species, f + g, MOST_IN_A_TABLE, " with detection interactions")
            is_steady = not any(predictor.formula.columns for predictor in f[len(species) :])
            is_tabled = is_coupled or len(species) <= (_FEW if is_steady else MOST_IN_A_TABLE)
            masks = [mask(each) for each in positions(species, f)]
            groups.append(Group(species, (Presence if is_tabled else ManySpecies)(len(species), masks), f))
        return groups

    def governed(self, designs: dict[Key, Design]) -> dict[Key, Design]:
        result: dict[Key, Design] = {}
        for process, items in groupby(designs.items(), lambda item: item[0][0]):
            own = {key: design for (_, key), design in items}
            if self.interaction_prior == "horseshoe" and process.endswith("interaction"):
                own = with_horseshoe(own)
            result |= {(process, key): design for key, design in own.items()}
        return result


def linked_species(
    species: Sequence[str], predictors: Sequence[Predictor], most: int, case: str = ""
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

from dataclasses import dataclass, replace

from occzoo.errors import InputError
from occzoo.model.base import Model
from occzoo.model.quantities import of_each_species
from occzoo.observations import Classes, Observation
from occzoo.predictors.processes import UNSTATED, Formulas, Process, require_choice
from occzoo.states.base import State
from occzoo.states.categories import Categories
from occzoo.survey import Survey

MOST_STATES = 6


@dataclass(frozen=True, repr=False)
class MultiState(Model):
    """One species in ordered states, such as absent, present and breeding (Nichols et al. 2007).

    A visit records the true state or a lower one. Formulas are keyed by state.

    Args:
        occupancy: The formula of each state's log-odds, or a dict of them as in {"2": "~ forest"}.
        detection: Likewise, for a record of the true state; in the conditional binomial form, of any state.
        classification: Likewise, for a record of a lower state; in that form, for a record in state 2 being a 2.
        form: "multinomial" or "conditional_binomial".
        states: How many there are, absence included. The multinomial form takes up to 6.
        priors: An `oz.Prior` for every fixed coefficient, or a dict of them by "process/species/term".
        effort: False ignores the survey's effort, which otherwise scales each visit's chance of a record.
        independent_seasons: True lets a single-season model take each season of a site as a new site.
        observation: One from `oz.observations`, or a dict of them by source, in place of the model's own.
        community: True fits a one-species model to every species of the survey, with pooled coefficients.

    Example:
        >>> model = oz.MultiState(occupancy={"2": "~ forest"}, form="conditional_binomial")
    """

    occupancy: Formulas = "~ 1"
    detection: Formulas = UNSTATED
    classification: Formulas = UNSTATED
    form: str = "multinomial"
    states: int = 3

    in_words = "a multi-state occupancy model with {states} states, in the {form} form [nichols2007]"
    kind = "multi_state"
    state_kind = "class"
    own_observation = Classes
    processes = {
        "occupancy": Process(
            "season",
            "logit",
            "Multinomial: the log-odds of this state against absence. Conditional binomial: for 1, the log-odds of "
            "being occupied at all; for 2, of state 2 where occupied.",
        ),
    }
    quantities = {
        "state": of_each_species(
            "Probability of the state",
            lambda c: c.state_predictors,
            lambda c, eta: c.state.probabilities(eta),
            lambda c: list(map(str, c.state.values)),
        ),
    }

    def __post_init__(self) -> None:
        require_choice(self, "form", "multinomial", "conditional_binomial")
        if self.states not in range(3, 1 + (MOST_STATES if self.form == "multinomial" else 3)):
            raise InputError(
                f"states counts absence too: 3 to {MOST_STATES}, and 3 in the conditional binomial form."
            )
        super().__post_init__()

    def active_processes(self) -> dict[str, Process]:
        return {
            "occupancy": replace(self.processes["occupancy"], parts=tuple(map(str, range(1, self.states))))
        }

    def observing(self, observation: Observation) -> Observation:
        if not isinstance(observation, Classes):
            return observation
        if (observation.form, observation.states) not in [
            (Classes.form, Classes.states),
            (self.form, self.states),
        ]:
            raise InputError("Give form= and states= to MultiState, which hands them to Classes.")
        return replace(observation, form=self.form, states=self.states)

    def state(self, survey: Survey) -> State:
        return Categories(self.states, conditional=self.form != "multinomial")

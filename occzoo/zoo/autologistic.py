from dataclasses import dataclass

from occzoo.likelihood.observations.detection import Detection
from occzoo.likelihood.states.markov import Shift
from occzoo.likelihood.states.presence import Presence
from occzoo.survey import Survey
from occzoo.zoo.keys import Formulas
from occzoo.zoo.model import Model
from occzoo.zoo.occupancy import DETECTION
from occzoo.zoo.seasons import DYNAMIC_QUANTITIES, markov
from occzoo.zoo.structure import Component, Process


@dataclass(frozen=True, repr=False)
class Autologistic(Model):
    """One species whose occupancy shifts where it was present the season before.

    logit P(z_t = 1) = occupancy_t + autologistic_t * z_(t-1), with the covariates of season t.
    """

    occupancy: Formulas = "~ 1"
    autologistic: Formulas = "~ 1"
    detection: Formulas = "~ 1"

    kind = "autologistic"
    processes = {
        "occupancy": Process(
            "season",
            "logit",
            "The log-odds of presence in the first season, or after a season of absence.",
            "all",
        ),
        "autologistic": Process(
            "season", "identity", "What presence in the season before adds to those log-odds.", "entered"
        ),
        "detection": DETECTION,
    }
    quantities = DYNAMIC_QUANTITIES

    def components(self, survey: Survey) -> list[Component]:
        *state, p = self.one_species(survey, *self.processes)
        shifts = [Shift(0, 0, when={}, lead=1), Shift(1, 0, when={0: True}, lead=1)]
        return [Component(survey.species, markov(survey, Presence(), shifts, state), state, Detection(), [p])]

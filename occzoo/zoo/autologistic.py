from dataclasses import dataclass

from occzoo.likelihood.observations.detection import Detection
from occzoo.likelihood.states.markov import Shift
from occzoo.likelihood.states.presence import Presence
from occzoo.predictors.priors import Prior
from occzoo.survey import Survey
from occzoo.zoo.keys import Formulas
from occzoo.zoo.model import Model
from occzoo.zoo.occupancy import DETECTION
from occzoo.zoo.seasons import DYNAMIC_QUANTITIES, markov
from occzoo.zoo.structure import Component, Process

# Each is the difference between two log-odds that might be anything, such as those of staying and of arriving.
_SHIFT_PRIOR = Prior("StudentT", nu=4, sigma=2.5)


@dataclass(frozen=True, repr=False)
class Autologistic(Model):
    """One species whose occupancy shifts where it was present the season before.

    logit P(z_t = 1) = occupancy_t + autologistic_t * z_(t-1), with the covariates of season t. In the first
    season it is occupancy + first_season, so that a population need not start below its equilibrium.
    """

    occupancy: Formulas = "~ 1"
    autologistic: Formulas = "~ 1"
    detection: Formulas = "~ 1"
    first_season: Formulas = "~ 1"

    kind = "autologistic"
    processes = {
        "occupancy": Process(
            "season",
            "logit",
            "The log-odds of presence after a season of absence.",
            "all",
        ),
        "autologistic": Process(
            "season",
            "identity",
            "What presence in the season before adds to those log-odds.",
            "entered",
            _SHIFT_PRIOR,
        ),
        "first_season": Process(
            "season",
            "identity",
            "What the first season adds to the log-odds of occupancy.",
            "first",
            _SHIFT_PRIOR,
        ),
        "detection": DETECTION,
    }
    quantities = DYNAMIC_QUANTITIES

    def components(self, survey: Survey) -> list[Component]:
        first = ["occupancy", *self.given("first_season")]
        *state, p = self.one_species(survey, *first, "autologistic", "detection")
        shifts = [Shift(0, 0, when={}, lead=1), Shift(len(first), 0, when={0: True}, lead=1)]
        chain = markov(survey, Presence(1, [1] * len(first)), shifts, state)
        return [Component(survey.species, chain, state, Detection(), [p])]

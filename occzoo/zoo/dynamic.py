from dataclasses import dataclass, replace

from occzoo.likelihood.observations.detection import Detection
from occzoo.likelihood.states.markov import Shift
from occzoo.likelihood.states.presence import Presence
from occzoo.survey import Survey
from occzoo.zoo.keys import Formulas
from occzoo.zoo.model import Model
from occzoo.zoo.occupancy import DETECTION, OCCUPANCY
from occzoo.zoo.seasons import DYNAMIC_QUANTITIES, markov
from occzoo.zoo.structure import Component, Process

COLONIZATION = Process("season", "logit", "The log-odds that an empty site is occupied next season.", "left")
EXTINCTION = Process("season", "logit", "The log-odds that an occupied site is empty next season.", "left")


@dataclass(frozen=True, repr=False)
class Dynamic(Model):
    """One species that colonizes sites and goes extinct at them between seasons (MacKenzie et al. 2003).

    A transition takes the covariates of the season that it leaves.
    """

    occupancy: Formulas = "~ 1"
    colonization: Formulas = "~ 1"
    extinction: Formulas = "~ 1"
    detection: Formulas = "~ 1"

    kind = "dynamic"
    processes = {
        "occupancy": replace(
            OCCUPANCY, meaning="The log-odds of presence in the first season.", slots="first"
        ),
        "colonization": COLONIZATION,
        "extinction": EXTINCTION,
        "detection": DETECTION,
    }
    quantities = DYNAMIC_QUANTITIES

    def components(self, survey: Survey) -> list[Component]:
        *state, p = self.one_species(survey, *self.processes)
        shifts = [Shift(1, 0, when={0: False}), Shift(2, 0, when={0: True}, sign=-1)]
        return [Component(survey.species, markov(survey, Presence(), shifts, state), state, Detection(), [p])]

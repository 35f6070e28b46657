from dataclasses import dataclass

from occzoo.likelihood.observations.detection import Detection
from occzoo.likelihood.states.presence import Presence
from occzoo.survey import Survey
from occzoo.zoo.keys import Formulas
from occzoo.zoo.model import Model
from occzoo.zoo.quantities import PRESENCE_QUANTITIES, RECORD_QUANTITIES
from occzoo.zoo.structure import Component, Process

OCCUPANCY = Process("season", "logit", "The log-odds that the species is present at a site.")
DETECTION = Process(
    "visit", "logit", "The log-odds that a full visit records the species, where it is present."
)


@dataclass(frozen=True, repr=False)
class Occupancy(Model):
    """One species, present or absent, and missed on some visits (MacKenzie et al. 2002).

    z ~ Bernoulli(psi) at a site, and y ~ Bernoulli(z p) on each visit.
    """

    occupancy: Formulas = "~ 1"
    detection: Formulas = "~ 1"

    kind = "occupancy"
    processes = {"occupancy": OCCUPANCY, "detection": DETECTION}
    quantities = PRESENCE_QUANTITIES | RECORD_QUANTITIES

    def components(self, survey: Survey) -> list[Component]:
        psi, p = self.one_species(survey, "occupancy", "detection")
        return [Component(survey.species, Presence(), [psi], Detection(), [p])]

from dataclasses import dataclass

from occzoo.likelihood.observations.classes import TwoSteps
from occzoo.likelihood.states.presence import Presence
from occzoo.survey import Survey
from occzoo.zoo.keys import Formulas
from occzoo.zoo.model import Model
from occzoo.zoo.occupancy import DETECTION, OCCUPANCY
from occzoo.zoo.quantities import PRESENCE_QUANTITIES
from occzoo.zoo.responses import CERTAINTIES, DETECTIONS, Response
from occzoo.zoo.structure import Component, Process


@dataclass(frozen=True, repr=False)
class FalsePositive(Model):
    """One species that is sometimes recorded where it is absent (Royle and Link 2006; Miller et al. 2011).

    With `certainty`, y is 1 for an uncertain detection and 2 for a certain one, which is never false. The
    average visit must be likelier to detect where the species is than where it is not; else the two states could
    swap names.
    """

    occupancy: Formulas = "~ 1"
    detection: Formulas = "~ 1"
    false_positive: Formulas = "~ 1"
    certainty: Formulas = None

    kind = "false_positive"
    processes = {
        "occupancy": OCCUPANCY,
        "detection": DETECTION,
        "false_positive": Process(
            "visit", "logit", "The log-odds of a detection where the species is absent."
        ),
        "certainty": Process("visit", "logit", "The log-odds that a true detection is a certain one."),
    }
    quantities = PRESENCE_QUANTITIES

    @property
    def response(self) -> Response:
        return CERTAINTIES if self.given("certainty") else DETECTIONS

    @property
    def ordered(self) -> list[tuple[str, str]]:
        return [("false_positive", "detection")]

    @property
    def has_several_modes(self) -> bool:
        return True

    def components(self, survey: Survey) -> list[Component]:
        psi, *seen = self.one_species(
            survey, "occupancy", "detection", "false_positive", *self.given("certainty")
        )
        records = TwoSteps(detection=[1, 0], upgrade=2 if self.given("certainty") else None)
        return [Component(survey.species, Presence(), [psi], records, seen)]

from dataclasses import dataclass

from occzoo.likelihood.observations.rates import EventCounts
from occzoo.likelihood.states.presence import Presence
from occzoo.survey import Survey
from occzoo.zoo.abundance import DISPERSION, DISPERSION_PRIOR
from occzoo.zoo.keys import Formulas
from occzoo.zoo.model import Model
from occzoo.zoo.occupancy import OCCUPANCY
from occzoo.zoo.quantities import PRESENCE_QUANTITIES
from occzoo.zoo.responses import COUNTS, Response
from occzoo.zoo.structure import Component, Process


@dataclass(frozen=True, repr=False)
class CountDetection(Model):
    """One species, from the number of photos, calls or signs on each visit (Guillera-Arroita et al. 2011).

    Where it is present, a count is Poisson or negative binomial, with a mean proportional to effort.
    """

    occupancy: Formulas = "~ 1"
    rate: Formulas = "~ 1"
    distribution: str = "poisson"
    dispersion: Formulas = None

    kind = "count_detection"
    processes = {
        "occupancy": OCCUPANCY,
        "rate": Process(
            "visit", "log", "The log of the expected count on a full visit, where the species is present."
        ),
        "dispersion": Process("visit", "log", DISPERSION, prior=DISPERSION_PRIOR),
    }
    quantities = PRESENCE_QUANTITIES

    def __post_init__(self) -> None:
        self.choice("distribution", "poisson", "negative_binomial")
        self.only_with("dispersion", "distribution", "negative_binomial")
        super().__post_init__()

    @property
    def response(self) -> Response:
        return COUNTS

    def components(self, survey: Survey) -> list[Component]:
        psi, *seen = self.one_species(survey, "occupancy", "rate", *self.given("dispersion"))
        return [Component(survey.species, Presence(), [psi], EventCounts(len(seen) > 1), seen)]

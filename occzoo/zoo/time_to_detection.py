from dataclasses import dataclass, replace

import numpy as np

from occzoo.errors import InputError
from occzoo.likelihood.observations.rates import WaitingTimes
from occzoo.likelihood.states.presence import Presence
from occzoo.predictors.priors import Prior
from occzoo.survey import Survey
from occzoo.zoo.keys import Formulas
from occzoo.zoo.model import Model
from occzoo.zoo.occupancy import OCCUPANCY
from occzoo.zoo.quantities import PRESENCE_QUANTITIES
from occzoo.zoo.responses import TIMES, Response, by_species
from occzoo.zoo.structure import Component, Process


@dataclass(frozen=True, repr=False)
class TimeToDetection(Model):
    """One species, from how long each search took to find it (Garrard et al. 2008).

    Where it is present, it stays unfound until time t with probability exp(-(rate t)^shape). A time equal to the
    survey's `limit` means that it was not found.
    """

    occupancy: Formulas = "~ 1"
    rate: Formulas = "~ 1"
    distribution: str = "exponential"
    shape: Formulas = None

    kind = "time_to_detection"
    processes = {
        "occupancy": OCCUPANCY,
        "rate": Process(
            "visit",
            "log",
            "The log of the rate of detection, per unit of the recorded times.",
            subject="a unit of time",
        ),
        "shape": Process(
            "visit",
            "log",
            "The log of the Weibull shape: above 0, detection gets likelier as a search goes on.",
            prior=Prior("Normal", mu=0, sigma=0.7),
        ),
    }
    quantities = PRESENCE_QUANTITIES

    def __post_init__(self) -> None:
        self.choice("distribution", "exponential", "weibull")
        self.only_with("shape", "distribution", "weibull")
        super().__post_init__()

    @property
    def response(self) -> Response:
        return TIMES

    def components(self, survey: Survey) -> list[Component]:
        psi, rate, *shape = self.one_species(survey, "occupancy", "rate", *self.given("shape"))
        if "limit" not in survey.columns:
            raise InputError(
                "TimeToDetection needs each search's length. Name its column: read_survey(..., limit=)."
            )
        # The prior centres on one detection a search, whatever the unit of time.
        typical = float(np.nanmedian(by_species(survey, "limit", survey.species, np.nan)))
        seen = [replace(rate, prior_centre=-np.log(typical)), *shape]
        return [Component(survey.species, Presence(), [psi], WaitingTimes(bool(shape)), seen)]

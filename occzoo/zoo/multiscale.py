from dataclasses import dataclass

import numpy as np

from occzoo.errors import InputError
from occzoo.likelihood.observations.detection import Detection
from occzoo.likelihood.processes import ObservationSteps, Visits
from occzoo.likelihood.program import Scratch
from occzoo.likelihood.states.nested import AVAILABLE, Nested
from occzoo.survey import Survey
from occzoo.zoo.keys import Formulas
from occzoo.zoo.model import Model
from occzoo.zoo.occupancy import OCCUPANCY
from occzoo.zoo.structure import Component, Process


class _WhereAvailable(Detection):
    def steps(self, visits: Visits, states: np.ndarray, table: Scratch) -> ObservationSteps:
        return super().steps(visits, 1 * (states == AVAILABLE), table)

    def simulate(
        self, eta: np.ndarray, z: np.ndarray, visits: Visits, rng: np.random.Generator
    ) -> np.ndarray:
        return super().simulate(eta, 1 * (z == AVAILABLE), visits, rng)


@dataclass(frozen=True, repr=False)
class MultiScale(Model):
    """One species at sites, in samples within them, and in replicates of each, as in eDNA work (Nichols et al. 2008).

    z ~ Bernoulli(psi) at a site, a ~ Bernoulli(z theta) in each sub-unit, and y ~ Bernoulli(a p) on each visit.
    """

    occupancy: Formulas = "~ 1"
    availability: Formulas = "~ 1"
    detection: Formulas = "~ 1"

    kind = "multi_scale"
    processes = {
        "occupancy": OCCUPANCY,
        "availability": Process(
            "unit", "logit", "The log-odds that a sub-unit of an occupied site holds the species."
        ),
        "detection": Process(
            "visit",
            "logit",
            "The log-odds that a visit records it, in a sub-unit that holds it.",
            subject="a sub-unit that holds the species",
        ),
    }

    def components(self, survey: Survey) -> list[Component]:
        if len(survey.units) < 2:
            raise InputError(
                "MultiScale needs two or more sub-units a site. Name their column: read_survey(..., unit=)."
            )
        *state, p = self.one_species(survey, *self.processes)
        return [Component(survey.species, Nested(len(survey.units)), state, _WhereAvailable(), [p])]

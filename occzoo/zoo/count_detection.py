from dataclasses import dataclass

from occzoo.observations import Counts
from occzoo.predictors.processes import UNSTATED, Formulas
from occzoo.zoo.occupancy import PresenceModel


@dataclass(frozen=True, repr=False)
class CountDetection(PresenceModel):
    """One species, from the number of photos, calls or signs on each visit (Guillera-Arroita et al. 2011).

    Where it is present, a count is Poisson or negative binomial, with a mean proportional to effort.
    """

    rate: Formulas = UNSTATED
    distribution: str = "poisson"
    dispersion: Formulas = None

    kind = "count_detection"
    own_observation = Counts

from dataclasses import dataclass

from occzoo.observations import Times
from occzoo.predictors.processes import UNSTATED, Formulas
from occzoo.zoo.occupancy import PresenceModel


@dataclass(frozen=True, repr=False)
class TimeToDetection(PresenceModel):
    """One species, from how long each search took to find it (Garrard et al. 2008).

    Where it is present, it stays unfound until time t with probability exp(-(rate t)^shape). A time equal to the
    survey's `limit` means that it was not found.
    """

    rate: Formulas = UNSTATED
    distribution: str = "exponential"
    shape: Formulas = None

    kind = "time_to_detection"
    own_observation = Times

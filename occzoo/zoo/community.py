from dataclasses import dataclass, field

from occzoo.predictors.processes import UNSTATED
from occzoo.zoo.occupancy import PresenceModel


@dataclass(frozen=True, repr=False)
class Community(PresenceModel):
    """Many species whose coefficients are drawn from community distributions (Dorazio and Royle 2005).

    Each fixed coefficient of species s is Normal(mean + trait effects, sd). A trait in the formula shifts the
    mean of the intercept, and `x:trait` the mean of the slope of x. Species do not interact. It is short for
    `Occupancy(community=True)`.
    """

    detection: str = UNSTATED
    community: bool = field(default=True, kw_only=True)

    kind = "community"

from dataclasses import dataclass, field

from occzoo.predictors.processes import UNSTATED
from occzoo.zoo.occupancy import PresenceModel


@dataclass(frozen=True, repr=False)
class Community(PresenceModel):
    """Many species whose coefficients are drawn from community distributions (Dorazio and Royle 2005).

    Each fixed coefficient of species s is Normal(mean + trait effects, sd). A trait in the formula shifts the mean
    of the intercept, and `x:trait` the mean of the slope of x. Species do not interact. It is short for
    `Occupancy(community=True)`.

    Args:
        occupancy: The formula, such as "~ forest + (1|park)", of the log-odds of presence.
        detection: That of the log-odds that a visit records the species where it is. By default "~ 1".
        priors: An `oz.Prior` for every fixed coefficient, or a dict of them by "process/species/term".
        effort: False ignores the survey's effort, which otherwise scales each visit's chance of a record.
        independent_seasons: True lets a single-season model take each season of a site as a new site.
        observation: One from `oz.observations`, or a dict of them by source, in place of the model's own.
        community: True fits a one-species model to every species of the survey, with pooled coefficients.

    Example:
        >>> oz.Community(occupancy="~ forest", detection="~ trail").fit(birds).richness()
    """

    detection: str = UNSTATED
    community: bool = field(default=True, kw_only=True)

    kind = "community"

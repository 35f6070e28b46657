from dataclasses import dataclass

from occzoo.observations import Times
from occzoo.predictors.processes import UNSTATED, Formulas
from occzoo.zoo.occupancy import PresenceModel


@dataclass(frozen=True, repr=False)
class TimeToDetection(PresenceModel):
    """One species, from how long each search took to find it (Garrard et al. 2008).

    Where it is present, it stays unfound until time t with probability exp(-(rate t)^shape). A time equal to the
    survey's `limit` means that it was not found.

    Args:
        occupancy: The formula, such as "~ forest + (1|park)", of the log-odds of presence.
        rate: That of the log of the rate of detection. By default "~ 1".
        distribution: "exponential" or "weibull".
        shape: For the second, the formula of the log of its shape. By default "~ 1".
        priors: An `oz.Prior` for every fixed coefficient, or a dict of them by "process/species/term".
        effort: False ignores the survey's effort, which otherwise scales each visit's chance of a record.
        independent_seasons: True lets a single-season model take each season of a site as a new site.
        observation: One from `oz.observations`, or a dict of them by source, in place of the model's own.
        community: True fits a one-species model to every species of the survey, with pooled coefficients.

    Example:
        >>> model = oz.TimeToDetection(occupancy="~ forest", rate="~ wind", distribution="weibull")
    """

    rate: Formulas = UNSTATED
    distribution: str = "exponential"
    shape: Formulas = None

    kind = "time_to_detection"
    own_observation = Times

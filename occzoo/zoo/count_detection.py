from dataclasses import dataclass

from occzoo.observations import Counts
from occzoo.predictors.processes import UNSTATED, Formulas
from occzoo.zoo.occupancy import PresenceModel


@dataclass(frozen=True, repr=False)
class CountDetection(PresenceModel):
    """One species, from the number of photos, calls or signs on each visit (Guillera-Arroita et al. 2011).

    Where it is present, a count is Poisson or negative binomial, with a mean proportional to effort.

    Args:
        occupancy: The formula, such as "~ forest + (1|park)", of the log-odds of presence.
        rate: That of the log of a full visit's mean count. By default "~ 1".
        distribution: "poisson" or "negative_binomial".
        dispersion: For the second, the formula of the log of its size. By default "~ 1".
        priors: An `oz.Prior` for every fixed coefficient, or a dict of them by "process/species/term".
        effort: False ignores the survey's effort, which otherwise scales each visit's chance of a record.
        independent_seasons: True lets a single-season model take each season of a site as a new site.
        observation: One from `oz.observations`, or a dict of them by source, in place of the model's own.
        community: True fits a one-species model to every species of the survey, with pooled coefficients.

    Example:
        >>> fit = oz.CountDetection(occupancy="~ forest", rate="~ trail").fit(counts)
    """

    rate: Formulas = UNSTATED
    distribution: str = "poisson"
    dispersion: Formulas = None

    kind = "count_detection"
    own_observation = Counts

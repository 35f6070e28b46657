from dataclasses import dataclass

from occzoo.predictors.processes import UNSTATED, Formulas
from occzoo.zoo.occupancy import PresenceModel


@dataclass(frozen=True, repr=False)
class FalsePositive(PresenceModel):
    """One species that is sometimes recorded where it is absent (Royle and Link 2006; Miller et al. 2011).

    With `certainty`, y is 1 for an uncertain detection and 2 for a certain one, which is never false. The average
    visit must be likelier to detect where the species is than where it is not; else the two states could swap
    names.

    Args:
        occupancy: The formula, such as "~ forest + (1|park)", of the log-odds of presence.
        detection: That of the log-odds that a visit records the species where it is. By default "~ 1".
        false_positive: That of the log-odds of a record where the species is absent. By default "~ 1".
        certainty: That of the log-odds that a true detection is a certain one; or None, if y is 0 or 1.
        priors: An `oz.Prior` for every fixed coefficient, or a dict of them by "process/species/term".
        effort: False ignores the survey's effort, which otherwise scales each visit's chance of a record.
        independent_seasons: True lets a single-season model take each season of a site as a new site.
        observation: One from `oz.observations`, or a dict of them by source, in place of the model's own.
        community: True fits a one-species model to every species of the survey, with pooled coefficients.

    Example:
        >>> model = oz.FalsePositive(occupancy="~ forest", false_positive="~ observer")
    """

    detection: Formulas = UNSTATED
    false_positive: Formulas = UNSTATED
    certainty: Formulas = None

    kind = "false_positive"

    def __post_init__(self) -> None:
        if self.false_positive is None:
            object.__setattr__(self, "false_positive", UNSTATED)
        super().__post_init__()

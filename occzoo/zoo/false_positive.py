from dataclasses import dataclass

from occzoo.predictors.processes import UNSTATED, Formulas
from occzoo.zoo.occupancy import PresenceModel


@dataclass(frozen=True, repr=False)
class FalsePositive(PresenceModel):
    """One species that is sometimes recorded where it is absent (Royle and Link 2006; Miller et al. 2011).

    With `certainty`, y is 1 for an uncertain detection and 2 for a certain one, which is never false. The
    average visit must be likelier to detect where the species is than where it is not; else the two states could
    swap names.
    """

    detection: Formulas = UNSTATED
    false_positive: Formulas = UNSTATED
    certainty: Formulas = None

    kind = "false_positive"

    def __post_init__(self) -> None:
        if self.false_positive is None:
            object.__setattr__(self, "false_positive", UNSTATED)
        super().__post_init__()

from dataclasses import dataclass

from occzoo.errors import InputError
from occzoo.model.base import Model
from occzoo.predictors.processes import UNSTATED, Formulas, Process
from occzoo.states.base import State
from occzoo.states.nested import Nested
from occzoo.survey import Survey
from occzoo.zoo.occupancy import OCCUPANCY


@dataclass(frozen=True, repr=False)
class MultiScale(Model):
    """One species at sites, in samples within them, and in replicates of each, as in eDNA work (Nichols et al.
    2008).

    z ~ Bernoulli(psi) at a site, a ~ Bernoulli(z theta) in each sub-unit, and y ~ Bernoulli(a p) on each visit.

    Args:
        occupancy: The formula, such as "~ forest + (1|park)", of the log-odds of presence.
        availability: That of logit theta, for a sub-unit. Name the sub-units with `read_survey(unit=)`.
        detection: That of the log-odds that a visit records the species where it is. By default "~ 1".
        priors: An `oz.Prior` for every fixed coefficient, or a dict of them by "process/species/term".
        effort: False ignores the survey's effort, which otherwise scales each visit's chance of a record.
        independent_seasons: True lets a single-season model take each season of a site as a new site.
        observation: One from `oz.observations`, or a dict of them by source, in place of the model's own.
        community: True fits a one-species model to every species of the survey, with pooled coefficients.

    Example:
        >>> model = oz.MultiScale(occupancy="~ forest", availability="~ volume")
    """

    occupancy: Formulas = "~ 1"
    availability: Formulas = "~ 1"
    detection: Formulas = UNSTATED

    in_words = "a multi-scale occupancy model [nichols2008]"
    kind = "multi_scale"
    processes = {
        "occupancy": OCCUPANCY,
        "availability": Process(
            "unit", "logit", "The log-odds that a sub-unit of an occupied site holds the species."
        ),
    }
    subject = "the species in a sub-unit that holds it"

    def state(self, survey: Survey) -> State:
        if len(survey.units) < 2:
            raise InputError(
                "MultiScale needs two or more sub-units a site. Name their column: read_survey(..., unit=)."
            )
        return Nested(len(survey.units))

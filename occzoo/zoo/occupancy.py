from dataclasses import dataclass

from occzoo.model import quantities
from occzoo.model.base import Model
from occzoo.predictors.processes import UNSTATED, Formulas, Process
from occzoo.states.base import State
from occzoo.states.presence import Presence
from occzoo.survey import Survey

OCCUPANCY = Process("season", "logit", "The log-odds that the species is present at a site.")


@dataclass(frozen=True, repr=False)
class PresenceModel(Model):
    """The models whose state is one species' presence. They differ only in their own observation."""

    occupancy: Formulas = "~ 1"

    in_words = "an occupancy model [mackenzie2002]"
    processes = {"occupancy": OCCUPANCY}
    quantities = {"state": quantities.state}

    def state(self, survey: Survey) -> State:
        return Presence()


@dataclass(frozen=True, repr=False)
class Occupancy(PresenceModel):
    """One species, present or absent, and missed on some visits (MacKenzie et al. 2002).

    z ~ Bernoulli(psi) at a site, and y ~ Bernoulli(z p) on each visit.

    Args:
        occupancy: The formula, such as "~ forest + (1|park)", of the log-odds of presence.
        detection: That of the log-odds that a visit records the species where it is. By default "~ 1".
        priors: An `oz.Prior` for every fixed coefficient, or a dict of them by "process/species/term".
        effort: False ignores the survey's effort, which otherwise scales each visit's chance of a record.
        independent_seasons: True lets a single-season model take each season of a site as a new site.
        observation: One from `oz.observations`, or a dict of them by source, in place of the model's own.
        community: True fits a one-species model to every species of the survey, with pooled coefficients.

    Example:
        >>> fit = oz.Occupancy(occupancy="~ forest", detection="~ trail").fit(foxes)
    """

    detection: Formulas = UNSTATED

    kind = "occupancy"

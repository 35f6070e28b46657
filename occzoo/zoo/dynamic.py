from dataclasses import dataclass, replace

from occzoo.model.base import Model
from occzoo.model.seasons import DYNAMIC_QUANTITIES
from occzoo.predictors.processes import UNSTATED, Formulas, Process
from occzoo.states.base import State
from occzoo.states.markov import Markov, Shift
from occzoo.states.presence import Presence
from occzoo.survey import Survey
from occzoo.zoo.occupancy import OCCUPANCY

COLONIZATION = Process("season", "logit", "The log-odds that an empty site is occupied next season.", "left")
EXTINCTION = Process("season", "logit", "The log-odds that an occupied site is empty next season.", "left")


@dataclass(frozen=True, repr=False)
class Dynamic(Model):
    """One species that colonizes sites and goes extinct at them between seasons (MacKenzie et al. 2003).

    A transition takes the covariates of the season that it leaves.

    Args:
        occupancy: The formula, such as "~ forest", of the log-odds of presence in the first season.
        colonization: That of the log-odds that an empty site is occupied next season.
        extinction: That of the log-odds that an occupied site is empty next season.
        detection: That of the log-odds that a visit records the species where it is. By default "~ 1".
        priors: An `oz.Prior` for every fixed coefficient, or a dict of them by "process/species/term".
        effort: False ignores the survey's effort, which otherwise scales each visit's chance of a record.
        independent_seasons: True lets a single-season model take each season of a site as a new site.
        observation: One from `oz.observations`, or a dict of them by source, in place of the model's own.
        community: True fits a one-species model to every species of the survey, with pooled coefficients.

    Example:
        >>> oz.Dynamic(colonization="~ forest", extinction="~ rain").fit(years).trajectory()
    """

    occupancy: Formulas = "~ 1"
    colonization: Formulas = "~ 1"
    extinction: Formulas = "~ 1"
    detection: Formulas = UNSTATED

    in_words = "a dynamic occupancy model [mackenzie2003]"
    kind = "dynamic"
    processes = {
        "occupancy": replace(
            OCCUPANCY, meaning="The log-odds of presence in the first season.", slots="first"
        ),
        "colonization": COLONIZATION,
        "extinction": EXTINCTION,
    }
    quantities = DYNAMIC_QUANTITIES

    def state(self, survey: Survey) -> State:
        return Markov(Presence(), [Shift(1, 0, when={0: False}), Shift(2, 0, when={0: True}, sign=-1)])

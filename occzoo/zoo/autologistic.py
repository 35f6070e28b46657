from dataclasses import dataclass, replace

from occzoo.model.base import Model
from occzoo.model.seasons import DYNAMIC_QUANTITIES
from occzoo.predictors.priors import Prior
from occzoo.predictors.processes import UNSTATED, Formulas, Process
from occzoo.states.base import State
from occzoo.states.markov import Markov, Shift
from occzoo.states.presence import Presence
from occzoo.survey import Survey

# Each is the difference between two log-odds that might be anything, such as those of staying and of arriving.
_SHIFT = Process("season", "identity", prior=Prior("StudentT", nu=4, sigma=2.5), unit="log odds ratio")


@dataclass(frozen=True, repr=False)
class Autologistic(Model):
    """One species whose occupancy shifts where it was present the season before.

    logit P(z_t = 1) = occupancy_t + autologistic_t * z_(t-1), with the covariates of season t. In the first season
    it is occupancy + first_season, so that a population need not start below its equilibrium.

    Args:
        occupancy: The formula, such as "~ forest", of the log-odds of presence after a season of absence.
        autologistic: That of what presence in the season before adds to it.
        detection: That of the log-odds that a visit records the species where it is. By default "~ 1".
        first_season: That of what the first season adds. None starts every site as if it had been empty.
        priors: An `oz.Prior` for every fixed coefficient, or a dict of them by "process/species/term".
        effort: False ignores the survey's effort, which otherwise scales each visit's chance of a record.
        independent_seasons: True lets a single-season model take each season of a site as a new site.
        observation: One from `oz.observations`, or a dict of them by source, in place of the model's own.
        community: True fits a one-species model to every species of the survey, with pooled coefficients.

    Example:
        >>> oz.Autologistic(occupancy="~ forest").fit(years).predict("equilibrium")
    """

    occupancy: Formulas = "~ 1"
    autologistic: Formulas = "~ 1"
    detection: Formulas = UNSTATED
    first_season: Formulas = "~ 1"

    in_words = "an autologistic occupancy model [royle2008]"
    kind = "autologistic"
    processes = {
        "occupancy": Process("season", "logit", "The log-odds of presence after a season of absence.", "all"),
        "first_season": replace(
            _SHIFT,
            meaning="What the first season adds to the log-odds of occupancy.",
            slots="first",
            optional=True,
        ),
        "autologistic": replace(
            _SHIFT,
            meaning="What presence in the season before adds to the log-odds of occupancy.",
            slots="entered",
        ),
    }
    quantities = DYNAMIC_QUANTITIES

    def state(self, survey: Survey) -> State:
        n_first = 1 + (self.first_season is not None)
        shifts = [Shift(0, 0, when={}, lead=1), Shift(n_first, 0, when={0: True}, lead=1)]
        return Markov(Presence(1, [1] * n_first), shifts)

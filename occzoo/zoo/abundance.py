"""The two models whose state is a number of individuals."""

from dataclasses import dataclass, replace

import numpy as np

from occzoo.model.base import Model
from occzoo.model.binding import BoundModel
from occzoo.model.notices import whose
from occzoo.model.quantities import of_each_species
from occzoo.model.structure import Component
from occzoo.observations import Individuals
from occzoo.observations.counts import DISPERSION
from occzoo.predictors.processes import UNSTATED, Formulas, Process, only_with, require_choice
from occzoo.states.abundance import MIXTURES, Abundance
from occzoo.states.base import State
from occzoo.survey import Survey

# A common sd of detection's logit between visits, and the share of abundance that may be its doing.
_NOISE, _MOST_INFLATION = 0.5, 0.15


@dataclass(frozen=True, repr=False)
class AbundanceModel(Model):
    abundance: Formulas = "~ 1"
    detection: Formulas = UNSTATED

    in_words = "a model of each site's abundance, as Poisson"
    processes = {
        "abundance": Process("season", "log", "The log of the expected number of individuals at a site.")
    }
    state_kind = "number"
    quantities = {
        "abundance": of_each_species(
            "Expected abundance",
            lambda c: c.state_predictors,
            lambda c, eta: c.state.mean(eta),
            probability=False,
        )
    }


@dataclass(frozen=True, repr=False)
class RoyleNichols(AbundanceModel):
    """Abundance from detections alone: sites with more individuals are detected more often (Royle and Nichols
    2003).

    N ~ Poisson(lambda), and a visit detects the species with probability 1 - (1 - r)^N.

    Args:
        abundance: The formula, such as "~ forest", of log lambda.
        detection: That of logit r, for one individual. By default "~ 1".
        priors: An `oz.Prior` for every fixed coefficient, or a dict of them by "process/species/term".
        effort: False ignores the survey's effort, which otherwise scales each visit's chance of a record.
        independent_seasons: True lets a single-season model take each season of a site as a new site.
        observation: One from `oz.observations`, or a dict of them by source, in place of the model's own.
        community: True fits a one-species model to every species of the survey, with pooled coefficients.

    Example:
        >>> oz.RoyleNichols(abundance="~ forest").fit(foxes).abundance()
    """

    kind = "royle_nichols"

    def state(self, survey: Survey) -> State:
        return Abundance()


@dataclass(frozen=True, repr=False)
class NMixture(AbundanceModel):
    """Abundance from repeated counts of unmarked individuals (Royle 2004).

    N is Poisson, negative binomial or zero-inflated Poisson, and each count is Binomial(N, p).

    Args:
        abundance: The formula, such as "~ forest", of the log of the mean of N.
        detection: That of logit p, for one individual. By default "~ 1".
        mixture: "poisson", "negative_binomial" or "zero_inflated".
        dispersion: For the second, the formula of the log of its size. By default "~ 1".
        zero_inflation: For the third, that of the log-odds of a further zero. By default "~ 1".
        priors: An `oz.Prior` for every fixed coefficient, or a dict of them by "process/species/term".
        effort: False ignores the survey's effort, which otherwise scales each visit's chance of a record.
        independent_seasons: True lets a single-season model take each season of a site as a new site.
        observation: One from `oz.observations`, or a dict of them by source, in place of the model's own.
        community: True fits a one-species model to every species of the survey, with pooled coefficients.

    Example:
        >>> oz.NMixture(abundance="~ forest").fit(counts).abundance()
    """

    mixture: str = "poisson"
    dispersion: Formulas = None
    zero_inflation: Formulas = None

    in_words = "a model of each site's abundance, as {mixture}"
    kind = "n_mixture"
    own_observation = Individuals
    processes = AbundanceModel.processes | {
        "dispersion": replace(DISPERSION, level="season"),
        "zero_inflation": Process(
            "season", "logit", "The log-odds that a site is unsuitable, and so empty.", optional=True
        ),
    }

    def __post_init__(self) -> None:
        require_choice(self, "mixture", *MIXTURES)
        only_with(self, "dispersion", "mixture", "negative_binomial")
        only_with(self, "zero_inflation", "mixture", "zero_inflated")
        super().__post_init__()

    def state(self, survey: Survey) -> State:
        return Abundance(self.mixture)

    def notices(self, bound: BoundModel, working: np.ndarray) -> list[str]:
        """Under a Poisson, check() finds noisy detection. A negative binomial fits it well, with too many animals."""
        are_repeats = all(isinstance(each, Individuals) for each in bound.observations.values())
        if self.mixture != "negative_binomial" or not are_repeats:
            return []
        inflated = [
            c.species[0] for c in bound.components if _inflation_by_noise(bound, c, working) > _MOST_INFLATION
        ]
        each = ":".join(["site", *["season"] * bool(bound.survey.seasons), "visit"])
        return [
            f"{whose(bound, inflated)}These counts cannot tell many animals seldom seen from fewer whose detection "
            "varies between visits. If it varies more than the detection formula says, abundance is too high, and no "
            f"check shows it. Add (1|{each}) to that formula for intervals that allow for this."
        ] * bool(inflated)


def _inflation_by_noise(bound: BoundModel, component: Component, working: np.ndarray) -> float:
    """Roughly the share of the estimated abundance that unmodelled noise in detection would account for.

    Noise adds N (N - 1) var(p) to a count's variance, which the model reads as a lower p.
    """
    detection = component.observation_predictors[0]
    used = bound.layout.used(detection)
    if bound.designs[detection.key].has_intercept_for_each(
        np.flatnonzero(used), bound.layout.frame(detection)[used]
    ):
        return 0.0
    n, draws = component.state.states, working[:: -(-len(working) // 50)]
    moments = [
        bound.likelihood.expected(part, draws, np.hstack([n, n * (n - 1)])).mean(axis=0)
        for part in bound.likelihood.parts
        if part.component is component
    ]
    by_unit = np.concatenate(moments, axis=2).transpose(2, 1, 0).reshape(-1, 2)
    animals, pairs = by_unit[bound.layout.unit_of_visit[used]].sum(axis=0)
    missed = 1 - bound.layout.y(component.species)[used].sum() / animals
    return float(pairs / animals * (missed * _NOISE) ** 2)

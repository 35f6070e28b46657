"""The two models whose state is a number of individuals."""

from dataclasses import dataclass

import numpy as np

from occzoo.likelihood.observations.individuals import AnyIndividual, BinomialCounts
from occzoo.likelihood.states.abundance import MIXTURES, Abundance
from occzoo.predictors.priors import Prior
from occzoo.survey import Survey
from occzoo.zoo.binding import BoundModel
from occzoo.zoo.keys import Formulas
from occzoo.zoo.model import Model
from occzoo.zoo.quantities import of_the_state
from occzoo.zoo.responses import COUNTS, Response
from occzoo.zoo.structure import Component, Process, Quantities

ABUNDANCE = Process("season", "log", "The log of the expected number of individuals at a site.")
INDIVIDUAL = Process(
    "visit", "logit", "The log-odds that a full visit records one given individual.", subject="one individual"
)
DISPERSION_PRIOR = Prior("Normal", mu=0.5, sigma=1.5)
DISPERSION = "The log of the negative binomial's size: the smaller it is, the more the counts vary."
_NOISE, _MOST_INFLATION = (
    0.5,
    0.15,
)  # a common sd of detection's logit between visits; the share that may be its doing
_RIDGE_SD, _RIDGE_CORRELATION = 0.4, -0.9  # of log abundance, whose interval then spans a factor of 5
QUANTITIES: Quantities = {
    "abundance": of_the_state(
        "Expected abundance", lambda state, eta: state.mean(eta)[None], probability=False
    ),
    "occupancy": of_the_state("Occupancy", lambda state, eta: state.occupancy(eta)[None]),
}


@dataclass(frozen=True, repr=False)
class RoyleNichols(Model):
    """Abundance from detections alone: sites with more individuals are detected more often (Royle and Nichols 2003).

    N ~ Poisson(lambda), and a visit detects the species with probability 1 - (1 - r)^N.
    """

    abundance: Formulas = "~ 1"
    detection: Formulas = "~ 1"

    kind = "royle_nichols"
    processes = {"abundance": ABUNDANCE, "detection": INDIVIDUAL}
    quantities = QUANTITIES

    def components(self, survey: Survey) -> list[Component]:
        abundance, r = self.one_species(survey, *self.processes)
        return [Component(survey.species, Abundance(), [abundance], AnyIndividual(), [r])]

    def notices(self, bound: BoundModel, working: np.ndarray) -> list[str]:
        return super().notices(bound, working) + _only_the_product(bound, working)


@dataclass(frozen=True, repr=False)
class NMixture(Model):
    """Abundance from repeated counts of unmarked individuals (Royle 2004).

    N is Poisson, negative binomial or zero-inflated Poisson, and each count is Binomial(N, p).
    """

    abundance: Formulas = "~ 1"
    detection: Formulas = "~ 1"
    mixture: str = "poisson"
    dispersion: Formulas = None
    zero_inflation: Formulas = None

    kind = "n_mixture"
    processes = {
        "abundance": ABUNDANCE,
        "dispersion": Process("season", "log", DISPERSION, prior=DISPERSION_PRIOR),
        "zero_inflation": Process("season", "logit", "The log-odds that a site is unsuitable, and so empty."),
        "detection": INDIVIDUAL,
    }
    quantities = QUANTITIES

    def __post_init__(self) -> None:
        self.choice("mixture", *MIXTURES)
        self.only_with("dispersion", "mixture", "negative_binomial")
        self.only_with("zero_inflation", "mixture", "zero_inflated")
        super().__post_init__()

    @property
    def response(self) -> Response:
        return COUNTS

    def components(self, survey: Survey) -> list[Component]:
        *state, p = self.one_species(
            survey, "abundance", *self.given("dispersion", "zero_inflation"), "detection"
        )
        return [Component(survey.species, Abundance(self.mixture), state, BinomialCounts(), [p])]

    def notices(self, bound: BoundModel, working: np.ndarray) -> list[str]:
        """Under a Poisson, check() finds noisy detection. A negative binomial fits it well, with too many animals."""
        notices = super().notices(bound, working) + _only_the_product(bound, working)
        if self.mixture == "negative_binomial" and _inflation_by_noise(bound, working) > _MOST_INFLATION:
            each = ":".join(["site", *["season"] * bool(bound.survey.seasons), "visit"])
            notices.append(
                "These counts cannot tell many animals seldom seen from fewer whose detection varies between visits. "
                "If it varies more than the detection formula says, abundance is too high, and no check shows it. "
                f"Add (1|{each}) to that formula for intervals that allow for this."
            )
        return notices


def _only_the_product(bound: BoundModel, working: np.ndarray) -> list[str]:
    """Where repeat visits hardly agree, the draws lie along a ridge that only the prior ends."""
    (component,), draws = bound.components, working[:: -(-len(working) // 200)]
    abundance, detection = (
        bound.eta(each[0], draws)[:, bound.used(each[0])].mean(axis=1)
        for each in (component.state_predictors, component.observation_predictors)
    )
    if abundance.std() < _RIDGE_SD or np.corrcoef(abundance, detection)[0, 1] > _RIDGE_CORRELATION:
        return []
    return [
        "These records tell little but the product of abundance and detection, so abundance rests on its prior, and "
        "may be far higher. Report slopes and ratios alone, or give what you know of detection in priors=."
    ]


def _inflation_by_noise(bound: BoundModel, working: np.ndarray) -> float:
    """Roughly the share of the estimated abundance that unmodelled noise in detection would account for.

    Noise adds N (N - 1) var(p) to a count's variance, which the model reads as a lower p.
    """
    (component,) = bound.components
    (detection,) = component.observation_predictors
    used = bound.used(detection)
    if bound.designs[detection.key].has_intercept_for_each(
        np.flatnonzero(used), bound.frame(detection)[used]
    ):
        return 0.0
    n, draws = component.state.states, working[:: -(-len(working) // 50)]
    moments = [
        bound.likelihood.expected(part, draws, np.hstack([n, n * (n - 1)])).mean(axis=0)
        for (part,) in bound.likelihood.blocks
    ]
    by_unit = np.concatenate(moments, axis=2).transpose(2, 1, 0).reshape(-1, 2)
    animals, pairs = by_unit[bound.unit_of_visit[used]].sum(axis=0)
    missed = 1 - bound.survey.y[used].sum() / animals
    return float(pairs / animals * (missed * _NOISE) ** 2)

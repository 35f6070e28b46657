"""The two models whose state is a number of individuals."""

from dataclasses import dataclass

from occzoo.likelihood.observations.individuals import AnyIndividual, BinomialCounts
from occzoo.likelihood.states.abundance import MIXTURES, Abundance
from occzoo.predictors.priors import Prior
from occzoo.survey import Survey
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

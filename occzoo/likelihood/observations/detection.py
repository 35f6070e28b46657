"""Detection of species one by one: independently, or shifted by which others are present."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from scipy.special import expit, gammaln, log_expit

from occzoo.likelihood.elementary import IMPOSSIBLE
from occzoo.likelihood.observations.choices import Choice, choice_steps, with_effort
from occzoo.likelihood.processes import ObservationProcess, ObservationSteps, Visits
from occzoo.likelihood.program import Scratch
from occzoo.likelihood.subsets import all_states


class SpeciesRecords(ObservationProcess):
    """A visit records a subset of the species present. The first predictors are the species' own."""

    @abstractmethod
    def predictors_of(self, species: int) -> list[int]:
        """The predictors that bear on whether this species is recorded."""

    @abstractmethod
    def detection(self, eta: np.ndarray, states: np.ndarray, species: int) -> np.ndarray:
        """P(a full visit records the species) in each of the states, from those predictors alone."""

    @abstractmethod
    def observed_states(self, eta: np.ndarray, state: np.ndarray) -> np.ndarray:
        """The probability of each record, by mask, on a full visit to a site in one state."""


def unseen_unless_present(visits: Visits, states: np.ndarray) -> np.ndarray:
    """A table that rules out the states that lack a species which was recorded."""
    seen = np.array([visits.by_unit(column) > 0 for column in visits.y.T], dtype=float)
    return np.where((states == 0) @ seen > 0, IMPOSSIBLE, 0.0)


def log_orders(visits: Visits) -> np.ndarray:
    """Species by unit: the log binomial coefficients of totals out of several trials."""
    orders = gammaln(visits.trials + 1) - gammaln(visits.y + 1) - gammaln(visits.trials - visits.y + 1)
    return np.array([visits.by_unit(column) for column in orders.T])


class Detection(SpeciesRecords):
    """Each species has a logit, plus one predictor for each (species, other) in `directions`."""

    def __init__(self, n_species: int = 1, directions: Sequence[tuple[int, int]] = ()) -> None:
        self.n_species, self.directions = n_species, tuple(directions)

    def _shifts(self, species: int) -> tuple[list[int], list[int]]:
        """The species that shift this one's logit, and their predictors."""
        own = [at for at, (affected, _) in enumerate(self.directions) if affected == species]
        return [self.directions[at][1] for at in own], [self.n_species + at for at in own]

    def steps(self, visits: Visits, states: np.ndarray, table: Scratch) -> ObservationSteps:
        choices = []
        for species in range(self.n_species):
            others, predictors = self._shifts(species)
            holding = np.flatnonzero(states[:, species] == 1)
            company = states[holding][:, others] @ (1 << np.arange(len(others)))
            for code, present in enumerate(all_states(len(others))):
                active = [species, *np.array(predictors, dtype=int)[present == 1]]
                choices.append(Choice(active, holding[company == code].tolist(), species))
        y, trials = visits.y, np.where(np.isnan(visits.y), np.nan, visits.trials)
        fixed = unseen_unless_present(visits, states) + (states >= 0) @ log_orders(visits)
        return choice_steps(choices, y, trials, visits.share, fixed, visits, table)

    def _logits(self, eta: np.ndarray, present: np.ndarray) -> np.ndarray:
        """Every species' logit. `present` has species first, and broadcasts against `eta`."""
        logits = eta[: self.n_species].copy()
        for at, (affected, other) in enumerate(self.directions):
            logits[affected] += present[other] * eta[self.n_species + at]
        return logits

    def simulate(
        self, eta: np.ndarray, z: np.ndarray, visits: Visits, rng: np.random.Generator
    ) -> np.ndarray:
        p = expit(with_effort(self._logits(eta, z.T).T, visits.share))
        return rng.binomial(visits.trials.astype(int), p * z)

    def predictors_of(self, species: int) -> list[int]:
        return [species, *self._shifts(species)[1]]

    def detection(self, eta: np.ndarray, states: np.ndarray, species: int) -> np.ndarray:
        others, _ = self._shifts(species)
        return expit(eta[0] + np.tensordot(states[:, others].astype(float), eta[1:], axes=1))

    def observed_states(self, eta: np.ndarray, state: np.ndarray) -> np.ndarray:
        logits = self._logits(eta, state)
        logits[state == 0] = IMPOSSIBLE
        records = all_states(self.n_species).astype(float)
        return np.exp(
            np.tensordot(records, log_expit(logits), axes=1)
            + np.tensordot(1 - records, log_expit(-logits), axes=1)
        )

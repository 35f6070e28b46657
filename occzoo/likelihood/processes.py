"""What a state process and an observation process each provide, and the table between them.

A *unit* is whatever has a state of its own: a site, or a site in one of its *slots* (seasons or
sub-units). Units run slot by slot, the site changing fastest. The observation process fills a table,
state by unit, with log P(records | state). The state process sums over states, and leaves
P(state | records) in the table, which is also the gradient that the observation process needs.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from occzoo.likelihood.program import Program, Scratch, Step


@dataclass(frozen=True)
class Visits:
    """The visits to some units, by the species that one observation process covers."""

    y: np.ndarray  # visit by species, NaN where unrecorded
    unit: np.ndarray
    n_units: int
    design_row: np.ndarray  # equal for visits to one unit that differ in nothing but y and trials
    share: np.ndarray  # visit by species: the share of a full occasion's effort
    trials: np.ndarray  # visit by species
    limit: np.ndarray  # visit by species: the survey length

    def take(self, rows: np.ndarray, unit: np.ndarray, n_units: int) -> "Visits":
        """Some of the visits, with their units numbered anew."""
        taken = (values[rows] for values in (self.design_row, self.share, self.trials, self.limit))
        return Visits(self.y[rows], unit, n_units, *taken)

    @cached_property
    def _collapsed(self) -> tuple[np.ndarray, np.ndarray]:
        _, first, inverse = np.unique(self.design_row, return_index=True, return_inverse=True)
        return first, inverse

    @property
    def distinct(self) -> np.ndarray:
        """One visit for each design row."""
        return self._collapsed[0]

    def by_row(self, values: np.ndarray) -> np.ndarray:
        """Sum a value over the visits of each design row. NaN counts as zero."""
        return np.bincount(self._collapsed[1], np.nan_to_num(values), len(self.distinct)).astype(float)

    def by_unit(self, values: np.ndarray) -> np.ndarray:
        """Sum a value over the visits to each unit. NaN counts as zero."""
        return np.bincount(self.unit, np.nan_to_num(values), self.n_units).astype(float)


@dataclass(frozen=True)
class ObservationSteps:
    rows: np.ndarray  # the visit whose covariates each column of eta takes
    eta: Scratch
    d_eta: Scratch
    forward: Step
    backward: Step


class ObservationProcess(ABC):
    """What a visit records, given the state."""

    couples_species = False  # whether a species' predictors matter on visits that did not record it

    @abstractmethod
    def steps(self, visits: Visits, states: np.ndarray, table: Scratch) -> ObservationSteps:
        """The kernels that fill the table, and that carry its weights back to the predictors."""

    @abstractmethod
    def simulate(
        self, eta: np.ndarray, z: np.ndarray, visits: Visits, rng: np.random.Generator
    ) -> np.ndarray:
        """Records, visit by species, from predictor-by-visit `eta` and visit-by-species states `z`."""


class StateProcess(ABC):
    """What is at a site."""

    states: np.ndarray  # a row for each row of the table: every species' value in that state
    unbounded = False  # the states are counts, and the table holds only the first of them

    @abstractmethod
    def step(self, eta: Scratch, d_eta: Scratch, table: Scratch, log_likelihood: Scratch) -> Step:
        """The kernel that sums over states. It writes `log_likelihood`, slot by site, and returns its sum."""

    @abstractmethod
    def simulate(self, eta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """States, slot by site by species, from `eta`, predictor by slot by site."""

    sites_a_block = 0  # where the kernel wants more than would fit the processor's cache

    def up_to(self, largest: int) -> "StateProcess":
        """The process with an unbounded state's table cut at another count."""
        return self

    def slots_read(self, predictor: int, n_slots: int) -> int:
        """How many of the first slots the kernel reads of a predictor, and writes its gradient for."""
        return n_slots

    def draw_given(self, eta: np.ndarray, evidence: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """As `simulate`, given the log `evidence`. Each slot is drawn by itself."""
        with np.errstate(divide="ignore"):
            return self.states[draw_categories(np.log(self.condition(eta, evidence)[1]), rng)]

    def condition(self, eta: np.ndarray, evidence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """log P(evidence) and P(state | evidence), for `eta` and log `evidence` by slot and site."""
        _, *units = eta.shape
        n_units = int(np.prod(units))
        flat, table = Scratch(len(eta), n_units), Scratch(len(self.states), n_units)
        log_likelihood = Scratch(*units)
        program = Program([[self.step(flat, Scratch(*flat.shape), table, log_likelihood)]])
        program[flat][:] = eta.reshape(flat.shape)
        weights = program[table].reshape(-1, *units)
        weights[:] = evidence
        program()
        return program[log_likelihood], weights


def draw_categories(log_weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw a position along the first axis, with probability proportional to exp(log_weights)."""
    return np.argmax(log_weights + rng.gumbel(size=log_weights.shape), axis=0)

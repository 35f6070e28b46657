"""What every state provides, and the table by which it meets the observations.

A *unit* is whatever has a state of its own: a site, or a site in one of its *slots* (seasons or sub-units).
Each observation adds log P(its records | state) to a table of states by units: the *evidence*. The state sums over
its values, and leaves P(state | records) in the table, which is also the gradient that the observations need.
In the table, units run slot by slot with the site changing fastest, so that kernels vectorise over sites.
"""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from occzoo import tensors as pt
from occzoo.errors import InputError
from occzoo.runtime.definitions import gradients
from occzoo.runtime.program import Callback, Program, Scratch, Step
from occzoo.tensors import Tensor, compiled, identity_of, on_arrays

type Eta = Sequence[Tensor] | np.ndarray  # a predictor for each process, on the link scale


class State:
    """What is at a site. A subclass lists its `values`, of which 0 is absence, and defines `log_probabilities`.

    A `Model` of your own names the processes in `eta`, and returns the state from its method `state(survey)`.

    Example:
        >>> class Held(oz.State):
        ...     values = (0, 1)
        ...
        ...     def log_probabilities(self, eta):
        ...         held = pm.math.sigmoid(eta[0])
        ...         return pm.math.log(pm.math.stack([1 - held, held]))
        >>> class Territories(oz.Occupancy):
        ...     def state(self, survey):
        ...         return Held()
        >>> Territories().simulate(oz.design(20, visits=3), seed=1)
    """

    values: Any  # or, for several species, a row of theirs for each state
    unbounded: ClassVar[bool] = False  # the values are counts, and the table holds only the first of them
    sites_a_block: ClassVar[int] = 0  # where the kernel wants more than would fit the processor's cache

    def log_probabilities(self, eta: Eta) -> Tensor:
        """log P(state), with the states along a new first axis. Each predictor has one shape, of two axes."""
        raise NotImplementedError(f"{type(self).__name__} must define log_probabilities.")

    def log_likelihood(self, eta: Eta, evidence: Tensor) -> Tensor:
        """By site, from slot-by-site predictors and state-by-slot-by-site evidence. Here, slots are independent."""
        return pt.logsumexp(self.log_probabilities(eta) + evidence, axis=0).sum(axis=0)

    def draw(self, eta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """States, slot by site by species."""
        return self.states[draw_categories(self._log_table(eta), rng)]

    def kernel(self, eta: Scratch, d_eta: Scratch, table: Scratch, log_likelihood: Scratch) -> Step | None:
        """A faster `log_likelihood`. It writes its shares, slot by site, and returns their sum."""
        return None

    @property
    def states(self) -> np.ndarray:
        """A row for each row of the table: every species' value in that state."""
        return np.reshape(self.values, (len(self.values), -1))

    def visible(self, states: np.ndarray, kinds: Sequence[str]) -> np.ndarray:
        """What an observation sees of these states, if it can see these kinds."""
        return states

    def opening(self) -> tuple["State", int | None]:
        """The state that says who is present at the start, and how many of the first predictors it takes."""
        return self, None

    def _log_table(self, eta: np.ndarray) -> np.ndarray:
        return on_arrays(self.log_probabilities, eta, lambda: identity_of(self))

    def probabilities(self, eta: np.ndarray) -> np.ndarray:
        return np.exp(self._log_table(eta))

    def occupancy(self, eta: np.ndarray) -> np.ndarray:
        return np.asarray(self.probabilities(eta)[self.states[:, 0] > 0].sum(axis=0))

    def mean(self, eta: np.ndarray) -> np.ndarray:
        return np.tensordot(self.states[:, 0].astype(float), self.probabilities(eta), 1)

    def marginals(self, eta: np.ndarray, known: dict[int, bool]) -> tuple[np.ndarray, np.ndarray]:
        """log P(known), and each species' probability of presence given it. `known` maps species to presence."""
        chance = self.occupancy(eta)
        if not known:
            return np.zeros(chance.shape), chance[None]
        with np.errstate(divide="ignore"):
            return np.log(chance if known[0] else 1 - chance), np.full((1, *chance.shape), float(known[0]))

    def assuming(self, fixed_by_site: Sequence[bool], fixed_everywhere: Sequence[bool]) -> Self:
        """The state with the savings that its kernel can make where these predictors do not change."""
        return self

    def up_to(self, largest: int) -> Self:
        """An unbounded state, with its table cut at another count."""
        return self

    def slots_read(self, predictor: int, n_slots: int) -> int:
        """How many of the first slots the kernel reads of a predictor, and writes its gradient for."""
        return n_slots

    def step(self, eta: Scratch, d_eta: Scratch, table: Scratch, log_likelihood: Scratch) -> Step:
        """The kernel, or else the compiled definition. A subclass inherits no kernel, as it may define more."""
        arrays = eta, d_eta, table, log_likelihood
        return ("kernel" in vars(type(self)) and self.kernel(*arrays)) or (
            self._definition(eta.shape[0]),
            arrays,
        )

    def _require_probabilities(self, n_predictors: int) -> None:
        chances = self.probabilities(np.random.default_rng(0).normal(size=(n_predictors, 2, 3)))
        if len(chances) != len(self.states) or not np.allclose(chances.sum(axis=0), 1):
            raise InputError(
                f"{type(self).__name__}.log_probabilities must give the logs of {len(self.states)} probabilities, one "
                f"for each of its values, that sum to 1. It gave {len(chances)}, "
                f"which sum to {chances[:, 0, 0].sum():.3g}."
            )

    def _definition(self, n_predictors: int) -> Callback:
        if type(self).log_likelihood is State.log_likelihood and not self.unbounded:
            self._require_probabilities(n_predictors)

        def with_gradients(eta: Tensor, evidence: Tensor) -> list[Tensor]:
            by_site = self.log_likelihood(pt.rows(eta, n_predictors), evidence)
            return [by_site, *gradients(by_site.sum(), eta, evidence)]

        function = compiled((identity_of(self), n_predictors, "sum"), with_gradients, 3, 3)

        def run(eta: np.ndarray, d_eta: np.ndarray, table: np.ndarray, shares: np.ndarray) -> float:
            eta, d_eta, table = (each.reshape(-1, *shares.shape) for each in (eta, d_eta, table))
            shares[1:] = 0.0
            shares[0], d_eta[:], table[:] = function(eta, table)
            return float(shares[0].sum())

        return Callback(run)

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

    def draw_given(self, eta: np.ndarray, evidence: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """As `draw`, given the `evidence`. Each slot is drawn by itself."""
        with np.errstate(divide="ignore"):
            return self.states[draw_categories(np.log(self.condition(eta, evidence)[1]), rng)]


def draw_categories(log_weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw a position along the first axis, with probability proportional to exp(log_weights)."""
    return np.argmax(log_weights + rng.gumbel(size=log_weights.shape), axis=0)


def normalised(log_weights: Tensor) -> Tensor:
    return log_weights - pt.logsumexp(log_weights, axis=0, keepdims=True)

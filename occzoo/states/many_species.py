"""Up to 16 interacting species that are detected independently, without a table of states by sites.

The table has two rows a species: the log evidence if it is absent, and if it is present.
"""

from collections.abc import Sequence
from copy import copy
from typing import Self

import numpy as np
from scipy.special import log_expit

from occzoo import tensors as pt
from occzoo.runtime.elementary import IMPOSSIBLE
from occzoo.runtime.program import Program, Scratch, Step
from occzoo.runtime.subsets import all_states
from occzoo.states.base import Eta, draw_categories
from occzoo.states.lattice import SMALLEST_SUM, lattice_step
from occzoo.states.presence import Presence, log_weights
from occzoo.tensors import Tensor

_CERTAIN = 700.0  # a logit that fixes a species
_CELLS_AT_ONCE = 2**22


class ManySpecies(Presence):
    """The first predictors are the species' own. The model is that of `Presence`."""

    sites_a_block = 512  # W is worked out once a block

    def __init__(self, n_species: int, masks: Sequence[int]) -> None:
        self.n_species, self.masks = n_species, tuple(masks)
        self.steady = False  # whether the interactions are the same at every site
        # A row says nothing, -1, of the other species.
        self.values = np.kron(np.eye(n_species, dtype=int), [[1], [2]]) - 1

    def log_likelihood(self, eta: Eta, evidence: Tensor) -> Tensor:
        present = all_states(self.n_species)
        rows = np.stack([1.0 - present, present], axis=-1).reshape(len(present), -1)
        return super().log_likelihood(eta, pt.tensordot(rows, evidence, 1))

    def assuming(self, fixed_by_site: Sequence[bool], fixed_everywhere: Sequence[bool]) -> Self:
        other = copy(self)
        other.steady = all(fixed_everywhere[self.n_species :])
        return other

    def kernel(self, eta: Scratch, d_eta: Scratch, table: Scratch, log_likelihood: Scratch) -> Step:
        return lattice_step([eta, d_eta, table, log_likelihood], self.masks, self.steady)

    def given(self, eta: np.ndarray, known: dict[int, bool]) -> tuple[np.ndarray, np.ndarray]:
        return Presence(self.n_species, self.masks).given(eta, known)

    def marginals(self, eta: np.ndarray, known: dict[int, bool]) -> tuple[np.ndarray, np.ndarray]:
        fixed = eta.copy()
        for species, present in known.items():
            fixed[species] = _CERTAIN if present else -_CERTAIN
        log_sum, marginals = self._sums(fixed)
        if not known:
            return 0 * log_sum, marginals
        own = sum((eta[species] - _CERTAIN for species, present in known.items() if present), 0 * log_sum)
        return log_sum + own - self._sums(eta)[0], marginals

    def _sums(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """log Z and each species' occupancy, for predictor-by-draw-by-row `eta`.

        For a site known to be empty, the log-likelihood is -log Z and its gradient is minus the occupancy.
        """
        n_predictors, n_draws, n = eta.shape
        arrays = (
            Scratch(n_predictors, n),
            Scratch(n_predictors, n),
            Scratch(2 * self.n_species, n),
            Scratch(1, n),
        )
        program = Program([[self.step(*arrays)]])
        own, gradient, table, log_likelihood = (program[each] for each in arrays)
        log_sum, marginals = np.empty((n_draws, n)), np.empty((self.n_species, n_draws, n))
        for draw in range(n_draws):
            own[:], table[0::2], table[1::2] = eta[:, draw], 0.0, IMPOSSIBLE
            program()
            log_sum[draw], marginals[:, draw] = -log_likelihood[0], -gradient[: self.n_species]
        return log_sum, marginals

    def draw_given(self, eta: np.ndarray, evidence: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        shifted = eta.copy()
        shifted[: self.n_species] += np.clip(evidence[1::2] - evidence[0::2], -_CERTAIN, _CERTAIN)
        return self.draw(shifted, rng)

    def draw(self, eta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        flat, s = eta.reshape(len(eta), -1), self.n_species
        drawn = self._draw_by_halves(flat, rng) if self.steady else None
        if drawn is None:
            chunks = np.array_split(flat, 1 + (flat.shape[1] << s) // _CELLS_AT_ONCE, axis=1)
            drawn = np.concatenate(
                [draw_categories(log_weights(each, self.masks, s), rng) for each in chunks]
            )
        return ((drawn[:, None] >> np.arange(s)) & 1).reshape(*eta.shape[1:], s)

    def _draw_by_halves(self, eta: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
        s, n_low = self.n_species, (self.n_species + 1) // 2
        weights = log_weights(eta[s:, 0], self.masks[s:], s).reshape(-1, 2**n_low)
        low, high = (
            all_states(len(f)) @ log_expit(f) + (1 - all_states(len(f))) @ log_expit(-f)
            for f in (eta[:n_low], eta[n_low:s])
        )
        sums = np.exp(weights - weights.max()) @ np.exp(low)
        if not sums.min() > SMALLEST_SUM:
            return None
        upper = draw_categories(high + np.log(sums), rng)
        return np.asarray((upper << n_low) + draw_categories(low + weights[upper].T, rng))

"""A posterior in the coordinates in which NUTS takes it, through the kernels or through the PyMC graph."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from occzoo.inference import modes, nuts
from occzoo.inference.density import log_posterior
from occzoo.inference.peaks import Density, Peak
from occzoo.inference.settings import Settings
from occzoo.inference.whitening import Whitening
from occzoo.model.binding import BoundModel
from occzoo.model.coefficients import Coefficients
from occzoo.model.hierarchy import Centring
from occzoo.runtime.entry import Function

_MOST_GRADIENTS = 1000  # for a whitening


@dataclass(frozen=True)
class Target:
    bound: BoundModel
    seed: int
    centring: Centring | None = None
    starts: np.ndarray | None = None  # positions from which chains set out, in place of scattered ones
    whitening: Whitening | None = None

    @cached_property
    def coefficients(self) -> Coefficients:
        plain = self.bound.likelihood.coefficients
        return plain.centred(*self.centring) if self.centring else plain

    @cached_property
    def _function(self) -> Function:
        return log_posterior(self.bound, self.coefficients)

    @cached_property
    def density(self) -> Density:
        return self._function

    @property
    def roles(self) -> np.ndarray:
        return self.bound.parameters.roles

    @cached_property
    def start(self) -> nuts.Start:
        if (starts := self.starts) is None:
            return nuts.scattered(self.bound, self.coefficients)
        return lambda seed: np.random.default_rng(seed).choice(starts)

    @cached_property
    def peaks(self) -> list[Peak]:
        """No peaks are looked for where there can be only one."""
        if not self.bound.n_scouts:
            return []
        return modes.scout(self.density, self.start, self.seed, self.bound.n_scouts, modes.held(self.roles))

    def whitened_by(self, positions: np.ndarray) -> "Target":
        some = positions[:: -(-len(positions) // _MOST_GRADIENTS)]
        other = replace(self, whitening=Whitening.of(some, self._function.over(some)[1]))
        vars(other).update(_function=self._function, peaks=self.peaks)  # these stay as they are
        return other

    def pilot(self, settings: Settings, whitens: bool) -> np.ndarray:
        """Positions from around each peak that matters, whose curvature is a first whitening."""
        runs = []
        for peak in modes.that_matter(self.peaks):
            own = replace(self, whitening=Whitening(peak.shape.mean, peak.shape.root.T)) if whitens else self
            runs.append(own.chains(modes.near(peak), settings, "Pilot run"))
        positions = [run["position"] for run in runs or [self.chains(self.start, settings, "Pilot run")]]
        return np.concatenate(positions).reshape(-1, len(self.roles))

    def chains(self, start: nuts.Start, settings: Settings, heading: str) -> nuts.Run:
        whitening = self.whitening
        density = log_posterior(
            self.bound, self.coefficients, settings.threads, settings.threads_each, whitening
        )
        if not whitening:
            return nuts.run(nuts.from_kernels(density, start), settings, heading, position="position")
        # Along an axis that is far from normal, the gradients would make the steps too short for its tail.
        settings = replace(settings, adaptation="draw_diag" if whitening.is_bent else "diag")
        compiled = nuts.from_kernels(density, whitening.started(start))
        run = nuts.run(compiled, settings, heading, position="position")
        return run | {"position": whitening.positions(run["position"])}

    def run(self, settings: Settings) -> nuts.Run:
        """With every mode in proportion to its mass."""
        if not self.peaks:
            return self.chains(self.start, settings, "Sampling")
        target, earlier = self, list[np.ndarray]()

        def chains(start: nuts.Start, own: Settings) -> nuts.Run:
            nonlocal target
            if earlier:  # a real run has seen more of the long axes than the pilot
                target = target.whitened_by(np.concatenate(earlier))
            run = target.chains(start, own, "Sampling")
            if self.whitening and self.whitening.is_bent:
                earlier.append(run["position"].reshape(-1, len(self.roles)))
            return run

        return modes.run(chains, self.density, settings, self.peaks, self.roles)

    def values(self, run: nuts.Run) -> np.ndarray:
        """In the user's units."""
        working = self.coefficients.unfold(run["position"].reshape(-1, len(self.roles)), sampled=True)
        return self.bound.parameters.to_user(working).reshape(run["position"].shape)


class GraphTarget(Target):
    @cached_property
    def _compiled(self) -> tuple[Any, np.ndarray]:
        return nuts.from_graph(self.bound, self.coefficients)

    @cached_property
    def density(self) -> Density:
        return nuts.density_of(self._compiled[0])

    @property
    def roles(self) -> np.ndarray:
        return self.bound.parameters.roles[self._compiled[1]]

    @cached_property
    def start(self) -> nuts.Start:
        return self._compiled[0].initial_point_func

    def chains(self, start: nuts.Start, settings: Settings, heading: str) -> nuts.Run:
        compiled = replace(self._compiled[0], initial_point_func=start)
        return nuts.run(compiled, settings, heading, values="coefficients")

    def values(self, run: nuts.Run) -> np.ndarray:
        return run["values"]

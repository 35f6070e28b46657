"""The log posterior, apart from a constant, as a function of the sampler's position."""

import numpy as np

from occzoo.inference.whitening import Whitening
from occzoo.model.binding import BoundModel
from occzoo.model.coefficients import Coefficients
from occzoo.model.likelihood import Part
from occzoo.parallel import in_threads
from occzoo.progress import progress
from occzoo.runtime.entry import Function
from occzoo.runtime.program import Program, Scratch, Step
from occzoo.runtime.teams import Team


def log_posterior(
    bound: BoundModel,
    coefficients: Coefficients,
    threads: int = 1,
    threads_each: int = 1,
    whitening: Whitening | None = None,
) -> Function:
    """With its gradient. `threads` may call it at once, and each call may share its work between `threads_each`."""
    before, after = coefficients.forward(), [*coefficients.prior(), *coefficients.backward()]
    teams, argument, gradient = list[Team](), coefficients.position, coefficients.d_position
    if whitening:
        argument, gradient = (Scratch(*argument.shape, lasting=True) for _ in range(2))
        first, last = whitening.steps(argument, gradient, coefficients.position, coefficients.d_position)
        before, after = [first, *before], [*after, last]

    def sections() -> list[list[Step]]:
        if not bound.likelihood.is_worth_sharing:
            return [before, *bound.likelihood.sections(), after]
        used = [part.used for part in bound.likelihood.parts]
        teams.append(
            Team(
                bound.likelihood.sections(), used, coefficients.working, coefficients.d_working, threads_each
            )
        )
        return [before, [teams[-1].step], after]

    return Function(sections, argument, gradient, threads)


def log_posteriors(
    bound: BoundModel,
    coefficients: Coefficients,
    positions: np.ndarray,
    cores: int | None,
) -> np.ndarray:
    """At many positions. Each block of sites meets them all while it is in the processor's cache."""
    prior = Program([[*coefficients.forward(), *coefficients.prior()]])
    total, working = prior.over(coefficients.position, positions, coefficients.working)

    def share(part: Part) -> np.ndarray:
        return Program([part.forward]).over(coefficients.working, working)[0]

    parts = bound.likelihood.parts
    total = sum(progress(in_threads(share, parts, cores), "Weighing draws", len(parts)), total)
    return np.where(np.isfinite(total), total, -np.inf)

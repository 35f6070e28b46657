"""From a bound model to its draws, with the short runs that prepare the real one."""

from dataclasses import replace
from typing import Any

import numpy as np

from occzoo.inference import modes, nuts
from occzoo.inference.centring import Preparation, prepare
from occzoo.inference.defaults import CAREFUL, MANY, complete
from occzoo.inference.diagnostics import nearly_converged
from occzoo.inference.draws import Draws
from occzoo.inference.settings import Settings
from occzoo.model.binding import BoundModel
from occzoo.model.coefficients import Coefficients
from occzoo.model.estimable import require_possible
from occzoo.model.truncation import FOR_SAMPLING, covering, require_covered
from occzoo.runtime.entry import Function
from occzoo.runtime.program import Step
from occzoo.runtime.teams import Team
from occzoo.seeds import derived_seed


def sample(bound: BoundModel, settings: Settings, progressbar: bool = False) -> Draws:
    """A default run that diverges is run again with shorter steps, and one that nearly converges gets a second."""
    parameters, whole = bound.parameters, complete(settings, bound.parameters)
    whole.check_size(len(parameters))
    require_possible(bound)
    preparation = None
    if bound.largest_state or parameters.is_effect.any():
        bound, positions = _explore(bound, whole)
        preparation = prepare(bound.likelihood.coefficients, positions)

    def run(settings: Settings) -> Draws:
        return aligned(_sample_until_covered(bound, preparation, settings, progressbar))

    def aligned(draws: Draws) -> Draws:
        return replace(draws, values=parameters.align(draws.values))

    draws = run(whole)
    if settings.target_accept or settings.tune:
        return draws
    allowed = 0.001 if len(parameters) > MANY else 0
    if whole.target_accept != CAREFUL and draws.statistics["diverging"].mean() > allowed:
        draws = run(replace(whole, target_accept=CAREFUL))
    if preparation and not bound.n_scouts and nearly_converged(draws, parameters):
        second = run(replace(draws.settings, seed=derived_seed(settings.seed, "second run")))
        return aligned(draws.joined(second))
    return draws


def with_room_for_abundance(bound: BoundModel) -> BoundModel:
    """The bound model with any sum over abundance long enough for a short run, with a margin."""
    return _explore(bound, Settings(seed=0))[0] if bound.largest_state else bound


def _explore(bound: BoundModel, settings: Settings) -> tuple[BoundModel, np.ndarray]:
    """A short run's positions. A sum that is cut too short holds them back from the cut, so it is then run again."""
    while True:
        coefficients = bound.likelihood.coefficients
        positions = _positions(bound, coefficients, _pilot(settings), every_peak=False)[0]
        positions = positions.reshape(-1, len(bound.parameters))
        working = coefficients.unfold(positions, sampled=True)
        if (larger := covering(bound, working, FOR_SAMPLING / 30, quietly=True)) is bound:
            return bound, positions
        bound = larger


def _sample_until_covered(
    bound: BoundModel, preparation: Preparation | None, settings: Settings, progressbar: bool
) -> Draws:
    while True:
        draws = _sample(bound, preparation, settings, progressbar)
        if not bound.largest_state:
            return draws
        working = bound.parameters.to_working(draws.values.reshape(-1, len(bound.parameters)))
        if (larger := covering(bound, working, FOR_SAMPLING, quietly=True)) is bound:
            require_covered(bound, working)
            return draws
        bound = larger


def _sample(
    bound: BoundModel, preparation: Preparation | None, settings: Settings, progressbar: bool
) -> Draws:
    parameters, coefficients = bound.parameters, bound.likelihood.coefficients
    if preparation:
        coefficients = coefficients.centred(*preparation.centring)
    if settings.engine == "pymc":
        compiled, order = nuts.from_graph(bound, coefficients)
        return Draws(
            *_run(bound, compiled, "coefficients", parameters.roles[order], settings, progressbar), settings
        )
    starts = preparation.starts if preparation and not bound.n_scouts else None
    positions, statistics = _positions(bound, coefficients, settings, progressbar, starts=starts)
    working = coefficients.unfold(positions.reshape(-1, len(parameters)), sampled=True)
    return Draws(parameters.to_user(working).reshape(positions.shape), statistics, settings)


def _positions(
    bound: BoundModel,
    coefficients: Coefficients,
    settings: Settings,
    progressbar: bool = False,
    every_peak: bool = True,
    starts: np.ndarray | None = None,
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    density = log_posterior(bound, coefficients, settings.threads, settings.threads_each)
    compiled = nuts.from_kernels(density, bound, coefficients)
    if starts is not None:
        compiled = replace(
            compiled, initial_point_func=lambda seed: np.random.default_rng(seed).choice(starts)
        )
    return _run(bound, compiled, "position", bound.parameters.roles, settings, progressbar, every_peak)


def _run(
    bound: BoundModel,
    compiled: Any,
    variable: str,
    roles: np.ndarray,
    settings: Settings,
    progressbar: bool,
    every_peak: bool = True,
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    if not bound.n_scouts:
        return nuts.run(compiled, variable, settings, progressbar)
    held = np.isin(roles, ("scale", "local", "range", "correlation"))
    peaks = modes.scout(compiled, settings.seed, bound.n_scouts, held)
    if not every_peak:
        return nuts.run(modes.started_at(peaks[0], compiled), variable, settings, progressbar)
    return modes.run(compiled, variable, settings, progressbar, peaks, ~held & (roles != "effect"))


def _pilot(settings: Settings) -> Settings:
    short: dict[str, Any] = {"chains": 2, "tune": 150, "draws": 100, "min_treedepth": 0}
    short["max_treedepth"] = min(settings.max_treedepth, 7)
    return replace(settings, target_accept=0.8, adaptation="diag", engine="auto", **short)


def log_posterior(
    bound: BoundModel, coefficients: Coefficients, threads: int = 1, threads_each: int = 1
) -> Function:
    """The log posterior, apart from a constant, as a function of the sampler's position.

    `threads` may call it at once, and each call may share its work between `threads_each`.
    """
    before, after = coefficients.forward(), [*coefficients.prior(), *coefficients.backward()]
    teams: list[Team] = []

    def sections() -> list[list[Step]]:
        if not bound.likelihood.is_worth_sharing:
            return [before, *bound.likelihood.sections(), after]
        teams.append(
            Team(bound.likelihood.sections(), coefficients.working, coefficients.d_working, threads_each)
        )
        return [before, [teams[-1].step], after]

    return Function(sections, coefficients.position, coefficients.d_position, threads)

"""From a bound model to its draws: a pilot run that learns the posterior's shape, and as many real ones as it takes."""

from dataclasses import replace
from typing import Any

import numpy as np

from occzoo.inference import laplace
from occzoo.inference.centring import prepare
from occzoo.inference.defaults import SHORTER_STEPS, adaptation_for, complete
from occzoo.inference.diagnostics import diverged, shortfall
from occzoo.inference.draws import Draws
from occzoo.inference.settings import Settings
from occzoo.inference.targets import GraphTarget, Target
from occzoo.model.binding import BoundModel
from occzoo.model.estimable import require_possible
from occzoo.model.truncation import FOR_SAMPLING, covering, require_covered
from occzoo.parallel import one_blas_thread
from occzoo.seeds import derived_seed

MOST_RUNS = 4


@one_blas_thread()
def sample(bound: BoundModel, settings: Settings) -> Draws:
    complete(settings, bound.parameters).check_size(len(bound.parameters))
    require_possible(bound)
    if settings.method == "nuts":
        return _by_nuts(bound, settings)
    while isinstance(found := laplace.approximate(bound, settings), Draws):
        if (larger := _covering(bound, found.values)) is bound:
            return replace(found, values=bound.parameters.align(found.values))
        bound = larger
    draws = _by_nuts(bound, replace(settings, method="nuts"))
    failure = np.full(draws.values.shape[:2], found.pareto_k)
    return replace(draws, statistics=draws.statistics | {"laplace_k": failure})


def _by_nuts(bound: BoundModel, asked: Settings) -> Draws:
    """A default run that diverges is made again with shorter steps, and one that falls short gets more runs."""
    parameters, target = bound.parameters, _prepared(bound, asked)
    settings = complete(asked, parameters, target.whitening)
    target, draws, positions = _covered_run(target, settings)
    if asked.target_accept or asked.tune:
        return draws
    runs = [draws]
    for number in range(1, MOST_RUNS + len(SHORTER_STEPS)):
        shorter = [each for each in SHORTER_STEPS if each > (settings.target_accept or 0)]
        if shorter and diverged(draws):
            settings, runs = replace(settings, target_accept=shorter[0]), []
        elif (
            "mode" in draws.statistics
            or len(runs) == MOST_RUNS
            or not 1 < shortfall(draws, parameters) < MOST_RUNS
        ):
            break
        elif target.whitening:
            target = target.whitened_by(positions)
        again = replace(settings, seed=derived_seed(settings.seed, "run", number))
        target, latest, positions = _covered_run(target, again)
        runs = [*(runs if "mode" not in latest.statistics else []), replace(latest, settings=settings)]
        draws = Draws.pooled(runs)
        draws = replace(draws, values=parameters.align(draws.values))
    return draws


def _covered_run(target: Target, settings: Settings) -> tuple[Target, Draws, np.ndarray]:
    """A run whose sum over abundance was long enough: with its target, and the positions that could whiten it."""
    while True:
        run = target.run(settings)
        values = target.bound.parameters.align(target.values(run))
        if (larger := _covering(target.bound, values)) is target.bound:
            statistics = {name: each for name, each in run.items() if each.ndim == 2}
            positions = run["position"].reshape(-1, values.shape[2]) if target.whitening else np.empty(0)
            return target, Draws(values, statistics, settings), positions
        target = replace(target, bound=larger)


def _covering(bound: BoundModel, values: np.ndarray) -> BoundModel:
    if not bound.largest_state:
        return bound
    working = bound.parameters.to_working(values.reshape(-1, len(bound.parameters)))
    if (larger := covering(bound, working, FOR_SAMPLING, quietly=True)) is bound:
        require_covered(bound, working)
    return larger


def _prepared(bound: BoundModel, settings: Settings) -> Target:
    kind, whitens = (
        GraphTarget if settings.engine == "pymc" else Target,
        adaptation_for(settings, bound.parameters) == "pilot",
    )
    if not (whitens or bound.largest_state or bound.parameters.is_effect.any()):
        return kind(bound, settings.seed)
    target, positions = _explore(bound, settings)
    if preparation := prepare(target.coefficients, positions):
        positions = preparation.starts
        target = Target(
            target.bound, settings.seed, preparation.centring, None if bound.n_scouts else positions
        )
    if kind is GraphTarget:
        return GraphTarget(target.bound, settings.seed, target.centring)
    return target.whitened_by(positions) if whitens else target


def with_room_for_abundance(bound: BoundModel) -> BoundModel:
    """The bound model with any sum over abundance long enough for a short run, with a margin."""
    return _explore(bound, Settings(seed=0))[0].bound if bound.largest_state else bound


def _explore(bound: BoundModel, settings: Settings) -> tuple[Target, np.ndarray]:
    """A short run's positions. A sum that is cut too short holds them back from the cut, so it is then run again."""
    size, whitens = len(bound.parameters), adaptation_for(settings, bound.parameters) == "pilot"
    short: dict[str, Any] = {
        "chains": 2,
        "tune": 150,
        "draws": max(100, whitens * min(2 * size, settings.draws)),
    }
    short |= {"min_treedepth": 0, "max_treedepth": min(settings.max_treedepth, 7)}
    pilot = replace(settings, target_accept=0.8, adaptation="diag", engine="auto", **short)
    while True:
        target = Target(bound, settings.seed)
        positions = target.pilot(pilot, whitens)
        if bound.largest_state:
            bound = covering(
                bound, target.coefficients.unfold(positions, sampled=True), FOR_SAMPLING / 30, quietly=True
            )
        if bound is target.bound:
            return target, positions

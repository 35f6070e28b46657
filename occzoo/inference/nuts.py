"""Hand a log posterior to nutpie's NUTS, and collect its draws."""

from dataclasses import replace
from typing import Any

import numpy as np

from occzoo.inference.settings import Settings
from occzoo.likelihood.entry import Function, evaluate, store_draw
from occzoo.predictors.parameters import Parameters
from occzoo.predictors.priors import Family
from occzoo.zoo.binding import BoundModel

_SCOUTS: dict[str, Any] = {"chains": 12, "tune": 80, "draws": 20, "min_treedepth": 0, "max_treedepth": 6}
_NEGLIGIBLE = 15  # in log density, below the best scout
_STATISTICS = (
    "diverging",
    "depth",
    "maxdepth_reached",
    "n_steps",
    "step_size",
    "mean_tree_accept",
    "energy",
    "logp",
)


def from_kernels(density: Function, parameters: Parameters) -> Any:
    """What `nutpie.compile_pymc_model` returns, made from cached kernels in place of a graph."""
    from nutpie.compile_pymc import CompiledPyMCModel

    return CompiledPyMCModel(
        compiled_logp_func=evaluate.compiled,
        compiled_expand_func=store_draw.compiled,
        user_data=density.user_data,
        initial_point_func=lambda seed: _start(parameters, seed),
        logp_func=density,  # keeps its memory alive for as long as nutpie holds the model
        expand_func=None,
        shared_data={},
        shared_var_keys={},
        n_expanded=density.size,
        shape_info=(["position"], [slice(0, density.size)], [(density.size,)]),
        dims={},
        reparameterized_names=[],
        _n_dim=density.size,
        _shapes={"position": (density.size,)},
        _coords={},
    )


def from_graph(bound: BoundModel) -> Any:
    """For priors that only PyMC knows."""
    import nutpie

    from occzoo.inference.graph import build_graph

    return nutpie.compile_pymc_model(build_graph(bound), var_names=["coefficients"])


def _start(parameters: Parameters, seed: int) -> np.ndarray:
    """A scattered start, drawn in towards any prior that it would otherwise lie far outside."""
    matrix, shift = parameters.prior_map
    subjects = matrix @ np.random.default_rng(seed).uniform(-1, 1, len(parameters)) + shift
    for assigned in parameters.priors:
        if assigned.by_user and (form := assigned.standard) and form.family != Family.LOG_GAMMA:
            reach = 2 * form.scale
            subjects[assigned.at] = np.clip(
                subjects[assigned.at], form.location - reach, form.location + reach
            )
    position = parameters.position_of(subjects[None])[0]
    for low, high in parameters.orders:
        position[low] = np.log(max(position[high] - position[low], 0.5))
    return position


def clear_of_minor_modes(compiled: Any, settings: Settings) -> Any:
    """The model, starting where the better of many short chains ended if others stuck far below them.

    Modes of like height all keep their starts, so that R-hat still shows them.
    """
    scouts = replace(settings, target_accept=0.8, adaptation="diag", **_SCOUTS)
    _, statistics = _trace(compiled, scouts, progress_bar=False, store_unconstrained=True)
    heights, ends = (
        _column(statistics, "logp", scouts),
        _column(statistics, "unconstrained_draw", scouts)[:, -1],
    )
    wander = np.sqrt(2 * ends.shape[1])  # two sds of the log density within one mode
    high = heights.mean(axis=1) > heights.mean(axis=1).max() - _NEGLIGIBLE - wander
    if high.all():
        return compiled
    return replace(compiled, initial_point_func=lambda seed: ends[high][seed % int(high.sum())].copy())


def run(
    compiled: Any, variable: str, settings: Settings, progressbar: bool
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The variable, chain by draw by parameter, and the sampler's statistics."""
    draws, statistics = _trace(compiled, settings, progress_bar=progressbar)
    return _column(draws, variable, settings), {
        name: _column(statistics, name, settings) for name in _STATISTICS
    }


def _trace(compiled: Any, settings: Settings, **options: bool) -> tuple[Any, Any]:
    import nutpie

    sampler = nutpie.sample(
        compiled,
        draws=settings.draws,
        tune=settings.tune,
        chains=settings.chains,
        cores=settings.threads,
        seed=settings.seed,
        target_accept=settings.target_accept,
        maxdepth=settings.max_treedepth,
        mindepth=min(settings.min_treedepth or 0, settings.max_treedepth),
        adaptation=settings.adaptation,
        return_raw_trace=True,
        blocking=False,  # blocking, nutpie answers Ctrl-C with a partial trace as if it were whole
        **options,
    )
    try:
        draws, statistics = sampler.wait().get_arrow_trace()
    except BaseException:
        sampler.cancel()
        raise
    if [chain.num_rows for chain in draws] != [(settings.tune or 0) + settings.draws] * settings.chains:
        raise RuntimeError("Sampling stopped before every chain had finished, so there is no fit.")
    return draws, statistics


def _column(chains: Any, name: str, settings: Settings) -> np.ndarray:
    """Chain by draw, and by parameter for a vector, without the warm-up."""
    import pyarrow

    columns = [pyarrow.array(chain.column(name))[-settings.draws :] for chain in chains]
    if pyarrow.types.is_nested(columns[0].type):
        return np.stack([column.flatten().to_numpy().reshape(settings.draws, -1) for column in columns])
    return np.stack([column.to_numpy(zero_copy_only=False) for column in columns])

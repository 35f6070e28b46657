"""Hand a log posterior to nutpie's NUTS, and collect its draws."""

import ctypes
import sys
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from occzoo.errors import InputError
from occzoo.inference.settings import Settings
from occzoo.model.binding import BoundModel
from occzoo.model.coefficients import Coefficients
from occzoo.model.free_variables import free_variables
from occzoo.model.other_priors import starting_coordinate
from occzoo.predictors.priors import Family
from occzoo.progress import progress_bar
from occzoo.runtime.entry import Function, evaluate, store_draw

type Start = Callable[[int], np.ndarray]  # a position, from a seed
type Run = dict[str, np.ndarray]  # chain by draw: the sampler's statistics, and by parameter, its draws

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


@cache
def _nutpie() -> Any:
    """nutpie imports ArviZ, and so matplotlib and much else, for a conversion that we skip. That waits for its use."""

    def from_arviz(name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(import_module("arviz"), name)

    stand_in = ModuleType("arviz")
    stand_in.__dict__["__getattr__"] = from_arviz
    sys.modules.setdefault("arviz", stand_in)
    try:
        return import_module("nutpie")
    finally:
        if sys.modules["arviz"] is stand_in:
            del sys.modules["arviz"]


def from_kernels(density: Function, start: Start) -> Any:
    """What `nutpie.compile_pymc_model` returns, made from cached kernels in place of a graph."""
    return _nutpie().compile_pymc.CompiledPyMCModel(
        compiled_logp_func=evaluate.compiled,
        compiled_expand_func=store_draw.compiled,
        user_data=density.user_data,
        initial_point_func=start,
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


def from_graph(bound: BoundModel, coefficients: Coefficients) -> tuple[Any, np.ndarray]:
    """The compiled graph, centred as the `coefficients` are, and the parameter that each coordinate stands for."""
    import pymc as pm

    from occzoo.model.graph import build_graph

    scaling = coefficients.hierarchy.scaling
    with pm.Model(model=None) as graph:
        build_graph(bound, centring=(scaling.centring, scaling.anchoring))
    at = {each.name: each.at for each in free_variables(bound.parameters)}
    order = np.concatenate([at[variable.name] for variable in graph.free_RVs])
    return _nutpie().compile_pymc_model(graph, var_names=["coefficients"]), order


def scattered(bound: BoundModel, coefficients: Coefficients) -> Start:
    return partial(_start, coefficients, _reach(bound))


def _reach(bound: BoundModel) -> np.ndarray:
    """How far from 0 each coefficient may start: little, where its column has values far out."""
    reach = np.ones(len(bound.parameters))
    for key, predictor in bound.predictors.items():
        for columns in bound.evaluator.columns(predictor)[0][0]:
            largest = np.abs(columns.values).max(axis=0, initial=0)
            reach[bound.parameters.slices[key].start + columns.at] = 3 / np.maximum(largest, 3)
    return reach


def _start(coefficients: Coefficients, reach: np.ndarray, seed: int) -> np.ndarray:
    """A scattered start about each default intercept's centre, and never far outside a prior of the user's."""
    parameters, scaling = coefficients.parameters, coefficients.hierarchy.scaling
    matrix, shift = parameters.prior_map
    subjects = matrix @ np.random.default_rng(seed).uniform(-reach, reach) + shift
    for assigned in parameters.priors:
        at, form = assigned.at, assigned.standard
        if (
            form
            and form.family != Family.LOG_GAMMA
            and (assigned.by_user or parameters.roles[at] == "intercept")
        ):
            gap = subjects[at] - form.location * assigned.by_user
            subjects[at] = form.location + np.clip(gap, -2 * form.scale, 2 * form.scale)
    position = parameters.position_of(subjects[None])[0]
    for order in parameters.gaps:
        # Species start scattered about their community, and a wide gap keeps them in order too.
        least = 4.0 if "governed" in parameters.roles else 0.5
        position[order.low] = np.log(max(position[order.at[0]] - position[order.low], least))
    for assigned in parameters.without_kernel:
        position[assigned.at] = starting_coordinate(assigned, subjects[assigned.at])
    if scaling.anchoring.any():  # or a species would set out far from its community
        position[scaling.at] += scaling.anchoring * coefficients.anchors(position[None], sampled=True)[0]
    return position


def density_of(compiled: Any) -> Callable[[np.ndarray], tuple[float, np.ndarray]]:
    """The log density and its gradient, called as nutpie calls them."""
    function = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 6)(compiled.compiled_logp_func.address)

    def density(position: np.ndarray) -> tuple[float, np.ndarray]:
        arrays = np.array(position, float), np.zeros(len(position)), np.empty(1), compiled.user_data
        failed = function(len(position), *(array.ctypes.data for array in arrays))
        return -np.inf if failed else float(arrays[2][0]), arrays[1]

    return density


def run(compiled: Any, settings: Settings, heading: str, **variables: str) -> Run:
    """Each of the `variables` under its keyword, and always the `position`. A `heading` is that of a progress bar."""
    draws, statistics = _trace(compiled, settings, heading, store_unconstrained="position" not in variables)
    names = {name: name for name in _STATISTICS} | (
        {} if "position" in variables else {"position": "unconstrained_draw"}
    )
    found = {name: _column(statistics, theirs, settings) for name, theirs in names.items()}
    return found | {name: _column(draws, theirs, settings) for name, theirs in variables.items()}


def _require_start(compiled: Any) -> None:
    """Where nutpie finds no start, it panics."""
    density = density_of(compiled)
    tries = (density(compiled.initial_point_func(seed)) for seed in range(20))
    if not any(np.isfinite([value, *gradient]).all() and gradient.all() for value, gradient in tries):
        raise InputError(
            "The sampler cannot start: the records are all but impossible wherever it looked. Look for a "
            "mistyped value in the covariates or offsets, and for a prior that lies far from the data."
        )


def _trace(compiled: Any, settings: Settings, heading: str, store_unconstrained: bool) -> tuple[Any, Any]:
    _require_start(compiled)
    bar = progress_bar(heading, settings.chains * ((settings.tune or 0) + settings.draws))

    def show(chains: Any) -> None:
        bar.set_postfix(divergences=sum(each.divergences for each in chains), refresh=False)
        bar.update(sum(each.finished_draws for each in chains) - bar.n)

    sampler = _nutpie().sample(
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
        store_unconstrained=store_unconstrained,
        progress_bar=False,
        progress_callback=show if bar else None,
        progress_rate=250,
    )
    try:
        draws, statistics = sampler.wait().get_arrow_trace()
    except BaseException:
        sampler.cancel()
        raise
    finally:
        if bar:
            bar.close()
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

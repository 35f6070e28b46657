"""Checks that a model's parts agree with one another, for those who write their own."""

import tempfile
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from occzoo.errors import OcczooWarning
from occzoo.inference.density import log_posterior
from occzoo.model.base import Model
from occzoo.model.binding import BoundModel
from occzoo.model.free_variables import free_values
from occzoo.model.simulation import redrawn, replicate
from occzoo.model.truncation import EXACT, covering
from occzoo.observations.base import Records
from occzoo.results.fit import posterior_of
from occzoo.results.requests import quantity_names
from occzoo.results.storage import load
from occzoo.runtime.entry import Function
from occzoo.seeds import generator
from occzoo.survey import Survey
from occzoo.tensors import is_symbolic

_STEP, _SURVEYS, _RECORDS = 1e-4, 300, 20_000


def battery(model: Model, design: Survey, seed: int = 0) -> pd.DataFrame:
    """Test a model that has an observation, state or term of your own.

    It cannot tell whether the definition is the model that you meant.

    Args:
        model: The one to test.
        design: The sites and visits to simulate records for, as from `oz.design`.
        seed: A whole number that makes the result repeatable.

    Returns:
        Each check's `error` beside its `limit`. If any is over, it raises an AssertionError instead.

    Example:
        >>> oz.battery(oz.Occupancy(), oz.design(40, visits=3))
    """
    rng, bound = generator(seed, "battery"), BoundModel(model, design.without_records())
    truth = _working(bound, _position(bound, rng))
    bound = covering(BoundModel(model, redrawn(bound, truth, rng).survey), truth, EXACT)
    checks: dict[str, tuple[Callable[[], float], float]] = {
        "the states' probabilities sum to 1": (lambda: state_error(bound, truth), 1e-6),
        "records are drawn with their probabilities": (lambda: record_error(bound, truth, rng), 0.02),
        "the likelihood peaks at the simulator's truth": (lambda: score_error(bound, truth, rng), 5.0),
        "the gradient equals finite differences": (lambda: gradient_error(bound, rng), 1e-5),
        "the PyMC graph equals what fit samples": (lambda: graph_error(bound, rng), 1e-6),
        "a fit gives every result, and loads whole": (
            lambda: _round_trip_error(model, bound.survey, seed),
            1e-9,
        ),
    }
    rows = {}
    for name, (measure, limit) in checks.items():
        rows[name] = (error := measure()), limit
        if not error <= limit:
            raise AssertionError(
                f"It is not so that {name}: the error is {error:.3g}, and the limit is {limit:g}."
            )
    return pd.DataFrame.from_dict(rows, "index", columns=["error", "limit"])


def _position(bound: BoundModel, rng: np.random.Generator) -> np.ndarray:
    """A moderate point for the sampler, at which every order holds."""
    position = rng.normal(0, 0.4, len(bound.parameters))
    while not all(order.holds(_working(bound, position)) for order in bound.parameters.walls):
        position = rng.normal(0, 1, len(position))
    return position


def _working(bound: BoundModel, position: np.ndarray) -> np.ndarray:
    return bound.likelihood.coefficients.unfold(position[None], sampled=True)


def state_error(bound: BoundModel, truth: np.ndarray) -> float:
    """Without evidence, the likelihood is the sum of the states' probabilities."""
    component, layout = bound.components[0], bound.layout
    state = component.state.up_to(20 * bound.largest_state)
    eta = np.vstack([bound.evaluator.at_fitted_rows(each, truth) for each in component.state_predictors])
    by_slot = eta.reshape(-1, layout.n_sites, layout.n_slots).swapaxes(1, 2)
    return float(np.abs(state.condition(by_slot, np.zeros((1, 1, 1)))[0]).max())


def record_error(bound: BoundModel, truth: np.ndarray, rng: np.random.Generator) -> float:
    """Between the distribution functions of many draws of one visit, and of their probabilities or density."""
    component, errors = bound.components[0], [0.0]
    for records in (each for each in component.records if len(each.species) == 1):
        visits = bound.layout.visits(records)
        unknown = {
            name: np.full_like(visits.y, value)
            for name, value in records.observation.optional_columns.items()
        }
        visits = replace(visits, amounts={**visits.amounts, **unknown})
        row = np.flatnonzero(~np.isnan(visits.y))[:1]
        eta = np.vstack([bound.evaluator.at_fitted_rows(each, truth)[:, row] for each in records.predictors])
        many = visits.take(row.repeat(_RECORDS), np.zeros(_RECORDS, dtype=int), 1)
        seen = np.unique(component.seen(records), axis=0)
        for state in seen[seen[:, 0] >= 0][:3, None]:
            drawn = Records.draw(
                [records], [eta.repeat(_RECORDS, 1)], [state.repeat(_RECORDS, 0)], [many], rng
            )
            y, counts = np.unique(drawn["y"], return_counts=True)
            chances = np.exp(
                _log_probabilities(records, y, eta, state, visits.take(row.repeat(len(y)), row, 1))
            )
            if not (y % 1 == 0).all():  # a value that came but once is from a density
                chances = np.where(counts > 1, chances, chances * np.gradient(y) if len(y) > 1 else 1)
            errors.append(np.abs(np.cumsum(chances - counts / _RECORDS)[: len(y) - len(y) // 100]).max())
    return float(np.max(errors))


def _log_probabilities(
    records: Records, y: np.ndarray, eta: np.ndarray, state: np.ndarray, visits: Any
) -> np.ndarray:
    value = records.log_probability(y, eta.repeat(len(y), 1), state, visits)
    return np.ravel(value.eval(mode="FAST_COMPILE") if is_symbolic(value) else value)


def score_error(bound: BoundModel, truth: np.ndarray, rng: np.random.Generator) -> float:
    """Over simulated surveys, the log-likelihood's gradient at the truth averages 0. In standard errors."""
    scores = []
    for drawn in replicate(bound, truth.repeat(_SURVEYS, axis=0), rng):
        likelihood = bound.with_y(**drawn.records).likelihood
        vectors = likelihood.coefficients.working, likelihood.coefficients.d_working
        scores.append(Function(likelihood.sections(), *vectors)(truth[0])[1])
    return float(np.max(np.abs(np.mean(scores, axis=0)) / (np.std(scores, axis=0) / _SURVEYS**0.5 + 1e-9)))


def gradient_error(bound: BoundModel, rng: np.random.Generator) -> float:
    density, position = log_posterior(bound, bound.likelihood.coefficients), _position(bound, rng)
    steps = _STEP * np.eye(len(position))
    differences = [(density(position + step)[0] - density(position - step)[0]) / 2 / _STEP for step in steps]
    return _relative(density(position)[1], differences)


def graph_error(bound: BoundModel, rng: np.random.Generator, mode: str | None = None) -> float:
    """Of the log-likelihood by site, of the log density apart from a constant, and of its gradient."""
    import pytensor

    positions = [_position(bound, rng) for _ in range(3)]
    bound = covering(bound, np.vstack([_working(bound, position) for position in positions]), EXACT)
    graph = bound.model.build(bound.survey, most_individuals=bound.largest_state or None)
    free, transforms = graph.free_RVs, graph.rvs_to_transforms
    # An ordered intercept's transform depends on the other variables, so all are transformed in one function.
    natural = [variable.type() for variable in free]
    moved = [
        own if transforms[variable] is None else transforms[variable].forward(own, *variable.owner.inputs)
        for variable, own in zip(free, natural, strict=True)
    ]
    moved = pytensor.graph.graph_replace(moved, dict(zip(free, natural, strict=True)), strict=False)
    transform = pytensor.function(natural, moved, mode="FAST_COMPILE")
    outputs = [graph.logp(vars=[graph["y"]], sum=False)[0], graph.logp(), graph.dlogp()]
    evaluate = graph.compile_fn(outputs, inputs=graph.value_vars, point_fn=False, mode=mode)

    def point(position: np.ndarray) -> list[np.ndarray]:
        values = free_values(bound.parameters, _working(bound, position))
        return list(transform(*(values[variable.name][0] for variable in free)))

    density, errors, gaps = log_posterior(bound, bound.likelihood.coefficients), [], []
    for position in positions:
        (by_site, value, gradient), ours = evaluate(*point(position)), density(position)
        step = _STEP * rng.normal(size=len(position))
        along = np.concatenate(point(position + step)) - np.concatenate(point(position - step))
        blocks = bound.likelihood.by_site(_working(bound, position))
        errors.append(_relative(by_site, np.hstack([block[0] for _, block in blocks])))
        errors.append(_relative(gradient @ along / 2 / _STEP, ours[1] @ step / _STEP))
        gaps.append(value - ours[0])
    return float(np.max([*errors, np.ptp(gaps)]))


def _round_trip_error(model: Model, survey: Survey, seed: int) -> float:
    with (
        warnings.catch_warnings(action="ignore", category=OcczooWarning),
        tempfile.TemporaryDirectory() as folder,
    ):
        fit = model.fit(survey, draws=100, tune=150, chains=2, seed=seed, progressbar=False)
        fit.check(replicates=50)
        results = [
            np.concatenate(
                [
                    [each.loo().elpd],
                    each.presence()["mean"].dropna(),
                    *(
                        each.predict(name)["mean"].dropna()
                        for name in quantity_names(posterior_of(fit).bound)
                    ),
                ]
            )
            for each in (fit, load(fit.save(Path(folder) / "fit.nc")))
        ]
    return _relative(*results)


def _relative(one: Any, other: Any) -> float:
    return float(np.max(np.abs(np.subtract(one, other)) / (1 + np.abs(other))))

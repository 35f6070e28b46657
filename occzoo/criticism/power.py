"""Could a study of this size see the effect? Simulate it, fit it, and count."""

import re
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from occzoo.errors import InputError, warn
from occzoo.inference.batches import Arrays, Batch, Task
from occzoo.inference.diagnostics import converged
from occzoo.inference.sampling import sample
from occzoo.inference.settings import Settings
from occzoo.model.base import CoefficientValues, Model
from occzoo.model.binding import BoundModel
from occzoo.model.crossing import observations_of
from occzoo.model.estimable import require_distinct_columns
from occzoo.model.simulation import completed, redrawn
from occzoo.readers import design
from occzoo.results.summaries import describe
from occzoo.seeds import derived_seed, generator
from occzoo.survey import Survey

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_SIMULATIONS = 100_000
MEASURES = ("power", "bias", "coverage", "width")


@dataclass(frozen=True, repr=False)
class Power:
    """`table` has a row for each design and coefficient; a measure's `_mcse` is its Monte Carlo error."""

    table: pd.DataFrame
    failed: dict[tuple[str, int], str]

    def plot(self, process: str | None = None, term: str | None = None) -> "Figure":
        """The four measures against the size of the study, for one process or term, or for all."""
        from occzoo.display.studies import plot_power

        return plot_power(self, process, term)

    def __repr__(self) -> str:
        return str(self.table.to_string(float_format="{:.3g}".format, max_rows=100))

    def _repr_html_(self) -> str:
        return str(self.table.to_html(float_format="{:.3g}".format, max_rows=100))


def power(
    model: Model,
    coefficients: CoefficientValues,
    designs: Any,
    simulations: int = 200,
    seed: int = 0,
    executor: Executor | str | None = None,
    store: str | Path | None = None,
    progressbar: bool = True,
    **options: Any,
) -> Power:
    """Simulate and fit many surveys of each design, to see what a study could find.

    Power is the share of 95% intervals that lie wholly on the true value's side of 0.

    Args:
        model: The one to simulate from and to fit.
        coefficients: True values, keyed by the labels of `model.coefficients`.
        designs: A list, or a dict by name, of surveys or of (sites, visits) or (sites, visits, seasons).
        simulations: How many for each design.
        seed: A whole number that makes the result repeatable.
        executor: Where the fits run: any `concurrent.futures.Executor`, a Dask client, or a scheduler's address.
        store: A folder that keeps each finished fit, so that a second call resumes.
        progressbar: False silences the progress bar.
        **options: Keywords of `model.fit`, such as `draws` or `method`.

    Returns:
        The study. Its `table` has power, bias, coverage and interval width, and `plot()` draws them.

    Example:
        >>> model = oz.Occupancy()
        >>> truth = pd.Series([1, -1], model.coefficients(oz.design(1)))
        >>> oz.power(model, truth, [(50, 3), (200, 3)], simulations=20).table
    """
    check_simulations(simulations)
    settings = Settings.read(seed=seed, **options)
    bounds = {
        name: BoundModel(model, survey) for name, survey in _named_designs(designs, coefficients).items()
    }
    truths = {name: bound.parameters.read(coefficients) for name, bound in bounds.items()}
    for bound in bounds.values():
        require_distinct_columns(bound)
    for source in observations_of(model) if model.effort else ():
        efforts = {effort for each in bounds.values() if (effort := each.layout.full_efforts[source])}
        if len(efforts) > 1:
            raise InputError(
                f"The true detection is that of a full visit, but the designs' full efforts run from {min(efforts):g} "
                f"to {max(efforts):g}. Give them all one, as in oz.design(..., full_effort={min(efforts):g})."
            )
    tasks = {
        (name, number): Task(
            _trial, bound, replace(settings, seed=derived_seed(seed, name, number)), {"truth": truths[name]}
        )
        for name, bound in bounds.items()
        for number in range(simulations)
    }
    results, failed = Batch(executor, store, progressbar).run(tasks, "Simulating")
    tables = {}
    for name, bound in bounds.items():
        if own := [result for (which, _), result in results.items() if which == name]:
            tables[name] = _measures(bound, own)
    if not tables:
        raise RuntimeError(f"Every simulation failed. {next(iter(failed.values()))}")
    table = pd.concat(tables, names=["design"]).drop(columns=["laplace"] * (settings.method != "laplace"))
    if (table["unconverged"] > 0.05 * table["fits"]).any():
        warn(
            "Over 5% of a design's fits did not converge, and are counted anyway. Raise draws or target_accept."
        )
    return Power(table, failed)


def check_simulations(simulations: int) -> None:
    if not isinstance(simulations, int | np.integer) or not 2 <= simulations <= MOST_SIMULATIONS:
        raise InputError(
            f"simulations must be a whole number from 2 to {MOST_SIMULATIONS:,}, not {simulations!r}."
        )


def _named_designs(designs: Any, coefficients: CoefficientValues) -> dict[str, Survey]:
    keys = {
        re.sub(r"\[[\d|]+\]$", "", label[1])
        for label in dict(coefficients)
        if isinstance(label, tuple) and len(label) == 3
    }
    species = sorted(
        key
        for key in keys
        if key not in ("", "community", "all") and not key.isdigit() and not set(key) & set(":|")
    )

    def survey(plan: Any) -> Survey:
        if isinstance(plan, Sequence) and len(plan) in (2, 3):
            plan = design(
                plan[0], **dict(zip(["visits", "seasons"], plan[1:], strict=False)), species=species or 1
            )
        if not isinstance(plan, Survey):
            raise InputError(
                "designs takes a list of surveys, or of (sites, visits) pairs such as [(50, 4), (100, 4)]."
            )
        return plan.without_records()

    if isinstance(designs, Mapping):
        return {str(name): survey(plan) for name, plan in designs.items()}
    surveys = [survey(plan) for plan in (designs if isinstance(designs, Sequence) else [designs])]
    named = {"{} sites, {:g} visits".format(*_size(each)): each for each in surveys}
    if not surveys or len(named) < len(surveys):
        raise InputError(
            "Give one or more designs. If two have the same sites and visits, name them in a dict."
        )
    return named


def _size(survey: Survey) -> tuple[int, float]:
    return len(survey.sites), round(len(survey.y) / len(survey.sites), 1)


def _trial(bound: BoundModel, settings: Settings, truth: np.ndarray) -> Arrays:
    rng, shown = generator(settings.seed, "simulate"), bound.parameters.shown
    truth = completed(bound, truth, rng)
    draws = sample(redrawn(bound, bound.parameters.to_working(truth[None]), rng), settings)
    estimates = describe(draws.values.reshape(-1, len(truth))[:, shown])
    return {
        "truth": truth[shown],
        "estimates": estimates,
        "converged": np.array(converged(draws)),
        "approximate": np.array(draws.settings.method == "laplace"),
    }


def _measures(bound: BoundModel, results: list[Arrays]) -> pd.DataFrame:
    truth = np.array([result["truth"] for result in results])
    mean, _, lower, _, upper = np.moveaxis(np.array([result["estimates"] for result in results]), -1, 0)
    outcomes = [
        ((lower > 0) & (truth >= 0)) | ((upper < 0) & (truth <= 0)),
        mean - truth,
        (lower <= truth) & (truth <= upper),
        upper - lower,
    ]
    shown = bound.parameters.shown
    table = pd.DataFrame(
        dict(zip(["sites", "visits"], _size(bound.survey), strict=True)), bound.parameters.labels[shown]
    )
    table["truth"] = truth.mean(axis=0)
    for name, values in zip(MEASURES, outcomes, strict=True):
        table[name], table[f"{name}_mcse"] = (
            values.mean(axis=0),
            values.std(axis=0) / np.sqrt(max(len(values) - 1, 1)),
        )
    table.loc[np.isin(bound.parameters.roles[shown], ["scale", "range"]), ["power", "power_mcse"]] = np.nan
    table = table.assign(fits=len(results), unconverged=sum(not result["converged"] for result in results))
    return table.assign(laplace=sum(bool(result["approximate"]) for result in results))

"""Several models fitted as one batch."""

import json
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from occzoo.errors import InputError, warn
from occzoo.inference.batches import Arrays, Batch, Task
from occzoo.inference.draws import Draws
from occzoo.inference.sampling import sample
from occzoo.inference.settings import Settings
from occzoo.model.base import Model
from occzoo.model.binding import BoundModel
from occzoo.model.estimable import require_estimable
from occzoo.results.fit import Fit
from occzoo.results.posterior import Posterior
from occzoo.survey import Survey


class Fits(dict[str, Fit]):
    """The fits that finished, by name. `failed` holds the error of each of the others."""

    failed: dict[str, str]


def fit_many(
    models: Mapping[str, Model],
    survey: Survey,
    executor: Executor | str | None = None,
    store: str | Path | None = None,
    progressbar: bool = True,
    seed: int = 0,
    **options: Any,
) -> Fits:
    """Fit several models to one survey, in parallel. Each gives the draws of `model.fit(survey, seed=seed)`.

    Args:
        models: A dict by name.
        survey: The records.
        executor: Where the fits run: any `concurrent.futures.Executor`, a Dask client, or a scheduler's address.
        store: A folder that keeps each finished fit, so that a second call resumes.
        progressbar: False silences the progress bar.
        seed: A whole number that makes the result repeatable.
        **options: Keywords of `model.fit`, such as `draws` or `method`.

    Returns:
        A dict of the fits that finished. Its `.failed` has the others' errors.

    Example:
        >>> fits = oz.fit_many({"forest": oz.Occupancy("~ forest"), "null": oz.Occupancy()}, foxes)
    """
    if not isinstance(models, Mapping):
        raise InputError("fit_many takes a dict of models, such as {'joint': model, 'plain': other}.")
    jobs = {name: (model, survey, Settings.read(seed=seed, **options)) for name, model in models.items()}
    return fit_jobs(jobs, Batch(executor, store, progressbar))


def fit_jobs(jobs: Mapping[str, tuple[Model, Survey, Settings]], batch: Batch) -> Fits:
    tasks, refused = {}, {}
    for name, (model, survey, settings) in jobs.items():
        try:
            bound = BoundModel(model, survey)
            require_estimable(bound)
            tasks[name] = Task(_draws, bound, settings)
        except InputError as error:
            refused[name] = f"InputError: {error}"
            warn(f"{name!r} cannot be fitted. {error}")
    results, failures = batch.run(tasks, "Fitting")
    fits = Fits()
    fits.failed = refused | failures
    for name, arrays in results.items():
        values, used = arrays.pop("values"), Settings(**json.loads(arrays.pop("settings").item()))
        fits[name] = Fit(
            Posterior(
                tasks[name].bound, Draws(values, arrays, replace(used, cores=tasks[name].settings.cores))
            )
        )
        for message in fits[name].warnings:
            warn(f"{name!r}: {message}")
    return fits


def _draws(bound: BoundModel, settings: Settings) -> Arrays:
    draws = sample(bound, settings)
    return {
        "values": draws.values,
        "settings": np.array(json.dumps(asdict(draws.settings))),
        **draws.statistics,
    }

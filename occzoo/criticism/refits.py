"""Scoring records that a refit has not seen."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import logsumexp

from occzoo.criticism.skill import chances_of_detection
from occzoo.errors import InputError, warn
from occzoo.inference.batches import Arrays, Batch, Task
from occzoo.inference.diagnostics import converged
from occzoo.inference.sampling import sample
from occzoo.inference.settings import Settings
from occzoo.model.binding import BoundModel
from occzoo.model.truncation import covering
from occzoo.results.posterior import Posterior
from occzoo.seeds import derived_seed, generator


@dataclass(frozen=True)
class HeldOut:
    elpd: dict[Hashable, np.ndarray]  # by fold, for every site; 0 where nothing was held out
    failures: dict[Hashable, str]
    unconverged: int
    chances: dict[Hashable, np.ndarray]  # by fold, if asked for: as `chances_of_detection` gives them


def can_refit(posterior: Posterior) -> bool:
    return posterior.draws.settings.engine != "extended"


def refit_without(
    posterior: Posterior,
    folds: Mapping[Any, np.ndarray],
    seed: int,
    batch: Batch,
    source: str = "",
    with_chances: bool = False,
    method: str | None = None,
) -> HeldOut:
    """Refit once for each fold, a mask of the visits to hold out. With a `source`, score only its records."""
    if not can_refit(posterior):
        raise InputError(
            "This fit's PyMC model has parts of your own, which occzoo cannot sample again. Use fit.loo(); or blank "
            "the held-out records with survey.with_y, and build and sample each fold yourself."
        )
    settings = replace(posterior.draws.settings, cores=None, engine="auto")
    settings = replace(settings, method=Settings.read(method=method or settings.method).method)
    tasks = {
        name: Task(
            _score,
            posterior.bound,
            replace(settings, seed=derived_seed(seed, "fold", str(name))),
            {"held": held, "source": source, "with_chances": with_chances},
        )
        for name, held in folds.items()
    }
    results, failures = batch.run(tasks, "Refitting")
    if unconverged := sum(not result["converged"] for result in results.values()):
        warn(
            f"{unconverged} of {len(tasks)} refits did not converge, so their scores are doubtful. Fit with more draws."
        )
    elpd, chances = ({name: result[key] for name, result in results.items()} for key in ("elpd", "chances"))
    return HeldOut(elpd, failures, unconverged, chances)


def _score(
    bound: BoundModel, settings: Settings, held: np.ndarray, source: str, with_chances: bool
) -> Arrays:
    # The formulas learned only from covariates, so blanking the responses leaves nothing to leak.
    training = bound.with_y(np.where(held[:, None], np.nan, bound.survey.y))
    draws = sample(training, settings)
    working = bound.parameters.to_working(draws.values.reshape(-1, len(bound.parameters)))
    rng = generator(settings.seed, "chances")
    return {
        "chances": chances_of_detection(bound, working, source, rng) if with_chances else np.empty(0),
        "elpd": predictive_density(only(bound, source), working, only(training, source)),
        "converged": np.array(converged(draws)),
    }


def only(bound: BoundModel, source: str) -> BoundModel:
    """Without the records of other sources."""
    return bound.with_y(bound.layout.views[source].y) if source else bound


def predictive_density(bound: BoundModel, working: np.ndarray, known: BoundModel | None = None) -> np.ndarray:
    """By site, the log of the mean density of the records that `known` lacks, given those that it has."""
    bound = covering(bound, working)
    if known is not None:  # cut at one abundance, both fall into the same blocks of sites
        known = covering(bound.with_y(known.survey.y), working)
        bound = known.with_y(bound.survey.y)
    blocks = bound.likelihood.by_site(working)
    if known is not None:
        pairs = zip(blocks, known.likelihood.by_site(working), strict=True)
        blocks = ((sites, whole - part) for (sites, whole), (_, part) in pairs)
    return np.concatenate([logsumexp(block, axis=0) for _, block in blocks]) - np.log(len(working))

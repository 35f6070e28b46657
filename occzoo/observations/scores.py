"""Scores: a classifier scores each recording, higher where it holds the species."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from occzoo import tensors as pt
from occzoo.errors import InputError
from occzoo.observations import score_checks
from occzoo.observations.base import Observation
from occzoo.observations.effort import log_missing
from occzoo.observations.responses import NUMBERS, Response, by_species
from occzoo.observations.score_kernels import HALF_LOG_TAU, mixture_steps
from occzoo.observations.visits import Steps, Visits
from occzoo.predictors.formula import read_formula
from occzoo.predictors.processes import Formulas, Process
from occzoo.runtime.elementary import IMPOSSIBLE
from occzoo.runtime.program import Scratch
from occzoo.states.base import Eta
from occzoo.survey import Survey
from occzoo.tensors import Tensor

_UNCHECKED = -1.0
_HIGH = 0.9  # the quantile above which checks count a score as a detection


@dataclass(frozen=True)
class Scores(Observation):
    """y is a classifier's score for a recording (Rhinehart, Turek and Kitzes 2022).

    A recording holds the species with probability 1 - (1 - p)^(n share), where logit p = `detection`. If it does
    not, y ~ Normal(`noise`, exp(`noise_spread`)). If it does, y ~ Normal(`noise` + exp(`separation`),
    exp(`signal_spread`)), so the two cannot swap. The survey's `validated` says which it was, where a person
    checked. A y at or below `threshold`, or the survey's `score_threshold`, is known only to be that low.

    Args:
        detection, noise, separation, noise_spread, signal_spread: Formulas, or dicts of them by species.
        threshold: The classifier's floor, in y's units, unless the survey has its own.

    Example:
        >>> oz.Occupancy("~ forest", observation=oz.observations.Scores("~ hour")).fit(audio)
    """

    detection: Formulas = "~ 1"
    noise: Formulas = "~ 1"
    separation: Formulas = "~ 1"
    noise_spread: Formulas = "~ 1"
    signal_spread: Formulas = "~ 1"
    threshold: float | None = None

    in_words = "a mixture of a classifier's scores [rhinehart2022]"
    processes = {
        "detection": Process(
            "visit", "logit", "The log-odds that a full recording holds {subject}.", subject="a recording"
        ),
        "noise": Process("visit", "identity", "The mean score of a recording without the species."),
        "separation": Process(
            "visit", "log", "The log of how much higher the mean score is with the species."
        ),
        "noise_spread": Process("visit", "log", "The log of the scores' sd without the species."),
        "signal_spread": Process("visit", "log", "The log of the scores' sd with the species."),
    }
    optional_columns = {"validated": _UNCHECKED, "score_threshold": -np.inf}
    unscaled = ("noise", "separation", "noise_spread", "signal_spread")
    figures = ("plot_scores",)
    has_false_records = True

    def __post_init__(self) -> None:
        if self.threshold is not None:
            if (
                isinstance(self.threshold, bool | str)
                or np.ndim(self.threshold)
                or not np.isfinite(self.threshold)
            ):
                raise InputError(f"threshold= takes one number in y's units, not {self.threshold!r:.60}.")
            object.__setattr__(self, "threshold", float(self.threshold))
        super().__post_init__()

    def floor(self, stated: Tensor) -> Tensor:
        return stated if self.threshold is None else pt.maximum(stated, self.threshold)

    @staticmethod
    def normals(eta: Eta) -> list[tuple[Tensor, Tensor]]:
        """The mean and the log sd, without the species and with it."""
        _, noise, separation, noise_spread, signal_spread = eta
        return [(noise, noise_spread), (noise + pt.exp(separation), signal_spread)]

    def log_joints(self, y: Tensor, eta: Eta, n: Tensor, visits: Visits) -> list[Tensor]:
        """Of the score, and the recording lacking the species; and of the score, and its holding it."""
        floor, missing = self.floor(visits["score_threshold"]), log_missing(eta[0], n * visits.share)
        chances, joints = [missing, pt.where(n > 0, pt.log1mexp(missing), IMPOSSIBLE)], []
        for holds, (mean, log_sd) in enumerate(self.normals(eta)):
            z = (pt.maximum(y, floor) - mean) * pt.exp(-log_sd)
            score = pt.where(y > floor, -(z**2) / 2 - log_sd - HALF_LOG_TAU, pt.log_normal_cdf(z))
            joints.append(pt.where(pt.eq(visits["validated"], 1 - holds), IMPOSSIBLE, chances[holds] + score))
        return joints

    def log_probability(self, y: Tensor, eta: Eta, n: Tensor, visits: Visits) -> Tensor:
        return pt.logaddexp(*self.log_joints(y, eta, n, visits))

    def draw_columns(
        self, eta: np.ndarray, n: np.ndarray, visits: Visits, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        holds = (n > 0) & (rng.random(len(n)) < -np.expm1(log_missing(eta[0], n * visits.share)))
        mean, log_sd = np.where(holds, *self.normals(eta)[::-1])
        y = np.maximum(rng.normal(mean, np.exp(log_sd)), self.floor(visits["score_threshold"]))
        return {"y": y, "validated": 1.0 * holds}

    def as_scored(self, visits: Visits) -> list[np.ndarray]:
        return [np.maximum(visits.y, self.floor(visits["score_threshold"])), visits["validated"]]

    def _floors(self, survey: Survey) -> np.ndarray:
        return self.floor(by_species(survey, "score_threshold", survey.species, -np.inf, needed=False))

    @property
    def response(self) -> Response:
        def high(survey: Survey) -> Callable[[np.ndarray], np.ndarray]:
            cut = np.maximum(np.quantile(survey.y[~np.isnan(survey.y)], _HIGH), self._floors(survey))
            return lambda y: 1.0 * (y > cut)

        return replace(NUMBERS, detections=high)

    def require_fitting(self, survey: Survey, uses_effort: bool) -> None:
        score_checks.require_verdicts(survey)
        given = (self.noise, self.separation, self.noise_spread)
        texts = [text for each in given for text in (each.values() if isinstance(each, Mapping) else [each])]
        if uses_effort and not all("effort" in read_formula(text or "~ 1").columns for text in texts):
            score_checks.require_even_effort(survey)
        if survey.has_records:
            score_checks.require_scores(survey, self._floors(survey))

    def notices(self, survey: Survey) -> list[str]:
        return score_checks.abrupt_ends(survey, self._floors(survey))

    def prior_place(self, process: str, survey: Survey, species: str) -> tuple[float, float]:
        """Most recordings lack the species, even where it is present. Scores are in the classifier's own units."""
        if process == "detection":
            return -2.0, 1.0
        mean, sd = (
            score_checks.rough_noise(survey.y, self._floors(survey)) if survey.has_records else (0.0, 1.0)
        )
        return (
            (mean, sd)
            if process == "noise"
            else (math.log(sd * (2.5 if process == "separation" else 1)), 0.25)
        )

    def kernel(self, visits: Visits, seen: np.ndarray, table: Scratch) -> Steps:
        return mixture_steps(visits, self.floor(visits["score_threshold"]), seen, table)

"""Detections: a visit records the species or not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from occzoo import tensors as pt
from occzoo.errors import InputError, listing
from occzoo.observations.base import Observation, Records
from occzoo.observations.choices import Choice, choice_steps, log_orders
from occzoo.observations.effort import log_missing
from occzoo.observations.joint import JointRecords
from occzoo.observations.levels import Levels
from occzoo.observations.responses import CERTAINTIES, DETECTIONS, SINGLE_DETECTIONS, Response
from occzoo.observations.visits import Steps, Visits
from occzoo.predictors.processes import Formulas, Predictor, Process, only_with, require_choice
from occzoo.runtime.elementary import IMPOSSIBLE, at_least_once, log, softplus
from occzoo.runtime.kernels import Cube, Kernel, Matrix, Vector, unpack
from occzoo.runtime.program import Scratch
from occzoo.runtime.subsets import all_states
from occzoo.states.base import Eta, draw_categories
from occzoo.tensors import Tensor


@dataclass(frozen=True)
class Detections(Observation):
    """y is 1 where a visit recorded the species, and 0 where it did not (MacKenzie et al. 2002).

    y ~ Bernoulli(1 - (1 - p)^(n share)), with logit p = `detection` (Royle and Nichols 2003, where n is a number).
    With `false_positive`, that formula gives p where the species is absent (Royle and Link 2006). With `certainty`
    too, a true detection may be a certain one, which is a y of 2 (Miller et al. 2011).

    Among interacting species, `detection_model="directional"` adds `detection_interaction` to logit p for each
    other species that is present, and `"joint"` to the log-odds of a visit recording both.

    Args:
        detection, false_positive, certainty, detection_interaction: Formulas, or dicts of them by species. None
            leaves out any but the first.
        detection_model: "independent", "joint" or "directional".

    Example:
        >>> oz.Dynamic(observation=oz.observations.Detections("~ wind", false_positive="~ 1"))
    """

    detection: Formulas = "~ 1"
    false_positive: Formulas = None
    certainty: Formulas = None
    detection_interaction: Formulas = None
    detection_model: str = "independent"

    processes = {
        "detection": Process("visit", "logit", "The log-odds that a full visit records {subject}."),
        "detection_interaction": Process(
            "visit",
            "identity",
            "What is added to detection. For a:b, the log odds ratio of being recorded on the same visit. For b|a, the "
            "change in the log-odds of recording b where a is present. Either is an association, which shared "
            "weather, bait or camera placement can cause too.",
            optional=True,
            among="directions",
            unit="log odds ratio",
        ),
        "false_positive": Process(
            "visit", "logit", "The log-odds of a detection where the species is absent.", optional=True
        ),
        "certainty": Process(
            "visit", "logit", "The log-odds that a true detection is a certain one.", optional=True
        ),
    }

    pools_visits = True

    def words(self, state_kind: str) -> str:
        text = "imperfect detections" + ", with a chance for each individual [royle2003]" * (
            state_kind == "number"
        )
        text += ", with false positives [royle2006]" * (self.false_positive is not None)
        return text + " and some certain detections [miller2011]" * (self.certainty is not None)

    def __post_init__(self) -> None:
        require_choice(self, "detection_model", "independent", "joint", "directional")
        only_with(self, "detection_interaction", "detection_model", "joint", "directional")
        if self.certainty is not None and self.false_positive is None:
            raise InputError(
                'certainty tells true detections from false ones. Give false_positive="~ 1" too.'
            )
        if self.has_false_records and self.detection_model == "joint":
            raise InputError('Joint detection has no false positives. Use detection_model="directional".')
        super().__post_init__()

    def _log_missing(self, eta: Eta, n: Tensor, visits: Visits) -> Tensor:
        if_present = log_missing(eta[0], n * visits.share)
        return (
            pt.where(n > 0, if_present, log_missing(eta[1], visits.share))
            if self.has_false_records
            else if_present
        )

    def log_probability(self, y: Tensor, eta: Eta, n: Tensor, visits: Visits) -> Tensor:
        missing, trials = self._log_missing(eta, n, visits), visits.trials
        found = pt.minimum(y, trials)
        orders = pt.gammaln(trials + 1) - pt.gammaln(found + 1) - pt.gammaln(trials - found + 1)
        value = orders + found * pt.log1mexp(missing) + (trials - found) * missing
        if self.certainty is None:
            return value
        if_true = found * pt.log_sigmoid(pt.where(y > 1, eta[2], -eta[2]))
        return value + pt.where(n > 0, if_true, pt.where(y > 1, IMPOSSIBLE, 0.0))

    def draw(self, eta: np.ndarray, n: np.ndarray, visits: Visits, rng: np.random.Generator) -> np.ndarray:
        chance = -np.expm1(self._log_missing(eta, n, visits)) * ((n > 0) | self.has_false_records)
        if self.certainty is None:
            return rng.binomial(visits.trials.astype(int), chance)
        certain = expit(eta[2]) * (n > 0)
        with np.errstate(divide="ignore"):
            return draw_categories(np.log([1 - chance, chance * (1 - certain), chance * certain]), rng)

    @property
    def response(self) -> Response:
        if self.certainty is not None:
            return CERTAINTIES
        return SINGLE_DETECTIONS if self.detection_model == "joint" else DETECTIONS

    @property
    def has_false_records(self) -> bool:
        return self.false_positive is not None

    @property
    def ordered(self) -> list[tuple[str, str]]:
        return [("false_positive", "detection")] if self.has_false_records else []

    def active_processes(self) -> dict[str, Process]:
        active = super().active_processes()
        if self.detection_model == "joint":
            active["detection_interaction"] = replace(active["detection_interaction"], among="sets")
        return active

    def records(self, species: tuple[str, ...], predictors: Sequence[Predictor]) -> list[Records]:
        if any(predictor.kind.among == "sets" for predictor in predictors):
            if absent := set(species) - {predictor.members[0] for predictor in predictors}:
                raise InputError(
                    f"Joint detection needs records of every species that interacts, and a source lacks "
                    f'{listing(sorted(absent))}. Use detection_model="directional" there, or leave those species out.'
                )
            return [JointRecords(self, species, predictors)]
        return super().records(species, predictors)

    def kernel(self, visits: Visits, seen: np.ndarray, table: Scratch) -> Steps:
        n, others, is_certain = seen[:, 0], seen[:, 1:], self.certainty is not None
        if is_certain:
            fixed = visits.ruling_out(n == 0, visits.y == 2)
        else:
            fixed = visits.ruling_out(n == 0, visits.y * (not self.has_false_records))
            fixed += np.outer(n >= 0, log_orders(visits))
        choices = [Choice([0], np.flatnonzero(n == 0).tolist())] * self.has_false_records
        choices += [Choice([1], np.flatnonzero(n > 0).tolist(), outcomes=1)] * is_certain
        if n.max() > 1:
            true = _any_of_several(visits, seen, table, fixed)
            return true.followed_by(choice_steps(choices, fixed, visits, table)) if choices else true
        n_leading = 1 + others.shape[1]
        leading = [
            Choice(
                [0, *1 + np.flatnonzero(company)],
                np.flatnonzero((n == 1) & (others == company).all(axis=1)).tolist(),
            )
            for company in all_states(others.shape[1])
        ]
        later = [replace(each, predictors=[n_leading + each.predictors[0]]) for each in choices]
        return choice_steps(leading + later, fixed, visits, table)


def _any_of_several(visits: Visits, seen: np.ndarray, table: Scratch, fixed: np.ndarray) -> Steps:
    levels = Levels(seen, 1, 1, visits.distinct)
    known = (
        levels.seen[:, 0],
        visits.by_row(np.minimum(visits.y, visits.trials)),
        visits.by_row(visits.trials),
        visits.share[levels.rows],
    )
    arguments = Several(levels.eta, levels.values, levels.slopes, *known, Scratch(2, len(levels.rows)))
    return levels.steps((any_individual, arguments), visits.unit, table, fixed)


class Several(NamedTuple):
    eta: Matrix
    values: Matrix
    slopes: Cube
    numbers: Vector
    hits: Vector
    visits: Vector
    share: Vector
    rates: Matrix  # of one individual, and its derivative


@Kernel
def any_individual(address: int) -> float:
    d = unpack(Several, address)
    rate, by_logit = d.rates[0], d.rates[1]
    for i in range(rate.size):
        normaliser, p = softplus(d.eta[0, i])
        rate[i], by_logit[i] = d.share[i] * normaliser, d.share[i] * p
    for level in range(d.numbers.size):
        n, values, slopes = d.numbers[level], d.values[level], d.slopes[0, level]
        for i in range(rate.size):
            chance = at_least_once(n * rate[i])
            values[i] = d.hits[i] * log(chance) - (d.visits[i] - d.hits[i]) * n * rate[i]
            slopes[i] = n * by_logit[i] * (d.hits[i] / chance - d.visits[i])
    return 0.0

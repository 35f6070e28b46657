"""Removals: each pass finds some of the animals that the earlier ones left."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import expit

from occzoo import tensors as pt
from occzoo.errors import InputError, listing
from occzoo.observations.base import Observation
from occzoo.observations.effort import with_effort
from occzoo.observations.individuals import binomial_steps
from occzoo.observations.responses import COUNTS
from occzoo.observations.visits import Steps, Visits
from occzoo.predictors.processes import Formulas, Process
from occzoo.runtime.elementary import IMPOSSIBLE
from occzoo.runtime.program import Scratch
from occzoo.states.base import Eta
from occzoo.survey import Survey
from occzoo.survey.ordering import as_ranges
from occzoo.tensors import Tensor

_MANY_RISES = 20


@dataclass(frozen=True)
class OnceEach(Observation):
    """Each animal is counted on one of a unit's visits at most: y ~ Binomial(N - the earlier counts, `chance`)."""

    sees = ("number",)
    response = COUNTS
    pools_visits = is_sequential = True
    advice = {
        "Freeman-Tukey by site": "Sites differ more in their totals than the model allows. "
        'Add covariates to abundance, or try mixture="negative_binomial".'
    }

    def chance_logit(self, eta: Eta, visits: Visits) -> Tensor:
        """Of an animal being counted on this visit, given that it was on no earlier one."""
        raise NotImplementedError

    def log_probability(self, y: Tensor, eta: Eta, n: Tensor, visits: Visits) -> Tensor:
        import pymc as pm

        left = n - visits.earlier(y)
        counted = pm.Binomial.dist(pt.maximum(left, y), logit_p=self.chance_logit(eta, visits))
        return pt.where(y <= left, pm.logp(counted, y), IMPOSSIBLE)

    def draw(self, eta: np.ndarray, n: np.ndarray, visits: Visits, rng: np.random.Generator) -> np.ndarray:
        chance, y = expit(self.chance_logit(eta, visits)), np.zeros(len(n), dtype=int)
        for order in range(int(visits["order"].max(initial=0)) + 1):
            now = visits["order"] == order
            y[now] = rng.binomial((n - visits.earlier(y))[now], chance[now])
        return y

    def fewest_present(self, visits: Visits) -> int:
        return int(visits.by_unit(visits.y).max(initial=0))


def visit_labels(survey: Survey) -> list[str]:
    """Any words that the visits were numbered from, in that order. It is refused where it may be the wrong one."""
    if "visit_label" not in survey.visits or survey.visits["visit_label"].dtype != "str":
        return []
    labels = (
        survey.visits[~np.isnan(survey.y).all(axis=1)]
        .sort_values("visit")["visit_label"]
        .dropna()
        .unique()
        .tolist()
    )
    numbers: Sequence[Sequence[float]] = as_ranges(labels) or [
        [float(n) for n in re.findall(r"[0-9]+(?:\.[0-9]+)?", text)[:1]] for text in labels
    ]
    are_times = any(":" in text for text in labels)  # which wrap at noon or midnight
    if are_times or not all(numbers) or any(one[0] >= other[0] for one, other in pairwise(numbers)):
        raise InputError(
            f"The visits run {listing(labels, 8)}, which need not be their true order. Number the passes or bins "
            "1, 2, 3 in the table; in a wide one, list their columns in order with y=[...]."
        )
    return labels


@dataclass(frozen=True)
class Removals(OnceEach):
    """A visit is a pass, and y is the number of animals first found in it (Dorazio, Jelks and Jordan 2005).

    An animal not yet found is found with probability 1 - (1 - p)^share, where logit p = `detection`.

    Args:
        detection: A formula, or a dict of them by species.

    Example:
        >>> oz.NMixture("~ forest", observation=oz.observations.Removals("~ wind"))
    """

    detection: Formulas = "~ 1"

    in_words = "removal counts [dorazio2005removal]"
    visits_in_words = "passes"
    processes = {
        "detection": Process(
            "visit", "logit", "The log-odds that a full pass finds {subject}, if no earlier one did."
        )
    }

    def chance_logit(self, eta: Eta, visits: Visits) -> Tensor:
        return with_effort(eta[0], visits.share)

    def require_fitting(self, survey: Survey, uses_effort: bool) -> None:
        visit_labels(survey)
        units = [survey.site_index, survey.season_index]
        steps = pd.DataFrame(survey.y).groupby(units).diff().to_numpy()
        if (steps > 0).sum() >= _MANY_RISES and not (steps < 0).any():
            raise InputError(
                "At no site does a pass have a lower count than the one before, so these look like running totals. "
                "Give each pass only the animals that it was the first to find."
            )

    def kernel(self, visits: Visits, seen: np.ndarray, table: Scratch) -> Steps:
        return binomial_steps(visits, seen[:, 0], table, visits.earlier(visits.y))

"""The kinds of response that observations take, and the error for the wrong kind."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from occzoo.errors import InputError
from occzoo.survey import Survey
from occzoo.survey.names import SOURCE

# Of events, trials or full efforts in one visit. Far past it, the sampler cannot take its first step.
MOST_IN_A_VISIT = 10**7


def describe_visit(survey: Survey, row: int) -> str:
    visit = survey.visits.iloc[row]
    ids = [f"{name} {visit[name]!r}" for name in ("site", "season", "unit") if name in visit.index]
    ids += [f"source {visit[SOURCE]!r}"] if survey.sources else []
    return ", ".join([*ids, f"visit {visit['visit']}"])


def by_species(
    survey: Survey, column: str, species: tuple[str, ...], default: float = 1.0, needed: bool = True
) -> np.ndarray:
    """A visit covariate, visit by species; the default where it is absent. If it is `needed`, no record may lack it."""
    values = np.full((len(survey.y), len(species)), default)
    if column in survey.columns:
        for at, name in enumerate(species):
            recorded = ~np.isnan(survey.y[:, survey.species.index(name)])
            found = survey.covariates("visit", [column], species=name, needed=recorded & needed)[column]
            values[:, at] = found.astype(float).fillna(default)
    return values


def refuse_vast(survey: Survey, amounts: np.ndarray, what: str) -> None:
    """`amounts` is visit by species."""
    if (vast := amounts > MOST_IN_A_VISIT).any():
        row, column = np.argwhere(vast)[0]
        raise InputError(
            f"At {describe_visit(survey, row)}, {what} is {amounts[row, column]:,.0f}, over the limit of "
            f"{MOST_IN_A_VISIT:,}. Correct it, or write NA if it is a code for a missing value."
        )


def _counted(survey: Survey) -> Callable[[np.ndarray], np.ndarray]:
    return np.nan_to_num


def _anything(survey: Survey) -> Callable[[np.ndarray], np.ndarray]:
    return lambda y: 1.0 * (np.nan_to_num(y) != 0)


def _found_in_time(survey: Survey) -> Callable[[np.ndarray], np.ndarray]:
    limit = by_species(survey, "limit", survey.species)
    return lambda y: 1.0 * (y < limit)


@dataclass(frozen=True)
class Response:
    description: str
    accepts: Callable[[Survey], np.ndarray]  # which cells of y are of this kind
    models: str  # that take it
    remedy: str = ""
    takes_trials: bool = False
    is_yes_or_no: bool = False
    is_a_count: bool = False
    takes_presence: bool = False  # noted with no count, as X
    # For a survey, what turns any of its records into amounts detected: 0 where none was, or none was recorded.
    detections: Callable[[Survey], Callable[[np.ndarray], np.ndarray]] = _counted

    def check(self, survey: Survey, model: str) -> None:
        if not self.takes_trials and (by_species(survey, "trials", survey.species) != 1).any():
            raise InputError(f"{model} needs a record for each visit, not totals out of `trials` visits.")
        if not self.takes_presence:
            survey.require_counts(model)
        recorded = ~np.isnan(survey.y)
        if survey.has_records and (wrong := recorded & ~self.accepts(survey)).any():
            row, column = np.argwhere(wrong)[0]
            species = f", species {survey.species[column]!r}" if survey.species[column] else ""
            fitting = [kind for kind in _KINDS if kind is not self and kind.accepts(survey)[recorded].all()]
            others = "; ".join(
                f"{kind.description}: {kind.models}" for kind in fitting or (*_KINDS[2:], NUMBERS)
            )
            raise InputError(
                f"{model} takes {self.description}, but y is {survey.y[row, column]:g} at "
                f"{describe_visit(survey, row)}{species}. {self.remedy}Other models take {others}."
            )
        if self.is_a_count:
            refuse_vast(survey, survey.y, "the count")


def _zero_up_to(survey: Survey, most: np.ndarray | float) -> np.ndarray:
    return (survey.y >= 0) & (survey.y <= most) & (survey.y == np.floor(survey.y))


def _is_a_time(survey: Survey) -> np.ndarray:
    return (survey.y > 0) & (survey.y <= by_species(survey, "limit", survey.species, np.inf))


def states_up_to(largest: int) -> Response:
    remedy = "If there are more states, say how many with states=. "
    return Response(
        f"states from 0 to {largest}", lambda survey: _zero_up_to(survey, largest), "MultiState", remedy
    )


_REDUCE = "Reduce counts to detections with survey.to_detections(), or give trials= if y counts visits. "
DETECTIONS = Response(
    "detections (0 or 1)",
    lambda survey: _zero_up_to(survey, by_species(survey, "trials", survey.species)),
    "Occupancy, RoyleNichols and most others",
    _REDUCE,
    takes_trials=True,
    takes_presence=True,
    is_yes_or_no=True,
)
SINGLE_DETECTIONS = replace(DETECTIONS, takes_trials=False)
CERTAINTIES = Response(
    "0, 1 (uncertain) or 2 (certain)", lambda survey: _zero_up_to(survey, 2), "FalsePositive with certainty="
)
COUNTS = Response(
    "counts",
    lambda survey: _zero_up_to(survey, np.inf),
    "NMixture, CountDetection, observation=Counts()",
    is_a_count=True,
)
TIMES = Response(
    "times above 0, up to the limit",
    _is_a_time,
    "TimeToDetection, observation=Times()",
    "Where nothing was found, y is the limit itself. ",
    detections=_found_in_time,
)
NUMBERS = Response(
    "finite numbers", lambda survey: np.isfinite(survey.y), "observation=Scores()", detections=_anything
)
_KINDS = (DETECTIONS, CERTAINTIES, states_up_to(5), COUNTS, TIMES)

"""The kinds of response that models take, and the error for the wrong kind."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from occzoo.errors import InputError
from occzoo.survey import Survey


def describe_visit(survey: Survey, row: int) -> str:
    visit = survey.visits.iloc[row]
    ids = [f"{name} {visit[name]!r}" for name in ("site", "season", "unit") if name in visit.index]
    return ", ".join([*ids, f"visit {visit['visit']}"])


def by_species(survey: Survey, column: str, species: tuple[str, ...], default: float = 1.0) -> np.ndarray:
    """A visit covariate, visit by species; the default where it is absent or the species went unrecorded."""
    values = np.full((len(survey.y), len(species)), default)
    if column in survey.columns:
        for at, name in enumerate(species):
            recorded = ~np.isnan(survey.y[:, survey.species.index(name)])
            found = survey.covariates("visit", [column], species=name, needed=recorded)[column]
            values[:, at] = found.astype(float).fillna(default)
    return values


@dataclass(frozen=True)
class Response:
    description: str
    accepts: Callable[[Survey], np.ndarray]  # which cells of y are of this kind
    takes_trials: bool = False

    def detections(self, survey: Survey) -> Callable[[np.ndarray], np.ndarray]:
        """What turns any records of this survey into amounts detected: 0 where none was, or none was recorded."""
        return np.nan_to_num

    def check(self, survey: Survey, model: str) -> None:
        if not self.takes_trials and (by_species(survey, "trials", survey.species) != 1).any():
            raise InputError(f"{model} needs a record for each visit, not totals out of `trials` visits.")
        wrong = ~(self.accepts(survey) | np.isnan(survey.y))
        if wrong.any():
            row, column = np.argwhere(wrong)[0]
            species = f", species {survey.species[column]!r}" if survey.species[column] else ""
            raise InputError(
                f"{model} takes {self.description}, but y is {survey.y[row, column]:g} at "
                f"{describe_visit(survey, row)}{species}. Reduce counts to detections (1 wherever y is above 0), "
                "or give trials= if y counts the visits with a detection."
            )


def _zero_up_to(survey: Survey, most: np.ndarray | float) -> np.ndarray:
    return (survey.y <= most) & (survey.y == np.floor(survey.y))


DETECTIONS = Response(
    "detections (0 or 1)", lambda s: _zero_up_to(s, by_species(s, "trials", s.species)), takes_trials=True
)
SINGLE_DETECTIONS = Response("detections (0 or 1)", lambda s: _zero_up_to(s, 1))

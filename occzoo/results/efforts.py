"""The effort for which a quantity is predicted."""

from collections.abc import Iterable

from occzoo.zoo.binding import BoundModel
from occzoo.zoo.structure import Predictor


def at_full_effort(bound: BoundModel, predictors: Iterable[Predictor]) -> dict[str, bool]:
    """For each species whose visits these describe, whether that is a visit of the survey's full effort."""
    own = {p.key: p for c in bound.components for p in c.observation_predictors if len(p.members) == 1}
    named = {p.members[0] for p in own.values() if "effort" in p.formula.columns}
    scaled = bool(bound.model.effort and bound.survey.full_effort)
    return {p.members[0]: scaled and p.members[0] not in named for p in predictors if p.key in own}

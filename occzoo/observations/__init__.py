"""Observations: what a visit records, given the state. Give one to any model as `observation=`."""

from occzoo.observations.base import Observation
from occzoo.observations.classes import Classes
from occzoo.observations.counts import Counts
from occzoo.observations.detections import Detections
from occzoo.observations.distances import Distances
from occzoo.observations.individuals import Individuals
from occzoo.observations.removals import Removals
from occzoo.observations.responses import COUNTS, DETECTIONS
from occzoo.observations.scores import Scores
from occzoo.observations.times import Times
from occzoo.observations.visits import Visits

__all__ = [
    "COUNTS",
    "DETECTIONS",
    "Classes",
    "Counts",
    "Detections",
    "Distances",
    "Individuals",
    "Observation",
    "Removals",
    "Scores",
    "Times",
    "Visits",
]

OBSERVATIONS: tuple[type[Observation], ...] = (
    Detections,
    Counts,
    Times,
    Classes,
    Scores,
    Individuals,
    Removals,
    Distances,
)

"""The readers' keywords, for editors and type checkers. `Roles` and `Options` hold their defaults and checks."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from occzoo.readers.sources import Source


class SurveyKeywords(TypedDict, total=False):
    site: str | Sequence[str] | None
    species: str | Sequence[str] | None
    season: str | None
    unit: str | None
    visit: str | None
    y: str | Sequence[str] | None
    effort: Source | Literal[False] | None
    trials: str | Literal[False] | None
    limit: str | None
    validated: str | None
    traits: Source | None
    season_order: Sequence[Any] | str | None
    full_effort: float | None
    factors: Sequence[str]
    decimal: str | None
    dayfirst: bool | None
    sheet: str | Mapping[str, str] | None
    header: bool
    join: str
    encoding: str | None
    visits_per_season: int | Sequence[int] | None
    zero_fill: bool | None
    checklists: Source | None
    groups: int | None
    dims: Sequence[str] | None


class CameraKeywords(TypedDict, total=False):
    species: Any
    event_gap: Any
    occasion_start: Any
    effort_from: str
    downtime: Any
    count: str | None
    confidence: str | None
    min_confidence: float | None
    overlap: str
    dates_as: str
    timezone: Any
    dayfirst: bool | None
    decimal: str | None
    encoding: str | None
    factors: Sequence[str]
    crs: Any
    site: str | None
    deployment: str | None
    camera: str | None
    species_column: str | None
    time: str | Sequence[str]
    start: str | Sequence[str]
    end: str | Sequence[str]
    longitude: str | None
    latitude: str | None
    easting: str | None
    northing: str | None

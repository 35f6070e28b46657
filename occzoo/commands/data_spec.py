"""The [data] table of a spec, and files named on the command line, to a Survey."""

import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from occzoo import datasets
from occzoo.errors import InputError
from occzoo.readers import read_survey
from occzoo.readers.acoustics import is_birdnet, read_acoustic_data
from occzoo.readers.cameras import is_camera_export, read_camera_data
from occzoo.readers.ebird import ebird_file_kind, read_ebird
from occzoo.readers.folders import MANIFEST
from occzoo.readers.roles import TABLE_SUFFIXES
from occzoo.survey import Survey
from occzoo.survey.combining import combine

# The key that names the main file chooses the reader.
_READERS: dict[str, Callable[..., Survey]] = {
    "detections": read_survey,
    "source": read_camera_data,
    "observations": read_ebird,
    "results": read_acoustic_data,
}
_FILTERS = ("protocols", "max_minutes", "max_km", "max_observers", "max_visits")
_TABLE_KEYS = (
    *_READERS,
    "cameras",
    "downtime",
    "checklists",
    "recordings",
    "validated",
    "sites",
    "seasons",
    "visits",
    "effort",
    "traits",
)


class Closed(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Open(BaseModel):
    """Further keys are keywords of the function that takes them, which refuses those it does not know."""

    model_config = ConfigDict(extra="allow", strict=True)


class _Selection(Closed):
    species: str | list[str] | None = None
    seasons: str | int | list[str | int] | None = None
    sites: str | int | list[str | int] | None = None


class _Pooling(Closed):
    n: int | str
    combine: Literal["sum", "max"] | None = None
    date: str | None = None
    start: str = "site"


class Data(Open):
    dataset: str | None = None
    surveys: dict[str, "Data"] = {}
    sources: dict[str, "Data"] = {}
    combine: str | None = None
    select: _Selection | None = None
    with_covariates: dict[str, Any] = {}
    drop_missing: str | list[str] = []
    to_detections: bool = False
    pool: int | str | _Pooling | None = None
    pca: dict[str, list[str]] = {}

    def read(self, folder: Path) -> Survey:
        survey = self._read_tables(folder)
        if self.select:
            survey = survey.select(**self.select.model_dump())
        if self.with_covariates:
            survey = survey.with_covariates(**_with_paths(self.with_covariates, folder))
        if self.drop_missing:
            survey = survey.drop_missing(
                *[self.drop_missing] if isinstance(self.drop_missing, str) else self.drop_missing
            )
        if self.to_detections:
            survey = survey.to_detections()
        if self.pool is not None:
            survey = (
                survey.pool(**self.pool.model_dump())
                if isinstance(self.pool, _Pooling)
                else survey.pool(self.pool)
            )
        for name, columns in self.pca.items():
            survey = survey.with_pca(name, columns)
        return survey

    def _read_tables(self, folder: Path) -> Survey:
        keywords = dict(self.model_extra or {})
        given = [key for key in ("dataset", "surveys", "sources") if getattr(self, key)]
        if given and (others := [*given[1:], *keywords]):
            raise InputError(f"[data] has {given[0]}, so it takes no {others[0]!r}.")
        if bool(self.surveys) != bool(self.combine):
            raise InputError(
                'Give both combine = "season" (or "species", or "site") and a [data.surveys.NAME] for each.'
            )
        if self.combine:
            return combine({name: each.read(folder) for name, each in self.surveys.items()}, self.combine)
        if self.sources:
            return combine({name: each.read(folder) for name, each in self.sources.items()}, "source")
        if self.dataset:
            return datasets.load(self.dataset)
        if len(kinds := [key for key in _READERS if key in keywords]) != 1:
            raise InputError(
                "[data] needs one of detections, source (camera data), observations (eBird), results (BirdNET), "
                f"surveys, sources and dataset. It has {', '.join(keywords) or 'no keys'}."
            )
        # Only beside detections are the seasons a table. Elsewhere they are date ranges.
        ranges = {"seasons": keywords.pop("seasons", None)} if kinds != ["detections"] else {}
        reader, keywords = _READERS[kinds[0]], _with_paths(keywords, folder) | ranges
        # TOML has no None, which turns a filter off.
        keywords |= {key: None for key in _FILTERS if keywords.get(key) is False}
        try:
            inspect.signature(reader).bind(**keywords)
        except TypeError as error:
            raise InputError(f"[data] takes the keywords of {reader.__name__}: {error}.") from None
        return reader(**keywords)


def _with_paths(keywords: dict[str, Any], folder: Path) -> dict[str, Any]:
    return keywords | {key: _located(keywords[key], folder, key) for key in _TABLE_KEYS if key in keywords}


def _located(value: Any, folder: Path, key: str) -> Any:
    """A path relative to the spec. `effort` and `validated` may instead name a column."""
    if isinstance(value, dict):
        return {name: _located(item, folder, key) for name, item in value.items()}
    if key in ("effort", "validated") and not str(value).lower().endswith(TABLE_SUFFIXES):
        return value
    if not isinstance(value, str):
        raise InputError(f"[data] {key} must be the name of a file, not {value!r}.")
    return folder / Path(value).expanduser()


def read_files(files: Sequence[Path], keywords: dict[str, Any]) -> Survey:
    """The files are told apart by their headings, or else by which reader takes them."""

    def read(*roles: str) -> Survey:
        if len(files) > len(roles):
            raise InputError(f"Expected at most {len(roles)} files: {', '.join(roles)}.")
        return Data.model_validate(dict(zip(roles, map(str, files), strict=False)) | keywords).read(Path())

    if (files[0] / MANIFEST).exists():
        return read("detections", "sites", "seasons")
    encoding = keywords.get("encoding")
    if kind := ebird_file_kind(files[0], encoding):
        return read(kind, "checklists" if kind == "observations" else "observations")
    if is_birdnet(files[0], encoding):
        return read("results", "recordings")
    if "effort_from" in keywords or is_camera_export(files[0]):
        return read("source", "sites")
    try:
        return read("detections", "sites", "seasons")
    except InputError as as_detections:
        if len(files) == 1:
            raise
        try:
            return read("source", "cameras", "sites")
        except InputError as as_records:
            raise InputError(
                f"These files cannot be read.\nAs detections and sites: {as_detections}\n"
                f"As camera records and deployments: {as_records}"
            ) from None

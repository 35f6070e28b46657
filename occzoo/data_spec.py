"""The [data] table of a spec, and files named on the command line, to a Survey."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from occzoo import datasets
from occzoo.errors import InputError
from occzoo.readers import read_survey
from occzoo.readers.cameras import is_camera_export, read_camera_data
from occzoo.readers.folders import MANIFEST
from occzoo.survey import Survey

_TABLE_KEYS = ("detections", "source", "cameras", "sites", "seasons", "visits", "effort", "traits")
_FILE_ENDINGS = (".csv", ".tsv", ".txt", ".xlsx")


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
        if self.dataset:
            if keywords:
                raise InputError(f"[data] has dataset, so it takes no {next(iter(keywords))!r}.")
            return datasets.load(self.dataset)
        if ("source" in keywords) == ("detections" in keywords):
            raise InputError(
                "[data] needs one of detections, source (camera data) and dataset. "
                f"It has {', '.join(keywords) or 'no keys'}."
            )
        if "detections" in keywords:
            return read_survey(**_with_paths(keywords, folder))
        seasons = keywords.pop("seasons", None)  # date ranges here, not a table
        return read_camera_data(**_with_paths(keywords, folder), seasons=seasons)


def _with_paths(keywords: dict[str, Any], folder: Path) -> dict[str, Any]:
    return keywords | {key: _located(keywords[key], folder, key) for key in _TABLE_KEYS if key in keywords}


def _located(value: Any, folder: Path, key: str) -> Any:
    """A path relative to the spec. `effort` may instead name a column, or be false."""
    if isinstance(value, dict):
        return {name: _located(item, folder, key) for name, item in value.items()}
    if key == "effort" and not str(value).lower().endswith(_FILE_ENDINGS):
        return value
    if not isinstance(value, str):
        raise InputError(f"[data] {key} must be the name of a file, not {value!r}.")
    return folder / Path(value).expanduser()


def read_files(files: Sequence[Path], keywords: dict[str, Any]) -> Survey:
    """An export and its sites; detections, sites and seasons; or camera records, cameras and sites."""

    def read(*roles: str) -> Survey:
        if len(files) > len(roles):
            raise InputError(f"Expected at most {len(roles)} files: {', '.join(roles)}.")
        return Data.model_validate(dict(zip(roles, map(str, files), strict=False)) | keywords).read(Path())

    if is_camera_export(files[0]) and not (files[0] / MANIFEST).exists():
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

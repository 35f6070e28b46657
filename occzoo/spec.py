"""TOML specs: the data, the model and the sampler's settings of one analysis."""

import tomllib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from occzoo import datasets
from occzoo.errors import InputError, suggestion
from occzoo.inference.settings import Settings
from occzoo.predictors.priors import Prior
from occzoo.survey import Survey, read_survey
from occzoo.zoo.catalogue import model_class
from occzoo.zoo.model import Model

_TABLE_KEYS = ("detections", "sites", "seasons", "effort", "traits")
_FILE_ENDINGS = (".csv", ".tsv", ".txt", ".xlsx")


class _Closed(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class _Open(BaseModel):
    """Further keys are keywords of the function that takes them, which refuses those it does not know."""

    model_config = ConfigDict(extra="allow", strict=True)


class _Selection(_Closed):
    species: str | list[str] | None = None
    seasons: str | int | list[str | int] | None = None
    sites: str | int | list[str | int] | None = None


class _Data(_Open):
    dataset: str | None = None
    select: _Selection | None = None
    drop_missing: str | list[str] = []
    pca: dict[str, list[str]] = {}


class _Prior(_Open):
    name: str
    on: Literal["sd", "precision"] = "sd"


class _Model(_Open):
    kind: str
    priors: dict[str, _Prior] = {}


class _File(_Closed):
    data: _Data
    model: _Model
    fit: dict[str, Any] = {}


@dataclass(frozen=True)
class Spec:
    survey: Survey
    model: Model
    settings: dict[str, Any]  # keywords of `model.fit`


def read_spec(path: str | Path) -> Spec:
    """Read and check a spec, and the data that it names."""
    path = Path(path)
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if isinstance(model := content.get("model"), dict) and "name" in (model.get("priors") or ()):
            model["priors"] = {"*": model["priors"]}
        file = _File.model_validate(content)
        Settings.read(**{key: value for key, value in file.fit.items() if key != "progressbar"})
        model = _read_model(file.model)
        return Spec(_read_data(file.data, path.parent), model, file.fit)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise InputError(
            f"In {path}: {'; '.join(faults).replace('Extra inputs are not permitted', 'unknown key')}."
        ) from None
    except (InputError, tomllib.TOMLDecodeError, UnicodeDecodeError, OSError) as error:
        raise InputError(f"In {path}: {error}") from None


def _read_model(section: _Model) -> Model:
    kind, keywords = model_class(section.kind), dict(section.model_extra or {})
    known = [field.name for field in fields(kind)]
    for key, value in keywords.items():
        if key not in known:
            raise InputError(f"[model] has the unknown key {key!r}. {suggestion(key, known)}")
        if key in kind.processes:  # TOML has no None, so false stands for it
            unset = (
                {k: None if v is False else v for k, v in value.items()} if isinstance(value, dict) else value
            )
            keywords[key] = None if value is False else unset
    priors = {key: Prior(**prior.model_dump()) for key, prior in section.priors.items()}
    return kind(**keywords, priors=priors)


def _read_data(section: _Data, folder: Path) -> Survey:
    keywords = dict(section.model_extra or {})
    if section.dataset and keywords:
        raise InputError(f"[data] has dataset, so it takes no {next(iter(keywords))!r}.")
    if not section.dataset and "detections" not in keywords:
        raise InputError(f"[data] needs detections or dataset. It has {', '.join(keywords) or 'neither'}.")
    keywords |= {key: _located(keywords[key], folder, key) for key in _TABLE_KEYS if key in keywords}
    survey = datasets.load(section.dataset) if section.dataset else read_survey(**keywords)
    if section.select:
        survey = survey.select(**section.select.model_dump())
    if section.drop_missing:
        survey = survey.drop_missing(
            *[section.drop_missing] if isinstance(section.drop_missing, str) else section.drop_missing
        )
    for name, columns in section.pca.items():
        survey = survey.with_pca(name, columns)
    return survey


def _located(value: Any, folder: Path, key: str) -> Any:
    """A path relative to the spec. `effort` may instead name a column."""
    if isinstance(value, dict):
        return {name: _located(item, folder, key) for name, item in value.items()}
    if not isinstance(value, str):
        raise InputError(f"[data] {key} must be the name of a file, not {value!r}.")
    is_column = key == "effort" and not value.lower().endswith(_FILE_ENDINGS)
    return value if is_column else folder / Path(value).expanduser()

"""TOML specs: the data, the model and the sampler's settings of one analysis."""

import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from occzoo.commands.data_spec import Closed, Data, Open, read_files
from occzoo.errors import InputError
from occzoo.inference.settings import Settings
from occzoo.model.base import Model
from occzoo.predictors.priors import Prior
from occzoo.survey import Survey
from occzoo.zoo.catalogue import rebuild


class _Prior(Open):
    name: str
    on: Literal["sd", "precision"] = "sd"


class _Model(Open):
    kind: str
    priors: dict[str, _Prior] = {}


class _File(Closed):
    data: Data
    model: _Model
    fit: dict[str, Any] = {}


@dataclass(frozen=True)
class Spec:
    survey: Survey
    model: Model
    settings: dict[str, Any]  # keywords of `model.fit`

    def sampler(self, default_seed: int) -> Settings:
        return Settings.read(**{"seed": default_seed} | self.settings | {"progressbar": None})


@contextmanager
def plain_faults(where: object) -> Iterator[None]:
    """Turn whatever is wrong with some TOML into one InputError that says where."""
    try:
        yield
    except ValidationError as error:
        faults = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise InputError(
            f"In {where}: {faults.replace('Extra inputs are not permitted', 'unknown key')}."
        ) from None
    except RecursionError:
        raise InputError(f"In {where}: lists or tables are nested too deeply. Flatten them.") from None
    except (InputError, tomllib.TOMLDecodeError, UnicodeDecodeError, OSError) as error:
        raise InputError(f"In {where}: {error}") from None


def _content(path: str | Path) -> dict[str, Any]:
    return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))


def read_spec(path: str | Path) -> Spec:
    """Read and check a spec, and the data that it names.

    Args:
        path: A TOML file, as `occzoo fit` takes.

    Returns:
        Its `survey`, `model` and `settings`, which are keywords of `model.fit`.

    Example:
        >>> spec = oz.read_spec("spec.toml")
        >>> spec.model.fit(spec.survey, **spec.settings)
    """
    with plain_faults(path):
        content = _content(path)
        if (
            isinstance(model := content.get("model"), dict)
            and isinstance(model.get("priors"), dict)
            and "name" in model["priors"]
        ):
            model["priors"] = {"*": model["priors"]}
        file = _File.model_validate(content)
        Settings.read(**file.fit | {"progressbar": None})
        model = _read_model(file.model)
        return Spec(file.data.read(Path(path).parent), model, file.fit)


def read_data(files: Sequence[Path], settings: Sequence[str]) -> Survey:
    """The survey of a spec, or of data files. Each setting is a line of [data], with quotes optional."""
    keywords: dict[str, Any] = {}
    for setting in settings:
        key, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, such as site=Station, not {setting!r}.")
        try:
            keywords |= tomllib.loads(setting)
        except (tomllib.TOMLDecodeError, RecursionError):
            keywords[key.strip()] = value.strip()
    with plain_faults(", ".join(map(str, files))):
        if [file.suffix for file in files] == [".toml"]:
            return Data.model_validate(_content(files[0]).get("data", {}) | keywords).read(files[0].parent)
        return read_files(files, keywords)


def _read_model(section: _Model) -> Model:
    priors = {key: Prior(**prior.model_dump()) for key, prior in section.priors.items()}
    return rebuild({"kind": section.kind, **(section.model_extra or {}), "priors": priors})

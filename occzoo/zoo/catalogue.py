"""Every model, by the name that specs and saved fits use."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from occzoo.errors import InputError, suggestion
from occzoo.model.base import Model
from occzoo.observations import OBSERVATIONS, Observation
from occzoo.registry import is_outside, outside_class, outside_name, registered
from occzoo.zoo.abundance import NMixture, RoyleNichols
from occzoo.zoo.autologistic import Autologistic
from occzoo.zoo.community import Community
from occzoo.zoo.cooccurrence import Cooccurrence
from occzoo.zoo.count_detection import CountDetection
from occzoo.zoo.dynamic import Dynamic
from occzoo.zoo.dynamic_cooccurrence import DynamicCooccurrence
from occzoo.zoo.false_positive import FalsePositive
from occzoo.zoo.multiscale import MultiScale
from occzoo.zoo.multistate import MultiState
from occzoo.zoo.occupancy import Occupancy
from occzoo.zoo.time_to_detection import TimeToDetection

_ZOO: list[type[Model]] = [
    Occupancy,
    Cooccurrence,
    Community,
    Dynamic,
    Autologistic,
    DynamicCooccurrence,
    RoyleNichols,
    NMixture,
    FalsePositive,
    MultiState,
    MultiScale,
    TimeToDetection,
    CountDetection,
]
MODELS = {model.kind: model for model in _ZOO}
_OBSERVATIONS = {each.__name__.lower(): each for each in OBSERVATIONS}


def _kind_named(name: str, base: type, own: Mapping[str, type]) -> Any:
    """Letter case, hyphens and underscores do not matter, so a class's own name serves too."""
    if found := outside_class(name, base):
        return found
    known = {**registered(base), **own}
    for each, kind in reversed(known.items()):
        if _plain(each) == _plain(name):
            return kind
    raise InputError(f"There is no {base.__name__.lower()} of the kind {name!r}. {suggestion(name, known)}")


def _plain(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")


def describe(model: Model) -> dict[str, Any]:
    """The model as plain data, shaped like a spec's table. A class from outside is only named."""
    settings = model.settings()
    if isinstance(model.observation, Mapping):
        settings["observation"] = {source: _described(each) for source, each in model.observation.items()}
    elif model.observation:
        settings["observation"] = _described(model.observation)
    return {"kind": outside_name(type(model)) if is_outside(type(model)) else model.kind, **settings}


def _described(observation: Observation) -> dict[str, Any]:
    kind = type(observation)
    return {
        "kind": outside_name(kind) if is_outside(kind) else kind.__name__.lower(),
        **observation.settings(),
    }


def rebuild(description: Mapping[str, Any]) -> Model:
    """The reverse of `describe`. False stands for a formula of None, which TOML lacks."""
    keywords = dict(description)
    if isinstance(observation := keywords.get("observation"), Mapping):
        if observation and all(isinstance(each, Mapping) for each in observation.values()):
            keywords["observation"] = {
                source: _built(each, Observation, _OBSERVATIONS, f"[model.observation.{source}]")
                for source, each in observation.items()
            }
        else:
            keywords["observation"] = _built(observation, Observation, _OBSERVATIONS, "[model.observation]")
    return _built(keywords, Model, MODELS, "[model]")


def _built(description: Mapping[str, Any], base: type, own: Mapping[str, type], where: str) -> Any:
    keywords = dict(description)
    if not isinstance(name := keywords.pop("kind", None), str):
        raise InputError(f"{where} needs a kind. {suggestion('', own)}")
    kind = _kind_named(name, base, own)
    defaults = {each.name: each.default for each in fields(kind)}
    for key, value in keywords.items():
        if key not in defaults:
            raise InputError(f"{where} has the unknown key {key!r}. {suggestion(key, defaults)}")
        if isinstance(value, dict):
            keywords[key] = {name: None if text is False else text for name, text in value.items()}
        elif value is False and not isinstance(defaults[key], bool):
            keywords[key] = None
    return kind(**keywords)

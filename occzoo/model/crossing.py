"""Which observation a model has, which pairings make sense, and the processes of the two together."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import TYPE_CHECKING, NamedTuple

from occzoo.errors import InputError, listing
from occzoo.observations import OBSERVATIONS, Observation
from occzoo.predictors.processes import UNSTATED, Described, Process, label_of

if TYPE_CHECKING:
    from occzoo.model.base import Model

_STATES = {
    "presence": "presence or absence",
    "number": "a number of individuals",
    "class": "one of several classes",
}
_POOLED = (
    " The rows of 'community' are the means over species, their sds, and the effects of traits. Each species' own "
    "coefficient is drawn from those, so rare species borrow from common ones."
)


def own_keywords(model: "Model") -> list[str]:
    """The model's keywords that go to its own observation."""
    return [
        each.name
        for each in fields(model)
        if each.name in model.own_observation.__dataclass_fields__
        and each.name not in model.processes
        and not model.own_observation.__dataclass_fields__[each.name].kw_only
    ]


def observations_of(model: "Model") -> dict[str, Observation]:
    """By source. A plain survey is one source, without a name."""
    given = model.observation
    if given is None:
        given = model.own_observation(**{name: getattr(model, name) for name in own_keywords(model)})
    by_source = given if isinstance(given, Mapping) else {"": given}
    return {source: model.observing(each) for source, each in by_source.items()}


def _require_visible(model: "Model", observation: Observation, kinds: set[str]) -> None:
    name = type(model).__name__
    if not kinds & set(observation.sees):
        fitting = [each.__name__ for each in OBSERVATIONS if kinds & set(each.sees)]
        needed = " or ".join(_STATES[kind] for kind in observation.sees)
        raise InputError(
            f"{type(observation).__name__} needs a state that is {needed}, "
            f"and that of {name} is {_STATES[model.state_kind]}. {name} takes the observations {listing(fitting)}."
            + " Others may join it as further sources."
            * (kinds == {"class"})
        )
    for keyword, process in observation.active_processes().items():
        if process.among != "species" and not model.interacting:
            raise InputError(
                f"{keyword} is between species that share a state, and those of {name} do not. Leave it out, or use "
                "Cooccurrence or DynamicCooccurrence."
            )


def require_sensible(model: "Model") -> None:
    name, kinds = type(model).__name__, {model.state_kind}
    if model.observation is not None:
        _require_alone(model)
    observations = observations_of(model).values()
    if model.state_kind == "class" and any("class" in each.sees for each in observations):
        kinds.add("presence")  # one source that tells the classes apart is enough
    for observation in observations:
        _require_visible(model, observation, kinds)
    if model.community and model.interacting:
        raise InputError(
            f"community=True is for models of one species, and the species of {name} interact. Leave it out, or use "
            "a model such as Occupancy or Dynamic."
        )
    for owner, keyword, process, _ in labelled_processes(model).values() if model.community else ():
        if isinstance(getattr(owner, keyword), dict) and not process.parts:
            raise InputError(
                f"A community pools coefficients across species, so {keyword} takes one formula."
            )


def _require_alone(model: "Model") -> None:
    given = (
        list(model.observation.values()) if isinstance(model.observation, Mapping) else [model.observation]
    )
    for each in given or [model.observation]:
        if isinstance(each, type):
            raise InputError(f"observation= takes an instance. Write {each.__name__}(), with parentheses.")
        if not isinstance(each, Observation):
            raise InputError(
                "observation= takes one of occzoo.observations, such as Counts(rate='~ wind'), or a dict of them by "
                f"source, not {each!r:.60}."
            )
    for name in own_keywords(model):
        default, value = model.__dataclass_fields__[name].default, getattr(model, name)
        if (value is not default) if default is UNSTATED else (value != default):
            raise InputError(
                f"observation= replaces the model's own observation, to which {name}= belongs. Leave {name}= out, "
                f"and give the formulas to {type(given[0]).__name__}(...)."
            )


class Labelled(NamedTuple):
    owner: Described  # whose keyword it is
    keyword: str
    process: Process
    source: str = ""


def labelled_processes(model: "Model") -> dict[str, Labelled]:
    found = {name: Labelled(model, name, process) for name, process in model.active_processes().items()}
    subject = model.subject or "one individual" * (model.state_kind == "number")
    for source, observation in observations_of(model).items():
        for at, (name, process) in enumerate(observation.active_processes().items()):
            meaning = process.meaning.replace("{subject}", subject or "a species that is present")
            about = " and ".join(filter(None, [process.subject, subject * (at == 0)]))
            label = label_of(source, name)
            label = (
                f"{type(observation).__name__.lower().removesuffix('s')}_{name}" if label in found else label
            )
            found[label] = Labelled(
                observation, name, replace(process, meaning=meaning, subject=about), source
            )
    pooled = _POOLED * model.community
    return {
        label: each._replace(process=replace(each.process, meaning=each.process.meaning + pooled))
        for label, each in found.items()
    }

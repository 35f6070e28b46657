"""Which observation a model has, which pairings make sense, and the processes of the two together."""

from dataclasses import fields, replace
from typing import TYPE_CHECKING

from occzoo.errors import InputError, listing
from occzoo.observations import OBSERVATIONS, Observation
from occzoo.predictors.processes import UNSTATED, Described, Process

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


def observation_of(model: "Model") -> Observation:
    own = {name: getattr(model, name) for name in own_keywords(model)}
    return model.observing(model.own_observation(**own) if model.observation is None else model.observation)


def require_sensible(model: "Model") -> None:
    name = type(model).__name__
    if model.observation is not None:
        _require_alone(model)
    observation = observation_of(model)
    if model.state_kind not in observation.sees:
        fitting = [each.__name__ for each in OBSERVATIONS if model.state_kind in each.sees]
        needed = " or ".join(_STATES[kind] for kind in observation.sees)
        raise InputError(
            f"{type(observation).__name__} needs a state that is {needed}, "
            f"and that of {name} is {_STATES[model.state_kind]}. {name} takes the observations {listing(fitting)}."
        )
    for keyword, process in observation.active_processes().items():
        if process.among != "species" and not model.interacting:
            raise InputError(
                f"{keyword} is between species that share a state, and those of {name} do not. Leave it out, or use "
                "Cooccurrence or DynamicCooccurrence."
            )
    if model.community and model.interacting:
        raise InputError(
            f"community=True is for models of one species, and the species of {name} interact. Leave it out, or use "
            "a model such as Occupancy or Dynamic."
        )
    for owner, keyword, process in labelled_processes(model).values() if model.community else ():
        if isinstance(getattr(owner, keyword), dict) and not process.parts:
            raise InputError(
                f"A community pools coefficients across species, so {keyword} takes one formula."
            )


def _require_alone(model: "Model") -> None:
    if isinstance(model.observation, type):
        raise InputError(
            f"observation= takes an instance. Write {model.observation.__name__}(), with parentheses."
        )
    if not isinstance(model.observation, Observation):
        raise InputError(
            f"observation= takes one of occzoo.observations, such as Counts(rate='~ wind'), "
            f"not {model.observation!r:.60}."
        )
    for name in own_keywords(model):
        default, value = model.__dataclass_fields__[name].default, getattr(model, name)
        if (value is not default) if default is UNSTATED else (value != default):
            raise InputError(
                f"observation= replaces the model's own observation, to which {name}= belongs. Leave {name}= out, "
                f"and give the formulas to {type(model.observation).__name__}(...)."
            )


def labelled_processes(model: "Model") -> dict[str, tuple[Described, str, Process]]:
    """By label: whose keyword each is, that keyword, and the process."""
    found: dict[str, tuple[Described, str, Process]] = {
        name: (model, name, process) for name, process in model.active_processes().items()
    }
    observation, subject = (
        observation_of(model),
        model.subject or "one individual" * (model.state_kind == "number"),
    )
    for at, (name, process) in enumerate(observation.active_processes().items()):
        meaning = process.meaning.replace("{subject}", subject or "a species that is present")
        about = " and ".join(filter(None, [process.subject, subject * (at == 0)]))
        label = f"{type(observation).__name__.lower().removesuffix('s')}_{name}" if name in found else name
        found[label] = observation, name, replace(process, meaning=meaning, subject=about)
    pooled = _POOLED * model.community
    return {
        label: (owner, keyword, replace(process, meaning=process.meaning + pooled))
        for label, (owner, keyword, process) in found.items()
    }

"""What a figure must say of the prediction that it draws."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from occzoo.model.binding import BoundModel
from occzoo.model.structure import Quantity
from occzoo.predictors.expressions import level_text
from occzoo.predictors.processes import Predictor
from occzoo.results.efforts import at_full_effort
from occzoo.results.profiles import Profile


def sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))


def output_labels(quantity: Quantity) -> list[str]:
    return [", ".join(labels) for labels in zip(*quantity.outputs.values(), strict=True)] or [""]


def settings_text(values: Mapping[str, Any]) -> str:
    def text(value: Any) -> str:
        return (
            f"{round(value, 10) + 0.0:.4g}"
            if isinstance(value, float) and abs(value) < 1e4
            else level_text(round(value) if isinstance(value, float) else value)
        )

    return ", ".join(f"{name} = {text(value)}" for name, value in values.items())


def effort_note(bound: BoundModel, predictors: Iterable[Predictor]) -> str:
    scaled = at_full_effort(bound, predictors := list(predictors))
    if not any(scaled.values()):
        return ""
    survey = bound.layout.views[max(each.source for each in predictors)]
    whose = "" if all(scaled.values()) else f" ({', '.join(name for name in scaled if scaled[name])})"
    return f"For a visit with {settings_text({'effort': survey.full_effort})}{whose}."


def profile_note(bound: BoundModel, profiles: Sequence[Profile], at: Mapping[str, Any]) -> str:
    """How the covariates that do not vary in the figure were dealt with. The user fixed those in `at`."""
    held: dict[str, Any] = {}
    for profile in profiles:
        held |= {name: at[name] for name in profile.needed if name in at} | profile.held
    dropped = dict.fromkeys(name for profile in profiles for name in profile.dropped)
    averages = (
        f"Averaged over {each.over}, for {' and '.join(n + ' effects' * (n == 'site') for n in each.averaged)}."
        for each in profiles
        if each.averaged
    )
    return sentences(
        f"Held at {settings_text(held)}." if held else "",
        *dict.fromkeys(averages),
        f"For a typical group, not the mean of groups: without {', '.join(dropped)}." if dropped else "",
        effort_note(bound, (p for profile in profiles for p in profile.quantity.predictors)),
    )

"""The sampler's settings for a model, where the user leaves them open."""

from dataclasses import replace

from occzoo.inference.settings import Settings
from occzoo.inference.whitening import Whitening
from occzoo.predictors.parameters import Parameters

CAREFUL = 0.95  # a target acceptance for funnels and curved ridges
SHORTER_STEPS = (CAREFUL, 0.99)  # and those for a run that diverged, in turn
_MOST_TO_WHITEN, _MOST_FOR_LOW_RANK = 250, 120  # parameters, beyond which each costs more than it saves
_MANY_EFFECTS = 500


def adaptation_for(settings: Settings, parameters: Parameters) -> str:
    """A graph's coordinates are PyMC's own, so nutpie must learn their shape."""
    if settings.engine == "pymc" and settings.adaptation in (None, "pilot"):
        return "low_rank" if len(parameters) <= _MOST_FOR_LOW_RANK else "diag"
    return settings.adaptation or ("pilot" if len(parameters) <= _MOST_TO_WHITEN else "diag")


def complete(settings: Settings, parameters: Parameters, whitening: Whitening | None = None) -> Settings:
    """With a `whitening`, they follow the shape that it measured. Without, they go by the kind of model."""
    n_effects, least_depth = parameters.is_effect.sum(), 0
    if whitening:
        tune, accept = (
            200 if whitening.is_bent else 100,
            CAREFUL if n_effects and not whitening.is_normal else 0.8,
        )
    elif n_effects:
        # Very many effects keep the steps short anyway.
        tune, accept = (400, 0.85) if n_effects > _MANY_EFFECTS else (600, CAREFUL)
        least_depth = 4 * ((parameters.roles == "scale").sum() > 1)
    else:
        tune, accept = 400, 0.8
    # Trajectories turn back in the quick directions before the slow ones, such as scales and loadings, have moved.
    if n_effects > 4 * _MANY_EFFECTS or any(term.mixes_slowly for _, term, _ in parameters.terms()):
        least_depth = 6
    return replace(
        settings,
        tune=settings.tune or tune,
        target_accept=settings.target_accept or accept,
        min_treedepth=int(least_depth) if settings.min_treedepth is None else settings.min_treedepth,
        adaptation=adaptation_for(settings, parameters),
    )

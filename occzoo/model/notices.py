"""What the data cannot tell a model, whatever the sampler does."""

import numpy as np

from occzoo.errors import listing
from occzoo.model.binding import BoundModel

_RIDGE_SD, _RIDGE_CORRELATION = 0.4, -0.9  # of log abundance, whose interval then spans a factor of 5
_DRAWS, _MOST_SWAPPED = 200, 0.1


def notices(bound: BoundModel, working: np.ndarray) -> list[str]:
    survey, found = bound.survey, []
    detected = bound.detector()(survey.y) > 0
    if unseen := [
        name or "The species" for name, own in zip(survey.species, detected.T, strict=True) if not own.any()
    ]:
        found.append(f"{listing(unseen)}: never detected, so the prior drives occupancy and detection.")
    single = np.bincount(bound.layout.unit_of_visit).max() < 2 and "trials" not in survey.columns
    if single and all(each.needs_repeats for each in bound.observations.values()):
        found.append("No site has a repeat visit, so little but the prior tells absence from non-detection.")
    draws = working[:: -(-len(working) // _DRAWS)]
    found += [*_never_together(bound, detected), *_only_the_product(bound, draws), *_swapped(bound, draws)]
    for source, observation in bound.observations.items():
        found += observation.notices(bound.layout.views[source])
    return found + bound.model.notices(bound, working)


def whose(bound: BoundModel, species: list[str]) -> str:
    """The start of a notice about some of the species."""
    return f"{listing(species)}: " * (len(bound.survey.species) > 1)


def _average(bound: BoundModel, key: tuple[str, str], draws: np.ndarray) -> np.ndarray:
    predictor = bound.predictors[key]
    return bound.evaluator.at_fitted_rows(predictor, draws)[:, bound.layout.used(predictor)].mean(axis=1)


def _never_together(bound: BoundModel, detected: np.ndarray) -> list[str]:
    apart: dict[str, list[str]] = {}
    for predictor in (each for each in bound.predictors.values() if len(each.members) > 1):
        seen = detected.T[[bound.survey.species.index(name) for name in predictor.members]]
        by_visit = predictor.kind.level == "visit" and predictor.kind.among == "sets"
        if not np.all(seen if by_visit else [bound.layout.any_by_unit(each) for each in seen], axis=0).any():
            apart.setdefault("on one visit" if by_visit else "at one site", []).append(predictor.species)
    return [
        f"{listing(dict.fromkeys(keys))}: never seen together {where} (0 co-detections), "
        "so the prior drives the size of this interaction."
        for where, keys in apart.items()
    ]


def _only_the_product(bound: BoundModel, draws: np.ndarray) -> list[str]:
    """Where repeat visits hardly agree, the draws lie along a ridge that only the prior ends."""
    ridged: list[str] = []
    for component in bound.components if bound.largest_state else ():
        abundance, detection = (
            _average(bound, own[0].key, draws)
            for own in (component.state_predictors, component.observation_predictors)
        )
        if abundance.std() >= _RIDGE_SD and np.corrcoef(abundance, detection)[0, 1] <= _RIDGE_CORRELATION:
            ridged += component.species
    return [
        f"{whose(bound, ridged)}These records tell little but the product of abundance and detection, so abundance "
        "rests on its prior, and may be far higher. Report slopes and ratios alone, or give what you know of "
        "detection in priors=."
    ] * bool(ridged)


def _swapped(bound: BoundModel, draws: np.ndarray) -> list[str]:
    """A community is kept in order as a whole, which leaves a single species free to turn over."""
    found = []
    for low, high in bound.orders if bound.model.community else ():
        gaps = {
            name: _average(bound, (high, name), draws) - _average(bound, (low, name), draws)
            for process, name in bound.predictors
            if process == low
        }
        if swapped := [name for name, gap in gaps.items() if (gap < 0).mean() > _MOST_SWAPPED]:
            found.append(
                f"{listing(swapped)}: {low} may be above {high}, so these records hardly tell presence from absence. "
                "Do not report these species' occupancy, or give firmer priors."
            )
    return found

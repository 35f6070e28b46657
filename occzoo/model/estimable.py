"""What a survey must offer before a model is fitted to it."""

import numpy as np

from occzoo.errors import InputError, listing
from occzoo.model.binding import BoundModel
from occzoo.registry import is_outside
from occzoo.runtime.elementary import IMPOSSIBLE
from occzoo.survey import Survey


def require_estimable(bound: BoundModel) -> None:
    require_records(bound.survey)
    require_distinct_columns(bound)
    if not (bound.model.links_seasons or bound.model.independent_seasons):
        _require_site_effects(bound)


def require_possible(bound: BoundModel) -> None:
    """occzoo's own observations have checked y. Another's definition is the only judge of what it can be."""
    if not (
        outside := [
            each for each in map(type, [*bound.observations.values(), bound.model]) if is_outside(each)
        ]
    ):
        return
    trials = np.random.default_rng(0).normal(size=(20, len(bound.parameters)))
    best = np.concatenate([np.fmax.reduce(block) for _, block in bound.likelihood.by_site(trials)])
    if len(sites := bound.survey.sites.index[~(best > IMPOSSIBLE / 2)]):
        raise InputError(
            f"The records at the sites {listing(sites)} are impossible in every state, under "
            f"{outside[0].__name__}. Correct them, or the definition."
        )


def require_records(survey: Survey) -> None:
    if not survey.has_records:
        raise InputError("This survey is a design without records. model.simulate(survey) gives it some.")


def _require_site_effects(bound: BoundModel) -> None:
    """A site's seasons are alike. Counted as separate sites, they make idle covariates look certain."""
    leading, layout = next(iter(bound.processes)), bound.layout
    for predictor in (each for each in bound.predictors.values() if each.process == leading):
        used = layout.used(predictor)
        sites, frame = layout.sites_of_rows(predictor)[used], layout.frame(predictor)[used]
        repeated = np.bincount(sites).max(initial=0) > layout.repeats(predictor)
        if repeated and not bound.designs[predictor.key].has_intercept_for_each(sites, frame):
            whose = f" of {predictor.species!r}" * (len(bound.survey.species) > 1)
            raise InputError(
                f"Sites were surveyed in several seasons, and {type(bound.model).__name__} would count each season "
                f"as a new site, which overstates the evidence. Add (1|site) to the {leading} formula{whose}, "
                "use a dynamic model, choose one season with survey.select(seasons=), or pass "
                "independent_seasons=True to the model to accept each site and season as a state of its own."
            )


def require_distinct_columns(bound: BoundModel) -> None:
    for (process, species), design in bound.designs.items():
        if design.fixed.redundant:
            raise InputError(
                f"In the {process} formula {design.formula!r}{f' of {species!r}' if species else ''}, "
                f"{design.fixed.redundant!r} cannot be estimated: in the surveyed data it is constant, or a "
                "combination of the other columns. Leave it out, or centre a covariate that lies far from 0."
            )

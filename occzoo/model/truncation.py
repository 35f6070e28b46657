"""How far to sum over abundance: far enough that what is left out cannot matter."""

import numpy as np

from occzoo.errors import InputError, warn
from occzoo.model.binding import BoundModel

MOST_INDIVIDUALS = 5000
# The log-likelihood that may go missing, over all sites, in the average draw.
EXACT, FOR_SAMPLING = 1e-9, 1e-4
_DRAWS_CHECKED = 400
_MOST_CELLS = 2 * 10**8


def covering(
    bound: BoundModel, working: np.ndarray, tolerance: float = FOR_SAMPLING, quietly: bool = False
) -> BoundModel:
    """The bound model, with its largest state raised until the tail is negligible at these draws."""
    working = working[:: -(-len(working) // _DRAWS_CHECKED)]
    limit = min(MOST_INDIVIDUALS, _MOST_CELLS // (bound.layout.n_sites * bound.layout.n_slots))
    while bound.largest_state and not left_out(bound, working) < tolerance:
        if bound.largest_state >= limit:
            if not quietly:
                warn(
                    f"Abundance reaches past the limit of {limit:,} a site, so this likelihood is cut short."
                )
            break
        bound = bound.up_to(min(limit, bound.largest_state * 3 // 2))
    return bound


def cut_at(bound: BoundModel, most_individuals: int) -> BoundModel:
    if not bound.largest_state:
        raise InputError(
            f"{type(bound.model).__name__} has no sum over abundance. Leave out most_individuals=."
        )
    if not isinstance(most_individuals, int | np.integer) or not 0 < most_individuals <= MOST_INDIVIDUALS:
        raise InputError(
            f"most_individuals must be a whole number up to {MOST_INDIVIDUALS:,}, not {most_individuals!r}."
        )
    return bound.up_to(int(most_individuals))


def left_out(bound: BoundModel, working: np.ndarray) -> float:
    """A cautious estimate: the tail past the largest state N weighs at most as much as N more states like it."""
    last = np.zeros((len(bound.components[0].state.states), 1))
    last[-1] = len(last)
    parts = bound.likelihood.parts
    return float(sum(bound.likelihood.expected(part, working, last).sum() for part in parts) / len(working))


def is_covered(bound: BoundModel, working: np.ndarray) -> bool:
    return (
        not bound.largest_state
        or left_out(bound, working[:: -(-len(working) // _DRAWS_CHECKED)]) < FOR_SAMPLING
    )


def require_covered(bound: BoundModel, working: np.ndarray) -> None:
    if not is_covered(bound, working):
        raise InputError(
            f"Abundance runs past the limit of {bound.largest_state:,} a site, so a fit would be biased. The data do "
            "not tell many animals seldom seen from few often seen: give detection or abundance a firmer prior."
        )

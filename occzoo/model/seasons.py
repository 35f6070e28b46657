"""The quantities of the dynamic models."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit

from occzoo.errors import InputError
from occzoo.model import quantities
from occzoo.model.quantities import Eta, condition_text, holding, possible_states, undecided
from occzoo.model.structure import Component, Quantities, Quantity, Request
from occzoo.predictors.keys import check_species
from occzoo.states.markov import Markov


def chain(component: Component) -> Markov:
    assert isinstance(component.state, Markov)
    return component.state


def _in_first_season(quantity: Callable[[Request], Quantity]) -> Callable[[Request], Quantity]:
    def wrapped(request: Request) -> Quantity:
        found = quantity(request)
        name, comma, condition = found.title.partition(",")
        return replace(found, title=f"{name} in the first season{comma}{condition}", first_season=True)

    return wrapped


def _species(request: Request) -> list[str]:
    check_species(request.species or (), request.all_species, "species=")
    return list(request.species or request.all_species)


def _stack_known(eta: Eta, component: Component) -> np.ndarray:
    """The state predictors, with zeros for those that the quantity does not need."""
    zeros = np.zeros_like(next(iter(eta.values())))
    return np.stack([eta.get(predictor.key, zeros) for predictor in component.state_predictors])


def _change(title: str, was_present: bool) -> Callable[[Request], Quantity]:
    """P(the species' state flips), averaged over the others as they are in the first season unless `given`."""

    def quantity(request: Request) -> Quantity:
        names = [name for name in _species(request) if request.species or name not in request.given]
        if not names or any(request.given.get(name, was_present) != was_present for name in names):
            raise InputError(
                f"{title} is for a species that was {'present' if was_present else 'absent'}; given= is for the others."
            )
        cases, needed = [], []
        for name in names:
            (component,) = holding(request, [name])
            at, given = component.species.index(name), request.given | {name: was_present}
            shifts = [
                s
                for s in chain(component).shifts
                if s.species == at and s.when.get(at, was_present) == was_present
            ]
            others = {other for shift in shifts for other in shift.when}
            if {component.species[other] for other in others} <= set(given):  # the rest do not matter
                given = dict.fromkeys(component.species, False) | given
            needed += [component.state_predictors[shift.predictor] for shift in shifts]
            needed += [p for c in undecided([component.opening()], given) for p in c.state_predictors]
            cases.append((component, at, given))

        def compute(eta: Eta) -> np.ndarray:
            results = []
            for component, at, given in cases:
                states, weights = possible_states(component.opening(), eta, given)
                own = _stack_known(eta, component)
                logits = chain(component).logits(own, own)[states @ (1 << np.arange(states.shape[1])), at]
                results.append((weights * expit(-logits if was_present else logits)).sum(axis=0))
            return np.stack(results)

        width = max(3 * component.state.states.size for component, _, _ in cases)
        return Quantity(title + condition_text(request.given), needed, compute, {"species": names}, width)

    return quantity


def _in_the_long_run(title: str, measure: Callable[..., np.ndarray]) -> Callable[[Request], Quantity]:
    """A measure of the state probabilities that these transitions would lead to, if they never changed."""

    def quantity(request: Request) -> Quantity:
        if request.given:
            raise InputError(f"given= does not apply to {title.lower()}.")
        names = _species(request)
        components = holding(request, names)

        def compute(eta: Eta) -> np.ndarray:
            found: dict[str, Any] = {}
            for component in components:
                own = _stack_known(eta, component)
                moves = np.exp(chain(component).log_moves(own, own))
                found |= zip(
                    component.species,
                    measure(chain(component).states, _stationary(moves), moves),
                    strict=True,
                )
            return np.stack([found[name] for name in names])

        needed = [c.state_predictors[shift.predictor] for c in components for shift in chain(c).shifts]
        return Quantity(
            title, needed, compute, {"species": names}, max(4 * len(c.state.states) ** 2 for c in components)
        )

    return quantity


def _stationary(moves: np.ndarray) -> np.ndarray:
    """By Grassmann, Taksar and Heyman's elimination, which subtracts nothing and so stays accurate."""
    reduced, n = np.maximum(moves, 1e-150), len(moves)
    for last in range(n - 1, 0, -1):
        reduced[:last, last] /= reduced[last, :last].sum(axis=0)
        reduced[:last, :last] += reduced[:last, last, None] * reduced[None, last, :last]
    weights = np.ones(moves.shape[1:])
    for state in range(1, n):
        weights[state] = (weights[:state] * reduced[:state, state]).sum(axis=0)
    return np.asarray(weights / weights.sum(axis=0))


def marginals(states: np.ndarray, probabilities: np.ndarray, *_: Any) -> np.ndarray:
    """Each species' occupancy, from the probabilities of the states."""
    return np.tensordot(states.T.astype(float), probabilities, 1)


def arrivals(states: np.ndarray, before: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """For each species, P(absent now and present next season)."""
    return np.einsum(
        "as,bs,a...,ab...->s...", 1.0 - states, states.astype(float), before, moves, optimize=True
    )


DYNAMIC_QUANTITIES: Quantities = {
    "occupancy": _in_first_season(quantities.occupancy),
    "state": _in_first_season(quantities.state),
    "richness": _in_first_season(quantities.richness),
    "colonization": _change("Colonization", was_present=False),
    "extinction": _change("Extinction", was_present=True),
    "equilibrium": _in_the_long_run("Equilibrium occupancy", marginals),
    "turnover": _in_the_long_run(
        "Turnover at equilibrium", lambda *parts: arrivals(*parts) / marginals(*parts)
    ),
}

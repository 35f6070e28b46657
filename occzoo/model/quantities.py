"""What can be predicted: each process, and probabilities that mean what they say."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import product

import numpy as np

from occzoo.errors import InputError, listing, suggestion
from occzoo.model.binding import BoundModel
from occzoo.model.structure import Component, Quantities, Quantity, Request, stack
from occzoo.observations.base import INVERSE_LINKS, Summary
from occzoo.predictors.keys import check_species, set_key
from occzoo.predictors.processes import Key, Predictor, Process, label_of, title_of
from occzoo.runtime.subsets import all_states
from occzoo.states.presence import Presence

MOST_SPECIES_IN_A_STATE_TABLE = 10

Eta = Mapping[Key, np.ndarray]


def quantities_of(bound: BoundModel) -> Quantities:
    """Those that are more than the inverse link of the process with that name."""
    own = bound.model.quantities
    found: Quantities = {"occupancy": occupancy, **own, "richness": own.get("richness", richness)}
    for source in bound.observations:
        for name, quantity in _of_a_visit(bound, source).items():
            found[label_of(source, name)] = partial(from_source, source, quantity)
    return found


def _of_a_visit(bound: BoundModel, source: str) -> Quantities:
    observation, records = (
        bound.observations[source],
        [each for each in bound.records if each.source == source],
    )
    first = records[0].predictors[0]
    found: Quantities = {first.process.rpartition(".")[2]: partial(where_present, first.process, first.kind)}
    found |= {name: _summarised(summary, source) for name, summary in observation.summaries().items()}
    is_binary = (
        isinstance(bound.components[0].state.opening()[0], Presence) and "state" in bound.model.quantities
    )
    is_whole = sum(len(each.species) for each in records) == len(bound.survey.species)
    if is_binary and is_whole and observation.response.is_yes_or_no and not observation.columns:
        found["observed_state"] = observed_state
    return found


def _summarised(summary: Summary, source: str) -> Callable[[Request], Quantity]:
    return of_each_species(
        summary.title + f" ({source})" * bool(source),
        lambda component: component.observation_predictors,
        lambda _, eta: summary.compute(eta),
        (lambda _: summary.states) if summary.states else None,
    )


def from_source(source: str, quantity: Callable[[Request], Quantity], request: Request) -> Quantity:
    """As if the survey had this source alone, and only the species that it records."""
    components = [component.of_source(source) for component in request.components]
    recorded = {name for component in components for records in component.records for name in records.species}
    if absent := [name for name in request.species or () if name in set(request.all_species) - recorded]:
        raise InputError(f"The source {source!r} has no records of {listing(absent)}.")
    species = tuple(name for name in request.all_species if name in recorded)
    return quantity(replace(request, components=components, all_species=species))


def process_quantity(name: str, process: Process, request: Request, link: bool = False) -> Quantity:
    """A process's own predictors, through its inverse link unless `link`."""
    if request.given:
        raise InputError(f"given= does not apply to {name!r}{' on the link scale' if link else ''}.")
    own = {p.species: p for c in request.components for p in c.predictors if p.process == name}
    of_parts = {key: p.members[0] for key, p in own.items() if p.part and len(request.all_species) > 1}
    asked = own if request.species is None else request.species
    wanted = [
        key for each in asked for key in [key for key, owner in of_parts.items() if owner == each] or [each]
    ]
    if not set(wanted) <= set(own):
        wanted = [set_key(":".join(wanted).split(":"))]
    if not own or wanted[0] not in own:
        known = suggestion(wanted[0], own) if own else "It has none at all."
        raise InputError(
            f"The model has no {name} for {':'.join(request.species or ['any species'])!r}. {known}"
        )
    chosen = [own[key] for key in wanted]
    inverse = INVERSE_LINKS["identity" if link else process.link]
    unit = (
        f" ({process.unit})"
        if process.unit
        else f" ({process.link} scale)" * (link and process.link != "identity")
    )
    return Quantity(
        title_of(name) + unit,
        chosen,
        lambda eta: inverse(stack(eta, chosen)),
        {"species": wanted},
        len(chosen),
        probability=process.link == "logit" and not link,
    )


def of_each_species(
    title: str,
    predictors: Callable[[Component], Sequence[Predictor]],
    compute: Callable[[Component, np.ndarray], np.ndarray],
    states: Callable[[Component], Sequence[str]] | None = None,
    probability: bool = True,
) -> Callable[[Request], Quantity]:
    """A quantity of one-species components, from some of their predictors: one value, or one for each of `states`."""

    def quantity(request: Request) -> Quantity:
        check_species(names := request.species or request.all_species, request.all_species, "species=")
        if request.given:
            raise InputError(f"given= does not apply to the {title[0].lower()}{title[1:]}.")
        components = [holding(request, [name])[0] for name in names]
        axes = {"species": names} if len(request.all_species) > 1 else {}
        axes |= {"state": tuple(states(components[0]))} if states else {}
        outputs = dict(zip(axes, map(list, zip(*product(*axes.values()), strict=True)), strict=True))
        needed = [predictor for component in components for predictor in predictors(component)]

        def each(eta: Eta) -> np.ndarray:
            values = [compute(component, stack(eta, predictors(component))) for component in components]
            return np.concatenate(values) if states else np.stack(values)

        return Quantity(title, needed, each, outputs, 6 * len(needed), probability)

    return quantity


def condition_text(given: Mapping[str, bool]) -> str:
    parts = (f"{name or 'species'} {'present' if present else 'absent'}" for name, present in given.items())
    return f", given {', '.join(parts)}" if given else ""


def asked_species(request: Request) -> list[str]:
    if request.species is None:
        names = [name for name in request.all_species if name not in request.given]
    else:
        names = [name.strip() for key in request.species for name in key.split(":")]
        check_species(names, request.all_species, "species=")
    if not names or set(names) & set(request.given):
        raise InputError("given= fixes the very species that is asked about. Leave it out of given=.")
    return list(dict.fromkeys(names))


def holding(request: Request, names: Sequence[str]) -> list[Component]:
    return [component for component in request.components if set(names) & set(component.species)]


def at_the_start(request: Request) -> Request:
    return replace(request, components=[component.opening() for component in request.components])


def local(component: Component, given: Mapping[str, bool]) -> dict[int, bool]:
    """What is known of the component's species, by their positions."""
    return {at: given[name] for at, name in enumerate(component.species) if name in given}


def _presence(component: Component) -> Presence:
    assert isinstance(component.state, Presence)
    return component.state


def _marginals(component: Component, eta: Eta, given: Mapping[str, bool]) -> tuple[np.ndarray, np.ndarray]:
    return component.state.marginals(stack(eta, component.state_predictors), local(component, given))


def _state_predictors(components: Sequence[Component]) -> list[Predictor]:
    return [predictor for component in components for predictor in component.state_predictors]


def _width(components: Sequence[Component]) -> int:
    return 3 * max(len(component.state.states) - 1 for component in components)


def occupancy(request: Request) -> Quantity:
    """Marginal for each species, or joint for those listed; conditional on `given`."""
    names, given = asked_species(request), request.given
    components = holding(at_the_start(request), names)

    def each(eta: Eta) -> np.ndarray:
        found: dict[str, np.ndarray] = {}
        for component in components:
            found |= dict(zip(component.species, _marginals(component, eta, given)[1], strict=True))
        return np.stack([found[name] for name in names])

    def together(eta: Eta) -> np.ndarray:
        event = given | dict.fromkeys(names, True)
        logs = [
            _marginals(c, eta, event)[0] - (_marginals(c, eta, given)[0] if given else 0) for c in components
        ]
        return np.exp(np.sum(logs, axis=0))[None]

    joint = request.species is not None and len(names) > 1
    outputs = {"species": [set_key(names)] if joint else names}
    title = ("Joint occupancy" if joint else "Occupancy") + condition_text(given)
    return Quantity(
        title, _state_predictors(components), together if joint else each, outputs, _width(components)
    )


def chance_of_given(request: Request) -> Quantity:
    components = holding(at_the_start(request), list(request.given))

    def compute(eta: Eta) -> np.ndarray:
        return np.exp(np.sum([_marginals(c, eta, request.given)[0] for c in components], axis=0))[None]

    return Quantity("", _state_predictors(components), compute)


def richness(request: Request) -> Quantity:
    """The expected number of species present, out of all or of those listed."""
    names = request.all_species if request.species is None else asked_species(request)
    components = holding(at_the_start(request), names)

    def compute(eta: Eta) -> np.ndarray:
        counts = [
            _marginals(c, eta, request.given)[1][np.isin(c.species, names)].sum(axis=0) for c in components
        ]
        return np.sum(counts, axis=0)[None]

    title = "Expected richness" + condition_text(request.given)
    return Quantity(title, _state_predictors(components), compute, {}, _width(components), probability=False)


def possible_states(
    component: Component, eta: Eta, given: Mapping[str, bool]
) -> tuple[np.ndarray, np.ndarray]:
    """The component's states that agree with `given`, and their probabilities."""
    known = local(component, given)
    if len(known) == len(component.species):
        return np.array([list(known.values())], dtype=int), np.ones((1, 1, 1))
    states = all_states(len(component.species))
    possible = (states[:, list(known)] == list(known.values())).all(axis=1)
    weights = _presence(component).given(stack(eta, component.state_predictors), known)[1]
    return states[possible], weights[possible]


def undecided(components: Sequence[Component], given: Mapping[str, bool]) -> list[Component]:
    return [component for component in components if not set(component.species) <= set(given)]


def present_species(request: Request, title: str) -> list[str]:
    """Those that a quantity of a visit is for."""
    names = list(request.all_species if request.species is None else request.species)
    check_species(names, request.all_species, "species=")
    if request.species is None:
        names = [name for name in names if request.given.get(name, True)]
    if not names or not all(request.given.get(name, True) for name in names):
        raise InputError(f"{title} is for a species that is present, and given= says that it is absent.")
    return names


def where_present(label: str, process: Process, request: Request) -> Quantity:
    """An observation's first process where the species is present, averaged over the others unless `given`."""
    names, cases, needed, request = present_species(request, title_of(label)), [], [], at_the_start(request)
    for name in names:
        (component,) = holding(request, [name])
        records, given = component.records_of(name), request.given | {name: True}
        if len(records.watched) == 1:  # no other species matters, so any state will do
            given = dict.fromkeys(component.species, True)
        needed += [*records.leading, *_state_predictors(undecided([component], given))]
        cases.append((name, component, records, given))

    def compute(eta: Eta) -> np.ndarray:
        results = []
        for name, component, records, given in cases:
            states, weights = possible_states(component, eta, given)
            means = records.leading_mean(stack(eta, records.leading), component.seen(records, states), name)
            results.append((weights * means).sum(axis=0))
        return np.stack(results)

    is_chance = process.link == "logit"
    ending = " probability" * is_chance + " of one individual" * ("one individual" in process.subject)
    title = title_of(label, ending) + condition_text(request.given)
    width = max(2 ** len(c.species) if len(records.watched) > 1 else 1 for _, c, records, _ in cases)
    return Quantity(title, needed, compute, {"species": names}, 6 * width, is_chance)


def _state_table(request: Request, quantity: str) -> tuple[list[str], list[np.ndarray]]:
    """The names of the community states, smallest first, and each one's mask in every component."""
    species = request.all_species
    if request.species is not None:
        raise InputError(f"{quantity!r} covers every species, so species= does not apply.")
    if len(species) > MOST_SPECIES_IN_A_STATE_TABLE:
        raise InputError(
            f"{quantity!r} has 2^{len(species)} values a row; the limit is {MOST_SPECIES_IN_A_STATE_TABLE} "
            "species. Ask for 'occupancy' with a list of species, or for 'richness'."
        )
    states = np.array(sorted(all_states(len(species)).tolist(), key=lambda z: (sum(z), [-v for v in z])))
    names = [set_key(np.array(species)[z == 1]) or ("present" if z.any() else "none") for z in states]
    masks = [
        states[:, [species.index(name) for name in c.species]] @ (1 << np.arange(len(c.species)))
        for c in request.components
    ]
    return names, masks


def state(request: Request) -> Quantity:
    names, masks = _state_table(request := at_the_start(request), "state")

    def compute(eta: Eta) -> np.ndarray:
        tables = (
            _presence(c).given(stack(eta, c.state_predictors), local(c, request.given))[1]
            for c in request.components
        )
        return np.prod([table[rows] for table, rows in zip(tables, masks, strict=True)], axis=0)

    title = "Probability of the state" + condition_text(request.given)
    width = (3 + len(masks)) * len(names)
    return Quantity(title, _state_predictors(request.components), compute, {"state": names}, width)


def visit_outcomes(component: Component, eta: Eta, state: np.ndarray) -> np.ndarray:
    """The probability of each record of a full visit, by mask over the component's species."""
    each = (
        own.outcomes(stack(eta, own.predictors), component.seen(own, state[None])[0])
        for own in component.records
    )
    return reduce(lambda low, high: (high[:, None] * low).reshape(-1, *low.shape[1:]), each)


def observed_state(request: Request) -> Quantity:
    """What a full visit records, averaged over the true states that `given` leaves open."""
    names, masks = _state_table(request := at_the_start(request), "observed_state")

    def compute(eta: Eta) -> np.ndarray:
        factors = []
        for component, rows in zip(request.components, masks, strict=True):
            possible = zip(*possible_states(component, eta, request.given), strict=True)
            table = sum(weight * visit_outcomes(component, eta, z) for z, weight in possible)
            factors.append(np.asarray(table)[rows])
        return np.prod(factors, axis=0)

    needed = [predictor for component in request.components for predictor in component.observation_predictors]
    needed += _state_predictors(undecided(request.components, request.given))
    title = "Probability that a visit records the state" + condition_text(request.given)
    return Quantity(title, needed, compute, {"state": names}, (6 + len(masks)) * len(names))

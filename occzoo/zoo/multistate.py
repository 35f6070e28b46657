from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from occzoo.errors import InputError, suggestion
from occzoo.likelihood.observations.classes import Classes, TwoSteps, UpToTheState
from occzoo.likelihood.states.categories import Categories
from occzoo.predictors.formula import read_formula
from occzoo.survey import Survey
from occzoo.zoo.keys import Formulas
from occzoo.zoo.model import Model
from occzoo.zoo.quantities import of_the_state
from occzoo.zoo.responses import Response, states_up_to
from occzoo.zoo.structure import Component, Predictor, Process, Quantity, Request, stack

MOST_STATES = 6


def _recorded(
    title: str, pick: Callable[[np.ndarray], np.ndarray], labels: Callable[[int], dict[str, list[str]]]
) -> Callable[[Request], Quantity]:
    """Something of the table of P(recorded class | true state)."""

    def quantity(request: Request) -> Quantity:
        (component,) = request.components
        records, n = component.observation, len(component.state.states)
        assert isinstance(records, Classes)
        if request.given or set(request.species or ()) - set(request.all_species):
            raise InputError("This quantity has a row for every state, so it takes no species= or given=.")
        own = component.observation_predictors
        return Quantity(
            title, own, lambda eta: pick(records.probabilities(stack(eta, own))), labels(n), 3 * n * n
        )

    return quantity


def _pairs(n: int) -> list[tuple[int, int]]:
    return [(true, seen) for true in range(1, n) for seen in range(true + 1)]


@dataclass(frozen=True, repr=False)
class MultiState(Model):
    """One species in ordered states, such as absent, present and breeding (Nichols et al. 2007).

    A visit records the true state or a lower one. Formulas are keyed by state.
    """

    occupancy: Formulas = "~ 1"
    detection: Formulas = "~ 1"
    classification: Formulas = "~ 1"
    form: str = "multinomial"
    states: int = 3

    kind = "multi_state"
    processes = {
        "occupancy": Process(
            "season",
            "logit",
            "Multinomial: the log-odds of this state against absence. Conditional binomial: for 1, the log-odds of "
            "being occupied at all; for 2, of state 2 where occupied.",
        ),
        "detection": Process(
            "visit",
            "logit",
            "At a site in this state. Multinomial: the log-odds of recording that very state against nothing. "
            "Conditional binomial: the log-odds of recording anything.",
        ),
        "classification": Process(
            "visit",
            "logit",
            "Multinomial: for 1|2, the log-odds of recording 1 against nothing, in state 2. "
            "Conditional binomial: the log-odds that a detection in state 2 is recorded as 2.",
        ),
    }
    quantities = {
        "occupancy": of_the_state(
            "Occupancy, in any state", lambda state, eta: state.probabilities(eta)[None, 1:].sum(axis=1)
        ),
        "state": of_the_state("Probability of the state", Categories.probabilities, by_state=True),
        "detection": _recorded(
            "Probability of any record",
            lambda table: table[1:, 1:].sum(axis=1),
            lambda n: {"state": list(map(str, range(1, n)))},
        ),
        "classification": _recorded(
            "Probability that a record shows the true state",
            lambda table: np.stack([table[m, m] / table[m, 1:].sum(axis=0) for m in range(2, len(table))]),
            lambda n: {"state": list(map(str, range(2, n)))},
        ),
        "observed_state": _recorded(
            "Probability of the record, given the state",
            lambda table: np.stack([table[pair] for pair in _pairs(len(table))]),
            lambda n: {"state": [f"{seen}|{true}" for true, seen in _pairs(n)]},
        ),
    }

    def __post_init__(self) -> None:
        self.choice("form", "multinomial", "conditional_binomial")
        if self.states not in range(3, 1 + (MOST_STATES if self.form == "multinomial" else 3)):
            raise InputError(
                f"states counts absence too: 3 to {MOST_STATES}, and 3 in the conditional binomial form."
            )
        super().__post_init__()

    @property
    def response(self) -> Response:
        return states_up_to(self.states - 1)

    def components(self, survey: Survey) -> list[Component]:
        self.one_species(survey)
        occupied, conditional = [str(state) for state in range(1, self.states)], self.form != "multinomial"
        lower = (
            ["2"]
            if conditional
            else [f"{seen}|{true}" for true, seen in _pairs(self.states) if 0 < seen < true]
        )
        state, detection, classification = (
            self._keyed(process, keys, survey)
            for process, keys in zip(self.processes, [occupied, occupied, lower], strict=True)
        )
        records: Classes = (
            TwoSteps(detection=[None, 0, 1], upgrade=2) if conditional else UpToTheState(self.states)
        )
        # The multinomial kernel takes them by true state, and within that by recorded class.
        seen = (
            detection + classification
            if conditional
            else sorted(detection + classification, key=lambda p: (p.species[-1], p.species[0]))
        )
        return [Component(survey.species, Categories(self.states, conditional), state, records, seen)]

    def _keyed(self, process: str, keys: list[str], survey: Survey) -> list[Predictor]:
        formulas = getattr(self, process)
        entries = dict(formulas) if isinstance(formulas, Mapping) else {"*": formulas}
        for key in (key for key in entries if key not in ["*", *keys]):
            raise InputError(
                f"{process} has the key {key!r}, which matches no state. {suggestion(key, keys)}"
            )
        return [
            Predictor(
                process, key, read_formula(entries.get(key) or entries.get("*") or "~ 1"), survey.species
            )
            for key in keys
        ]

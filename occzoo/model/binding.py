"""A model bound to a survey: its components, rows, designs and parameters."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from occzoo.errors import InputError
from occzoo.model.community import COMMUNITY, pooled_designs
from occzoo.model.crossing import labelled_processes, observations_of
from occzoo.model.evaluator import Evaluator, added_terms
from occzoo.model.layout import Layout
from occzoo.model.likelihood import Likelihood
from occzoo.model.shared_factors import with_factors
from occzoo.model.structure import Component, components_of, views_of
from occzoo.observations.base import Records
from occzoo.predictors.defaults import Defaults
from occzoo.predictors.design import Design
from occzoo.predictors.parameters import Block, Parameters
from occzoo.predictors.priors import as_prior_table
from occzoo.predictors.processes import Key, label_of
from occzoo.survey import Survey

if TYPE_CHECKING:
    from occzoo.model.base import Model

MOST_COUNTED = 3000


class BoundModel:
    def __init__(
        self,
        model: "Model",
        survey: Survey,
        designs: Mapping[Key, Design] | None = None,
        defaults: Defaults | None = None,
    ) -> None:
        """A saved fit brings its own `designs` and `defaults`."""
        if not isinstance(survey, Survey):
            raise InputError(f"Expected a Survey, not a {type(survey).__name__}. oz.read_survey makes one.")
        self.model, self.observations, views = model, observations_of(model), views_of(model, survey)
        self.processes = {label: each.process for label, each in labelled_processes(model).items()}
        components, order = components_of(model, survey, views), list(self.processes)
        predictors = [predictor for component in components for predictor in component.predictors]
        self.predictors = {p.key: p for p in sorted(predictors, key=lambda p: order.index(p.process))}
        further: dict[Key, list[str]] = {}
        for (process, _), term in added_terms(designs or {}).items():
            for species in term.species:
                further.setdefault((process, species), []).extend(term.ids)
        self.layout = Layout(survey, views, components, model.effort, further)
        self.is_restored = designs is not None
        self.designs = (
            dict(designs)
            if designs is not None
            else with_factors(self._learn(), self.layout, list(self.predictors.values()))
        )
        self.components = [self._simplified(component) for component in components]
        self._cut_states()
        self.parameters = Parameters(self._blocks(), as_prior_table(model.priors), self._ordered(), defaults)
        self.evaluator = Evaluator(self.layout, self.designs, self.parameters)

    @property
    def survey(self) -> Survey:
        return self.layout.survey

    @property
    def records(self) -> list[Records]:
        return [records for component in self.components for records in component.records]

    @property
    def orders(self) -> list[tuple[str, str]]:
        """Pairs of processes, the first of which must be below the second."""
        return [
            (label_of(source, low), label_of(source, high))
            for source, observation in self.observations.items()
            for low, high in observation.ordered
        ]

    def detector(self) -> Callable[[np.ndarray], np.ndarray]:
        """What turns records like the survey's into amounts detected, whatever each source's kind of y."""
        views = self.layout.views
        own = {source: each.response.detections(views[source]) for source, each in self.observations.items()}
        return lambda y: np.sum(
            [found(self.layout.masked(y, source)) for source, found in own.items()], axis=0
        )

    @cached_property
    def likelihood(self) -> Likelihood:
        return Likelihood(self)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "likelihood"}

    def _learn(self) -> dict[Key, Design]:
        if self.model.community:
            return pooled_designs(self.layout, list(self.predictors.values()))
        designs, learned = {}, {}
        for key, predictor in self.predictors.items():
            with self.layout.explaining(predictor):
                frame, used = self.layout.frame(predictor), self.layout.used(predictor)
                if not used.any():
                    raise InputError(
                        f"{predictor.species!r} has no surveyed visit. Leave it out with select()."
                    )
                same = (predictor.formula.text, id(frame), used.tobytes())
                if same not in learned:
                    learned[same] = Design.learn(predictor.formula, frame, used)
                designs[key] = learned[same]
        return self.model.governed(designs)

    def _simplified(self, component: Component) -> Component:
        own, layout = component.state_predictors, self.layout
        by_site = [layout.n_slots == 1 or layout.is_fixed_by_site(predictor) for predictor in own]
        return replace(
            component, state=component.state.assuming(by_site, [not layout.columns(p) for p in own])
        )

    def _blocks(self) -> list[Block]:
        """A block that governs others, such as a community's, has the prior of their average."""
        blocks = []
        for key, design in self.designs.items():
            own = [self.predictors[key]] if key in self.predictors else []
            members = own or [each for each in self.predictors.values() if each.process == key[0]]
            scale, centre = np.mean([(each.prior_scale, each.prior_centre) for each in members], axis=0)
            blocks.append(Block(*key, design, self.processes[key[0]].intercept_prior(scale, centre), scale))
        return blocks

    def _ordered(self) -> list[tuple[Key, Key]]:
        """Each species is kept in order, or else their community is. A number has no mirror image to keep from."""
        if self.model.state_kind != "presence":
            return []
        owners = [COMMUNITY] if self.model.community else self.survey.species
        pairs = (((low, each), (high, each)) for low, high in self.orders for each in owners)
        return [pair for pair in pairs if pair[0] in self.designs]

    @property
    def n_scouts(self) -> int:
        """From how many starts to look for separate peaks, in which a chain can stick; 0 where there is one peak.

        A species that is unseen can stand for the sites where another is seen often, or for those where it is not.
        It can likewise stand for a bend that another's formula lacks, at either end of the covariate.
        True and false records that cannot swap leave only minor peaks, which few starts are enough to get past.
        """
        if self.orders or any(records.shifts for records in self.records):
            return 60
        linked = (each.state_predictors for each in self.components if len(each.species) > 1)
        has_curves = any(predictor.formula.columns for own in linked for predictor in own)
        has_false_records = any(each.has_false_records for each in self.observations.values())
        return 12 * (has_false_records or (has_curves and not self.parameters.is_effect.any()))

    def with_y(self, y: np.ndarray, **columns: np.ndarray) -> "BoundModel":
        """The same designs and priors with other records, on no more visits than before."""
        other = copy(self)
        other.layout = self.layout.with_y(y, columns)
        other._cut_states(self.largest_state)
        return other

    def up_to(self, largest: int) -> "BoundModel":
        """The same, with the sum over abundance running further."""
        other = copy(self)
        other._cut_states(largest)
        return other

    @property
    def largest_state(self) -> int:
        """Where the sum over abundance is cut, or 0 if the states are finite."""
        return max(len(each.state.states) - 1 if each.state.unbounded else 0 for each in self.components)

    def _cut_states(self, largest: int = 0) -> None:
        if self.largest_state:
            count = max(each.observation.fewest_present(self.layout.visits(each)) for each in self.records)
            if count > MOST_COUNTED:
                raise InputError(
                    f"A count of {count:,} passes the limit of {MOST_COUNTED:,} for a model of abundance. If it is a "
                    "typing error, correct it; if these are photos or calls, use CountDetection."
                )
            largest = max(largest, count * 3 // 2 + 20)
            self.components = [replace(each, state=each.state.up_to(largest)) for each in self.components]

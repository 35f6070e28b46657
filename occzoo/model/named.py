"""The graph's named variables: coefficients, each process's predictor, and the user's own terms. No PyMC here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from occzoo import tensors as pt
from occzoo.model.binding import BoundModel
from occzoo.model.layout import ID_COLUMNS, level_ids
from occzoo.predictors.added import Added
from occzoo.predictors.design import Design
from occzoo.predictors.expressions import Variables
from occzoo.predictors.parameters import Parameters
from occzoo.predictors.processes import Key, Predictor
from occzoo.survey import Survey
from occzoo.tensors import Tensor

# Constants of the graph, which PyMC copies into its result, where `from_pymc` looks for them.
MOST_INDIVIDUALS, N_ADDED = "most_individuals", "n_added_terms"


def coefficient_names(parameters: Parameters) -> list[str]:
    return ["/".join(filter(None, label)) for label in parameters.labels[parameters.is_coefficient]]


def survey_coords(survey: Survey) -> dict[str, Sequence[Any]]:
    axes = {"site": list(survey.sites.index), "season": survey.seasons, "unit": survey.units}
    species = survey.species if len(survey.species) > 1 else ()
    return {
        name: each
        for name, each in {**axes, "visit": range(len(survey.y)), "species": species}.items()
        if len(each)
    }


def level_dims(survey: Survey, level: str) -> tuple[str, ...]:
    if level == "visit":
        return ("visit",)
    return tuple(name for name in ID_COLUMNS[: ID_COLUMNS.index(level) + 1] if name in survey_coords(survey))


def by_site(survey: Survey) -> tuple[tuple[str, ...], np.ndarray, np.ndarray]:
    """The dimensions of `y`, its values, padded with NaN to the most visits, and each visit's flat place there."""
    number = np.arange(len(survey.y)) - np.searchsorted(survey.site_index, survey.site_index)
    y = np.full((len(survey.sites), number.max() + 1, len(survey.species)), np.nan)
    y[survey.site_index, number] = survey.y
    place = survey.site_index * y.shape[1] + number
    return (
        (("site", "record", "species"), y, place)
        if y.shape[2] > 1
        else (("site", "record"), y[..., 0], place)
    )


class NamedPredictor:
    """All of a process's predictors as one array, by the levels at which they differ and then by species."""

    def __init__(self, bound: BoundModel, process: str) -> None:
        self.bound, survey, kind = bound, bound.survey, bound.processes[process]
        self.predictors = [each for each in bound.predictors.values() if each.process == process]
        self.dims = level_dims(survey, "site" if kind.slots == "first" else kind.level)
        self.coords = {name: survey_coords(survey)[name] for name in self.dims}
        self.n_rows, n_all = prod(map(len, self.coords.values())), len(bound.layout.frame(self.predictors[0]))
        self._repeats = n_all // self.n_rows
        keys = tuple(each.species for each in self.predictors)
        if len(survey.species) > 1 or len(keys) > 1:
            self.coords[f"{process}_key" if keys != survey.species else "species"] = keys
        self.dims, self.shape = tuple(self.coords), tuple(map(len, self.coords.values()))

    def places(self, predictor: Predictor) -> np.ndarray:
        """For each of the predictor's rows, its place in the flattened array."""
        return np.arange(self.n_rows).repeat(self._repeats) * len(self.predictors) + self.predictors.index(
            predictor
        )

    @property
    def known(self) -> np.ndarray:
        evaluable = [self.bound.evaluator.evaluable(each)[:: self._repeats] for each in self.predictors]
        own = self.bound.layout.rows_of(source) if (source := self.predictors[0].source) else True
        return np.transpose(np.logical_and(evaluable, own)).reshape(self.shape)

    def value(self, working: Tensor) -> Tensor:
        """From one vector of working coefficients, with NaN where a covariate is lacking."""
        alike: dict[
            int, tuple[Any, list[int], list[np.ndarray]]
        ] = {}  # those with the same columns go together
        for number, predictor in enumerate(self.predictors):
            for terms, own in self.bound.evaluator.columns(predictor):
                _, members, at = alike.setdefault(id(terms), (terms, [], []))
                members.append(number)
                at.append(np.arange(own.start, own.stop))
        values, owners = [], []
        for terms, members, at in alike.values():
            kept = [columns.at_rows(np.arange(self.n_rows) * self._repeats) for columns in terms]
            offset = np.zeros((len(members), self.n_rows)) + sum(
                each.offset for each in kept if not each.values.size
            )
            values.append(
                sum((each.times(working[np.array(at)]) for each in kept if each.values.size), offset)
            )
            owners += members
        stacked = pt.concatenate(values)
        if len(owners) == len(self.predictors):
            total = stacked[np.argsort(owners)]
        else:
            total = (1.0 * (np.arange(len(self.predictors))[:, None] == owners)) @ stacked
        return total.T.reshape(self.shape) + np.where(self.known, 0.0, np.nan)


def named_predictors(bound: BoundModel) -> dict[str, NamedPredictor]:
    return {
        process: NamedPredictor(bound, process) for process in dict.fromkeys(p for p, _ in bound.predictors)
    }


@dataclass(frozen=True)
class Addition:
    """Where a term of the user's goes: to one predictor of a process, or with no `species` to them all."""

    process: str
    species: str | None = None

    @property
    def key(self) -> str:
        return self.process if self.species is None else f"{self.process}/{self.species}"

    @property
    def block(self) -> Key:
        return self.process, f"terms[{self.key!r}]"

    @property
    def variable(self) -> str:
        """PyMC's names hold no slash."""
        return f"{self.process}_added" + (
            "" if self.species is None else f"[{self.species.replace('/', '_')}]"
        )


def possible_additions(bound: BoundModel) -> list[Addition]:
    whole = [Addition(process) for process in dict.fromkeys(process for process, _ in bound.predictors)]
    return whole + [Addition(*key) for key in bound.predictors if key[1]]


def with_additions(bound: BoundModel, levels: Mapping[Addition, str]) -> BoundModel:
    """The bound model with a parameter for each row of each term, after all its own."""
    if not levels:
        return bound
    designs = dict(bound.designs)
    for addition, level in levels.items():
        ids: pd.DataFrame = bound.survey.covariates(level, list(level_ids(bound.survey, level))).astype("str")
        species = [key for process, key in bound.predictors if process == addition.process]
        own = species if addition.species is None else [addition.species]
        designs[addition.block] = Design.of_one(
            Added(addition.block[1], Variables(), own, ids.to_dict("list"))
        )
    return BoundModel(bound.model, bound.survey, designs, bound.parameters.defaults).up_to(
        bound.largest_state
    )

"""A model bound to a survey: its designs, its parameters and the rows that each predictor has."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from occzoo.errors import InputError
from occzoo.likelihood.processes import Visits
from occzoo.predictors.defaults import Defaults
from occzoo.predictors.design import Design
from occzoo.predictors.expressions import BadRow
from occzoo.predictors.parameters import Block, Parameters
from occzoo.predictors.priors import as_prior_table
from occzoo.predictors.terms import Columns
from occzoo.survey import Survey
from occzoo.survey.covariates import Gap
from occzoo.zoo.responses import TIMES, by_species, describe_visit, refuse_vast
from occzoo.zoo.structure import Component, Key, Predictor

if TYPE_CHECKING:
    from occzoo.zoo.assembly import Likelihood
    from occzoo.zoo.model import Model

ID_COLUMNS = ("site", "season", "unit", "visit")  # also the levels, from coarse to fine
MOST_COUNTED = 3000


def level_ids(survey: Survey, level: str) -> pd.DataFrame:
    """The id columns of the rows that `survey.covariates` gives at a level."""
    if level == "visit":
        return survey.visits[[name for name in ID_COLUMNS if name in survey.visits]]
    axes = {"site": survey.sites.index, "season": survey.seasons, "unit": survey.units}
    axes = {name: axes[name] for name in ID_COLUMNS[: ID_COLUMNS.index(level) + 1] if len(axes[name])}
    return pd.MultiIndex.from_product(list(axes.values()), names=list(axes)).to_frame(index=False)


def row_kinds(columns: Sequence[Any], n_rows: int) -> np.ndarray:
    """Numbers, counting from 0, that are equal where rows agree in every column."""
    kinds = np.zeros(n_rows, dtype=np.int64)
    for values in columns:
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
        kinds = pd.factorize(kinds * len(distinct) + codes)[0]
    return kinds


class BoundModel:
    """Units run as in the survey's grid: site by site, the slot (season, or sub-unit) changing fastest."""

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
        self.model, self.survey = model, survey
        self.components = model.components(survey)
        model.response.check(survey, type(model).__name__)
        self.slot_level = (
            "unit" if any(process.level == "unit" for process in model.processes.values()) else "season"
        )
        self.n_sub_units = len(survey.units) if self.slot_level == "unit" else 1
        self.n_sites, self.n_slots = len(survey.sites), max(len(survey.seasons), 1) * self.n_sub_units
        slot = survey.season_index * self.n_sub_units + survey.unit_index % self.n_sub_units
        self.unit_of_visit = survey.site_index * self.n_slots + slot
        self._cut_states()
        order = list(model.processes)
        predictors = [predictor for component in self.components for predictor in component.predictors]
        self.predictors = {p.key: p for p in sorted(predictors, key=lambda p: order.index(p.process))}
        self._component_of = {p.key: component for component in self.components for p in component.predictors}
        self._frames: dict[Any, pd.DataFrame] = {}
        self._columns: dict[tuple[int, int], list[Columns]] = {}
        self.designs = dict(designs) if designs is not None else model.learn(self)
        blocks = []
        for key, design in self.designs.items():
            scale, centre = (p.prior_scale, p.prior_centre) if (p := self.predictors.get(key)) else (1.0, 0.0)
            blocks.append(Block(*key, design, model.processes[key[0]].intercept_prior(scale, centre), scale))
        self.parameters = Parameters(blocks, as_prior_table(model.priors), model.ordered, defaults)

    def __getstate__(self) -> dict[str, Any]:
        """Without the likelihood, and without what is keyed by this process's object ids."""
        return {name: value for name, value in vars(self).items() if name != "likelihood"} | {"_columns": {}}

    def with_y(self, y: np.ndarray) -> "BoundModel":
        """The same designs and priors with other records, on no more visits than before."""
        other = self._copy()
        other.survey = self.survey.with_y(y)
        other._cut_states(self.largest_state)
        return other

    def up_to(self, largest: int) -> "BoundModel":
        """The same, with the sum over abundance running further."""
        other = self._copy()
        other._cut_states(largest)
        return other

    def _copy(self) -> "BoundModel":
        other = object.__new__(BoundModel)
        other.__dict__ = {name: value for name, value in vars(self).items() if name != "likelihood"}
        return other

    @property
    def largest_state(self) -> int:
        """Where the sum over abundance is cut, or 0 if the states are finite."""
        return max(len(each.state.states) - 1 if each.state.unbounded else 0 for each in self.components)

    def _cut_states(self, largest: int = 0) -> None:
        if self.largest_state:
            if (count := int(np.nanmax(self.survey.y, initial=0))) > MOST_COUNTED:
                raise InputError(
                    f"A count of {count:,} passes the limit of {MOST_COUNTED:,} for a model of abundance. If it is a "
                    "typing error, correct it; if these are photos or calls, use CountDetection."
                )
            largest = max(largest, count * 3 // 2 + 20)
            self.components = [replace(each, state=each.state.up_to(largest)) for each in self.components]

    @cached_property
    def likelihood(self) -> "Likelihood":
        from occzoo.zoo.assembly import Likelihood

        return Likelihood(self)

    def require_records(self) -> None:
        if not self.survey.has_records:
            raise InputError("This survey is a design without records. model.simulate(survey) gives it some.")

    def require_estimable(self) -> None:
        self.require_records()
        self.require_distinct_columns()
        self._require_linked_seasons()

    def _require_linked_seasons(self) -> None:
        """A site's seasons are alike. Counted as separate sites, they make idle covariates look certain."""
        if self.model.links_seasons or self.model.independent_seasons:
            return
        leading = next(iter(self.model.processes))
        for predictor in (each for each in self.predictors.values() if each.process == leading):
            used = self.used(predictor)
            sites, frame = self.sites_of_rows(predictor)[used], self.frame(predictor)[used]
            repeated = np.bincount(sites).max(initial=0) > self._repeats(predictor)
            if repeated and not self.designs[predictor.key].has_intercept_for_each(sites, frame):
                whose = f" of {predictor.species!r}" * (
                    len(self.components) > 1 or len(self.survey.species) > 1
                )
                raise InputError(
                    f"Sites were surveyed in several seasons, and {type(self.model).__name__} would count each season "
                    f"as a new site, which overstates the evidence. Add (1|site) to the {leading} formula{whose}, "
                    "use a dynamic model, choose one season with survey.select(seasons=), or pass "
                    "independent_seasons=True to the model to accept each site and season as a state of its own."
                )

    def require_distinct_columns(self) -> None:
        for (process, species), design in self.designs.items():
            if design.fixed.redundant:
                raise InputError(
                    f"In the {process} formula {design.formula!r}{f' of {species!r}' if species else ''}, "
                    f"{design.fixed.redundant!r} cannot be estimated: in the surveyed data it is constant, or a "
                    "combination of the other columns. Leave it out, or centre a covariate that lies far from 0."
                )

    def level(self, predictor: Predictor) -> str:
        """That of the predictor's rows. One that is by season is repeated for each sub-unit, if there are any."""
        return "visit" if self.model.processes[predictor.process].level == "visit" else self.slot_level

    def _repeats(self, predictor: Predictor) -> int:
        return self.n_sub_units if self.model.processes[predictor.process].level == "season" else 1

    def records(self, species: tuple[str, ...]) -> np.ndarray:
        return self.survey.y[:, [self.survey.species.index(name) for name in species]]

    def surveyed_sites(self) -> np.ndarray:
        visited = ~np.isnan(self.survey.y).all(axis=1)
        return np.bincount(self.survey.site_index[visited], minlength=self.n_sites) > 0

    def used(self, predictor: Predictor) -> np.ndarray:
        """The rows of the predictor's level that bear on the likelihood."""
        component = self._component_of[predictor.key]
        alone = self.level(predictor) == "visit" and not component.observation.couples_species
        visited = ~np.isnan(self.records(predictor.members[:1] if alone else component.species)).all(axis=1)
        if self.level(predictor) == "visit":
            return visited
        surveyed = np.bincount(self.unit_of_visit[visited], minlength=self.n_sites * self.n_slots) > 0
        surveyed = surveyed.reshape(-1, self._repeats(predictor)).any(axis=1).repeat(self._repeats(predictor))
        slot = np.arange(self.n_slots)
        last = np.where(surveyed.reshape(self.n_sites, -1), slot, -1).max(axis=1, keepdims=True)
        ranges = {
            "first": (slot == 0) & (last >= 0),
            "all": slot <= last,
            "left": slot < last,
            "entered": (slot > 0) & (slot <= last),
        }
        return np.ravel(ranges.get(self.model.processes[predictor.process].slots, surveyed))

    def covariates(self, predictor: Predictor, columns: list[str], needed: bool = True) -> pd.DataFrame:
        """Columns at the predictor's rows. If they are `needed`, a gap in a row that is used is an error."""
        level, repeats = self.model.processes[predictor.process].level, self._repeats(predictor)
        frame = self.survey.covariates(
            level, columns, predictor.owner, self.used(predictor)[::repeats] & needed
        )
        return frame if repeats == 1 else frame.loc[frame.index.repeat(repeats)].reset_index(drop=True)

    def frame(self, predictor: Predictor) -> pd.DataFrame:
        """The predictor's covariates. Predictors that see the same values share one frame."""
        if predictor.key not in self._frames:
            level, columns = self.level(predictor), predictor.formula.columns
            frame = self.covariates(predictor, columns)
            first = self._frames.setdefault((level, tuple(columns)), frame)
            self._frames[predictor.key] = first if first.equals(frame) else frame
        return self._frames[predictor.key]

    def learn_each(self) -> dict[Key, Design]:
        """A design for each predictor, from its own rows."""
        designs, learned = {}, {}
        for key, predictor in self.predictors.items():
            with self.explaining(predictor):
                frame, used = self.frame(predictor), self.used(predictor)
                if not used.any():
                    raise InputError(
                        f"{predictor.species!r} has no surveyed visit. Leave it out with select()."
                    )
                same = (predictor.formula.text, id(frame), used.tobytes())
                if same not in learned:
                    learned[same] = Design.learn(predictor.formula, frame, used)
                designs[key] = learned[same]
        return designs

    @contextmanager
    def explaining(self, predictor: Predictor) -> Iterator[None]:
        """Add to an error the formula that it came from, and the site."""
        try:
            yield
        except InputError as error:
            place = f", at {self._describe(predictor, error.row)}." if isinstance(error, BadRow) else ""
            cause = str(error)
            if (
                isinstance(error, Gap)
                and not error.args[2]
                and self.model.processes[predictor.process].slots != "surveyed"
            ):
                cause = (
                    f"{error.args[0]} A season is a step even without visits, so fill it in, in the seasons= table, "
                    "or leave out the site with survey.select(sites=)."
                )
            raise InputError(
                f"In the {predictor.process} formula {predictor.formula.text!r}: {cause}{place}"
            ) from None

    def _describe(self, predictor: Predictor, row: int) -> str:
        if self.level(predictor) == "visit":
            return describe_visit(self.survey, row)
        return f"site {self.survey.sites.index[row // self.n_slots]!r}"

    def sites_of_rows(self, predictor: Predictor) -> np.ndarray:
        by_visit = self.level(predictor) == "visit"
        return self.survey.site_index if by_visit else np.arange(self.n_sites).repeat(self.n_slots)

    def columns(self, predictor: Predictor) -> list[Columns]:
        """The predictor's working columns, with positions counted from its first parameter."""
        design, frame = self.designs[predictor.key], self.frame(predictor)
        if (id(design), id(frame)) not in self._columns:
            self._columns[id(design), id(frame)] = design.working_columns(frame)
        return self._columns[id(design), id(frame)]

    def eta(self, predictor: Predictor, working: np.ndarray) -> np.ndarray:
        """The predictor at every row of its level: draw by row."""
        own = working[:, self.parameters.slices[predictor.key]]
        return np.sum([columns.times(own) for columns in self.columns(predictor)], axis=0)

    def evaluable_units(self, component: Component, finest: bool = False) -> np.ndarray:
        """Site by slot: where the covariates say what the state process predicts.

        Sub-units' own covariates count only if `finest`.
        """
        result = np.ones((self.n_sites, self.n_slots), dtype=bool)
        for predictor in component.state_predictors:
            if self.model.processes[predictor.process].level == "unit" and not finest:
                continue
            known = self.designs[predictor.key].evaluable(self.frame(predictor)).reshape(result.shape)
            slots = self.model.processes[predictor.process].slots
            if slots == "first":
                known = known[:, :1]
            elif slots in ("left", "entered"):
                known = np.insert(known[:, :-1] if slots == "left" else known[:, 1:], 0, True, axis=1)
            result &= known if slots == "surveyed" else np.logical_and.accumulate(known, axis=1)
        return result

    def visits(self, component: Component) -> Visits:
        """Every visit of the survey, as the component's observation process sees it."""
        survey, species = self.survey, component.species
        share, trials = np.ones((len(survey.y), len(species))), by_species(survey, "trials", species)
        if self.model.effort and survey.full_effort:
            own = (p for p in component.observation_predictors if len(p.members) == 1)
            named = {p.members[0] for p in own if "effort" in p.formula.columns}
            share = by_species(survey, "effort", species, survey.full_effort) / survey.full_effort
            share[:, [name in named for name in species]] = 1.0
        refuse_vast(survey, share, "the effort, in full visits,")
        refuse_vast(survey, trials, "the number of trials")
        if (share != 1).any() and (trials != 1).any():
            raise InputError(
                "The survey has both `trials` and uneven `effort`, which may count the same days twice. "
                "Pass effort=False to the model, or name effort in the detection formula."
            )
        limit = by_species(survey, "limit", species) if self.model.response is TIMES else np.ones_like(share)
        frames = {id(frame): frame for frame in map(self.frame, component.observation_predictors)}
        varying = [self.unit_of_visit, *share.T]
        varying += [frame[column] for frame in frames.values() for column in frame]
        design_row = row_kinds(varying, len(share))
        n_units = self.n_sites * self.n_slots
        return Visits(self.records(species), self.unit_of_visit, n_units, design_row, share, trials, limit)

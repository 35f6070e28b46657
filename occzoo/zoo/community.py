from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from occzoo.errors import InputError
from occzoo.likelihood.observations.detection import Detection
from occzoo.likelihood.states.presence import Presence
from occzoo.predictors.design import Design
from occzoo.predictors.expressions import Variables
from occzoo.predictors.fixed import Fixed
from occzoo.predictors.formula import Formula, read_formula
from occzoo.predictors.pooling import Pooling
from occzoo.predictors.syntax import names
from occzoo.survey import Survey
from occzoo.zoo.binding import BoundModel
from occzoo.zoo.model import Model
from occzoo.zoo.quantities import PRESENCE_QUANTITIES, RECORD_QUANTITIES
from occzoo.zoo.structure import Component, Key, Predictor, Process

COMMUNITY = "community"  # stands for the species in the labels of the means and sds
_POOLED = (
    "The log-odds that {}. The rows of 'community' are the means over species, their sds, and the effects of traits. "
    "Each species' own coefficient is drawn from those, so rare species borrow from common ones."
)


@dataclass(frozen=True, repr=False)
class Community(Model):
    """Many species whose coefficients are drawn from community distributions (Dorazio and Royle 2005).

    Each fixed coefficient of species s is Normal(mean + trait effects, sd). A trait in the formula shifts the
    mean of the intercept, and `x:trait` the mean of the slope of x. Species do not interact.
    """

    occupancy: str = "~ 1"
    detection: str = "~ 1"

    kind = "community"
    processes = {
        "occupancy": Process("season", "logit", _POOLED.format("a species is present")),
        "detection": Process(
            "visit", "logit", _POOLED.format("a full visit records a species that is present")
        ),
    }
    quantities = PRESENCE_QUANTITIES | RECORD_QUANTITIES

    def __post_init__(self) -> None:
        if not all(isinstance(getattr(self, process), str) for process in self.processes):
            raise InputError(
                "Community pools coefficients across species, so each process takes one formula."
            )
        super().__post_init__()

    def components(self, survey: Survey) -> list[Component]:
        if len(survey.species) < 2 or COMMUNITY in survey.species:
            raise InputError(f"Community needs two or more species, none of them called {COMMUNITY!r}.")
        own = {
            name: _without_traits(read_formula(getattr(self, name)), set(survey.traits))
            for name in self.processes
        }
        predictors = [
            [Predictor(process, name, own[process], (name,)) for process in own] for name in survey.species
        ]
        return [Component(psi.members, Presence(), [psi], Detection(), [p]) for psi, p in predictors]

    def learn(self, bound: BoundModel) -> dict[Key, Design]:
        designs: dict[Key, Design] = {}
        for process in self.processes:
            members = [predictor for predictor in bound.predictors.values() if predictor.process == process]
            with bound.explaining(members[0]):
                shared, own = _pooled(bound, members, read_formula(getattr(self, process)))
            designs |= {(process, COMMUNITY): shared} | {predictor.key: own for predictor in members}
        return designs


def _without_traits(formula: Formula, traits: set[str]) -> Formula:
    if any(traits & set(names(node)) for node in formula.specials):
        raise InputError(f"In {formula.text!r}, traits can be used in fixed terms only.")
    kept = tuple(term for term in formula.products if not any(traits & set(names(node)) for node in term))
    if not (kept or formula.intercept):
        raise InputError(
            f"{formula.text!r} leaves the species no coefficient of their own. Keep the intercept."
        )
    return replace(formula, products=kept)


def _pooled(bound: BoundModel, members: list[Predictor], whole: Formula) -> tuple[Design, Design]:
    """The community's design, and the one that all species share."""
    frames, used = [bound.frame(each) for each in members], [bound.used(each) for each in members]
    if all(frame is frames[0] for frame in frames):
        stacked, fitted = frames[0], np.any(used, axis=0)
    else:
        stacked, fitted = pd.concat(frames), np.concatenate(used)
    own, stacked = Design.learn(members[0].formula, stacked, fitted), stacked[fitted]
    fixed, means = own.fixed, np.tile(np.eye(len(own.fixed.labels)), (len(members), 1, 1))
    if whole.products != members[0].formula.products:
        tables = [
            bound.covariates(each, whole.columns)[rows] for each, rows in zip(members, used, strict=True)
        ]
        stacked = pd.concat(tables)
        fixed = Fixed.learn(
            whole, stacked, np.ones(len(stacked), bool), Variables(dict(own.fixed.variables.learned))
        )
        fixed.offset_centre = own.fixed.offset_centre
        rows = stacked.drop_duplicates([name for name in stacked if name not in bound.survey.traits] or None)
        means = np.array(
            [
                _in_own_columns(fixed, own.fixed, rows, bound.survey.traits.loc[each.species])
                for each in members
            ]
        )
    units = np.array([contrast.unit for contrast in own.fixed.contrasts])
    pooling = Pooling("pooling", Variables(), units, own.fixed, means, len(own.parameters()))
    return Design(whole.text, [fixed, pooling]).measured(stacked), own.governed()


def _in_own_columns(shared: Fixed, own: Fixed, rows: pd.DataFrame, traits: pd.Series) -> np.ndarray:
    """The community's columns for a species with these traits, as combinations of that species' own columns."""
    columns, own_columns = (
        each.working(each.columns(rows.assign(**traits))).values for each in (shared, own)
    )
    weights = np.linalg.lstsq(own_columns, columns)[0]
    if not np.allclose(own_columns @ weights, columns, atol=1e-6):
        raise InputError(
            "A trait can shift only a slope that the species have. Write x * trait, not x:trait."
        )
    return np.where(np.abs(weights) < 1e-12, 0, weights)

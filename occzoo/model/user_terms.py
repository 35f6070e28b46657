"""`terms=`: the user's PyTensor expressions, matched to predictors and to the survey's rows."""

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from occzoo.errors import InputError, suggestion
from occzoo.model.binding import BoundModel
from occzoo.model.layout import ID_COLUMNS
from occzoo.model.named import Addition, level_dims, possible_additions, survey_coords
from occzoo.predictors.priors import specificity
from occzoo.tensors import Tensor, is_symbolic


def read_terms(bound: BoundModel, terms: Mapping[str, Any] | None) -> dict[Addition, tuple[str, Tensor]]:
    """Each term's level, and its expression in that level's shape."""
    if not isinstance(terms, Mapping | None):
        raise InputError('terms= takes a dict, such as {"occupancy": slope * cover}.')
    found: dict[Addition, tuple[str, Tensor]] = {}
    for key, expression in (terms or {}).items():
        if (addition := _addition(bound, str(key))) in found:
            raise InputError(f"terms= has two keys for {addition.key!r}. Add their expressions, under one.")
        found[addition] = _at_its_level(bound, addition, _as_tensor(bound, addition, expression))
    return found


def _as_tensor(bound: BoundModel, addition: Addition, expression: Any) -> Tensor:
    """A Series that is indexed by the sites is joined on them, as any table is."""
    sites = bound.survey.sites.index
    if isinstance(expression, pd.Series) and sorted(map(str, expression.index)) == sorted(sites):
        expression = expression.rename(index=str)[sites]
    if not is_symbolic(expression) and np.isnan(np.asarray(expression, float)).any():
        raise InputError(f"terms[{addition.key!r}] has missing values. Fill them in, or impute them in PyMC.")
    return pt.as_tensor(expression).astype("float64")


def _addition(bound: BoundModel, key: str) -> Addition:
    process, _, species = (part.strip() for part in key.partition("/"))
    for each in possible_additions(bound):
        if each.process != process or (each.species is None) != (species in ("", "*")):
            continue
        if each.species is None or specificity(key, process, each.species, ("", ""), False) is not None:
            return each
    raise InputError(
        f"terms= has the key {key!r}. {suggestion(key, [each.key for each in possible_additions(bound)])}"
    )


def _at_its_level(bound: BoundModel, addition: Addition, expression: Tensor) -> tuple[str, Tensor]:
    survey, kind = bound.survey, bound.processes[addition.process]
    levels = ID_COLUMNS[: ID_COLUMNS.index("site" if kind.slots == "first" else kind.level) + 1]
    shapes: dict[str, tuple[str, ...]] = {}
    for level in levels:
        if (dims := level_dims(survey, level)) not in shapes.values():
            shapes[level] = dims
    sizes = {level: tuple(len(survey_coords(survey)[dim]) for dim in dims) for level, dims in shapes.items()}
    shape = tuple(expression.shape.eval(mode="FAST_COMPILE").tolist()) if expression.ndim else sizes["site"]
    stated = pm.modelcontext(None).named_vars_to_dims.get(expression.name)
    fitting = [level for level, own in sizes.items() if shape == own]
    fitting = [level for level in fitting if shapes[level] == tuple(stated or ())] or fitting
    if not fitting:
        options = "; ".join(f"by {' and '.join(shapes[level])}, {own}" for level, own in sizes.items())
        raise InputError(f"terms[{addition.key!r}] has the shape {shape}. It can be {options}.")
    if (
        len(fitting) > 1
        and expression.ndim
        and not np.array_equal(survey.site_index, np.arange(len(survey.y)))
    ):
        raise InputError(
            f"terms[{addition.key!r}] could be by site or by visit, since there are {prod(shape)} of each. Say which: "
            'pass it as pm.Deterministic(name, expression, dims="site"), or with dims="visit".'
        )
    return fitting[0], pt.broadcast_to(expression, shape)

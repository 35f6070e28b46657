"""Nested plain data as JSON plus numeric arrays. Only listed and registered classes are ever rebuilt."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

import numpy as np

from occzoo.errors import InputError
from occzoo.predictors.added import Added
from occzoo.predictors.defaults import Defaults, Ordering
from occzoo.predictors.degrees import Projection
from occzoo.predictors.design import Design
from occzoo.predictors.expressions import Variables
from occzoo.predictors.factors import Factors
from occzoo.predictors.fields import NeighbourField, WaveField
from occzoo.predictors.fixed import Contrast, Fixed
from occzoo.predictors.groups import Group
from occzoo.predictors.neighbours import Places
from occzoo.predictors.offsets import Offset
from occzoo.predictors.outside import Term
from occzoo.predictors.pooling import Horseshoe, Pooling, SharedScale
from occzoo.predictors.priors import Prior
from occzoo.predictors.series import Series
from occzoo.predictors.smooths import Smooth
from occzoo.predictors.splines import Cubic, Radial, Tensor
from occzoo.registry import outside_class, outside_name

# From a class's saved name and fields to today's.
type Upgrade = Callable[[str, dict[str, Any]], tuple[str, dict[str, Any]]]

# The names and fields of these classes are part of the saved format.
_CLASSES = {
    kind.__name__: kind
    for kind in (
        Defaults,
        Ordering,
        Design,
        Variables,
        Fixed,
        Contrast,
        Offset,
        Group,
        Projection,
        Places,
        NeighbourField,
        WaveField,
        Factors,
        Series,
        Smooth,
        Cubic,
        Radial,
        Tensor,
        Pooling,
        SharedScale,
        Horseshoe,
        Added,
    )
}


def encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """JSON values in which a one-key dict stands for anything else. Arrays go into `arrays`."""
    match value:
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case list() | tuple():
            return [encode(item, arrays) for item in value]
        case dict():
            return {"dict": [[key, encode(item, arrays)] for key, item in value.items()]}
        case np.ndarray() if value.dtype.kind in "biuf":
            arrays.append(value.ravel().astype("i1") if value.dtype.kind == "b" else value.ravel())
            return {"array": [len(arrays) - 1, value.dtype.name, value.shape]}
        case Prior():
            return {"prior": [value.name, value.on, value.parameters]}
    name = outside_name(type(value)) if isinstance(value, Term) else type(value).__name__
    if not isinstance(value, Term) and _CLASSES.get(name) is not type(value):
        raise InputError(
            f"A {name} cannot be saved. Keep to numbers, text, NumPy arrays, and lists and dicts of them."
        )
    own = {field.name: getattr(value, field.name) for field in fields(value)}
    return {"object": [name, encode(own, arrays)]}


def decode(value: Any, arrays: list[np.ndarray], upgrade: Upgrade) -> Any:
    match value:
        case list():
            return [decode(item, arrays, upgrade) for item in value]
        case {"dict": items}:
            return {key: decode(item, arrays, upgrade) for key, item in items}
        case {"array": [at, dtype, shape]}:
            return arrays[at].astype(dtype).reshape(shape)
        case {"prior": [name, on, parameters]}:
            return Prior(name, on, **parameters)
        case {"object": [name, own]}:
            name, own = upgrade(name, decode(own, arrays, upgrade))
            return (outside_class(name, Term) or _CLASSES[name])(**own)
    return value

"""NumPy and xarray arrays: which dimension is which, and what beside the detections is a covariate."""

from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from occzoo.errors import InputError, listing, suggestion
from occzoo.readers.arrays import Arrays, Layer
from occzoo.readers.roles import Roles
from occzoo.survey.names import ID_ROLES


def from_array(source: np.ndarray | xr.DataArray | xr.Dataset, name: str, roles: Roles) -> Arrays:
    """An xarray's other variables and coordinates are covariates."""
    if isinstance(source, xr.Dataset):
        wanted = roles.y or "y"
        if wanted not in source.data_vars:
            raise InputError(
                f"Name the variable of detections with y=. {suggestion(wanted, source.data_vars)}"
            )
        y, others = source[wanted], {key: each for key, each in source.variables.items() if key != wanted}
    else:
        if roles.y is not None:
            raise InputError(f"{name} holds nothing but detections. Leave out y=.")
        y = source if isinstance(source, xr.DataArray) else xr.DataArray(source)
        others = dict(y.coords.variables)
    dims = dict(zip(y.dims, _roles_of(y, name, roles), strict=True))
    covariates = {}
    for key, variable in others.items():
        if not set(variable.dims) <= set(dims):
            raise InputError(f"In {name}, {key!r} has dimensions that the detections lack. Drop it.")
        if variable.dims and key not in dims:
            data = variable.data if variable.ndim == 1 else variable.values.ravel()
            covariates[str(key)] = Layer(tuple(dims[dim] for dim in variable.dims), pd.Series(data))
    plain = xr.DataArray(
        y.values, {dims[dim]: y[dim].values for dim in dims if dim in y.coords}, [*dims.values()]
    )
    arrays = Arrays.of(name, "array", plain, covariates, roles)
    if "species" in y.coords and not y["species"].ndim:  # what .sel(species=...) leaves
        return replace(arrays, labels={**arrays.labels, "species": [y["species"].item()]})
    return arrays


def _roles_of(y: xr.DataArray, name: str, roles: Roles) -> list[str]:
    keywords = {getattr(roles, role): role for role in ID_ROLES}
    own = [keywords.get(dim, str(dim).casefold()) for dim in y.dims]
    is_matrix = y.ndim == 2 and not set(own) & set(ID_ROLES)
    stated = list(roles.dims or (("site", "visit") if is_matrix else own))
    if len(stated) != y.ndim or "site" not in stated or not set(stated) <= set(ID_ROLES):
        raise InputError(
            f"{name} is {' x '.join(map(str, y.shape))}. Say what each of its {y.ndim} dimensions is, in order, "
            f'as in dims=["site", "visit"]. One is the site; the choices are {listing(ID_ROLES)}.'
        )
    for theirs, ours in zip(own, stated, strict=True):
        if theirs in ID_ROLES and theirs != ours:
            raise InputError(
                f"The dimensions of {name} are {listing(y.dims)}, so its {theirs!r} cannot be the {ours!r}. "
                "List them in that order with dims=[...]."
            )
    return stated

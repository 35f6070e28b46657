"""A fit as the DataTree that ArviZ works on."""

from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from occzoo.errors import InputError, suggestion
from occzoo.predictors.parameters import Parameters
from occzoo.results.prediction import find_terms

if TYPE_CHECKING:
    from occzoo.results.fit import Fit

_SAMPLE = ("chain", "draw")


def by_process(parameters: Parameters) -> dict[str, tuple[np.ndarray, list[str]]]:
    """Each process's positions in the vector of parameters, and their names."""
    names = np.array([f"{species}/{term}" if species else term for _, species, term in parameters.labels])
    groups = parameters.table.groupby("process", sort=False).indices
    return {str(process): (at, names[at].tolist()) for process, at in groups.items()}


def as_datatree(fit: "Fit") -> xr.DataTree:
    values, survey = fit.draws.values, fit.survey
    coords = dict(zip(_SAMPLE, map(np.arange, values.shape), strict=False))
    posterior = {
        process: xr.DataArray(
            values[..., at], coords | {f"{process}_term": names}, [*_SAMPLE, f"{process}_term"]
        )
        for process, (at, names) in by_process(fit.bound.parameters).items()
    }
    statistics = {name: (_SAMPLE, column) for name, column in fit.draws.statistics.items()}
    return xr.DataTree.from_dict(
        {
            "posterior": xr.Dataset(posterior),
            "sample_stats": xr.Dataset(statistics, coords, {"inference_library": "nutpie"}),
            "observed_data": xr.Dataset(
                {"y": (("visit", "species"), survey.y)}, {"species": list(survey.species)}
            ),
        }
    )


def with_log_likelihood(fit: "Fit") -> xr.DataTree:
    # A site never surveyed has a constant log-likelihood, on which ArviZ's LOO fails.
    surveyed = fit.bound.surveyed_sites()
    values = np.hstack(
        [block[:, surveyed[sites]] for sites, block in fit.bound.likelihood.by_site(fit.working)]
    )
    coords = {name: fit.idata["posterior"][name] for name in _SAMPLE} | {
        "site": list(fit.survey.sites.index[surveyed])
    }
    tree = fit.idata.copy()
    tree["log_likelihood"] = xr.Dataset(
        {"y": ((*_SAMPLE, "site"), values.reshape(*fit.draws.values.shape[:2], -1))}, coords
    )
    return tree


def term_draws(fit: "Fit", process: str, term: str, species: str | None) -> xr.DataArray:
    table = fit.bound.parameters.table
    for column, value in (("process", process), ("species", species)):
        if value is not None and value not in set(table[column]):
            raise InputError(f"The model has no {column} {value!r} here. {suggestion(value, table[column])}")
        table = table if value is None else table[table[column] == value]
    table = table[table["name"].isin(find_terms(term, list(table["name"].unique())))]
    names = table["term"] if table["species"].nunique() == 1 else table["species"] + "/" + table["term"]
    return xr.DataArray(
        fit.draws.values[..., table.index], {"term": list(names)}, [*_SAMPLE, "term"], process
    )

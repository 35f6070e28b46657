"""A fit as the DataTree that ArviZ works on."""

from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from occzoo.predictors.parameters import Parameters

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

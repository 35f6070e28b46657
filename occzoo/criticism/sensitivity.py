"""Which coefficients the prior drives, by power-scaling (Kallioinen et al. 2024)."""

import warnings

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats import psense

from occzoo.errors import listing, warn
from occzoo.predictors.parameters import FIXED_ROLES
from occzoo.results.influence import prior_influence
from occzoo.results.posterior import Posterior
from occzoo.runtime.entry import Function

THRESHOLD = 0.05


def sensitivity(posterior: Posterior) -> pd.DataFrame:
    parameters, shape = posterior.bound.parameters, posterior.draws.values.shape[:2]
    log_likelihood = sum(
        block.sum(axis=1) for _, block in posterior.bound.likelihood.by_site(posterior.working)
    )
    shown = np.flatnonzero(parameters.shown)
    groups = {"log_prior": _log_prior(posterior), "log_likelihood": log_likelihood}
    tree = xr.DataTree.from_dict(
        {
            name: xr.Dataset({"total": (("chain", "draw"), np.reshape(values, shape))})
            for name, values in groups.items()
        }
        | {
            "posterior": xr.Dataset(
                {"value": (("chain", "draw", "coefficient"), posterior.draws.values[..., shown])}
            )
        }
    )
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        columns = {group: psense(tree, group=group)["value"].values for group in ("prior", "likelihood")}
    table = pd.DataFrame(columns, parameters.labels[shown])
    by_prior, by_data = (table[group] >= THRESHOLD for group in ("prior", "likelihood"))
    driven = np.isin(shown, prior_influence(parameters, posterior.working).query("drives").index)
    # That measure knows only intercepts and slopes, and only the priors that the kernels do.
    unmeasured = ~np.isin(parameters.roles[shown], FIXED_ROLES) | bool(parameters.without_kernel)
    table["prior_driven"] = driven | by_prior & (
        ~by_data | unmeasured & (table["prior"] >= table["likelihood"] / 2)
    )
    table["diagnosis"] = np.select(
        [table["prior_driven"] & ~by_data, table["prior_driven"], by_prior],
        [
            "the prior decides; the data say little",
            "the prior matters about as much as the data",
            "the prior matters a little",
        ],
        "",
    )
    if table["prior_driven"].any():
        names = ("/".join(filter(None, label)) for label in table.index[table["prior_driven"]])
        warn(f"The prior drives {listing(names)}. Report the prior with these, and try another.")
    return table


def _log_prior(posterior: Posterior) -> np.ndarray:
    """Of the top-level parameters. Scaling the effects' own densities too would change the hierarchy itself."""
    parameters, coefficients = posterior.bound.parameters, posterior.bound.likelihood.coefficients
    positions = parameters.scalar_positions(posterior.working)
    density = Function([coefficients.prior()], coefficients.position, coefficients.d_position)
    total = np.array([density(position)[0] for position in positions])
    matrix, shift = parameters.prior_map
    subjects = (matrix @ positions.T).T + shift
    for assigned in parameters.priors:
        subject, positive = subjects[:, assigned.at], assigned.support == "positive"
        if assigned.standard is None:
            total += assigned.prior.log_density_with_pymc(np.exp(subject) if positive else subject)
        elif positive:  # the kernel's density is that of the logarithm
            total -= subject
    return total

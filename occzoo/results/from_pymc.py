"""Draws of the graph that `model.build` gave, from any sampler, as a `Fit`."""

from typing import Any

import numpy as np
import xarray as xr

from occzoo.errors import InputError
from occzoo.inference.draws import Draws
from occzoo.inference.sampling import with_room_for_abundance
from occzoo.inference.settings import Settings
from occzoo.model import named
from occzoo.model.base import Model
from occzoo.model.binding import BoundModel
from occzoo.model.estimable import require_estimable
from occzoo.model.free_variables import free_values, free_variables
from occzoo.model.layout import ID_COLUMNS
from occzoo.model.truncation import is_covered
from occzoo.results.fit import Fit, warned
from occzoo.results.posterior import Posterior
from occzoo.survey import Survey

_SAMPLE = ("chain", "draw")
_SAME = "Pass the model and the survey that build was given"
_KEEP = "Sample without var_names=, or add it with pm.compute_deterministics(idata, model=graph, extend_dataset=True)."


def from_pymc(model: Model, survey: Survey, idata: xr.DataTree) -> Fit:
    """Take PyMC's draws back as a fit, for summaries, checks, figures and saving.

    Args:
        model, survey: Those of the `model.build(survey)` that was sampled, alone or within a PyMC model of yours.
        idata: What the sampler returned.

    Returns:
        An `oz.Fit`.

    Example:
        >>> with fit.model.build(survey):
        ...     idata = pm.sample()
        >>> oz.from_pymc(fit.model, survey, idata).presence()
    """
    if not isinstance(model, Model):
        raise InputError(
            f"from_pymc takes the occzoo model first, then the survey, not a {type(model).__name__}."
        )
    groups = (
        {name: node.to_dataset() for name, node in idata.children.items()}
        if isinstance(idata, xr.DataTree)
        else {}
    )
    if "posterior" not in groups:
        raise InputError(
            "from_pymc needs a sampler's result, such as pm.sample's: a DataTree with a posterior group."
        )
    posterior, constants = groups["posterior"], groups.get("constant_data", xr.Dataset())
    require_estimable(bound := BoundModel(model, survey))
    _require_same_records(survey, groups.get("observed_data", xr.Dataset()))
    if bound.largest_state:
        cut = constants.get(named.MOST_INDIVIDUALS)
        bound = with_room_for_abundance(bound) if cut is None else bound.up_to(int(cut.item()))
    added = [each for each in named.possible_additions(bound) if each.variable in posterior]
    if named.N_ADDED in constants and constants[named.N_ADDED].item() != len(added):
        raise InputError(f"The posterior lacks a variable such as 'occupancy_added', of terms=. {_KEEP}")
    values = [_coefficients(bound, posterior)]
    levels = {each: _level(survey, posterior[each.variable]) for each in added}
    values += [
        _values(posterior[each.variable], survey, named.level_dims(survey, levels[each])) for each in added
    ]
    bound = named.with_additions(bound, levels)
    draws = _draws(bound, np.concatenate(values, axis=-1), groups, {each.variable for each in added})
    working = bound.parameters.to_working(draws.values.reshape(-1, len(bound.parameters)))
    _require_same_predictors(bound, working, posterior)
    _require_same_priors(bound, working, posterior)
    if not is_covered(bound, working):
        raise InputError(
            f"These draws reach the end of the graph's sum over abundance, at {bound.largest_state}, and so are "
            f"biased. Build it with most_individuals={2 * bound.largest_state}, and sample again."
        )
    return warned(Fit(Posterior(bound, draws)))


def _coefficients(bound: BoundModel, posterior: xr.Dataset) -> np.ndarray:
    if "coefficients" not in posterior:
        raise InputError(f"The posterior lacks the variable 'coefficients'. {_KEEP}")
    array, names = (
        posterior["coefficients"].transpose(*_SAMPLE, ...),
        named.coefficient_names(bound.parameters),
    )
    labels = array.coords.get("coefficient")
    if array.shape[2:] != (len(names),) or (labels is not None and labels.values.tolist() != names):
        raise InputError(f"These draws have other coefficients than this model has on this survey. {_SAME}.")
    if array.shape[1] < 4 or not np.isfinite(array.values).all():
        raise InputError("from_pymc needs four or more draws a chain, with no missing value. Sample again.")
    return np.asarray(array.values, float)


def _level(survey: Survey, array: xr.DataArray) -> str:
    dims = set(array.dims) - set(_SAMPLE)
    for level in (level for level in ID_COLUMNS if set(named.level_dims(survey, level)) == dims):
        return level
    raise InputError(
        f"{array.name!r} has lost its dimensions. Convert the draws with the graph's coords and dims."
    )


def _values(array: xr.DataArray, survey: Survey, dims: tuple[str, ...]) -> np.ndarray:
    for dim, labels in named.survey_coords(survey).items():
        if dim in dims and list(map(str, array[dim].values)) != list(map(str, labels)):
            raise InputError(f"The {dim}s of {array.name!r} are not the survey's, in its order. {_SAME}.")
    values = array.transpose(*_SAMPLE, *dims).values
    return np.asarray(values.reshape(*values.shape[:2], -1), float)


def _require_same_records(survey: Survey, observed: xr.Dataset) -> None:
    if "y" in observed and not np.array_equal(observed["y"].values, named.by_site(survey)[1], equal_nan=True):
        raise InputError(f"These draws were fitted to other records than this survey's. {_SAME}.")


def _require_same_predictors(bound: BoundModel, working: np.ndarray, posterior: xr.Dataset) -> None:
    for process, each in named.named_predictors(bound).items():
        for at in (0, -1) if process in posterior else ():
            theirs, ours = posterior[process].isel(chain=at, draw=at).values, each.value(working[at])
            if theirs.shape != ours.shape or not np.allclose(
                theirs, ours, rtol=1e-4, atol=1e-4, equal_nan=True
            ):
                raise InputError(
                    f"The {process} predictor of these draws is not what their coefficients give here. {_SAME}, and "
                    "change a predictor only through terms=, keeping the variables that it adds."
                )


def _require_same_priors(bound: BoundModel, working: np.ndarray, posterior: xr.Dataset) -> None:
    """As far as the free variables show them: by their names, and by their units."""
    ours, first = free_values(bound.parameters, working[:1]), posterior.isel(chain=0, draw=0)
    for name in map(str, posterior.data_vars):
        if not (
            name.endswith("_raw") and name.startswith(tuple(f"{process}_" for process in bound.processes))
        ):
            continue
        theirs = first[name].values
        if (
            name not in ours
            or theirs.shape != ours[name][0].shape
            or not np.allclose(theirs, ours[name][0], 1e-3, 1e-3)
        ):
            raise InputError(
                f"{name!r} shows that these draws were made under other priors or covariates. {_SAME}."
            )


def _draws(bound: BoundModel, values: np.ndarray, groups: dict[str, xr.Dataset], added: set[str]) -> Draws:
    ours = {
        "coefficients",
        *added,
        *bound.processes,
        *(each.name for each in free_variables(bound.parameters)),
    }
    others: dict[str, Any] = {
        str(name): [list(array.dims), array.values, {dim: _plain(array[dim]) for dim in array.dims[2:]}]
        for name, variable in groups["posterior"].data_vars.items()
        if name not in ours and not str(name).endswith("__") and variable.dtype.kind in "biuf"
        for array in [variable.transpose(*_SAMPLE, ...)]
    }
    statistics = {"diverging": np.zeros(values.shape[:2], dtype=bool)} | {
        str(name): array.values
        for name, array in groups.get("sample_stats", xr.Dataset()).data_vars.items()
        if array.dims == _SAMPLE and array.shape == values.shape[:2] and array.dtype.kind in "biuf"
    }
    is_extended = bool(added or others or set(groups.get("observed_data", ())) - {"y"})
    engine = "extended" if is_extended else "outside"
    return Draws(
        bound.parameters.align(values.copy()),
        statistics,
        Settings(0, values.shape[1], chains=len(values), engine=engine),
        others,
    )


def _plain(coordinate: xr.DataArray) -> list[Any]:
    return (
        coordinate.values.tolist() if coordinate.dtype.kind in "biuf" else list(map(str, coordinate.values))
    )

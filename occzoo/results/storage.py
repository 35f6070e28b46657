"""A fit as one netCDF file: ArviZ's groups, and a group `occzoo` with everything else. No pickle."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path

import h5py
import numpy as np
import xarray as xr

from occzoo import __version__
from occzoo.errors import InputError
from occzoo.files import write_file
from occzoo.inference.draws import Draws
from occzoo.inference.settings import Settings
from occzoo.model.binding import BoundModel
from occzoo.predictors.encoding import decode, encode
from occzoo.registry import Unregistered, is_outside
from occzoo.results import format1
from occzoo.results.datatree import draws_tree
from occzoo.results.fit import Fit, posterior_of
from occzoo.results.posterior import Posterior
from occzoo.survey import Survey
from occzoo.zoo.catalogue import describe, rebuild

FORMAT_VERSION = 2
# What HDF5 and xarray raise on a file that is cut short or partly blank.
_UNREADABLE = (OSError, ValueError, LookupError, RuntimeError, TypeError, AttributeError)


def save(fit: Fit, path: str | Path, overwrite: bool = False) -> Path:
    return write_file(path, lambda: _content(posterior_of(fit)), is_saved_fit, overwrite, fit.survey.inputs)


def is_saved_fit(path: Path) -> bool:
    try:
        with h5py.File(path, locking=False) as file:
            return "occzoo_format" in file.attrs
    except _UNREADABLE:
        return False


def _checksum(tree: xr.DataTree) -> str:
    """HDF5 does not notice numbers that a failed copy left as zeros."""
    digest = hashlib.sha256()
    for group in ("posterior", "sample_stats", "occzoo"):
        for _, variable in sorted(tree.children[group].data_vars.items()):
            digest.update(variable.values.astype("<f8").tobytes())
    return digest.hexdigest()


class _Redefined(InputError):
    """A class from outside is no longer the one that was fitted."""


def _fingerprint(posterior: Posterior) -> float | None:
    """Where the file only names a part: the log-likelihood of one draw, by which a change in that part shows."""
    bound = posterior.bound
    terms = [term for design in bound.designs.values() for term in design.terms]
    if not any(is_outside(type(part)) for part in (bound.model, *bound.observations.values(), *terms)):
        return None
    return float(sum(block.sum() for _, block in bound.likelihood.by_site(posterior.working[:1])))


def _content(posterior: Posterior) -> memoryview:
    designs = list({id(design): design for design in posterior.bound.designs.values()}.values())
    shared = {id(design): at for at, design in enumerate(designs)}
    description = {
        "model": describe(posterior.model),
        "survey": posterior.survey.to_state(),
        "designs": designs,
        "predictors": [[*key, shared[id(design)]] for key, design in posterior.bound.designs.items()],
        "defaults": posterior.bound.parameters.defaults,
        "settings": asdict(posterior.draws.settings),
        "added": posterior.draws.values[..., ~posterior.bound.parameters.is_coefficient],
        "others": posterior.draws.others,
        "versions": posterior.draws.versions,
        "log_likelihood": _fingerprint(posterior),
    }
    arrays: list[np.ndarray] = []
    text = json.dumps(encode(description, arrays))
    variables = {f"array_{at}": (f"length_{at}", array) for at, array in enumerate(arrays)}
    variables["description"] = ("byte", np.frombuffer(text.encode(), np.uint8))
    tree = draws_tree(posterior)
    tree["occzoo"] = xr.Dataset(variables)
    tree.attrs = {"occzoo_format": FORMAT_VERSION, "occzoo_version": __version__, "checksum": _checksum(tree)}
    return tree.to_netcdf(engine="h5netcdf")


def load(path: str | Path) -> Fit:
    """Open a fit that `fit.save` wrote, in this release or an earlier one. No code is run.

    Args:
        path: The file.

    Returns:
        An `oz.Fit`.

    Example:
        >>> oz.load(fit.save("fit.nc")).summary()
    """
    try:
        with h5py.File(Path(path).expanduser(), locking=False) as file:
            dict(file.attrs)  # where these are damaged, h5netcdf prints a traceback of its own
        tree = xr.load_datatree(Path(path).expanduser(), engine="h5netcdf")
    except FileNotFoundError:
        raise InputError(f"There is no file {str(path)!r}.") from None
    except _UNREADABLE as error:
        raise InputError(
            f"{str(path)!r} is not a saved fit, or is cut short ({error}). Copy or save it again."
        ) from error
    version = tree.attrs.get("occzoo_format")
    if version is None:
        raise InputError(f"{str(path)!r} is a netCDF file, but not one that fit.save wrote.")
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{str(path)!r} was saved by occzoo {tree.attrs.get('occzoo_version')} in format {version}, "
            f"and this occzoo reads formats up to {FORMAT_VERSION}. Upgrade occzoo."
        )
    try:
        if "checksum" in tree.attrs and tree.attrs["checksum"] != _checksum(tree):
            raise ValueError("its numbers are not those that were saved")
        return _rebuild(tree, version)
    except (Unregistered, _Redefined):
        raise
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"The fit in {str(path)!r} is damaged ({error}). Copy or save it again.") from error


def _rebuild(tree: xr.DataTree, version: int) -> Fit:
    group, posterior = tree.children["occzoo"].to_dataset(), tree.children["posterior"].to_dataset()
    arrays = [group[f"array_{at}"].values for at in range(len(group.data_vars) - 1)]
    upgrade = format1.upgrade_class if version == 1 else lambda name, fields: (name, fields)
    saved = decode(json.loads(group["description"].values.tobytes()), arrays, upgrade)
    designs = {(process, species): saved["designs"][at] for process, species, at in saved["predictors"]}
    survey = Survey.from_state(saved["survey"])
    if version == 1:
        saved = format1.upgrade(saved, survey, designs)
    bound = BoundModel(rebuild(saved["model"]), survey, designs, saved["defaults"])
    if version == 1:
        values = format1.draws(posterior, bound.parameters)
    else:
        values = np.concatenate([posterior["coefficients"].values, saved["added"]], axis=-1)
    statistics = {str(name): column.values for name, column in tree["sample_stats"].data_vars.items()}
    versions = saved.get("versions", {"occzoo": tree.attrs["occzoo_version"]})
    loaded = Posterior(
        bound, Draws(values, statistics, Settings(**saved["settings"]), saved["others"], versions)
    )
    if (then := saved["log_likelihood"]) is not None and not np.isclose(
        then, _fingerprint(loaded) or 0, rtol=1e-6
    ):
        raise _Redefined(
            "A registered class gives other likelihoods than it did when this fit was saved. Register the class as it "
            "was then, or fit again."
        )
    return Fit(loaded)

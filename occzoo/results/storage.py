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
from occzoo.inference.sampling import Draws
from occzoo.inference.settings import Settings
from occzoo.predictors.encoding import decode, encode
from occzoo.results import format1
from occzoo.results.datatree import as_datatree, by_process
from occzoo.results.fit import Fit
from occzoo.survey import Survey
from occzoo.zoo.binding import BoundModel
from occzoo.zoo.catalogue import model_class, require_catalogued

FORMAT_VERSION = 2
# What HDF5 and xarray raise on a file that is cut short or partly blank.
_UNREADABLE = (OSError, ValueError, LookupError, RuntimeError, TypeError, AttributeError)


def save(fit: Fit, path: str | Path, overwrite: bool = False) -> Path:
    require_catalogued(fit.model)
    return write_file(path, lambda: _content(fit), is_saved_fit, overwrite, fit.survey.inputs)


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


def _content(fit: Fit) -> memoryview:
    designs = list({id(design): design for design in fit.bound.designs.values()}.values())
    shared = {id(design): at for at, design in enumerate(designs)}
    description = {
        "kind": fit.model.kind,
        "model": fit.model.settings(),
        "survey": fit.survey.to_state(),
        "designs": designs,
        "predictors": [[*key, shared[id(design)]] for key, design in fit.bound.designs.items()],
        "defaults": fit.bound.parameters.defaults,
        "settings": asdict(fit.draws.settings),
    }
    arrays: list[np.ndarray] = []
    text = json.dumps(encode(description, arrays))
    variables = {f"array_{at}": (f"length_{at}", array) for at, array in enumerate(arrays)}
    variables["description"] = ("byte", np.frombuffer(text.encode(), np.uint8))
    tree = as_datatree(fit)
    tree["occzoo"] = xr.Dataset(variables)
    tree.attrs = {"occzoo_format": FORMAT_VERSION, "occzoo_version": __version__, "checksum": _checksum(tree)}
    return tree.to_netcdf(engine="h5netcdf")


def load(path: str | Path) -> Fit:
    """Open a fit that `fit.save` wrote."""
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
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"The fit in {str(path)!r} is damaged ({error}). Copy or save it again.") from error


def _rebuild(tree: xr.DataTree, version: int) -> Fit:
    group, posterior = tree.children["occzoo"].to_dataset(), tree.children["posterior"].to_dataset()
    arrays = [group[f"array_{at}"].values for at in range(len(group.data_vars) - 1)]
    upgrade = format1.upgrade_fields if version == 1 else lambda _, fields: fields
    saved = decode(json.loads(group["description"].values.tobytes()), arrays, upgrade)
    designs = {(process, species): saved["designs"][at] for process, species, at in saved["predictors"]}
    model, survey = model_class(saved["kind"])(**saved["model"]), Survey.from_state(saved["survey"])
    model, defaults = format1.upgrade(model, survey, designs) if version == 1 else (model, saved["defaults"])
    bound = BoundModel(model, survey, designs, defaults)
    settings = Settings(**saved["settings"])
    values = np.empty((settings.chains, settings.draws, len(bound.parameters)))
    for process, (at, _) in by_process(bound.parameters).items():
        values[..., at] = posterior[process].values
    statistics = {str(name): column.values for name, column in tree["sample_stats"].data_vars.items()}
    return Fit(bound, Draws(values, statistics, settings))

"""Whole analyses from specs to folders of results: what the command line does."""

from collections.abc import Collection, Sequence
from concurrent.futures import Executor
from pathlib import Path

import pandas as pd

from occzoo.commands.spec import read_spec
from occzoo.criticism.comparison import compare
from occzoo.criticism.scores import Records
from occzoo.display.comparison import plot_comparison
from occzoo.display.gallery import Picture, pictures
from occzoo.display.report import is_report, write_model_set_report, write_report
from occzoo.errors import InputError
from occzoo.files import MAKER, Recogniser, first_bytes, require_writable, write_file
from occzoo.inference.batches import Batch
from occzoo.model.binding import BoundModel
from occzoo.results.fit import Fit
from occzoo.results.model_sets import Fits, fit_jobs
from occzoo.results.storage import is_saved_fit
from occzoo.spreadsheets import headed, write_table

_is_summary = headed("process,species,term,mean,sd,lower,median,upper,prob_positive,.*r_hat")
_is_comparison = headed("model,rank,.*elpd_diff,.*weight(,weight_kind,unreliable)?")


def _is_picture(path: Path) -> bool:
    return f"Software\0{MAKER}".encode() in first_bytes(path, 200)


def _kept_outputs(out: Path) -> dict[Path, Recogniser]:
    return {out / "fit.nc": is_saved_fit, out / "summary.csv": _is_summary}


def description_outputs(out: Path) -> dict[Path, Recogniser]:
    """Every fit has a first figure, which stands for the others, whose names depend on the fit."""
    return {out / "report.html": is_report, out / "figures" / "01_coefficients.png": _is_picture}


def comparison_outputs(names: Collection[str], out: Path) -> dict[Path, Recogniser]:
    own = {"report.html": is_report, "comparison.csv": _is_comparison, "comparison.png": _is_picture}
    kept = {path: is_ours for name in names for path, is_ours in _kept_outputs(out / name).items()}
    return kept | {out / name: is_ours for name, is_ours in own.items()}


def _write_png(picture: Picture, path: Path, overwrite: bool) -> None:
    write_file(path, lambda: picture.png, _is_picture, overwrite)


def _keep(fit: Fit, out: Path, overwrite: bool) -> None:
    fit.save(out / "fit.nc", overwrite)
    write_table(fit.summary().reset_index(), out / "summary.csv", _is_summary, overwrite)


def describe_fit(
    fit: Fit, out: Path, comparison: pd.DataFrame | None = None, overwrite: bool = False
) -> None:
    """Write the figures and the report."""
    shown = pictures(fit)
    # An earlier model's figures would pass for this one's. Only those that we drew are removed.
    for path in (out / "figures").glob("[0-9][0-9]_*.png"):
        if path.is_file() and _is_picture(path):
            path.unlink()
    for number, picture in enumerate(shown, 1):
        path = out / "figures" / picture.file_name(number)
        while path.exists() and not overwrite:  # a file of the user's, and too late to refuse
            path = path.with_stem(f"{path.stem}_new")
        _write_png(picture, path, overwrite)
    write_report(fit, out / "report.html", comparison, shown, overwrite)


def fit_spec(path: Path, out: Path, overwrite: bool = False) -> Fit:
    spec = read_spec(path)
    require_writable(_kept_outputs(out) | description_outputs(out), overwrite, {path, *spec.survey.inputs})
    fit = spec.model.fit(spec.survey, **spec.settings)
    _keep(fit, out, overwrite)
    describe_fit(fit, out, overwrite=overwrite)
    return fit


def compare_specs(
    paths: Sequence[Path], out: Path, executor: Executor | str | None = None, overwrite: bool = False
) -> tuple[pd.DataFrame, Fits]:
    """Fit each spec into a folder of its own name, and compare them."""
    names = [path.stem for path in paths]
    if len(set(names)) < len(names):
        names = [f"{path.resolve().parent.name}_{path.stem}" for path in paths]
    if len(set(names)) < max(len(names), 2):
        raise InputError("Give two or more different specs to compare.")
    specs = dict(zip(names, map(read_spec, paths), strict=True))
    records = {name: Records.of(BoundModel(spec.model, spec.survey)) for name, spec in specs.items()}
    for name in names[1:]:
        records[names[0]].require_same(records[name], (names[0], name))
    inputs = {*paths, *(path for spec in specs.values() for path in spec.survey.inputs)}
    require_writable(comparison_outputs(names, out), overwrite, inputs)
    jobs = {name: (spec.model, spec.survey, spec.sampler(default_seed=0)) for name, spec in specs.items()}
    fits = fit_jobs(jobs, Batch(executor, out / ".kept"))
    for name, fit in fits.items():
        _keep(fit, out / name, overwrite)
    if len(fits) < 2:
        raise InputError(
            f"Too few fits finished to compare. {' '.join(f'{n}: {e}' for n, e in fits.failed.items())}"
        )
    table = compare(fits, executor=executor, store=out / ".kept")
    write_model_set_report(fits, table, out / "report.html", overwrite)
    write_table(table.reset_index(), out / "comparison.csv", _is_comparison, overwrite)
    _write_png(Picture.of("Comparison", plot_comparison(table)), out / "comparison.png", overwrite)
    return table, fits

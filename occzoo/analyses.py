"""Whole analyses from specs to folders of results: what the command line does."""

from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path

import pandas as pd

from occzoo.criticism.comparison import compare
from occzoo.criticism.scores import Records
from occzoo.display.comparison import plot_comparison
from occzoo.display.gallery import MAKER, Picture, pictures
from occzoo.display.report import write_model_set_report, write_report
from occzoo.errors import InputError
from occzoo.files import replacing, write_csv
from occzoo.inference.batches import Batch
from occzoo.results.fit import Fit
from occzoo.results.model_sets import Fits, fit_jobs
from occzoo.spec import read_spec
from occzoo.zoo.binding import BoundModel


def _write_png(picture: Picture, path: Path) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(picture.png)


def _keep(fit: Fit, out: Path) -> None:
    fit.save(out / "fit.nc")
    write_csv(fit.summary().reset_index(), out / "summary.csv")


def describe_fit(fit: Fit, out: Path, comparison: pd.DataFrame | None = None) -> None:
    """Write the figures and the report."""
    shown = pictures(fit)
    # An earlier model's figures would pass for this one's. Only those that we drew are removed.
    for path in (out / "figures").glob("[0-9][0-9]_*.png"):
        if f"Software\0{MAKER}".encode() in path.read_bytes()[:200]:
            path.unlink()
    for number, picture in enumerate(shown, 1):
        _write_png(picture, out / "figures" / picture.file_name(number))
    write_report(fit, out / "report.html", comparison, shown)


def fit_spec(path: Path, out: Path) -> Fit:
    spec = read_spec(path)
    BoundModel(spec.model, spec.survey).require_estimable()
    out.mkdir(parents=True, exist_ok=True)  # before sampling, so that a bad folder costs no wait
    fit = spec.model.fit(spec.survey, **spec.settings)
    _keep(fit, out)
    describe_fit(fit, out)
    return fit


def compare_specs(
    paths: Sequence[Path], out: Path, executor: Executor | str | None = None
) -> tuple[pd.DataFrame, Fits]:
    """Fit each spec into a folder of its own name, and compare them."""
    names = [path.stem for path in paths]
    if len(set(names)) < len(names):
        names = [f"{path.resolve().parent.name}_{path.stem}" for path in paths]
    if len(set(names)) < max(len(names), 2):
        raise InputError("Give two or more different specs to compare.")
    specs = dict(zip(names, map(read_spec, paths), strict=True))
    records = {name: Records.of(spec.survey) for name, spec in specs.items()}
    for name in names[1:]:
        records[names[0]].require_same(records[name], (names[0], name))
    out.mkdir(parents=True, exist_ok=True)
    jobs = {name: (spec.model, spec.survey, spec.sampler(default_seed=0)) for name, spec in specs.items()}
    fits = fit_jobs(jobs, Batch(executor, out / ".kept"))
    for name, fit in fits.items():
        _keep(fit, out / name)
    if len(fits) < 2:
        raise InputError(
            f"Too few fits finished to compare. {' '.join(f'{n}: {e}' for n, e in fits.failed.items())}"
        )
    table = compare(fits, executor=executor, store=out / ".kept")
    write_model_set_report(fits, table, out / "report.html")
    write_csv(table.reset_index(), out / "comparison.csv")
    _write_png(Picture.of("Comparison", plot_comparison(table)), out / "comparison.png")
    return table, fits

"""Whole analyses from specs to folders of results: what the command line does."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from occzoo.criticism.comparison import compare
from occzoo.criticism.scores import Records
from occzoo.display.comparison import plot_comparison
from occzoo.display.gallery import Picture, pictures
from occzoo.display.report import write_report
from occzoo.errors import InputError
from occzoo.files import replacing, write_csv
from occzoo.results.fit import Fit
from occzoo.spec import Spec, read_spec


def _write_png(picture: Picture, path: Path) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(picture.png)


def _fit(spec: Spec, out: Path) -> Fit:
    out.mkdir(parents=True, exist_ok=True)  # before sampling, so that a bad folder costs no wait
    fit = spec.model.fit(spec.survey, **spec.settings)
    fit.save(out / "fit.nc")
    write_csv(fit.summary().reset_index(), out / "summary.csv")
    return fit


def describe_fit(fit: Fit, out: Path) -> None:
    """Write the figures and the report."""
    shown = pictures(fit)
    for number, picture in enumerate(shown, 1):
        _write_png(picture, out / "figures" / picture.file_name(number))
    write_report(fit, out / "report.html", shown)


def fit_spec(path: Path, out: Path) -> Fit:
    fit = _fit(read_spec(path), out)
    describe_fit(fit, out)
    return fit


def compare_specs(paths: Sequence[Path], out: Path) -> tuple[pd.DataFrame, dict[str, Fit]]:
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
    fits = {name: _fit(spec, out / name) for name, spec in specs.items()}
    table = compare(fits)
    write_csv(table.reset_index(), out / "comparison.csv")
    _write_png(Picture.of("Comparison", plot_comparison(table)), out / "comparison.png")
    return table, fits

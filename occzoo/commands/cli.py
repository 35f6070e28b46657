"""The command line. Commands import what they need, so that --help answers at once."""

import io
import os
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

from occzoo.errors import InputError, OcczooWarning
from occzoo.files import ForeignFiles, require_writable

app = typer.Typer(
    help="Bayesian occupancy models: formulas in; posterior, figures and a LOO comparison out.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

Folder = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder for the results.")]
Overwrite = Annotated[
    bool,
    typer.Option("--overwrite", help="Replace files that occzoo did not write. Inputs are never replaced."),
]


@app.command()
def demo(out: Folder = Path("occzoo-demo"), overwrite: Overwrite = False) -> None:
    """Write example data and specs, then fit, compare and report."""
    from occzoo.commands.demo import run_demo

    table, best = run_demo(out, overwrite)
    print(best, _comparison_text(table), f"Open {out / table.index[0] / 'report.html'}", sep="\n\n")


@app.command()
def data(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...")],
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A key of a spec's [data]. Repeatable."),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the tidy tables here.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Show how data files, a camera export or a spec are understood."""
    from occzoo.commands.spec import read_data

    survey = read_data(files, settings or [])
    print(survey)
    if out:
        print("\nWrote", *survey.to_csv(out, overwrite))


@app.command()
def fit(
    spec: Annotated[Path, typer.Argument(metavar="SPEC.toml")], out: Folder, overwrite: Overwrite = False
) -> None:
    """Fit a spec, and write fit.nc, summary.csv, figures and report.html."""
    from occzoo.commands.analyses import fit_spec

    print(fit_spec(spec, out, overwrite), f"Open {out / 'report.html'}", sep="\n\n")


@app.command()
def compare(
    specs: Annotated[list[Path], typer.Argument(metavar="SPEC.toml...")],
    out: Folder,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Fit on this Dask cluster.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Fit several specs, and write comparison.csv, its plot and report.html. Run again, it resumes."""
    from occzoo.commands.analyses import compare_specs

    table, fits = compare_specs(specs, out, scheduler, overwrite)
    print(_comparison_text(table), f"Open {out / 'report.html'}", sep="\n\n")
    if fits.failed:
        raise typer.Exit(1)


@app.command()
def predict(
    saved: Annotated[Path, typer.Argument(metavar="FIT.nc")],
    newdata: Annotated[Path, typer.Argument(metavar="NEW.csv")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV, xlsx or GeoTIFF file to write.")],
    quantity: Annotated[str, typer.Option(help="Such as occupancy, detection or state.")] = "occupancy",
    species: Annotated[list[str] | None, typer.Option(help="Repeat it for joint occupancy.")] = None,
    present: Annotated[list[str] | None, typer.Option(help="Given that this species is present.")] = None,
    absent: Annotated[list[str] | None, typer.Option(help="Given that this species is absent.")] = None,
    groups: Annotated[str, typer.Option(help="Group effects: keep, drop, new or keep_or_new.")] = "keep",
    x: Annotated[str, typer.Option(help="The formulas' name for a GeoTIFF's x coordinate.")] = "x",
    y: Annotated[str, typer.Option(help="The formulas' name for its y coordinate.")] = "y",
    overwrite: Overwrite = False,
) -> None:
    """Predict a quantity at each row of a table, or each cell of a GeoTIFF."""
    from occzoo.results.fit import warned
    from occzoo.results.rasters import is_prediction_raster, read_raster, write_raster
    from occzoo.results.storage import load
    from occzoo.results.summaries import STATISTICS
    from occzoo.spreadsheets import headed, require_table_name, write_table

    if both := set(present or []) & set(absent or []):
        raise InputError(f"{both.pop()!r} cannot be both --present and --absent.")
    given = dict.fromkeys(present or [], True) | dict.fromkeys(absent or [], False)
    rasters = [path.suffix.lower() in (".tif", ".tiff") for path in (newdata, out)]
    if rasters[0] != rasters[1]:
        raise InputError(
            "A GeoTIFF of covariates gives a GeoTIFF, and a table a table. Change the ending of --out."
        )
    is_ours = is_prediction_raster if rasters[1] else headed(f"(.*,)?{','.join(STATISTICS)}")
    require_writable({out: is_ours}, overwrite, [saved.expanduser(), newdata.expanduser()])
    require_table_name(out)
    rows = read_raster(newdata, x, y) if rasters[0] else newdata
    result = warned(load(saved)).predict(quantity, rows, species or None, given, groups=groups)
    if rasters[1]:
        write_raster(result, out, overwrite=overwrite)
    else:
        write_table(result, out, is_ours, overwrite)
    print(f"Wrote {out}")


@app.command()
def models() -> None:
    """List the models."""
    from occzoo.zoo.catalogue import MODELS

    for kind, model in MODELS.items():
        print(f"{kind:<21} {(model.__doc__ or '').splitlines()[0]}")


def _comparison_text(table: Any) -> str:
    shown = table[["elpd", "elpd_diff", "dse", "p", "weight", "weight_kind"]]
    return shown.to_string(float_format="{:.2f}".format)


def _plain_warning(message: Any, category: type[Warning], *_: Any, **__: Any) -> str:
    return f"Warning: {message}\n" if category is OcczooWarning else f"{category.__name__}: {message}\n"


def main() -> None:
    os.environ.setdefault("MPLBACKEND", "Agg")
    warnings.formatwarning = _plain_warning
    if isinstance(sys.stdout, io.TextIOWrapper):  # redirected on Windows, it is cp1252
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="occzoo")
    except (InputError, OSError) as error:
        message = error.advising("--overwrite") if isinstance(error, ForeignFiles) else error
        print(f"Error: {message}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)

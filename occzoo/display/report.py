"""Self-contained HTML: the report, and a fit's view in a notebook."""

import base64
import inspect
import re
import warnings
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import pandas as pd
from markupsafe import Markup

from occzoo import __version__
from occzoo.display.captions import effort_note, sentences
from occzoo.errors import OcczooWarning
from occzoo.files import require_writable, write_file
from occzoo.labels import Labels, renaming
from occzoo.parallel import one_blas_thread
from occzoo.predictors.processes import title_of
from occzoo.results.fit import Fit, posterior_of
from occzoo.results.methods import model_in_words
from occzoo.results.model_sets import Fits
from occzoo.results.references import Bibliography
from occzoo.survey.views import as_html

if TYPE_CHECKING:
    from occzoo.display.gallery import Picture


def _figure(value: float, column: str) -> str:
    """A number to the precision that its column deserves."""
    if pd.isna(value):
        return ""
    if column == "flagged":
        return "yes" if value else ""
    if column in ("elpd", "elpd_diff", "dse", "p"):
        return f"{value:,.1f}"
    if column.startswith("prob") or column in ("r_hat", "weight", "p_value", "p_adjusted"):
        return f"{value:.3f}"
    return (
        f"{value:,.0f}"
        if column.startswith("ess") or isinstance(value, int) or abs(value) >= 1000
        else f"{value:#.3g}".rstrip(".")
    )


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("occzoo.display")
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    templates.globals["rename"] = str
    templates.filters |= {"figure": _figure, "base64": lambda data: base64.b64encode(data).decode()}
    return templates


def is_report(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 200, 0))
        return bool(re.search(rb"<footer>Made by occzoo [^<]*</footer>\s*</body>\s*</html>\s*$", file.read()))


def _write(template: str, path: str | Path, overwrite: bool, labels: Labels, **content: Any) -> Path:
    content |= {"version": __version__, "rename": renaming(labels), "contents": []}
    page = _templates().get_template(template).render(content)
    return write_file(path, page.encode, is_report, overwrite)


def _rows(summary: pd.DataFrame) -> pd.DataFrame:
    rows = summary.reset_index().drop(columns=["median", "ess_tail"])
    return rows if rows["species"].ne("").any() else rows.drop(columns="species")


def _meaning(fit: Fit, process: str) -> str:
    own = (
        predictor for predictor in posterior_of(fit).bound.predictors.values() if predictor.process == process
    )
    return sentences(
        posterior_of(fit).bound.processes[process].meaning, effort_note(posterior_of(fit).bound, own)
    )


def _description(fit: Fit, labels: Labels) -> str:
    """A model's docstring speaks of its own observation."""
    if fit.model.observation:
        return model_in_words(posterior_of(fit), Bibliography(), renaming(labels))
    return (inspect.getdoc(fit.model) or "").split("\n\n")[0]


def _found(fit: Fit) -> dict[str, Any]:
    from occzoo.display.findings import MOST_SENTENCES, Findings

    findings = Findings(fit)
    with warnings.catch_warnings(action="ignore", category=OcczooWarning):
        return {"averages": findings.averages(), "findings": findings.by_kind, "most": MOST_SENTENCES}


def _comparison(table: pd.DataFrame | None) -> dict[str, Any]:
    from occzoo.display.comparison import plot_comparison
    from occzoo.display.gallery import Picture

    picture = None if table is None else Picture.of("Comparison", plot_comparison(table))
    return {"comparison": table, "comparison_picture": picture}


@one_blas_thread()
def write_report(
    fit: Fit,
    path: str | Path,
    comparison: pd.DataFrame | None = None,
    shown: "list[Picture] | None" = None,
    overwrite: bool = False,
    labels: Labels = None,
) -> Path:
    from occzoo.criticism.loo import importance_sampled
    from occzoo.display.gallery import Picture, pictures

    require_writable({Path(path): is_report}, overwrite, fit.survey.inputs)
    summary, checks = fit.summary(), fit.check()
    groups = _rows(summary).groupby("process", sort=False)
    with warnings.catch_warnings(action="ignore", category=OcczooWarning):  # the page says it
        driven = fit.sensitivity().query("prior_driven")
    return _write(
        "fit.html",
        path,
        overwrite,
        labels,
        title=f"{type(fit.model).__name__} model",
        methods=fit.methods(labels),
        **_found(fit),
        fit=fit,
        posterior=posterior_of(fit),
        description=_description(fit, labels),
        survey_view=Markup(as_html(fit.survey, renaming(labels))),
        summary=summary,
        estimates=[
            (title_of(str(name)), _meaning(fit, str(name)), rows.drop(columns="process"))
            for name, rows in groups
        ],
        pictures=pictures(fit, labels) if shown is None else shown,
        checks=checks,
        check_pictures=[
            Picture.of("Checks", checks.plot(labels=labels)),
            Picture.of("Priors alone", fit.plot_prior(labels=labels)),
        ],
        prior_driven=driven.drop(columns="prior_driven").reset_index(),
        loo=importance_sampled(posterior_of(fit)),
        **_comparison(comparison),
    )


@one_blas_thread()
def write_model_set_report(
    fits: Fits, comparison: pd.DataFrame, path: str | Path, overwrite: bool = False
) -> Path:
    return _write(
        "model_set.html",
        path,
        overwrite,
        None,
        title="Model comparison",
        **_found(fits[comparison.index[0]]),
        failed=fits.failed,
        close=comparison.index[comparison["elpd_diff"].abs() < 2 * comparison["dse"]].drop(
            comparison.index[0], errors="ignore"
        ),
        survey_view=Markup(next(iter(fits.values())).survey._repr_html_()),
        members=[
            (
                name,
                fit,
                _rows(fit.summary()),
                effort_note(posterior_of(fit).bound, posterior_of(fit).bound.predictors.values()),
                fit.check(),
            )
            for name in comparison.index
            for fit in [fits[name]]
        ],
        **_comparison(comparison),
    )


def checks_view(checks: Any) -> str:
    return _templates().get_template("checks.html").render(checks=checks)


def notebook_view(fit: Fit) -> str:
    template = _templates().get_template("notebook.html")
    return template.render(
        title=f"{type(fit.model).__name__} fit",
        fit=fit,
        sampling=posterior_of(fit).sampling,
        notes=posterior_of(fit).notes,
        rows=_rows(fit.summary()),
    )

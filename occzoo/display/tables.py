"""Tables for a paper: of fits, a comparison, a survey, or any result with an interval."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from occzoo.display.table_files import Table
from occzoo.errors import InputError
from occzoo.labels import Labels, Rename, renaming
from occzoo.predictors.expressions import level_text
from occzoo.predictors.processes import title_of
from occzoo.results.fit import Fit, posterior_of
from occzoo.results.standardised import PER_SD, standardised
from occzoo.results.summaries import describe
from occzoo.results.wording import estimate, readable_term
from occzoo.survey import Survey
from occzoo.survey.views import each_source, species_summary

_BOUNDED = ["mean", "lower", "upper"]
_LEFT_OUT = ["sd", "median", "ess_bulk", "ess_tail", "r_hat"]
_HEADINGS = {"auc": "AUC", "elpd": "ELPD"}


def table(
    what: Fit | Mapping[str, Fit] | Survey | pd.DataFrame,
    labels: Labels = None,
    level: float | None = None,
    digits: int = 2,
    per_sd: bool = False,
) -> Table:
    """A table for a paper, with estimates as "mean (lower, upper)".

    Args:
        what: A fit, a dict of fits, a survey, the result of `oz.compare`, or any other result that is a table.
        labels: A dict that renames covariates, levels and species.
        level: For fits, the probability of the intervals. By default 0.95.
        digits: How many an interval's width has, which sets the rounding.
        per_sd: For fits, True gives slopes for one sd of their term.

    Returns:
        The table. `.save(path)` writes .docx, .xlsx, .tex, .md or .html.

    Example:
        >>> oz.table({"Interacting": fit, "Separate": other}, labels={"fox": "Red fox"}).save("table1.docx")
    """
    rename = renaming(labels)
    if digits not in range(1, 7):
        raise InputError(f"digits must be a whole number from 1 to 6, not {digits!r}.")
    if isinstance(what, Survey | pd.DataFrame) and (level is not None or per_sd):
        raise InputError(
            "level= and per_sd= are for tables of fits. Give level= to the call that made this result."
        )
    level = 0.95 if level is None else level
    if isinstance(what, Survey):
        return Table(_of_result(_of_survey(what), rename, digits))
    if isinstance(what, pd.DataFrame):
        return Table(
            _of_comparison(what, rename) if "elpd_diff" in what else _of_result(what, rename, digits)
        )
    fits = {f"Mean ({100 * level:.4g}% interval)": what} if isinstance(what, Fit) else what
    if not isinstance(fits, Mapping) or not fits or not all(isinstance(each, Fit) for each in fits.values()):
        raise InputError("table takes a fit, a dict of fits, a survey, or a result that is a DataFrame.")
    return Table(_of_fits(fits, rename, level, digits, per_sd))


def _estimates(rows: pd.DataFrame, digits: int) -> list[str]:
    return [estimate(mean, lower, upper, digits) for mean, lower, upper in rows[_BOUNDED].to_numpy()]


def _coefficients(fit: Fit, level: float, digits: int, per_sd: bool) -> dict[tuple[str, ...], str]:
    """By process, species, term and unit."""
    summary, units = fit.summary(level=level)[_BOUNDED], dict[Any, str]()
    if per_sd:
        rows, draws = standardised(posterior_of(fit))
        labels = list(rows[["process", "species", "term"]].itertuples(index=False, name=None))
        summary.loc[labels] = describe(draws, level)[:, [0, 2, 4]]
        units = {
            label: " (per SD)" for label, kind in zip(labels, rows["kind"], strict=True) if kind == PER_SD
        }
    return {
        (*label, units.get(label, "")): text
        for label, text in zip(summary.index, _estimates(summary, digits), strict=True)
    }


def _of_fits(
    fits: Mapping[str, Fit], rename: Rename, level: float, digits: int, per_sd: bool
) -> pd.DataFrame:
    columns = [_coefficients(fit, level, digits, per_sd) for fit in fits.values()]
    keys = list(dict.fromkeys(key for column in columns for key in column))
    processes, owners = ([*dict.fromkeys(key[:n] for key in keys)] for n in (1, 2))
    keys.sort(key=lambda key: (processes.index(key[:1]), owners.index(key[:2])))
    rows = [
        [title_of(process), rename(species), readable_term(term, rename).removesuffix(unit) + unit]
        for process, species, term, unit in keys
    ]
    frame = pd.DataFrame(rows, columns=["Process", "Species", "Term"])
    frame = frame if frame["Species"].ne("").any() else frame.drop(columns="Species")
    headings = [
        rename(name) + ", Laplace approximation" * (fit.algorithm == "laplace") for name, fit in fits.items()
    ]
    own = pd.DataFrame([[column.get(key, "") for column in columns] for key in keys], columns=headings)
    return pd.concat([frame, own], axis=1)


def _of_comparison(comparison: pd.DataFrame, rename: Rename) -> pd.DataFrame:
    rows = (
        {
            "Model": rename(name) + " (unreliable)" * bool(row["unreliable"]),
            "ELPD (SE)": f"{row['elpd']:.1f} ({row['se']:.1f})",
            "Difference (SE)": f"{row['elpd_diff']:z.1f} ({row['dse']:.1f})",
            "Effective parameters": f"{row['p']:.1f}",
            "Stacking share": f"{row['weight']:z.2f}",
        }
        for name, row in comparison.iterrows()
    )
    return pd.DataFrame(rows)


def _of_survey(survey: Survey) -> pd.DataFrame:
    tables = {name: species_summary(own) for name, own in each_source(survey).items()}
    return pd.concat(tables, names=["source"]).reset_index("source") if survey.sources else tables[""]


def _of_result(result: pd.DataFrame, rename: Rename, digits: int) -> pd.DataFrame:
    headings = _HEADINGS | {"prob_positive": f"P(> {result.attrs.get('no_change') or 0:g})"}
    result = result.reset_index(drop=not any(result.index.names))
    if set(_BOUNDED) <= set(result):
        result = result.assign(mean=_estimates(result, digits)).drop(
            columns=[*_BOUNDED[1:], *_LEFT_OUT], errors="ignore"
        )
        result = result.rename(columns={"mean": "Mean (interval)"})

    def heading(name: Any) -> str:
        plain = str(name).replace("_", " ")
        return (
            rename(name) if rename(name) != str(name) else headings.get(name, plain[:1].upper() + plain[1:])
        )

    def cell(name: Any, value: Any) -> str:
        if pd.isna(value) or name == "Mean (interval)":
            return "" if pd.isna(value) else value
        if isinstance(value, bool):
            return "yes" if value else "no"
        if name == "prob_positive":
            return "<0.01" if value < 0.01 else ">0.99" if value > 0.99 else f"{value:.2f}"
        if isinstance(value, float) and value % 1:
            return f"{value:.{digits}f}" if name in _HEADINGS or abs(value) >= 0.1 else f"{value:.{digits}g}"
        text = level_text(value)
        return (
            readable_term(text, rename)
            if name == "term"
            else text
            if isinstance(value, int | float)
            else rename(text)
        )

    texts = {name: [cell(name, value) for value in values.tolist()] for name, values in result.items()}
    kept = {name: cells for name, cells in texts.items() if any(cells)}
    return pd.DataFrame(list(zip(*kept.values(), strict=True)), columns=list(map(heading, kept)))

"""A quantity along one covariate."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from occzoo.display import style
from occzoo.errors import InputError, suggestion
from occzoo.predictors.expressions import level_text
from occzoo.predictors.groups import Group
from occzoo.results.fit import Fit
from occzoo.results.prediction import Predictions, Species, find_quantity, read_given
from occzoo.results.typical import Covariate
from occzoo.zoo.quantities import condition_text

_POINTS = 80


def plot_effect(
    fit: Fit,
    covariate: str,
    quantity: str,
    species: Species,
    given: Any,
    at: Mapping[str, Any] | None,
    ax: Any,
    scale: str = "response",
) -> Figure:
    covariates, at = fit.covariates, dict(at or {})
    for name in [covariate, *at]:
        if name not in covariates:
            raise InputError(f"No formula of this model uses {name!r}. {suggestion(name, covariates)}")
    if covariate in at:
        raise InputError(f"at= cannot fix {covariate!r}, which varies along the axis.")
    # A group term is left out, which shows the typical group, unless its groups are asked for.
    terms = [term for _, term, _ in fit.bound.parameters.terms() if isinstance(term, Group)]
    groups = {term.name: "drop" for term in terms if not set(term.grouping_columns()) <= {covariate, *at}}
    along, grid = covariates[covariate], covariates[covariate].grid(_POINTS)
    conditions = given if isinstance(given, list) else [given]
    several = {name: list(values) for name, values in at.items() if np.ndim(values)}
    curves = []
    held: dict[str, Any] = {}
    for condition, *values in product(conditions, *several.values()):
        found = find_quantity(fit.bound, quantity, species, condition, scale)
        predictions = Predictions(fit.bound, fit.draws.values, found, groups=groups)
        varied = dict(zip(several, values, strict=True))
        needed = {name for names in predictions.covariates().values() for name in names} - {
            covariate,
            *varied,
        }
        own = {name: at.get(name, covariates[name].typical) for name in covariates if name in needed}
        held |= own
        table = predictions.table(predictions.rows(pd.DataFrame({covariate: grid, **own, **varied})))
        parts = [_settings_text(varied)]
        if len(conditions) > 1:
            parts.append(
                condition_text(read_given(condition, fit.survey.species)).removeprefix(", given ")
                or "overall"
            )
        curves.append((", ".join(filter(None, parts)), found, table))

    first = curves[0][1]
    if len({curve[1].n_outputs for curve in curves}) > 1:
        raise InputError("With a list for given=, name the species= to draw.")
    titles = [", ".join(labels) for labels in zip(*first.outputs.values(), strict=True)] or [""]
    figure, axes = style.panels(len(titles), ax, sharex=True, sharey=True)
    overlaid = len(titles) > 1 and axes[0] is axes[-1]
    for output, (panel, title) in enumerate(zip(axes, titles, strict=True)):
        for number, (label, _, table) in enumerate(curves):
            text = ", ".join(filter(None, [title if overlaid else "", label]))
            shift = (number - (len(curves) - 1) / 2) * 0.6 / len(curves)
            _draw(panel, along, grid, table.iloc[output :: len(titles)], style.literal(text), shift)
        if not overlaid:
            panel.set_title(style.literal(title, 34), fontsize=10)
        if first.probability:
            panel.set_ylim(0, _probability_limit(max(table["upper"].max() for _, _, table in curves)))
        if not along.levels:
            style.rug(panel, along.values.to_numpy())
    if lines := [
        line for line in axes[0].get_lines() if line.get_gid() == "curve" and (overlaid or len(curves) > 1)
    ]:
        axes[0].legend(lines, [str(line.get_label()) for line in lines], frameon=False, fontsize=8)

    name, _, condition_title = first.title.partition(", given ")
    notes = [f"Given {condition_title}." if condition_title and len(conditions) == 1 else ""]
    notes.append(f"Held at {_settings_text(held)}." if held else "")
    notes.append(f"Without {', '.join(groups)}." if groups else "")
    _label(figure, axes, covariate, name, " ".join(filter(None, notes)), own_figure=ax is None)
    return figure


def _draw(ax: Any, along: Covariate, grid: Any, table: pd.DataFrame, label: str, shift: float) -> None:
    shade = style.colour(sum(line.get_gid() == "curve" for line in ax.get_lines()))
    if along.levels:
        line = style.whiskers(ax, np.arange(len(grid)) + shift, table, shade, label)
        ticks = [style.literal(level_text(level)) for level in grid]
        ax.set_xticks(range(len(grid)), ticks, rotation=90 if sum(map(len, ticks)) > 30 else 0)
        ax.set_xlim(-0.5, len(grid) - 0.5)
    else:
        line = style.band(ax, grid, table, shade, label)
        ax.margins(x=0)
    line.set_gid("curve")


def _label(
    figure: Figure, axes: list[Any], covariate: str, quantity: str, note: str, own_figure: bool
) -> None:
    columns = axes[0].get_subplotspec().get_gridspec().ncols if own_figure else len(axes)
    for at, ax in enumerate(axes):
        if at >= len(axes) - columns:
            ax.set_xlabel(style.literal(covariate))
        if at % columns == 0:
            ax.set_ylabel(style.literal(quantity, 26))
    if own_figure:
        style.caption(figure, f"Posterior mean and 95% interval. {note}")
    elif note:
        axes[0].annotate(
            style.literal(note, 50), (0.02, 0.05), xycoords="axes fraction", fontsize=7, color=style.GREY
        )


def _probability_limit(highest: float) -> float:
    """The whole range, unless the curve would then lie flat along the axis."""
    return 1.0 if not highest < 0.4 else max(1.15 * highest, 1e-6)


def _settings_text(values: Mapping[str, Any]) -> str:
    def text(value: Any) -> str:
        return (
            f"{round(value, 10) + 0.0:.4g}"
            if isinstance(value, float) and abs(value) < 1e4
            else level_text(round(value) if isinstance(value, float) else value)
        )

    return ", ".join(f"{name} = {text(value)}" for name, value in values.items())

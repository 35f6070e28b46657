"""The coefficient plot."""

import re
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from occzoo.display import style
from occzoo.display.captions import sentences
from occzoo.errors import InputError, suggestion
from occzoo.predictors.processes import title_of
from occzoo.results.posterior import Posterior

MOST_ROWS = 300
# For each function that changes a slope's unit: what one unit of it is.
_UNITS = {
    "scale": "For scale(x), that is one standard deviation of x.",
    "log": "For log(x), that is x growing 2.72-fold.",
    "log2": "For log2(x), that is x doubling.",
    "log10": "For log10(x), that is x growing tenfold.",
    "log1p": "For log1p(x), that is 1 + x growing 2.72-fold.",
    "poly": "The columns of poly(x) are not in x's units: read its curve instead.",
}


def plot_coefficients(posterior: Posterior, process: str | Sequence[str] | None = None) -> Figure:
    table = posterior.bound.parameters.table
    table = table[table["role"].isin(["intercept", "slope"])]
    known = list(table["process"].unique())
    chosen = known if process is None else [process] if isinstance(process, str) else list(process)
    for name in (name for name in chosen if name not in known):
        raise InputError(f"The model has no coefficients for {name!r}. {suggestion(name, known)}")
    groups = [table[table["process"] == name] for name in chosen]
    if (n_rows := sum(map(len, groups))) > MOST_ROWS:
        raise InputError(
            f"{n_rows} coefficients do not fit one figure (the limit is {MOST_ROWS}). Choose a process=."
        )
    figure = style.new_figure(6.8, 0.7 + 0.24 * n_rows + 0.65 * len(groups))
    axes = figure.subplots(len(groups), squeeze=False, height_ratios=[len(rows) + 0.6 for rows in groups])[
        :, 0
    ]
    shades = {term: style.colour(at) for at, term in enumerate(table["name"].unique())}
    for ax, name, rows in zip(axes, chosen, groups, strict=True):
        lowest, low, median, high, highest = np.quantile(
            posterior.pooled[:, rows.index], [0.025, 0.25, 0.5, 0.75, 0.975], 0
        )
        y, colours = np.arange(len(rows)), list(rows["name"].map(shades))
        ax.axvline(0, color=style.GREY, linewidth=0.8, linestyle=":")
        ax.hlines(y, lowest, highest, colours, linewidth=1.2)
        ax.hlines(y, low, high, colours, linewidth=3.2)
        ax.scatter(median, y, 22, "white", edgecolors=colours, zorder=3)
        labels = (
            f"{species}  ·  {term}" if species else term
            for species, term in zip(rows["species"], rows["term"], strict=True)
        )
        ax.set_yticks(y, [style.literal(label, 60) for label in labels])
        ax.set_ylim(len(rows) - 0.4, -0.6)
        ax.set_title(style.literal(title_of(name)), loc="left", fontsize=10, fontweight="bold")
    style.tidy(axes)
    axes[-1].set_xlabel("Coefficient, on the link scale")
    functions = set(re.findall(r"(\w+)\(", " ".join(name for rows in groups for name in rows["name"])))
    units = (text for function, text in _UNITS.items() if function in functions)
    style.caption(
        figure,
        sentences(
            "Posterior median with 50% and 95% intervals. A slope is for a rise of 1 in its term as written.",
            *units,
        ),
    )
    return figure

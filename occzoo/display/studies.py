"""Plots of simulation studies: power, and calibration ranks."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import binom

from occzoo.display import style
from occzoo.errors import InputError, suggestion

if TYPE_CHECKING:
    from occzoo.criticism.power import Power

_TITLES = {
    "power": "Power",
    "bias": "Bias",
    "coverage": "Coverage of the 95% interval",
    "width": "Width of the interval",
}
_AIMS = {"power": 0.8, "bias": 0, "coverage": 0.95}
_MARKERS = "os^Dv<>"
_RANK_BINS = 10


def plot_power(result: "Power", process: str | None, term: str | None) -> Figure:
    table = result.table.reset_index()
    for column, value in (("process", process), ("term", term)):
        if value is not None and value not in set(table[column]):
            raise InputError(f"There is no {column} {value!r}. {suggestion(value, table[column])}")
        table = table if value is None else table[table[column] == value]
    along, across = ("sites", "visits") if table["sites"].nunique() > 1 else ("visits", "sites")
    figure, axes = style.panels(4, size=(4.2, 2.7), sharex=True)
    curves = table.sort_values(along, kind="stable").groupby(
        ["process", "species", "term", across], sort=False
    )
    for ax, measure in zip(axes, _TITLES, strict=True):
        for number, (key, rows) in enumerate(curves):
            label = style.literal("/".join(filter(None, key[:3])) + f", {key[3]:g} {across}", 50)
            marker = _MARKERS[number // len(style.COLOURS) % len(_MARKERS)]
            ax.errorbar(
                rows[along],
                rows[measure],
                rows[f"{measure}_mcse"],
                color=style.colour(number),
                marker=marker,
                markersize=4,
                label=label,
            )
        if measure in _AIMS:
            ax.axhline(_AIMS[measure], color=style.GREY, linewidth=0.8, linestyle=":")
        ax.set_ylabel(_TITLES[measure])
    axes[0].set_ylim(0, 1.03)
    for ax in axes[2:]:
        ax.set_xlabel(along.capitalize())
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False, fontsize=8
    )
    style.caption(figure, "Bars are one Monte Carlo standard error.")
    return figure


def plot_ranks(ranks: pd.DataFrame, highest: int) -> Figure:
    left_out = max(ranks.shape[1] - style.MOST_PANELS, 0)
    ranks = ranks.iloc[:, left_out:]
    figure, axes = style.panels(ranks.shape[1], size=(2.4, 1.4), sharex=True, sharey=True)
    for ax, (name, values) in zip(axes, ranks.items(), strict=True):
        ax.axhspan(*binom.interval(0.99, values.count(), 1 / _RANK_BINS), color="#dddddd")
        ax.hist(
            values.dropna(),
            np.linspace(0, highest + 1, _RANK_BINS + 1).tolist(),
            color=style.colour(0),
            histtype="step",
            linewidth=1.5,
        )
        ax.set_title(style.literal(name, 32), fontsize=8)
    text = "Ranks of the true values. Grey: where 99% of the bars of uniform ranks end."
    style.caption(figure, text + f" The table has {left_out} more, before these." * (left_out > 0))
    return figure

"""The plot of a model comparison."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from occzoo.display import style


def plot_comparison(comparison: pd.DataFrame, ax: Any = None) -> Figure:
    """Each model's distance from the best in `oz.compare`'s table."""
    if ax is None:
        figure = style.new_figure(6.6, 1.7 + 0.4 * len(comparison))
        style.tidy([ax := figure.subplots()])
        style.caption(
            figure,
            "Bars: one and two standard errors of the difference. A bar that reaches 0 leaves the order open. "
            "A stacking share is a model's part in the mixture that predicts best. It is not an AIC weight, "
            "or the probability that the model is best.",
        )
    y, difference, error = np.arange(len(comparison)), comparison["elpd_diff"], comparison["dse"]
    ax.axvline(0, color=style.GREY, linewidth=0.8, linestyle=":")
    ax.hlines(y, difference - 2 * error, difference + 2 * error, style.colour(0), linewidth=1.2)
    ax.hlines(y, difference - error, difference + error, style.colour(0), linewidth=3.2)
    ax.scatter(difference, y, 30, "white", edgecolors=style.colour(0), zorder=3)
    doubts = [" (unreliable)" if doubt else "" for doubt in comparison["unreliable"]]
    ax.set_yticks(
        y, [style.literal(name, 40) + doubt for name, doubt in zip(comparison.index, doubts, strict=True)]
    )
    ax.set_ylim(len(comparison) - 0.5, -0.5)
    shares = ax.secondary_yaxis("right")
    shares.set_ticks(y, [f"{share:.2f}" for share in comparison["weight"].abs()], fontsize=9)
    shares.set_ylabel("Stacking share")
    ax.set_xlabel("Log predictive density, relative to the best model")
    return ax.get_figure(root=True)

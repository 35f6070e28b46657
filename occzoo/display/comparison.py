"""The plot of a model comparison."""

from typing import Any, Unpack

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from occzoo.display import style
from occzoo.labels import Look

_NEAR = 10  # in elpd: a model within this, or within a few times the better ones' reach, stays on the axis


def plot_comparison(comparison: pd.DataFrame, ax: Any = None, **look: Unpack[Look]) -> Figure:
    """Each model's distance from the best, with its standard error.

    Args:
        comparison: The table from `oz.compare`.
        ax: Matplotlib Axes to draw on: one for all the panels, or one for each.
        **look: `labels` (a dict of new names), `title`, `xlabel`, `ylabel`, and the `level` of intervals.

    Returns:
        The matplotlib figure.

    Example:
        >>> oz.plot_comparison(oz.compare({"interacting": fit, "separate": other}))
    """
    with style.styled(look):
        return _draw(comparison, ax)


def _draw(comparison: pd.DataFrame, ax: Any) -> Figure:
    if ax is None:
        figure = style.new_figure(6.6, 1.7 + 0.4 * len(comparison))
        style.tidy([ax := figure.subplots()])
        style.caption(
            figure,
            "Bars: one and two standard errors of the difference. A bar that reaches 0 leaves the order open. "
            "A stacking share is a model's part in the mixture that predicts best. It is not an AIC weight, "
            "or the probability that the model is best.",
        )
    else:
        style.panels(1, ax)
    y, difference, error = np.arange(len(comparison)), comparison["elpd_diff"], comparison["dse"]
    style.zero_line(ax, upright=True)
    ax.hlines(y, difference - 2 * error, difference + 2 * error, style.colour(0), linewidth=1.2)
    ax.hlines(y, difference - error, difference + error, style.colour(0), linewidth=3.2)
    ax.scatter(difference, y, 30, "white", edgecolors=style.colour(0), zorder=3)
    reaches = np.maximum((2 * error - difference).cummax(), _NEAR).to_numpy()
    beyond = np.flatnonzero((-difference - 2 * error).to_numpy()[2:] > 4 * reaches[1:-1]) + 2
    if len(beyond):  # or the models that are in the running would shrink to one dot
        edge = -1.5 * reaches[beyond[0] - 1]
        ax.set_xlim(edge, max((difference + 2 * error).max(), 0) - 0.04 * edge)
        for at in y[beyond[0] :]:
            text = f"{difference.iloc[at]:,.0f} ± {error.iloc[at]:,.0f}"
            arrow = {"arrowstyle": "->", "color": style.colour(0)}
            ax.annotate(
                text,
                (edge, at),
                (22, 0),
                textcoords="offset points",
                va="center",
                fontsize=9,
                arrowprops=arrow,
            )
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

"""The look that all figures share."""

import textwrap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties

from occzoo.errors import InputError, suggestion
from occzoo.labels import Look, Rename, renaming

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
# Each colour has a dash and a marker of its own, so that a page in greyscale loses nothing.
_DASHES = ("-", (0, (5, 2)), (0, (1, 1.2)), (0, (5, 1.5, 1, 1.5)), (0, (9, 2)), (0, (3, 1, 1, 1, 1, 1)), "-")
_MARKERS = "osD^vPo"
GREY = "#666666"
SIGNED = "RdBu_r"  # red is above 0, and blue below
MOST_PANELS = 36
_RUG_TICKS = 150


class _ShownOnce(Figure):
    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        """A notebook shows a returned figure, and would show it again if pyplot still held it."""
        plt.close(self)
        return {}


@dataclass
class _Drawing:
    rename: Rename = str
    level: float = 0.95
    figures: list[Figure] = field(default_factory=list)  # that were made for it
    axes: list[Any] = field(default_factory=list)  # that the user gave


_drawing: ContextVar[_Drawing | None] = ContextVar("drawing", default=None)


def _now() -> _Drawing:
    return _drawing.get() or _Drawing()


@contextmanager
def styled(look: Look) -> Iterator[None]:
    """What is drawn within has these labels and intervals, and then these titles."""
    for name in (name for name in look if name not in Look.__annotations__):
        raise InputError(f"This figure has no option {name}=. {suggestion(name, Look.__annotations__)}")
    token = _drawing.set(drawing := _Drawing(renaming(look.get("labels")), look.get("level", 0.95)))
    try:
        yield
    finally:
        _drawing.reset(token)
    axes = drawing.axes or [
        ax for figure in drawing.figures for ax in figure.axes if ax.get_label() != "<colorbar>"
    ]
    for name, text in {"x": look.get("xlabel"), "y": look.get("ylabel")}.items():
        labelled = [ax for ax in axes if getattr(ax, f"get_{name}label")()]
        for ax in labelled or axes[:1] if text is not None else ():
            ax.set(**{f"{name}label": _escaped(text)})
    if "title" in look:
        _entitle(drawing, _escaped(look["title"]))


def _entitle(drawing: _Drawing, title: str) -> None:
    if drawing.axes:
        drawing.axes[0].set_title(title)
    elif keys := drawing.figures[0].legends:  # which take the place of a figure's title
        keys[0].set_title(title, FontProperties(size="large"))
    else:
        drawing.figures[0].suptitle(title)


def level() -> float:
    return _now().level


def interval() -> str:
    """Such as "95% interval"."""
    return f"{100 * level():.4g}% interval"


def stroke(shade: str) -> dict[str, Any]:
    return {"color": shade, "linestyle": _DASHES[COLOURS.index(shade)] if shade in COLOURS else "-"}


def marker(shade: str) -> str:
    return _MARKERS[COLOURS.index(shade)] if shade in COLOURS else "o"


def colour(at: int) -> str:
    return COLOURS[at % len(COLOURS)]


def _escaped(text: object) -> str:
    return str(text).replace("$", r"\$")


def literal(text: object, width: int | None = None, lines: int | None = None) -> str:
    """Users' text under their labels, kept from being read as mathematics."""
    named = _now().rename(text)
    return _escaped(textwrap.fill(named, width, max_lines=lines, placeholder="…") if width else named)


def new_figure(width: float, height: float) -> Figure:
    figure = plt.figure(figsize=(width, height), layout="constrained", FigureClass=_ShownOnce)
    _now().figures.append(figure)
    return figure


def tidy(axes: Iterable[Axes]) -> None:
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(labelsize=9)


def panels(
    n: int, ax: Any = None, size: tuple[float, float] = (3.3, 2.7), **sharing: Any
) -> tuple[Figure, list[Axes]]:
    """A figure with n panels, or the user's own axes: one for each panel, or one for them all."""
    if ax is not None:
        axes = list(np.ravel(ax))
        if len(axes) not in (1, n):
            raise InputError(f"This figure has {n} panels, so ax= takes one Axes or {n}, not {len(axes)}.")
        _now().axes += axes
        return axes[0].get_figure(root=True), axes * (n // len(axes))
    if n > MOST_PANELS:
        raise InputError(
            f"This figure would have {n} panels, and the limit is {MOST_PANELS}. Choose with species=."
        )
    columns = n if n <= 3 else 2 if n == 4 else 3 if n in (5, 6, 9) else 4
    rows = -(-n // columns)
    figure = new_figure(max(size[0] * columns + 0.5, 5.2), max(size[1] * rows + 0.6, 3.7))
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).ravel())
    for spare in axes[n:]:
        spare.remove()
    for above_a_gap in axes[max(n - columns, 0) : n]:
        above_a_gap.tick_params(labelbottom=True)
    tidy(axes[:n])
    return figure, axes[:n]


def overlaid(axes: list[Axes]) -> bool:
    """Whether several panels share one Axes, so that a legend must do the work of their titles."""
    return len(axes) > 1 and axes[0] is axes[-1]


def name_panels(axes: list[Axes], names: Iterable[object]) -> None:
    """By titles; or, where they share one Axes, by a legend of the labels that their curves have."""
    if overlaid(axes):
        axes[0].legend(frameon=False, fontsize=8)
    for ax, name in () if overlaid(axes) else zip(axes, names, strict=True):
        ax.set_title(literal(name, 30) or ax.get_title(), fontsize=10)


def label_edges(axes: list[Any], x: str, y: str, own_figure: bool) -> None:
    columns = axes[0].get_subplotspec().get_gridspec().ncols if own_figure else len(axes)
    for at, ax in enumerate(axes):
        if at >= len(axes) - columns:
            ax.set_xlabel(literal(x, 36))
        if at % columns == 0:
            ax.set_ylabel(literal(y, 26))


def zero_line(ax: Axes, upright: bool = False, at: float = 0) -> None:
    (ax.axvline if upright else ax.axhline)(at, color=GREY, linewidth=0.8, linestyle=":", zorder=1)


def key(figure: Figure, handles: list[Any], own_figure: bool = True) -> None:
    """A legend above the panels, where it covers nothing; on the user's axes, within them."""
    if own_figure:
        figure.legend(handles=handles, loc="outside upper center", ncols=4, frameon=False, fontsize=8)
    else:
        handles[0].axes.legend(handles=handles, frameon=False, fontsize=8)


def plain_coordinates(ax: Axes) -> None:
    ax.ticklabel_format(style="plain", useOffset=False)
    ax.locator_params(nbins=4)


def band(ax: Axes, x: Any, table: Any, shade: str, label: str = "") -> Any:
    """A posterior mean with its band."""
    ax.fill_between(x, table["lower"], table["upper"], color=shade, alpha=0.2, linewidth=0)
    return ax.plot(x, table["mean"], linewidth=1.8, label=label, **stroke(shade))[0]


def whiskers(ax: Axes, x: Any, table: Any, shade: str, label: str = "") -> Any:
    """A posterior mean with its interval, at separate points."""
    ax.vlines(x, table["lower"], table["upper"], color=shade, linewidth=1.5)
    return ax.plot(x, table["mean"], marker(shade), color=shade, markersize=5, label=label)[0]


def rug(ax: Axes, by_site: pd.Series) -> None:
    """A tick at each value, whose height grows with the number of sites that have it or one too near to tell apart."""
    x = np.asarray(ax.convert_xunits(by_site.to_numpy()), dtype=float)
    rows = pd.DataFrame({"x": x, "site": by_site.index})
    ticks = rows.groupby(np.round((x - x.min()) / (np.ptp(x) or 1) * _RUG_TICKS))
    at, sites = ticks["x"].mean().to_numpy(), ticks["site"].nunique().to_numpy()
    more = sites - sites.min()
    heights = 0.015 + 0.15 * more / max(more.max(), 20, 2 * np.median(sites))
    along = ax.get_xaxis_transform()
    # Above the frame and unclipped, since the commonest value is often the lowest.
    ax.vlines(
        at,
        0,
        heights,
        transform=along,
        color=GREY,
        linewidth=0.7 + 10 * (heights - 0.015),
        alpha=0.7,
        clip_on=False,
        zorder=3,
        gid="rug",
    )
    if more[top := sites.argmax()] >= 10:
        side = "left" if at[top] < (x.min() + x.max()) / 2 else "right"
        ax.text(
            at[top],
            heights[top],
            f" {sites[top]:,} sites ",
            transform=along,
            ha=side,
            va="top",
            fontsize=7,
            color=GREY,
        )


def explain(ax: Any, key: str, note: str, own_figure: bool) -> None:
    """A caption; or, on the user's axes, only the `note` that their own could not do without, below the label."""
    if own_figure:
        caption(ax.figure, f"{key} {note}".strip())
    elif note:
        above = [ax.xaxis.label, *(text for text in ax.texts if text.get_gid() == "note")][-1]
        look = {
            "fontsize": 7,
            "color": GREY,
            "ha": "center",
            "va": "top",
            "gid": "note",
            "annotation_clip": False,
        }
        ax.annotate(literal(note, 60), (0.5, 0), (0, -3), above, "offset points", **look)


def caption(figure: Figure, text: str) -> None:
    figure.supxlabel(literal(text, int(figure.get_figwidth() * 16)), fontsize=8, color=GREY)

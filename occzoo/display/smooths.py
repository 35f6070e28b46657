"""Smooths and fields, each on its own."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.spatial import KDTree

from occzoo.display import style
from occzoo.errors import InputError, listing
from occzoo.predictors.fields import Field
from occzoo.predictors.priors import same_term
from occzoo.predictors.processes import Key
from occzoo.predictors.smooths import Smooth
from occzoo.predictors.syntax import names, parse
from occzoo.results.posterior import Posterior
from occzoo.results.summaries import STATISTICS, describe
from occzoo.results.typical import spanning

_TOO_FAR = 0.12  # of the plot's side: a surface is left blank farther than this from any site


def smooth_terms(posterior: Posterior) -> list[tuple[Key, Smooth | Field]]:
    terms = posterior.bound.parameters.terms()
    return [
        ((block.process, block.species), term) for block, term, _ in terms if isinstance(term, Smooth | Field)
    ]


def plot_smooths(
    posterior: Posterior, term: str | None, process: str | None, species: str | None, ax: Any
) -> Figure:
    known = smooth_terms(posterior)
    chosen = [
        (key, each)
        for key, each in known
        if process in (None, key[0])
        and species in (None, key[1])
        and (term is None or same_term(term, each.name) or same_term(term, each.name.rpartition(":")[0]))
    ]
    if not chosen:
        have = listing("/".join([*key, each.name]) for key, each in known)
        raise InputError(f"No smooth or field matches. The model has {have}.")
    figure, axes = style.panels(len(chosen), ax, size=(3.9, 3.2))
    if (
        style.overlaid(axes)
        and len(set(shown := [_columns(each) for _, each in chosen]) | {shown[0][:1]}) > 1
    ):
        raise InputError(
            f"Only curves of one covariate can share an Axes. Give ax= {len(chosen)} of them, or choose with term=."
        )
    for at, (panel, (key, each)) in enumerate(zip(axes, chosen, strict=True)):
        title = ": ".join(filter(None, key)).replace("_", " ")
        if style.overlaid(axes):
            _draw(
                panel, posterior, key, each, style.colour(at), style.literal(f"{title}, {each.name}"), not at
            )
            panel.set_ylabel("Term, on the link scale")
            panel.legend(frameon=False, fontsize=8)
        else:
            _draw(panel, posterior, key, each, style.colour(0))
            panel.set_title(style.literal(title, 36), fontsize=10)
    if ax is None:
        style.caption(
            figure, "Each term alone, on the link scale: posterior mean, with a 95% band for curves."
        )
    return figure


def _columns(term: Smooth | Field) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for text in term.covariates for name in names(parse(text))))[:2]


def _draw(
    ax: Any,
    posterior: Posterior,
    key: Key,
    term: Smooth | Field,
    shade: str,
    label: str = "",
    rug: bool = True,
) -> None:
    bound, predictor = posterior.bound, posterior.bound.predictors[key]
    frame = bound.layout.frame(predictor).set_axis(bound.layout.sites_of_rows(predictor))[
        bound.layout.used(predictor)
    ]
    weight = term.weight(frame) if isinstance(term, Smooth) else np.ones(len(frame))
    frame, weight = frame[weight != 0], weight[weight != 0]
    columns = list(_columns(term))
    if "season" in columns:
        frame = frame.assign(season=term.variables.numbers(parse("season"), frame, term.name))
    grids = [spanning(frame[name], 100 if len(columns) == 1 else 50) for name in columns]
    at = int(np.argmax(np.abs(weight)))
    rows = frame.iloc[[at] * int(np.prod([len(grid) for grid in grids]))].reset_index(drop=True)
    rows[columns] = pd.DataFrame(product(*grids), columns=columns)
    draws = bound.evaluator.at(predictor, rows, posterior.pooled, [term.name])
    if isinstance(term, Smooth):  # a varying coefficient is shown for one unit of its `by`
        draws /= term.weight(rows)
    table = pd.DataFrame(describe(draws), columns=list(STATISTICS))
    ax.set_xlabel(style.literal(columns[0]))
    if len(columns) == 1:
        ax.axhline(0, color=style.GREY, linewidth=0.8, linestyle=":")
        style.band(ax, grids[0], table, shade, label)
        if rug:
            style.rug(ax, frame[columns[0]])
        ax.set_ylabel(style.literal(term.name, 30))
        ax.margins(x=0)
        return
    sites, cells = (each[columns].apply(pd.to_numeric).to_numpy(float) for each in (frame, rows))
    side = np.ptp(sites, axis=0)
    far = KDTree(sites / side).query(cells / side)[0] > _TOO_FAR
    surface = table["mean"].mask(far).to_numpy().reshape(len(grids[0]), -1).T
    reach = np.nanmax(np.abs(surface))
    mesh = ax.pcolormesh(*grids, surface, cmap="RdBu_r", vmin=-reach, vmax=reach, rasterized=True)
    ax.plot(frame[columns[0]], frame[columns[1]], ".", color="black", markersize=1.5)
    ax.set_ylabel(style.literal(columns[1]))
    ax.locator_params(nbins=4)
    ax.figure.colorbar(mesh, ax=ax, label=style.literal(term.name, 30), shrink=0.9)

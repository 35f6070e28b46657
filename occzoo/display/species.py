"""Many species at once: their curves together, and one coefficient side by side."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from occzoo.display import style
from occzoo.display.captions import output_labels, profile_note
from occzoo.errors import InputError, suggestion
from occzoo.predictors.priors import same_term
from occzoo.predictors.processes import title_of
from occzoo.results.posterior import Posterior
from occzoo.results.profiles import Profile
from occzoo.results.requests import find_quantity
from occzoo.results.summaries import STATISTICS, describe
from occzoo.results.typical import spanning, values_by_site

_MOST_NAMED = 12


def plot_community(posterior: Posterior, covariate: str, quantity: str, ax: Any) -> Figure:
    found = find_quantity(posterior.bound, quantity, None, None, "response")
    covariates = posterior.covariates(found.source)
    if covariate not in covariates or covariates[covariate].levels:
        known = (name for name, each in covariates.items() if not each.levels)
        raise InputError(
            f"{covariate!r} is not a numeric covariate of this model. {suggestion(covariate, known)}"
        )
    if not any(covariate in predictor.formula.columns for predictor in found.predictors):
        users = (p.process for p in posterior.bound.predictors.values() if covariate in p.formula.columns)
        raise InputError(
            f"{found.title} does not depend on {covariate!r}. Pass quantity={next(users, quantity)!r}."
        )
    grid = spanning(values_by_site(posterior.bound, found.predictors, covariate), 50)
    profile = Profile(posterior, found, pd.DataFrame({covariate: grid}))
    chunks = [(draws.mean(axis=0), describe(draws.mean(axis=2), style.level())) for draws in profile.chunks()]
    curves, average = (np.concatenate(each) for each in zip(*chunks, strict=True))
    figure, (panel,) = style.panels(1, ax, size=(6.4, 3.8))
    named = found.n_outputs <= _MOST_NAMED
    for at, (name, curve) in enumerate(zip(output_labels(found), curves.T, strict=True)):
        look: dict[str, Any] = (
            style.stroke(style.colour(at % 6)) | {"marker": "." * (at >= 6), "markevery": 7}
            if named
            else {"color": "#aaaaaa"}
        )
        panel.plot(
            grid, curve, linewidth=0.9, label=" " + style.literal(name, 28, 2) if named else None, **look
        )
    style.band(
        panel, grid, pd.DataFrame(average, columns=list(STATISTICS)), "black", " Average"
    ).set_linewidth(2.5)
    panel.set(
        xlabel=style.literal(covariate),
        ylabel=found.title,
        ylim=(0, 1) if found.probability else (None, None),
    )
    panel.margins(x=0)
    panel.legend(frameon=False, fontsize=8, loc="center left", bbox_to_anchor=(1, 0.5))
    note = profile_note(posterior.bound, [profile], {})
    style.explain(
        panel,
        f"Each species' posterior mean, and their average with its {style.interval()}.",
        note,
        ax is None,
    )
    return figure


def plot_species(posterior: Posterior, term: str, process: str, ax: Any) -> Figure:
    table = posterior.bound.parameters.table
    table = table[(table["process"] == process) & posterior.bound.parameters.shown]
    rows = table[[same_term(term, label) for label in table["term"]]]
    if rows.empty:
        whole = posterior.bound.parameters.table
        others = whole["process"][[same_term(term, label) for label in whole["term"]]]
        hint = f"Pass process={others.iloc[0]!r}." if len(others) else suggestion(term, table["term"])
        raise InputError(f"{process!r} has no coefficient {term!r}. {hint}")
    estimates = pd.DataFrame(
        describe(posterior.pooled[:, rows.index], style.level()), rows["species"], list(STATISTICS)
    )
    shared = estimates[
        ~estimates.index.isin([key for name, key in posterior.bound.predictors if name == process])
    ]
    estimates = estimates.drop(shared.index).sort_values("mean")
    figure, (panel,) = style.panels(1, ax, size=(5, min(0.2 * len(estimates) + 0.8, 14)))
    for _, row in shared.iterrows():
        panel.axvspan(row["lower"], row["upper"], color="#e6e6e6")
        panel.axvline(row["mean"], color=style.GREY)
    y = np.arange(len(estimates))
    shades = [
        style.colour(1) if low > 0 else style.colour(0) if high < 0 else style.GREY
        for low, high in estimates[["lower", "upper"]].to_numpy()
    ]
    style.zero_line(panel, upright=True)
    panel.locator_params("x", nbins=4)
    panel.hlines(y, estimates["lower"], estimates["upper"], shades)
    panel.scatter(estimates["mean"], y, 14, shades, zorder=3)
    panel.set_yticks(
        y, [style.literal(name, 40, 1) for name in estimates.index], fontsize=min(9, 900 / len(y))
    )
    panel.set(xlabel=style.literal(f"{title_of(process)}: {term}"), ylim=(-1, len(y)))
    if ax is None:
        style.caption(
            figure,
            f"Posterior means with {style.interval()}s: orange above 0, blue below, and grey across it."
            + " The band is the community's mean." * len(shared),
        )
    return figure

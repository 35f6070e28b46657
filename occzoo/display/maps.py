"""A prediction in space, beside its uncertainty."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure

from occzoo.display import style
from occzoo.display.captions import effort_note, output_labels, sentences
from occzoo.errors import InputError, listing
from occzoo.model.structure import Quantity
from occzoo.results.fit import Fit, posterior_of
from occzoo.results.grids import in_memory
from occzoo.results.places import aspect, coordinate_names
from occzoo.results.prediction import Predictions
from occzoo.results.rasters import is_easting
from occzoo.results.requests import find_quantity, full_label, is_signed
from occzoo.results.rows import as_table, opened
from occzoo.survey import Survey

_MOST_WITH_WIDTHS = 4


def plot_map(fit: Fit, quantity: str, newdata: Any, x: str | None, y: str | None, **options: Any) -> Figure:
    bound, scale, is_change = (
        posterior_of(fit).bound,
        options.get("scale", "response"),
        isinstance(newdata, list | tuple),
    )
    asked = (
        options.get("species"),
        options.get("given"),
        scale,
        options.get("source"),
        options.get("given_seen"),
    )
    found = find_quantity(bound, quantity, *asked)
    if found.n_outputs > style.MOST_PANELS:
        raise InputError(
            f"That would be {found.n_outputs} maps, and the limit is {style.MOST_PANELS}. Choose with species=."
        )
    predictions = Predictions(bound, posterior_of(fit).draws.values, found, options.get("terms"))
    places, result = _predicted(fit, quantity, newdata, x, y, predictions, options | {"level": style.level()})
    title, colours = _title(predictions, scale), dict[str, Any](cmap="viridis")
    if is_change or is_signed(bound, full_label(bound, quantity, options.get("source")), scale):
        middle = float(options.get("kind") == "ratio")
        colours = {"cmap": style.SIGNED, "norm": CenteredNorm(middle, (result["mean"] - middle).abs().max())}
        title = f"{title}: {options.get('kind', 'difference')}" if is_change else title
    else:
        colours |= (
            {"vmin": 0, "vmax": 1}
            if found.probability
            else {"vmin": result["mean"].min(), "vmax": result["mean"].max()}
        )
    layers = [(result["mean"], title, colours)]
    if found.n_outputs <= _MOST_WITH_WIDTHS:
        widths = result["upper"] - result["lower"]
        layers.append(
            (widths, f"Width of the {style.interval()}", {"cmap": "magma_r", "vmin": 0, "vmax": widths.max()})
        )
    sites = fit.survey.sites.filter(places.columns[:2])
    figure = _draw(
        places, result, found, layers, sites if newdata is not None and sites.shape[1] == 2 else None
    )
    note = sentences(
        "Posterior mean" + " and its uncertainty" * (len(layers) > 1) + ". Dots are the sites.",
        "Hatched or crossed: outside the fitted range of a covariate." if places["outside"].any() else "",
        effort_note(bound, found.predictors),
    )
    style.caption(figure, note)
    return figure


def _predicted(
    fit: Fit,
    quantity: str,
    newdata: Any,
    x: str | None,
    y: str | None,
    predictions: Predictions,
    options: dict[str, Any],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The places, with whether each is `outside`, and the statistics at them. Two scenarios give their contrast."""

    def read(data: Any) -> Any:
        data = opened(data, x or "x", y or "y")
        if data is None or isinstance(data, Survey):
            return (data or fit.survey).sites.reset_index()
        return in_memory(data) if isinstance(data, xr.Dataset) else as_table(data)

    if isinstance(newdata, list | tuple):
        given = list(map(read, newdata))
        result = fit.contrast(quantity, given, **options)
    else:
        given = [read(newdata)]
        result = fit.predict(quantity, given[0], **options)
    if isinstance(result, xr.Dataset):
        return _on_grid(result, x, y)
    places = given[0][coordinate_names(list(given[0]), x, y)]
    return places.assign(outside=np.any([_outside(fit, each, predictions) for each in given], axis=0)), result


def _draw(
    places: pd.DataFrame,
    result: pd.DataFrame,
    found: Quantity,
    layers: list[tuple[pd.Series, str, dict[str, Any]]],
    sites: pd.DataFrame | None,
) -> Figure:
    """Each layer has one scale for all outputs."""
    (x, y), titles = places.columns[:2], output_labels(found)
    stretch = aspect(places[y])
    shape = float(
        np.clip(stretch * np.ptp(places[y].dropna()) / (np.ptp(places[x].dropna()) or 1), 0.45, 1.5)
    )
    if len(layers) > 1:
        figure = style.new_figure(9.4, (3.3 * shape + 0.7) * len(titles) + 0.4)
        grid = figure.subplots(len(titles), 2, squeeze=False, sharex=True, sharey=True)
    else:
        figure, panels = style.panels(len(titles), size=(2.8, 2.5 * shape + 0.5), sharex=True, sharey=True)
        grid = np.array(panels, object)[:, None]
    for column, (values, label, colours) in zip(grid.T, layers, strict=True):
        for output, ax in enumerate(column):
            own = np.ones(len(result), bool)
            for name in found.axes:
                own &= (result[name] == found.outputs[name][output]).to_numpy()
            painted = _paint(ax, places, values.to_numpy()[own], colours)
            if sites is not None:
                ax.plot(
                    sites[x],
                    sites[y],
                    "o",
                    markersize=2,
                    color="white",
                    markeredgecolor="black",
                    markeredgewidth=0.3,
                )
            ax.set(aspect=stretch, xlabel=style.literal(x), ylabel=style.literal(y))
            ax.set_title(style.literal(titles[output], 32), fontsize=10)
            style.plain_coordinates(ax)
            ax.label_outer()
        length = 0.85 / min(len(titles), 2)
        figure.colorbar(painted, ax=list(column), label=style.literal(label, 28), shrink=length)
    return figure


def _title(predictions: Predictions, scale: str) -> str:
    title, terms = predictions.quantity.title, " + ".join(dict.fromkeys(predictions.terms or []))
    if not terms:
        return title
    return f"What {terms} adds to {title.lower()}" if scale == "link" else f"{title}, from {terms} alone"


def _on_grid(grid: xr.Dataset, x: str | None, y: str | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    dims = list(grid["outside"].dims)
    if len(dims) != 2:
        raise InputError(f"A map needs a grid of two dimensions, and this has {listing(dims)}.")
    names = coordinate_names(dims, x, y) if x and y else dims if is_easting(grid, dims[0]) else dims[::-1]
    places = grid["outside"].to_dataframe().reset_index()[[*names, "outside"]]
    return places, grid[["mean", "lower", "upper"]].to_dataframe(list(grid["mean"].dims)).reset_index()


def _outside(fit: Fit, table: pd.DataFrame, predictions: Predictions) -> np.ndarray:
    table = fit.survey.complete(table)
    drawn = {name for names in predictions.covariates().values() for name in names if name in table}
    return np.any(
        [
            np.zeros(len(table), bool),
            *(posterior_of(fit).covariates(predictions.quantity.source)[n].outside(table[n]) for n in drawn),
        ],
        axis=0,
    )


def _paint(ax: Any, places: pd.DataFrame, values: np.ndarray, colours: dict[str, Any]) -> Any:
    """Cells where the places form a lattice, else dots."""
    x, y, outside = (column.to_numpy() for _, column in places.items())
    (xs, column), (ys, row) = (np.unique(each, return_inverse=True) for each in (x, y))
    if len(xs) * len(ys) > 4 * len(places) or min(len(xs), len(ys)) < 2 or places.isna().any(axis=None):
        dots = ax.scatter(
            x, y, float(np.clip(9000 / len(x), 1, 40)), values, linewidths=0, rasterized=True, **colours
        )
        ax.plot(
            x[outside],
            y[outside],
            "X",
            color="black",
            markersize=5,
            markeredgewidth=0.4,
            markeredgecolor="white",
        )
        return dots
    image, beyond = np.full((len(ys), len(xs)), np.nan), np.zeros((len(ys), len(xs)))
    image[row, column], beyond[row, column] = values, outside
    mesh = ax.pcolormesh(xs, ys, image, rasterized=True, **colours)
    if outside.any():
        for hatch, shade in (("///", "black"), ("\\" * 3, "white")):  # one of the two shows on any colour
            ax.contourf(xs, ys, beyond, [0.5, 1.5], colors="none", hatches=[hatch]).set(
                hatch_linewidth=0.6, edgecolor=shade, linewidth=0
            )
    return mesh

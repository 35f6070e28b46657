"""Plots of a survey: what was seen, how hard people looked, and where."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from occzoo.display import style
from occzoo.results.places import aspect, coordinate_names
from occzoo.survey import Survey
from occzoo.survey.views import detected_by_visit, each_source

_MOST_SPECIES, _MOST_LABELS = 12, 40
_MISSED, _SEEN = "#d9d9d9", style.colour(0)
_SEEN_AT_SOME = "#6fb3dc"
_POOLED = (
    " They are too many to draw apart, so a cell holds several. "
    "It is blue if any has a detection: the darker, the more."
)
_CELLS_AN_INCH = 60  # so that each has a pixel on any screen


def _shown_species(survey: Survey, species: Any) -> tuple[list[int], str]:
    """Their columns of y, and a note if some are left out."""
    if species is not None:
        return [survey.species.index(name) for name in survey.select(species=species).species], ""
    commonest = np.sort(
        np.argsort(-detected_by_visit(survey).sum(axis=0), kind="stable")[:_MOST_SPECIES]
    ).tolist()
    return commonest, f" The {_MOST_SPECIES} most recorded species are shown." * (
        len(survey.species) > _MOST_SPECIES
    )


def _by_source(survey: Survey, shown: list[int]) -> list[tuple[str, Survey, int]]:
    """A panel for each species in each source that records it: its title, that source's survey, and its column."""
    return [
        (style.literal(", ".join(filter(None, [name, source])), 30), own, own.species.index(name))
        for source, own in each_source(survey).items()
        for name in (survey.species[at] for at in shown)
        if name in own.species
    ]


def _site_index(own: Survey, sites: pd.Index) -> np.ndarray:
    return np.asarray(sites.get_indexer(own.sites.index)[own.site_index])


def _occasions(survey: Survey) -> tuple[np.ndarray, pd.DataFrame]:
    """Each visit's place along a time axis, and the ids of those places."""
    ids = pd.DataFrame(
        {"season": survey.season_index, "unit": survey.unit_index, "visit": survey.visits["visit"]}
    )
    places = ids.drop_duplicates().sort_values(list(ids), ignore_index=True)
    return ids.groupby(list(ids)).ngroup().to_numpy(), places


def _time_axis(ax: Any, survey: Survey, places: pd.DataFrame) -> None:
    if survey.seasons or survey.units:
        name, labels = ("season", survey.seasons) if survey.seasons else ("unit", survey.units)
        starts = places[name].drop_duplicates()
        for start in starts.index[1:]:
            ax.axvline(start - 0.5, color=style.GREY, linewidth=0.5, alpha=0.5)
        starts = starts[:: -(-len(starts) // 15)]
        ax.set_xticks(starts.index, [style.literal(labels[at]) for at in starts], rotation=90)
    else:
        name, visits = "visit", places["visit"][:: -(-len(places) // 8)]
        ax.set_xticks(visits.index, visits.astype(str))
    ax.set_xlabel(name.capitalize())


def plot_histories(survey: Survey, species: Any = None) -> Figure:
    columns, note = _shown_species(survey, species)
    shown, sites = _by_source(survey, columns), survey.sites.index
    occasions = {id(own): _occasions(own) for _, own, _ in shown}
    height = float(np.clip(0.14 * len(sites) + 0.8, 2.4, 5.5 if len(shown) <= 3 else 3.6))
    figure, axes = style.panels(len(shown), size=(3.6, height), sharey=True)
    for ax, (title, own, _) in zip(axes, shown, strict=True):
        places = occasions[id(own)][1]
        ax.set(xlim=(-0.5, len(places) - 0.5), ylim=(len(sites) - 0.5, -0.5))
        ax.spines[["left", "bottom"]].set_position(("outward", 2))
        ax.set_title(title, fontsize=10)
        _time_axis(ax, own, places)
    step = -(-len(sites) // min(_MOST_LABELS, int(height * 6)))
    axes[0].set_yticks(range(0, len(sites), step), [style.literal(site[:24]) for site in sites[::step]])
    keys = [Patch(facecolor=shade, edgecolor=style.GREY) for shade in (_SEEN, _MISSED, "white")]
    figure.legend(
        keys, ["Detected", "Not detected", "Not surveyed"], loc="outside upper center", ncols=3, frameon=False
    )
    style.caption(figure, f"A row is a site, and a column a visit.{_POOLED}{note}")
    figure.draw_without_rendering()  # which settles the panels' size
    room = np.maximum(axes[0].get_position().size[::-1] * figure.get_size_inches()[::-1] * _CELLS_AN_INCH, 1)
    if all((room >= [len(sites), len(places)]).all() for _, places in occasions.values()):
        style.caption(figure, f"A row is a site, and a column a visit.{note}")
    shades = LinearSegmentedColormap.from_list("seen", [_SEEN_AT_SOME, _SEEN]).with_extremes(under=_MISSED)
    for ax, (_, own, at) in zip(axes, shown, strict=True):
        column, places = occasions[id(own)]
        full = np.array([len(sites), len(places)])
        shape = np.minimum(full, room.astype(int))
        cell = np.ravel_multi_index(
            tuple((np.column_stack([_site_index(own, sites), column]) * shape // full).T), tuple(shape)
        )
        seen, surveyed = (
            np.bincount(cell, each, shape.prod())
            for each in (detected_by_visit(own)[:, at], ~np.isnan(own.y[:, at]))
        )
        ax.imshow(
            (seen / np.where(surveyed, surveyed, np.nan)).reshape(shape),
            shades,
            Normalize(1e-12, 1),
            aspect="auto",
            interpolation="nearest",
            extent=(*ax.get_xlim(), *ax.get_ylim()),
        )
    return figure


def plot_effort(survey: Survey) -> Figure:
    sources = each_source(survey)
    figure = style.new_figure(9.3, 2.9 * len(sources) + 0.8)
    for (source, own), axes in zip(
        sources.items(), figure.subplots(len(sources), 2, squeeze=False), strict=True
    ):
        style.tidy(axes)
        axes[0].set_title(style.literal(source), loc="left", fontsize=10)
        _draw_effort(own, *axes)
    return figure


def _draw_effort(survey: Survey, over_time: Any, by_site: Any) -> None:
    visits = survey.visits
    effort = visits["effort"].to_numpy(float) if "effort" in visits else np.ones(len(visits))
    label = "Effort" if "effort" in visits else "Visits"
    if dates := [name for name, values in visits.items() if values.dtype.kind == "M"]:
        days = visits[dates[0]].dt.normalize()
        span = max((days.max() - days.min()).days, 1)
        usual_gap = days.groupby(survey.site_index).diff().dt.days.median()
        width = int(max(np.ceil(span / 120), np.nan_to_num(usual_gap), 1))
        totals = pd.Series(effort, days).loc[lambda s: s.index.notna()].resample(f"{width}D").sum()
        over_time.bar(totals.index, totals, width, align="edge", color=_SEEN)
        over_time.set_xlabel(f"{style.literal(dates[0])}, in steps of {width} day{'s' * (width > 1)}")
        over_time.tick_params(axis="x", labelrotation=45)
    else:
        column, places = _occasions(survey)
        over_time.bar(places.index, np.bincount(column, np.nan_to_num(effort)), color=_SEEN)
        _time_axis(over_time, survey, places)
    over_time.set_ylabel(f"{label}, over all sites")
    by_site.hist(pd.Series(effort).groupby(survey.site_index).sum(), 20, color=_SEEN)
    by_site.set(xlabel=f"{label} at a surveyed site", ylabel="Sites")


def plot_sites(survey: Survey, x: str | None = None, y: str | None = None, species: Any = None) -> Figure:
    columns, note = _shown_species(survey, species)
    shown, sites = _by_source(survey, columns), survey.sites
    x, y = coordinate_names(list(sites), x, y)
    figure, axes = style.panels(len(shown), size=(3.4, 3.3), sharex=True, sharey=True)
    size = float(np.clip(4000 / len(sites), 3, 36))
    for ax, (title, own, at) in zip(axes, shown, strict=True):
        seen, surveyed = (
            np.bincount(_site_index(own, sites.index), each, len(sites)) > 0
            for each in (detected_by_visit(own)[:, at], ~np.isnan(own.y[:, at]))
        )
        kinds = [(~surveyed, "white"), (surveyed & ~seen, _MISSED), (seen, _SEEN)]
        keys = [
            ax.scatter(sites[x][rows], sites[y][rows], size, shade, edgecolors=style.GREY, linewidths=0.4)
            for rows, shade in kinds
        ]
        ax.set(aspect=aspect(sites[y]), xlabel=style.literal(x), ylabel=style.literal(y))
        ax.set_title(title, fontsize=10)
        ax.locator_params(nbins=4)
        ax.ticklabel_format(style="plain", useOffset=False)
    figure.legend(
        keys[::-1],
        ["Detected", "Not detected", "Not surveyed"],
        loc="outside upper center",
        ncols=3,
        frameon=False,
    )
    unplaced = int(sites[[x, y]].isna().any(axis=1).sum())
    style.caption(
        figure,
        f"{len(sites) - unplaced:,} sites{f'; {unplaced} more lack coordinates' * bool(unplaced)}.{note}",
    )
    return figure

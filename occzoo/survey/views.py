"""What a survey shows of itself: counts of detections, as tables, text and HTML."""

from collections.abc import Callable, Iterable, Sequence
from html import escape
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from occzoo.labels import Rename

if TYPE_CHECKING:
    from occzoo.survey.survey import Survey

_MOST_ROWS = 12


def detected_by_visit(survey: "Survey") -> np.ndarray:
    detected = survey.y > 0
    visits = survey.visits
    if "limit" in visits and visits["limit"].dtype.kind in "if":
        # A time to detection that reaches the survey's length means that nothing was found.
        detected &= ~(survey.y >= visits["limit"].to_numpy("float64")[:, None])
    return detected


def each_source(survey: "Survey") -> dict[str, "Survey"]:
    """A plain survey is its own one source, without a name."""
    return {name: survey.select(source=name) for name in survey.sources} or {"": survey}


def by_source(survey: "Survey", table: Callable[["Survey"], Any]) -> Any:
    if not survey.sources:
        return table(survey)
    return pd.concat({name: table(own) for name, own in each_source(survey).items()}, names=["source"])


def _at_sites(survey: "Survey", by_visit: np.ndarray) -> np.ndarray:
    """Season by site by species. Seasons are never pooled, since a site's state may change between them."""
    by_site = np.zeros((max(len(survey.seasons), 1), len(survey.sites), len(survey.species)), dtype=bool)
    rows, species = np.nonzero(by_visit)
    by_site[survey.season_index[rows], survey.site_index[rows], species] = True
    return by_site


def _by_season(
    survey: "Survey", name: str, labels: Sequence[str], columns: dict[str, np.ndarray]
) -> pd.DataFrame:
    """Columns are season by label. With several seasons, the table has a row for each label and season."""
    index = pd.Index(labels, name=name, dtype="str")
    if len(survey.seasons) > 1:
        index = pd.MultiIndex.from_product([index, survey.seasons], names=[name, "season"])
    return pd.DataFrame({title: values.T.ravel() for title, values in columns.items()}, index)


def _visits_by_season(survey: "Survey", by_visit: np.ndarray) -> list[np.ndarray]:
    return [by_visit[survey.season_index == season] for season in range(max(len(survey.seasons), 1))]


def species_summary(survey: "Survey") -> pd.DataFrame:
    detected, recorded = detected_by_visit(survey), ~np.isnan(survey.y)
    counts = {
        "sites_surveyed": _at_sites(survey, recorded).sum(axis=1),
        "sites_detected": _at_sites(survey, detected).sum(axis=1),
        "visits_detected": np.array([each.sum(axis=0) for each in _visits_by_season(survey, detected)]),
    }
    table = _by_season(survey, "species", survey.species, counts)
    return table.assign(naive_occupancy=table["sites_detected"] / table["sites_surveyed"])


def naive_occupancy(survey: "Survey") -> pd.Series | pd.DataFrame:
    table = species_summary(survey)
    return (
        table[["naive_occupancy", "sites_surveyed"]] if len(survey.seasons) > 1 else table["naive_occupancy"]
    )


def codetections(survey: "Survey", most_species: int | None = None) -> pd.DataFrame:
    order = np.argsort(survey.species)[:most_species]
    names = np.array(survey.species)[order]

    def together(seasons: Iterable[np.ndarray]) -> np.ndarray:
        """Season by species by species: the rows that have both."""
        chosen = (rows[:, order].astype(float) for rows in seasons)
        return np.array([rows.T @ rows for rows in chosen], dtype="int64")

    detected = detected_by_visit(survey)
    sites, visits = together(_at_sites(survey, detected)), together(_visits_by_season(survey, detected))
    a, b = np.triu_indices(len(names), 1)
    columns = {
        "species_a": np.tile(names[a], (len(sites), 1)),
        "species_b": np.tile(names[b], (len(sites), 1)),
        "sites_a": sites[:, a, a],
        "sites_b": sites[:, b, b],
        "sites_both": sites[:, a, b],
        "visits_both": visits[:, a, b],
    }
    if len(survey.seasons) > 1:
        columns["sites_surveyed"] = together(_at_sites(survey, ~np.isnan(survey.y)))[:, a, b]
    pairs = [f"{first}:{second}" for first, second in zip(names[a], names[b], strict=True)]
    return _by_season(survey, "pair", pairs, columns)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 or noun.endswith('s') else 's'}"


def _some(names: list[str] | tuple[str, ...]) -> str:
    rest = f" and {len(names) - _MOST_ROWS} more" if len(names) > _MOST_ROWS else ""
    return ", ".join(names[:_MOST_ROWS]) + rest


def _effort(survey: "Survey") -> str:
    full = f"a full occasion is {survey.full_effort:g}"
    if not survey.serves("visit", "effort"):
        return f"Effort: differs between species; {full}"
    effort = survey.covariates("visit", ["effort"], needed=np.zeros(len(survey.y), dtype=bool))["effort"]
    gaps = f"; missing on {_count(int(effort.isna().sum()), 'visit')}" if effort.hasnans else ""
    return f"Effort: {effort.sum():,.6g} in all, {effort.min():g} to {effort.max():g} a visit; {full}{gaps}"


def _lines(survey: "Survey") -> list[str]:
    per_site = np.bincount(survey.site_index, minlength=len(survey.sites))
    sizes = [(len(per_site), "site"), (len(survey.species), "species"), (len(survey.seasons), "season")]
    sizes += [(len(survey.units), "unit"), (len(survey.y), "visit")]
    title = "Survey" if survey.has_records else "Survey design, with no records yet"
    surveyed = per_site[per_site > 0]
    lines = [
        f"{title}: {', '.join(_count(number, noun) for number, noun in sizes if number)}",
        f"Visits a site: {surveyed.min()} to {surveyed.max()}, median {np.median(surveyed):g}",
    ]
    if never := survey.sites.index[per_site == 0].tolist():
        lines.append(f"Never surveyed: {_some(never)}")
    if survey.seasons:
        doubt = "" if survey.seasons_ordered else " (order in time unknown: state it with season_order=)"
        lines.append(f"Seasons: {_some(survey.seasons)}{doubt}")
    if len(survey.seasons) > 1:
        site_seasons = len(np.unique(survey.site_index * len(survey.seasons) + survey.season_index))
        lines.append(f"Site-seasons surveyed: {site_seasons:,} of {len(per_site) * len(survey.seasons):,}")
    if survey.full_effort is not None:
        lines.append(_effort(survey))
    for name, own in each_source(survey).items() if survey.sources else ():
        covered = [(len(np.unique(own.site_index)), "site"), (len(own.y), "visit")]
        effort = "" if own.full_effort is None else f". {_effort(own)}"
        lines.append(f"Source {name}: {', '.join(_count(*each) for each in covered)}{effort}")
    for pair in combinations(survey.sources, 2):
        shared = np.intersect1d(*(survey.site_index[survey.visits_of(name)] for name in pair))
        lines.append(f"Shared by {' and '.join(pair)}: {_count(len(shared), 'site')}")
    ids = survey.visits.columns[: survey.visits.columns.get_loc("visit") + 1]
    rest = [name for name in survey.columns if name not in ids]
    for kind, table in [
        ("Site covariates", survey.sites),
        ("Traits", survey.traits),
        ("Other covariates", rest),
    ]:
        if names := [name for name in rest if name in table]:
            lines.append(f"{kind}: {_some(names)}")
            rest = [name for name in rest if name not in names]
    for name, recipe in survey.derived.items():
        lines.append(f"{name}: {recipe.explained:.0%} of the variance of {_some(recipe.columns)}")
    if len(survey.excluded):
        lines.append(f"Excluded: {_count(len(survey.excluded), 'record')}, listed in survey.excluded")
    return [*lines, *survey.notes]


def _tables(survey: "Survey") -> list[tuple[pd.DataFrame, str]]:
    """Each table's first rows, and a line that counts the others."""
    if not survey.has_records:
        return []
    if survey.sources:
        own = {name: _tables(each)[0] for name, each in each_source(survey).items()}
        table = pd.concat({name: table for name, (table, _) in own.items()}, names=["source"]).reset_index(
            "source"
        )
        more = max(more for _, more in own.values())
        return [(table, more and f"{more} in each source")]
    n_species, n_seasons = len(survey.species), max(len(survey.seasons), 1)
    by_species = species_summary(survey).round(3).reset_index()
    tables = [(by_species if survey.species != ("",) else by_species.drop(columns="species"), n_species)]
    if n_species > 1:
        pairs = codetections(survey, _MOST_ROWS + 1).drop(columns=["species_a", "species_b"])
        tables.append((pairs.reset_index(), n_species * (n_species - 1) // 2))
    shown = min(_MOST_ROWS, max(3 * _MOST_ROWS // n_seasons, 1))  # each with all its seasons
    return [
        (table.head(shown * n_seasons), f"... and {total - shown:,} more" if total > shown else "")
        for table, total in tables
    ]


def as_text(survey: "Survey") -> str:
    tables = [f"{table.to_string(index=False)}\n{more}".rstrip() for table, more in _tables(survey)]
    return "\n\n".join(["\n".join(_lines(survey)), *tables])


def as_html(survey: "Survey", rename: Rename = str) -> str:
    title, *lines = (escape(rename(line)) for line in _lines(survey))
    tables = "".join(
        table.map(lambda cell: rename(cell) if isinstance(cell, str) else cell).to_html(index=False, border=0)
        + more
        for table, more in _tables(survey)
    )
    # The classes stop notebooks from typesetting names that hold a $.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<p><strong>{title}</strong><br>{'<br>'.join(lines)}</p>{tables}</div>"
    )

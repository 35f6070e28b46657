"""`read_ebird`: from eBird's two files to a Survey."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from occzoo.errors import InputError
from occzoo.progress import showing
from occzoo.readers import dated_visits
from occzoo.readers.cameras.options import Season, read_seasons
from occzoo.readers.ebird import files, sites
from occzoo.readers.ebird.checklists import Checklists, merge_copies, read_checklists
from occzoo.readers.ebird.observations import doubts_on_coverage, read_observations, response
from occzoo.readers.ebird.options import USUAL_PROTOCOLS, Filters, cell_km, check_whole
from occzoo.readers.sources import OpenTable, Source
from occzoo.readers.times import DAY
from occzoo.survey.names import UNCOUNTED
from occzoo.survey.plan import arrange, check_size
from occzoo.survey.survey import Survey, remembering_inputs


@remembering_inputs
def read_ebird(
    observations: Source,
    checklists: Source,
    species: str | Sequence[str] | None = None,
    site: str = "locality",
    seasons: Any = None,
    *,
    protocols: str | Sequence[str] | None = USUAL_PROTOCOLS,
    max_minutes: float | None = 300,
    max_km: float | None = 5,
    max_observers: int | None = 10,
    min_visits: int | None = None,
    max_visits: int | None = 10,
    subsample: str | None = None,
    seed: int | None = 0,
    counts: bool = False,
    crs: Any = None,
    dayfirst: bool | None = None,
    encoding: str | None = None,
    progressbar: bool = True,
) -> Survey:
    """Zero-fill eBird's observations from its checklists. A visit is a complete checklist.

    The survey has no `effort`, so put `duration_minutes` and `distance_km` in the detection formula. None turns any
    filter off.

    Args:
        observations: The basic data set's file.
        checklists: Its file of sampling events.
        species: Scientific names. By default, every species in the file.
        site: "locality", or the side of a grid's cells, such as "3km".
        seasons: A dict of name to (first day, last day), a list of such pairs, or "single".
        protocols, max_minutes, max_km, max_observers: The checklists to keep.
        min_visits, max_visits: Checklists at a site in a season. Those over the cap are dropped at random.
        subsample: Such as "5km", to keep one site, at random, in each cell of that size.
        seed: That of those random choices.
        counts: True for the numbers of birds instead of 0 and 1. X is then present but uncounted.
        crs: The projection of the grids, `x_km` and `y_km`. By default, one that is local to the checklists.
        dayfirst, encoding: For files that another program has saved again.
        progressbar: False silences the progress bar.

    Returns:
        The survey. Print it to see how the files were understood.

    Example:
        >>> oz.read_ebird("ebd.txt.gz", "ebd_sampling.txt.gz", species="Hylocichla mustelina", site="3km")
    """
    wanted, ranges = dated_visits.wanted_species(species), read_seasons(seasons, dayfirst)
    filters = Filters.checked(protocols, ranges, minutes=max_minutes, km=max_km, observers=max_observers)
    site_km, sample_km = cell_km(site, "site", "locality"), cell_km(subsample, "subsample", None)
    check_whole(min_visits, "min_visits", 1)
    check_whole(max_visits, "max_visits", min_visits or 1)
    check_whole(seed, "seed", 0)
    observed, sampled = _open(observations, checklists, encoding)

    with showing(progressbar):
        lists = read_checklists(sampled, filters, dayfirst)
        seen = read_observations(observed, lists, wanted, counts)
    doubts, originals = doubts_on_coverage(seen, lists), merge_copies(lists)
    places, columns = sites.place(lists, site_km, crs), lists.columns
    if seasons is None:
        dated_visits.refuse_long_spans(columns["site"], columns["day"], places.table.index, "checklists")

    for_sites, for_visits = np.random.default_rng(seed).spawn(2)
    if min_visits:
        groups = _site_seasons(lists, ranges)
        lists.keep(np.bincount(groups)[groups] >= min_visits, f"at sites under min_visits={min_visits}")
    if sample_km:
        lists.keep(
            sites.subsampled(places, columns["site"], sample_km, for_sites), f"by subsample={subsample!r}"
        )
    if max_visits:
        kept = sites.at_most(_site_seasons(lists, ranges), max_visits, for_visits)
        lists.keep(kept, f"over max_visits={max_visits}")

    check_size(len(columns["site"]) * len(seen.species), "Visits and species")
    columns["y"] = response(seen, columns["checklist"], originals)
    where = f"cells of {site_km:g} km" if site_km else "localities"
    notes = (
        f"Read as eBird: {len(columns['y']):,} of the {len(lists.every_id):,} checklists of {lists.name}.",
        f"Checklists left out, in turn: {lists.account()}.",
        seen.note,
        f"Sites are {where}; x_km and y_km are in the projection {places.projection}.",
        f"y is {'the count' if counts else 'detection'}. Detection allows for duration_minutes and distance_km "
        "only if its formula names them.",
        *doubts,
    )
    return _survey(lists, places.table, seen.species, ranges, counts).with_excluded(seen.unmatched, notes)


def _open(observations: Source, checklists: Source, encoding: str | None) -> tuple[OpenTable, OpenTable]:
    observed = files.open_file(observations, "observations", encoding)
    sampled = files.open_file(checklists, "checklists", encoding)
    if files.kind_of(observed) == "checklists" or files.kind_of(sampled) == "observations":
        wrong = (
            f"{sampled.table.name} has"
            if files.kind_of(sampled) == "observations"
            else f"{observed.table.name} has no"
        )
        raise InputError(
            f"{wrong} scientific names. Pass the observations first, and then the sampling file (the "
            "sampling event data), which has a row for each checklist."
        )
    return observed, sampled


def _site_seasons(lists: Checklists, seasons: list[Season]) -> np.ndarray:
    season = dated_visits.season_of(lists.columns["day"] * np.int64(DAY), seasons)
    return lists.columns["site"] * np.int64(max(len(seasons), 1)) + season


def _survey(
    lists: Checklists, by_site: pd.DataFrame, species: tuple[str, ...], seasons: list[Season], counts: bool
) -> Survey:
    columns = lists.columns
    since = (columns["day"] - columns["day"].min()) * np.int64(1440)
    since += (np.nan_to_num(columns.get("time", 0)) // 60).astype("int64")
    lists.keep(np.argsort(columns["site"] * (since.max() + 1) + since, kind="stable"))
    del since
    visited = np.bincount(columns["site"], minlength=len(by_site)) > 0
    site, seconds = (visited.cumsum() - 1)[columns.pop("site")], columns.pop("day") * np.int64(DAY)
    season = dated_visits.season_of(seconds, seasons)
    plan, y = dated_visits.plan_of(by_site[visited], species, seasons, site, season), columns.pop("y")
    dates = dated_visits.calendar(seconds)
    del site, seconds  # With millions of visits, the covariates need the room.
    plan = plan.with_tables(visit=pd.DataFrame(dates | _covariates(lists), copy=False))
    if not counts:
        return Survey(plan, np.sign(y, out=y))
    if (uncounted := np.isinf(y)).any():
        marked = plan.with_tables(record=pd.DataFrame({UNCOUNTED: uncounted.ravel()}))
        return Survey(*arrange(marked, np.where(uncounted, 1.0, y)))
    return Survey(plan, y)


def _covariates(lists: Checklists) -> dict[str, Any]:
    columns, found = lists.columns, dict[str, Any]()
    if "time" in columns:
        found["hour"] = columns.pop("time").astype("float64") / 3600
    for role, name in {"minutes": "duration_minutes", "km": "distance_km", "observers": "observers"}.items():
        if role in columns:
            found[name] = columns.pop(role).astype("float64").round(3)  # eBird's own precision
    if "protocol" in columns:
        protocol = pd.Categorical.from_codes(columns.pop("protocol"), lists.protocols)
        found["protocol"] = protocol.set_categories(sorted(protocol.unique()))
    for role in ("observer", "locality"):
        if role in columns:
            codes, numbers = pd.factorize(columns.pop(role), sort=True)
            levels = pd.Index(files.as_ids(numbers[numbers > 0], role), dtype="str")
            found[role] = pd.Categorical.from_codes(codes - (numbers[0] == 0), levels)
    return found | {"checklist": pd.array(files.as_ids(columns.pop("checklist"), "checklist"), dtype="str")}

"""`combine`: several surveys as one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing
from occzoo.survey import cells
from occzoo.survey.covariates import column_at
from occzoo.survey.effort import usual
from occzoo.survey.names import MEASURES, SOURCE, UNCOUNTED, describe, set_aside
from occzoo.survey.ordering import order_species, order_units, refuse_twins, whole_numbers, with_gaps
from occzoo.survey.plan import LEVELS, Plan, arrange, check_size, pairs
from occzoo.survey.sources import require_single
from occzoo.survey.survey import Survey

_BY = ("source", "season", "species", "site")


def combine(surveys: Mapping[Any, Survey], by: str) -> Survey:
    """Stack several surveys into one. Sites match by id, and their covariates must agree.

    Each source keeps its own kind of y, its effort and its visits, and need not cover every site, season or
    species. What a survey lacks is missing there.

    Args:
        surveys: A dict. A key names the source, or the season or species of a survey that has only one. Seasons
            that are not numbers keep the dict's order.
        by: "source", "season", "species" or "site".

    Returns:
        A new survey.

    Example:
        >>> oz.combine({"points": counts, "recorders": audio}, by="source")
    """
    if by not in _BY:
        raise InputError(f"by= is one of {listing(_BY)}, not {by!r}.")
    if (
        not isinstance(surveys, Mapping)
        or not surveys
        or not all(isinstance(s, Survey) for s in surveys.values())
    ):
        raise InputError(
            'combine takes a dict of surveys, such as {2023: first, 2024: second} with by="season".'
        )
    plans = {cells.label(key): _named(survey._plan, cells.label(key), by) for key, survey in surveys.items()}
    if len(plans) < len(surveys) or "" in plans:
        raise InputError(f"Each survey needs a key of its own, but they are {listing(surveys)}.")
    for plan in plans.values():
        require_single(plan, f"Combining by {by}")
    _require_alike(plans, [survey.has_records for survey in surveys.values()], by)
    if by == "source":
        unlike = _of_several_types(plans.values())
        plans = {name: _as_source(plan, name, list(plans), unlike) for name, plan in plans.items()}
    else:
        _require_apart(plans, by)
    whole = _outline(plans, by)
    keys = [_keys_in(whole, plan) for plan in plans.values()]
    owner = np.repeat(np.arange(len(keys)) * (by == "source"), [len(each) for each in keys])
    distinct, rows = np.unique(np.column_stack([np.vstack(keys), owner]), axis=0, return_inverse=True)
    distinct = distinct[:, :-1]
    check_size(len(distinct) * len(whole.species), "Visits and species")
    whole = replace(whole, keys=distinct, n_visits=len(distinct))
    ends = np.cumsum([len(each) for each in keys])[:-1]
    places = {
        name: _places(whole, plan, own)
        for (name, plan), own in zip(plans.items(), np.split(rows, ends), strict=True)
    }
    y = np.full(len(distinct) * len(whole.species), np.nan)
    for survey, own in zip(surveys.values(), places.values(), strict=True):
        y[own["record"][: survey.y.size]] = survey.y.ravel()
    plan, y = arrange(replace(whole, tables=_tables(whole, plans, places)), y.reshape(len(distinct), -1))
    if by == "source":
        plan = replace(
            plan, full_effort=None, sources={name: each.full_effort for name, each in plans.items()}
        )
    elif len(efforts := {each.full_effort for each in plans.values()}) > 1:
        amounts = np.column_stack([column_at(plan, "visit", "effort", name) for name in plan.species])
        plan = replace(plan, full_effort=usual(amounts[~np.isnan(y + amounts)]))
        note = f"Of the full efforts {listing(sorted(filter(None, efforts)))}, the whole has {plan.full_effort:g}."
        plan = replace(plan, notes=(*plan.notes, note))
    return Survey(plan, y, next(iter(surveys.values())).has_records)


def _named(plan: Plan, key: str, by: str) -> Plan:
    if by == "season" and len(plan.seasons) < 2:
        return replace(plan, seasons=(key,))
    return replace(plan, species=(key,)) if by == "species" and len(plan.species) == 1 else plan


def _of_several_types(plans: Iterable[Plan]) -> set[str]:
    """The covariates of visits that could not share a column and stay as they are."""
    types: dict[str, set[Any]] = {}
    for name, values in (
        item for plan in plans for home in ("visit", "record") for item in plan.tables[home].items()
    ):
        levels = tuple(values.cat.categories) if isinstance(values.dtype, pd.CategoricalDtype) else None
        types.setdefault(name, set()).add((values.dtype.kind in "iuf" or values.dtype.kind, levels))
    return {name for name, found in types.items() if len(found) > 1} - {*MEASURES, UNCOUNTED}


def _as_source(plan: Plan, name: str, names: list[str], unlike: set[str]) -> Plan:
    """With the column that marks its visits. The effort, trials and limit of a whole site become its visits'."""
    if set(name) & set("/.*"):
        raise InputError(f"Rename the source {name!r}: in labels and keys, '.', '/' and '*' have a meaning.")
    tables = {home: table.rename(columns={SOURCE: set_aside(SOURCE)}) for home, table in plan.tables.items()}
    for home, column in (
        (home, column) for home in LEVELS[:3] for column in MEASURES if column in tables[home]
    ):
        tables["visit"][column], tables[home] = _at(plan, column, "visit"), tables[home].drop(columns=column)
    for home in ("visit", "record"):
        tables[home] = tables[home].rename(columns={column: f"{name}.{column}" for column in unlike})
    tables["visit"][SOURCE] = pd.Categorical([name] * len(plan.keys), names)
    return plan.with_tables(**tables)


def _require_alike(plans: Mapping[str, Plan], have_records: Sequence[bool], by: str) -> None:
    features = {
        "records": have_records,
        "seasons": [bool(plan.seasons) for plan in plans.values()],
        "sub-units": [bool(plan.units) for plan in plans.values()],
        "named species": [plan.species != ("",) for plan in plans.values()],
    }
    if by != "source":
        features["effort"] = [plan.full_effort is not None for plan in plans.values()]
        features |= {
            name: [name in plan.covariate_names for plan in plans.values()] for name in ("trials", "limit")
        }
    for what, found in features.items():
        if len(set(found)) > 1:
            one, other = (list(plans)[list(found).index(side)] for side in (True, False))
            raise InputError(f"The survey {one!r} has {what}, and {other!r} has not. Read them all alike.")
    recipes: dict[str, Any] = {}
    for name, recipe in (item for plan in plans.values() for item in plan.derived.items()):
        if recipes.setdefault(name, recipe) != recipe:
            raise InputError(
                f"The component {name!r} differs between the surveys. Call with_pca after combining."
            )


def _require_apart(plans: Mapping[str, Plan], by: str) -> None:
    owners: dict[str, str] = {}
    for name, plan in plans.items():
        for label in {"season": plan.seasons, "species": plan.species, "site": plan.sites}[by]:
            if owners.setdefault(label, name) != name:
                raise InputError(
                    f"The {by} {label!r} is in both {owners[label]!r} and {name!r}. Rename it in one of them, "
                    f"leave it out with select(), or combine by something other than {by}."
                )


def _union(labels: Iterable[Sequence[str]]) -> list[str]:
    return list(dict.fromkeys(label for each in labels for label in each))


def _outline(plans: Mapping[str, Plan], by: str) -> Plan:
    """The whole's labels, notes and recipes."""
    each = list(plans.values())
    sites, seasons, units, species = (
        _union(getattr(plan, name) for plan in each) for name in ("sites", "seasons", "units", "species")
    )
    refuse_twins(seasons, "seasons")
    refuse_twins(sites if by != "site" and not any(cells.case_twins(p.sites) for p in each) else (), "sites")
    spellings: dict[str, str] = {}
    for site in sites if by != "site" else ():
        twin = spellings.setdefault(site.lstrip("0"), site)
        if twin != site and not any({twin, site} <= set(plan.sites) for plan in each):
            raise InputError(
                f"One survey has the site {twin!r} and another {site!r}. Ids are text: spell them alike."
            )
    seasons, is_ordered = _in_time(plans, seasons, by)
    if len({plan.species for plan in each}) > 1:
        species = list(order_species(pd.Series(species, dtype="str")))
    if len({plan.units for plan in each}) > 1:
        units = list(order_units(pd.Series(units, dtype="str")))
    check_size(len(sites) * max(len(seasons), 1) * max(len(units), 1), "Sites, seasons and units")
    notes = [f"{name}: {note}" for name, plan in plans.items() for note in plan.notes]
    notes.append(f"Combined by {by} from {listing(plans)}.")
    for name, plan in plans.items() if by != "species" else ():
        if absent := [label for label in species if label not in plan.species]:
            notes.append(
                f"{name} does not list {listing(absent)}: there it counts as unrecorded, not as undetected."
            )
    excluded = [plan.excluded.assign(survey=name) for name, plan in plans.items() if len(plan.excluded)]
    return replace(
        each[0],
        sites=tuple(sites),
        seasons=tuple(seasons),
        units=tuple(units),
        species=tuple(species),
        seasons_ordered=is_ordered,
        derived={name: recipe for plan in each for name, recipe in plan.derived.items()},
        conflicts={name: why for plan in each for name, why in plan.conflicts.items()},
        notes=tuple(notes),
        excluded=pd.concat(excluded, ignore_index=True) if excluded else pd.DataFrame(),
        inputs=frozenset().union(*(plan.inputs for plan in each)),
    )


def _in_time(plans: Mapping[str, Plan], seasons: list[str], by: str) -> tuple[list[str], bool]:
    """The seasons, and whether their order is known. Numbers count up, unless a survey has its own order for them."""
    each, is_ordered = list(plans.values()), all(plan.seasons_ordered for plan in plans.values())
    stated = [name for name, plan in plans.items() if (np.diff(whole_numbers(plan.seasons) or []) != 1).any()]
    numbers = None if stated else whole_numbers(seasons)
    if numbers and set(seasons) <= set(numbered := with_gaps(sorted(numbers))):
        return list(numbered), is_ordered
    if by == "season":
        return seasons, is_ordered
    seasons = _union(sorted((plan.seasons for plan in each), key=len, reverse=True))
    for name in (
        name for name in stated if (np.diff([seasons.index(s) for s in plans[name].seasons]) != 1).any()
    ):
        raise InputError(
            f"In {name!r} the seasons run {listing(plans[name].seasons)}, but in another survey they run "
            f"{listing(seasons)}. Read them all with one season_order=[...]."
        )
    is_ordered &= all(list(plan.seasons) == [s for s in seasons if s in plan.seasons] for plan in each)
    return seasons, is_ordered and len(seasons) == max(len(plan.seasons) for plan in each)


def _keys_in(whole: Plan, plan: Plan, level: str | None = None) -> np.ndarray:
    """The keys of the plan's visits, or of a coarser level, as positions among the whole's labels."""
    keys = (plan.keys if level is None else plan.keys_at(level)).copy()
    for axis, name in enumerate(("sites", "seasons", "units")[: keys.shape[1]]):
        if getattr(plan, name):
            keys[:, axis] = pd.Index(getattr(whole, name)).get_indexer(getattr(plan, name))[keys[:, axis]]
    return keys


def _places(whole: Plan, plan: Plan, visits: np.ndarray) -> dict[str, np.ndarray]:
    """For each of the plan's tables, where its rows lie in the whole's."""
    species = pd.Index(whole.species).get_indexer(plan.species)
    places = {level: whole.rows_at(level, _keys_in(whole, plan, level)) for level in LEVELS[:3]}
    return places | {"visit": visits, "record": pairs(visits, species, len(whole.species)), "trait": species}


def _tables(
    whole: Plan, plans: Mapping[str, Plan], places: Mapping[str, Mapping[str, np.ndarray]]
) -> dict[str, pd.DataFrame]:
    sizes = {level: whole.size(level) for level in LEVELS}
    sizes |= {"record": len(whole.keys) * len(whole.species), "trait": len(whole.species)}
    columns: dict[str, dict[str, pd.Series]] = {home: {} for home in sizes}
    for name in _union(plan.covariate_names for plan in plans.values()):
        having = {key: plan for key, plan in plans.items() if name in plan.covariate_names}
        homes = {
            next(h for h in ("trait", "record", *LEVELS) if name in p.tables[h]) for p in having.values()
        }
        home = "record" if "trait" in homes and len(homes) > 1 else max(homes, key=[*sizes].index)
        parts = {key: _at(plan, name, home) for key, plan in having.items()}
        if (
            home == "visit"
            and name != SOURCE
            and (name in (*MEASURES, UNCOUNTED) or _stacked(name, parts).dtype.kind != "M")
        ):
            # Species may differ in these. `arrange` moves back what they share.
            home, parts = "record", {key: _at(plan, name, "record") for key, plan in having.items()}
        values, rows = _stacked(name, parts), np.concatenate([places[key][home] for key in parts])
        first, clashes = cells.first_in_group(pd.factorize(values)[0], rows, sizes[home])
        if len(clashes):
            owners = np.repeat(list(parts), [len(part) for part in parts.values()])
            pair = [first[rows[clashes[0]]], clashes[0]]
            raise _disagreement(
                whole, name, home, rows[clashes[0]], dict(zip(owners[pair], values[pair], strict=True))
            )
        columns[home][name] = cells.take(values, first)
    return {home: pd.DataFrame(columns[home], index=pd.RangeIndex(size)) for home, size in sizes.items()}


def _at(plan: Plan, name: str, home: str) -> pd.Series:
    """A column at the rows of a table that is as fine as its own, or finer."""
    own = next(each for each in (home, "trait", "record", *LEVELS) if name in plan.tables[each])
    values, n_species = plan.tables[own][name], len(plan.species)
    if own == home:
        return values
    if own == "trait":
        return cells.take(values, np.tile(np.arange(n_species), len(plan.keys)))
    keys = plan.keys if home in ("visit", "record") else plan.keys_at(home)
    rows = np.arange(len(keys)) if own == "visit" else plan.rows_at(own, keys)
    return cells.take(values, rows.repeat(n_species if home == "record" else 1))


def _stacked(name: str, parts: Mapping[str, pd.Series]) -> pd.Series:
    """One column of one type. A survey that has no value at all has no say in the type."""
    filled = {key: part for key, part in parts.items() if part.notna().any()} or parts
    kinds = {
        key: "numbers" if p.dtype.kind in "biuf" else "dates" if p.dtype.kind in "mM" else "text"
        for key, p in filled.items()
    }
    if len(set(kinds.values())) > 1:
        found = " and ".join(f"{kind} in {key!r}" for kind, key in {v: k for k, v in kinds.items()}.items())
        raise InputError(
            f"{name!r} holds {found}. Correct it, or give the columns two names. If all are categories, read "
            f"every survey with factors=[{name!r}]."
        )
    example = next(iter(filled.values()))
    whole = [p if key in filled else cells.take(example, np.full(len(p), -1)) for key, p in parts.items()]
    if any(isinstance(part.dtype, pd.CategoricalDtype) for part in whole):
        levels = _union(part.astype("category").cat.categories for part in filled.values())
        dtype = pd.CategoricalDtype(levels, ordered=bool(getattr(example.dtype, "ordered", False)))
        whole = [part.astype(object).astype(dtype) for part in whole]
    values = pd.concat(whole, ignore_index=True)
    return values.astype("float64") if values.dtype == object else values


def _disagreement(whole: Plan, name: str, home: str, row: int, found: Mapping[str, Any]) -> InputError:
    if home == "trait":
        place = f"species {whole.species[row]!r}"
    else:
        keys = whole.keys_at("visit" if home == "record" else home)
        place = describe(whole.ids(keys[[row // len(whole.species) if home == "record" else row]]), 0)
    remedies = {
        "site": "Make them agree, or give them two names. If it changes with the season, add it afterwards with "
        "with_covariates(seasons=).",
        "visit": "The surveys must number the same visits alike: read them together, as a dict of tables.",
    }
    values = " but ".join(f"{cells.label(value)!r} in {str(key)!r}" for key, value in found.items())
    return InputError(f"At {place}, {name!r} is {values}. {remedies.get(home, 'Make them agree.')}")

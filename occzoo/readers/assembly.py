"""Records and side tables become a plan and a response, with every check that needs them together."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from occzoo.errors import InputError, OcczooWarning, listing
from occzoo.readers.joining import Side, require_rows, unmatched
from occzoo.readers.layouts import Records
from occzoo.survey import cells
from occzoo.survey.effort import usual
from occzoo.survey.names import MEASURES, UNCOUNTED, describe, set_aside
from occzoo.survey.ordering import order_species, order_units
from occzoo.survey.plan import LEVELS, Plan, arrange, check_size


def assemble(
    records: Records,
    seasons: tuple[str, ...],
    seasons_ordered: bool,
    sides: dict[str, Side],
    full_effort: float | None,
) -> tuple[Plan, np.ndarray]:
    """`records.ids` must hold visit numbers; `sides` is keyed by the plan's table that each one fills."""
    if (uncounted := np.isinf(records.y)).any():
        covariates = records.covariates.assign(**{UNCOUNTED: uncounted})
        records = replace(records, y=np.where(uncounted, 1.0, records.y), covariates=covariates)
    ids = records.ids
    sites = tuple(ids["site"].unique().tolist())
    if twins := cells.case_twins(sites):
        message = f"The sites {listing(twins)} are read as two. If they are one, spell them alike."
        warnings.warn(message, OcczooWarning, stacklevel=3)
    species = order_species(ids["species"]) if "species" in ids else ("",)
    units = order_units(ids["unit"]) if "unit" in ids else ()
    check_size(len(sites) * max(len(seasons), 1) * max(len(units), 1), "Sites, seasons and units")

    def positions(role: str, labels: tuple[str, ...]) -> np.ndarray:
        return pd.Index(labels).get_indexer(ids[role]) if role in ids else np.zeros(len(ids), dtype="int64")

    by_role = [positions("site", sites), positions("season", seasons), positions("unit", units), ids["visit"]]
    record_keys = np.column_stack(by_role).astype("int64")
    rows = pd.DataFrame(record_keys).groupby([0, 1, 2, 3], sort=False).ngroup().to_numpy()
    firsts = np.unique(rows, return_index=True)[1]
    check_size(len(firsts) * len(species), "Visits and species")
    places = rows * len(species) + positions("species", species)
    y = np.full((len(firsts), len(species)), np.nan)
    y.flat[places] = response = _surveyed_response(records)
    if np.isnan(y).all():
        raise InputError("No visit was surveyed: every detection is missing or has no effort. Check y=.")

    plan = Plan(sites, species, seasons, units, seasons_ordered, record_keys[firsts], len(firsts), {})
    covariates = _free_names(records.covariates, plan.id_names)
    tables = {level: pd.DataFrame(index=pd.RangeIndex(plan.size(level))) for level in LEVELS[:3]}
    plan = replace(plan, tables=tables | _split_by_species(covariates, rows, places, y))
    plan = _join_sides(plan, replace(records, y=response, covariates=covariates), sides)
    plan = replace(plan, full_effort=_full_effort(records, response, full_effort))
    plan, y = arrange(plan, y)
    return _with_implied_traits(plan), y


def refuse_duplicates(ids: pd.DataFrame, labelled: pd.DataFrame, wide: bool) -> None:
    """`ids` holds visit numbers and `labelled` the user's own labels."""
    repeated = ids.duplicated().to_numpy()
    if not repeated.any():
        return
    unused = ["visit"] * ("visit" not in labelled) + [
        r for r in ("species", "season", "unit") if r not in ids
    ]
    hint = f", or name the column that tells them apart with {' or '.join(f'{r}=' for r in unused)}" * bool(
        unused
    )
    hint += ', or, if ids restart in each region, list both columns, as in site=["region", "plot"]'
    place = describe(labelled.drop(columns="visit") if wide else labelled, int(repeated.argmax()))
    raise InputError(f"The detections have more than one row for {place}. Keep one{hint}.")


def _surveyed_response(records: Records) -> np.ndarray:
    """The response, missing where there was no effort."""
    y = records.y.copy()

    def refuse(faulty: np.ndarray, role: str, remedy: str) -> None:
        if faulty.any():
            row = int(faulty.argmax())
            raise InputError(
                f"At {describe(records.ids, row)}, y is {y[row]:g} but {role} is "
                f"{records.covariates[role].iloc[row]:g}. {remedy}"
            )

    for role in ("effort", "trials"):
        if role in records.measures:
            amount = records.covariates[role].to_numpy("float64")
            refuse((amount == 0) & (y > 0), role, f"Correct the {role}, or write NA for y.")
            y[amount == 0] = np.nan
            if role == "trials":
                refuse((amount % 1 > 0) & ~np.isnan(y), role, "Trials are a whole number of visits.")
                refuse(y > amount, role, "y counts detections out of the trials, so it cannot exceed them.")
    return y


def _full_effort(records: Records, y: np.ndarray, stated: float | None) -> float | None:
    if "effort" not in records.measures:
        if stated is not None:
            raise InputError("full_effort= is given, but the survey has no effort. Name it with effort=.")
        return None
    if stated is not None:
        return float(stated)
    efforts = records.covariates["effort"][~np.isnan(y)].dropna()
    return usual(efforts.to_numpy("float64")) if len(efforts) else None


def _free_names(table: pd.DataFrame, reserved: list[str]) -> pd.DataFrame:
    return table.rename(columns={name: set_aside(name) for name in reserved})


def _split_by_species(
    covariates: pd.DataFrame, rows: np.ndarray, places: np.ndarray, y: np.ndarray
) -> dict[str, pd.DataFrame]:
    """Columns on which the species agree are kept once a visit, and the others once a record."""
    firsts = np.unique(rows, return_index=True)[1]
    differing = []
    for name in covariates if y.shape[1] > 1 else ():
        codes = pd.factorize(covariates[name])[0]
        if (codes != codes[firsts][rows]).any():
            differing.append(name)
    record_at = np.full(y.size, -1)
    record_at[places] = np.arange(len(places))
    return {
        "visit": cells.take_rows(covariates.drop(columns=differing), firsts),
        "record": cells.take_rows(covariates[differing], record_at),
        "trait": pd.DataFrame(index=pd.RangeIndex(y.shape[1])),
    }


def _join_sides(plan: Plan, records: Records, sides: dict[str, Side]) -> Plan:
    tables, notes, conflicts = {}, [], {}
    seen = {name: ("the detections", values) for name, values in records.covariates.items()}
    for home, side in sides.items():
        grid = pd.DataFrame({"species": plan.species}) if home == "trait" else plan.ids(plan.keys_at(home))
        whole, (side, extra) = side, side.within(grid)
        if home in ("site", "trait") or side.ids.empty:
            everything = Side(whole.name, whole.ids.drop_duplicates(), whole.values)
            require_rows(everything, records.ids[~np.isnan(records.y)], "which was surveyed")
        notes += unmatched(extra, side.name)
        values = _free_names(side.values, [*plan.id_names, *records.measures])
        tables[home] = cells.take_rows(values, side.rows_for(grid))
        for name in values:
            if name not in seen and len(sides) == 1:
                continue
            column = cells.take(values[name], side.rows_for(records.ids))
            other_name, other = seen.setdefault(name, (side.name, column))
            if (
                other is not column
                and (clash := cells.differs(column, other) & other.notna().to_numpy()).any()
            ):
                row = int(clash.argmax())
                conflicts[name] = (
                    f"{name!r} is in both {side.name} and {other_name}, which differ at "
                    f"{describe(records.ids, row)}: {listing(map(cells.label, [column[row], other[row]]))}. "
                    "Rename or remove one."
                )
    return replace(plan.with_tables(**tables), notes=tuple(notes), conflicts=conflicts)


def _with_implied_traits(plan: Plan) -> Plan:
    traits, n_species = plan.tables["trait"].copy(deep=False), len(plan.species)
    for name, values in plan.tables["record"].items():
        if name not in traits and name not in (*MEASURES, UNCOUNTED):
            groups = np.arange(len(values)) % n_species
            first, clashes = cells.first_in_group(pd.factorize(values)[0], groups, n_species)
            if not len(clashes) and cells.take(values, first).nunique(dropna=False) > 1:
                traits[name] = cells.take(values, first)
    return plan.with_tables(trait=traits)

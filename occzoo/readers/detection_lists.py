"""Lists that hold only detections, whose zeros follow from the visits that were made."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing
from occzoo.readers.chronology import spell_seasons
from occzoo.readers.layouts import Records, read_covariates
from occzoo.readers.roles import Roles, read_ids
from occzoo.readers.sources import Table
from occzoo.survey import cells
from occzoo.survey.names import ID_ROLES, MEASURES, describe
from occzoo.survey.plan import check_size

_VISIT_ROLES = tuple(role for role in ID_ROLES if role != "species")
_NOTHING = r"none|nothing|blank|empty|no (birds?|animals?|species|detections?)"
_RESPONSE = r"(total[ _]?)?(counts?|n|num(ber)?|abundance|individuals|"
_RESPONSE += r"detect(ed|ions?)|presen(t|ce)|seen|heard|occ(urrence|upied)?)"


def as_list(table: Table, roles: Roles) -> Table:
    """With a response, which is 1 where the table has none, and with "none" for a row that names no species."""
    frame = table.frame
    if isinstance(roles.species, tuple):
        return table
    if species := roles.id_columns(table, ["species"]).get("species"):
        frame = (
            frame.assign(**{species: frame[species].astype("str").fillna("none")})
            if frame[species].hasnans
            else frame
        )
    if roles.y is not None or any(re.fullmatch(r"y[\W_]?\d*", name, re.I) for name in frame):
        return replace(table, frame=frame)
    named = frame[species].astype("str").str.fullmatch(_NOTHING, case=False).eq(False) if species else True
    for name in (name for name in frame if re.fullmatch(_RESPONSE, name, re.I)):
        if (cells.as_text(frame[name]).str.lower().isin(["0", "false", "no", "n", "absent"]) & named).any():
            raise InputError(
                f"Each row of {table.name} would count as a detection, but {name!r} says that some found nothing. "
                f"Pass y={name!r}, or rename that column if it means something else."
            )
    return replace(table, frame=frame.assign(y=1.0))


def check_for_zeros(records: Records, roles: Roles, n_sites: int) -> list[str]:
    """Read as it stands, a list would put each species wherever it was looked for. `n_sites` is the sites table's."""
    ids, y = records.ids, records.y
    if (
        records.wide
        or roles.zero_fill is not None
        or roles.checklists is not None
        or "limit" in records.measures
        or roles.limit
    ):
        return []
    is_found = pd.Series((y > 0) & (y == np.floor(y)), ids.index)
    by_species = is_found.groupby(ids.get("species", np.zeros(len(ids))), observed=True)
    if not (is_list := by_species.all()).any():
        return []
    visits = ids.drop(columns="species", errors="ignore").drop_duplicates()
    suspects = is_list & (by_species.size() < len(visits))
    # Each site of a whole survey of abundant animals has several counts.
    is_ragged = visits["site"].value_counts().loc[lambda n: n > 0].nunique() > 1 and (
        (y == 1).all() or len(y) > 9
    )
    if suspects.any() or (is_list.all() and (is_ragged or n_sites > ids["site"].nunique())):
        whose = "" if is_list.all() else f" of {listing(suspects.index[suspects])}"
        raise InputError(
            f"The detections{whose} hold no 0, so they look like a list of what was found. Give the table of all "
            "visits made as checklists=, or pass zero_fill=True if every visit has a row. If no visit missed its "
            "species, pass zero_fill=False."
        )
    note = "No record is 0. If the table lists only detections, read it with checklists= or zero_fill=True."
    return [note] if is_list.all() else []


def with_visit_ids(table: Table, checklists: Table, roles: Roles) -> Table:
    """A list may name its visits by a checklist's id alone, and leave their sites and seasons to the checklists."""
    own, theirs = roles.id_columns(table, _VISIT_ROLES), roles.id_columns(checklists, _VISIT_ROLES)
    if lacking := [role for role in ("site", *own) if role not in theirs]:
        raise InputError(
            f"There is no {roles.name_of(lacking[0])!r} column in {checklists.name}, whose columns are "
            f"{listing(checklists.frame)}. Call it the same in both tables, and name it with {lacking[0]}=."
        )
    if set(own) == set(theirs):
        return table
    ids, made = _spelled(read_ids(table, own), roles), read_ids(checklists, theirs)
    if not own or _spelled(made.drop_duplicates()[list(own)], roles).duplicated().any():
        role = next(role for role in theirs if role not in own)
        raise InputError(
            f"{table.name} needs the column {theirs[role]!r}, or its rows could be on several visits."
        )
    made = made.drop_duplicates(ignore_index=True)
    rows = _rows_in(_spelled(made[list(own)], roles), ids, checklists.name)
    return replace(
        table, frame=table.frame.assign(**{theirs[r]: made[r].array[rows] for r in theirs if r not in own})
    )


def zero_filled(listed: Records, checklists: Table | None, roles: Roles) -> Records:
    """A record for each species on each visit: those of the checklists, or else those on which anything is listed."""
    ids = listed.ids.drop(columns="species", errors="ignore")
    if listed.wide:
        raise InputError(
            "zero_fill= and checklists= are for a list with a row a detection, and this table has a column a visit. "
            "Write 0 in the cells of the visits that were made, and leave both out."
        )
    is_nothing = np.zeros(len(ids), dtype=bool)
    if "species" in listed.ids:  # a row that says "none" stands for its visit alone
        is_nothing = listed.ids["species"].astype("str").str.fullmatch(_NOTHING, case=False).to_numpy()
    if (blank := np.isnan(listed.y) & ~is_nothing).any() and not (listed.y[~is_nothing] == 0).any():
        raise InputError(
            f"At {describe(listed.ids, int(blank.argmax()))}, the species is listed with no number. "
            "Write X if it was present but not counted, or remove the row."
        )
    if checklists is None:
        visits = _spelled(ids, roles).drop_duplicates(ignore_index=True)
        shared, measures = pd.DataFrame(index=visits.index), frozenset[str]()
    else:
        visits, shared, measures = _visits_made(checklists, roles)
    row = _rows_in(_spelled(visits, roles), _spelled(ids, roles), checklists.name if checklists else "")
    if is_nothing.all():
        raise InputError("The list names no species. Name its column with species=.")
    names = listed.ids["species"] if "species" in listed.ids else pd.Series("", listed.ids.index)
    column, species = pd.factorize(names.mask(is_nothing, names[~is_nothing].iloc[0]))
    listed = replace(listed, y=np.where(is_nothing, 0, listed.y))
    n_species, size = len(species), len(visits) * len(species)
    check_size(size, "Visits and species")
    place, of_visit = row * n_species + column, np.arange(len(visits)).repeat(n_species)
    y = np.bincount(place, listed.y, size)
    if checklists is None and (y > 0).all():
        raise InputError(
            "Every visit in the list has every species, so it cannot show a miss. Give the table of all visits made "
            "as checklists=; or, if a column says which rows found nothing, name it with y=."
        )
    if (repeats := (~is_nothing).sum() - len(np.unique(place[~is_nothing]))) and (listed.y <= 1).all():
        y = np.sign(y)
    covariates, lost = cells.take_rows(shared, of_visit), []
    for name, values in listed.covariates.drop(columns=list(shared), errors="ignore").items():
        codes = pd.factorize(values)[0]
        groupings = [
            (row, of_visit),
            (column, np.tile(np.arange(n_species), len(visits))),
            (place, np.arange(size)),
        ]
        if (
            checklists and name not in MEASURES
        ):  # what only detections tell is no covariate of the other visits
            groupings = [
                (pd.factorize(visits["site"])[0][row], pd.factorize(visits["site"])[0][of_visit]),
                *groupings,
            ]
        for groups, wanted in groupings:
            first, clashes = cells.first_in_group(codes, groups, size)
            if not len(clashes):
                covariates[name] = cells.take(values, first[wanted])
                break
        else:
            lost.append(name)
    filled = cells.take_rows(visits, of_visit)
    if "species" in listed.ids:
        filled["species"] = species.take(np.tile(np.arange(n_species), len(visits)))
    source = (
        f"of {checklists.name}"
        if checklists
        else "that list anything; a visit that found nothing needs checklists="
    )
    notes = [f"Zeros filled in for the {len(visits):,} visits {source}."]
    notes += [f"{repeats:,} rows repeat a species on a visit, and were merged; counts add up."] * bool(
        repeats
    )
    notes += [f"Not kept, since they differ between such rows: {listing(lost)}."] * bool(lost)
    kept = frozenset(name for name in measures | listed.measures if name in covariates)
    return replace(
        listed, ids=filled, y=y, covariates=covariates, measures=kept, notes=(*listed.notes, *notes)
    )


def _visits_made(table: Table, roles: Roles) -> tuple[pd.DataFrame, pd.DataFrame, frozenset[str]]:
    columns = roles.id_columns(table, _VISIT_ROLES)
    table = replace(table, frame=table.frame.drop_duplicates())
    ids = read_ids(table, columns)
    if (twice := _spelled(ids, roles).duplicated().to_numpy()).any():
        raise InputError(
            f"In {table.where(int(twice.argmax()))}, {describe(ids, int(twice.argmax()))} is listed again. Keep one "
            "row, or name the column that tells the visits apart with visit=."
        )
    others = [name for name in table.frame if name not in columns.values() and name != "row_name"]
    return ids, *read_covariates(table, roles, ids, {name: name for name in others})


def _spelled(ids: pd.DataFrame, roles: Roles) -> pd.DataFrame:
    """So that 01 meets 1, and one table's 31/5/2024 the other's 2024-05-31."""

    def spell(found: list[str]) -> pd.Series:
        return pd.Series(spell_seasons(found, roles.dayfirst, "the visits and seasons"), dtype="str")

    timed = [role for role in ("season", "visit") if role in ids and cells.is_text(ids[role])]
    return ids.assign(**{role: cells.convert_distinct(ids[role], spell) for role in timed})


def _rows_in(visits: pd.DataFrame, ids: pd.DataFrame, name: str) -> np.ndarray:
    known, wanted = (pd.MultiIndex.from_frame(each[list(ids)].astype("str")) for each in (visits, ids))
    rows = known.get_indexer(wanted)
    if (rows < 0).any():
        raise InputError(
            f"There is a detection at {describe(ids, int(rows.argmin()))}, but no such visit in {name}. "
            "Add the visit, or spell its ids alike in both tables."
        )
    return rows

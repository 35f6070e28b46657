"""A detections table, wide or long, becomes records: a row for each species on each visit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing, suggestion
from occzoo.readers.blocks import Block, block_of, find_blocks, refuse_strays, stem_key
from occzoo.readers.headers import ROW_NAME
from occzoo.readers.roles import (
    VERDICTS,
    Roles,
    read_amounts,
    read_ids,
    read_response,
    role_note,
    row_names_as,
)
from occzoo.readers.sources import Table
from occzoo.readers.tables import retype
from occzoo.readers.wide_seasons import in_time_order, seasons_of_columns
from occzoo.survey.cells import as_numbers, as_text, take_rows
from occzoo.survey.names import ID_ROLES, MEASURES, set_aside
from occzoo.survey.ordering import as_ranges

_LEAST_NORTHING = 10_000  # no count is above this at every site


@dataclass(frozen=True)
class Records:
    """What every reader produces. The three parts share their rows and a RangeIndex."""

    ids: pd.DataFrame  # site, and any of species, season, unit and visit
    y: np.ndarray  # infinite where the species was present but not counted
    covariates: pd.DataFrame
    wide: bool = False
    measures: frozenset[str] = frozenset()  # those of MEASURES that have their special meaning
    notes: tuple[str, ...] = ()  # how the tables were understood

    def naming(self, species: str) -> "Records":
        return replace(self, ids=self.ids.assign(species=species))


def stack(parts: Sequence[Records]) -> Records:
    if len(parts) == 1:
        return parts[0]
    if len({(frozenset(part.ids), part.ids.dtypes.get("visit", np.dtype("O")).kind) for part in parts}) > 1:
        raise InputError(
            "The species' tables differ in layout: all need the same id columns, and visits labelled alike."
        )
    covariates = pd.concat([part.covariates for part in parts], ignore_index=True)
    return Records(
        pd.concat([part.ids for part in parts], ignore_index=True),
        np.concatenate([part.y for part in parts]),
        covariates.assign(**{name: retype(covariates[name]) for name in covariates}),
        parts[0].wide,
        frozenset().union(*(part.measures for part in parts)),
        tuple(note for part in parts for note in part.notes),
    )


def read_records(table: Table, roles: Roles) -> Records:
    id_columns = roles.id_columns(table, ID_ROLES, strict=True)
    others = [name for name in table.frame if name not in (*id_columns.values(), ROW_NAME)]
    blocks = {} if "visit" in id_columns else find_blocks(others, roles.dayfirst)
    table, blocks = _with_seasons_named(table, blocks, roles)
    if "site" not in id_columns:
        is_wide = any(len(block.columns) > 1 for block in blocks.values())
        id_columns = {"site": row_names_as("site", table, allowed=is_wide)} | id_columns
    ids = read_ids(table, id_columns)
    responses = _responses(table, roles, others, blocks, "visit" in id_columns)
    long = [response for response in responses.values() if isinstance(response, str)]
    wide = {species: response for species, response in responses.items() if isinstance(response, Block)}
    if long and wide:
        raise InputError(f"species= names single columns ({listing(long)}) and blocks. Give one kind.")
    used = {*long, *(name for block in wide.values() for name in block.columns.values())}
    others = [name for name in others if name not in used]

    if wide:
        records = _from_wide(table, roles, ids, wide, others, blocks)
    else:
        if roles.visits_per_season is not None:
            raise InputError(
                f"visits_per_season= splits columns of visits, but {table.name} has a row a visit. Use season=."
            )
        covariates, measures = read_covariates(table, roles, ids, {name: name for name in others})
        parts = []
        for species, column in zip(responses, long, strict=True):
            part = Records(ids, read_response(table, column, ids), covariates, False, measures)
            parts.append(part.naming(species) if species else part)
        records = stack(parts)
    if "" in responses and long and not table.from_file:
        return records  # A long DataFrame leaves nothing to interpret.
    layout = "wide, a column a visit" if wide else "long, a row a visit"
    if "" not in responses:
        layout += f" and a {'block' if wide else 'column'} a species"
    found = [str(response) for response in responses.values()]
    shown = {**id_columns, "y": ", ".join(found[:4]) + f" and {len(found) - 4} more" * (len(found) > 4)}
    if wide and table.seasons and roles.visits_per_season is None and "season" in records.ids:
        shown["season"] = "the labels above the visits"
    shown |= {role: str(roles.name_of(role)) for role in MEASURES if role in records.measures}
    return replace(records, notes=(role_note(table, layout, shown),))


def _with_seasons_named(
    table: Table, blocks: dict[str, Block], roles: Roles
) -> tuple[Table, dict[str, Block]]:
    """Blocks that season_order= names, such as Spring_1 and Autumn_1, are one run of visits."""
    named = {
        name: blocks.get(stem_key(name)) for name in roles.season_order or () if roles.season_order != "file"
    }
    seasons = {column: name for name, block in named.items() if block for column in block.columns.values()}
    if not seasons or roles.y or "y" in blocks or table.find(roles.name_of("season") or "season"):
        return table, blocks
    others = {key: block for key, block in blocks.items() if block not in named.values()}
    return replace(table, seasons=seasons), others | {"y": Block("y", dict(enumerate(seasons, 1)))}


def _responses(
    table: Table, roles: Roles, others: list[str], blocks: dict[str, Block], has_visit: bool
) -> dict[str, str | Block]:
    """The response's column or block, under "" or under each species that species= lists."""

    def column(keyword: str, name: str) -> str:
        found = table.find(name)
        if found is None or found not in others:
            choices = [*(block.stem for block in blocks.values() if len(block.columns) > 1), *others]
            raise InputError(
                f"{keyword}= names {name!r}, not found in {table.name}. {suggestion(name, choices)}"
            )
        return found

    def named(keyword: str, name: str) -> str | Block:
        block = blocks.get(stem_key(name))
        if block is None or (table.find(name) and len(block.columns) == 1):
            return column(keyword, name)
        if table.find(name):
            raise InputError(
                f"In {table.name}, {name!r} is both a column and the block {block}. Rename one of them, "
                "or list the visits' columns with y=[...]."
            )
        refuse_strays(block, blocks)
        return block

    if roles.species is not None and not isinstance(roles.species, str):
        if roles.y is not None:
            raise InputError("species=[...] already names the columns of detections. Leave y= out.")
        return {name: named("species", name) for name in roles.species}
    if isinstance(roles.y, str):
        return {"": named("y", roles.y)}
    if roles.y is not None:
        if has_visit:
            raise InputError(
                f"y=[...] lists a column a visit, but {table.name} has a visit column. "
                "For a column a species, use species=[...]."
            )
        return {"": block_of([column("y", name) for name in roles.y], blocks)}
    if "y" in blocks and (len(blocks["y"].columns) > 1 or not table.find("y")):
        return {"": named("y", "y")}

    measures = {stem_key(name) for role in MEASURES if (name := roles.name_of(role))}
    runs = [block for key, block in blocks.items() if len(block.columns) > 1 and key not in measures]
    single = [name for name in [table.find("y")] if name and name in others]
    candidates: list[str | Block] = [*single, *runs]
    if single and not runs and y_is_a_coordinate(table, roles):
        raise InputError(
            f"In {table.name}, {single[0]!r} looks like a coordinate. Name the column of detections with y=, even if "
            "it is that one. If each row is a detection, rename the coordinates, as to east and north."
        )
    if len(candidates) == 1:
        if runs:
            refuse_strays(runs[0], blocks)
        return {"": candidates[0]}
    found = f"They could be in {listing(candidates)}" if candidates else f"Its columns are {listing(others)}"
    raise InputError(
        f"Which columns of {table.name} hold the detections? {found}. Name a column, a block's "
        "stem or a list of visits with y=; or, if each species has its own column or block, list them with "
        "species=[...]."
        + " If each row is a detection, pass zero_fill=True, or the table of all visits as checklists=."
        * (not runs)
        + " If the blocks are seasons, list their stems with season_order=[...]." * (len(runs) > 1)
    )


def y_is_a_coordinate(table: Table, roles: Roles) -> bool:
    """Whether a column y beside an x is unlike detections, which change between visits and are sometimes 0."""
    column, site = table.find("y"), roles.id_columns(table, ["site"]).get("site")
    if not (column and site and table.find("x")):
        return False
    given = table.frame[column]
    y = (given if given.dtype.kind in "iuf" else as_numbers(as_text(given))).dropna()
    if y.isin([0, 1]).all():
        return False
    if (y > _LEAST_NORTHING).all():
        return True
    by_site = y.groupby(table.frame[site], observed=True)
    if by_site.ngroups < len(y):
        return bool(by_site.nunique().max() == 1)
    return bool(y.all()) and not roles.id_columns(table, ["trials", "limit"])


def read_covariates(
    table: Table, roles: Roles, ids: pd.DataFrame, sources: dict[str, str]
) -> tuple[pd.DataFrame, frozenset[str]]:
    """The columns `sources` (covariate name to column), with effort, trials and limit under those names."""
    measures: dict[str, str] = {}
    for role in MEASURES:
        wanted = roles.name_of(role)
        matches = [name for name in sources if wanted and name.casefold() == wanted.casefold()]
        if len(matches) > 1 and wanted not in matches:
            raise InputError(f"In {table.name}, {listing(matches)} could each be the {role}. Pass {role}=.")
        if matches:
            measures[wanted if wanted in matches else matches[0]] = role
    columns = {}
    for name, column in sources.items():
        if name in measures:
            role = measures[name]
            remedy = (
                ""
                if role in ("limit", "validated")
                else f" If it is an ordinary covariate, pass {role}=False."
            )
            columns[role] = read_amounts(
                table, column, ids, remedy, words=VERDICTS if role == "validated" else {}
            )
        else:
            columns[set_aside(name) if name in measures.values() else name] = table.frame[column].array
    return pd.DataFrame(columns, index=ids.index), frozenset(measures.values())


def _from_wide(
    table: Table,
    roles: Roles,
    ids: pd.DataFrame,
    responses: dict[str, Block],
    others: list[str],
    blocks: dict[str, Block],
) -> Records:
    visits = sorted({visit for block in responses.values() for visit in block.columns})
    by_visit: dict[str, dict] = {}
    for block in blocks.values():
        columns = list(block.columns.values())
        if not block.stem or not set(columns) <= set(others):
            continue
        is_measure = stem_key(block.stem) in {stem_key(roles.name_of(role) or "") for role in MEASURES}
        # Other numbered columns, such as bio1 and bio12, are covariates of the site.
        if set(visits) <= set(block.columns) and (len(visits) > 1 or len(columns) == 1 or is_measure):
            by_visit[block.stem] = block.columns
        elif list(block.columns) == list(range(1, len(visits) + 1)):
            by_visit[block.stem] = dict(zip(visits, columns, strict=True))
        elif is_measure:
            raise InputError(f"In {table.name}, the columns {block} do not match the {len(visits)} visits.")
    in_blocks = {name for columns in by_visit.values() for name in columns.values()}
    plain = {set_aside(name) if name in by_visit else name: name for name in others if name not in in_blocks}

    # Columns that serve all visits are read once, since a table may have thousands of visits.
    shared, measures = read_covariates(table, roles, ids, plain)
    varying = [
        read_covariates(table, roles, ids, {stem: columns[visit] for stem, columns in by_visit.items()})
        for visit in (visits if by_visit else [])
    ]
    rows = np.tile(np.arange(len(ids)), len(visits))
    covariates = take_rows(shared, rows)
    if varying:
        stacked = pd.concat([frame for frame, _ in varying], ignore_index=True)
        covariates = covariates.rename(columns={name: set_aside(name) for name in stacked})
        covariates = covariates.assign(**{name: retype(stacked[name]) for name in stacked})
        measures |= varying[0][1]
    long_ids = take_rows(ids, rows).assign(visit=pd.Series(visits).repeat(len(ids)).to_numpy())
    fullest = max(responses.values(), key=lambda block: len(block.columns)).columns
    if as_ranges(fullest.values()):  # such as distance bins, which a model holds against its own
        covariates["visit_label"] = long_ids["visit"].map(fullest).astype("str")
    if seasons := seasons_of_columns(
        [fullest.get(v, str(v)) for v in visits], table.seasons, roles, table.name
    ):
        if "season" in ids:
            raise InputError(
                f"{table.name} has a column of seasons, so its columns of visits cannot be split into more."
            )
        long_ids["season"] = in_time_order(seasons).repeat(len(ids))

    parts = []
    for species, block in responses.items():
        y = np.full((len(visits), len(ids)), np.nan)
        for position, visit in enumerate(visits):
            if visit in block.columns:
                y[position] = read_response(table, block.columns[visit], ids)
        part = Records(long_ids, y.ravel(), covariates, True, measures)
        parts.append(part.naming(species) if species else part)
    return stack(parts)

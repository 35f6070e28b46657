"""The keywords of `read_survey`, and the columns that they point to."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing, suggestion
from occzoo.readers import workbooks
from occzoo.readers.headers import ROW_NAME
from occzoo.readers.sources import R_SUFFIXES, Source, Table
from occzoo.readers.tables import are_row_numbers, load_table
from occzoo.readers.text import COMPRESSIONS
from occzoo.survey import cells
from occzoo.survey.names import ID_ROLES, MEASURES, describe, set_aside

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *workbooks.SUFFIXES, *R_SUFFIXES, *COMPRESSIONS)
_SESSION = r"^(.+)__SESS_(.+?)(__CAM_.+)?$"
VERDICTS = {"yes": "1", "y": "1", "true": "1", "no": "0", "n": "0", "false": "0"}
_LEAST_SCORE = -98
_PRESENT = ("x", "tmtt")  # present but not counted; too many to tally


@dataclass(frozen=True)
class Roles:
    site: str | Sequence[str] | None = None
    species: str | Sequence[str] | None = None
    season: str | None = None
    unit: str | None = None
    visit: str | None = None
    y: str | Sequence[str] | None = None
    effort: Source | Table | Literal[False] | None = None
    trials: str | Literal[False] | None = None
    limit: str | None = None
    validated: str | None = None
    traits: Source | None = None
    season_order: Sequence[Any] | None = None
    full_effort: float | None = None
    factors: Sequence[str] = ()
    decimal: str | None = None
    dayfirst: bool | None = None
    sheet: str | Mapping[str, str] | None = None
    header: bool = True
    join: str = "ids"
    encoding: str | None = None
    visits_per_season: int | Sequence[int] | None = None
    zero_fill: bool | None = None
    checklists: Source | None = None
    groups: int | None = None
    dims: Sequence[str] | None = None

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> "Roles":
        known = [field.name for field in fields(cls)]
        given = {key: value for key, value in keywords.items() if value is not None}
        for key, value in given.items():
            if key not in known:
                raise InputError(f"read_survey has no keyword {key!r}. {suggestion(key, known)}")
            given[key] = _checked(key, value)
        return cls(**given)

    def name_of(self, role: str) -> str | None:
        """The column name to look for: the keyword's, else the role's own unless another role took it."""
        stated = getattr(self, role)
        if isinstance(stated, str):
            return stated
        if role == "site" and stated:
            return role  # made of the stated columns
        named = [getattr(self, other) for other in (*ID_ROLES, "y", *MEASURES)]
        taken = {name.casefold() for name in named if isinstance(name, str)}
        return None if stated is not None or role in taken or role in ("unit", "limit", "validated") else role

    @property
    def texts(self) -> list[str]:
        """The columns that stay text."""
        ids = [name for role in ID_ROLES for name in (self.name_of(role), role) if name and name != "unit"]
        parts = () if isinstance(self.site, str) else self.site or ()
        return [*ids, *parts, *filter(None, [self.unit]), *self.factors]

    def opening(self, purpose: str, header: bool = True) -> dict[str, Any]:
        """The keywords of `open_table`. `purpose` is the table's key in sheet=."""
        sheets = {"detections": self.sheet} if isinstance(self.sheet, str) else self.sheet or {}
        return {"sheet": sheets.get(purpose), "purpose": purpose, "header": header, "encoding": self.encoding}

    def load(
        self,
        source: Source | Table,
        title: str,
        purpose: str = "",
        header: bool = True,
        keep_empty: bool = False,
    ) -> Table:
        """Read a table with its ids as text, its stated factors as such, and no empty rows.

        A Table has been loaded before.
        """
        if isinstance(source, Table):
            return source
        return self.typed(source, title, keep_empty, **self.opening(purpose, header))

    def typed(
        self, source: Source | Table, title: str = "", keep_empty: bool = False, **options: Any
    ) -> Table:
        table = load_table(source, title, self.texts, self.decimal, self.dayfirst, **options)
        frame = table.frame if keep_empty else table.frame.dropna(how="all")
        return self._with_sessions(self._with_joint_ids(table.keeping(frame, self.factors)))

    def _with_joint_ids(self, table: Table) -> Table:
        """Site ids from several columns, which stay as covariates. A side table may have the joined ids instead."""
        parts = [] if isinstance(self.site, str) else [table.find(name) for name in self.site or ()]
        if not parts or not all(parts):
            return table
        ids = pd.concat([read_ids(table, {"site": str(column)}) for column in parts], axis="columns").astype(
            "str"
        )
        joined = ids.iloc[:, 0].str.cat(ids.iloc[:, 1:], sep="_") if len(parts) > 1 else ids.iloc[:, 0]
        if (twins := joined[~ids.duplicated()].loc[lambda each: each.duplicated()]).size:
            raise InputError(f"In {table.name}, two sites would both be {twins.iloc[0]!r}. Rename one.")
        taken = {name: set_aside(name) for name in [table.find("site")] if name}
        return replace(table, frame=table.frame.rename(columns=taken).assign(site=joined.array))

    def _with_sessions(self, table: Table) -> Table:
        """camtrapR names a station in a session Station__SESS_1."""
        site, season = self.name_of("site") or "site", self.name_of("season") or "season"
        column = table.find(site) or table.find(ROW_NAME)
        if not column or table.find(season) or "__SESS_" not in str(table.frame[column].iloc[0]):
            return table
        parts = table.frame[column].astype("str").str.extract(_SESSION)
        if (plain := parts[0].isna().to_numpy()).any():
            raise InputError(
                f"In {table.where(int(plain.argmax()))}, the site has no __SESS_, unlike the first. Add it."
            )
        ids = {table.find(site) or site: parts[0] + parts[2].fillna(""), season: parts[1]}
        return replace(table, frame=table.frame.drop(columns=column).assign(**ids))

    def id_columns(self, table: Table, wanted: Iterable[str], strict: bool = False) -> dict[str, str]:
        """The table's column for each role that it has. If `strict`, a keyword must match a column."""
        found = {}
        for role in wanted:
            name = self.name_of(role)
            if name is None:
                continue
            column = table.find(name)
            if column is None and strict and (stated := getattr(self, role)) and name != ROW_NAME:
                name = name if isinstance(stated, str) else next(n for n in stated if not table.find(n))
                raise InputError(f"{role}={name!r} is not in {table.name}. {suggestion(name, table.frame)}")
            if column := column or table.find(role):
                found[role] = column
        if len(set(found.values())) < len(found):
            shared = [role for role, column in found.items() if list(found.values()).count(column) > 1]
            raise InputError(f"One column of {table.name} cannot have the roles {listing(shared)}.")
        return found


def _checked(key: str, value: Any) -> Any:
    if key == "factors" and isinstance(value, str):
        return (value,)
    if key == "visits_per_season" or key == "groups":
        numbers = list(value) if pd.api.types.is_list_like(value) and key != "groups" else [value]
        if not numbers or not all(
            isinstance(n, Integral) and not isinstance(n, bool) and int(n) > 0 for n in numbers
        ):
            raise InputError(
                f"{key}= takes a whole number above 0{', or a list' * (key != 'groups')}, not {value!r:.60}."
            )
        return list(map(int, numbers)) if pd.api.types.is_list_like(value) else int(value)
    if key in ("site", "species", "y", "factors", "season_order", "dims") and pd.api.types.is_list_like(
        value
    ):
        labels = tuple(map(cells.label, value))
        if len(set(labels)) < len(labels) or (not labels and key != "factors"):
            raise InputError(f"{key}= must list each name once. It has: {listing(labels)}.")
        return labels
    if key == "full_effort":
        valid, expected = isinstance(value, Real) and 0 < float(value) < np.inf, "a positive number"
    elif key == "join":
        valid, expected = value in ("ids", "row_order"), '"ids" or "row_order"'
    elif key == "sheet":
        names = value.values() if isinstance(value, Mapping) else [value]
        valid, expected = (
            all(isinstance(name, str) for name in names),
            "a sheet's name, or one for each table",
        )
    elif key in ("dayfirst", "header", "zero_fill"):
        valid, expected = isinstance(value, bool), "True or False"
    elif key == "season_order":
        valid, expected = value == "file", 'a list, or "file"'
    elif key in ("factors", "dims"):
        valid, expected = False, "a list"
    else:
        valid = (
            isinstance(value, str)
            or key in ("effort", "traits", "checklists")
            or (key == "trials" and value is False)
        )
        expected = "text, such as the name of a column"
    if not valid:
        raise InputError(f"{key}= takes {expected}, not {value!r:.60}.")
    return value


def is_table(source: Any) -> bool:
    """Whether effort= gives a table rather than the name of a column."""
    if isinstance(source, str):
        return os.sep in source or Path(source).suffix.lower() in TABLE_SUFFIXES or Path(source).is_file()
    return source is not None and source is not False


def refuse_unknown_factors(roles: Roles, tables: list[pd.DataFrame]) -> None:
    names = {name.casefold() for table in tables for name in table}
    if unknown := [name for name in roles.factors if name.casefold() not in names]:
        raise InputError(
            f"factors= names {listing(unknown)}, not in any table. {suggestion(unknown[0], names)}"
        )


def row_names_as(role: str, table: Table, allowed: bool = True) -> str:
    """Fall back on an unnamed first column, unless that would amount to joining on row order."""
    has_names = ROW_NAME in table.frame
    if has_names and allowed and not are_row_numbers(table.frame[ROW_NAME]):
        return ROW_NAME
    hint = f" If its unnamed first column holds them, pass {role}={ROW_NAME!r}." if has_names else ""
    raise InputError(
        f"There is no {role!r} column in {table.name}, whose columns are {listing(table.frame)}. "
        f"Name the column of {role} ids with {role}=, and call it the same in every table.{hint}"
        + ' If the tables have no ids but share one order of rows, pass join="row_order".'
        * (role == "site")
    )


def read_ids(table: Table, columns: Mapping[str, str]) -> pd.DataFrame:
    """The id columns under their roles' names. No row may lack one."""
    for role, column in columns.items():
        absent = table.frame[column].isna().to_numpy()
        if absent.any():
            raise InputError(
                f"In {table.where(int(absent.argmax()))}, the {role} (column {column!r}) is missing: the cell "
                "is empty, or holds a mark for no value, such as NA, N/A, - or a dot. Fill it in, or remove the "
                f"row. If that mark is the {role}'s name, rename it in every table, as NA_ for NA."
            )
    return pd.DataFrame({role: table.frame[column] for role, column in columns.items()}).reset_index(
        drop=True
    )


def role_note(table: Table, layout: str, parts: Mapping[str, object]) -> str:
    """A line of the printed survey, on how a table was understood."""
    return f"{table.name}: {layout}; {'; '.join(f'{role} = {part}' for role, part in parts.items())}."


def read_amounts(
    table: Table,
    column: str,
    ids: pd.DataFrame,
    remedy: str = "",
    scores: bool = False,
    words: Mapping[str, str] = {},
) -> pd.Series:
    """A column of finite numbers, or missing. None is negative, unless they may be `scores` and are not all whole."""
    given = table.frame[column].reset_index(drop=True)
    if given.dtype.kind in "biuf":
        numbers, present = given.astype("float64"), given.notna()
    else:
        text = cells.as_text(given)
        present = text.notna() & ~text.str.lower().isin(cells.MISSING_AMONG_NUMBERS)
        numbers = cells.as_numbers(text.str.lower().replace({"true": "1", "false": "0", **words})).astype(
            "float64"
        )
        if (row := cells.spoiled_number(text.where(present))) is not None and np.isnan(numbers[row]):
            present &= present.index == row  # Point at the typo, not at a decimal comma beside it.
    # Among detections or counts, a negative number is a code for a missing one. So is -99 or -999 among scores.
    least = _LEAST_SCORE if scores and (numbers[numbers < 0] % 1 > 0).any() else 0
    faulty = (present & ~(np.isfinite(numbers) & (numbers >= least))).to_numpy()
    if faulty.any():
        row = int(faulty.argmax())
        raise InputError(
            f"In {table.where(row)} ({describe(ids, row)}), column {column!r} holds "
            f"{cells.label(given[row])!r}. Write a number that is {least} or more, or NA.{remedy}"
        )
    return numbers


def read_response(table: Table, column: str, ids: pd.DataFrame) -> np.ndarray:
    """As `read_amounts`, with infinity where the species was noted as present but not counted."""
    given = table.frame[column]
    uncounted = given.dtype.kind == "O" and cells.as_text(given).str.lower().isin(_PRESENT)
    if np.any(uncounted):
        table = replace(table, frame=given.astype("str").mask(uncounted).to_frame())
    remedy = " NA means not surveyed: for a species that was present but not counted, write X."
    remedy += " If these are a classifier's scores, add a constant to them all."
    return np.where(uncounted, np.inf, read_amounts(table, column, ids, remedy, scores=True))

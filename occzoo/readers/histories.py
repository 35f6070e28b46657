"""Detection histories written as one string a site, such as 01.10, and the .inp files of program MARK."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from occzoo.errors import InputError
from occzoo.readers.sources import Table
from occzoo.readers.text import Text
from occzoo.survey import cells
from occzoo.survey.plan import check_size

HEADINGS = ("ch", "history", "histories", "capture history", "detection history", "detection_history")
_FREQUENCIES = ("freq", "frequency")
_DECIMAL = re.compile(r"(0|1[01]*)(\.[01]+)?")
_COMMENT = re.compile(r"/\*((?:(?!\*/).)*)(\*/)?", re.DOTALL)


def history_column(table: Table, stated: str | None, has_header: bool) -> str | None:
    """The column of a table of text that holds histories: one called so, or one that can hold nothing else."""

    def distinct(column: str | None) -> list[str]:
        return cells.as_text(table.frame[column].drop_duplicates()).dropna().tolist() if column else []

    called = next(filter(None, map(table.find, HEADINGS)), None)
    if stated in (None, called) and (texts := distinct(called)):
        coded = [text for text in texts if re.fullmatch(r"[0-9.\-]+", text)]
        if 2 * len(coded) > len(texts) and max(map(len, coded)) > 1:
            return called
    for column in [table.find(stated or "y")] if has_header else table.frame.columns[:2]:
        texts = distinct(column)
        are_decimals = "." in "".join(texts) and all(map(_DECIMAL.fullmatch, texts))
        long = sum(len(text) > 2 for text in texts)  # one alone may be a count of 100
        if long and long >= min(len(texts), 2) and not "".join(texts).strip("01.-") and not are_decimals:
            return column
    return None


def with_named_columns(table: Table, column: str) -> Table:
    """For a list of histories with no header: any ids, the histories, a frequency, and covariates."""
    at = table.frame.columns.get_loc(column)
    rest = table.frame.columns[at + 1 :]
    if len(rest) and not (cells.as_text(table.frame[rest[0]]).str.rstrip(";") == "1").all():
        raise InputError(
            f"In {table.name}, the numbers after the histories may be frequencies or covariates. Add a header, as in "
            "'history freq forest', and leave out header=False; or, if it is a MARK file, end its name in .inp."
        )
    names = ["site"] * at + ["history", "freq", *(f"cov{n}" for n in range(1, len(rest)))][: 1 + len(rest)]
    return replace(table, frame=table.frame.set_axis(names, axis="columns"))


def spread_histories(table: Table, column: str, site: str, stem: str) -> Table:
    """The table with a column a visit, named after the `stem`, and a row for each site of a history."""
    frame = table.frame
    text = cells.as_text(frame[column]).fillna("")
    length = int(text.str.len().max())
    if (faulty := ~text.str.fullmatch(rf"[0-9.\-]{{{length}}}").to_numpy()).any():
        row = int(faulty.argmax())
        raise InputError(
            f"In {table.where(row)}, the history {text.iloc[row]!r} is not {length} digits or dots, as the longest is. "
            "A spreadsheet drops leading zeros: format the column as text, and write a dot for each missed visit."
        )
    counts = np.ones(len(frame), dtype=int)
    if counted := next(filter(None, map(table.find, _FREQUENCIES)), None):
        counts = frequencies(replace(table, frame=frame[[counted]]), length)[:, 0]
    visits = pd.DataFrame([list(history) for history in text], frame.index).rename(
        columns=lambda n: f"{stem}_{n + 1}"
    )
    frame = pd.concat([frame.drop(columns=[column, *filter(None, [counted])]), visits], axis="columns")
    ids = table.find(site)
    names = repeated_names(cells.as_text(frame[ids]).tolist() if ids else None, counts)
    return replace(
        table, frame=frame.iloc[np.arange(len(frame)).repeat(counts)].assign(**{ids or site: names})
    )


def frequencies(table: Table, n_visits: int) -> np.ndarray:
    """Row by column, how many sites each history stands for."""
    text = table.frame.apply(cells.as_text).fillna("").apply(lambda column: column.str.rstrip(";"))
    if (faulty := ~text.apply(lambda column: column.str.fullmatch("[0-9]{1,9}")).to_numpy()).any():
        row, column = np.argwhere(faulty)[0]
        raise InputError(
            f"In {table.where(row)}, the frequency is {text.iloc[row, column]!r}. It must be a whole number of sites."
        )
    counts = text.to_numpy().astype("int64")
    check_size(10 * int(counts.sum()) * n_visits, "With their frequencies, the histories")
    return counts


def repeated_names(names: list[str] | None, counts: np.ndarray) -> list[str]:
    """Ids for rows that stand for several sites each. Without names, the sites are numbered."""
    if names is None:
        return [str(number + 1) for number in range(counts.sum())]
    return [
        name if n == 1 else f"{name}_{copy + 1}"
        for name, n in zip(names, counts, strict=True)
        for copy in range(n)
    ]


def read_inp(path: Path, encoding: str | None, groups: int | None) -> Table:
    """A record is a history, a frequency for each group, any covariates and a semicolon. Comments may be ids."""
    text, labels = Text(path, encoding).read(), dict[int, str]()
    line, position, pieces = 1, 0, []
    for comment in _COMMENT.finditer(text):
        line += text.count("\n", position, comment.start())
        if not comment[2]:
            raise InputError(f"{path.name}, line {line} opens a comment that never closes. End it with */.")
        pieces += [text[position : comment.start()], " " + "\n" * comment[0].count("\n")]
        line, position = line + comment[0].count("\n"), comment.end()
        labels.setdefault(line, " ".join(comment[1].split()))
    *records, rest = "".join([*pieces, text[position:]]).split(";")
    if rest.strip() or not (rows := _records(path.name, records)):
        raise InputError(
            f"{path.name} does not end with a history and a semicolon, as in '0110 1;'. It may be cut short."
        )
    grid = Table(
        pd.DataFrame([row for _, row in rows], [line for line, _ in rows], dtype="str"),
        path.name,
        "line",
        " ",
    )
    n_groups = groups or _count_groups(grid)
    if n_groups >= grid.frame.shape[1]:
        raise InputError(
            f"{path.name} has fewer than {n_groups} frequencies after each history. Correct groups=."
        )
    counts = frequencies(replace(grid, frame=grid.frame.iloc[:, 1 : 1 + n_groups]), len(rows[0][1][0]))
    row, group = np.nonzero(counts)
    frame = grid.frame.iloc[row, 1 + n_groups :].rename(columns=lambda n: f"cov{n - n_groups}")
    frame = frame.assign(history=grid.frame[0].to_numpy()[row], freq=counts[row, group].astype(str))
    names = [labels.get(line, "") for line in frame.index]
    if all(names) and len(set(names)) == len(names):
        frame["site"] = names
    return replace(
        grid, frame=frame.assign(group=[f"group{n + 1}" for n in group]) if n_groups > 1 else frame
    )


def _records(name: str, records: list[str]) -> list[tuple[int, list[str]]]:
    rows: list[tuple[int, list[str]]] = []
    line = 1
    for record in records:
        start, line = (
            line + record.count("\n", 0, len(record) - len(record.lstrip())),
            line + record.count("\n"),
        )
        if words := record.split():
            if len(words) < 2 or (rows and len(words) != len(rows[0][1])) or "\n" in record.strip():
                raise InputError(
                    f"{name}, line {start} has {' '.join(words)[:40]!r}. Each line needs a history, as many "
                    "frequencies and covariates as the first, and a semicolon."
                )
            rows.append((start, words))
    return rows


def _count_groups(grid: Table) -> int:
    """The file does not say. Where each history is one site, the groups are the columns that put it in just one."""
    numbers = grid.frame.iloc[:, 1:].apply(cells.as_numbers).to_numpy(float)
    whole = int(np.logical_and.accumulate(((numbers >= 0) & (numbers % 1 == 0)).all(axis=0)).sum())
    singly = [n for n in range(1, whole + 1) if (numbers[:, :n].sum(axis=1) == 1).all()]
    if whole > 1 and not singly:
        raise InputError(
            f"In {grid.name}, {whole} columns of whole numbers follow the histories. Say with groups= how many of them "
            "are frequencies; the rest are covariates."
        )
    return singly[0] if singly else 1

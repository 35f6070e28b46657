"""The .pao files of program PRESENCE, whose sections are told apart only by counting lines."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing
from occzoo.readers.histories import frequencies, repeated_names
from occzoo.readers.layouts import Records, read_records
from occzoo.readers.roles import Roles
from occzoo.readers.sources import Table
from occzoo.readers.text import Text
from occzoo.survey import cells
from occzoo.survey.names import ID_ROLES, set_aside


class _Lines:
    def __init__(self, path: Path, encoding: str | None) -> None:
        self.name, self.lines, self.read = path.name, Text(path, encoding).read().rstrip().split("\n"), 0

    @property
    def left(self) -> int:
        return len(self.lines) - self.read

    def fault(self, expected: str) -> InputError:
        found = self.lines[self.read - 1].strip()[:40]
        return InputError(
            f"{self.name}, line {self.read} should hold {expected}, but has {found!r}. "
            "Check the counts above it, or save the file again from PRESENCE."
        )

    def text(self, what: str) -> str:
        if not self.left:
            raise InputError(f"{self.name} ends at line {self.read}, before {what}. The file is cut short.")
        self.read += 1
        return cells.label(self.lines[self.read - 1])

    def counts(self, what: str, how_many: int | None = None) -> list[int]:
        words = re.split(r"[\s,]+", self.text(what).partition(";")[0].strip().strip(","))
        if not all(re.fullmatch("[0-9]{1,9}", word) for word in words) or how_many not in (None, len(words)):
            raise self.fault(what)
        return [int(word) for word in words]

    def block(self, n_rows: int, width: int, what: str) -> np.ndarray:
        rows = []
        for _ in range(n_rows):
            text = self.text(f"the last row of {what}")
            line = self.lines[self.read - 1]
            row = line.split("\t") if "\t" in line else [text] if width == 1 else text.split()
            if len(row) < width or "".join(row[width:]).strip():
                raise self.fault(f"{width} value{'s' * (width > 1)} of {what}")
            rows.append(row[:width])
        return np.array(rows, dtype=object)

    def has_frequencies(self, n_rows: int, width: int) -> bool:
        """Whether each of the next rows ends in the number of sites that it stands for."""
        rows = [
            line.rstrip().split("\t" if "\t" in line else None) for line in self.lines[self.read :][:n_rows]
        ]
        return all(len(row) == width + 1 and re.fullmatch("[1-9][0-9]*", row[-1].strip()) for row in rows)

    def covariates(self, kind: str, n_rows: int, width: int) -> list[tuple[str, np.ndarray]]:
        found = []
        for _ in range(self.counts(f"the number of {kind} covariates", 1)[0] if self.left else 0):
            name = self.text(f"the name of a {kind} covariate")
            found.append((name, self.block(n_rows, width, repr(name))))
        return found


def read_pao(path: Path, roles: Roles) -> Records:
    if isinstance(roles.species, str) or any(
        (roles.season, roles.unit, roles.visit, roles.y, roles.visits_per_season)
    ):
        raise InputError(
            f"{path.name} has no named columns, so leave out y=, season=, unit=, visit= and visits_per_season=. "
            "List its stacked species, first to last, with species=[...]."
        )
    lines = _Lines(path, roles.encoding)
    n_rows, n_surveys = lines.counts("the numbers of sites and surveys", 2)
    if not n_rows * n_surveys:
        raise lines.fault("one or more sites and surveys")
    y = lines.block(n_rows, n_surveys + lines.has_frequencies(n_rows, n_surveys), "the detections")
    y, ends = np.hsplit(y, [n_surveys])
    by_site = lines.covariates("site", n_rows, 1)
    by_survey = lines.covariates("survey", n_rows, n_surveys)
    lengths = _season_lengths(lines, n_surveys)
    methods = re.search(r";\s*([1-9][0-9]{0,3})\s*$", lines.lines[lines.read - 1])
    if methods and int(methods[1]) > 1:  # each survey has a column for each method
        turn = np.array([f"method{n % int(methods[1]) + 1}" for n in range(n_surveys)], dtype=object)
        by_survey.append(("method", np.tile(turn, (n_rows, 1))))
    names = _site_names(lines, n_rows)
    if roles.species is None:
        _refuse_stacked(path.name, [names, *(values[:, 0].tolist() for _, values in by_site)])
    species = list(roles.species or [""])
    sites, line = _unstacked(path.name, names, species), np.arange(n_rows) + 2
    if ends.size:
        counts = frequencies(Table(pd.DataFrame(ends, line), path.name, "line"), n_surveys)[:, 0]
        if len({tuple(block) for block in np.split(counts, len(species))}) > 1:
            raise InputError(
                f"In {path.name}, the species' rows end in different frequencies. Give each site a row."
            )
        sites, y, line = repeated_names(sites, counts), y.repeat(counts, axis=0), line.repeat(counts)
        by_site, by_survey = (
            [(n, v.repeat(counts, axis=0)) for n, v in each] for each in (by_site, by_survey)
        )
        n_rows = len(y)

    columns = {"site": np.repeat(sites, n_surveys)}
    if roles.species:
        columns["species"] = np.repeat(species, y.size // len(species))
    if len(lengths) > 1:
        named = (
            roles.season_order
            if roles.season_order != "file" and len(roles.season_order or ()) == len(lengths)
            else None
        )
        labels = (
            named
            if named and set(named) != set(map(str, range(1, len(lengths) + 1)))
            else np.arange(len(lengths)) + 1
        )
        columns["season"] = np.tile(np.repeat(labels, lengths), n_rows)
    columns["visit"] = np.tile(np.concatenate([np.arange(n) + 1 for n in lengths]), n_rows)
    columns["y"] = y.ravel()
    for name, values in [*by_site, *by_survey]:
        heading = set_aside(name) if name.casefold() in (*ID_ROLES, "y") else name
        if heading in columns:
            raise InputError(f"In {path.name}, more than one covariate is named {name!r}. Rename them.")
        columns[heading] = np.broadcast_to(values, y.shape).ravel()
    # Each record points at the line of its detections.
    grid = pd.DataFrame(columns, index=line.repeat(n_surveys), dtype=object)
    plain = replace(roles, site=None, species=None)
    table = plain.typed(Table(grid, path.name, "line", "\t"))

    stacking = (
        f"{listing(species)} in that order" if roles.species else "one species (else pass species=[...])"
    )
    seasons = f" in {len(lengths)} seasons" * (len(lengths) > 1)
    note = (
        f"{path.name}: PRESENCE file; {n_rows} rows are {n_rows // len(species)} sites of {stacking}; "
        f"{n_surveys} surveys{seasons}."
    )
    return replace(read_records(table, plain), notes=(note,))


def _season_lengths(lines: _Lines, n_surveys: int) -> list[int]:
    what = f"the surveys of each season, which make {n_surveys} in all"
    lengths = lines.counts(what) if lines.left else [n_surveys]
    if len(lengths) == 1 and lengths[0]:
        lengths *= n_surveys // lengths[0]
    if sum(lengths) != n_surveys or 0 in lengths:
        raise lines.fault(what)
    return lengths


def _site_names(lines: _Lines, n_rows: int) -> list[str]:
    if lines.left:
        lines.text("the title")
    if not lines.left:
        return [str(row + 1) for row in range(n_rows)]
    return [lines.text("the last site name") for _ in range(n_rows)]


def _refuse_stacked(name: str, columns: list[list[str]]) -> None:
    """Stacked species read as one would double the sites. Only repeats in the file give them away."""
    for values in columns:
        for times in range(len(values) // 3, 1, -1):
            size, rest = divmod(len(values), times)
            if not rest and values[:size] * times == values and len(set(values)) > 2:
                raise InputError(
                    f"The {len(values)} rows of {name} look like {size} sites, {times} times over: their "
                    f"names or covariates repeat. If they are stacked species, list the {times} names in "
                    'order with species=[...]; if they are one species, pass species=["its name"].'
                )


def _unstacked(name: str, names: list[str], species: list[str]) -> list[str]:
    """Each row's site. Later blocks have names of their own, or none, so the first block's serve."""
    size, rest = divmod(len(names), len(species))
    if rest:
        raise InputError(f"The {len(names)} rows of {name} do not divide among {len(species)} species.")
    first = names[:size]
    if len(set(first)) < size:
        twice = pd.Index(first)[pd.Index(first).duplicated()].unique()
        raise InputError(
            f"{name} has more than one row for the site {listing(twice)}. Rename them, or, if species are "
            "stacked, list them all with species=[...]."
        )
    blocks = [names[start : start + size] for start in range(0, len(names), size)]
    return [site for block in blocks for site in (block if set(block) == set(first) else first)]

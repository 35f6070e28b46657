"""A survey as a folder of tidy CSV files, with a manifest of what plain tables cannot say."""

import hashlib
import json
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing
from occzoo.files import note_input, replacing, require_writable
from occzoo.spreadsheets import as_csv, unguarded
from occzoo.survey import cells
from occzoo.survey.codec import column_type, decode
from occzoo.survey.names import ID_ROLES, set_aside
from occzoo.survey.plan import LEVELS, Plan, arrange, pairs
from occzoo.survey.state import plan_from_state, plan_to_state

MANIFEST = "survey.json"
_FORMAT = "occzoo survey 1"
_FILES = {
    "visit": "detections.csv",
    "record": "detections.csv",
    "site": "sites.csv",
    "season": "seasons.csv",
    "unit": "units.csv",
    "trait": "traits.csv",
    "excluded": "excluded.csv",
}


def write_folder(plan: Plan, y: np.ndarray, has_records: bool, folder: Path, overwrite: bool) -> list[Path]:
    tables = {**plan.tables, "excluded": plan.excluded}
    headings = {home: _headings(plan, home, table) for home, table in tables.items()}
    named = {home: table.rename(columns=headings[home]) for home, table in tables.items()}
    frames = {"detections.csv": _detections(plan, y, named["visit"], named["record"])}
    ids = {level: plan.ids(plan.keys_at(level)) for level in LEVELS[:3]}
    ids |= {"trait": pd.DataFrame({"species": plan.species}), "excluded": named["excluded"][[]]}
    for home, own_ids in ids.items():
        if home == "site" or len(named[home].columns):
            frames[_FILES[home]] = pd.concat([own_ids, named[home]], axis="columns")

    # The state of the plan without its rows has every label, type and recipe.
    outline = replace(plan, tables={}, excluded=pd.DataFrame())
    manifest: dict[str, Any] = {
        "format": _FORMAT,
        "has_records": has_records,
        "plan": plan_to_state(outline) | {"keys": []},
        "columns": {
            home: [column_type(table[name]) | {"heading": headings[home][name]} for name in table]
            for home, table in tables.items()
        },
    }
    contents = {name: as_csv(frame) for name, frame in frames.items()}
    manifest["files"] = {name: _digest(content) for name, content in contents.items()}
    contents[MANIFEST] = json.dumps(manifest, indent=1).encode()
    written = [folder / name for name in contents]
    try:
        own = _own_files(folder)
        stale = [folder / name for name in own - set(contents)]
        require_writable(
            dict.fromkeys([*written, *stale], lambda path: path.name in own), overwrite, plan.inputs
        )
        with ExitStack() as together:  # Nothing is replaced until everything is written.
            for name, content in contents.items():
                together.enter_context(replacing(folder / name)).write_bytes(content)
        for path in stale:
            path.unlink()
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None
    return written


def read_folder(folder: Path) -> tuple[Plan, np.ndarray, bool]:
    manifest = _manifest(folder)
    if manifest is None:
        raise InputError(
            f"{folder} is a folder without the {MANIFEST} that survey.to_csv writes. Name the table of "
            "detections in it; for a camera export, use read_camera_data."
        )
    if changed := sorted(set(manifest["files"]) - _own_files(folder)):
        raise InputError(
            f"In {folder}, {listing(changed)} changed or went missing since to_csv wrote it, so {MANIFEST} "
            "no longer describes it. Read the tables by name, as in read_survey('detections.csv', "
            f"sites='sites.csv'), restating any season_order=, full_effort=, unit= and factors=."
        )
    for name in (MANIFEST, *manifest["files"]):
        note_input(folder / name)
    texts = {name: _read_text_table(folder / name) for name in manifest["files"]}
    try:
        return *_rebuild(manifest, texts), bool(manifest["has_records"])
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise InputError(
            f"{folder / MANIFEST} does not describe the tables beside it ({error!r}). Read them by name."
        ) from None


def _rebuild(manifest: dict[str, Any], texts: dict[str, pd.DataFrame]) -> tuple[Plan, np.ndarray]:
    plan, detections = plan_from_state(manifest["plan"]), texts["detections.csv"]
    visits = detections.iloc[:: len(plan.species)].reset_index(drop=True)
    keys = np.zeros((len(visits), 4), dtype="int64")
    for axis, labels in enumerate([plan.sites, plan.seasons, plan.units]):
        if labels:
            keys[:, axis] = pd.Index(labels).get_indexer(visits[LEVELS[axis]])
    keys[:, 3] = visits["visit"].astype("int64")
    in_order = plan.species == ("",) or detections["species"].tolist() == list(plan.species) * len(visits)
    if (keys[:, :3] < 0).any() or not in_order:
        raise ValueError("the ids differ")
    rows = {level: plan.size(level) for level in LEVELS[:3]}
    rows |= {"visit": len(visits), "record": len(detections), "trait": len(plan.species)}
    rows["excluded"] = len(texts.get("excluded.csv", ()))
    tables = {}
    for home, columns in manifest["columns"].items():
        source: Any = visits if home == "visit" else texts.get(_FILES[home])
        typed = {column["name"]: decode(column, source[column["heading"]]) for column in columns}
        tables[home] = pd.DataFrame(typed, index=pd.RangeIndex(rows[home]))
    excluded = tables.pop("excluded")
    y = decode({"dtype": "float64"}, detections["y"]).to_numpy().reshape(len(visits), -1)
    return arrange(replace(plan, keys=keys, tables=tables, excluded=excluded), y)


def _headings(plan: Plan, home: str, table: pd.DataFrame) -> dict[str, str]:
    """A covariate must not take a heading by which a reader finds an id or the response."""
    reserved = {"site": ["site"], "trait": ["species"], "excluded": []}.get(home, list(ID_ROLES))
    reserved += ["y"] * (home in ("visit", "record"))
    headings = {}
    for name in table:
        heading = name
        while heading.casefold() in reserved or (heading != name and heading in plan.covariate_names):
            heading = set_aside(heading)
        headings[name] = heading
    return headings


def _detections(plan: Plan, y: np.ndarray, by_visit: pd.DataFrame, by_record: pd.DataFrame) -> pd.DataFrame:
    """A row for each species on each visit. Empty rows name what was never surveyed, and show the order."""
    keys, (n_sites, n_seasons, n_units) = plan.keys, plan.shape
    first_site = keys[keys[:, 0] == 0]
    blank = {(site, 0, 0, 1) for site in set(range(n_sites)) - set(keys[:, 0].tolist())}
    blank |= {(0, season, 0, 1) for season in set(range(n_seasons)) - set(first_site[:, 1].tolist())}
    blank |= {(0, 0, unit, 1) for unit in set(range(n_units)) - set(keys[:, 2].tolist())}
    keys = np.vstack([keys, np.array(sorted(blank), dtype="int64").reshape(-1, 4)])
    order = np.lexsort(keys.T[::-1])
    n_species = len(plan.species)
    rows, records = order.repeat(n_species), pairs(order, np.arange(n_species), n_species)
    frame = plan.ids(keys[rows])
    if plan.species != ("",):
        frame.insert(1, "species", list(plan.species) * len(order))
    response = cells.take(pd.Series(y.ravel()), np.where(records < y.size, records, -1))
    whole = (response.dropna() % 1 == 0).all() and not (response > 2**53).any()
    frame["y"] = response.astype("Int64") if whole else response
    listed = rows < len(plan.keys)
    covariates = [
        cells.take_rows(table, np.where(listed, positions, -1))
        for table, positions in [(by_visit, rows), (by_record, records)]
    ]
    return pd.concat([frame, *covariates], axis="columns")


def _read_text_table(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path, dtype="str", keep_default_na=False, na_values=[""], skip_blank_lines=False)

    def plain(words: list[str]) -> pd.Series:
        return pd.Series([unguarded(word) for word in words], dtype="str")

    return pd.DataFrame({unguarded(name): cells.convert_distinct(table[name], plain) for name in table})


def _digest(content: bytes) -> str:
    # Version control may change line ends, which changes no value.
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def _manifest(folder: Path) -> dict[str, Any] | None:
    try:
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        is_ours = manifest["format"] == _FORMAT and set(manifest["files"].keys()) <= set(_FILES.values())
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None
    return manifest if is_ours else None


def _own_files(folder: Path) -> set[str]:
    """The files that are as an earlier `write_folder` left them."""
    if (manifest := _manifest(folder)) is None:
        return set()
    present = {name: digest for name, digest in manifest["files"].items() if (folder / name).is_file()}
    return {
        MANIFEST,
        *(name for name, digest in present.items() if _digest((folder / name).read_bytes()) == digest),
    }

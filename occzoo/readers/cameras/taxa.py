"""What each record shows, and which of those things are the survey's species."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing, suggestion
from occzoo.readers.cameras.formats import CAMTRAP_DP, WILDLIFE_INSIGHTS
from occzoo.survey import cells
from occzoo.survey.ordering import order_species

SPECIES, HIGHER = "of species not chosen", "not identified to species"
BLANK, UNKNOWN, SETUP, VEHICLE = "blank", "unknown", "set-up", "of vehicles"
# Columns that say what a record shows, besides the species' own.
TAXON_COLUMNS = {
    CAMTRAP_DP: ("observation_type", "camera_setup_type"),
    WILDLIFE_INSIGHTS: ("genus", "family", "order", "class", "common_name", "is_blank"),
}
_NEVER_SPECIES = {
    BLANK: r"blank|empty|nothing|none|null|nan|no ?animals?|false ?trigger|misfire|ghost|time ?lapse",
    UNKNOWN: r"(unknown|unidentifi(ed|able))( species| animal)?|unk|unid|unclassified|undefined|animal|"
    r"no ?id|no cv result|corrupt(ed)?|",
    SETUP: r"(camera )?(set ?up|pick ?up|set ?up pick ?up|retrieval|test)|calibration( photos?)?|"
    r"(human )?camera trapper",
    VEHICLE: r"vehicles?",
}


@dataclass(frozen=True)
class Taxon:
    kind: str
    name: str = ""
    common_name: str = ""


def _never_species(text: str) -> str | None:
    words = re.sub(r"[\W_]+", " ", text.casefold()).strip()
    return next((kind for kind, pattern in _NEVER_SPECIES.items() if re.fullmatch(pattern, words)), None)


def _named(name: str, common_name: str = "") -> Taxon:
    if kind := _never_species(name):
        return Taxon(kind)
    vague = re.search(r"^(unknown|unidentified)[ _]|[ _]spp?\.?$", name, re.IGNORECASE)
    return Taxon(HIGHER if vague else SPECIES, name, common_name)


def _from_camtrap(row: Mapping[str, str], binomials: bool) -> Taxon:
    name, shown = row["species"], row["observation_type"].lower()
    if row.get("camera_setup_type"):
        return Taxon(SETUP)
    if shown in ("blank", "vehicle", "unknown", "unclassified"):
        return _named(shown)
    taxon = _named(name or ("Homo sapiens" if shown == "human" else ""))
    return Taxon(HIGHER, name) if taxon.kind == SPECIES and binomials and " " not in taxon.name else taxon


def _from_wildlife_insights(row: Mapping[str, str]) -> Taxon:
    common = row["common_name"]
    ranks = ("species", "genus", "family", "order", "class")
    epithet, genus, *above = ("" if _never_species(row.get(rank, "")) else row[rank] for rank in ranks)
    if _never_species(common) == SETUP:
        return Taxon(SETUP)
    if genus and epithet and epithet.lower() != "species":
        return _named(epithet if epithet.startswith(f"{genus} ") else f"{genus} {epithet}", common)
    if higher := next(filter(None, [genus, *above]), ""):
        return Taxon(HIGHER, higher, common)
    if row.get("is_blank", "").lower() in ("1", "1.0", "true"):
        return Taxon(BLANK)
    return _named(epithet, common) if " " in epithet else _named(common)


def identify(distinct: pd.DataFrame, format_name: str) -> list[Taxon]:
    """A taxon for each row of text under "species" and the format's TAXON_COLUMNS."""
    rows = distinct.fillna("").to_dict("records")
    if format_name == CAMTRAP_DP:
        # Among binomials, a name of one word is a genus or something wider.
        binomials = any(" " in row["species"] and row["species"] != "Homo sapiens" for row in rows)
        return [_from_camtrap(row, binomials) for row in rows]
    if format_name == WILDLIFE_INSIGHTS and "genus" in distinct:
        return [_from_wildlife_insights(row) for row in rows]
    return [_named(row["species"]) for row in rows]


def choose(taxa: list[Taxon], wanted: Any) -> tuple[tuple[str, ...], np.ndarray]:
    """The survey's species, and each taxon's position among them or -1."""
    if wanted is None:
        labels = {i: taxon.name for i, taxon in enumerate(taxa) if taxon.kind == SPECIES}
        if not labels:
            others = sorted({taxon.name or taxon.kind for taxon in taxa})
            raise InputError(
                f"No record names a species; they are {listing(others)}. Name the column of species with "
                "species_column=, or choose wider taxa with species=."
            )
    else:
        labels = _chosen(taxa, wanted)
    species = order_species(pd.Series(list(labels.values()), dtype="str"))
    return species, pd.Index(species).get_indexer([labels.get(i, "") for i in range(len(taxa))])


def _chosen(taxa: list[Taxon], wanted: Any) -> dict[int, str]:
    def listed(names: Any) -> list[str]:
        return [cells.label(name) for name in (names if pd.api.types.is_list_like(names) else [names])]

    groups: list[tuple[str | None, list[str]]]
    if isinstance(wanted, Mapping):
        groups = [(cells.label(label), listed(names)) for label, names in wanted.items()]
    else:
        groups = [(None, [name]) for name in listed(wanted)]
    if not groups or not all(names and all(names) and label != "" for label, names in groups):
        raise InputError("species= takes a name, a list of names, or a dict of new name to recorded names.")
    labels: dict[int, str] = {}
    for label, names in groups:
        for name in names:
            rows = _matching(taxa, name)
            spelling = label or min(taxa[i].name for i in rows)
            for i in rows:
                if labels.setdefault(i, spelling) != spelling:
                    raise InputError(f"species= puts {name!r} under both {labels[i]!r} and {spelling!r}.")
    return labels


def _matching(taxa: list[Taxon], name: str) -> list[int]:
    """The taxa of this scientific or common name, in any letter case."""
    key = name.casefold()
    names = {t.name.casefold() for t in taxa if t.name.casefold() == key}
    names = names or {t.name.casefold() for t in taxa if t.common_name.casefold() == key}
    if len(names) > 1:
        raise InputError(f"species={name!r} may be {listing(sorted(names))}. Give the scientific name.")
    if not names:
        known = sorted({t.name for t in taxa if t.name}) + sorted({t.common_name for t in taxa} - {""})
        raise InputError(f"species= names {name!r}, which was never recorded. {suggestion(name, known)}")
    return [i for i, taxon in enumerate(taxa) if taxon.name.casefold() in names]

"""What each record shows, and which of those things are the survey's species."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing, suggestion
from occzoo.readers.cameras.formats import CAMTRAP_DP, NOT_A_NUMBER, WILDLIFE_INSIGHTS
from occzoo.survey import cells
from occzoo.survey.ordering import order_species

SPECIES, HIGHER = "of species not chosen", "not identified to species"
BLANK, UNKNOWN, SETUP, VEHICLE = "blank", "unknown", "set-up", "of vehicles"
# Columns that say what a record shows, besides the species' own.
CAMTRAP_COLUMNS = ("observation_type", "camera_setup_type")
RANK_COLUMNS = ("genus", "family", "order", "class", "common_name", "is_blank")
# A label is no species if it is made of these phrases alone. Its kind is the first that it mentions.
_NEVER_SPECIES = {
    SETUP: "set ?up|pick ?up|take ?down|retrieval|deployment|install(ation)?|test(ing)?|calibration|staff|"
    "researchers?|technicians?|crew|team|field ?work(ers?)?|camera trapper|maintenance|servic(e|ing)|check|"
    "start|end|(measurement|measuring) (scale|pole|stick|tape)|scale bar|equipment|tools?|clipboard",
    VEHICLE: "vehicles?|cars?|trucks?|atv|utv|quad|tractor|motor ?(cycle|bike)s?|bicycles?|bikes?|"
    "snow ?mobiles?|boats?|aircraft|helicopter",
    UNKNOWN: "unknown|unidentifi(ed|able)|unk|unid|unclassified|undefined|undetermined|no ?id|no cv result|"
    "corrupt(ed)?|other",
    BLANK: "blank|empty|nothing|none|null|nan|no ?(animals?|species|detection)|false ?(trigger|positive)|"
    "misfire|ghost|time ?lapse|vegetation|wind",
}
_FILLERS = "camera|cam|photos?|images?|pictures?|shots?|human|animal|species|field|official|motor|walk|and|or"
_PHRASE = re.compile(
    "|".join(f"(?P<k{i}>{words}) " for i, words in enumerate([*_NEVER_SPECIES.values(), _FILLERS]))
)
_DOMESTIC = re.compile(r"\b(domestic|domesticated|feral)\b", re.IGNORECASE)
# Known by name, so that a year without the wild form is labelled as the other years are.
_WILD_AND_DOMESTIC = (
    "Anas platyrhynchos",
    "Anser anser",
    "Cairina moschata",
    "Canis lupus",
    "Felis silvestris",
    "Gallus gallus",
    "Meleagris gallopavo",
    "Numida meleagris",
    "Oryctolagus cuniculus",
    "Rangifer tarandus",
    "Sus scrofa",
)


@dataclass(frozen=True)
class Taxon:
    kind: str
    name: str = ""  # by which species= can choose it
    common_name: str = ""
    is_label: bool = True  # False if nobody has said yet what the record shows


def _never_species(text: str) -> str | None:
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z][a-z])", " ", text).casefold().split()
    spaced = "".join(f"{word} " for word in words if not word.isdigit())
    phrases = list(_PHRASE.finditer(spaced))
    if words in ([], ["animal"]):
        return UNKNOWN
    if sum(len(phrase[0]) for phrase in phrases) < len(spaced):
        return None
    return next((kind for i, kind in enumerate(_NEVER_SPECIES) if any(p[f"k{i}"] for p in phrases)), None)


def _named(name: str, common_name: str = "") -> Taxon:
    kind = _never_species(name)
    if kind in (BLANK, UNKNOWN):
        return Taxon(kind, is_label=name.casefold() not in ("", "unclassified"))
    vague = re.search(r"^(unknown|unidentified)[ _]|[ _]spp?\.?$", name, re.IGNORECASE)
    return Taxon(kind or (HIGHER if vague else SPECIES), name, common_name)


def _from_camtrap(row: Mapping[str, str], binomials: bool) -> Taxon:
    name, shown = row["species"], row["observation_type"].lower()
    if row.get("camera_setup_type"):
        return Taxon(SETUP)
    if shown in ("blank", "vehicle", "unknown", "unclassified"):
        return _named(shown)
    taxon = _named(name or ("Homo sapiens" if shown == "human" else ""))
    return Taxon(HIGHER, name) if taxon.kind == SPECIES and binomials and " " not in taxon.name else taxon


def _rank(row: Mapping[str, str], rank: str) -> str:
    return "" if _never_species(row.get(rank, "")) else row[rank]


def _from_ranks(row: Mapping[str, str], epithets: set[str]) -> Taxon:
    """`epithets` are the cells under "species" that mean nothing without their genus."""
    cell, common, genus = row["species"], row.get("common_name", ""), _rank(row, "genus")
    if _never_species(common) == SETUP:
        return _named(common)
    if _rank(row, "species") and not re.fullmatch(r"spp?\.?|species", cell, re.IGNORECASE):
        if genus and cell in epithets and not cell.startswith(f"{genus} "):
            return _named(f"{genus} {cell}", common or cell)
        return _named(cell, common)
    if _never_species(cell) not in (None, UNKNOWN):
        return _named(cell)
    if higher := next(filter(None, (_rank(row, rank) for rank in RANK_COLUMNS[:4])), ""):
        return Taxon(HIGHER, higher, common)
    if row.get("is_blank", "").lower() in ("1", "1.0", "true"):
        return Taxon(BLANK)
    return _named(common or (cell if _never_species(cell) else "") or row.get("genus", ""))


def _epithets(rows: list[dict[str, str]], format_name: str) -> set[str]:
    """Beside a genus, a column of species may also hold common names or codes, which stay as they are."""
    genera: dict[str, set[str]] = {}
    for row in rows:
        genera.setdefault(row["species"], set()).add(_rank(row, "genus").casefold())
    return {
        cell
        for cell, found in genera.items()
        if format_name == WILDLIFE_INSIGHTS or re.fullmatch("[a-z-]+", cell) or len(found - {""}) > 1
    }


def _domestic_apart(taxa: list[Taxon]) -> list[Taxon]:
    wild = {t.name for t in taxa if t.common_name and not _DOMESTIC.search(t.common_name)}
    return [
        replace(t, name=f"{t.name} (domestic)")
        if _DOMESTIC.search(t.common_name) and (t.name in wild or t.name in _WILD_AND_DOMESTIC)
        else t
        for t in taxa
    ]


def identify(distinct: pd.DataFrame, format_name: str) -> list[Taxon]:
    """A taxon for each row of text under "species" and the CAMTRAP_COLUMNS or RANK_COLUMNS."""
    rows = distinct.fillna("").replace(list(NOT_A_NUMBER), "").to_dict("records")
    if format_name == CAMTRAP_DP:
        # Among binomials, a name of one word is a genus or something wider.
        binomials = any(" " in row["species"] and row["species"] != "Homo sapiens" for row in rows)
        return [_from_camtrap(row, binomials) for row in rows]
    epithets = _epithets(rows, format_name)
    taxa = [_from_ranks(row, epithets) for row in rows]
    if format_name == WILDLIFE_INSIGHTS and any(taxon.common_name for taxon in taxa):
        # Its taxonomy gives every species a binomial. What has only a common name is something else.
        taxa = [
            replace(t, kind=HIGHER) if t.kind == SPECIES and not row["species"] else t
            for t, row in zip(taxa, rows, strict=True)
        ]
    return _domestic_apart(taxa)


def common_names(taxa: list[Taxon]) -> dict[str, list[str]]:
    """The species that are recorded under several common names, and those names."""
    found: dict[str, dict[str, str]] = {}
    for taxon in taxa:
        if taxon.kind == SPECIES and taxon.common_name:
            found.setdefault(taxon.name, {})[taxon.common_name.casefold()] = taxon.common_name
    return {name: sorted(names.values()) for name, names in sorted(found.items()) if len(names) > 1}


def choose(taxa: list[Taxon], wanted: Any, seen: np.ndarray) -> tuple[tuple[str, ...], np.ndarray]:
    """The survey's species, and each taxon's position among them or -1. `seen` taxa have a label that stands."""
    if wanted is None:
        names = {taxon.name for taxon, is_seen in zip(taxa, seen, strict=True) if is_seen}
        labels = {
            i: taxon.name for i, taxon in enumerate(taxa) if taxon.kind == SPECIES and taxon.name in names
        }
        if not labels and any(taxon.kind == SPECIES for taxon in taxa):
            raise InputError(
                "Every label of a species is a machine's, and is too doubtful or was overruled by a person. "
                "Lower min_confidence=, or name the species with species=."
            )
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
            rows, own_name = _matching(taxa, name)
            spelling = label or own_name
            for i in rows:
                if labels.setdefault(i, spelling) != spelling:
                    raise InputError(
                        f"species= puts {name!r} under both {labels[i]!r} and {spelling!r}. Keep one."
                    )
    return labels


def _matching(taxa: list[Taxon], name: str) -> tuple[list[int], str]:
    """The taxa of this scientific or common name, in any letter case, and what to call them."""
    key = name.casefold()
    if rows := [i for i, taxon in enumerate(taxa) if taxon.name.casefold() == key]:
        return rows, min(taxa[i].name for i in rows)
    rows = [i for i, taxon in enumerate(taxa) if taxon.common_name.casefold() == key]
    if not rows:
        known = sorted({t.name for t in taxa if t.name}) + sorted({t.common_name for t in taxa} - {""})
        raise InputError(f"species= names {name!r}, which was never recorded. {suggestion(name, known)}")
    names = sorted({taxa[i].name for i in rows})
    if len({each.casefold() for each in names}) > 1:
        raise InputError(f"species={name!r} may be {listing(names)}. Give the scientific name.")
    whole = _matching(taxa, names[0])
    if all(taxa[i].common_name.casefold() in (key, "") for i in whole[0]):
        return whole
    # Hunters are only some of the people, so they cannot go by the name of all.
    return rows, min(taxa[i].common_name for i in rows)

"""The observations file, streamed: the wanted species' rows, and whether it belongs with the checklists."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing, suggestion, warn
from occzoo.readers.ebird.checklists import Checklists
from occzoo.readers.ebird.files import as_ids, columns_of, serials
from occzoo.readers.sources import OpenTable
from occzoo.readers.streams import Batch, Lookup, stream
from occzoo.survey import cells
from occzoo.survey.ordering import order_species

_NO_SPECIES = ("spuh", "slash", "hybrid")
_ROWS_OF_A_FULL_SHEET = 2**20 - 1
# A stretch without any observation is suspect if it has this share of the checklists, and would have this many.
_SUSPECT_SHARE, _SUSPECT_COUNT = 0.05, 20
_SAME_DOWNLOAD = "Use the two files of one download, for the same region and dates."


@dataclass(frozen=True)
class Observations:
    name: str
    species: tuple[str, ...]
    rows: pd.DataFrame  # checklist, species (a position) and count (infinite for X); subspecies, if counted
    listed: np.ndarray  # for each of the kept checklists, whether any taxon is on it
    unmatched: pd.DataFrame  # rows of the species whose checklists are unknown
    note: str


def positions(ascending: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The position of each wanted id, or -1."""
    # Ids of a wider type would make NumPy copy the whole haystack.
    narrow = wanted.clip(max=np.iinfo(ascending.dtype).max).astype(ascending.dtype)
    at = np.searchsorted(ascending, narrow).clip(max=len(ascending) - 1)
    return np.where(ascending[at] == wanted, at, -1)


def _counts(new: Batch) -> np.ndarray:
    """A row without a number still says that the bird was there."""
    text = cells.as_text(new.series("count")).fillna("X")
    counts = np.where(
        text.str.upper() == "X", np.inf, cells.as_numbers(text.str.replace(r",0{1,2}$", "", regex=True))
    )
    if (faulty := ~(counts >= 0) | (counts != np.floor(counts))).any():
        new.refuse("count", faulty, "Write a whole number, or X.")
    return counts


def read_observations(
    opened: OpenTable, checklists: Checklists, wanted: list[str], counts: bool
) -> Observations:
    name = opened.table.name
    headings = columns_of(opened, ("checklist", "name", "category", "count"), ["subspecies"] * counts)
    taxa: dict[str, int] = {}  # the wanted ones first
    spelled: dict[str, str] = {}
    for each in wanted:
        taxa[each.casefold()] = len(taxa)

    def code(new: Batch) -> np.ndarray:
        names = cells.as_text(new.series("name"))
        if names.hasnans:
            new.refuse("name", names.isna().to_numpy(), "Write the scientific name, or remove the row.")
        spelled.update(zip(map(str.casefold, names), names, strict=True))
        return np.array([taxa.setdefault(text.casefold(), len(taxa)) for text in names], dtype="int32")

    def counts_for_a_species(new: Batch) -> np.ndarray:
        return ~cells.as_text(new.series("category")).str.lower().isin(_NO_SPECIES).to_numpy()

    taxon, is_species = Lookup("name", code), Lookup("category", counts_for_a_species)
    count, kept = Lookup("count", _counts), checklists.columns["checklist"]
    listed, parts, total = np.zeros(len(kept) + 1, dtype=bool), [], 0
    for batch in stream(opened, headings):
        total += len(batch)
        ids, codes = serials(batch, "checklist"), taxon(batch)
        listed[positions(kept, np.sort(ids))] = True  # sorted, the searches stay in the cache
        chosen = (codes < len(wanted)) | (not wanted)
        own = batch.only(chosen)
        part = {"checklist": ids[chosen], "species": codes[chosen], "count": count(own), "line": own.lines}
        if "subspecies" in headings:
            part["subspecies"] = own.series("subspecies")
        parts.append(pd.DataFrame(part)[is_species(own)])
    if not total:
        raise InputError(f"{name} has a header but no rows.")
    rows = pd.concat(parts, ignore_index=True)

    labels = pd.Series([*wanted, *(spelled[key] for key in list(taxa)[len(wanted) :])], dtype="str")
    present = np.bincount(rows["species"], minlength=len(labels)) > 0
    for each, is_present in zip(wanted, present, strict=False):
        if not is_present:
            raise _absent(each, name, spelled)
    if not present.any():
        raise InputError(
            f"{name} lists no species, only {listing(labels)}. Download the species' observations."
        )
    species = order_species(labels[present])
    rows["species"] = pd.Index(species).get_indexer(labels).astype("int32")[rows["species"]]

    lost = rows[positions(checklists.every_id, rows["checklist"].to_numpy()) < 0]
    if len(lost) == len(rows) and not listed[:-1].any():
        raise InputError(f"No checklist of {name} is in {checklists.name}. {_SAME_DOWNLOAD}")
    unmatched = pd.DataFrame(
        {
            opened.table.row_word: lost["line"].to_numpy(),
            "checklist": pd.array(as_ids(lost["checklist"].to_numpy(), "checklist"), dtype="str"),
            "species": pd.array(species, dtype="str").take(lost["species"].to_numpy()),
            "reason": f"checklist not in {checklists.name}",
        }
    )
    if len(lost):
        warn(
            f"{len(lost):,} of the species' {len(rows):,} rows in {name} are on checklists that {checklists.name} "
            f"lacks, and are listed in survey.excluded. {_SAME_DOWNLOAD}"
        )
    if total == _ROWS_OF_A_FULL_SHEET:
        warn(
            f"{name} has just as many rows as fit in a spreadsheet, so it may be cut short. Use eBird's own file."
        )
    note = f"{name}: {total:,} rows of {len(spelled):,} taxa, of which {len(rows):,} are of the survey's species."
    return Observations(name, species, rows.drop(columns="line"), listed[:-1], unmatched, note)


def _absent(species: str, name: str, spelled: dict[str, str]) -> InputError:
    if species.casefold() in spelled:
        return InputError(f"{species!r} is a hybrid or an uncertain identification. Name a species instead.")
    return InputError(
        f"{name} has no row of {species!r}. It may have been downloaded for other species, so it cannot give "
        f"zeros for this one. species= takes eBird's scientific names. {suggestion(species, spelled.values())}"
    )


def doubts_on_coverage(observations: Observations, checklists: Checklists) -> list[str]:
    """A download for fewer dates or a smaller region than its checklists' would give false zeros beyond them."""
    listed, doubts = observations.listed, []
    if not listed.any():
        doubts.append("at all")
    for role in ("day", "latitude", "longitude") if listed.any() else ():
        values = checklists.columns[role]
        ends = np.array([values[listed].min(), values[listed].max()])
        beyond = int(((values < ends[0]) | (values > ends[1])).sum())
        expected = beyond * listed.sum() / (len(values) - beyond)
        if beyond >= _SUSPECT_SHARE * len(values) and expected >= _SUSPECT_COUNT:
            first, last = ends.astype("M8[D]") if role == "day" else ends.round(2)
            doubts.append(f"outside the {role}s {first} to {last} ({beyond:,} checklists)")
    if not doubts:
        return []
    message = (
        f"{observations.name} lists nothing on the kept checklists {', nor '.join(doubts)}. Those zeros are right "
        f"only if it was downloaded for those dates and places too. {_SAME_DOWNLOAD}"
    )
    warn(message)
    return [message]


def response(observations: Observations, ids: np.ndarray, originals: pd.Series) -> np.ndarray:
    """The checklists with these ascending ids, by species: a count, or infinity where there is only an X."""
    rows = observations.rows
    if "subspecies" in rows:
        rows = rows.drop_duplicates()
    # Subspecies add up on a checklist, whereas the copies of an outing count the same birds.
    totals = rows.groupby(["checklist", "species"], sort=False)["count"].sum()
    own, species = (totals.index.get_level_values(level).to_numpy() for level in (0, 1))
    copy = originals.index.get_indexer(own)
    at = positions(ids, np.where(copy < 0, own, np.append(originals, 0)[copy]))
    count, y = totals.to_numpy(), np.zeros((len(ids), len(observations.species)))
    counted, uncounted = (at >= 0) & np.isfinite(count), (at >= 0) & np.isinf(count)
    np.maximum.at(y, (at[counted], species[counted]), count[counted])
    marked = at[uncounted], species[uncounted]
    y[marked] = np.where(y[marked] > 0, y[marked], np.inf)
    return y

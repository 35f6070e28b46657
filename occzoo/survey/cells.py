"""What the cells of a column mean: missing values, labels, numbers and booleans."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from datetime import date, datetime, time
from typing import Any

import numpy as np
import pandas as pd

MISSING = frozenset({"", "NA", "-", ".", "N/A", "n/a", "#N/A", "<NA>", "\u2013", "\u2014"})
# Among words these may be real levels; among numbers they can only mean "no value".
MISSING_AMONG_NUMBERS = frozenset({"na", "n/a", "nan", "null", "--"})


def _number_pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{grouping} '\u2019\u00a0\u202f][0-9]{{3}})+)"
    # A longer exponent is an id such as 705e6036.
    number = rf"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:e[+-]?[0-9]{{1,3}})?"
    return re.compile(rf"[+\-\u2212]?(?:{number}|inf)", re.IGNORECASE)


NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_PLAIN = {
    mark: str.maketrans({"\u2212": "-", mark: "."} | dict.fromkeys(other + " '\u2019\u00a0\u202f"))
    for mark, other in [(".", ","), (",", ".")]
}
_NOT_PLAIN = re.compile(r"[^0-9.|e+-]|e[+-]?[0-9]{3}")
_MEASUREMENT = re.compile(
    r"[<>~$\u20ac\u00a3(]?\s*[+\-\u2212]?[0-9.,]*[0-9]\s*(%|\u00b0.?|\)|\s[^\W\d]{1,3})?"
)


def label(value: Any) -> str:
    """The text of an id, so that 1, 1.0 and a file's "1" are one label."""
    if isinstance(value, str):
        text = value.strip()
        if not text.isascii():
            # Spellings that look the same on screen are the same label.
            text = unicodedata.normalize("NFC", text).replace("\u00a0", " ").strip("\u200b\ufeff")
        # Spreadsheets protect leading zeros as ="007".
        return text[2:-1] if text.startswith('="') and text.endswith('"') else text
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ")
    return value.isoformat() if isinstance(value, date) else str(value)


def take(values: pd.Series, positions: np.ndarray) -> pd.Series:
    """The values at these positions, missing at -1. Booleans stay booleans."""
    if values.dtype == bool:
        values = values.astype("boolean")
    source = values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array
    taken = pd.Series(pd.api.extensions.take(source, positions, allow_fill=True), name=values.name)
    return taken.astype(bool) if taken.dtype == "boolean" and not taken.hasnans else taken


def take_rows(table: pd.DataFrame, positions: np.ndarray) -> pd.DataFrame:
    columns = {name: take(table[name], positions) for name in table}
    return pd.DataFrame(columns, index=pd.RangeIndex(len(positions)))


def convert_distinct(values: pd.Series, convert: Callable[[list[Any]], pd.Series]) -> pd.Series:
    """Convert each distinct value once, which is what keeps long tables quick."""
    codes, distinct = pd.factorize(values)
    return take(convert(distinct.tolist()), codes).set_axis(values.index).rename(values.name)


def as_text(values: pd.Series) -> pd.Series:
    """Stripped text, with every spelling of "missing" as NaN."""

    def clean(distinct: list[Any]) -> pd.Series:
        return pd.Series([None if text in MISSING else text for text in map(label, distinct)], dtype="str")

    return convert_distinct(values, clean)


def as_ids(values: pd.Series) -> pd.Series:
    """Text labels; a Categorical keeps its order."""
    text = as_text(values)
    if not isinstance(values.dtype, pd.CategoricalDtype):
        return text
    levels = as_text(values.cat.categories.to_series()).dropna().unique()
    return text.astype(pd.CategoricalDtype(levels, ordered=values.cat.ordered))


def is_text(values: pd.Series) -> bool:
    return isinstance(values.dtype, pd.StringDtype)


def _plain_numbers(texts: list[str]) -> np.ndarray | None:
    """The quick way for the usual column, which holds nothing but digits, points and signs."""
    if not texts or _NOT_PLAIN.search("|".join(texts)):
        return None
    try:
        return np.array(texts, dtype="float64")
    except ValueError:
        return None


def decimal_marks(texts: list[str]) -> set[str]:
    """The decimal marks under which all of these are numbers: none for words, both for 1,234 or 12."""
    if _plain_numbers(texts) is not None:
        return {".", ","} if all(NUMBER[","].fullmatch(text) for text in texts if "." in text) else {"."}
    marks = set(NUMBER)
    for text in texts:
        fitting = {mark for mark in marks if NUMBER[mark].fullmatch(text)}
        if not fitting and text.lower() not in MISSING_AMONG_NUMBERS:
            return set()
        marks = fitting or marks
    return marks


def as_numbers(text: pd.Series, decimal: str = ".") -> pd.Series:
    """Numbers, with NaN for whatever is not one; integers if all are written as such."""

    def parse(distinct: list[str]) -> pd.Series:
        if decimal == "." and (quick := _plain_numbers(distinct)) is not None and (quick % 1).any():
            return pd.Series(quick)
        plain = [t.translate(_PLAIN[decimal]) if NUMBER[decimal].fullmatch(t) else "nan" for t in distinct]
        whole = plain and all(len(t) < 16 and t.lstrip("+-").isdigit() for t in plain)
        return pd.Series([float(t) for t in plain], dtype="int64" if whole else "float64")

    return convert_distinct(text, parse)


def as_booleans(text: pd.Series) -> pd.Series | None:
    """True and false in any letter case, or None if the column holds anything else."""
    if not all(word.lower() in ("true", "false") for word in text.dropna().unique()):
        return None
    return convert_distinct(text, lambda words: pd.Series([w.lower() == "true" for w in words], dtype=bool))


def spoiled_number(text: pd.Series) -> int | None:
    """The position of the cell that keeps a mostly numeric column from being numbers, if there is one."""
    codes, distinct = pd.factorize(text)
    words = distinct.tolist()
    counts = np.bincount(codes[codes >= 0], minlength=len(words))
    plain = np.array([bool(NUMBER["."].fullmatch(word)) for word in words], dtype=bool)
    comma = np.array([bool(NUMBER[","].fullmatch(word)) for word in words], dtype=bool)
    measured = np.array([bool(_MEASUREMENT.fullmatch(word)) for word in words], dtype=bool)
    plain &= np.array(["," not in word or "." in word for word in words], dtype=bool)
    if plain.all() or 2 * counts[plain | comma | measured].sum() <= counts.sum():
        return None
    culprits = ~(plain | comma) if not (plain | comma).all() else ~plain
    return int(np.argmax(codes == np.argmax(culprits)))


def keep_rows(table: pd.DataFrame, positions: np.ndarray) -> pd.DataFrame:
    """`take_rows`, where a column that loses its only typos becomes numbers instead of levels."""
    kept = take_rows(table, positions)
    for name in table:
        if is_text(table[name]) and spoiled_number(table[name]) is not None:
            marks = decimal_marks(kept[name].dropna().unique().tolist())
            if len(marks) == 1 or (marks and not kept[name].str.contains(",").any()):
                kept[name] = as_numbers(kept[name], max(marks))
    return kept


def first_in_group(codes: np.ndarray, groups: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Each group's first row that has a value (-1 if none has), and the rows that contradict theirs.

    `codes` are factorised values, with -1 for missing.
    """
    rows = np.flatnonzero(codes >= 0)
    first = np.full(size, len(codes))
    np.minimum.at(first, groups[rows], rows)
    first[first == len(codes)] = -1
    return first, rows[codes[rows] != codes[first[groups[rows]]]]


def differs(left: pd.Series, right: pd.Series) -> np.ndarray:
    """Where two columns of one length disagree; two missing values agree."""
    both = pd.concat([left.astype(object), right.astype(object)], ignore_index=True)
    codes = pd.factorize(both)[0]
    return codes[: len(left)] != codes[len(left) :]


def natural_key(text: str) -> list[tuple[int, str]]:
    """Sorts Day_10 after Day_9."""
    parts = re.split(r"([0-9]{1,18})", text)
    return [(int(part), "") if i % 2 else (0, part.casefold()) for i, part in enumerate(parts)] + [(-1, text)]


def case_twins(labels: Iterable[str]) -> tuple[str, str] | None:
    """Two labels that differ only in letter case, spacing or a last full stop, and so are probably one."""
    seen: dict[str, str] = {}
    for text in labels:
        twin = seen.setdefault(
            " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip("."), text
        )
        if twin != text:
            return twin, text
    return None

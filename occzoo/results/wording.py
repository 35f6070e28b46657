"""Terms and numbers as a reader would have them."""

import math
import re
from collections.abc import Callable, Iterable

from occzoo.labels import Rename

_POWERS = {"2": "²", "3": "³"}
_REWRITES = [
    (r"^\(1\|(.+)\)\.sd$", r"SD between levels of \1"),
    (r"^\((.+)\|(.+)\)\.sd$", r"SD of \1 between levels of \2"),
    (r"^(?:s|te)\((.+)\)(.*)\.edf$", r"Smooth of \1\2, effective df"),
    (r"^(?:s|te)\((.+)\)(.*)\.sd(\[.*\])?$", r"Smooth of \1\2, SD\3"),
    (r"^gp\((.+?)\)", r"Field of \1"),
    (r"^latent\(.*?\)\.sd\[(.*)\]$", r"Residual SD of \1"),
    (r"^latent\(.*?\)", "Latent factors"),
    (r"^ar1\((.+?)\)", r"AR(1) over \1"),
    (r"^rw\((.+?)\)", r"Random walk over \1"),
    (r"\.sd$", ", SD"),
    (r"\.cor$", ", correlation"),
    (r"\.(range|scale)$", r", \1"),
    (r"\bI\(([\w.]+|scale\([\w.]+\))\^([23])\)", lambda found: found[1] + _POWERS[found[2]]),
    (r"\b(?:I|factor|relevel)\(([\w.]+)(?:, \w+=[^()]*(?:\([^()]*\))?)*\)", r"\1"),
    (r"\bscale\(([\w.]+)\)", r"\1 (per SD)"),
]


def readable_term(label: str, rename: Rename = str) -> str:
    """Such as "elevation²" for I(elevation^2), and "zone: east" for zone[east]."""
    text = label
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)  # type: ignore[call-overload]

    def worded(found: re.Match[str]) -> str:
        if found["level"] is not None:
            return f": {rename(found['level'])}"
        return " \N{MULTIPLICATION SIGN} " if found[0] == ":" else rename(found[0])

    # A level may hold any sign, so only the colons outside brackets are products.
    return re.sub(r"\[(?P<level>[^\]]*)\]|:|[^\[:²³]+", worded, text)


def number_format(lower: float, upper: float, digits: int = 2) -> Callable[[float], str]:
    """With as many decimals as give the interval's width this many digits."""
    width = upper - lower
    decimals = digits - 1 - math.floor(math.log10(width)) if 0 < width < math.inf else digits
    most, size = digits + 3, max(abs(lower), abs(upper))
    if decimals > most and size < 0.001:
        return lambda value: f"{value:z.{min(max(decimals + math.floor(math.log10(size)), 1), most)}e}"
    decimals = min(decimals, most)
    return lambda value: f"{value:z.{max(decimals, 0)}f}"


def estimate(mean: float, lower: float, upper: float, digits: int = 2) -> str:
    if math.isnan(mean):
        return ""
    shown = number_format(lower, upper, digits)
    return f"{shown(mean)} ({shown(lower)}, {shown(upper)})"


def in_prose(items: Iterable[str]) -> str:
    words = list(items)
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))

"""The keywords of `read_ebird`, checked before any file is read."""

import re
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from occzoo.errors import InputError
from occzoo.readers.cameras.options import Season

USUAL_PROTOCOLS = ("Stationary", "Traveling")


@dataclass(frozen=True)
class Filters:
    """What a checklist must meet, whatever the others hold."""

    protocols: tuple[str, ...] | None
    limits: dict[str, float]  # by the column's role, as in max_minutes=
    seasons: list[Season]

    @classmethod
    def checked(cls, protocols: Any, seasons: list[Season], **limits: Any) -> "Filters":
        names = [protocols] if isinstance(protocols, str) else protocols
        is_list = isinstance(names, list | tuple | set) and names and all(isinstance(n, str) for n in names)
        if names is not None and not is_list:
            raise InputError(
                f"protocols= takes a list such as {list(USUAL_PROTOCOLS)}, or None, not {names!r:.60}."
            )
        for role, most in limits.items():
            if most is not None and (
                isinstance(most, bool) or not isinstance(most, Real) or not float(most) >= 0
            ):
                raise InputError(f"max_{role}= takes a number that is 0 or more, or None, not {most!r:.60}.")
        stated = {role: float(most) for role, most in limits.items() if most is not None}
        return cls(tuple(names) if names else None, stated, seasons)


def check_whole(value: Any, keyword: str, least: int) -> None:
    if value is not None and (
        isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least
    ):
        raise InputError(f"{keyword}= takes a whole number from {least}, or None, not {value!r:.60}.")


def cell_km(size: Any, keyword: str, otherwise: str | None) -> float | None:
    """The side of a grid's cells, or None if the keyword asks for no grid."""
    if size is None or (isinstance(size, str) and size == otherwise):
        return None
    match = re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]+)?) *(k?)m", str(size).strip().lower())
    if not match or (km := float(match[1]) / (1 if match[2] else 1000)) < 0.001:
        raise InputError(
            f'{keyword}= takes a size such as "3km" or "500m", or {otherwise!r}, not {size!r:.60}.'
        )
    return km

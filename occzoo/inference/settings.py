"""Sampler settings, checked before anything compiles."""

import os
import secrets
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

from occzoo.errors import InputError, listing, suggestion

MOST_STORED_VALUES = 500_000_000

_RANGES = {"draws": (4, 10**7), "tune": (10, 10**7), "chains": (1, 256), "cores": (1, 4096)}
_RANGES |= {"seed": (0, 2**63 - 1), "min_treedepth": (0, 20), "max_treedepth": (1, 20)}
_ADAPTATIONS = ("diag", "draw_diag", "low_rank")


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Settings:
    """None leaves the choice to the sampler, which knows the model."""

    seed: int
    draws: int = 1000
    tune: int | None = None
    chains: int = 4
    cores: int | None = None
    target_accept: float | None = None
    min_treedepth: int | None = None
    max_treedepth: int = 10
    adaptation: str | None = None

    @classmethod
    def read(cls, **options: Any) -> "Settings":
        known = [field.name for field in fields(cls)]
        options = {name: value for name, value in options.items() if value is not None}
        for name, value in options.items():
            if name not in known:
                raise InputError(f"{name!r} is not a sampling option. {suggestion(name, known)}")
            if name in _RANGES:
                low, high = _RANGES[name]
                if not isinstance(value, Integral) or not low <= int(value) <= high:
                    raise InputError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}.")
                options[name] = int(value)
        accept = options.get("target_accept", 0.8)
        if not isinstance(accept, Real) or not 0 < float(accept) < 1:
            raise InputError(f"target_accept must lie between 0 and 1, not {accept!r}.")
        if options.get("adaptation", "diag") not in _ADAPTATIONS:
            raise InputError(
                f"adaptation must be one of {listing(_ADAPTATIONS)}, not {options['adaptation']!r}."
            )
        options.setdefault("seed", secrets.randbits(32))
        return cls(**options)

    @property
    def threads(self) -> int:
        """How many chains run at once."""
        return min(self.chains, self.cores or available_cores())

    @property
    def threads_each(self) -> int:
        """How many cores each chain may use."""
        return max(min(self.cores or available_cores(), available_cores()) // self.threads, 1)

    def check_size(self, n_parameters: int) -> None:
        if self.chains * (self.draws + (self.tune or 0)) * n_parameters > MOST_STORED_VALUES:
            raise InputError(
                f"{self.chains} chains of {self.draws:,} draws of {n_parameters:,} parameters pass the limit of "
                f"{MOST_STORED_VALUES:,} stored values. Ask for fewer draws."
            )

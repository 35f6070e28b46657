"""Sampler settings, checked before anything compiles."""

import secrets
from dataclasses import dataclass, fields
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal, TypedDict

import psutil

from occzoo.errors import InputError, listing, suggestion
from occzoo.parallel import available_cores

MOST_BYTES = 12 * 10**9
# Peak memory, a little above what was measured: the sampler's statistics, and the copies of each value.
_BYTES_A_DRAW, _BYTES_A_VALUE, _BYTES_IN_WARM_UP = 280, 44, 16
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")

_RANGES = {"draws": (4, 10**7), "tune": (10, 10**7), "chains": (1, 256), "cores": (1, 4096)}
_RANGES |= {"seed": (0, 2**63 - 1), "min_treedepth": (0, 20), "max_treedepth": (1, 20)}
_ADAPTATIONS = ("pilot", "diag", "draw_diag", "low_rank")

type Engine = Literal["auto", "pymc"]
type Method = Literal["nuts", "laplace"]
ENGINES, METHODS = ("auto", "pymc"), ("nuts", "laplace")


class SamplerOptions(TypedDict, total=False):
    target_accept: float
    min_treedepth: int
    max_treedepth: int
    adaptation: Literal["pilot", "diag", "draw_diag", "low_rank"]


def memory_for_draws() -> int:
    """In bytes. The sampler aborts the interpreter if it runs out, so every limit on this process counts."""
    limits = [MOST_BYTES, psutil.virtual_memory().total]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            limits.append(max(cap - process.memory_info().vms, 0))
    if _CONTAINER_LIMIT.is_file() and (stated := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        limits.append(int(stated))
    return min(limits)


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
    # Draws from `from_pymc` are "outside"; or "extended", if their model had more than occzoo could sample again.
    engine: str = "auto"
    method: str = "nuts"  # of a fit, the one that gave its draws

    @classmethod
    def read(cls, **options: Any) -> "Settings":
        known = [field.name for field in fields(cls)]
        options = {name: value for name, value in options.items() if value is not None}
        for name, value in options.items():
            if name not in known:
                raise InputError(
                    f"{name!r} is not a sampling option. {suggestion(name, [*known, 'progressbar'])}"
                )
            if name in _RANGES:
                low, high = _RANGES[name]
                if not isinstance(value, Integral) or not low <= int(value) <= high:
                    raise InputError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}.")
                options[name] = int(value)
        if options.get("min_treedepth", 0) > (deepest := options.get("max_treedepth", cls.max_treedepth)):
            raise InputError(f"min_treedepth cannot be above max_treedepth, which is {deepest}.")
        accept = options.get("target_accept", 0.8)
        if not isinstance(accept, Real) or not 0 < float(accept) < 1:
            raise InputError(f"target_accept must lie between 0 and 1, not {accept!r}.")
        for name, choices in {"adaptation": _ADAPTATIONS, "engine": ENGINES, "method": METHODS}.items():
            if options.get(name, choices[0]) not in choices:
                raise InputError(f"{name} must be one of {listing(choices)}, not {options[name]!r}.")
        if (options.get("engine"), options.get("method")) == ("pymc", "laplace"):
            raise InputError(
                'engine="pymc" samples the graph with NUTS. Leave it out to use method="laplace".'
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
        warm_up, each, room = (
            self.chains * (self.tune or 0) * (_BYTES_A_DRAW + _BYTES_IN_WARM_UP * n_parameters),
            self.chains * (_BYTES_A_DRAW + _BYTES_A_VALUE * n_parameters),
            memory_for_draws(),
        )
        if (cost := warm_up + self.draws * each) > room:
            raise InputError(
                f"{self.chains} chains of {self.draws + (self.tune or 0):,} draws, warm-up included, of "
                f"{n_parameters:,} parameters need about {cost / 1e9:.3g} GB of memory, and the limit here is "
                f"{room / 1e9:.3g} GB. Ask for fewer draws: draws and tune together may come to {room // each:,}."
            )

"""Random streams."""

import zlib
from numbers import Integral

import numpy as np

from occzoo.errors import InputError


def generator(seed: int | None, *purpose: str | int) -> np.random.Generator:
    """A stream of its own for each seed and purpose.

    It is never `default_rng(seed)` itself. Users draw covariates from that, often with the same seed,
    and states drawn from the same numbers would depend on those covariates.
    """
    if seed is not None and (not isinstance(seed, Integral) or seed < 0):
        raise InputError(f"seed must be a whole number, 0 or above, not {seed!r}.")
    key = [zlib.crc32(str(part).encode()) for part in ("occzoo", *purpose)]
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def derived_seed(seed: int, *purpose: str | int) -> int:
    """A seed for one task of many, the same wherever and whenever it runs."""
    return int(generator(seed, *purpose).integers(2**32))

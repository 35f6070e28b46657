"""Random values for what the fitted data lack: new groups, places and seasons."""

import zlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from occzoo.seeds import generator

_STREAMS, _ENOUGH_TO_STANDARDISE = 2**18, 200


@lru_cache(maxsize=4)
def _streams(seed: int, n_draws: int) -> np.ndarray:
    """Windows on one long sample. At each draw, any two are independent."""
    return sliding_window_view(generator(seed, "unseen").normal(size=_STREAMS + n_draws), n_draws)


@dataclass(frozen=True)
class Unseen:
    """A thing gets the same values in whichever chunk of rows it comes, and for every species that shares it."""

    seed: int = 0
    owner: tuple[Hashable, ...] = ()
    _latest: dict[Hashable, np.ndarray] = field(default_factory=dict)

    def of(self, *owner: Hashable) -> "Unseen":
        """With values of its own."""
        return replace(self, owner=(*self.owner, *owner))

    def deviates(self, things: Any, n_draws: int) -> np.ndarray:
        """Standard normal, draw by thing. Things are the rows of a table of numbers or text."""
        own = zlib.crc32(repr(self.owner).encode())
        hashes = pd.util.hash_pandas_object(pd.DataFrame(things).assign(owner=own), index=False).to_numpy()
        drawn = _streams(self.seed, n_draws)[pd.util.hash_array(hashes) % _STREAMS].T
        # Or else a map's few draws would shift every cell of a new group alike.
        if n_draws >= _ENOUGH_TO_STANDARDISE:
            drawn -= drawn.mean(axis=0)
            drawn /= np.sqrt(np.vecdot(drawn.T, drawn.T) / n_draws)
        return drawn

    def shared(self, question: Hashable, answer: Callable[[], np.ndarray]) -> np.ndarray:
        """Worked out once, for all the species that ask in turn."""
        if (key := (self.owner, question)) not in self._latest:
            self._latest.clear()
            self._latest[key] = answer()
        return self._latest[key]

"""What a sampler gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from occzoo import __version__
from occzoo.inference.settings import Settings


@cache
def _installed() -> dict[str, str]:
    return {"occzoo": __version__} | {name: version(name) for name in ("PyMC", "nutpie")}


@dataclass(frozen=True)
class Draws:
    values: np.ndarray  # chain by draw by parameter, in the user's units
    statistics: dict[str, np.ndarray]  # chain by draw, under nutpie's names
    settings: Settings
    # The other variables of a user's PyMC model, by name: their dimensions, values and coordinates.
    others: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=_installed)  # of what made them

    @staticmethod
    def pooled(runs: Sequence["Draws"]) -> "Draws":
        statistics = {name: thinned([each.statistics[name] for each in runs]) for name in runs[0].statistics}
        return replace(runs[0], values=thinned([each.values for each in runs]), statistics=statistics)


def thinned(runs: Sequence[np.ndarray]) -> np.ndarray:
    """As many draws as one of the runs has, taken evenly from each in turn."""
    return np.concatenate([each[:, at :: len(runs)] for at, each in enumerate(runs)], axis=1)

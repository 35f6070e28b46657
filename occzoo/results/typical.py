"""The fitted values of each covariate, and the value at which it is held while another varies."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from occzoo.zoo.binding import BoundModel


@dataclass(frozen=True)
class Covariate:
    values: pd.Series  # at the rows that bear on the likelihood
    levels: list[Any] | None  # the reference level first; None for a continuous covariate

    @property
    def typical(self) -> Any:
        return self.levels[0] if self.levels else self.values.mean()

    def outside(self, values: pd.Series) -> np.ndarray:
        """Which new values lie beyond the fitted range."""
        if self.levels or values.dtype.kind not in "iuf" or self.values.dtype.kind not in "iuf":
            return np.zeros(len(values), dtype=bool)
        low, high, new = self.values.min(), self.values.max(), values.to_numpy(float, na_value=np.nan)
        return np.asarray(np.maximum(low - new, new - high) > 1e-9 * (high - low))

    def grid(self, points: int) -> Any:
        if self.levels:
            return self.levels
        low, high = self.values.min(), self.values.max()
        return low + (high - low) * np.linspace(0, 1, points)


def fitted_covariates(bound: BoundModel) -> dict[str, Covariate]:
    found: dict[str, Covariate] = {}
    for key, predictor in bound.predictors.items():
        frame = bound.frame(predictor)[bound.used(predictor)]
        levels = bound.designs[key].column_levels(frame)
        for name, values in frame.items():
            if not pd.api.types.is_datetime64_any_dtype(values) and values.dtype.kind not in "iuf":
                levels.setdefault(name, list(values.drop_duplicates().sort_values()))
            if name not in found or (name in levels and not found[name].levels):
                found[name] = Covariate(values, levels.get(name))
    return found

"""The first principal component of some covariates, as a recipe that applies to new data too."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing
from occzoo.survey import cells


@dataclass(frozen=True)
class Component:
    columns: tuple[str, ...]
    means: tuple[float, ...]
    sds: tuple[float, ...]
    loadings: tuple[float, ...]
    explained: float  # share of the standardised columns' variance

    @classmethod
    def fit(cls, table: pd.DataFrame) -> "Component":
        """From the rows that have every column."""
        values = _numbers(table)
        values = values[np.isfinite(values).all(axis=1)]
        if len(values) < 2:
            raise InputError(f"with_pca needs two or more rows that have all of {listing(table)}.")
        if constant := list(table.columns[np.ptp(values, axis=0) == 0]):
            raise InputError(f"with_pca cannot standardise {listing(constant)}: no variation. Leave it out.")
        means, sds = values.mean(axis=0), values.std(axis=0, ddof=1)
        _, singular, axes = np.linalg.svd((values - means) / sds, full_matrices=False)
        loadings = axes[0] * np.sign(axes[0][np.argmax(np.abs(axes[0]) > 1e-9)])
        explained = float(singular[0] ** 2 / (singular**2).sum())
        return cls(
            tuple(table), tuple(means.tolist()), tuple(sds.tolist()), tuple(loadings.tolist()), explained
        )

    def scores(self, table: pd.DataFrame) -> np.ndarray:
        """Missing where any column is."""
        values = _numbers(table[list(self.columns)])
        values[~np.isfinite(values)] = np.nan
        return (values - self.means) / self.sds @ np.array(self.loadings)


def _numbers(table: pd.DataFrame) -> np.ndarray:
    for name, values in table.items():
        if values.dtype.kind not in "biuf" and values.notna().any():
            row = cells.spoiled_number(values) if cells.is_text(values) else None
            example = values.dropna().iloc[0] if row is None else values.iloc[row]
            raise InputError(f"A principal component needs numbers, but {name!r} holds {str(example)!r}.")
    return table.astype("float64").to_numpy(copy=True)

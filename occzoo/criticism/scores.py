"""Cross-validation scores by site, and the proof that two of them are of the same records."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from occzoo.errors import InputError, listing
from occzoo.model.layout import level_ids
from occzoo.observations.responses import by_species
from occzoo.survey import Survey


@dataclass(frozen=True)
class Records:
    """A digest of each surveyed site's responses. It ignores covariates, and the order of sites."""

    species: frozenset[str]
    digests: pd.Series

    @classmethod
    def of(cls, survey: Survey) -> "Records":
        ids = level_ids(survey, "visit")
        occasion = [name for name in ids if name != "visit"]
        order = ids[occasion].assign(order=ids.groupby(occasion, sort=False).cumcount())
        visit = pd.util.hash_pandas_object(order, index=False).to_numpy()
        trials, digests = by_species(survey, "trials", survey.species), np.zeros(len(survey.sites), np.uint64)
        for name, y, n in zip(survey.species, survey.y.T, trials.T, strict=True):
            named = pd.util.hash_array(np.array([name if len(survey.species) > 1 else ""], dtype=object))
            cells = pd.util.hash_pandas_object(
                pd.DataFrame({"at": visit ^ named, "y": y, "n": n}), index=False
            )
            np.add.at(digests, survey.site_index[~np.isnan(y)], cells.to_numpy()[~np.isnan(y)])
        return cls(frozenset(survey.species), pd.Series(digests, survey.sites.index)[digests != 0])

    def require_same(self, other: "Records", names: tuple[str, str]) -> None:
        start = f"{names[0]!r} and {names[1]!r} cannot be compared, because they were fitted to different"
        unnamed = {len(self.species), len(other.species)} == {1} and "" in self.species | other.species
        if self.species != other.species and not unnamed:
            raise InputError(
                f"{start} species: {listing(sorted(self.species))} against {listing(sorted(other.species))}."
            )
        if len(odd := self.digests.index.symmetric_difference(other.digests.index)):
            raise InputError(f"{start} sites: only one of them has {listing(odd)}. Fit both to one survey.")
        if len(odd := self.digests.index[self.digests != other.digests[self.digests.index]]):
            raise InputError(
                f"{start} responses or visits, at the sites {listing(odd)}. Fit both to one survey."
            )


def by_site(values: np.ndarray, sites: pd.Index) -> xr.DataArray:
    return xr.DataArray(values, {"site": list(sites)}, ["site"])


def totals(elpd_i: xr.DataArray, within_sample: np.ndarray) -> dict[str, Any]:
    """The fields that all of ArviZ's results share."""
    return {
        "elpd": float(elpd_i.sum()),
        "se": float(np.sqrt(elpd_i.size * np.var(elpd_i.values, ddof=1))),
        "p": float(within_sample.sum() - elpd_i.sum()),
        "n_data_points": elpd_i.size,
        "scale": "log",
        "elpd_i": elpd_i,
    }

"""Cross-validation scores by site, and the proof that two of them are of the same records."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from occzoo.errors import InputError, listing
from occzoo.model.binding import BoundModel
from occzoo.model.layout import level_ids
from occzoo.survey.names import SOURCE


@dataclass(frozen=True)
class Records:
    """A digest of each surveyed site's responses. It ignores covariates, and the order of sites."""

    species: frozenset[str]
    digests: pd.Series

    @classmethod
    def of(cls, bound: BoundModel, source: str | None = None) -> "Records":
        """With a `source`, of its records alone, as a fit to that source would have them."""
        survey, layout = bound.survey, bound.layout
        ids = level_ids(survey, "visit").drop(columns="visit")
        ids = ids.assign(order=ids.groupby(list(ids), sort=False, observed=True).cumcount())
        visit = pd.util.hash_pandas_object(
            ids.drop(columns=SOURCE) if source else ids, index=False
        ).to_numpy()
        scored = [records for records in bound.records if source in (None, records.source)]
        species, digests = (
            {name for each in scored for name in each.species},
            np.zeros(len(survey.sites), np.uint64),
        )
        for records in scored:
            parts = np.array(
                [np.atleast_2d(each) for each in records.observation.as_scored(layout.visits(records))]
            )
            for name, own in zip(records.species, parts.swapaxes(0, 1), strict=True):
                named = pd.util.hash_array(np.array([name if len(species) > 1 else ""], dtype=object))
                cells = pd.util.hash_pandas_object(pd.DataFrame(own.T).assign(at=visit ^ named), index=False)
                np.add.at(digests, survey.site_index[~np.isnan(own[0])], cells.to_numpy()[~np.isnan(own[0])])
        return cls(frozenset(species), pd.Series(digests, survey.sites.index)[digests != 0])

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
                f"{start} responses or visits, at the sites {listing(odd)}. Fit both to one survey, with any scores "
                "cut at one threshold. To ask whether a further source helps, compare fit.kfold(source=)."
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

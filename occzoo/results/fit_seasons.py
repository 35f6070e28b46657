"""A fit's course over the seasons."""

from typing import Any

import pandas as pd

from occzoo.errors import InputError
from occzoo.results.answers import By
from occzoo.results.posterior import Posterior
from occzoo.results.requests import Species
from occzoo.results.trajectories import Trajectories


class OverSeasons:
    _posterior: Posterior

    def trajectory(
        self,
        measure: str = "occupancy",
        given_data: bool = False,
        by_site: bool = False,
        species: Species = None,
        forecast: int = 0,
        future: Any = None,
        by: By = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The "occupancy", "turnover", "growth" or "abundance" by season, averaged over sites unless `by_site`.

        It is projected from the coefficients alone, or `given_data`. `by` names the sites' regions. `forecast` adds
        that many seasons, and `future` is a table of their covariates.
        """
        if by_site and by:
            raise InputError("Give by_site=True or by=, not both.")
        found = Trajectories(self._posterior, measure, given_data, species, by, forecast, future)
        return found.by_site(level) if by_site else found.table(level)

    def trend(
        self,
        given_data: bool = False,
        measure: str = "occupancy",
        species: Species = None,
        by: By = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """By species, the change in "occupancy" or "abundance" a season: each draw's least-squares slope."""
        return Trajectories(self._posterior, measure, given_data, species, by).trend(level)

    def index(
        self,
        base: Any = None,
        measure: str = "occupancy",
        species: Species = None,
        by: By = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The `trajectory` over its value in the `base` season, which is the first by default."""
        return Trajectories(self._posterior, measure, False, species, by).index(base, level)

    def indicator(
        self,
        base: Any = None,
        measure: str = "occupancy",
        species: Species = None,
        by: By = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The geometric mean of the species' `index`, within each draw."""
        return Trajectories(self._posterior, measure, False, species, by).index(
            base, level, over_species=True
        )

    def change(
        self,
        first: Any = None,
        last: Any = None,
        measure: str = "occupancy",
        species: Species = None,
        by: By = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The per cent by which the `trajectory` changed between two seasons, by default the first and the last."""
        return Trajectories(self._posterior, measure, False, species, by).change((first, last)).table(level)

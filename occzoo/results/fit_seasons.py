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
        """Occupancy, or another measure, season by season.

        Args:
            measure: "occupancy", "turnover", "growth" or "abundance".
            given_data: True also uses each site's records. Otherwise it is projected from the coefficients alone.
            by_site: True gives each site's, in place of their average.
            species: A name, or a list of them. By default, all.
            forecast: How many seasons to add.
            future: A table of those seasons' covariates.
            by: A column of the sites, such as a region, to split them by.
            level: The probability of the intervals.

        Returns:
            A table with `mean`, `sd`, `lower`, `median` and `upper`.

        Example:
            >>> oz.Dynamic().fit(years).trajectory(forecast=2)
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
        """The change in the `trajectory` from one season to the next: each draw's least-squares slope.

        Args:
            given_data: True also uses each site's records.
            measure: "occupancy", or "abundance" under a model of numbers.
            species: A name, or a list of them. By default, all.
            by: A column of the sites, such as a region, to split them by.
            level: The probability of the intervals.

        Returns:
            A row for each species, with `mean`, `sd`, `lower`, `median`, `upper` and `prob_positive`.

        Example:
            >>> oz.Dynamic().fit(years).trend(by="region")
        """
        return Trajectories(self._posterior, measure, given_data, species, by).trend(level)

    def index(
        self,
        base: Any = None,
        measure: str = "occupancy",
        species: Species = None,
        by: By = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The `trajectory` over its value in one season.

        Args:
            base: The season that counts as 1. By default, the first.
            measure: "occupancy", or "abundance" under a model of numbers.
            species: A name, or a list of them. By default, all.
            by: A column of the sites, such as a region, to split them by.
            level: The probability of the intervals.

        Returns:
            A table with `mean`, `sd`, `lower`, `median` and `upper`.

        Example:
            >>> oz.Dynamic().fit(years).index(base=2022)
        """
        return Trajectories(self._posterior, measure, False, species, by).index(base, level)

    def indicator(
        self,
        base: Any = None,
        measure: str = "occupancy",
        species: Species = None,
        by: By = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The geometric mean of the species' `index`, within each draw.

        Args:
            base: The season that counts as 1. By default, the first.
            measure: "occupancy", or "abundance" under a model of numbers.
            species: A name, or a list of them. By default, all.
            by: A column of the sites, such as a region, to split them by.
            level: The probability of the intervals.

        Returns:
            A table with `mean`, `sd`, `lower`, `median` and `upper`.

        Example:
            >>> oz.Dynamic(community=True).fit(bird_years).indicator()
        """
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
        """The per cent by which the `trajectory` changed between two seasons.

        Args:
            first, last: The two seasons. By default, the first and the last.
            measure: "occupancy", or "abundance" under a model of numbers.
            species: A name, or a list of them. By default, all.
            by: A column of the sites, such as a region, to split them by.
            level: The probability of the intervals.

        Returns:
            A row for each species, with `mean`, `sd`, `lower`, `median`, `upper` and `prob_positive`.

        Example:
            >>> oz.Dynamic().fit(years).change(2021, 2024)
        """
        return Trajectories(self._posterior, measure, False, species, by).change((first, last)).table(level)

"""A fit's figures."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Unpack, cast

from occzoo.labels import Look
from occzoo.results.answers import By
from occzoo.results.factors import FittedFactors
from occzoo.results.posterior import Posterior
from occzoo.results.requests import Given, Species
from occzoo.results.rows import NewData
from occzoo.results.trajectories import Trajectories

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from occzoo.results.fit import Fit


def _styled(look: Look) -> AbstractContextManager[None]:
    from occzoo.display.style import styled

    return styled(look)


def _taken_from(options: dict[str, Any]) -> Look:
    return cast(Look, {name: options.pop(name) for name in Look.__annotations__ if name in options})


class Figures:
    """Each takes `labels`, a dict that renames covariates, levels and species; `xlabel`, `ylabel` and `title`; and the
    `level` of its intervals."""

    _posterior: Posterior

    def plot_prior(self, seed: int = 0, **look: Unpack[Look]) -> "Figure":
        """What the priors alone predict.

        Args:
            seed: A whole number that makes the result repeatable.
            **look: `labels` (a dict of new names), `title`, `xlabel`, `ylabel`, and the `level` of intervals.

        Returns:
            The matplotlib figure.

        Example:
            >>> fit.plot_prior()
        """
        with _styled(look):
            return self._posterior.model.plot_prior(self._posterior.survey, seed)

    def plot_effect(
        self,
        covariate: str,
        quantity: str = "occupancy",
        species: Species = None,
        given: Given = None,
        at: Mapping[str, Any] | None = None,
        ax: Any = None,
        **options: Any,
    ) -> "Figure":
        """A quantity along one covariate, with a panel for each species or state.

        Args:
            covariate: The column for the horizontal axis.
            quantity, species: As in `predict`.
            given: Other species that are present or absent. A list of such dicts gives a curve for each.
            at: Other covariates' values; a list gives a curve for each. The rest are typical, and surfaces are
                averaged over the sites.
            ax: Matplotlib Axes to draw on: one for all the panels, or one for each.
            **options: `scale` and `source`, as in `predict`; and `labels`, `title`, `xlabel`, `ylabel` and `level`.

        Returns:
            The matplotlib figure.

        Example:
            >>> fit.plot_effect("forest", species="fox", given=[{"coyote": True}, {"coyote": False}])
        """
        from occzoo.display.effects import plot_effect

        look = _taken_from(options)
        with _styled(look):
            return plot_effect(self._posterior, covariate, quantity, species, given, at, ax, **options)

    def plot_coefficients(
        self, process: str | Sequence[str] | None = None, per_sd: bool = True, **look: Unpack[Look]
    ) -> "Figure":
        """The coefficients' medians and intervals.

        Args:
            process: One process, or a list. By default, all.
            per_sd: True shows slopes for one sd of their term, and intercepts at the average site. False shows your
                units.
            **look: `labels` (a dict of new names), `title`, `xlabel`, `ylabel`, and the `level` of intervals.

        Returns:
            The matplotlib figure.

        Example:
            >>> fit.plot_coefficients("occupancy")
        """
        from occzoo.display.coefficients import plot_coefficients

        with _styled(look):
            return plot_coefficients(self._posterior, process, per_sd)

    def plot_interactions(
        self,
        process: str = "interaction",
        at: Mapping[str, Any] | None = None,
        ax: Any = None,
        **look: Unpack[Look],
    ) -> "Figure":
        """`interactions` as a matrix of species by species.

        Args:
            process: "interaction", or another process of pairs, such as "detection_interaction".
            at: Covariates' values. The rest are typical, and surfaces are averaged over the sites.
            ax: Matplotlib Axes to draw on: one for all the panels, or one for each.
            **look: `labels` (a dict of new names), `title`, `xlabel`, `ylabel`, and the `level` of intervals.

        Returns:
            The matplotlib figure.

        Example:
            >>> fit.plot_interactions()
        """
        from occzoo.display.interactions import plot_interactions

        with _styled(look):
            return plot_interactions(cast("Fit", self), process, at, ax)

    def plot_network(
        self,
        process: str = "interaction",
        at: Mapping[str, Any] | None = None,
        ax: Any = None,
        **look: Unpack[Look],
    ) -> "Figure":
        """The `interactions` whose sign is fairly sure, as lines between species.

        Args:
            process: "interaction", or another process of pairs, such as "detection_interaction".
            at: Covariates' values. The rest are typical, and surfaces are averaged over the sites.
            ax: Matplotlib Axes to draw on: one for all the panels, or one for each.
            **look: `labels` (a dict of new names), `title`, `xlabel`, `ylabel`, and the `level` of intervals.

        Returns:
            The matplotlib figure.

        Example:
            >>> fit.plot_network(at={"forest": 80})
        """
        from occzoo.display.interactions import plot_network

        with _styled(look):
            return plot_network(cast("Fit", self), process, at, ax)

    def plot_correlations(self, process: str | None = None, ax: Any = None, **look: Unpack[Look]) -> "Figure":
        """`correlations` as a matrix, with species that go together side by side.

        Args:
            process: The process whose factors these are, where several have some.
            ax: Matplotlib Axes to draw on: one for all the panels, or one for each.
            **look: `labels` (a dict of new names), `title`, `xlabel`, `ylabel`, and the `level` of intervals.

        Returns:
            The matplotlib figure.

        Example:
            >>> oz.Community("~ forest + latent(k=2)").fit(birds).plot_correlations()
        """
        from occzoo.display.factors import plot_correlations

        with _styled(look):
            return plot_correlations(FittedFactors.of(self._posterior, process), ax)

    def plot_ordination(
        self,
        process: str | None = None,
        factors: Sequence[int] = (1, 2),
        ax: Any = None,
        **look: Unpack[Look],
    ) -> "Figure":
        """Sites and species on two latent factors.

        Args:
            process: The process whose factors these are, where several have some.
            factors: Their numbers, from 1.
            ax: Matplotlib Axes to draw on: one for all the panels, or one for each.
            **look: `labels` (a dict of new names), `title`, `xlabel`, `ylabel`, and the `level` of intervals.

        Returns:
            The matplotlib figure.

        Example:
            >>> oz.Community("~ forest + latent(k=2)").fit(birds).plot_ordination()
        """
        from occzoo.display.factors import plot_ordination

        with _styled(look):
            return plot_ordination(FittedFactors.of(self._posterior, process), factors, ax)

    def plot_factors(
        self,
        x: str | None = None,
        y: str | None = None,
        process: str | None = None,
        ax: Any = None,
        **look: Unpack[Look],
    ) -> "Figure":
        """A map of each latent factor.

        Args:
            x, y: The sites' coordinates, if the factors are not spatial and the names are unusual.
            process: The process whose factors these are, where several have some.
            ax: Matplotlib Axes to draw on: one for all the panels, or one for each.
            **look: `labels` (a dict of new names), `title`, `xlabel`, `ylabel`, and the `level` of intervals.

        Returns:
            The matplotlib figure.

        Example:
            >>> oz.Community("~ forest + latent(k=2)").fit(birds).plot_factors("east", "north")
        """
        from occzoo.display.factors import plot_factors

        with _styled(look):
            return plot_factors(FittedFactors.of(self._posterior, process), x, y, ax)

    def plot_community(
        self, covariate: str, quantity: str = "occupancy", ax: Any = None, **look: Unpack[Look]
    ) -> "Figure":
        """Every species' curve along a covariate, with their average.

        Args:
            covariate: The column for the horizontal axis.
            quantity: As in `predict`.
            ax: Matplotlib Axes to draw on: one for all the panels, or one for each.
            **look: `labels` (a dict of new names), `title`, `xlabel`, `ylabel`, and the `level` of intervals.

        Returns:
            The matplotlib figure.

        Example:
            >>> oz.Community("~ forest").fit(birds).plot_community("forest")
        """
        from occzoo.display.species import plot_community

        with _styled(look):
            return plot_community(self._posterior, covariate, quantity, ax)

    def plot_species(
        self, term: str, process: str = "occupancy", ax: Any = None, **look: Unpack[Look]
    ) -> "Figure":
        """One coefficient for every species, in order of size.

        Args:
            term: Its label in the summary, such as "forest".
            process: The process that has it.
            ax: Matplotlib Axes to draw on: one for all the panels, or one for each.
            **look: `labels` (a dict of new names), `title`, `xlabel`, `ylabel`, and the `level` of intervals.

        Returns:
            The matplotlib figure.

        Example:
            >>> oz.Community("~ forest").fit(birds).plot_species("forest")
        """
        from occzoo.display.species import plot_species

        with _styled(look):
            return plot_species(self._posterior, term, process, ax)

    def plot_smooth(
        self,
        term: str | None = None,
        process: str | None = None,
        species: str | None = None,
        ax: Any = None,
        **look: Unpack[Look],
    ) -> "Figure":
        """Each smooth or field on the link scale: a curve with its band and a rug, or a surface with the sites.

        Args:
            term, process, species: Which to draw, as the summary labels them. By default, all.
            ax: Matplotlib Axes to draw on: one for all the panels, or one for each.
            **look: `labels` (a dict of new names), `title`, `xlabel`, `ylabel`, and the `level` of intervals.

        Returns:
            The matplotlib figure.

        Example:
            >>> oz.Occupancy("~ s(forest)").fit(foxes).plot_smooth()
        """
        from occzoo.display.smooths import plot_smooths

        with _styled(look):
            return plot_smooths(self._posterior, term, process, species, ax)

    def plot_trajectory(
        self,
        measure: str = "occupancy",
        species: Species = None,
        forecast: int = 0,
        future: Any = None,
        ax: Any = None,
        by: By = None,
        **look: Unpack[Look],
    ) -> "Figure":
        """The `trajectory`, a panel for each species: projected and given the data, or a curve for each region.

        Args:
            measure, species, forecast, future, by: As in `trajectory`.
            ax: Matplotlib Axes to draw on: one for all the panels, or one for each.
            **look: `labels` (a dict of new names), `title`, `xlabel`, `ylabel`, and the `level` of intervals.

        Returns:
            The matplotlib figure.

        Example:
            >>> oz.Dynamic().fit(years).plot_trajectory(forecast=2)
        """
        from occzoo.display.trajectories import plot_trajectory

        with _styled(look):
            return plot_trajectory(self._posterior, measure, species, forecast, future, by, ax)

    def plot_index(
        self,
        base: Any = None,
        measure: str = "occupancy",
        species: Species = None,
        by: By = None,
        ax: Any = None,
        **look: Unpack[Look],
    ) -> "Figure":
        """The `index`, a panel for each species and a curve for each region.

        Args:
            base, measure, species, by: As in `index`.
            ax: Matplotlib Axes to draw on: one for all the panels, or one for each.
            **look: `labels` (a dict of new names), `title`, `xlabel`, `ylabel`, and the `level` of intervals.

        Returns:
            The matplotlib figure.

        Example:
            >>> oz.Dynamic().fit(years).plot_index(by="region")
        """
        from occzoo.display.trajectories import plot_index

        with _styled(look):
            return plot_index(Trajectories(self._posterior, measure, False, species, by), base, False, ax)

    def plot_indicator(
        self,
        base: Any = None,
        measure: str = "occupancy",
        species: Species = None,
        by: By = None,
        ax: Any = None,
        **look: Unpack[Look],
    ) -> "Figure":
        """The `indicator`, a curve for each region.

        Args:
            base, measure, species, by: As in `indicator`.
            ax: Matplotlib Axes to draw on: one for all the panels, or one for each.
            **look: `labels` (a dict of new names), `title`, `xlabel`, `ylabel`, and the `level` of intervals.

        Returns:
            The matplotlib figure.

        Example:
            >>> oz.Dynamic(community=True).fit(bird_years).plot_indicator()
        """
        from occzoo.display.trajectories import plot_index

        with _styled(look):
            return plot_index(Trajectories(self._posterior, measure, False, species, by), base, True, ax)

    def plot_change(
        self,
        first: Any = None,
        last: Any = None,
        measure: str = "occupancy",
        species: Species = None,
        by: By = None,
        ax: Any = None,
        **look: Unpack[Look],
    ) -> "Figure":
        """Each species' `change`, in order of size.

        Args:
            first, last, measure, species, by: As in `change`.
            ax: Matplotlib Axes to draw on: one for all the panels, or one for each.
            **look: `labels` (a dict of new names), `title`, `xlabel`, `ylabel`, and the `level` of intervals.

        Returns:
            The matplotlib figure.

        Example:
            >>> oz.Dynamic(community=True).fit(bird_years).plot_change()
        """
        from occzoo.display.trajectories import plot_change

        with _styled(look):
            return plot_change(Trajectories(self._posterior, measure, False, species, by), (first, last), ax)

    def plot_scores(
        self, species: str | None = None, source: str | None = None, ax: Any = None, **look: Unpack[Look]
    ) -> "Figure":
        """Under `Scores`: the fitted scores of recordings with and without the species, over the survey's own.

        Args:
            species: One name. By default, a panel for each.
            source: Which of the survey's sources, where several have this process.
            ax: Matplotlib Axes to draw on: one for all the panels, or one for each.
            **look: `labels` (a dict of new names), `title`, `xlabel`, `ylabel`, and the `level` of intervals.

        Returns:
            The matplotlib figure.

        Example:
            >>> oz.Occupancy(observation=oz.observations.Scores()).fit(audio).plot_scores()
        """
        from occzoo.display.observations import plot_scores

        with _styled(look):
            return plot_scores(self._posterior, species, source, ax)

    def plot_detection_function(
        self, species: str | None = None, source: str | None = None, ax: Any = None, **look: Unpack[Look]
    ) -> "Figure":
        """Under `Distances`: the chance of seeing an animal at each distance, over the counts in each bin.

        Args:
            species: One name. By default, a panel for each.
            source: Which of the survey's sources, where several have this process.
            ax: Matplotlib Axes to draw on: one for all the panels, or one for each.
            **look: `labels` (a dict of new names), `title`, `xlabel`, `ylabel`, and the `level` of intervals.

        Returns:
            The matplotlib figure.

        Example:
            >>> bins = oz.observations.Distances(breaks=[0, 25, 50, 75, 100])
            >>> oz.NMixture(observation=bins).fit(counts).plot_detection_function()
        """
        from occzoo.display.observations import plot_detection_function

        with _styled(look):
            return plot_detection_function(self._posterior, species, source, ax)

    def plot_map(
        self,
        quantity: str,
        newdata: NewData | Sequence[NewData] = None,
        x: str | None = None,
        y: str | None = None,
        **options: Any,
    ) -> "Figure":
        """A map of a quantity, beside one of its uncertainty.

        Args:
            quantity: As in `predict`.
            newdata: A grid or a table; or a list of two, for their `contrast`. By default, the survey's sites.
            x, y: The coordinates, if their names are unusual.
            **options: Keywords of `predict`; and `labels`, `title`, `xlabel` and `ylabel`.

        Returns:
            The matplotlib figure.

        Example:
            >>> fit.plot_map("occupancy", grid, species="fox")
        """
        from occzoo.display.maps import plot_map

        look = _taken_from(options)
        with _styled(look):
            return plot_map(cast("Fit", self), quantity, newdata, x, y, **options)

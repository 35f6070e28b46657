"""A fitted model: everything after sampling."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from occzoo.errors import OcczooWarning
from occzoo.inference.diagnostics import sampling_problems
from occzoo.inference.sampling import Draws, sample
from occzoo.inference.settings import Settings
from occzoo.results.latent import presence_table
from occzoo.results.prediction import Given, NewData, Predictions, Species, find_quantity
from occzoo.results.summaries import summary_table
from occzoo.seeds import generator
from occzoo.survey import Survey
from occzoo.zoo.binding import BoundModel
from occzoo.zoo.model import Model
from occzoo.zoo.simulation import simulate_survey

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure


class Fit:
    """The posterior of a model, with the survey that it was fitted to."""

    def __init__(self, bound: BoundModel, draws: Draws) -> None:
        self.bound, self.draws = bound, draws
        draws.values.flags.writeable = False

    @classmethod
    def sample(cls, bound: BoundModel, settings: Settings, progressbar: bool = False) -> "Fit":
        return cls(bound, sample(bound, settings, progressbar))

    def __reduce__(self) -> Any:
        return Fit, (self.bound, self.draws)

    @property
    def model(self) -> Model:
        return self.bound.model

    @property
    def survey(self) -> Survey:
        return self.bound.survey

    @property
    def pooled(self) -> np.ndarray:
        """The coefficients, draw by parameter, with the chains end to end."""
        return self.draws.values.reshape(-1, len(self.bound.parameters))

    @cached_property
    def working(self) -> np.ndarray:
        """The same in working units, as the kernels take them."""
        return self.bound.parameters.to_working(self.pooled)

    @cached_property
    def _summary(self) -> pd.DataFrame:
        return summary_table(self.draws.values, self.bound.parameters.labels)

    def summary(self) -> pd.DataFrame:
        """Each coefficient's mean, sd, median and 95% interval in the user's units, with diagnostics."""
        return self._summary.copy()

    @cached_property
    def warnings(self) -> list[str]:
        """What to know before trusting this fit. Empty when all is well."""
        return sampling_problems(self.draws, self._summary) + self.model.notices(self.bound)

    def warn(self) -> "Fit":
        for message in self.warnings:
            warnings.warn(message, OcczooWarning, stacklevel=3)
        return self

    def predict(
        self,
        quantity: str,
        newdata: NewData = None,
        species: Species = None,
        given: Given = None,
        scale: str = "response",
        terms: str | Sequence[str] | None = None,
        draws: bool = False,
    ) -> Any:
        """A quantity with its 95% interval at each row of `newdata`, or else of the survey.

        `species` is one name, or a list for their joint occupancy. `given` maps other species to True
        or False. `scale="link"` gives a process's linear predictor, or the sum of some `terms` of it.
        The result is a tidy DataFrame, or with `draws=True` an xarray of every draw.
        """
        found = find_quantity(self.bound, quantity, species, given, scale)
        predictions = Predictions(self.bound, self.draws.values, found, terms)
        rows = predictions.rows(newdata)
        return predictions.draws(rows, quantity) if draws else predictions.table(rows)

    def presence(self) -> pd.DataFrame:
        """P(present, given the site's own records), by site and species: 1 where it was seen."""
        return presence_table(self.bound, self.working)

    def simulate(self, seed: int | None = None) -> Survey:
        """A survey of the same design from one posterior draw, with new states. `.truth` holds both."""
        rng = generator(seed, "simulate")
        return simulate_survey(self.bound, rng.choice(self.pooled), rng)

    @cached_property
    def idata(self) -> "xr.DataTree":
        """The draws for ArviZ: a variable for each process, labelled "species/term"."""
        from occzoo.results.datatree import as_datatree

        return as_datatree(self)

    def to_arviz(self) -> "xr.DataTree":
        """`idata` with the log-likelihood of each surveyed site."""
        from occzoo.results.datatree import with_log_likelihood

        return with_log_likelihood(self)

    def save(self, path: str | Path) -> Path:
        """Write one netCDF file that `oz.load` opens."""
        from occzoo.results.storage import save

        return save(self, path)

    def loo(self) -> Any:
        """Leave-one-site-out predictive density by Pareto-smoothed importance sampling, as ArviZ's result."""
        from occzoo.criticism.loo import loo

        return loo(self)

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
        """A quantity along one covariate, with the others at their mean or reference level, or as in `at`."""
        from occzoo.display.effects import plot_effect

        return plot_effect(self, covariate, quantity, species, given, at, ax, **options)

    def plot_coefficients(self, process: str | Sequence[str] | None = None) -> "Figure":
        """Medians with 50% and 95% intervals, a panel for each process."""
        from occzoo.display.coefficients import plot_coefficients

        return plot_coefficients(self, process)

    def report(self, path: str | Path) -> Path:
        """Write a self-contained HTML report."""
        from occzoo.display.report import write_report

        return write_report(self, path)

    def __repr__(self) -> str:
        settings = self.draws.settings
        table = self.summary()[["mean", "sd", "lower", "upper", "ess_bulk", "r_hat"]]
        formats = {"ess_bulk": "{:.0f}".format, "r_hat": "{:.3f}".format}
        return "\n".join(
            [
                f"{type(self.model).__name__} fit: {len(self.survey.sites):,} sites; "
                f"{settings.chains} chains of {settings.draws:,} draws; seed {settings.seed}",
                table.to_string(float_format="{:.3g}".format, formatters=formats, max_rows=200),
                *(f"Warning: {message}" for message in self.warnings),
            ]
        )

    def _repr_html_(self) -> str:
        from occzoo.display.report import notebook_view

        return notebook_view(self)

"""Simulation-based calibration (Talts et al. 2018; Modrak et al. 2023).

Draw values from the prior and a survey from them, then fit. If the simulator, the likelihood, the priors and
the sampler all agree, the true value's rank among the posterior draws is uniform.
"""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.polynomial.legendre import legvander
from scipy.special import chdtrc

from occzoo.criticism.power import check_simulations
from occzoo.inference.batches import Arrays, Batch, Task
from occzoo.inference.sampling import sample
from occzoo.inference.settings import Settings
from occzoo.model.base import Model
from occzoo.model.binding import BoundModel
from occzoo.model.simulation import draw_from_prior, redrawn
from occzoo.model.truncation import covering
from occzoo.seeds import derived_seed, generator
from occzoo.survey import Survey

if TYPE_CHECKING:
    from matplotlib.figure import Figure

KEPT_DRAWS = 99
_MOMENTS = 4


@dataclass(frozen=True, repr=False)
class Calibration:
    ranks: pd.DataFrame  # simulation by quantity, from 0 to KEPT_DRAWS
    failed: dict[int, str]

    @property
    def p_values(self) -> pd.Series:
        """Of uniform ranks, by Neyman's smooth test: it sees a shift, a wrong spread, skew and wrong tails."""
        levels = legvander(np.linspace(-1, 1, KEPT_DRAWS + 1), _MOMENTS)
        scores = np.linalg.qr(levels)[0][:, 1:] * np.sqrt(KEPT_DRAWS + 1)
        statistic = (scores[self.ranks.to_numpy()].sum(axis=0) ** 2).sum(axis=-1) / len(self.ranks)
        return pd.Series(chdtrc(_MOMENTS, statistic), self.ranks.columns, name="p_value")

    def passed(self, level: float = 0.01) -> bool:
        """At this level over all the quantities together, by Bonferroni's rule."""
        return not self.failed and bool(self.p_values.min() > level / self.ranks.shape[1])

    def plot(self) -> "Figure":
        from occzoo.display.studies import plot_ranks

        return plot_ranks(self.ranks, KEPT_DRAWS)

    def __repr__(self) -> str:
        verdict = "uniform" if self.passed() else "NOT uniform"
        return f"The ranks of {len(self.ranks)} simulations are {verdict} at the 1% level.\n{self.p_values.to_string()}"


def calibrate(
    model: Model,
    design: Survey,
    simulations: int = 200,
    seed: int = 0,
    executor: Executor | str | None = None,
    store: str | Path | None = None,
    progressbar: bool = True,
    **options: Any,
) -> Calibration:
    """Simulation-based calibration: if the sampler is right, truths drawn from the prior rank evenly among its
    draws.

    Args:
        model: The one to test.
        design: Its sites and visits, as from `oz.design`.
        simulations: How many surveys to fit, with one thinned chain each.
        seed: A whole number that makes the result repeatable.
        executor: Where the fits run: any `concurrent.futures.Executor`, a Dask client, or a scheduler's address.
        store: A folder that keeps each finished fit, so that a second call resumes.
        progressbar: False silences the progress bar.
        **options: Keywords of `model.fit`, such as `draws` or `method`.

    Returns:
        The `ranks` of each coefficient and of the log-likelihood, with `p_values`, `passed()` and `plot()`.

    Example:
        >>> oz.calibrate(oz.Occupancy(), oz.design(40, visits=3), simulations=20).p_values
    """
    check_simulations(simulations)
    settings, bound = (
        Settings.read(**{"chains": 1, "seed": seed} | options),
        BoundModel(model, design.without_records()),
    )
    tasks = {
        n: Task(_ranks, bound, replace(settings, seed=derived_seed(seed, "calibrate", n)))
        for n in range(simulations)
    }
    results, failed = Batch(executor, store, progressbar).run(tasks, "Calibrating")
    labels = bound.parameters.labels[bound.parameters.shown]
    names = [*("/".join(filter(None, label)) for label in labels), "log-likelihood"]
    return Calibration(
        pd.DataFrame([result["ranks"] for result in results.values()], list(results), names), failed
    )


def _ranks(bound: BoundModel, settings: Settings) -> Arrays:
    parameters, rng = bound.parameters, generator(settings.seed, "simulate")
    truth = draw_from_prior(bound, 1, rng)
    bound = redrawn(bound, truth, rng)
    values = sample(bound, settings).values.reshape(-1, len(parameters))
    values = np.vstack(
        [parameters.to_user(truth), values[np.linspace(0, len(values) - 1, KEPT_DRAWS).astype(int)]]
    )
    working = parameters.to_working(values)
    joint = sum(block.sum(axis=1) for _, block in covering(bound, working).likelihood.by_site(working))
    quantities = np.column_stack([values[:, parameters.shown], joint])
    below, tied = ((each(quantities[1:], quantities[0])).sum(axis=0) for each in (np.less, np.equal))
    return {"ranks": below + rng.integers(tied + 1)}

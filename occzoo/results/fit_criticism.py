"""A fit's scores and checks."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from occzoo.errors import listing, warn
from occzoo.inference.batches import Batch, InProcess
from occzoo.inference.settings import Method
from occzoo.results.posterior import Posterior

if TYPE_CHECKING:
    from occzoo.criticism.checks import Checks


class Criticism:
    _posterior: Posterior

    def loo(self, refit: int = 0, executor: Any = None, store: str | Path | None = None) -> Any:
        """How well the model predicts a site that was left out, by Pareto-smoothed importance sampling.

        Args:
            refit: The most sites to score by exact refits, where importance sampling fails.
            executor: Where the fits run: any `concurrent.futures.Executor`, a Dask client, or a scheduler's
                address.
            store: A folder that keeps each finished fit, so that a second call resumes.

        Returns:
            ArviZ's result, with `elpd`, `se` and `pareto_k`. It can stand in for the fit in `oz.compare`.

        Example:
            >>> fit.loo().elpd
        """
        from occzoo.criticism.loo import can_refit, loo

        result = loo(self._posterior, refit, Batch(executor or InProcess(), store))
        if sites := result.unreliable_sites:
            remedy = f"Use fit.loo(refit={len(sites)}) or fit.kfold()."
            if not can_refit(self._posterior):
                remedy = (
                    "A term of your own for each site has this effect, and occzoo cannot refit such a model."
                )
            warn(f"LOO is unreliable: Pareto k is above {result.good_k:.2f} at {listing(sites)}. {remedy}")
        return result

    def kfold(
        self,
        k: int = 10,
        seed: int = 0,
        groups: str | None = None,
        blocks: Sequence[str] | None = None,
        executor: Any = None,
        store: str | Path | None = None,
        progressbar: bool = True,
        source: str | None = None,
        method: Method | None = None,
    ) -> Any:
        """How well the model predicts held-out sites, by refitting without each fold.

        Args:
            k: The number of folds.
            seed: That of the folds and the refits.
            groups: A column of the sites, whose groups are held out whole.
            blocks: Two coordinate columns, for compact spatial folds.
            executor: Where the fits run: any `concurrent.futures.Executor`, a Dask client, or a scheduler's
                address.
            store: A folder that keeps each finished fit, so that a second call resumes.
            progressbar: False silences the progress bar.
            source: Score only this source's records, as a fit to it alone would.
            method: "nuts" or "laplace". By default, the fit's own.

        Returns:
            A score for `oz.compare`, with `elpd`, `predictions`, `skill()` and `plot_calibration()`.

        Example:
            >>> fit.kfold(k=3).skill()
        """
        from occzoo.criticism.kfold import kfold

        return kfold(
            self._posterior, k, seed, groups, blocks, source, Batch(executor, store, progressbar), method
        )

    def forecast_score(self, seasons: int = 1, executor: Any = None, store: str | Path | None = None) -> Any:
        """How well the model foretells the last seasons' records, by refitting without them.

        Args:
            seasons: How many to leave out.
            executor: Where the fits run: any `concurrent.futures.Executor`, a Dask client, or a scheduler's
                address.
            store: A folder that keeps each finished fit, so that a second call resumes.

        Returns:
            A score for `oz.compare`, with `elpd`.

        Example:
            >>> oz.Dynamic().fit(years).forecast_score(seasons=1).elpd
        """
        from occzoo.criticism.forecasts import forecast_score

        return forecast_score(self._posterior, seasons, Batch(executor or InProcess(), store))

    def check(
        self,
        replicates: int = 400,
        seed: int = 0,
        covariates: Sequence[str] | None = None,
        coordinates: Sequence[str] | None = None,
    ) -> "Checks":
        """Posterior predictive checks, and residuals against covariates and in space.

        Args:
            replicates: How many surveys to simulate.
            seed: A whole number that makes the result repeatable.
            covariates: Those to hold residuals against. By default, up to 10 of the survey's.
            coordinates: Two columns of the sites, if their names are unusual.

        Returns:
            The checks, with a `table`, the `flagged` rows, `advice` and `plot()`.

        Example:
            >>> fit.check().advice
        """
        from occzoo.criticism.checks import check

        return check(self._posterior, replicates, seed, covariates, coordinates)

    def sensitivity(self) -> pd.DataFrame:
        """How far each coefficient moves when the prior, or the likelihood, is raised to a power near 1.

        Returns:
            A row for each coefficient, with its sensitivity to each, and whether it is `prior_driven`.

        Example:
            >>> fit.sensitivity().query("prior_driven")
        """
        from occzoo.criticism.sensitivity import sensitivity

        return sensitivity(self._posterior)

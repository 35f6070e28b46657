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
        """Leave-one-site-out predictive density, as ArviZ's result.

        Up to `refit` sites at which importance sampling fails are scored by exact refits instead.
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
        """K-fold cross-validation, for `oz.compare`.

        Folds are random sites, whole `groups` (a site column), or spatial `blocks` (two coordinate columns). With a
        `source`, only its records at the held-out sites are scored, as in a fit to that source alone. The refits use
        the fit's own algorithm, or the `method` given.
        """
        from occzoo.criticism.kfold import kfold

        return kfold(
            self._posterior, k, seed, groups, blocks, source, Batch(executor, store, progressbar), method
        )

    def forecast_score(self, seasons: int = 1, executor: Any = None, store: str | Path | None = None) -> Any:
        """The density of the last seasons' records under a refit without them, for `oz.compare`."""
        from occzoo.criticism.forecasts import forecast_score

        return forecast_score(self._posterior, seasons, Batch(executor or InProcess(), store))

    def check(
        self,
        replicates: int = 400,
        seed: int = 0,
        covariates: Sequence[str] | None = None,
        coordinates: Sequence[str] | None = None,
    ) -> "Checks":
        """Posterior predictive checks, and residuals against covariates and in space."""
        from occzoo.criticism.checks import check

        return check(self._posterior, replicates, seed, covariates, coordinates)

    def sensitivity(self) -> pd.DataFrame:
        """How far each coefficient moves when the prior, or the likelihood, is raised to a power near 1."""
        from occzoo.criticism.sensitivity import sensitivity

        return sensitivity(self._posterior)

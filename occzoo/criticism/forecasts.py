"""How well a model forecasts the last seasons from the earlier ones."""

from dataclasses import dataclass

import numpy as np
from arviz_stats.utils import ELPDData

from occzoo.criticism.refits import predictive_density, refit_without
from occzoo.criticism.scores import Records, by_site, totals
from occzoo.errors import InputError
from occzoo.inference.batches import Batch
from occzoo.results.posterior import Posterior


@dataclass(kw_only=True, repr=False)
class ForecastScore(ELPDData):
    records: Records
    scheme: str

    _kind = "loo_kfold"  # to ArviZ it is one fold of held-out records
    _display_kind = "forecast"


def forecast_score(posterior: Posterior, seasons: int, batch: Batch) -> ForecastScore:
    survey = posterior.survey
    surveyed = np.unique(survey.season_index)
    if not survey.seasons_ordered or not isinstance(seasons, int) or not 1 <= seasons <= len(surveyed) - 2:
        raise InputError(
            f"A forecast needs seasons in a known order, with two or more left to fit. The survey has {len(surveyed)}, "
            f"so it cannot hold out {seasons!r}."
        )
    held = survey.season_index >= surveyed[-seasons]
    refit = refit_without(posterior, {"forecast": held}, posterior.draws.settings.seed, batch)
    if refit.failures:
        raise RuntimeError(f"The refit failed. {refit.failures['forecast']}")
    scored = np.unique(survey.site_index[held])
    earlier = posterior.bound.with_y(np.where(held[:, None], np.nan, survey.y))
    elpd = by_site(refit.elpd["forecast"][scored], survey.sites.index[scored])
    return ForecastScore(
        **totals(elpd, predictive_density(posterior.bound, posterior.working, earlier)[scored]),
        n_samples=len(posterior.pooled),
        good_k=None,
        warning=refit.unconverged > 0,
        records=Records.of(posterior.bound),
        scheme=f"the last {seasons} seasons",
    )

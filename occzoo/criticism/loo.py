"""Leave-one-site-out cross-validation: Pareto-smoothed importance sampling, and exact refits where it fails."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from arviz_stats.utils import ELPDDataLOO
from scipy.special import logsumexp

from occzoo.criticism.refits import can_refit, refit_without
from occzoo.criticism.scores import Records, by_site, totals
from occzoo.inference.batches import Batch
from occzoo.inference.convergence import ess_of_mean
from occzoo.inference.pareto import highest_good_k, smoothed, tail_length
from occzoo.parallel import one_blas_thread
from occzoo.progress import showing
from occzoo.results.posterior import Posterior

# Where integrating the sites' own effects takes more work than this, draws are thinned, but to no fewer than these.
_RECORDS_A_DRAW, _FEWEST_DRAWS = 10**5, 1000
_SITES_AT_ONCE = 32


@dataclass(kw_only=True, repr=False)
class Loo(ELPDDataLOO):
    records: Records
    refitted: tuple[str, ...] = ()  # sites scored by an exact refit, whose Pareto k is set to 0
    scheme: str = "new sites"

    @property
    def unreliable_sites(self) -> list[str]:
        return self.pareto_k["site"].values[~(self.pareto_k.values <= self.good_k)].tolist()


def loo(posterior: Posterior, refit: int, batch: Batch) -> Loo:
    """`refit` is the most sites to mend. If more need it, none is."""
    with showing(batch.progressbar):
        result = importance_sampled(posterior)
    if not (0 < len(result.unreliable_sites) <= refit and can_refit(posterior)):
        return result
    sites = posterior.survey.sites.index
    folds = {site: posterior.survey.site_index == sites.get_loc(site) for site in result.unreliable_sites}
    held = refit_without(posterior, dict(folds.items()), posterior.draws.settings.seed, batch)
    elpd_i, pareto_k, within_sample = (
        result.elpd_i.copy(),
        result.pareto_k.copy(),
        result.elpd_i + result.p_loo_i,
    )
    for site, elpd in held.elpd.items():
        elpd_i.loc[site], pareto_k.loc[site] = elpd[sites.get_loc(site)], 0.0
    mended: dict[str, Any] = totals(elpd_i, within_sample.values) | {
        "pareto_k": pareto_k,
        "p_loo_i": within_sample - elpd_i,
        "refitted": tuple(held.elpd),
        "warning": bool(held.failures or held.unconverged),
    }
    return replace(result, **mended)


@one_blas_thread()
def importance_sampled(posterior: Posterior) -> Loo:
    """As `arviz.loo`, but a block of sites at a time, so that memory does not grow with sites times draws."""
    (chains, draws, _), likelihood = posterior.draws.values.shape, posterior.site_likelihood
    work = (likelihood.passes - 1) * posterior.survey.y.size
    every = max(min(work // _RECORDS_A_DRAW, chains * draws // _FEWEST_DRAWS), 1)
    kept, values = (
        np.arange(chains * draws).reshape(chains, draws)[:, ::every],
        posterior.draws.values[:, ::every],
    )
    efficiency = 1.0
    if chains > 1:
        efficiency = float(np.nanmean(ess_of_mean(values[..., posterior.bound.parameters.shown]))) / kept.size
    surveyed, rows = posterior.bound.layout.surveyed_sites(), []
    for sites, block in likelihood.by_site(kept.ravel()):
        own = block.T[surveyed[sites]]
        rows += [
            _at_sites(own[at : at + _SITES_AT_ONCE], efficiency) for at in range(0, len(own), _SITES_AT_ONCE)
        ]
    elpd, pareto_k, effective = np.hstack(rows)
    ids, good_k = posterior.survey.sites.index[surveyed], highest_good_k(kept.size)
    return Loo(
        **totals(by_site(elpd, ids), elpd + effective),
        n_samples=kept.size,
        good_k=good_k,
        pareto_k=by_site(pareto_k, ids),
        p_loo_i=by_site(effective, ids),
        warning=not (pareto_k <= good_k).all(),
        records=Records.of(posterior.bound),
    )


def _at_sites(log_likelihood: np.ndarray, efficiency: float) -> np.ndarray:
    """Rows of elpd, Pareto k and effective parameters, from a site-by-draw log-likelihood."""
    n_draws = log_likelihood.shape[1]
    n_tail = min(tail_length(n_draws, efficiency), n_draws - 1)
    ordered = np.sort(log_likelihood, axis=1)[:, ::-1]
    least, most = ordered[:, -1:], ordered[:, :1]
    weights = np.exp(least - ordered)
    tail, pareto_k = smoothed(weights[:, n_draws - n_tail - 1 :])
    # Outside the tail, each weight times its likelihood is the same.
    with np.errstate(divide="ignore"):
        products = np.hstack(
            [np.log(tail) + ordered[:, n_draws - n_tail :], least + np.log(n_draws - n_tail)]
        )
    elpd = logsumexp(products, axis=1) - np.log(weights[:, : n_draws - n_tail].sum(axis=1) + tail.sum(axis=1))
    within_sample = most[:, 0] + np.log(np.exp(ordered - most).mean(axis=1))
    is_constant = (most - least)[:, 0] < 1e-9  # nothing to reweight, and no tail to fit
    return np.array([elpd, np.where(is_constant, 0.0, pareto_k), within_sample - elpd])

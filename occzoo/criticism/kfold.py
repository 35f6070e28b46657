"""K-fold cross-validation by site: random, grouped or in spatial blocks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd
from arviz_stats.utils import ELPDDataLOOKFold
from sklearn.cluster import KMeans
from sklearn.model_selection import GroupKFold, KFold

from occzoo.criticism.refits import only, predictive_density, refit_without
from occzoo.criticism.scores import Records, by_site, totals
from occzoo.criticism.skill import prediction_table, skill_table
from occzoo.errors import InputError
from occzoo.inference.batches import Batch
from occzoo.labels import Look
from occzoo.results.places import aspect
from occzoo.results.posterior import Posterior
from occzoo.seeds import derived_seed

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(kw_only=True, repr=False)
class KFoldScore(ELPDDataLOOKFold):
    records: Records
    folds: pd.Series  # each site's fold
    scheme: str  # what the score measures; only equal schemes compare
    # Whether each held-out site and season `detected` each species, and its `probability`.
    predictions: pd.DataFrame

    def skill(self) -> pd.DataFrame:
        """By species: the `auc` and `brier` score of the predictions, and the latter's value without a model."""
        return skill_table(self.predictions)

    def plot_calibration(self, ax: Any = None, **look: Unpack[Look]) -> "Figure":
        """The share of sites with a detection, against the probability that was foretold."""
        from occzoo.display.checks import plot_calibration
        from occzoo.display.style import styled

        with styled(look):
            return plot_calibration(self.predictions, ax)


def kfold(
    posterior: Posterior,
    k: int,
    seed: int,
    groups: str | None,
    blocks: Sequence[str] | None,
    source: str | None,
    batch: Batch,
    method: str | None = None,
) -> KFoldScore:
    survey = posterior.survey
    posterior.bound.layout.require_source(source)
    scored = only(posterior.bound, source or "")
    surveyed = scored.layout.surveyed_sites()
    folds = assign_folds(posterior, k, seed, groups, blocks, source or "")
    of_site = folds.reindex(survey.sites.index).to_numpy()
    masks = {fold: of_site[survey.site_index] == fold for fold in range(k)}
    held = refit_without(posterior, masks, seed, batch, source or "", with_chances=True, method=method)
    if held.failures:
        raise RuntimeError(
            f"{len(held.failures)} of {k} folds failed, so there is no score. {next(iter(held.failures.values()))}"
        )
    elpd = np.sum([np.where(of_site == fold, values, 0) for fold, values in held.elpd.items()], axis=0)
    of_row = of_site.repeat(max(len(survey.seasons), 1))[:, None]
    chances = np.sum([np.where(of_row == fold, values, 0) for fold, values in held.chances.items()], axis=0)
    return KFoldScore(
        predictions=prediction_table(posterior.bound, chances, source or ""),
        **totals(
            by_site(elpd[surveyed], survey.sites.index[surveyed]),
            predictive_density(scored, posterior.working)[surveyed],
        ),
        n_samples=len(posterior.pooled),
        n_folds=k,
        good_k=None,
        warning=held.unconverged > 0,
        records=Records.of(posterior.bound, source),
        folds=folds[folds.index.isin(survey.sites.index[surveyed])],
        scheme=f"new groups of {groups}" if groups else "new spatial blocks" if blocks else "new sites",
    )


def assign_folds(
    posterior: Posterior,
    k: int,
    seed: int,
    groups: str | None,
    blocks: Sequence[str] | None,
    source: str = "",
) -> pd.Series:
    """The fold of each site that the `source` surveyed, and of any other site in its group or block.

    It depends on ids and covariates, never on row order or responses.
    """
    if groups and blocks:
        raise InputError("Give groups= or blocks=, not both.")
    if blocks is not None and (isinstance(blocks, str) or len(blocks) != 2):
        raise InputError("blocks= takes the names of the two coordinates, such as ['east', 'north'].")
    surveyed, columns = posterior.bound.layout.surveyed_sites(), [groups] if groups else list(blocks or [])
    table = posterior.survey.covariates("site", columns, needed=surveyed).set_axis(
        posterior.survey.sites.index
    )
    sites, every = (
        table[only(posterior.bound, source).layout.surveyed_sites()].sort_index(),
        table[surveyed].sort_index(),
    )
    most = len(sites.drop_duplicates()) if columns else len(sites)
    if not isinstance(k, int | np.integer) or not 2 <= k <= most:
        raise InputError(
            f"k must be a whole number from 2 to {most}, the number of {'groups' if groups else 'sites'}, not {k!r}."
        )
    state, folds = derived_seed(seed, "folds"), pd.Series(0, sites.index, name="fold")
    if blocks:
        if any(values.dtype.kind not in "iuf" for _, values in sites.items()):
            raise InputError(f"blocks= needs numeric coordinates, and {list(blocks)} are not.")
        points, all_points = (each.to_numpy(float) * [1, aspect(sites.iloc[:, 1])] for each in (sites, every))
        clusters = KMeans(k, n_init=10, random_state=state).fit(points)
        return pd.Series(clusters.predict(all_points), every.index, name="fold", dtype=int)
    splitter = (GroupKFold if groups else KFold)(k, shuffle=True, random_state=state)
    for fold, (_, held) in enumerate(
        splitter.split(sites, groups=pd.factorize(sites[groups])[0] if groups else None)
    ):
        folds.iloc[held] = fold
    if groups:
        of_group = dict(zip(sites[groups], folds, strict=True))
        return every[groups].astype(object).map(of_group).dropna().astype(int).rename("fold")
    return folds

"""Whether the sampler did its job, in plain words."""

import numpy as np
import pandas as pd

from occzoo.errors import listing
from occzoo.inference.sampling import Draws
from occzoo.predictors.parameters import Parameters

MOST_R_HAT = 1.01
LEAST_ESS = 400


def convergence(values: np.ndarray) -> dict[str, np.ndarray]:
    """Effective sample sizes and R-hat of chain-by-draw-by-parameter values."""
    from arviz_stats.base import array_stats

    by_parameter = np.ascontiguousarray(np.moveaxis(values, 2, 0))
    with np.errstate(all="ignore"):
        return {
            "ess_bulk": array_stats.ess(by_parameter, method="bulk"),
            "ess_tail": array_stats.ess(by_parameter, method="tail", prob=(0.05, 0.95)),
            "r_hat": array_stats.rhat(_halved_if_single(values)),
        }


def converged(draws: Draws, parameters: Parameters) -> bool:
    """A quick and lenient test, for fits that nobody will look at one by one."""
    from arviz_stats.base import array_stats

    with np.errstate(all="ignore"):
        r_hat = array_stats.rhat(_halved_if_single(draws.values[..., parameters.shown]), method="split")
    return bool(r_hat.max() < 1.05 and draws.statistics["diverging"].mean() < 0.01)


def _halved_if_single(values: np.ndarray) -> np.ndarray:
    """Parameter by chain by draw. One chain still has two halves to compare."""
    if len(values) == 1:
        values = values[0, : values.shape[1] // 2 * 2].reshape(2, -1, values.shape[2])
    return np.moveaxis(values, 2, 0)


def sampling_problems(draws: Draws, summary: pd.DataFrame) -> list[str]:
    """A sentence, with its remedy, for each sign that the draws do not represent the posterior."""
    settings, problems = draws.settings, []
    total = settings.draws * settings.chains

    def worst(column: pd.Series) -> str:
        return listing(("/".join(filter(None, label)) for label in column.index), 3)

    if diverged := int(draws.statistics["diverging"].sum()):
        accept = 1 - (1 - (settings.target_accept or 0.8)) / 4
        problems.append(
            f"{diverged} of {total:,} draws diverged, so the estimates may be biased. Fit again with "
            f"target_accept={accept:.4g}; if they persist, use tighter priors or a simpler model."
        )
    if len(unmixed := summary["r_hat"][~(summary["r_hat"] <= MOST_R_HAT)].sort_values(ascending=False)):
        problems.append(
            f"The chains disagree: R-hat is up to {unmixed.iloc[0]:.3f} (it should be under {MOST_R_HAT}) for "
            f"{worst(unmixed)}. Fit again with draws={2 * max(settings.draws, 500)} and "
            f"tune={2 * max(settings.tune or 0, 500)}; if it stays high, simplify the model."
        )
    ess = summary[["ess_bulk", "ess_tail"]].min(axis=1, skipna=False).fillna(0)
    if len(few := ess[ess < LEAST_ESS].sort_values()):
        enough = int(np.ceil(settings.draws * 1.5 * LEAST_ESS / max(few.iloc[0], 20) / 500)) * 500
        problems.append(
            f"The effective sample size (ESS) is as low as {few.iloc[0]:.0f} (it should be over {LEAST_ESS}) for "
            f"{worst(few)}, so those intervals are imprecise. Fit again with draws={enough}."
        )
    return problems

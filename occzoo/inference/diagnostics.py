"""Whether the sampler did its job, in plain words."""

import numpy as np
import pandas as pd

from occzoo.errors import listing
from occzoo.inference.convergence import convergence, split_r_hat
from occzoo.inference.draws import Draws
from occzoo.inference.laplace import MOST_PARAMETERS
from occzoo.predictors.parameters import Parameters

MOST_R_HAT = 1.01
LEAST_ESS = 400
# Among thousands of group levels and basis coefficients, some pass the limits above by chance.
MOST_EFFECT_R_HAT, LEAST_EFFECT_ESS = 1.05, 100
_SUSPECTS, _SEGMENTS = 30, 4
_USUAL_DRAWS, _FEW_PARAMETERS = 4000, 60


def converged(draws: Draws) -> bool:
    """A quick and lenient test, for fits that nobody will look at one by one."""
    return bool(split_r_hat(draws.values).max() < 1.05 and draws.statistics["diverging"].mean() < 0.01)


def diverged(draws: Draws) -> bool:
    """By enough to be worth another run: at all, where that is cheap."""
    return bool(draws.statistics["diverging"].mean() > 0.001 * (draws.values.shape[2] > _FEW_PARAMETERS))


def shortfall(draws: Draws, parameters: Parameters) -> float:
    """About how many times the draws would meet the limits. A run that the user cut short has none."""
    chains, length, _ = draws.values.shape
    if chains * length < _USUAL_DRAWS:
        return 0.0
    working = parameters.to_working(draws.values.reshape(chains * length, -1))
    derived = [values.reshape(chains, length, 1) for _, _, values in parameters.derived(working)]
    found = convergence(np.concatenate([draws.values[..., parameters.shown], *derived], axis=-1))
    ess = np.minimum(found["ess_bulk"], found["ess_tail"]).min()
    return float(max((found["r_hat"].max() - 1) / (MOST_R_HAT - 1), LEAST_ESS / ess))


def _worst_effects(draws: Draws, parameters: Parameters) -> pd.DataFrame:
    """The diagnostics of the few effects whose means and spreads vary most between pieces of the chains."""
    hidden, (chains, length, _) = np.flatnonzero(~parameters.shown), draws.values.shape
    unrest = np.zeros(len(hidden))
    for part in np.array_split(np.arange(len(hidden)), len(hidden) // 1000 + 1):
        values = draws.values[:, : length - length % _SEGMENTS, hidden[part]]
        for each in (values, np.abs(values - values.mean(axis=(0, 1)))):
            means = each.reshape(chains * _SEGMENTS, length // _SEGMENTS, -1).mean(axis=1)
            unrest[part] = np.maximum(unrest[part], means.var(axis=0) / (each.var(axis=(0, 1)) + 1e-300))
    suspects = hidden[np.argsort(-unrest)[:_SUSPECTS]]
    found = convergence(draws.values[..., suspects]) if len(suspects) else {}
    return pd.DataFrame(found, parameters.labels[suspects], ["ess_bulk", "ess_tail", "r_hat"], float)


def several_modes(draws: Draws, parameters: Parameters) -> list[str]:
    """Names the modes that hold 1% or more, by the coefficient that best tells them apart."""
    mode = draws.statistics.get("mode", np.zeros(1, dtype=int)).ravel()
    shares = np.bincount(mode) / len(mode)
    if len(named := np.flatnonzero(shares >= 0.01)) < 2:
        return []
    values = draws.values[..., parameters.shown].reshape(len(mode), -1)
    means, sds = (np.array([each(values[mode == at], axis=0) for at in named]) for each in (np.mean, np.std))
    best = int(np.argmax(np.ptp(means, axis=0) / (sds.mean(axis=0) + 1e-300)))
    places = "; ".join(
        f"{shares[at]:.0%} near {mean:.3g}" for at, mean in zip(named, means[:, best], strict=True)
    )
    return [
        f"The posterior has {len(named)} separate modes, each sampled in proportion to its mass. For "
        f"{'/'.join(filter(None, parameters.labels[parameters.shown][best]))!r}: {places}. Means and intervals span "
        "them, so report each: fit.idata.sample_stats['mode'] has every draw's."
    ]


def failed_approximation(draws: Draws) -> list[str]:
    if draws.settings.method == "laplace" or "laplace_k" not in draws.statistics:
        return []
    k = float(draws.statistics["laplace_k"].flat[0])
    if draws.values.shape[2] > MOST_PARAMETERS:
        cause = f"the model has over {MOST_PARAMETERS} parameters"
    elif not np.isfinite(k):
        cause = "the posterior has no single mode that it can build on"
    elif k > 0.7:
        cause = f"its correction's Pareto k was {k:.2f}"
    else:
        cause = "the posterior has too long a tail, or is otherwise too far from a normal"
    return [f"The Laplace approximation failed: {cause}. These draws are from NUTS instead."]


def sampling_problems(draws: Draws, summary: pd.DataFrame, parameters: Parameters) -> list[str]:
    """A sentence, with its remedy, for each sign that the draws do not represent the posterior."""
    settings, problems = draws.settings, []
    total = settings.draws * settings.chains

    def worst(rows: pd.DataFrame) -> str:
        return listing(("/".join(filter(None, label)) for label in rows.index), 3)

    if count := int(draws.statistics["diverging"].sum()):
        accept = 1 - (1 - (settings.target_accept or 0.8)) / 4
        problems.append(
            f"{count} of {total:,} draws diverged, so the estimates may be biased. Fit again with "
            f"target_accept={accept:.4g}; if they persist, use tighter priors or a simpler model."
        )
    table = pd.concat(
        [
            summary.assign(most=MOST_R_HAT, least=LEAST_ESS),
            _worst_effects(draws, parameters).assign(most=MOST_EFFECT_R_HAT, least=LEAST_EFFECT_ESS),
        ]
    )
    unmixed = table[~(table["r_hat"] <= table["most"])].sort_values("r_hat", ascending=False)
    if len(unmixed) and settings.method == "nuts":
        r_hat, most = unmixed.iloc[0][["r_hat", "most"]]
        problems.append(
            f"The chains disagree: R-hat is up to {r_hat:.3f} (it should be under {most}) for "
            f"{worst(unmixed)}. Fit again with draws={2 * max(settings.draws, 500)} and "
            f"tune={2 * max(settings.tune or 0, 500)}; if it stays high, simplify the model."
        )
    table["ess"] = table[["ess_bulk", "ess_tail"]].min(axis=1, skipna=False).fillna(0)
    if len(few := table[table["ess"] < table["least"]].sort_values("ess")):
        enough = (
            int(np.ceil(settings.draws * 1.5 * (few["least"] / few["ess"].clip(lower=20)).max() / 500)) * 500
        )
        ess, least = few.iloc[0][["ess", "least"]]
        problems.append(
            f"The effective sample size (ESS) is as low as {ess:.0f} (it should be over {least:.0f}) for "
            f"{worst(few)}, so those intervals are imprecise. Fit again with draws={enough}."
        )
    return problems

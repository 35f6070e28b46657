"""How much of each coefficient's posterior is the prior's doing, from the prior's gradient at the draws.

By Stein's identity, minus the covariance of the parameters with the posterior's gradient is the identity matrix.
The prior's part of that is its share of the precision, and its mean gradient is its pull.
"""

import numpy as np
import pandas as pd

from occzoo.errors import listing
from occzoo.model.coefficients import Coefficients
from occzoo.predictors.parameters import FIXED_ROLES, LABEL_NAMES, Parameters, label_index
from occzoo.runtime.entry import Function

MOST_SHARE, MOST_PULL = 0.5, 1.25
_DRAWS = 2000
_CHANGE = "a typical change"
_SUBJECTS = {
    "intercept": "the average site",
    "slope": _CHANGE,
    "effect": _CHANGE,
    "scale": "the standardised term",
    "local": "the standardised term",
    "correlation": "(1 + correlation) / 2",
}


def prior_influence(parameters: Parameters, working: np.ndarray, defaults_only: bool = False) -> pd.DataFrame:
    """By position, for intercepts and slopes: the prior's `share` of the precision, and its `pull` in sds."""
    coefficients, own = Coefficients(parameters), sorted(parameters.defaults.priors)
    density = Function([coefficients.prior(defaults_only)], coefficients.position, coefficients.d_position)
    positions = parameters.scalar_positions(working[:: -(-len(working) // _DRAWS)])
    gradients = density.over(positions)[1][:, own]
    positions -= positions.mean(axis=0)
    fixed = np.flatnonzero(np.isin(parameters.roles, FIXED_ROLES))
    values = (parameters.conversion[0][fixed] @ positions.T).T
    with np.errstate(all="ignore"):
        values /= values.std(axis=0)
    with_positions, with_gradients = (
        values.T @ each / len(values) for each in (positions[:, own], gradients)
    )
    share, pull = -np.vecdot(with_positions, with_gradients), with_positions @ gradients.mean(axis=0)
    return pd.DataFrame(
        {"share": share, "pull": pull, "drives": (share > MOST_SHARE) | (abs(pull) > MOST_PULL)}, fixed
    )


def prior_table(parameters: Parameters) -> pd.DataFrame:
    subjects = pd.Series(parameters.roles).map(_SUBJECTS)
    for at in np.flatnonzero(parameters.roles == "range"):
        subjects[at] = f"its ratio to {parameters.conversion[0][at, at]:.4g}"
    subjects[list(parameters.pooled)] = "its ratio to the community's"
    rows = {
        each.at: (str(each.prior), "your units" if each.by_user else subjects[each.at])
        for each in parameters.priors
    }
    for joint in parameters.joint_priors:
        rows[joint.at[0]] = str(joint.prior), _CHANGE if joint.levels is None else "each level's deviation"
    table = parameters.table.join(pd.DataFrame.from_dict(rows, "index", columns=["prior", "on"]), how="inner")
    # A factor's levels, or a smooth's straight parts, take one row unless the user has told them apart.
    shared = table["role"].isin(["slope", "effect"]) & (table["on"] != "your units")
    table = table.assign(term=table["term"].mask(shared, table["name"]))[[*LABEL_NAMES, "prior", "on"]]
    table = table.drop_duplicates()
    return table[["prior", "on"]].set_axis(label_index(table[list(LABEL_NAMES)]))


def prior_notices(parameters: Parameters, working: np.ndarray) -> list[str]:
    """Users who set a coefficient's prior know that it is there."""
    table = prior_influence(parameters, working, defaults_only=True)
    chosen = [assigned.at for assigned in parameters.priors if assigned.by_user]
    driven = table[table["drives"] & ~table.index.isin(chosen)].sort_values("share", ascending=False)
    if driven.empty:
        return []
    names = ("/".join(filter(None, label)) for label in parameters.labels[driven.index])
    return [
        f"The prior drives {listing(names)}: these data say too little to overrule it. Report the prior with "
        "the estimates, simplify the model, or give what you know from elsewhere in priors=."
    ]

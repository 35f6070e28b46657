"""How much of each coefficient's posterior is the prior's doing, from the prior's gradient at the draws.

By Stein's identity, minus the covariance of the parameters with the posterior's gradient is the identity matrix.
The prior's part of that is its share of the precision, and its mean gradient is its pull.
"""

import numpy as np
import pandas as pd

from occzoo.errors import listing
from occzoo.likelihood.coefficients import Coefficients
from occzoo.likelihood.entry import Function
from occzoo.predictors.parameters import FIXED_ROLES, Parameters

MOST_SHARE, MOST_PULL = 0.5, 1.25
_DRAWS = 2000


def prior_influence(parameters: Parameters, working: np.ndarray) -> pd.DataFrame:
    """By position, for intercepts and slopes: the prior's `share` of the precision, and its `pull` in sds."""
    coefficients, own = Coefficients(parameters), sorted(parameters.defaults.priors)
    density = Function([coefficients.prior()], coefficients.position, coefficients.d_position)
    positions = parameters.scalar_positions(working[:: -(-len(working) // _DRAWS)])
    gradients = np.array([density(position)[1][own] for position in positions])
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


def prior_notices(parameters: Parameters, working: np.ndarray) -> list[str]:
    """Users who set a coefficient's prior know that it is there."""
    table = prior_influence(parameters, working)
    chosen = [assigned.at for assigned in parameters.priors if assigned.by_user]
    driven = table[table["drives"] & ~table.index.isin(chosen)].sort_values("share", ascending=False)
    if driven.empty:
        return []
    names = ("/".join(filter(None, label)) for label in parameters.labels[driven.index])
    return [
        f"The prior drives {listing(names)}: these data say too little to overrule it. Report the prior with "
        "the estimates, simplify the model, or give what you know from elsewhere in priors=."
    ]

"""Whether a posterior reaches much farther than some draws suggest.

Where detection is low, a curved ridge runs out towards full occupancy. Proposals from around the mode all but never
land on it, so their weights cannot show it. Following the ridge does.
"""

import numpy as np

from occzoo.runtime.entry import Function

_SDS, _MOST_STEPS, _WORTH_A_STEP = 4, 30, 0.05


def least_drop(density: Function, top: np.ndarray, mean: np.ndarray, covariance: np.ndarray) -> float:
    """How far below the `top` the log density is, at its highest with any one coordinate 4 sds out. A normal's is 8."""
    held = np.tile(np.arange(len(mean)), 2)
    along = covariance[held] / np.sqrt(covariance[held, held])[:, None]
    points = mean + np.repeat([_SDS, -_SDS], len(mean))[:, None] * along
    (heights, slopes), lengths = density.over(points), np.ones(len(points))
    for _ in range(_MOST_STEPS):
        # Newton's step for the others, if their curvature were that of the draws.
        steps = lengths[:, None] * (slopes @ covariance - along * np.vecdot(slopes, along)[:, None])
        if not len(at := np.flatnonzero(np.vecdot(steps, slopes) > _WORTH_A_STEP)):
            break
        new_heights, new_slopes = density.over(points[at] + steps[at])
        rose = new_heights > heights[at]
        lengths[at] *= np.where(rose, 1.5, 0.25)
        at = at[rose]
        points[at], heights[at], slopes[at] = points[at] + steps[at], new_heights[rose], new_slopes[rose]
    return float(density(top)[0] - np.fmax.reduce(heights))

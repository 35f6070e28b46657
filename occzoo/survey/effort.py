"""The effort that detection is stated for, where the user does not say."""

import numpy as np


def usual(amounts: np.ndarray) -> float:
    """The commonest amount, if it recurs and makes up a quarter of all; otherwise the median.

    The median alone would be a short occasion wherever the first and last ones outnumber the full ones.
    Ties go to the larger amount, for the same reason.
    """
    values, counts = np.unique(amounts, return_counts=True)
    if counts.max() >= max(2, len(amounts) / 4):
        return float(values[counts == counts.max()][-1])
    return float(np.quantile(amounts, 0.5, method="higher"))

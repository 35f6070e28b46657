"""A few draws that stand for them all, for maps."""

import numpy as np

from occzoo.results.summaries import probabilities

_FEWEST, _IN_A_TAIL = 500, 12


def for_a_map(points: np.ndarray, level: float) -> np.ndarray:
    """Which of the draw-by-parameter points to keep: they are halved for as long as each bound has enough beyond it."""
    kept, fewest = np.arange(len(points)), max(_FEWEST, _IN_A_TAIL / probabilities(level)[0])
    points = points / (points.std(axis=0) + 1e-300)
    while len(kept) // 2 >= fewest:
        kept = kept[_balanced_half(points[kept])]
    return kept


def _balanced_half(points: np.ndarray) -> np.ndarray:
    """One of each pair: whichever brings the mean of those taken nearer to that of those left.

    Since either is as likely, nothing is biased, and means are far closer than a plain half's.
    """
    chosen, lead = np.arange(0, len(points) - 1, 2), np.zeros(points.shape[1])
    for pair, gap in enumerate(points[chosen] - points[chosen + 1]):
        takes_second = lead @ gap > 0
        chosen[pair] += takes_second
        lead += -gap if takes_second else gap
    return chosen

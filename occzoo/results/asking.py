"""A prediction as a user asks for it: at rows that are given in full, or filled in with typical values."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from occzoo.errors import InputError
from occzoo.model.structure import Quantity
from occzoo.results.grids import by_tiles, is_tiled
from occzoo.results.posterior import Posterior
from occzoo.results.prediction import Predictions
from occzoo.results.profiles import Typical
from occzoo.results.rows import NewData, opened


def answer(
    posterior: Posterior,
    predictions: Predictions,
    newdata: NewData,
    at: Mapping[str, Any],
    draws: bool,
    level: float,
) -> Any:
    posterior.require_covariates(at)
    if several := [name for name, value in at.items() if np.ndim(value)]:
        raise InputError(
            f"Beside newdata, at= takes one value for {several[0]!r}. Put the others in newdata."
        )
    if is_tiled(newdata := opened(newdata)) and not draws:
        return by_tiles(lambda tile: answer(posterior, predictions, tile, at, draws, level), [newdata])
    rows = predictions.rows(newdata, at)
    outside = (
        np.empty(0) if newdata is None else rows.outside(posterior.covariates(predictions.quantity.source))
    )
    return predictions.answer(rows, outside, draws, level)


def typical_answer(
    posterior: Posterior,
    quantity: Quantity,
    newdata: NewData,
    at: Mapping[str, Any],
    draws: bool,
    level: float,
) -> Any:
    if newdata is None:
        posterior.require_covariates(at)
        values = (list(each) if np.ndim(each) else [each] for each in at.values())
        if not all(map(np.size, at.values())):
            raise InputError("An empty list in at= leaves no row to predict. Give it a value.")
        newdata, at = pd.DataFrame(list(product(*values)), columns=list(at)), {}
    return answer(posterior, Typical(posterior, quantity), newdata, at, draws, level)

"""What latent factors say: which species go together, and where."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from occzoo.errors import InputError, listing
from occzoo.model.binding import BoundModel
from occzoo.model.evaluator import factor_terms
from occzoo.model.shared_factors import ALL
from occzoo.predictors.factors import Factors
from occzoo.predictors.keys import set_key
from occzoo.predictors.processes import Key, Predictor
from occzoo.predictors.unseen import Unseen
from occzoo.results.posterior import Posterior
from occzoo.results.summaries import STATISTICS, describe, summary_table

_PAIRS_AT_ONCE, _ROWS_AT_ONCE = 250, 200


def factors_by_process(bound: BoundModel) -> dict[str, tuple[Key, Factors]]:
    """A process with a predictor for each state is named with that, as in "occupancy[2]"."""
    return {
        key[0] + key[1].removeprefix(ALL): (key, term) for key, term in factor_terms(bound.designs).items()
    }


@dataclass(frozen=True)
class FittedFactors:
    posterior: Posterior
    term: Factors
    predictors: list[Predictor]  # one a species
    values: np.ndarray  # draws of the term's parameters

    @classmethod
    def of(cls, posterior: Posterior, process: str | None) -> "FittedFactors":
        bound, found = posterior.bound, factors_by_process(posterior.bound)
        if not found:
            raise InputError(
                "The model has no latent factors. Add latent(k=2) to a formula of several species."
            )
        if process not in found and (process is not None or len(found) > 1):
            raise InputError(
                f"The latent factors are in {listing(found)}. Name one, as in process={next(iter(found))!r}."
            )
        key, term = found[process or next(iter(found))]
        predictors = [bound.predictors[key[0], name] for name in term.species]
        return cls(posterior, term, predictors, posterior.pooled[:, bound.parameters.slices[key]])

    @property
    def species(self) -> list[str]:
        return [each.members[0] for each in self.predictors]

    def correlations(self, level: float = 0.95) -> pd.DataFrame:
        loadings, names = self.term.loadings(self.values), np.array(self.species)
        directions = loadings / np.linalg.norm(loadings, axis=2, keepdims=True)
        pairs, tables = np.transpose(np.triu_indices(len(names), 1)), []
        for some in np.array_split(pairs, -(-len(pairs) // _PAIRS_AT_ONCE)):
            draws = np.clip(np.vecdot(directions[:, some[:, 0]], directions[:, some[:, 1]]).round(12), -1, 1)
            index = pd.Index(map(set_key, names[some].tolist()), name="species")
            table = summary_table(draws.reshape(*self.posterior.draws.values.shape[:2], -1), index, level)
            tables.append(pd.DataFrame(np.sort(names[some]), index, ["first", "second"]).join(table))
        return pd.concat(tables)

    def sites(self) -> pd.DataFrame:
        """By site, the columns that the factors read."""
        layout, columns = self.posterior.bound.layout, self.term.inputs()[self.term.name]
        frame = layout.frame(self.predictors[0])[columns].set_axis(
            layout.survey.sites.index[layout.sites_of_rows(self.predictors[0])]
        )
        return frame.dropna().groupby(level=0, sort=False).head(1)

    def at(self, frame: pd.DataFrame, level: float = 0.95) -> np.ndarray:
        """Row by factor by statistic."""
        chunks = (frame.iloc[first : first + _ROWS_AT_ONCE] for first in range(0, len(frame), _ROWS_AT_ONCE))
        return np.vstack(
            [describe(self.term.at(each, self.values, "keep", Unseen()).mT, level) for each in chunks]
        )

    def table(self, level: float) -> pd.DataFrame:
        sites = self.sites()
        ids = pd.MultiIndex.from_product([sites.index, range(1, self.term.k + 1)], names=["site", "factor"])
        return pd.DataFrame(self.at(sites, level).reshape(len(ids), -1), ids, list(STATISTICS)).reset_index()

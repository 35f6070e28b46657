"""Posterior predictive checks and residual checks, in one table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from occzoo.criticism.statistics import STATISTICS, Agreement, Statistic, Summaries
from occzoo.errors import InputError
from occzoo.labels import Look
from occzoo.model.layout import ID_COLUMNS
from occzoo.model.likelihood import Likelihood
from occzoo.model.simulation import replicate
from occzoo.parallel import one_blas_thread
from occzoo.predictors.expressions import level_text
from occzoo.predictors.processes import Predictor, title_of
from occzoo.results.places import aspect, coordinate_names, usual_coordinates
from occzoo.results.posterior import Posterior
from occzoo.results.residuals import Neighbours, Pattern, binned, quantile_bins
from occzoo.seeds import generator

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LEVEL = 0.05
_MOST_COVARIATES, _MOST_LEVELS, _BINS, _DRAWS_FOR_RESIDUALS = 10, 20, 8, 20
_SPATIAL = "Spatial correlation"

Key = tuple[str, str, str]  # the check, the species and the covariate


@dataclass(frozen=True, repr=False)
class Checks:
    """`table` has a row a check. One is `flagged` if `p_adjusted`, which allows for all the others, is at most 5%."""

    table: pd.DataFrame
    replicates: dict[Key, np.ndarray]
    patterns: dict[Key, Pattern]

    @property
    def flagged(self) -> pd.DataFrame:
        return self.table[self.table["flagged"]]

    @property
    def advice(self) -> list[str]:
        """A sentence or two for each kind of check that fails, the clearest first."""
        advice = []
        for (check, suggests), rows in self.flagged.sort_values("p_adjusted").groupby(
            ["check", "suggests"], sort=False
        ):
            where = "; ".join((rows["species"] + " " + rows["covariate"]).str.strip().iloc[:6])
            advice.append(f"{check}{f' ({where})' if where else ''}: {suggests}")
        return advice

    def plot(self, **look: Unpack[Look]) -> "Figure":
        """The checks with the smallest p-values of each kind, and all that are flagged."""
        from occzoo.display.checks import plot_checks
        from occzoo.display.style import styled

        with styled(look):
            return plot_checks(self)

    def __repr__(self) -> str:
        shown = self.table.drop(columns="suggests").to_string(
            float_format="{:.3g}".format, index=False, max_rows=60
        )
        return "\n".join([shown, *(self.advice or ["No check is flagged."])])

    def _repr_html_(self) -> str:
        from occzoo.display.report import checks_view

        return checks_view(self)


@one_blas_thread()
def check(
    posterior: Posterior,
    replicates: int,
    seed: int,
    covariates: Sequence[str] | None,
    coordinates: Sequence[str] | None,
) -> Checks:
    if not isinstance(replicates, int) or not 50 <= replicates <= 100_000:
        raise InputError(f"replicates must be a whole number from 50 to 100,000, not {replicates!r}.")
    patterns = dict(_residual_patterns(posterior, covariates, coordinates))
    rows, drawn = [], {}
    for key, statistic, observed, values in _replicated_statistics(posterior, replicates, seed):
        drawn[key] = values
        rows.append([*key, observed, values.mean(), statistic.p_value(observed, values), statistic.suggests])
    for key, pattern in patterns.items():
        suggests = (
            "Neighbouring sites are alike in a way that the model misses. Add s(x, y) or gp(x, y) to that process."
            if key[0].startswith(_SPATIAL)
            else "The model misses this covariate's effect, or its shape. Add it, or its smooth, to that process."
        )
        rows.append([*key, pattern.statistic, np.nan, pattern.p_value, suggests])
    table = pd.DataFrame(
        rows, columns=["check", "species", "covariate", "observed", "expected", "p_value", "suggests"]
    )
    # Each kind has an equal share of the level, so that hundreds of pairs do not blunt the other checks.
    rivals = table["check"].nunique() * table.groupby("check")["check"].transform("size")
    table.insert(6, "p_adjusted", np.minimum(table["p_value"] * rivals, 1))
    table.insert(7, "flagged", table["p_adjusted"] <= LEVEL)
    table["suggests"] = table["suggests"].where(table["flagged"], "")
    return Checks(table, drawn, patterns)


def _evenly(working: np.ndarray, n: int) -> np.ndarray:
    return working[np.linspace(0, len(working) - 1, n).astype(int)]


def _replicated_statistics(
    posterior: Posterior, n: int, seed: int
) -> Iterator[tuple[Key, Statistic, float, np.ndarray]]:
    """Replicates redraw the states and keep the gaps. One set gives expectations, and another the statistics."""
    bound, rng, working = posterior.bound, generator(seed, "check"), _evenly(posterior.working, n)
    groups: list[Summaries | Agreement] = [Summaries(bound, source) for source in bound.observations]
    groups += [Agreement(bound, pair) for pair in combinations(bound.observations, 2)]
    expected: dict[Any, Any] = {each: {} for each in groups}
    for new in replicate(bound, working, rng):
        for each, sums in expected.items():
            sums |= {name: sums.get(name, 0) + tally / n for name, tally in each.tallies(new.y).items()}
    drawn = [
        {each: each.statistics(new.y, expected[each]) for each in groups}
        for new in replicate(bound, working, rng)
    ]
    for each in groups:
        for name, observed in each.statistics(posterior.survey.y, expected[each]).items():
            values = np.array([own[each][name] for own in drawn], dtype=float)
            statistic = replace(STATISTICS[name], suggests=each.advice.get(name, STATISTICS[name].suggests))
            for at, subject in enumerate(each.subjects(name)):
                key = name + f" ({each.label})" * bool(each.label), subject, ""
                yield key, statistic, float(observed[at]), values[:, at]


def _residual_patterns(
    posterior: Posterior, covariates: Sequence[str] | None, coordinates: Sequence[str] | None
) -> Iterator[tuple[Key, Pattern]]:
    bound, survey = posterior.bound, posterior.survey
    points = _points(posterior, coordinates)
    for name in [covariates] if isinstance(covariates, str) else covariates or []:
        survey.covariates("visit", [name], survey.species[0], np.zeros(len(survey.y), bool))
    neighbours: dict[bytes, Neighbours] = {}
    for predictor, used, residuals in _residuals(posterior):
        site, process = bound.layout.sites_of_rows(predictor)[used], predictor.process
        for name, values in _covariates(posterior, predictor, used, covariates):
            known = values.notna().to_numpy()
            pattern = _against(values[known], residuals[known], site[known])
            yield (title_of(process, " residuals"), predictor.species, name), pattern
        placed = np.isin(np.arange(len(points)), site) & np.isfinite(points).all(axis=1)
        if placed.sum() > 10:
            if (key := placed.tobytes()) not in neighbours:
                neighbours = {key: Neighbours(points[placed])}
            pattern = neighbours[key].correlogram(np.bincount(site, residuals, len(points))[placed])
            yield (f"{_SPATIAL} in {process.replace('_', ' ')}", predictor.species, ""), pattern


def _residuals(posterior: Posterior) -> Iterator[tuple[Predictor, np.ndarray, np.ndarray]]:
    """Each predictor, the rows at which it has a residual, and those residuals."""
    bound, predictors = posterior.bound, list(posterior.bound.predictors.values())
    scores = Likelihood(bound, collapse=False).scores_of(
        predictors, _evenly(posterior.working, _DRAWS_FOR_RESIDUALS)
    )
    for predictor, own in zip(predictors, scores, strict=True):
        # What holds for a whole site is repeated for its sub-units, and read at the first.
        repeats = bound.layout.repeats(predictor)
        used = bound.layout.used(predictor) & (np.arange(len(own)) % repeats == 0)
        yield predictor, used, own[used]


def _against(values: pd.Series, residuals: np.ndarray, site: np.ndarray) -> Pattern:
    if values.dtype.kind in "iufM":
        numbers = (values - values.min()).dt.total_seconds() / 86400 if values.dtype.kind == "M" else values
        return binned(residuals, site, quantile_bins(numbers, _BINS).to_numpy(float), numbers.to_numpy(float))
    codes, levels = pd.factorize(values, sort=True)
    pattern = binned(residuals, site, codes, codes)
    pattern.table["level"] = [level_text(level) for level in levels]
    return pattern


def _covariates(
    posterior: Posterior, predictor: Predictor, used: np.ndarray, asked: Sequence[str] | None
) -> Iterator[tuple[str, pd.Series]]:
    """Those asked for; or else the model's, the season and the survey's others, that can serve at these rows."""
    others = ["season"] * bool(posterior.survey.seasons)
    # A column that an observation reads as a record, such as a person's verdict, follows the residuals anyway.
    skipped = {
        *ID_COLUMNS,
        *(name for each in posterior.bound.observations.values() for name in each.optional_columns),
    }
    others += [name for name in posterior.survey.columns if name not in skipped]
    names = (
        [asked]
        if isinstance(asked, str)
        else dict.fromkeys([*posterior.covariates(), *others])
        if asked is None
        else asked
    )
    found = 0
    for name in names:
        if not posterior.bound.layout.views[predictor.source].serves(
            predictor.kind.level, name, predictor.owner
        ):
            continue
        values = posterior.bound.layout.covariates(predictor, [name], needed=False)[name][used]
        distinct = values.nunique()
        if name == "season" and distinct > _MOST_LEVELS:  # too many to take one by one, so in their order
            values = values.map(level_text).map(posterior.survey.seasons.index).astype(int) + 1
        if distinct > 1 and (values.dtype.kind in "iufM" or distinct <= _MOST_LEVELS):
            yield name, values
            if (found := found + 1) == _MOST_COVARIATES and asked is None:
                return


def _points(posterior: Posterior, coordinates: Sequence[str] | None) -> np.ndarray:
    """Each site's place, or NaN."""
    sites = posterior.survey.sites.select_dtypes("number")
    if not (coordinates or usual_coordinates(list(sites))):
        return np.full((len(sites), 2), np.nan)
    x, y = coordinate_names(list(sites), *(coordinates or ()))
    return np.asarray(sites[[x, y]].to_numpy(float) * [1, aspect(sites[y])])

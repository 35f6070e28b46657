"""Posterior predictive checks and residual checks, in one table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from occzoo.criticism.statistics import STATISTICS, Summaries
from occzoo.errors import InputError
from occzoo.predictors.expressions import level_text
from occzoo.results.fit import Fit
from occzoo.results.places import aspect, coordinate_names
from occzoo.results.residuals import Pattern, binned, correlogram, quantile_bins
from occzoo.seeds import generator
from occzoo.zoo.assembly import Likelihood
from occzoo.zoo.binding import ID_COLUMNS
from occzoo.zoo.simulation import replicate
from occzoo.zoo.structure import Predictor

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LEVEL = 0.05
_MOST_COVARIATES, _MOST_LEVELS, _BINS, _DRAWS_FOR_RESIDUALS = 10, 20, 8, 20
_SPATIAL = "Spatial correlation"

Key = tuple[str, str, str]  # the check, the species and the covariate


@dataclass(frozen=True, repr=False)
class Checks:
    """`table` has a row a check. One is `flagged` if its p-value is under 5% divided by the checks of its kind."""

    table: pd.DataFrame
    replicates: dict[Key, np.ndarray]
    patterns: dict[Key, Pattern]

    @property
    def flagged(self) -> pd.DataFrame:
        return self.table[self.table["flagged"]]

    @property
    def advice(self) -> list[str]:
        """A sentence or two for each kind of check that fails."""
        advice = []
        for (check, suggests), rows in self.flagged.groupby(["check", "suggests"], sort=False):
            where = "; ".join((rows["species"] + " " + rows["covariate"]).str.strip().iloc[:6])
            advice.append(f"{check}{f' ({where})' if where else ''}: {suggests}")
        return advice

    def plot(self) -> "Figure":
        """The checks with the smallest p-values of each kind, and all that are flagged."""
        from occzoo.display.checks import plot_checks

        return plot_checks(self)

    def __repr__(self) -> str:
        shown = self.table.drop(columns="suggests").to_string(
            float_format="{:.3g}".format, index=False, max_rows=60
        )
        return "\n".join([shown, *(self.advice or ["No check is flagged."])])

    def _repr_html_(self) -> str:
        from occzoo.display.report import checks_view

        return checks_view(self)


def check(
    fit: Fit, replicates: int, seed: int, covariates: Sequence[str] | None, coordinates: Sequence[str] | None
) -> Checks:
    if not isinstance(replicates, int) or not 50 <= replicates <= 100_000:
        raise InputError(f"replicates must be a whole number from 50 to 100,000, not {replicates!r}.")
    patterns = dict(_residual_patterns(fit, covariates, coordinates))
    rows, drawn = [], {}
    for key, observed, values in _replicated_statistics(fit, replicates, seed):
        above, below = (
            (1 + np.sum(side)) / (1 + len(values)) for side in (values >= observed, values <= observed)
        )
        statistic, drawn[key] = STATISTICS[key[0]], values
        sides = 1 + statistic.two_sided
        p_value = min(1, 2 * min(above, below)) if statistic.two_sided else above
        rows.append([*key, observed, values.mean(), p_value, sides / (1 + len(values)), statistic.suggests])
    for key, pattern in patterns.items():
        suggests = (
            "Neighbouring sites are alike in a way that the model misses. Add s(x, y) or gp(x, y) to that process."
            if key[0].startswith(_SPATIAL)
            else "The model misses this covariate's effect, or its shape. Add it, or its smooth, to that process."
        )
        rows.append([*key, pattern.statistic, np.nan, pattern.p_value, 0.0, suggests])
    table = pd.DataFrame(
        rows,
        columns=["check", "species", "covariate", "observed", "expected", "p_value", "least", "suggests"],
    )
    # A value beyond every replicate is flagged, however many checks share the 5%.
    threshold = np.maximum(LEVEL / table.groupby("check")["check"].transform("size"), table.pop("least"))
    table.insert(6, "flagged", table["p_value"] <= threshold)
    return Checks(table, drawn, patterns)


def _evenly(working: np.ndarray, n: int) -> np.ndarray:
    return working[np.linspace(0, len(working) - 1, n).astype(int)]


def _replicated_statistics(fit: Fit, n: int, seed: int) -> Iterator[tuple[Key, float, np.ndarray]]:
    """Replicates redraw the states and keep the gaps. One set gives expectations, and another the statistics."""
    bound, rng, working = fit.bound, generator(seed, "check"), _evenly(fit.working, n)
    summaries = Summaries(bound, fit.model.response.detections(fit.survey))
    expected: dict[str, Any] = {}
    for _, y in replicate(bound, working, rng):
        expected = {name: expected.get(name, 0) + tally / n for name, tally in summaries.tallies(y).items()}
    drawn = [summaries.statistics(y, expected) for _, y in replicate(bound, working, rng)]
    for name, observed in summaries.statistics(fit.survey.y, expected).items():
        values = np.array([each[name] for each in drawn], dtype=float)
        for at, subject in enumerate(summaries.subjects(name)):
            yield (name, subject, ""), float(observed[at]), values[:, at]


def _residual_patterns(
    fit: Fit, covariates: Sequence[str] | None, coordinates: Sequence[str] | None
) -> Iterator[tuple[Key, Pattern]]:
    bound, survey = fit.bound, fit.survey
    likelihood, points = Likelihood(bound, collapse=False), _points(fit, coordinates)
    leading = {
        each[0].process for c in bound.components for each in (c.state_predictors, c.observation_predictors)
    }
    for name in [covariates] if isinstance(covariates, str) else covariates or []:
        survey.covariates("visit", [name], survey.species[0], np.zeros(len(survey.y), bool))
    for predictor in (predictor for predictor in bound.predictors.values() if predictor.process in leading):
        used = bound.used(predictor)
        residuals = likelihood.scores(predictor, _evenly(fit.working, _DRAWS_FOR_RESIDUALS))[used]
        site = bound.sites_of_rows(predictor)[used]
        for name, values in _covariates(fit, predictor, covariates):
            known = values[used].notna().to_numpy()
            pattern = _against(values[used][known], residuals[known], site[known])
            yield (f"{predictor.process.capitalize()} residuals", predictor.species, name), pattern
        if (
            points is not None
            and (placed := np.isin(np.arange(len(points)), site) & np.isfinite(points).all(axis=1)).sum() > 10
        ):
            pattern = correlogram(np.bincount(site, residuals, len(points))[placed], points[placed])
            yield (f"{_SPATIAL} in {predictor.process}", predictor.species, ""), pattern


def _against(values: pd.Series, residuals: np.ndarray, site: np.ndarray) -> Pattern:
    if values.dtype.kind in "iufM":
        numbers = (values - values.min()).dt.total_seconds() / 86400 if values.dtype.kind == "M" else values
        return binned(residuals, site, quantile_bins(numbers, _BINS).to_numpy(float), numbers.to_numpy(float))
    codes, levels = pd.factorize(values, sort=True)
    pattern = binned(residuals, site, codes, codes)
    pattern.table["level"] = [level_text(level) for level in levels]
    return pattern


def _covariates(
    fit: Fit, predictor: Predictor, asked: Sequence[str] | None
) -> Iterator[tuple[str, pd.Series]]:
    """Those asked for; or else the model's, then the survey's others, that can serve at the predictor's level."""
    others = (name for name in fit.survey.columns if name not in ID_COLUMNS)
    names = (
        [asked]
        if isinstance(asked, str)
        else dict.fromkeys([*fit.covariates, *others])
        if asked is None
        else asked
    )
    found = 0
    for name in names:
        try:
            values = fit.bound.covariates(predictor, [name], needed=False)[name]
        except InputError:
            continue
        distinct = values[fit.bound.used(predictor)].nunique()
        if distinct > 1 and (values.dtype.kind in "iufM" or distinct <= _MOST_LEVELS):
            yield name, values
            if (found := found + 1) == _MOST_COVARIATES and asked is None:
                return


def _points(fit: Fit, coordinates: Sequence[str] | None) -> np.ndarray | None:
    sites = fit.survey.sites.select_dtypes("number")
    try:
        x, y = coordinate_names(list(sites), *(coordinates or ()))
    except InputError:
        if coordinates:
            raise
        return None
    return np.asarray(sites[[x, y]].to_numpy(float) * [1, aspect(sites[y])])

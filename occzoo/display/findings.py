"""What a fit found, in sentences on the scale of its predictions."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice
from typing import Any

import numpy as np
import pandas as pd

from occzoo.display.captions import output_labels, profile_note, sentences, settings_text
from occzoo.errors import InputError
from occzoo.model.structure import Quantity
from occzoo.observations.base import Records
from occzoo.predictors.processes import Predictor, title_of
from occzoo.results.efforts import at_full_effort
from occzoo.results.factors import factors_by_process
from occzoo.results.fit import Fit, posterior_of
from occzoo.results.interactions import interaction_profile
from occzoo.results.profiles import Profile
from occzoo.results.requests import find_quantity
from occzoo.results.typical import Covariate
from occzoo.results.wording import estimate, in_prose

MOST_SENTENCES = 24  # of each kind
_BOUNDS = [0.025, 0.975]
_LOW_TO_HIGH = [0.1, 0.5, 0.9]
_MOST_LEVELS = 12


def _is_clear(draws: np.ndarray) -> bool:
    return bool(np.prod(np.sign(np.quantile(draws, _BOUNDS))) > 0)


def _shown(draws: np.ndarray) -> str:
    return estimate(draws.mean(), *np.quantile(draws, _BOUNDS))


def _how_often_seen(records: Records) -> str:
    """The first process, unless the observation derives a detection probability, as from distances."""
    process = records.predictors[0].process
    source, dot, _ = process.rpartition(".")
    return f"{source}{dot}detection" if "detection" in records.observation.summaries() else process


@dataclass(frozen=True)
class Finding:
    text: str
    note: str = ""  # on what the other covariates were


@dataclass(frozen=True)
class Findings:
    fit: Fit

    def averages(self) -> pd.DataFrame:
        """Of the state over the surveyed sites and seasons, and of each source's detection or rate over its visits."""
        bound = posterior_of(self.fit).bound
        names = ["abundance"] * (self.fit.model.state_kind == "number") + ["occupancy"]
        names += dict.fromkeys(map(_how_often_seen, bound.records))
        columns: dict[str, dict[str, str]] = {}
        for name in names:
            try:
                rows = self.fit.average(name, progressbar=False)
            except InputError:  # as where a dynamic model lacks the covariates of unsurveyed seasons
                continue
            quantity = find_quantity(bound, name, None, None, "response")
            # The average is over all seasons.
            title = title_of(name) if quantity.first_season else quantity.title
            if any(at_full_effort(bound, quantity.predictors).values()):
                title += f", at {settings_text({'effort': bound.layout.full_efforts[quantity.source]})}"
            texts = [estimate(*row) for row in rows[["mean", "lower", "upper"]].to_numpy()]
            species = quantity.outputs.get("species", [""] * len(texts))
            others = {axis: labels for axis, labels in quantity.outputs.items() if axis != "species"}
            parts = [
                ", ".join(f"{axis} {labels[at]}" for axis, labels in others.items())
                for at in range(len(texts))
            ]
            for owner, part, text in zip(species, parts, texts, strict=True):
                columns.setdefault(title + f" ({part})" * bool(part), {})[
                    owner if len(self.fit.survey.species) > 1 else ""
                ] = text
        table = pd.DataFrame(columns).fillna("")
        return table.rename_axis("species").reset_index(drop=len(self.fit.survey.species) == 1)

    @cached_property
    def by_kind(self) -> dict[str, list[Finding]]:
        """One more than `MOST_SENTENCES` of a kind means that there are more."""
        kinds = {
            "Interactions": self._interactions(),
            "Residual correlations": self._correlations(),
            "Change over the seasons": self._changes(),
            "Effects": self._effects(),
        }
        return {kind: own for kind, each in kinds.items() if (own := list(islice(each, MOST_SENTENCES + 1)))}

    def _profile(self, quantity: Quantity, stated: pd.DataFrame) -> tuple[np.ndarray, str]:
        """Draw by row by output, and how the other covariates were dealt with."""
        profile = Profile(own := posterior_of(self.fit), quantity, stated)
        return np.concatenate(list(profile.chunks()), axis=1), profile_note(own.bound, [profile], {})

    def _changes(self) -> Iterator[Finding]:
        measure = "abundance" if self.fit.model.state_kind == "number" else "occupancy"
        if len(self.fit.survey.seasons) < 2:
            return
        try:
            rows = self.fit.change(measure=measure)
        except InputError:  # the seasons have no order, or lack covariates
            return
        for row in rows[rows["lower"] * rows["upper"] > 0].to_dict("records"):
            whose = f" of {row['species']}" if row.get("species") else ""
            size = estimate(row["mean"], row["lower"], row["upper"])
            yield Finding(
                f"From season {row['first']} to {row['last']}, mean {measure}{whose} changed by {size} per cent."
            )

    def _covariates(self, predictors: list[Predictor]) -> Iterator[tuple[str, Covariate]]:
        """Those with an effect to put in a sentence: no group, coordinate, offset or trait."""
        own = posterior_of(self.fit)
        terms = (term for each in predictors for term in own.bound.evaluator.terms(each))
        plain = (term for term in terms if not term.has_groups and not term.surface(set()))
        used = {name for term in plain for names in term.inputs().values() for name in names}
        for name, covariate in own.covariates(predictors[0].source).items():
            if name in used - set(own.survey.traits) and not covariate.is_offset:
                yield name, covariate

    def _effects(self) -> Iterator[Finding]:
        bound = posterior_of(self.fit).bound
        bearing = {
            name: [each for each in bound.predictors.values() if each.process == name]
            for name in bound.processes
        }
        if bound.model.state_kind == "class":  # states can trade places while occupancy stays
            bearing["state"] = bearing["occupancy"]
        for process, predictors in bearing.items():
            for name, covariate in self._covariates(predictors) if predictors else ():
                quantity = find_quantity(bound, process, None, None, "response")
                if (name == "season" and quantity.first_season) or len(covariate.levels or ()) > _MOST_LEVELS:
                    continue
                values = covariate.levels or _low_to_high(covariate.values)
                draws, note = self._profile(quantity, pd.DataFrame({name: values}))
                for label, own in zip(output_labels(quantity), draws.transpose(2, 1, 0), strict=True):
                    if chosen := _telling(own, bool(covariate.levels)):
                        points = (
                            f"{_shown(own[at])} at {settings_text({name: values[at]})}" for at in chosen
                        )
                        yield Finding(
                            f"{quantity.title}{f' for {label}' * bool(label)} is {in_prose(points)}.", note
                        )

    def _correlations(self) -> Iterator[Finding]:
        """The strongest first. With one factor each is 1 or -1, so only its sign is a finding."""
        for process, (_, factors) in factors_by_process(posterior_of(self.fit).bound).items():
            rows = self.fit.correlations(process).query("lower * upper > 0")
            for row in rows.sort_values("mean", key=abs, ascending=False).to_dict("records"):
                size = f": their correlation is {estimate(row['mean'], row['lower'], row['upper'])}"
                yield Finding(
                    f"Beyond the covariates, {title_of(process).lower()} of {row['first']} tends to be "
                    f"{'high' if row['mean'] > 0 else 'low'} where that of {row['second']} is high"
                    f"{size if factors.k > 1 else ''}."
                )

    def _interactions(self) -> Iterator[Finding]:
        own = posterior_of(self.fit)
        for process in dict.fromkeys(
            each.process for each in own.bound.predictors.values() if len(each.members) == 2
        ):
            profile = interaction_profile(own, process, {})
            for predictor, draws in zip(
                profile.quantity.predictors, next(profile.chunks())[:, 0].T, strict=True
            ):
                if len(predictor.members) == 2 and _is_clear(draws):
                    yield self._interaction(predictor, draws, profile_note(own.bound, [profile], {}))

    def _interaction(self, predictor: Predictor, draws: np.ndarray, note: str) -> Finding:
        bound, (species, other) = posterior_of(self.fit).bound, predictor.members
        shifted = predictor.process.removesuffix("interaction").removesuffix("_") or "occupancy"
        by_visit = predictor.kind.level == "visit" and predictor.kind.among == "sets"
        state = "was present the season before" if predictor.kind.slots == "left" else "is present"
        shift = f"The {title_of(predictor.process).lower()} {predictor.species} is {_shown(draws)}."
        try:
            quantities = [
                find_quantity(
                    bound,
                    shifted,
                    species,
                    {other: by_visit or was},
                    "response",
                    None,
                    {other: was} if by_visit else None,
                )
                for was in (True, False)
            ]
        except InputError:  # the model has no such conditional probability
            return Finding(shift, note)
        (with_it, note), (without, _) = (self._profile(each, pd.DataFrame(index=[0])) for each in quantities)
        where, otherwise = (
            (f"on a visit that records {other}", "on one that misses it")
            if by_visit
            else (f"where {other} {state}", "elsewhere")
        )
        text = f"{title_of(shifted)} of {species} is {_shown(with_it)} {where}, and {_shown(without)} {otherwise}."
        return Finding(text, sentences(shift, "In the first season." * quantities[0].first_season, note))


def _low_to_high(values: pd.Series) -> list[Any]:
    """Observed values at the 10th, 50th and 90th percentiles; or the extremes, where those are all alike."""
    chosen = values.quantile(_LOW_TO_HIGH, interpolation="nearest").drop_duplicates()
    return list(chosen) if len(chosen) > 1 else [values.min(), values.max()]


def _telling(draws: np.ndarray, are_levels: bool) -> list[int]:
    """The rows to quote: none unless two differ clearly, and the middle of a slope only where it turns."""
    rows = list(range(len(draws)))
    if not are_levels and abs(np.sign(np.diff(draws.mean(axis=1))).sum()) == len(rows) - 1:
        rows = [0, rows[-1]]
    return rows if any(_is_clear(draws[a] - draws[b]) for a, b in combinations(rows, 2)) else []

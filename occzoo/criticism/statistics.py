"""Summaries of a survey's records that a model should be able to reproduce."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from occzoo.model.binding import BoundModel
from occzoo.model.structure import recorded_species
from occzoo.observations.responses import by_species

MOST_PERIODS = 6  # longer histories are pooled, or nearly every one would be unique
MOST_SPECIES_IN_PAIRS = 20
_RARE = 2  # expected sites
_IN_THE_TAIL = 40  # replicates
_TAIL_POWER = 1.5  # a normal's 2 makes p-values too small, and an exponential's 1 hides plain misfits


@dataclass(frozen=True)
class Statistic:
    two_sided: bool
    suggests: str

    def p_value(self, observed: float, replicates: np.ndarray) -> float:
        # Counts and sums of squares have a tail no heavier than a normal's below, and their square roots above.
        tails = [_chance_of_reaching(observed**0.5, replicates**0.5)]
        tails += [_chance_of_reaching(-observed, -replicates)] if self.two_sided else []
        return min(1.0, len(tails) * min(tails))


def _chance_of_reaching(observed: float, replicates: np.ndarray) -> float:
    """The share of replicates that are as large. Beyond them all, a fitted tail carries it on."""
    share = float(1 + np.sum(replicates >= observed)) / (1 + len(replicates))
    if observed <= replicates.max():
        return share
    distances = np.maximum(np.sort([*replicates, observed]) - np.median(replicates), 0) ** _TAIL_POWER
    beyond = distances - distances[-2 - min(_IN_THE_TAIL, len(replicates) // 4)]
    excess = beyond[:-1][beyond[:-1] > 0]
    if not len(excess):
        return share
    # Where an exponential's scale is estimated from these few, the next excess has this Lomax distribution.
    return share * min(1.0, (1 + len(excess)) * float(1 + beyond[-1] / excess.sum()) ** -len(excess))


STATISTICS = {
    "MacKenzie-Bailey": Statistic(
        False,
        "Detection histories are too common or too rare. Detection may differ between sites or visits in a way "
        "that the model lacks, or sites may not be closed.",
    ),
    "Freeman-Tukey by site": Statistic(
        False,
        "Sites with detections differ more in their totals than the model allows. Add site covariates or "
        "(1|site) to detection, or let abundance vary.",
    ),
    "Freeman-Tukey by visit": Statistic(
        False,
        "Some visits or seasons yield more than others. Add date, weather or factor(visit) to detection.",
    ),
    "Adjacent repeats": Statistic(
        True,
        "Detections follow one another more, or less, often than by chance, so visits are not independent. "
        "Pool them into longer occasions.",
    ),
    "Sites with both": Statistic(
        True,
        "The pair shares more, or fewer, sites than the model allows. Add an interaction or a shared covariate.",
    ),
    "Visits with both": Statistic(
        True,
        "The pair is seen together on more, or fewer, visits than the model allows. Try "
        'detection_model="joint", or a visit covariate that both follow.',
    ),
    "Sites found by both sources": Statistic(
        True,
        "The sources disagree about the state: they find the species at the same sites less, or more, often than the "
        "model allows. Check that they mean the same sites, area and time. One may have false positives, or detection "
        "may differ between sites for both. Fit each alone with survey.select(source=).",
    ),
    "Occupancy by each source": Statistic(
        True,
        "The sources disagree about the state: taken alone, they imply different occupancies. One may "
        "favour good habitat, cover a larger area or have false positives. Add what tells their sites apart to the "
        "state's formula, or fit each alone with survey.select(source=).",
    ),
}

Tallies = dict[str, np.ndarray]  # each has species along its last axis


class Summaries:
    """Statistics of any records of one source, with the survey's design. Some compare tallies with expectations."""

    def __init__(self, bound: BoundModel, source: str) -> None:
        layout, self.label, self.advice = bound.layout, source, bound.observations[source].advice
        survey, rows = layout.views[source], layout.rows_of(source)
        self.species = recorded_species(survey) if source else list(survey.species)
        cells = np.ix_(rows, np.isin(survey.species, self.species))
        found = bound.observations[source].response.detections(survey)
        self._detected = lambda y: found(layout.masked(y, source))[cells]
        self._unit = np.unique(layout.unit_of_visit[rows], return_inverse=True)[1]
        visit = survey.visits["visit"].to_numpy()[rows]
        occasions = pd.DataFrame({"season": survey.season_index[rows], "visit": visit})
        self._occasion = occasions.groupby(list(occasions)).ngroup().to_numpy()
        rank = np.unique(visit, return_inverse=True)[1]
        self._period = rank if rank.max() < MOST_PERIODS else rank * MOST_PERIODS // (rank.max() + 1)
        self._recorded = ~np.isnan(survey.y[cells])
        self._cohorts = [
            np.unique(column, return_inverse=True)[1] for column in self._histories(self._recorded).T
        ]
        follows = (np.diff(self._unit) == 0) & (np.diff(visit) == 1)
        self._adjacent = follows[:, None] & self._recorded[1:] & self._recorded[:-1]
        self._has_totals = bool((by_species(survey, "trials", survey.species) != 1).any())
        commonest = np.argsort(-(self._detected(survey.y) > 0).sum(axis=0), kind="stable")[
            :MOST_SPECIES_IN_PAIRS
        ]
        self._pairs = np.array(list(combinations(sorted(commonest), 2)), dtype=int).reshape(-1, 2).T

    @staticmethod
    def _sums(group: np.ndarray, values: np.ndarray, size: int = 0) -> np.ndarray:
        return np.column_stack([np.bincount(group, column, size) for column in values.T])

    def _histories(self, marks: np.ndarray) -> np.ndarray:
        """Unit by species: a bit for each period that has a mark."""
        by_period = self._sums(
            self._unit * MOST_PERIODS + self._period, marks, int(self._unit.max() + 1) * MOST_PERIODS
        )
        return (1 << np.arange(MOST_PERIODS)) @ (by_period.reshape(-1, MOST_PERIODS, marks.shape[1]) > 0)

    def tallies(self, y: np.ndarray) -> Tallies:
        counts = self._detected(y)
        by_unit, size = (
            self._sums(self._unit, counts),
            (max(each.max() for each in self._cohorts) + 1) << MOST_PERIODS,
        )
        kinds = (
            (cohort << MOST_PERIODS) + history
            for cohort, history in zip(self._cohorts, self._histories(counts).T, strict=True)
        )
        return {
            "histories": np.column_stack([np.bincount(kind, minlength=size) for kind in kinds]),
            "by_unit": by_unit,
            "seen": by_unit > 0,
            "by_occasion": self._sums(self._occasion, counts),
        }

    def statistics(self, y: np.ndarray, expected: Tallies) -> dict[str, np.ndarray]:
        """Each statistic, by species or by pair."""
        own, seen = self.tallies(y), self._detected(y) > 0
        chi_square = np.array(
            [
                self._chi_square(*pair)
                for pair in zip(own["histories"].T, expected["histories"].T, strict=True)
            ]
        )
        if_seen = np.maximum(expected["by_unit"] / np.maximum(expected["seen"], 1e-9), 1)
        by_site = (own["seen"] * (own["by_unit"] ** 0.5 - if_seen**0.5) ** 2).sum(axis=0) / np.maximum(
            own["seen"].sum(axis=0), 1
        )
        # Scaled to the same total, or the number of sites that happen to be occupied would swamp the pattern.
        scaled = (
            expected["by_occasion"]
            * own["by_occasion"].sum(axis=0)
            / np.maximum(expected["by_occasion"].sum(axis=0), 1e-9)
        )
        found = {
            "MacKenzie-Bailey": chi_square,
            "Freeman-Tukey by site": by_site,
            "Freeman-Tukey by visit": ((own["by_occasion"] ** 0.5 - scaled**0.5) ** 2).sum(axis=0),
        }
        if self._adjacent.any():
            after_one = self._adjacent & seen[:-1]
            found["Adjacent repeats"] = (after_one & seen[1:]).sum(axis=0) / np.maximum(
                after_one.sum(axis=0), 1
            )
        if self._pairs.size:
            first, second = self._pairs
            found["Sites with both"] = (own["seen"][:, first] & own["seen"][:, second]).sum(axis=0)
            if not self._has_totals:
                found["Visits with both"] = (seen[:, first] & seen[:, second]).sum(axis=0)
        return found

    @staticmethod
    def _chi_square(observed: np.ndarray, expected: np.ndarray) -> float:
        """Rare histories would add only noise, so they are pooled by their number of detections."""
        cell = np.arange(len(expected))
        pooled = np.where(
            expected < _RARE, len(cell) + np.bitwise_count(cell % (1 << MOST_PERIODS)).astype(int), cell
        )
        observed, expected = np.bincount(pooled, observed), np.bincount(pooled, expected)
        # Half a history is added so that a cell which no replicate happened to fill does not decide the test.
        return float(((observed - expected) ** 2 / (expected + 0.5)).sum())

    def subjects(self, statistic: str) -> list[str]:
        if not statistic.endswith("with both"):
            return list(self.species)
        return [":".join(sorted([self.species[a], self.species[b]])) for a, b in self._pairs.T]


class Agreement:
    """Whether two sources find each species that both record at the same sites, and imply the same occupancy."""

    advice: dict[str, str] = {}

    def __init__(self, bound: BoundModel, sources: tuple[str, str]) -> None:
        self._layout, self._detected, self.label = bound.layout, bound.detector(), " and ".join(sources)
        self._rows = [bound.layout.rows_of(source)[:, None] for source in sources]
        own = (
            bound.layout.masked(by_species(bound.layout.views[name], "trials", bound.survey.species), name)
            for name in sources
        )
        self._trials = np.nansum(list(own), axis=0) * ~np.isnan(bound.survey.y)
        self._visits = self._by_unit(self._trials)
        one, other = (each > 0 for each in self._visits)
        self._shared, self._names = one & other, np.array(bound.survey.species)
        self._species = {
            "Sites found by both sources": self._shared.any(axis=0),
            "Occupancy by each source": one.any(axis=0) & other.any(axis=0),
        }

    def _by_unit(self, values: np.ndarray) -> list[np.ndarray]:
        """For each source, the sums: unit by species."""
        unit = self._layout.unit_of_visit
        return [np.column_stack([np.bincount(unit, own) for own in (values * rows).T]) for rows in self._rows]

    def tallies(self, y: np.ndarray) -> Tallies:
        return {}

    def statistics(self, y: np.ndarray, expected: Tallies) -> dict[str, np.ndarray]:
        hits = self._by_unit(np.minimum(self._detected(y), self._trials))
        found = [(each > 0) & self._shared for each in hits]
        both, either = np.all(found, axis=0).sum(axis=0), np.any(found, axis=0).sum(axis=0)
        one, other = map(self._occupancy, hits, self._visits)
        shares = both / np.maximum(either, 1), one / (one + other)
        return {name: share[kept] for (name, kept), share in zip(self._species.items(), shares, strict=True)}

    @staticmethod
    def _occupancy(hits: np.ndarray, visits: np.ndarray) -> np.ndarray:
        """By moments: a visit finds it with the chance psi p, and two visits do with psi p^2.

        Unlike the share of sites with a detection, this does not move with p, so a fit cannot absorb it there.
        """
        once, twice = (
            (found.sum(axis=0) + 0.5) / (tried.sum(axis=0) + 1)
            for found, tried in [(hits, visits), (hits * (hits - 1), visits * (visits - 1))]
        )
        return np.asarray(once**2 / twice)

    def subjects(self, statistic: str) -> list[str]:
        return list(self._names[self._species[statistic]].tolist())

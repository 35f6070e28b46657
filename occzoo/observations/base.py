"""What every observation provides, and how it is tied to species."""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import expit

from occzoo import tensors as pt
from occzoo.errors import InputError
from occzoo.observations.levels import Levels
from occzoo.observations.responses import NUMBERS, Response
from occzoo.observations.visits import Steps, Visits
from occzoo.predictors.processes import Described, Predictor
from occzoo.runtime.definitions import gradients
from occzoo.runtime.elementary import IMPOSSIBLE
from occzoo.runtime.program import Callback, Scratch
from occzoo.states.base import Eta
from occzoo.survey import Survey
from occzoo.tensors import Tensor, compiled, on_arrays

INVERSE_LINKS: dict[str, Any] = {"logit": expit, "log": np.exp, "identity": np.asarray}
_DEFINITION = ("dist", "log_probability", "draw", "draw_columns")


class Summary(NamedTuple):
    """A probability to predict, from all of an observation's predictors: one value, or one for each of `states`."""

    title: str
    compute: Callable[[np.ndarray], np.ndarray]
    states: Sequence[str] = ()


@dataclass(frozen=True)
class Observation(Described):
    """What a visit records of one species, given the state.

    A subclass is a frozen dataclass with a formula field for each of its `processes`. It defines `dist`; or else
    `log_probability` and `draw`. Their `eta` has each process's predictor, on the link scale, and `n` is the state:
    1 where the species is present, or the number of individuals. Where it is absent, y is `nothing`.

    Example:
        >>> from dataclasses import dataclass
        >>> @dataclass(frozen=True)
        ... class Calls(oz.Observation):
        ...     rate: str = "~ 1"
        ...     processes = {"rate": oz.Process("visit", "log", "The log of the calls in a full visit.")}
        ...
        ...     def dist(self, eta, n, visits):
        ...         return pm.Poisson.dist(n * visits.share * pm.math.exp(eta[0]))
        >>> oz.Occupancy(observation=Calls()).simulate(oz.design(20, visits=3), seed=1)
    """

    sees: ClassVar[tuple[str, ...]] = ("presence", "number")  # the kinds of state that it makes sense under
    columns: ClassVar[tuple[str, ...]] = ()  # numeric visit columns that the definition reads from `visits`
    optional_columns: ClassVar[
        dict[str, float]
    ] = {}  # others, each with the value that stands for its absence
    figures: ClassVar[tuple[str, ...]] = ()  # the methods of Fit that draw it, for the report
    pools_visits: ClassVar[bool] = (
        False  # whether its kernel adds up the records of visits that are otherwise alike
    )
    is_sequential: ClassVar[bool] = False  # whether a record depends on the unit's earlier ones
    unscaled: ClassVar[
        tuple[str, ...]
    ] = ()  # processes in which naming effort does not replace the visit's share
    needs_repeats: ClassVar[bool] = True  # to tell absence from being missed
    visits_in_words: ClassVar[str] = "visits"
    advice: ClassVar[dict[str, str]] = {}  # for a failed check, by its name, where the usual would not suit

    def __init_subclass__(cls) -> None:
        """A class that defines its records anew inherits no other part of its parent's definition."""
        cls.columns, cls.sees = (
            (each,) if isinstance(each, str) else each for each in (cls.columns, cls.sees)
        )
        if {"dist", "log_probability"} & set(vars(cls)):
            for name in set(_DEFINITION) - set(vars(cls)):
                setattr(cls, name, getattr(Observation, name))

    def words(self, state_kind: str) -> str:
        return self.in_words

    def dist(self, eta: Eta, n: Tensor, visits: Visits) -> Tensor:
        """The PyMC distribution of a record, as in `pm.Poisson.dist(...)`. The arguments broadcast together."""
        raise InputError(f"{type(self).__name__} must define dist, or else both log_probability and draw.")

    def log_probability(self, y: Tensor, eta: Eta, n: Tensor, visits: Visits) -> Tensor:
        import pymc as pm

        return pm.logp(self.dist(eta, n, visits), y)

    def draw(self, eta: np.ndarray, n: np.ndarray, visits: Visits, rng: np.random.Generator) -> np.ndarray:
        """A record for each visit, from NumPy arrays. Here `n` may be 0."""
        names, n_predictors = list(visits.amounts), len(eta)

        def records(eta: Tensor, n: Tensor, *amounts: Tensor) -> Tensor:
            own = Visits(None, dict(zip(names, amounts, strict=True)))
            return self.dist(pt.rows(eta, n_predictors), n, own)

        function = compiled((self.identity, "draw"), records, 2, *[1] * (1 + len(names)))
        y = function(
            eta, n if self.has_false_records else np.maximum(n, 1), *visits.amounts.values(), rng=rng
        )
        return np.where((n > 0) | self.has_false_records, y, self.nothing(visits))

    def nothing(self, visits: Visits) -> Tensor:
        """The record of a visit that found nothing."""
        return 0.0

    def kernel(self, visits: Visits, seen: np.ndarray, table: Scratch) -> Steps | None:
        """A faster definition. For each state, `seen` has n, then the presence of each species that shifts it."""
        return None

    @property
    def response(self) -> Response:
        """What y may be."""
        return NUMBERS

    @property
    def has_false_records(self) -> bool:
        """Whether something may be recorded where the species is absent. Then the definition sees n = 0 too."""
        return False

    @property
    def ordered(self) -> list[tuple[str, str]]:
        """Pairs of processes, the first below the second at the average row, or presence and absence could swap."""
        return []

    def summaries(self) -> dict[str, Summary]:
        """What can be predicted of a visit, beyond each process."""
        return {}

    def as_scored(self, visits: Visits) -> list[np.ndarray]:
        """What the likelihood is of. Fits compare only where this is the same."""
        return [visits.y, visits.trials]

    def require_fitting(self, survey: Survey, uses_effort: bool) -> None:
        """Refuse a survey, of one source, for any reason beyond its kind of y."""

    def notices(self, survey: Survey) -> list[str]:
        """What in one source's records casts doubt on a fit."""
        return []

    def prior_place(self, process: str, survey: Survey, species: str) -> tuple[float, float]:
        """The centre of a process's default priors, on the link scale, and their scale."""
        return 0.0, 1.0

    def fewest_present(self, visits: Visits) -> int:
        """How many individuals these records prove in the fullest unit."""
        return 1

    def draw_columns(
        self, eta: np.ndarray, n: np.ndarray, visits: Visits, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        """`draw` as "y", with any columns that are records too."""
        return {"y": self.draw(eta, n, visits, rng)}

    def records(self, species: tuple[str, ...], predictors: Sequence[Predictor]) -> list["Records"]:
        """The records of some species that share a state."""
        own = {name: [p for p in predictors if p.members[0] == name] for name in species}
        return [Records(self, (name,), each) for name, each in own.items() if each]

    @property
    def identity(self) -> tuple[Any, ...]:
        """Equal where the definitions are, whatever the formulas."""
        flags = {name: value for name, value in self.settings().items() if name not in self.processes}
        return type(self), tuple(self.active_processes()), pickle.dumps(flags)


@dataclass(frozen=True)
class Records:
    """One observation's records of one species. Other species' presence may shift the first predictor.

    Its methods take `seen`: a row for each state or visit, and a column for each of the `watched` species.
    """

    observation: Observation
    species: tuple[str, ...]
    predictors: Sequence[Predictor]

    @property
    def source(self) -> str:
        return self.predictors[0].source

    @property
    def shifts(self) -> list[int]:
        return [at for at, predictor in enumerate(self.predictors) if predictor.kind.among == "directions"]

    @property
    def watched(self) -> tuple[str, ...]:
        return (*self.species, *(self.predictors[at].members[1] for at in self.shifts))

    @property
    def leading(self) -> Sequence[Predictor]:
        """The predictors that bear on the first process."""
        return [self.predictors[at] for at in (0, *self.shifts)]

    @property
    def scaled(self) -> list[Predictor]:
        """The predictors of the processes that effort bears on."""
        return [p for p in self.predictors if p.process.rpartition(".")[2] not in self.observation.unscaled]

    def arrange(self, by_species: np.ndarray) -> np.ndarray:
        """A visit-by-species array as the definition takes it."""
        return by_species[:, 0]

    def _shifted(self, eta: Eta, others: Eta) -> list[Tensor]:
        own = [eta[at] for at in range(len(self.predictors)) if at not in self.shifts]
        return [sum((z * eta[at] for at, z in zip(self.shifts, others, strict=True)), own[0]), *own[1:]]

    def log_probability(self, y: Tensor, eta: Eta, seen: Tensor, visits: Visits) -> Tensor:
        """State by visit."""
        n, *others = (seen[:, at, None] for at in range(len(self.watched)))
        observation, eta = self.observation, self._shifted(eta, others)
        if observation.has_false_records:
            return pt.maximum(observation.log_probability(y, eta, n, visits), IMPOSSIBLE) + 0 * n
        if_present = pt.maximum(observation.log_probability(y, eta, pt.maximum(n, 1), visits), IMPOSSIBLE)
        return pt.where(n > 0, if_present, pt.where(pt.eq(y, observation.nothing(visits)), 0.0, IMPOSSIBLE))

    def leading_mean(self, eta: np.ndarray, seen: np.ndarray, species: str) -> np.ndarray:
        """The first process on its own scale in each state, from the `leading` predictors."""
        shifted = eta[0] + np.tensordot(seen[:, 1:].astype(float), eta[1:], axes=1)
        return np.asarray(INVERSE_LINKS[self.predictors[0].kind.link](shifted))

    def log_missed(self, eta: np.ndarray, seen: np.ndarray, species: str) -> np.ndarray:
        """Where 0 means nothing: its log probability on a full visit, in each state."""
        full = Visits(None, {"share": np.ones(1), "trials": np.ones(1)})
        missed = on_arrays(
            lambda own: self.log_probability(0.0, own, seen, full),
            eta.reshape(len(eta), -1),
            lambda: (self.identity, seen.tobytes()),
        )
        return missed.reshape(len(seen), *eta.shape[1:])

    def outcomes(self, eta: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """Where y is 0 or 1: the probability of each record, by mask, on a full visit in one state."""
        missed = self.log_missed(eta, seen[None], self.species[0])[0]
        return np.array([np.exp(missed), -np.expm1(missed)])

    @staticmethod
    def draw(
        alike: Sequence["Records"],
        eta: Sequence[np.ndarray],
        seen: Sequence[np.ndarray],
        visits: Sequence[Visits],
        rng: np.random.Generator,
    ) -> dict[str, np.ndarray]:
        """y, and any other column of records, visit by species: for all of one source's records in a component."""

        def mixed(by_species: Sequence[Any]) -> np.ndarray:
            stacked = np.stack(by_species, axis=-1)
            return stacked.reshape(*stacked.shape[:-2], -1)

        own = [each._shifted(values, z.T[1:]) for each, values, z in zip(alike, eta, seen, strict=True)]
        n = mixed([z[:, 0] for z in seen])
        drawn = alike[0].observation.draw_columns(mixed(own), n, Visits.joined(visits, mixed), rng)
        return {name: np.reshape(values, (-1, len(alike))) for name, values in drawn.items()}

    @property
    def identity(self) -> tuple[Any, ...]:
        return type(self), self.observation.identity, len(self.predictors), tuple(self.shifts)

    def steps(self, visits: Visits, seen: np.ndarray, table: Scratch) -> Steps:
        """The kernel, or else the compiled definition. A subclass inherits no kernel, as it may define more."""
        has_kernel = "kernel" in vars(type(self.observation))
        return (has_kernel and self.observation.kernel(visits, seen, table)) or self._defined(
            visits, seen, table
        )

    def _defined(self, visits: Visits, seen: np.ndarray, table: Scratch) -> Steps:
        names, n_predictors = list(visits.amounts), len(self.predictors)

        def with_slopes(eta: Tensor, seen: Tensor, y: Tensor, *amounts: Tensor) -> list[Tensor]:
            """Each level has predictors of its own here, so the gradient of the sum is that of every cell."""
            own = Visits(y, dict(zip(names, amounts, strict=True)))
            values = self.log_probability(y, pt.rows(eta, n_predictors), seen, own)
            return [values, pt.where(values > IMPOSSIBLE, gradients(values.sum(), eta)[0], 0.0)]

        function = compiled(self.identity, with_slopes, 3, 2, *[1] * (1 + len(names)))
        levels = Levels(seen, 0, n_predictors, np.arange(len(visits.y)))
        known = [
            np.ascontiguousarray(each, float) for each in (levels.seen, visits.y, *visits.amounts.values())
        ]

        def fill(eta: np.ndarray, values: np.ndarray, slopes: np.ndarray) -> float:
            if values.size:
                slopes[:] = eta[:, None]
                values[:], slopes[:] = function(slopes, *known)
            return 0.0

        return levels.steps((Callback(fill), (levels.eta, levels.values, levels.slopes)), visits.unit, table)

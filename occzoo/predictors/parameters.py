"""All of a model's parameters in one vector: their labels, priors and units.

The sampler moves a *position* on the whole real line: fixed coefficients as they are, the logarithms of
scales, and so on. A position unfolds to *working* values, which convert to the user's units.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import splu

from occzoo.errors import InputError, listing
from occzoo.predictors.conditioning import decorrelation
from occzoo.predictors.defaults import RATIO_PRIOR, Defaults, Ordering, default_priors
from occzoo.predictors.design import Design
from occzoo.predictors.joint_priors import JointPrior
from occzoo.predictors.mixing import Chain, Correlated
from occzoo.predictors.priors import Prior, Standard, Support, names_species, specificity
from occzoo.predictors.processes import Key
from occzoo.predictors.terms import Term

LABEL_NAMES = ("process", "species", "term")
FIXED_ROLES = ("intercept", "slope")
_SUPPORTS: dict[str, Support] = {
    "scale": "positive",
    "local": "positive",
    "range": "positive",
    "correlation": "correlation",
}
_LIMITS = {"real": (-np.inf, np.inf), "positive": (0, np.inf), "correlation": (-1, 1)}


def label_index(labels: pd.DataFrame) -> pd.MultiIndex:
    """Levels in order of appearance let users take .loc["occupancy", "coyote"] without pandas' warning."""
    codes, levels = zip(*(pd.factorize(column) for _, column in labels.items()), strict=True)
    return pd.MultiIndex(levels, codes, names=LABEL_NAMES)


@dataclass(frozen=True)
class Block:
    """One predictor's parameters."""

    process: str
    species: str
    design: Design
    intercept_prior: Prior
    slope_scale: float


@dataclass(frozen=True)
class Assigned:
    """A prior, and whose it is. The user's apply in the user's units, the defaults in working units."""

    at: int
    prior: Prior
    by_user: bool
    support: Support

    @property
    def standard(self) -> Standard | None:
        form = self.prior.standard
        return form if form and form.support == self.support else None


@dataclass(frozen=True)
class Spreading:
    """A term that has effects, with each place where it stands: species may share one."""

    term: Term
    n_scalars: int
    starts: list[int]
    places: list[np.ndarray]  # of its effects among all

    @property
    def scalars(self) -> np.ndarray:
        """Their positions, a row a place."""
        return np.add.outer(self.starts, np.arange(self.n_scalars))

    def mixed_at(self, mixing: Correlated | Chain) -> np.ndarray:
        """The positions of the effects that it mixes, with a first axis for the places."""
        return np.add.outer(
            self.starts, mixing.first + np.arange(np.prod(mixing.shape)).reshape(mixing.shape)
        )


@dataclass(frozen=True)
class AllEffects:
    at: np.ndarray
    is_mean: np.ndarray
    anchor: sparse.csr_array  # effect by parameter
    terms: list[Spreading]


class Parameters:
    def __init__(
        self,
        blocks: Sequence[Block],
        priors: Mapping[str, Prior],
        ordered: Sequence[tuple[Key, Key]] = (),
        defaults: Defaults | None = None,
    ) -> None:
        """`ordered` has pairs of blocks whose predictors, at the average row, are in that order."""
        self.blocks = list(blocks)
        self.slices: dict[tuple[str, str], slice] = {}
        rows: list[tuple[str, ...]] = []
        for block in blocks:
            own = block.design.parameters()
            self.slices[block.process, block.species] = slice(len(rows), len(rows) + len(own))
            rows += [(block.process, block.species, p.label, p.term, p.role) for p in own]
        if not rows:
            raise InputError("The model has no coefficients. Give a formula an intercept: '~ 1'.")
        self.table = pd.DataFrame(rows, columns=[*LABEL_NAMES, "name", "role"])
        self.labels = label_index(self.table[list(LABEL_NAMES)])
        self.roles = self.table["role"].to_numpy()
        self.is_effect = np.isin(self.roles, ("effect", "governed"))  # a simulation can draw it
        self.shown = ~np.isin(self.roles, ("effect", "local", "added"))  # in summaries
        self.is_coefficient = self.roles != "added"
        self.pooled = {
            start + at: start + shared
            for _, term, start in self.terms()
            for at, shared in term.pooled_scales().items()
        }
        self.defaults = defaults or self._defaults(ordered)
        self.orders = self.defaults.orders
        matrices, shifts = zip(*(block.design.to_user() for block in blocks), strict=True)
        self._to_user = sparse.csr_array(sparse.block_diag(matrices))
        self._shift = np.concatenate(shifts)
        assigned = {each.at: each for each in self._assign(priors)}
        self.joint_priors = list(self._join(assigned))
        joined = {at for joint in self.joint_priors for at in joint.at}
        self.priors = [each for at, each in assigned.items() if at not in joined]

    def __len__(self) -> int:
        return len(self.labels)

    def _defaults(self, ordered: Sequence[tuple[Key, Key]]) -> Defaults:
        priors = {
            self.slices[block.process, block.species].start + at: prior
            for block in self.blocks
            for at, prior in default_priors(block.design, block.intercept_prior, block.slope_scale).items()
        }
        return Defaults(
            priors | dict.fromkeys(self.pooled, RATIO_PRIOR),
            [self._ordering(low, high) for low, high in ordered],
        )

    def _ordering(self, low: Key, high: Key) -> Ordering:
        """Group effects count too, or all the levels together could carry a predictor past the other."""
        weights = {self._intercept(high): 1.0}
        for block, term, start in self.terms():
            if sign := {high: 1, low: -1}.get((block.process, block.species)):
                weights |= {start + at: sign * mean for at, mean in term.at_average_row().items()}
        return Ordering(self._intercept(low), np.array(list(weights)), np.array(list(weights.values())))

    def _join(self, assigned: Mapping[int, Assigned]) -> Iterator[JointPrior]:
        """A factor's coefficients, or a plane's, share their default t prior unless the user has set one."""
        for _, term, start in self.terms():
            for slopes in term.slopes():
                members = [assigned[at] for at in start + slopes.at]
                if len(members) > 1 and all(
                    each.prior.name == "StudentT" and not each.by_user for each in members
                ):
                    yield JointPrior(start + slopes.at, members[0].prior, slopes.levels)

    def _intercept(self, key: Key) -> int:
        at = self.slices[key].start + np.flatnonzero(self.roles[self.slices[key]] == "intercept")
        if len(at) != 1:
            raise InputError(
                f"The {key[0]} formula needs its intercept, by which the model keeps its states apart."
            )
        return int(at[0])

    def _assign(self, priors: Mapping[str, Prior]) -> list[Assigned]:
        assigned, matched = [], set()
        for at, (process, species, label, name, role) in enumerate(self.table.itertuples(index=False)):
            default = self.defaults.priors.get(at)
            if default is None:
                continue
            terms = (label, label if role == "range" else name)
            fits = {key: specificity(key, process, species, terms, role not in FIXED_ROLES) for key in priors}
            ranks = {
                key: rank
                for key, rank in fits.items()
                if rank is not None
                and role not in ("correlation", "effect")
                and (at not in self.pooled or names_species(key))
            }
            matched |= set(ranks)
            best = [key for key, rank in ranks.items() if rank == max(ranks.values())]
            if len({priors[key] for key in best}) > 1:
                raise InputError(f"The prior keys {listing(best)} say the same thing twice. Keep one.")
            prior = priors[best[0]] if best else default
            assigned.append(Assigned(at, prior, bool(best), _SUPPORTS.get(role, "real")))
            _check_support(assigned[-1], f"{process}/{species}/{label}", role)
        if unmatched := [key for key in priors if key not in matched]:
            shown = (
                "/".join(label)
                for label in self.labels[self.shown & ~self.is_effect & (self.roles != "correlation")]
            )
            raise InputError(
                f"The prior key {unmatched[0]!r} matches no coefficient. A key is '*', a process, or "
                f"'process/species/term' with * for any part. The model has {listing(shown, 20)}."
                + " Correlations keep their default prior."
                * ("correlation" in self.roles)
            )
        return assigned

    def terms(self) -> Iterator[tuple[Block, Term, int]]:
        """Every term of every predictor, and the position of its first parameter."""
        for block in self.blocks:
            for term, start in block.design.placed():
                yield block, term, self.slices[block.process, block.species].start + start

    @cached_property
    def effects(self) -> "AllEffects":
        at, is_mean, anchors = [np.empty(0, dtype=int)], [np.empty(0)], [sparse.csr_array((0, len(self)))]
        spreading: dict[int, Spreading] = {}
        for _, term, start in self.terms():
            if (own := term.effects()) is None:
                continue
            if id(term) not in spreading:
                spreading[id(term)] = Spreading(
                    term, sum(p.role != "effect" for p in term.parameters()), [], []
                )
            spreading[id(term)].starts.append(start)
            spreading[id(term)].places.append(sum(map(len, at)) + np.arange(len(own.at)))
            at.append(start + own.at)
            is_mean.append(np.full(len(own.at), own.is_mean))
            weights, columns = own.anchor or (np.empty((len(own.at), 0)), np.empty(0, dtype=int))
            entries = sparse.coo_array(weights)
            places = entries.row, start + columns[entries.col]
            anchors.append(sparse.csr_array((entries.data, places), (len(own.at), len(self))))
        anchor = sparse.csr_array(sparse.vstack(anchors))
        return AllEffects(np.concatenate(at), np.concatenate(is_mean), anchor, list(spreading.values()))

    @cached_property
    def without_kernel(self) -> list[Assigned]:
        """The priors that only PyMC knows."""
        return [assigned for assigned in self.priors if not assigned.standard]

    @cached_property
    def gaps(self) -> list[Ordering]:
        """The orders that are kept by sampling the gap. The rest are walls, as a prior has taken that coordinate."""
        taken = self.prior_map[0][[assigned.at for assigned in self.without_kernel]].indices
        return [order for order in self.orders if order.low not in taken]

    @property
    def walls(self) -> list[Ordering]:
        return [order for order in self.orders if all(order is not gap for gap in self.gaps)]

    def derived(self, working: np.ndarray) -> Iterator[tuple[tuple[str, str, str], int, np.ndarray]]:
        """Each further row of a summary: its label, the position that it follows, and its draws."""
        for block, term, start in self.terms():
            for text, values in term.derived(working[:, start:]).items():
                last_scale = start + sum(each.role == "scale" for each in term.parameters()) - 1
                yield (block.process, block.species, text), last_scale, values

    def align(self, values: np.ndarray) -> np.ndarray:
        """Chain-by-draw-by-parameter values, with every term that can rotate turned one way."""
        values = np.require(values, requirements=["C", "W"])
        for _, term, start in self.terms():
            term.align(values.reshape(-1, len(self))[:, start:])
        return values

    def redrawn_positions(self, working: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Positions that keep each draw's scalars, and have new standard normal deviates for effects."""
        return np.where(self.is_effect, rng.normal(size=working.shape), self.scalar_positions(working))

    def scalar_positions(self, working: np.ndarray) -> np.ndarray:
        """The positions of every parameter that has a prior of its own. The others keep their values."""
        positions = working.copy()
        for assigned in self.priors:
            inverse = {"real": np.positive, "positive": np.log, "correlation": np.arctanh}[assigned.support]
            positions[:, assigned.at] = inverse(working[:, assigned.at])
        return positions

    def to_user(self, working: np.ndarray) -> np.ndarray:
        """Draw-by-parameter working values in the user's units."""
        return np.ascontiguousarray((self._to_user @ working.T).T) + self._shift

    def to_working(self, user: np.ndarray) -> np.ndarray:
        solver = splu(sparse.csc_array(self._to_user), permc_spec="NATURAL", diag_pivot_thresh=0)
        return np.ascontiguousarray(solver.solve((user - self._shift).T).T)

    @property
    def conversion(self) -> tuple[sparse.csr_array, np.ndarray]:
        return self._to_user, self._shift

    @cached_property
    def prior_map(self) -> tuple[sparse.csr_array, np.ndarray]:
        """`matrix @ position + shift` is what each prior is about, or its logarithm if that is positive."""
        diagonal, shift, converted = np.ones(len(self)), np.zeros(len(self)), np.zeros(len(self))
        units = self._to_user.diagonal()
        for assigned in (assigned for assigned in self.priors if assigned.by_user):
            at = assigned.at
            if assigned.support == "positive":
                diagonal[at] = -2.0 if assigned.prior.on == "precision" else 1.0
                shift[at] = diagonal[at] * np.log(units[at])
            else:
                diagonal[at], converted[at], shift[at] = 0.0, 1.0, self._shift[at]
        matrix = sparse.diags_array(diagonal) + sparse.diags_array(converted) @ self._to_user
        for slopes, mixing in self._decorrelations(converted):
            places = slopes.repeat(len(slopes)), np.tile(slopes, len(slopes))
            matrix += sparse.coo_array(((mixing - np.eye(len(slopes))).ravel(), places), matrix.shape)
        if ratios := [
            (each.at, self.pooled[each.at])
            for each in self.priors
            if each.at in self.pooled and not each.by_user
        ]:
            matrix -= sparse.coo_array((np.ones(len(ratios)), tuple(np.transpose(ratios))), matrix.shape)
        matrix = sparse.csr_array(matrix)
        matrix.eliminate_zeros()
        return matrix, shift

    def _decorrelations(self, by_user: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Default priors are on uncorrelated columns. Otherwise effects that offset each other would be held back."""
        for block in (block for block in self.blocks if len(block.design.slopes_at)):
            design, first = block.design, self.slices[block.process, block.species].start
            effects = [start + each.at for term, start in design.placed() for each in term.slopes()]
            if len(effects := [at for at in effects if not by_user[first + at].any()]) > 1:
                at = np.concatenate(effects)
                rows = pd.Index(design.slopes_at).get_indexer(at)
                blocks = np.split(np.arange(len(at)), np.cumsum([len(each) for each in effects[:-1]]))
                yield first + at, decorrelation(design.slope_covariance[np.ix_(rows, rows)], blocks)

    def position_of(self, subjects: np.ndarray) -> np.ndarray:
        """The inverse of `prior_map`, for draw-by-parameter values."""
        matrix, shift = self.prior_map
        solver = splu(sparse.csc_array(matrix), permc_spec="NATURAL", diag_pivot_thresh=0)
        return np.ascontiguousarray(solver.solve((subjects - shift).T).T)

    def draw_positions(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Draws from the prior, heeding no ordering, with the effects as standard normal deviates."""
        subjects = rng.normal(size=(n, len(self)))
        for assigned in self.priors:
            if form := assigned.standard:
                subjects[:, assigned.at] = [form.draw(rng) for _ in range(n)]
            else:
                values = assigned.prior.draw_with_pymc(n, rng)
                subjects[:, assigned.at] = np.log(values) if assigned.support == "positive" else values
        for joint in self.joint_priors:
            subjects[:, joint.at] = joint.draw(n, rng)
        return self.position_of(subjects)

    def read(self, coefficients: "pd.Series | Mapping[tuple[str, str, str], float]") -> np.ndarray:
        """Values keyed by label, as a vector in the user's units. NaN stands for what a simulation can draw."""
        if not isinstance(coefficients, pd.Series | Mapping):
            raise InputError("coefficients must be a Series or a dict, keyed by model.coefficients(survey).")
        positions = {label: at for at, label in enumerate(self.labels)}
        values = np.full(len(self), np.nan)
        derived = {label for label, _, _ in self.derived(np.empty((0, len(self))))}
        for label, value in coefficients.items():
            if label in derived:  # a summary holds these too
                continue
            if label not in positions:
                raise InputError(
                    f"The model has no coefficient {label!r}. model.coefficients(survey) lists the labels, "
                    f"such as {self.labels[0]!r}."
                )
            at = positions[label]
            low, high = _LIMITS[_SUPPORTS.get(self.roles[at], "real")]
            if not isinstance(value, int | float | np.number) or not low < value < high:
                raise InputError(
                    f"The coefficient {label!r} must lie between {low} and {high}, not {value!r}."
                )
            values[at] = value
        if not np.isnan(values[self.is_effect]).any():
            # Summaries leave out the horseshoe's local scales, which matter only for drawing effects.
            values[np.isnan(values) & (self.roles == "local")] = 1.0
        left_out = [at for at in self.pooled if np.isnan(values[at])]
        idle = list(set(self.pooled.values()) - {self.pooled[at] for at in left_out})
        # Given the species' own scales, these bear on nothing.
        values[idle] = np.nan_to_num(values[idle], nan=1.0)
        self.require(values, ~self.is_effect & ~np.isin(np.arange(len(self)), left_out))
        return values

    def require(self, values: np.ndarray, needed: np.ndarray | bool = True) -> None:
        if (missing := np.isnan(values) & needed).any():
            raise InputError(f"No value is given for {listing(self.labels[missing], 5)}.")


def _check_support(assigned: Assigned, label: str, role: str) -> None:
    prior = assigned.prior
    if prior.on == "precision" and role != "scale":
        raise InputError(f'on="precision" is for the scale of a smooth or a group term, not for {label!r}.')
    if assigned.support != "positive" or assigned.standard:
        return
    if prior.standard or (prior.draw_with_pymc(2000, np.random.default_rng(0)) < 0).any():
        raise InputError(f"{label!r} is positive, and {prior} is not. Use HalfNormal, Exponential or Gamma.")

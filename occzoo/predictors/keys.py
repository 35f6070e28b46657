"""Which formula each species, set of species or direction gets."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, permutations

import scipy

from occzoo.errors import InputError, suggestion
from occzoo.predictors.formula import Formula, read_formula
from occzoo.predictors.processes import Formulas, Predictor, Process

_MOST_IN_ALL_PAIRS = 50  # spares building a million pairs only to refuse them


def check_species(names: Iterable[str], species: Sequence[str], where: str) -> None:
    for name in names:
        if name not in species:
            known = suggestion(name, species) if any(species) else "The survey names no species."
            raise InputError(f"{where} names {name!r}, which is not a species of the survey. {known}")


def set_key(members: Iterable[str]) -> str:
    return ":".join(sorted(members))


def _entries(formulas: Formulas) -> dict[str, str | None]:
    return dict(formulas) if isinstance(formulas, Mapping) else {"*": formulas}


def predictors_of(name: str, process: Process, formulas: Formulas, species: Sequence[str]) -> list[Predictor]:
    """A process's predictors for these species."""
    if process.among != "species":
        return _interactions(name, process, formulas, species)
    entries = _entries(formulas)
    rest = entries.pop("*", None)

    def formula(key: str) -> Formula:
        return read_formula(entries.get(key) or rest or "~ 1")

    if not process.parts:
        check_species(entries, species, name)
        return [Predictor(name, process, each, formula(each), (each,)) for each in species]
    for key in (key for key in entries if key not in process.parts):
        raise InputError(
            f"{name} has the key {key!r}, which matches no state. {suggestion(key, process.parts)}"
        )
    return [
        Predictor(
            name, process, part if len(species) == 1 else part_key(each, part), formula(part), (each,), part
        )
        for each in species
        for part in process.parts
    ]


def part_key(owner: str, part: str) -> str:
    return f"{owner}[{part}]" if part else owner


def _interactions(process: str, kind: Process, formulas: Formulas, species: Sequence[str]) -> list[Predictor]:
    entries, directed = _entries(formulas), kind.among == "directions"
    sign = "|" if directed else ":"
    rest = entries.pop("*", None)
    chosen: dict[tuple[str, ...], str | None] = {}
    for key, formula in entries.items():
        members = tuple(name.strip() for name in key.split(sign))
        if len(set(members)) != len(members) or len(members) < 2 or (directed and len(members) > 2):
            example = (
                "'b|a', for b when a is present" if directed else "'a:b', for a set of different species"
            )
            raise InputError(f"{process} has the key {key!r}, but takes keys such as {example}.")
        check_species(members, species, f"The {process} key {key!r}")
        members = members if directed else tuple(sorted(members))
        if members in chosen:
            raise InputError(f"{process} gives {sign.join(members)!r} twice. Keep one.")
        chosen[members] = formula
    if rest is not None:
        if len(species) > _MOST_IN_ALL_PAIRS:
            raise InputError(
                f"{process} for every pair would link all {len(species)} species, and the limit is 16. List only the "
                f"pairs of interest, pass {process}=None, or use Community, which takes any number of species."
            )
        pairs = permutations(species, 2) if directed else combinations(sorted(species), 2)
        chosen = dict.fromkeys(pairs, rest) | chosen
    predictors = [
        Predictor(process, kind, sign.join(members), read_formula(formula), members)
        for members, formula in sorted(chosen.items(), key=lambda item: (len(item[0]), item[0]))
        if formula is not None and not read_formula(formula).empty
    ]
    return _share_prior_variance(predictors, directed)


def _share_prior_variance(predictors: list[Predictor], directed: bool) -> list[Predictor]:
    """However many interactions act on a species, their sum keeps the prior variance of one."""

    def affected(predictor: Predictor) -> tuple[str, ...]:
        return predictor.members[:1] if directed else predictor.members

    load = Counter(name for predictor in predictors for name in affected(predictor))
    return [replace(p, prior_scale=max(load[name] for name in affected(p)) ** -0.5) for p in predictors]


def connected_groups(species: Sequence[str], interactions: Iterable[Predictor]) -> list[tuple[str, ...]]:
    """The species in groups that no interaction links."""
    groups = scipy.cluster.hierarchy.DisjointSet(species)
    for predictor in interactions:
        for other in predictor.members[1:]:
            groups.merge(predictor.members[0], other)
    return [tuple(name for name in species if name in group) for group in groups.subsets()]


def within(group: Sequence[str], predictors: Iterable[Predictor]) -> list[Predictor]:
    return [predictor for predictor in predictors if predictor.members[0] in group]


def positions(group: Sequence[str], predictors: Iterable[Predictor]) -> list[tuple[int, ...]]:
    """Each predictor's species, as positions in the group."""
    return [tuple(map(group.index, predictor.members)) for predictor in predictors]

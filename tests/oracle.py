"""The slow, obvious likelihoods: plain loops over every state, sharing no code with the package.

A model is two functions. `paths(logit, species, slots)` yields every sequence of states with its
probability, and `record(logit, row, z, y)` is the probability of one visit's record in a state.
`logit(process, key, row)` is a linear predictor, or None where the model has no such predictor.
"""

from itertools import combinations, product
from math import comb, exp, isnan, log, prod


def expit(x):
    return 1 / (1 + exp(-x))


def subsets(items):
    return [frozenset(chosen) for n in range(len(items) + 1) for chosen in combinations(sorted(items), n)]


def key(members):
    return ":".join(sorted(members))


def partial(p, row):
    return 1 - (1 - p) ** row.get("share", 1)


def community(logit, species, row):
    """The probability of each set of species being the ones present."""

    def weight(z):
        own = sum(logit("occupancy", name, row) for name in z)
        return exp(
            own + sum(logit("interaction", key(part), row) or 0 for part in subsets(z) if len(part) > 1)
        )

    total = sum(map(weight, subsets(species)))
    return {z: weight(z) / total for z in subsets(species)}


def independent_slots(states):
    """Paths whose seasons have nothing to do with one another."""

    def paths(logit, species, slots):
        for path in product(*(states(logit, species, row).items() for row in slots)):
            yield [z for z, _ in path], prod(p for _, p in path)

    return paths


presence_paths = independent_slots(community)


def markov_paths(chance):
    """`chance(logit, name, last, left, entered)` is that of a species being present after the state `last`."""

    def paths(logit, species, slots):
        first = community(logit, species, slots[0])
        for path in product(first, repeat=len(slots)):
            p = first[path[0]]
            for t, name in product(range(1, len(slots)), species):
                present = chance(logit, name, path[t - 1], slots[t - 1], slots[t])
                p *= present if name in path[t] else 1 - present
            yield path, p

    return paths


@markov_paths
def dynamic_paths(logit, name, last, left, entered):
    process = "extinction" if name in last else "colonization"
    shifts = sum(logit(f"{process}_interaction", f"{name}|{other}", left) or 0 for other in last)
    change = expit(logit(process, name, left) + shifts)
    return 1 - change if name in last else change


@markov_paths
def autologistic_paths(logit, name, last, left, entered):
    return expit(logit("occupancy", name, entered) + (name in last) * logit("autologistic", name, entered))


def one_by_one(logit, row, z, y):
    total = 1.0
    for name, seen in y.items():
        shifts = sum(logit("detection_interaction", f"{name}|{other}", row) or 0 for other in z)
        p = partial(expit(logit("detection", name, row) + shifts), row) if name in z else 0.0
        n = int(row.get("trials", 1))
        total *= comb(n, int(seen)) * p**seen * (1 - p) ** (n - seen)
    return total


def jointly(logit, row, z, y):
    def weight(seen):
        chances = [partial(expit(logit("detection", name, row)), row) for name in seen]
        pairs = (
            logit("detection_interaction", key(part), row) or 0 for part in subsets(seen) if len(part) > 1
        )
        return prod(p / (1 - p) for p in chances) * exp(sum(pairs))

    agreeing = [seen for seen in subsets(z) if all((name in seen) == value for name, value in y.items())]
    return sum(map(weight, agreeing)) / sum(map(weight, subsets(z)))


def predictors(coefficients):
    terms = {}
    for (process, species, term), value in coefficients.items():
        terms.setdefault((process, species), {})[term] = value

    def logit(process, species, row):
        if (process, species) not in terms:
            return None
        own = terms[process, species].items()
        return sum(
            value * (1 if term == "Intercept" else row[term]) for term, value in own if "." not in term
        )

    return logit


def weighted_paths(paths, record, survey, coefficients):
    """For each site, every path with P(path) P(records | path)."""
    logit, slot_name = predictors(coefficients), "unit" if survey.units else "season"
    labels = getattr(survey, f"{slot_name}s") or [None]
    by_slot = survey.covariates(slot_name, [name for name in ("x", "u") if name in survey.columns])
    by_slot = [row for _, row in by_slot.iterrows()]
    visits = {}
    for row, y in zip(survey.visits.to_dict("records"), survey.y, strict=True):
        row["share"] = row.get("effort", 1) / (survey.full_effort or 1)
        recorded = {name: value for name, value in zip(survey.species, y, strict=True) if not isnan(value)}
        visits.setdefault(row["site"], []).append((list(labels).index(row.get(slot_name)), row, recorded))
    for number, site in enumerate(survey.sites.index):
        slots = [dict(row) for row in by_slot[number * len(labels) : (number + 1) * len(labels)]]
        yield [
            (path, p * prod(record(logit, slots[t] | row, path[t], y) for t, row, y in visits.get(site, [])))
            for path, p in paths(logit, survey.species, slots)
        ]


def log_likelihood(paths, record, survey, coefficients):
    return [log(sum(p for _, p in site)) for site in weighted_paths(paths, record, survey, coefficients)]

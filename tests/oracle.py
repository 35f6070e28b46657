"""The slow, obvious likelihoods: plain loops over every state, sharing no code with the package.

A model is two functions. `paths(logit, species, slots)` yields every sequence of states with its
probability, and `record(logit, row, z, y)` is the probability of one visit's record in a state.
`logit(process, key, row)` is a linear predictor, or None where the model has no such predictor.
"""

from functools import cache
from itertools import combinations, product
from math import comb, exp, isnan, lgamma, log, prod
from statistics import NormalDist

from scipy.integrate import quad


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
        own = sum(logit("occupancy", name, row) + (logit("first_season", name, row) or 0) for name in z)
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
    visits, histories = {}, {}
    full = {source: survey.select(source=source).full_effort for source in survey.sources}
    checked = {
        name: survey.covariates("visit", ["validated"], name, survey.y[:, 0] > float("inf"))[
            "validated"
        ].tolist()
        for name in survey.species
        if "validated" in survey.columns
    }
    for at, (row, y) in enumerate(zip(survey.visits.to_dict("records"), survey.y, strict=True)):
        row["checked"] = {name: values[at] for name, values in checked.items()}
        row = {name: value for name, value in row.items() if value == value}
        row["log(effort)"] = log(row.get("effort", 1))
        row["share"] = row.get("effort", 1) / (full.get(row.get("source"), survey.full_effort) or 1)
        recorded = {name: value for name, value in zip(survey.species, y, strict=True) if not isnan(value)}
        row["history"] = histories.setdefault(tuple(map(row.get, ["site", "season", "unit", "source"])), [])
        row["history"].append((row, recorded))
        visits.setdefault(row["site"], []).append((list(labels).index(row.get(slot_name)), row, recorded))
    for number, site in enumerate(survey.sites.index):
        slots = [dict(row) for row in by_slot[number * len(labels) : (number + 1) * len(labels)]]
        yield [
            (path, p * prod(record(logit, slots[t] | row, path[t], y) for t, row, y in visits.get(site, [])))
            for path, p in paths(logit, survey.species, slots)
        ]


def log_likelihood(paths, record, survey, coefficients):
    return [log(sum(p for _, p in site)) for site in weighted_paths(paths, record, survey, coefficients)]


def single(states):
    """For a one-species model whose `states(logit, row)` are numbers. `logit` is then by process and row alone."""
    return independent_slots(
        lambda logit, species, row: states(lambda process: logit(process, species[0], row))
    )


def poisson(n, mean):
    return exp(n * log(mean) - mean - lgamma(n + 1))


def count_probability(n, mean, log_size):
    if log_size is None:
        return poisson(n, mean)
    size = exp(log_size)
    return exp(
        lgamma(n + size)
        - lgamma(size)
        - lgamma(n + 1)
        + size * log(size / (size + mean))
        + n * log(mean / (size + mean))
    )


@single
def abundance_paths(logit):
    empty = 0 if logit("zero_inflation") is None else expit(logit("zero_inflation"))
    return {
        n: (n == 0) * empty + (1 - empty) * count_probability(n, exp(logit("abundance")), logit("dispersion"))
        for n in range(700)
    }


def of_one(record):
    """For one species' `record(logit, row, n, y)`, where `logit` is by process, and perhaps a state's key.

    Where the state is a set of species, those present shift a process by its interactions.
    """

    def one(logit, row, z, name, value):
        def own(process, key=name):
            others = z if isinstance(z, frozenset) else ()
            shifts = sum(logit(f"{process}_interaction", f"{name}|{other}", row) or 0 for other in others)
            return None if logit(process, key, row) is None else logit(process, key, row) + shifts

        return record(own, row | {"species": name}, int(name in z) if isinstance(z, frozenset) else z, value)

    return lambda logit, row, z, y: prod(one(logit, row, z, name, value) for name, value in y.items())


@of_one
def one_by_one(logit, row, n, y):
    if n or logit("false_positive") is None:
        p = 1 - (1 - partial(expit(logit("detection")), row)) ** n
    else:
        p = partial(expit(logit("false_positive")), row)
    if logit("certainty") is not None:
        certain = expit(logit("certainty")) if n else 0
        return [1 - p, p * (1 - certain), p * certain][int(y)]
    trials = int(row.get("trials", 1))
    return comb(trials, int(y)) * p**y * (1 - p) ** (trials - y)


@of_one
def binomial_count(logit, row, n, y):
    p = partial(expit(logit("detection")), row)
    return comb(n, int(y)) * p**y * (1 - p) ** (n - y) if y <= n else 0.0


def multistate_paths(conditional, n_states=3):
    def states(logit, _, row):
        if conditional:
            psi, breeding = (expit(logit("occupancy", state, row)) for state in "12")
            return {0: 1 - psi, 1: psi * (1 - breeding), 2: psi * breeding}
        weights = [1, *(exp(logit("occupancy", str(state), row)) for state in range(1, n_states))]
        return {state: weight / sum(weights) for state, weight in enumerate(weights)}

    return independent_slots(states)


@of_one
def conditional_class(logit, row, z, y):
    p = partial(expit(logit("detection", str(z))), row) if z else 0
    right = expit(logit("classification", "2")) if z == 2 else 0
    return [1 - p, p * (1 - right), p * right][int(y)]


@of_one
def multinomial_class(logit, row, z, y):
    weights = {
        k: exp(logit("detection", str(z)) if k == z else logit("classification", f"{k}|{z}"))
        for k in range(1, z + 1)
    }
    p = partial(sum(weights.values()) / (1 + sum(weights.values())), row)
    return 1 - p if y == 0 else p * weights[y] / sum(weights.values()) if y <= z else 0.0


def multiscale_paths(logit, species, slots):
    psi = expit(logit("occupancy", species[0], slots[0]))
    yield [0] * len(slots), 1 - psi
    for path in product([1, 2], repeat=len(slots)):
        thetas = (expit(logit("availability", species[0], row)) for row in slots)
        yield path, psi * prod(theta if z == 2 else 1 - theta for z, theta in zip(path, thetas, strict=True))


def where_present(record):
    return lambda logit, row, z, y: record(logit, row, int(z > 0), y)


def where_available(record):
    return lambda logit, row, z, y: record(logit, row, int(z == 2), y)


@of_one
def event_count(logit, row, n, y):
    return (
        count_probability(y, n * exp(logit("rate")) * row["share"], logit("count_dispersion"))
        if n
        else y == 0
    )


@of_one
def waiting_time(logit, row, n, y):
    rate, shape, found = exp(logit("rate")) * row["share"], exp(logit("shape") or 0), y < row["limit"]
    hazard = n * shape * rate * (rate * y) ** (shape - 1)
    return hazard**found * exp(-n * (rate * y) ** shape) if n else not found


def score(threshold):
    @of_one
    def record(logit, row, n, y):
        def chance(mean, log_sd):
            normal = NormalDist(mean, exp(log_sd))
            return normal.pdf(y) if threshold is None or y > threshold else normal.cdf(threshold)

        holds, checked = (
            1 - (1 - partial(expit(logit("detection")), row)) ** n,
            row["checked"].get(row["species"]),
        )
        with_it = holds * chance(logit("noise") + exp(logit("separation")), logit("signal_spread"))
        without = (1 - holds) * chance(logit("noise"), logit("noise_spread"))
        return with_it * (checked != 0) + without * (checked != 1)

    return record


def multinomial(cells):
    """A unit's counts together, charged to the first of them. `cells(logit, rows)` gives each visit's chance."""

    def record(logit, row, n, y):
        ((name, _),) = y.items() or [(None, None)]
        rows, counts = zip(
            *[(each, own[name]) for each, own in row["history"] if name in own] or [(None, 0)], strict=True
        )
        if name is None or rows[0]["visit"] != row["visit"]:
            return 1.0
        if sum(counts) > n:
            return 0.0
        chances = cells(lambda process, visit: logit(process, name, row | visit), rows)
        pairs = zip([*counts, n - sum(counts)], [*chances, 1 - sum(chances)], strict=True)
        return exp(lgamma(n + 1) + sum(k * log(p) - lgamma(k + 1) for k, p in pairs))

    return record


@multinomial
def removal(logit, rows):
    chances = [partial(expit(logit("detection", row)), row) for row in rows]
    return [p * prod(1 - earlier for earlier in chances[:at]) for at, p in enumerate(chances)]


def distance_bins(breaks, transect):
    @cache
    def integral(near, far, log_sigma, log_power):
        def seen(r):
            ratio, density = (
                r / exp(log_sigma),
                2 * r / breaks[-1] ** 2 if transect == "point" else 1 / breaks[-1],
            )
            return density * (
                exp(-(ratio**2) / 2) if log_power is None else 1 - exp(-(ratio ** -exp(log_power)))
            )

        return quad(seen, near, far, epsabs=1e-14, epsrel=1e-13)[0]

    return multinomial(
        lambda logit, rows: [
            integral(*breaks[row["visit"] - 1 : row["visit"] + 1], logit("scale", row), logit("shape", row))
            for row in rows
        ]
    )


def by_source(records):
    def record(logit, row, z, y):
        source = row["source"]
        return records[source](lambda process, *rest: logit(f"{source}.{process}", *rest), row, z, y)

    return record

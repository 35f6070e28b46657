"""Surveys drawn from the models' equations. Nothing here comes from occzoo.

A simulator takes a generator, a Plan, and each process's true linear predictor as a function of a table.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from studies.defaults.covariates import Linear


@dataclass(frozen=True)
class Plan:
    sites: int
    visits: int
    site_columns: Sequence = ()
    visit_columns: Sequence = ()
    seasons: int = 1
    units: int = 1

    def tables(self, rng):
        """The sites, and the visits with their sites' columns. Sites, seasons and units count from 0."""
        sizes = {"site": self.sites, "season": self.seasons, "unit": self.units}
        ids = {name: range(size) for name, size in sizes.items() if size > 1}
        ids["visit"] = range(1, self.visits + 1)
        sites = pd.DataFrame({"site": ids["site"]})
        visits = pd.MultiIndex.from_product(ids.values(), names=ids).to_frame(index=False)
        for table, makers in ((sites, self.site_columns), (visits, self.visit_columns)):
            for make in makers:
                for name, values in make(rng, table).items():
                    table[name] = values
        return sites, visits.merge(sites, on="site")

    def __str__(self):
        nested = [(self.sites, "sites"), (self.seasons, "seasons"), (self.units, "samples")]
        return " \N{MULTIPLICATION SIGN} ".join(
            [*(f"{size} {name}" for size, name in nested if size > 1), str(self.visits)]
        )


@dataclass(frozen=True)
class Simulated:
    """The records and their truth. Truths are keyed by a name, or by a name and a species or state."""

    sites: pd.DataFrame
    visits: pd.DataFrame
    y: dict  # by species; "" where there is one
    predictors: dict
    values: dict  # the true mean of a quantity over sites or visits; trends
    roles: dict = field(default_factory=dict)
    sources: dict = field(default_factory=dict)  # where there are several, each one's Simulated

    def tables(self):
        """The detections and the sites, as a user would have them."""
        visits = self.visits.drop(columns=self.sites.columns.drop("site"))
        records = pd.concat(
            visits.assign(y=1.0 * y, **({"species": name} if name else {})) for name, y in self.y.items()
        )
        return [
            table.loc[:, ~table.columns.str.endswith("_effect")].reset_index(drop=True)
            for table in (records, self.sites)
        ]


def happens(rng, probability):
    return rng.random(np.shape(probability)) < probability


def choose(rng, probabilities):
    """One column's number for each row."""
    return rng.multinomial(1, probabilities).argmax(axis=-1)


def negative_binomial(rng, mean, size):
    """The variance is mean + mean^2 / size. No size means Poisson."""
    return rng.poisson(mean if size is None else rng.gamma(size, mean / size))


def slope_over_seasons(occupancy):
    return np.polyfit(np.arange(len(occupancy)), occupancy, 1)[0]


def _presence(rng, plan, occupancy):
    """The tables, whether the species is there on each visit, and mean occupancy. Each season is drawn anew."""
    sites, visits = plan.tables(rng)
    psi = expit(occupancy(sites))
    z = happens(rng, np.tile(psi, (plan.seasons, 1)))
    return sites, visits, z[visits.get("season", 0), visits["site"]], psi.mean()


def single_species(rng, plan, occupancy, detection):
    """With effort, `detection` is for 7 days."""
    sites, visits, z, psi = _presence(rng, plan, occupancy)
    p = expit(detection(visits))
    y = z & happens(rng, 1 - (1 - p) ** np.asarray(visits.get("effort", 7) / 7))
    predictors = {"occupancy": occupancy, "detection": detection}
    return Simulated(sites, visits, {"": y}, predictors, {"occupancy": psi, "detection": p.mean()})


def false_positives(rng, plan, occupancy, detection, false_positive, certainty=None):
    sites, visits, z, psi = _presence(rng, plan, occupancy)
    p11, p10 = expit(detection(visits)), expit(false_positive(visits))
    y = 1 * happens(rng, np.where(z, p11, p10))
    if certainty:
        y += y * z * happens(rng, expit(certainty(visits)))
    values = {"occupancy": psi, "detection": p11.mean(), "false_positive": p10.mean()}
    return Simulated(sites, visits, {"": y}, {"occupancy": occupancy}, values)


def multi_scale(rng, plan, occupancy, availability, detection):
    sites, visits, z, psi = _presence(rng, plan, occupancy)
    theta, p = expit(availability(sites)), expit(detection(visits))
    held = happens(rng, np.tile(theta, (plan.units, 1)))[visits["unit"], visits["site"]]
    values = {"occupancy": psi, "availability": theta.mean(), "detection": p.mean()}
    y = z & held & happens(rng, p)
    return Simulated(sites, visits, {"": y}, {"occupancy": occupancy}, values, {"unit": "unit"})


def waiting_times(rng, plan, occupancy, rate, limit, shape=1):
    sites, visits, z, psi = _presence(rng, plan, occupancy)
    rates = np.exp(rate(visits))
    y = np.where(z, np.minimum(rng.weibull(shape, len(visits)) / rates, limit), limit)
    values = {"occupancy": psi, "rate": rates.mean(), "shape": shape}
    predictors = {"occupancy": occupancy, "rate": rate}
    return Simulated(sites, visits.assign(limit=limit), {"": y}, predictors, values, {"limit": "limit"})


def event_counts(rng, plan, occupancy, rate, size=None):
    sites, visits, z, psi = _presence(rng, plan, occupancy)
    rates = np.exp(rate(visits))
    y, values = z * negative_binomial(rng, rates, size), {"occupancy": psi, "rate": rates.mean()}
    return Simulated(sites, visits, {"": y}, {"occupancy": occupancy, "rate": rate}, values)


def individuals(rng, plan, abundance, detection, size=None, unsuitable=0, counted=True):
    """Counts of the individuals seen, or else whether any was."""
    sites, visits = plan.tables(rng)
    mean, p = np.exp(abundance(sites)), expit(detection(visits))
    n = negative_binomial(rng, mean, size) * (rng.random(len(sites)) >= unsuitable)
    y = rng.binomial(n[visits["site"]], p)
    values = {"abundance": (1 - unsuitable) * mean.mean(), "detection": p.mean()}
    predictors = {"abundance": abundance, "detection": detection}
    return Simulated(sites, visits, {"": y if counted else y > 0}, predictors, values)


def _scored(rng, z, visits, detection, noise, signal, validated):
    """Each recording's score, and a verdict on a share of them: half on the highest scores, and half at random."""
    holds = z & happens(rng, expit(detection(visits)))
    scores, half = (
        np.where(holds, *(rng.normal(*each, len(z)) for each in (signal, noise))),
        round(validated * len(z) / 2),
    )
    checked = np.isin(
        np.arange(len(z)), [*np.argsort(-scores)[:half], *rng.choice(len(z), half, replace=False)]
    )
    return scores, visits.assign(validated=np.where(checked, holds, np.nan))


def classifier_scores(rng, plan, occupancy, detection, noise, signal, floor, validated, cut=None):
    """`noise` and `signal` are a mean and an sd. With `cut`, y is whether the confidence, expit(score), passed it."""
    sites, visits, z, psi = _presence(rng, plan, occupancy)
    scores, checked = _scored(rng, z, visits, detection, noise, signal, validated)
    values = {"occupancy": psi, "detection": expit(detection(visits)).mean()}
    if cut:
        return Simulated(sites, visits, {"": expit(scores) > cut}, {"occupancy": occupancy}, values)
    roles = {"validated": "validated"}
    return Simulated(sites, checked, {"": np.maximum(scores, floor)}, {"occupancy": occupancy}, values, roles)


def _animals(rng, plan, abundance, size):
    """The tables, each animal's site, and mean abundance."""
    sites, visits = plan.tables(rng)
    mean = np.exp(abundance(sites))
    return sites, visits, np.repeat(sites["site"].to_numpy(), negative_binomial(rng, mean, size)), mean.mean()


def _tallied(plan, site, visit):
    """Counts in the order of the visits, of the animals whose visit, from 0, is one of the plan's."""
    found = visit < plan.visits
    return np.bincount(site[found] * plan.visits + visit[found], minlength=plan.sites * plan.visits)


def removals(rng, plan, abundance, detection, size=None):
    sites, visits, site, mean = _animals(rng, plan, abundance, size)
    p = expit(detection(sites))
    y = _tallied(plan, site, rng.geometric(p[site]) - 1)
    return Simulated(
        sites, visits, {"": y}, {"abundance": abundance}, {"abundance": mean, "detection": p.mean()}
    )


def distances(rng, plan, abundance, scale, breaks, at_points, power=None, size=None):
    """Each animal has a distance of its own. With a `power`, detection is the hazard's."""
    sites, visits, site, mean = _animals(rng, plan, abundance, size)
    r, sigma = breaks[-1] * rng.random(len(site)) ** (0.5 if at_points else 1), np.exp(scale(sites))
    chance = (
        np.exp(-0.5 * (r / sigma[site]) ** 2) if power is None else -np.expm1(-((r / sigma[site]) ** -power))
    )
    seen = happens(rng, chance)
    y = _tallied(plan, site[seen], np.searchsorted(breaks, r[seen]) - 1)
    return Simulated(
        sites, visits, {"": y}, {"abundance": abundance}, {"abundance": mean, "scale": sigma.mean()}
    )


def three_sources(rng, plan, occupancy, detection, false_positive, rate, **recorders):
    """Volunteers' lists at the first half of the sites, cameras at every third, and recorders at the last quarter."""
    sites, visits, z, psi = _presence(rng, plan, occupancy)
    lists = happens(rng, expit(np.where(z, detection(visits), false_positive(visits))))
    photos = z * rng.poisson(np.exp(rate(visits)))
    clips = visits.loc[visits.index.repeat(10)].reset_index(drop=True)
    clips["visit"] = clips.groupby("site").cumcount() + 1
    floor = recorders.pop("floor")
    scores, clips = _scored(rng, z.repeat(10), clips, recorders.pop("singing"), **recorders)

    def source(table, y, kept, **roles):
        return Simulated(sites, table[kept], {"": y[kept]}, {}, {}, roles)

    sources = {
        "lists": source(visits, lists, visits["site"] < plan.sites / 2),
        "cameras": source(visits, photos, visits["site"] % 3 == 0),
        "audio": source(
            clips, np.maximum(scores, floor), clips["site"] >= 0.75 * plan.sites, validated="validated"
        ),
    }
    values = {"occupancy": psi, "lists.false_positive": expit(false_positive(visits)).mean()}
    return Simulated(sites, visits, {"": lists}, {"occupancy": occupancy}, values, sources=sources)


def three_states(rng, plan, first, second, recorded, conditional):
    """`recorded` has a row for each of the states 1 and 2, with the chances of recording 0, 1 and 2.

    The predictors are the log-odds of states 1 and 2 against 0, or if `conditional`, the logits of any
    occupancy, and of state 2 where occupied.
    """
    sites, visits = plan.tables(rng)
    a, b = first(sites), second(sites)
    if conditional:
        chances = np.column_stack([expit(-a), expit(a) * expit(-b), expit(a) * expit(b)])
    else:
        chances = softmax(np.column_stack([0 * a, a, b]), axis=1)
    y = choose(rng, np.array([[1, 0, 0], *recorded])[choose(rng, chances)[visits["site"]]])
    values = {"occupancy": 1 - chances[:, 0].mean(), ("state", "2"): chances[:, 2].mean()}
    return Simulated(sites, visits, {"": y}, {("occupancy", "1"): first, ("occupancy", "2"): second}, values)


def dynamic(rng, plan, occupancy, colonization, extinction, detection):
    sites, visits = plan.tables(rng)
    psi, gamma, epsilon = [expit(occupancy(sites))], expit(colonization(sites)), expit(extinction(sites))
    z = [happens(rng, psi[0])]
    for _ in range(1, plan.seasons):
        z.append(happens(rng, np.where(z[-1], 1 - epsilon, gamma)))
        psi.append(psi[-1] * (1 - epsilon) + (1 - psi[-1]) * gamma)
    y = np.array(z)[visits["season"], visits["site"]] & happens(rng, expit(detection(visits)))
    predictors = {"occupancy": occupancy, "colonization": colonization, "extinction": extinction}
    values = {"trend": slope_over_seasons(np.mean(psi, axis=1)), "occupancy": psi[0].mean()}
    return Simulated(sites, visits, {"": y}, predictors, values)


def autologistic(rng, plan, occupancy, first_season, carry_over, detection):
    """The log-odds are `occupancy`, plus `first_season` at the start and `carry_over` after a presence."""
    return dynamic(
        rng,
        plan,
        lambda sites: occupancy(sites) + first_season,
        occupancy,
        lambda sites: -occupancy(sites) - carry_over,
        detection,
    )


def _keyed(**processes):
    return {(process, key): each for process, by_key in processes.items() for key, each in by_key.items()}


def _subsets(species, table, singles, pairs):
    """Every subset of the species as 0s and 1s, and its log weight at each row. `singles` is row by species."""
    subsets = np.array(list(product([0, 1], repeat=len(species))))
    weights = singles @ subsets.T
    for pair, predictor in pairs.items():
        both = subsets[:, [species.index(name) for name in pair.split(":")]].all(axis=1)
        weights += np.outer(predictor(table), both)
    return subsets, weights


def _by_species(predictors, table, z=None, directions=None):
    """Row by species. The direction "b|a" shifts b where `z` has a."""
    species, eta = list(predictors), np.column_stack([each(table) for each in predictors.values()])
    for direction, predictor in (directions or {}).items():
        shifted, cause = map(species.index, direction.split("|"))
        eta[:, shifted] += predictor(table) * z[:, cause]
    return eta


def cooccurrence(rng, plan, occupancy, interaction, detection, joint=None, directional=None):
    """Each process is a dict, by species, by pair "a:b" or by direction "b|a"."""
    (sites, visits), species = plan.tables(rng), list(occupancy)
    states, weights = _subsets(species, sites, _by_species(occupancy, sites), interaction)
    chances = softmax(weights, axis=1)
    z = states[choose(rng, chances)][visits["site"]]
    records, weights = _subsets(species, visits, _by_species(detection, visits, z, directional), joint or {})
    possible = (records <= z[:, None]).all(axis=2)
    y = records[choose(rng, softmax(np.where(possible, weights, -np.inf), axis=1))]
    predictors = _keyed(
        occupancy=occupancy, interaction=interaction, detection_interaction=joint or directional or {}
    )
    values = _keyed(occupancy=dict(zip(species, (chances @ states).mean(axis=0), strict=True)))
    return Simulated(sites, visits, dict(zip(species, y.T, strict=True)), predictors, values)


def dynamic_cooccurrence(rng, plan, occupancy, colonization, extinction, extinction_interaction, detection):
    """The species start independent."""
    (sites, visits), species = plan.tables(rng), list(occupancy)
    states, weights = _subsets(species, sites, _by_species(occupancy, sites), {})

    def next_presence(z):
        leaves = expit(_by_species(extinction, sites, z, extinction_interaction))
        return np.where(z, 1 - leaves, expit(_by_species(colonization, sites)))

    # Site by state by next state.
    present = np.stack([next_presence(np.tile(state, (len(sites), 1))) for state in states], axis=1)
    moves = np.where(states, present[:, :, None], 1 - present[:, :, None]).prod(axis=3)
    chances = [softmax(weights, axis=1)]
    z = [states[choose(rng, chances[0])]]
    for _ in range(1, plan.seasons):
        z.append(happens(rng, next_presence(z[-1])))
        chances.append(np.einsum("ia,iab->ib", chances[-1], moves))
    y = np.array(z)[visits["season"], visits["site"]] * happens(rng, expit(_by_species(detection, visits)))
    trends = slope_over_seasons(np.mean(chances, axis=1) @ states)
    return Simulated(
        sites,
        visits,
        dict(zip(species, y.T, strict=True)),
        _keyed(extinction_interaction=extinction_interaction),
        _keyed(trend=dict(zip(species, trends, strict=True))),
    )


def community(rng, plan, species, occupancy, occupancy_sd, detection, detection_sd):
    """Each survey draws its species' coefficients. The means and the sds are each a Linear."""

    def draw(mean, sd):
        slopes = {name: rng.normal(slope, sd.slopes[name]) for name, slope in mean.slopes.items()}
        return Linear(rng.normal(mean.intercept, sd.intercept), **slopes)

    (sites, visits), names = plan.tables(rng), [f"s{i:02}" for i in range(species)]
    psi = expit(_by_species({name: draw(occupancy, occupancy_sd) for name in names}, sites))
    p = expit(_by_species({name: draw(detection, detection_sd) for name in names}, visits))
    y = happens(rng, psi)[visits["site"]] & happens(rng, p)
    by_species = _keyed(occupancy=dict(zip(names, psi.mean(axis=0), strict=True)))
    values = {"occupancy": psi.mean()} | by_species
    predictors = {("occupancy", "community"): occupancy}
    return Simulated(sites, visits, dict(zip(names, y.T, strict=True)), predictors, values)

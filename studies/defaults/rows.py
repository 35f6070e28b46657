"""The study's rows: a truth, the model that a user would fit, and what they would report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import logit

import occzoo as oz
from studies.defaults import covariates as c
from studies.defaults import quantities as q
from studies.defaults import simulators as sim
from studies.defaults.covariates import Linear
from studies.defaults.simulators import Plan


@dataclass(frozen=True)
class Row:
    name: str
    plan: Plan
    simulate: Callable  # from a generator and the plan
    model: object
    quantities: Sequence[q.Quantity]
    idle: bool = False  # its terms have no effect, and must not bias mean occupancy
    identifiable: bool = True
    reason: str = ""  # why not
    says: str = "prior drives"  # words of the warning by which a fit owns up
    seeded_as: str = ""  # another row, whose surveys it shares


def chance(probability, **slopes):
    return Linear(logit(probability), **slopes)


def expected(mean, **slopes):
    return Linear(np.log(mean), **slopes)


def one_species(occupancy, p=0.4, **slopes):
    return partial(sim.single_species, occupancy=occupancy, detection=chance(p, **slopes))


def idle_terms(count):
    return " + ".join(f"x{j}" for j in range(count))


def forest_slope(process="occupancy", species="", name="forest, per 25%"):
    return q.slope(name, process, "forest", 25, species)


OCCUPANCY = q.average("mean occupancy", "occupancy")
DETECTION = q.average("detection", "detection")
ABUNDANCE = q.average("mean abundance", "abundance", skewed=True)
FOREST, ABUNDANCE_FOREST = forest_slope(), forest_slope("abundance")
ELEVATION = q.slope("elevation, per sd", "occupancy", "elevation", c.ELEVATION_SD)
TREND = q.trend("trend")
LIKES_FOREST = chance(0.5, forest=0.03)


def odd_level(sites):
    return logit(np.where(sites["g"] == "g00", 0.1, 0.6))


def crossed(sites):
    habitat = sites["habitat"].map({"crop": -1.0, "grass": 0.0, "scrub": 0.5, "wood": 1.0})
    grazing = sites["grazing"].map({"heavy": -0.7, "light": 0.2, "ungrazed": 0.0})
    return (habitat + grazing - 1.0 * (sites["habitat"] == "wood") * (sites["grazing"] == "heavy")).to_numpy()


def niche(sites):
    return 1.5 - 1.5 * ((sites["elevation"].to_numpy() - 650) / c.ELEVATION_SD) ** 2


def hump(sites):
    return -1.5 + 3 * np.exp(-0.5 * ((sites["elevation"].to_numpy() - 600) / 100) ** 2)


def varying_slope(sites):
    """The slope of elevation runs from -1.5 an sd on the western edge to 1.5 on the eastern."""
    eastward = (sites["east"].to_numpy() - 510_000) / 10_000
    return 1.5 * eastward * (sites["elevation"].to_numpy() - 600) / c.ELEVATION_SD


def slope_at(name, east):
    place = {"east": east, "north": 4_810_000}
    return q.contrast(name, "occupancy", [-1, 1], elevation=[525, 675], **place)


PEAK = q.occupancy_at("occupancy at 600 m", elevation=600)
FLANK = q.contrast("600 m against 400 m", "occupancy", [-1, 1], elevation=[400, 600])
HABITAT = c.factor("habitat", {"crop": 0.3, "grass": 0.25, "scrub": 0.15, "wood": 0.3})
GRAZING = c.factor("grazing", {"heavy": 0.3, "light": 0.35, "ungrazed": 0.35})

FIXED_TERMS = [
    Row("No covariate", Plan(150, 3), one_species(chance(0.6), 0.3), oz.Occupancy(), [OCCUPANCY, DETECTION]),
    Row(
        "Six idle covariates",
        Plan(150, 3, [c.idle(6)]),
        one_species(chance(0.6), 0.3),
        oz.Occupancy(f"~ {idle_terms(6)}"),
        [OCCUPANCY, q.slope("an idle slope", "occupancy", "x0")],
        idle=True,
    ),
    Row(
        "Idle factor of 20 levels",
        Plan(200, 3, [c.blocks("g", 20)]),
        one_species(chance(0.6), 0.3),
        oz.Occupancy("~ g"),
        [OCCUPANCY],
        idle=True,
    ),
    Row(
        "One odd level among 20, of 20 sites each",
        Plan(400, 4, [c.blocks("g", 20)]),
        one_species(odd_level, 0.3),
        oz.Occupancy("~ g"),
        [OCCUPANCY, q.occupancy_at("the odd level", g="g00")],
    ),
    Row(
        "Crossed factors",
        Plan(240, 4, [HABITAT, GRAZING]),
        one_species(crossed),
        oz.Occupancy("~ habitat * grazing"),
        [
            OCCUPANCY,
            q.contrast("wood against crop", "occupancy", [-1, 1], habitat=["crop", "wood"], grazing="light"),
            q.contrast(
                "their interaction with grazing",
                "occupancy",
                [1, -1, -1, 1],
                habitat=["crop", "wood"] * 2,
                grazing=["light", "light", "heavy", "heavy"],
            ),
        ],
    ),
    Row(
        "Small",
        Plan(30, 4, [c.forest]),
        one_species(LIKES_FOREST),
        oz.Occupancy("~ forest"),
        [OCCUPANCY, FOREST],
    ),
    Row(
        "Sparse: rare and elusive",
        Plan(200, 4, [c.forest]),
        one_species(chance(0.12, forest=0.03), 0.2),
        oz.Occupancy("~ forest"),
        [q.average("mean occupancy", "occupancy", skewed=True), FOREST, DETECTION],
    ),
    Row(
        "Strong slope",
        Plan(100, 4, [c.elevation]),
        one_species(chance(0.5, elevation=3 / c.ELEVATION_SD)),
        oz.Occupancy("~ elevation"),
        [OCCUPANCY, ELEVATION],
    ),
    Row(
        "Strong slope among five idle",
        Plan(150, 4, [c.elevation, c.idle(5)]),
        one_species(chance(0.5, elevation=2 / c.ELEVATION_SD)),
        oz.Occupancy(f"~ elevation + {idle_terms(5)}"),
        [OCCUPANCY, ELEVATION],
    ),
    Row(
        "Correlated covariates that offset, among four idle",
        Plan(200, 4, [c.elevation, c.temperature, c.idle(4)]),
        one_species(chance(0.5, elevation=1.2 / c.ELEVATION_SD, temperature=1.2)),
        oz.Occupancy(f"~ elevation + temperature + {idle_terms(4)}"),
        [OCCUPANCY, ELEVATION],
    ),
    Row(
        "Quadratic niche",
        Plan(200, 4, [c.elevation]),
        one_species(niche),
        oz.Occupancy("~ elevation + I(elevation^2)"),
        [
            OCCUPANCY,
            PEAK,
            q.contrast("curvature, per sd²", "occupancy", [0.5, -1, 0.5], elevation=[450, 600, 750]),
        ],
    ),
    *(
        Row(
            f"Log-normal covariate, effect per {name}",
            Plan(200, 4, [c.housing]),
            one_species(chance(0.3, housing=1 / spread)),
            oz.Occupancy("~ housing"),
            [OCCUPANCY, q.slope(f"housing, per {name}", "occupancy", "housing", spread)],
        )
        for name, spread in {"IQR": c.HOUSING_IQR, "sd": c.HOUSING_SD}.items()
    ),
    Row(
        "Mostly-zero covariate",
        Plan(200, 4, [c.wetland]),
        one_species(chance(0.3, wetland=0.1)),
        oz.Occupancy("~ wetland"),
        [OCCUPANCY, q.slope("wetland, per 10%", "occupancy", "wetland", 10)],
    ),
    Row(
        "Rare binary covariate",
        Plan(200, 4, [c.pond]),
        one_species(chance(0.3, pond=2)),
        oz.Occupancy("~ pond"),
        [OCCUPANCY, q.slope("pond", "occupancy", "pond")],
    ),
    Row(
        "Uneven effort",
        Plan(150, 4, [c.forest], [c.effort]),
        one_species(LIKES_FOREST, 0.35),
        oz.Occupancy("~ forest"),
        [OCCUPANCY, q.average("detection in a week", "detection")],
    ),
]

SMOOTHS_AND_GROUPS = [
    Row(
        "Smooth of a straight line",
        Plan(150, 4, [c.elevation]),
        one_species(chance(0.5, elevation=1.5 / c.ELEVATION_SD)),
        oz.Occupancy("~ s(elevation)"),
        [OCCUPANCY, FLANK],
    ),
    Row(
        "Smooth of a hump",
        Plan(150, 4, [c.elevation]),
        one_species(hump),
        oz.Occupancy("~ s(elevation)"),
        [OCCUPANCY, PEAK, FLANK],
    ),
    Row(
        "Three idle smooths",
        Plan(150, 3, [c.idle(3)]),
        one_species(chance(0.6), 0.3),
        oz.Occupancy("~ s(x0) + s(x1) + s(x2)"),
        [OCCUPANCY],
        idle=True,
    ),
    Row(
        "Slope that varies in space",
        Plan(250, 4, [c.coordinates, c.elevation]),
        one_species(varying_slope, 0.5),
        oz.Occupancy("~ s(east, north, by=elevation, k=12)"),
        [OCCUPANCY, slope_at("slope in the west", 503_000), slope_at("slope in the east", 517_000)],
    ),
    Row(
        "Sites in 15 clusters",
        Plan(120, 4, [c.forest, c.blocks("cluster", 15)]),
        one_species(chance(0.5, forest=0.03, cluster_effect=1)),
        oz.Occupancy("~ forest + (1|cluster)"),
        [OCCUPANCY, FOREST],
    ),
    Row(
        "Stacked seasons",
        Plan(50, 3, [c.forest, c.site_effect], seasons=4),
        one_species(chance(0.5, forest=0.03, site_effect=1.5), 0.5),
        oz.Occupancy("~ forest + (1|site)"),
        [OCCUPANCY, FOREST],
    ),
    Row(
        "Stacked seasons, states that persist",
        Plan(50, 3, [c.forest], seasons=6),
        partial(
            sim.dynamic,
            occupancy=chance(0.5),
            colonization=chance(0.1),
            extinction=chance(0.1),
            detection=chance(0.5),
        ),
        oz.Occupancy("~ forest + (1|site)"),
        [forest_slope(name="idle forest, per 25%")],
    ),
]


def seasonal(name, first, colonization, extinction):
    """Under each model, a population with these rates at the average site."""
    plan, arrives, p = Plan(80, 3, [c.forest], seasons=5), chance(colonization, forest=0.02), chance(0.45)
    yield Row(
        f"Dynamic, {name}",
        plan,
        partial(
            sim.dynamic,
            occupancy=chance(first),
            colonization=arrives,
            extinction=chance(extinction),
            detection=p,
        ),
        oz.Dynamic(colonization="~ forest"),
        [TREND, forest_slope("colonization", name="colonization: forest, per 25%")],
    )
    yield Row(
        f"Autologistic, {name}",
        plan,
        partial(
            sim.autologistic,
            occupancy=arrives,
            first_season=logit(first) - logit(colonization),
            carry_over=logit(1 - extinction) - logit(colonization),
            detection=p,
        ),
        oz.Autologistic("~ forest"),
        [TREND, FOREST],
    )


def coyote_and_fox(coyote, fox):
    return {"coyote": chance(coyote), "fox": chance(fox)}


SEASONS = [
    *seasonal("rising", 0.2, 0.25, 0.1),
    *seasonal("falling", 0.7, 0.1, 0.25),
    Row(
        "Dynamic co-occurrence: coyotes evict foxes",
        Plan(100, 3, seasons=4),
        partial(
            sim.dynamic_cooccurrence,
            occupancy=coyote_and_fox(0.3, 0.6),
            colonization=coyote_and_fox(0.25, 0.15),
            extinction=coyote_and_fox(0.15, 0.15),
            extinction_interaction={"fox|coyote": Linear(1.5)},
            detection=coyote_and_fox(0.5, 0.45),
        ),
        oz.DynamicCooccurrence(
            interaction=None, colonization_interaction=None, extinction_interaction={"fox|coyote": "~ 1"}
        ),
        [
            q.intercept("shift in extinction", "extinction_interaction", "fox|coyote"),
            q.trend("fox's trend", "fox"),
        ],
    ),
]


def pair(interaction, alone=(0.45, 0.45), p=(0.4, 0.35), **detection_interaction):
    """`alone` is each one's occupancy where the other is absent."""
    return partial(
        sim.cooccurrence,
        occupancy=coyote_and_fox(*alone),
        interaction={"coyote:fox": interaction},
        detection=coyote_and_fox(*p),
        **detection_interaction,
    )


INTERACTION = q.intercept("interaction", "interaction", "coyote:fox")
FOX = q.average("fox's mean occupancy", "occupancy", "fox")
FIVE = {"badger": 0.3, "bobcat": 0.4, "coyote": 0.65, "fox": 0.6, "skunk": 0.5}

SPECIES = [
    *(
        Row(name, Plan(200, 4), pair(Linear(size), alone), oz.Cooccurrence(), [INTERACTION, FOX])
        for name, size, alone in [
            ("Strong positive interaction", 2, (0.3, 0.25)),
            ("Strong negative interaction", -2, (0.7, 0.6)),
            ("No interaction", 0, (0.5, 0.4)),
        ]
    ),
    Row(
        "Interaction along a gradient",
        Plan(250, 4, [c.forest]),
        pair(Linear(0, forest=-0.04)),
        oz.Cooccurrence("~ forest", interaction="~ forest"),
        [forest_slope("interaction", "coyote:fox", "interaction: forest, per 25%"), FOX],
    ),
    Row(
        "One strong interaction among five species",
        Plan(250, 4),
        partial(
            sim.cooccurrence,
            occupancy={name: chance(psi) for name, psi in FIVE.items()},
            interaction={"coyote:fox": Linear(-2), "badger:bobcat": Linear(0)},
            detection=dict.fromkeys(FIVE, chance(0.4)),
        ),
        oz.Cooccurrence(),
        [INTERACTION, q.intercept("an idle pair", "interaction", "badger:bobcat"), FOX],
    ),
    Row(
        "Joint detection",
        Plan(200, 4),
        pair(Linear(0.7), joint={"coyote:fox": Linear(1)}),
        oz.Cooccurrence(detection_model="joint"),
        [INTERACTION, q.intercept("in detection", "detection_interaction", "coyote:fox")],
    ),
    Row(
        "Directional detection",
        Plan(200, 5),
        pair(Linear(0.7), p=(0.4, 0.5), directional={"fox|coyote": Linear(-1)}),
        oz.Cooccurrence(detection_model="directional"),
        [INTERACTION, q.intercept("fox's detection with coyotes", "detection_interaction", "fox|coyote")],
    ),
    Row(
        "Community of 10, some rare",
        Plan(50, 4, [c.forest]),
        partial(
            sim.community,
            species=10,
            occupancy=chance(0.2, forest=0.06),
            occupancy_sd=Linear(1.5, forest=0.02),
            detection=chance(0.35),
            detection_sd=Linear(0.7),
        ),
        oz.Community("~ forest"),
        [
            OCCUPANCY,
            forest_slope(species="community", name="mean slope: forest, per 25%"),
            q.least_seen("least seen species"),
        ],
    ),
]


def animals(mean, detection, **options):
    return partial(sim.individuals, abundance=expected(mean, forest=0.015), detection=detection, **options)


def overdispersed(name, visit_columns, detection, formula, **more):
    return Row(
        f"N-mixture, negative binomial, {name}",
        Plan(60, 4, [c.forest], visit_columns),
        animals(3, detection, size=2),
        oz.NMixture("~ forest", formula, mixture="negative_binomial"),
        [ABUNDANCE, ABUNDANCE_FOREST],
        **more,
    )


NUMBERS = [
    Row(
        "Royle-Nichols",
        Plan(120, 5, [c.forest]),
        animals(1.2, chance(0.25), counted=False),
        oz.RoyleNichols("~ forest"),
        [ABUNDANCE, ABUNDANCE_FOREST],
    ),
    *(
        Row(
            f"N-mixture, {name} abundance",
            Plan(sites, 3, [c.forest]),
            animals(mean, chance(p)),
            oz.NMixture("~ forest"),
            [ABUNDANCE, ABUNDANCE_FOREST, DETECTION],
        )
        for name, sites, mean, p in [("low", 100, 0.8, 0.4), ("high", 40, 28, 0.5)]
    ),
    Row(
        "N-mixture, zero-inflated",
        Plan(80, 3, [c.forest]),
        animals(3, chance(0.45), unsuitable=0.3),
        oz.NMixture("~ forest", mixture="zero_inflated"),
        [ABUNDANCE, ABUNDANCE_FOREST],
    ),
    overdispersed("detection by wind", [c.wind], chance(0.45, wind=-0.1), "~ wind"),
    overdispersed("detection by visit", [c.visit_effect], chance(0.45, visit_effect=0.5), "~ (1|visit)"),
    overdispersed("noise in detection", [c.noise], chance(0.45, noise_effect=0.5), "~ (1|site:visit)"),
]


def misidentified(form, **certainty):
    """With and without observers who differ in both kinds of detection."""
    for name, columns, sd, formula in [
        ("", [], 0, "~ 1"),
        (", 8 observers", [c.observers(8)], 0.6, "~ (1|observer)"),
    ]:
        yield Row(
            f"False positives, {form}{name}",
            Plan(100, 6, [c.forest], columns),
            partial(
                sim.false_positives,
                occupancy=chance(0.4, forest=0.03),
                detection=chance(0.55, observer_effect=sd),
                false_positive=chance(0.06, observer_effect=sd),
                **certainty,
            ),
            oz.FalsePositive("~ forest", formula, formula, **dict.fromkeys(certainty, "~ 1")),
            [OCCUPANCY, FOREST, q.average("false positives", "false_positive")],
        )


OTHER_RECORDS = [
    *misidentified("Royle-Link"),
    *misidentified("Miller", certainty=chance(0.3)),
    *(
        Row(
            f"Multi-state, {form.replace('_', ' ')}",
            Plan(150, 4, [c.forest]),
            partial(
                sim.three_states,
                first=first,
                second=Linear(-0.3, forest=0.03),
                recorded=[[0.6, 0.4, 0], [0.4, 0.25, 0.35]],
                conditional=form == "conditional_binomial",
            ),
            oz.MultiState("~ forest", form=form),
            [
                OCCUPANCY,
                q.state_share("breeding", "2"),
                forest_slope(species="2", name="breeding: forest, per 25%"),
            ],
        )
        for form, first in [
            ("multinomial", Linear(-0.2, forest=0.01)),
            ("conditional_binomial", chance(0.6, forest=0.02)),
        ]
    ),
    Row(
        "Multi-scale",
        Plan(60, 3, [c.forest], units=3),
        partial(sim.multi_scale, occupancy=LIKES_FOREST, availability=chance(0.55), detection=chance(0.6)),
        oz.MultiScale("~ forest"),
        [OCCUPANCY, FOREST, q.average("availability", "availability")],
    ),
    *(
        Row(
            f"Time to detection, {name}",
            Plan(120, visits, [c.forest]),
            partial(sim.waiting_times, occupancy=LIKES_FOREST, rate=expected(0.1), limit=20, shape=shape),
            oz.TimeToDetection("~ forest", distribution=name.lower()),
            [OCCUPANCY, FOREST, q.average("rate a minute", "rate", skewed=True)],
        )
        for name, visits, shape in [("exponential", 1, 1), ("Weibull", 2, 0.7)]
    ),
    *(
        Row(
            f"Counts of photos, {name}",
            Plan(80, 4, [c.forest]),
            partial(sim.event_counts, occupancy=chance(0.55), rate=expected(1.2, forest=0.015), size=size),
            oz.CountDetection(rate="~ forest", distribution=name.lower().replace(" ", "_")),
            [OCCUPANCY, forest_slope("rate", name="rate: forest, per 25%")],
        )
        for name, size in [("Poisson", None), ("negative binomial", 0.8)]
    ),
]

UNIDENTIFIABLE = [
    Row(
        "One visit, no covariate",
        Plan(200, 1),
        one_species(chance(0.6)),
        oz.Occupancy(),
        [OCCUPANCY],
        identifiable=False,
        reason="only the product of occupancy and detection shows",
    ),
    Row(
        "N-mixture, detection 0.05",
        Plan(50, 2),
        animals(10, chance(0.05)),
        oz.NMixture(),
        [ABUNDANCE],
        identifiable=False,
        reason="repeat counts are all but uncorrelated, so only the product of abundance and detection shows",
        says="but the product",
    ),
    overdispersed(
        "noise left out",
        [c.noise],
        chance(0.45, noise_effect=0.5),
        "~ 1",
        identifiable=False,
        reason="more animals, each seen less often, give the same counts",
        says="cannot tell",
    ),
    Row(
        "One odd level among 20",
        Plan(200, 3, [c.blocks("g", 20)]),
        one_species(odd_level, 0.3),
        oz.Occupancy("~ g"),
        [OCCUPANCY, q.occupancy_at("the odd level", g="g00")],
        identifiable=False,
        reason="in one survey in seven, two or more of its ten sites have a detection, and it looks like the others",
    ),
    Row(
        "Interaction of two rare species",
        Plan(40, 3),
        pair(Linear(1), alone=(0.1, 0.1), p=(0.3, 0.3)),
        oz.Cooccurrence(),
        [INTERACTION],
        identifiable=False,
        reason="they are expected to be seen together at under one site",
    ),
]

ROWS = [*FIXED_TERMS, *SMOOTHS_AND_GROUPS, *SEASONS, *SPECIES, *NUMBERS, *OTHER_RECORDS, *UNIDENTIFIABLE]

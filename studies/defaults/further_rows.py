"""The rows for scores, removals, distances and several sources."""

from dataclasses import replace
from functools import partial

from scipy.special import logit

import occzoo as oz
from occzoo import observations as obs
from studies.defaults import covariates as c
from studies.defaults import quantities as q
from studies.defaults import simulators as sim
from studies.defaults.rows import (
    ABUNDANCE,
    ABUNDANCE_FOREST,
    DETECTION,
    FOREST,
    OCCUPANCY,
    Row,
    chance,
    expected,
)
from studies.defaults.simulators import Plan

FLOOR = float(logit(0.1))
CLASSIFIER = {"noise": (-3.5, 1.3), "signal": (0.0, 1.6), "floor": FLOOR, "validated": 0.01}
THRESHOLDS = (0.25, 0.8)
_BREAKS = {"point": (0, 25, 50, 100), "line": (0, 10, 25, 45, 70, 100)}
_SOME_FOREST = chance(0.4, forest=0.03)

SCORES = [
    Row(
        f"Scores, {name}",
        Plan(60, recordings, [c.forest]),
        partial(sim.classifier_scores, occupancy=_SOME_FOREST, detection=chance(p), **CLASSIFIER | changes),
        oz.Occupancy("~ forest", observation=obs.Scores(threshold=FLOOR)),
        [OCCUPANCY, FOREST, DETECTION],
    )
    for name, recordings, p, changes in [
        ("a good classifier", 100, 0.1, {}),
        ("a poor classifier", 100, 0.1, {"noise": (-2.5, 1.4), "signal": (-0.5, 1.4)}),
        ("a quiet bird", 100, 0.03, {}),
    ]
]


def thresholded(row, cut):
    """The same recordings, as detections for a plain occupancy model."""
    return replace(
        row,
        name=f"{row.name}, cut at {cut}",
        simulate=partial(row.simulate, cut=cut),
        model=oz.Occupancy("~ forest"),
        quantities=[OCCUPANCY],
        seeded_as=row.name,
    )


FURTHER_ROWS = [
    *SCORES,
    *(
        Row(
            f"Removals, {mixture.replace('_', ' ')}",
            Plan(60, 3, [c.forest]),
            partial(sim.removals, abundance=expected(mean, forest=0.015), detection=chance(p), size=size),
            oz.NMixture("~ forest", mixture=mixture, observation=obs.Removals()),
            [ABUNDANCE, ABUNDANCE_FOREST, DETECTION],
        )
        for mixture, mean, p, size in [("poisson", 1.5, 0.5, None), ("negative_binomial", 6, 0.45, 2)]
    ),
    *(
        Row(
            f"Distances from {transect}s, {key.replace('_', '-')}",
            Plan(sites, len(_BREAKS[transect]) - 1, [c.forest]),
            partial(
                sim.distances,
                abundance=expected(mean, forest=0.015),
                scale=expected(40),
                breaks=_BREAKS[transect],
                at_points=transect == "point",
                power=power,
            ),
            oz.NMixture(
                "~ forest", observation=obs.Distances(breaks=_BREAKS[transect], transect=transect, key=key)
            ),
            [ABUNDANCE, ABUNDANCE_FOREST, q.average("scale, in metres", "scale", skewed=True)],
        )
        for transect, key, sites, mean, power in [
            ("point", "half_normal", 100, 3, None),
            ("line", "hazard", 40, 6, 2.5),
        ]
    ),
    Row(
        "Three sources: lists, cameras and recorders",
        Plan(120, 4, [c.forest]),
        partial(
            sim.three_sources,
            occupancy=_SOME_FOREST,
            detection=chance(0.4),
            false_positive=chance(0.05),
            rate=expected(0.5),
            singing=chance(0.1),
            **CLASSIFIER,
        ),
        oz.Occupancy(
            "~ forest",
            observation={
                "lists": obs.Detections(false_positive="~ 1"),
                "cameras": obs.Counts(),
                "audio": obs.Scores(threshold=FLOOR),
            },
        ),
        [OCCUPANCY, FOREST, q.average("the lists' false positives", "lists.false_positive")],
    ),
]

"""Every pairing of a state, an observation and `community=`, generated from the package's own lists."""

from dataclasses import replace
from itertools import product

import occzoo as oz
from occzoo import observations as obs
from occzoo.zoo.catalogue import MODELS
from tests import oracle
from tests.cases import BREAKS, Case, Mixed

# The named models that differ in their state: keywords for each variant, its paths, and its design.
STATES = {
    oz.Occupancy: [({"occupancy": "~ x"}, oracle.presence_paths, {})],
    oz.Cooccurrence: [({"occupancy": "~ x", "interaction": "~ x"}, oracle.presence_paths, {})],
    oz.Dynamic: [({"occupancy": "~ x", "colonization": "~ u"}, oracle.dynamic_paths, {"seasons": 3})],
    oz.Autologistic: [({"occupancy": "~ x + u"}, oracle.autologistic_paths, {"seasons": 3})],
    oz.DynamicCooccurrence: [
        ({"occupancy": "~ x", "extinction": "~ u"}, oracle.dynamic_paths, {"seasons": 3})
    ],
    oz.NMixture: [
        ({"abundance": "~ x", "mixture": mixture}, oracle.abundance_paths, {})
        for mixture in ("poisson", "negative_binomial", "zero_inflated")
    ],
    oz.MultiScale: [({"occupancy": "~ x", "availability": "~ u"}, oracle.multiscale_paths, {"units": 2})],
    oz.MultiState: [
        ({"occupancy": "~ x", "form": form}, oracle.multistate_paths(form != "multinomial"), {})
        for form in ("multinomial", "conditional_binomial")
    ],
}
SHORT_NAMES = {
    oz.Community: oz.Occupancy(community=True),
    oz.FalsePositive: oz.Occupancy(observation=obs.Detections(false_positive="~ 1")),
    oz.RoyleNichols: oz.NMixture(observation=obs.Detections()),
    oz.TimeToDetection: oz.Occupancy(observation=obs.Times()),
    oz.CountDetection: oz.Occupancy(observation=obs.Counts()),
}
assert {*STATES, *SHORT_NAMES} == set(MODELS.values())

_BY_EFFORT = ("noise", "separation", "noise_spread")
# For each observation: its record, and the values of each option, which are crossed too.
OPTIONS = {
    obs.Detections: (
        oracle.one_by_one,
        {
            "false_positive": [None, "~ x"],
            "certainty": [None, "~ w"],
            "detection_model": ["independent", "joint", "directional"],
        },
    ),
    obs.Counts: (
        oracle.event_count,
        {"distribution": ["poisson", "negative_binomial"], "rate_interaction": [None, "~ w"]},
    ),
    obs.Times: (oracle.waiting_time, {"distribution": ["exponential", "weibull"]}),
    obs.Classes: (oracle.multinomial_class, {}),
    obs.Scores: (None, {"threshold": [None, -0.3]} | {name: ["~ log(effort)"] for name in _BY_EFFORT}),
    obs.Individuals: (oracle.binomial_count, {}),
    obs.Removals: (oracle.removal, {}),
    obs.Distances: (
        None,
        {"breaks": [BREAKS], "transect": ["point", "line"], "key": ["half_normal", "hazard"]},
    ),
}
_OUTCOMES = {obs.Counts: range(60), obs.Times: (), obs.Classes: range(3), obs.Scores: None}
_COUNTING = (obs.Individuals, obs.Removals, obs.Distances)
_OUTCOMES |= dict.fromkeys(_COUNTING, range(45))


def makes_sense(kind, observation, options, community):
    """The manual's table, stated apart from the package's own rule."""
    together = kind in (oz.Cooccurrence, oz.DynamicCooccurrence)
    between = (
        options.get("rate_interaction") or options.get("detection_model", "independent") != "independent"
    )
    return not (
        (observation is obs.Classes) != (kind is oz.MultiState)
        or (observation in _COUNTING and kind is not oz.NMixture)
        or (between and not together)
        or (community and together)
        or (options.get("certainty") and not options["false_positive"])
        or (options.get("false_positive") and options["detection_model"] == "joint")
    )


def pairings():
    for (kind, variants), observation, community in product(STATES.items(), obs.OBSERVATIONS, (False, True)):
        options = OPTIONS[observation][1]
        for variant, values in product(variants, product(*options.values())):
            yield kind, variant, observation, dict(zip(options, values, strict=True)), community


def model_of(kind, variant, observation, options, community):
    return kind(**variant[0], observation=observation("~ w", **options), community=community)


def _bounding(model):
    """So few records leave abundance and its spread without a bound, and a fit is then slow, or refused."""
    owner, priors = "community" if model.community else "*", {}
    for name, mean, slopes in [("abundance", 0, ["x"]), *[("dispersion", 2, [])] * bool(model.dispersion)]:
        priors[f"{name}/{owner}/Intercept"] = oz.Prior("Normal", mu=mean, sigma=0.3)
        priors |= {f"{name}/{owner}/{term}": oz.Prior("Normal", sigma=0.3) for term in slopes}
        for term in ["Intercept", *slopes] * model.community:
            priors[f"{name}/{owner}/{term}.sd"] = oz.Prior("HalfNormal", sigma=0.2)
    return priors


def _case(kind, variant, observation, options, community):
    (keywords, paths, design), record = variant, OPTIONS[observation][0]
    record = oracle.jointly if options.get("detection_model") == "joint" else record
    record = oracle.conditional_class if keywords.get("form") == "conditional_binomial" else record
    record = oracle.score(options["threshold"]) if observation is obs.Scores else record
    record = oracle.distance_bins(BREAKS, options["transect"]) if observation is obs.Distances else record
    model = model_of(kind, variant, observation, options, community)
    model = replace(model, priors=_bounding(model)) if kind is oz.NMixture else model
    case = Case(
        model,
        paths,
        record,
        "ab" if community or model.interacting else "a",
        **design,
        bins=3 * (observation is obs.Distances),
    )
    outcomes = _OUTCOMES.get(observation, range(3 if options.get("certainty") else 2))
    return replace(
        case, outcomes=outcomes, record=oracle.where_available(record) if "units" in design else record
    )


def _name(kind, variant, observation, options, community):
    flags = [variant[0].get("mixture"), variant[0].get("form"), "community" * community, observation.__name__]
    flags += [
        value if str(value)[0].isalpha() else name
        for name, value in options.items()
        if value and name not in ("breaks", *_BY_EFFORT)
    ]
    return " ".join(filter(None, [kind.__name__, *flags]))


CROSSINGS = {
    _name(*each): _case(*each) for each in pairings() if makes_sense(each[0], each[2], each[3], each[4])
}

_SOURCES = {
    "presence": ["Detections false_positive independent", "Times weibull", "Scores threshold"],
    "number": ["Removals", "Detections independent", "Distances line half_normal"],
}


def _mixes():
    """Three sources under every state. `MultiState`'s further ones see presence alone."""
    for (kind, variants), community in product(STATES.items(), (False, True)):
        for variant in () if community and kind.interacting else variants:
            start = _name(kind, variant, obs.Classes, {}, community).removesuffix("Classes")
            if kind is oz.MultiState:
                others = (
                    CROSSINGS[f"Occupancy {'community ' * community}{name}"]
                    for name in _SOURCES["presence"][1:]
                )
                parts = [
                    CROSSINGS[f"{start}Classes"],
                    *(replace(c, record=oracle.where_present(c.record)) for c in others),
                ]
            else:
                parts = [CROSSINGS[start + name] for name in _SOURCES[kind.state_kind]]
            yield (
                f"{start}sources",
                Mixed.of(parts[0].model, dict(zip(["one", "two", "three"], parts, strict=True))),
            )


CROSSINGS |= dict(_mixes())

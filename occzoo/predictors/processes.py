"""Processes, which are the formula keywords of models and observations, and the predictors made of them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Literal

from occzoo.errors import InputError, listing
from occzoo.predictors.formula import Formula, read_formula
from occzoo.predictors.priors import Prior

Key = tuple[str, str]  # a predictor's process and species, as in its coefficients' labels
Formulas = str | Mapping[str, str | None] | None


class _Unstated(str):
    """A default that can be told from the same text typed by the user."""


UNSTATED: str = _Unstated("~ 1")
_CHOICES = {"level": ("season", "unit", "visit"), "link": ("logit", "log", "identity")}


@dataclass(frozen=True)
class Process:
    """A formula keyword of a model or an observation.

    Args:
        level: Where its predictor takes a value: "season" for a site in a season, "unit" for a sub-unit, or
            "visit".
        link: "logit", "log" or "identity". It gives the default prior and the scale of predictions.
        meaning: A sentence that explains its coefficients in the report.
        slots: The seasons that it is read in: those "surveyed", the "first", "all", or those "left" or "entered" by
            a step.
        prior: That at the average site, where the link's would not suit.
        optional: True leaves it out where its formula is None.
        among: Whether there is one for each of the "species", or for "sets" or "directions" of them.
        parts: Keys, such as states, that each have a predictor for each species.
        unit, subject: Words for figures: what its value is in, and what it is about.

    Example:
        >>> oz.Process("visit", "log", "The log of a catch's median weight.")
    """

    level: Literal["season", "unit", "visit"]
    link: Literal["logit", "log", "identity"]
    meaning: str = ""
    # Which of a site's seasons bear on the likelihood: those surveyed; the first; or, up to the last one
    # surveyed, all of them, or those that a transition leaves or enters.
    slots: Literal["surveyed", "first", "all", "left", "entered"] = "surveyed"
    prior: Prior | None = None
    optional: bool = False
    among: Literal["species", "sets", "directions"] = "species"  # what has a predictor of its own
    parts: tuple[str, ...] = ()  # or these, such as states, for each species
    unit: str = ""  # of its predictions, for their title
    subject: str = ""  # what it is about, where processes of this name usually mean something else

    def __post_init__(self) -> None:
        for name, options in _CHOICES.items():
            require_choice(self, name, *options)

    def intercept_prior(self, scale: float = 1.0, centre: float = 0.0) -> Prior:
        """The default for the predictor at the average site."""
        if self.prior:
            return self.prior
        if self.link == "identity":  # as for a log odds ratio, which may be large where most others are not
            placed: dict[str, Any] = {"mu": centre} if centre else {}
            return Prior("StudentT", nu=4, sigma=1.5 * scale, **placed)
        return (
            Prior("Normal", mu=centre, sigma=2 * scale)
            if self.link == "log"
            else Prior("Logistic", mu=centre, s=scale)
        )


@dataclass(frozen=True)
class Predictor:
    process: str
    kind: Process
    species: str  # as in labels: a name, "a:b", "b|a", or with a part "2" or "a[2]"
    formula: Formula
    members: tuple[str, ...]  # the species in that key, the affected one first
    part: str = ""
    source: str = ""  # whose visits it is for, where the survey has several
    prior_scale: float = 1.0
    prior_centre: float = 0.0

    @property
    def key(self) -> Key:
        return self.process, self.species

    @property
    def owner(self) -> str | None:
        """The species whose own covariates and traits the formula may use."""
        return None if self.kind.among == "sets" else self.members[0]


@dataclass(frozen=True)
class Described:
    """A frozen dataclass with a field for each of its `processes`, and any flags."""

    processes: ClassVar[dict[str, Process]]
    in_words: ClassVar[str] = ""  # for a methods paragraph, with {settings} and the [keys] of works to cite

    def __post_init__(self) -> None:
        if absent := set(self.processes) - set(self.settings()):
            raise InputError(
                f"{type(self).__name__} needs a field for {listing(sorted(absent))}, as in name: str = '~ 1', and "
                "@dataclass(frozen=True) above the class."
            )
        for name, value in self.settings().items():
            if (
                isinstance(value, str)
                and value.lstrip().startswith("~")
                and name not in self.formula_keywords()
            ):
                raise InputError(
                    f"{type(self).__name__} would ignore the formula {name}=. Add it to its processes."
                )
        for process in self.processes:
            formulas = getattr(self, process)
            if isinstance(formulas, Mapping):
                object.__setattr__(
                    self, process, formulas := {str(key): text for key, text in formulas.items()}
                )
            for text in formulas.values() if isinstance(formulas, dict) else [formulas]:
                if not isinstance(text, str | None):
                    raise InputError(f"{process} must be a formula such as '~ forest', or a dict of them.")
                if text is not None:
                    read_formula(text)

    def formula_keywords(self) -> set[str]:
        return set(self.processes)

    def active_processes(self) -> dict[str, Process]:
        """The processes under these settings, in the order in which the definition takes their predictors."""
        return {
            name: process
            for name, process in self.processes.items()
            if not process.optional or getattr(self, name) is not None
        }

    def settings(self) -> dict[str, Any]:
        """The keywords that rebuild it."""
        return {keyword.name: getattr(self, keyword.name) for keyword in fields(self)}

    def options(self) -> list[str]:
        """The keywords, other than formulas, whose values are not the defaults."""
        settings = self.settings()
        return [
            each.name
            for each in fields(self)
            if each.name not in self.formula_keywords()
            and isinstance(settings.get(each.name), str | int | float | tuple)
            and settings[each.name] != each.default
        ]


def require_choice(owner: object, flag: str, *options: str) -> None:
    if getattr(owner, flag) not in options:
        raise InputError(f"{flag} must be one of {listing(options)}, not {getattr(owner, flag)!r}.")


def only_with(owner: Described, process: str, flag: str, *values: str) -> None:
    """For a process that exists under some values of a flag: "~ 1" by default there, and refused elsewhere."""
    given = getattr(owner, process)
    if getattr(owner, flag) in values:
        object.__setattr__(owner, process, "~ 1" if given is None else given)
    elif given is not None:
        raise InputError(f"{process} needs {flag}={' or '.join(map(repr, values))}.")


def label_of(source: str, name: str) -> str:
    return f"{source}.{name}" if source else name


def title_of(label: str, ending: str = "") -> str:
    """Such as "False positive (lists)"."""
    source, _, name = label.rpartition(".")
    return name.replace("_", " ").capitalize() + ending + f" ({source})" * bool(source)

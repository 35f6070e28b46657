"""Priors as plain data, and the keys that assign them to coefficients."""

import inspect
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from numbers import Real
from typing import Any, Literal

import numpy as np

from occzoo.errors import InputError, suggestion

type Support = Literal["real", "positive", "correlation"]


class Family(IntEnum):
    """The densities that the compiled kernel knows, each in a standard form on the whole real line."""

    NORMAL = 0
    STUDENT = 1
    LAPLACE = 2
    LOG_GAMMA = 3
    LOG_HALF_STUDENT = 4
    LOGIT_BETA = 5  # of a symmetric beta; with shape 1 it is the logistic


@dataclass(frozen=True)
class Standard:
    """When x has the family, `location + scale * x` has the prior: as it is, as a log, or as an atanh."""

    family: Family
    location: float = 0.0
    scale: float = 1.0
    shape: float = 0.0
    support: Support = "real"

    def draw(self, rng: np.random.Generator) -> float:
        match self.family:
            case Family.NORMAL:
                x = rng.normal()
            case Family.STUDENT:
                x = rng.standard_t(self.shape)
            case Family.LAPLACE:
                x = rng.laplace()
            case Family.LOG_GAMMA:  # in logs throughout, since a small shape underflows
                x = math.log(rng.gamma(self.shape + 1)) - rng.exponential() / self.shape
            case Family.LOG_HALF_STUDENT:
                x = math.log(abs(rng.standard_t(self.shape)))
            case Family.LOGIT_BETA:
                x = math.log(rng.gamma(self.shape) / rng.gamma(self.shape))
        return self.location + self.scale * x


_STANDARD_FORMS: dict[str, Any] = {
    "Normal": lambda mu=0, sigma=1: Standard(Family.NORMAL, mu, sigma),
    "Logistic": lambda mu=0, s=1: Standard(Family.LOGIT_BETA, mu, s, 1),
    "StudentT": lambda nu, mu=0, sigma=1: Standard(Family.STUDENT, mu, sigma, nu),
    "Cauchy": lambda alpha, beta: Standard(Family.STUDENT, alpha, beta, 1),
    "Laplace": lambda mu, b: Standard(Family.LAPLACE, mu, b),
    "Beta": lambda alpha, beta: (
        Standard(Family.LOGIT_BETA, 0, 0.5, alpha, "correlation") if alpha == beta else None
    ),
    "LogNormal": lambda mu=0, sigma=1: Standard(Family.NORMAL, mu, sigma, support="positive"),
    "HalfNormal": lambda sigma=1: Standard(Family.LOG_GAMMA, math.log(sigma * 2**0.5), 0.5, 0.5, "positive"),
    "HalfStudentT": lambda nu, sigma=1: Standard(Family.LOG_HALF_STUDENT, math.log(sigma), 1, nu, "positive"),
    "HalfCauchy": lambda beta: Standard(Family.LOG_HALF_STUDENT, math.log(beta), 1, 1, "positive"),
    "Exponential": lambda lam: Standard(Family.LOG_GAMMA, -math.log(lam), 1, 1, "positive"),
    "Gamma": lambda alpha, beta: Standard(Family.LOG_GAMMA, -math.log(beta), 1, alpha, "positive"),
    "InverseGamma": lambda alpha, beta: Standard(Family.LOG_GAMMA, math.log(beta), -1, alpha, "positive"),
}


def _keywords(form: Any) -> tuple[set[str], set[str]]:
    """Those that it needs, and all that it takes."""
    parameters = inspect.signature(form).parameters
    return {name for name, each in parameters.items() if each.default is each.empty}, set(parameters)


_KEYWORDS = {name: _keywords(form) for name, form in _STANDARD_FORMS.items()}


@dataclass(frozen=True, init=False, repr=False)
class Prior:
    """A continuous PyMC distribution, in your columns' units, for a model's `priors`.

    Args:
        name: The distribution's, such as "Normal".
        on: For the scale of a smooth or a group term, "sd" or "precision".
        **parameters: The distribution's own.

    Example:
        >>> oz.Occupancy("~ forest", priors={"occupancy/*/forest": oz.Prior("Normal", mu=0, sigma=0.1)})
    """

    name: str
    settings: tuple[tuple[str, float], ...]
    on: str

    def __init__(self, name: str, on: str = "sd", **parameters: float) -> None:
        for key, value in parameters.items():
            if not isinstance(value, Real) or not math.isfinite(value):
                raise InputError(f"In the {name} prior, {key} must be one finite number, not {value!r}.")
        if on not in ("sd", "precision"):
            raise InputError(f'In the {name} prior, on= must be "sd" or "precision", not {on!r}.')
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "settings", tuple((key, float(value)) for key, value in parameters.items()))
        object.__setattr__(self, "on", on)
        if self.standard is None:
            self._check_with_pymc()

    @property
    def parameters(self) -> dict[str, float]:
        return dict(self.settings)

    @property
    def standard(self) -> Standard | None:
        """The prior as the compiled kernel takes it, or None where only PyMC knows it."""
        given, keywords = set(self.parameters), _KEYWORDS.get(self.name)
        if keywords is None or not keywords[0] <= given <= keywords[1]:
            return None
        locations = {"alpha"} if self.name == "Cauchy" else {"mu"}
        if bad := [key for key, value in self.settings if value <= 0 and key not in locations]:
            raise InputError(f"In the prior {self}, {bad[0]} must be above zero.")
        return _STANDARD_FORMS[self.name](**self.parameters)

    def draw_with_pymc(self, size: int, rng: np.random.Generator) -> np.ndarray:
        import pymc as pm

        distribution = getattr(pm, self.name).dist(**self.parameters, size=size)
        return np.asarray(pm.draw(distribution, random_seed=rng, mode="FAST_COMPILE"))

    def log_density_with_pymc(self, values: np.ndarray) -> np.ndarray:
        import pymc as pm

        return np.asarray(
            pm.logp(getattr(pm, self.name).dist(**self.parameters), values).eval(mode="FAST_COMPILE")
        )

    def _check_with_pymc(self) -> None:
        import pymc as pm

        if self.name not in pm.distributions.continuous.__all__:
            known = suggestion(
                self.name, dict.fromkeys([*_STANDARD_FORMS, *pm.distributions.continuous.__all__])
            )
            raise InputError(f"{self.name!r} is not a continuous PyMC distribution. {known}")
        # PyMC would pass over a keyword that it does not know, such as sd.
        accepted = inspect.signature(getattr(pm, self.name).dist).parameters.values()
        keywords = [each.name for each in accepted if each.kind == each.POSITIONAL_OR_KEYWORD]
        for key in (key for key in self.parameters if key not in keywords):
            raise InputError(f"The {self.name} prior has no parameter {key!r}. {suggestion(key, keywords)}")
        try:
            values = self.draw_with_pymc(5, np.random.default_rng(0))
            density = self.log_density_with_pymc(values)
        except Exception as error:  # PyMC and PyTensor report bad parameters in many ways
            raise InputError(f"PyMC cannot use the prior {self}: {str(error).splitlines()[0]}") from error
        if not np.isfinite(density).all():
            raise InputError(f"The parameters of the prior {self} give no proper distribution.")

    def __repr__(self) -> str:
        on = ', on="precision"' if self.on == "precision" else ""
        return f"{self.name}({', '.join(f'{key}={value:g}' for key, value in self.settings)}{on})"


Priors = Prior | Mapping[str, Prior] | None


def as_prior_table(priors: Priors) -> dict[str, Prior]:
    table = {"*": priors} if isinstance(priors, Prior) else {} if priors is None else priors
    if not isinstance(table, Mapping) or not all(
        isinstance(key, str) and isinstance(prior, Prior) for key, prior in table.items()
    ):
        raise InputError(
            f'priors must be an oz.Prior, or a dict such as {{"*": oz.Prior(...)}}, not {priors!r}.'
        )
    return dict(table)


def _plain(text: str) -> str:
    return "".join(text.split()).replace("**", "^").replace("`", "").replace("'", '"')


def same_term(typed: str, name: str) -> bool:
    """Whether a user's spelling of a term is the label's, apart from spaces and a smooth's options.

    `s(x):zone` stands for the smooths of all its levels.
    """
    typed, name = _plain(typed), _plain(name)
    if call := re.fullmatch(r"((?:s|te|gp|latent|ar1|rw)\([^=]*?),?(?<=[,(])(\w+=.*)\)", typed):
        by = re.search(r"\bby=([^=]*?)(,\w+=|$)", call[2])
        typed = f"{call[1]})" + (f":{by[1]}" if by else "")
    return typed == name or (
        name.startswith(f"{typed}[") and name.startswith(("s(", "te(", "gp(")) and "):" in typed
    )


def names_species(key: str) -> bool:
    return key.partition("/")[2].partition("/")[0].strip() not in ("", "*")


def specificity(key: str, process: str, species: str, terms: tuple[str, str], named_only: bool) -> int | None:
    """How closely a key of the priors fits a coefficient with this (label, term), or None if it does not."""
    key_process, _, rest = (part.strip() for part in key.partition("/"))
    # A species' name may hold slashes, and so may a term.
    parts, length = (
        [part.strip() for part in rest.split("/")],
        1 if rest.startswith("*") else species.count("/") + 1,
    )
    key_species, key_term = "/".join(parts[:length]) or "*", "/".join(parts[length:]) or "*"
    key_species = "|".join(
        ":".join(sorted(map(str.strip, side.split(":")))) for side in key_species.split("|")
    )
    if key_process not in ("*", process) or key_species not in ("*", species):
        return None
    by_label, by_term = (same_term(key_term, name) for name in terms)
    if not (by_label or by_term or (key_term == "*" and not named_only)):
        return None
    return 8 * (by_label or by_term) + 4 * (key_species != "*") + 2 * (key_process != "*") + by_label

"""A paragraph on how a fit was made, for a paper."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from occzoo.inference.settings import ENGINES
from occzoo.labels import Labels, Rename, renaming
from occzoo.predictors.processes import Described, title_of
from occzoo.registry import is_outside
from occzoo.results.influence import prior_table
from occzoo.results.posterior import Posterior
from occzoo.results.references import Bibliography
from occzoo.results.wording import in_prose, readable_term
from occzoo.survey import cells

_SPELLED = {
    "poisson": "Poisson",
    "weibull": "Weibull",
    "zero_inflated": "zero-inflated Poisson",
    "negative_binomial": "negative binomial",
    "conditional_binomial": "conditional binomial",
    "half_normal": "half-normal",
    "hazard": "hazard-rate",
}


class Methods(str):
    """The paragraph, with the works that it cites as a list of `references` and as `bibtex`."""

    references: list[str]
    bibtex: str

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text("\n\n".join([self, *self.references]))


def methods_of(posterior: Posterior, labels: Labels = None) -> Methods:
    rename, works = renaming(labels), Bibliography()
    parts = [
        _data(posterior, rename),
        model_in_words(posterior, works, rename),
        _formulas(posterior, works, rename),
        _priors(posterior, rename),
        _sampling(posterior, works),
    ]
    methods = Methods(" ".join(parts))
    methods.references, methods.bibtex = works.references(), works.bibtex()
    return methods


def _data(posterior: Posterior, rename: Rename) -> str:
    survey = posterior.survey
    recorded = ~np.isnan(survey.y).all(axis=1)
    sites, seasons = (len(np.unique(each[recorded])) for each in (survey.site_index, survey.season_index))
    names = [rename(name) for name in survey.species if name]
    of = f" of {in_prose(names)}" if 0 < len(names) < 5 else f" of {len(names)} species" * bool(names)
    visits = in_prose(dict.fromkeys(each.visits_in_words for each in posterior.bound.observations.values()))
    visits += " to" if visits == "visits" else " at"
    text = f"We analysed records{of} from {recorded.sum():,} {visits} {sites:,} sites"
    text += f" in {seasons} seasons." if seasons > 1 else "."
    for source, effort in posterior.bound.layout.full_efforts.items():
        if effort is not None and posterior.model.effort:
            text += f" A full visit{f' of {rename(source)}' * bool(source)} had an effort of {effort:g}."
    return text


def _spelled(value: Any) -> str:
    if isinstance(value, tuple):
        return in_prose(map(cells.label, value))
    return _SPELLED.get(str(value), str(value))


def _described(part: Described, words: str, works: Bibliography, flags: Iterable[str]) -> str:
    settings = part.settings()
    own = f"our own class {type(part).__name__}" if is_outside(type(part)) else works.citing(words)
    unsaid = (name for name in flags if f"{{{name}}}" not in own)
    chosen = [name.replace("_", " ") + f" {settings[name]}" * (settings[name] is not True) for name in unsaid]
    own = own.format_map({name: _spelled(value) for name, value in settings.items()})
    return own + f" (with {in_prose(chosen)})" * bool(chosen)


def model_in_words(posterior: Posterior, works: Bibliography, rename: Rename) -> str:
    model = posterior.model
    of_observation = model.own_observation.__dataclass_fields__
    flags = [name for name in model.options() if name not in of_observation and name != "community"]
    text = f"We fitted {_described(model, model.in_words, works, flags)}"
    if model.community:
        text += works.citing(", with species' coefficients drawn from community distributions [dorazio2005]")
    observed = (
        _described(
            each,
            each.words(model.state_kind),
            works,
            (n for n in each.options() if f"{{{n}}}" not in model.in_words),
        )
        + f" for {rename(source)}" * bool(source)
        for source, each in posterior.bound.observations.items()
    )
    return f"{text}. The records were modelled as {in_prose(observed)}."


def _formulas(posterior: Posterior, works: Bibliography, rename: Rename) -> str:
    bound, owners = posterior.bound, defaultdict[str, dict[str, list[str]]](lambda: defaultdict(list))
    for predictor in bound.predictors.values():
        owners[predictor.process][f"~ {predictor.formula.text.strip().removeprefix('~').strip()}"].append(
            rename(predictor.species)
        )
    formulas = (
        f"{title_of(process).lower()}{f' of {in_prose(names)}' * (len(own) > 1)} {rename(text)}"
        f" ({bound.processes[process].unit or bound.processes[process].link + ' link'})"
        for process, own in owners.items()
        for text, names in own.items()
    )
    terms = [term for _, term, _ in bound.parameters.terms() if not is_outside(type(term))]
    explained = dict.fromkeys(works.citing(term.in_words) for term in terms if term.in_words)
    added = ["We added terms of our own in PyMC."] * (not bound.parameters.is_coefficient.all())
    return " ".join(
        [f"The formulas were {'; '.join(formulas)}.", *explained, *map(rename, posterior.notes), *added]
    )


def _priors(posterior: Posterior, rename: Rename) -> str:
    table = prior_table(posterior.bound.parameters).reset_index()
    owners = table.groupby(["process", "term"], sort=False)["species"].agg(set)
    subjects = defaultdict[tuple[str, str], list[str]](list)
    for (process, term, prior, on), names in table.groupby(["process", "term", "prior", "on"], sort=False)[
        "species"
    ]:
        whose = (
            "each species" if set(names) == set(posterior.survey.species) else in_prose(map(rename, names))
        )
        subject = re.sub(r", (SD|scale|range|correlation)$", r" (\1)", readable_term(term, rename))
        subject += f" in {title_of(process).lower()}" + f" of {whose}" * (set(names) != owners[process, term])
        subjects[prior, on].append(subject)
    scales = {"your units": "the covariates' own units", "a typical change": "the effect of a typical change"}
    priors = (
        f"{prior} on {scales.get(on, on)}, for {in_prose(own)}" for (prior, on), own in subjects.items()
    )
    return f"The priors were {'; '.join(priors)}."


def _sampling(posterior: Posterior, works: Bibliography) -> str:
    draws, summary = posterior.draws, posterior.summary
    settings, versions = draws.settings, in_prose(" ".join(each) for each in draws.versions.items())
    seed, least = (
        f", and the seed {settings.seed}" * (settings.engine in ENGINES),
        f"{summary['ess_bulk'].min():,.0f}",
    )
    how = "with PyMC [abril2023]"
    if settings.engine in ENGINES:
        how = f"after {settings.tune or 0:,} of warm-up, with the No-U-Turn sampler [hoffman2014]"
    text = (
        f"We kept {settings.chains} chains of {settings.draws:,} draws {how}{seed}. Among the summarised parameters, "
        f"the largest R-hat was {summary['r_hat'].max():.3f} and the least bulk effective sample size {least} "
        f"[vehtari2021]; {draws.statistics['diverging'].sum():,} transitions diverged."
    )
    if settings.method == "laplace":
        text = (
            f"We took {len(posterior.pooled):,} draws from a Laplace approximation with widened tails, corrected by "
            f"Pareto-smoothed importance sampling [vehtari2024]{seed}. Its Pareto k was "
            f"{draws.statistics['laplace_k'].flat[0]:.2f}, and the least bulk effective sample size {least}."
        )
    return f"The latent states were summed out of the likelihood. {works.citing(text)} The software was {versions}."

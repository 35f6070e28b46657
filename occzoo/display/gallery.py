"""The figures that a fit gets without being asked: in the report, and from the command line."""

import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice, permutations
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from occzoo.display.coefficients import MOST_ROWS
from occzoo.display.smooths import smooth_terms
from occzoo.files import MAKER
from occzoo.labels import Labels, renaming
from occzoo.predictors.processes import label_of, title_of
from occzoo.progress import progress
from occzoo.results.factors import factors_by_process
from occzoo.results.fit import Fit, posterior_of
from occzoo.results.prediction import Predictions
from occzoo.results.requests import find_quantity, quantity_names

MOST_FIGURES = 30
_MOST_PANELS = 16
_MOST_SPECIES_BY_STATE = 3
_BY_STATE = ("state", "observed_state")


@dataclass(frozen=True)
class Picture:
    title: str
    png: bytes

    @classmethod
    def of(cls, title: str, figure: Figure) -> "Picture":
        buffer = io.BytesIO()
        plt.close(figure)
        figure.set_dpi(160)
        FigureCanvasAgg(figure).print_png(buffer, metadata={"Software": MAKER})  # savefig would draw it twice
        return cls(title, buffer.getvalue())

    def file_name(self, number: int) -> str:
        return f"{number:02d}_{re.sub(r'[^a-z0-9]+', '_', self.title.lower()).strip('_')[:80]}.png"


def pictures(fit: Fit, labels: Labels = None) -> list[Picture]:
    return [
        Picture.of(renaming(labels)(title), draw(labels=labels))
        for title, draw in progress(list(islice(_drawings(fit), MOST_FIGURES)), "Drawing figures")
    ]


def _drawings(fit: Fit) -> Iterator[tuple[str, Callable[..., Figure]]]:
    posterior = posterior_of(fit)
    n_fixed = np.isin(posterior.bound.parameters.roles, ["intercept", "slope", "governed"]).sum()
    if 0 < n_fixed <= MOST_ROWS or fit.model.community:
        yield "Coefficients", fit.plot_coefficients
    covariates = posterior.covariates()
    known = all(
        posterior.bound.evaluator.evaluable_units(each)[posterior.bound.layout.surveyed_sites()].all()
        for each in posterior.bound.components
    )
    if len(fit.survey.seasons) > 1 and known and len(fit.survey.species) <= _MOST_PANELS:
        yield "Occupancy by season", fit.plot_trajectory
    for source, observation in posterior.bound.observations.items():
        for name in observation.figures if len(fit.survey.species) <= _MOST_PANELS else ():
            yield (
                title_of(label_of(source, name.removeprefix("plot_"))),
                partial(getattr(fit, name), source=source or None),
            )
    pairs = Counter(p.process for p in posterior.bound.predictors.values() if len(p.members) == 2)
    for process in (process for process, count in pairs.items() if count > 2):
        yield title_of(process, "s"), partial(fit.plot_interactions, process)
        yield title_of(process, "s as a network"), partial(fit.plot_network, process)
    for name, (_, factors) in factors_by_process(posterior.bound).items():
        yield title_of(name, ": residual correlations"), partial(fit.plot_correlations, name)
        if factors.k > 1:
            yield title_of(name, ": ordination"), partial(fit.plot_ordination, name)
        if len(factors.covariate_columns()) == 2:
            yield title_of(name, ": factors"), partial(fit.plot_factors, process=name)
    for process, rows in posterior.bound.parameters.table.query("role == 'governed'").groupby(
        "process", sort=False
    ):
        for term in rows["term"].unique():
            yield f"{title_of(process)}: {term}, by species", partial(fit.plot_species, term, process)
    for key, term in smooth_terms(posterior):
        yield (
            f"{title_of(key[0], f' {key[1]}'.rstrip())}: {term.name}",
            partial(fit.plot_smooth, term.name, *key),
        )
    for quantity, species, given in _effects(fit):
        found = find_quantity(
            posterior.bound, quantity, species, given[0] if isinstance(given, list) else given, "response"
        )
        used = {
            name
            for names in Predictions(posterior.bound, posterior.draws.values, found, groups="drop")
            .covariates()
            .values()
            for name in names
        }
        used &= {name for predictor in found.predictors for name in predictor.formula.columns}
        used -= {"season"} if found.first_season else set()
        for covariate in (name for name in covariates if name in used and found.n_outputs <= _MOST_PANELS):
            title = (
                found.title
                if species is None
                else f"Occupancy of {species}, with and without {next(iter(given[0]))}"
            )
            yield f"{title}, by {covariate}", partial(fit.plot_effect, covariate, quantity, species, given)


def _effects(fit: Fit) -> Iterator[tuple[str, str | None, Any]]:
    posterior, species = posterior_of(fit), fit.survey.species
    few = 1 < len(species) <= _MOST_SPECIES_BY_STATE and fit.model.state_kind == "presence"
    for quantity in quantity_names(posterior.bound):
        if (name := quantity.rpartition(".")[2]) in _BY_STATE:
            if few or fit.model.state_kind == "class":
                yield (
                    quantity,
                    None,
                    dict.fromkeys(species, True) if few and name == "observed_state" else None,
                )
        elif quantity != "richness" or len(species) > 2:
            yield quantity, None, None
        if quantity == "occupancy" and few:
            for component in posterior.bound.components:
                for name, other in permutations(component.species, 2):
                    yield quantity, name, [{other: True}, {other: False}]

"""Are a few real interactions found among all the pairs of 16 species?"""

import time
import warnings
from pathlib import Path

import pandas as pd

import occzoo as oz

FIGURE = Path(__file__).parents[1] / "docs" / "figures" / "network.png"
EDGES = {"a:b": 1.5, "b:h": -1.5, "c:n": 1.5, "d:k": -1.5, "f:p": 1.5, "j:m": -1.5}


def run():
    design, source = (
        oz.design(500, visits=5, species=list("abcdefghijklmnop")),
        oz.Cooccurrence(interaction=dict.fromkeys(EDGES, "~ 1")),
    )
    labels = source.coefficients(design)
    survey = source.simulate(
        design, pd.Series([EDGES.get(species, 0.4) for _, species, _ in labels], labels), seed=1
    )
    start = time.process_time()
    with warnings.catch_warnings(action="ignore", category=oz.OcczooWarning):
        model = oz.Cooccurrence(interaction_prior="horseshoe")
        fit = model.fit(survey, draws=400, tune=300, chains=2, seed=1, progressbar=False)
    seconds, table = time.process_time() - start, fit.interactions()
    found = table[(table["lower"] > 0) | (table["upper"] < 0)]
    right = [pair for pair in found.index if EDGES.get(pair, 0) * found.loc[pair, "mean"] > 0]
    fit.plot_network().savefig(FIGURE, dpi=80)
    text = (
        f"It finds {len(right)} of the {len(EDGES)} interactions, with the right signs, and {len(found) - len(right)} "
        f"false ones, in {seconds:.0f} CPU seconds (R-hat {fit.summary()['r_hat'].max():.3f}; "
        f"{int(fit.idata.sample_stats['diverging'].sum())} divergences).\n\n![The fitted network](figures/network.png)"
    )
    return text, len(right) == len(EDGES) == len(found)

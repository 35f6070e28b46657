"""Do the default smooth's 95% intervals cover a known surface?"""

import warnings

import numpy as np

import occzoo as oz

LANDSCAPES = 100


def covered(seed):
    survey = oz.simulate_landscape(seed=seed).survey
    with warnings.catch_warnings(action="ignore", category=oz.OcczooWarning):
        fit = oz.Occupancy("~ forest + s(east, north)").fit(survey, seed=seed, progressbar=False)
    surface = fit.predict("occupancy", scale="link", terms=["Intercept", "s(east, north)"])
    truth = survey.sites["field"].to_numpy()
    return np.mean((surface["lower"] <= truth) & (truth <= surface["upper"]))


def run():
    shares = np.array([covered(seed) for seed in range(LANDSCAPES)])
    mean, error = shares.mean(), shares.std(ddof=1) / LANDSCAPES**0.5
    text = (
        f"Over {LANDSCAPES} landscapes the intervals cover the true surface at **{mean:.1%}** of sites on average "
        f"(standard error {error:.1%}; the worst landscape {shares.min():.0%})."
    )
    return text, 0.90 <= mean <= 0.99

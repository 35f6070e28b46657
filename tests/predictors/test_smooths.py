import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import null_space

import occzoo as oz
from occzoo.model.binding import BoundModel
from occzoo.results.fit import posterior_of
from tests.conftest import quick_fit
from tests.predictors.test_formulas import learn
from tests.predictors.test_priors import prior_fit

BASES = ["tp_1d", "cr_1d", "cc_1d", "tp_2d", "ds_2d", "te_2d", "tp_2d_subsampled", "ds_2d_subsampled"]


def simulated(rng):
    return pd.DataFrame(
        {"site": range(80), "x": rng.uniform(0, 9, 80), "y": rng.uniform(0, 4, 80), "zone": ["a", "b"] * 40}
    )


SITES = simulated(np.random.default_rng(1))
SITES.loc[1, ["x", "y"]] = SITES.loc[0, ["x", "y"]]  # two sites at one place


def close(ours, theirs):
    assert np.abs(ours - theirs).max() < 1e-6 * np.abs(theirs).max()


def require_mgcvs_basis(text, points, new, theirs, penalties):
    smooth = learn(text, points).terms[1]
    ours, n = smooth.columns(pd.concat([points, new])).values, len(points)
    assert ours.shape == theirs.shape and len(penalties) == len(smooth.shares)
    close(ours @ np.linalg.lstsq(ours[:n], theirs[:n])[0], theirs)

    # With the unpenalised functions projected out, the prior covariance at any lambdas is mgcv's, scale and all.
    straight = theirs @ null_space(sum(penalties), 1e-10)
    projected = theirs - straight @ np.linalg.lstsq(straight[:n], theirs[:n])[0]
    curved = ours[:, -smooth.shares.shape[1] :]
    for lambdas in ([1, 1], [0.2, 30]):
        precision = sum(value * penalty for value, penalty in zip(lambdas, penalties, strict=False))
        covariance = curved / (lambdas[: len(penalties)] @ smooth.shares) @ curved.T
        close(covariance, projected @ np.linalg.pinv(precision, 1e-12, hermitian=True) @ projected.T)


@pytest.mark.parametrize("name", BASES)
def test_bases_match_mgcv(shared, name):
    folder = shared / "reference" / "mgcv"
    entry = json.loads((folder / "index.json").read_text())["smooths"][name]
    points, new = (pd.read_csv(folder / entry[key]) for key in ("points", "new_points"))

    def saved(file):
        return np.loadtxt(folder / name / f"{file}.csv", delimiter=",")

    text = entry["term"]
    if "subsampled" in name:
        knots = (
            pd.read_csv(folder / name / "knots.csv", header=None)
            .apply(pd.to_numeric, errors="coerce")
            .dropna()
        )
        text = text.replace(
            "xt=list(max.knots=100)", f"knots=list(x=c{tuple(knots[0])}, y=c{tuple(knots[1])})"
        )
    penalties = [saved(each.stem) for each in sorted((folder / name).glob("S[0-9].csv"))]
    require_mgcvs_basis(text, points, new, np.vstack([saved("X"), saved("Xnew")]), penalties)


def test_the_spatial_posterior_matches_jags(shared):
    survey = oz.read_survey(shared / "data/sim_spatial/surveys.csv", shared / "data/sim_spatial/sites.csv")
    priors = {
        "*": oz.Prior("Normal", mu=0, sigma=1.1547),
        "occupancy/*/s(east, north)": oz.Prior("Gamma", alpha=0.05, beta=0.005, on="precision"),
    }
    model = oz.Occupancy('~ forest + s(east, north, k=15, bs="ds", m=(1, 0.5))', priors=priors)
    fit = model.fit(survey, draws=2500, seed=1, progressbar=False)
    jags, ours = pd.read_csv(shared / "reference/posteriors/sim_spatial_sites.csv"), fit.predict("occupancy")
    assert ((ours["mean"] - jags["psi_mean"]).abs() < 0.15 * jags["psi_sd"]).all() and fit.warnings == []
    log_lambda = -2 * np.log(fit.coefficients("occupancy", "s(east, north)").sel(term="s(east, north).sd"))
    expected = pd.read_csv(shared / "reference/posteriors/sim_spatial_parameters.csv", index_col=0).loc[
        "log lambda"
    ]
    assert_allclose([log_lambda.mean(), log_lambda.std()], expected, atol=0.05)


def prior_covariance(formula, sites):
    """Of the one term's predictor, with its scalars at working value one."""
    bound = BoundModel(oz.Occupancy(f"~ 0 + {formula}", "~ 1"), oz.design(sites, visits=2))
    positions = np.eye(len(bound.parameters))[bound.parameters.roles == "effect"]
    eta = bound.evaluator.at_fitted_rows(
        bound.predictors["occupancy", ""], bound.likelihood.coefficients.unfold(positions)
    )
    return eta.T @ eta


@pytest.mark.parametrize(
    "formula",
    [
        "s(x)",
        "s(x, bs='cr')",
        "s(x, bs='cc')",
        "s(x, y)",
        "s(x, y, bs='ds', m=c(1, 0.5))",
        "te(x, y)",
        "gp(x, y)",
        "s(x, by=zone)",
    ],
)
def test_the_default_prior_ignores_units_and_utm_origins(formula):
    utm = SITES.assign(x=1000 * SITES["x"] + 280_000, y=1000 * SITES["y"] + 4_870_000)
    close(prior_covariance(formula, utm), prior_covariance(formula, SITES))


def test_a_surface_is_isotropic():
    turned = SITES.assign(x=0.6 * SITES["x"] - 0.8 * SITES["y"], y=0.8 * SITES["x"] + 0.6 * SITES["y"])
    close(prior_covariance("s(x, y)", turned), prior_covariance("s(x, y)", SITES))


def test_a_period_wraps_round():
    smooth = learn("s(x, bs='cc', period=24, k=6)", SITES.assign(x=SITES["x"] * 2.5)).terms[1]
    values = smooth.columns(pd.DataFrame({"x": [0.0, 24, 3, 27, 15]})).values
    assert_allclose(values[[0, 2]], values[[1, 3]], atol=1e-9)
    assert not np.allclose(values[2], values[4])


def test_by_gives_a_smooth_a_level_or_a_varying_coefficient():
    design = learn("zone + s(x, by=zone, k=5) + s(x, by=y, k=5)", SITES)
    a, b, varying = (term.columns(SITES).values for term in design.terms[1:])
    assert [term.name for term in design.terms[1:]] == ["s(x):zone[a]", "s(x):zone[b]", "s(x):y"]
    assert not a[1::2].any() and not b[::2].any() and np.allclose(a.sum(axis=0), 0)
    centred = SITES["y"] - SITES["y"].mean()
    assert_allclose(varying @ np.linalg.lstsq(varying, centred)[0], centred)
    assert learn("x + s(x, k=5)", SITES).terms[1].columns(SITES).values.shape[1] == 3


def test_many_points_get_the_same_knots_in_any_order():
    points = pd.DataFrame(np.random.default_rng(0).random((2500, 2)), columns=["x", "y"])
    one, other = (learn("s(x, y)", frame).terms[1].basis for frame in (points, points[::-1]))
    assert one.knots.shape == (2000, 2)
    assert_allclose(one.knots, other.knots, atol=1e-12)


def test_the_field_is_pymcs_and_near_the_exact_matern():
    import pymc as pm

    field = learn("gp(x, y, k=24)", SITES).terms[1]
    points = (SITES[["x", "y"]].to_numpy() - field.centre) / field.unit
    bound = BoundModel(oz.Occupancy("~ gp(x, y, k=24)"), oz.design(SITES, visits=2))
    position = np.zeros((1, len(bound.parameters)))
    position[0, 1:3] = np.log([1.3, 0.5])
    sd = np.exp(bound.likelihood.coefficients.log_spreads(position)[0])
    matern = 1.3**2 * pm.gp.cov.Matern32(2, ls=0.25)
    assert_allclose(sd**2, matern.power_spectral_density(field.frequencies).eval(mode="FAST_COMPILE"))
    waves = (field.columns(SITES).values + field.means) * sd
    assert np.abs(waves @ waves.T - matern(points).eval(mode="FAST_COMPILE")).max() < 0.05 * 1.3**2


def test_the_range_is_in_the_coordinates_units():
    km, metres = (
        prior_fit(oz.Occupancy("~ gp(x)"), oz.design(SITES.assign(x=SITES["x"] * unit), visits=2), 5)
        for unit in (1, 1000)
    )
    assert_allclose(posterior_of(metres).pooled[:, 2], 1000 * posterior_of(km).pooled[:, 2])


def wavy(cycles):
    sites = pd.DataFrame({"site": range(600), "x": np.linspace(0, 1, 600)})
    design = oz.design(sites.assign(f=2 * np.sin(2 * np.pi * cycles * sites["x"])), visits=5)
    return oz.Occupancy("~ 0 + offset(f)").simulate(design, {("detection", "", "Intercept"): 0.5}, seed=1)


def test_summaries_show_scale_and_edf_and_say_when_k_is_too_small():
    enough, short = (
        quick_fit(oz.Occupancy(f"~ s(x, k={k})"), wavy(cycles), draws=300) for k, cycles in [(15, 1), (5, 4)]
    )
    assert list(enough.summary().loc["occupancy", ""].index) == ["Intercept", "s(x).sd", "s(x).edf"]
    assert 4 < enough.summary().loc[("occupancy", "", "s(x).edf"), "mean"] < 9
    assert ("occupancy", "", "s(x)[3]") in enough.summary(effects=True).index
    assert ["k looks too small" in " ".join(fit.warnings) for fit in (enough, short)] == [False, True]


def test_a_saved_fit_never_rebuilds_its_bases(tmp_path, monkeypatch):
    model = oz.Occupancy("~ s(x, y, k=8) + te(x, y, k=3) + gp(y, k=5)", "~ s(x, bs='cc', k=4) + (x|zone)")
    fit = quick_fit(model, model.simulate(oz.design(SITES, visits=3), seed=1), draws=20, tune=20)
    fit.save(tmp_path / "fit.nc")
    monkeypatch.setattr(np.linalg, "eigh", None)
    loaded = oz.load(tmp_path / "fit.nc")
    for quantity in ("occupancy", "detection"):
        assert_allclose(loaded.predict(quantity, SITES.iloc[[5]])["mean"], fit.predict(quantity)["mean"][5])

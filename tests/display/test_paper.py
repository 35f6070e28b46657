"""Tables, methods and the report's findings."""

import re
import shutil
import zipfile

import docx
import matplotlib.pyplot as plt
import numpy as np
import openpyxl
import pandas as pd
import pytest
from matplotlib.text import Text
from scipy.special import expit

import occzoo as oz
from occzoo.display.findings import Findings
from occzoo.labels import renaming
from occzoo.results.wording import estimate, readable_term
from tests.cases import CASES
from tests.conftest import fit_at, quick_fit

pytestmark = pytest.mark.filterwarnings("ignore::occzoo.errors.OcczooWarning")
ODD = r"=\input{x} 5% <b>|$a_$ & [@b](c)"
LONG = "northern rough-winged swallow"


@pytest.fixture(scope="module")
def fit():
    """The interaction is 3 where the elevation is 0, and -2.5 at the average site."""
    sites = pd.DataFrame({"site": range(300), "elev": np.linspace(900, 1300, 300), "zone": ["a", "b"] * 150})
    model = oz.Cooccurrence("~ elev", "~ elev", "~ zone")
    plan = oz.design(sites, visits=5, species=["fox", LONG])
    truth = pd.Series([-10, 0.01, 1, 0, 3, -0.005, 0, 0, -1, 1.5], model.coefficients(plan))
    return quick_fit(model, model.simulate(plan, truth, seed=1), draws=200)


def draws_of(fit, process, species):
    return [fit.coefficients(process, term, species).to_numpy().ravel() for term in ("Intercept", "elev")]


def by_hand(draws, level=0.95):
    return estimate(draws.mean(), *np.quantile(draws, [(1 - level) / 2, (1 + level) / 2]))


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        ((0.4567, 0.3012, 0.6149), "0.46 (0.30, 0.61)"),
        ((1234.5, 1100.2, 1399.9), "1234 (1100, 1400)"),
        ((-0.00004, -0.0031, 0.0029), "0.0000 (-0.0031, 0.0029)"),
        ((0.999994, 0.999944, 1 - 1e-15), "0.99999 (0.99994, 1.00000)"),
        ((2.5e-7, 1.1e-7, 3.9e-7), "2.5e-07 (1.1e-07, 3.9e-07)"),
    ],
)
def test_digits_follow_the_interval(numbers, text):
    assert estimate(*numbers) == text


def test_terms_are_readable_and_labels_replace_whole_names():
    rename = renaming({"elev": "Height [m]", 1: "low", "a": "b", "b": "c"})
    assert (
        readable_term("I(elev^2):factor(zone)[1]", rename) == "Height [m]² \N{MULTIPLICATION SIGN} zone: low"
    )
    assert rename("elev2 is 3 (1, 5) at a, zone[1]") == "elev2 is 3 (1, 5) at b, zone[low]"


def test_a_table_of_fits_has_each_coefficient_in_its_own_or_standard_units(fit):
    intercept, slope = draws_of(fit, "occupancy", "fox")
    frame = oz.table({"one": fit, "two": fit}, {"elev": "Elevation"}, level=0.8).frame
    assert frame.iloc[1].tolist() == ["Occupancy", "fox", "Elevation", *[by_hand(slope, 0.8)] * 2]
    elev = fit.survey.sites["elev"]
    rows = oz.table(fit, per_sd=True).frame.iloc[:2, -1].tolist()
    assert rows == [by_hand(intercept + slope * elev.mean()), by_hand(slope * elev.std())]


def test_tables_of_a_survey_a_comparison_and_a_result(fit):
    assert oz.table(fit.survey).frame["Sites surveyed"].tolist() == ["300", "300"]
    comparison = oz.compare({"a": fit, "b": quick_fit(oz.Cooccurrence(), fit.survey)})
    assert oz.table(comparison).frame["ELPD (SE)"][0].startswith(f"{comparison['elpd'].iloc[0]:.1f} (")
    average = fit.average("occupancy", species="fox", draws=True).to_numpy()
    assert oz.table(fit.average("occupancy")).frame["Mean (interval)"][0] == by_hand(average)
    with pytest.raises(oz.InputError, match="takes a fit"):
        oz.table([1])


def test_text_stays_text_in_every_format(fit, tmp_path):
    table = oz.table(fit, {"fox": ODD})
    paths = {ending: table.save(tmp_path / f"t.{ending}") for ending in ("html", "md", "tex", "xlsx", "docx")}
    assert "<b>" not in paths["html"].read_text() and "&lt;b&gt;" in paths["html"].read_text()
    assert r"=\\input{x} 5% \<b\>\|\$a\_\$ \& \[\@b\](c)" in paths["md"].read_text()
    commands = set(re.findall(r"\\([a-z]+)", paths["tex"].read_text()))
    assert {name for name in commands if not name.startswith("text")} == {"begin", "end", "hline"}
    assert r"\{x\} 5\% " in table.to_latex() and r"\$a\_\$ \& {[}" in table.to_latex()
    cell = openpyxl.load_workbook(paths["xlsx"]).active["B2"]
    assert (cell.value, cell.data_type) == (ODD, "s")
    assert docx.Document(paths["docx"]).tables[0].cell(1, 1).text == ODD
    assert b"<b>" not in zipfile.ZipFile(paths["docx"]).read("word/document.xml")
    assert all(table.save(path) == path for path in paths.values())


def test_a_table_replaces_no_file_that_was_edited(fit, tmp_path):
    path = oz.table(fit).save(tmp_path / "t.tex")
    path.write_text("% mine\n" + path.read_text())
    with pytest.raises(oz.InputError, match="overwrite"):
        oz.table(fit).save(path)


def test_methods_state_and_cite_what_was_used(fit, tmp_path):
    methods = fit.methods({"fox": "[wood2017]"})
    for part in (
        "1,500 visits to 300 sites",
        "(Rota et al. 2016)",
        "2 chains of 200 draws after 150",
        "[wood2017]",
    ):
        assert part in methods
    assert (
        f"R-hat was {fit.summary()['r_hat'].max():.3f}" in methods and f"occzoo {oz.__version__}" in methods
    )
    assert all(prior in methods for prior in fit.priors()["prior"])
    assert re.findall(r"@\w+\{(\w+)", methods.bibtex) == ["hoffman2014", "rota2016", "vehtari2021"]
    assert methods.references[1].startswith("Rota, C. T., Ferreira")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("n-mixture, poisson", "abundance, as Poisson."),
        ("time, exponential", "as exponential times"),
        (
            "multinomial",
            "with 4 states, in the multinomial form (Nichols et al. 2007). The",
        ),
        ("joint 2", "interaction ~ x (log odds ratio)"),
    ],
)
def test_methods_name_the_distribution_though_it_is_the_default(name, words):
    assert words in fit_at(CASES[name].model, *CASES[name].survey()).methods()


def test_a_covariate_that_moves_sites_between_states_is_a_finding():
    findings = Findings(fit_at(CASES["multinomial"].model, *CASES["multinomial"].survey()))
    assert any(
        each.text.startswith("Probability of the state for 3 is") for each in findings.by_kind["Effects"]
    )


def test_a_saved_fit_keeps_the_versions_that_made_it(fit, tmp_path, monkeypatch):
    monkeypatch.setitem(fit._posterior.draws.versions, "PyMC", "0.1")
    path = fit.save(tmp_path / "fit.nc")
    monkeypatch.undo()
    assert "PyMC 0.1" in oz.load(path).methods()


def test_an_interaction_is_headlined_at_the_average_site(fit):
    def at(process, species, elev):
        intercept, slope = draws_of(fit, process, species)
        return intercept + slope * elev

    found = Findings(fit).by_kind
    own, pair = at("occupancy", "fox", 1100), at("interaction", f"fox:{LONG}", 1100)
    expected = (
        f"fox is {by_hand(expit(own + pair))} where {LONG} is present, and {by_hand(expit(own))} elsewhere"
    )
    assert expected in found["Interactions"][0].text and "elev = 1100" in found["Interactions"][0].note
    detection = [each.text for each in found["Effects"] if "zone" in each.text and LONG in each.text]
    rows = (
        fit.predict("detection", at={"zone": ["a", "b"]}, species=LONG, draws=True).to_numpy().reshape(-1, 2)
    )
    assert len(detection) == 1 and f"{by_hand(rows[:, 1])} at zone = b" in detection[0]


@pytest.mark.parametrize(
    ("detection_model", "seen"),
    [("joint", "on a visit that records b, and 0.50"), ("directional", "where b is present, and 0.50")],
)
def test_interactions_in_turnover_and_detection_are_told_as_probabilities(detection_model, seen):
    model, plan = (
        oz.DynamicCooccurrence(detection_model=detection_model),
        oz.design(9, 2, ["a", "b"], seasons=2),
    )
    values = {label: 1.0 * label[0].endswith("_interaction") for label in model.coefficients(plan)}
    found = Findings(fit_at(model, model.simulate(plan, values, seed=1), values)).by_kind["Interactions"]
    text = re.sub(r" \(.*?\)", "", " ".join(each.text for each in found))
    assert "Extinction of a is 0.73 where b was present the season before, and 0.50 elsewhere" in text
    assert f"Detection of a is 0.73 {seen}" in text and "Occupancy" not in text


def test_a_dynamic_models_average_says_which_seasons_it_is_for():
    survey = CASES["dynamic"].survey()[0]
    fit = quick_fit(CASES["dynamic"].model, survey, draws=10, tune=20)
    assert Findings(fit).averages()["Occupancy"][0] == by_hand(
        fit.average("occupancy", draws=True).to_numpy()
    )
    new = survey.sites.assign(u=0)
    assert "holds_for" not in fit.average("occupancy")
    for result in (fit.average("occupancy", new), fit.contrast("occupancy", [new, new])):
        assert set(result["holds_for"]) == {"first season"}


def test_figures_take_labels_and_titles(fit):
    look = {"labels": {"fox": "Red $fox^$", "elev": "Elevation"}, "title": "Figure 1", "ylabel": "Use"}
    for figure in (fit.plot_effect("elev", **look), fit.plot_coefficients(**look)):
        figure.canvas.draw()
        texts = " ".join(each.get_text() for each in figure.findobj(Text))
        assert all(word in texts for word in (r"Red \$fox^\$", "Elevation", "Figure 1", "Use"))
    plt.close("all")
    with pytest.raises(oz.InputError, match="Did you mean 'title'"):
        fit.plot_coefficients(titel="")


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_every_model_has_methods_findings_and_a_table(name):
    fit = quick_fit(CASES[name].model, CASES[name].survey()[0], draws=10, tune=20, max_treedepth=3)
    findings = Findings(fit)
    assert len(findings.averages()) == len(fit.survey.species) and findings.averages().shape[1] >= 2
    assert all("nan" not in each.text for own in findings.by_kind.values() for each in own)
    assert "We fitted a" in fit.methods() and "as ." not in fit.methods() and fit.methods().bibtex
    assert len(oz.table(fit, per_sd=True).frame) == len(fit.summary())


@pytest.mark.browser
def test_a_report_fits_a_phone_and_a_desk(fit, tmp_path):
    from playwright.sync_api import sync_playwright

    report = fit.report(tmp_path / "report.html", oz.compare({"a": fit, LONG: fit}), labels={"fox": "x" * 70})
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for width in (400, 1200):
            page.set_viewport_size({"width": width, "height": 800})
            page.goto(report.as_uri())
            widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
            assert len(widths) > 5 and min(widths) > 0
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.evaluate("[...document.links].every(link => document.querySelector(link.hash))")

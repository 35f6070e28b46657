import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from occzoo import Cooccurrence, read_survey

IDS = ["site", "species", "season"]


@st.composite
def long_tables(draw):
    sites = draw(st.lists(st.sampled_from(["1", "10", "2", "007", "1.10"]), min_size=1, unique=True))
    species = draw(st.lists(st.sampled_from(["fox", "cat", "owl"]), min_size=1, unique=True))
    seasons = draw(st.lists(st.integers(8, 11), min_size=1, max_size=2, unique=True))
    visits = range(1, draw(st.sampled_from([2, 3, 11])) + 1)
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    table = pd.MultiIndex.from_product([sites, seasons, visits], names=["site", "season", "visit"])
    table = table.to_frame(index=False).assign(wind=rng.normal(size=len(table)))
    table = table.merge(pd.DataFrame({"species": species}), how="cross")
    table["y"] = [1, *rng.choice([0, 1, np.nan], len(table) - 1)]
    return table, rng


def in_order(table):
    return table.sort_values([*IDS, "visit"], ignore_index=True)


def shuffled(table, rng):
    return table.sample(frac=1, random_state=rng).sample(frac=1, random_state=rng, axis="columns")


@given(long_tables())
def test_every_record_keeps_its_values_whatever_the_order(case):
    table, rng = case
    sites = pd.DataFrame({"site": table["site"].unique()}).assign(x=lambda t: t["site"].astype(float))
    survey = read_survey(shuffled(table, rng), shuffled(sites, rng))
    frame = survey.to_frame()
    expected = table.dropna().astype({"season": "str"})[list(frame)]
    pd.testing.assert_frame_equal(in_order(frame), in_order(expected), check_dtype=False)
    assert survey.covariates("visit", ["x"])["x"].tolist() == survey.visits["site"].astype(float).tolist()


@given(long_tables())
def test_wide_equals_long(case):
    table, rng = case
    wide = table.pivot(index=IDS, columns="visit", values=["y", "wind"])
    wide.columns = [f"{stem}.{visit}" for stem, visit in wide.columns]
    wide = shuffled(wide.reset_index(), rng).sort_values("site")
    assert read_survey(wide) == read_survey(shuffled(table, rng).sort_values("site"))


@settings(max_examples=5, deadline=None)
@given(st.integers(0, 2**16), st.sampled_from([3, 11]))
def test_no_order_or_layout_changes_a_likelihood(seed, n_visits):
    rng = np.random.default_rng(seed)
    names = ["1", "10", "007", "1.10", "1.1", "705e6036"]
    sites = pd.DataFrame({"site": names, "x": rng.normal(size=6), "cover": ["None", "oak"] * 3})
    table = pd.MultiIndex.from_product([names, range(1, n_visits + 1)], names=["site", "visit"])
    table = table.to_frame(index=False).assign(
        wind=rng.normal(size=len(table)), effort=rng.uniform(1, 7, len(table))
    )
    table = table.merge(pd.DataFrame({"species": ["fox", "cat"]}), how="cross")
    table["y"] = rng.choice([0, 1, np.nan], len(table), p=[0.6, 0.25, 0.15])
    model = Cooccurrence(occupancy="~ x + cover", detection="~ wind")
    survey = read_survey(table, sites)
    coefficients = {label: rng.normal() for label in model.coefficients(survey)}
    expected = model.log_likelihood(survey, coefficients).sort_index()
    assert expected.nunique() == 6

    def widen(long, rows, values):
        wide = long.pivot(index=rows, columns="visit", values=values)
        return wide.set_axis(
            [f"{stem}_{visit}" for stem, visit in wide.columns], axis="columns"
        ).reset_index()

    wide = widen(table, ["site", "species"], ["y", "wind", "effort"])
    by_species = table.pivot(
        index=["site", "visit", "wind", "effort"], columns="species", values="y"
    ).reset_index()
    effort = shuffled(widen(by_species, "site", ["effort"]), rng)
    for layout, roles in [
        (table, {}),
        (wide, {}),
        (read_survey(wide).to_frame(), {}),
        (by_species, {"species": ["fox", "cat"]}),
        (widen(by_species, "site", ["fox", "cat", "wind"]), {"species": ["cat", "fox"], "effort": effort}),
    ]:
        other = read_survey(shuffled(layout, rng), shuffled(sites, rng), **roles)
        pd.testing.assert_series_equal(
            model.log_likelihood(other, coefficients).sort_index(), expected, rtol=1e-10
        )

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from occzoo import read_survey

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

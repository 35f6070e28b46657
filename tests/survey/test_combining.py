import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import occzoo as oz

SITES = pd.DataFrame(
    {"site": list("abc"), "elev": [1.0, 2, 3], "zone": pd.Categorical(list("wew"), list("we"))}
)
TRAITS = pd.DataFrame({"species": ["cat", "fox"], "mass": [4.0, 6]})


def records(seed=0):
    axes = {"site": list("abc"), "season": [2030, 2032], "visit": [1, 2], "species": ["cat", "fox"]}
    table, rng = (
        pd.MultiIndex.from_product(axes.values(), names=axes).to_frame(index=False),
        np.random.default_rng(seed),
    )
    y = np.where(table["visit"] == 1, 0, rng.choice([0, 1, np.nan], 24))
    return table.assign(y=y, wind=rng.normal(size=12).repeat(2), effort=7.0, size=rng.normal(size=24))


def read(table, sites=SITES, **more):
    return oz.read_survey(table, sites, traits=TRAITS if "species" in table else None, **more)


@given(
    by=st.sampled_from(["season", "species", "site"]), seed=st.integers(0, 1000), is_labelled=st.booleans()
)
def test_the_parts_make_the_whole(by, seed, is_labelled):
    table = records(seed)
    bare = by == "season" and not is_labelled
    parts = {key: read(rows.drop(columns=[by] * bare)) for key, rows in table.groupby(by)}
    assert oz.combine(parts, by=by) == read(table)


def test_keys_name_species_and_seasons_keep_the_dicts_order():
    one = oz.read_survey(
        records().query("species == 'cat' and season == 2030").drop(columns=["species", "season"])
    )
    assert oz.combine({"wren": one, "owl": one}, "species").species == ("owl", "wren")
    both = oz.combine({"wet": one, "dry": one}, "season")
    assert both.seasons == ("wet", "dry") and len(oz.Dynamic().coefficients(both)) == 4


def test_what_a_survey_lacks_is_missing_there_and_said():
    table = records()
    first, second = (
        read(table.query("season == 2030")),
        read(table.query("season == 2032 and species == 'fox' and site != 'c'")),
    )
    both = oz.combine({2032: second, 2030: first}, "season")
    assert both.seasons == ("2030", "2031", "2032") and np.isnan(both.y[both.season_index == 2, 0]).all()
    assert any("2032 does not list 'cat'" in note for note in both.notes)


def test_unlike_full_efforts_give_way_to_the_usual_one():
    table = records()
    both = oz.combine(
        {1: read(table.query("site == 'a'").assign(effort=3)), 2: read(table.query("site != 'a'"))}, "site"
    )
    assert both.full_effort == 7 and any("full efforts '3.0', '7.0'" in note for note in both.notes)


@pytest.mark.parametrize(
    ("second", "by", "message"),
    [
        (
            lambda t: read(t, SITES.assign(elev=[1, 5, 3])),
            "season",
            "site 'b', 'elev' is '2' in 'one' but '5' in 'two'",
        ),
        (
            lambda t: read(t, SITES.assign(elev=list("xyz"))),
            "season",
            "numbers in 'one' and text in 'two'.*factors=",
        ),
        (lambda t: read(t.drop(columns="effort")), "season", "'one' has effort, and 'two' has not"),
        (lambda t: read(t.assign(site=t["site"].str.upper()), None), "season", "differ only in letter case"),
        (lambda t: read(t.assign(site="0" + t["site"]), None), "season", "site 'a' and another '0a'"),
        (read, "site", "site 'a' is in both"),
        (read, "species", "species 'cat' is in both"),
        (read, "year", "by= is one of"),
        (lambda t: t, "season", "dict of surveys"),
    ],
)
def test_faults_are_named(second, by, message):
    table = records().query("season == 2030").drop(columns="season")
    with pytest.raises(oz.InputError, match=message):
        oz.combine({"one": read(table), "two": second(table)}, by)


def test_species_whose_visits_are_numbered_differently_are_refused():
    days = pd.DataFrame({"site": "a", "date": ["2030-05-01", "2030-05-09"], "y": 0})
    tables = {"cat": days, "fox": days[1:]}
    with pytest.raises(oz.InputError, match="read them together, as a dict of tables"):
        oz.combine({name: oz.read_survey(each, visit="date") for name, each in tables.items()}, "species")
    assert np.isnan(oz.read_survey(tables, visit="date").y).tolist() == [[False, True], [False, False]]

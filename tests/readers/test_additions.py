import pandas as pd
import pytest

from occzoo import InputError, design, read_survey


def test_added_tables_equal_those_read_at_once(pair):
    table = pd.concat([pair.assign(season=2020), pair.assign(season=2022)])
    sites = pd.DataFrame({"site": ["Z", "B", "A"], "elev": [9, 2, 1]})
    seasons = pd.DataFrame({"season": [2022, 2021, 2020], "snow": [3, 2, 1]})
    traits = pd.DataFrame({"species": ["fox", "cat"], "mass": [6, 4]})
    visits = table[["site", "season", "visit"]].drop_duplicates().assign(wind=range(8))
    added = read_survey(table).with_covariates(sites, seasons, visits[::-1], traits)
    assert added == read_survey(table.merge(visits), sites, seasons, traits=traits)
    assert added.notes == ("1 row of the sites table matched nothing in the detections.",)

    later = added.select(sites=["B"], seasons=[2021, 2022])
    assert later.seasons == ("2021", "2022") and later.season_index.tolist() == [1, 1]
    assert later.covariates("season", ["snow", "elev"]).to_numpy().tolist() == [[2, 2], [3, 2]]
    assert later.visits["wind"].tolist() == [6, 7]


def test_visits_by_date_by_block_and_by_species(pair, write):
    dates = ["2024-05-20 06:00", "2024-05-21 07:00", "2024-05-21 09:00", "2024-05-22 06:00"] * 2
    survey = read_survey(pair.assign(visit=dates))
    weather = write("Date,rain\n22/05/2024,3\n21/05/2024,2\n20/05/2024,1")
    assert survey.with_covariates(visits=weather).visits["rain"].tolist() == [1, 2, 2, 3]
    blocks = write("Station,wind_2,wind_1\nB,4,3\nA,2,1")
    assert survey.with_covariates(visits=blocks, site="Station").visits["wind"].tolist() == [1, 2, 3, 4]
    lures = survey.with_covariates(visits=pair.drop(columns="y").assign(lure=range(8)))
    assert lures.covariates("visit", ["lure"], species="cat")["lure"].tolist() == [4, 5, 6, 7]


@pytest.mark.parametrize(
    ("keyword", "columns", "message"),
    [
        ("sites", {"site": ["10"], "x": 1}, "no row in the sites table for site '1'"),
        ("sites", {"site": ["10", "1"], "elev": 1}, "already has 'elev'"),
        ("sites", {"site": ["10", "1", "1"], "x": [1, 2, 3]}, "several rows"),
        ("visits", {"visit": [1], "x": 1}, "no row in the visits table for visit '2'"),
        ("visits", {"visit": [1, 2], "effort": 1}, "Give it to read_survey"),
        ("seasons", {"season": [1], "x": 1}, "needs seasons"),
    ],
)
def test_faulty_additions(long, keyword, columns, message):
    with pytest.raises(InputError, match=message):
        read_survey(long).with_covariates(**{keyword: pd.DataFrame(columns)})


def test_a_design_stays_a_design():
    planned = design(2, units=2).with_covariates(seasons=pd.DataFrame({"unit": [2, 1], "depth": [5, 3]}))
    assert not planned.has_records
    assert planned.covariates("unit", ["depth"])["depth"].tolist() == [3, 5, 3, 5]

"""Each real sample against figures taken from its raw text."""

import csv
from collections import Counter, defaultdict

import pytest

from occzoo import InputError, read_survey

SPECIES = ["Coyote", "Opossum", "Raccoon"]


def raw_rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def records(survey, *columns):
    return sorted(survey.to_frame()[list(columns)].itertuples(index=False, name=None))


@pytest.mark.parametrize(
    ("file", "site", "stem", "n_sites"),
    [
        ("upstream/chicago/squirrel_coyote.csv", "Site", "Day_", 92),
        ("field-files/unmarked/widewt.csv", "site", "y.", 237),
    ],
)
def test_wide_samples(shared, file, site, stem, n_sites):
    survey = read_survey(shared / file)
    expected = [
        (row[site], *([row["Species"]] if "Species" in row else []), int(name[len(stem) :]), int(value))
        for row in raw_rows(shared / file)
        for name, value in row.items()
        if name.startswith(stem) and value not in ("NA", "")
    ]
    assert len(survey.sites) == n_sites
    assert records(survey, "site", *["species"] * (site == "Site"), "visit", "y") == sorted(expected)
    assert f"y = {stem}1 to {stem}" in repr(survey)


def test_frogs_keep_their_ids(shared):
    path = shared / "field-files/unmarked/frog2001pcru.csv"
    survey = read_survey(path, site="RouteNumStopNum", visit="JulianDate", y="Pcru")
    expected = [
        (row["RouteNumStopNum"], int(row["JulianDate"]), int(row["Pcru"]), float(row["Temperature"]))
        for row in raw_rows(path)
    ]
    assert records(survey, "site", "visit", "y", "Temperature") == sorted(expected)
    assert len(survey.sites) == 130 and {"211202.1", "211202.01"} <= set(survey.sites.index)
    assert survey.to_detections().y.sum() == sum(row[2] > 0 for row in expected)


def test_stacked_salamanders(shared):
    path = shared / "field-files/presence/salamanders.pao"
    lines = path.read_text().splitlines()
    survey = read_survey(path, species=["jordani", "glutinosus"])
    expected = [
        (f"site {row % 88 + 1}", "jordani" if row < 88 else "glutinosus", visit, int(value))
        for row, line in enumerate(lines[1:177])
        for visit, value in enumerate(line.split(), 1)
        if value != "-"
    ]
    assert records(survey, "site", "species", "visit", "y") == sorted(expected)
    assert survey.sites["Elevation(m)"].tolist() == [float(line) for line in lines[179:267]]
    assert survey.sites["Low/High"].tolist() == [int(line) for line in lines[356:444]]
    with pytest.raises(InputError, match=r"88 sites, 2 times over.*species=\["):
        read_survey(path)


def test_chicago_days_pool_into_the_authors_weeks(shared):
    path = shared / "upstream/chicago_seasons/fidino_sp_data.csv"
    rows = raw_rows(path)
    daily = read_survey(path, site="StationID", visit="Date", species=SPECIES, season_order="file")
    assert daily.seasons == tuple(dict.fromkeys(row["Season"] for row in rows)) and daily.seasons_ordered
    assert (len(daily.sites), len(daily.y)) == (123, 26_067)
    days = defaultdict(list)
    for row in rows:
        for species in SPECIES:
            if row[species] != "NA":
                days[row["StationID"], row["Season"], int(row["Week"][-1]), species].append(int(row[species]))
    weekly = daily.pool("7D")
    expected = sorted((*key, max(values), len(values)) for key, values in days.items())
    assert records(weekly, "site", "season", "visit", "species", "y", "effort") == expected
    assert weekly.full_effort == 7 and weekly == daily.pool(7)

    table = path.with_name("fidino_covariate_data.csv")
    trees = {row["StationID"]: float(row["Tree"]) for row in raw_rows(table)}
    with pytest.raises(InputError, match=r"no row in fidino_covariate_data\.csv for site"):
        weekly.with_covariates(sites=table, site="StationID")
    joined = weekly.select(sites=list(trees)).with_covariates(sites=table, site="StationID")
    assert joined.sites["Tree"].to_dict() == trees

    springs = joined.select(seasons=["SP11", "SP10"])
    assert springs.seasons == ("SP10", "SU10", "FA10", "WI11", "SP11") and springs.seasons_ordered
    weeks = Counter(key[1] for key in days if key[0] in trees and key[3] == "Coyote")
    assert Counter(springs.season_index) == {0: weeks["SP10"], 4: weeks["SP11"]}

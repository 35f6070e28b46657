import pickle

import numpy as np
import pandas as pd
import pytest

import occzoo as oz
from occzoo.readers.cameras import read_camera_data

FOX = [("A", "fox", "2024-01-02 10:00")]
TWO_SITES = [("A", "2024-01-01", "2024-01-14"), ("B", "2024-01-01", "2024-01-07")]


def test_every_record_is_accounted_for(read):
    records = [*FOX, ("A", "fox", "2024-02-01 10:00"), ("Z", "fox", "2024-01-02 10:00"), ("A", "fox", None)]
    records += [("A", word, "2024-01-02 10:00") for word in ("Blank", "unknown", None, "Set-up", "Mus sp.")]
    with pytest.warns(oz.OcczooWarning, match="3 of 4 records are left out"):
        survey = read(records, TWO_SITES)
    assert (survey.species, survey.y[:, 0].tolist()) == (("fox",), [1, 0, 0])
    assert survey.excluded[["deployment", "reason", "row"]].to_numpy().tolist() == [
        ["A", "outside the deployment", 2],
        ["Z", "no such deployment", 3],
        ["A", "no time", 4],
    ]
    assert "9 in all; 1 used, 1 blank, 3 left out, 1 not identified to species, 1 set-up, 2 unknown" in repr(
        survey
    )
    assert pickle.loads(pickle.dumps(survey)).excluded.equals(survey.excluded)
    assert oz.Survey.from_state(survey.to_state()) == survey


def test_choosing_and_merging_species(read):
    records = [*FOX, ("B", "Fox", "2024-01-02 10:00"), ("A", "cat", "2024-01-09 10:00")]
    with pytest.raises(oz.InputError, match="differ only in letter case"):
        read(records, TWO_SITES)
    assert read(records, TWO_SITES, species="fox").y.tolist() == [[1], [0], [1]]
    merged = read(records, TWO_SITES, species={"hunter": ["fox", "cat"]})
    assert (merged.species, merged.y.tolist()) == (("hunter",), [[1], [1], [1]])


def test_columns_by_keyword_and_a_sites_table(tmp_path):
    files = {
        "records": "Plek;Soort;Dag;Uur\n007;vos;20-01-2024;23:00\n",
        "cameras": "Plek;Van;Tot;Hoogte;Aas\n007;15-01-2024;21-01-2024;0,5;None\n7;15-01-2024;16-01-2024;1,5;2\n",
        "sites": "Plek,forest,lon,lat\n7,0.1,3,0\n007,0.9,3,1\n9,0.5,3,2\n",
    }
    for name, text in files.items():
        (tmp_path / f"{name}.csv").write_text(text)
    roles = {"site": "Plek", "species_column": "Soort", "time": ["Dag", "Uur"], "start": "Van", "end": "Tot"}
    survey = read_camera_data(*(tmp_path / f"{name}.csv" for name in files), **roles)
    assert survey.sites[["Hoogte", "Aas", "forest"]].to_dict("index") == {
        "007": {"Hoogte": 0.5, "Aas": "None", "forest": 0.9},
        "7": {"Hoogte": 1.5, "Aas": "2", "forest": 0.1},
    }
    assert survey.sites[["x_km", "y_km"]].to_numpy().ravel() == pytest.approx([500, 110.53, 500, 0], abs=0.01)
    assert survey.to_frame()[["effort", "y"]].to_numpy().tolist() == [[6, 1], [1, 0]]


def test_a_workbook_with_a_sheet_for_each_table(read, tmp_path):
    records = pd.DataFrame({"site": ["A"], "species": "fox", "timestamp": pd.Timestamp("2024-01-02 10:00")})
    cameras = pd.DataFrame(TWO_SITES, columns=["site", "start", "end"]).astype(
        {"start": "M8[s]", "end": "M8[s]"}
    )
    with pd.ExcelWriter(path := tmp_path / "field.xlsx") as book:
        records.to_excel(book, sheet_name="records", index=False)
        cameras.to_excel(book, sheet_name="cameras", index=False)
    assert read_camera_data(path, path) == read(FOX, TWO_SITES)


def test_a_camera_that_is_down_does_not_borrow_from_its_partner():
    cameras = pd.DataFrame({"Station": "A", "Camera": [1, 2], "Setup_date": "2024-01-01", "Area": "north"})
    cameras["Retrieval_date"] = "2024-01-07"
    cameras["Problem1_from"] = cameras["Problem1_to"] = ["2024-01-02", None]
    cameras["Problem2_from"] = cameras["Problem2_to"] = "2024-01-04"
    records = pd.DataFrame(
        {"Station": "A", "Camera": [1, 2], "Species": "fox", "DateTimeOriginal": FOX[0][2]}
    )
    with pytest.warns(oz.OcczooWarning, match=r"1 during downtime \('A / 1'\)"):
        union, summed = (read_camera_data(records, cameras, overlap=how) for how in ("union", "sum"))
        grouped = read_camera_data(records, cameras, site="Area")
    assert (union.visits["effort"].tolist(), summed.visits["effort"].tolist()) == ([5], [9])
    assert grouped.to_frame()[["site", "y"]].to_numpy().tolist() == [["north", 1]]


def test_attributes_that_change_belong_to_visits(read):
    cameras = [("A", "2024-01-01", "2024-01-10"), ("A", "2024-01-10", "2024-01-20")]
    survey = read(FOX, cameras, {"bait": ["fish", "None"], "height": 2, "effort": 9})
    assert survey.visits["bait"].fillna("?").tolist() == ["fish", "?", "None"]
    assert survey.sites[["height", "effort_column"]].to_numpy().tolist() == [[2, 9]]
    assert survey.full_effort == 7


def test_coordinates(read):
    across = read(FOX, TWO_SITES, {"longitude": [179.99, -179.99], "latitude": 0.0}).sites
    assert np.ptp(across["x_km"]) == pytest.approx(2.226, rel=2e-3)
    wide = read(FOX, TWO_SITES, {"longitude": [-20, 20], "latitude": 0.0}).sites
    assert np.ptp(wide["x_km"]) == pytest.approx(40 * 111.319, rel=1e-4)
    in_feet = read(FOX, TWO_SITES, {"longitude": -88.3, "latitude": [41, 41.01]}, crs="EPSG:3435").sites
    assert np.ptp(in_feet["y_km"]) == pytest.approx(1.1105, rel=1e-3)
    assert read(FOX, TWO_SITES, {"lon": [3, None], "lat": 1}).sites["x_km"].isna().tolist() == [False, True]
    with pytest.warns(oz.OcczooWarning, match="'A' lie over 1 km apart"):
        read(FOX, TWO_SITES[:1] * 2, {"lon": [3, 4], "lat": 1})
    with pytest.raises(oz.InputError, match="crs= takes a projected"):
        read(FOX, TWO_SITES, {"lon": 3, "lat": 1}, crs="EPSG:4326")


def test_it_equals_the_survey_read_from_its_own_long_table(read):
    survey = read([*FOX, ("B", "cat", "2024-01-03 10:00")], TWO_SITES, {"forest": [0.1, 0.2]})
    assert oz.read_survey(survey.to_frame(), survey.sites, full_effort=7) == survey

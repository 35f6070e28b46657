"""Outages, effort from first and last photos, and occasions from an hour."""

from datetime import time

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import occzoo as oz

FOX = [("A", "fox", "2024-01-02 10:00")]
JANUARY = [("A", "2024-01-01 12:00", "2024-01-21 12:00")]
START = pd.Timestamp("2024-01-01 12:00")


def effort(survey):
    return survey.visits.groupby("site")["effort"].sum().to_dict()


def photos(*rows, **columns):
    return pd.DataFrame(rows, columns=["site", "species", "timestamp"]).assign(**columns)


@settings(max_examples=15)
@given(st.lists(st.tuples(st.sampled_from("AB"), st.integers(1, 99), st.integers(1, 60)), max_size=6))
def test_outages_match_a_count_hour_by_hour(outages):
    def at(hour):
        return START + pd.Timedelta(hours=hour, minutes=1)

    cameras = pd.DataFrame(
        [(s, at(a), at(a + 50)) for s in "AB" for a in (0, 50)], columns=["site", "start", "end"]
    )
    table = pd.DataFrame([(s, at(a), at(a + n)) for s, a, n in outages], columns=["site", "from", "to"])
    survey = oz.read_camera_data(photos(("A", "fox", at(0))), cameras, downtime=table)
    down = {(s, hour) for s, a, n in outages for hour in range(a, a + n)}
    assert effort(survey) == pytest.approx(
        {s: sum((s, h) not in down for h in range(100)) / 24 for s in "AB"}
    )


def test_an_outage_has_whole_days_its_own_date_order_and_no_records(read):
    outages = pd.DataFrame({"Site": "A", "Problem_from": ["01/02/2024"], "Problem_to": "01/03/2024"})
    with pytest.warns(oz.OcczooWarning, match="1 during downtime"):
        survey = read([*FOX, ("A", "fox", "2024-01-09 10:00")], JANUARY, downtime=outages)
    assert (effort(survey), survey.y[:, 0].tolist()) == ({"A": 18}, [0, 1, 0])
    assert "Downtime takes 2 camera days" in repr(survey)


def test_a_file_of_outages_may_list_none(read, tmp_path):
    (path := tmp_path / "outages.csv").write_text("site,start,end\n")
    assert effort(read(FOX, JANUARY, downtime=path)) == {"A": 20}


def test_an_outage_of_one_camera_spares_its_partner(read):
    cameras = pd.DataFrame(JANUARY * 2, columns=["site", "start", "end"]).assign(camera=[1, 2])
    outage = pd.DataFrame({"site": ["A"], "start": "2024-01-05", "end": "2024-01-06"})
    for table, days in (outage, 36), (outage.assign(camera=2), 38):
        survey = oz.read_camera_data(photos(*FOX, camera=1), cameras, downtime=table, overlap="sum")
        assert effort(survey) == {"A": days}


def test_effort_from_photos_counts_blanks_and_doubtful_labels():
    rows = [("A", "empty", "2024-01-01 10:00"), *FOX, ("A", "cat", "2024-01-09 10:00")]
    rows += [("B", "empty", "2024-01-03 10:00")]
    survey = oz.read_camera_data(photos(*rows, confidence=[None, 0.9, 0.1, None]), effort_from="records")
    assert (effort(survey), survey.species, survey.y[:, 0].tolist()) == ({"A": 8}, ("fox",), [1, 0])
    assert "no effort: 'B'" in repr(survey)
    assert "between two photos is 7 days ('A')" in repr(survey)


def test_effort_from_photos_does_not_bridge_seasons_or_deployments():
    days = "2023-05-01", "2023-05-11", "2024-05-20", "2024-05-25"
    table = photos(*(("A", "fox", f"{day} 10:00") for day in days))
    seasons = {year: (f"{year}-04-01", f"{year}-08-31") for year in ("2023", "2024")}
    assert effort(oz.read_camera_data(table, effort_from="records", seasons=seasons)) == {"A": 15}
    numbered = table.assign(deployment=[1, 1, 2, 2])
    assert effort(oz.read_camera_data(numbered, effort_from="records", seasons="single")) == {"A": 15}


def test_effort_from_photos_keeps_the_cameras_covariates_and_outages():
    cameras = pd.DataFrame({"site": ["B", "A"], "end": None, "height": [1, 2]})
    outages = pd.DataFrame({"site": ["A", "A", "B"], "start": ["2024-01-04", "2024-03-01", "2024-01-04"]})
    records = photos(*FOX, ("A", "empty", "2024-01-09 10:00"))
    survey = oz.read_camera_data(
        records, cameras, effort_from="records", downtime=outages.assign(end=outages["start"])
    )
    assert (effort(survey), survey.sites["height"].tolist()) == ({"A": 6}, [2])
    assert "no photo: 'B'" in repr(survey)


@pytest.mark.parametrize("hour", ["12:00", "12:00 pm", time(12)])
def test_occasions_from_noon_keep_a_night_together(read, hour):
    night = [("A", "fox", "2024-01-02 23:40"), ("A", "fox", "2024-01-03 00:20")]
    cameras = [("A", "2024-01-01 15:00", "2024-01-03 12:00"), ("B", "2024-01-11 09:00", "2024-01-12 12:00")]
    frame = read(night, cameras, occasion=1, occasion_start=hour).to_frame()
    assert frame[["visit", "effort", "y"]].to_numpy().tolist() == [
        [1, 21 / 24, 0],
        [2, 1, 1],
        [1, 3 / 24, 0],
        [2, 1, 0],
    ]
    assert frame["date"].tolist() == [pd.Timestamp(2024, 1, day, 12) for day in (1, 2, 10, 11)]


@pytest.mark.parametrize(("sites", "seed"), [(2, 0), (5, 1), (5, 3)])
def test_a_small_simulated_export_can_be_read(tmp_path, sites, seed):
    with pytest.raises(oz.InputError, match="at least 2"):
        oz.simulate_camera_export(tmp_path, sites=1)
    truth = oz.simulate_camera_export(tmp_path, sites=sites, seed=seed)
    survey = oz.read_camera_data(tmp_path)
    assert (len(survey.sites), len(survey.species)) == truth.states.shape == (sites, 2)

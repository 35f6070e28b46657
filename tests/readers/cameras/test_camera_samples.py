"""The real exports, against figures worked out from their raw rows with the standard library."""

import csv
import io
import zipfile
from collections import Counter, defaultdict
from datetime import datetime, timedelta
from itertools import combinations

import numpy as np
import pyproj
import pytest

import occzoo as oz
from occzoo.readers.cameras import read_camera_data

moment = datetime.fromisoformat


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def positives(survey):
    frame = survey.to_frame().query("y > 0")
    return {(row.site, row.species, row.visit): row.y for row in frame.itertuples()}


def effort_by_site(survey):
    return survey.visits.groupby("site")["effort"].sum().to_dict()


def test_camtrap_dp_counts_each_event_once(shared):
    folder = shared / "field-files" / "camtrapdp"
    deployments = {row["deploymentID"]: row for row in rows((folder / "deployments.csv").read_text())}
    animals = [r for r in rows((folder / "observations.csv").read_text()) if r["observationType"] == "animal"]
    events = {
        (row["deploymentID"], row["scientificName"], row["eventID"]): moment(row["eventStart"])
        for row in animals
        if row["observationLevel"] == "event" and " " in row["scientificName"]
    }
    expected = Counter()
    for (deployment, species, _), when in events.items():
        midnight = moment(deployments[deployment]["deploymentStart"]).replace(hour=0, minute=0, second=0)
        expected[deployments[deployment]["locationID"], species, (when - midnight).days // 7 + 1] += 1
    survey = read_camera_data(folder, event_gap="0s")
    assert positives(survey) == expected
    assert survey.y.sum() == len(events) < len(animals) / 10
    assert effort_by_site(survey) == pytest.approx(
        {
            row["locationID"]: (moment(row["deploymentEnd"]) - moment(row["deploymentStart"])) / timedelta(1)
            for row in deployments.values()
        }
    )
    assert survey.excluded.empty
    assert read_camera_data(folder / "datapackage.json", event_gap="0s") == survey

    for (_, a), (_, b) in combinations(survey.sites.iterrows(), 2):
        metres = pyproj.Geod(ellps="WGS84").inv(a.longitude, a.latitude, b.longitude, b.latitude)[2]
        assert np.hypot(a.x_km - b.x_km, a.y_km - b.y_km) == pytest.approx(metres / 1000, rel=1e-3)


def test_wildlife_insights_keeps_the_last_days(shared):
    path = shared / "field-files" / "wildlife_insights" / "cajambre.zip"
    with zipfile.ZipFile(path) as archive:
        listed, images = (rows(archive.read(f"cajambre/{n}.csv").decode()) for n in ("deployments", "images"))
    deployments = {row["deployment_id"]: row for row in listed}
    spans = {row["placename"]: (moment(row["start_date"]), moment(row["end_date"])) for row in listed}
    times, late = defaultdict(set), []
    for image in images:
        site, when = deployments[image["deployment_id"]]["placename"], moment(image["timestamp"])
        late += [image] * (when > spans[site][1])
        if image["species"]:
            visit = (when - spans[site][0]).days // 7 + 1
            times[site, f"{image['genus']} {image['species']}", visit].add(when)
    assert (len(images), len(late), len(spans)) == (5253, 252, 18)

    survey = read_camera_data(path, event_gap="0s")
    assert positives(survey) == {key: len(found) for key, found in times.items()}
    assert survey.excluded.empty
    assert f"5,253 in all; {sum(bool(i['species']) for i in images):,} used, 893 blank" in repr(survey)
    days = {site: (end - start).days for site, (start, end) in spans.items()}
    assert effort_by_site(survey) == days
    # One site had two cameras side by side.
    assert effort_by_site(read_camera_data(path, overlap="sum")) == days | {"CTCAJ14": 2 * days["CTCAJ14"]}
    assert read_camera_data(path, species=["ocelot", "Bird"]).species == ("Aves", "Leopardus pardalis")
    assert set(survey.sites["bait_type"]) == {"None"}


def test_camtrapr_has_half_days_and_downtime(shared):
    folder = shared / "field-files" / "camtrapr"
    setup = {
        "StationA": moment("2009-04-02"),
        "StationB": moment("2009-04-03"),
        "StationC": moment("2009-04-04"),
    }
    expected = {
        (
            row["Station"],
            row["Species"],
            (moment(row["DateTimeOriginal"]) - setup[row["Station"]]).days // 7 + 1,
        )
        for row in rows((folder / "records.csv").read_text())
        if (row["Station"], row["Date"]) != ("StationC", "2009-05-12")
    }
    with pytest.warns(oz.OcczooWarning, match="1 of 39 records are left out: 1 during downtime"):
        survey = read_camera_data(folder / "records.csv", folder / "cameras.csv")
    assert positives(survey) == dict.fromkeys(expected, 1)
    assert survey.visits.groupby("site")["effort"].agg(list).to_dict() == {
        "StationA": [6.5, 7, 7, 7, 7, 7, 0.5],
        "StationB": [6.5, 7, 7, 7, 7, 7, 1.5],
        "StationC": [6.5, 7, 7, 7, 7, 3],
    }
    assert survey.excluded[["site", "species", "time", "row"]].to_numpy().tolist() == [
        ["StationC", "TRA", moment("2009-05-12 02:32"), 39]
    ]
    assert survey.sites.loc["StationC", ["x_km", "y_km"]].tolist() == [525, 607.05]

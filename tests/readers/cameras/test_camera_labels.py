"""What a record shows: taxa, machines' labels, photos of listed events, and group sizes."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import occzoo as oz

SPAN = {"start": "2024-05-01 06:00", "end": "2024-05-29 06:00"}
CAMERAS = pd.DataFrame({"site": ["A"], **SPAN})
NOON = "2024-05-02 12:00:00"
FOX, LYNX = "Vulpes vulpes", "Lynx lynx"


def totals(survey):
    return dict(zip(survey.species, survey.y.sum(axis=0).tolist(), strict=True))


def plain(columns, **keywords):
    return oz.read_camera_data(pd.DataFrame({"site": "A", "timestamp": NOON} | columns), CAMERAS, **keywords)


def camtrap(*rows, deployments=None, **keywords):
    usual = {
        "deploymentID": "a",
        "eventStart": NOON,
        "observationLevel": "media",
        "observationType": "animal",
    }
    records = pd.DataFrame([usual | {"scientificName": FOX} | row for row in rows])
    cameras = pd.DataFrame({"deploymentID": ["a"], **SPAN} | (deployments or {}))
    return oz.read_camera_data(records, cameras, **keywords)


def insights(rows, extra=None, **keywords):
    records = pd.DataFrame(rows, columns=["genus", "species", "common_name"])
    times = pd.date_range(NOON, periods=len(rows), freq="D")
    records = records.assign(deployment_id="a", timestamp=times, **(extra or {}))
    cameras = pd.DataFrame({"deployment_id": ["a"], **SPAN})
    return oz.read_camera_data(records, cameras, occasion=1, **keywords)


def machine(name, confidence, **row):
    return {
        "scientificName": name,
        "classificationMethod": "machine",
        "classificationProbability": confidence,
    } | row


EVENT = {"observationLevel": "event", "eventID": "e"}
PERSON = {"classificationMethod": "human"}


def test_an_epithet_is_joined_to_its_genus():
    taxa = [("Alpha", "minor"), ("Beta", "minor"), ("Alpha", "Major"), ("Beta", "Major"), ("Alpha", "sp.")]
    taxa += [("Vulpes", FOX), ("Canis", "Coyote"), ("Blank", None), ("Alpha", "STAFF")]
    columns = dict(zip(("Genus", "Species"), map(list, zip(*taxa, strict=True)), strict=True))
    survey = plain(columns)
    assert survey.species == ("Alpha Major", "Alpha minor", "Beta Major", "Beta minor", "Coyote", FOX)
    assert "6 used, 1 blank, 1 not identified to species, 1 set-up" in repr(survey)


@pytest.mark.parametrize(
    "label",
    ["STAFF/SETUP", "Set-up & pick-up", "CameraCheck", "Human - Researcher", "Test photo 2", "Blank/Unknown",
     "No species", "Official Vehicle", "Motorcycle", "Measurement Scale", "NaN"],
)  # fmt: skip
def test_labels_that_are_no_species(label):
    assert plain({"species": [label, "Marmot"]}).species == ("Marmot",)


def test_names_that_only_contain_such_words_are_species():
    names = ["Boat-billed Heron", "CARCAR", "Field Vole", "Human", "Redstart", "Test Pilot Whale", "12"]
    assert plain({"species": names}).species == tuple(sorted(names))


def test_a_label_taken_for_a_vehicle_is_reported_and_can_be_chosen():
    columns = {"species": ["CAR", "MOO"]}
    assert "used only if species= names them: 'CAR'" in repr(plain(columns))
    assert totals(plain(columns, species=["CAR", "MOO"])) == {"CAR": 1, "MOO": 1}


def test_common_names_that_share_a_binomial():
    tame = [("Meleagris", "gallopavo", "Domestic Turkey")] * 2 + [("Canis", "familiaris", "Domestic Dog")]
    rows = [*tame, ("Meleagris", "gallopavo", "Wild Turkey"), ("", "", "Snowmobile"), ("", "", "Drone")]
    rows += [("Homo", "sapiens", name) for name in ("Human-Hunter", "Human-Tourist", "Human-Tourist")]
    domestic = {"Meleagris gallopavo (domestic)": 2, "Canis familiaris": 1}
    assert totals(insights(rows)) == domestic | {"Meleagris gallopavo": 1, "Homo sapiens": 3}
    assert totals(insights(tame)) == domestic
    chosen = insights(rows, species=["wild turkey", "Human-Hunter", "Human-Tourist"])
    assert totals(chosen) == {"Meleagris gallopavo": 1, "Human-Hunter": 1, "Human-Tourist": 2}


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([EVENT, {"scientificName": LYNX}], {FOX: 1, LYNX: 1}),
        ([EVENT | {"observationType": "unclassified"}, {"eventID": "e"}], {FOX: 1}),
        ([EVENT, {"eventID": "e", "eventStart": "2024-05-02 13:00:00"}], {FOX: 1}),
        ([EVENT, {"eventStart": "2024-05-02 12:00:30"}, {"eventStart": "2024-05-09 12:00:00"}], {FOX: 2}),
        (
            [
                EVENT | {"eventEnd": "2024-05-02 12:10"},
                *({"eventStart": f"2024-05-02 12:{m}"} for m in (10, 11)),
            ],
            {FOX: 2},
        ),
        ([{"eventID": "e"}, {"eventID": "e", "eventStart": "2024-05-02 12:00:09"}], {FOX: 1}),
        (
            [
                EVENT | {"cameraSetupType": "setup"},
                {"eventID": "e", "scientificName": LYNX},
                {"eventID": "f"},
            ],
            {FOX: 1},
        ),
        ([PERSON, machine(LYNX, 0.99)], {FOX: 1}),
        ([PERSON | {"mediaID": 1}, machine(LYNX, 0.99, mediaID=2)], {FOX: 1, LYNX: 1}),
        ([PERSON | EVENT, machine(LYNX, 0.99, eventID="e", mediaID=2)], {FOX: 1}),
        ([PERSON | {"eventID": "e"}, machine(LYNX, 0.99, **EVENT)], {FOX: 1}),
        ([PERSON | {"observationType": "unclassified"}, machine(LYNX, 0.99)], {LYNX: 1}),
        ([{"observationType": "blank"}, machine(LYNX, 0.99)], {LYNX: 1}),
        ([machine(FOX, 0.8), machine(LYNX, 0.02)], {FOX: 1}),
        ([machine(FOX, 0.3, **EVENT), machine(FOX, 0.9, eventID="e")], {FOX: 1}),
        ([PERSON | {"classificationProbability": 0.3}], {FOX: 1}),
        ([{"cameraSetupType": "NaN"}], {FOX: 1}),
    ],
)
def test_which_labels_stand(rows, expected):
    assert totals(camtrap(*rows, event_gap="0s")) == expected


def test_the_floor_for_machines_is_counted_and_can_be_moved():
    rows = [machine(FOX, None), machine(LYNX, 0.6)]
    survey = camtrap(*rows, species=[FOX, LYNX])
    assert totals(survey) == {FOX: 1, LYNX: 0}
    assert "2 in all; 1 used, 1 machine labels below min_confidence" in repr(survey)
    assert "1 of them state no confidence" in repr(survey)
    assert totals(camtrap(*rows, min_confidence=0.6)) == {FOX: 1, LYNX: 1}
    by = {
        "identified_by": ["Computer vision", "person 1", "Computer vision"],
        "cv_confidence": [0.2, 0.2, 0.9],
    }
    assert totals(insights([("Lynx", "lynx", "Lynx")] * 3, by)) == {LYNX: 2}
    assert plain({"species": ["a", "b"], "Confidence": ["0,95", "0,1"]}).species == ("a",)
    assert plain({"species": ["a", "b"], "Confidence": ["sure", "fairly"]}).species == ("a", "b")


@pytest.mark.parametrize("nothing", ["NaN", "nan"])
def test_nan_is_missing(nothing):
    places = {"deploymentID": ["a", "b"], "locationID": nothing, "habitat": ["wood", nothing]}
    with pytest.warns(oz.OcczooWarning, match="1 no time"):
        survey = camtrap({}, {"eventStart": nothing}, deployments=places)
    assert survey.sites["habitat"].isna().to_dict() == {"a": False, "b": True}


@pytest.mark.parametrize(
    "place", [{"latitude": 50.1}, {"coordinateUncertainty": 15691}, {"fuzzed": True}], ids=str
)
def test_rounded_coordinates_do_not_merge_sites(place):
    exact = {"deploymentID": ["a", "b"], "latitude": 50.1234, "longitude": 4.0}
    assert len(camtrap({}, deployments=exact).sites) == 1
    with pytest.warns(oz.OcczooWarning, match="too rounded.*site='deploymentID'"):
        assert len(camtrap({}, deployments=exact | place).sites) == 2
    assert len(camtrap({}, deployments=exact | place, site="deploymentID").sites) == 2
    assert len(camtrap({}, deployments=exact | place | {"locationID": "oak"}).sites) == 1


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"n": [3, 4], "Sex": ["m", "f"]}, 7),
        ({"n": [3, 3, 3]}, 3),
        ({"n": [1, 1, 1], "filename": ["a", "a", "b"]}, 2),
        ({"n": [2, 2], "filename": "a", "observer": ["x", "y"]}, 2),
        ({"n": [None, 5], "timestamp": [NOON, "2024-05-02 12:10:00"]}, 5),
        ({"n": [2, 5], "timestamp": [NOON, "2024-05-02 12:30:00"]}, 7),
    ],
)
def test_group_sizes(columns, expected):
    assert totals(plain({"species": "ibex"} | columns, count="n")) == {"ibex": expected}


def test_an_events_rows_are_added_and_its_photos_are_not():
    rows = [EVENT | {"count": n} for n in (3, 4)] + [{"eventID": "e", "mediaID": m, "count": 5} for m in "ab"]
    assert totals(camtrap(*rows, count="count", event_gap="0s")) == {FOX: 7}


@settings(max_examples=15)
@given(
    st.lists(
        st.lists(st.tuples(st.integers(1, 9), st.integers(0, 9)), min_size=1, max_size=4),
        min_size=1,
        max_size=5,
    ),
    st.booleans(),
    st.integers(0, 99),
)
def test_animals_are_those_of_each_events_fullest_photo(events, has_ids, seed):
    rows = [
        {"site": "A", "species": "ibex", "sex": sex, "n": n}
        | {"timestamp": pd.Timestamp(NOON) + pd.Timedelta(hours=40 * e, seconds=0 if has_ids else p)}
        | ({"photo_id": p} if has_ids else {})
        for e, photos in enumerate(events)
        for p, photo in enumerate(photos)
        for sex, n in zip("mf", photo, strict=True)
    ]
    survey = oz.read_camera_data(pd.DataFrame(rows).sample(frac=1, random_state=seed), CAMERAS, count="n")
    assert survey.y.sum() == sum(max(map(sum, photos)) for photos in events)

"""Each message's advice is followed, and the tables are then read rightly."""

import warnings

import pandas as pd
import pytest

import occzoo as oz

RECORDS = {"site": ["A"], "species": "fox", "timestamp": "2024-01-02 10:00"}
CAMERAS = {"site": ["A"], "start": "2024-01-01", "end": "2024-01-15"}
OUTAGE = {"site": ["A"], "start": "2024-01-05", "end": "2024-01-05"}
GONE = object()


def read(records=(), cameras=(), downtime=None, **keywords):
    """The usual tables, with these columns changed."""

    def table(usual, changes):
        columns = {name: v for name, v in (usual | dict(changes)).items() if v is not GONE}
        size = max(len(v) for v in columns.values() if isinstance(v, list))
        return pd.DataFrame(
            {n: v * (size // len(v)) if isinstance(v, list) else v for n, v in columns.items()}
        )

    if downtime is not None:
        keywords["downtime"] = table(OUTAGE, downtime)
    with warnings.catch_warnings(action="error", category=oz.OcczooWarning):
        return oz.read_camera_data(
            table(RECORDS, records), None if cameras is None else table(CAMERAS, cameras), **keywords
        )


def rec(**columns):
    return {"records": columns}


def cam(**columns):
    return {"cameras": columns}


def out(**columns):
    return {"downtime": columns}


TWO_PHOTOS = rec(timestamp=["2024-01-01 10:00", "2024-01-15 10:00"], species=["fox", "empty"])
FROM_PHOTOS = TWO_PHOTOS | {"effort_from": "records"}
SWAPPABLE = cam(start="01/02/2024", end="03/04/2024")
YEARS = cam(start="2023-12-20", end="2025-01-15")
PLACE = cam(lon=3.0, lat=50.0)

# The message, what provokes it, what the advice changes, and the days of effort that result.
CASES = [
    ("as cameras=", TWO_PHOTOS | {"cameras": None}, cam(), 14),
    ('effort_from="records"', TWO_PHOTOS | {"cameras": None}, FROM_PHOTOS, 14),
    ("Did you mean 'overlap'", {"overlaps": "sum"}, {"overlaps": GONE, "overlap": "sum"}, 14),
    ("one of 'cameras', 'records'", TWO_PHOTOS | {"effort_from": "photos"}, FROM_PHOTOS, 14),
    ('such as "7D"', {"occasion": "1M"}, {"occasion": "7D"}, 14),
    ('"30min"', {"event_gap": 30}, {"event_gap": "30min"}, 14),
    ('such as "-05:00"', {"timezone": "Mars"}, {"timezone": "-05:00"}, 14),
    ('an hour such as "12:00"', {"occasion_start": "noon"}, {"occasion_start": "12:00"}, 14),
    ("a number from 0 to 1", rec(conf=0.9) | {"min_confidence": 80}, {"min_confidence": 0.8}, 14),
    (
        "a list of .first day, last day",
        {"seasons": "yearly"},
        {"seasons": [("2024-01-01", "2024-01-07")]},
        6.5,
    ),
    (
        "Write it as 2024-05-31",
        {"seasons": [("Jan", "Feb")]},
        {"seasons": [("2024-01-01", "2024-02-01")]},
        14,
    ),
    (
        "Correct it in seasons=",
        {"seasons": [("2024-02-01", "2024-01-01")]},
        {"seasons": [("2024-01-01", "2024-02-01")]},
        14,
    ),
    (
        "a name of its own",
        {"seasons": {"": ("2024-01-01", "2024-02-01")}},
        {"seasons": {"a": ("2024-01-01", "2024-02-01")}},
        14,
    ),
    (
        "a day later",
        {"seasons": [("2024-01-01", "2024-01-07"), ("2024-01-07", "2024-02-01")]},
        {"seasons": [("2024-01-01", "2024-01-07"), ("2024-01-08", "2024-02-01")]},
        14,
    ),
    (
        "Check seasons= and occasion_start=",
        {"occasion_start": "2025-01-01"},
        {"occasion_start": "2024-01-01"},
        14,
    ),
    ('seasons="single"', YEARS, {"seasons": "single"}, 392),
    (
        r'seasons={"first": \("2023-12-20", "2024-03-19"\)}',
        YEARS,
        {"seasons": {"first": ("2023-12-20", "2024-03-19")}},
        90.5,
    ),
    ("Correct the year", cam(end="2204-01-15"), cam(), 14),
    ("Choose a longer occasion=", cam(end="2024-12-01") | {"occasion": "1s"}, {"occasion": "1D"}, 335),
    ("Name one with site=", cam(station="x"), {"site": "site"}, 14),
    ("Name one with site=", rec(station="x"), {"site": "site"}, 14),
    ("Name one with time=", rec(datetime="x"), {"time": "timestamp"}, 14),
    ("Name one with start=", cam(setup="x"), {"start": "start"}, 14),
    ("Name one with species_column=", rec(species_name="x"), {"species_column": "species"}, 14),
    ("Name one with camera=", cam(camera=1, camera_id="x"), {"camera": "camera"}, 14),
    ("Name one with longitude=", cam(lon=3.0, long="x", lat=50.0), {"longitude": "lon"}, 14),
    ("Rename all but one", cam(end=GONE, End="2024-01-15", END="x"), cam(), 14),
    ("Name it with species_column=", rec(species=GONE, art="fox"), {"species_column": "art"}, 14),
    ("Name it with time=", rec(timestamp=GONE, when="2024-01-02 10:00"), {"time": "when"}, 14),
    ("Name it with end=", cam(end=GONE, back="2024-01-15"), {"end": "back"}, 14),
    (
        "Name it with site=",
        {
            "records": TWO_PHOTOS["records"] | {"site": GONE, "plot": "A"},
            "cameras": None,
            "effort_from": "records",
        },
        {"site": "plot"},
        14,
    ),
    ("Did you mean 'start'", {"start": "strat"}, {"start": "start"}, 14),
    ("Did you mean 'bait'", cam(bait=1) | {"factors": "baits"}, {"factors": "bait"}, 14),
    (
        "Call it the same in both",
        rec(site=GONE, plot=["A"]),
        cam(site=GONE, plot=["A"]) | {"site": "plot"},
        14,
    ),
    (
        "name that column with deployment=",
        rec(deployment=1) | cam(site=["A", "B"], deployment=1),
        rec(deployment=1, run=1) | cam(site=["A", "B"], deployment=1, run=[1, 2]) | {"deployment": "run"},
        28,
    ),
    ("Spell the id alike", rec(site=["a"]), rec(), 14),
    ("spell them alike", cam(site=["A", "a"]), cam(site=["A", "A"]), 14),
    ("Fill it in", cam(end=None), cam(), 14),
    ("remove the row", cam(site=["A", "B"], end=["2024-01-15", None]), cam(), 14),
    ('with effort_from="records"', TWO_PHOTOS | cam(end=None), FROM_PHOTOS, 14),
    ("before it starts.*Correct it", cam(end="2023-12-15"), cam(), 14),
    ("Write it as 2024-05-31", cam(end="45306"), cam(), 14),
    ("Check the ids and the dates", rec(site=["Z"]), rec(), 14),
    ("Check those cameras' ids", rec(site=["A", "Z"]), cam(site=["A", "Z"]), 28),
    ("dayfirst=True", SWAPPABLE | rec(timestamp="2024-02-20 10:00"), {"dayfirst": True}, 62),
    ("dayfirst=True", SWAPPABLE | rec(timestamp="02/20/2024 10:00"), {"dayfirst": True}, 62),
    (
        "dayfirst=False",
        cam(start="13/01/2024", end="13/04/2024") | rec(timestamp="02/03/2024 10:00"),
        {"dayfirst": False},
        91,
    ),
    ("leave dayfirst= out", cam(end="01/15/2024") | {"dayfirst": True}, {"dayfirst": GONE}, 14),
    ('timezone="UTC"', rec(timestamp="2024-01-02T10:00:00Z"), {"timezone": "UTC"}, 14),
    (
        'timezone="America/Chicago"',
        rec(timestamp="2024-01-02T10:00:00Z"),
        {"timezone": "America/Chicago"},
        14,
    ),
    (
        r'time=\["Date", "Time"\]',
        rec(timestamp=GONE, Date="2024-01-02", Hour="10:00") | {"event_gap": "1h"},
        {"time": ["Date", "Hour"]},
        14,
    ),
    (
        "in whole days",
        rec(timestamp="2024-01-02") | {"occasion_start": "12:00"},
        {"occasion_start": "site"},
        14,
    ),
    (
        "Downtime takes two columns",
        cam(Problem1_from="2024-01-05"),
        cam(Problem1_from="2024-01-05", Problem1_to="2024-01-05"),
        13,
    ),
    (
        "its last bad day",
        cam(Problem1_from="2024-01-05", Problem1_to=None),
        cam(Problem1_from="2024-01-05", Problem1_to="2024-01-06"),
        12,
    ),
    (
        "or remove them",
        cam(Problem1_from="2023-01-05", Problem1_to="2023-01-06"),
        cam(Problem1_from=None, Problem1_to=None),
        14,
    ),
    ("in downtime=", cam(camera_functioning="Failure"), out(), 13),
    ("lies outside its deployment", out(start="2023-01-05", end="2023-01-05"), out(), 13),
    ("before it starts", out(end="2024-01-03"), out(), 13),
    ("end it with the deployment", out(end=None), out(end="2024-01-15"), 3.5),
    ("Correct the id", out(site=["Z"]), out(), 13),
    ("The outages have 'a'.*Spell the id alike", out(site=["a"]), out(), 13),
    ("'end' or 'to'", out(end=GONE, until="2024-01-05"), out(end=GONE, to="2024-01-05"), 13),
    (
        "a row of its own",
        out(**{f"problem{n}_{w}": "2024-01-05" for n in "12" for w in ("from", "to")}),
        out(),
        13,
    ),
    (
        "the column 'site' too",
        FROM_PHOTOS
        | rec(**TWO_PHOTOS["records"], site=list("AABB"), deployment=1)
        | {"cameras": None}
        | out(site=GONE, deployment=[1]),
        out(deployment=1),
        27,
    ),
    ("Keep one row for it", FROM_PHOTOS | cam(height=[1, 2]), cam(), 14),
    ("leave effort_from= out", FROM_PHOTOS | cam(height=[1, 2]), {"effort_from": GONE}, 14),
    ("Check those columns", FROM_PHOTOS | cam(site=["Z"]), cam(), 14),
    (
        "dayfirst=True",
        FROM_PHOTOS | rec(timestamp=["01/02/2024 10:00", "03/02/2024 10:00"], species=["fox", "empty"]),
        {"dayfirst": True},
        2,
    ),
    ("with species_column=", rec(species=None, animal="fox"), {"species_column": "animal"}, 14),
    ("wider taxa with species=", rec(species="Mus sp."), {"species": "Mus sp."}, 14),
    ("Did you mean 'fox'", {"species": "foxx"}, {"species": "fox"}, 14),
    ("a dict of new name", {"species": []}, {"species": {"vos": "fox"}}, 14),
    ("Keep one", {"species": {"a": "fox", "b": "fox"}}, {"species": {"a": "fox"}}, 14),
    (
        "Give the scientific name",
        rec(genus=["Alpha", "Beta"], species="minor") | {"species": "minor"},
        {"species": "Beta minor"},
        14,
    ),
    ("Lower min_confidence=", rec(confidence=0.6), {"min_confidence": 0.5}, 14),
    ("Name it with confidence=", rec(p=0.9) | {"min_confidence": 0.5}, {"confidence": "p"}, 14),
    ("leave min_confidence= out", {"min_confidence": 0.5}, {"min_confidence": GONE}, 14),
    ("a number from 0 to 1", rec(confidence=95), rec(confidence=0.95), 14),
    ("min_confidence=0", rec(confidence=95), {"min_confidence": 0}, 14),
    ("Did you mean 'count'", rec(count=1) | {"count": "counts"}, {"count": "count"}, 14),
    ("a whole number of animals", rec(n="2+") | {"count": "n"}, rec(n=1), 14),
    ("Fill it in", rec(n=None) | {"count": "n"}, rec(n=1), 14),
    ("leave count= out", rec(n=-1) | {"count": "n"}, {"count": GONE}, 14),
    ("decimal degrees", cam(lon=3.0, lat="50 N"), PLACE, 14),
    ("right column with latitude=", cam(lon=3.0, lat=604000, north=50.0), {"latitude": "north"}, 14),
    ("To confirm that.*site=", cam(lon=[3.0, 4.0], lat=50.0), {"site": "site"}, 14),
    ('such as "EPSG:32631"', PLACE | {"crs": "EPSG:4326"}, {"crs": "EPSG:32631"}, 14),
    (
        "Choose another with crs=",
        PLACE | {"crs": "+proj=ortho +lat_0=-50 +lon_0=-177"},
        {"crs": "EPSG:3035"},
        14,
    ),
    (
        "Name them with longitude=",
        cam(x=3.0, y=50.0) | {"crs": "EPSG:3035"},
        {"longitude": "x", "latitude": "y"},
        14,
    ),
]


@pytest.mark.parametrize(("message", "fault", "advice", "days"), CASES, ids=[case[0] for case in CASES])
def test_the_advice_works(message, fault, advice, days):
    with pytest.raises((oz.InputError, oz.OcczooWarning), match=message):
        read(**fault)
    survey = read(**{key: value for key, value in (fault | advice).items() if value is not GONE})
    assert survey.visits["effort"].sum() == pytest.approx(days)
    assert survey.to_frame().query("site == 'A'")["y"].sum() == 1


def test_rows_of_one_time_with_different_counts():
    with pytest.raises(oz.OcczooWarning, match=r"named sex, age or individual.*photo_id"):
        read({"n": [3, 4]}, count="n")
    for column, animals in ("sex", 7), ("age", 7), ("individual", 7), ("photo_id", 4):
        assert read({"n": [3, 4], column: ["a", "b"]}, count="n").y.sum() == animals


def test_a_species_whose_labels_are_all_doubtful_can_be_named():
    with pytest.raises(oz.InputError, match="name the species with species="):
        read({"confidence": 0.1})
    assert read({"confidence": 0.1}, species="fox").y.tolist() == [[0], [0], [0]]

from datetime import date

import pandas as pd
import pytest

import occzoo as oz

FOX = [("A", "fox", "2024-01-02 10:00")]
JANUARY = [("A", "2024-01-01", "2024-01-15")]


def effort(survey):
    return survey.visits["effort"].tolist()


@pytest.mark.parametrize(
    ("dates_as", "expected"), [("noon", [6.5, 7, 0.5]), ("whole", [7, 7, 1]), ("midnight", [7, 7])]
)
def test_dates_alone(read, dates_as, expected):
    padded = [("A", "2024-01-01 00:00:00", "2024-01-15 00:00:00")]
    typed = [("A", pd.Timestamp("2024-01-01"), date(2024, 1, 15))]
    for cameras in JANUARY, padded, typed:
        assert effort(read(FOX, cameras, dates_as=dates_as)) == expected


def test_a_swap_loses_no_effort_and_a_gap_is_not_surveyed(read):
    cameras = [
        ("A", "2024-01-01", "2024-01-03"),
        ("A", "2024-01-03", "2024-01-04"),
        ("A", "2024-01-07", "2024-01-07"),
    ]
    survey = read(
        [("A", "fox", "2024-01-01 00:10"), ("A", "fox", "2024-01-07 23:59:59")], cameras, occasion=1
    )
    assert survey.to_frame()[["visit", "effort", "y"]].to_numpy().tolist() == [
        [1, 0.5, 1],
        [2, 1, 0],
        [3, 1, 0],
        [4, 0.5, 0],
        [7, 0.5, 1],
    ]


def test_a_photo_at_the_exact_end_closes_the_last_occasion(read):
    survey = read(
        [("A", "fox", "2024-01-01 12:00")], [("A", "2024-01-01 07:00", "2024-01-01 12:00")], occasion="6h"
    )
    assert survey.to_frame()[["visit", "effort", "y"]].to_numpy().tolist() == [[1, 5 / 24, 1]]


@pytest.mark.parametrize(
    ("start", "visit", "day"), [("site", 1, 10), ("common", 2, 8), (date(2023, 12, 26), 3, 9)]
)
def test_where_occasions_start(read, start, visit, day):
    survey = read(FOX, [*JANUARY, ("B", "2024-01-10", "2024-01-12")], occasion_start=start)
    assert survey.to_frame().iloc[-1][["site", "visit", "date", "y"]].tolist() == [
        "B",
        visit,
        pd.Timestamp(2024, 1, day),
        0,
    ]


@pytest.mark.parametrize(
    "spelling",
    [
        "2024-01-14T13:05:00",
        "2024:01:14 13:05:00",
        "14/01/2024 13:05",
        "1/14/24 1:05 PM",
        "14 Jan 2024, 13:05:00.250",
        pd.Timestamp("2024-01-14 13:05"),
    ],
)
def test_spellings_of_a_time(read, spelling):
    survey = read([("A", "fox", spelling)], [("A", "2024-01-14 12:00", "2024-01-14 14:00")], occasion="5min")
    assert survey.to_frame().query("y > 0")["date"].tolist() == [pd.Timestamp("2024-01-14 13:05")]


def test_day_order_is_settled_by_evidence_or_refused(read):
    def first_day(when, start, end, **keywords):
        return str(read([("A", "fox", when)], [("A", start, end)], **keywords).visits["date"][0].date())

    assert first_day("2024-02-05 10:00", "01/02/2024", "13/02/2024") == "2024-02-01"
    assert first_day("2024-03-01 10:00", "05/02/2024", "04/03/2024") == "2024-02-05"
    assert first_day("2024-01-20 10:00", "01/02/2024", "03/04/2024") == "2024-01-02"
    assert first_day("2024-02-20 10:00", "01/02/2024", "03/04/2024", dayfirst=True) == "2024-02-01"
    with pytest.raises(oz.InputError, match=r"2024-02-01 or 2024-01-02.*dayfirst=True"):
        first_day("2024-02-20 10:00", "01/02/2024", "03/04/2024")
    with pytest.raises(oz.InputError, match="dayfirst=True"):
        first_day("02/03/2024 10:00", "2024-01-01", "2024-05-01")
    with pytest.raises(oz.InputError, match=r"cannot be day first.*cannot be month first"):
        first_day("2024-02-20 10:00", "01/13/2024", "13/04/2024")


def test_one_stray_record_does_not_settle_day_order(read):
    records = [("A", "fox", f"2024-02-{day} 10:00") for day in range(10, 20)] + [
        ("A", "fox", "2024-01-20 10:00")
    ]
    with pytest.raises(oz.InputError, match="dayfirst=True"):
        read(records, [("A", "01/02/2024", "03/04/2024")])


def test_time_zones(read):
    records, cameras = [("A", "fox", "2024-03-31T22:30:00Z")], [("A", "2024-03-30", "2024-04-01")]
    with pytest.raises(oz.InputError, match="timezone="):
        read(records, cameras)
    survey = read(records, cameras, occasion="1D", timezone="Europe/Brussels")
    assert (effort(survey), survey.y[:, 0].tolist()) == ([0.5, 23 / 24, 0.5], [0, 0, 1])
    assert read(records, cameras, occasion="1D", timezone="-05:00").y[:, 0].tolist() == [0, 1, 0]
    typed = [("A", "fox", pd.Timestamp("2024-03-31 17:30", tz="America/Chicago"))]
    assert read(typed, cameras, occasion="1D", timezone="Europe/Brussels") == survey


@pytest.mark.parametrize(
    "when", ["2024-01-02T04:00:00-03:30", "2024-01-02 04:00 -0330", "2024-01-02 7:30 UTC"]
)
def test_spellings_of_an_offset(read, when):
    survey = read([("A", "fox", when)], JANUARY, occasion="30min", timezone="UTC")
    assert survey.to_frame().query("y > 0")["date"].tolist() == [pd.Timestamp("2024-01-02 07:30")]


def test_seasons(read):
    cameras = [("A", "2023-01-01", "2024-01-15"), ("B", "2023-06-01", "2023-06-03")]
    records = [*FOX, ("A", "fox", "2023-01-10 23:00"), ("A", "fox", "2023-01-11 00:00")]
    with pytest.raises(
        oz.InputError, match=r"'A' span more than a year \(2023-01-01 to 2024-01-15\).*seasons="
    ):
        read(records, cameras)
    assert sum(effort(read(records, cameras, seasons="single"))) == 381
    seasons = {"a": ("2024-01-01", "2024-01-07"), "z": [date(2023, 1, 1), date(2023, 1, 10)]}
    survey = read(records, cameras, seasons=seasons)
    assert (survey.seasons, survey.seasons_ordered) == (("z", "a"), True)
    assert survey.to_frame()[["season", "visit", "effort", "y"]].to_numpy().tolist() == [
        ["z", 1, 6.5, 0],
        ["z", 2, 3, 1],
        ["a", 1, 7, 1],
    ]
    assert survey.excluded["reason"].tolist() == ["outside the seasons"]
    assert "364.5 days of effort outside" in repr(survey)
    assert "no effort: 'B'" in repr(survey)
    assert read(records, cameras, seasons=list(seasons.values())).seasons == ("1", "2")


def test_events_are_parted_by_the_gap_since_the_last_record(read):
    records = [("A", "fox", f"2024-01-02 {t}") for t in ("10:00", "10:00", "10:20", "10:40", "11:10")]
    survey = read([*records, ("A", "cat", "2024-01-02 10:55")], JANUARY, event_gap="30min")
    assert survey.y[0].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("cameras", "keywords", "message"),
    [
        ([("A", "2024-01-01", None)], {}, "row 1, the deployment has no end"),
        ([("A", "2024-01-15", "2024-01-14")], {}, "before it starts"),
        ([("A", "2024-01-01", "45300")], {}, "'45300'.* is not a date"),
        ([("A", "2023-01-01", "2023-01-15")], {}, "No record falls within"),
        ([("a", "2024-01-01", "2024-01-15")], {}, "Spell the id alike"),
        (JANUARY, {"extra": {"Problem1_from": "2024-01-03", "Problem1_to": None}}, "only one of its two"),
        (JANUARY, {"extra": {"Problem1_from": "2023-01-03", "Problem1_to": "2023-01-04"}}, "lies outside"),
        (JANUARY, {"extra": {"station": "x"}}, "Name one with site="),
        (JANUARY, {"extra": {"lat": 604000, "lon": 3}}, "decimal degrees"),
        (JANUARY, {"occasion": "1M"}, "occasion= takes"),
        (JANUARY, {"occasion": 0}, "occasion= takes"),
        ([("A", "2024-01-01", "2024-12-01")], {"occasion": "1s"}, "limit of 10,000,000 occasions"),
        (JANUARY, {"event_gap": 30}, "event_gap= takes"),
        (JANUARY, {"timezone": "Mars/Olympus"}, "timezone= takes"),
        (JANUARY, {"ocasion_start": "site"}, "Did you mean 'occasion_start'"),
        (JANUARY, {"start": "strat"}, "Did you mean 'start'"),
        (JANUARY, {"seasons": "yearly"}, "seasons= takes"),
        (JANUARY, {"seasons": [("2020-01-01", "2020-02-01")]}, "No camera was active"),
        (JANUARY, {"seasons": [("2024-01-01", "2024-01-07"), ("2024-01-07", "2024-01-09")]}, "overlap"),
        (JANUARY, {"species": "foxx"}, "never recorded. Did you mean 'fox'"),
    ],
)
def test_faults_name_their_cause(read, cameras, keywords, message):
    with pytest.raises(oz.InputError, match=message):
        read(FOX, cameras, **keywords)

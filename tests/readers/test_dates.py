"""Dates that can be read in two ways, and text that must not become a factor."""

from datetime import datetime, time

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import occzoo as oz
from occzoo.model.binding import BoundModel
from occzoo.readers.times import parse_dates


def visited_on(days):
    return pd.DataFrame({"site": "a", "date": days, "y": 0})


@given(
    st.lists(st.datetimes(datetime(1970, 1, 1), datetime(2060, 1, 1)), min_size=1, max_size=4),
    st.sampled_from(
        ["%Y-%m-%d %H:%M", "%d/%m/%Y %H:%M", "%d.%m.%y %H:%M", "%d %b %Y, %I:%M %p", "%Y:%m:%d %H:%M:00"]
    ),
)
def test_any_spelling_gives_the_date_back(moments, spelling):
    moments = [moment.replace(second=0, microsecond=0) for moment in moments]
    assert parse_dates([moment.strftime(spelling) for moment in moments], True, "") == moments


def test_a_year_that_may_come_first_is_never_taken_for_a_day():
    table = visited_on(["24-05-03", "24-05-17", "24-06-28"])
    with pytest.raises(oz.InputError, match=r"may start with its year.*dayfirst=True.*four digits"):
        oz.read_survey(table, visit="date")
    assert oz.read_survey(table, visit="date", dayfirst=True).visits["date"][0] == datetime(2003, 5, 24)
    assert (
        oz.read_survey(table.assign(date="20" + table["date"]), visit="date").visits["date"][0].year == 2024
    )
    assert oz.read_survey(table.assign(visit=[1, 2, 3])).visits["date"].dtype == "str"
    assert oz.read_survey(visited_on(["03-05-24", "17-05-24"]), visit="date").visits["date"][0] == datetime(
        2024, 5, 3
    )


@pytest.mark.parametrize("dayfirst", [None, True])
def test_a_column_that_a_spreadsheet_half_converted(tmp_path, dayfirst):
    book = openpyxl.Workbook()
    for row in [["site", "date", "y"], ["a", datetime(2024, 3, 5), 1], ["a", "17/05/2024", 0]]:
        book.active.append(row)
    book.save(tmp_path / "y.xlsx")
    with pytest.raises(oz.InputError, match=r"'2024-03-05' stands beside '17/05/2024'.*swapped"):
        oz.read_survey(tmp_path / "y.xlsx", visit="date", dayfirst=dayfirst)


def column(formula, values):
    survey = oz.read_survey(pd.DataFrame({"site": range(len(values)), "y": 0, "v": values}))
    bound = BoundModel(oz.Occupancy(detection=formula), survey)
    predictor = bound.predictors["detection", ""]
    return bound.designs[predictor.key].fixed.columns(bound.layout.frame(predictor)).values[:, 1:]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["2024-05-32", "2024-05-02", "2024-05-03"], r"spoiled or ambiguous.*yday\(v\)"),
        (["01/05/2024", "02/05/2024", "03/05/2024"], r"spoiled or ambiguous.*yday\(v\)"),
        (["05:30", "06:15", "7:00"], r"times of day.*hour\(v\)"),
        (["50m", "100m", "150m"], "numbers with a unit.*numbers alone"),
    ],
)
def test_text_that_is_no_category_becomes_a_factor_only_when_asked(values, message):
    with pytest.raises(oz.InputError, match=rf"{message}.*factor\(v\)"):
        column("~ v", values)
    assert column("~ factor(v)", values).shape == (3, 2)


@pytest.mark.parametrize("values", [["1st", "2nd", "3rd"], ["B1", "B2", "B3"], ["May", "June", "July"]])
def test_categories_stay_categories(values):
    assert column("~ v", values).shape == (3, 2)


@pytest.mark.parametrize(
    ("function", "values", "expected"),
    [
        ("hour", ["05:30", "6:15 pm", "00:00:36"], [5.5, 18.25, 0.01]),
        ("hour", [time(5, 30), time(18, 15)], [5.5, 18.25]),
        ("hour", pd.to_timedelta(["5.5h", "18.25h"]), [5.5, 18.25]),
        ("hour", ["01/05/2024 05:30", "02/05/2024 18:15"], [5.5, 18.25]),
        ("hour", [45413.25, 45414.75], [6, 18]),
        ("yday", [45292, 45413], [1, 122]),
    ],
)
def test_hours_and_days_of_the_year(function, values, expected):
    assert_allclose(column(f"~ {function}(v)", values)[:, 0], expected)


@pytest.mark.parametrize(
    ("function", "values", "message"),
    [
        ("yday", ["2024-05-32", "2024-05-02"], "'2024-05-32' is not one"),
        ("yday", ["01/05/2024", "02/05/2024"], "dayfirst="),
        ("yday", np.array([120, 130]), "number 120.*use it as it is"),
        ("hour", ["05:30", "06:75", "07:00"], "'06:75' is not one"),
    ],
)
def test_the_bad_cell_is_named(function, values, message):
    with pytest.raises(oz.InputError, match=message):
        column(f"~ {function}(v)", values)


def test_drop_missing_is_advised_only_where_it_works():
    ids = pd.MultiIndex.from_product([list("abc"), [1, 2, 3]], names=["site", "season"]).to_frame(index=False)
    seasons = ids.assign(snow=[1, None, *range(7)], slope=np.repeat([1, 2, None], 3))
    survey = oz.read_survey(ids.assign(y1=1, y2=0), seasons=seasons)
    with pytest.raises(
        oz.InputError, match=r"site 'a', season '2'\. A season is a step.*select\(sites=\)\.$"
    ):
        oz.Dynamic(colonization="~ snow").coefficients(survey)
    assert len(oz.Dynamic(colonization="~ snow").coefficients(survey.select(sites=["b", "c"]))) == 5
    with pytest.raises(oz.InputError, match=r"drop_missing\('slope'\)"):
        oz.Dynamic(colonization="~ slope").coefficients(survey)
    with pytest.warns(oz.OcczooWarning):
        assert len(oz.Dynamic(colonization="~ slope").coefficients(survey.drop_missing("slope"))) == 5

"""An .xls workbook reads as the same cells in an .xlsx do."""

from contextlib import suppress
from datetime import datetime, time

import openpyxl
import pytest
import xlwt
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from occzoo import InputError, read_survey
from occzoo.readers import read_table

FORMATS = {datetime: "yyyy-mm-dd hh:mm", time: "hh:mm"}


def xls(path, from_1904=False, **sheets):
    book = xlwt.Workbook()
    book.dates_1904 = from_1904
    for title, rows in sheets.items():
        page = book.add_sheet(title)
        page.visibility = int(title == "Hidden")
        for number, row in enumerate(rows):
            for at, cell in enumerate(row):
                value, style = cell if isinstance(cell, tuple) else (cell, FORMATS.get(type(cell), "General"))
                page.write(number, at, value, xlwt.easyxf(num_format_str=style))
    book.save(path)
    return path


COLUMNS = [
    st.integers(-9, 10**6),
    st.integers(-999, 999).map(lambda n: n / 8),
    st.sampled_from(["oak", "Étang", "NA", "007"]),
    st.booleans(),
    st.dates(datetime(1990, 1, 1).date(), datetime(2040, 1, 1).date()).map(
        lambda d: datetime.combine(d, time(9, 30))
    ),
    st.builds(time, st.integers(1, 23), st.integers(0, 59)),
]


@given(st.lists(st.tuples(*(st.none() | each for each in COLUMNS)), min_size=1, max_size=4), st.booleans())
def test_both_formats_agree(tmp_path_factory, body, from_1904):
    folder, book = tmp_path_factory.mktemp("books"), openpyxl.Workbook()
    rows = [["Spring survey"], [], ["site", *"abcdef"], *([f"s{at}", *row] for at, row in enumerate(body))]
    for row in rows:
        book.active.append(row)
    book.save(folder / "new.xlsx")
    assert_frame_equal(
        read_table(xls(folder / "old.xls", from_1904, Data=rows), "site"),
        read_table(folder / "new.xlsx", "site"),
    )


def test_sheets_and_ids_as_shown(tmp_path):
    visits, plots = [["site", "y1", "y2"], [(7, "000"), 1, 0]], [["site", "elev"], ["007", 5]]
    assert read_survey(xls(tmp_path / "a.XLS", Hidden=plots, Visits=visits)).sites.index.tolist() == ["007"]
    path = xls(tmp_path / "b.xls", Visits=visits, Sites=plots, Empty=[])
    with pytest.raises(InputError, match=r"sheets 'Visits', 'Sites'. Choose"):
        read_survey(path)
    assert read_survey(path, path, sheet="Visits").sites["elev"].tolist() == [5]


def test_damaged_workbooks(tmp_path):
    whole = xls(path := tmp_path / "a.xls", Data=[["site", "y1", "y2"], ["a", 1, 0]]).read_bytes()
    for contents in (b"", b"site\ty\na\t1", b"<html><table>", whole[:700]):
        path.write_bytes(contents)
        with pytest.raises(InputError, match="not a readable xls workbook"):
            read_survey(path)
    for at in range(0, len(whole), 101):
        path.write_bytes(whole[:at] + b"\xfe" + whole[at + 1 :])
        with suppress(InputError):
            assert len(read_survey(path).sites) <= 2

"""Workbooks, PRESENCE files, bare matrices, and detections that come with an effort table."""

import zipfile
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from occzoo import InputError, read_survey
from occzoo.readers import workbooks


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
    book.save(path)
    return path


def test_a_workbook_equals_its_csv(tmp_path, write):
    may, june = datetime(2024, 5, 1), datetime(2024, 6, 2)
    path = workbook(
        tmp_path / "book.xlsx",
        Visits=[
            ["Spring survey"],
            [],
            [None, "site", "visit", "y", "wind"],
            [None, 7, june, 1, 1.234],
            [None, 7, may, "0", "NA"],
            [None, "705e6036", may, 0, "2.5"],
        ],
        Plots=[["site", "cover", "cut"], ["007", "None", may], ["705e6036", "oak", june]],
    )
    book = openpyxl.load_workbook(path)
    book["Visits"]["B4"].number_format = book["Visits"]["B5"].number_format = "000"
    book.save(path)
    survey = read_survey(path, path, sheet={"detections": "visits", "sites": "Plots"})
    visits = (
        "site\tvisit\ty\twind\n007\t2024-06-02\t1\t1.234\n007\t2024-05-01\t0\t\n705e6036\t2024-05-01\t0\t2.5"
    )
    sites = "site,cover,cut\n007,None,2024-05-01\n705e6036,oak,2024-06-02"
    assert survey == read_survey(write(visits, "visits.tsv"), write(sites))
    assert survey.visits["date"].tolist() == [may, june, may]
    assert survey.sites["cover"].tolist() == ["None", "oak"]
    with pytest.raises(InputError, match=r"sheets 'Visits', 'Plots'.*sheet="):
        read_survey(path)
    with pytest.raises(InputError, match="Did you mean 'Visits'"):
        read_survey(path, sheet="Visit")


def test_date_cells_as_headings(tmp_path):
    rows = [["site", datetime(2024, 2, 1), datetime(2024, 1, 2)], ["A", 1, 0]]
    survey = read_survey(workbook(tmp_path / "book.xlsx", Data=rows))
    assert survey.y.ravel().tolist() == [0, 1]
    assert survey.visits["date"].dt.month.tolist() == [1, 2]


def test_faulty_workbooks(tmp_path, write, monkeypatch):
    path = workbook(tmp_path / "book.xlsx", Data=[["site", "y1", "y2"], ["A", 1, "=B2"]])
    with pytest.raises(InputError, match="C2 holds a formula"):
        read_survey(path)
    with pytest.raises(InputError, match="not a readable xlsx"):
        read_survey(write("site,y\nA,1", "text.xlsx"))
    with pytest.raises(InputError, match="not a workbook or an R file"):
        read_survey(write("site,y\nA,1"), sheet="Data")
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding", bytes(3_000_000))
    monkeypatch.setattr(workbooks, "MAX_UNPACKED_BYTES", 2_000_000)
    with pytest.raises(InputError, match="unpacks to 3 MB, over the limit of 2 MB"):
        read_survey(path)


PAO = "2\t4\n1\t0\t-\t1\t\n0\t0\t1\t0\t\n1\nelev\n1.5\n2.5\n1\nwind\n1\t2\t-\t4\n5\t6\t7\t8\n2\n\n007\nB\n"


def test_pao_with_seasons_and_survey_covariates(write):
    survey = read_survey(write(PAO.replace("\n", "\r\n"), "a.pao"))
    assert survey.sites["elev"].to_dict() == {"007": 1.5, "B": 2.5}
    assert survey.to_frame()[["season", "visit", "y", "wind"]].to_numpy().tolist()[:4] == [
        ["1", 1, 1, 1],
        ["1", 2, 0, 2],
        ["2", 2, 1, 4],
        ["1", 1, 0, 5],
    ]
    uneven = read_survey(write(PAO.replace("8\n2\n", "8\n1,3\n"), "b.pao"))
    assert uneven.season_index.tolist() == [0, 1, 1, 0, 1, 1, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PAO.replace("2\t4", "3\t4", 1), "line 4 should hold 4 values"),
        (PAO.replace("2\t4", "1\t4", 1), "line 3 should hold the number of site covariates"),
        (PAO.replace("8\n2\n", "8\n3\n"), "line 12 should hold the surveys of each season"),
        (PAO.replace("0\t0\t1", "0\to\t1"), "line 3 .*'o'"),
        (PAO[:30], "cut short"),
    ],
)
def test_faulty_pao(write, text, message):
    with pytest.raises(InputError, match=message):
        read_survey(write(text, "a.pao"))


def test_a_bare_matrix_needs_its_link_stated(write):
    matrix, sites = write("0,1,0\n,,\n1,-,1\n", "y.csv"), write("site,elev\nC,3\nA,1\nB,2", "sites.csv")
    with pytest.raises(InputError, match="header=False"):
        read_survey(matrix, sites)
    with pytest.raises(InputError, match='join="row_order"'):
        read_survey(matrix, sites, header=False)
    effort = np.array([[7, 7, 2], [0, 0, 0], [3, 0, 7]])
    survey = read_survey(matrix, sites, effort=effort, header=False, join="row_order")
    assert survey.sites["elev"].to_dict() == {"C": 3, "A": 1, "B": 2}
    assert survey.to_frame()[["site", "y", "effort"]].to_numpy().tolist() == [
        ["C", 0, 7],
        ["C", 1, 7],
        ["C", 0, 2],
        ["B", 1, 3],
        ["B", 1, 7],
    ]
    assert read_survey(matrix, header=False).sites.index.tolist() == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("matrix", "sites", "message"),
    [
        ("0,1\n1,1", "elev\n1\n2\n3", "2 rows but sites.csv has 3"),
        ("0,1\n\n1,1", "elev\n1\n2", "line 2 is empty"),
        ("11,0\n12,0\n13,1\n14,0\n17,0", "elev\n1\n2\n3\n4\n5", "looks like site ids"),
    ],
)
def test_rows_that_cannot_be_linked(write, matrix, sites, message):
    with pytest.raises(InputError, match=message):
        read_survey(write(matrix), write(sites, "sites.csv"), header=False, join="row_order")


def test_row_order_cannot_overrule_ids(write):
    with pytest.raises(InputError, match="not in one order"):
        read_survey(write("site,y\nA,1\nB,0"), write("site,x\nB,1\nA,0", "s.csv"), join="row_order")


@pytest.mark.parametrize("header", ['"","o1","o2"', '"","2009-04-02_2009-04-08","2009-04-09_2009-04-15"'])
def test_a_file_a_species_with_its_effort(write, header):
    files = {
        "civet": write(f'{header}\n"A",1,0\n"B",0,NA', "civet.csv"),
        "deer": write(f'{header}\n"B",1,NA\n"A",0,0', "deer.csv"),
    }
    survey = read_survey(files, effort=write(f'{header}\n"B",4,NA\n"A",6.5,7\n"Z",7,7', "effort.csv"))
    assert_array_equal(survey.y, [[1, 0], [0, 0], [0, 1]])
    assert survey.visits["effort"].tolist() == [6.5, 7, 4]
    assert survey.notes[0].startswith("civet.csv: wide, a column a visit; site = row_name; y = ")
    assert survey.notes[-1] == "1 row of effort.csv matched nothing in the detections."


def test_species_blocks_whose_zeros_hide_unsurveyed_visits(write):
    blocks = write("Code,Lynx_1,Lynx_2,Wolf_1,Wolf_2\nA,1,0,0,0\nB,0,0,1,1")
    effort = write("Code,E2,E1\nB,5,14\nA,0,9", "effort.csv")
    survey = read_survey(blocks, site="Code", species=["Lynx", "Wolf"], effort=effort)
    assert_array_equal(survey.y, [[1, 0], [0, 1], [0, 1]])
    assert survey.visits["effort"].tolist() == [9, 14, 5]
    with pytest.raises(InputError, match=r"species=\["):
        read_survey(blocks, site="Code")


def test_effort_on_other_dates_is_refused(write):
    effort = write("site,2024-05-02,2024-05-03\nA,1,1", "effort.csv")
    with pytest.raises(InputError, match="2024-05-02 where the detections have 2024-05-01"):
        read_survey(write("site,2024-05-01,2024-05-02\nA,1,0"), effort=effort)


def test_file_order_of_seasons_must_be_credible():
    table = pd.DataFrame({"site": list("ABB"), "season": ["WI11", "FA10", "WI11"], "y": 1})
    with pytest.raises(InputError, match="site 'B' lists 'FA10' before 'WI11'"):
        read_survey(table, season_order="file")
    table = table.assign(visit=["2011-01-20", "2010-10-20", "2011-01-21"])
    with pytest.raises(InputError, match="order of their dates, which is 'FA10', 'WI11'"):
        read_survey(table[:2], season_order="file")
    assert read_survey(table[1:], season_order="file").seasons == ("FA10", "WI11")


def test_the_columns_of_a_block_are_typed_together(write):
    text = "site,y1,y2,date1,date2,wind1,wind2\nA,0,1,13/05/2024,02/06/2024,1,3O\nB,1,1,14/05/2024,03/06/2024,2,4"
    survey = read_survey(write(text))
    assert survey.visits["date"].dt.month.tolist() == [5, 6, 5, 6]
    with pytest.raises(InputError, match="site 'A', visit 2 it holds '3O'"):
        survey.covariates("visit", ["wind"])

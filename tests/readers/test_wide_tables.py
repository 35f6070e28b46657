"""Wide tables: seasons side by side, headings on two rows, histories, and bare matrices."""

import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import occzoo as oz

BODY = "a,1,0,-,0,1\nb,0,0,0,1,0\n"
LONG = pd.DataFrame(
    {
        "site": np.repeat(["a", "b"], 5),
        "season": [2030, 2030, 2030, 2031, 2031] * 2,
        "visit": [1, 2, 3, 1, 2] * 2,
        "y": [1, 0, None, 0, 1, 0, 0, 0, 1, 0],
    }
)
NAMED = {"visits_per_season": [3, 2], "season_order": [2030, 2031]}


@pytest.mark.parametrize(
    ("head", "keywords"),
    [
        ("site,V1,V2,V3,V4,V5\n", NAMED),
        ("site,d981,d982,d983,d001,d002\n", NAMED),
        ("", NAMED | {"header": False}),
        (",2030,,,2031,\nsite,1,2,3,1,2\n", {}),
        ("site,2030,,,2031,\n,1,2,3,1,2\n", {}),
        ("Bird counts\n\nyear,2030,2030,2030,2031,2031\nsite,V1,V2,V3,V1,V2\n", {}),
        (",2030,,,2031,\nsite,V1,V2,V3,V4,V5\n", {}),
        (",2030,,,2031,\nsite,May,June,July,May,June\n", {}),
        ("site,2030,,,2031,\n", {}),
        (",2030.0,,,2031.0,\nsite,1.0,2.0,3.0,1.0,2.0\n", {}),
    ],
)
def test_seasons_side_by_side(write, head, keywords):
    assert oz.read_survey(write(head + BODY), **keywords) == oz.read_survey(LONG)


def test_merged_cells_in_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in [
        ["site", 2030, None, None, 2031],
        [None, 1, 2, 3, 1, 2],
        ["a", 1, 0, "-", 0, 1],
        ["b", 0, 0, 0, 1, 0],
    ]:
        book.active.append(row)
    for cells in ("A1:A2", "B1:D1", "E1:F1"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "book.xlsx")
    assert oz.read_survey(tmp_path / "book.xlsx") == oz.read_survey(LONG)


@pytest.mark.parametrize(
    ("newest", "oldest", "seasons"),
    [
        ("2032", "2030", ("2030", "2031", "2032")),
        ("Winter 2031-32", "Winter 2030-31", ("Winter 2030-31", "Winter 2031-32")),
    ],
)
def test_years_run_forward_and_effort_follows_its_own_years(write, newest, oldest, seasons):
    path = write(f",{newest},,{oldest},\nsite,1,2,1,2\na,1,1,0,0\n")
    survey = oz.read_survey(
        path, effort=write(f",{oldest},,{newest},\nsite,1,2,1,2\na,1,2,3,4\n", "effort.csv")
    )
    assert survey.seasons == seasons and "season = the labels above the visits" in repr(survey)
    assert survey.y.ravel().tolist() == [0, 0, 1, 1] and survey.visits["effort"].tolist() == [1, 2, 3, 4]
    with pytest.raises(oz.InputError, match=f"no column for season '{newest}', visit 2"):
        oz.read_survey(path, effort=write(f",{oldest},,,{newest}\nsite,1,2,3,1\na,1,2,3,4\n", "effort.csv"))


def test_words_above_visits_that_count_on_serve_when_named(write):
    path = write(",Wet,,Dry,\nsite,V1,V2,V3,V4\na,1,0,0,0\n")
    assert oz.read_survey(path, season_order=["Wet", "Dry"]).seasons == ("Wet", "Dry")
    assert oz.read_survey(path, species=["Wet", "Dry"]).y.tolist() == [[0, 1], [0, 0]]


def test_a_few_ids_in_a_bare_matrix_are_no_visit(write):
    assert oz.read_survey(write("1,1,0\n2,0,0\n3,0,1\n"), header=False).y.sum() == 2
    with pytest.raises(oz.InputError, match="looks like site ids"):
        oz.read_survey(write("101,1,0\n105,0,0\n"), header=False)


def test_blocks_named_as_seasons(write):
    path = write(",Wet,,,Dry,\nsite,1,2,3,1,2\n" + BODY)
    with pytest.raises(oz.InputError, match=r"If the blocks are seasons.*season_order="):
        oz.read_survey(path)
    survey = oz.read_survey(path, season_order=["Wet", "Dry"])
    assert survey.seasons == ("Wet", "Dry") and np.array_equal(survey.y, oz.read_survey(LONG).y)


def test_covariates_and_effort_run_through_the_seasons_too(write):
    path = write(",,2030,,,,2031,,,\nsite,elev,y1,y2,wind1,wind2,y1,y2,wind1,wind2\na,9,1,0,1,2,0,1,3,4\n")
    effort = write("site,o1,o2,o3,o4\na,7,7,3,7\n", "effort.csv")
    noise = pd.DataFrame([[5, 6, 7, 8]], index=["a"], columns=["n1", "n2", "n3", "n4"])
    visits = oz.read_survey(path, effort=effort).with_covariates(visits={"noise": noise}).visits
    assert visits[["visit", "wind", "effort", "noise"]].to_numpy().T.tolist() == [
        [1, 2, 1, 2],
        [1, 2, 3, 4],
        [7, 7, 3, 7],
        [5, 6, 7, 8],
    ]


def test_camtraprs_sessions_are_seasons(write):
    rows = "".join(f"{site}__SESS_{year},{{0}},{{1}}\n" for year in (2031, 2030) for site in "ab")
    head = '"",o1,o2\n'
    survey = oz.read_survey(
        write(head + rows.format(1, 0)), effort=write(head + rows.format(7, 3), "effort.csv")
    )
    assert (list(survey.sites.index), survey.seasons) == (["a", "b"], ("2030", "2031"))
    assert survey.visits["effort"].tolist() == [7, 3] * 4


@pytest.mark.parametrize("second_row", ["", ",1,2,1,2\n"])
def test_one_heading_over_each_species(write, second_row):
    path = write(f"Site,Vole,,Shrew,\n{second_row}t1,1,0,0,.\nt2,0,1,1,1\n")
    assert np.nansum(oz.read_survey(path, species=["Vole", "Shrew"]).y, axis=0).tolist() == [2, 2]


@pytest.mark.parametrize(
    "title",
    [
        "Weeks,,,\n",
        ",Weeks,,\n",
        "Survey:,2024,Observer:,Ann\n",
        "Frogs,Year: 2021,,Updated 2024\n",
        ",May 2021,,June 2021\n",
    ],
)
def test_a_title_is_no_heading(write, title):
    survey = oz.read_survey(write(f"{title}site,1,2,3\na,1,0,1\nb,0,0,1\n"))
    assert survey.y.ravel().tolist() == [1, 0, 1, 0, 0, 1] and not survey.seasons


@pytest.mark.parametrize(
    ("text", "keywords", "message"),
    [
        ("site,V1,V2,V3,V4,V5\n" + BODY, {"visits_per_season": 2}, r"5 visits.*\[3, 3, 2\]"),
        ("site,V1,V2,V3,V4,V5\n" + BODY, NAMED | {"season_order": [2030]}, "names 1 seasons"),
        ("site,visit,y\na,1,0\n", {"visits_per_season": 1}, "a row a visit"),
        ("site,season,y1,y2\na,1,0,1\n", {"visits_per_season": 1}, "column of seasons"),
        (",2030,,2031,,\nsite,May,June,May,June,July\n" + BODY, {}, "Is the column 'July' a visit"),
        ("site,y1,y2,,\na,1,0,4,5\n", {}, "header names 3"),
        ("a,0,1,0\nb,1,1,0\n", {}, "no header.*header=False"),
        ("a,0,2,1\nb,1,1,0\n", {}, "no header.*header=False"),
        ("site,ch\na,10110\nb,100\n", {}, "line 3.*'100' is not 5 digits.*leading zeros"),
        ("site,y\na,10110\nb,100\n", {}, "leading zeros"),
        ("0110 2 4.2\n0100 1 3.1\n", {"header": False}, "frequencies or covariates"),
    ],
)
def test_faults_are_named(write, text, keywords, message):
    with pytest.raises(oz.InputError, match=message):
        oz.read_survey(write(text), **keywords)


@given(st.lists(st.tuples(st.text("01.", min_size=4, max_size=4), st.integers(1, 3)), min_size=1, max_size=5))
def test_histories_equal_their_matrix(tmp_path_factory, rows):
    folder, rows = tmp_path_factory.mktemp("histories"), [("0110", 1), *rows]
    matrix = [[np.nan if mark == "." else float(mark) for mark in text] for text, n in rows for _ in range(n)]
    (folder / "a.inp").write_text("/* two\nlines */\n" + "".join(f"{text} {n} ;\r\n" for text, n in rows))
    (folder / "a.txt").write_text("history freq\n" + "".join(f"{text}  {n}\n" for text, n in rows))
    for name in ("a.inp", "a.txt"):
        survey = oz.read_survey(folder / name, visits_per_season=2)
        assert survey == oz.read_survey(np.array(matrix), header=False, visits_per_season=2)


def test_histories_without_a_header_may_have_ids_or_covariates(write):
    with pytest.raises(oz.InputError, match="header=False"):
        oz.read_survey(path := write("10110 1 4.2\n00100 1 0.7\n"))
    assert oz.read_survey(path, header=False).sites["cov1"].tolist() == [4.2, 0.7]
    assert list(oz.read_survey(write("fen,0110\nmoor,00-1\n"), header=False).sites.index) == ["fen", "moor"]


def test_marks_groups_covariates_and_ids(write):
    survey = oz.read_survey(write("/* fen */ 011 1 0 4.5;\n/* moor */ 000 0 1 2;\n", "a.inp"))
    assert survey.sites.reset_index().to_numpy().tolist() == [["fen", 4.5, "group1"], ["moor", 2, "group2"]]
    with pytest.raises(oz.InputError, match="groups="):
        oz.read_survey(path := write("011 3 2;\n000 1 4;\n", "b.inp"))
    assert [len(oz.read_survey(path, groups=n).sites) for n in (1, 2)] == [4, 10]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("011 1;\n000 1", "cut short"),
        ("011 1\n000 1;", "line 1"),
        ("011 1;\n/* open\n000 1;", "line 2 opens a comment"),
        ("011 1;\n000 -1;", "line 2, the frequency is '-1'"),
        ("011 999999999;", "over the limit"),
    ],
)
def test_faulty_mark_files(write, text, message):
    with pytest.raises(oz.InputError, match=message):
        oz.read_survey(write(text, "a.inp"))


def test_a_pao_may_have_frequencies_and_methods(write):
    text = "2\t4\n1\t0\t0\t1\t2\n0\t0\t-\t0\t1\n1\nelev\n5\n9\n0\n4;2\ntitle\nfen\nmoor\n"
    survey = oz.read_survey(write(text, "a.pao"))
    assert survey.sites["elev"].to_dict() == {"fen_1": 5, "fen_2": 5, "moor": 9}
    assert survey.visits["method"][:4].tolist() == ["method1", "method2"] * 2


def test_ids_made_of_several_columns(write):
    path = write("valley,plot,y1,y2\nn,1,1,0\nn,2,0,0\ns,1,0,1\n")
    with pytest.raises(oz.InputError, match=r"site=\["):
        oz.read_survey(path, site="plot")
    sites = write("plot,valley,elev\n1,s,3\n1,n,1\n2,n,2\n", "sites.csv")
    assert oz.read_survey(path, sites, site=["valley", "plot"]).sites["elev"].to_dict() == {
        "n_1": 1,
        "n_2": 2,
        "s_1": 3,
    }
    with pytest.raises(oz.InputError, match="site='plt' is not in"):
        oz.read_survey(path, site=["valley", "plt"])
    with pytest.raises(oz.InputError, match="two sites would both be 'a_1_1'"):
        oz.read_survey(write("u,v,y1,y2\na_1,1,1,0\na,1_1,0,0\n"), site=["u", "v"])


def test_tables_without_ids_join_a_survey_by_row(write):
    survey, slopes = oz.read_survey(write("1,0\n0,0\n"), header=False), write("slope\n5\n12\n", "slope.csv")
    with pytest.raises(oz.InputError, match='join="row_order"'):
        survey.with_covariates(sites=slopes)
    assert survey.with_covariates(sites=slopes, join="row_order").sites["slope"].tolist() == [5, 12]
    for wind in (write("1,2\n3,4\n", "wind.csv"), np.array([[1, 2], [3, 4]])):
        joined = survey.with_covariates(visits={"wind": wind}, join="row_order", header=False)
        assert joined.visits["wind"].tolist() == [1, 2, 3, 4]
    with pytest.raises(oz.InputError, match="3 columns of 'wind', but the survey has 2"):
        survey.with_covariates(visits={"wind": np.ones((2, 3))}, join="row_order", header=False)
    with pytest.raises(oz.InputError, match=r"has 2 rows but.*has 1"):
        survey.with_covariates(sites=pd.DataFrame({"slope": [1]}), join="row_order")


def test_a_table_for_each_visit_covariate(write):
    survey, table = (
        oz.read_survey(write("site,V1,V2\na,1,0\nb,0,0\n")),
        write("site,V2,V1\nb,4,3\na,2,1\n", "w.csv"),
    )
    with pytest.raises(oz.InputError, match=r'visits=\{"wind": table\}'):
        survey.with_covariates(visits=table).with_covariates(visits=table)
    with pytest.warns(oz.OcczooWarning, match="'June', 'May' are taken as the visits in that order"):
        survey.with_covariates(visits={"wind": write("site,June,May\na,1,2\nb,3,4\n", "m.csv")})
    both = survey.with_covariates(visits={"wind": table, "who": table}, factors=["who"]).visits
    assert both["wind"].tolist() == [1, 2, 3, 4] and both["who"].cat.categories.tolist() == list("1234")


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("y.csv", data)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("ending", "pack"), {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zip": zipped}.items()
)
def test_compressed_tables(tmp_path, monkeypatch, ending, pack):
    path, text = tmp_path / f"y.csv.{ending}", LONG.to_csv(index=False).encode()
    path.write_bytes(pack(text))
    assert oz.read_survey(path) == oz.read_survey(LONG)
    path.write_bytes(pack(text)[:-20])
    with pytest.raises(oz.InputError, match="cannot be unpacked"):
        oz.read_survey(path)
    monkeypatch.setattr("occzoo.readers.text.MAX_FILE_BYTES", 10**6)
    path.write_bytes(pack(text + b"\n" * 2 * 10**6))
    with pytest.raises(oz.InputError, match="over the limit of 1 MB"):
        oz.read_survey(path)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_the_encodings_that_the_message_names(tmp_path, encoding):
    (path := tmp_path / "y.csv").write_bytes("site\ty1\ty2\r\nfor\u00eat\t1\t0\r\n".encode(encoding))
    with pytest.raises(oz.InputError, match=f'encoding="{encoding}"'):
        oz.read_survey(path)
    assert list(oz.read_survey(path, encoding=encoding).sites.index) == ["for\u00eat"]
    with pytest.raises(oz.InputError, match="encoding= takes a name"):
        oz.read_survey(path, encoding="rot13")

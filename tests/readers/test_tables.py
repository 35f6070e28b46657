import numpy as np
import pandas as pd
import pytest

from occzoo import InputError
from occzoo.readers import read_table, text

CLEAN = "site,area,cover,wet,day\n007,1250.5,None,TRUE,2024-05-03\n1.10,NA,dry bog,FALSE,2024-05-21\n"
EXPECTED = pd.DataFrame(
    {
        "site": ["007", "1.10"],
        "area": [1250.5, np.nan],
        "cover": ["None", "dry bog"],
        "wet": [True, False],
        "day": pd.to_datetime(["2024-05-03", "2024-05-21"]).astype("M8[us]"),
    }
)
SAVED = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace("1250.5", "1.250,5"),
    "thousands": CLEAN.replace("1250.5", '"1,250.5"'),
    "stray spaces": CLEAN.replace(",", " , "),
    "title": "Field season\nExported,by Ann\n\n" + CLEAN,
    "padded title": "Field season,,,,\n,,,,\n" + CLEAN + ",,,,\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "dash": CLEAN.replace("NA", "-"),
    "dot": CLEAN.replace("NA", "."),
    "empty": CLEAN.replace("NA", ""),
    "day first": CLEAN.replace("2024-05-03", "3/5/2024").replace("2024-05-21", "21/5/2024"),
    "month first": CLEAN.replace("2024-05-03", "5/3/24").replace("2024-05-21", "5/21/24"),
    "month names": CLEAN.replace("2024-05-03", "3-May-2024").replace("2024-05-21", '"May 21, 2024"'),
    "write.csv": '"",' + CLEAN.replace("\n007", '\n"1",007').replace("\n1.10", '\n"2",1.10'),
    "write.table": CLEAN.replace("dry bog", '"dry bog"')
    .replace(",", " ")
    .replace("\n007", '\n"1" 007')
    .replace("\n1.10", '\n"2" 1.10'),
}


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(write, form):
    pd.testing.assert_frame_equal(read_table(write(SAVED[form]), ids=["SITE"]), EXPECTED)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("site,x\n", "no rows"),
        ("site,x,x\na,1,2\n", "more than one column is named 'x'"),
        ("site,x,z\na,1,2\nb,1\nc,1,2\n", "line 3 .* has 2 cells"),
        ("site,x\na,1\nb,1,5\nc,2\n", "line 3 .* has 3 cells"),
        ("site,x\na,1,5\nb,2,5\n", "has 3 cells"),
        ("site,x\na,1\nb,2\nTotal,3\n", "line 4 is a summary row"),
        ('site,x\na,"1\nb,2\n', "quotes"),
        ('site,x\na,"1,234"\nb,12\n', "line 2, '1,234' in column 'x'.*decimal="),
        ("site;x\na;1.234\nb;12\n", "decimal="),
    ],
)
def test_faulty_files_are_refused_with_the_cause(write, text, message):
    with pytest.raises(InputError, match=message):
        read_table(write(text), ids=["site"])


def test_decimal_settles_a_doubtful_number(write):
    path = write("site;x\na;1,234\nb;12\n")
    assert read_table(path, decimal=",")["x"].tolist() == [1.234, 12]
    assert read_table(path, decimal=".")["x"].tolist() == [1234, 12]


def test_other_columns_settle_a_doubtful_number(write):
    assert read_table(write("x;z\n1,234;0,5\n12;3\n"))["x"].tolist() == [1.234, 12]


def test_single_column_and_exact_floats(write):
    assert read_table(write("x\n0.1\nNA\n279999.999999999\n"))["x"].fillna(-1).tolist() == [
        0.1,
        -1,
        279999.999999999,
    ]


def test_unreadable_sources(write, tmp_path, monkeypatch):
    (tmp_path / "latin.csv").write_bytes("site\nRío\n".encode("latin-1"))
    with pytest.raises(InputError, match="not UTF-8"):
        read_table(tmp_path / "latin.csv")
    with pytest.raises(InputError, match="Cannot read"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="path or a DataFrame"):
        read_table([1, 2])
    monkeypatch.setattr(text, "MAX_FILE_BYTES", 10)
    with pytest.raises(InputError, match="over the limit"):
        read_table(write(CLEAN))


def test_a_frame_keeps_its_types_and_its_empty_rows():
    frame = pd.DataFrame(
        {
            "site": [1.0, 2.0, None],
            "code": ["1", "2", None],
            "count": pd.array([1, 2, None], dtype="Int64"),
            "dashed": ["1.5", "-", None],
            "zone": pd.Categorical(["w", "e", None], categories=["w", "e"]),
        },
        index=[7, 3, 5],
    )
    table = read_table(frame, ids=["site"])
    assert table.index.tolist() == [0, 1, 2]
    assert table.iloc[0].tolist() == ["1", "1", 1.0, 1.5, "w"]
    assert table.iloc[2].isna().all()
    assert table["zone"].cat.categories.tolist() == ["w", "e"]

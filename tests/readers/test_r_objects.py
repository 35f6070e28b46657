"""R's objects as pandas and xarray, R files as tables, and files that are damaged or too large."""

import bz2
import gzip
import lzma
import tracemalloc
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import rdata
from hypothesis import given
from hypothesis import strategies as st

import occzoo as oz
from occzoo import InputError, OcczooWarning
from occzoo.readers import r_streams, read_table
from occzoo.readers.r_objects import NotData
from occzoo.results.rows import new_rows
from tests.readers import r_writer as r

Y = r.frame(2, site=["a", "b"], y1=[1, 0], y2=[True, None])
NOON = 1939896000.0  # 2031-06-22 12:00 in UTC


@pytest.fixture
def rds(tmp_path):
    return lambda body, name="x.rds", **options: r.rds(tmp_path / name, body, **options)


def short_form(name, state):
    return r.ints(238, 2, 1) + r.string(name) + r.NULL + state + r.NULL


def test_the_sample_workspace(shared):
    first = oz.read_r(shared / "field-files/r/workspace.RData")["checks"].iloc[0]
    assert (str(first["set"].date()), f"{first['pulled']:%F %R}") == ("2031-06-01", "2031-06-22 09:30")


def test_each_kind_of_column(rds):
    clock = {
        "sec": [0.0, 0.0],
        "min": [30, 0],
        "hour": [9, 0],
        "mday": [22, 1],
        "mon": [5, 0],
        "year": [131, None],
    }
    path = rds(
        r.frame(
            2,
            zone=r.factor(["marsh", None], ["upland", "marsh"]),
            code=r.factor(["10", "2"], ["2", "10", None]),
            day=r.vector([22431, None], class_=["IDate", "Date"]),
            seen=r.vector([NOON, np.inf], class_=["POSIXct", "POSIXt"], tzone="Asia/Tokyo"),
            parsed=r.items(clock, class_=["POSIXlt", "POSIXt"]),
            start=r.vector([5400.0, 0.0], class_=["hms", "difftime"]),
            scaled=r.array([[0.5], [-0.5]]),
            xy=r.array([[1, 2], [3, 4]], None, ["e", "n"]),
            big=r.vector(np.array([2**40, 7]).view(float), class_="integer64"),
            down=short_form("compact_intseq", r.vector([2.0, 5.0, -1.0])),
            text=short_form("deferred_string", r.ints(2) + r.vector([7, None]) + r.vector([0])),
        )
    )
    table = read_table(path)
    assert table.iloc[0].to_dict() == {
        **{
            "zone": "marsh",
            "code": "10",
            "day": pd.Timestamp("2031-06-01"),
            "seen": pd.Timestamp("2031-06-22 21:00"),
        },
        **{"parsed": pd.Timestamp("2031-06-22 09:30"), "start": pd.Timedelta("90min"), "scaled": 0.5},
        **{"xy.e": 1, "xy.n": 2, "big": 2**40, "down": 5, "text": "7"},
    }
    assert table.columns[table.iloc[1].isna()].tolist() == ["zone", "day", "seen", "parsed", "text"]
    assert [table[name].cat.categories.tolist() for name in ("zone", "code")] == [
        ["upland", "marsh"],
        ["2", "10"],
    ]
    assert table["down"].tolist() == [5, 4]


def test_times_without_a_known_zone(rds):
    def times(zone):
        return rds(r.frame(1, seen=r.vector([NOON], class_="POSIXct", tzone=zone)))

    with pytest.warns(OcczooWarning, match="seen have no time zone"):
        assert oz.read_r(times(""))["seen"].iloc[0].timestamp() == NOON
    with pytest.raises(InputError, match="unknown time zone 'Mountain'"):
        oz.read_r(times("Mountain"))
    assert oz.read_r(times("America/Denver"))["seen"].iloc[0].hour == 6


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress, "zstd"])
def test_compressions(rds, pack):
    pack = (lambda data: pa.compress(data, "zstd", asbytes=True)) if pack == "zstd" else pack
    assert oz.read_survey(rds(Y, "x.RData", pack=pack)).y.ravel().tolist() == [1, 1, 0]


@given(
    st.lists(st.tuples(st.floats(allow_nan=False), st.text('aé "\n?', max_size=4)), min_size=1, max_size=5),
    st.sampled_from(["xdr", "ascii", "binary"]),
    st.sampled_from([2, 3]),
)
def test_what_rdata_writes_is_read(tmp_path_factory, rows, form, version):
    table, path = pd.DataFrame(rows, columns=["x", "word"]), tmp_path_factory.mktemp("r") / "x.rds"
    rdata.write_rds(path, table.astype({"word": object}), file_format=form, format_version=version)
    assert oz.read_r(path).to_dict("list") == table.to_dict("list")


def test_unmarked_text_takes_an_encoding(rds):
    path = rds(r.frame(1, site=r.ints(16, 1) + r.string("Étang", "cp1252", marked=False), y=[0]))
    with pytest.raises(InputError, match='encoding="cp1252"'):
        oz.read_survey(path)
    assert oz.read_survey(path, encoding="cp1252").sites.index.tolist() == ["Étang"]


def test_code_is_named_and_not_run(tmp_path):
    call = r.ints(6, 1) + r.string("file.create") + r.ints(2) + r.vector(str(tmp_path / "ran")) + r.NULL
    promise, function = r.ints(5, 252) + call, r.ints(0x403, 250) + r.NULL + call
    many = {f"n{at}": r.vector([at]) for at in range(1200)}
    raw = r.ints(24, 3) + b"abc"
    path = r.workspace(tmp_path / "x.rda", p=promise, f=function, raw=raw, y=Y, **many)
    objects = oz.read_r(path)
    assert [objects[name] for name in ("p", "f", "raw")] == [
        NotData("prom"),
        NotData("function"),
        NotData("raw"),
    ]
    assert len(oz.read_survey(path).sites) == 2
    assert list(tmp_path.iterdir()) == [path]


def test_choosing_among_objects(tmp_path, rds):
    plots = r.frame(2, ["b", "a"], elev=[2.0, 1.0])
    path = r.workspace(
        tmp_path / "x.rda",
        y=Y,
        plots=plots,
        more=r.items({"nights": r.array([[3, 4], [5, 6]], ["a", "b"], None)}),
    )
    with pytest.raises(InputError, match=r"objects 'y', 'plots', 'more'.*sheet='y'"):
        oz.read_survey(path)
    with pytest.raises(InputError, match="Did you mean 'plots'"):
        oz.read_survey(path, sheet="plot")
    with pytest.raises(InputError, match=r"sheet=\{'sites'"):
        oz.read_survey(path, path, sheet="y")
    with pytest.raises(InputError, match=r"Its parts are 'nights'"):
        read_table(path, sheet="more")
    survey = oz.read_survey(path, path, sheet={"detections": "y", "sites": "plots"})
    assert survey.sites["elev"].to_dict() == {"a": 1, "b": 2}
    assert survey == oz.read_survey(path, oz.read_r(path)["plots"], sheet="y")
    with pytest.raises(InputError, match="Leave it out of sheet="):
        oz.read_survey(rds(r.array([[0, 1]])), sheet="y")
    with pytest.raises(InputError, match=r"no data frame, matrix or list. It has 'n'"):
        oz.read_survey(r.workspace(path, n=r.vector([1])))


def test_a_part_serves_as_effort(tmp_path):
    nights = r.array([[5, 6], [3, 4]], ["b", "a"], None)
    path = r.workspace(tmp_path / "x.rda", y=Y, more=r.items({"nights": nights}))
    survey = oz.read_survey(path, effort=path, sheet={"detections": "y", "effort": "more$nights"})
    assert survey.visits["effort"].tolist() == [3, 4, 5]
    assert survey == oz.read_survey(path, effort=oz.read_r(path)["more"]["nights"], sheet="y")


def test_columns_of_lists_are_left_out(rds):
    path = rds(r.frame(2, site=["a", "b"], geometry=r.items([[1.0, 2.0], [3.0, 4.0]])))
    with pytest.warns(OcczooWarning, match="'geometry' hold lists"):
        assert list(read_table(path)) == ["site"]


def test_camera_tables(rds):
    def dates(day):
        return r.vector([day], class_="Date")

    seen = r.vector([NOON + 13 * 3600], class_="POSIXct", tzone="America/Denver")
    records = rds(r.frame(1, Station=["A"], Species=r.factor(["fox"], ["fox"]), DateTimeOriginal=seen))
    cameras = rds(
        r.frame(1, Station=["A"], Setup_date=dates(22450.0), Retrieval_date=dates(22455.0)), "c.rds"
    )
    survey = oz.read_camera_data(records, cameras, occasion="1D", timezone="America/Denver")
    assert survey.y.ravel().tolist() == [0, 0, 1, 0, 0, 0]


OVERSIZED = {
    "numbers": r.ints(14, 2**31 - 1),
    "long vector": r.ints(14, -1, 4, 0),
    "list": r.ints(19, 2**31 - 1),
    "string": r.ints(16, 1, 9, 2**31 - 1),
    "raw": r.ints(24, 2**31 - 1),
    "bytecode": r.ints(21, 2**31 - 1),
    "1:n": short_form("compact_intseq", r.vector([2e9, 1.0, 1.0])),
    "empty matrix": r.node(14, r.ints(0), {"dim": [2**31 - 1, 0]}),
    "long level": r.factor(["x" * 10**5] * 10**4, ["x" * 10**5]),
}


@pytest.mark.parametrize("kind", OVERSIZED)
def test_vast_claims_cost_no_memory(rds, kind):
    path = rds(OVERSIZED[kind])
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="limit of 250 MB"):
            oz.read_survey(path)
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


def test_a_workspace_over_the_limit_and_its_object_alone(tmp_path, rds, monkeypatch):
    monkeypatch.setattr(r_streams, "MAX_BYTES", 10**6)
    for draws in (r.items([r.array(np.zeros((100, 100)))] * 20), r.items([r.NULL] * 1000)):
        with pytest.raises(InputError, match=r"limit of 1 MB.*on its own"):
            oz.read_survey(r.workspace(tmp_path / "x.rda", y=Y, draws=draws), sheet="y")
    assert len(oz.read_survey(rds(Y)).sites) == 2


@pytest.mark.parametrize(
    ("body", "pack", "message"),
    [
        (r.ints(19, 1) * 10**5 + r.NULL, gzip.compress, "nested"),
        (Y, lambda data: gzip.compress(data) + gzip.compress(bytes(10**6)) * 5000, "goes on after"),
        (Y, lambda data: gzip.compress(gzip.compress(data)), "not a file that R"),
        (Y, lambda data: gzip.compress(data)[:-8] + bytes(8), "damaged"),
        (r.ints(14, 5) + bytes(16), bytes, "middle of a vector"),
        (r.frame(3, y=[1, 0]), bytes, "differ in length"),
        (Y, lambda data: b"site,y\na,1", "not a file that R"),
    ],
    ids=["deep", "bomb", "packed twice", "checksum", "cut", "ragged", "text"],
)
def test_damage_is_named(rds, body, pack, message):
    with pytest.raises(InputError, match=message):
        oz.read_r(rds(body, pack=pack))


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="Cannot read"):
        oz.read_survey(tmp_path / "x.rds")


FRAME = r.s4(
    "unmarkedMultFrame",
    y=r.array([[1, 0, 0, 1], [0, 0, 0, 1]], ["a", "b"], None),
    siteCovs=r.frame(2, zone=r.factor(["u", "m"], ["u", "m"]), day=r.vector([1.0, 2.0], class_="Date")),
    numPrimary=[2.0],
    obsToY=r.array(np.eye(4)),
)


@given(st.lists(st.tuples(st.integers(0, len(FRAME) - 1), st.integers(0, 255)), min_size=5, max_size=5))
@pytest.mark.filterwarnings("ignore")
def test_any_changed_byte_gives_a_survey_or_our_error(tmp_path_factory, changes):
    path = tmp_path_factory.mktemp("r") / "x.rds"
    for at, byte in changes:
        with suppress(InputError):
            assert (
                oz.read_survey(r.rds(path, FRAME[:at] + bytes([byte]) + FRAME[at + 1 :], bytes)).y.size <= 8
            )
    with pytest.raises(InputError):
        oz.read_survey(r.rds(path, FRAME[:at], bytes))


def test_new_data(shared, rds):
    survey = oz.read_survey(shared / "field-files/r/frame_occu.rds")
    path = rds(r.frame(2, forest=[0.1, None], zone=r.factor(["marsh", "upland"], ["marsh", "upland"])))
    rows = new_rows(path, survey, {"": ["forest", "zone"]}, ["zone"])
    assert (rows.usable.tolist(), rows.frames[""]["zone"].tolist()) == ([True, False], ["marsh", "upland"])

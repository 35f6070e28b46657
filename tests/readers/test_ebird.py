import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import occzoo as oz
from occzoo import InputError, OcczooWarning, read_ebird
from occzoo.readers import delimited
from occzoo.readers.ebird import ebird_file_kind, observations
from tests.conftest import quick_fit

pytestmark = pytest.mark.filterwarnings("error::occzoo.OcczooWarning")

OFF = dict.fromkeys(["protocols", "max_minutes", "max_km", "max_observers", "max_visits"])
WREN, OWL = "Troglodytes troglodytes", "Strix aluco"
ID = "SAMPLING EVENT IDENTIFIER"
USUAL = {
    "group": ("GROUP IDENTIFIER", ""),
    "complete": ("ALL SPECIES REPORTED", "1"),
    "place": ("LOCALITY ID", "L1"),
    "lat": ("LATITUDE", "52.0001"),
    "lon": ("LONGITUDE", "3.0001"),
    "day": ("OBSERVATION DATE", "2031-05-20"),
    "time": ("TIME OBSERVATIONS STARTED", "06:30:00"),
    "protocol": ("PROTOCOL NAME", "Traveling"),
    "minutes": ("DURATION MINUTES", "30"),
    "km": ("EFFORT DISTANCE KM", "0.322"),
    "observers": ("NUMBER OBSERVERS", "1"),
    "observer": ("OBSERVER ID", "obsr7"),
    "comment": ("CHECKLIST COMMENTS", '"a stray quote'),
}


def lists(*rows):
    """Checklists S1, S2 and so on, each given by how it differs from the usual one."""
    return pd.DataFrame(
        {ID: f"S{number}"} | {name: str(row.get(key, usual)) for key, (name, usual) in USUAL.items()}
        for number, row in enumerate(rows, 1)
    )


def seen(*rows):
    """Each row is a checklist's number, then optionally a count, a name, a category and a subspecies."""
    full = [(*row, *("1", WREN, "species", "")[len(row) - 1 :]) for row in rows]
    names = [ID, "OBSERVATION COUNT", "SCIENTIFIC NAME", "CATEGORY", "SUBSPECIES SCIENTIFIC NAME"]
    return pd.DataFrame([(f"S{number}", *map(str, rest)) for number, *rest in full], columns=names)


def saved(frame, path):
    """As eBird writes it: unquoted, with a tab at each line's end."""
    text = "".join("\t".join(row) + "\t\n" for row in [list(frame), *frame.to_numpy()]).encode()
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
    return path


def by_checklist(survey, column=0):
    return dict(zip(survey.visits["checklist"], survey.y[:, column], strict=True))


@pytest.fixture(scope="module")
def sample(shared):
    return [shared / "field-files" / "ebird" / name for name in ("observations.txt", "checklists.txt")]


def test_the_sample_gives_its_totals(sample, tmp_path):
    survey = read_ebird(*sample, **OFF)
    assert (len(survey.y), len(survey.sites)) == (706, 163)
    totals = dict(zip(survey.species, survey.y.sum(axis=0), strict=True))
    assert totals == {"Todiramphus chloris": 203, "Halcyon smyrnensis": 71, "Alcedo meninting": 4}
    assert "706 of the 729" in repr(survey) and "23 copies" in repr(survey)
    assert survey.inputs == set(sample)
    survey.to_csv(tmp_path)
    assert oz.read_survey(tmp_path) == survey == oz.Survey.from_state(survey.to_state())


def test_the_default_survey_fits_and_has_no_effort(sample):
    survey = read_ebird(*sample, species="Todiramphus chloris", site="3km")
    assert survey.full_effort is None and "effort" not in survey.columns
    model = oz.Occupancy("~ y_km", "~ duration_minutes + distance_km + hour + protocol")
    assert "duration_minutes" in quick_fit(model, survey).summary().to_string()


def test_files_are_told_by_their_headings(sample, write, tmp_path):
    others = [write("site,y\nA,1\n"), tmp_path / "absent.txt", tmp_path]
    assert list(map(ebird_file_kind, [*sample, *others])) == ["observations", "checklists", None, None, None]
    for wrong in (sample[::-1], sample[:1] * 2, sample[1:] * 2):
        with pytest.raises(InputError, match="observations first"):
            read_ebird(*wrong)


def test_each_filter_counts_what_it_leaves_out_and_none_turns_it_off():
    odd = [{"complete": 0}, {"protocol": "Incidental"}, {"minutes": 301}, {"minutes": ""}, {"km": 5.001}]
    kept = [{"minutes": 300, "km": 5, "observers": 10}, {"protocol": "Stationary", "km": ""}]
    tables = seen((1,), (2,), (3,)), lists(*kept, *odd, {"observers": 11})
    survey = read_ebird(*tables)
    assert by_checklist(survey) == {"S1": 1, "S2": 1}
    assert survey.visits["distance_km"].tolist() == [5, 0]
    assert (
        "1 incomplete; 1 of other protocols=; 1 with no value for max_minutes=; 1 over max_minutes=300; "
        "1 over max_km=5; 1 over max_observers=10."
    ) in repr(survey)
    for keyword, added in {
        "protocols": [4],
        "max_minutes": [5, 6],
        "max_km": [7],
        "max_observers": [8],
    }.items():
        assert set(by_checklist(read_ebird(*tables, **{keyword: None}))) == {f"S{n}" for n in (1, 2, *added)}


def test_visits_are_in_time_order_with_their_covariates():
    sampled = lists(
        {"time": "17:45:00"}, {"day": "2031-05-19", "observer": "obsr12"}, {"observer": "", "time": ""}
    )
    visits = read_ebird(seen((1,)), sampled).visits
    assert visits["checklist"].tolist() == ["S2", "S3", "S1"]
    assert visits["observer"].astype("str").fillna("").tolist() == ["obsr12", "", "obsr7"]
    expected = ["L1", 3, pd.Timestamp("2031-05-20"), 140, 17.75, 30, 0.322, 1, "Traveling", "obsr7", "S1"]
    assert visits.iloc[2].tolist() == expected


def test_subspecies_add_up_but_copies_do_not():
    sampled = lists({}, {}, {"group": "G1"}, {"group": "G1"}, {"group": "G2"}, {"group": "G2"}, {})
    observed = seen(
        *[(1, 2), (1, 3, WREN, "issf", "hirtensis"), (1, 3, WREN, "issf", "hirtensis")],
        *[(2, 2), (2, "X", WREN, "issf", "hirtensis")],
        *[(3, 4), (4, 6), (4, 1, OWL), (5, "X"), (6, 2)],
        *[(7, 1, WREN, "hybrid"), (7, 1, "Strix sp.", "spuh"), (7, 1, "Strix aluco/uralensis", "slash")],
    )
    survey = read_ebird(observed, sampled, counts=True)
    assert survey.species == (OWL, WREN)
    assert by_checklist(survey, 1) == {"S1": 5, "S2": 1, "S3": 6, "S5": 2, "S7": 0}
    assert by_checklist(survey, 0) == {"S1": 0, "S2": 0, "S3": 1, "S5": 0, "S7": 0}
    with pytest.raises(InputError, match=r"visit 2 Troglodytes troglodytes was only noted as present \(1 "):
        survey.require_counts("A model")
    assert survey.to_detections() == read_ebird(observed, sampled)
    with pytest.raises(InputError, match="Name a species"):
        read_ebird(observed, sampled, "Strix sp.")


def spread(count, **more):
    """Localities 1.1 km apart along the middle of a UTM zone."""
    return [{"place": f"L{n + 1}", "lat": round(52 + n / 100, 2)} | more for n in range(count)]


def test_a_grid_joins_localities_and_gives_the_cells_centres():
    survey = read_ebird(seen((1,)), lists(*spread(6)), site="3km")
    # 52 degrees north is at 5,761.04 km.
    assert survey.visits["site"].tolist() == ["E166_N1920"] * 2 + ["E166_N1921"] * 3 + ["E166_N1922"]
    assert survey.sites["y_km"].tolist() == [5761.5, 5764.5, 5767.5]
    assert survey.sites["latitude"].tolist() == pytest.approx([52.0042, 52.0311, 52.0581], abs=1e-4)
    assert survey == read_ebird(seen((1,)), lists(*spread(6)), site="3000 m", crs="EPSG:32631")


def test_subsampling_keeps_a_site_a_cell_through_the_seasons():
    tables = seen((1,)), lists(*spread(6), *spread(6, day="2032-05-20"))
    years = {year: (f"{year}-01-01", f"{year}-05-20") for year in (2031, 2032)}
    surveys = [read_ebird(*tables, seasons=years, subsample="3km", seed=seed) for seed in (0, 0, 1, 2, 3)]
    assert surveys[0] == surveys[1] and len({tuple(each.sites.index) for each in surveys}) > 1
    for survey in surveys:
        assert (survey.sites["y_km"] // 3).tolist() == [1920, 1921, 1922]
        assert survey.visits["season"].tolist() == ["2031", "2032"] * 3


def test_visits_are_capped_by_season_whatever_was_found():
    sampled = lists(*[{}] * 9, *[{"day": "2031-08-01"}] * 3, {"place": "L2"}, {"day": "2031-07-01"})
    keywords = {"seasons": [("2031-05-01", "2031-05-20"), ("2031-08-01", "2031-08-31")], "max_visits": 4}
    one, other = (read_ebird(seen((n,)), sampled, min_visits=2, **keywords) for n in (1, 9))
    assert one.visits.equals(other.visits) and one.visits["visit"].tolist() == [1, 2, 3, 4, 1, 2, 3]
    assert "1 outside seasons=; 1 at sites under min_visits=2; 5 over max_visits=4" in repr(one)
    assert not one.visits.equals(read_ebird(seen((1,)), sampled, min_visits=2, seed=1, **keywords).visits)


@pytest.mark.parametrize(
    ("rows", "keywords", "message", "remedy", "visits"),
    [
        ([{}, {"day": "2033-01-01"}], {}, "more than a year", {"seasons": "single"}, 2),
        (
            [{}, {"day": "2033-01-01"}],
            {},
            "2031-08-18",
            {"seasons": {"first": ("2031-05-20", "2031-08-18")}},
            1,
        ),
        ([{"km": 9}], {}, "is left: 1 over max_km=5", {"max_km": None}, 1),
        ([{"km": 9}], {}, "Widen", {"max_km": 9}, 1),
        ([{}], {"min_visits": 2}, "is left", {"min_visits": None}, 1),
        ([{"day": "01/02/2031"}], {}, "dayfirst=True", {"dayfirst": True}, 1),
        ([{}], {"protocols": "Travelling"}, "Did you mean 'Traveling'", {"protocols": "Traveling"}, 1),
        ([{}], {"species": "Troglodytes troglodites"}, f"other species.*mean '{WREN}'", {"species": WREN}, 1),
        ([{}], {"species": [WREN, OWL]}, f"no row of '{OWL}'", {"species": [WREN]}, 1),
        ([{}], {"species": [WREN, WREN.lower()]}, "once", {"species": [WREN.lower()]}, 1),
        ([{}], {"site": 3}, '"3km"', {"site": "3km"}, 1),
        ([{}], {"subsample": "0km"}, '"500m"', {"subsample": "500m"}, 1),
        ([{}], {"max_km": "5km"}, "a number", {"max_km": 5}, 1),
        ([{}], {"max_visits": 0}, "whole number", {"max_visits": 1}, 1),
        ([{}], {"protocols": []}, "a list", {"protocols": ["Stationary", "Traveling"]}, 1),
    ],
)
def test_keywords_that_messages_offer_work(rows, keywords, message, remedy, visits):
    with pytest.raises(InputError, match=message):
        read_ebird(seen((1,)), lists(*rows), **keywords)
    assert len(read_ebird(seen((1,)), lists(*rows), **keywords | remedy).y) == visits


@pytest.mark.parametrize(
    ("key", "wrong", "right"),
    [
        ("complete", "yes", "1"),
        ("place", "the pond", "L1234"),
        ("place", "", "L1234"),
        ("lat", "", "52"),
        ("lat", "520", "52"),
        ("day", "", "2031-05-31"),
        ("day", "2031-02-30", "2031-05-31"),
        ("time", "dawn", ""),
        ("minutes", "1 h", "60"),
        ("km", "-1", "1"),
    ],
)
def test_a_bad_cell_is_named_by_its_line(key, wrong, right, tmp_path):
    with pytest.raises(InputError, match=rf"lists.txt, line 3, column '{USUAL[key][0]}'"):
        read_ebird(seen((1,)), saved(lists({}, {key: wrong}), tmp_path / "lists.txt"))
    assert len(read_ebird(seen((1,)), saved(lists({}, {key: right}), tmp_path / "lists.txt")).y) == 2


def test_faulty_tables_are_refused(tmp_path):
    sampled = lists({}, {})
    with pytest.raises(InputError, match=r"'many'. Write a whole number, or X"):
        read_ebird(seen((1, "many")), sampled)
    with pytest.raises(InputError, match="S1 more than once"):
        read_ebird(seen((1,)), pd.concat([sampled, sampled]))
    with pytest.raises(InputError, match="no column 'GROUP IDENTIFIER'"):
        read_ebird(seen((1,)), sampled.drop(columns="GROUP IDENTIFIER"))
    with pytest.raises(InputError, match="no rows"):
        read_ebird(saved(seen(), tmp_path / "seen.txt"), sampled)
    with pytest.raises(InputError, match="max_km=None"):
        read_ebird(seen((1,)), sampled.drop(columns="EFFORT DISTANCE KM"))
    survey = read_ebird(seen((1, "X")), sampled.drop(columns="EFFORT DISTANCE KM"), max_km=None)
    assert by_checklist(survey) == {"S1": 1, "S2": 0}


def test_observations_on_unknown_checklists_are_reported():
    with pytest.raises(InputError, match=r"No checklist of .* one download"):
        read_ebird(seen((8,), (9,)), lists({}, {}))
    with pytest.warns(OcczooWarning, match="1 of the species' 3 rows"):
        survey = read_ebird(seen((1,), (2,), (2**32 + 1,)), lists({}, {"complete": 0}))
    assert survey.excluded["checklist"].tolist() == [f"S{2**32 + 1}"]


@pytest.mark.parametrize(
    "beyond", [{"day": "2031-09-01"}, {"place": "L2", "lat": 54}, {"place": "L2", "lon": 5}]
)
def test_observations_of_fewer_dates_or_places_give_a_warning(beyond):
    sampled, observed = lists(*[{}] * 60, *[beyond] * 60), [(n,) for n in range(1, 31)]
    with pytest.warns(OcczooWarning, match=r"lists nothing .* \(60 checklists\)"):
        assert "lists nothing" in repr(read_ebird(seen(*observed), sampled))
    # Another taxon shows that the download reaches there.
    assert read_ebird(seen(*observed, (61, 1, OWL)), sampled, WREN, max_visits=None).y.sum() == 30


def test_observations_that_fill_a_spreadsheet_give_a_warning(monkeypatch):
    monkeypatch.setattr(observations, "_ROWS_OF_A_FULL_SHEET", 2)
    with pytest.warns(OcczooWarning, match="cut short"):
        read_ebird(seen((1,), (2,)), lists({}, {}, {}))
    assert read_ebird(seen((1,), (2,), (3,)), lists({}, {}, {})).y.sum() == 3


def test_copies_saved_by_other_programs_read_alike(tmp_path):
    observed, sampled = (
        seen((1, 2), (2, "X")),
        lists({"comment": "wet, cold;\nwindy"}, {"km": 1.5}, {"group": "G1"}),
    )
    clean = read_ebird(observed, sampled, counts=True)
    typed = sampled.astype({"LATITUDE": float, "EFFORT DISTANCE KM": float, "ALL SPECIES REPORTED": bool})
    typed["OBSERVATION DATE"] = pd.to_datetime(typed["OBSERVATION DATE"])
    typed = typed.rename(columns=lambda name: name.lower().replace(" ", "_"))
    assert read_ebird(observed, typed, counts=True) == clean
    for style in ({}, {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y"}, {"sep": "\t", "quoting": 1}):
        typed.to_csv(tmp_path / "lists.csv", index=False, encoding="utf-16", **style)
        assert read_ebird(observed, tmp_path / "lists.csv", counts=True, encoding="utf-16") == clean


CHECKLIST = st.fixed_dictionaries(
    {
        "group": st.sampled_from(["", "", "G1", "G2"]),
        "complete": st.sampled_from([1, 1, 1, 0]),
        "place": st.sampled_from(["L1", "L2", "L30"]),
        "minutes": st.sampled_from([5, 60, 60, 400]),
        "day": st.sampled_from(["2031-05-20", "2031-05-02", "2031-06-11"]),
    }
)


@settings(max_examples=12)
@given(
    st.lists(st.tuples(CHECKLIST, st.integers(0, 3), st.integers(0, 3)), min_size=8, max_size=30), st.data()
)
def test_any_order_and_batching_give_what_a_plain_loop_does(tmp_path_factory, rows, data):
    rows = [({"group": "", "complete": 1, "minutes": 5}, 1, 0), *rows]
    expected, outings, observed = {}, {}, []
    for number, (row, plain, island) in enumerate(rows, 1):
        observed += [(number, plain)] * bool(plain)
        observed += [(number, island, WREN, "issf", "hirtensis")] * bool(island)
        observed.append((number, 9, OWL))
        if row["complete"] and row["minutes"] <= 300:
            first = outings.setdefault(row["group"] or number, f"S{number}")
            expected[first] = max(expected.get(first, 0), plain + island)
    tables = seen(*observed), lists(*(row for row, _, _ in rows))
    folder, rng = tmp_path_factory.mktemp("ebird"), np.random.default_rng(data.draw(st.integers(0, 99)))
    paths = [
        saved(t.sample(frac=1, random_state=rng), folder / n)
        for t, n in zip(tables, ["a.txt", "b.txt.gz"], strict=True)
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_BATCH_BYTES", 800)
        assert by_checklist(read_ebird(*paths, WREN, counts=True, max_visits=None)) == expected
        assert read_ebird(*paths, max_visits=2) == read_ebird(*tables, max_visits=2)

import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logit

import occzoo as oz
from occzoo import InputError, OcczooWarning, read_acoustic_data
from occzoo.readers.acoustics import is_birdnet
from tests.conftest import quick_fit

pytestmark = pytest.mark.filterwarnings("error::occzoo.OcczooWarning")

WREN, OWL = "Troglodytes troglodytes", "Strix aluco"
COMMON = {WREN: "Eurasian Wren", OWL: "Tawny Owl", "nocall": "nocall"}
FIRST, SECOND = "20310601_053000.WAV", "20310602_053000.WAV"


def heard(*rows):
    """Each row is a path, then optionally a confidence, a species and an offset."""
    full = [(*row, *(0.9, WREN, 3.0)[len(row) - 1 :]) for row in rows]
    frame = pd.DataFrame(full, columns=["File", "Confidence", "Scientific name", "Start (s)"])
    return frame.assign(**{"Common name": frame["Scientific name"].map(COMMON)})


def made(*files, **columns):
    """By default the site is each file's folder."""
    return pd.DataFrame(
        {"site": [file.split("/")[0] for file in files], "file": files, "minutes": 10} | columns
    )


TWO = made(f"ford/{FIRST}", f"ford/{SECOND}", f"pond/{FIRST}", f"pond/{SECOND}")
CROSSED = heard((rf"D:\audio\ford\{FIRST}",), (rf"D:\audio\pond\{SECOND}",))


def found(*tables, **keywords):
    return read_acoustic_data(*tables, **keywords).y[:, 0].tolist()


@pytest.fixture(scope="module")
def sample(shared):
    return shared / "field-files" / "birdnet"


@pytest.mark.parametrize("name", ["BirdNET_CombinedTable.csv", "BirdNET_SelectionTable.txt", ""])
def test_the_sample_gives_its_totals(sample, name):
    survey = read_acoustic_data(sample / name, sample / "recordings.csv", min_confidence=0.5)
    assert survey.species == (OWL, WREN) and survey.sites.index.tolist() == ["ford", "knoll", "pond"]
    assert survey.y.T.tolist() == [[0, 0, 0, 0, 1, 0, 0, 0], [1, 0, 0, 1, 0, 0, 0, 1]]
    assert survey.visits["effort"].tolist() == [10] * 8 and survey.full_effort == 10
    assert is_birdnet(sample / name) and not is_birdnet(sample / "recordings.csv")


def test_detections_fit_and_scores_are_censored_at_a_stated_threshold(sample, tmp_path):
    tables = sample / "BirdNET_SelectionTable.txt", sample / "recordings.csv", "Eurasian Wren"
    assert len(quick_fit(oz.Occupancy(), read_acoustic_data(*tables)).summary()) == 2
    for floor, keywords in [(0.27, {}), (0.25, {"min_confidence": 0.25}), (0.6, {"min_confidence": 0.6})]:
        survey = read_acoustic_data(*tables, scores=True, **keywords)
        assert survey.y[:, 0] == pytest.approx(logit(np.maximum([0.91, 0, 0.31, 0.77, 0, 0, 0, 0.55], floor)))
        assert set(survey.sites["score_threshold"]) == {survey.y.min()} and f"{logit(floor):.6g}" in repr(
            survey
        )
    survey.to_csv(tmp_path)
    assert oz.read_survey(tmp_path) == survey
    with pytest.raises(InputError, match="but y is"):
        oz.Occupancy().fit(survey)


def test_a_confidence_of_one_has_a_score_and_nocall_is_no_species():
    results = heard((f"ford/{FIRST}", 1.0), (f"pond/{FIRST}", 0.5), (f"pond/{SECOND}", 1.0, "nocall"))
    survey = read_acoustic_data(results, TWO, scores=True)
    assert survey.species == (WREN,) and survey.y[:, 0] == pytest.approx([9.9, 0, 0, 0], abs=0.01)


def test_a_floor_below_that_of_the_run_gives_a_warning():
    results = heard(*[(TWO["file"][n % 4], 0.25 + n / 200) for n in range(40)])
    with pytest.warns(OcczooWarning, match="Raise min_confidence="):
        read_acoustic_data(results, TWO, min_confidence=0.1, scores=True)
    assert min(found(results, TWO, min_confidence=0.25, scores=True)) > logit(0.25)


@pytest.mark.parametrize(
    "files",
    [
        [FIRST, SECOND] * 2,
        [f"/mnt/card/{file}" for file in TWO["file"]],
        [rf"E:\AUDIO\{file}".replace("/", "\\").replace("WAV", "flac") for file in TWO["file"]],
    ],
)
def test_paths_match_across_computers(files):
    assert found(CROSSED, TWO.assign(file=files)) == [1, 0, 0, 1]
    assert found(CROSSED[:1], TWO.assign(file=files)[:2]) == [1, 0]


@pytest.mark.parametrize(
    ("listed", "paths", "stranger"),
    [
        (TWO["file"], "a/{site}/{name}", f"a/marsh/{FIRST}"),
        ([FIRST, SECOND, FIRST, "other.wav"], "a/{site}/{name}", f"a/marsh/{SECOND}"),
        (TWO["file"].str.replace("/", "/Data/"), "a/{site}/Data/{name}", f"a/marsh/Data/{SECOND}"),
        ("new/" + TWO["file"], "new/{site}/{name}", f"old/ford/{SECOND}"),
    ],
)
def test_a_recording_that_is_not_listed_is_neither_dropped_nor_taken_for_another(listed, paths, stranger):
    results = heard(*[(paths.format(site=site, name=FIRST),) for site in ("ford", "pond")], (stranger,))
    recordings = TWO.assign(file=listed)
    with pytest.raises(InputError, match=f"{stranger}.*does not list.*exclude_unlisted=True"):
        read_acoustic_data(results, recordings)
    survey = read_acoustic_data(results, recordings, exclude_unlisted=True)
    assert survey.y[:, 0].tolist() == [1, 0, 1, 0]
    assert survey.excluded[["file", "reason"]].to_numpy().tolist() == [[stranger, "recording not listed"]]
    assert sum(found(results, pd.concat([recordings, made(stranger, site="marsh")]))) == 3


def test_paths_in_doubt_are_refused():
    with pytest.raises(InputError, match="any of the sites 'ford', 'pond'"):
        read_acoustic_data(heard((FIRST,)), TWO)
    results = heard((f"card1/{FIRST}",), (f"card2/{FIRST}",))
    with pytest.raises(InputError, match="both fit"):
        read_acoustic_data(results, made(FIRST, site="ford"))
    assert found(results[:1], made(FIRST, site="ford")) == [1]
    assert found(results, made(*results["File"], site=["ford", "pond"])) == [1, 1]
    with pytest.raises(InputError, match=r"end of its path\.$"):
        read_acoustic_data(heard(("elsewhere.wav",)), TWO, exclude_unlisted=True)


def test_a_folder_of_tables_that_are_named_after_their_recordings(tmp_path):
    def table(site, name, text):
        (tmp_path / site).mkdir(exist_ok=True)
        (tmp_path / site / name.replace("WAV", "BirdNET.results.csv")).write_text(text)

    header = "Start (s),End (s),Scientific name,Common name,Confidence\n"
    (tmp_path / "BirdNET_analysis_params.csv").write_text("Segment length,Minimum confidence\n3,0.25\n")
    with pytest.raises(InputError, match=r"holds none.*BirdNET_analysis_params.csv"):
        read_acoustic_data(tmp_path, TWO)
    table("ford", FIRST, f"{header}3,6,{WREN},Eurasian Wren,0.8\n")
    table("ford", SECOND, header)
    raven = "Selection\tBegin Time (s)\tCommon Name\tConfidence\n1\t0\tEurasian Wren\t0.7\n"
    table("pond", SECOND.replace("WAV", "BirdNET.selection.table.txt"), raven)
    with pytest.warns(OcczooWarning, match=f"no table for 'pond/{FIRST}'"):
        assert found(tmp_path, TWO) == [1, 0, 0, 1]
    assert found(tmp_path, TWO.drop(index=2)) == [1, 0, 1]
    table("pond", FIRST, "\0\0")
    with pytest.raises(InputError, match=r"results.csv is not UTF-8"):
        read_acoustic_data(tmp_path, TWO)
    table("pond", FIRST, header.strip())
    assert found(tmp_path, TWO) == [1, 0, 0, 1]


def test_a_site_without_any_row_gives_a_warning():
    with pytest.warns(OcczooWarning, match="no row of any label for the sites 'pond'"):
        assert "count as silent" in repr(read_acoustic_data(CROSSED[:1], TWO))
    assert found(CROSSED[:1], TWO[:2]) == [1, 0]


def audio(folder, lengths):
    for name, seconds in lengths.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / name, np.zeros(seconds * 1000), 1000)
    return folder


def test_a_folder_of_audio_gives_sites_starts_and_effort(tmp_path):
    files = ["2031/" + file for file in TWO["file"].str.replace(f"pond/{FIRST}", f"pond/{FIRST[:-3]}flac")]
    audio(tmp_path, dict(zip(files, [6, 12, 30, 6], strict=True)))
    (tmp_path / "2031" / "ford" / f"._{FIRST}").write_text("a Mac's note")
    survey = read_acoustic_data(CROSSED, tmp_path / "2031")
    assert survey == read_acoustic_data(CROSSED, made(*[f[5:] for f in files], minutes=[0.1, 0.2, 0.5, 0.1]))
    assert survey.visits["date"][1] == pd.Timestamp("2031-06-02 05:30")
    with pytest.warns(OcczooWarning, match=r"starts together.*site="):
        read_acoustic_data(heard((files[0],)), tmp_path)
    assert read_acoustic_data(CROSSED, tmp_path, site=2).visits["site"].equals(survey.visits["site"])
    (tmp_path / "2031" / "ford" / SECOND).write_bytes(b"")
    with pytest.warns(OcczooWarning, match=f"left out: 'ford/{SECOND}'"):
        assert found(CROSSED, tmp_path / "2031") == [1, 0, 1]


def test_audio_without_folders_needs_its_site_in_its_name(tmp_path):
    folder = audio(tmp_path / "a", {f"SM1_{FIRST}": 6, f"SM2_{FIRST}": 6})
    survey = read_acoustic_data(heard((f"D:/x/SM1_{FIRST}",), (f"D:/x/SM2_{FIRST}", 0.3)), folder, None, 0.5)
    assert survey.naive_occupancy().tolist() == [0.5] and survey.sites.index.tolist() == ["SM1", "SM2"]
    with pytest.raises(InputError, match="names no site"):
        read_acoustic_data(heard((FIRST,)), audio(tmp_path / "b", {FIRST: 6}))
    assert found(heard((FIRST,)), audio(tmp_path / "c", {f"ford/{FIRST}": 6})) == [1]


def test_occasions_and_seasons_cut_long_recordings():
    starts = ["2031-06-01 23:00", "2031-06-02 05:00", "2031-06-04 23:30"]
    recordings = made("a/1.wav", "a/2.wav", "a/3.wav", minutes=[90, 10, 60], start=starts)
    recordings = recordings.assign(wind=[1, 4, 5], model=["x", "y", "y"], elevation=80)
    results = heard(("a/1.wav", 0.9, WREN, 3600), ("a/3.wav", 0.9, WREN, 1800))
    survey = read_acoustic_data(results, recordings, occasion="1D", seasons=[("2031-06-01", "2031-06-04")])
    assert survey.to_frame()[["visit", "y", "effort", "wind"]].to_numpy().tolist() == [
        [1, 0, 60, 1],
        [2, 1, 40, 2.5],
        [4, 0, 30, 5],
    ]
    assert survey.visits["model"].isna().tolist() == [False, True, False] and "elevation" in survey.sites
    assert survey.excluded["reason"].tolist() == ["outside the seasons"]
    whole = read_acoustic_data(results, recordings, seasons={"late": ("2031-06-02", "2031-06-04")})
    assert whole.y[:, 0].tolist() == [0, 1] and whole.excluded["file"].tolist() == ["a/1.wav"]


def test_starts_from_columns_and_effort_without_lengths():
    dated = TWO.drop(columns="minutes").assign(date=["2031-06-01", "2031-06-09"] * 2)
    survey = read_acoustic_data(CROSSED, dated)
    assert survey.visits["hour"].tolist() == [5.5, 0] * 2 and survey.visits["effort"].tolist() == [1] * 4
    assert read_acoustic_data(CROSSED, dated.assign(time="6:15 pm")).visits["hour"].tolist() == [18.25] * 4
    assert read_acoustic_data(CROSSED, dated, occasion="14D").visits["effort"].tolist() == [2, 2]


UNDATED = TWO.replace({f"ford/{SECOND}": "ford/dawn.wav"})
DAYS = ["2031-06-01", "2031-06-02"] * 2


@pytest.mark.parametrize(
    ("fault", "message", "remedy"),
    [
        ({"species": "Eurasian Wran"}, "Did you mean 'Eurasian Wren'", {"species": "Eurasian Wren"}),
        ({"species": [WREN, "Eurasian Wren"]}, "one species", {"species": [WREN]}),
        ({"min_confidence": 50}, "from 0 to 1", {"min_confidence": 0.5}),
        ({"min_confidence": 0, "scores": True}, "no logit", {"min_confidence": 0.5}),
        ({"site": 2}, "name of a column", {"site": "site"}),
        ({"recordings": TWO.rename(columns={"site": "plot"})}, "site=", {"site": "plot"}),
        ({"recordings": TWO.rename(columns={"file": "wav"})}, "paths 'file'", {"recordings": TWO}),
        ({"recordings": TWO.rename(columns={"minutes": "duration"})}, "no unit", {"recordings": TWO}),
        ({"recordings": pd.concat([TWO, TWO[:1]])}, "twice", {"recordings": TWO}),
        (
            {"recordings": TWO.assign(minutes=[10, None, 10, 10])},
            "write 0",
            {"recordings": TWO.assign(minutes=[10, 0, 10, 10])},
        ),
        ({"recordings": TWO.assign(minutes=[0, 10, 10, 10])}, "lasts 0 s", {"recordings": TWO}),
        (
            {"results": CROSSED.assign(**{"Start (s)": 900})},
            "lasts 600 s",
            {"recordings": TWO.assign(minutes=20)},
        ),
        (
            {"recordings": UNDATED, "occasion": "1D"},
            "column 'start'",
            {"recordings": UNDATED.assign(start=DAYS)},
        ),
        ({"recordings": TWO.assign(date="01/06/2031")}, "dayfirst=", {"dayfirst": True}),
        ({"recordings": TWO.assign(date=["2031-06-01", "2033-06-01"] * 2)}, "a year", {"seasons": "single"}),
        (
            {"seasons": [("2032-01-01", "2032-02-01")]},
            "No sound",
            {"seasons": [("2031-06-01", "2031-06-02")]},
        ),
        ({"recordings": TWO.assign(minutes=1e5), "occasion": "1s"}, "longer occasion=", {"occasion": "7D"}),
        ({"results": CROSSED.drop(columns="File")}, "Add a column 'File'", {"results": CROSSED}),
        ({"results": CROSSED.assign(Confidence=90)}, "row 1.*from 0 to 1", {"results": CROSSED}),
        ({"results": TWO}, "not one of BirdNET's", {"results": CROSSED}),
    ],
)
def test_the_remedies_that_messages_offer_work(fault, message, remedy):
    arguments = {"results": CROSSED, "recordings": TWO} | fault
    with pytest.raises(InputError, match=message):
        read_acoustic_data(**arguments)
    assert (read_acoustic_data(**arguments | remedy).y > 0).sum() == 2


ROW = st.tuples(st.integers(0, 3), st.integers(25, 99), st.sampled_from([WREN, OWL]), st.integers(0, 599))


@settings(max_examples=15)
@given(st.lists(ROW, max_size=15), st.integers(25, 99), st.sampled_from([None, 1, 4, 7, 1440]), st.booleans())
def test_visits_hold_what_a_plain_loop_finds(tmp_path_factory, rows, floor, minutes, european):
    rows = [(0, 25, WREN, 0), (2, 25, OWL, 0), *rows]
    results = heard(*[("C:\\x\\" + TWO["file"][at], percent / 100, *rest) for at, percent, *rest in rows])
    path = tmp_path_factory.mktemp("birdnet") / "results.csv.gz"
    results.to_csv(path, index=False, **({"sep": ";", "decimal": ","} if european else {}))
    survey = read_acoustic_data(path, TWO, min_confidence=floor / 100, occasion=minutes and f"{minutes}min")
    expected = set()
    for at, percent, species, offset in rows:
        start = pd.Timestamp("2031-06-01 05:30") + pd.Timedelta(days=at % 2)
        if minutes:
            midnight, step = pd.Timestamp("2031-06-01"), pd.Timedelta(minutes=minutes)
            start = midnight + (start + pd.Timedelta(seconds=offset) - midnight) // step * step
        if percent >= floor:
            expected.add((TWO["site"][at], species, start))
    assert (
        set(survey.to_frame().query("y > 0")[["site", "species", "date"]].itertuples(False, None)) == expected
    )
    assert survey.visits["effort"].sum() == pytest.approx(40)


CLIPS = heard(
    (f"ford/{FIRST}", 0.9, WREN, 3.0),
    (f"ford/{FIRST}", 0.4, WREN, 30.0),
    (f"ford/{SECOND}", 0.6),
    (f"pond/{FIRST}", 0.5),
)


def verdicts(*rows, **keywords):
    table = pd.DataFrame(rows, columns=["File", "Start", "Correct"])
    survey = read_acoustic_data(CLIPS, TWO, min_confidence=0.3, scores=True, validated=table, **keywords)
    return survey.to_frame()["validated"].fillna(-1).tolist()


def test_a_verdict_settles_a_visit_only_if_it_found_the_species_or_covers_the_best_clip():
    assert verdicts((f"ford/{FIRST}", 30, "no"), (f"ford/{SECOND}", 3, "No"), (f"pond/{FIRST}", 3, "Y")) == [
        -1,
        0,
        1,
        -1,
    ]
    assert verdicts((f"ford/{FIRST}", 3, 0), (f"ford/{FIRST}", 30, 1), (f"pond/{SECOND}", None, 0)) == [
        1,
        -1,
        -1,
        0,
    ]
    assert verdicts((f"ford/{FIRST}", None, 0), (f"pond/{FIRST}", None, 1), occasion="7D") == [-1, 1]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (("ford/other.wav", 3, 1), "other.wav.*Name a recording"),
        ((f"ford/{FIRST}", 3, "maybe"), "'maybe'.*1 or 0"),
        ((f"ford/{FIRST}", 3000, 1), "seconds into the recording"),
    ],
)
def test_a_verdict_that_cannot_be_used_is_named(row, message):
    with pytest.raises(InputError, match=message):
        verdicts(row)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"bird": OWL, "start": 3}, "needs a column 'species'"),
        ({"species": WREN, "clip_start": 3}, "name it 'start'"),
        ({"species": WREN, "start": 4}, "start where the results have no row"),
    ],
)
def test_verdicts_that_would_fall_on_the_wrong_clips_are_refused(columns, message):
    results, table = (
        heard((f"ford/{FIRST}",), (f"pond/{FIRST}", 0.5, OWL)),
        pd.DataFrame({"file": [f"ford/{FIRST}"], "validated": 0, **columns}),
    )
    with pytest.raises(InputError, match=message):
        read_acoustic_data(results, TWO, WREN, scores=True, validated=table)

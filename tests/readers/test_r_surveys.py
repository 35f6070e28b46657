"""unmarked's frames, spOccupancy's lists, matrices and lists of them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import occzoo as oz
from occzoo import InputError
from tests.readers import r_writer as r

Y = np.array([[1, 0, 0, 1], [0, 0, 1, 1.0]])
NAMED = r.array(Y, ["a", "b"], None)


@pytest.fixture
def read(tmp_path):
    return lambda body, *tables, **roles: oz.read_survey(r.rds(tmp_path / "x.rds", body), *tables, **roles)


def test_the_samples(shared):
    folder = shared / "field-files/r"
    occu, multi, seasons = (
        oz.read_survey(folder / f"frame_{kind}.rds") for kind in ("occu", "multi", "seasons")
    )
    assert (np.nansum(occu.y), occu.visits["wind"].tolist()[:3]) == (6, [1, 9, 17])
    assert occu.sites["zone"].cat.categories[0] == "upland"
    assert dict(zip(multi.species, np.nansum(multi.y, 0), strict=True)) == {"stoat": 6, "vole": 10}
    assert np.nansum(seasons.y) == 17
    assert seasons.to_frame().query("site == 'P1'").groupby("season")["snow"].first().tolist() == [1, 9, 17]
    listed = oz.read_survey(folder / "workspace.RData", sheet="histories")
    assert dict(zip(listed.species, np.nansum(listed.y, 0), strict=True)) == {"stoat": 7, "vole": 8}
    assert oz.read_survey(oz.read_r(folder / "frame_occu.rds")) == occu


@given(st.tuples(*[st.integers(2, 3)] * 4), st.integers(0, 99))
def test_both_packages_layouts_give_the_long_table(tmp_path_factory, shape, seed):
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("r") / "x.rds"
    y = rng.choice([0, 0, 1, 2, np.nan], shape)
    y[0, :, :, 0] = 0
    elev, snow, wind = (rng.normal(size=shape[1:end]) for end in (2, 3, 4))
    names = [f"sp{at}" for at in range(shape[0])]
    long = pd.DataFrame(
        [
            (names[s], i + 1, t + 1, j + 1, y[s, i, t, j], elev[i], snow[i, t], wind[i, t, j])
            for s, i, t, j in np.ndindex(shape)
        ],
        columns=["species", "site", "season", "visit", "y", "elev", "snow", "wind"],
    )
    parts = {
        "y": r.array(y),
        "occ.covs": r.items({"elev": elev, "snow": r.array(snow)}),
        "det.covs": r.items({"wind": r.array(wind), "elev": elev}),
    }
    assert oz.read_survey(r.rds(path, r.items(parts)), species=names) == oz.read_survey(long)
    frame = r.s4(
        "unmarkedMultFrame",
        y=r.array(y[0].reshape(shape[1], -1)),
        numPrimary=[float(shape[2])],
        siteCovs=r.frame(elev.size, elev=elev),
        yearlySiteCovs=r.frame(snow.size, snow=snow.ravel()),
        obsCovs=r.frame(wind.size, wind=wind.ravel()),
    )
    assert oz.read_survey(r.rds(path, frame), species="sp0") == oz.read_survey(long.query("species == 'sp0'"))


def test_the_other_kinds_of_frame(read):
    lengths = np.arange(8.0).reshape(2, 4) + 1
    times = read(r.s4("unmarkedFrameOccuTTD", y=NAMED, numPrimary=[2.0], surveyLength=r.array(lengths)))
    assert (times.seasons, times.visits["limit"].tolist()) == (("1", "2"), lengths.ravel().tolist())
    counts = read(r.s4("unmarkedFrameOccuCOP", y=NAMED, L=r.array(lengths)))
    assert (counts.visits["effort"].tolist(), counts.full_effort) == (lengths.ravel().tolist(), 5)
    scales = read(r.s4("unmarkedFrameGOccu", y=NAMED, numPrimary=[2.0]))
    assert (scales.units, scales.seasons) == (("1", "2"), ())
    assert read(r.s4("unmarkedFrameOccuFP", y=NAMED, type=[0.0, 0.0, 4.0])).y.sum() == 4
    community = r.s4(
        "unmarkedFrameOccuComm",
        ylist=r.items({"fox": NAMED, "cat": r.array(1 - Y)}),
        speciesCovs=r.items({"mass": [6.0, 4.0], "prey": r.array([[1, 2], [3, 4]])}),
    )
    assert read(community).traits["mass"].to_dict() == {"fox": 6, "cat": 4}
    assert read(community).to_frame().query("site == 'a' and species == 'cat'")["prey"].tolist() == [2] * 4


def test_frames_of_removals_and_distances_name_their_observation(read):
    passes = read(r.s4("unmarkedFrameMPois", y=NAMED, piFun=["removalPiFun"], obsToY=r.array(np.tri(4).T)))
    slots = {"dist.breaks": [0.0, 5.0, 10.0, 20.0, 40.0], "survey": ["line"], "tlength": [300.0, 500.0]}
    bins = read(r.s4("unmarkedFrameDS", y=NAMED, **slots))
    assert_array_equal([passes.y.ravel(), bins.y.ravel()], [Y.ravel()] * 2)
    assert "Removals()" in str(passes) and "breaks=[0, 5, 10, 20, 40], transect='line'" in str(bins)
    assert bins.sites["tlength"].tolist() == [300, 500]
    with pytest.raises(InputError, match="not those of breaks="):
        oz.NMixture(observation=oz.observations.Distances(breaks=[0, 10, 20, 30, 40])).coefficients(bins)


@pytest.mark.parametrize(
    ("kind", "slots"),
    [
        *[
            (f"unmarkedFrame{kind}", {})
            for kind in ("DS", "MPois", "GMM", "GDS", "GPC", "PCO", "MMO", "DSO", "GDR")
        ],
        ("unmarkedFrameMPois", {"piFun": ["doublePiFun"]}),
        ("unmarkedFrameOccuFP", {"type": [2.0, 2.0, 0.0]}),
        ("unmarkedFrame", {"obsToY": r.array(np.triu(np.ones((4, 4))))}),
    ],
)
def test_frames_that_would_be_misread_are_refused_by_name(read, kind, slots):
    with pytest.raises(InputError, match=f"{kind}.*sheet='y'"):
        read(r.s4(kind, y=NAMED, **slots))
    assert_array_equal(read(r.s4(kind, y=NAMED, **slots), sheet="y").y.ravel(), Y.ravel())


def test_a_fitted_model_points_to_its_survey(read):
    fitted = r.s4("unmarkedFitOccu", data=r.s4("unmarkedFrameOccu", y=NAMED))
    with pytest.raises(InputError, match="sheet='data'"):
        read(fitted)
    assert len(read(fitted, sheet="data").sites) == 2


def test_a_frames_site_names(read):
    def frame(y, *names, **columns):
        return r.s4("unmarkedFrameOccu", y=y, siteCovs=r.frame(2, *names, elev=[1.0, 2.0], **columns))

    assert read(frame(r.array(Y), ["p", "q"])).sites.index.tolist() == ["p", "q"]
    assert read(frame(NAMED, plot=["p", "q"]), site="plot").sites.index.tolist() == ["p", "q"]
    for stacked in (frame(r.array(Y, ["a", "a"], None)), frame(r.array(Y), site=["a", "a"])):
        assert read(stacked).sites["site_column"].to_dict() == {"1": "a", "2": "a"}
    with pytest.raises(InputError, match="different orders"):
        read(frame(NAMED, ["b", "a"]))
    for mended in (frame(NAMED, ["a", "b"]), frame(NAMED)):
        assert read(mended).sites["elev"].to_dict() == {"a": 1, "b": 2}


def test_a_frames_covariates(read):
    by_visit = r.frame(8, wind=list(range(8)), who=r.factor(["Zoe", "Al"] * 4, ["Zoe", "Al"]))
    frame = r.s4(
        "unmarkedFrameOccu", y=NAMED, siteCovs=r.frame(2, wind=[5, 6], zone=[2, 1]), obsCovs=by_visit
    )
    survey = read(frame, factors="zone")
    assert survey.visits["wind_visit"].tolist() == list(range(8))
    assert "'wind_visit'" in survey.notes[0]
    assert survey.visits["who"].cat.categories.tolist() == ["Zoe", "Al"]
    assert survey.sites["zone"].cat.categories.tolist() == ["1", "2"]
    with pytest.raises(InputError, match=r"2 rows in the obsCovs.*needs 8"):
        read(r.s4("unmarkedFrameOccu", y=NAMED, obsCovs=r.frame(2, wind=[1, 2])))
    for keyword in ({"y": "y"}, {"dims": ["site", "visit"]}):
        with pytest.raises(InputError, match="Leave out"):
            read(frame, **keyword)


def test_a_list_of_three_dimensions_is_settled_by_its_covariates(read):
    def parts(shape, n_sites):
        return r.items(
            {"y": r.array(np.zeros(shape)), "occ.covs": r.frame(n_sites, elev=list(range(n_sites)))}
        )

    assert len(read(parts((2, 3, 4), 2)).seasons) == 3
    with pytest.raises(InputError, match=r"List 2, first to last, with species="):
        read(parts((2, 3, 4), 3))
    assert read(parts((2, 3, 4), 3), species=["fox", "cat"]).y.shape == (12, 2)
    with pytest.raises(InputError, match=r"or dims=\['site', 'season', 'visit'\]"):
        read(parts((3, 3, 4), 3))
    assert len(read(parts((3, 3, 4), 3), dims=["site", "season", "visit"]).seasons) == 3
    with pytest.raises(InputError, match=r"5 rows in the occ.covs"):
        read(parts((2, 3, 4), 5))


def test_a_lists_coordinates_and_tables_of_visits(read):
    wind = r.frame(2, **{f"w{at}": [at, 10 + at] for at in range(4)})
    parts = {
        "y": NAMED,
        "det.covs": r.items({"wind": wind}),
        "coords": r.array([[1, 2], [3, 4]]),
        "grid.index": [2, 2],
    }
    survey = read(r.items(parts))
    assert survey.sites[["X", "Y"]].to_numpy().tolist() == [[3, 4], [3, 4]]
    assert survey.visits["wind"].tolist() == [0, 1, 2, 3, 10, 11, 12, 13]
    with pytest.raises(InputError, match=r"'dist.breaks'.*sheet='y'"):
        read(binned := r.items(parts | {"dist.breaks": [0.0, 1.0]}))
    assert read(binned, sheet="y").y.sum() == 4
    with pytest.raises(InputError, match=r"det.covs\$wind .* is 4 x 2"):
        read(r.items({"y": NAMED, "det.covs": r.items({"wind": r.array(Y.T)})}))


def test_camtrapr_histories_bring_their_effort(read):
    survey = read(r.items({"detection_history": NAMED, "effort": r.array([[7, 0, 7, 7], [7, 7, 7, 2]])}))
    assert survey.visits["effort"].tolist() == [7] * 6 + [2]


def test_matrices(read):
    assert read(r.array(Y)).sites.index.tolist() == ["1", "2"]
    assert read(r.array([["1", None], ["0", "-"]], ["a", "b"], None)).y.ravel().tolist() == [1, 0]
    assert read(r.array(Y, None, ["o1", "o10", "o2", "o3"])).y.ravel().tolist()[:4] == [1, 0, 1, 0]
    assert read(r.array(Y.T), dims=["visit", "site"]) == read(r.array(Y))
    mixed = read(r.array([[7, 1, 0, 300], [9, 0, 0, 400]], None, ["site", "y1", "y2", "elev"]))
    assert (mixed.y.size, mixed.sites["elev"].to_dict()) == (4, {"7": 300, "9": 400})


def test_lists_of_species(read):
    shuffled = read(r.items({"fox": NAMED, "cat": r.array(Y, ["b", "a"], None)}))
    assert_array_equal(shuffled.select(species="cat").y.ravel(), Y[::-1].ravel())
    with pytest.raises(InputError, match=r"species=\[...\]"):
        read(bare := r.items([r.array(Y), r.array(1 - Y)]))
    assert_array_equal(read(bare, species=["fox", "cat"]).select(species="cat").y.ravel(), 1 - Y.ravel())
    with pytest.raises(InputError, match="names its own species"):
        read(r.items({"fox": NAMED, "cat": NAMED}), species=["cat", "fox"])
    with pytest.raises(InputError, match=r"2 rows but .* has 1"):
        read(r.items({"fox": r.array(Y), "cat": r.array(Y[:1])}))
    long = r.frame(2, site=["a", "b"], y=[0, 1])
    assert read(r.items({"fox": long, "cat": long})).y.shape == (2, 2)


@pytest.mark.parametrize("second", [{"y2020": NAMED}, {"effort": NAMED}, {"n": [2]}])
def test_a_list_of_other_things_is_not_taken_for_species(read, second):
    with pytest.raises(InputError, match="sheet='first'"):
        read(body := r.items({"first": NAMED} | second))
    assert read(body, sheet="first").y.shape == (8, 1)


def test_a_list_of_species_is_no_species(tmp_path):
    path = r.rds(tmp_path / "x.rds", r.items({"fox": NAMED, "cat": NAMED}))
    with pytest.raises(InputError, match="on its own"):
        oz.read_survey({"all": path})
    assert oz.read_survey(path) == oz.read_survey(oz.read_r(path))

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pandas as pd
import pooch
import pytest
from numpy.testing import assert_allclose

from occzoo import InputError, datasets, read_survey
from occzoo.results.rows import new_rows

TABLE = b"site,o1,o2\na,0,1\nb,0,0\n"


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """A server on loopback that publishes the set "tiny"."""
    state = SimpleNamespace(body=TABLE, status=200, requests=[], cache=tmp_path / "cache")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests.append(self.path)
            self.send_response(state.status)
            self.end_headers()
            self.wfile.write(state.body)

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        files = {"detections": ("tiny.csv", hashlib.sha256(TABLE).hexdigest())}
        tiny = datasets.Dataset("", "", f"http://127.0.0.1:{server.server_port}/", files)
        monkeypatch.setitem(datasets.DATASETS, "tiny", tiny)
        monkeypatch.setattr(pooch, "os_cache", lambda project: state.cache)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("OCCZOO_DATA", raising=False)
        yield state
        server.shutdown()


def test_downloads_once(publisher):
    assert datasets.load("tiny").y.ravel().tolist() == [0, 1, 0, 0]
    datasets.load("tiny")
    assert publisher.requests == ["/tiny.csv"]


def test_a_bad_download_is_not_kept(publisher):
    publisher.body = TABLE.replace(b"0,0", b"1,1")
    with pytest.raises(InputError, match="checksum"):
        datasets.load("tiny")
    assert not list(publisher.cache.rglob("*.csv"))


def test_a_failed_download_names_the_way_round(publisher):
    publisher.status = 404
    with pytest.raises(InputError, match="OCCZOO_DATA"):
        datasets.load("tiny")


def test_the_local_folder_comes_first_and_is_checked(publisher, tmp_path, monkeypatch):
    monkeypatch.setenv("OCCZOO_DATA", str(tmp_path))
    (tmp_path / "tiny").mkdir()
    (tmp_path / "tiny/tiny.csv").write_bytes(TABLE)
    assert len(datasets.load("tiny").sites) == 2
    (tmp_path / "tiny/tiny.csv").write_bytes(TABLE + b"c,1,1\n")
    with pytest.raises(InputError, match="checksum"):
        datasets.load("tiny")
    assert not publisher.requests


def test_chicago(offline):
    survey = datasets.load("chicago")
    assert (len(survey.sites), survey.y.shape) == (92, (2716, 2))
    assert survey.species == ("coyote", "gray_squirrel")


def test_unknown_name():
    with pytest.raises(InputError, match="Did you mean 'chicago'"):
        datasets.load("Chicago")


@pytest.fixture
def offline(shared, monkeypatch):
    monkeypatch.setenv("OCCZOO_DATA", str(shared / "upstream"))
    monkeypatch.setattr(datasets, "_download", lambda *arguments: pytest.fail("the local copy was not used"))
    return shared / "data"


@pytest.mark.parametrize(
    ("name", "tidy", "file"),
    [
        ("hubbard_brook", "hbef2015", "hbef2015.rda"),
        ("hubbard_brook_seasons", "hbefTrends_all", "hbefTrends.rda"),
        ("bartlett", "neon2015", None),
        ("crossbill", "crossbill", None),
    ],
)
def test_r_files_equal_their_tables(offline, name, tidy, file):
    survey = datasets.load(name)
    table = pd.read_csv(offline / tidy / "surveys.csv", dtype={"site": str, "season": str})
    table = table.merge(pd.read_csv(offline / tidy / "sites.csv", dtype={"site": str}))
    if "y" not in table:
        assert list(survey.species) == [column for column in table if column.isupper()]
        table = table.melt([c for c in table if c not in survey.species], var_name="species", value_name="y")
    keys = [key for key in ("site", "season", "species", "visit") if key in table]
    table = table.dropna(subset="y").set_index(keys).sort_index()

    def records(survey):
        found = survey.to_frame().dropna(subset="y").astype(dict.fromkeys(keys[:-1], str))
        if name.startswith("hubbard"):  # the tables number the sites, where the files name them
            found["site"] = (survey.sites.index.get_indexer(found["site"]) + 1).astype(str)
        return found.set_index(keys).sort_index()

    found = records(survey)
    assert found.index.tolist() == table.index.tolist()
    assert set(found) - {"species"} == set(table)
    assert_allclose(found[list(table)].to_numpy(float), table.to_numpy(float), rtol=1e-13)
    if file:  # as anyone's own list would be read, with the file's names
        plain = records(read_survey(offline.parent / "upstream" / name / file))
        plain = plain.rename(columns={"X": "Easting", "Y": "Northing", "elev": "Elevation"})
        assert_allclose(plain[list(table)].to_numpy(float), table.to_numpy(float), rtol=1e-13)


def test_the_grid_holds_the_thinned_table(offline):
    grid, thinned = datasets.grid("hubbard_brook"), pd.read_csv(offline / "hbefElev/grid.csv").to_xarray()
    found = grid.sel(
        Easting=thinned["Easting"], Northing=thinned["Northing"], method="nearest", tolerance=1e-6
    )
    assert_allclose(found["Elevation"], thinned["Elevation"], rtol=1e-13)
    rows = new_rows(grid, survey := datasets.load("hubbard_brook"), {"": list(survey.sites)}, [])
    assert (rows.usable.sum(), rows.grid.dims) == (46090, ("Northing", "Easting"))
    with pytest.raises(InputError, match="Choose from: 'hubbard_brook'"):
        datasets.grid("bartlett")

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pooch
import pytest

from occzoo import InputError, datasets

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


def test_chicago(shared, monkeypatch):
    monkeypatch.setenv("OCCZOO_DATA", str(shared / "upstream"))
    monkeypatch.setattr(datasets, "_download", lambda *arguments: pytest.fail("the local copy was not used"))
    survey = datasets.load("chicago")
    assert (len(survey.sites), survey.y.shape) == (92, (2716, 2))
    assert survey.species == ("coyote", "gray_squirrel")


def test_unknown_name():
    with pytest.raises(InputError, match="Did you mean 'chicago'"):
        datasets.load("Chicago")

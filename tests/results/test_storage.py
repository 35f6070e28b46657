import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import occzoo as oz
from tests.cases import CASES
from tests.conftest import quick_fit


@pytest.fixture(scope="module")
def fit():
    return quick_fit(CASES["occupancy"].model, CASES["occupancy"].survey(30)[0])


def test_a_failed_save_leaves_the_old_file(fit, tmp_path, monkeypatch):
    before = oz.load(fit.save(tmp_path / "fit.nc")).save(tmp_path / "fit.nc").read_bytes()

    def fail(path, _):
        path.write_text("half")
        raise OSError("disk full")

    monkeypatch.setattr(Path, "write_bytes", fail)
    with pytest.raises(OSError, match="disk full"):
        fit.save(tmp_path / "fit.nc")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda tree: tree.attrs.update(occzoo_format=99), "Upgrade"),
        (lambda tree: tree.attrs.clear(), "not one that fit.save wrote"),
        (lambda tree: tree.__delitem__("posterior"), "damaged"),
    ],
)
def test_other_files_are_refused(fit, tmp_path, spoil, message):
    tree = xr.load_datatree(fit.save(tmp_path / "fit.nc"))
    spoil(tree)
    tree.to_netcdf(tmp_path / "other.nc")
    with pytest.raises(oz.InputError, match=message):
        oz.load(tmp_path / "other.nc")


def test_a_file_cut_short_is_refused(fit, tmp_path):
    path = fit.save(tmp_path / "fit.nc")
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(oz.InputError, match="cut short"):
        oz.load(path)


def test_loading_imports_no_sampler(fit, tmp_path):
    script = "import sys, occzoo; occzoo.load('fit.nc').predict('occupancy')\n"
    script += "sys.exit(bool({'pymc', 'nutpie', 'arviz', 'matplotlib'} & set(sys.modules)))"
    fit.save(tmp_path / "fit.nc")
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=False).returncode == 0


@pytest.mark.parametrize("path", sorted(Path(__file__).parent.glob("saved/*.nc")), ids=lambda path: path.stem)
def test_fits_saved_by_earlier_releases_open_whole(path):
    """Each file stays as its release wrote it, beside the numbers that it gave then."""
    fit, expected = oz.load(path), json.loads(path.with_suffix(".json").read_text())
    values = pd.Series(fit.pooled[0], fit.bound.parameters.labels)
    assert_allclose(fit.model.log_likelihood(fit.survey, values), expected.pop("log_likelihood"), atol=1e-9)
    assert_allclose(fit.summary()["mean"], expected.pop("summary"), rtol=1e-3)
    for quantity, means in expected.items():
        assert_allclose(fit.predict(quantity)["mean"], means, atol=1e-9)

import pytest
import xarray as xr

import occzoo as oz
from tests.cases import CASES
from tests.conftest import quick_fit


@pytest.fixture(scope="module")
def fit():
    return quick_fit(CASES["occupancy"].model, CASES["occupancy"].survey(30)[0])


def test_a_failed_save_leaves_the_old_file(fit, tmp_path, monkeypatch):
    before = oz.load(fit.save(tmp_path / "fit.nc")).save(tmp_path / "fit.nc").read_bytes()

    def fail(_, path, **__):
        path.write_bytes(b"half")
        raise OSError("disk full")

    monkeypatch.setattr(xr.DataTree, "to_netcdf", fail)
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

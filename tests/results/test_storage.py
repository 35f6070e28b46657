import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import occzoo as oz
from occzoo.inference.density import log_posterior
from occzoo.results.fit import posterior_of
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
def test_fits_saved_by_each_release_open_whole(path, tmp_path, monkeypatch):
    """Each file stays as its release wrote it, beside the numbers that it gave then."""
    if is_first := path.stem.startswith("format1"):
        monkeypatch.setattr("occzoo.results.smoothness._GRADIENTS", 0)  # the stored edf came from 8 draws
    fit, expected = oz.load(path), json.loads(path.with_suffix(".json").read_text())
    for each in (fit, oz.load(fit.save(tmp_path / "again.nc"))):
        assert_allclose(each.to_arviz()["log_likelihood"]["y"][0, 0], expected["log_likelihood"], atol=1e-9)
        assert_allclose(each.presence()["mean"], expected["presence"], atol=1e-9)
        for quantity, means in expected["predictions"].items():
            assert_allclose(each.predict(quantity)["mean"], means, atol=1e-9)
        means = {"/".join(label): mean for label, mean in each.summary()["mean"].items()}
        for label, mean in expected["summary"].items():
            now = label.replace(".sd", ".scale") if is_first else label
            assert means.get(now, means[label]) == pytest.approx(mean, rel=1e-3)
        assert each.priors()["prior"].str.contains("StudentT").any() != is_first
        # Refits and sensitivity need the priors that the fit was made under.
        density = log_posterior(posterior_of(each).bound, posterior_of(each).bound.likelihood.coefficients)
        heights = [density(np.linspace(first, 0.5, density.size))[0] for first in (-1, 1)]
        assert_allclose(np.subtract(heights, density(np.zeros(density.size))[0]), expected["log_posterior"])

"""No writer replaces an input, or a file that it did not write, and a failed write leaves no trace."""

import os
import stat
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest

import occzoo as oz
from occzoo import files
from occzoo.results.fit import posterior_of
from tests.conftest import quick_fit
from tests.test_cli import run

pytestmark = pytest.mark.filterwarnings("ignore::occzoo.errors.OcczooWarning")
RECORDS = "site,x,y1,y2\n" + "".join(f"s{n},{n % 7},{n % 2},{n % 3 // 2}\n" for n in range(20))


def write_spec(name="a", source="records.csv", formula="~ 1"):
    fit = "[fit]\ndraws = 60\ntune = 60\nchains = 2\nseed = 1\nprogressbar = false"
    text = f"[data]\ndetections = '{source}'\n[model]\nkind = 'occupancy'\noccupancy = '{formula}'\n{fit}"
    Path(f"{name}.toml").write_text(text)
    return f"{name}.toml"


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def _in_a_folder_with_records(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("records.csv").write_text(RECORDS)


@pytest.fixture
def fit():
    return quick_fit(oz.Occupancy("~ x"), oz.read_survey("records.csv"))


@pytest.fixture
def no_sampling(monkeypatch):
    monkeypatch.setattr("nutpie.sample", lambda *_, **__: pytest.fail("it sampled before refusing"))


@pytest.mark.parametrize("method", ["save", "report"])
def test_a_fit_replaces_only_its_own_kind_of_file(fit, method):
    write, mine = getattr(fit, method), Path("mine")
    mine.write_text("my notes")
    with pytest.raises(oz.InputError, match=r"'mine'.*overwrite=True"):
        write(mine)
    with pytest.raises(oz.InputError, match="is an input"):
        write("records.csv", overwrite=True)
    assert contents() == {mine: b"my notes", Path("records.csv"): RECORDS.encode()}
    write(mine, overwrite=True)
    assert write(mine).stat().st_size > 10_000
    with pytest.raises(oz.InputError, match="overwrite=True"):
        (fit.report if method == "save" else fit.save)(mine)


def test_a_survey_spares_every_file_that_it_came_from():
    Path("sites.csv").write_text("site,z\n" + "".join(f"s{n},{n}\n" for n in range(20)))
    survey = (
        oz.read_survey("records.csv").with_covariates(sites="sites.csv").pool(2).select(sites=["s1", "s2"])
    )
    survey.to_csv("tidy")
    oz.simulate_camera_export("export", sites=9, seed=1)
    Path("export/sites.csv").write_text("site,z\n" + "".join(f"L00{n},{n}\n" for n in range(1, 10)))
    cameras, before = oz.read_camera_data("export", sites="export/sites.csv"), contents()
    for each, folder in [(survey, "."), (oz.read_survey("tidy"), "tidy"), (cameras, "export")]:
        with pytest.raises(oz.InputError, match="is an input"):
            each.to_csv(folder, overwrite=True)
    assert contents() == before


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *(("fit a.toml", name) for name in ("fit.nc", "summary.csv", "report.html")),
        *(("compare a.toml b.toml", name) for name in ("comparison.csv", "comparison.png", "b/fit.nc")),
        *(("demo", name) for name in ("sites.csv", "report.html", "fox_hides/report.html")),
        ("data records.csv", "detections.csv"),
    ],
)
def test_a_command_refuses_before_it_does_anything(command, name, monkeypatch, capsys, no_sampling):
    write_spec("a"), write_spec("b", formula="~ x")
    Path("out", name).parent.mkdir(parents=True)
    Path("out", name).write_text("mine")
    before = contents()
    assert run(monkeypatch, *command.split(), "--out", "out") == 2
    message = capsys.readouterr().err
    assert Path(name).name in message and "--overwrite" in message and "overwrite=True" not in message
    assert contents() == before


@pytest.mark.parametrize("command", ["fit a.toml --out b", "compare a.toml b.toml --out ."])
def test_no_command_replaces_an_input_even_when_told_to(command, monkeypatch, capsys, no_sampling):
    Path("b").mkdir()
    Path("b/summary.csv").write_text(RECORDS)
    write_spec("a", "b/summary.csv"), write_spec("b")
    assert run(monkeypatch, *command.split(), "--overwrite") == 2
    assert "is an input" in capsys.readouterr().err and Path("b/summary.csv").read_text() == RECORDS


def test_commands_run_again_over_their_own_outputs(monkeypatch):
    Path("summary.csv").write_text("mine")
    Path("figures").mkdir()
    spec = write_spec(formula="~ x")
    assert run(monkeypatch, "fit", spec, "--out", ".", "--overwrite") == 0
    figure = sorted(Path("figures").iterdir())[1]
    figure.write_text("retouched")
    assert run(monkeypatch, "fit", spec, "--out", ".") == 0
    assert list(pd.read_csv("summary.csv")["term"]) == ["Intercept", "x", "Intercept"]
    assert figure.read_text() == "retouched" and figure.with_stem(f"{figure.stem}_new").exists()
    for out in ("p.csv", "p.tsv", "p.xlsx") * 2:
        assert run(monkeypatch, "predict", "fit.nc", "records.csv", "--out", out) == 0
    for newdata, out in [("records.csv", "summary.csv"), ("p.csv", "p.csv"), ("records.csv", "p.xls")]:
        assert run(monkeypatch, "predict", "fit.nc", newdata, "--out", out) == 2


def test_a_fit_saved_in_the_first_format_is_known_as_ours(fit):
    Path("old.nc").write_bytes((Path(__file__).parent / "results/saved/format1_terms.nc").read_bytes())
    assert oz.load(fit.save("old.nc")).survey == fit.survey


@pytest.mark.skipif(os.name != "posix", reason="it needs a limit on the size of files")
def test_a_full_disk_is_an_error_that_leaves_the_old_file(fit):
    fit.save("fit.nc")
    script = """if True:
        import resource, sys, occzoo
        fit = occzoo.load("fit.nc")
        resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))
        try:
            fit.save("fit.nc")
        except OSError as error:
            print(error.strerror)
    """
    before = contents()
    # -B, since the limit would cut Python's own cached bytecode short.
    done = subprocess.run([sys.executable, "-B", "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout == "File too large\n" and contents() == before


def test_a_scratch_file_is_made_in_the_folder_whose_permissions_it_should_have():
    with files.replacing("new.txt") as scratch:
        assert scratch.parent == Path.cwd()
        scratch.write_text("new")
    assert stat.S_IMODE(Path("new.txt").stat().st_mode) == stat.S_IMODE(Path("records.csv").stat().st_mode)


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("damage", ["second half", "one draw"])
def test_a_partly_copied_fit_is_refused(fit, damage):
    whole = fit.save("fit.nc").read_bytes()
    draw = posterior_of(fit).pooled[50, 0].tobytes()
    assert draw in whole
    blanked = {
        "second half": whole[: len(whole) // 2].ljust(len(whole), b"\0"),
        "one draw": whole.replace(draw, bytes(8)),
    }
    Path("fit.nc").write_bytes(blanked[damage])
    with pytest.raises(oz.InputError, match="Copy or save it again"):
        oz.load("fit.nc")


def test_a_subclass_is_not_loaded_as_its_parent():
    @dataclass(frozen=True, repr=False)
    class Mine(oz.Occupancy):
        pass

    fit = quick_fit(Mine(), oz.read_survey("records.csv"))
    with pytest.raises(oz.InputError, match=r"needs the class 'Mine'.*oz\.register"):
        oz.load(fit.save("fit.nc"))

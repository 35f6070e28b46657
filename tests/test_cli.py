import sys
from contextlib import redirect_stdout
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pytest

import occzoo as oz
from occzoo.commands import cli, demo
from occzoo.commands.analyses import comparison_outputs
from occzoo.display.gallery import Picture

ROOT = Path(__file__).parents[1]


def run(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["occzoo", *map(str, arguments)])
    monkeypatch.setattr("warnings.formatwarning", cli.warnings.formatwarning)
    with pytest.raises(SystemExit) as stopped:
        cli.main()
    return stopped.value.code


def test_the_demo_finds_the_truth_and_its_fit_predicts(tmp_path, monkeypatch):
    assert run(monkeypatch, "demo", "--out", tmp_path) == 0
    assert pd.read_csv(tmp_path / "comparison.csv")["model"][0] == "fox_hides"
    assert "<h2>Comparison</h2>" in (tmp_path / "report.html").read_text()
    assert all(is_ours(path) for path, is_ours in comparison_outputs([], tmp_path).items())
    best = tmp_path / "fox_hides"
    summary = pd.read_csv(best / "summary.csv", index_col=[0, 1, 2])
    assert (
        (summary["mean"] - pd.Series(demo.TRUTH).rename_axis(summary.index.names)).abs() < 3 * summary["sd"]
    ).all()
    assert (best / "report.html").exists() and len(list((best / "figures").iterdir())) > 4

    (tmp_path / "new.csv").write_text("site;forest\n007;10,5\n=cmd;\n")
    arguments = [
        "predict",
        best / "fit.nc",
        tmp_path / "new.csv",
        "--species",
        "fox",
        "--absent",
        "coyote",
        "--out",
    ]
    assert run(monkeypatch, *arguments, tmp_path / "out.csv") == 0
    table = pd.read_csv(tmp_path / "out.csv")
    expected = oz.load(best / "fit.nc").predict("occupancy", {"forest": 10.5}, "fox", {"coyote": False})
    assert list(table["site"]) == ["007", "'=cmd"] and table["mean"][0] == pytest.approx(expected["mean"][0])
    assert run(monkeypatch, *arguments, tmp_path / "new.csv") == 2


def test_the_demo_overwrites_nobodys_data(tmp_path, monkeypatch):
    (tmp_path / "sites.csv").write_text("mine")
    assert run(monkeypatch, "demo", "--out", tmp_path) == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_example_tables_are_the_demos():
    for name, table in demo.example_tables().items():
        pd.testing.assert_frame_equal(
            pd.read_csv(ROOT / "data" / f"{name}.csv", dtype=table.dtypes.to_dict()), table, check_names=False
        )


def spec(folder, data="", model="", rest=""):
    detections, sites = (ROOT / "data" / name for name in ("detections.csv", "sites.csv"))
    text = f"[data]\ndetections = '{detections}'\nsites = '{sites}'\n{data}\n"
    text += f"[model]\nkind = 'cooccurrence'\n{model}\n{rest}"
    (folder / "spec.toml").write_text(text)
    return folder / "spec.toml"


def test_fit_writes_its_files(tmp_path, monkeypatch):
    path = spec(
        tmp_path, model='priors."*" = { name = "Normal", sigma = 2 }', rest="[fit]\nseed = 1\ndraws = 400"
    )
    figures = tmp_path / "out" / "figures"
    figures.mkdir(parents=True)
    (figures / "20_earlier.png").write_bytes(Picture.of("", plt.figure()).png)
    (figures / "21_mine.png").write_bytes(b"mine")
    assert run(monkeypatch, "fit", path, "--out", tmp_path / "out") == 0
    assert sorted(path.name for path in figures.iterdir()) == ["01_coefficients.png", "21_mine.png"]
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        "fit.nc",
        "summary.csv",
        "figures",
        "report.html",
    }
    assert oz.load(tmp_path / "out" / "fit.nc").model.priors == {"*": oz.Prior("Normal", sigma=2)}


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"data": "sits = 'x.csv'"}, "sits"),
        ({"model": "ocupancy = '~ 1'"}, "Did you mean 'occupancy'"),
        ({"model": "occupancy = 3"}, "must be a formula"),
        ({"model": "occupancy = ~ forest"}, "line"),
        ({"rest": "[fit]\ndrawz = 10"}, "Did you mean 'draws'"),
        ({"rest": "[plots]"}, "plots: unknown key"),
    ],
)
def test_a_faulty_spec_gets_one_plain_message(tmp_path, monkeypatch, capsys, parts, message):
    assert run(monkeypatch, "fit", spec(tmp_path, **parts), "--out", tmp_path / "out") == 2
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


@pytest.mark.parametrize("path", sorted((ROOT / "models").glob("*.toml")), ids=lambda path: path.stem)
def test_the_worked_specs_fit_their_data(path, shared, monkeypatch):
    monkeypatch.setenv("OCCZOO_DATA", str(shared / "upstream"))
    spec = oz.read_spec(path)
    assert len(spec.model.coefficients(spec.survey)) > 1


def test_data_explains_files_and_writes_tidy_tables(tmp_path, monkeypatch, capsys):
    files = [ROOT / "data" / name for name in ("detections.csv", "sites.csv")]
    assert run(monkeypatch, "data", *files, "--set", "pool=2", "--out", tmp_path / "tidy") == 0
    assert "250 sites" in capsys.readouterr().out
    assert oz.read_survey(tmp_path / "tidy") == oz.read_survey(*files).pool(2)
    assert run(monkeypatch, "data", tmp_path / "tidy") == 0
    assert run(monkeypatch, "data", *files, "--set", "site=Station") == 2
    assert "Station" in capsys.readouterr().err


def test_a_camera_export_reads_alike_from_python_a_spec_and_the_command_line(tmp_path, monkeypatch):
    truth = oz.simulate_camera_export(tmp_path / "export", sites=30, seed=1)
    survey = oz.read_camera_data(tmp_path / "export", occasion="5D")
    seen = survey.to_frame().groupby(["site", "species"])["y"].max().unstack()
    assert (seen <= truth.states.loc[seen.index]).all(axis=None) and seen.sum().min() > 5
    (tmp_path / "spec.toml").write_text(
        '[data]\nsource = "export"\noccasion = "5D"\n[model]\nkind = "cooccurrence"'
    )
    assert oz.read_spec(tmp_path / "spec.toml").survey == survey
    tables = [tmp_path / "export" / name for name in ("observations.csv", "deployments.csv")]
    for number, files in enumerate([[tmp_path / "export"], [tmp_path / "spec.toml"], tables]):
        assert run(monkeypatch, "data", *files, "--set", "occasion=5D", "--out", tmp_path / str(number)) == 0
        assert oz.read_survey(tmp_path / str(number)) == survey


def test_models_lists_the_zoo(monkeypatch, capsys):
    assert run(monkeypatch, "models") == 0
    assert "cooccurrence" in capsys.readouterr().out


@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ("{a=", "}")])
def test_deeply_nested_toml_gets_a_plain_message(tmp_path, opening, closing):
    depth = sys.getrecursionlimit()
    text = f"x = {opening * depth}1{closing * depth}"
    with pytest.raises(oz.InputError, match="nested too deeply"):
        oz.read_spec(spec(tmp_path, data=text))


def test_output_in_a_narrow_encoding_escapes_what_it_lacks(tmp_path, monkeypatch):
    (tmp_path / "y.csv").write_text("site,species,y1,y2\nA,żubr,1,0\nA,élan,0,1\n", encoding="utf-8")
    with (tmp_path / "log.txt").open("w", encoding="cp1252") as log, redirect_stdout(log):
        assert run(monkeypatch, "data", tmp_path / "y.csv") == 0
    printed = (tmp_path / "log.txt").read_text(encoding="cp1252")
    assert "\\u017cubr" in printed and "élan" in printed

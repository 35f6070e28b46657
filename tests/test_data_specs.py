"""Each kind of file reads alike from Python, from a spec and from the command line's list of files."""

import zipfile

import pytest

import occzoo as oz
from occzoo.commands.spec import read_data


def from_spec(folder, text):
    (folder / "spec.toml").write_text(f"[data]\n{text}\n[model]\nkind = 'occupancy'")
    return read_data([folder / "spec.toml"], [])


@pytest.mark.parametrize("order", [1, -1])
def test_ebird(shared, tmp_path, order):
    files = [shared / "field-files" / "ebird" / f"{name}.txt" for name in ("observations", "checklists")]
    expected = oz.read_ebird(*files, species="Todiramphus chloris", max_visits=None)
    settings = ["species = 'Todiramphus chloris'", "max_visits = false"]
    assert read_data(files[::order], settings) == expected
    assert (
        from_spec(
            tmp_path, "\n".join([f"observations = '{files[0]}'", f"checklists = '{files[1]}'", *settings])
        )
        == expected
    )
    with pytest.raises(oz.InputError, match=r"keywords of read_ebird: missing.*'checklists'"):
        read_data(files[:1], [])


def test_birdnet(shared, tmp_path):
    files = [
        shared / "field-files" / "birdnet" / name for name in ("BirdNET_CombinedTable.csv", "recordings.csv")
    ]
    expected = oz.read_acoustic_data(*files, min_confidence=0.5)
    assert read_data(files, ["min_confidence=0.5"]) == expected
    assert (
        from_spec(tmp_path, f"results = '{files[0]}'\nrecordings = '{files[1]}'\nmin_confidence = 0.5")
        == expected
    )


def test_r_files(shared, tmp_path):
    path = shared / "field-files" / "r" / "workspace.RData"
    expected = oz.read_survey(path, sheet="histories")
    assert (
        read_data([path], ["sheet=histories"])
        == from_spec(tmp_path, f"detections = '{path}'\nsheet = 'histories'")
        == expected
    )


def test_a_file_a_year_with_lists_and_tables_of_covariates(write, tmp_path):
    write("site,visit,species\na,1,owl\nb,2,wren\n", "heard.csv")
    write("site,visit\na,1\na,2\nb,1\nb,2\n", "made.csv")
    write("site,V1,V2,V3,V4\na,1,2,3,4\nb,5,6,7,8\n", "wind.csv")
    year = "{ detections = 'heard.csv', checklists = 'made.csv' }"
    text = f"combine = 'season'\nsurveys.2030 = {year}\nsurveys.2031 = {year}\nwith_covariates.visits.wind = 'wind.csv'"
    survey = from_spec(tmp_path, text)
    assert survey.seasons == ("2030", "2031") and survey.visits["wind"].tolist() == list(range(1, 9))
    with pytest.raises(oz.InputError, match="Give both combine"):
        from_spec(tmp_path, f"surveys.2030 = {year}")


def test_a_zip_of_one_table_is_no_camera_export(tmp_path):
    with zipfile.ZipFile(tmp_path / "y.zip", "w") as archive:
        archive.writestr("y.csv", "site,V1,V2\na,1,0\n")
    assert read_data([tmp_path / "y.zip"], ["visits_per_season=1"]).seasons == ("1", "2")


def test_camera_keywords_that_are_tables_or_replace_one(write, tmp_path):
    photos = write(
        "site,time,species\nK,2030-06-01 12:00,Empty\nK,2030-06-03 04:00,Ibex\nK,2030-06-07 12:00,Empty\n"
    )
    write("site,start,end\nK,2030-06-04 09:00,2030-06-06 09:00\n", "down.csv")
    assert read_data([photos], ["effort_from=records"]).visits["effort"].sum() == 6
    survey = from_spec(tmp_path, "source = 'table.csv'\neffort_from = 'records'\ndowntime = 'down.csv'")
    assert survey.visits["effort"].sum() == 4

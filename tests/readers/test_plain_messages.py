"""Ordinary files are read, or refused with a remedy that works."""

import pandas as pd
import pytest

import occzoo as oz
from occzoo.readers import read_table

PHOTO = pd.DataFrame({"site": ["A"], "species": "fox", "timestamp": "2024-05-10 22:30"})


def test_a_site_called_na_is_told_why_it_counts_as_missing(tmp_path):
    path = tmp_path / "y.csv"
    path.write_text('site,y1,y2\nNB,0,0\n"NA",1,0\n')
    with pytest.raises(oz.InputError, match=r"line 3.*such as NA.*rename it.*NA_"):
        oz.read_survey(path)
    path.write_text(path.read_text().replace("NA", "NA_"))
    assert set(oz.read_survey(path).sites.index) == {"NA_", "NB"}


def test_another_encoding_is_refused_at_its_line(tmp_path):
    path = tmp_path / "y.csv"
    path.write_text("site,y1,y2\nbois,0,1\nforêt,1,0\n", encoding="cp1252")
    with pytest.raises(oz.InputError, match=r"not UTF-8 text \(see line 3\).*encoding=.*CSV UTF-8"):
        oz.read_survey(path)
    assert list(oz.read_survey(pd.read_csv(path, encoding="cp1252")).sites.index) == ["bois", "forêt"]


@pytest.mark.parametrize("mark", ".,")
def test_degrees_are_never_thousands(tmp_path, mark):
    path = tmp_path / "cameras.csv"
    path.write_text(
        "site;start;end;longitude;latitude\nA;2024-05-03;2024-05-24;4.512;51.211\n".replace(".", mark)
    )
    for table in (oz.read_camera_data(PHOTO, path).sites, read_table(path)):
        assert table[["longitude", "latitude"]].iloc[0].tolist() == [4.512, 51.211]
    path.write_text(path.read_text().replace("latitude", "plateau"))
    with pytest.raises(oz.InputError, match="'plateau' may have a decimal mark"):
        read_table(path)


def test_metres_under_a_name_for_degrees_keep_their_thousands(tmp_path):
    (tmp_path / "s.csv").write_text('cover,longitude,lat_m\n0.5,"345,123","12,500"\n')
    assert read_table(tmp_path / "s.csv").iloc[0].tolist() == [0.5, 345_123, 12_500]


@pytest.mark.parametrize("seasons", [None, "single", {"summer": ("2024-05-01", "2024-08-31")}])
@pytest.mark.parametrize(("start", "end"), [("2024-05-03", "2203-05-24"), ("1970-01-01", "2024-05-24")])
def test_a_mistyped_year_never_becomes_effort(seasons, start, end):
    cameras = pd.DataFrame({"site": ["A"], "start": start, "end": end})
    with pytest.raises(oz.InputError, match=f"{start}.*{end}.*Correct the year"):
        oz.read_camera_data(PHOTO, cameras, seasons=seasons)

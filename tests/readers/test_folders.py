import csv

import numpy as np
import pandas as pd
import pytest

from occzoo import InputError, design, read_survey

SITES = ["=1+1", "007", "1.10", "705e6036", "'-x", "<b>$a,b"]


@pytest.fixture
def awkward():
    rng = np.random.default_rng(1)
    ids = [SITES, ["WI", "FA"], [1, 3], ["@owl", "cat"]]
    table = pd.MultiIndex.from_product(ids, names=["site", "season", "visit", "species"]).to_frame(
        index=False
    )
    table = table.assign(y=rng.choice([0, 1, np.nan], 48), effort=rng.random(48), rain=table["visit"] > 1)
    table["date"] = pd.Timestamp("2024-05-01 06:30") + pd.to_timedelta(table["visit"], unit="D")
    table.loc[table["site"] == "007", "y"] = np.nan
    table["species"] = pd.Categorical(table["species"], ["cat", "@owl"])
    sites = pd.DataFrame(
        {
            "site": SITES,
            "y": rng.normal(size=6),
            "=x": range(6),
            "cover": ["None", "+oak", None] * 2,
            "code": ["01", "02"] * 3,
            "grade": pd.Categorical([3, 1] * 3, [3, 2, 1], ordered=True),
        }
    )
    survey = read_survey(
        table,
        sites,
        pd.DataFrame({"season": ["WI", "SP", "FA"], "snow": [1.5, 0.5, 0]}),
        traits=pd.DataFrame({"species": ["cat", "@owl"], "flies": [False, True]}),
        season_order=["WI", "SP", "FA"],
        full_effort=7,
    )
    times = pd.to_datetime(["2024-01-05 10:00", "2024-07-05 10:00", None]).tz_localize("Europe/Paris")
    return survey.with_pca("pc", ["y", "=x"]).with_excluded(
        pd.DataFrame({"at": times, "why": ["NA", "=2", None]})
    )


def test_a_folder_reads_back_equal(awkward, tmp_path):
    awkward.to_csv(tmp_path)
    back = read_survey(tmp_path)
    assert back == awkward and back.notes == awkward.notes
    for name in ("sites", "visits", "traits", "excluded"):
        pd.testing.assert_frame_equal(getattr(back, name), getattr(awkward, name))


def test_other_surveys_read_back_equal(awkward, long, tmp_path):
    for survey in [
        awkward.pool(2),
        awkward.select(seasons="FA", species="cat"),
        design(3, visits=2, species=2, seasons=2, units=["z", "a"]),
        read_survey(long.rename(columns={"y": "count", "wind": "y"}), y="count"),
        read_survey(long.assign(season=list("bababa"))),
        read_survey(long[["site", "visit", "y"]]),
    ]:
        written = survey.to_csv(tmp_path)
        assert read_survey(tmp_path) == survey
        assert set(tmp_path.iterdir()) == set(written)


def test_the_plain_tables_hold_the_data_and_no_formula(awkward, tmp_path):
    for path in awkward.to_csv(tmp_path)[:-1]:
        cells = [cell for row in csv.reader(path.read_text().splitlines()) for cell in row]
        assert not [cell for cell in cells if cell.startswith(("=", "+", "@"))]
    plain = read_survey(tmp_path / "detections.csv", sites=tmp_path / "sites.csv", season_order="file")
    assert plain.sites.index.tolist() == SITES and plain.seasons == ("WI", "SP", "FA")
    columns = ["y", "=x", "cover", "pc"]
    pd.testing.assert_frame_equal(plain.sites[columns], awkward.sites[columns])
    frames = [survey.select(species="@owl").to_frame() for survey in (plain, awkward)]
    pd.testing.assert_frame_equal(*frames, check_like=True)


def test_other_peoples_files_are_safe(long, tmp_path):
    survey, sites = read_survey(long), tmp_path / "sites.csv"
    sites.write_text("mine")
    with pytest.raises(InputError, match=r"'sites\.csv'.*overwrite=True"):
        survey.to_csv(tmp_path)
    assert list(tmp_path.iterdir()) == [sites] and sites.read_text() == "mine"
    with pytest.raises(InputError, match=r"without the survey\.json"):
        read_survey(tmp_path)
    survey.to_csv(tmp_path, overwrite=True)
    with pytest.raises(InputError, match="no other table or keyword"):
        read_survey(tmp_path, full_effort=2)
    sites.write_text("site\n1\n2\n10\n")
    with pytest.raises(InputError, match="changed since"):
        survey.to_csv(tmp_path)
    with pytest.raises(InputError, match=r"'sites\.csv' changed"):
        read_survey(tmp_path)

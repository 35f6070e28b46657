import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from occzoo import read_survey


def test_every_tidy_set_reads_back_its_own_rows(shared):
    paths = sorted((shared / "data").glob("*/surveys.csv"))
    assert paths
    for path in paths:
        sites, seasons = path.with_name("sites.csv"), path.with_name("seasons.csv")
        roles = {"unit": "season"} if "multiscale" in path.parent.name else {}
        raw = pd.read_csv(path, dtype={"site": "str", "season": "str"})
        codes = None if "y" in raw else [name for name in raw if name.isupper()]  # a column a species
        if codes:
            raw = raw.melt(raw.columns.drop(codes), codes, "species", "y")
        survey = read_survey(path, sites, seasons if seasons.exists() else None, species=codes, **roles)
        frame = survey.to_frame().rename(columns={"unit": "season"})
        raw = raw.dropna(subset="y")
        ids = [name for name in ("site", "season", "species", "visit") if name in raw]
        frame, raw = (table.sort_values(ids, ignore_index=True) for table in (frame, raw))
        pd.testing.assert_frame_equal(frame[list(raw)], raw, check_dtype=False)
        raw_sites = pd.read_csv(sites, dtype={"site": "str"}).set_index("site")
        pd.testing.assert_frame_equal(survey.sites[list(raw_sites)], raw_sites, check_column_type=False)
        if roles:
            assert_allclose(survey.covariates("unit", ["u"])["u"], pd.read_csv(seasons)["u"])


def test_chicago_wide_equals_long(shared):
    wide, long = shared / "upstream/chicago", shared / "data/chicago_coyote_squirrel"
    survey = read_survey(wide / "squirrel_coyote.csv", wide / "site_covariates.csv")
    assert survey == read_survey(long / "surveys.csv", long / "sites.csv")
    raw = survey.sites
    axis = np.linalg.eigh(raw.corr())[1][:, -1]
    expected = ((raw - raw.mean()) / raw.std()) @ (axis * np.sign(axis[0]))
    assert_allclose(survey.with_pca("urban", list(raw)).sites["urban"], expected)


def test_unmarked_wide(shared):
    path = shared / "field-files/unmarked/widewt.csv"
    survey, raw = read_survey(path), pd.read_csv(path)
    surveyed = raw.filter(regex=r"^y\.").notna().to_numpy()
    assert list(survey.sites) == ["elev", "forest", "length"]
    assert_allclose(survey.visits["date"], raw.filter(like="date").to_numpy()[surveyed])

import pickle

import pandas as pd

from occzoo import Survey, design


def test_excluded_records_stay_with_the_survey():
    times = pd.to_datetime(pd.Series(["2024-10-27 00:30", None]))
    table = pd.DataFrame(
        {
            "id": ["007", None],
            "count": pd.array([2, None], dtype="Int64"),
            "mass": [1.5, 2.0],
            "local": times,
            "zoned": times.dt.tz_localize("UTC").dt.tz_convert("Europe/Brussels"),
            "offset": pd.to_datetime(pd.Series(["2024-05-01T10:00+02:00", None])),
        }
    )
    plain = design(3, visits=2)
    assert plain.excluded.empty and "Excluded" not in repr(plain)
    survey = plain.with_excluded(table.set_axis([7, 9]), ["Two photos were early."])
    assert survey.notes[-1] == "Two photos were early."
    assert "Excluded: 2 records" in repr(survey)
    for kept in (
        Survey.from_state(survey.to_state()),
        pickle.loads(pickle.dumps(survey)),
        survey.select(sites=["1"]).with_y([[1], [0]]),
    ):
        pd.testing.assert_frame_equal(kept.excluded, table)

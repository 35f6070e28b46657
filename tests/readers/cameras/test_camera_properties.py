import warnings
from collections import Counter

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from occzoo.readers.cameras import read_camera_data

# The clocks of Brussels go back within these two weeks.
EPOCH = pd.Timestamp("2024-10-20", tz="UTC")
hours = st.integers(0, 300)
spans = st.tuples(hours, st.integers(1, 120))
deployments = st.lists(st.tuples(st.sampled_from("ABC"), spans, st.none() | spans), min_size=1, max_size=6)
photos = st.lists(
    st.tuples(st.integers(0, 5), st.sampled_from(["cat", "fox"]), st.integers(-9, 130)), max_size=30
)


def stamp(hour):
    return (EPOCH + pd.Timedelta(hours=hour)).isoformat()


def tables(deployed, taken):
    """The two tables, each deployment's working hours, and the records as (deployment, species, hour)."""
    cameras, working = [], []
    for number, (site, (start, length), problem) in enumerate([("A", (0, 5), None), *deployed]):
        row = {"deployment": f"d{number}", "site": site, "start": stamp(start), "end": stamp(start + length)}
        working.append(set(range(start, start + length)))
        if problem:
            first = start + problem[0] % length
            row |= {"problem_from": stamp(first), "problem_to": stamp(first + problem[1])}
            working[-1] -= set(range(first, first + problem[1]))
        cameras.append(row | {"height": number % 2, "lat": 50 + number / 7000, "lon": 4, "first": start})
    seen = [(0, "cat", 1), (0, "fox", 1)]
    seen += [(n % len(cameras), name, cameras[n % len(cameras)]["first"] + hour) for n, name, hour in taken]
    records = [
        {"deployment": f"d{n}", "species": name, "timestamp": stamp(hour + 0.5)} for n, name, hour in seen
    ]
    return pd.DataFrame(records), pd.DataFrame(cameras), working, seen


def quietly(*sources, **keywords):
    with warnings.catch_warnings(action="ignore"):
        return read_camera_data(*sources, dates_as="midnight", **keywords)


@settings(max_examples=15)
@given(
    deployments,
    photos,
    st.sampled_from([1, 12, 24, 72]),
    st.booleans(),
    st.sampled_from(["UTC", "Europe/Brussels"]),
)
def test_effort_and_events_match_a_count_hour_by_hour(deployed, taken, length, summed, zone):
    records, cameras, working, seen = tables(deployed, taken)
    keywords = {"overlap": "sum" if summed else "union", "timezone": zone, "occasion_start": "2024-10-19"}
    survey = quietly(records, cameras, occasion=f"{length}h", event_gap="0s", **keywords)

    def visit(number, hour):
        local = (EPOCH + pd.Timedelta(hours=hour)).tz_convert(zone).tz_localize(None)
        return cameras["site"][number], (local - pd.Timestamp("2024-10-19")) // pd.Timedelta(hours=length) + 1

    active = {(n * summed, visit(n, hour), hour) for n, found in enumerate(working) for hour in found}
    effort = {key: count / 24 for key, count in Counter(key for _, key, _ in active).items()}
    assert survey.visits.set_index(["site", "visit"])["effort"].to_dict() == pytest.approx(effort)
    inside = [(*visit(n, hour), name, hour) for n, name, hour in seen if hour in working[n]]
    found = survey.to_frame().query("y > 0").set_index(["site", "visit", "species"])["y"].to_dict()
    assert found == Counter(event[:3] for event in set(inside))
    assert len(survey.excluded) == len(seen) - len(inside)


@settings(max_examples=10)
@given(deployments, photos, st.integers(0, 99))
def test_the_order_of_rows_and_columns_does_not_matter(deployed, taken, seed):
    sources = tables(deployed, taken)[:2]
    shuffled = [
        t.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed) for t in sources
    ]
    assert quietly(*shuffled, occasion=2, event_gap="3h") == quietly(*sources, occasion=2, event_gap="3h")

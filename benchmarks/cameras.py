"""Reading camera records, beside pandas.read_csv on the same file."""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measuring import run
from benchmarks.pages import markdown_table

DEPLOYMENTS, SPECIES, DAYS = 2_000, 30, 60
SIZES = (100_000, 1_000_000)
REPEATS = 3


def _write(folder, count, layout):
    """Three bare columns, which pandas reads fastest, or all the columns of a Wildlife Insights export."""
    rng = np.random.default_rng(1)
    ids = np.array([f"D{number:04}" for number in range(DEPLOYMENTS)])
    starts = np.datetime64("2024-03-01") + rng.integers(0, 200, DEPLOYMENTS).astype("m8[D]")
    cameras = {
        "deployment_id": ids,
        "placename": [f"S{number // 2:04}" for number in range(DEPLOYMENTS)],
        "longitude": rng.uniform(-88, -87, DEPLOYMENTS // 2).repeat(2),
        "latitude": rng.uniform(41, 42, DEPLOYMENTS // 2).repeat(2),
        "start_date": starts,
        "end_date": starts + np.timedelta64(DAYS, "D"),
    }
    pd.DataFrame(cameras).to_csv(folder / "deployments.csv", index=False)
    at = rng.integers(0, DEPLOYMENTS, count)
    records = pd.DataFrame(
        {
            "deployment_id": ids[at],
            "species": np.array([f"species{n}" for n in range(SPECIES)])[rng.integers(0, SPECIES, count)],
            "timestamp": starts[at] + rng.integers(0, DAYS * 86_400, count).astype("m8[s]"),
        }
    )
    if layout == "Wildlife Insights":
        image = pd.Series([rng.bytes(16).hex() for _ in range(count)])
        records = records.assign(
            project_id=2003123,
            image_id=image,
            filename=image.str[:8] + ".JPG",
            location="gs://camera_project_main/deployment/" + records["deployment_id"] + "/" + image + ".jpg",
            is_blank=0,
            identified_by="Computer vision",
            wi_taxon_id="990ae9dd-7a59-4344-afcb-1b7b21368000",
            **{"class": "Mammalia", "order": "Carnivora", "family": "Felidae", "genus": "Felis"},
            common_name="Common " + records["species"],
            number_of_objects=1,
            age="Unknown",
            sex="Unknown",
            highlighted="false",
            license="CC-BY",
            **dict.fromkeys(["uncertainty", "animal_recognizable", "individual_id", "markings"], ""),
        )
    records.to_csv(folder / "images.csv", index=False)


def _least_cpu(reader, folder):
    from occzoo.readers.cameras import read_camera_data

    seconds = []
    for _ in range(REPEATS):
        start = time.process_time()
        read_camera_data(folder) if reader == "occzoo" else pd.read_csv(folder / "images.csv")
        seconds.append(time.process_time() - start)
    return min(seconds)


def _measure(reader, folder):
    usage, output = run([sys.executable, "-m", "benchmarks.cameras", reader, folder])
    return json.loads(output), usage.peak_mb


def camera_records():
    """Camera records: 2,000 deployments and 30 species, read into weekly occasions"""
    rows = []
    for layout in ("Three columns", "Wildlife Insights"):
        for count in SIZES:
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                _write(folder, count, layout)
                (ours, our_peak), (theirs, their_peak) = (_measure(r, folder) for r in ("occzoo", "pandas"))
                size = (folder / "images.csv").stat().st_size
            if count == SIZES[0]:
                smallest = ours
            rows.append(
                {
                    "Layout": layout,
                    "Records": f"{count:,}",
                    "File MB": f"{size / 1e6:.0f}",
                    "read_camera_data CPU s": f"{ours:.2f}",
                    "read_csv CPU s": f"{theirs:.2f}",
                    "Times read_csv": f"{ours / theirs:.1f}",
                    f"Times {SIZES[0]:,} records": f"{ours / smallest:.1f}",
                    "Peak MB": f"{our_peak:,.0f}",
                    "read_csv peak MB": f"{their_peak:,.0f}",
                }
            )
    return markdown_table(rows)


if __name__ == "__main__":
    print(json.dumps(_least_cpu(sys.argv[1], Path(sys.argv[2]))) if sys.argv[1:] else camera_records())

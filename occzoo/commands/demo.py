"""An example analysis on simulated cameras: foxes that shun coyotes in the forest and meet them in town."""

from pathlib import Path

import numpy as np
import pandas as pd

from occzoo.commands.analyses import compare_specs, comparison_outputs, describe_fit, description_outputs
from occzoo.files import require_writable, write_file
from occzoo.inference.batches import InProcess
from occzoo.readers import design
from occzoo.results.fit import Fit
from occzoo.zoo.cooccurrence import Cooccurrence

TRUTH = {
    ("occupancy", "coyote", "Intercept"): -0.6,
    ("occupancy", "coyote", "forest"): 0.03,
    ("occupancy", "fox", "Intercept"): 0.2,
    ("occupancy", "fox", "forest"): 0.01,
    ("interaction", "coyote:fox", "Intercept"): 1.2,
    ("interaction", "coyote:fox", "forest"): -0.05,
    ("detection", "coyote", "Intercept"): -1.2,
    ("detection", "coyote", "trail[on]"): 0.9,
    ("detection", "fox", "Intercept"): -0.6,
    ("detection", "fox", "trail[on]"): 0.5,
    ("detection_interaction", "fox|coyote", "Intercept"): -0.8,
}

_SPEC = """\
[data]
detections = "detections.csv"
sites = "sites.csv"

[model]
kind = "cooccurrence"
occupancy = "~ forest"
detection = "~ trail"
{interactions}

[fit]
seed = 1
"""
_INTERACTIONS = {
    "separate": "interaction = false",
    "interacting": 'interaction = "~ forest"',
    "fox_hides": 'interaction = "~ forest"\ndetection_model = "directional"\n'
    'detection_interaction."fox|coyote" = "~ 1"',
}


def example_tables(n_sites: int = 250, weeks: int = 8, seed: int = 1) -> dict[str, pd.DataFrame]:
    """A wide table of weekly detections, and the sites with their forest cover in per cent."""
    rng = np.random.default_rng(seed)
    sites = pd.DataFrame(
        {
            "site": [f"cam{number:03d}" for number in range(1, n_sites + 1)],
            "forest": rng.uniform(0, 100, n_sites).round(),
            "trail": rng.choice(["off", "on"], n_sites),
        }
    )
    model = Cooccurrence("~ forest", "~ forest", "~ trail", {"fox|coyote": "~ 1"}, "directional")
    records = model.simulate(design(sites, visits=weeks, species=["coyote", "fox"]), TRUTH, seed).to_frame()
    weeks_working = dict(
        zip(sites["site"], rng.choice([weeks, weeks - 1, weeks - 3], n_sites, p=[0.8, 0.1, 0.1]), strict=True)
    )
    records = records[records["visit"] <= records["site"].map(weeks_working)]
    wide = records.pivot(index=["species", "site"], columns="visit", values="y").astype("Int64")
    return {"detections": wide.add_prefix("week_").reset_index(), "sites": sites}


def write_example(folder: Path, overwrite: bool = False) -> list[Path]:
    """Write the tables and the specs, and return the specs' paths."""
    texts = {
        f"{name}.csv": table.to_csv(index=False, na_rep="NA", lineterminator="\n")
        for name, table in example_tables().items()
    }
    texts |= {f"{name}.toml": _SPEC.format(interactions=lines) for name, lines in _INTERACTIONS.items()}

    def is_ours(path: Path) -> bool:
        return path.read_bytes() == texts[path.name].encode()

    require_writable({folder / name: is_ours for name in texts}, overwrite)
    for name, text in texts.items():
        write_file(folder / name, text.encode, is_ours, overwrite)
    return [folder / f"{name}.toml" for name in _INTERACTIONS]


def run_demo(out: Path, overwrite: bool) -> tuple[pd.DataFrame, Fit]:
    """The comparison, and its best fit, which also gets figures and a report."""
    outputs = comparison_outputs(_INTERACTIONS, out)
    for name in _INTERACTIONS:
        outputs |= description_outputs(out / name)
    require_writable(outputs, overwrite)
    table, fits = compare_specs(write_example(out, overwrite), out, InProcess(), overwrite)
    best = table.index[0]
    describe_fit(fits[best], out / best, table, overwrite)
    return table, fits[best]

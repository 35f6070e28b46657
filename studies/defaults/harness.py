"""Simulating, fitting and scoring each row's surveys in a pool of processes."""

import json
import re
import time
import traceback
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from loky import ProcessPoolExecutor

import occzoo as oz
from studies.defaults.table import progress_lines

SAMPLING = {"chains": 2, "draws": 300, "cores": 1, "progressbar": False}


def simulate(row, number):
    return row.simulate(np.random.default_rng([number, *(row.seeded_as or row.name).encode()]), row.plan)


def survey_of(simulated):
    if simulated.sources:
        return oz.combine({name: survey_of(each) for name, each in simulated.sources.items()}, by="source")
    return oz.read_survey(*simulated.tables(), **simulated.roles)


def score_survey(row, number):
    """One survey's record. A fit that is refused, or that fails, has its error and no scores."""
    start, simulated = time.process_time(), simulate(row, number)
    record = {"number": number, "warnings": [], "scores": {}}
    try:
        with warnings.catch_warnings(action="ignore", category=oz.OcczooWarning):
            fit = row.model.fit(survey_of(simulated), seed=number, **SAMPLING)
            record |= {"warnings": fit.warnings, "r_hat": float(fit.summary()["r_hat"].max())}
            record["scores"] = {each.name: each.score(fit, simulated) for each in row.quantities}
    except oz.InputError as error:
        record["refused"] = str(error)
    except Exception:
        record["failed"] = traceback.format_exc()
    return record | {"seconds": time.process_time() - start}


def study(rows, surveys, workers=None, store=None):
    """Each row with its surveys' records. Those in the folder `store` are reused, and new ones are added to it."""
    results = []
    with ProcessPoolExecutor(workers, env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}) as pool:
        for row in rows:
            path = store and Path(store, re.sub(r"\W+", "-", row.name.lower()) + ".json")
            records = json.loads(path.read_text()) if path and path.exists() else []
            records += pool.map(partial(score_survey, row), range(len(records), surveys))
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
                unfinished = path.with_suffix(".part")
                unfinished.write_text(json.dumps(records, indent=1))
                unfinished.replace(path)
            results.append((row, records[:surveys]))
            print(*progress_lines(*results[-1]), sep="\n", flush=True)
    return results

"""occzoo alone, on large inputs. As a script, it runs one job and prints what it timed as JSON."""

import json
import sys
import time
import warnings

import numpy as np
import pandas as pd

import occzoo as oz
from benchmarks import analyses


def big_map(cells):
    model, survey = analyses.spatial()
    fit, rng = model.fit(survey, seed=1, progressbar=False), np.random.default_rng(1)
    table = pd.DataFrame(rng.uniform(-0.9, 0.9, (cells, 3)), columns=["east", "north", "forest"])
    table.loc[::100, "forest"] = np.nan
    start = time.process_time()
    predicted = fit.predict("occupancy", table, progressbar=False)
    assert predicted["mean"].isna().equals(table["forest"].isna())
    return {"seconds": time.process_time() - start}


if __name__ == "__main__":
    warnings.simplefilter("ignore", oz.OcczooWarning)
    print(json.dumps(globals()[sys.argv[1]](*map(int, sys.argv[2:]))))

"""Wherever method="laplace" is accepted, on the surveys of the study `defaults`, does it agree with NUTS?"""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from loky import ProcessPoolExecutor

import occzoo as oz
from benchmarks.pages import markdown_table
from occzoo.inference.laplace import Failure, approximate
from occzoo.inference.settings import Settings
from occzoo.model.binding import BoundModel
from occzoo.progress import showing
from studies.defaults.further_rows import FURTHER_ROWS
from studies.defaults.harness import simulate, survey_of
from studies.defaults.rows import ROWS
from studies.defaults.structured_rows import STRUCTURED_ROWS

SURVEYS = 10
SHIFT, WIDTH, SHARE, WORST_SHIFT = 0.15, 0.15, 0.95, 0.5


def compared(row, number):
    """A row for each coefficient, or none if the approximation is not accepted."""
    survey, options = survey_of(simulate(row, number)), {"seed": number, "cores": 1, "progressbar": False}
    with warnings.catch_warnings(action="ignore", category=oz.OcczooWarning), showing(False):
        # Tried alone first, to spare the run of NUTS that would follow a failure.
        if isinstance(approximate(BoundModel(row.model, survey), Settings(number, cores=1)), Failure):
            return None
        try:
            if (fit := row.model.fit(survey, method="laplace", **options)).algorithm != "laplace":
                return None
        except oz.InputError:
            return None
        quick, exact = (
            each.summary(level=0.9) for each in (fit, row.model.fit(survey, draws=2000, **options))
        )
    widths = [each["upper"] - each["lower"] for each in (quick, exact)]
    errors = {"shift": (quick["median"] - exact["median"]) / exact["sd"], "width": widths[0] / widths[1] - 1}
    return pd.DataFrame(errors).abs().assign(row=row.name, number=number)


def _line(name, tried, table):
    return {
        "Models": name,
        "Accepted": f"{len(table.groupby(['row', 'number']))} of {tried}",
        "Coefficients": f"{len(table):,}",
        f"Medians within {SHIFT} sd": f"{(table['shift'] < SHIFT).mean():.1%}",
        f"Widths within {WIDTH:.0%}": f"{(table['width'] < WIDTH).mean():.1%}",
        "Largest shift, in sds": f"{table['shift'].max():.2f}",
    }


def run(surveys=SURVEYS):
    rows, found = [*ROWS, *FURTHER_ROWS, *STRUCTURED_ROWS], []
    with ProcessPoolExecutor(env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}) as pool:
        for row in rows:
            if own := [each for each in pool.map(partial(compared, row), range(surveys)) if each is not None]:
                print(*_line(row.name, surveys, pd.concat(own)).values(), sep=" | ", flush=True)
            found += own
    table = pd.concat(found)
    passed = (
        np.mean((table["shift"] < SHIFT) & (table["width"] < WIDTH)) >= SHARE
        and table["shift"].max() < WORST_SHIFT
    )
    return markdown_table([_line(f"All {len(rows)} rows", surveys * len(rows), table)]), passed

"""The study `defaults` for scores, removals, distances and sources, with scores beside thresholds."""

import os

from benchmarks.pages import markdown_table
from studies.defaults import STORE_VARIABLE, SURVEYS
from studies.defaults.further_rows import FURTHER_ROWS, SCORES, THRESHOLDS, thresholded
from studies.defaults.harness import study
from studies.defaults.rows import OCCUPANCY
from studies.defaults.table import report, scored


def run():
    store = os.environ.get(STORE_VARIABLE)
    results = study(FURTHER_ROWS, SURVEYS, store=store)
    cut = study([thresholded(row, each) for row in SCORES for each in THRESHOLDS], SURVEYS, store=store)
    records = {row.name: own for row, own in [*results, *cut]}

    def shown(row):
        _, bias, coverage = scored(OCCUPANCY, records[row.name])
        return f"{bias:+z.2f} ({coverage:.0%})"

    beside = markdown_table(
        {"Case": row.name, "`Scores`": shown(row)}
        | {f"Threshold of {each}": shown(thresholded(row, each)) for each in THRESHOLDS}
        for row in SCORES
    )
    text, passed = report(results)
    return (
        f"{text}\n\nThe bias of mean occupancy, and its coverage, on the same recordings:\n\n{beside}",
        passed,
    )

"""Running a contender in a process of its own, and what it cost."""

import os
import subprocess
import tempfile
import time
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Usage:
    cpu: float  # seconds, child processes included
    wall: float
    peak_mb: float  # of the largest process

    def __add__(self, other):
        return Usage(self.cpu + other.cpu, self.wall + other.wall, max(self.peak_mb, other.peak_mb))


@dataclass(frozen=True)
class Result:
    tool: str
    usage: Usage  # from the start to the answer
    sampling_cpu: float | None = None  # warm-up included, compilation not
    least_ess: float | None = None
    worst_r_hat: float | None = None
    note: str = ""

    @property
    def ess_per_second(self):
        return self.least_ess / self.sampling_cpu if self.least_ess else None


def run(command, cwd=None, **environment):
    """The command's usage and its output. GNU time starts it, so that our own memory is not counted."""
    with tempfile.NamedTemporaryFile("r") as report:
        start = time.perf_counter()
        done = subprocess.run(
            ["time", "-o", report.name, "-f", "%U %S %M", *map(str, command)],
            cwd=cwd,
            env=os.environ | {name: str(value) for name, value in environment.items()},
            capture_output=True,
            text=True,
            check=False,
        )
        wall = time.perf_counter() - start
        if done.returncode:
            raise RuntimeError(f"{command} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        user, system, kilobytes = map(float, report.read().split())
    return Usage(user + system, wall, kilobytes / 1024), done.stdout


def mixing(draws):
    """The least bulk ESS and the largest R-hat of chain-by-draw-by-parameter draws."""
    from arviz_stats.base import array_stats

    by_parameter = np.moveaxis(draws, 2, 0)
    return float(array_stats.ess(by_parameter).min()), float(array_stats.rhat(by_parameter).max())

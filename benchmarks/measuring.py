"""Running a contender in a process of its own, and what it cost."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

import numpy as np

MOST_ERRORS_APART = 5  # Monte Carlo standard errors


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
    means: np.ndarray | None = None  # of the posterior, in the order of occzoo's parameters
    sds: np.ndarray | None = None

    @classmethod
    def averaged(cls, tool, usage, runs, note=""):
        """Each run is its sampling CPU time, and then its draws as `described`."""
        cpu, ess, r_hat, means, sds = map(np.array, zip(*runs, strict=True))
        return cls(tool, usage, cpu.mean(), ess.mean(), r_hat.max(), note, means.mean(0), sds.mean(0))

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


def described(draws):
    """The least bulk ESS, the largest R-hat, and the means and sds of chain-by-draw-by-parameter draws."""
    from arviz_stats.base import array_stats

    by_parameter = np.moveaxis(draws, 2, 0)
    mixing = float(array_stats.ess(by_parameter).min()), float(array_stats.rhat(by_parameter).max())
    return *mixing, draws.mean(axis=(0, 1)).tolist(), draws.std(axis=(0, 1)).tolist()


def run_job(script, *arguments):
    """The figures that one of these scripts prints as JSON, with its `peak` MB and its whole `usage`."""
    usage, output = run([sys.executable, "-m", f"benchmarks.{script}", *arguments])
    return json.loads(output) | {"peak": usage.peak_mb, "usage": usage}


def of_one_posterior(ours, *others):
    """These results, provided that their means agree: speeds on different posteriors say nothing."""
    for other in others:
        apart = np.abs(other.means - ours.means) / ours.sds
        if not apart.max() < MOST_ERRORS_APART * (1 / ours.least_ess + 1 / other.least_ess) ** 0.5:
            raise RuntimeError(
                f"The means of {other.tool} ({other.note}) and {ours.tool} differ by {apart.round(2)} posterior "
                "sds. Give the two the same data, priors and order of parameters."
            )
    return [ours, *others]

"""occzoo and its peers, each from a cold start to an answer."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.measuring import Result, described, run

PROGRAMS = Path(__file__).parent / "programs"
PEERS = Path(os.environ.get("OCCZOO_PEERS", Path(__file__).parents[1] / ".peers")).resolve()
CHAINS = 4
# OpenMP's threads spin as they wait for each other, which on a busy machine multiplies unmarked's CPU time.
ONE_THREAD = {"OMP_NUM_THREADS": 1, "OPENBLAS_NUM_THREADS": 1}


class StanSettings(NamedTuple):
    name: str
    compiler: list[str]  # in place of conda's flags, which are for a processor of 2004
    make: list[str]
    sample: str


STAN_SETTINGS = [
    StanSettings(
        "tuned",
        ["CXXFLAGS=-march=native", "CPPFLAGS=-DNDEBUG"],
        ["STANCFLAGS=--O1", "STAN_NO_RANGE_CHECKS=true"],
        "num_warmup=400 algorithm=hmc metric=dense_e",
    ),
    StanSettings("default settings", [], [], ""),
]


def in_peers(*command):
    return ["micromamba", "run", "-p", PEERS, *command]


def occzoo(name, repeats=3, cold=False):
    """With no `repeats`, one run from the start serves for both the answer and the sampling."""
    script = [sys.executable, "-m", "benchmarks.analyses"]
    runs = json.loads(run([*script, "sampling", name, repeats])[1])
    usage, output = run([*script, "answer", name])
    results = [Result.averaged("occzoo", usage, runs or [json.loads(output.splitlines()[-1])])]
    if cold:
        with tempfile.TemporaryDirectory() as cache:
            usage, _ = run([*script, "answer", name], OCCZOO_CACHE=cache, NUMBA_CACHE_DIR=cache)
        results.append(Result.averaged("occzoo, empty cache", usage, runs))
    return results


def stan(program, data, repeats=3):
    """A result for each of Stan's settings."""
    return [_stan(program, data, settings, repeats) for settings in STAN_SETTINGS]


def _stan(program, data, settings, repeats):
    """Build, then sample four chains, on every core."""
    # Precompiled headers are CmdStan's default, which conda's build turns off.
    make = ["env", *settings.compiler, "make", "-C", PEERS / "bin" / "cmdstan", "PRECOMPILED_HEADERS=true"]
    make = in_peers(*make, *settings.make)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # The headers and main() are compiled once for all models, and are not counted.
        shared = run([*make, "-s", "print-PRECOMPILED_MODEL_HEADER", "print-CMDSTAN_MAIN_O"])[1]
        run([*make, *(line.split(" = ")[1] for line in shared.splitlines())])
        shutil.copy(PROGRAMS / f"{program}.stan", folder)
        (folder / "data.json").write_text(
            json.dumps({key: np.asarray(value).tolist() for key, value in data.items()})
        )
        build, _ = run([*make, folder / program])
        runs = []
        for seed in range(1, repeats + 1):
            chain = f"./{program} sample {settings.sample} id={{}} random seed={seed}"
            chain += " data file=data.json output file={}.csv"
            usage, _ = run(
                ["sh", "-c", f"seq {CHAINS} | xargs -P {os.cpu_count()} -I {{}} {chain}"], cwd=folder
            )
            tables = [pd.read_csv(folder / f"{number + 1}.csv", comment="#") for number in range(CHAINS)]
            draws = np.array([table.filter(regex="[^_]$") for table in tables])
            runs.append([usage.cpu, *described(draws)])
        return Result.averaged("Stan", build + usage, runs, settings.name)


def in_r(program, folder, **data):
    (folder / "data.R").write_text(r_dump(data))
    return run(in_peers("Rscript", PROGRAMS / f"{program}.R"), cwd=folder, **ONE_THREAD)


def nimble(program, data):
    with tempfile.TemporaryDirectory() as name:
        return _from_files("NIMBLE", *in_r(program, Path(name), **data), Path(name))


def unmarked(program, data, note="point estimate"):
    """The program ends by printing optim's convergence code."""
    with tempfile.TemporaryDirectory() as name:
        usage, output = in_r(program, Path(name), **data)
    return Result("unmarked", usage, note=note + ", not converged" * (output.split()[-1] != "0"))


def biolith(program, data, *before):
    """`before` is a command that runs it."""
    with tempfile.TemporaryDirectory() as name:
        np.savez(Path(name) / "data.npz", **data)
        python = PEERS / "biolith" / "bin" / "python"
        usage, output = run([*before, python, PROGRAMS / f"{program}_biolith.py"], cwd=name, PYTHONPATH="")
        return _from_files("biolith", usage, output, Path(name))


def _from_files(tool, usage, output, folder):
    """The program writes draws.csv, and prints its sampling CPU time."""
    draws = np.loadtxt(folder / "draws.csv", delimiter=",")
    by_chain = draws.reshape(CHAINS, -1, draws.shape[1])
    return Result.averaged(tool, usage, [[float(output.split()[-1]), *described(by_chain)]])


def r_dump(values):
    """Arrays as R source, which JAGS reads too."""
    lines = []
    for name, value in values.items():
        array = np.asarray(value, dtype=float)
        numbers = f"c({', '.join(map(repr, array.ravel(order='F').tolist()))})"
        shaped = f"structure({numbers}, .Dim = c({', '.join(map(str, array.shape))}))"
        lines.append(f"`{name}` <- {shaped if array.ndim > 1 else numbers}")
    return "\n".join(lines) + "\n"


def jags(program, data, start, monitored, note, modules, iterations=5000):
    """Four chains, each after 1,000 iterations of adaptation. JAGS has no compilation to speak of."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "data.R").write_text(r_dump(data))
        script = [
            *(f"load {module}" for module in modules),
            f'model in "{PROGRAMS / program}.jags"',
            'data in "data.R"',
            f"compile, nchains({CHAINS})",
        ]
        for chain in range(1, CHAINS + 1):
            (folder / f"{chain}.R").write_text(
                r_dump(start | {".RNG.seed": chain}) + '`.RNG.name` <- "base::Mersenne-Twister"\n'
            )
            script.append(f'parameters in "{chain}.R", chain({chain})')
        script += [
            "initialize",
            "adapt 1000",
            *(f"monitor {each}" for each in monitored),
            f"update {iterations}",
            "coda *",
        ]
        (folder / "run.cmd").write_text("\n".join([*script, "exit", ""]))
        usage, _ = run(in_peers("jags", "run.cmd"), cwd=folder, **ONE_THREAD)
        chains = [
            np.loadtxt(folder / f"CODAchain{chain + 1}.txt")[:, 1].reshape(-1, iterations).T
            for chain in range(CHAINS)
        ]
        return Result.averaged("JAGS", usage, [[usage.cpu, *described(np.array(chains))]], note)

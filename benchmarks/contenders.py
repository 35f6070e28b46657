"""occzoo and its peers, each from a cold start to an answer."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measuring import Result, mixing, run

PROGRAMS = Path(__file__).parent / "programs"
PEERS = Path(os.environ.get("OCCZOO_PEERS", Path(__file__).parents[1] / ".peers")).resolve()
CHAINS = 4


def in_peers(*command):
    return ["micromamba", "run", "-p", PEERS, *command]


def _averaged(tool, usage, runs, note=""):
    cpu, ess, r_hat = np.array(runs).T
    return Result(tool, usage, float(cpu.mean()), float(ess.mean()), float(r_hat.max()), note)


def occzoo(name, repeats=3, cold=False):
    """With no `repeats`, one run from the start serves for both the answer and the sampling."""
    script = [sys.executable, "-m", "benchmarks.analyses"]
    runs = json.loads(run([*script, "sampling", name, repeats])[1])
    usage, output = run([*script, "answer", name])
    results = [_averaged("occzoo", usage, runs or [json.loads(output.splitlines()[-1])])]
    if cold:
        with tempfile.TemporaryDirectory() as cache:
            usage, _ = run([*script, "answer", name], OCCZOO_CACHE=cache, NUMBA_CACHE_DIR=cache)
        results.append(_averaged("occzoo, empty cache", usage, runs))
    return results


def stan(program, data, repeats=3):
    """Build, then sample four chains with CmdStan's defaults, on every core."""
    with tempfile.TemporaryDirectory() as name:
        folder, make = Path(name), ["make", "-C", PEERS / "bin" / "cmdstan"]
        run(in_peers(*make, "examples/bernoulli/bernoulli"))  # CmdStan's once-only set-up is not counted
        shutil.copy(PROGRAMS / f"{program}.stan", folder)
        (folder / "data.json").write_text(
            json.dumps({key: np.asarray(value).tolist() for key, value in data.items()})
        )
        build, _ = run(in_peers(*make, folder / program))
        runs = []
        for seed in range(1, repeats + 1):
            chain = f"./{program} sample id={{}} random seed={seed} data file=data.json output file={{}}.csv"
            usage, _ = run(
                ["sh", "-c", f"seq {CHAINS} | xargs -P {os.cpu_count()} -I {{}} {chain}"], cwd=folder
            )
            tables = [pd.read_csv(folder / f"{number + 1}.csv", comment="#") for number in range(CHAINS)]
            runs.append([usage.cpu, *mixing(np.array([table.filter(regex="[^_]$") for table in tables]))])
        return [_averaged("Stan", build + usage, runs)]


def r_script(tool, program, data, note=""):
    """An R program that reads data.R, and prints its sampling CPU time. Any draws go to draws.csv."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "data.R").write_text(r_dump(data))
        usage, output = run(
            in_peers("Rscript", PROGRAMS / f"{program}.R"), cwd=folder, OPENBLAS_NUM_THREADS=1
        )
        return _from_files(tool, usage, output, folder, note)


def biolith(data):
    with tempfile.TemporaryDirectory() as name:
        np.savez(Path(name) / "data.npz", **data)
        python = PEERS / "biolith" / "bin" / "python"
        usage, output = run([python, PROGRAMS / "oven_biolith.py"], cwd=name, PYTHONPATH="")
        return _from_files("biolith", usage, output, Path(name), "its own Normal priors")


def _from_files(tool, usage, output, folder, note):
    if not (folder / "draws.csv").exists():
        return Result(tool, usage, note=note)
    draws = np.loadtxt(folder / "draws.csv", delimiter=",")
    return Result(
        tool, usage, float(output.split()[-1]), *mixing(draws.reshape(CHAINS, -1, draws.shape[1])), note
    )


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
        usage, _ = run(in_peers("jags", "run.cmd"), cwd=folder)
        chains = [
            np.loadtxt(folder / f"CODAchain{chain + 1}.txt")[:, 1].reshape(-1, iterations).T
            for chain in range(CHAINS)
        ]
        return Result("JAGS", usage, usage.cpu, *mixing(np.array(chains)), note)

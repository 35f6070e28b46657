"""What a kernel buys, beside its observation's definition and beside the whole PyMC graph."""

import time
import timeit
from dataclasses import replace

import numpy as np
import pandas as pd

import occzoo as oz
from benchmarks import analyses
from benchmarks.pages import markdown_table
from benchmarks.scaling import gradient_ms, simulated
from occzoo import observations as obs


def _analyses():
    _, birds = analyses.oven_as_peers()
    detections = obs.Detections("~ day1 + day2 + tod1")
    yield "Detections: 373 sites", oz.Occupancy("~ Elevation1 + Elevation2", observation=detections), birds
    yield "Scores: 100,000 recordings", *analyses.scores()
    removals = oz.NMixture("~ forest", observation=obs.Removals("~ forest"))
    yield "Removals: 70 sites", removals, _counted(removals, 70, visits=4)
    distances = oz.NMixture("~ forest", observation=obs.Distances("~ forest", breaks=[0, 1, 2, 3]))
    yield "Distances: 300 sites", distances, _counted(distances, 300, visits=3)


def _counted(model, sites, visits):
    table = pd.DataFrame({"site": range(sites), "forest": np.random.default_rng(1).normal(size=sites)})
    return simulated(model, oz.design(table, visits=visits))


def _without_kernel(model):
    """A subclass inherits no kernel."""
    plain = type("Plain", (type(model.observation),), {})
    return replace(model, observation=plain(**model.observation.settings()))


def _graph_ms(model, survey):
    graph = model.build(survey, most_individuals=20 if model.state_kind == "number" else None)
    start = time.process_time()
    gradient, point = graph.compile_dlogp(), graph.initial_point()
    gradient(point)
    compiling = time.process_time() - start
    return 1000 * min(timeit.repeat(lambda: gradient(point), number=1, repeat=30)), compiling


def definitions():
    """Definitions and kernels: milliseconds a gradient"""
    rows = []
    for name, model, survey in _analyses():
        kernel, defined = gradient_ms(model, survey), gradient_ms(_without_kernel(model), survey)
        graph, compiling = _graph_ms(model, survey)
        rows.append(
            {
                "Observation": name,
                "Kernels": f"{kernel:.3g}",
                "The observation's definition": f"{defined:.3g} ({defined / kernel:.1f}x)",
                "The PyMC graph": f"{graph:.3g} ({graph / kernel:.1f}x)",
                "CPU s to compile the graph": f"{compiling:.0f}",
            }
        )
    return markdown_table(rows)

"""A zoo of Bayesian occupancy models."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that the command line starts at once.
_HOMES = {
    "InputError": "errors",
    "OcczooWarning": "errors",
    "Survey": "survey",
    "combine": "survey.combining",
    "design": "readers",
    "read_survey": "readers",
    "read_r": "readers.r_objects",
    "read_camera_data": "readers.cameras",
    "read_ebird": "readers.ebird",
    "read_acoustic_data": "readers.acoustics",
    "simulate_camera_export": "zoo.camera_exports",
    "Prior": "predictors.priors",
    "Occupancy": "zoo.occupancy",
    "Cooccurrence": "zoo.cooccurrence",
    "Dynamic": "zoo.dynamic",
    "Autologistic": "zoo.autologistic",
    "DynamicCooccurrence": "zoo.dynamic_cooccurrence",
    "RoyleNichols": "zoo.abundance",
    "NMixture": "zoo.abundance",
    "Community": "zoo.community",
    "FalsePositive": "zoo.false_positive",
    "MultiState": "zoo.multistate",
    "MultiScale": "zoo.multiscale",
    "TimeToDetection": "zoo.time_to_detection",
    "CountDetection": "zoo.count_detection",
    "simulate_landscape": "zoo.landscapes",
    "read_raster": "results.rasters",
    "write_raster": "results.rasters",
    "Fit": "results.fit",
    "load": "results.storage",
    "compare": "criticism.comparison",
    "predict_stacked": "criticism.stacking",
    "power": "criticism.power",
    "calibrate": "criticism.calibration",
    "fit_many": "results.model_sets",
    "plot_comparison": "display.comparison",
    "read_spec": "spec",
}
__all__ = [*_HOMES, "datasets"]


def __getattr__(name: str) -> Any:
    if name == "datasets":
        return import_module("occzoo.datasets")
    if name not in _HOMES:
        raise AttributeError(f"module 'occzoo' has no attribute {name!r}")
    return getattr(import_module(f"occzoo.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

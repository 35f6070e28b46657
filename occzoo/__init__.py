"""A zoo of Bayesian occupancy models."""

import lazy_loader

__version__ = "0.2.0"

# The names are in __init__.pyi, where editors see them. They load on first use, so the command line starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""A model in general: its rows, its likelihood, its PyMC graph and its quantities."""

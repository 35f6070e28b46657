"""Sampling, its diagnostics, and the PyMC graph."""

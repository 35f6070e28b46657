"""Simulation studies too long for the tests. Run `python -m studies --help`."""

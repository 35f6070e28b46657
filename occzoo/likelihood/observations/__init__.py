"""Observation processes: what a visit records, given the state."""

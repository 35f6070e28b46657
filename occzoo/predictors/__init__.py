"""Formulas, the terms that they hold, and the priors on their coefficients."""

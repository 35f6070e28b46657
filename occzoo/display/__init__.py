"""Figures, notebook views and reports."""

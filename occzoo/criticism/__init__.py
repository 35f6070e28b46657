"""Comparison of fits, and checks of them."""

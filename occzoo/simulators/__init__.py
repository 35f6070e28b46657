"""Whole studies with a known truth: camera exports and landscapes."""

"""A fit, and what it gives: summaries, predictions and files."""

"""The command line, its specs and the demo."""

"""State processes: what is at a site."""

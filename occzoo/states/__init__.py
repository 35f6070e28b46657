"""States: what is at a site. Each file has a definition, and a kernel that computes it faster."""

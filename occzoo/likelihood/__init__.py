"""State processes, observation processes and the sums over states. Arrays only."""

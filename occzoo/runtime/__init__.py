"""How kernels are compiled, cached and run. No statistics."""

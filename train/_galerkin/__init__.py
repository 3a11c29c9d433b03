"""The Galerkin solver. It works on the host in float64, with NumPy and SciPy."""

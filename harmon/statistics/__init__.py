"""Statistical measures and hypothesis tests on NumPy arrays."""

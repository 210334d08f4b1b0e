"""Linear models and `Matrix`."""

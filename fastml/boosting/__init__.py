"""Gradient boosting. The public names are in `fastml`."""

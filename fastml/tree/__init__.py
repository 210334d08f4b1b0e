"""Exact decision trees. The public names are in `fastml`."""

"""Random forests. The public names are in `fastml`."""

"""Products, least squares and descent."""

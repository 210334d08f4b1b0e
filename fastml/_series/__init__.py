"""Models of whole series."""

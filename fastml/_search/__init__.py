"""Chooses tests and settings by trying them on held-out training rows."""

"""Shapley values, and the table of nodes."""

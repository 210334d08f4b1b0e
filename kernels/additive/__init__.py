"""Fits and evaluates additive models: a table of effects for each column, and for some pairs."""

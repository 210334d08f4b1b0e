"""Writes a model as one SELECT that both SQLite and DuckDB run."""

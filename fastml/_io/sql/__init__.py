"""A model as a query that SQLite and DuckDB both run."""

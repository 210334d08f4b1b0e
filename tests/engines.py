"""Runs a query on a frame, in real SQLite and DuckDB."""

import sqlite3
from contextlib import closing

import duckdb


def in_sqlite(frame, query):
    with closing(sqlite3.connect(":memory:")) as connection:
        frame.to_sql("data", connection, index=False)
        return connection.execute(query).fetchall()


def in_duckdb(frame, query):
    with duckdb.connect() as connection:
        return connection.register("data", frame).execute(query).fetchall()

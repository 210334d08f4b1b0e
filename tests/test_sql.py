"""Queries, in real SQLite and DuckDB."""

import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import mixed
import numpy as np
import pandas as pd
import pytest

import fastml
from fastml._export.sql import trees
from fastml._export.sql.query import double
from fastml._trees.kinds import KINDS


def in_sqlite(frame, query):
    with closing(sqlite3.connect(":memory:")) as connection:
        frame.to_sql("data", connection, index=False)
        return connection.execute(query).fetchall()


def in_duckdb(frame, query):
    with duckdb.connect() as connection:
        return connection.register("data", frame).execute(query).fetchall()


ENGINES = pytest.mark.parametrize("run", [in_sqlite, in_duckdb])


def assert_agrees(run, model, X):
    found = pd.DataFrame(run(X, model.to_sql()))
    if hasattr(model, "classes_"):
        assert found.pop(0).tolist() == model.predict(X).tolist()
    expected = getattr(model, "predict_proba", model.predict)(X).reshape(len(X), -1)
    np.testing.assert_allclose(found.to_numpy(float), expected, rtol=1e-11, atol=1e-11)


@ENGINES
@pytest.mark.parametrize("name", mixed.MODELS)
def test_every_model(run, name, tmp_path):
    mixed.fitted(name).save(tmp_path / "model")
    assert_agrees(run, fastml.load(tmp_path / "model"), mixed.rows(name, 1))


def test_those_models_have_every_kind_of_test():
    models = [mixed.fitted(name) for name in mixed.MODELS if name != "linear"]
    assert {kind for model in models for kind in model._trees.nodes["kind"]} == {
        k.code for k in KINDS
    }


@ENGINES
def test_deep_wide_and_many(run):
    X = pd.DataFrame({"x": np.arange(1500.0)})
    assert_agrees(run, fastml.TreeClassifier().fit(X, X.x % 2 == 0), X)
    assert_agrees(run, fastml.TreeRegressor().fit(X, X.x), X)  # as balanced as can be
    assert_agrees(run, fastml.BoostingRegressor(1100, max_depth=1).fit(X, X.x), X[::50])
    wide = pd.DataFrame(np.random.default_rng(0).random((20, 1100))).add_prefix("p")
    tree = fastml.TreeRegressor(windows=[range(1100)], max_depth=1).fit(wide, wide.mean(axis=1))
    assert_agrees(run, tree, wide)


@ENGINES
def test_numbers_keep_every_digit(run):
    rng = np.random.default_rng(0)
    values = [*(rng.random(900) * 10.0 ** rng.integers(-20, 20, 900)), *rng.random(900).round(9)]
    query = f"SELECT {', '.join(map(double, values))}"
    assert run(pd.DataFrame({"x": [0]}), query) == [tuple(values)]


@ENGINES
def test_dates_as_seconds_and_columns_to_keep(run):
    X = mixed.rows("tree", 1)
    seconds = {
        name: (X[name] - pd.Timestamp("1970")).dt.total_seconds() for name in ("start", "end")
    }
    model = mixed.fitted("tree")
    found = run(X.assign(**seconds, **{"; id": X.index}), model.to_sql(keep=["; id"]))
    assert [row[:2] for row in found] == list(enumerate(model.predict(X)))


def test_nan_in_duckdb_and_empty_text_in_sqlite_are_gaps():
    tree = fastml.TreeRegressor().fit(pd.DataFrame({"x": [0, 1, 2, np.nan]}), [0, 1, 2, 1])
    query = f"WITH data AS (SELECT 'NaN'::DOUBLE AS x) SELECT * FROM ({tree.to_sql()})"
    assert duckdb.sql(query).fetchall() == [(1,)]
    assert in_sqlite(pd.DataFrame({"x": ["", "2"]}), tree.to_sql()) == [(1,), (2,)]
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        in_sqlite(pd.DataFrame({"y": [0]}), tree.to_sql())


def test_a_version_1_file():
    model = fastml.load(Path(__file__).parent / "models" / "v1" / "LinearRegressor.fastml")
    assert_agrees(in_sqlite, model, pd.DataFrame(np.eye(4), columns=[*"abcd"]))


def test_refusals_and_warnings(monkeypatch):
    with pytest.warns(UserWarning, match="'pay' from text"):
        fastml.TreeRegressor().fit(pd.DataFrame({"pay": ["$1", "$2"]}), [0, 1]).to_sql()
    with pytest.raises(ValueError, match="only in case"):
        fastml.LinearRegressor().fit(pd.DataFrame({"a": [0, 1], "A": [1, 0]}), [0, 1]).to_sql()
    monkeypatch.setattr(trees, "_MOST_TERMS", 10)
    with pytest.raises(ValueError, match="over 10 tests"):
        mixed.fitted("tree").to_sql()


def test_rows_keep_their_order_on_many_threads():
    X = pd.DataFrame({"x": np.random.default_rng(0).random(300_000)})
    assert_agrees(in_duckdb, fastml.BoostingRegressor(1).fit(X, X.x), X)

"""Queries, in real SQLite and DuckDB."""

import datetime
import re
import sqlite3
from pathlib import Path

import duckdb
import mixed
import numpy as np
import pandas as pd
import pytest
from engines import in_duckdb, in_sqlite

import fastml
from fastml._io.sql import trees
from fastml._trees.kinds import KINDS
from fastml._trees.sql_text import double

ENGINES = pytest.mark.parametrize("run", [in_sqlite, in_duckdb])


def assert_agrees(run, model, X):
    found = pd.DataFrame(run(X, model.to_sql()))
    if hasattr(model, "classes_"):
        assert found.pop(0).tolist() == model.predict(X).tolist()
    if isinstance(model, fastml.Scorecard):
        assert found.pop(3).tolist() == model.points(X).tolist()
    expected = getattr(model, "predict_proba", model.predict)(X).reshape(len(X), -1)
    np.testing.assert_allclose(found.to_numpy(float), expected, rtol=1e-11, atol=1e-11)


@ENGINES
@pytest.mark.parametrize("name", mixed.EVERY)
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


def test_nan_in_duckdb_and_empty_text_in_sqlite_are_missing():
    tree = fastml.TreeRegressor().fit(pd.DataFrame({"x": [0, 1, 2, np.nan]}), [0, 1, 2, 1])
    query = f"WITH data AS (SELECT 'NaN'::DOUBLE AS x) SELECT * FROM ({tree.to_sql()})"
    assert duckdb.sql(query).fetchall() == [(1,)]
    assert in_sqlite(pd.DataFrame({"x": ["", "2"]}), tree.to_sql()) == [(1,), (2,)]
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        in_sqlite(pd.DataFrame({"y": [0]}), tree.to_sql())


def test_a_version_1_file():
    model = fastml.load(Path(__file__).parents[1] / "models" / "v1" / "LinearRegressor.fastml")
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


def test_a_small_tree_is_one_nested_case_on_the_columns_names():
    X = pd.DataFrame({"age": np.arange(64.0) % 8, "net income": np.arange(64.0) // 8})
    tree = fastml.TreeRegressor(max_leaf_nodes=8).fit(X, X.age + X["net income"] ** 2)
    query = tree.to_sql()
    top = query.partition("FROM")[0]
    assert top.count("CASE") == 7
    assert set(re.findall(r'WHEN (".*") [<>]', top)) == {'"age"', '"net income"'}
    assert not re.search(r"\bv\d|9e999|WITH", query)


@ENGINES
@pytest.mark.parametrize("name", ["place", "PLACE", "v1", "x", "inputs"])
@pytest.mark.parametrize("model", [fastml.TreeRegressor(), fastml.BoostingRegressor(2)])
def test_a_kept_column_may_have_any_name(run, name, model):
    X = pd.DataFrame({"x": np.arange(60.0), name: np.arange(60.0)[::-1]})
    found = run(X, model.fit(X, np.arange(60)).to_sql(keep=[name]))
    assert found == list(zip(X[name], model.predict(X), strict=True))


@ENGINES
def test_a_large_model_has_few_plain_constants(run):
    """SQLite's time to prepare a query grows with the square of their number."""
    X = pd.DataFrame(np.random.default_rng(0).random((1500, 2)), columns=["a", "b"])
    forest = fastml.ForestRegressor(2, groups=[[0, 1]], pair_split="ratio").fit(X, X.index)
    assert len(set(re.findall(r"[<>]=? (\d[-+.e\d]*)", forest.to_sql()))) <= 1001
    assert_agrees(run, forest, X)


@pytest.mark.parametrize("session", ["UTC", "Asia/Kolkata"])
@pytest.mark.parametrize("zone", ["Europe/London", "Australia/Lord_Howe", "+02:00", "UTC"])
def test_a_zone_needs_no_setting_of_the_session(zone, session):
    X = pd.DataFrame({"at": pd.date_range("2023-03-01", periods=1500, freq="247min", tz=zone)})
    tree = fastml.TreeRegressor().fit(X, X["at"].dt.hour)
    later = X + pd.Timedelta(days=6000)
    assert_agrees(in_sqlite, tree, later)
    with duckdb.connect() as base:
        base.register("data", later).execute(f"SET TimeZone = '{session}'")
        assert base.execute(tree.to_sql()).df().prediction.tolist() == tree.predict(later).tolist()


@pytest.mark.parametrize("kind", ["DECIMAL(18, 3)", "UBIGINT", "UINTEGER", "HUGEINT", "DOUBLE"])
def test_seconds_of_any_numeric_type_and_no_other_unit(kind):
    tree = fastml.TreeRegressor().fit(
        pd.DataFrame({"at": pd.to_datetime([1e9, 2e9], unit="s")}), [1, 2]
    )

    def run(number):
        source = f'WITH data AS (SELECT CAST({number} AS {kind}) AS "at") SELECT * FROM'
        return duckdb.sql(f"{source} ({tree.to_sql()})").fetchall()

    assert run(1_600_000_000) + run(1_400_000_000) == [(2,), (1,)]
    with pytest.raises(duckdb.Error, match="seconds since 1970"):
        run(4_000_000_000)


@ENGINES
@pytest.mark.parametrize(
    "cells",
    [
        [datetime.time(hour) for hour in (0, 5, 10, 15)],
        pd.Categorical([*"bacd"], [*"dcba"], ordered=True),
        pd.Categorical([5, 1, 7, None], [7, 1, 5], ordered=True),
    ],
)
def test_times_of_day_and_ordered_categories(run, cells):
    X = pd.DataFrame({"x": cells})
    for model in fastml.TreeRegressor(), fastml.BoostingRegressor(3, min_samples_leaf=1):
        assert_agrees(run, model.fit(X, [3, 1, 4, 2]), X)


@ENGINES
@pytest.mark.parametrize(
    "cells",
    [
        pd.to_datetime(["2024-01-05", "2024-01-06", "2024-02-01"]),
        pd.date_range("2024-01-05", periods=3, freq="90min", tz="Asia/Tokyo"),
        np.array([0.1, 0.5, 250.83], np.float32),
        [10**17, 10**17 + 1, 5],
    ],
)
def test_categories_of_other_types(run, cells):
    X = pd.DataFrame({"x": cells})
    tree = fastml.TreeRegressor(categorical_features=["x"]).fit(X, [3, 1, 2])
    assert run(X, tree.to_sql()) == [(3,), (1,), (2,)]


@ENGINES
@pytest.mark.filterwarnings("ignore:the 'timedelta' type")
def test_durations_need_their_seconds(run):
    waits = pd.DataFrame({"wait": pd.to_timedelta([1, 30, 90], "min").as_unit("ns")})
    with pytest.warns(UserWarning, match="needs their seconds"):
        query = fastml.TreeRegressor().fit(waits, [1, 2, 3]).to_sql()
    assert run(pd.DataFrame({"wait": [60, 1800, 5400]}), query) == [(1,), (2,), (3,)]
    with pytest.raises((duckdb.Error, sqlite3.Error), match=r"must be in seconds|INTERVAL"):
        run(waits, query)


def test_categories_of_times_that_duckdb_has_given_a_zone():
    X = pd.DataFrame({"at": ["2024-01-05T10:00", "2024-01-05T11:00"]})
    query = fastml.TreeRegressor(categorical_features=["at"]).fit(X, [1, 2]).to_sql()

    def run(zone):
        with duckdb.connect() as base:
            base.register("cells", X).execute(f"SET TimeZone = '{zone}'")
            base.execute(
                """CREATE TABLE data AS SELECT ("at" || ':00')::TIMESTAMPTZ AS "at" FROM cells"""
            )
            return base.execute(query).fetchall()

    assert run("UTC") == [(1,), (2,)]
    with pytest.raises(duckdb.Error, match="SET TimeZone = 'UTC'"):
        run("Europe/Paris")


@ENGINES
def test_a_category_matches_in_any_letter_case(run):
    words = ["Oslo", "Évora", "it", "IT", ""]
    model = fastml.TreeRegressor(categorical_features=["c"]).fit({"c": words}, [1, 2, 3, 4, 9])
    X = pd.DataFrame(
        {"c": ["oslo", " OSLO", "ÉVORA", "évora", "it", "IT", " N/a", None, "It", "Lima"]}
    )
    *known, either, unseen = model.predict(X).tolist()
    assert known == [1, 1, 2, 2, 3, 4, 9, 9] and either == unseen != 9
    assert_agrees(run, model, X)


@ENGINES
def test_a_category_matches_in_any_spacing_unicode_form_or_spelling_of_its_number(run):
    words = ["New York", "Zürich", "Москва", "007", "2.50", "true", "other"]
    spelt = [
        ["New  York", "new\u00a0york", "\tNEW YORK\r"],
        ["Zu\u0308rich", "ZU\u0308RICH", "zÜrich\n"],
        ["москва", "МОСКВА", "мОсквА"],  # noqa: RUF001
        ["7", "+7.0", "0.7e1"],
        ["2.5", "02.5", "25E-1"],
        ["TRUE", "1", "1.0"],
    ]
    model = fastml.TreeRegressor().fit({"c": words}, range(7))
    X = pd.DataFrame({"c": [*np.ravel(spelt), "7-7", "7.0.0", "e", "Malmö", "."]})
    assert model.predict(X)[:18].tolist() == np.arange(6).repeat(3).tolist()
    assert_agrees(run, model, X)
    with pytest.raises((sqlite3.Error, duckdb.Error), match="cannot match"):
        run(pd.DataFrame({"c": ["New\u2003York"]}), model.to_sql())


@ENGINES
@pytest.mark.parametrize("role", ["offset", "exposure"])
@pytest.mark.parametrize("name", ["LinearRegressor", "BoostingRegressor"])
def test_an_offset_or_exposure_that_predict_refuses_fails_the_query(run, name, role):
    X = pd.DataFrame({"a": [0.0, 1, 2, 3], "e": [1.0, 2, 1, 2]})
    query = getattr(fastml, name)(loss="poisson", **{role: "e"}).fit(X, [1, 3, 2, 7]).to_sql()
    assert len(run(X, query)) == 4
    for cell in [np.nan, np.inf] + [0, -1] * (role == "exposure"):
        with pytest.raises((sqlite3.Error, duckdb.Error), match="Column e must hold"):
            run(X.assign(e=[1, 1, cell, 1]), query)

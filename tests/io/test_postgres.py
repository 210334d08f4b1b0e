"""Queries on a real PostgreSQL server, which runs on a Unix socket for these tests alone."""

import copy
import datetime
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import mixed
import numpy as np
import pandas as pd
import psycopg
import pytest
from psycopg import sql

import fastml
from fastml.cli import main

TYPES = {"f": "float8", "i": "bigint", "b": "boolean", "M": "timestamp"}


def find_programs():
    found = [
        *filter(None, [shutil.which("initdb")]),
        *Path("/usr/lib").glob("postgresql/*/bin/initdb"),
    ]
    if not found:
        pytest.skip("No PostgreSQL server is installed: there is no initdb.")
    return Path(found[0]).resolve().parent


@pytest.fixture(scope="module")
def server():
    programs = find_programs()
    user = "nobody" if os.geteuid() == 0 else None  # since the server refuses root
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        run("initdb", "-U", "tests", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        run("pg_ctl", "-w", "-l", "log", "-o", f"-k {folder} -c listen_addresses=''", "start")
        try:
            with psycopg.connect(host=folder, user="tests", dbname="postgres") as connection:
                yield connection
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture
def run(server):
    """Runs a query on a frame. `types` are those of some columns, and `settings` the session's."""

    def run(frame, query, types=(), **settings):
        kinds = {name: TYPES.get(cells.dtype.kind, "text") for name, cells in frame.items()}
        kinds |= dict(types)
        columns = [sql.Identifier(name) + sql.SQL(f" {kind}") for name, kind in kinds.items()]
        with server.transaction(force_rollback=True), server.cursor() as cursor:
            cursor.execute("CREATE TYPE mood AS ENUM ('sad', 'glad')")
            cursor.execute(sql.SQL("CREATE TABLE data ({})").format(sql.SQL(", ").join(columns)))
            with cursor.copy("COPY data FROM STDIN") as copy:
                for row in frame.astype(object).where(frame.notna(), None).to_numpy():
                    copy.write_row(row)
            for name, value in ({"jit": "off"} | settings).items():
                cursor.execute("SELECT set_config(%s, %s, true)", [name, value])
            rows = cursor.execute(query).fetchall()
            return pd.DataFrame(rows, columns=[column.name for column in cursor.description])

    return run


def assert_agrees(run, model, X, **options):
    found = run(X, model.to_sql(dialect="postgres"), **options)
    if hasattr(model, "classes_"):
        assert found.pop("prediction").tolist() == model.predict(X).tolist()
    if isinstance(model, fastml.Scorecard):
        assert found.pop("points").tolist() == model.points(X).tolist()
    expected = getattr(model, "predict_proba", model.predict)(X).reshape(len(X), -1)
    assert set(found.dtypes) == {np.dtype(float)}
    np.testing.assert_allclose(found, expected, rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize("name", mixed.EVERY)
def test_every_model(run, name):
    assert_agrees(run, mixed.fitted(name), mixed.rows(name, 1), DateStyle="German")


@pytest.mark.parametrize(
    "model", [fastml.LinearRegressor(), fastml.BoostingRegressor(5, intervals=True)]
)
def test_intervals_of_several_targets(run, model):
    X = mixed.rows("linear", 0).drop(columns="code")
    model.fit(X, pd.DataFrame({"a": X.years, "b": X.index + X.years}))
    X = X.assign(years=3 * X.years)
    found = run(X, model.to_sql(dialect="postgres", level=0.8))
    bounds = np.stack(model.predict_interval(X, 0.8), axis=-1).reshape(len(X), -1)
    np.testing.assert_allclose(found, np.c_[model.predict(X), bounds], rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("conforming", ["on", "off"])
def test_odd_names_and_labels_stay_text(run, conforming, tmp_path):
    odd = ["'; DROP TABLE data; --", "\\' OR 1e0", '"', "DOUBLE", "9e999", "$$ %s \\", "é" * 20]
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: rng.choice(odd, 100) for name in [*odd, "double", "x" * 70]})
    y = X[odd[0]].where(X["x" * 70] != '"', X[odd[1]])
    model = fastml.BoostingClassifier(3, min_samples_leaf=2).fit(X, y)
    assert_agrees(run, model, X, standard_conforming_strings=conforming)
    model.save(tmp_path / "model")
    out = tmp_path / "model.sql"
    main(["export", str(tmp_path / "model"), "--out", str(out), "--dialect", "postgres"])
    assert list(run(X, out.read_text()))[1:] == [f"probability_{each}" for each in sorted(odd)]


def test_names_that_would_be_cut_to_the_same_are_refused():
    X = pd.DataFrame({"x" * 70: [0, 1], "x" * 71: [1, 0]})
    with pytest.raises(ValueError, match="after 63 bytes"):
        fastml.LinearRegressor().fit(X, [0, 1]).to_sql(dialect="postgres")


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (np.float32([0.1, 0.10000001, 3, np.nan]), "real"),
        ([1, 2, 3, 70], "smallint"),
        ([1.5, 2.25, 3, -7], "numeric(6, 2)"),
        (["1", " 2.5", "N/A", "-1e3"], "varchar(9)"),
        ([True, False, True, False], "boolean"),
        (["a", "bb", "c", None], "char(4)"),
        (["sad", "glad", "sad", None], "mood"),
        ([datetime.date(2024, 1, day) for day in (1, 5, 9, 30)], "date"),
        ([datetime.time(hour) for hour in (0, 5, 10, 15)], "time"),
        (pd.date_range("2024-03-30", periods=4, freq="13h", tz="Europe/London"), "timestamptz"),
        (["31/01/2024", "01/02/2024", "02/02/2024", ""], "text"),
        (pd.Categorical([5, 1, 7, None], [7, 1, 5], ordered=True), "numeric"),
        (pd.Categorical([10**17, 10**17 + 1, 5, 5]), "bigint"),
        ([np.nan] * 4, "text"),
    ],
)
def test_columns_of_each_type(run, cells, kind):
    X = pd.DataFrame({"x": cells})
    for model in fastml.TreeRegressor(), fastml.LinearRegressor():
        model.fit(X, [3, 1, 4, 2])
        assert_agrees(run, model, X, types={"x": kind}, TimeZone="Asia/Kolkata")


def test_a_category_matches_in_other_spellings(run):
    model = fastml.TreeRegressor().fit({"c": ["New York", "Zürich (1.)", "007", "x"]}, range(4))
    X = pd.DataFrame({"c": ["new  york", "ZÜRICH (1.)", "ZÜRICH (1x)", "+7.0", "7-7", None]})
    assert model.predict(X)[[0, 1, 3]].tolist() == [0, 1, 2]
    assert_agrees(run, model, X)


def test_a_calibration_and_a_threshold(run):
    model, X = copy.copy(mixed.fitted("binary")), mixed.rows("binary", 1)
    y = np.where(X.index % 3, model.predict(X), "no")
    assert_agrees(run, model.calibrate(X, y).choose_threshold(X, y, recall=0.9, positive="no"), X)


def test_a_sure_prediction_does_not_underflow(run):
    model = fastml.LinearClassifier().fit({"x": [0, 1, 2, 3, 4, 5]}, [0, 0, 1, 0, 1, 1])
    assert_agrees(run, model, pd.DataFrame({"x": [-1e4, 1e4]}))


def test_a_cell_that_cannot_be_read_is_named(run):
    query = fastml.TreeRegressor().fit({"x": [0, 1]}, [0, 1]).to_sql(dialect="postgres")
    with pytest.raises(psycopg.DataError, match=r"Column x must hold plain numbers.*\$5"):
        run(pd.DataFrame({"x": ["1", "$5"]}), query)

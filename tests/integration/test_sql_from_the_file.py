"""A CSV file as users write it is fitted, loaded by each engine, and put through the query.

The query agrees with `predict`, or it fails loudly. Each kind of column says where it may fail, so
that failing everywhere does not pass.
"""

import csv
import sqlite3
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import duckdb
import numpy as np
import pandas as pd
import pytest
from engines import in_sqlite

import fastml

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

N_LEVELS = 24
MOMENTS = [datetime(2023, 1, 5) + timedelta(days=23, minutes=61) * i for i in range(N_LEVELS)]
MONTHS = [datetime(2022 + i // 12, 1 + i % 12, 1) for i in range(N_LEVELS)]
BERLIN = ZoneInfo("Europe/Berlin")
ALL = "duckdb", "sqlite", "pandas"


@dataclass
class Kind:
    """The cells that a column draws from, and the loaders after which the query may fail."""

    cells: list
    may_fail: tuple = ()
    is_categorical: bool = False
    date_format: str | None = None


def spelt(spelling, moments=MOMENTS):
    return [moment.strftime(spelling) for moment in moments]


def numbers(spell):
    return [spell(i * 137.25 - 900) for i in range(N_LEVELS)]


KINDS = {
    "floats": Kind(numbers(str)),
    "integers": Kind(numbers(lambda x: str(int(x)))),
    "exponents": Kind(numbers(lambda x: f"{x:.3E}")),
    "marked": Kind([*numbers(str), "-999", "k.A.", "?", "NA", "#N/A", "--"]),
    "money": Kind(numbers(lambda x: f"${abs(x):,.2f}"), ALL),
    "per cent": Kind(numbers(lambda x: f"{x}%"), ALL),
    "thousands": Kind(numbers(lambda x: f"{x:,.2f}"), ALL),
    "words": Kind(["north", "o'x", "New York", "é", "a, b", 'say "hi"']),
    "padded words": Kind([" north", "south ", "\teast", "west\u00a0"]),
    "yes and no": Kind(["Yes", "No"]),
    "truths": Kind(["TRUE", "FALSE"]),
    "letters": Kind(["t", "f"]),
    "two spellings": Kind(["yes", "Yes", "no"], ("duckdb",)),
    "mostly digits": Kind(["1", "2", "3", "X", "Y", "Z", "W"]),
    "codes": Kind(["3", "14", "15", "92"], is_categorical=True),
    "zip codes": Kind(["00501", "02134", "10001", "94105"], is_categorical=True),
    "versions": Kind(["1.10", "1.20", "2.0", "3.50"], is_categorical=True),
    "long codes": Kind([str(10**17 + i) for i in range(4)], ("pandas",), is_categorical=True),
    "iso": Kind(spelt("%Y-%m-%d")),
    "unpadded": Kind([f"{each.year}-{each.month}-{each.day}" for each in MOMENTS]),
    "slashes": Kind(spelt("%Y/%m/%d")),
    "months": Kind(spelt("%Y-%m", MONTHS)),
    "day first": Kind(spelt("%d/%m/%Y")),
    "month first": Kind(spelt("%m/%d/%Y %H:%M")),
    "points": Kind(spelt("%d.%m.%Y")),
    "short years": Kind(spelt("%d/%m/%y"), ("duckdb",)),
    "firsts": Kind(spelt("%m/%d/%Y", MONTHS), ("duckdb",), date_format="%m/%d/%Y"),
    "firsts by day": Kind(spelt("%d/%m/%Y", MONTHS), date_format="%d/%m/%Y"),
    "named months": Kind(spelt("%d %b %Y"), ALL),
    "compact": Kind(spelt("%Y%m%d"), date_format="%Y%m%d"),
    "compact months": Kind(spelt("%Y%m", MONTHS), ALL, date_format="%Y%m"),
    "weeks": Kind(spelt("%G-W%V-%u"), ALL, date_format="%G-W%V-%u"),
    "stamps": Kind(spelt("%Y-%m-%dT%H:%M:%S.250")),
    "am and pm": Kind(spelt("%Y-%m-%d %I:%M %p")),
    # Beside this one, DuckDB gives other columns of times a zone.
    "american": Kind(spelt("%m/%d/%Y %I:%M:%S %p"), ("duckdb",)),
    "utc": Kind(spelt("%Y-%m-%dT%H:%M:%SZ")),
    "one offset": Kind(spelt("%Y-%m-%d %H:%M:%S-03:30")),
    "summer time": Kind([each.replace(tzinfo=BERLIN).isoformat() for each in MOMENTS], ("duckdb",)),
    "times": Kind(spelt("%H:%M")),
    "minutes": Kind(spelt("%M:%S"), ALL, date_format="%M:%S"),
    "times with pm": Kind(spelt("%I:%M %p")),
    "dates as categories": Kind(spelt("%d/%m/%Y")[:5], is_categorical=True),
    "stamps as categories": Kind(spelt("%Y-%m-%dT%H:%M")[:5], is_categorical=True),
    "times as categories": Kind(spelt("%H:%M")[:5], is_categorical=True),
}
MODELS = [
    fastml.TreeRegressor(max_depth=3),
    fastml.TreeRegressor(),
    fastml.TreeClassifier(max_depth=4),
    fastml.ForestClassifier(3, random_state=0),
    fastml.BoostingRegressor(5, min_samples_leaf=3),
    fastml.BoostingClassifier(3, min_samples_leaf=3),
    fastml.LinearRegressor(l2=0.1),
]


def in_duckdb(path, delimiter, query):
    with duckdb.connect(config={"threads": 1}) as base:
        base.execute("SET TimeZone = 'America/Denver'")
        base.execute("CREATE TABLE data AS FROM read_csv(?, delim = ?)", [str(path), delimiter])
        return base.execute(query).fetchall()


LOADERS = {
    "duckdb": in_duckdb,
    # As SQLite's .import does, which leaves every cell as text.
    "sqlite": lambda path, delimiter, query: in_sqlite(
        pd.read_csv(path, sep=delimiter, dtype=str, keep_default_na=False), query
    ),
    "pandas": lambda path, delimiter, query: in_sqlite(pd.read_csv(path, sep=delimiter), query),
}


def check(names, model, rng, path):
    """Write a column of each of those kinds, with a target that follows them all."""
    kinds = {name: KINDS[name] for name in names}
    columns = {"y": np.zeros(150)}
    for name, kind in kinds.items():
        cells = np.array([*kind.cells, *[""] * rng.integers(2)], object)
        levels = rng.permutation(np.arange(150) % len(cells))
        columns[name] = cells[levels]
        columns["y"] += rng.normal(size=len(cells))[levels]
    delimiter = str(rng.choice([",", ",", ";", "\t"]))
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    pd.DataFrame(columns).to_csv(path, sep=delimiter, index=False, quoting=int(quoting))

    table = fastml.Dataset.from_csv(path, missing=["-999", "k.A."]).select_columns(names)
    formats = {name: kind.date_format for name, kind in kinds.items() if kind.date_format}
    model.set_params(
        categorical_features=[name for name, kind in kinds.items() if kind.is_categorical],
        date_format=formats or None,
    )
    is_classifier = hasattr(model, "predict_proba")
    model.fit(
        table,
        np.digitize(columns["y"], np.quantile(columns["y"], [0.3, 0.6]), right=True)
        if is_classifier
        else columns["y"],
    )
    expected = model.predict_proba(table) if is_classifier else model.predict(table)[:, None]
    for loader, load in LOADERS.items():
        try:
            found = np.array(load(path, delimiter, model.to_sql()), float)
        except (duckdb.Error, sqlite3.Error):
            if any(loader in kind.may_fail for kind in kinds.values()):
                continue
            raise
        np.testing.assert_allclose(found[:, is_classifier:], expected, atol=1e-9, err_msg=loader)


@pytest.mark.parametrize("name", KINDS)
def test_each_kind_of_column_alone(name, tmp_path):
    check([name], fastml.TreeRegressor(), np.random.default_rng(0), tmp_path / "rows.csv")


def test_kinds_and_models_mixed(slow_case, tmp_path):
    rng = np.random.default_rng(slow_case)
    names = rng.choice(list(KINDS), rng.integers(1, 4), replace=False).tolist()
    check(names, MODELS[slow_case % len(MODELS)], rng, tmp_path / "rows.csv")


@pytest.mark.parametrize("loader", ALL)
@pytest.mark.parametrize("cells", [["950", "1.099"], ["1.000", "5.000"]])
def test_points_between_thousands_fail_loudly(cells, loader, saved):
    path = saved("sum;y\n" + "".join(f"{cell};1\n" for cell in cells))
    table = fastml.Dataset.from_csv(path, decimal=",").select_column("sum")
    query = fastml.TreeRegressor().fit(table, [0, 1]).to_sql()
    with pytest.raises((duckdb.Error, sqlite3.Error), match="points between thousands"):
        LOADERS[loader](path, ";", query)

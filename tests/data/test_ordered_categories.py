"""Categorical types whose order the user has declared."""

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastml

LEVELS = ["low", "fair", "unused", "good", "best"]
GRADES = ["good", "low", "best", "fair", None] * 40
RANKS = np.array([3.0, 0, 4, 1, 2] * 40)


def in_pandas(cells, ordered=True):
    return pd.DataFrame({"grade": pd.Categorical(cells, LEVELS, ordered=ordered)})


TABLES = {
    "pandas": in_pandas,
    "polars": lambda cells: pl.DataFrame({"grade": pl.Series(cells, dtype=pl.Enum(LEVELS))}),
    "arrow": lambda cells: pa.table(in_pandas(cells)),
    "chunks": lambda cells: pa.concat_tables(pa.table(in_pandas([cell])) for cell in cells),
}


@pytest.mark.parametrize("table", TABLES)
def test_a_tree_cuts_by_the_order_and_prints_the_labels(table):
    tree = fastml.TreeRegressor().fit(TABLES[table](GRADES), RANKS > 3)
    assert tree.rules().startswith("if grade <= good or missing:")
    text = pd.DataFrame({"grade": ["best", "unused", "low"]})
    assert tree.predict(text).tolist() == [1, 0, 0]


def test_naming_the_column_asks_for_subsets():
    tree = fastml.TreeRegressor(categorical_features=["grade"]).fit(in_pandas(GRADES), RANKS % 3)
    assert tree.rules().startswith("if grade in {")


@pytest.mark.parametrize("kind", [fastml.BoostingRegressor, fastml.AutoRegressor])
def test_a_monotone_constraint_follows_the_order(kind):
    y = RANKS - 3 * (RANKS == 3)
    model = kind(monotonic_cst={"grade": 1}, random_state=0).fit(in_pandas(GRADES), y)
    predictions = model.predict(in_pandas(LEVELS))
    assert (np.diff(predictions) >= 0).all()
    assert predictions[[0, 1, 3, 4]] == pytest.approx([0, 0.5, 0.5, 4], abs=0.15)


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize("kind", ["Tree", "Forest", "Boosting", "Auto"])
def test_files_explanations_and_onnx(kind, text, tmp_path):
    levels = LEVELS if text else [9, 2, 5, 7, 1]
    X = in_pandas(GRADES).assign(x=np.arange(200) % 7.0)
    X["grade"] = X.grade.cat.rename_categories(levels)
    getattr(fastml, kind + "Regressor")().fit(X, RANKS + X.x).save(tmp_path / "model")
    model = fastml.load(tmp_path / "model")
    predictions = model.predict(X)
    assert predictions == pytest.approx(RANKS + X.x, abs=0.9)
    explained = model.explain(X)
    assert explained.base_values + explained.values.sum(axis=1) == pytest.approx(predictions)
    model.to_onnx(tmp_path / "onnx")
    inputs = {"X": X.astype(float).to_numpy()} if not text else {}
    if text:
        inputs = {"grade": np.array([cell or "" for cell in GRADES], object), "x": X.x.to_numpy()}
    assert onnxruntime.InferenceSession(tmp_path / "onnx").run(None, inputs)[0] == pytest.approx(
        predictions
    )


@pytest.mark.parametrize("ordered", [False, True])
def test_a_linear_models_reference_is_the_first_level(ordered):
    X = in_pandas(GRADES, ordered)
    chunked = fastml.LinearRegressor().partial_fit(X[:1], RANKS[:1]).partial_fit(X[1:], RANKS[1:])
    for model in fastml.LinearRegressor().fit(X, RANKS), chunked:
        assert model.terms_ == ["grade is missing", "grade = fair", "grade = good", "grade = best"]
        assert model.coef_ == pytest.approx([2, 1, 3, 4])

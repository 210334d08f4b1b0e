"""Categories that are numbers keep every digit, whatever else their batch holds."""

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastml

BIG = [10**17, 10**17 + 1]
TABLES = {
    "pandas": lambda cells: pd.DataFrame({"code": pd.array(cells, "Int64")}),
    "objects": lambda cells: pd.DataFrame({"code": pd.Series(cells, dtype=object)}),
    "polars": lambda cells: pl.DataFrame({"code": cells}),
    "arrow": lambda cells: pa.table({"code": cells}),
    "lists": lambda cells: [[np.nan if cell is None else cell] for cell in cells],
    "masked": lambda cells: np.ma.masked_equal([[cell or 0] for cell in cells], 0),
    "text": lambda cells: fastml.Dataset([["code"], *([str(cell or "")] for cell in cells)]),
}


def tree_of(X, y):
    return fastml.TreeRegressor(categorical_features=[0]).fit(X, y)


@pytest.mark.parametrize("predicted", TABLES)
@pytest.mark.parametrize("trained", TABLES)
def test_a_missing_cell_does_not_merge_large_codes(trained, predicted):
    tree = tree_of(TABLES[trained]([*BIG, None]), [1, 2, 3])
    assert tree.predict(TABLES[predicted](BIG)).tolist() == [1, 2]
    assert tree.predict(TABLES[predicted]([None, *BIG])).tolist() == [3, 1, 2]


def test_large_codes_that_come_as_floats_match_or_are_refused():
    floats = pd.DataFrame({"code": [10**17 + 1, None]})
    apart = tree_of(TABLES["pandas"]([10**17 + 1, 5, None]), [1, 2, 3])
    assert apart.predict(floats).tolist() == [1, 3]
    with pytest.raises(ValueError, match="cannot tell the categories"):
        tree_of(TABLES["pandas"](BIG), [1, 2]).predict(floats)


@pytest.mark.parametrize("predicted", [np.float32, np.float64])
@pytest.mark.parametrize("trained", [np.float32, np.float64])
def test_codes_match_in_either_float(trained, predicted):
    codes = np.array([[0.1], [0.5], [250.83], [7]])
    tree = tree_of(codes.astype(trained), [1, 2, 3, 4])
    assert tree.predict(codes.astype(predicted)).tolist() == [1, 2, 3, 4]


@pytest.mark.filterwarnings("error")
def test_nearly_all_unknown_gets_a_warning():
    tree = tree_of([["a"], ["b"]], [1, 2])
    tree.predict([["a"], ["new"], *[[None]] * 20])
    with pytest.warns(UserWarning, match="holds few of the categories.*'new'"):
        tree.predict([["a"], *[["new"]] * 9])


def test_onnx_takes_large_codes_as_text(tmp_path):
    tree_of(TABLES["pandas"]([*BIG, None]), [1, 2, 3]).to_onnx(tmp_path / "onnx")
    cells = np.array([*map(str, BIG), ""], object)
    found = onnxruntime.InferenceSession(tmp_path / "onnx").run(None, {"code": cells})
    assert found[0].tolist() == [1, 2, 3]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_row_predicts_alone_as_it_does_among_many(dtype):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.choice([-3, 0, 7, 0.1, 2**25, np.nan], 300), rng.normal(size=300)])
    model = fastml.TreeRegressor(categorical_features=[0]).fit(X, rng.normal(size=300))
    X[::9, 0] = 8  # unknown
    rows = X.astype(dtype)
    alone = [model.predict(row[None]).item() for row in rows]
    assert alone == model.predict(rows).tolist()
    np.testing.assert_array_equal(rows, X.astype(dtype))

"""Dicts, wrapped frames and labelled masks."""

from datetime import date

import narwhals
import numpy as np
import pandas as pd
import polars as pl
import pytest

import fastml
from fastml._data import by_column

X = pd.DataFrame(
    {
        "size": [1.0, 2, np.nan, 4],
        "town": ["a", "b", "a", None],
        "day": [date(2024, 1, day) for day in (1, 2, 3, 4)],
    }
)
Y = [1.0, 5, 2, 9]


@pytest.mark.parametrize("kind", ["Tree", "Forest", "Boosting", "Linear"])
def test_dicts_are_matched_by_name(kind):
    model = getattr(fastml, kind + "Regressor")().fit(X, Y)
    expected = model.predict(X).tolist()
    rows = X[["day", "town", "size"]].assign(extra=[[1]] * 4).to_dict("records")
    assert model.predict(rows).tolist() == expected
    assert [model.predict(row)[0] for row in rows] == pytest.approx(expected)
    assert model.predict(X.to_dict("list")).tolist() == expected
    assert model.predict(dict(X.items())).tolist() == expected


def test_a_fit_on_dicts_is_that_on_the_frame():
    rules = fastml.TreeRegressor().fit(X, Y).rules()
    assert fastml.TreeRegressor().fit(X.to_dict("records"), Y).rules() == rules


def test_dicts_that_are_not_whole():
    tree = fastml.TreeRegressor().fit(X[["size", "town"]], Y)
    with pytest.raises(ValueError, match="no column 'town'"):
        tree.predict({"size": 1})
    with pytest.raises(ValueError, match="equally long"):
        tree.predict({"size": [1, 2], "town": ["a"]})
    with pytest.raises(ValueError, match="one value in each row"):
        tree.predict([{"size": [1, 2], "town": "a"}])
    with pytest.raises(ValueError, match="list of dicts"):
        tree.predict(X.to_dict())
    with pytest.warns(UserWarning, match="index 1 has no 'size'"):
        assert tree.predict([{"size": 1, "town": "a"}, {"town": "a"}]).tolist() == [1, 2]


@pytest.mark.parametrize("native", [X, pl.from_pandas(X)])
def test_narwhals(native):
    wrapped = narwhals.from_native(native)
    y = narwhals.from_native(pd.Series(Y), series_only=True)
    assert fastml.TreeRegressor().fit(wrapped, y).predict(X).tolist() == Y


def test_a_lazy_frame_is_told_to_collect():
    with pytest.raises(ValueError, match=r"collect\(\)"):
        fastml.TreeRegressor().fit(pl.from_pandas(X).lazy(), Y)


def test_integers_of_128_bits():
    wide = pl.DataFrame({"x": pl.Series([1, None, 2**100], dtype=pl.Int128)})
    tree = fastml.TreeRegressor().fit(wide, [1, 2, 3])
    assert tree.predict([[1], [np.nan], [2.0**100]]).tolist() == [1, 2, 3]


@pytest.mark.parametrize("labels", [["a", "b"], [7, 3]])
@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_a_labelled_mask_goes_by_its_labels(kind, labels):
    table = pd.DataFrame([[0, 0], [1, 0], [2, 0]], columns=labels)
    mask = kind({labels[1]: False, labels[0]: True})
    tree = fastml.TreeRegressor(categorical_features=mask).fit(table, [0, 1, 0])
    assert " in {" in tree.rules()


def test_labelled_rows_are_matched_by_name():
    tree = fastml.TreeRegressor().fit(X, Y)
    turned = X[["town", "day", "size"]]
    assert tree.predict([row for _, row in turned.iterrows()]).tolist() == Y
    assert tree.predict(list(turned.itertuples())).tolist() == Y
    assert tree.predict(turned.iloc[1]).tolist() == Y[1:2]


@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_a_moment_does_not_depend_on_its_batch(zone):
    hours = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=48, freq="h", tz=zone)})
    line = fastml.LinearRegressor().fit(hours, np.arange(48))
    noon = pd.Timestamp("2024-01-01 12:00")
    cells = [noon.tz_localize("UTC"), noon.as_unit("ns").to_numpy(), noon.tz_localize("Asia/Tokyo")]
    rows = [{"at": cell} for cell in [*cells, date(2024, 1, 2), None]]
    expected = [7, 12, -2, 24, 23.5] if zone else [12, 12, 12, 24, 23.5]
    assert line.predict(rows) == pytest.approx(expected)
    assert [line.predict(row)[0] for row in rows] == pytest.approx(expected)


@pytest.mark.parametrize("block_bytes", [1, 50_000, 2**28])
@pytest.mark.parametrize("dtypes", [["u1"], ["u1", "f4"], ["i8", "f4", "f8"]])
def test_a_large_frame_keeps_every_cell_in_its_place(dtypes, block_bytes, monkeypatch):
    monkeypatch.setattr(by_column, "_BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(by_column, "_FEWEST_ROWS", 1)
    cells = np.random.default_rng(0).integers(0, 256, (3001, 60))
    columns = [column.astype(dtypes[i % len(dtypes)]) for i, column in enumerate(cells.T)]
    values = by_column.by_row(columns, len(cells))
    np.testing.assert_array_equal(values, cells)
    assert values.dtype == dtypes[-1]
    assert values.flags.c_contiguous

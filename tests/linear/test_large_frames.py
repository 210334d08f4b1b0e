"""A linear model fits a large frame from its columns, as it would from a copy."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from fastml import LinearClassifier, LinearRegressor
from fastml._base import reference
from fastml._data import inputs
from fastml._data.by_column import ByColumn
from fastml._linear import tally


def test_copied_rows_and_intervals(monkeypatch):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 2)).repeat(2, axis=0), columns=[*"ab"])
    y = X.a + rng.normal(size=300).repeat(2)
    expected = LinearRegressor(intervals=True).fit(X, y).predict_interval(X)
    monkeypatch.setattr(inputs, "_MOST_COPIED", 0)
    found = LinearRegressor(intervals=True).fit(X, y).predict_interval(X)
    np.testing.assert_allclose(found, expected, atol=1e-8)


@pytest.mark.parametrize("is_rough", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        LinearClassifier(),
        LinearClassifier(offset="c", interactions=[("a", "b")]),
        LinearRegressor(),
        LinearRegressor(loss="poisson"),
        LinearRegressor(solver="gd"),
    ],
    ids=str,
)
def test_the_same_model_with_no_copy(model, is_rough, monkeypatch):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=900), "b": rng.integers(9, size=900)})
    X["c"] = rng.random(900, np.float32)
    y = (X.a + rng.logistic(size=900) > 0).astype(int)
    if is_rough:
        X = X.assign(a=X.a.mask(X.c < 0.1), word=rng.choice([*"xyz"], 900))
    weights = rng.integers(3, size=900)
    expected = clone(model).fit(X, y, weights)

    heights = []
    copy = ByColumn.__array__
    monkeypatch.setattr(
        ByColumn, "__array__", lambda table, *_, **__: heights.append(len(table)) or copy(table)
    )
    monkeypatch.setattr(inputs, "_MOST_COPIED", 0)
    monkeypatch.setattr(reference, "_SAMPLED", (50, 50))
    monkeypatch.setattr(tally, "_BLOCK_CELLS", 600)
    found = clone(model).fit(X, y, weights)
    assert 0 < max(heights) < 900
    np.testing.assert_allclose(found.coef_, expected.coef_, atol=1e-8)
    errors = [each.summary(robust=True).standard_errors for each in (found, expected)]
    np.testing.assert_allclose(*errors, rtol=1e-6)

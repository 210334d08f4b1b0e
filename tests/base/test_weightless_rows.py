"""Rows of weight 0 have no effect, whatever they hold."""

import numpy as np
import pandas as pd
import pytest

import fastml

MODELS = {
    "tree": fastml.TreeRegressor(max_features=2, oblique=True),
    "forest": fastml.ForestRegressor(3, max_features=2),
    "binned forest": fastml.ForestRegressor(3, max_bins=16),
    "extra trees": fastml.ForestRegressor(3, splitter="random", bootstrap=False, max_bins=16),
    "boosting": fastml.BoostingRegressor(5, max_bins=16, max_features=0.5, subsample=0.7),
    "auto": fastml.AutoRegressor(),
    "linear": fastml.LinearRegressor(),
}


@pytest.mark.parametrize("size", [200, 1500])
@pytest.mark.parametrize("name", MODELS)
def test_moving_them_far_away(name, size):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=size), "few": rng.integers(12, size=size) / 2})
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(20, size=size), "D")
    X["shop"] = rng.choice([*"abcd"], size)
    y = X.x + X.few + X.day.dt.day_of_week + (X.shop == "b") + rng.normal(size=size)
    is_weightless = rng.random(size) < 0.3
    moved = X.copy()
    moved.loc[is_weightless, ["x", "few"]] = rng.normal(size=(is_weightless.sum(), 2)) * 1e6
    moved.loc[is_weightless, "day"] += pd.Timedelta(days=900, hours=5)
    model = MODELS[name] if name == "linear" else MODELS[name].set_params(random_state=0)
    expected = model.fit(X, y, ~is_weightless).predict(X)
    found = model.fit(moved, y.mask(is_weightless, 1e9), ~is_weightless).predict(X)
    assert found == pytest.approx(expected, rel=1e-9)

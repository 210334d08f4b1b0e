"""A forest counts a column of many categories as far as its evidence goes."""

import numpy as np
import pandas as pd
import pytest

from fastml import ForestRegressor, TreeRegressor


def trust(codes, y, weights):
    """By an analysis of variance."""
    rows = pd.DataFrame({"code": codes, "w": weights, "wy": weights * y, "ww": weights**2})
    sums = rows.groupby("code").sum()
    means = (sums.wy / sums.w)[codes].to_numpy()
    taken, freedom = (sums.ww / sums.w).sum(), len(y) - len(sums)
    noise = weights @ (y - means) ** 2 / (weights.sum() - taken)
    noise *= np.exp((2 / freedom) ** 0.5 + 4 / freedom) * (1 + (2 / (len(sums) - 1)) ** 0.5)
    between = weights @ (means - np.average(y, weights=weights)) ** 2
    by_chance = noise * (taken - weights @ weights / weights.sum())
    return min(max(1 - by_chance / between, 8 / len(sums)), 1)


def gain(X, y, weights):
    return TreeRegressor(max_depth=1).fit(X, y, weights).score(X, y, weights)


@pytest.mark.kernels
def test_a_stump_takes_the_larger_discounted_gain(slow_case):
    rng = np.random.default_rng(slow_case)
    n_codes = rng.choice([6, 20, 80])
    codes, x = rng.integers(n_codes, size=400), rng.normal(size=400)
    y = rng.normal(0, rng.random(), n_codes)[codes] + 0.6 * rng.random() * x + rng.normal(size=400)
    weights = rng.choice([1.0, rng.choice([1, 3])], 400)
    X = pd.DataFrame({"code": pd.Categorical(codes), "x": x})[list(rng.permutation(["code", "x"]))]
    discounted = trust(codes, y, weights) * gain(X[["code"]], y, weights)
    forest = ForestRegressor(1, max_depth=1, bootstrap=False).fit(X, y, weights)
    expected = "code" if discounted > gain(X[["x"]], y, weights) else "x"
    assert X.columns[forest.feature_importances_.argmax()] == expected


@pytest.mark.parametrize("n_copies", [1, 3])
@pytest.mark.parametrize("spread", [0, 1])
def test_noise_costs_nothing_and_a_real_effect_is_found(spread, n_copies):
    rng = np.random.default_rng(0)
    codes = rng.integers(300, size=6000)
    X = pd.DataFrame(rng.normal(size=(6000, 3))).add_prefix("x").assign(code=pd.Categorical(codes))
    y = X.x0 + rng.normal(0, spread, 300)[codes] + rng.normal(size=6000)
    train = np.tile(np.arange(2000), n_copies)

    def error(columns):
        forest = ForestRegressor(30, random_state=0).fit(X.loc[train, columns], y[train])
        return np.mean((forest.predict(X[2000:]) - y[2000:]) ** 2)

    assert error(list(X)) < (0.75 if spread else 1.03) * error(list(X)[:3])

"""Trees that take their shape from a sample, and their leaves' values from all the rows."""

import numpy as np
import pandas as pd
import pytest
from generate import pick
from sklearn.base import clone
from sklearn.metrics import log_loss

import fastml
from fastml._booster import plan


@pytest.fixture
def small_samples(monkeypatch):
    monkeypatch.setattr(plan, "_SMALLEST_SAMPLE", 300)
    monkeypatch.setattr(plan, "_SAMPLED_LEAVES", 1)


def rough_table(rng, size):
    """With missing values, a rare flag, and categories that all have bins of their own."""
    X = rng.normal(size=(size, pick(rng, 5, 12, 19))).round(pick(rng, 0, 1, 6))
    X[:, 2] = rng.integers(pick(rng, 3, 12), size=size)
    X[:, 3] = rng.random(size) < 0.01
    y = np.sin(2 * X[:, 0]) + (X[:, 1] > X[:, -1]) + X[:, 2] % 2 + 3 * X[:, 3]
    X[rng.random(X.shape) < pick(rng, 0, 0.1)] = np.nan
    return X, y + rng.normal(size=size) * pick(rng, 0.01, 1)


def settings_for(rng):
    leaves = pick(rng, 2, 9, 31, 300)
    return {
        "max_leaf_nodes": leaves,
        "min_samples_leaf": pick(rng, 1, 2) if leaves > 31 else pick(rng, 1, 10),
        "categorical_features": [2],
        "max_features": pick(rng, None, 0.6),
        "random_state": 0,
        **pick(rng, {}, {"groups": [[0, 1, 4]], "pair_split": pick(rng, "compare", "difference")}),
    }


@pytest.mark.kernels
def test_each_leaf_has_the_best_value_for_all_its_rows(slow_case, small_samples):
    rng = np.random.default_rng([11, slow_case])
    X, y = rough_table(rng, int(rng.integers(2000, 3000)))
    weights = pick(rng, np.ones(len(y)), rng.integers(1, 9, len(y)))
    loss = pick(rng, "squared_error", "absolute_error")
    model = fastml.BoostingRegressor(3, loss=loss, learning_rate=1, l2=0, **settings_for(rng))
    model.fit(X, y, weights)
    assert len(model._rates)
    for leaves, predictions in zip(model.apply(X).T, model.staged_predict(X), strict=True):
        residuals = y - predictions
        sizes = np.bincount(leaves)
        assert 1 < np.count_nonzero(sizes) <= model.max_leaf_nodes
        assert sizes[sizes > 0].min() >= model.min_samples_leaf
        if loss == "squared_error":
            np.testing.assert_allclose(np.bincount(leaves, weights * residuals), 0, atol=1e-6)
        else:
            for is_beyond in residuals > 1e-9, residuals < -1e-9:
                beyond = np.bincount(leaves, weights * is_beyond)
                assert (beyond <= np.bincount(leaves, weights) / 2).all()
    roots = model._trees.starts[:-1]
    assert (model._trees.sizes[roots] == len(y)).all()
    np.testing.assert_allclose(model._trees.weights[roots], weights.sum())


@pytest.mark.kernels
def test_threads_and_warm_starts_change_nothing(slow_case, small_samples, tmp_path):
    rng = np.random.default_rng([12, slow_case])
    X, y = rough_table(rng, 13_000)
    settings = settings_for(rng) | {"max_leaf_nodes": 9, "subsample": pick(rng, 1, 0.7)}
    if slow_case % 3:
        loss = pick(rng, "squared_error", "huber", "poisson", "absolute_error")
        settings["monotonic_cst"] = pick(rng, None, {0: 1})
        model = fastml.BoostingRegressor(4, loss=loss, n_jobs=1, **settings)
        y, scores = np.abs(y), "predict"
    else:
        model = fastml.BoostingClassifier(4, n_jobs=1, **settings)
        y, scores = np.digitize(y, pick(rng, [1], [0, 0.5, 1, 1.5, 2])), "decision_function"
    expected = getattr(clone(model).fit(X, y), scores)(X)
    assert np.array_equal(getattr(clone(model).set_params(n_jobs=3).fit(X, y), scores)(X), expected)
    model.set_params(n_estimators=2, warm_start=True).fit(X, y).save(tmp_path / "model")
    resumed = fastml.load(tmp_path / "model").set_params(n_estimators=4).fit(X, y)
    np.testing.assert_allclose(getattr(resumed, scores)(X), expected, atol=1e-9)


def test_a_monotone_column_stays_so(small_samples):
    rng = np.random.default_rng(0)
    X, y = rough_table(rng, 5000)
    model = fastml.BoostingRegressor(30, min_samples_leaf=3, monotonic_cst={0: 1}).fit(X, y)
    rows = X[:200].repeat(30, axis=0)
    rows[:, 0] = np.tile(np.linspace(-3, 3, 30), 200)
    rises = np.diff(model.predict(rows).reshape(200, 30))
    assert rises.min() >= 0 < rises.max()


@pytest.fixture
def large(monkeypatch):
    """A strong signal, which keeps the samples as small as a wide table's."""
    monkeypatch.setattr(plan, "_SMALLEST_SAMPLE", 25_000)
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(250_000, 3)), columns=[*"abc"])
    return X, 5 * np.sin(X.a) + 3 * X.b * X.c


@pytest.mark.parametrize("kind", ["category", "flag", "missing"])
def test_a_rare_group_is_found(large, kind):
    """All the rows give about 2.2 of its effect, and a sample that is blind to its rarity 0.8."""
    X, y = large
    is_rare = np.arange(len(y)) % 5000 == 0
    columns = {
        "category": np.where(is_rare, "rare", np.where(X.a > X.b, "one", "other")),
        "flag": is_rare,
        "missing": X.a.mask(is_rare),
    }
    X = X.assign(mark=columns[kind])
    model = fastml.BoostingRegressor(60).fit(X, y + 3 * is_rare)
    assert np.mean(model.predict(X[is_rare]) - y[is_rare]) > 1.4


def test_a_rare_class_is_found(large):
    X, y = large
    labels = np.where((X.a > 2.3) & (X.b > 2), "rare", np.where(y > 0, "high", "low"))
    assert np.mean(labels == "rare") < 3e-4
    model = fastml.BoostingClassifier(20).fit(X, labels)
    assert np.mean(model.predict(X[labels == "rare"]) == "rare") > 0.8


def test_the_loss_is_that_of_all_the_rows_for_any_seed(large):
    X, y = large
    y = y + np.random.default_rng(1).logistic(size=len(y)) > 0

    def held_out(**settings):
        model = fastml.BoostingClassifier(30, **settings).fit(X[:200_000], y[:200_000])
        return log_loss(y[200_000:], model.predict_proba(X[200_000:]))

    sampled, whole = held_out(), held_out(adaptive_sampling=False)
    assert sampled != whole
    assert sampled < 1.01 * whole
    assert sampled == held_out(random_state=1)


def test_samples_grow_as_the_signal_fades(large):
    X, y = large
    noise = np.random.default_rng(1).normal(size=len(y))
    strong, weak = (fastml.BoostingRegressor(10).fit(X, each + noise) for each in (y, y / 100))
    assert strong._rates[0] < 0.15 < 0.7 < weak._rates[0]


@pytest.mark.parametrize(("n_rows", "is_sampled"), [(50_000, False), (51_000, True)])
def test_a_small_table_uses_all_its_rows(n_rows, is_sampled):
    X = np.random.default_rng(0).normal(size=(n_rows, 25))
    y = np.sin(X).sum(axis=1)
    models = [fastml.BoostingRegressor(3, adaptive_sampling=each) for each in (True, False)]
    assert np.array_equal(*(model.fit(X, y).predict(X) for model in models)) != is_sampled


def test_auto_can_use_all_the_rows(monkeypatch):
    X, y = rough_table(np.random.default_rng(0), 1500)
    model = fastml.AutoRegressor(groups=None, random_state=0)
    expected = clone(model).fit(X, y).predict(X)
    monkeypatch.setattr(plan, "_SMALLEST_SAMPLE", 300)
    monkeypatch.setattr(plan, "_SAMPLED_LEAVES", 1)
    assert not np.array_equal(clone(model).fit(X, y).predict(X), expected)
    assert np.array_equal(model.set_params(adaptive_sampling=False).fit(X, y).predict(X), expected)

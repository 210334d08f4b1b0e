"""Columns with thousands of categories."""

import numpy as np
import pandas as pd
import pytest
import zoo
from sklearn.base import clone

import fastml
from fastml import BoostingClassifier, BoostingRegressor


def shops(n_rows, n_shops=1000, seed=0):
    rng = np.random.default_rng(seed)
    codes = np.arange(n_rows) % n_shops
    X = pd.DataFrame({"shop": np.char.add("s", codes.astype(str)), "x": rng.normal(size=n_rows)})
    levels = np.random.default_rng(n_shops).normal(size=n_shops)
    return X, levels[codes] + 0.1 * rng.normal(size=n_rows)


@pytest.mark.parametrize(
    "model",
    [
        BoostingRegressor(),
        fastml.ForestRegressor(3, max_depth=8),
        fastml.TreeRegressor(max_depth=8),
    ],
)
def test_every_shop_is_learnt(model):
    assert model.fit(*shops(50_000)).score(*shops(5000, seed=1)) > 0.97


def test_rare_categories_of_noise_are_not_memorised():
    X = shops(20_000, 8000)[0][["shop"]]
    y = np.random.default_rng(1).normal(size=(2, len(X)))
    assert BoostingRegressor().fit(X, y[0]).score(X, y[1]) > -0.03


def test_scores_are_smoothed_means_and_counts():
    X, y = shops(1000, 300)
    weights = np.random.default_rng(0).random(1000)
    model = BoostingRegressor(1).fit(X, y, weights)
    means, counts = model._trees.sums.weights.reshape(2, -1)
    relative = weights / weights.mean()
    prior = np.average(y, weights=weights)
    for place, shop in enumerate([None, *model._schema.categories[0]]):
        own = (X.shop == shop).to_numpy()
        assert means[place] == pytest.approx(
            (relative[own] @ y[own] + 2 * prior) / (relative[own].sum() + 2)
        )
        assert counts[place] == own.sum()


def test_a_trees_size_follows_what_its_nodes_hold():
    X, y = shops(60_000, 30_000)
    tree = fastml.TreeRegressor().fit(X[["shop"]], y)
    assert tree.get_n_leaves() == 30_000
    assert len(tree._trees.subsets) < 20 * 30_000
    assert tree.predict(X) == pytest.approx(np.tile(y.reshape(2, -1).mean(axis=0), 2))
    assert len(tree.rules()) < 10**7


def test_the_limit_on_categories():
    X = np.arange(1_000_001)[:, None]
    with pytest.raises(ValueError, match="1,000,001 categories, and the limit is 1,000,000"):
        BoostingRegressor(categorical_features=[0]).fit(X, X[:, 0])


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_scores_with_the_other_features(n_classes, tmp_path):
    X, y = shops(9000, 400)
    X["z"] = X.x[::-1].to_numpy()
    X.loc[::50, "shop"] = None
    y = y + X.x + X.z
    y = (
        np.digitize(y, [0, 1, -1][: n_classes - 1] if n_classes == 2 else [-1, 0, 1])
        if n_classes
        else y
    )
    kind = BoostingClassifier if n_classes else BoostingRegressor
    model = kind(6, windows=[["x", "z"]], subsample=0.7, random_state=0, n_jobs=1).fit(X, y)
    assert {"shop", "mean(x, z)"} <= model.test_importances_.keys()
    new = X.assign(shop=X.shop.mask(X.index % 7 == 0, "unseen"))
    expected = zoo.outputs(model, new)
    warm = clone(model).set_params(n_estimators=3, warm_start=True, n_jobs=2).fit(X, y)
    warm.set_params(n_estimators=6).fit(X, y).save(tmp_path / "model")
    assert zoo.outputs(fastml.load(tmp_path / "model"), new) == expected

    before = list(warm.staged_predict(new))[-1]
    warm.set_params(n_estimators=8).fit(X[:5000], y[:5000]).to_onnx(tmp_path / "model.onnx")
    assert np.array_equal(list(warm.staged_predict(new))[5], before)
    session = pytest.importorskip("onnxruntime").InferenceSession(tmp_path / "model.onnx")
    inputs = {name: new[name].to_numpy() for name in "xz"} | {
        "shop": new.shop.fillna("").to_numpy(object)
    }
    zoo.assert_close(session.run(None, inputs)[0], warm.predict(new).tolist())


def test_watched_rows_get_the_models_own_scores():
    X, y = shops(9000, 400)
    X_val, y_val = shops(700, 400, seed=1)
    model = BoostingRegressor(5).fit(X, y, X_val=X_val, y_val=y_val)
    errors = [np.mean((guess - y_val) ** 2) for guess in model.staged_predict(X_val)]
    assert model.validation_loss_ == pytest.approx(errors)

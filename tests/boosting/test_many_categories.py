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


def test_an_encoding_is_the_smoothed_mean_residual_beside_a_count():
    X, y = shops(1000, 300)
    weights = np.random.default_rng(0).random(1000)
    model = BoostingRegressor(1, offset="x").fit(X, y + X.x, weights)
    counts, steps = model._trees.sums.weights.reshape(2, -1)
    rows = [(X.shop == shop).to_numpy() for shop in [None, *model._schema.categories[0]]]
    weights /= weights.mean()
    residuals = y - np.average(y, weights=weights)
    totals = np.array([weights[own] @ residuals[own] for own in rows])
    sizes = np.array([weights[own].sum() for own in rows])
    assert steps == pytest.approx(
        totals / (sizes + 1 / 16)
    )  # the least prior, for so clear an effect
    assert counts.tolist() == [own.sum() for own in rows]


@pytest.mark.parametrize("n_shops", [50, 300])
@pytest.mark.parametrize("kind", [BoostingRegressor, fastml.AutoRegressor])
def test_a_well_filled_category_is_predicted_near_its_mean(kind, n_shops):
    rng = np.random.default_rng(0)
    codes = rng.integers(n_shops, size=120 * n_shops)
    levels = rng.lognormal(0, 1.5, n_shops)[codes]
    X = pd.DataFrame({"shop": np.char.add("s", codes.astype(str))})
    model = kind(random_state=0).fit(X, levels + 0.3 * rng.normal(size=len(X)))
    assert np.abs(model.predict(X) - levels).max() < 0.3


@pytest.mark.parametrize("n_shops", [33, 300])
@pytest.mark.parametrize("kind", [BoostingRegressor, fastml.AutoRegressor])
@pytest.mark.parametrize("case_name", ["offset", "exposure", "outliers"])
def test_the_encoding_follows_the_objective(case_name, kind, n_shops):
    """Eight rows to a shop are too few for subsets, so the encoding has to do the work."""
    rng = np.random.default_rng(0)
    codes = np.arange(8 * n_shops) % n_shops
    levels = rng.normal(size=n_shops)[codes]
    noise = 0.1 * rng.normal(size=len(codes))
    X = pd.DataFrame({"shop": np.char.add("s", codes.astype(str)), "base": 1.0})
    if case_name == "offset":
        X["base"] = 100 * rng.normal(size=len(X))
        found = (
            kind(offset="base", random_state=0).fit(X, X.base + levels + noise).predict(X) - X.base
        )
    elif case_name == "exposure":
        X["base"] = 1000 * rng.lognormal(0, 1.5, len(X))
        model = kind(loss="poisson", exposure="base", random_state=0)
        found = np.log(model.fit(X, rng.poisson(X.base * np.exp(levels))).predict(X) / X.base)
    else:
        y = levels + noise + 1e4 * (rng.random(len(X)) < 0.01)
        found = kind(loss="absolute_error", random_state=0).fit(X, y).predict(X)
    assert np.median(np.abs(found - levels)) < 0.12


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


def test_validation_rows_get_the_models_own_scores():
    X, y = shops(9000, 400)
    X_val, y_val = shops(700, 400, seed=1)
    model = BoostingRegressor(5).fit(X, y, X_val=X_val, y_val=y_val)
    errors = [np.mean((guess - y_val) ** 2) for guess in model.staged_predict(X_val)]
    assert (-model.validation_score_) == pytest.approx(errors)

"""Columns of few values are coded as bytes, whatever their scale, and that changes no tree."""

import audit
import numpy as np
import pytest
from fastml.kernels.exact.records import BIN, BYTE, BYTE_DIFFERENCE

import fastml
from fastml._exact import table
from fastml._exact.coding import Coded

pytestmark = pytest.mark.kernels

RNG = np.random.default_rng(0)
PIXELS = RNG.integers(0, 256, (9000, 70)) * (RNG.random((9000, 70)) < 0.6)
Y = (PIXELS[:, 3] > 200) * 2 + ((PIXELS[:, 5] > PIXELS[:, 68]) ^ (RNG.random(9000) < 0.1))
MISSING = RNG.random(PIXELS.shape) < 0.02 + 0.1 * (Y == 1)[:, None] * (np.arange(70) == 7)
LATE = np.r_[np.zeros(8001), RNG.normal(size=999)][
    :, None
]  # too many values, but not in the sample
FORMS = {
    "scaled": (PIXELS / 255, BYTE),
    "float32": ((PIXELS / 255).astype(np.float32), BYTE),
    "standardised": ((PIXELS - PIXELS.mean(0)) / PIXELS.std(0), BYTE),
    "negated": (-1.0 * PIXELS, BYTE),
    "infinite": (np.where(PIXELS == 255, np.inf, np.where(PIXELS, PIXELS, -np.inf)), BYTE),
    "missing": (np.where(MISSING, np.nan, PIXELS), BYTE),
    "beside floats": (np.hstack([PIXELS, LATE, Y[:, None] + RNG.normal(size=(9000, 1))]), BYTE),
    "continuous": (PIXELS + RNG.random(PIXELS.shape), BIN),
    "continuous with missing": (np.where(MISSING, np.nan, PIXELS + RNG.random(PIXELS.shape)), BIN),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"min_samples_leaf": 60},
        {"criterion": "entropy", "groups": [[3, 5, 68]]},
        {"groups": [[5, 68]], "pair_split": "difference", "windows": [[3, 4]]},
    ],
)
def test_the_same_tree_as_from_floats(form, settings, monkeypatch):
    X, keys = FORMS[form]
    tree = fastml.TreeClassifier(max_depth=1, **settings).fit(X, Y)
    assert (tree._grower._fit.table.key_forms[:70] == keys).all()
    monkeypatch.setattr(table, "code_bytes", lambda values, *_: Coded.nothing(values.shape[1]))
    monkeypatch.setattr(table, "_WIDE", np.inf)
    plain = fastml.TreeClassifier(max_depth=9, **settings).fit(X, Y)
    assert tree.add_depth(8).rules() == plain.rules()


def test_ranks_are_compared_only_where_the_columns_share_them():
    def pair_keys(X):
        tree = fastml.TreeClassifier(max_depth=0, groups=[[0, 1]]).fit(X, Y)
        return tree._grower._fit.table.key_forms[-1]

    assert pair_keys(FORMS["scaled"][0]) == BYTE_DIFFERENCE != pair_keys(FORMS["standardised"][0])


@pytest.mark.parametrize("max_bins", [2, 30, 255])
@pytest.mark.parametrize("missing", [0, 0.2])
def test_a_binned_tree_has_the_best_cuts_between_bins(max_bins, missing):
    rng = np.random.default_rng(max_bins)
    X = np.where(rng.random((3000, 3)) < missing, np.nan, rng.normal(size=(3000, 3)))
    y = np.nansum(X, axis=1) + rng.normal(size=3000)
    settings = {"bootstrap": False, "max_depth": 5}
    binned = fastml.ForestRegressor(1, max_bins=max_bins, **settings).fit(X, y)
    boosted = fastml.BoostingRegressor(
        1,
        learning_rate=1,
        l2=0,
        min_samples_leaf=1,
        max_bins=max_bins,
        max_depth=5,
        max_leaf_nodes=32,
    )
    np.testing.assert_allclose(binned.predict(X), boosted.fit(X, y).predict(X), atol=1e-9)
    assert binned.score(X, y) < fastml.ForestRegressor(1, **settings).fit(X, y).score(X, y) + 0.02


def test_a_binned_forest_keeps_pairs_and_categories_exact():
    X = np.column_stack([RNG.integers(0, 5, 2000), RNG.normal(size=(2000, 2))])
    y = (X[:, 1] - X[:, 2] > 0.3) & (X[:, 0] != 2)
    settings = {"groups": [[1, 2]], "pair_split": "difference", "categorical_features": [0]}
    settings |= {"max_features": None, "max_pairs": None, "bootstrap": False}
    forest = fastml.ForestClassifier(1, max_bins=4, **settings)
    assert len(forest.fit(X, y)._trees.nodes) == 5
    audit.check(forest, X, y, None)


@pytest.mark.parametrize("kind", [fastml.TreeRegressor, fastml.ForestRegressor])
def test_prediction_tells_apart_what_float32_cannot(kind):
    x = np.r_[1 + np.arange(300) * 1e-12, 1e300, 2e300, 1e-300, 2e-300][:, None]
    settings = {"bootstrap": False} if kind is fastml.ForestRegressor else {}
    assert kind(**settings).fit(x, np.arange(304)).predict(x).tolist() == list(range(304))

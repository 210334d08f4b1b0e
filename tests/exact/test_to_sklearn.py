"""Trees and forests in scikit-learn's own form, and its names for our parameters."""

import numpy as np
import pandas as pd
import pytest
import shap
from sklearn.tree import export_text, plot_tree

import fastml

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(300, 3)).astype(np.float32), columns=[*"abc"])
X.iloc[::9, 1] = np.nan
NUMBERS = X["a"] + X["b"].fillna(2) + RNG.normal(size=300) / 4
WORDS = np.array(["low", "mid", "top"])[np.digitize(NUMBERS, [0, 1])]


@pytest.mark.parametrize("is_several", [False, True])
@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
@pytest.mark.parametrize(("family", "settings"), [("Tree", {}), ("Forest", {"n_estimators": 5})])
def test_the_copy_predicts_and_explains_as_we_do(family, settings, task, is_several):
    y = WORDS if task == "Classifier" else NUMBERS
    y = np.column_stack([y, np.roll(y, 1)]) if is_several else y
    model = getattr(fastml, family + task)(max_depth=4, random_state=0, **settings).fit(X, y)
    peer = model.to_sklearn()
    np.testing.assert_array_equal(peer.apply(X), model.apply(X))
    method = "predict_proba" if task == "Classifier" else "predict"
    np.testing.assert_allclose(getattr(peer, method)(X), getattr(model, method)(X), atol=1e-12)
    assert peer.predict(X).shape == model.predict(X).shape
    if not (is_several and task == "Classifier"):  # which shap does not take
        found = shap.TreeExplainer(peer).shap_values(X[:20])
        np.testing.assert_allclose(found, model.explain(X[:20]).values, atol=1e-6)
    if family == "Tree":
        np.testing.assert_allclose(peer.feature_importances_, model.feature_importances_)
        assert len(plot_tree(peer)) >= model.tree_.node_count
        assert "|--- a <=" in export_text(peer, feature_names=[*"abc"])


def test_the_arrays_are_read_only():
    arrays = fastml.TreeRegressor().fit([[1], [3]], [10, 20]).tree_
    assert arrays.threshold.tolist() == [2, -2, -2]
    assert arrays.value.ravel().tolist() == [15, 10, 20]
    with pytest.raises(ValueError, match="read-only"):
        arrays.threshold[0] = 0


def test_a_tree_with_other_tests_points_to_nodes():
    tree = fastml.TreeClassifier(groups=[[0, 1]]).fit(
        [[1, 2], [2, 1], [3, 4], [4, 3]], [0, 1, 0, 1]
    )
    with pytest.raises(AttributeError, match=r"x\[0\] <= x\[1\].*nodes\(\)"):
        _ = tree.tree_
    with pytest.raises(ValueError, match="cannot hold"):
        tree.to_sklearn()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fastml.BoostingRegressor(num_leaves=8), "Did you mean max_leaf_nodes"),
        (lambda: fastml.BoostingClassifier(max_iter=8), "Did you mean n_estimators"),
        (lambda: fastml.LinearRegressor(alpha=1), "Did you mean l2"),
        (lambda: fastml.BoostingRegressor().fit(X, NUMBERS, eval_set=[]), "X_val and y_val"),
        (lambda: fastml.AutoRegressor().fit(X, NUMBERS, cat_features=[]), "categorical_features"),
    ],
)
def test_another_librarys_name_gets_ours(call, message):
    with pytest.raises(TypeError, match=message):
        call()


def test_set_params_gives_the_same_hint():
    with pytest.raises(ValueError, match="Did you mean max_leaf_nodes"):
        fastml.BoostingRegressor().set_params(num_leaves=8)


def test_a_forests_importances_are_scikit_learns():
    X = np.random.default_rng(0).normal(size=(300, 3))
    y = np.where(np.arange(300), X[:, 0], 40)  # so that the trees' gains differ widely
    forest = fastml.ForestRegressor(20, random_state=0).fit(X, y)
    np.testing.assert_allclose(
        forest.feature_importances_, forest.to_sklearn().feature_importances_
    )

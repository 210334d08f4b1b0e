"""Growing, cutting and explaining a tree, and its place in scikit-learn."""

import pickle

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import fastml
from fastml import FeatureComparisonTree, TreeClassifier, TreeRegressor

X, y = load_digits(return_X_y=True)
GRID = fastml.groups.grid((8, 8), range(2, 6), range(2, 6))
XOR = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), [0, 1, 1, 0]


@pytest.mark.parametrize("kind", [TreeClassifier, TreeRegressor])
@pytest.mark.parametrize("scale", [1, 0.3])
@pytest.mark.parametrize("max_features", [None, 9])
def test_deepening_refitting_and_cutting_agree(kind, scale, max_features):
    data, settings = X * scale, {"groups": GRID, "max_features": max_features, "random_state": 0}
    full, growing = kind(**settings).fit(data, y), kind(max_depth=0, **settings).fit(data, y)
    scores = full.score_by_depth(data, y)
    assert len(scores) == full.get_depth() + 1
    for depth in range(8):
        fresh = kind(max_depth=depth, **settings).fit(data, y)
        assert growing.max_depth == depth
        assert growing.rules() == fresh.rules() == full.truncate(depth).rules()
        assert (full.predict(data, depth=depth) == fresh.predict(data)).all()
        assert scores[depth] == fresh.score(data, y)
        assert growing.add_depth() is growing
    assert growing.add_depth(99).rules() == full.rules()
    assert growing._grower is None
    assert growing.add_depth().max_depth == 107


def test_deepening_without_training_rows():
    tree = TreeClassifier(max_depth=2).fit(X, y)
    assert len(pickle.dumps(tree)) < X.nbytes / 30
    expected = TreeClassifier(max_depth=4).fit(X, y).rules()
    for bare in (pickle.loads(pickle.dumps(tree)), tree.truncate(2), tree.release_training_data()):
        with pytest.raises(ValueError, match="no training rows"):
            bare.add_depth()
        with pytest.raises(ValueError, match="do not give this tree"):
            bare.add_depth(X=X[:900], y=y[:900])
        assert bare.add_depth(2, X=X, y=y).rules() == expected


def test_later_changes_to_the_data_do_not_reach_the_tree():
    data, target = X.astype(np.uint8), y.astype(float)
    tree = TreeRegressor(max_depth=1).fit(data, target)
    data[:], target[:] = 0, 0
    assert tree.add_depth(2).rules() == TreeRegressor(max_depth=3).fit(X, y).rules()


@pytest.mark.parametrize("alpha", [0.001, 0.02, 0.3, 50])
def test_pruning_matches_scikit_learn(alpha):
    rng = np.random.default_rng(0)
    data = rng.normal(size=(300, 3)).astype(np.float32)
    target = data.sum(1) + rng.normal(size=300)
    full, peer = TreeRegressor().fit(data, target), DecisionTreeRegressor(ccp_alpha=alpha)
    np.testing.assert_allclose(
        full.prune(alpha).predict(data), peer.fit(data, target).predict(data)
    )
    assert full.get_n_leaves() == 300
    with pytest.raises(ValueError, match="pruned"):
        full.prune(alpha).add_depth()


def test_choose_depth():
    choice = fastml.choose_depth(TreeClassifier(max_depth=14), X, y, cv=3)
    train, test = next(StratifiedKFold(3).split(X, y))
    assert choice.scores[0, 4] == TreeClassifier(max_depth=4).fit(X[train], y[train]).score(
        X[test], y[test]
    )
    means = choice.scores.mean(0)
    bar = means.max() - choice.scores[:, means.argmax()].std(ddof=1) / 3**0.5
    assert means[choice.depth] >= bar > means[: choice.depth].max()


def test_importances_share_a_tests_gain():
    data = np.random.default_rng(0).random((200, 4))
    pair = TreeClassifier(groups=[[0, 2]]).fit(data, data[:, 0] > data[:, 2])
    assert pair.feature_importances_.tolist() == [0.5, 0, 0.5, 0]
    assert pair.test_importances_ == {"x[0] <= x[2]": 1}
    window = TreeClassifier(windows=[[0, 1], [1, 2, 3]]).fit(data, data[:, 1:].mean(1) > 0.5)
    np.testing.assert_allclose(window.feature_importances_, [0, 1 / 3, 1 / 3, 1 / 3])
    assert window.test_importances_ == {"mean(x[1], x[2], x[3])": 1}


def test_class_weights_are_sample_weights():
    by_class = TreeClassifier(class_weight={3: 5}, max_depth=5).fit(X, y)
    by_row = TreeClassifier(max_depth=5).fit(X, y, np.where(y == 3, 5, 1))
    assert (by_class.predict_proba(X) == by_row.predict_proba(X)).all()
    balanced = TreeClassifier(class_weight="balanced", max_depth=0).fit(X, y == 3)
    np.testing.assert_allclose(balanced.predict_proba(X[:1]), [[0.5, 0.5]])
    assert not balanced.predict(X[:1])[0]  # a tied vote goes to the smallest label


def test_grid_search_over_a_pipeline():
    data = np.random.default_rng(0).random((300, 2))
    pipeline = make_pipeline(StandardScaler(), TreeClassifier(max_depth=1))
    search = GridSearchCV(pipeline, {"treeclassifier__groups": [None, [[0, 1]]]})
    assert search.fit(data, data[:, 0] > data[:, 1]).best_index_ == 1


def test_only_the_original_interface_stops_at_zero_gain():
    assert TreeClassifier().fit(*XOR).score(*XOR) == 1
    assert FeatureComparisonTree(*XOR).split_node().predict(XOR[0]).tolist() == [0] * 4


def test_the_original_interface():
    tree = FeatureComparisonTree(X.tolist(), y.tolist(), 0.9, max_depth=3, groups=GRID)
    same = TreeClassifier(max_depth=4, groups=GRID).fit(X, y)
    assert (tree.split_node().predict(X) == same.predict(X, depth=3)).all()
    assert (tree.add_depth().predict(X) == same.predict(X)).all()
    assert tree.predict_one(X[7]) == same.predict(X)[7]

"""The search kernels against brute force, ties included."""

import naive
import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from fastml import TreeClassifier, TreeRegressor
from fastml._exact import grower
from fastml._exact.coding import Coded

pytestmark = pytest.mark.kernels
CRITERIA = ["gini", "entropy", "squared_error"]


@pytest.fixture(autouse=True)
def _no_lists_for_pairs(monkeypatch, request):
    """Send these small tables down the path of large ones, but for seed 5."""
    if (
        getattr(request.node, "callspec", None) is None
        or request.node.callspec.params.get("seed") != 5
    ):
        monkeypatch.setattr(grower, "_LIST_BYTES", 0)


def tree_for(criterion, **settings):
    kind = TreeRegressor if criterion == "squared_error" else TreeClassifier
    return kind(criterion=criterion, **settings)


def sorted_fit(tree, X, y, weights):
    """A fit that keeps every column as a sorted list of floats, with no bytes and no bins."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fastml._exact.table.code_bytes", lambda X, *_: Coded.nothing(X.shape[1]))
        patch.setattr("fastml._exact.table._WIDE", np.inf)
        tree.set_params(max_depth=1).fit(X, y, weights)
    assert not len(tree._grower._fit.table.bytes)
    return tree


def table(kind, rng, shape):
    if kind == "few bytes":
        return rng.integers(0, 4, shape).astype(np.uint8)
    if kind == "sparse bytes":
        return (rng.integers(0, 256, shape) * (rng.random(shape) < 0.4)).astype(np.uint8)
    if kind == "floats":
        return rng.normal(size=shape).astype(np.float32)
    if kind == "finite missing":
        return np.where(rng.random(shape) < 0.2, np.nan, rng.normal(size=shape).round(1))
    return rng.choice([-np.inf, -1.5, 0, 0.25, 1e-9, 3, np.inf, np.nan, np.nan], shape)


@pytest.mark.parametrize("weighting", ["none", "whole", "fractional"])
@pytest.mark.parametrize(
    "kind", ["few bytes", "sparse bytes", "floats", "missing", "finite missing"]
)
@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("seed", range(6))
def test_same_tree_as_brute_force(seed, criterion, kind, weighting):
    rng = np.random.default_rng([seed, len(criterion), len(kind), len(weighting)])
    n = int(rng.integers(2, 45))
    X, y = table(kind, rng, (n, 4)), rng.integers(0, rng.integers(2, 5), n)
    weights = None if weighting == "none" else np.append(rng.integers(0, 4, n - 1), 1)
    settings = {
        "groups": [[0, 1, 2], [1, 0], [3, 2]] if seed else None,
        "pair_split": ["compare", "difference"][seed % 2],
        "windows": [[0, 1], [1, 2, 3]] if seed > 2 else None,
        "min_samples_leaf": int(rng.choice([1, 1, 3])),
    }
    given = weights * 0.1 if weighting == "fractional" else weights
    tree = tree_for(criterion, **settings).fit(X, y, given)
    expected = naive.grow(X, y, weights, criterion=criterion, **settings)
    assert naive.levels_of(tree, X, weights) == expected


@pytest.mark.parametrize("weighting", ["none", "whole", "fractional"])
@pytest.mark.parametrize("pair_split", ["compare", "difference"])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_histograms_of_large_nodes_agree_with_sorting(criterion, pair_split, weighting):
    """Bytes take the histogram path. The reference sorts their features, as columns."""
    rng = np.random.default_rng(len(criterion + pair_split + weighting))
    X = table("sparse bytes", rng, (3000, 70))
    X[:, :3] = rng.integers(0, 256, (3000, 3))
    y = X[:, 0] // 100 + (X[:, 1] > X[:, 68]) + X[:, 3:9].sum(1) // 400 + rng.integers(0, 2, 3000)
    weights = {"none": None, "whole": rng.integers(1, 4, 3000), "fractional": rng.random(3000)}
    tests = {
        "groups": [[0, 1, 5, 68]],
        "pair_split": pair_split,
        "windows": [[3, 4, 5, 6, 7, 8], [2, 69]],
    }
    by_hand = np.array([values for values, _ in naive.features(X, **tests)]).T
    reference = sorted_fit(tree_for(criterion), by_hand, y, weights[weighting])
    expected = naive.levels_of(reference.add_depth(9999), by_hand)
    for data in (X, X / 2):
        tree = tree_for(criterion, **tests).fit(data, y, weights[weighting])
        assert naive.levels_of(tree, data) == expected


@pytest.mark.parametrize("weighting", ["none", "whole", "fractional"])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_screened_floats_with_gaps_agree_with_sorting(criterion, weighting):
    rng = np.random.default_rng(len(criterion + weighting))
    X = table("finite missing", rng, (1500, 4))
    y = (X[:, 0] > X[:, 1]) + (X[:, 2] > 1.0) * 1 + rng.integers(0, 2, 1500)
    weights = {"none": None, "whole": rng.integers(1, 4, 1500), "fractional": rng.random(1500)}
    tests = {"groups": [range(4)], "pair_split": "difference", "windows": [[2, 3]]}
    by_hand = np.array([values for values, _ in naive.features(X, **tests)]).T
    for leaf in (1, 7):
        tree = tree_for(criterion, min_samples_leaf=leaf, **tests).fit(X, y, weights[weighting])
        plain = tree_for(criterion, min_samples_leaf=leaf).fit(by_hand, y, weights[weighting])
        assert naive.levels_of(tree, X) == naive.levels_of(plain, by_hand)


@pytest.mark.parametrize(
    ("settings", "weighted"),
    [
        ({}, False),
        ({}, True),
        ({"min_samples_leaf": 40}, False),
        ({"groups": [[3, 5, 70, 99]]}, False),
        ({"groups": [[3, 5, 70, 99]]}, True),
        ({"groups": [[3, 5, 70, 99, 129]], "min_samples_leaf": 900, "windows": [[3, 5]]}, False),
        ({"groups": [range(91), [99, 70]]}, False),  # the best pair ends the first run
        ({"groups": [range(92), [99, 70]]}, False),  # and is in the second
    ],
)
def test_full_histograms_agree_with_sorting(settings, weighted):
    rng = np.random.default_rng(0)
    X, weights = table("sparse bytes", rng, (30_000, 130)), rng.integers(0, 16, 30_000)
    X[:, 129] = X[:, 3]
    y = (X[:, 3] > 200) * 2 + ((X[:, 70] > X[:, 99]) ^ (rng.random(30_000) < 0.1))
    weights = weights if weighted else None
    tree = TreeClassifier(max_depth=3, **settings).fit(X, y, weights)
    reference = sorted_fit(TreeClassifier(**settings), X, y, weights)
    assert tree._grower._histograms._held
    depth = 9 if len(settings.get("groups", ())) < 2 else 1  # thousands of pairs are slow as floats
    assert (tree.add_depth(depth).apply(X) == reference.add_depth(depth + 2).apply(X)).all()


def test_a_tree_that_outgrows_its_first_room(monkeypatch):
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 30, (9000, 3)), rng.random(9000)
    settings = {"categorical_features": [1], "max_features": 2, "random_state": 0}
    expected = TreeRegressor(**settings).fit(X, y).rules()
    monkeypatch.setattr(grower, "_FIRST_ROOM", 1)
    assert TreeRegressor(**settings).fit(X, y).rules() == expected


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("seed", range(12))
def test_best_subset_of_categories(seed, criterion):
    rng = np.random.default_rng(seed)
    words = rng.choice([*"abcdef", ""][: 6 + seed % 2], 40)
    y = rng.integers(0, 9 if criterion == "squared_error" else 2, 40).tolist()
    weights = rng.integers(1, 4, 40).tolist()
    tree = tree_for(criterion, max_depth=1).fit(words[:, None], y, weights)
    found = naive.cost(criterion, naive.levels_of(tree, words[:, None])[1], y, weights)
    assert found == naive.best_subset_cost(criterion, words.tolist(), y, weights)


@pytest.mark.parametrize(
    "values",
    [
        2.0 ** -np.arange(900),
        np.r_[np.arange(300) * 5e-324, -1e308, 1.7e308, -np.inf, np.inf],
        np.r_[np.full(40, -np.inf), np.full(40, np.inf), np.ones(40)],
        np.random.default_rng(0).standard_cauchy(900) ** 5,
    ],
)
def test_sorting_takes_any_spread(values):
    x = np.random.default_rng(0).permutation(values)
    for cut in np.unique(x)[:-1][::97]:
        tree = TreeClassifier(max_depth=1).fit(x[:, None], x > cut)
        assert (tree.predict(x[:, None]) == (x > cut)).all()


@pytest.mark.parametrize(
    "settings",
    [
        {"max_depth": 4},
        {"min_samples_leaf": 0.05},
        {"min_samples_split": 90},
        {"min_weight_fraction_leaf": 0.04},
        {"min_impurity_decrease": 0.01},
    ],
)
@pytest.mark.parametrize("criterion", CRITERIA)
def test_settings_mean_what_scikit_learns_do(criterion, settings):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(600, 3)).astype(np.float32)
    y, weights = np.digitize(X.sum(1) + rng.normal(size=600), [-1, 1]), rng.random(600) + 0.5
    peer = DecisionTreeRegressor if criterion == "squared_error" else DecisionTreeClassifier
    expected = peer(criterion=criterion, random_state=0, **settings).fit(X, y, weights)
    tree = tree_for(criterion, **settings).fit(X, y, weights)
    np.testing.assert_allclose(tree.predict(X), expected.predict(X), atol=1e-12)


@pytest.mark.parametrize("kind", ["sparse bytes", "floats"])
def test_threads_do_not_change_the_tree(kind):
    rng = np.random.default_rng(0)
    X, y = table(kind, rng, (20_000, 70)), rng.integers(0, 3, 20_000)
    X[:, 60:] = X[:, :10]  # ties, in other shares of the search
    one, two = (TreeClassifier(groups=[range(8)], max_depth=9, n_jobs=n).fit(X, y) for n in (1, 2))
    assert one.rules() == two.rules()
    assert not one.feature_importances_[60:].any()


@pytest.mark.parametrize("kind", ["sparse bytes", "floats"])
def test_drawing_all_but_constant_columns_changes_nothing(kind):
    rng = np.random.default_rng(0)
    X, y = table(kind, rng, (9000, 6)), rng.integers(0, 3, 9000)
    X[:, 1:] = 7
    drawn = TreeClassifier(max_features=1, random_state=0).fit(X, y)
    assert drawn.rules() == TreeClassifier().fit(X, y).rules()

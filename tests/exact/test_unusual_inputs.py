"""Small inputs that tree learners often get wrong."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fastml
from fastml import TreeClassifier, TreeRegressor

RNG = np.random.default_rng(0)
X, y = RNG.normal(size=(200, 3)), RNG.integers(0, 3, 200)
TREES = pytest.mark.parametrize("kind", [TreeClassifier, TreeRegressor])

# Set up to fit their training rows exactly, as a tree does.
FOREST = {"n_estimators": 2, "bootstrap": False, "random_state": 0}
BOOSTING = {
    "min_samples_leaf": 1,
    "max_leaf_nodes": None,
    "learning_rate": 1,
    "l2": 0,
    "n_estimators": 8,
}
ENSEMBLES = [
    partial(fastml.ForestClassifier, **FOREST),
    partial(fastml.ForestRegressor, **FOREST),
    partial(fastml.BoostingClassifier, **BOOSTING),
    partial(fastml.BoostingRegressor, **BOOSTING),
]
MODELS = pytest.mark.parametrize("kind", [TreeClassifier, TreeRegressor, *ENSEMBLES])


def predicted(model, table):
    return model.predict(table).round(9).tolist()


@MODELS
@pytest.mark.parametrize(
    "x",
    [
        [1e-9, 2e-9],
        [1700000000, 1700000001],
        [1 + 2**-52, 1 + 2**-51],
        [1.2e308, 1.6e308],
        [-1.6e308, 1.6e308],
        np.array([200, 250], np.uint8),
        np.array([-100, 100], np.int8),
        np.array([1, 1.001], np.float16),
        [False, True],
        [1, np.inf, np.nan],
        [-np.inf, np.inf],
    ],
)
def test_neighbouring_values_are_separated(kind, x):
    column, target = np.array(x)[:, None], list(range(len(x)))
    tree = kind().fit(column, target)
    assert predicted(tree, column) == target
    assert np.isfinite(tree._trees.nodes["threshold"][0]) or -np.inf in x


def test_thresholds_lie_midway():
    assert (
        "x[0] <= 225:" in TreeClassifier().fit(np.array([[200], [250]], np.uint8), [0, 1]).rules()
    )
    assert "x[0] <= 1.25e+308:" in TreeClassifier().fit([[1e308], [1.5e308]], [0, 1]).rules()


def test_integers_that_floats_would_merge_are_refused():
    with pytest.raises(ValueError, match=r"column 0 .* offset"):
        TreeClassifier().fit([[2**60], [2**60 + 1]], [0, 1])


def test_missing_is_a_rule_of_its_own():
    rules = TreeClassifier().fit([[7], [7], [np.nan], [np.nan]], [0, 0, 1, 1]).rules()
    assert rules.startswith("if x[0] is missing:\n  predict 1")


def test_gaps_that_training_never_saw_go_to_the_larger_side():
    for target, expected in ([0, 1, 1], 1), ([0, 0, 1], 0):
        assert TreeClassifier().fit([[1], [2], [3]], target).predict([[np.nan]]) == expected


@pytest.mark.parametrize(("factor", "offset"), [(1e-9, 0), (1e-200, 0), (1e200, 0), (1, 1e15)])
def test_the_targets_scale_does_not_matter(factor, offset):
    plain, scaled = TreeRegressor().fit(X, y), TreeRegressor().fit(X, y * factor + offset)
    assert (plain.apply(X) == scaled.apply(X)).all()
    assert (scaled.predict(X) == y * factor + offset).all()


@TREES
def test_zero_weights_drop_their_rows(kind):
    weighted = kind(min_samples_leaf=2).fit(X, y, np.arange(200) % 2)
    assert weighted.rules() == kind(min_samples_leaf=2).fit(X[1::2], y[1::2]).rules()


@MODELS
@pytest.mark.parametrize(
    ("settings", "data", "message"),
    [
        ({}, (X, y, -np.ones(200)), "sample_weight"),
        ({}, (X, y, np.full(200, np.nan)), "sample_weight"),
        ({}, (X[:2], [1, np.nan]), "y is missing"),
        ({}, (X[:2], [1, None]), "y is missing"),
        ({}, (X[:2], ["1", None]), "y is missing"),
        ({}, (X[:2], ("1", np.nan)), "y is missing"),
        ({}, (pd.DataFrame({"k": [[1], [2]]}), y[:2]), "'k' must hold numbers, dates or text"),
        ({"groups": 5}, (X, y), "groups must be"),
        ({}, (X[:0], y[:0]), "0 sample"),
        ({}, (pd.DataFrame(X[:0]), y[:0]), "X has 0 rows"),
        ({}, (pd.DataFrame(X, columns=[*"aab"]), y), "2 columns are named 'a'"),
        ({}, (pd.DataFrame({"z": X[:, 0] * 1j}), y), "'z' has type"),
        ({"max_depth": -1}, (X, y), "max_depth"),
        ({"pair_split": "power", "groups": [[0, 1]]}, (X, y), "pair_split"),
        ({"min_samples_leaf": 0}, (X, y), "min_samples_leaf"),
        ({"n_jobs": 0}, (X, y), "n_jobs"),
        ({"groups": [[0, 3]]}, (X, y), "groups holds 3"),
        ({"groups": [[0, -1]]}, (X, y), "groups holds -1"),
        ({"groups": [[0]]}, (X, y), r"groups\[0\]"),
        ({"groups": [0, 1]}, (X, y), "list of columns"),
        ({"groups": [["a", "b"]]}, (X, y), "no column names"),
        ({"windows": [[]]}, (X, y), r"windows\[0\]"),
        (
            {"groups": [["a", "bb"]]},
            (pd.DataFrame(X, columns=[*"abc"]), y),
            "'bb'. Near matches: 'b'",
        ),
        (
            {"groups": [["a", "b"]]},
            (pd.DataFrame({"a": y, "b": "word"}), y),
            "'b', which holds text",
        ),
        ({"groups": [range(1500)]}, (np.eye(2, 1500), [0, 1]), r"1,124,250 pairs.*neighbours"),
    ],
)
def test_refused_by_name_and_nothing_is_lost(kind, settings, data, message):
    tree = kind().fit(X, y)
    with pytest.raises(ValueError, match=message):
        tree.set_params(**settings).fit(*data)
    assert predicted(tree.set_params(n_jobs=None), X) == y.tolist()


@MODELS
def test_the_first_of_identical_columns_wins(kind):
    assert kind(max_features=None).fit(X[:, [0, 0]], y).feature_importances_[1] == 0


@MODELS
def test_being_missing_is_learnt(kind):
    x = [[7], [7], [np.nan], [np.nan]]
    assert predicted(kind().fit(x, [0, 0, 1, 1]), x) == [0, 0, 1, 1]


@pytest.mark.parametrize("kind", ENSEMBLES[1::2])
@pytest.mark.parametrize("factor", [1e-9, 1e-200, 1e200])
def test_ensembles_take_targets_of_any_scale(kind, factor):
    model = kind().fit(X, y * factor)
    np.testing.assert_allclose(model.predict(X) / factor, y, atol=1e-9)
    assert model.feature_importances_.sum() == pytest.approx(1)


@pytest.mark.parametrize("kind", ENSEMBLES)
def test_ensembles_drop_rows_of_zero_weight(kind):
    chance = {"bootstrap": True} if "bootstrap" in kind.keywords else {"subsample": 0.7}
    weighted, dropped = (kind(random_state=0, **chance) for _ in range(2))
    assert predicted(weighted.fit(X, y, np.arange(200) % 2), X) == predicted(
        dropped.fit(X[1::2], y[1::2]), X
    )


@TREES
def test_a_very_deep_tree(kind):
    x = np.arange(3000)[:, None]
    tree = pickle.loads(pickle.dumps(kind().fit(x, x[:, 0] % 2)))
    assert tree.get_depth() == 2999
    assert (tree.predict(x) == x[:, 0] % 2).all()
    assert tree.rules().count("predict") == 3000


@MODELS
def test_any_memory_layout(kind):
    frozen = X.copy()
    frozen.flags.writeable = False
    for form in (frozen, np.asfortranarray(X), X.repeat(2, axis=1)[:, ::2], X.astype(">f8")):
        tree = kind().fit(form, y)
        assert predicted(tree, -X) == predicted(kind().fit(X, y), -X)
        assert predicted(tree, form) == y.tolist()


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@MODELS
def test_columns_are_matched_by_name(kind, frame):
    tree = kind(groups=[["a", "b"]]).fit(frame({"a": X[:, 0], "b": X[:, 1]}), y)
    later = frame({"day": pd.date_range("2020", periods=200).values, "b": X[:, 1], "a": X[:, 0]})
    assert predicted(tree, later) == y.tolist()
    with pytest.raises(ValueError, match="no column 'b'"):
        tree.predict(frame({"a": X[:, 0]}))


@pytest.mark.parametrize(
    "frame",
    [
        lambda words: pd.DataFrame({"k": words}),
        lambda words: pd.DataFrame({"k": pd.Categorical(words)}),
        lambda words: pl.DataFrame({"k": words}),
        lambda words: pl.DataFrame({"k": words}, {"k": pl.Categorical}),
        lambda words: [[word] for word in words],
    ],
)
@MODELS
def test_categories_are_matched_by_value(kind, frame):
    tree = kind().fit(frame(["a", "b", "c", "None", None]), [0, 1, 2, 3, 4])
    assert predicted(tree, frame(["c", "b", "None", None])) == [2, 1, 3, 4]


def test_numbers_named_as_categories():
    tree = TreeClassifier(categorical_features=[0]).fit([[1], [2], [3]], [0, 1, 0])
    assert tree.get_depth() == 1
    assert tree.predict([[2.0], [3.0]]).tolist() == [1, 0]


def test_a_mistyped_number_is_named():
    with pytest.warns(UserWarning, match="'area' holds '12O0' at index 1"):
        TreeClassifier().fit(pd.DataFrame({"area": ["1100", "12O0", "1300"]}), [0, 1, 0])


def test_names_cannot_steer_a_terminal():
    assert (
        "a\\x1b[2J <=" in TreeClassifier().fit(pd.DataFrame({"a\x1b[2J": [1, 2]}), [0, 1]).rules()
    )


@MODELS
def test_predicting_from_several_threads(kind):
    tree, many = kind().fit(X, y), np.tile(X, (100, 1))
    with ThreadPoolExecutor(4) as pool:
        assert all(np.allclose(got, np.tile(y, 100)) for got in pool.map(tree.predict, [many] * 8))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (["True", "false"], [True, False]),
        ([" x", "y"], ["x", " y"]),
        (pd.Categorical(["NA", "EU"]), ["NA", "EU"]),
    ],
)
def test_a_category_is_the_same_in_any_container(first, second):
    tree = TreeClassifier().fit(pd.DataFrame({"k": first}).iloc[[0, 1, 1]], [0, 1, 1])
    assert tree.predict(pd.DataFrame({"k": second})).tolist() == [0, 1]


def test_truth_values_may_come_as_text():
    tree = TreeClassifier().fit(pd.DataFrame({"k": [True, False]}), [0, 1])
    assert tree.predict(fastml.Dataset([["k"], ["TRUE"], ["false"]])).tolist() == [0, 1]


def test_masked_cells_are_missing():
    x = np.ma.array([[1], [2], [3], [4]], mask=[0, 1, 0, 1])
    assert TreeClassifier().fit(x, [0, 1, 0, 1]).rules().startswith("if x[0] is missing")


def test_class_weights_go_by_the_labels_as_given():
    tree = TreeClassifier(class_weight={"1": 9}, max_depth=0).fit(X[:3], ["0", "0", "1"])
    assert tree.predict(X[:1]) == "1"
    with pytest.raises(ValueError, match="class_weight holds '1'"):
        tree.fit(X[:3], [0, 0, 1])


def test_one_named_row_is_matched_by_name():
    tree = fastml.FeatureComparisonTree(
        pd.DataFrame({"a": [0, 1], "b": [1, 0]}), [0, 1]
    ).split_node()
    assert tree.predict_one({"b": 0, "a": 1}) == tree.predict_one(pd.Series({"b": 0, "a": 1})) == 1

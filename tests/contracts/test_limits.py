"""Inputs that would take gigabytes, if they were not read with care or refused."""

import numpy as np
import pandas as pd
import pytest

import fastml
from fastml import groups

CLASSIFIERS = pytest.mark.parametrize(
    "kind", [fastml.TreeClassifier, fastml.ForestClassifier, fastml.BoostingClassifier]
)


@pytest.mark.parametrize("container", [list, pd.Series, lambda y: np.array(y, object)])
def test_one_long_label_pads_no_others(container, tmp_path):
    y = ["x" * 20_000, *["a", "b"] * 25_000]
    X = np.r_[2, np.arange(50_000) % 2][:, None]
    fastml.TreeClassifier().fit(X, container(y)).save(tmp_path / "model")
    model = fastml.load(tmp_path / "model")
    assert model.predict(X).nbytes < 10**6
    assert model.predict(X).tolist() == y
    assert model.score(X, container(y)) == 1


def test_one_long_cell_pads_no_others():
    X = [["x" * 20_000, 1], *[["a", 2], ["b", 3]] * 25_000]
    assert fastml.TreeClassifier().fit(X, [row[1] for row in X]).get_n_leaves() == 3


@CLASSIFIERS
def test_nearly_as_many_classes_as_rows(kind):
    with pytest.raises(ValueError, match="9,500 classes on only 30,000 rows"):
        kind().fit(np.arange(30_000)[:, None], np.arange(30_000) % 9500)


def test_a_shallow_tree_takes_that_many_classes():
    tree = fastml.TreeClassifier(max_depth=2)
    assert tree.fit(np.arange(30_000)[:, None], np.arange(30_000) % 9500).get_depth() == 2


@CLASSIFIERS
def test_many_categories_with_many_classes(kind):
    rows = np.arange(50_000)
    with pytest.raises(ValueError, match="2,000 classes and column 0 has 4,096 categories"):
        kind(categorical_features=[0]).fit(rows[:, None] % 4096, rows % 2000)


def test_boosting_counts_its_rows_before_it_copies_them():
    X = np.broadcast_to(np.zeros(1), (2**28 + 1, 1000))
    with pytest.raises(ValueError, match="268,435,457 rows"):
        fastml.BoostingRegressor().fit(X, X[:, 0])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: groups.neighbours(range(20_000), reach=5000), "87,497,500 pairs"),
        (lambda: groups.runs(range(20_000), 5000), "75,005,000 members"),
        (lambda: groups.boxes((1000, 1000), [(50, 50)]), "members of windows"),
        (lambda: groups.grid((10**5, 10**5)), "pixels"),
        (lambda: fastml.TreeRegressor(windows=[range(10**12)]).fit([[0]], [0]), "windows lists"),
    ],
)
def test_huge_lists_of_columns(build, message):
    with pytest.raises(ValueError, match=message):
        build()

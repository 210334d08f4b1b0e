import math
from itertools import combinations
from pathlib import Path

import mixed
import numpy as np
import pytest
import shap
import zoo
from generate import classes_for, pick, richer_tests, signal, table
from sklearn.tree import DecisionTreeRegressor

import fastml


def raw_output(model, X):
    if hasattr(model, "decision_function"):
        return model.decision_function(X)
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)
    return np.log(model.predict(X)) if getattr(model, "loss", "") == "poisson" else model.predict(X)


def brute_force(tree, row, names, weights):
    """Shapley values by their definition, over all the coalitions of the tree's players."""
    nodes = tree.nodes().to_pylist()
    splits = {node["node"]: node for node in nodes if node["test"]}
    player = {
        i: max((n for n in names if node["test"].startswith(n + " ") or node["test"] == n), key=len)
        for i, node in splits.items()
    }
    own = tree._trees

    def worth(node, known):
        if node not in splits:
            return np.array(nodes[node]["value"])
        sides = own.nodes["left"][node] + np.arange(2)
        shares = weights[sides] / weights[sides].sum() if weights[sides].any() else [0.5, 0.5]
        if player[node] in known:
            is_right = fails(own, node, row)
            shares = [not is_right, is_right]
        return sum(share * worth(side, known) for share, side in zip(shares, sides, strict=True))

    players = set(player.values())
    values = np.zeros((len(names), own.n_outputs))
    for name in players:
        for size in range(len(players)):
            for others in combinations(players - {name}, size):
                gain = worth(0, {*others, name}) - worth(0, set(others))
                values[names.index(name)] += gain / (
                    len(players) * math.comb(len(players) - 1, size)
                )
    return values


def fails(trees, node, row):
    places = np.array([node], np.uint32)
    fastml._trees.prediction.descend(trees, row[None], places, 1, 1)
    return places[0] != trees.nodes["left"][node]


@pytest.mark.kernels
@pytest.mark.parametrize("seed", range(30))
def test_values_are_shapley_values(seed):
    rng = np.random.default_rng([5, seed])
    X, settings = richer_tests(rng, table(rng, (150, 4)))
    y = signal(rng, X)
    kind, y = pick(rng, (fastml.TreeRegressor, y), (fastml.TreeClassifier, classes_for(rng, y)))
    tree = kind(max_leaf_nodes=8, **settings).fit(X, y, rng.random(150))
    background = pick(rng, None, X[:5])
    weights = (
        tree._trees.weights if background is None else tree.decision_path(background).sum(0).A1
    )
    found = tree.explain(X, by="test", background=background)
    for row in 3, 77:
        expected = brute_force(tree, tree._read(X)[row], found.feature_names, weights)
        np.testing.assert_allclose(found.values[row].reshape(expected.shape), expected, atol=1e-12)


def test_the_same_as_shap():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 14)).astype(np.float32)
    y = np.sin(X).sum(axis=1)
    ours, theirs = (
        kind(min_samples_leaf=30).fit(X, y)
        for kind in (fastml.TreeRegressor, DecisionTreeRegressor)
    )
    expected = shap.TreeExplainer(theirs)(X[:100])
    found = ours.explain(X[:100]).to_shap()
    np.testing.assert_allclose(found.values, expected.values, atol=1e-12)
    np.testing.assert_allclose(found.base_values, expected.base_values.ravel())


@pytest.mark.parametrize("name", mixed.EVERY)
@pytest.mark.parametrize("by", ["column", "test"])
def test_values_add_up(name, by, tmp_path):
    X = mixed.rows(name, 1, 150)
    mixed.fitted(name).save(tmp_path / "model")
    model = fastml.load(tmp_path / "model")
    for background in None, X[:3]:
        e = model.explain(X, by, background)
        total = e.base_values + e.values.sum(axis=1)
        total = model._model.link.predict(total) if name == "quantiles" else total
        np.testing.assert_allclose(total, raw_output(model, X), atol=1e-10, strict=True)
    assert e.data.shape == e.values.shape[:2] == (150, len(set(e.feature_names)))
    for options in {}, {"row": 3}:
        assert fastml.plot.explanation(e, **options).axes[0].get_yticklabels()
    for column in "word", "start", len(e.feature_names) - 1:
        assert len(fastml.plot.effect(e, column).axes[0].collections[0].get_offsets()) > 75


def test_sixty_players_deep():
    tree = fastml.TreeRegressor().fit(np.eye(61, 60), np.sin(np.arange(61)))
    assert tree.get_depth() == 60
    rows = np.random.default_rng(1).random((70, 60)) ** 30
    e = tree.explain(rows)
    np.testing.assert_allclose(e.base_values + e.values.sum(axis=1), tree.predict(rows), atol=1e-9)


def test_a_pair_is_one_reason_and_is_shared_by_its_columns():
    X = np.random.default_rng(0).random((200, 3))
    tree = fastml.TreeRegressor(groups=[[0, 1]]).fit(X, X[:, 0] <= X[:, 1])
    by_test, by_column = tree.explain(X, by="test"), tree.explain(X)
    assert by_test.feature_names[3:] == ["x[0] <= x[1]"]
    assert np.array_equal(by_test.data[:, 3], X[:, 0] <= X[:, 1])
    np.testing.assert_allclose(by_column.values, by_test.values[:, 3:] * [0.5, 0.5, 0])


@pytest.mark.parametrize("name", zoo.NAMES[3:])
def test_a_version_1_ensemble_needs_a_background(name):
    model = fastml.load(Path(__file__).parents[1] / "models" / "v1" / f"{name}.fastml")
    X = zoo.rows(name, 1, 50)
    with pytest.raises(ValueError, match="background"):
        model.explain(X)
    e = model.explain(X, background=X)
    np.testing.assert_allclose(e.base_values[0], raw_output(model, X).mean(axis=0))
    assert model.nodes()["weight"].null_count == len(model.nodes())


def test_shap_draws_it():
    e = mixed.fitted("binary").explain(mixed.rows("linear", 1)).to_shap()
    assert len(shap.plots.beeswarm(e, show=False).get_yticklabels()) == 8
    assert set(e.display_data[:, 4]) == {"o'x", "é", "--", "missing", "unknown"}


def test_nodes_and_rules():
    X, y = [[0], [1], [2], [3], [np.nan]], [*"aabab"]
    tree = fastml.TreeClassifier(max_depth=1, min_samples_leaf=2).fit(X, y)
    assert tree.rules().endswith("predict b  (3 rows)  b: 66.7%, a: 33.3%")
    root, _, right = tree.nodes().to_pylist()
    assert (root["test"], root["left"], root["missing"], root["rows"]) == ("x[0] <= 1.5", 1, 2, 5)
    assert root["gain"] == pytest.approx(2.4 - 4 / 3)
    assert (root["value"], right["test"]) == (pytest.approx([0.6, 0.4]), None)
    boosted = mixed.fitted("classes")
    nodes = boosted.nodes().to_pandas().set_index(["tree", "node"])
    row = mixed.rows("classes", 1, 1)
    leaves = nodes.loc[list(enumerate(boosted.apply(row).ravel()))]
    expected = boosted.decision_function(row)[0] - boosted._model.baseline
    np.testing.assert_allclose(leaves.groupby("output").value.sum(), expected)

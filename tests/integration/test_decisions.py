"""Calibrated probabilities and thresholds are right, and reach the file and the exports."""

import copy
from functools import partial

import mixed
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from engines import in_duckdb, in_sqlite
from scipy.special import expit, softmax

import fastml
from fastml.cli import main


def draw(seed, n_rows=4000, shift=-2.5):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=[*"abc"])
    chances = expit(1.5 * X.a + shift).to_numpy()
    return X, (rng.random(n_rows) < chances).astype(int), chances


@pytest.mark.parametrize(
    ("model", "most"),
    [
        (fastml.LinearClassifier(class_weight="balanced"), 0.015),
        (fastml.BoostingClassifier(200, learning_rate=1.0, max_depth=1, l2=0), 0.04),
        (fastml.ForestClassifier(30, min_samples_leaf=30, class_weight="balanced"), 0.04),
    ],
)
def test_calibration_finds_the_true_chances(model, most):
    model.fit(*draw(0, shift=-1)[:2])
    X, _, chances = draw(2)
    before = model.predict_proba(X)[:, 1]
    after = model.calibrate(*draw(1)[:2]).predict_proba(X)[:, 1]
    assert np.abs(after - chances).mean() < most < np.abs(before - chances).mean() / 2
    assert (np.diff(after[np.argsort(before)]) > -1e-12).all()
    np.testing.assert_array_equal(model.predict(X), after > 0.5)


def test_a_tree_that_is_always_sure_is_no_longer():
    model = fastml.TreeClassifier().fit(*draw(0)[:2]).calibrate(*draw(1)[:2])
    X, y, _ = draw(2)
    found = pd.Series(y).groupby(model.predict_proba(X)[:, 1]).mean()
    np.testing.assert_allclose(found, found.index, atol=0.05)


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_rows_of_training_are_known(tmp_path):
    X, y, _ = draw(0, 2000)
    fastml.BoostingClassifier(3).fit(X[:1000], y[:1000]).save(tmp_path / "model")
    model, regressor = fastml.load(tmp_path / "model"), fastml.LinearRegressor().fit(X, y)
    for run in model.calibrate, partial(model.choose_threshold, recall=0.9), regressor.calibrate:
        with pytest.warns(UserWarning, match="trained on many of these rows"):
            run(X[700:1300].astype(np.float32), y[700:1300])
    model.calibrate(X[1000:], y[1000:])
    for steps in 1, 4, 10:  # at which new rows equal old ones by chance
        coarse = (steps * X).round()
        model.fit(coarse[:1000], y[:1000]).calibrate(coarse[1000:], y[1000:])


def test_a_precision_does_not_rest_on_two_rows():
    X, y, _ = draw(0, 500)
    model = fastml.LinearClassifier().fit(X, y)
    X = draw(1, 500)[0].sort_values("a", ascending=False)
    y = (np.arange(500) % 5 == 0) | (np.arange(500) < 2)
    with pytest.raises(ValueError, match="finds enough of them"):
        model.choose_threshold(X, y.astype(int), precision=0.5)


def test_many_classes_and_few_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 4))
    chances = softmax(X, axis=1)
    y = (rng.random((6000, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    model = fastml.LinearClassifier(class_weight={0: 9}).fit(X[:3000] / 3, y[:3000])
    assert np.abs(model.calibrate(X[3000:], y[3000:]).predict_proba(X) - chances).mean() < 0.02
    model = fastml.LinearClassifier().fit(X, y).calibrate(X[y < 3][:12], y[y < 3][:12])
    assert model.predict_proba(X).min() > 1e-9


@pytest.mark.parametrize("seed", range(6))
def test_a_threshold_is_the_best_of_all(seed):
    rng = np.random.default_rng(seed)
    labels = np.array([[0, 1], ["ok", "fraud"], ["stay", "leave"]][seed % 3])
    X, y, _ = draw(seed, 300)
    model = fastml.BoostingClassifier(3).fit(X, labels[y])
    X, y, _ = draw(seed + 10, 300)
    weights = rng.integers(3, size=300)
    chances = model.predict_proba(X)[:, model.classes_ == labels[1]][:, 0]
    trials = [chances >= each for each in [*np.unique(chances), 2]]

    def flagged(**aim):
        return model.choose_threshold(X, labels[y], weights, **aim).predict(X) == labels[1]

    def cost(flags):
        return weights @ (flags * (1 - y) + 7 * ~flags * y)

    def hits(flags):
        return weights @ (flags * y)

    assert cost(flagged(costs=(1, 7))) == min(map(cost, trials))
    np.testing.assert_array_equal(flagged(costs=(1, 7)), chances >= model.threshold_)
    enough = [each for each in trials if hits(each) >= 0.8 * weights @ y]
    assert weights @ flagged(recall=0.8) == min(weights @ each for each in enough)
    precise = [each for each in trials if hits(each) >= 0.25 * weights @ each]
    assert hits(flagged(precision=0.25)) == max(map(hits, precise))
    before = model.predict(X)
    np.testing.assert_array_equal(model.calibrate(X, labels[y]).predict(X), before)
    assert model.positive_class_ == labels[1] and model.fit(X, y).threshold_ == 0.5


@pytest.mark.parametrize("name", ["tree", "forest", "binary", "classes", "additive", "card"])
@pytest.mark.parametrize("steps", [["calibrate"], ["threshold"], ["calibrate", "threshold"]])
def test_they_are_saved_and_exported(name, steps, tmp_path):
    model, X = copy.copy(mixed.fitted(name)), mixed.rows(name, 1, 100)
    y = np.where(X.index % 3, model.predict(X), model.classes_[0])
    if "calibrate" in steps:
        model.calibrate(X, y)
    if "threshold" in steps and model.n_classes_ > 2:
        with pytest.raises(ValueError, match="for two classes"):
            model.choose_threshold(X, y, recall=0.9)
        return
    if "threshold" in steps:
        model.choose_threshold(X, y, recall=0.7, positive=model.classes_[0])
    model.save(tmp_path / "model")
    loaded = fastml.load(tmp_path / "model")
    for run in [in_sqlite, in_duckdb][: len(steps)]:
        found = pd.DataFrame(run(X, loaded.to_sql()))
        assert found[0].tolist() == model.predict(X).tolist()
        np.testing.assert_allclose(found.iloc[:, 1 : 1 + model.n_classes_], model.predict_proba(X))


@pytest.mark.parametrize("kind", [fastml.LinearClassifier, fastml.TreeClassifier])
def test_onnx_has_them(kind, tmp_path):
    X, y, _ = draw(0, 300)
    model = kind().fit(X, y).calibrate(*draw(1, 300)[:2])
    for _ in range(2):
        model.to_onnx(tmp_path / "model.onnx")
        session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
        labels, chances = session.run(None, {"X": X.to_numpy()})
        np.testing.assert_array_equal(labels, model.predict(X))
        np.testing.assert_allclose(chances, model.predict_proba(X))
        model.choose_threshold(X, y, costs=(9, 1), positive=0)


def test_a_trees_rules_follow_its_threshold_until_it_changes():
    X, y, _ = draw(0)
    tree = fastml.TreeClassifier(max_depth=1).fit(X, y)
    assert "predict 1" not in tree.rules()
    assert "predict 1" in tree.choose_threshold(X, y, costs=(1, 5)).rules()
    assert tree.predict(X).any() and tree.add_depth().threshold_ == 0.5


@pytest.mark.parametrize(
    ("aim", "message"),
    [
        ({}, "exactly one"),
        ({"costs": 3}, "false alarm"),
        ({"costs": (0, 1)}, "costs"),
        ({"recall": 80}, "recall"),
        ({"precision": 1}, "The best has"),
        ({"recall": 0.5, "positive": 7}, "classes are"),
    ],
)
def test_a_bad_aim_is_refused(aim, message):
    X, y, _ = draw(0)
    with pytest.raises(ValueError, match=message):
        fastml.TreeClassifier(max_depth=1).fit(X, y).choose_threshold(X, y, **aim)


def test_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["old.csv", "new.csv"]):
        X, y, _ = draw(seed, 500, -1 - seed)
        X.assign(y=np.where(y, "fraud", "ok")).to_csv(name, index=False)
    main(["fit", "old.csv", "--target", "y", "--out", "first"])
    main(["calibrate", "first", "new.csv", "--out", "second"])
    main(["threshold", "second", "new.csv", "--recall", "0.9", "--out", "third"])
    main(["show", "third"])
    assert capsys.readouterr().out.count("Predicts fraud from a probability of") == 2
    model = fastml.load("third")
    assert model.predict_proba(X)[:, 0].mean() == pytest.approx(y.mean(), abs=0.01)
    assert 0.9 <= np.mean(model.predict(X)[y == 1] == "fraud") < 0.93
    main(["fit", "old.csv", "--target", "a", "--ignore", "y", "--out", "first"])
    main(["calibrate", "first", "new.csv", "--out", "second"])
    lower, upper = fastml.load("second").predict_interval(X, 0.8)
    assert X.a.between(lower, upper).mean() == pytest.approx(0.8, abs=0.05)

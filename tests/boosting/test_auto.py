import io

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, TimeSeriesSplit

import fastml
from fastml._booster import trials
from fastml.cli import main


def table(seed, size=600):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(1, 5, (size, 5)), columns=[*"abcde"])
    X["shop"] = rng.integers(50, size=size).astype(str).astype(object) + "s"
    levels = X.shop.str[:-1].astype(int) % 3
    return X, np.sin(3 * (X.a - X.b)) + levels + rng.normal(size=size) / 10


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_one_ordinary_model_on_any_number_of_threads(n_classes, tmp_path):
    (X, y), (fresh, truth) = table(0), table(1)
    task = "Classifier" if n_classes else "Regressor"
    if n_classes:
        y, truth = (np.digitize(each, [0.7, 1.5][: n_classes - 1]) for each in (y, truth))
    model = getattr(fastml, "Auto" + task)(random_state=0, n_jobs=1).fit(X, y)
    plain = getattr(fastml, "Boosting" + task)().fit(X, y)
    assert 1 - model.score(fresh, truth) < 0.8 * (1 - plain.score(fresh, truth))
    assert "a - b" in model.test_importances_
    assert sum(part["weight"] for part in model.settings_["blend"]) == pytest.approx(1)

    method = "predict_proba" if n_classes else "predict"
    expected = getattr(model, method)(fresh)
    threaded = clone(model).set_params(n_jobs=3).fit(X, y)
    assert np.array_equal(getattr(threaded, method)(fresh), expected)
    model.save(tmp_path / "model")
    loaded = fastml.load(tmp_path / "model")
    assert np.array_equal(getattr(loaded, method)(fresh), expected)
    assert (loaded.settings_, loaded.found_tests_) == (model.settings_, model.found_tests_)
    model.to_onnx(tmp_path / "onnx")
    inputs = {name: fresh[name].to_numpy() for name in fresh}
    exported = onnxruntime.InferenceSession(tmp_path / "onnx").run(None, inputs)[-1]
    np.testing.assert_allclose(exported, expected, atol=1e-9)


def test_a_time_limit_ends_the_rounds(monkeypatch):
    X, y = table(0)
    ticks = iter(range(10**6))
    monkeypatch.setattr(trials.time, "monotonic", lambda: next(ticks))
    model = fastml.AutoRegressor(time_limit=300, random_state=0).fit(X, y)
    assert next(ticks) < 330
    assert model.score(*table(1)) > 0.5


def test_folds_by_group_stop_it_memorising_the_groups():
    rng = np.random.default_rng(0)
    people = np.repeat(np.arange(200), 5)
    X, y = rng.normal(size=(200, 3))[people], rng.normal(size=200)[people]
    y += rng.normal(0, 0.1, len(y))
    mixed = fastml.AutoRegressor(random_state=0).fit(X, y)
    for cv in None, GroupKFold():
        apart = fastml.AutoRegressor(cv=cv, random_state=0).fit(X, y, groups=people)
        assert apart.predict(X).std() < mixed.predict(X).std() / 2


def test_rows_in_time_order_with_some_of_no_weight(tmp_path):
    X, y = table(0)
    weights = np.arange(600) % 5 > 0
    model = fastml.AutoRegressor(cv=TimeSeriesSplit()).fit(X, np.where(weights, y, 1e6), weights)
    assert model.score(*table(1)) > 0.8
    model.save(tmp_path / "model")
    assert fastml.load(tmp_path / "model").cv is None


@pytest.mark.parametrize("size", [1, 2, 3, 9])
def test_tiny_tables(size):
    X, y = table(0, size)
    predictions = fastml.AutoRegressor().fit(X[[*"abc"]], y).predict(X)
    assert y.min() - 0.5 < predictions.min() <= predictions.max() < y.max() + 0.5


def linear_table():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 8)), columns=[*"abcdefgh"])
    return X, X.sum(axis=1) > 0


@pytest.mark.parametrize("groups", [None, [["a", "b"]]])
def test_only_found_groups_bring_sums(groups):
    model = fastml.AutoClassifier(groups=groups, random_state=0).fit(*linear_table())
    assert model.test_importances_.keys() <= {*"abcdefgh", "a - b"}


def test_reasons_name_columns_or_pairs_and_not_sums(tmp_path, capsysbinary):
    X, y = linear_table()
    model = fastml.AutoClassifier(random_state=0).fit(X, y)
    model.save(tmp_path / "model")
    X.to_csv(tmp_path / "rows.csv", index=False)

    def longest_reason(*options):
        main(
            [
                "predict",
                str(tmp_path / "model"),
                str(tmp_path / "rows.csv"),
                "--reasons=1",
                *options,
            ]
        )
        reasons = pd.read_csv(io.BytesIO(capsysbinary.readouterr().out)).reason_1
        return reasons.str.split(" = ").str[0].str.len().max()

    assert longest_reason() <= len("a - b") < longest_reason("--reasons-by=test")
    totals = [model.explain(X, by).values.sum(axis=1) for by in ("pair", "test")]
    np.testing.assert_allclose(*totals, atol=1e-9)

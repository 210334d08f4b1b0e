"""A y of several columns, through every model and every way out of it."""

import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from engines import in_duckdb, in_sqlite

import fastml
from fastml.cli import main

RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": RNG.normal(size=500), "b": RNG.normal(size=500)})
X["shop"] = RNG.integers(0, 5, 500)
X.iloc[::11, 1] = np.nan
NUMBERS = pd.DataFrame({"up": 3 * X["a"], "far": 1e4 * (X["shop"] == 2) - 5e3 * X["a"]})
CLASSES = pd.DataFrame({"sign": np.where(X["a"] > 0, "plus", "minus"), "kind": X["shop"] % 3})
MODELS = {
    "TreeRegressor": {"max_depth": 6},
    "ForestRegressor": {"n_estimators": 6, "max_depth": 6, "random_state": 0},
    "BoostingRegressor": {"n_estimators": 40, "max_leaf_nodes": 6},
    "AutoRegressor": {"random_state": 0, "time_limit": 1},
    "LinearRegressor": {},
    "TreeClassifier": {"max_depth": 4},
    "ForestClassifier": {"n_estimators": 6, "max_features": None, "random_state": 0},
}


@pytest.fixture(scope="module", params=MODELS)
def fitted(request):
    y = CLASSES if request.param.endswith("Classifier") else NUMBERS
    model = getattr(fastml, request.param)(categorical_features=["shop"], **MODELS[request.param])
    return model.fit(X[:400], y[:400]), y


def test_it_learns_every_target_and_matches_them_by_name(fitted):
    model, y = fitted
    assert model.predict(X).shape == (500, 2)
    assert model.score(X[400:], y[400:]) > 0.85
    assert model.score(X, y.iloc[:, ::-1]) == model.score(X, y.to_numpy())
    with pytest.raises(ValueError, match="the model predicts 2"):
        model.score(X, y.iloc[:, 0])


def test_its_file_predicts_the_same(fitted, tmp_path):
    model, _ = fitted
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(fastml.load(tmp_path / "model").predict(X), model.predict(X))


def test_its_explanation_adds_up(fitted):
    model, y = fitted
    explained = model.explain(X[:30])
    raw = np.hstack(model.predict_proba(X[:30])) if y is CLASSES else model.predict(X[:30])
    np.testing.assert_allclose(explained.values.sum(axis=1) + explained.base_values, raw, atol=1e-6)
    assert explained.output_names[0] == ("sign: minus" if y is CLASSES else "up")


def test_its_exports_predict_the_same(fitted, tmp_path):
    model, y = fitted
    columns = [model.predict(X), *(model.predict_proba(X) if y is CLASSES else [])]
    expected = np.hstack([each.astype(object) for each in columns]).ravel().tolist()
    for run in in_sqlite, in_duckdb:
        assert np.array(run(X, model.to_sql()), object).ravel().tolist() == pytest.approx(expected)
    model.to_onnx(tmp_path / "onnx")
    session = onnxruntime.InferenceSession(tmp_path / "onnx")
    if y is CLASSES:
        names = ["prediction_sign", "prediction_kind", "probabilities_sign", "probabilities_kind"]
        found = np.column_stack([a.astype(object) for a in session.run(names, {"X": X.to_numpy()})])
    else:
        (found,) = session.run(None, {"X": X.to_numpy()})
    assert found.ravel().tolist() == pytest.approx(expected)


@pytest.mark.parametrize("name", ["BoostingRegressor", "LinearRegressor"])
def test_each_target_is_fitted_as_if_alone(name):
    wide = X.assign(many=RNG.integers(0, 90, 500).astype(str))
    settings = {"max_bins": 32, "n_estimators": 9, "random_state": 0} if "Boost" in name else {}
    model = getattr(fastml, name)(**settings)
    for table in X, wide:
        alone = [model.fit(table, NUMBERS[column]).predict(table) for column in NUMBERS]
        np.testing.assert_allclose(model.fit(table, NUMBERS).predict(table).T, alone, atol=1e-9)


def test_boosting_stops_early_and_starts_warm():
    model = fastml.BoostingRegressor(8, warm_start=True).fit(X, NUMBERS)
    expected = fastml.BoostingRegressor(20).fit(X, NUMBERS)
    stages = list(expected.staged_predict(X))
    np.testing.assert_allclose(model.predict(X), stages[7])
    np.testing.assert_allclose(
        model.set_params(n_estimators=20).fit(X, NUMBERS).predict(X), stages[-1]
    )
    noisy = NUMBERS + RNG.normal(size=(500, 2)) * [3, 5e3]
    for scoring in "loss", "r2":
        stopped = fastml.BoostingRegressor(
            900, early_stopping=True, scoring=scoring, random_state=0
        )
        assert 3 < stopped.fit(X, noisy).n_iter_ < 200


def test_a_linear_model_has_a_summary_and_intervals_for_each():
    noisy = NUMBERS + RNG.normal(size=(500, 2))
    model = fastml.LinearRegressor().partial_fit(X[:200], noisy[:200])
    model.partial_fit(X[200:], noisy[200:].iloc[:, ::-1])
    alone = fastml.LinearRegressor().fit(X, noisy["far"])
    np.testing.assert_allclose(model.summary()["far"].t_values, alone.summary().t_values)
    np.testing.assert_allclose(model.predict_interval(X)[1][:, 1], alone.predict_interval(X)[1])


def test_targets_keep_their_numbered_names_and_their_types():
    y = pd.DataFrame({1: X["a"] > 0, 0: X["shop"]})
    tree = fastml.TreeClassifier().fit(X, y)
    assert tree.score(X, y[[0, 1]]) == tree.score(X, y.astype(int).to_numpy()) == 1
    assert [type(label) for label in tree.predict(X)[0]] == [bool, int]
    assert tree.to_sklearn().predict(X[:9]).tolist() == tree.predict(X[:9]).tolist()


def test_rules_name_each_target():
    tree = fastml.TreeRegressor().fit([[1], [2]], {"low": [1, 2], "high": [10, 20]})
    assert "predict low = 1, high = 10  (1 row)" in tree.rules()


def test_forests_score_out_of_bag_and_balance_each_target():
    forest = fastml.ForestClassifier(40, oob_score=True, class_weight="balanced", random_state=0)
    assert forest.fit(X, CLASSES).oob_score_ > 0.9
    assert [each.shape for each in forest.oob_decision_function_] == [(500, 2), (500, 3)]


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (fastml.BoostingClassifier(), CLASSES, "cannot predict several targets"),
        (fastml.TreeRegressor(oblique=True), NUMBERS, "oblique"),
        (fastml.BoostingRegressor(loss="quantile", quantile=[0.1, 0.9]), NUMBERS, "one target"),
        (fastml.TreeClassifier(class_weight={"plus": 2}), CLASSES, "a dict for each"),
        (fastml.TreeRegressor(), X[["a", "b"]], "y's column 'b' is missing"),
    ],
)
def test_what_cannot_work_is_refused(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


@pytest.mark.parametrize(
    ("kind", "y"),
    [("tree", CLASSES), ("forest", NUMBERS), ("boosting", NUMBERS), ("linear", NUMBERS)],
)
def test_the_command_line(kind, y, tmp_path, capsys):
    table, model = str(tmp_path / "table.csv"), str(tmp_path / "model")
    X.join(y).to_csv(table, index=False)
    targets = [word for name in y for word in ("--target", name)]
    main(["fit", table, *targets, "--model", kind, "--out", model, "--json"])
    assert list(json.loads(capsys.readouterr().out)["targets"]) == list(y)
    main(["predict", model, table, "--reasons", "1", "--out", str(tmp_path / "out.csv")])
    found = pd.read_csv(tmp_path / "out.csv")
    expected = fastml.load(model).predict(X)
    for index, name in enumerate(y):
        assert found[f"prediction_{name}"].tolist() == pytest.approx(expected[:, index].tolist())
    assert found[f"reason_{y.columns[0]}_1"].str.startswith("a = ").mean() > 0.8
    main(["show", model])
    assert f"of {', '.join(y)}, on 3" in capsys.readouterr().out

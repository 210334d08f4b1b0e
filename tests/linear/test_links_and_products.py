"""Links, offsets and interactions, with explanations, files, exports and plots."""

import itertools
import sqlite3

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import fastml

KINDS = ["binary", "classes", "squared_error", "poisson", "gamma", "tweedie"]
PAIRS = [("age", "town"), ("age", "age"), ("job", "town"), ("pay", "age")]


def people(n_rows, seed, towns="xyz"):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": rng.normal(size=n_rows),
            "pay": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows)),
            "job": rng.choice(np.array(["a", "b", None]), n_rows),
            "town": rng.choice(list(towns), n_rows),
            "years": rng.uniform(0.5, 2, n_rows),
        }
    )


def fitted(kind, n_rows=1500):
    rng = np.random.default_rng(1)
    table = people(n_rows, 0)
    scores = 0.2 * table.age + 0.4 * table.age * (table.town == "y")
    y = np.exp(scores) * table.years * rng.gamma(5, 0.2, n_rows)
    if kind in ("binary", "classes"):
        y = np.array(["low", "mid", "top"])[np.digitize(y, [1, 2][: 1 + (kind == "classes")])]
        model = fastml.LinearClassifier(interactions=PAIRS)
    else:
        role = "offset" if kind == "squared_error" else "exposure"
        model = fastml.LinearRegressor(loss=kind, interactions=PAIRS, **{role: "years"})
    return model.fit(table, y, clusters=np.arange(n_rows) // 10), table


def raw_scores(model, table):
    if isinstance(model, fastml.LinearClassifier):
        return model.decision_function(table)
    return model.predict(table) if model.offset else np.log(model.predict(table))


@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie"])
def test_it_finds_a_planted_interaction_and_keeps_to_the_exposure(loss):
    model, table = fitted(loss, 20_000)
    found = dict(zip(model.terms_, model.coef_, strict=True))
    assert found.pop("age") == pytest.approx(0.2, abs=0.03)
    assert found.pop("age * town = y") == pytest.approx(0.4, abs=0.03)
    assert max(map(abs, found.values())) < 0.06
    doubled = model.predict(table.assign(years=2 * table.years))
    np.testing.assert_allclose(doubled, 2 * model.predict(table))
    assert model.feature_importances_.argmax() == 0


@pytest.mark.parametrize("kind", KINDS)
def test_explain_gives_shapley_values(kind):
    model, table = fitted(kind)
    row, background = people(1, 5, "w"), table[:40]
    expected = np.zeros((5, 3 if kind == "classes" else 1))
    for order in itertools.permutations(range(4)):
        mixed = background.copy()
        before = raw_scores(model, mixed).mean(axis=0)
        for column in *order, 4:
            mixed[table.columns[column]] = row.iloc[0, column]
            after = raw_scores(model, mixed).mean(axis=0)
            expected[column] += (after - before) / 24
            before = after
    values = model.explain(row, background=background).values[0]
    np.testing.assert_allclose(values.reshape(expected.shape), expected, atol=1e-9)
    explained = model.explain(table)
    totals = explained.values.sum(axis=1) + explained.base_values
    np.testing.assert_allclose(totals, raw_scores(model, table), atol=1e-9)
    np.testing.assert_allclose(explained.values.mean(axis=0)[:4], 0, atol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_files_and_exports_agree(kind, tmp_path):
    model, _ = fitted(kind)
    table = people(200, 2, "xyzw")
    table.loc[::9, "age"] = np.nan
    has_classes = hasattr(model, "classes_")
    method = "predict_proba" if has_classes else "predict"
    expected = getattr(model, method)(table)

    model.save(tmp_path / "model.fastml")
    loaded = fastml.load(tmp_path / "model.fastml")
    np.testing.assert_array_equal(getattr(loaded, method)(table), expected)
    np.testing.assert_array_equal(loaded.feature_importances_, model.feature_importances_)
    assert str(loaded.summary(robust=True)) == str(model.summary(robust=True))
    assert "for 150 clusters" in str(loaded.summary(robust=True))

    with sqlite3.connect(":memory:") as database:
        table.to_sql("data", database)
        result = pd.read_sql(loaded.to_sql(), database)
    np.testing.assert_allclose(result.iloc[:, int(has_classes) :].squeeze(), expected, atol=1e-9)

    loaded.to_onnx(tmp_path / "model.onnx")
    cells = table.fillna({"job": ""})
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    outputs = session.run(None, {name: cells[name].to_numpy() for name in cells})
    np.testing.assert_allclose(outputs[-1], expected, atol=1e-9)

    (axes,) = fastml.plot.coefficients(loaded, top=3).axes
    assert any("age" in label.get_text() for label in axes.get_yticklabels())


def test_what_a_link_cannot_do_is_refused():
    model, table = fitted("poisson")
    with pytest.raises(ValueError, match="no intervals yet"):
        model.predict_interval(table)
    assert not hasattr(model, "partial_fit")
    model.coef_ = 0 * model.coef_
    np.testing.assert_allclose(model.predict(table), table.years * np.exp(model.intercept_))
    with pytest.raises(ValueError, match="once coef_ is changed"):
        model.summary()


def test_several_targets_are_fitted_apart():
    table = people(500, 0)
    y = pd.DataFrame(np.random.default_rng(0).poisson([1, 5], (500, 2)), columns=["u", "v"])
    model = fastml.LinearRegressor(loss="poisson", exposure="years")
    alone = str(model.fit(table, y.v).summary()), model.predict(table)
    assert str(model.fit(table, y).summary()["v"]) == alone[0]
    np.testing.assert_array_equal(model.predict(table)[:, 1], alone[1])

"""Models of series find a planted shape, in series as users have them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline

import fastml
from fastml._series import ridge
from fastml.cli import main

SHAPE = 3 * np.sin(np.linspace(0, 4 * np.pi, 20))


def planted(n_cases, seed, size=1.0):
    """The cases of class 1 hold the shape, which starts at a random time."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_cases, 150))
    y = np.arange(n_cases) % 2
    starts = rng.integers(0, 130, n_cases)
    for case in np.flatnonzero(y):
        X[case, starts[case] : starts[case] + 20] += size * SHAPE
    return X, y, starts


def classifier(**settings):
    return fastml.SeriesClassifier(**{"n_estimators": 64, "random_state": 0} | settings)


def test_explain_adds_up_and_points_to_the_planted_shape():
    model = classifier().fit(*planted(200, 0)[:2])
    X, y, starts = planted(200, 1)
    assert model.score(X, y) > 0.95
    explained = model.explain(X)
    totals = explained.values.sum(axis=1) + explained.base_values
    np.testing.assert_allclose(totals, model.decision_function(X), atol=1e-3)
    offsets = (explained.values.argmax(axis=1) - starts)[y == 1]
    assert np.mean((offsets >= 0) & (offsets < 20)) > 0.9


def ragged(X):
    return [np.r_[case, np.random.default_rng(i).normal(size=i % 40)] for i, case in enumerate(X)]


def with_missing(X):
    return np.where(np.random.default_rng(0).random(X.shape) < 0.05, np.nan, X)


def beside_a_loud_channel(X):
    return np.stack(
        [1e9 * np.random.default_rng(int(abs(X[0, 0]) * 1e6)).normal(size=X.shape), 1e-9 * X],
        axis=1,
    )


@pytest.mark.parametrize(
    "change",
    [
        ragged,
        with_missing,
        beside_a_loud_channel,
        lambda X: X + 1e12,
        lambda X: X * 1e300,
        pd.DataFrame,
    ],
)
def test_it_finds_the_shape_in_any_form(change):
    X, y, _ = planted(400, 0)
    assert classifier().fit(change(X[:200]), y[:200]).score(change(X[200:]), y[200:]) > 0.9


def test_padding_is_no_part_of_a_series():
    X, y, _ = planted(60, 0)
    cases = ragged(X)
    padded = np.array(
        [np.pad(case, (0, 200 - len(case)), constant_values=np.nan) for case in cases]
    )
    expected = classifier().fit(cases, y).predict_proba(cases)
    np.testing.assert_array_equal(
        classifier().fit(padded, y).predict_proba(padded[:, None]), expected
    )


@pytest.mark.parametrize("block", [2400, 150])
def test_probabilities_are_calibrated_and_threads_change_nothing(block, monkeypatch):
    monkeypatch.setattr(ridge, "BLOCK", block)
    X, y, _ = planted(2600, 0, size=0.45)
    one, two = (classifier(n_jobs=n).fit(X[:600], y[:600]).predict_proba(X[600:]) for n in (1, 2))
    np.testing.assert_array_equal(one, two)
    accuracy = np.mean(one.argmax(axis=1) == y[600:])
    assert 0.6 < accuracy < 0.95
    assert one.max(axis=1).mean() == pytest.approx(accuracy, abs=0.05)


def test_weights_count():
    X, y, _ = planted(200, 0, size=0.3)
    kept = np.arange(200) < 120
    expected = classifier().fit(X[kept], y[kept]).decision_function(X)
    np.testing.assert_array_equal(classifier().fit(X, y, kept).decision_function(X), expected)
    fresh = planted(200, 1, size=0.3)[0]
    assert classifier(class_weight={1: 20}).fit(X, y).predict(fresh).mean() > 0.75


def test_a_regressor_learns_a_size_and_gives_the_mean_of_noise():
    X, y, _ = planted(400, 0, size=0)
    sizes = np.random.default_rng(1).uniform(1, 3, 400)
    X[:, 60:80] += sizes[:, None] * SHAPE
    model = fastml.SeriesRegressor(64, random_state=0)
    assert model.fit(X[:300], 1e9 + sizes[:300]).score(X[300:], 1e9 + sizes[300:]) > 0.7
    explained = model.explain(X[:5])
    totals = explained.values.sum(axis=1) + explained.base_values
    np.testing.assert_allclose(totals, model.predict(X[:5]), rtol=0, atol=1e-4)
    assert model.fit(X, y).predict(X) == pytest.approx(0.5)


def test_the_features_serve_a_pipeline():
    X, y, _ = planted(300, 0)
    features = fastml.SeriesFeatures(32, random_state=0)
    assert (
        make_pipeline(features, RidgeClassifier()).fit(X[:200], y[:200]).score(X[200:], y[200:])
        > 0.9
    )
    assert len(features.get_feature_names_out()) == features.transform(X).shape[1]


def test_many_classes_save_load_and_draw(tmp_path):
    X, y, _ = planted(90, 0)
    labels = np.array(["a", "b", "c"])[y + (X[:, 0] > 0)]
    model = classifier().fit(X[:, None].repeat(2, axis=1), labels)
    model.save(tmp_path / "model")
    X = X[:, None].repeat(2, axis=1)
    np.testing.assert_array_equal(
        fastml.load(tmp_path / "model").predict_proba(X), model.predict_proba(X)
    )
    assert model.explain(X[:4]).values.shape == (4, 150, 3)
    assert fastml.plot.series(model, X[1]).axes[0].get_title() == f"Predicted: {labels[1]}"
    for export in model.to_sql, model.to_onnx:
        with pytest.raises(ValueError, match="SeriesClassifier cannot be exported"):
            export("name")


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[1, 2], []], [0, 1], "at index 1 is empty"),
        ([[1, 2], [np.nan, np.nan]], [0, 1], "at index 1 is empty, or wholly missing"),
        ([[1, 2], [3, np.inf]], [0, 1], "at index 1 holds an infinity"),
        ([[1, 2], [3, 4]], [0, 0], "only one class"),
        ([np.ones((2, 5)), np.ones((3, 5))], [0, 1], "has 3 channel"),
        (pd.DataFrame({"id": ["a", "b"], "t": [1, 2]}), [0, 1], "'id' does not"),
        ([1, 2], [0, 1], "Reshape"),
    ],
)
def test_bad_input_is_named(X, y, message):
    with pytest.raises(ValueError, match=message):
        classifier().fit(X, y)


def test_another_number_of_channels_is_refused():
    X, y, _ = planted(20, 0)
    with pytest.raises(ValueError, match="2 channel"):
        classifier().fit(X, y).predict(np.stack([X, X], axis=1))


def test_the_command_line_takes_a_row_as_a_series(tmp_path, capsys):
    X, y, _ = planted(200, 0)
    table, model, out = (str(tmp_path / name) for name in ("table.csv", "model", "out.csv"))
    X[::3, 140:] = np.nan
    pd.DataFrame(X).add_prefix("t").assign(kind=y).to_csv(table, index=False)
    main(["fit", table, "--target", "kind", "--model", "series", "--out", model])
    main(["predict", model, table, "--proba", "--reasons", "1", "--out", out])
    main(["show", model])
    assert "256 trees slide" in capsys.readouterr().out
    assert (pd.read_csv(out)["prediction"] == y).mean() > 0.95


@pytest.mark.parametrize("by_class", [True, False])
def test_balancing_a_rare_class_evens_the_recalls(by_class):
    X, y, _ = planted(600, 0, 0.45)
    kept = (y == 0) | (np.arange(600) < 60)
    weights = None if by_class else np.where(y[kept] == 1, 10, 1)
    model = classifier(class_weight="balanced" if by_class else None).fit(X[kept], y[kept], weights)
    X, y, _ = planted(1000, 1, 0.45)
    is_right = model.predict(X) == y
    assert abs(is_right[y == 1].mean() - is_right[y == 0].mean()) < 0.2


def test_a_table_holds_only_times():
    X, y, _ = planted(60, 0)
    table = pd.DataFrame(X).add_prefix("t")
    with pytest.raises(ValueError, match="column 'id' does not"):
        classifier().fit(table.assign(id=[f"a{i}" for i in range(60)]), y)
    with pytest.warns(UserWarning, match="'id' numbers the rows"):
        classifier().fit(table.assign(id=np.arange(60)[::-1]), y)
    model = classifier().fit(table, y)
    with pytest.raises(ValueError, match="such as 't150'"):
        model.predict(table.assign(t150=0.0))
    indexed = pa.table(table.set_index(pd.Index(np.arange(60) * 7.0, name="key")))
    np.testing.assert_array_equal(
        classifier().fit(indexed, y).decision_function(indexed), model.decision_function(X)
    )


def test_doubtful_channels_are_named():
    X = np.random.default_rng(0).normal(size=(20, 30, 3))
    with pytest.raises(ValueError, match="swap its last two axes"):
        classifier().fit(X, [0, 1] * 10)
    X[4, :, 1] = np.nan
    with pytest.warns(UserWarning, match="Channel 1 of the series at index 4 has no value"):
        classifier().fit(X.transpose(0, 2, 1), [0, 1] * 10)

"""Default p values mean what they say, and the coefficients that predict are not noise."""

import numpy as np
import pandas as pd
import pytest

import fastml
from fastml import LinearClassifier, LinearRegressor


def clustered(rng):
    ids = np.arange(600) // 20
    y = rng.logistic(size=600) < rng.normal(size=30)[ids]
    return LinearClassifier().fit(rng.normal(size=(30, 1))[ids], y, clusters=ids).summary()


def few_clusters(rng):
    ids = np.arange(200) // 25
    y = rng.normal(size=200) + rng.normal(size=8)[ids]
    return LinearRegressor().fit(rng.normal(size=(8, 1))[ids], y, clusters=ids).summary()


def overdispersed(rng):
    counts = rng.poisson(rng.gamma(1, 8, 300))
    return LinearRegressor(loss="poisson").fit(rng.normal(size=(300, 1)), counts).summary()


def uneven_noise(rng):
    X = rng.normal(size=(1000, 1))
    return LinearRegressor().fit(X, X[:, 0] * rng.normal(size=1000)).summary()


def copied(rng):
    X, y = rng.normal(size=(100, 1)), rng.normal(size=100)
    return LinearRegressor().fit(np.tile(X, (4, 1)), np.tile(y, 4)).summary()


def heavy_weights(rng):
    X, y = rng.normal(size=(200, 1)), rng.random(200) < 0.5
    return LinearClassifier().fit(X, y, np.full(200, 50)).summary()


def small_category(rng):
    table = {"group": np.repeat(["a", "b"], [200, 4])}
    return LinearRegressor().fit(table, rng.normal(size=204)).summary(robust=True)


def clean(rng):
    return LinearRegressor().fit(rng.normal(size=(50, 1)), rng.normal(size=50)).summary()


@pytest.mark.parametrize(
    "report_of",
    [
        clustered,
        few_clusters,
        overdispersed,
        uneven_noise,
        copied,
        heavy_weights,
        small_category,
        clean,
    ],
)
def test_no_effect_is_found_one_time_in_twenty(report_of):
    p_values = np.array([report_of(np.random.default_rng(seed)).p_values[0] for seed in range(250)])
    assert 0.01 < np.mean(p_values < 0.05) < 0.1
    assert np.nanmean(p_values) == pytest.approx(0.5, abs=0.07)


def test_clean_rows_keep_the_plain_errors_and_coefficients():
    rng = np.random.default_rng(0)
    table = {"x": rng.normal(size=500), "job": rng.choice(list("abcd"), 500)}
    y = rng.poisson(np.exp(table["x"] / 3))
    for model, target in (LinearRegressor(loss="poisson"), y), (LinearClassifier(), y > 0):
        report = model.fit(table, target).summary()
        np.testing.assert_array_equal(report.p_values, model.summary(robust=False).p_values)
        np.testing.assert_allclose(model.coef_.ravel(), report.coefficients[:-1])


@pytest.mark.parametrize("spread", [0, 0.3, 3])
@pytest.mark.parametrize("loss", ["squared_error", "poisson", "gamma"])
def test_small_categories_count_as_far_as_their_evidence_goes(loss, spread, tmp_path):
    rng = np.random.default_rng(0)
    codes = np.arange(750) % 150
    effects = rng.normal(0, spread, 150) / (1 if loss == "squared_error" else 3)
    table = {"town": np.char.add("t", codes.astype(str))}
    y = {
        "squared_error": effects[codes] + rng.normal(size=750),
        "poisson": rng.poisson(3 * np.exp(effects[codes])),
        "gamma": rng.gamma(3, np.exp(effects[codes])),
    }[loss]

    def error(model):
        scores = model.predict(table)
        return np.var((scores if loss == "squared_error" else np.log(scores)) - effects[codes])

    model = LinearRegressor(loss=loss).fit(table, y)
    unshrunk = LinearRegressor(loss=loss, l2=1e-2).fit(table, y)
    assert error(model) < 1.05 * min(error(unshrunk), effects.var()) + 0.005
    model.save(tmp_path / "model")
    assert str(fastml.load(tmp_path / "model").summary()) == str(model.summary())
    assert spread > 1 or "are shrunk" in str(model.summary())


def test_a_category_with_no_positives_is_not_predicted_to_have_none():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"job": np.repeat(["a", "b", "c"], [500, 500, 4])})
    y = (rng.random(1004) < 0.3) & (table.job != "c")
    assert 0.02 < LinearClassifier().fit(table, y).predict_proba(table)[-1, 1] < 0.3


def test_an_id_is_no_target():
    with pytest.raises(ValueError, match="300 classes"):
        LinearClassifier().fit(np.ones((300, 1)), [f"id{i}" for i in range(300)])


def test_the_residuals_of_counts_have_one_spread():
    rng = np.random.default_rng(0)
    X = rng.uniform(2, 7, (2000, 1))
    y = rng.poisson(np.exp(X[:, 0]))
    figure = fastml.plot.residuals(LinearRegressor(loss="poisson").fit(X, y), X, y)
    means, residuals = figure.axes[0].collections[0].get_offsets().T
    assert [residuals[means < 30].std(), residuals[means > 300].std()] == pytest.approx([1, 1], 0.1)

"""Boosting's losses, offsets, scorers and callbacks."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import mean_tweedie_deviance, roc_auc_score

import fastml
from fastml import BoostingClassifier, BoostingRegressor

POWERS = {"poisson": 1, "tweedie": 1.5, "gamma": 2}


def claims(seed, loss="poisson", size=3000):
    """Rows, their targets, and the true means."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(0.1, 2, (size, 3)), columns=["age", "power", "years"])
    mean = X.years * np.exp(X.age - X.power / 2)
    y = {"poisson": rng.poisson(mean), "gamma": rng.gamma(5, mean / 5)}
    y["tweedie"] = rng.gamma(rng.poisson(mean * 2) + 1e-300, 0.5)
    return X, y[loss], mean


@pytest.mark.parametrize("loss", POWERS)
def test_log_links_learn_the_mean_and_watch_the_deviance(loss):
    (X, y, _), (fresh, truth, mean) = claims(0, loss), claims(1, loss)
    model = BoostingRegressor(loss=loss, exposure="years", max_depth=2)
    found = model.fit(X, y, X_val=fresh, y_val=truth).predict(fresh)
    assert np.abs(found / mean - 1).mean() < 0.1
    deviance = mean_tweedie_deviance(truth, found, power=POWERS[loss])
    assert (-model.validation_score_).min() == pytest.approx(deviance)


@pytest.mark.parametrize("loss", POWERS)
def test_amounts_may_be_of_any_scale(loss):
    X, y, _ = claims(0, loss)
    small, smaller = (
        BoostingRegressor(9, loss=loss).fit(X, y * f).predict(X) / f for f in (2**-9, 2**-99)
    )
    np.testing.assert_allclose(small, smaller, rtol=1e-6)


def test_poisson_matches_scikit_learn():
    X, y, _ = claims(0)
    X = X.round(1)
    ours = BoostingRegressor(20, loss="poisson", l2=0).fit(X, y).predict(X)
    theirs = HistGradientBoostingRegressor(loss="poisson", max_iter=20).fit(X, y).predict(X)
    np.testing.assert_allclose(ours, theirs, rtol=1e-4)


@pytest.mark.parametrize(
    ("settings", "y", "message"),
    [
        ({"loss": "poisson"}, [1, -2, 0], "y is -2 at index 1, but loss=.poisson"),
        ({"loss": "gamma"}, [1, 2, 0], "above zero"),
        ({"loss": "tweedie"}, [0, 0, 0], "some y above zero"),
        ({"loss": "tweedie", "power": 3}, [1, 2, 3], "power must be"),
        ({"loss": "huber", "delta": 0}, [1, 2, 3], "delta must be"),
        ({"loss": "quantile", "quantile": [0.5, 2]}, [1, 2, 3], "quantile must be"),
        ({"loss": "poisson", "exposure": 0}, [1, 2, 3], "exposure is 0 at index 0"),
        ({"offset": 1}, [1, 2, 3], "offset is nan at index 2"),
        ({"offset": [1, 2, 3]}, [1, 2, 3], "one column"),
        ({"offset": 0, "monotonic_cst": [-1, 0]}, [1, 2, 3], "raises the score"),
        ({"loss": lambda y, raw: raw - y}, [1, 2, 3], r"each of shape \(3,\)"),
        ({"loss": lambda y, raw: (raw - y, 1)}, [1, 2, 3], r"each of shape \(3,\)"),
        ({"loss": lambda y, raw: (raw * np.nan, y)}, [1, 2, 3], "gradient that is NaN"),
        ({"loss": lambda y, raw: (raw - y, 0 * y)}, [1, 2, 3], "no hessian above zero"),
    ],
)
def test_refusals(settings, y, message):
    with pytest.raises(ValueError, match=message):
        BoostingRegressor(**settings).fit([[0, 1], [1, 1], [2, np.nan]], y)


@pytest.mark.parametrize("delta", [None, 0.3])
@pytest.mark.parametrize("unit", [1, 1e-100])
def test_huber_ignores_outliers(delta, unit):
    X, _, mean = claims(0)
    rng = np.random.default_rng(0)
    y = mean + rng.normal(size=len(X)) / 5 + 1000 * (rng.random(len(X)) < 0.03)
    model = BoostingRegressor(loss="huber", delta=delta and delta * unit).fit(X, y * unit)
    assert np.abs(model.predict(X) / unit - mean).mean() < 0.15


@pytest.mark.kernels
@pytest.mark.parametrize("seed", range(12))
def test_a_leaf_steps_to_its_rows_weighted_quantile(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rng.choice([50, 9000]), 2))
    y = (X[:, 0] + rng.normal(size=len(X))).round(rng.choice([0, 9]))
    weights = rng.choice([np.ones(len(y)), rng.random(len(y))])
    quantile = rng.choice([0.1, 0.5, 0.99])
    model = BoostingRegressor(1, loss="quantile", quantile=quantile, learning_rate=1, n_jobs=2)
    leaves = model.fit(X, y, weights).apply(X)[:, 0]
    for rows in (leaves == leaf for leaf in set(leaves)):
        expected = np.quantile(
            y[rows], quantile - 1e-13, weights=weights[rows], method="inverted_cdf"
        )
        np.testing.assert_allclose(model.predict(X[rows]) - model._shifts, expected, atol=1e-12)


def test_quantiles_never_cross_and_keep_their_order():
    (X, y, _), (fresh, truth, _) = claims(0, "gamma"), claims(1, "gamma")
    model = BoostingRegressor(loss="quantile", quantile=[0.5, 0.1, 0.51, 0.9], max_depth=3).fit(
        X, y
    )
    found = model.predict(fresh)
    assert (np.diff(found[:, [1, 0, 2, 3]]) >= 0).all()
    assert (truth[:, None] <= found).mean(axis=0) == pytest.approx(model.quantile, abs=0.04)
    assert model.score(fresh, truth) > 0.5


def squared(y, raw):
    return raw - y, np.ones_like(y)


def logistic(y, raw):
    return expit(raw) - y, expit(raw) * expit(-raw)


def multinomial(y, raw):
    chances = softmax(raw, axis=1)
    return chances - np.eye(3)[y], chances * (1 - chances) * 1.5


@pytest.mark.parametrize("loss", [squared, logistic, multinomial])
def test_a_function_gives_the_built_in_model(loss, tmp_path):
    X, y, _ = claims(0)
    y = {squared: y, logistic: y > 1, multinomial: np.minimum(y, 2)}[loss]
    kind, method = (
        (BoostingRegressor, "predict") if loss is squared else (BoostingClassifier, "predict_proba")
    )
    built_in = kind(early_stopping=True, random_state=0).fit(X, y, X.age)
    clone(built_in).set_params(loss=loss).fit(X, y, X.age).save(tmp_path / "model")
    own = fastml.load(tmp_path / "model")
    assert own.n_iter_ == built_in.n_iter_ < 100
    np.testing.assert_allclose(getattr(own, method)(X), getattr(built_in, method)(X), atol=1e-7)


@pytest.mark.parametrize(
    "settings", [{}, {"loss": "absolute_error"}, {"loss": "huber"}, {"loss": squared}]
)
def test_an_offset_is_the_same_as_learning_the_change(settings):
    X, y, _ = claims(0, "gamma")
    X, y = (X * 64).round() / 64, (y * 64).round() / 64
    model = BoostingRegressor(5, **settings)
    expected = model.fit(X, y - X.age).predict(X) + X.age
    np.testing.assert_allclose(
        model.set_params(offset="age").fit(X, y).predict(X), expected, atol=1e-9
    )


def test_a_classifier_corrects_its_offset():
    X, y, _ = claims(0)
    model = BoostingClassifier(1, offset="age", max_depth=0).fit(X, y > 1)
    assert np.ptp(model.decision_function(X) - X.age) < 1e-12
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(np.mean(y > 1))
    with pytest.raises(ValueError, match="two classes"):
        model.fit(X, y % 3)


@pytest.mark.parametrize("kind", ["Boosting", "Auto"])
@pytest.mark.parametrize(
    "settings",
    [
        {"loss": "poisson", "exposure": "years", "offset": "age"},
        {"loss": "tweedie", "power": 1.2, "monotonic_cst": {"age": 1}},
        {"loss": "huber", "offset": "years"},
        {"loss": "quantile", "quantile": [0.9, 0.1, 0.5]},
    ],
)
def test_files_and_onnx(kind, settings, tmp_path):
    X, y, _ = claims(0, size=300)
    model = getattr(fastml, kind + "Regressor")(**settings).fit(X, y)
    model.save(tmp_path / "model")
    fastml.load(tmp_path / "model").to_onnx(tmp_path / "onnx")
    exported = onnxruntime.InferenceSession(tmp_path / "onnx").run(None, {"X": X.to_numpy()})[0]
    np.testing.assert_allclose(exported, model.predict(X), atol=1e-11, strict=True)


def test_a_warm_start_keeps_the_meaning_of_the_score():
    X, y, _ = claims(0)
    model = BoostingRegressor(3, loss="poisson", exposure="years", warm_start=True).fit(X, y)
    whole = clone(model).set_params(n_estimators=6).fit(X, y)
    np.testing.assert_allclose(
        model.set_params(n_estimators=6).fit(X, y).predict(X), whole.predict(X)
    )
    with pytest.raises(ValueError, match="cannot change"):
        model.set_params(exposure=None).fit(X, y)


def test_early_stopping_watches_any_scorer():
    (X, y, _), (fresh, truth, _) = claims(0), claims(1)
    y, truth = np.where(y > 1, "many", "few"), np.where(truth > 1, "many", "few")
    seen = []
    model = BoostingClassifier(scoring="roc_auc")
    model.fit(X, y, X_val=fresh, y_val=truth, sample_weight_val=fresh.age, callbacks=[seen.append])
    stages = model.staged_predict_proba(fresh)
    areas = [roc_auc_score(truth, chances[:, 1], sample_weight=fresh.age) for chances in stages]
    assert [info.score for info in seen[: len(areas)]] == pytest.approx(areas)
    assert model.validation_score_.argmax() + 1 == model.n_iter_ == seen[-1].round - 10


def test_a_callback_stops_the_fit():
    X, y, _ = claims(0)
    model = BoostingRegressor().fit(X, y, callbacks=[lambda info: info.round == 7])
    assert np.array_equal(model.predict(X), BoostingRegressor(7).fit(X, y).predict(X))


@pytest.mark.parametrize("model", [fastml.AutoRegressor(), BoostingRegressor(3, groups="auto")])
def test_a_fold_of_zero_counts_is_passed_over(model):
    X = claims(0, size=300)[0]
    found = model.set_params(loss="poisson").fit(X, np.r_[3, np.zeros(299)]).predict(X)
    assert 0 < found.mean() < 0.02


def test_scorers_of_quantiles_and_with_no_weights():
    X, y, _ = claims(0)
    model = BoostingRegressor(3, loss="quantile", quantile=[0.1, 0.6], scoring="r2")
    assert model.fit(X, y, X_val=X, y_val=y).validation_score_[-1] == pytest.approx(
        model.score(X, y)
    )
    model.set_params(scoring=lambda model, X, y: model.score(X, y), early_stopping=True)
    with pytest.warns(UserWarning, match="count alike"):
        model.fit(X, y, X.age)
    with pytest.raises(ValueError, match="cannot change"):
        model.set_params(quantile=[0.6, 0.1], warm_start=True).fit(X, y)


@pytest.mark.parametrize(
    "model",
    [
        BoostingRegressor(loss="poisson"),
        BoostingRegressor(loss="tweedie", groups="auto", interaction_cst="pairwise"),
        fastml.AutoRegressor(loss="poisson"),
    ],
)
def test_a_prediction_is_in_proportion_to_the_exposure(model):
    X, y, _ = claims(0)
    model.set_params(exposure="years").fit(X, y * X.years)  # which tempts it to split there
    assert model.predict(X.assign(years=1)) == pytest.approx(2 * model.predict(X.assign(years=0.5)))
    assert model.feature_importances_[2] == 0


def test_an_exposure_alone_or_in_a_pair():
    X, y, _ = claims(0)
    model = BoostingRegressor(loss="poisson", exposure="years").fit(X[["years"]], y)
    assert model.predict(X) == pytest.approx(X.years * y.sum() / X.years.sum())
    with pytest.warns(UserWarning, match="add a copy"):
        model.set_params(groups=[[0, 1, 2]], windows=[[1, 2]]).fit(X, y)
    assert model.feature_importances_[2] == 0


@pytest.mark.parametrize("outlier", [1e7, 1e12])
@pytest.mark.parametrize("model", [fastml.AutoRegressor(), BoostingRegressor(early_stopping=True)])
def test_outliers_do_not_fill_the_tolerance(model, outlier):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 3))
    y = X[:, 0] + 0.1 * rng.normal(size=4000)
    y[:12] = outlier
    model.set_params(loss="absolute_error", random_state=0).fit(X, y)
    assert np.median(np.abs(model.predict(X) - X[:, 0])) < 0.04


@pytest.mark.parametrize("scoring", ["f1", "accuracy", "recall"])
def test_patience_starts_once_the_score_has_moved(scoring):
    X = np.random.default_rng(0).normal(size=(3000, 3))
    y = X[:, 0] > 1.3
    model = BoostingClassifier(500, learning_rate=0.02, early_stopping=True, scoring=scoring)
    assert model.fit(X, y).predict(X).sum() > 0.9 * y.sum()
    assert len(model.validation_score_) < 200


def test_a_scorer_whose_metric_takes_no_weights():
    X, y, _ = claims(0)
    model = BoostingRegressor(3, scoring="neg_max_error")
    with pytest.warns(UserWarning, match="count alike"):
        model.fit(X, y, X_val=X, y_val=y, sample_weight_val=X.age)
    assert model.validation_score_[-1] == pytest.approx(-np.abs(model.predict(X) - y).max())


@pytest.mark.parametrize("factor", [1e-12, 1e9])
@pytest.mark.parametrize("loss", [squared, logistic, multinomial])
def test_a_function_fits_alike_at_any_scale(loss, factor):
    X, y, _ = claims(0)
    y = {squared: y, logistic: y > 1, multinomial: np.minimum(y, 2)}[loss]
    kind = BoostingRegressor if loss is squared else BoostingClassifier
    method = "predict" if loss is squared else "predict_proba"
    scaled = kind(9, loss=lambda y, raw: [factor * part for part in loss(y, raw)]).fit(X, y)
    expected = getattr(kind(9).fit(X, y), method)(X)
    np.testing.assert_allclose(getattr(scaled, method)(X), expected, atol=1e-7)


def pseudo_huber(y, raw):
    root = np.hypot(1, raw - y)
    return (raw - y) / root, root**-3


def log_cosh(y, raw):
    return np.tanh(raw - y), 1 - np.tanh(raw - y) ** 2


@pytest.mark.parametrize("rate", [0.3, 1, 5])
@pytest.mark.parametrize("loss", [pseudo_huber, log_cosh])
def test_a_function_with_vanishing_hessians_never_diverges(loss, rate):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3))
    y = 30 * X[:, 0] + rng.normal(size=3000)
    model = BoostingRegressor(40, loss=loss, learning_rate=rate).fit(X, y)
    residuals = np.array(list(model.staged_predict(X))) - y
    losses = np.hypot(1, residuals) if loss is pseudo_huber else np.logaddexp(residuals, -residuals)
    assert (np.diff(losses.mean(axis=1)) <= 1e-9).all()
    assert np.abs(residuals[-1]).mean() < 1.3


@pytest.mark.parametrize(
    ("settings", "rate"),
    [
        ({"loss": "tweedie"}, 0.05),
        ({"loss": "tweedie", "power": 1.2}, 0.01),
        ({"loss": "tweedie", "power": 1.9}, 0.1),
        ({"loss": "poisson", "l2": 10}, 0.05),
        ({"loss": "gamma"}, None),
    ],
)
def test_new_rows_total_is_that_of_training(settings, rate):
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(2, 20_000, 6))
    y = rng.gamma(0.3, 2000 * np.exp(X[:, 0] / 2))
    if rate:
        y = rng.gamma(rng.poisson(rate * np.exp(X[:, 0] / 2)), 2000)
    found = BoostingRegressor(**settings).fit(X, y).predict(new)
    assert found.mean() == pytest.approx(y.mean(), rel=0.03)
    assert np.corrcoef(np.log(found), new[:, 0])[0, 1] > 0.7


@pytest.mark.parametrize("kind", [BoostingRegressor, fastml.AutoRegressor])
def test_a_few_outliers_are_no_leafs_quantile_but_a_whole_group_is(kind):
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(2, 5000, 4))
    y = 1e4 * (X[:, 0] > 1.5) + rng.normal(size=5000) + 1e7 * (rng.random(5000) < 0.02)
    found = kind(loss="quantile", quantile=0.8, random_state=0).fit(X, y).predict(new)
    assert np.abs(found[new[:, 0] < 1.4]).max() < 100
    assert np.median(found[new[:, 0] > 1.6]) == pytest.approx(1e4, rel=0.01)


@pytest.mark.parametrize("unit", [1, 1e6])
def test_a_function_whose_hessians_are_ones_reaches_targets_of_any_size(unit):
    X, _, mean = claims(0)
    model = BoostingRegressor(loss=lambda y, raw: (np.sign(raw - y), np.ones_like(y)))
    assert np.abs(model.fit(X, mean * unit).predict(X) / unit - mean).mean() < 0.1

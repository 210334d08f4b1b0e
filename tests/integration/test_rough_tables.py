"""Default settings on a weak signal, with copies, groups, noise categories and wild targets."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import log_loss, mean_squared_error, mean_tweedie_deviance

import fastml

N_ROWS = 2000
RELATIONS = "none", "copies", "groups"
CATEGORY_SIZES = 5, 50, 500
TARGETS = "normal", "heavy", "rare", "claims"


def table(rng, n_rows, relation, n_codes, target, strength=0.3):
    """Only x0 says anything of the target. A group shares x1, x2 and a part of its noise."""
    ids = np.arange(n_rows) // (10 if relation == "groups" else 1)
    X = pd.DataFrame(rng.normal(size=(n_rows, 4))).add_prefix("x")
    X[["x1", "x2"]] = rng.normal(size=(n_rows, 2))[ids]
    X["postcode"] = np.char.add("p", rng.integers(n_codes, size=n_rows).astype(str))
    score = strength * X.x0.to_numpy() + (relation == "groups") * rng.normal(size=n_rows)[ids]
    y = {
        "normal": score + rng.normal(size=n_rows),
        "heavy": score + rng.standard_t(3, n_rows),
        "rare": 1 * (rng.logistic(size=n_rows) < score - 3.5),
        "claims": rng.gamma(rng.poisson(0.1 * np.exp(score / 2)), 1000),
    }
    return X, y[target], ids


def fitted(family, relation, size, target, strength=0.3, **settings):
    """The model, its training targets' mean, and new rows with their targets."""
    rng = np.random.default_rng([RELATIONS.index(relation), size, TARGETS.index(target)])
    recipe = relation, N_ROWS // size, target, strength
    X, y, ids = table(rng, N_ROWS, *recipe)
    if relation == "copies":
        X, y = pd.concat([X] * 3), np.tile(y, 3)
    model = getattr(fastml, family + ("Classifier" if target == "rare" else "Regressor"))(
        **settings
    )
    if target == "claims" and family != "Forest":
        model.set_params(loss="tweedie")
    if family != "Linear":
        model.set_params(random_state=0)
    labels = {"clusters" if family == "Linear" else "groups": ids} if relation == "groups" else {}
    return model.fit(X, y, **labels), y.mean(), *table(rng, 10_000, *recipe)[:2]


def crossed(*factors):
    return list(itertools.product(*factors))


def some_of(*factors):
    """A third of the mixes, in which each value of a factor still meets each of every other."""
    numbered = itertools.product(*map(enumerate, factors))
    return [[value for _, value in mix] for mix in numbered if sum(i for i, _ in mix) % 3 == 0]


@pytest.mark.parametrize(
    ("family", "relation", "size", "target"),
    crossed(["Boosting"], RELATIONS, CATEGORY_SIZES, TARGETS)
    + [
        (family, *mix)
        for family in ("Auto", "Linear", "Forest")
        for mix in some_of(RELATIONS, CATEGORY_SIZES, TARGETS)
    ],
)
def test_no_model_is_clearly_worse_than_a_constant(family, relation, size, target):
    model, mean, X, y = fitted(family, relation, size, target)
    if target == "rare":
        loss, predictions = log_loss, model.predict_proba(X)[:, 1]
    elif target == "claims":
        loss, predictions = lambda *pair: mean_tweedie_deviance(*pair, power=1.5), model.predict(X)
    else:
        loss, predictions = mean_squared_error, model.predict(X)
    assert loss(y, predictions) < 1.03 * loss(y, np.full(len(y), mean))
    if target == "claims":
        assert predictions.mean() == pytest.approx(mean, rel=0.07)


@pytest.mark.parametrize(
    ("family", "relation", "size", "target"),
    [
        (family, *mix)
        for family in ("Forest", "Boosting", "Auto")
        for mix in some_of(RELATIONS, CATEGORY_SIZES, ["normal", "heavy"])
    ],
)
def test_intervals_cover_within_five_points(family, relation, size, target):
    settings = {"n_estimators": 40} if family == "Forest" else {}
    model, _, X, y = fitted(family, relation, size, target, 1, intervals=True, **settings)
    lower, upper = model.predict_interval(X, 0.9)
    assert np.mean((lower <= y) & (y <= upper)) == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize("size", [5, 9, 11, 50, 90, 110, 500])
@pytest.mark.parametrize("target", ["normal", "rare", "claims"])
def test_a_postcode_of_noise_gets_little_importance_at_any_size(size, target):
    model = fitted("Boosting", "none", size, target, 2)[0]
    assert model.feature_importances_[-1] < 0.1 < model.feature_importances_[0]


@pytest.mark.parametrize(("family", "relation"), crossed(["Boosting", "Auto"], RELATIONS))
def test_quantiles_hold_their_share_of_new_rows(family, relation):
    settings = {"loss": "quantile", "quantile": [0.1, 0.9]}
    model, _, X, y = fitted(family, relation, 50, "heavy", 3, **settings)
    assert (y[:, None] <= model.predict(X)).mean(axis=0) == pytest.approx([0.1, 0.9], abs=0.03)


def test_a_signal_that_no_one_split_shows_is_still_found():
    X = np.random.default_rng(0).normal(size=(4000, 2))
    y = X[:, 0] * X[:, 1] > 0
    assert fastml.BoostingClassifier().fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.97


def test_a_signal_within_a_few_large_groups_is_still_found():
    rng = np.random.default_rng(0)
    ids = np.arange(4000) % 8
    X = rng.normal(size=(4000, 2))
    y = 0.3 * X[:, 0] + rng.normal(size=8)[ids] + rng.normal(size=4000)
    low, high = fastml.BoostingRegressor().fit(X, y, groups=ids).predict([[-1.5, 0], [1.5, 0]])
    assert high - low == pytest.approx(0.9, abs=0.3)


def test_a_warm_start_of_quantiles_is_one_fit(tmp_path):
    X, y, _ = table(np.random.default_rng(0), 500, "none", 5, "normal", 2)
    settings = {"loss": "quantile", "quantile": 0.9, "random_state": 0}
    fastml.BoostingRegressor(10, warm_start=True, **settings).fit(X, y).save(tmp_path / "model")
    grown = fastml.load(tmp_path / "model").set_params(n_estimators=20).fit(X, y)
    whole = fastml.BoostingRegressor(20, **settings).fit(X, y)
    np.testing.assert_allclose(grown.predict(X), whole.predict(X), atol=1e-9)


def test_an_exposure_needs_a_log_link():
    with pytest.raises(ValueError, match='exposure needs loss="poisson"'):
        fastml.BoostingRegressor(exposure=0).fit([[1, 2], [2, 3]], [0, 1])


@pytest.mark.parametrize("target", ["normal", "rare"])
def test_a_forest_shrinks_a_weak_signal_and_leaves_a_clear_one(target, tmp_path):
    X, y, _ = table(np.random.default_rng(0), N_ROWS, "none", 5, target, 0.2)
    X = X.drop(columns="postcode")
    kind = fastml.ForestClassifier if target == "rare" else fastml.ForestRegressor
    method = "predict_proba" if target == "rare" else "predict"
    model = kind(30, random_state=0).fit(X, y)
    assert model.shrinkage_ > 0.5
    assert kind(30, random_state=0).fit(X, X.x0 > 1).shrinkage_ == 0
    plain = getattr(kind(30, shrink=False, random_state=0).fit(X, y), method)(X)
    mean = [1 - y.mean(), y.mean()] if target == "rare" else y.mean()
    expected = plain + model.shrinkage_ * (mean - plain)
    kind(10, warm_start=True, random_state=0).fit(X, y).save(tmp_path / "part")
    fastml.load(tmp_path / "part").set_params(n_estimators=30).fit(X, y).save(tmp_path / "whole")
    for same in model, fastml.load(tmp_path / "whole"):
        np.testing.assert_allclose(getattr(same, method)(X), expected)
    rounded = X.astype(np.float32)
    copied = getattr(model.to_sklearn(), method)(rounded)
    np.testing.assert_allclose(copied, getattr(model, method)(rounded))


def test_a_forest_trusts_a_rare_class_that_it_finds_among_many_rows():
    X = np.random.default_rng(0).normal(size=(100_000, 2))
    assert fastml.ForestClassifier(10, random_state=0).fit(X, X[:, 0] > 3.4).shrinkage_ < 0.05


@pytest.mark.parametrize("family", ["Boosting", "Auto", "Forest", "Linear"])
def test_a_table_of_counts_is_learnt_as_its_cases_are(family):
    rates = np.random.default_rng(0).uniform(0.1, 0.9, 40)
    X = pd.DataFrame({"town": [f"t{i}" for i in range(40)] * 2})
    counts = np.round(200 * np.r_[rates, 1 - rates])
    model = getattr(fastml, family + "Classifier")().fit(X, np.repeat([1, 0], 40), counts)
    assert np.abs(model.predict_proba(X[:40])[:, 1] - rates).mean() < 0.03


def test_a_table_of_rates_is_taken_at_its_word():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"town": [f"t{i}" for i in range(40)], "years": 1e4})
    y = rng.poisson(rng.uniform(1000, 9000, 40))
    model = fastml.LinearRegressor(loss="poisson", exposure="years").fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, rtol=1e-3)


@pytest.mark.parametrize("family", ["Boosting", "Forest"])
@pytest.mark.parametrize("wild", [100, 1000, 99_999])
def test_one_wild_target_does_not_make_a_constant(family, wild):
    X = np.random.default_rng(0).normal(size=(2000, 3))
    y = 10 + X[:, 0] + X[:, 1] ** 2
    model = getattr(fastml, family + "Regressor")(random_state=0)
    model.fit(X[:1000], np.r_[wild, y[1:1000]])
    plain = clone(model).set_params(**{"l2": 0} if family == "Boosting" else {"shrink": False})
    plain.fit(X[:1000], np.r_[wild, y[1:1000]])
    errors = [np.median(np.abs(each.predict(X[1000:]) - y[1000:])) for each in (model, plain)]
    assert errors[0] < 1.5 * errors[1] + 0.05


@pytest.mark.parametrize("family", ["Boosting", "Forest", "Linear"])
@pytest.mark.parametrize(("n_products", "has_weight"), [(30, False), (100, True), (600, False)])
def test_a_price_list_is_not_taken_for_copies(family, n_products, has_weight):
    rng = np.random.default_rng(0)
    prices, weights = rng.uniform(1, 100, (2, n_products)).round(2)
    orders = rng.integers(n_products, size=3000)
    X = pd.DataFrame({"product": [f"p{i}" for i in orders], "kg": has_weight * weights[orders]})
    X = X if has_weight else X[["product"]]
    model = getattr(fastml, family + "Regressor")().fit(X, prices[orders])
    assert model.score(X, prices[orders]) > 0.9


def test_a_clear_signal_between_a_few_groups_is_found():
    ids = np.arange(3000) % 6
    X = np.random.default_rng(0).normal(size=(3000, 3)) + [6, 0, 0] * (ids % 2)[:, None]
    assert fastml.BoostingClassifier().fit(X, ids % 2, groups=ids).score(X, ids % 2) > 0.99

"""Tables on which boosting's defaults are apt to go wrong."""

import numpy as np
import pytest
from sklearn.metrics import log_loss

import fastml
from fastml import BoostingClassifier, BoostingRegressor


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("settings", [{}, {"l2": 0}, {"l2": 0, "learning_rate": 5}])
def test_long_tailed_classes(rng, settings):
    x = rng.normal(size=(8000, 1))
    y = np.round(np.exp(2.2 + 0.25 * x[:, 0] + 0.15 * rng.normal(size=8000)))
    model = BoostingClassifier(**settings).fit(x[:4000], y[:4000])
    losses = [log_loss(y[:4000], chances) for chances in model.staged_predict_proba(x[:4000])]
    assert (np.diff(losses) < 0).all()
    assert model.score(x[4000:], y[4000:]) > 0.18  # the commonest class is 16%


def test_rare_flags_keep_their_bins(rng):
    X = np.zeros((500_000, 20), np.uint8)
    for column in X.T:
        column[rng.choice(len(X), 30, replace=False)] = 1
    model = BoostingRegressor(12, learning_rate=0.5).fit(X, 100.0 * X.sum(axis=1))
    np.testing.assert_allclose(model.predict(np.eye(20)), 100, atol=3)


@pytest.mark.kernels
@pytest.mark.parametrize(
    "settings",
    [{}, {"categorical_features": [0]}, {"groups": [[0, 1]], "pair_split": "difference"}],
)
def test_values_that_the_sample_misses_keep_their_bins(settings):
    X = np.zeros((200_000, 2))
    X[:12, 0] = [*range(1, 11), np.inf, -np.inf]
    y = np.r_[np.arange(1, 13), np.zeros(199_988)]
    if "groups" in settings:  # only the difference tells
        X += np.arange(200_000)[:, None]
    model = BoostingRegressor(1, learning_rate=1, min_samples_leaf=1, l2=0, **settings).fit(X, y)
    np.testing.assert_allclose(model.predict(X[:13]), y[:13], atol=1e-9)


@pytest.mark.parametrize("share", [0.01, 0.5, 0.95])
def test_a_common_value_has_a_bin_to_itself(rng, share):
    x = np.where(rng.random(20_000) < share, 0.25, rng.normal(size=20_000))
    model = BoostingClassifier(20, learning_rate=1).fit(x[:, None], x == 0.25)
    assert model.score(x[:, None], x == 0.25) == 1


@pytest.mark.parametrize(("quantile", "above"), [(0.95, 1.645), (0.05, -1.645), (0.5, 0)])
def test_a_quantile_follows_a_steep_slope(rng, quantile, above):
    x = rng.random((4000, 1))
    y = 100 * x[:, 0] + rng.normal(size=4000)
    model = BoostingRegressor(loss="quantile", quantile=quantile).fit(x, y)
    assert model.predict([[0.05]]) == pytest.approx(5 + above, abs=1)
    assert np.abs(model.predict(x) - 100 * x[:, 0] - above).mean() < 1


@pytest.mark.parametrize("class_weight", [{0: 1, 1: 22}, "balanced"])
def test_class_weights_reach_the_validation_rows(rng, class_weight):
    X = rng.normal(size=(3000, 3))
    y = (X[:, 0] + rng.normal(size=3000) > 2.3).astype(int)
    factors = np.array([1, 22]) if isinstance(class_weight, dict) else 1000 / np.bincount(y[:2000])
    data = {"X": X[:2000], "y": y[:2000], "X_val": X[2000:], "y_val": y[2000:]}
    by_class = BoostingClassifier(class_weight=class_weight).fit(**data)
    by_row = BoostingClassifier().fit(
        **data, sample_weight=factors[y[:2000]], sample_weight_val=factors[y[2000:]]
    )
    np.testing.assert_allclose((-by_class.validation_score_), (-by_row.validation_score_))


@pytest.mark.parametrize("seed", range(10))
def test_threads_change_no_bit_when_the_weights_sum_to_one(seed):
    rng = np.random.default_rng(seed)
    X, y, weights = rng.random((40_000, 2)), rng.random(40_000), rng.random(40_000)
    fits = [
        BoostingRegressor(3, n_jobs=threads).fit(X, y, weights / weights.sum()).predict(X)
        for threads in (1, 2, 3, 8)
    ]
    assert (fits == fits[0]).all()


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error"])
@pytest.mark.parametrize(("weight", "unit"), [(1e-300, 1), (1e306, 1), (1, 1e-200), (1, 1e307)])
def test_any_scale_gives_the_ordinary_model(rng, loss, weight, unit, tmp_path):
    X = rng.random((300, 3))
    y = X[:, 0] + X[:, 1] * X[:, 2]
    plain = BoostingRegressor(5, loss=loss).fit(X, y)
    BoostingRegressor(5, loss=loss).fit(X, y * unit, np.full(300, weight)).save(tmp_path / "model")
    scaled = fastml.load(tmp_path / "model")
    np.testing.assert_allclose(scaled.predict(X) / unit, plain.predict(X), atol=0.03)
    np.testing.assert_allclose(scaled.feature_importances_, plain.feature_importances_, atol=0.03)


def test_a_model_that_would_not_load_is_not_saved(rng, tmp_path):
    model = BoostingRegressor(1).fit(rng.random((50, 1)), rng.random(50))
    model._model.baseline[0] = np.nan
    with pytest.raises(ValueError, match="cannot be saved"):
        model.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (BoostingRegressor(2, quantile=0.95), "quantile=0.95"),
        (BoostingRegressor(2, n_iter_no_change=3), "n_iter_no_change"),
        (BoostingClassifier(2, validation_fraction=0.3), "validation_fraction"),
        (BoostingClassifier(2, pair_split="difference"), "pair_split"),
        (fastml.TreeRegressor(pair_split="difference", groups=[]), "pair_split"),
        (fastml.ForestRegressor(2, max_pairs=3), "max_pairs"),
        (fastml.ForestRegressor(2, max_windows=None), "max_windows"),
        (fastml.LinearRegressor(learning_rate=0.1), "learning_rate"),
    ],
)
def test_an_idle_setting_is_named(model, name):
    with pytest.warns(UserWarning, match=f"{name}.* has no effect without"):
        model.fit([[0], [1]], [0, 1])


def test_a_warm_start_with_another_loss_is_named(tmp_path):
    data = [[0], [1]], [0, 1]
    BoostingRegressor(1, warm_start=True).fit(*data).save(tmp_path / "model")
    model = fastml.load(tmp_path / "model").set_params(n_estimators=2, loss="absolute_error")
    with pytest.warns(UserWarning, match="loss='absolute_error'.*loss='squared_error'"):
        model.fit(*data)


@pytest.mark.filterwarnings("error")
def test_lightgbms_word_for_silence(capsys):
    BoostingRegressor(2, verbose=-1).fit([[0], [1]], [0, 1])
    assert capsys.readouterr() == ("", "")


@pytest.mark.kernels
def test_the_kernels_exponential_is_numpys():
    import numba
    from fastml.kernels.runtime.compiler import compile_function
    from fastml.kernels.runtime.exponential import exp

    result = compile_function(lambda value: exp(value), (numba.float64,), is_part=False)
    compiled = result.entry_point
    values = np.r_[np.linspace(-700, 700, 5001), np.random.default_rng(0).normal(size=2000)]
    assert np.allclose(list(map(compiled, values)), np.exp(values), rtol=1e-15, atol=0)
    assert compiled(-np.inf) == compiled(-700.0)
    assert compiled(np.inf) == compiled(700.0)

"""Generated fits that mix all the options. `--cases N` makes a long run of them."""

import audit
import numpy as np
import pytest
from generate import classes_for, numbers_for, pick, richer_tests, signal, table, weights_for
from sklearn.base import clone

import fastml
from fastml._exact import grower
from fastml._trees.node_tests import is_encoding

pytestmark = [pytest.mark.kernels, pytest.mark.filterwarnings("ignore:max_.* has no effect")]


def test_every_split_is_the_best_that_was_drawn(case, monkeypatch):
    rng = np.random.default_rng([1, case])
    size, depth = pick(rng, (8, None), (40, None), (40, None), (150, 5), (700, 3), (2500, 3))
    width = pick(rng, 4, 4, 9)
    if case % 50 == 0:  # for full histograms, shared searches and the two-level sort
        size, width, depth = pick(rng, (20_000, 9, 3), (17_000, 70, 2))
    elif case % 10 == 0:  # for ranks beside floats, and rough bins
        size, width, depth = 2600, pick(rng, 24, 66), 2
    X, settings = richer_tests(rng, table(rng, (rng.integers(size // 2, size) + 1, width)))
    weights = weights_for(rng, len(X))
    criterion = pick(rng, "gini", "gini", "entropy", "squared_error", "squared_error")
    task, targets = (
        ("Regressor", numbers_for) if criterion == "squared_error" else ("Classifier", classes_for)
    )
    y = targets(rng, signal(rng, X))
    if np.finfo(audit.WIDE).maxexp <= 1024:  # the oracle then has a double's range and digits
        y = np.tanh(y) if task == "Regressor" else y
        weights = None if weights is None else weights.clip(0.01 * (weights > 0), 100)
    settings |= {
        "criterion": criterion,
        "max_depth": depth,
        "min_samples_leaf": pick(rng, 1, 1, 1, 3, 1 + size // 10),
        "min_weight_fraction_leaf": pick(rng, 0, 0, 0, 0, 0.07),
        "max_features": pick(rng, None, None, 1, 3),
        "random_state": case,
    }
    kind = pick(rng, "Tree", "Tree", "Forest")
    if kind == "Forest":
        settings |= {"n_estimators": 2, "bootstrap": rng.random() < 0.6, "shrink": False}
        settings |= {"max_pairs": pick(rng, None, 1, 2), "max_windows": pick(rng, None, 1)}
    monkeypatch.setattr(grower, "_LIST_BYTES", pick(rng, 0, 2**25))
    model = getattr(fastml, kind + task)(n_jobs=1, **settings)
    audit.check(model.fit(X, y, weights), X, y, weights)
    threaded = clone(model).set_params(n_jobs=pick(rng, 2, 7)).fit(X, y, weights)
    assert np.array_equal(threaded._trees.nodes, model._trees.nodes)


def mean_loss(model, scores, y, weights):
    scores = np.asarray(scores, np.longdouble)
    if model.loss == "log_loss":
        scores = np.column_stack([0 * scores, scores]) if scores.ndim == 1 else scores
        scores = scores - scores[np.arange(len(y)), y, None]
        losses = np.logaddexp.reduce(scores, axis=1)
    elif model.loss == "squared_error":
        losses = (y - scores) ** 2
    else:
        losses = (y - scores) * ((model.quantile or 0.5) - (y < scores))
    return weights @ losses / weights.sum()


def test_boosting_lowers_its_loss_and_stays_bounded(case, tmp_path):
    rng = np.random.default_rng([2, case])
    size = 9000 if case % 25 == 0 else pick(rng, 60, 300, 1500)
    X, settings = richer_tests(rng, table(rng, (size, 4)))
    weights = weights_for(rng, size)
    values = signal(rng, X)
    settings |= {
        "learning_rate": pick(rng, 0.1, 0.1, 0.5, 1, 3, 100),
        "min_samples_leaf": pick(rng, 1, 5, 20),
        "max_leaf_nodes": pick(rng, 2, 8, 31),
        "l2": pick(rng, "auto", 0),
    }
    if rng.random() < 0.5:
        rare = np.round(np.exp(1 + values / np.std(values) * 0.4).clip(max=40))
        y = pick(rng, rare, values >= np.sort(values)[-3], classes_for(rng, values))
        y = np.unique(np.r_[-1, y[1:]], return_inverse=True)[1]
        model, scores = fastml.BoostingClassifier(**settings), "decision_function"
    else:
        y = numbers_for(rng, values * pick(rng, 1, rng.standard_cauchy(size)))
        settings |= pick(
            rng,
            {},
            {"loss": "absolute_error"},
            {"loss": "quantile", "quantile": pick(rng, 0.03, 0.9)},
        )
        model, scores = fastml.BoostingRegressor(**settings), "predict"
    model.set_params(n_estimators=pick(rng, 1, 3, 12), n_jobs=1).fit(X, y, weights)
    constant = clone(model).set_params(max_depth=0, n_estimators=1).fit(X, y, weights)
    found, start = (getattr(each, scores)(X) for each in (model, constant))

    counted = np.ones(size, np.longdouble) if weights is None else weights.astype(np.longdouble)
    loss, constant_loss = (mean_loss(model, each, y, counted) for each in (found, start))
    # Rounding a prediction is a loss too, beside which a row of almost no weight is nothing.
    blur = np.abs(start).max() * 1e-14 + np.longdouble(0)
    slack = blur**2 if model.loss == "squared_error" else blur
    # A rare category's rows train on other folds' encodings, and so reach other leaves than here.
    if not is_encoding(model._trees.nodes).any():
        assert loss <= constant_loss * (1 + 1e-9) + slack
        is_smooth = model.loss in ("log_loss", "squared_error")
        if weights is None and is_smooth and model.test_importances_:
            assert loss < constant_loss
    if model.loss == "log_loss":
        assert np.abs(found - start).max() < 25 * np.sqrt(model.n_estimators)
    else:
        assert np.abs(found - start).max() <= (np.ptp(y) + blur) * (1 + model.n_estimators)
    assert np.isfinite(model.feature_importances_).all()

    model.save(tmp_path / "model")
    assert np.array_equal(getattr(fastml.load(tmp_path / "model"), scores)(X), found)
    threaded = clone(model).set_params(n_jobs=pick(rng, 2, 7)).fit(X, y, weights)
    assert np.array_equal(getattr(threaded, scores)(X), found)

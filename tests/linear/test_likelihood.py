"""Logistic regression and GLMs, against statsmodels and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, TweedieRegressor

from fastml import LinearClassifier, LinearRegressor
from fastml._linear import newton, passes, tally

FAMILIES = {
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(sm.families.links.Log()),
    "tweedie": sm.families.Tweedie(var_power=1.5),
    "binary": sm.families.Binomial(),
}


def draw_targets(rng, kind, scores):
    if kind in ("binary", "classes"):
        scores = np.outer(scores, [0, 1] if kind == "binary" else [0, 1, -0.5])
        return (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    if kind == "squared_error":
        return scores + rng.normal(size=len(scores))
    counts = rng.poisson(np.exp(scores))
    amounts = rng.gamma(3, 1 / 3, size=len(scores))
    return {"poisson": counts, "gamma": amounts * np.exp(scores), "tweedie": counts * amounts}[kind]


def table_and_design(rng, n_rows, has_intercept):
    """A raw table, the interactions to ask for, and the terms written out by hand."""
    numbers = rng.normal(size=(n_rows, rng.integers(2, 20)))
    scores = numbers[:, :2] @ [0.5, -0.3]
    numbers = (numbers + rng.choice([0, 3])) * 10.0 ** rng.integers(-1, 2, numbers.shape[1])
    table = pd.DataFrame(numbers).add_prefix("x")
    design = table.copy()
    if rng.random() < 0.4:
        table.loc[rng.random(n_rows) < 0.2, "x1"] = np.nan
        design["x1"] = table.x1
        design.insert(2, "x1 is missing", table.x1.isna() * 1.0)
    interactions = [("x0", "x1")] * (rng.random() < 0.4)
    if rng.random() < 0.5:
        table["c"] = rng.choice(list("pqr"), n_rows)
        for word in "qr" if has_intercept else "pqr":
            design[f"c = {word}"] = (table.c == word) * 1.0
        interactions += [("c", "x0")] * (rng.random() < 0.5)
    return table, design, interactions, scores


def complete(design, interactions, weights, has_intercept):
    is_there = design.x1.notna()
    design = design.fillna(np.average(design.x1[is_there], weights=weights[is_there]))
    for one, other in interactions:
        for name in ["c = q", "c = r"] if one == "c" else [one]:
            design[f"{name} * {other}"] = design[name] * design[other]
    return design.assign(intercept=1.0) if has_intercept else design


def peer_fit(kind, y, design, weights, offsets, **options):
    if kind == "classes":
        return sm.MNLogit(y, design).fit(disp=0, tol=1e-12, **options)
    if kind == "squared_error":
        return sm.WLS(y - offsets, design, weights).fit(use_t=True, **options)
    peer = sm.GLM(y, design, FAMILIES[kind], offset=offsets, var_weights=weights)
    return peer.fit(tol=1e-12, tol_criterion="params", maxiter=500, **options)


@pytest.mark.kernels
@pytest.mark.filterwarnings("ignore:::statsmodels")
def test_summaries_equal_statsmodels(case, monkeypatch):
    rng = np.random.default_rng(case)
    monkeypatch.setattr(tally, "_BLOCK_CELLS", int(rng.choice([2**10, 2**21])))
    monkeypatch.setattr(passes, "_SHARE", int(rng.choice([2**14, 2**23])))
    monkeypatch.setattr(passes, "_WELL_CONDITIONED", int(rng.choice([0, 100])))
    monkeypatch.setattr(newton, "_SAMPLED", int(rng.choice([4, 400])))
    kind = str(rng.choice([*FAMILIES, "classes", "squared_error"]))
    n_rows, has_intercept = int(rng.integers(500, 1200)), bool(rng.random() < 0.8)
    table, design, interactions, scores = table_and_design(rng, n_rows, has_intercept)
    settings = {"interactions": interactions, "fit_intercept": has_intercept, "shrink": False}
    weights, offsets = np.ones(n_rows), np.zeros(n_rows)
    if kind != "classes" and rng.random() < 0.5:
        weights = rng.choice([0, 0.5, 1, 3], n_rows)
    if kind in ("binary", "classes"):
        model = LinearClassifier(**settings)
    else:
        model = LinearRegressor(loss=kind, **settings)
        if rng.random() < 0.5:
            offsets = rng.normal(0, 0.3, n_rows)
            is_logged = kind != "squared_error" and rng.random() < 0.5
            table.insert(1, "o", np.exp(offsets) if is_logged else offsets)
            model.set_params(**{"exposure" if is_logged else "offset": "o"})
    y = draw_targets(rng, kind, scores + offsets)
    clusters = rng.integers(rng.choice([20, 400]), size=n_rows) if rng.random() < 0.5 else None
    model.fit(table, y, weights, clusters=clusters)

    design = complete(design, interactions, weights, has_intercept)
    kept = weights > 0
    given = kind, y[kept], design[kept].to_numpy(), weights[kept], offsets[kept]
    robust = {"cov_type": "HC1" if kind == "squared_error" else "HC0"}
    if clusters is not None:
        robust = {"cov_type": "cluster", "cov_kwds": {"groups": clusters[kept]}}
    for options, asked in ({}, False), (robust, "textbook"):
        peer, report = peer_fit(*given, **options), model.summary(robust=asked)
        np.testing.assert_allclose(report.standard_errors, peer.bse.T.ravel(), rtol=1e-6)
        np.testing.assert_allclose(report.t_values, peer.tvalues.T.ravel(), atol=1e-6, rtol=1e-6)
        np.testing.assert_allclose(report.p_values, peer.pvalues.T.ravel(), atol=1e-6)
    assert [term.split(": ")[-1] for term in report.terms[: design.shape[1]]] == list(design)
    if kind == "classes":
        assert report.deviance == pytest.approx(-2 * peer.llf)
        expected = softmax(np.c_[np.zeros(n_rows), design @ peer.params], axis=1)
        np.testing.assert_allclose(model.predict_proba(table), expected, rtol=1e-6)
    elif kind == "squared_error":
        assert report.deviance == pytest.approx(peer.ssr)
    else:
        assert report.deviance == pytest.approx(peer.deviance)
        assert not has_intercept or report.null_deviance == pytest.approx(peer.null_deviance)
        means = model.predict_proba(table)[:, 1] if kind == "binary" else model.predict(table)
        np.testing.assert_allclose(means[kept], peer.mu, rtol=1e-6)


@pytest.mark.parametrize("kind", ["binary", "classes", "poisson", "tweedie"])
@pytest.mark.parametrize("n_rows", [12, 300])
@pytest.mark.parametrize("l2", [0.01, 30])
def test_ridge_equals_scikit_learns(kind, n_rows, l2):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 15)) * rng.uniform(0.1, 10, 15)
    X = np.c_[X, X[:, 0] * 2, np.ones(n_rows)]
    y = draw_targets(rng, kind, X[:, 0] / X[:, 0].std())
    weights = rng.uniform(0.5, 2, n_rows)
    exact = {"solver": "newton-cholesky", "tol": 1e-13}
    if kind in ("binary", "classes"):
        model, peer = LinearClassifier(l2), LogisticRegression(C=1 / l2, **exact)
    else:
        model = LinearRegressor(l2=l2, loss=kind)
        power = 1 if kind == "poisson" else 1.5
        peer = TweedieRegressor(power=power, alpha=l2 / weights.sum(), **exact)
    model.fit(X, y, weights)
    peer.fit(X, y, weights)
    np.testing.assert_allclose(model.coef_, peer.coef_, atol=1e-6)
    np.testing.assert_allclose(model.intercept_, peer.intercept_, atol=1e-6)
    with pytest.warns(UserWarning, match="ridge"):
        assert np.isnan(model.summary().standard_errors).all()


def loans(n_rows=2000):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.normal(size=n_rows), "job": rng.choice(list("abc"), n_rows)})
    return table, draw_targets(rng, "binary", 0.7 * table.age + np.log(3) * (table.job == "c"))


def test_it_finds_a_planted_odds_ratio_at_any_scale():
    table, y = loans(40_000)
    report = LinearClassifier().fit(table, y).summary()
    assert report.table["odds_ratio"][2].as_py() == pytest.approx(3, rel=0.05)
    for scale in 1e-100, 1e100:
        moved = LinearClassifier().fit(table.assign(age=(table.age + 1e6) * scale), y).summary()
        np.testing.assert_allclose(moved.z_values[:3], report.z_values[:3], rtol=1e-6)


@pytest.mark.parametrize("loss", [None, "poisson"])
@pytest.mark.parametrize("n_rare", [1, 30])
def test_a_category_with_one_outcome_spoils_only_its_own_term(loss, n_rare):
    table, y = loans()
    table.loc[: n_rare - 1, "job"] = "z"
    y[:n_rare] = 0
    model = LinearRegressor(loss=loss) if loss else LinearClassifier()
    expected = model.fit(table[n_rare:], y[n_rare:]).summary(robust=True).standard_errors
    errors = model.fit(table, y).summary(robust=True).standard_errors
    np.testing.assert_allclose(errors, np.insert(expected, 3, np.nan), rtol=1e-5)
    assert -6 < model.coef_.ravel()[3] < 0
    with pytest.warns(ConvergenceWarning, match="no standard error: 'job = z'\\. They"):
        model.set_params(shrink=False).fit(table, y)


@pytest.mark.parametrize("n_rows", [30, 300, 20_000])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_separated_classes_have_no_standard_errors(n_rows, n_classes):
    table, _ = loans(n_rows)
    y = np.digitize(table.age, [0, 0.5][: n_classes - 1])
    with pytest.warns(ConvergenceWarning, match="no finite coefficient.*age"):
        assert LinearClassifier(shrink=False).fit(table, y).score(table, y) == 1
    model = LinearClassifier().fit(table, y)
    assert np.isnan(model.summary().standard_errors).all()
    assert model.score(table, y) >= 1 - n_rows**-0.5
    assert np.abs(model.coef_).max() < 100


def test_collinear_and_unsettled_terms_are_named():
    table, y = loans()
    expected = LinearClassifier().fit(table, y)
    with pytest.warns(UserWarning, match="not determined: 'age', 'kelvin', 'intercept'"):
        model = LinearClassifier().fit(table.assign(kelvin=table.age + 273.15), y)
    errors = expected.summary().standard_errors
    np.testing.assert_allclose(
        model.summary().standard_errors, [np.nan, *errors[1:3], np.nan, np.nan]
    )
    with pytest.warns(ConvergenceWarning, match="did not converge in 1 step.*'age'"):
        model = LinearClassifier(max_iter=1).fit(table, y)
    with pytest.warns(UserWarning, match="did not converge"):
        assert np.isnan(model.summary().p_values).all()


@pytest.mark.parametrize("wild", [1e6, 1e8, 1e10, 1e13])
@pytest.mark.parametrize("l2", [0, 1])
@pytest.mark.filterwarnings("error")
def test_one_wild_value_is_no_separation(wild, l2):
    table, y = loans()
    expected = LinearClassifier(l2).fit(table[1:], y[1:])
    table.loc[0, "age"], y[0] = wild, 1
    model = LinearClassifier(l2).fit(table, y)
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-3)
    model = LinearClassifier(l2, shrink=False).fit(table, y)
    np.testing.assert_allclose(model.coef_, expected.coef_, rtol=1e-6)
    if not l2:
        errors = model.summary().standard_errors, expected.summary().standard_errors
        np.testing.assert_allclose(*errors, rtol=1e-6)


@pytest.mark.parametrize("wild", [1e6, 1e13])
def test_one_wild_value_does_not_spoil_a_shrunk_fit(wild):
    table, y = loans()
    table["town"] = np.char.add("t", (np.arange(2000) % 100).astype(str))
    expected = LinearClassifier().fit(table[1:], y[1:]).coef_
    table.loc[0, "age"], y[0] = wild, 1
    np.testing.assert_allclose(LinearClassifier().fit(table, y).coef_, expected, atol=0.01)


def test_an_unknown_category_is_like_those_that_have_both_outcomes():
    table, y = loans()
    y[table.job == "a"] = 0
    with pytest.warns(ConvergenceWarning, match="lack a class: 'job = a'"):
        model = LinearClassifier(shrink=False).fit(table, y)
    scores = model.decision_function({"age": [0] * 3, "job": ["b", "new", "c"]})
    assert scores[0] < scores[1] < scores[2]


def test_a_term_that_one_cluster_decides_has_no_error():
    table, y = loans()
    for model in LinearClassifier(), LinearRegressor():
        model.fit(table[["job"]], y, clusters=table.job)
        assert "ignore the clusters" in str(model.summary(robust=False))
        assert "too few clusters for an error: 'job = b'" in str(model.summary())
        assert np.isnan(model.summary().p_values).all()


def test_steps_are_halved_where_they_would_overflow():
    x = np.r_[np.zeros(2000), 1, 1]
    y = np.r_[np.tile([1e-3, 2e-3], 1000), 1e6, 3e6]
    model = LinearRegressor(loss="poisson").fit(x[:, None], y)
    np.testing.assert_allclose(model.predict([[0], [1]]), [1.5e-3, 2e6], rtol=1e-6)


@pytest.mark.parametrize(
    ("settings", "y", "clusters", "message"),
    [
        ({"loss": "poisson"}, [1, -1, 2, 3], None, "y is -1 at index 1"),
        ({"loss": "gamma"}, [1, 0, 2, 3], None, "above zero"),
        ({"loss": "tweedie"}, [0, 0, 0, 0], None, "zero in every row"),
        ({"loss": "huber"}, [1, 0, 2, 3], None, "loss must be one of"),
        ({"loss": "poisson", "solver": "gd"}, [1, 0, 2, 3], None, "for least squares"),
        ({"exposure": "a"}, [1, 0, 2, 3], None, "exposure needs"),
        ({"interactions": ("a", "b")}, [1, 0, 2, 3], None, "list of pairs"),
        ({"interactions": [("a", "z")]}, [1, 0, 2, 3], None, "no column 'z'"),
        (
            {"interactions": [("a", "b")], "offset": "a"},
            [1, 0, 2, 3],
            None,
            "cannot use column 'a'",
        ),
        ({}, [1, 0, 2, 3], [1, 1, 1, 1], "at least two labels"),
        ({}, [1, 0, 2, 3], [1, 2], "has 2 labels"),
        ({}, [1, 0, 2, 3], ["u", None, "v", "v"], "missing at index 1"),
    ],
)
def test_bad_input_is_named(settings, y, clusters, message):
    with pytest.raises(ValueError, match=message):
        LinearRegressor(**settings).fit(
            {"a": [1, 2, 3, 5], "b": [1, 0, 0, 1]}, y, clusters=clusters
        )

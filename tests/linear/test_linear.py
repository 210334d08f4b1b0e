import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge

from fastml import Dataset, LinearRegressor, regression

SOLVERS = pytest.mark.parametrize("solver", ["exact", "gd"])
PLAIN = {"solver": "gd", "standardize": False, "tol": 0}
ATTRIBUTES = ["YearBuilt", "GrLivArea"]


def problem(height, width, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(height, width)) + rng.normal(size=width)
    return X, X @ rng.normal(size=width) + 3 + rng.normal(size=height), rng.integers(0, 4, height)


def solution(model):
    return np.append(model.coef_, model.intercept_)


def with_ones(X):
    return np.column_stack([X, np.ones(len(X))])


def test_the_published_equations(houses):
    W, error = regression(houses, ATTRIBUTES, "SalePrice", 0.1, 1e-7, 10000)
    expected = [[13.606240746925756], [101.46591826674094], [-0.46562730905168315]]
    np.testing.assert_allclose(W.data, expected, rtol=1e-9)
    assert round(error, 3) == 34959.077
    data, model = (
        Dataset.from_csv(houses),
        LinearRegressor(**PLAIN, learning_rate=1e-7, max_iter=1000),
    )
    model.fit(data.select_column("GrLivArea"), data.select_column("SalePrice"))
    np.testing.assert_allclose(solution(model), [118.06894201605218, 0.2687269842929364], rtol=1e-9)


@pytest.mark.parametrize("steps", [1, 20])
def test_too_large_a_step_names_the_largest_stable_one(houses, steps):
    with pytest.raises(ValueError, match=r"stable alpha for this data is 3\.17e-07"):
        regression(houses, ATTRIBUTES, "SalePrice", 0.1, 1e-5, 10000)
    with pytest.warns(ConvergenceWarning, match=r"loss rose.* 3\.17e-07"):
        assert regression(houses, ATTRIBUTES, "SalePrice", 0.1, 4e-7, steps)[0].height == 3


@pytest.mark.kernels
@pytest.mark.parametrize(
    ("shape", "steps"),
    [((50, 3), 1), ((99, 11), 40), ((9, 30), 40), ((70_000, 17), 2), ((70, 17_000), 5)],
)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_descent_takes_the_naive_steps(shape, steps, fit_intercept):
    X, y, _ = problem(*shape)
    design, W, rate, losses = (
        np.column_stack([X, np.full(len(X), fit_intercept)]),
        np.zeros(shape[1] + 1),
        0.2 / shape[1],
        [],
    )
    for _ in range(steps):
        W -= rate * design.T @ (design @ W - y) / len(X)
        losses.append(np.mean((design @ W - y) ** 2))
    model = LinearRegressor(
        **PLAIN, learning_rate=rate, max_iter=steps, fit_intercept=fit_intercept
    )
    np.testing.assert_allclose(solution(model.fit(X, y)), W, atol=1e-11)
    np.testing.assert_allclose(model.loss_curve_, losses, rtol=1e-10)


@pytest.mark.kernels
@SOLVERS
@pytest.mark.parametrize(
    ("shape", "l2"), [((300, 7), 0), ((131, 20), 5), ((12, 40), 2), ((90_000, 40), 0)]
)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_weighted_ridge_whole_and_in_chunks(solver, shape, l2, fit_intercept):
    X, y, weights = problem(*shape)
    weights[:3] = 1
    expected = Ridge(l2, fit_intercept=fit_intercept, solver="svd").fit(X, y, weights)
    whole, chunked = (
        LinearRegressor(
            solver=solver, l2=l2, fit_intercept=fit_intercept, tol=1e-12, max_iter=10**5
        )
        for _ in range(2)
    )
    for rows in (slice(0, 1), slice(1, 5), slice(5, None)):
        chunked.partial_fit(X[rows], y[rows], weights[rows])
    for model in (whole.fit(X, y, weights), chunked):
        np.testing.assert_allclose(solution(model), solution(expected), atol=1e-7)


def test_as_accurate_as_lstsq_when_ill_conditioned():
    X = np.linspace(0, 1, 5000)[:, None] ** np.arange(1, 13)  # a condition number near 1e9
    y = X.sum(axis=1) + 1
    reference = np.abs(np.linalg.lstsq(with_ones(X), y)[0] - 1).max()
    assert np.abs(solution(LinearRegressor().fit(X, y)) - 1).max() < max(10 * reference, 1e-7)


@SOLVERS
@pytest.mark.parametrize("scale", [1e7, 1e200, 1e-200])
def test_columns_of_any_scale(solver, scale):
    X = problem(200, 2)[0] * [scale, 1]
    model = LinearRegressor(solver=solver).fit(X, X @ [1 / scale, 1])
    np.testing.assert_allclose(model.coef_, [1 / scale, 1], rtol=1e-7)


def test_a_word_is_no_flag():
    with pytest.raises(ValueError, match="fit_intercept must be True or False"):
        LinearRegressor(fit_intercept="no").fit([[1]], [1])


def test_default_descent_just_works():
    x = np.arange(1000, 2501)
    np.testing.assert_allclose(LinearRegressor(solver="gd").fit(x[:, None], 100 * x).coef_, [100])


@SOLVERS
def test_duplicated_and_constant_columns(solver):
    X, y, _ = problem(500, 2)
    X = np.column_stack([X, X[:, 0], np.full(500, 0.1)])
    model = LinearRegressor(solver=solver).fit(X, y)
    np.testing.assert_allclose(
        model.predict(X), with_ones(X) @ np.linalg.lstsq(with_ones(X), y)[0], atol=1e-6
    )
    assert np.abs(model.coef_).max() < 10


@pytest.mark.parametrize("settings", [{}, PLAIN | {"learning_rate": 0.1, "max_iter": 1}])
def test_a_gap_is_marked_and_an_infinity_is_refused_by_name(settings):
    rows = [[*"ab"], [*"12"], ["3", "NA"], [*"45"]]
    assert LinearRegressor(**settings).fit(Dataset(rows), [1, 2, 3]).terms_[-1] == "b is missing"
    rows[2][1] = "inf"
    with pytest.raises(ValueError, match=r"'b' is infinite at index 1"):
        LinearRegressor(**settings).fit(Dataset(rows), [1, 2, 3])


@pytest.mark.parametrize("settings", [{}, {"standardize": False}, {"l2": 1e-9}, {"solver": "gd"}])
@pytest.mark.parametrize("huge", [[1e40] * 50, 1e40 * np.arange(50) % 7e40])
def test_a_huge_column_beside_two_equal_ones(settings, huge):
    x = np.random.default_rng(0).normal(size=50)
    for order in [0, 1, 2], [1, 0, 2], [1, 2, 0]:
        table = np.column_stack([huge, x, x])[:, order]
        model = LinearRegressor(**settings).fit(table, 3 * x + 1)
        np.testing.assert_allclose(model.predict(table), 3 * x + 1, atol=1e-6)

"""Descent, least squares, products and CSV reading, beside NumPy, scikit-learn and pandas."""

import numba
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pytest
import statsmodels.api as sm
from conftest import ALL
from sklearn.linear_model import LinearRegression

from fastml import Dataset, LinearRegressor, Matrix


def problem(height, width):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(height, width))
    return X, X @ rng.normal(size=width) + rng.normal(size=height)


@pytest.mark.parametrize(
    ("height", "width", "steps"), [(500_000, 50, 1000), (500_000, 50, 1), (200, 20_000, 1000)]
)
def test_descent(race, height, width, steps):
    X, y = problem(height, width)
    design, rate = np.column_stack([X, np.ones(height)]), 0.1 / width

    def loop(_):
        W = np.zeros(width + 1)
        for _ in range(steps):
            W -= rate * (design.T @ (design @ W - y)) / height
        return W

    def ours(threads):
        model = LinearRegressor(
            "gd", standardize=False, learning_rate=rate, max_iter=steps, tol=0, n_jobs=threads
        )
        return np.append(model.fit(X, y).coef_, model.intercept_)

    title = f"Descent: {steps:,} step(s) on {height:,} x {width:,}"
    norm, expected = race(title, ours, {"NumPy": loop}, np.linalg.norm)
    assert norm == pytest.approx(expected, rel=1e-9)


def test_exact_solver(race):
    X, y = problem(500_000, 50)
    score, expected = race(
        "Least squares: 500,000 x 50",
        lambda threads: LinearRegressor(n_jobs=threads).fit(X, y),
        {"scikit-learn": lambda _: LinearRegression().fit(X, y)},
        lambda model: model.score(X, y),
    )
    assert score == pytest.approx(expected, rel=1e-12)


def test_summary(race):
    X, y = problem(500_000, 50)

    def theirs(_):
        fit = sm.OLS(y, sm.add_constant(X, prepend=False)).fit()
        fit.summary()
        return fit.bse

    errors, expected = race(
        "Least squares with its summary: 500,000 x 50",
        lambda threads: LinearRegressor(n_jobs=threads).fit(X, y).summary().standard_errors,
        {"statsmodels": theirs},
        np.linalg.norm,
        threads=[numba.config.NUMBA_NUM_THREADS],
    )
    assert errors == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(("height", "depth", "width"), [(1024, 1024, 1024), (1_000_000, 8, 1)])
def test_product(race, monkeypatch, height, depth, width):
    a, b = problem(height, depth)[0], problem(depth, width)[0]
    left, right = Matrix(a), Matrix(b)

    def ours(threads):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        return left @ right

    title = f"Product: {height:,} x {depth:,} by {depth:,} x {width:,}"
    norm, expected = race(title, ours, {"OpenBLAS": lambda _: a @ b}, np.linalg.norm)
    assert norm == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("megabytes", [50, 500])
def test_csv(race, figure, apart, tmp_path, megabytes):
    path, cells = tmp_path / "table.csv", problem(megabytes * 5340, 20)[0].round(6)
    pyarrow.csv.write_csv(pa.table(list(cells.T), [f"x{i}" for i in range(20)]), path)
    total, expected = race(
        f"CSV to matrix: {megabytes} MB",
        lambda _: Matrix(Dataset.from_csv(path)),
        {"pandas": lambda _: pd.read_csv(path).to_numpy()},
        np.linalg.norm,
        threads=[ALL],
    )
    assert total == pytest.approx(expected, rel=1e-12)
    X = pd.read_csv(path, nrows=1000)
    ours, theirs = (kind().fit(X, X.sum(axis=1)) for kind in (LinearRegressor, LinearRegression))
    race(
        f"CSV to predictions: {megabytes} MB",
        lambda _: ours.predict(Dataset.from_csv(path)),
        {"pandas": lambda _: theirs.predict(pd.read_csv(path))},
        np.linalg.norm,
        threads=[ALL],
    )
    reading = f"Matrix(Dataset.from_csv({str(path)!r}))"
    peak = apart("from fastml import Dataset, Matrix", reading)[1]
    figure(
        f"Peak memory added by reading a {megabytes} MB CSV file, over its size",
        f"{peak * 1e6 / path.stat().st_size:.1f}x",
    )

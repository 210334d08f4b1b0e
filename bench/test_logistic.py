"""Logistic regression with its summary, beside statsmodels and scikit-learn."""

import numpy as np
import pytest
import statsmodels.api as sm
from conftest import ALL
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from fastml import LinearClassifier


def problem(is_raw):
    """Raw columns have scales from 0.001 to 1,000, and are not centred."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500_000, 50))
    X[:, 1:] += 0.5 * X[:, :-1]
    y = X @ rng.normal(0, 0.2, 50) + rng.logistic(size=len(X)) > 0
    return (X + 3) * np.logspace(-3, 3, 50) if is_raw else X, y


def ours(X, y, threads):
    model = LinearClassifier(n_jobs=threads).fit(X, y)
    model.summary()
    return model


def test_summary(race):
    X, y = problem(False)

    def theirs(_):
        fit = sm.Logit(y, sm.add_constant(X, prepend=False)).fit(disp=0)
        return fit.bse

    errors, expected = race(
        "Logistic regression with its standard errors: 500,000 x 50",
        lambda threads: ours(X, y, threads).summary().standard_errors,
        {"statsmodels": theirs},
        np.linalg.norm,
        threads=[ALL],
    )
    assert errors == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("is_raw", [False, True])
def test_fit(race, is_raw):
    """On raw columns, L-BFGS stops at its limit of steps, far from the optimum."""
    X, y = problem(is_raw)
    peers = {
        f"scikit-learn's {solver}": lambda _, solver=solver: LogisticRegression(
            C=np.inf, solver=solver
        ).fit(X, y)
        for solver in ["newton-cholesky", *["lbfgs"] * (not is_raw)]
    }
    loss, expected = race(
        f"Logistic regression: 500,000 x 50{' raw columns' * is_raw}",
        lambda threads: ours(X, y, threads),
        peers,
        lambda model: log_loss(y, model.predict_proba(X)),
        threads=[ALL],
    )
    assert loss <= expected + 1e-12


@pytest.mark.parametrize(
    ("name", "table"), [("an array", "X"), ("a frame", "pandas.DataFrame(X).add_prefix('x')")]
)
def test_memory(figure, apart, name, table):
    def added(n_rows):
        setup = f"""
import pandas
rng = np.random.default_rng(0)
X = rng.normal(size=({n_rows}, 200))
y = X[:, 0] + rng.logistic(size=len(X)) > 0
X = {table}
fastml.LinearClassifier().fit(X[:2000], y[:2000]).summary()
"""
        _, megabytes = apart(setup, "fastml.LinearClassifier().fit(X, y).summary()")
        return f"{megabytes:.0f} MB"

    title = f"Peak memory added by logistic regression on {name} of 200 columns"
    figure(f"{title}: 500,000 rows, 2,000,000 rows", f"{added(500_000)}, {added(2_000_000)}")

"""Seeded tables, targets, weights and tests for the property tests."""

import audit
import numpy as np


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def table(rng, shape):
    normal = rng.normal(size=shape)
    sparse = rng.integers(0, 256, shape) * (rng.random(shape) < 0.4)
    X = pick(
        rng,
        rng.integers(0, 4, shape).astype(np.uint8),
        sparse.astype(np.uint8),
        rng.integers(0, 256, shape).astype(np.uint8),
        sparse / 255,
        rng.integers(0, 256, shape) * rng.random(shape[1]) - 9,
        normal,
        normal.astype(np.float32),
        normal.round(1),
        np.where(rng.random(shape[1]) < 0.7, sparse * 0.3 - 7, normal),
        rng.standard_cauchy(shape) ** 3,
        rng.choice([-np.inf, -1.5, 0, 0.25, 1e-9, 3, np.inf], shape),
    )
    missing = pick(rng, 0, 0, 0, 0.01, 0.3, 0.3, 0.9)
    return np.where(rng.random(shape) < missing, np.nan, X) if missing else X


def signal(rng, X):
    """Some of it in a column, some in a pair, and some in the missing values."""
    ranks = np.argsort(np.argsort(X, axis=0, kind="stable"), axis=0) / len(X)
    parts = ranks[:, 0], X[:, 1] > X[:, 2], np.isnan(X).sum(axis=1), rng.normal(size=len(X))
    return rng.choice([0, 0.3, 1, 3], 4) @ np.array(parts, float) + 1e-3 * parts[3]


def weights_for(rng, size):
    weights = pick(
        rng,
        None,
        None,
        None,
        rng.integers(0, 4, size).astype(float),
        rng.random(size),
        0.99 ** rng.permutation(size).astype(float),
        10 ** rng.uniform(-300, 0, size),
        10 ** rng.uniform(-150, 150, size),
        rng.choice([1e-34, 1e-17, 0.1, 0.7], size),
        np.full(size, pick(rng, 1e-300, 1 / size, 1e300)),
    )
    if weights is not None:
        weights[0] = weights.max() or 1
    return weights


def numbers_for(rng, values):
    outliers = np.where(rng.random(len(values)) < 0.05, 10 ** rng.uniform(0, 200, len(values)), 1)
    return pick(
        rng, values, values, values.round(), values * outliers, values * 1e-200, values + 1e9
    )


def classes_for(rng, values):
    return np.searchsorted(np.quantile(values, np.sort(rng.random(pick(rng, 1, 1, 2, 5)))), values)


def richer_tests(rng, X):
    """Settings for pairs, windows and categories, and the table to go with them."""
    settings = {}
    if rng.random() < 0.5:
        settings["groups"] = pick(rng, [[1, 2]], [[0, 1, 2], [1, 0]], [[2, 1, 0, 3]])
        settings["pair_split"] = pick(rng, *audit.PAIR_KINDS)
    if rng.random() < 0.3:
        settings["windows"] = [[0, 1], [3, 1, 2]]
    if rng.random() < 0.3:
        codes = np.where(
            rng.random(len(X)) < pick(rng, 0, 0.2),
            np.nan,
            rng.integers(0, pick(rng, 2, 5, 20, 70), len(X)),
        )
        X = np.column_stack([X, codes])
        settings["categorical_features"] = [X.shape[1] - 1]
    return X, settings

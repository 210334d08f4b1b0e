"""Sparse matrices give the models of their dense copies."""

import numpy as np
import pytest
import zoo
from scipy import sparse
from sklearn.base import clone

import fastml


@pytest.mark.kernels
def test_sparse_boosting_is_dense_boosting(case):
    rng = np.random.default_rng([3, case])
    shape = rng.choice([30, 400, 9000], p=[0.45, 0.5, 0.05]), rng.choice([1, 5, 19])
    X = rng.normal(size=shape).round(rng.choice([0, 1, 9]))
    X[rng.random(shape) < rng.choice([0, 0.1])] = rng.choice([np.nan, np.inf, -np.inf])
    X[rng.random(shape) < rng.choice([0, 0.5, 0.97, 1], shape[1])] = 0
    y = np.nan_to_num(X, nan=1, posinf=2, neginf=0) @ rng.normal(size=shape[1]) + rng.normal(
        size=len(X)
    )
    model = fastml.BoostingRegressor(loss=rng.choice(["squared_error", "absolute_error"]))
    if case % 2:
        model, y = (
            fastml.BoostingClassifier(),
            np.argsort(np.argsort(y)) * rng.integers(2, 6) // len(y),
        )
    model.set_params(n_estimators=3, random_state=case, n_jobs=int(rng.choice([1, 2])))
    model.set_params(min_samples_leaf=int(rng.choice([1, 8])), max_bins=int(rng.choice([4, 255])))
    model.set_params(subsample=rng.choice([0.6, 1]), early_stopping=bool(rng.integers(2)))
    weights = rng.integers(0, 5, len(y)) + (np.arange(len(y)) < 20) if case % 3 == 0 else None
    matrix = [sparse.csr_array, sparse.csc_matrix, sparse.coo_array][case % 3](X)
    expected = zoo.outputs(clone(model).fit(X, y, weights), X)
    model.fit(matrix, y, weights)
    assert zoo.outputs(model, matrix) == zoo.outputs(model, X) == expected


@pytest.mark.parametrize("name", zoo.NAMES)
def test_every_model_takes_one(name):
    X = sparse.random_array((300, 4), density=0.4, rng=0, format="csr")
    y = X.toarray()[:, 0] > X.toarray()[:, 1]
    model = getattr(fastml, name)(
        **{} if name == "LinearRegressor" else {"groups": [[0, 1]], "random_state": 0}
    )
    assert zoo.outputs(clone(model).fit(X, y), X) == zoo.outputs(
        model.fit(X.toarray(), y), X.toarray()
    )


def test_only_boosting_takes_one_too_large_to_copy():
    X = sparse.eye_array(3000, 200_000, format="csr")[np.arange(3000) % 40]
    y = np.arange(3000) % 40 == 7
    assert fastml.BoostingClassifier(20).fit(X, y).score(X, y) == 1
    with pytest.raises(ValueError, match="3,000 x 200,000 cells"):
        fastml.ForestClassifier().fit(X, y)

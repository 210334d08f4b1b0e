"""A criterion needs only the general sweep. Its options make it faster, and change no tree."""

import audit
import numpy as np
import pytest
from fastml.kernels.exact.criteria import Gini
from generate import classes_for, pick, richer_tests, signal, table, weights_for

import fastml
from fastml._exact import limits


class PlainGini(Gini):
    """With every option turned off."""

    has_sums = False
    squared_error_factor = 0.0
    has_full_histograms = False
    count_bins = cost_bins = bound_bin = None


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_general_methods_find_the_best_splits(slow_case, monkeypatch):
    rng = np.random.default_rng([7, slow_case])
    X, settings = richer_tests(rng, table(rng, (pick(rng, 40, 400, 1500), 4)))
    y = classes_for(rng, signal(rng, X))
    weights = weights_for(rng, len(X))
    model = fastml.TreeClassifier(max_depth=4, min_samples_leaf=pick(rng, 1, 5), n_jobs=1)
    monkeypatch.setattr(limits, "CRITERIA", [PlainGini])
    audit.check(model.set_params(**settings).fit(X, y, weights), X, y, weights)


@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
def test_they_cut_at_random_as_the_fast_ones_do(dtype, monkeypatch):
    X = np.random.default_rng(0).uniform(0, 200, (300, 5)).astype(dtype)
    y = np.digitize(X[:, 0] / 2 + X[:, 1] / 2, [80, 120])
    model = fastml.TreeClassifier(splitter="random", min_samples_leaf=3, random_state=0, n_jobs=1)
    expected = model.fit(X, y).apply(X)
    monkeypatch.setattr(limits, "CRITERIA", [PlainGini])
    np.testing.assert_array_equal(model.fit(X, y).apply(X), expected)

"""`groups="auto"`, and weighted sums that are given or learnt."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import fastml


def sensors(seed, size=1500, width=12):
    X = np.random.default_rng(seed).uniform(1, 9, (size, width))
    return pd.DataFrame(X, columns=[f"c{i}" for i in range(width)])


@pytest.mark.parametrize("kind", ["Tree", "Forest", "Boosting"])
@pytest.mark.parametrize("formula", ["c2 - c9", "c2 / c9", "c2 * c9"])
def test_the_true_pair_is_found(kind, formula, tmp_path):
    X, fresh = sensors(0), sensors(1)
    y, truth = (np.sin(rows.eval(formula).rank(pct=True) * 14) for rows in (X, fresh))
    model = getattr(fastml, kind + "Regressor")(groups="auto", random_state=0).fit(X, y)
    assert model.found_tests_[0] in (formula, formula.translate(str.maketrans("29", "92")))
    plain = clone(model).set_params(groups=None).fit(X, y)
    assert model.score(fresh, truth) > plain.score(fresh, truth)
    model.save(tmp_path / "model")
    assert fastml.load(tmp_path / "model").found_tests_ == model.found_tests_


@pytest.mark.parametrize("seed", range(4))
def test_noise_supports_nothing(seed):
    y = np.random.default_rng(seed + 9).integers(2, size=1500)
    assert fastml.BoostingClassifier(3, groups="auto").fit(sensors(seed), y).found_tests_ == []


def test_the_pairs_depend_on_neither_threads_nor_pair_split():
    X = sensors(0)
    model = fastml.TreeClassifier(groups="auto", n_jobs=1).fit(X, X.c1 > X.c7)
    with pytest.warns(UserWarning, match="pair_split"):
        other = clone(model).set_params(n_jobs=3, pair_split="product").fit(X, X.c1 > X.c7)
    assert other.found_tests_ == model.found_tests_ != []


def test_a_dict_window_is_a_weighted_sum():
    X = sensors(0)
    windows = [{"c0": 1, "c1": 1, "c2": -0.5}, ["c3", "c4"]]
    tree = fastml.TreeClassifier(windows=windows).fit(X, X.c0 + X.c1 - X.c2 / 2 > 7)
    assert tree.get_n_leaves() == 2
    assert tree.rules().startswith("if c0 + c1 - 0.5 * c2 <= ")
    with pytest.raises(ValueError, match=r"weight in windows\[0\]"):
        fastml.TreeClassifier(windows=[{"c0": np.nan}]).fit(X, X.c0 > 3)


def slanted(seed, size=1200):
    X = sensors(seed, size).to_numpy()
    return X, X @ np.random.default_rng(7).normal(size=12)


@pytest.mark.parametrize("kind", ["Tree", "Forest"])
@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
def test_learnt_sums_follow_a_slanted_target(kind, task):
    (X, y), (fresh, truth) = slanted(0), slanted(1)
    if task == "Classifier":
        y, truth = (np.digitize(each, np.quantile(y, [0.3, 0.7])) for each in (y, truth))
    model = getattr(fastml, kind + task)(oblique=True, max_depth=4, random_state=0)
    plain = clone(model).set_params(oblique=False)
    errors = [1 - each.fit(X, y).score(fresh, truth) for each in (model, plain)]
    assert errors[0] < 0.6 * errors[1]


@pytest.mark.kernels
@pytest.mark.parametrize("seed", range(8))
def test_an_oblique_tree_deepens_as_it_fits_and_cuts_its_sums_best(seed, tmp_path):
    rng = np.random.default_rng(seed)
    X, y = slanted(seed, rng.choice([60, 3000]))
    y = y + rng.normal(size=len(y))
    X = np.where(rng.random(X.shape) < 0.01 * (seed % 2), np.nan, X)
    weights = rng.random(len(y)) if seed % 4 < 2 else np.ones(len(y))
    most = int(rng.choice([3, 40]))
    tree = fastml.TreeRegressor(oblique=most, max_depth=5, n_jobs=1).fit(X, y, weights)
    deepened = clone(tree).set_params(max_depth=1, n_jobs=3).fit(X, y, weights).add_depth(4)
    assert deepened.rules() == tree.rules()
    sums = tree._trees.sums
    assert 2 <= np.diff(sums.starts).max() <= most

    def cost(left):
        sides = left, ~left
        return sum(weights[s] @ (y[s] - np.average(y[s], weights=weights[s])) ** 2 for s in sides)

    assert tree._trees.nodes["kind"][0] == 3
    numbers = X[:, sums.columns[: sums.starts[1]]] @ sums.weights[: sums.starts[1]]
    cuts = np.sort(numbers[numbers == numbers])[:-1]
    best = min(min(cost(numbers <= cut), cost(~(numbers > cut))) for cut in cuts)
    assert cost(tree.apply(X, 1) == 1) <= best * (1 + 1e-12)
    tree.save(tmp_path / "model")
    assert np.array_equal(fastml.load(tmp_path / "model").predict(X), tree.predict(X))


def test_a_long_sum_prints_its_largest_terms_and_draws_as_an_image():
    X, y = slanted(0)
    tree = fastml.TreeRegressor(oblique=True, max_depth=1).fit(X, y)
    assert " + 7 more terms <= " in tree.rules()
    picture = fastml.plot.tree(tree, shape=(3, 4)).axes[0].child_axes[0].images[0].get_array()
    assert abs(np.corrcoef(picture.ravel(), np.random.default_rng(7).normal(size=12))[0, 1]) > 0.99

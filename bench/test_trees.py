"""One exact tree, beside scikit-learn's."""

import contextlib

import numpy as np
import pytest
import workloads
from conftest import ALL, best_time
from sklearn.datasets import load_digits, load_iris, make_classification
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from workloads import BOXES, PAIRS, by_hand

from fastml import ForestClassifier, TreeClassifier, TreeRegressor

TESTS = {
    "comparisons": {"groups": PAIRS},
    "differences": {"groups": PAIRS, "pair_split": "difference"},
    "windows": {"windows": BOXES},
}
WARM = "X, y, *_ = workloads.images(); fastml.TreeClassifier().fit(X[:99], y[:99])"


def other_trees(data):
    """The other exact or nearly exact learners of one full tree, where they are installed."""
    found = {}
    with contextlib.suppress(ImportError):
        from sklearnex.ensemble import RandomForestClassifier

        settings = {"max_features": None, "bootstrap": False, "random_state": 0}
        found["scikit-learn-intelex"] = lambda n: RandomForestClassifier(
            1, n_jobs=n, **settings
        ).fit(data.X, data.y)
    with contextlib.suppress(ImportError):
        import ydf

        def columns(X):
            return {f"x{i}": column for i, column in enumerate(X.T.astype(np.float32, order="C"))}

        ydf.verbose(0)
        train = columns(data.X) | {"y": data.y.astype(int)}
        full = {"label": "y", "max_depth": -1, "min_examples": 1, "validation_ratio": 0.0}
        found["YDF"] = (
            lambda n: ydf.CartLearner(num_threads=n, **full).train(train),
            lambda tree: np.mean(
                tree.predict_class(columns(data.X_test)).astype(int) == data.y_test
            ),
        )
    return found


def race_trees(
    race, title, data, threads=(1, ALL), kinds=None, others=None, weights=None, **settings
):
    """scikit-learn gets pairs, windows and codes as columns, made before its clock starts."""
    ours, theirs = kinds or (TreeClassifier, DecisionTreeClassifier)
    shared = {"criterion": settings["criterion"]} if "criterion" in settings else {}
    tests = {name: value for name, value in settings.items() if name not in shared}
    wide, wide_test = (
        by_hand(X, **tests) if tests else workloads.coded(X) for X in (data.X, data.X_test)
    )
    peer = (
        lambda _: theirs(random_state=0, **shared).fit(wide, data.y, weights),
        lambda tree: tree.score(wide_test, data.y_test),
    )
    score, peer_score = race(
        f"Tree: {title}",
        lambda threads: ours(n_jobs=threads, **settings).fit(data.X, data.y, weights),
        {"scikit-learn": peer, **(others or {})},
        lambda tree: tree.score(data.X_test, data.y_test),
        threads=threads,
        serial=["scikit-learn"],
    )
    assert score > peer_score - 3 / np.sqrt(len(data.y_test))


@pytest.mark.parametrize("name", ["MNIST", "Fashion-MNIST", "FLOATS"])
def test_full_tree(race, load, name):
    race_trees(race, name, load(name), [ALL], others=other_trees(load(name)))


@pytest.mark.parametrize("form", [*workloads.MNIST_FORMS, "with continuous noise"])
def test_forms_of_mnist(race, form):
    race_trees(race, f"MNIST {form}", workloads.mnist_as(form), [ALL])


@pytest.mark.parametrize("fit", ["weighted", "by entropy", "as regression"])
def test_other_fits_of_mnist(race, fit):
    settings = {
        "weighted": {"weights": np.random.default_rng(0).uniform(0.5, 1.5, 60_000)},
        "by entropy": {"criterion": "entropy"},
        "as regression": {"kinds": (TreeRegressor, DecisionTreeRegressor)},
    }
    race_trees(race, f"MNIST {fit}", workloads.images(), [ALL], **settings[fit])


def test_forms_against_bytes(figure):
    def seconds(X, model):
        return best_time(lambda: model.fit(X, workloads.images().y))[0]

    models = TreeClassifier(), ForestClassifier(random_state=0)
    plain = [seconds(workloads.images().X, model) for model in models]
    for form in workloads.MNIST_FORMS:
        X = workloads.mnist_as(form).X
        ratios = [seconds(X, model) / base for model, base in zip(models, plain, strict=True)]
        figure(f"MNIST {form}, over bytes: tree, forest", "{:.2f}x, {:.2f}x".format(*ratios))
    paired = TreeClassifier(groups=PAIRS)
    ratio = seconds(workloads.mnist_as("over 255").X, paired) / seconds(
        workloads.images().X, paired
    )
    figure("MNIST over 255 with 2,548 comparisons, over bytes with them", f"{ratio:.2f}x")


def test_regression(race):
    kinds = TreeRegressor, DecisionTreeRegressor
    race_trees(race, "regression, 200,000 x 28", workloads.friedman(), kinds=kinds)


@pytest.mark.parametrize("kind", ["differences", "windows"])
def test_richer_tests(race, kind):
    race_trees(race, f"MNIST with {kind}", workloads.images(), **TESTS[kind])


def test_weather(race, tables):
    (X, y, X_test, y_test), entry = workloads.table(tables, "weather_newark")
    groups = [X.columns.get_indexer(group).tolist() for group in entry["groups"]]
    data = workloads.Split(X.to_numpy(), y, X_test.to_numpy(), y_test)
    race_trees(
        race, "weather_newark with differences", data, groups=groups, pair_split="difference"
    )


def generated(n_rows, n_columns, **settings):
    X, y = make_classification(n_rows * 5 // 4, n_columns, random_state=0, **settings)
    return workloads.cut(X, y, n_rows)


def staircase():
    x = np.arange(3000.0)
    return workloads.Split(x[:, None], x % 2, x[:, None], x % 2)


SHAPES = {
    "150 x 4": lambda: workloads.Split(*load_iris(return_X_y=True) * 2),
    "1,797 x 64": lambda: workloads.Split(*load_digits(return_X_y=True) * 2),
    "200 x 20,000": lambda: generated(200, 20_000),
    "2,000,000 x 10": lambda: generated(2_000_000, 10, n_informative=6),
    "100 classes, 50,000 x 20": lambda: generated(50_000, 20, n_informative=12, n_classes=100),
    "2,999 levels": staircase,
}


@pytest.mark.parametrize("shape", SHAPES)
def test_shapes(race, shape):
    race_trees(race, shape, SHAPES[shape](), threads=[ALL])


@pytest.mark.parametrize("name", ["MNIST", "FLOATS"])
def test_prediction(race, load, name):
    X, y, *_ = load(name)
    ours, peer = (
        kind(random_state=0).fit(X[::4], y[::4])
        for kind in (TreeClassifier, DecisionTreeClassifier)
    )
    race(
        f"Tree: predict {name}",
        lambda threads: ours.set_params(n_jobs=threads).predict(X),
        {"scikit-learn": lambda _: peer.predict(X)},
        lambda predictions: np.mean(predictions == y),
        serial=["scikit-learn"],
    )


def fit_time(X, y, **settings):
    return best_time(lambda: TreeClassifier(**settings).fit(X, y))[0]


def test_against_our_plain_fit(figure):
    X, y, *_ = workloads.images()

    def deepen():
        tree = TreeClassifier(max_depth=0).fit(X, y)
        for _ in range(30):
            tree.add_depth()

    fit_time(X[:99].astype(float), y[:99])
    plain = fit_time(X, y)
    figure(
        "MNIST with 2,548 comparisons, over plain", f"{fit_time(X, y, groups=PAIRS) / plain:.2f}x"
    )
    figure("MNIST as float64, over uint8", f"{fit_time(X.astype(float), y) / plain:.2f}x")
    ratio = best_time(deepen)[0] / fit_time(X, y, max_depth=30)
    figure("Thirty `add_depth()` calls, over one fit to depth 30", f"{ratio:.2f}x")


@pytest.mark.parametrize("kind", TESTS)
def test_memory(figure, apart, kind):
    peak = apart(WARM, f"fastml.TreeClassifier(**{TESTS[kind]}).fit(X, y)")[1]
    figure(f"Peak memory added by the MNIST fit with {kind}", f"{peak:.0f} MB")


@pytest.mark.parametrize(
    ("what", "sizes"),
    [
        ("rows (from 200,000)", [(200_000, 0), (2_000_000, 0)]),
        ("pairs (from 45)", [(50_000, 45), (50_000, 450)]),
    ],
)
def test_growth(figure, apart, what, sizes):
    setup = """
import itertools, sklearn.datasets
X, y = sklearn.datasets.make_classification({}, 31, n_informative=12, random_state=0)
pairs = list(itertools.combinations(range(31), 2))[:{}]
fastml.TreeClassifier().fit(X[:99], y[:99])"""
    code = "fastml.TreeClassifier(groups=pairs, pair_split='difference').fit(X, y)"
    small, large = (np.array(apart(setup.format(*size), code)) for size in sizes)
    figure(f"Ten times the {what}: time, memory", "{:.1f}x, {:.1f}x".format(*large / small))


@pytest.mark.parametrize("name", ["8 targets", "Poisson", "absolute error"])
def test_other_criteria(race, name):
    X, y, X_test, y_test = (
        workloads.claims("poisson") if name == "Poisson" else workloads.friedman()
    )
    criterion = {"Poisson": "poisson", "absolute error": "absolute_error"}.get(
        name, "squared_error"
    )
    if name == "8 targets":
        mixing = np.random.default_rng(0).normal(size=(28, 8))
        y, y_test = y[:, None] + X @ mixing, y_test[:, None] + X_test @ mixing
    race(
        f"Tree: {name}, 200,000 x 28",
        lambda n: TreeRegressor(criterion=criterion, n_jobs=n).fit(X, y),
        {"scikit-learn": lambda _: DecisionTreeRegressor(criterion=criterion).fit(X, y)},
        lambda tree: tree.score(X_test, y_test),
        threads=[ALL],
    )
